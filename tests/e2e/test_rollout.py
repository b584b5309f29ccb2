"""A roll-out, as an admin sees and steers it from a machine that has only the fleet agent."""

import json
import re
import threading

import pytest

from cluster import ON_KUBERNETES
from harness import (ALICE, ROOT, SANITIZED, as_user, crash, finish, needs_namespaces, needs_root,
                     text_of, until)
from node import fleet_node

pytestmark = needs_namespaces


def test_the_table_says_why_nothing_is_happening(fleet, admin):
    db1, db2 = (fleet_node(fleet, f"db{i}", "--group", "db", "--limit", f"rack{i}:1")
                for i in (1, 2))
    web = fleet_node(fleet, "web1", "--limit", "rack1:1")
    web.sentinel.unlink()
    web.once()
    assert admin.states(0) == {"web1": "idle"}
    db1.once()
    db2.once("--lock-wait", "0", code=75)
    lines = admin("status", "--all", code=75).out.splitlines()
    assert lines[1].split()[:3] == ["db1", "db,rack1", "rebooting"]
    assert re.search("must be back in (1h|59m)", lines[1])
    assert lines[2].endswith("slot: db is held by db1")
    assert lines[4] == "3 nodes: 1 idle, 1 rebooting, 1 deferred"
    assert [row["node"] for row in admin.lines("status", "--in", "rack1", code=75)] \
        == ["db1", "web1"]
    admin("status", "--in", "web")

    web.sentinel.touch()
    web.once("--blocker", "false #\x1b[2J", code=75)
    assert "\x1b" not in admin("status", "--all", code=75).out
    before = fleet.cluster.last_change(fleet.key_prefix)
    db2.once("--lock-wait", "0", code=75)
    web.once("--blocker", "false #\x1b[2J", code=75)
    text = admin("metrics", "--all").out
    assert fleet.cluster.last_change(fleet.key_prefix) == before
    fleet.box.run(["promtool", "check", "metrics"], input=text)
    assert 'nodelock_reboot_fleet_nodes{group="rack1",state="rebooting"} 1\n' in text

    assert admin.lines("forget", "web1")[0]["changed"] and "web1" not in admin.states()
    admin("forget", "web1", code=66)


def test_a_silent_node_is_lost(fleet, admin):
    row = json.dumps({"format": 1, "groups": ["web"], "state": "idle"})
    fleet.call("post", topic="nodes", text=row, silent_after_ms=2000)
    until(lambda: admin.states() == {"fleet": "lost"})
    admin("status", "--all", code=80)
    fleet.call("post", topic="nodes", text=row, silent_after_ms=60_000)
    assert admin.states(0) == {"fleet": "idle"}


@pytest.mark.parametrize("stage", ["waiting", "hook"])
def test_a_pause_stops_a_node_that_has_begun(fleet, admin, stage):
    node = fleet_node(fleet, "node")
    node.hook("pre-reboot", "drain", "echo >pid; exec sleep 600")
    node.hook("abort", "undo")
    if stage == "waiting":
        node.agent.acquire("reboot", "--shared", "--ttl", "10m")
    running = node.spawn("--once")
    node.agent.await_waiters("reboot", 1) if stage == "waiting" else text_of(node.folder / "pid")
    admin("pause", "1h", "--in", "web", "--reason", "bad kernel")
    assert "uid" in finish(running, 75).err and "on fleet: bad kernel" in running.err
    assert node.trail() == (["drain", "undo"] if stage == "hook" else [])
    assert fleet.holds("reboot/web") == []


def test_a_pause_has_a_deadline_and_a_scope_and_spares_a_recovery(fleet, admin):
    node = fleet_node(fleet, "node", "--min-interval", "0")
    assert "no node" in admin("pause", "1h", "--in", "db").err
    node.once()
    assert [admin.lines("pause", span, "--all")[0]["changed"] for span in ["1h", "1s"]] \
        == [True, False]
    node.boots += 1
    node.once()
    assert fleet.holds("reboot/web") == [] and node.status(code=75)["cause"] == "pause"
    assert "stands" in admin("unpause", "--in", "db").out
    node.once(code=75)
    assert [admin.lines("unpause", "--all")[0]["changed"] for _ in range(2)] == [True, False]
    admin("pause", "1s", "--all")
    until(lambda: node.run("--once", code=None).returncode == 0)
    assert node.trail() == ["reboot"] * 2


