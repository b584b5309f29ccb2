"""Queues, modes, bindings and halts."""

import json
import os
import select
import signal

import pytest

from harness import UNSHARE, crash, finish, needs_namespaces, now, state_of, until


def queue(agent, name, *requests):
    """Starts a waiting CLI for each list of options, in order."""
    waiters = []
    for options in requests:
        waiters.append(agent.spawn("acquire", name, "--wait", "forever", *options))
        agent.await_waiters(name, len(waiters))
    return waiters


def owners(agent, name):
    return [hold["owner"] for hold in agent.holds(name)]


def test_grants_come_in_arrival_order_and_nobody_overtakes(either):
    either.acquire("x", "--shared", "--owner", "backup")
    reboot, late, later = queue(either, "x", ["--owner", "reboot", "--reason", "kernel"],
                                ["--shared", "--owner", "late"], ["-s", "--owner", "later"])
    assert "3 waiting ahead" in either.cli("acquire", "x", "--shared", code=75).err
    shown = either.cli("status", "x").out
    assert shown.index("backup") < shown.index("1. reboot") < shown.index("kernel") \
        < shown.index("2. late")
    assert either.lines("list")[0]["waiting"] == 3
    either.acquire("x", "--shared", "--owner", "backup")  # the holder passes the queue

    with either.wire() as wire:  # in one turn: the try comes right behind the release
        answers = wire.many([("release", {"name": "x", "owner": "backup"}),
                             ("acquire", {"name": "x", "owner": "pushy"})])
    assert answers[1][0]["code"] == "busy"
    finish(reboot)
    assert owners(either, "x") == ["reboot"]
    either.cli("release", "x", "--owner", "reboot")
    assert int(finish(late).out) < int(finish(later).out)


def test_an_expiry_hands_over_in_one_commit_and_the_ttl_counts_from_then(agent):
    token = agent.acquire("x")
    [waiter] = queue(agent, "x", ["--ttl", "1m", "--json"])
    commits = agent.call("stats")["commits"]
    ended = agent.json("renew", "x", "--token", token, "--ttl", "300ms")["deadline_unix_ms"]
    hold = json.loads(finish(waiter).out)
    assert hold["deadline_unix_ms"] >= ended + 60_000
    assert agent.call("stats")["commits"] == commits + 2


def test_of_fifty_waiters_the_one_survivor_is_served(either):
    either.acquire("x", "--owner", "first")
    waiters = queue(either, "x", *[[]] * 50)
    for waiter in waiters[:49]:
        crash(waiter)
    either.cli("release", "x", "--owner", "first")
    assert [int(finish(waiters[49]).out)] == [hold["token"] for hold in either.holds("x")]


def test_a_wait_gives_up_however_the_queue_moves(either):
    either.acquire("x", "--owner", "first")
    [ahead] = queue(either, "x", [])
    start = now()
    waiter = either.spawn("acquire", "x", "--wait", "2s")
    until(lambda: len(either.status("x")["waiters"]) == 2 or waiter.poll() is not None)
    either.cli("release", "x", "--owner", "first")
    finish(ahead)
    finish(waiter, 75)
    assert now() - start >= 2
    assert either.status("x")["waiters"] == []


def test_a_waiter_that_leaves_lets_those_behind_it_in(either):
    either.acquire("x", "--shared")
    exclusive, shared = queue(either, "x", [], ["--shared"])
    exclusive.send_signal(signal.SIGINT)
    finish(exclusive, -signal.SIGINT)
    finish(shared)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_grant_that_was_never_used_does_not_stick(either, ending):
    either.acquire("x", "--owner", "first")
    deaf, next_one = queue(either, "x", ["--owner", "deaf"], ["--owner", "next"])
    deaf.send_signal(signal.SIGSTOP)
    until(lambda: state_of(deaf.pid) == "T")
    either.cli("release", "x", "--owner", "first")
    assert owners(either, "x") == ["deaf"]
    deaf.send_signal(ending)
    deaf.send_signal(signal.SIGCONT)
    finish(deaf, -ending)
    finish(next_one)


def test_a_grant_that_lapsed_unread_is_not_reported_as_held(agent):
    agent.acquire("x", "--owner", "first")
    [slow] = queue(agent, "x", ["--ttl", "50ms"])
    slow.send_signal(signal.SIGSTOP)
    until(lambda: state_of(slow.pid) == "T")
    agent.cli("release", "x", "--owner", "first")
    agent.cli("wait", "x")
    slow.send_signal(signal.SIGCONT)
    assert finish(slow, 66).out == ""


def test_waiting_survives_a_restart(either):
    either.acquire("x", "--owner", "first")
    either.acquire("y")
    [waiter] = queue(either, "x", ["--agent-timeout", "1m"])
    observer = either.spawn("wait", "y", "--agent-timeout", "1m")
    either.restart()
    either.cli("release", "x", "--owner", "first")
    either.cli("release", "y", "--force")
    finish(waiter)
    finish(observer)
    assert either.holds("y") == []


