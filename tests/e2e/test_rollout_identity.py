"""A node is its fleet agent's id, whatever its state folder says."""

import shutil

import pytest

from cluster import ON_KUBERNETES
from harness import finish, needs_namespaces, until
from node import fleet_node, idle_node
from relay import Relay

pytestmark = needs_namespaces


def outcomes(admin):
    return [(line["node"], line["outcome"]) for line in admin.lines("history", "--all")]


def test_a_machine_from_an_image_does_not_act_as_the_original(fleet, admin):
    web = idle_node(fleet, "web")
    admin("request", "--all", "--action", "restart")
    web.once()
    admin("request", "--node", "web")
    web.once("--blocker", "false", code=75)
    clone = fleet_node(fleet, "clone", "--accept-requests")
    clone.sentinel.unlink()
    shutil.copytree(web.folder / "state", clone.folder / "state")
    clone.once()
    assert clone.trail() == [] and admin.states(75) == {"web": "deferred", "clone": "idle"}
    assert outcomes(admin) == [("web", "done")]


def test_a_lost_state_repeats_no_action_and_overwrites_no_history(fleet, admin):
    node = idle_node(fleet, "node")
    for _ in range(2):
        admin("request", "--all", "--action", "restart")
        node.once()
        (node.folder / "state/state.json").unlink()
        node.once()
    assert node.trail() == ["restart"] * 2 and outcomes(admin) == [("node", "done")] * 2


def test_installing_a_dead_node_again_keeps_the_reboot_that_killed_it(fleet, admin):
    node = fleet_node(fleet, "node", "--lock-ttl", "10s")
    node.once()
    until(lambda: admin.states() == {"node": "lost"})
    node.boot()
    shutil.rmtree(node.folder / "state")
    node.once()
    assert admin.states(0) == {"node": "idle"} and outcomes(admin) == [("node", "lost")]


def test_a_wait_does_not_pass_over_a_row_that_is_merely_missing(fleet, admin):
    idle_node(fleet, "other")
    fleet_node(fleet, "node").once("--blocker", "false", code=75)
    waiting = admin.spawn("wait", "--all", "--wait", "5s")
    waiting.stdout.readline()
    fleet.call("unpost", topic="nodes", id="node")
    assert "node  missing" in finish(waiting, 75).out


def test_a_request_that_a_node_has_kept_can_be_cancelled_without_its_order(fleet, admin):
    node = idle_node(fleet, "node")
    admin("request", "--all")
    node.once("--blocker", "false", code=75)
    [order] = fleet.call("notes", topic="orders")["notes"]
    fleet.call("unpost", topic="orders", id=order["id"])
    node.once("--blocker", "false", code=75)
    assert admin.lines("cancel", "--all")[0]["nodes"] == ["node"]
    node.once()
    assert node.trail() == []


@pytest.mark.skipif(ON_KUBERNETES, reason="there, the store's clock cannot differ from the node's")
def test_on_the_eighth_day_a_request_is_kept_or_in_the_history(fleet, admin):
    seen, away = idle_node(fleet, "seen"), idle_node(fleet, "away", "--group", "db")
    admin("request", "--all")
    seen.once("--blocker", "false", code=75)
    for agent in (fleet, seen.fleet, away.fleet):
        agent.urls = ",".join(Relay(member, 8 * 86400).url for member in fleet.cluster.members)
        agent.restart()
    assert outcomes(admin) == [("away", "expired")]
    for node in (seen, away):
        node.once()
    assert (seen.trail(), away.trail()) == (["reboot"], [])


def test_a_coordinator_that_starts_after_a_wait_has_begun_looks_at_its_sentinel(fleet, admin):
    node = idle_node(fleet, "node", "--period", "1h")
    service = node.serve()
    service.terminate()
    finish(service)
    waiting = admin.spawn("wait", "--all")
    until(lambda: fleet.call("notes", topic="orders")["notes"])
    node.serve()
    finish(waiting)
