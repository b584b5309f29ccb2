"""A group's limit counts every node that is down, and the nodes take their turns in order."""

import json
import os
import time

import pytest

from harness import ALICE, crash, finish, needs_namespaces, needs_root, text_of, until
from node import fall_silent, fleet_node

pytestmark = needs_namespaces
NO_WAIT = ("--lock-wait", "0")


@pytest.mark.parametrize("on_expiry, way_on", [("halt", "forget"), ("keep", "excuse")])
def test_a_silent_node_uses_a_slot_until_a_person_acts(fleet, admin, on_expiry, way_on):
    node = fleet_node(fleet, "node", "--on-expiry", on_expiry, *NO_WAIT)
    fall_silent(fleet, admin, "elsewhere", "db")
    fall_silent(fleet, admin, "off", "rack", "web")
    assert "nodelock-reboot excuse off 1d" in node.once(code=75)
    assert node.status(code=75)["cause"] == "slot" and "off is down" in admin.row("node")["detail"]
    assert time.time() * 1000 - admin.row("off")["since_unix_ms"] < 3600_000
    if way_on == "forget":
        admin("forget", "off")
    else:
        assert admin.lines("resume", "--in", "web")[0]["still_down"] == ["off"]
        node.once(code=75)
        admin("excuse", "off", "1h", "--reason", "a new disk")
        assert admin.row("off")["state"] == "excused" and "a new disk" in admin.row("off")["detail"]
    node.once()
    assert node.trail() == ["reboot"]


def test_an_excuse_ends_when_its_node_is_back(fleet, admin):
    node = fleet_node(fleet, "node", "--on-expiry", "keep", *NO_WAIT)
    fall_silent(fleet, admin, "off", "web")
    admin("excuse", "off", "1h")
    assert node.status()["state"] == "ready"
    fall_silent(fleet, admin, "off", "web")
    assert "off is down" in node.once(code=75)


def test_under_free_a_silent_node_counts_for_one_lock_ttl(fleet, admin):
    node = fleet_node(fleet, "node", "--on-expiry", "free")
    fall_silent(fleet, admin, "off", "web")
    node.once(*NO_WAIT, code=75)
    node.once("--lock-ttl", "10s")
    assert node.trail() == ["reboot"]


def come_back_unhealthy(fleet, node):
    node.flags += ["--health-check", "test -e well", "--health-wait", "0"]
    node.once()
    node.boot()
    node.once(code=80)
    fleet.cli("release", "reboot/web", "--force")


def test_keep_survives_one_bad_node_and_stops_at_the_limit(fleet, admin):
    flags = ["--on-expiry", "keep", "--concurrency", "2", *NO_WAIT]
    first, second, third = (fleet_node(fleet, f"n{i}", *flags) for i in range(3))
    come_back_unhealthy(fleet, first)
    come_back_unhealthy(fleet, second)
    assert "n0, n1 are down" in third.once(code=75)
    assert third.status("--on-expiry", "free")["state"] == "ready"

    # A node that is down already waits only for holds, whatever the limit is now.
    first.run("request", "--now")
    first.once("--concurrency", "1")
    assert fleet.holds("reboot/web")[0]["on_expiry"] == "free"
    first.boot()
    (first.folder / "well").touch()
    first.once()
    third.once()
    assert [len(node.trail()) for node in (first, second, third)] == [2, 1, 1]


def test_a_share_is_rounded_down_but_never_to_0(fleet):
    nodes = [fleet_node(fleet, f"n{i}", "--limit", "rack:100%", *NO_WAIT) for i in range(3)]
    for i in range(2):
        row = json.dumps({"format": 1, "groups": ["web"]})
        fleet.call("post", topic="nodes", id=f"idle{i}", text=row, silent_after_ms=10**6)
    for node in nodes:
        node.once("--blocker", "false", code=75)
    assert nodes[0].status("--concurrency", "1%")["state"] == "ready"
    for node, code in zip(nodes, [0, 0, 75]):
        node.once("--concurrency", "50 %", code=code)
    for bad in ["0%", "101%", "%", "2.5%"]:
        nodes[0].once("--concurrency", bad, code=64)