def test_a_node_that_cannot_ask_for_a_pause_does_not_reboot(fleet):
    node = fleet_node(fleet, "node", "--agent-timeout", "2s")
    node.hook("pre-reboot", "cut", f"kill -9 {node.fleet.process.pid}")
    node.once(code=69)
    assert node.trail() == ["cut"]


@needs_root
def test_anyone_may_read_and_only_an_admin_may_give_orders(admin):
    admin("status", "--all", code=66, prefix=as_user(ALICE))
    for order in [["pause", "1h"], ["unpause"], ["resume"]]:
        admin(*order, "--all", code=77, prefix=as_user(ALICE))


def test_a_node_takes_every_slot_or_none_and_a_delay_can_keep_only_the_slots(fleet):
    node = fleet_node(fleet, "node", "--limit", "a:1", "--limit", "z:2",
                      "--slot-release-delay", "10m")
    fleet.acquire("reboot/a", "--slots", "1", "--owner", "peer")
    node.once("--lock-wait", "0", code=75)
    assert [hold["owner"] for hold in fleet.lines("list")] == ["peer"]
    fleet.cli("release", "reboot/a", "--owner", "peer")
    node.once()
    node.boot()
    node.once()
    assert [(hold["name"], hold["releasing"]) for hold in fleet.lines("list")] \
        == [(f"reboot/{group}", True) for group in ["a", "web", "z"]]
    assert node.agent.holds("reboot") == []


@pytest.mark.skipif(SANITIZED, reason="36 processes under ASan take the whole machine")
def test_twelve_nodes_roll_through_a_pause_a_lost_node_and_a_resume(fleet, admin):
    groups = [(f"tier{i % 3}", f"rack{i % 4}") for i in range(12)]
    nodes = [fleet_node(fleet, f"n{i:02}", "--group", tier, "--concurrency", "2", "--limit",
                        f"{rack}:1", "--on-expiry", "halt", "--period", "2s")
             for i, (tier, rack) in enumerate(groups)]
    lost, *others = nodes
    may_return, stop, down, crowded = threading.Semaphore(0), threading.Event(), set(), []

    def live(node):
        service = node.spawn()
        until(lambda: node.trail() or stop.is_set(), 300)
        down.add(node)
        out = [group for each in set(down) for group in groups[nodes.index(each)]]
        crowded.extend(g for g in out if out.count(g) > (2 if g.startswith("tier") else 1))
        crash(service)
        may_return.acquire()
        node.boot()
        down.remove(node)
        node.spawn()

    def rebooted():
        return sum(len(node.trail()) for node in nodes)

    lost.once("--lock-ttl", "20s")
    threads = [threading.Thread(target=live, args=(node,)) for node in others]
    try:
        for thread in threads:
            thread.start()
        until(lambda: rebooted() >= 3)
        admin("pause", "1h", "--all", "--reason", "a look")
        until(lambda: all(row["cause"] == "pause" or row["state"] in ("rebooting", "lost", "halted")
                          for row in admin.lines("status", "--all", code=None)))
        before = rebooted()
        may_return.release(len(others))
        until(lambda: admin.states()["n00"] == "lost" and not down)
        assert "resume --all" in admin("status", "--all", code=81).err
        assert rebooted() == before < 12

        lost.agent.cli("wait", "reboot", code=81)
        lost.boot()
        lost.spawn()
        until(lambda: admin.states()["n00"] == "halted")
        assert admin.lines("resume", "--all")[0]["resumed"] == ["reboot/rack0", "reboot/tier0"]
        admin("unpause", "--all")
        until(lambda: set(admin.states().values()) == {"idle"}, 180)
    finally:
        stop.set()
        may_return.release(len(others))
        for thread in threads:
            thread.join()
    assert len(admin.states(0)) == 12 and crowded == []
    assert all(node.trail() == ["reboot"] for node in nodes)
    lost.agent.cli("status", "reboot", "--free")
    assert sorted((line["node"], line["outcome"]) for line in admin.lines("history", "--all")
                  if line["kernel_after"]) \
        == [(f"n{i:02}", "rebooted" if i else "late") for i in range(12)]


@pytest.mark.skipif(SANITIZED or ON_KUBERNETES, reason="it uses the ordinary build, and etcd")
def test_the_tour_of_a_fleet(box):
    tour = box.run([ROOT / "packaging/try", "fleet"]).out
    assert " lost " in tour and "4 nodes: 4 idle" in tour
    assert tour.index("web2  done") < tour.index("web1  done")
