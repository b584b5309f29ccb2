"""What released versions stored and sent. These samples never change."""

import gzip
import json
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from harness import ROOT, in_boot, needs_namespaces, until
from node import Node
from relay import Relay

SAMPLES = ROOT / "tests/e2e/released"


def assert_has(found, expected, shift=0):
    """A later version may say more."""
    assert len(found) == len(expected)
    for new, old in zip(found, expected):
        assert {key: new.get(key) for key in old} == {
            key: pytest.approx(value + shift, abs=1) if key.endswith("_unix_ms") else value
            for key, value in old.items()}


@needs_namespaces
@pytest.mark.parametrize("sample", ["schema-1", "0.2/database", "0.3/database"])
def test_a_database_of_schema_1_opens_whole(unstarted, sample):
    expected = json.loads((SAMPLES / f"{sample}.json").read_text())
    unstarted.db.write_bytes(gzip.decompress((SAMPLES / f"{sample}.db.gz").read_bytes()))
    unstarted.prefix = in_boot(unstarted.folder, "later")
    agent = unstarted.start("--max-ttl", "36000d")
    # The times move only if this machine's clock is behind that of the sample.
    holds = agent.lines("list")
    shift = holds[0]["acquired_unix_ms"] - expected["list"][0]["acquired_unix_ms"]
    assert shift <= 0
    assert_has(holds, expected["list"], shift)
    *history, last = agent.lines("history")
    assert_has(history, expected["history"])
    assert (last["name"], last["kind"]) == ("bound", "rebooted")
    assert agent.acquire("new") == last["token"] + 1


@pytest.mark.parametrize("change", [None, "UPDATE holds SET owner = 'p' WHERE token = 1"])
def test_the_seal_of_0_3_is_checked_and_its_terms_are_migrated(unstarted, change):
    unstarted.db.write_bytes(gzip.decompress((SAMPLES / "0.3/database.db.gz").read_bytes()))
    if change:
        with closing(sqlite3.connect(unstarted.db)) as database, database:
            database.execute(change)
        assert "checksum" in unstarted.box.run(unstarted.command(), 74).err
        return
    agent = unstarted.start()
    agent.restart()
    assert agent.holds("slots")[0]["slots"] == 3
    agent.cli("release", "slots", "--force")
    agent.cli("acquire", "slots", code=81)


def test_a_stored_lock_with_more_holds_than_the_limit_opens(unstarted):
    unstarted.db.write_bytes(gzip.decompress((SAMPLES / "schema-1.db.gz").read_bytes()))
    with closing(sqlite3.connect(unstarted.db)) as database, database:
        hold = database.execute("SELECT * FROM holds WHERE mode = 'shared'").fetchone()
        database.executemany(f"INSERT INTO holds VALUES ({', '.join('?' * 16)})",
                             [(100 + i, "crowd", str(i), *hold[3:]) for i in range(12_000)])
    agent = unstarted.start("--first-token", "20000")
    assert len(agent.lines("list", "crowd")) == 12_000
    agent.cli("acquire", "-s", "crowd", code=73)


def test_records_of_format_1_in_etcd(fleet):
    expected = json.loads((SAMPLES / "etcd-1.json").read_text())
    fleet.restart("--max-ttl", "36000d")
    for key, value in expected["keys"].items():
        fleet.cluster.put(fleet.key_prefix + key, value)
    until(lambda: fleet.status("exclusive")["waiters"] == [])  # its agent is long gone
    assert_has(fleet.lines("list"), expected["list"])
    assert fleet.acquire("new") == int(expected["keys"]["next-token"])


@needs_namespaces
def test_reboot_state_of_format_1(agent):
    node = Node(agent)
    shutil.copytree(SAMPLES / "reboot-1", node.folder / "state")
    node.hook("post-reboot", "back")
    assert node.status(code=None)["need"]["now"]
    node.boot()
    node.once()
    status = node.status()
    assert (status["last_reboot"]["text"], status["pause"]["reason"]) == ("new kernel", "audit")
    assert node.trail() == ["back"] and not status["needed"]


