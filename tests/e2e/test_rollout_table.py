"""The fleet's table tells the truth, through outages and edits."""

import json

from harness import finish, needs_namespaces, text_of, until
from node import Node, fleet_node
from relay import through_relays

pytestmark = needs_namespaces


def test_a_held_slot_shows_whatever_the_rows_say(fleet, admin):
    node = fleet_node(fleet, "node")
    node.sentinel.unlink()
    node.once()
    node.fleet.acquire("reboot/web", "--slots", "2", "--owner", "alice", "--reason", "a test")
    fleet.acquire("reboot/web", "--slots", "2", "--owner", "reboot-0123456789abcdef")
    assert admin.states(75) == {"alice": "down", "fleet": "rebooting", "node": "idle"}
    assert "holds a slot of web" in admin.row("fleet")["detail"]
    assert admin.row("alice")["detail"].endswith(": a test")
    assert "wbe" in admin("status", "--in", "wbe", code=66).err
    admin("status", "--node", "nobody", code=66)


def test_a_node_far_from_etcd_drains_only_once_its_row_says_so(fleet, admin):
    node = fleet_node(fleet, "node", "--agent-timeout", "20s")
    node.sentinel.unlink()
    node.once()
    through_relays(node.fleet, delay=0.4)
    node.fleet.restart()
    node.sentinel.touch()
    node.hook("pre-reboot", "drain", "echo >pid; exec sleep 600")
    node.spawn("--once")
    until((node.folder / "pid").exists, 120)
    [note] = fleet.call("notes", topic="nodes")["notes"]
    assert json.loads(note["text"])["state"] == "preparing"


def test_an_outage_after_a_boot_delays_no_hook_and_loses_no_node(fleet, admin):
    node = fleet_node(fleet, "node")
    node.hook("healthy", "undrain", "echo >back")
    node.once()
    node.boot()
    node.fleet.freeze()
    node.spawn("--agent-timeout", "1h")
    text_of(node.folder / "back")
    node.fleet.thaw()
    seen = set()
    until(lambda: seen.add(admin.row("node")["state"]) or "idle" in seen)
    assert seen <= {"rebooting", "recovering", "idle"} and fleet.holds("reboot/web") == []


def test_a_node_whose_group_and_id_have_changed_finishes_its_attempt(fleet, admin):
    node = fleet_node(fleet, "node", "--group", "old")
    node.once()
    node.boot()
    node.fleet.node = "renamed"
    node.fleet.restart()
    node.flags += ["--group", "new", "--health-check", "test -e well"]
    running = node.spawn("--once", "--health-wait", "10m")
    until(lambda: admin.states() == {"renamed": "recovering"})
    admin("status", "--in", "old", code=75)
    (node.folder / "well").touch()
    finish(running)
    assert admin.states(0) == {"renamed": "idle"} and fleet.holds("reboot/old") == []


def test_a_second_coordinator_with_another_lock_has_a_row_of_its_own(fleet, admin):
    first = fleet_node(fleet, "node")
    second = Node(first.agent, "second")
    second.flags = [*first.flags, "--lock", "other"]
    for node in (first, second):
        node.once()
    assert sorted((row["lock"], row["state"]) for row in admin.lines("status", "--all", code=75)) \
        == [("other", "idle"), ("reboot", "rebooting")]


def test_an_upgrade_replaces_the_row_of_the_older_release(fleet, admin):
    node = fleet_node(fleet, "node")
    node.fleet.call("post", topic="nodes", text='{"format": 1, "groups": ["web"]}',
                    silent_after_ms=60_000)
    node.sentinel.unlink()
    node.once()
    [row] = admin.lines("status", "--all")
    assert row["booted_unix_ms"] > 0