def test_on_a_terminal_a_waiter_shows_its_place(agent):
    agent.acquire("x", "--owner", "backup")
    queue(agent, "x", [])
    ours, theirs = os.openpty()
    agent.spawn("acquire", "x", "-w", "1h", stderr=theirs)
    assert select.select([ours], [], [], 60)[0]
    assert "number 2 in the queue: x is held by backup" in os.read(ours, 999).decode()


def test_slots(either):
    tokens = [either.acquire("x", "--slots", "2") for _ in range(2)]
    either.cli("acquire", "x", "--slots", "2", code=75)
    either.cli("acquire", "x", "--shared", code=75)
    message = either.cli("acquire", "x", "--slots", "3", code=65).err
    assert "2 slots" in message and "3 slots" in message
    [waiter] = queue(either, "x", ["--slots", "2"])
    either.cli("release", "x", "--token", tokens[0])
    finish(waiter)
    assert len(either.holds("x")) == 2


@pytest.mark.parametrize("agent_is", ["up", "restarted", "down"])
def test_a_hold_ends_with_its_process(agent, agent_is):
    process = agent.box.start(["sleep", "600"])
    agent.acquire("x", "--pid", process.pid)
    agent.acquire("kept", "--pid", process.pid)
    agent.cli("release", "kept", "--force", "--after", "10m")
    if agent_is != "up":
        agent.restart()
    agent.cli("status", "x")
    if agent_is == "down":
        agent.kill()
    process.kill()
    if agent_is == "down":
        until(lambda: state_of(process.pid) == "Z")
        agent.start()
    agent.cli("wait", "x")
    assert agent.kinds("x") == ["acquired", "process_exited"]
    agent.cli("status", "kept")
    agent.cli("acquire", "y", "--pid", process.pid, code=64)


def test_a_process_is_watched_only_while_a_hold_needs_it(agent):
    def descriptors():
        return len(os.listdir(f"/proc/{agent.process.pid}/fd"))

    with agent.wire() as wire:
        wire.call("acquire", name="taken", owner="other")
        before = descriptors()
        assert wire.call("acquire", name="x", owner="o", pid=0)["pid"] == os.getpid()
        wire.error("acquire", name="taken", owner="o", pid=0)
        assert descriptors() == before + 1
        wire.call("release", name="x", owner="o")
        assert descriptors() == before


@needs_namespaces
def test_a_pid_from_another_namespace_is_refused(agent):
    inside = [*UNSHARE, "--pid", "--fork", "--mount-proc", "nodelock", "--socket", agent.socket]
    assert "namespace" in agent.box.run([*inside, "acquire", "x", "--pid", "1"], 64).err


def test_a_halt_lasts_until_resumed(either):
    token = either.acquire("my lock", "--on-expiry", "halt", "--slots", "2")
    other = either.acquire("my lock", "--slots", "2")
    [waiter] = queue(either, "my lock", [])
    either.cli("renew", "my lock", "--token", token, "--ttl", either.shortest_ttl)
    finish(waiter, 81)
    either.restart()
    for verb in ["acquire", "status", "ttl", "wait"]:
        assert " resume 'my lock'" in either.cli(verb, "my lock", code=81).err
    either.cli("status", "my lock", "--free", "--condition", code=255)
    assert " resume 'my lock'" in either.cli("list").out
    either.cli("renew", "my lock", "--token", other)
    either.cli("release", "my lock", "--force")
    assert [line["halted"] for line in either.lines("list")] == [True]
    either.cli("resume", "my lock")
    either.cli("resume", "my lock", code=66)
    either.acquire("my lock")


@pytest.mark.parametrize("how", [["--force"], ["--owner", "o"], ["--owner", "o", "--after", "1ms"]])
def test_a_release_does_not_halt(either, how):
    either.acquire("x", "--on-expiry", "halt", "--owner", "o")
    either.cli("release", "x", *how)
    either.cli("wait", "x")
    either.acquire("x")


def watching(agent, *words):
    """A `watch`, once it is known to be subscribed."""
    watcher = agent.spawn("watch", *words)
    token = agent.acquire("x", "--owner", "probe")

    def subscribed():
        agent.call("renew", name="x", token=token)
        return select.select([watcher.stdout], [], [], 0.05)[0]

    until(subscribed)
    return watcher


def test_watch_shows_one_lock_and_fails_when_the_agent_goes(agent):
    watcher = watching(agent, "x")
    agent.acquire("other")
    agent.cli("release", "x", "--force")
    agent.stop()
    lines = finish(watcher, 69).out.splitlines()
    assert lines[-1].split()[1:3] == ["revoked", "x"] and "other" not in watcher.out


def test_a_slow_watcher_is_cut_off_and_told(agent):
    watcher = watching(agent, "--json")
    with agent.wire() as wire:
        answers = wire.many([("acquire", {"name": f"n{i}", "owner": "o", "reason": "r" * 1000})
                             for i in range(3000)])
    assert not any(error for error, _ in answers)
    *events, last = map(json.loads, finish(watcher, 73).out.splitlines())
    numbers = [event["seq"] for event in events]
    assert numbers == list(range(numbers[0], numbers[-1] + 1))
    assert f"before event {numbers[-1] + 1}" in last["error"]["message"]
