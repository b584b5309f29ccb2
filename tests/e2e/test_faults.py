"""Crashes, bad disks and growth, on the real agent."""

import itertools
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest

from harness import (ALICE, BIN, SANITIZED, UNSHARE, Agent, finish, needs_namespaces, needs_root,
                     now, proc_field, until)
from wire import PATIENCE, Refused

# The tests of one group run in turn, so that they leave the others enough of the cores.
keeps_a_core_busy = pytest.mark.xdist_group


def test_200_sigkills_lose_nothing_and_never_give_two_holders(agent):
    stop = threading.Event()
    inside = {"a": [], "b": []}
    tokens = {"a": [], "b": []}
    problems = []

    def insist(method, **params):
        """The result or the error, and whether the request had to be sent again."""
        give_up = now() + PATIENCE
        for attempt in itertools.count():
            try:
                return agent.call(method, **params), attempt > 0
            except Refused as refusal:
                return refusal.error, attempt > 0
            except OSError:
                assert now() < give_up, "the agent never came back"
                stop.wait(0.002)

    def work(name, owner):
        while not stop.is_set() and not problems:
            hold, _ = insist("acquire", name=name, owner=owner, wait_ms=-1)
            inside[name].append(owner)
            tokens[name].append(hold["token"])
            renewed, _ = insist("renew", name=name, token=hold["token"])
            if inside[name] != [owner] or "code" in renewed:
                problems.append((list(inside[name]), renewed))
            inside[name].remove(owner)
            released, resent = insist("release", name=name, token=hold["token"])
            if "code" in released and not (resent and released["cause"] == "released"):
                problems.append(released)

    def over():
        return problems or any(worker.done() for worker in workers)

    dice = random.Random(1)
    pool = ThreadPoolExecutor(6)
    workers = [pool.submit(work, name, f"w{i}") for i, name in enumerate("aaabbb")]
    try:
        for _ in range(200):
            goal = len(tokens["a"]) + dice.randrange(3)
            until(lambda: len(tokens["a"]) >= goal or over())
            if over():
                break
            agent.restart()
    finally:
        stop.set()
    for worker in as_completed(workers, PATIENCE):
        worker.result()
    assert problems == []
    assert all(seen == sorted(set(seen)) for seen in tokens.values())
    assert agent.lines("list") == []


@pytest.fixture
def sick(unstarted):
    """An agent whose syncs fail while the file `sick.fault` exists."""
    unstarted.fault = unstarted.folder / "fault"
    unstarted.env = {"LD_PRELOAD": str(BIN / "libfaulty_sync.so"),
                     "SYNC_FAULT": str(unstarted.fault)}
    return unstarted.start()


def test_on_eio_changes_are_refused_while_reads_and_expiry_go_on(sick):
    kept = sick.acquire("kept")
    sick.acquire("lapses", "--ttl", "3s")
    waiter = sick.spawn("acquire", "lapses", "--wait", "forever")
    sick.await_waiters("lapses", 1)
    sick.fault.touch()
    assert "owner me" in sick.cli("acquire", "ghost", "--owner", "me", code=74).err
    sick.cli("release", "kept", "--token", kept, code=74)
    sick.cli("renew", "kept", "--token", kept, "--ttl", "9d", code=74)
    sick.cli("status", "ghost", code=66)
    sick.cli("acquire", "kept", code=75)
    finish(waiter, 74)
    assert sick.json("status", "lapses", code=66)["error"]["cause"] == "expired"
    assert sick.call("stats")["storage_errors"] > 0

    sick.fault.unlink()
    until(lambda: "works again" in sick.log())
    sick.restart()  # the failed commit was in the WAL all along
    assert [hold["name"] for hold in sick.lines("list")] == ["kept"]
    assert int(sick.cli("ttl", "kept").out) <= 3600
    assert sick.kinds("lapses") == ["acquired", "expired"] and sick.kinds("ghost") == []
    assert sick.acquire("next") > kept + 2


