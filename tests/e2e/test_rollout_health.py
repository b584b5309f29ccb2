"""A node counts as down unless it shows that it is in service."""

import pytest

from harness import crash, finish, needs_namespaces, text_of, until
from node import fleet_node, idle_node

pytestmark = needs_namespaces
NO_WAIT = ("--lock-wait", "0")
CHECKED = ("--health-check", "test ! -e sick", "--period", "1s")


def test_by_default_an_update_that_does_not_boot_takes_down_one_node(fleet):
    first, second = (fleet_node(fleet, name, *NO_WAIT) for name in ["first", "second"])
    first.once()
    fleet.cli("release", "reboot/web", "--force")
    assert "first is down" in second.once(code=75)


def test_a_failing_check_and_a_stopped_service_use_a_slot_and_page_nobody(fleet, admin):
    peer = idle_node(fleet, "peer", *CHECKED, "--health-wait", "1s")
    peer.hook("failed", "page")
    service = peer.serve()
    node = fleet_node(fleet, "node", *NO_WAIT)
    (peer.folder / "sick").touch()
    until(lambda: admin.row("peer")["cause"] == "health")
    assert "peer is down" in node.once(code=75) and admin.states(75)["peer"] == "down"
    assert "peer is down" in admin("wait", "--node", "node", code=80).err

    (peer.folder / "sick").unlink()
    until(lambda: admin.row("peer")["state"] == "idle")
    service.terminate()
    finish(service)
    assert admin.row("peer")["cause"] == "stopped" and "peer is down" in node.once(code=75)
    assert peer.trail() == []


def test_the_checks_go_on_while_a_node_waits_for_its_lock(fleet, admin):
    node = fleet_node(fleet, "node", *CHECKED)
    node.agent.acquire("reboot", "--shared", "--ttl", "10m")
    node.spawn()
    node.agent.await_waiters("reboot", 1)
    (node.folder / "sick").touch()
    until(lambda: admin.row("node")["state"] == "down")


def test_a_check_of_the_whole_cluster_ends_no_wait_while_a_peer_has_the_slot(fleet, admin):
    peer = idle_node(fleet, "peer", *CHECKED, "--health-wait", "0")
    fleet_node(fleet, "node").once()
    (peer.folder / "sick").touch()
    peer.once(code=75)
    admin("wait", "--all", "--wait", "2s", code=75)


def test_a_sick_canary_that_was_booted_by_hand_holds_the_others_back(fleet, admin):
    canary = idle_node(fleet, "canary", "--group", "canary", *CHECKED, "--health-wait", "0")
    web = idle_node(fleet, "web", "--after", "canary")
    waiting = admin.spawn("request", "--all", "--wait", "10m")
    waiting.stdout.readline()
    canary.boot()
    (canary.folder / "sick").touch()
    canary.once(code=80)
    assert "canary has failed" in web.once(code=75) and "canary" in finish(waiting, 80).err
    assert [line["outcome"] for line in admin.lines("history", "--all")] == ["booted"]


@pytest.mark.parametrize("order", [["excuse", "lost", "1h"], ["forget", "lost"]])
def test_excuse_and_forget_free_the_slots_and_halt_nothing(fleet, admin, order):
    lost, node = (fleet_node(fleet, name, "--on-expiry", "halt", *NO_WAIT)
                  for name in ["lost", "node"])
    lost.once()
    waiting = admin.spawn("wait", "--node", "lost")
    waiting.stdout.readline()
    admin(*order)
    assert "lost is" in finish(waiting).out
    node.once()
    assert node.trail() == ["reboot"]


def test_a_node_in_service_is_not_excused(fleet, admin):
    idle_node(fleet, "node")
    assert not admin.lines("excuse", "node", "1d")[0]["changed"]
    admin("excuse", "nobody", "1d", code=66)


def test_resume_in_a_group_leaves_a_group_with_a_longer_name_alone(fleet, admin):
    idle_node(fleet, "node", "--group", "db")
    fleet.acquire("reboot/prod/db", "--on-expiry", "halt")
    fleet.cli("release", "reboot/prod/db", "--force", "--halt")
    assert admin.lines("resume", "--in", "db")[0]["resumed"] == []


def test_a_row_shows_the_end_of_a_halt_without_waiting_for_the_period(fleet, admin):
    node = fleet_node(fleet, "node", "--period", "1h")
    fleet.acquire("reboot/web")
    fleet.cli("release", "reboot/web", "--force", "--halt")
    node.spawn()
    until(lambda: admin.row("node")["state"] == "halted")
    fleet.cli("resume", "reboot/web")
    until(node.trail)


def test_one_surviving_node_tells_of_a_lost_node(fleet):
    survivors = [idle_node(fleet, name, "--period", "1s") for name in ["a", "b"]]
    for node in survivors:
        node.hook("failed", "page", 'echo "$NODELOCK_REBOOT_CAUSE $NODELOCK_REBOOT_NODE" >>../told')
    services = [node.serve() for node in survivors]
    fleet_node(fleet, "gone").once()
    fleet.cli("release", "reboot/web", "--force")
    text_of(fleet.folder / "told")
    [first] = fleet.holds("reboot:patrol")
    crash(services[0 if survivors[0].trail() else 1])
    until(lambda: any(h["owner"] != first["owner"] for h in fleet.holds("reboot:patrol")))
    assert text_of(fleet.folder / "told") == "lost gone\n"


def test_the_metrics_say_when_the_store_is_away(fleet, admin):
    assert "nodelock_reboot_fleet_up 1" in admin("metrics", "--all").out
    fleet.stop()
    assert "nodelock_reboot_fleet_up 0" in admin("metrics", "--all", "--agent-timeout", "10ms",
                                                 code=69).out
