"""Starting a roll-out from one terminal, putting it in order, and waiting for its end."""

import json
import signal

import pytest

from cluster import free_port
from harness import (ALICE, BIN, ROOT, SANITIZED, as_user, finish, needs_namespaces, needs_root,
                     text_of, until)
from node import fall_silent, fleet_node, idle_node

pytestmark = needs_namespaces


def test_a_request_is_carried_out_once_by_the_nodes_that_it_names(fleet, admin):
    web, db, away = idle_node(fleet, "web"), idle_node(fleet, "db", "--group", "db"), \
        idle_node(fleet, "away")
    [order] = admin.lines("request", "--in", "web", "--now", "--reason", "CVE-2026-1")
    assert order["nodes"] == ["away", "web"] and admin.states(75)["web"] == "ready"
    newcomer = idle_node(fleet, "new")
    assert web.status()["need"]["reason"] == "CVE-2026-1"
    away.boot()
    for node in (web, db, away, newcomer):
        node.once()
    web.boot()
    for _ in range(2):
        web.once()
    assert [node.trail() for node in (web, db, away, newcomer)] == [["reboot"], [], [], []]
    admin("status", "--all")
    [attempt] = admin.lines("history", "--node", "web")
    assert "on fleet" in attempt["by"] and attempt["out_of_service_ms"] > 0
    assert admin.lines("request", "--node", "web", "--older-than", "1h")[0]["left_out"] == ["web"]


def test_nodes_that_cannot_obey_stop_a_request_unless_it_is_partial(fleet, admin):
    willing = idle_node(fleet, "willing")
    unwilling = idle_node(fleet, "unwilling", "--accept-requests=false")
    for name, fleetlock in [("old", False), ("coreos", True)]:
        row = json.dumps({"format": 1, "node": name, "groups": ["web"], "fleetlock": fleetlock})
        fleet.call("post", topic="nodes", id=name, text=row, ttl_ms=10**6)
    refusal = admin("request", "--all", code=77).err
    assert all(word in refusal for word in ["accept-requests", "what it can do", "FleetLock"])
    assert "actions/typo" in admin("request", "--node", "willing", "--action", "typo", code=77).err
    admin("request", "--all", "--action", "../x", code=64)
    assert willing.status()["state"] == "idle"
    admin("request", "--all", "--partial", "--action", "restart")
    for node in (willing, unwilling):
        node.once()
    assert (willing.trail(), unwilling.trail()) == (["restart"], [])


def test_cancel_and_pause_take_a_node(fleet, admin):
    first, second = idle_node(fleet, "first"), idle_node(fleet, "second")
    waiting = admin.spawn("request", "--all", "--action", "restart", "--wait", "1h")
    waiting.stdout.readline()
    assert "cancel --node first" in first.run("cancel").out
    assert admin.lines("cancel", "--node", "first")[0]["nodes"] == ["first"]
    admin("pause", "1h", "--node", "second")
    first.once()
    assert "of second are paused" in second.once(code=75)
    admin("unpause", "--node", "second")
    second.once()
    assert (first.trail(), second.trail()) == ([], ["restart"])
    assert "cancelled for first" in finish(waiting, 66).err
    assert [(line["order"], line["for"]) for line in admin.lines("history", "--all", "--orders")] \
        == [("request", "the fleet"), ("cancel", "first"), ("pause", "second"),
            ("unpause", "second")]
    assert len(admin.lines("history", "--node", "first", "--orders")) == 2


@needs_root
def test_only_an_admin_may_start_a_roll_out(fleet, admin):
    idle_node(fleet, "node")
    for order in ["request", "cancel"]:
        admin(order, "--all", code=77, prefix=as_user(ALICE))


def test_a_request_waits_through_an_outage_and_a_canarys_soak(fleet, admin):
    canary = idle_node(fleet, "canary", "--group", "canary", "--soak", "12s", "--lock-ttl", "10s",
                       "--health-check", "true")
    web = idle_node(fleet, "web", "--after", "canary")
    for node in (canary, web):
        node.serve("--period", "1h")
    assert "still stands" in admin("request", "--node", "web", "--action", "restart", "--now",
                                   "--wait", "0", code=75).err
    admin("cancel", "--all")
    waiting = admin.spawn("request", "--all", "--action", "restart", "--wait", "10m")
    until(lambda: admin.row("canary")["cause"] == "soak")
    canary.agent.cli("run", "--shared", "reboot", "true")
    fleet.restart()
    assert web.trail() == [] and len(fleet.holds("reboot/canary")) == 1
    lines = [line.split()[1:3] for line in finish(waiting).out.splitlines()]
    assert lines.index(["canary", "done"]) < lines.index(["web", "done"])
    assert canary.trail() == web.trail() == ["restart"]
    assert [line["outcome"] for line in admin.lines("history", "--all")
            if line["kernel_after"]] == ["done"] * 2