def test_whoever_a_failed_commit_served_is_told_that_the_outcome_is_unknown(sick):
    for name in "xy":
        sick.acquire(name, "--owner", "first")
    waiter = sick.spawn("acquire", "y", "--wait", "forever")
    sick.await_waiters("y", 1)
    sick.fault.touch()
    with sick.wire() as wire:
        answers = wire.many([("release", {"name": "x", "owner": "first"}),
                             ("acquire", {"name": "x", "owner": "next"}),
                             ("renew", {"name": "x", "owner": "next"}),
                             ("release", {"name": "y", "owner": "first"})])
    assert [error["code"] for error, _ in answers] == ["storage"] * 4
    finish(waiter, 74)
    sick.fault.unlink()
    assert sick.status("y")["waiters"] == []


def test_it_starts_on_a_failing_disk_and_recovers(sick):
    token = sick.acquire("x")
    sick.fault.touch()
    sick.restart()
    sick.cli("status", "x", "--token", token)
    sick.cli("renew", "x", "--token", token, code=74)
    sick.fault.unlink()
    sick.cli("renew", "x", "--token", token)


def fill(agent, mount):
    """Starts the agent on a filesystem of its own, and then fills that up."""
    disk = agent.folder / "disk"
    disk.mkdir()
    holder = agent.box.start([*UNSHARE, "--mount", "sh", "-c",
                              f"{mount} && echo && exec sleep 3600"])
    if holder.stdout.readline() != "\n":
        pytest.skip(f"cannot make the filesystem: {holder.stderr.read()}")
    as_user = [] if os.geteuid() == 0 else ["--user", "--preserve-credentials"]
    agent.prefix = ["nsenter", "--target", holder.pid, "--mount", *as_user]
    agent.db = disk / "locks.db"
    agent.start()
    agent.ballast = f"/proc/{holder.pid}/root{disk}/ballast"
    assert "No space left" in agent.box.run(["cp", "/dev/zero", agent.ballast], 1).err
    return agent


@pytest.fixture
def full(unstarted):
    return fill(unstarted, "mount -t tmpfs -o size=40m none disk")


@needs_root
@pytest.mark.parametrize("prepare", ["true", "cp old.db disk/locks.db"])
def test_the_reserve_works_on_btrfs(unstarted, prepare):
    Agent(unstarted.box, "old").start().stop()
    agent = fill(unstarted, "truncate -s 160M image && mkfs.btrfs -q image >&2 && "
                            f"mount -o loop image disk && {prepare}")
    # btrfs frees some space whenever it syncs.
    until(lambda: agent.box.run(["sh", "-c", 'sync -f "$0"; head -c 4096 /dev/zero >>"$0"',
                                 agent.ballast], None).returncode != 0)
    with agent.wire() as wire:
        for _ in range(1000):
            wire.call("release", name="x", token=wire.call("acquire", name="x", owner="o")["token"])
    flags = agent.box.run([*agent.prefix, "lsattr", agent.db, f"{agent.db}-wal"]).out
    assert ["C" in line.split()[0] for line in flags.splitlines()] == [True, True]


@needs_namespaces
def test_on_a_full_disk_it_restarts_and_10000_cycles_succeed(full):
    full.stop()
    full.start()
    full.restart()
    with full.wire() as wire:
        for i in range(10_000):
            hold = {"name": f"{i:0255}", "owner": "o" * 255, "reason": "r" * 1024}
            assert [error for error, _ in wire.many([("acquire", hold), ("release", hold)])] \
                == [None, None]
    full.restart()
    full.acquire("x")


def fill_with_holds(wire):
    """Takes large holds until one is refused, and returns the names that were granted."""
    granted = []
    for batch in itertools.count():
        calls = [("acquire", {"name": f"{batch}/{i}", "owner": "o", "reason": "r" * 900})
                 for i in range(50)]
        answers = wire.many(calls)
        granted += [hold["name"] for error, hold in answers if not error]
        if codes := {error["code"] for error, _ in answers if error}:
            assert codes == {"storage"}
            return granted