def restore(fleet, release, node):
    """A roll-out that a release left in etcd, with the members' clocks set back to that moment."""
    sample = json.loads((SAMPLES / release / "etcd.json").read_text())
    for key, value in sample["keys"].items():
        fleet.cluster.put(fleet.key_prefix + key, value)
    skew = sample["taken_unix"] - time.time()
    fleet.urls = ",".join(Relay(member, skew).url for member in fleet.cluster.members)
    fleet.node = node
    fleet.restart()
    return sample


def test_the_notes_of_a_roll_out_of_0_2(fleet, admin):
    roll_out = restore(fleet, "0.2", "db1")
    assert_has(fleet.lines("list"), roll_out["list"])
    assert_has(admin.lines("status", "--in", "db", code=75), roll_out["rows"][:1])
    assert_has(admin.lines("status", "--in", "web"), roll_out["rows"][1:])
    assert_has(admin.lines("history", "--all"), roll_out["history"])
    assert "bad kernel" in admin("status", "--all", code=75).err


@needs_namespaces
def test_a_reboot_that_0_2_began_is_finished(agent, fleet):
    restore(fleet, "0.2", "db1")
    node = Node(agent)
    node.flags = ["--fleet", "--fleet-socket", fleet.socket, "--group", "db", "--limit", "rack1:2"]
    shutil.copytree(SAMPLES / "0.2/reboot", node.folder / "state")
    node.hook("post-reboot", "back")
    node.boot()
    node.once()
    assert node.trail() == ["back"]
    assert [hold["name"] for hold in fleet.lines("list")] == ["reboot/workers"]
    status = node.status()
    assert (status["last_reboot"]["text"], status["pause"]["reason"]) == ("new kernel", "audit")
    history = map(json.loads, node.run("history", "--json").out.splitlines())
    assert [attempt["outcome"] for attempt in history] == ["failed", "rebooted"]


def test_the_notes_of_a_roll_out_of_0_3(fleet, admin):
    roll_out = restore(fleet, "0.3", "admin")
    assert_has(fleet.lines("list"), roll_out["list"])
    assert_has(admin.lines("status", "--all", code=None)[:3], roll_out["rows"][:3])
    assert [order["order"] for order in admin.lines("history", "--all", "--orders")] \
        == ["resume", "request"]
    assert admin.lines("cancel", "--node", "web1")[0]["nodes"] == ["web1"]


def node_of_0_3(agent, fleet, name, sample, *flags):
    restore(fleet, "0.3", name)
    node = Node(agent)
    node.flags = ["--fleet", "--fleet-socket", fleet.socket, "--group", name[:-1],
                  "--on-expiry", "keep", "--accept-requests", "--lock-wait", "0", *flags]
    shutil.copytree(SAMPLES / "0.3" / sample, node.folder / "state")
    return node


@needs_namespaces
def test_an_action_that_0_3_began_is_not_run_again(agent, fleet):
    node = node_of_0_3(agent, fleet, "app1", "acting")
    node.action("restart")
    assert "the action restart was interrupted" in node.once(code=80)
    node.run("resume")
    node.once()
    assert node.trail() == [] and fleet.holds("reboot/app") == []


@needs_namespaces
def test_a_soak_that_0_3_began_is_finished(agent, fleet):
    node = node_of_0_3(agent, fleet, "db1", "soaking", "--health-check", "echo check >>trail")
    node.boots = 1
    node.once()
    assert node.trail() == ["check"] and fleet.holds("reboot/db") == []


@needs_namespaces
def test_an_open_request_of_0_3_is_carried_out_beside_an_excused_node(agent, fleet):
    node = node_of_0_3(agent, fleet, "web1", "requested")
    assert "CVE-2026-1" in node.status()["need"]["reason"]


@pytest.mark.parametrize("kind, sample", [("agent", "requests.hex"), ("fleet", "0.2/requests.hex")])
def test_requests_of_protocol_1(request, kind, sample):
    with request.getfixturevalue(kind).wire() as wire:
        for line in (SAMPLES / sample).read_text().splitlines()[1:]:
            message, answer, _ = line.split()
            wire.socket.sendall(bytes.fromhex(message))
            assert (wire.receive()[2] or {"code": "ok"})["code"] == answer, line
