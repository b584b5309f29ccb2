"""Maintenance, the primary last, and what comes next."""

import time

from harness import crash, finish, needs_namespaces, until
from node import fleet_node, idle_node

pytestmark = needs_namespaces


def test_a_maintenance_from_another_node(fleet, admin):
    node = idle_node(fleet, "db3", "--window", "Mon 01:00 1m", "--on-expiry", "free")
    for stage in ["pre-reboot", "post-reboot", "healthy", "failed"]:
        node.hook(stage, stage)
    service = node.serve()
    admin("maintenance", "1d", "--node", "db3", "--reason", "DIMM swap", "--wait", "10m")
    assert node.trail() == ["pre-reboot"]
    row = admin.row("db3")
    assert (row["state"], row["cause"]) == ("down", "maintenance")
    assert "DIMM swap; 23h" in row["detail"]

    crash(service)
    node.boot()
    admin("resume", "--all")
    node.serve()
    assert "db3 is in maintenance" in admin("wait", "--all").out
    admin("maintenance", "2d", "--node", "db3", "--wait", "10m")
    until(lambda: fleet.holds("reboot/web")[0]["remaining_ms"] > 86400_000)
    fleet.cli("release", "reboot/web", "--force")
    other = fleet_node(fleet, "db1", "--on-expiry", "free", "--lock-wait", "0")
    assert "db3 is down for maintenance" in other.once(code=75)

    admin("maintenance", "--end", "--node", "db3", "--wait", "10m")
    assert node.trail() == ["pre-reboot", "post-reboot", "healthy"]
    other.once()


def test_a_maintenance_of_this_node_needs_a_person_at_its_deadline(node):
    node.sentinel.unlink()
    node.hook("failed", "page")
    node.hook("post-reboot", "back")
    node.serve()
    node.run("maintenance", "1h", "--wait", "10m")
    assert node.status(code=75)["state"] == "down"
    node.run("maintenance", "1s")
    until(lambda: node.trail() == ["page"])
    assert node.status(code=80)["cause"] == "maintenance"
    node.run("maintenance", "--end", "--wait", "10m")
    assert node.trail() == ["page", "back"] and node.agent.holds("reboot") == []


def test_the_primary_goes_last_whichever_node_it_is(fleet, admin):
    nodes = [idle_node(fleet, name, "--last-if", "test -e primary") for name in "abc"]
    for node in nodes:
        node.action("restart", f"echo {node.folder.name} >>../order")
        node.serve("--period", "1h")
    for primary in nodes[:2]:
        (primary.folder / "primary").touch()
        admin("request", "--all", "--action", "restart", "--wait", "10m")
        assert (fleet.folder / "order").read_text().split()[-1] == primary.folder.name
        (primary.folder / "primary").unlink()
    assert [len(node.trail()) for node in nodes] == [2] * 3


def test_a_last_if_that_cannot_run_defers_the_node(fleet):
    node = fleet_node(fleet, "node", "--last-if", "no-such-tool")
    assert "last-if" in node.once(code=75)


def test_the_table_and_a_request_say_what_comes_next(fleet, admin):
    day = time.strftime("%a", time.gmtime(time.time() + 3 * 86400))
    for name in ["old", "new"]:
        fleet_node(fleet, name, "--accept-requests", "--window", f"{day} 01:00 1h").once(code=75)
    rows = admin.lines("status", "--all", code=75)
    assert [(row["node"], row["place"]) for row in rows] == [("new", 2), ("old", 1)]
    assert time.strftime("%a %H:%M", time.gmtime(rows[0]["earliest_unix_ms"] / 1000)) \
        == f"{day} 01:00"
    assert "new, old cannot begin before" in admin("request", "--all").out
    assert admin.lines("request", "--all", "--now")[0]["obstacles"] == []


def test_a_wait_for_notes_ends_with_their_change(fleet):
    def post(text):
        fleet.call("post", topic="nodes", id="a", text=text, silent_after_ms=60_000)

    post("one")
    version = fleet.call("await_notes", topic="nodes", id="a")["name"]
    post("one")
    fleet.call("post", topic="nodes", id="b", text="other", ttl_ms=60_000)
    watch = {"topic": "nodes", "id": "a", "version": version}
    assert fleet.call("await_notes", **watch, wait_ms=500)["name"] == version
    with fleet.wire() as wire:
        wire.send("await_notes", **watch, wait_ms=3600_000)
        post("two")
        assert wire.receive()[3]["name"] != version


def test_a_drain_may_stop_what_last_if_asks(fleet):
    node = fleet_node(fleet, "db1", "--last-if", "test ! -e stopped || exit 2")
    node.hook("pre-reboot", "stop", "touch stopped")
    node.once()
    assert node.trail() == ["stop", "reboot"]


def test_a_hook_tells_the_fleet_only_its_status_line(fleet, admin):
    node = fleet_node(fleet, "db1")
    node.hook("pre-reboot", "drain", "echo secret; echo STATUS=2 clients are left; echo secret;"
              "until [ -e end ]; do sleep 0.1; done; exit 3")
    attempt = node.spawn("--once")
    until(lambda: "2 clients are left" in (admin.row("db1").get("detail") or ""))
    (node.folder / "end").touch()
    finish(attempt, 80)
    detail = admin.row("db1")["detail"]
    assert "exited with 3: 2 clients are left" in detail and "secret" not in detail


def test_a_wait_for_notes_does_not_walk_through_the_changes_that_it_has_missed(fleet):
    def version(known, wait_ms):
        return fleet.call("await_notes", topic="orders", version=known, wait_ms=wait_ms)["name"]

    first = version("", 10_000)
    for i in range(5):
        fleet.call("post", topic="orders", id=f"n{i}", text="x", ttl_ms=3600_000)
    assert version(version(first, 10_000), 1000) == version("", 0)