@needs_namespaces
def test_history_gives_way_and_past_the_reserve_the_answer_is_74(full):
    with full.wire() as wire:
        granted = fill_with_holds(wire)
    assert len(granted) > 15_000 and len(full.lines("history")) < 500
    full.restart()
    assert sorted(hold["name"] for hold in full.lines("list")) == sorted(granted)
    full.cli("release", granted[0], "--owner", "o")
    os.unlink(full.ballast)
    with full.wire() as wire:
        assert not any(error for error, _ in wire.many(
            [("acquire", {"name": f"more{i}", "owner": "o", "reason": "r" * 900})
             for i in range(500)]))


@needs_root
@needs_namespaces
def test_one_user_cannot_use_up_the_reserve(full):
    with full.wire(ALICE) as wire:
        small = [{"name": f"s{i}", "owner": "o"} for i in range(1000)]
        wire.many([("acquire", hold) for hold in small])
        fill_with_holds(wire)
        delays = [("release", hold | {"after_ms": 3600_000, "reason": "r" * 1024})
                  for hold in small]
        assert {error and error["code"] for error, _ in wire.many(delays)} == {"limit"}
    full.cli("acquire", "small", uid=ALICE, code=74)
    for i in range(20):
        full.acquire(f"reboot{i}", "--reason", "r" * 1000)


@pytest.mark.skipif(SANITIZED, reason="ASan holds freed memory back")
@keeps_a_core_busy("local")
def test_a_million_cycles_on_unique_names_level_off(agent):
    def after(cycles):
        agent.box.run(["nodelock-load", agent.socket, "cycle", "--clients", "64",
                       "--requests", 2 * cycles])
        return (proc_field(agent.process.pid, "VmRSS"), agent.db.stat().st_size,
                os.stat(f"{agent.db}-wal").st_size)

    early, late = after(200_000), after(800_000)
    assert late[0] < early[0] + 512
    assert late[1:] == early[1:] == (16 << 20, 6 << 20)


@keeps_a_core_busy("local")
def test_the_simulation_keeps_the_promises_through_every_kind_of_fault(box):
    seeds = 4 if SANITIZED else 40
    lines = box.simulate("nodelock-sim", "--seeds", seeds)
    for kind in ["crash", "power cut", "clock step", "suspend", "lost reply", "disconnect",
                 "error storage", "error halted", "process_exited", "resumed"] + (
            [] if SANITIZED else ["error limit"]):
        assert f"  {kind}\n" in lines


@keeps_a_core_busy("fleet")
def test_a_whole_simulated_roll_out_keeps_its_promises(box):
    """With 10 seeds, the simulation also fails if one of its cases was never reached."""
    seeds, steps = (1, 30_000) if SANITIZED else (10, 150_000)
    lines = box.simulate("nodelock-sim-rollout", "--seeds", seeds, "--steps", steps)
    assert "no promise broken" in lines


@keeps_a_core_busy("fleet")
def test_the_coordinators_keep_their_promises_in_a_simulated_roll_out(box):
    """With 40 seeds, the simulation also fails if a state, a cause or a fault was never reached."""
    seeds = 2 if SANITIZED else 40
    assert "no promise broken" in box.simulate("nodelock-sim-reboot", "--seeds", seeds)


@keeps_a_core_busy("fleet")
def test_the_fleet_keeps_its_promises_on_a_model_of_etcd(box):
    """With 30 seeds, the simulation also fails if one of its rare turns was never taken."""
    seeds = 2 if SANITIZED else 30
    lines = box.simulate("nodelock-sim-fleet", "--seeds", seeds, "--steps", 20000)
    assert "no promise broken" in lines


@pytest.mark.parametrize("suite", ["--test-suite=power", "--test-suite=work",
                                   "--test-suite-exclude=power,work"])
@keeps_a_core_busy("local")
def test_the_unit_tests(box, suite):
    if SANITIZED and suite == "--test-suite=power":
        pytest.skip("minutes under ASan; the simulation cuts the power there too")
    if SANITIZED and suite == "--test-suite=work":
        pytest.skip("it counts instructions, and ASan's would be most of them")
    report = box.simulate("nodelock-unit", suite)
    assert "Status: SUCCESS" in report and " 0 passed" not in report
