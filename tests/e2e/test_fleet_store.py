"""What the fleet agent writes to etcd, when, for whom, and how much."""

import json
import shutil
from base64 import b64decode

import pytest

from cluster import Cluster, FleetAgent
from harness import ALICE, BIN, SANITIZED, finish, needs_root, until
from node import Admin
from relay import through_relays


def with_late_writes(fleet, deed):
    """Lets `deed` time out on another node. Returns a function that makes its writes land."""
    stalled = fleet.neighbour("stalled")
    relays = through_relays(stalled)
    stalled.start().cli("ping")
    writes = []
    for relay in relays:
        relay.held_writes = writes
    deed(stalled)
    stalled.kill()
    assert writes
    return lambda: [fleet.cluster.post("kv/txn", write) for write in writes]


@pytest.mark.parametrize("length", ["1h", "3h"])
def test_an_unpause_that_timed_out_does_not_end_a_later_pause(fleet, admin, length):
    admin("pause", "2h", "--all")
    land = with_late_writes(fleet, lambda other: Admin(other)("unpause", "--all", code=69))
    admin("pause", length, "--all")
    land()
    assert "paused" in admin("status", "--all", code=66).err


def test_a_pause_that_timed_out_does_not_follow_a_later_unpause(fleet, admin):
    land = with_late_writes(fleet, lambda other: Admin(other)("pause", "1h", "--all", code=69))
    admin("unpause", "--all")
    land()
    assert "paused" not in admin("status", "--all", code=66).err


def test_a_release_that_timed_out_does_not_end_a_hold_that_was_confirmed_since(fleet):
    token = fleet.acquire("x", "--owner", "me")
    land = with_late_writes(
        fleet, lambda other: other.cli("release", "x", "--token", token, code=69))
    assert fleet.acquire("x", "--owner", "me") == token
    land()
    fleet.cli("renew", "x", "--token", token)


@needs_root
def test_root_is_served_ahead_of_a_users_backlog(fleet):
    through_relays(fleet, delay=0.05)
    fleet.restart()
    token = fleet.acquire("own")
    wires = [fleet.wire(ALICE) for _ in range(900)]
    for i, wire in enumerate(wires):
        wire.send("acquire", name=f"flood/{i}", owner="o")
    fleet.call("renew", name="own", token=token)
    Admin(fleet)("pause", "1h", "--all")
    assert len(fleet.cluster.keys(fleet.key_prefix + "locks/flood/")) < 600


@needs_root
def test_a_user_can_store_only_so_much_and_only_so_fast(fleet):
    hold = {"name": "big", "mode": "shared", "reason": "r" * 1024}
    with fleet.wire(ALICE) as wire:
        answers = wire.many([("acquire", hold | {"owner": str(i)}) for i in range(150)])
        assert {error and error["code"] for error, _ in answers} == {None, "limit"}
        answers = wire.many([("renew", {"name": "big", "owner": "0"})] * 400)
        assert "too fast" in next(error["message"] for error, _ in answers if error)
        wire.call("release", name="big", owner="0")
    fleet.call("acquire", **hold, owner="root")


def test_a_hold_takes_little_room_and_the_metrics_show_etcds_size(fleet):
    for i in range(10):
        fleet.call("acquire", name="x", owner=f"job{i}", mode="shared")
        fleet.call("renew", name="x", owner=f"job{i}")
    [entry] = fleet.cluster.entries(fleet.key_prefix + "locks/")
    stored = b64decode(entry["value"]).replace(b'"by_agents_user":true,', b"")  # unless we are root
    assert len(stored) < 10 * 220
    assert fleet.json("metrics")["store_bytes"] > 0
    assert '\nnodelock_etcd_size_bytes{agent="fleet"} ' in fleet.cli("metrics").out


@pytest.mark.skipif(SANITIZED, reason="ASan has a getaddrinfo of its own")
def test_a_name_that_takes_seconds_to_look_up_is_reached(fleet):
    fleet.urls = fleet.urls.replace("127.0.0.1", "late.invalid")
    fleet.env = {"LD_PRELOAD": str(BIN / "libslow_lookup.so")}
    fleet.restart()
    until(lambda: fleet.cli("ping", code=None).returncode == 0)


def test_a_grant_that_fills_etcd_is_either_held_or_refused(box):
    cluster = Cluster(box, 1, ["--quota-backend-bytes", 1 << 18])
    agent = FleetAgent(box, cluster).start()
    wires = [agent.wire() for _ in range(12)]
    granted, refused = set(), set()
    while not refused:
        names = [str(len(granted) + i) for i in range(len(wires))]
        for name, wire in zip(names, wires):
            wire.send("acquire", name=name, owner="o", reason="r" * 1024)
        for name, wire in zip(names, wires):
            (refused if wire.receive()[2] else granted).add(name)
    assert {hold["name"] for hold in agent.lines("list")} == granted


def test_after_a_restore_nothing_that_was_cached_is_used(box):
    cluster = Cluster(box, 1)
    [member] = cluster.members

    def restart(between):
        cluster.kill(member)
        between()
        cluster.start(member)
        cluster.leader()

    data, backup = box.folder / member.name, box.folder / "backup"
    agent, other = (FleetAgent(box, cluster, name).start() for name in ["agent", "other"])
    until(lambda: other.cli("ping").returncode == 0 and cluster.keys("/") == [])
    restart(lambda: shutil.copytree(data, backup))
    token = agent.acquire("x")
    agent.acquire("y")
    agent.freeze()
    restart(lambda: (shutil.rmtree(data), backup.rename(data)))
    other.acquire("x", "--owner", "other")
    agent.thaw()
    agent.cli("renew", "x", "--token", token, code=None)
    assert [hold["owner"] for hold in other.holds("x")] == ["other"]
    assert "gone back" in agent.log()


def test_metrics_do_not_wait_for_thousands_of_endings(fleet):
    fleet.acquire("sample", "--ttl", "1h")
    [entry] = fleet.cluster.entries(fleet.key_prefix + "locks/")
    record = json.loads(b64decode(entry["value"]))
    record["holds"][0]["deadline_us"] -= 7200 * 10**6
    for i in range(600):
        fleet.cluster.put(f"{fleet.key_prefix}locks/{i}", json.dumps(record))
    stats = fleet.json("metrics")
    assert stats["holds"] == 1 and stats["expiries"] == 0

    def stored_holds():
        fleet.cli("metrics")
        return sum(len(json.loads(b64decode(entry["value"])).get("holds", []))
                   for entry in fleet.cluster.entries(fleet.key_prefix + "locks/"))

    until(lambda: stored_holds() == 1)
    # An ending whose write timed out, and then landed, is not counted.
    assert 0 < fleet.json("metrics")["expiries"] <= 600


def test_etcd_may_hide_its_members(fleet):
    for relay in through_relays(fleet):
        relay.hides_members = True
    fleet.restart()
    fleet.cli("run", "x", "true")


def test_wait_hears_of_a_lost_quorum_though_its_watch_is_silent(fleet):
    relays = through_relays(fleet)
    fleet.restart()
    fleet.acquire("x")
    waiting = fleet.spawn("wait", "x", "--wait", "20s")
    before = sum(relay.received for relay in relays)
    until(lambda: sum(relay.received for relay in relays) > before)
    for relay in relays:
        relay.cut = True
    finish(waiting, 69)