def test_no_node_passes_its_own_limit_and_none_is_stuck(fleet):
    nodes = [fleet_node(fleet, f"n{i}", *NO_WAIT) for i in range(3)]
    nodes[0].once("--concurrency", "3")
    nodes[1].once("--concurrency", "1", code=75)
    nodes[2].once("--concurrency", "2")
    assert [hold["slots"] for hold in fleet.holds("reboot/web")] == [3, 3]


def test_lowering_the_limit_during_the_hooks_lets_only_the_first_node_go(fleet):
    nodes = [fleet_node(fleet, f"n{i}") for i in range(3)]
    passes = []
    for node in nodes:
        node.configure("concurrency = 3\n")
        node.hook("pre-reboot", "drain", "until test -e ../go; do sleep 0.1; done")
        passes.append(node.spawn("--once"))
        until(node.trail)
    for node in nodes:
        node.configure("concurrency = 1\n")
    (fleet.folder / "go").touch()
    assert [finish(each, None).returncode for each in passes] == [0, 75, 75]
    assert [node.trail().count("reboot") for node in nodes] == [1, 0, 0]


def test_the_node_that_has_needed_its_reboot_longest_goes_first(fleet, admin):
    fleet.acquire("reboot/web", "--slots", "1", "--owner", "peer")
    nodes = [fleet_node(fleet, f"n{i}") for i in range(4)]
    in_order = [nodes[i] for i in (2, 0, 3, 1)]
    services = {}
    for rank, node in enumerate(in_order):
        os.utime(node.sentinel, (0, time.time() - 1000 + rank * 100))
        services[node] = node.spawn()
        until(lambda: admin.row(node.folder.name)["cause"] == "slot")
    # The first in line has died, which its row does not show yet.
    crash(services[in_order.pop(0)])
    fleet.cli("release", "reboot/web", "--force")
    for rank, node in enumerate(in_order):
        until(lambda: sum(len(each.trail()) for each in nodes) > rank)
        assert node.trail() == ["reboot"]
        crash(services[node])
        node.boot()
        node.once()


def test_an_admins_shared_hold_pauses_the_fleet(fleet, admin):
    node = fleet_node(fleet, "node")
    job = fleet.spawn("run", "--shared", "--reason", "the backup", "reboot", "sh", "-c",
                      "echo >begun; exec sleep 600")
    text_of(fleet.folder / "begun")
    assert "the backup" in node.once(code=75)
    assert "on fleet" in admin.row("node")["detail"] and admin.row("node")["cause"] == "pause"
    admin("pause", "1h", "--all", "--reason", "a look")
    out = admin("unpause", "--all").out
    assert "given by" in out and "a look" in out and "stands until the hold ends" in out
    node.once(code=75)
    job.terminate()
    job.wait()
    node.once()


@needs_root
def test_an_ordinary_users_shared_hold_pauses_nothing(fleet):
    fleet.acquire("reboot", "--shared", uid=ALICE)
    fleet_node(fleet, "node").once()


def test_the_end_of_a_pause_is_no_hot_loop(fleet, admin):
    node = fleet_node(fleet, "node", "--blocker", "echo asked >>asked")
    admin("pause", "4s", "--all")
    node.spawn()
    until(node.trail)
    assert len((node.folder / "asked").read_text().split()) <= 6


@pytest.mark.parametrize("text", ['{"format": 1, "groups": ["db"], "state": "novel"}', "{"])
def test_a_row_that_cannot_be_read_counts_in_every_group(fleet, admin, text):
    node = fleet_node(fleet, "web1", "--lock-wait", "0", "--on-expiry", "free")
    fleet.call("post", topic="nodes", id="odd", text=text, silent_after_ms=600_000)
    assert "fleet is down" in node.once(code=75)
    admin("status", "--in", "web", code=80)
    admin("forget", "odd")
    node.once()
    assert node.trail() == ["reboot"]
