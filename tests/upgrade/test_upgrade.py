"""This checkout beside one release. tests/upgrade/run builds them all."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from cluster import FleetAgent
from harness import BIN, finish, needs_namespaces, text_of, until
from node import Node, fleet_node

OLD = Path(os.environ["NODELOCK_OLD_BIN"])
OLD_VERSION = subprocess.check_output([OLD / "nodelock", "--version"], text=True).split()[1]
since_0_3 = pytest.mark.skipif(OLD_VERSION < "0.3", reason="a fleet of these is upgraded whole")
both_ways = pytest.mark.parametrize("first, second", [(OLD, BIN), (BIN, OLD)],
                                    ids=["old-new", "new-old"])


def test_an_old_client_on_the_new_agent(either):
    either.client_bin = OLD
    token = either.acquire("x", "--owner", "me", "--ttl", "1h", "--reason", "why")
    assert "why" in either.cli("acquire", "x", code=75).err
    either.cli("renew", "x", "--token", token, "--ttl", "10m")
    assert 500 < int(either.cli("ttl", "x").out) <= 600
    assert [hold["token"] for hold in either.lines("list")] == [token]
    waiter = either.spawn("run", "x", "--wait", "1m", "--", "sh", "-c", "exit 3")
    either.await_waiters("x", 1)
    either.cli("release", "x", "--owner", "me")
    finish(waiter, 3)
    assert either.json("status", "x", code=66)["error"]["cause"] == "released"
    assert re.search(r"^nodelock_grants_total\S* 2$", either.cli("metrics").out, re.M)
    if not either.fleet:
        either.acquire("x", "--ttl", "1ms", "--on-expiry", "halt")
        either.cli("wait", "x", code=81)
        either.cli("resume", "x")
        assert either.kinds("x")[-3:] == ["expired", "halted", "resumed"]


@pytest.mark.parametrize("stop", ["stop", "kill"])
def test_an_old_database_opens_whole_while_a_run_goes_on(unstarted, stop):
    agent = unstarted
    agent.client_bin = agent.agent_bin = OLD
    agent.start()
    agent.acquire("slots", "--slots", "3", "--max-hold", "2h", "--reason", "ünï")
    agent.acquire("bound", "--pid", os.getpid())
    agent.cli("release", "late", "--token", agent.acquire("late"), "--after", "1h")
    agent.acquire("halted", "--ttl", "1ms", "--on-expiry", "halt")
    agent.cli("wait", "halted", code=81)
    run = agent.spawn("run", "job", "--ttl", "1h", "--", "sh", "-c", "echo up; cat", stdin=-1)
    assert run.stdout.readline() == "up\n"

    def stored():
        lines = agent.lines("list") + agent.lines("history")
        del next(line for line in lines if line["name"] == "job")["deadline_unix_ms"]  # it moves
        return [{key: pytest.approx(value, abs=1) if key.endswith("_unix_ms") else value
                 for key, value in line.items() if key != "remaining_ms"} for line in lines]

    before = stored()
    getattr(agent, stop)()
    agent.agent_bin = BIN
    agent.start()
    after = agent.lines("list") + agent.lines("history")
    assert [{key: new[key] for key in old} for old, new in zip(before, after)] == before
    assert len(after) == len(before) and agent.acquire("new") == 6
    finish(run, input="")
    agent.cli("status", "job", code=66)


def in_a_fleet(agent, fleet):
    node = Node(agent)
    node.flags = ["--fleet", "--fleet-socket", fleet.socket]
    node.sentinel.touch()
    for stage, name in [("pre-reboot", "drain"), ("post-reboot", "back"), ("abort", "undo")]:
        node.hook(stage, name)
    return node


@needs_namespaces
def test_the_new_coordinator_ends_a_reboot_that_the_old_one_began(agent, fleet):
    node = in_a_fleet(agent, fleet)
    node.bin = OLD
    node.run("request", "--reason", "new kernel")
    node.once()
    node.run("pause", "1h", "--reason", "audit")
    node.bin = BIN
    node.once()
    assert fleet.holds("reboot/default") and node.trail() == ["drain", "reboot"]
    node.boot()
    node.once("--health-check", "false", "--health-wait", "0", code=80)
    assert fleet.holds("reboot/default")
    node.once()
    assert node.trail() == ["drain", "reboot", "back"]
    assert fleet.holds("reboot/default") == agent.holds("reboot") == []
    status = node.status()
    assert (status["last_reboot"]["text"], status["pause"]["reason"]) == ("new kernel", "audit")


@needs_namespaces
def test_the_new_coordinator_undoes_a_drain_that_the_old_one_left(agent, fleet):
    node = in_a_fleet(agent, fleet)
    node.hook("pre-reboot", "drain", "echo >hanging; exec sleep 600")
    node.bin = OLD
    old = node.spawn("--once")
    text_of(node.folder / "hanging")
    old.kill()
    old.wait()
    node.bin = BIN
    node.sentinel.unlink()
    node.once()
    assert node.trail() == ["drain", "undo"]
    assert fleet.holds("reboot/default") == agent.holds("reboot") == []


def fleet_of(box, cluster, *versions):
    first = FleetAgent.apart(box, cluster)
    nodes = [first.neighbour(f"node{i}") for i in range(len(versions))]
    for node, version in zip(nodes, versions):
        node.agent_bin = node.client_bin = version
        node.start()
    return nodes


def test_old_and_new_fleet_agents_exclude_each_other(box, cluster):
    """Each waits by asking again, since the queues of 0.1 are another matter."""
    job = "mkdir inside && echo $NODELOCK_TOKEN >>tokens && sleep 0.02 && rmdir inside"
    loop = 'for i in $(seq 15); do until "$@"; do [ $? = 75 ] || exit; done; done'
    runs = [box.start(["sh", "-c", loop, "sh", node.client_bin / "nodelock", "--socket",
                       node.socket, "run", "x", "--", "sh", "-c", job])
            for node in fleet_of(box, cluster, OLD, BIN, OLD, BIN)]
    for run in runs:
        finish(run)
    tokens = [int(word) for word in (box.folder / "tokens").read_text().split()]
    assert len(tokens) == 60 and tokens == sorted(set(tokens))


@since_0_3
@both_ways
def test_waiters_of_both_versions_are_all_served(box, cluster, first, second):
    holder, *nodes = fleet_of(box, cluster, second, first, second, first, second)
    holder.acquire("x", "--owner", "holder")
    runs = []
    for node in nodes:
        runs.append(node.spawn("run", "x", "--wait", "forever", "--", "sh", "-c",
                               f"echo {node.node} >>order"))
        until(lambda: node.node in [waiter["node"] for waiter in node.status("x")["waiters"]])
    holder.cli("release", "x", "--owner", "holder")
    for run in runs:
        finish(run)
    order = text_of(box.folder / "order").split()
    assert order.index("node1") < order.index("node3")
    assert order.index("node2") < order.index("node4")


def test_run_on_an_old_agent_is_refused_before_the_command_starts(unstarted):
    unstarted.agent_bin = OLD
    assert "unknown parameter" in unstarted.start().cli("run", "x", "touch", "ran", code=None).err
    assert not (unstarted.folder / "ran").exists()


def test_a_hold_of_the_old_fleet_agent_is_the_new_ones_after_an_upgrade(fleet):
    fleet.agent_bin = OLD
    fleet.restart()
    token = fleet.acquire("x", "--owner", "job")
    fleet.agent_bin = BIN
    fleet.restart()
    assert fleet.acquire("x", "--owner", "job") == token < fleet.acquire("y")


@since_0_3
@needs_namespaces
@both_ways
def test_coordinators_of_both_versions_share_slots_rows_and_pauses(fleet, first, second):
    one, other = fleet_node(fleet, "one"), fleet_node(fleet, "other", "--lock-wait", "0")
    for node, version in [(one, first), (other, second)]:
        node.bin = node.fleet.agent_bin = version
        node.fleet.restart()
    one.run("pause", "1h", "--all")
    assert "paused" in other.once(code=75)
    other.run("unpause", "--all")
    one.once()
    assert "is held" in other.once(code=75)
    for node in (one, other):
        table = node.run("status", "--all", code=75).out
        assert "2 nodes: 1 rebooting, 1 deferred" in table
    one.boot()
    one.once()
    other.once()
    assert one.trail() == other.trail() == ["reboot"]