def test_wait_makes_every_coordinator_look_and_ends_on_a_halt(fleet, admin):
    node = idle_node(fleet, "node", "--on-expiry", "halt", "--lock-ttl", "10s")
    timer = idle_node(fleet, "timer")
    node.serve("--period", "1h", "--reboot-command", "echo reboot >>trail; kill -9 $PPID")
    until(lambda: "cannot be asked" not in admin("wait", "--node", "node").err)
    node.sentinel.touch()
    ended = admin("wait", "--all", "--wait", "10m", code=81)
    assert "timer cannot be asked" in ended.err and "node  rebooting" in ended.out
    assert node.trail() == ["reboot"]
    timer.once()
    fleet.cli("resume", "reboot/web")
    admin("wait", "--node", "timer")
    assert [(line["order"], line["by"]) for line in admin.lines("history", "--all", "--orders")] \
        == [("halt", "node")]


def test_after_never_lets_a_node_through_an_empty_group_a_cycle_or_a_lost_node(fleet, admin):
    node = fleet_node(fleet, "node", "--after", "first")
    assert "no node has reported" in node.once(code=75)
    first = idle_node(fleet, "first", "--group", "first", "--after", "web")
    assert "cycle" in node.status(code=75)["summary"] and admin.row("node")["cause"] == "after"
    first.flags = first.flags[:-2]
    first.once()
    fall_silent(fleet, admin, "off", "first")
    assert "off is lost" in node.once(code=75)
    admin("excuse", "off", "1h")
    assert "off is excused" in node.status()["warnings"][0]
    node.once()


def test_after_waits_for_a_canary_that_has_not_looked_yet(fleet, admin):
    canary = idle_node(fleet, "canary", "--group", "canary")
    service = canary.serve("--period", "1h")
    until(lambda: json.loads(fleet.call("notes", topic="nodes")["notes"][0]["text"])
          ["abilities"]["looks"])
    service.send_signal(signal.SIGSTOP)
    canary.sentinel.touch()
    node = fleet_node(fleet, "node", "--after", "canary")
    assert "has not looked" in node.once(code=75)
    service.send_signal(signal.SIGCONT)
    until(canary.trail)
    assert "canary is rebooting" in node.once(code=75)


def test_a_check_that_fails_in_the_soak_keeps_the_slot(fleet, admin):
    node = fleet_node(fleet, "node", "--soak", "1h", "--lock-ttl", "20s", "--health-wait", "0",
                      "--health-check", "test ! -e sick")
    node.hook("healthy", "undrain", "echo >back")
    node.once()
    node.boot()
    running = node.spawn("--once")
    text_of(node.folder / "back")
    until(lambda: node.status()["cause"] == "soak")
    (node.folder / "sick").touch()
    finish(running, 80)
    assert admin.row("node")["cause"] == "health" and len(fleet.holds("reboot/web")) == 1


def test_a_failed_action_ends_the_wait_and_keeps_the_slot_until_resume(fleet, admin):
    node = idle_node(fleet, "node")
    node.action("break", "exit 3")
    node.once()
    waiting = admin.spawn("request", "--all", "--action", "break", "--wait", "10m")
    waiting.stdout.readline()
    for _ in range(2):
        node.once(code=80)
    assert "node" in finish(waiting, 80).err
    assert admin.row("node")["cause"] == "action" and len(fleet.holds("reboot/web")) == 1
    admin("resume", "--all")
    node.once()
    assert node.trail() == ["break"] and admin.states(0) == {"node": "idle"}


def test_the_history_has_the_reboot_that_killed_a_node(fleet, admin):
    fleet_node(fleet, "node").once()
    fleet.cli("release", "reboot/web", "--force")
    assert [line["outcome"] for line in admin.lines("history", "--all")] == ["lost"]
    admin("forget", "node")
    assert [line["outcome"] for line in admin.lines("history", "--all")] == ["lost"]
    assert admin.lines("history", "--all", "--orders")[0]["order"] == "forget"


@pytest.mark.skipif(SANITIZED, reason="it adds nothing there")
def test_the_ansible_task_waits_for_the_roll_out_and_fails_with_it(fleet, admin):
    wrapper = fleet.folder / "nodelock-reboot"
    wrapper.write_text(f'#!/bin/sh\nexec {BIN}/nodelock-reboot --config /dev/null '
                       f'--fleet-socket {fleet.socket} "$@"\n')
    wrapper.chmod(0o755)
    (fleet.folder / "play.yml").write_text(json.dumps([{
        "hosts": "all", "gather_facts": False, "vars": {"ansible_become": False},
        "tasks": [{"import_tasks": str(ROOT / "packaging/examples/patch-fleet.yml")}]}]))
    env = {"PATH": f"{fleet.folder}:{fleet.box.env['PATH']}", "HOME": str(fleet.folder),
           "ANSIBLE_REMOTE_TMP": str(fleet.folder), "LC_ALL": "C.UTF-8"}
    # The play's host is down: nothing listens on its port.
    (fleet.folder / "hosts").write_text(f"node ansible_host=127.0.0.1 ansible_port={free_port()}")
    play = ["ansible-playbook", "-i", "hosts", "play.yml"]
    idle_node(fleet, "node")
    assert "changed=0" in fleet.box.run(play, env=env).out
    fall_silent(fleet, admin, "off", "web")
    assert "off is lost" in fleet.box.run(play, 2, env=env).out
