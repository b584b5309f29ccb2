"""What an ordinary user, or a careless clean-up, cannot do to the node's agent."""

import itertools
import os
import shutil
import signal

import pytest

from harness import ALICE, SANITIZED, needs_root, proc_field, until
from wire import Refused

LONGEST = {"owner": "o" * 250, "reason": "r" * 1024}
needs_plain_build = pytest.mark.skipif(SANITIZED, reason="ASan needs much more memory")


def shared_holds(wire, name, count, reason=""):
    answers = wire.many([("acquire", {"name": name, "owner": f"{i:0250}" if reason else str(i),
                                      "mode": "shared", "reason": reason}) for i in range(count)])
    assert not any(error for error, _ in answers)


@needs_root
@needs_plain_build
@pytest.mark.parametrize("kind", ["small", "longest", "shared", "bound"])
def test_the_agent_stays_within_max_memory_and_keeps_a_share_for_root(unstarted, kind):
    unstarted.prefix = ["prlimit", f"--as={80 << 20}"]
    agent = unstarted.start("--max-memory", "64M")
    params = {"small": lambda i: {"name": str(i), "owner": "o"},
              "longest": lambda i: {"name": f"{i:0255}", **LONGEST},
              "shared": lambda i: {"name": f"x{i // 9000}", "owner": str(i), "mode": "shared"},
              "bound": lambda i: {"name": f"{i:0255}", "owner": "o", "pid": 0}}[kind]
    with agent.wire(ALICE) as wire:
        for start in itertools.count(0, 1000):
            answers = wire.many([("acquire", params(start + i)) for i in range(1000)])
            if errors := [error for error, _ in answers if error]:
                break
        assert start > 4000 and {error["code"] for error in errors} == {"limit"}
        growth = {"name": params(0)["name"], "owner": params(0)["owner"], "after_ms": 9999}
        if kind != "longest":
            assert wire.error("release", **growth, reason="r" * 1024)["code"] == "limit"
    for i in range(100):
        agent.call("acquire", name=f"root{i}", **LONGEST)
    assert proc_field(agent.process.pid, "VmHWM") < 64 << 10


@needs_root
@needs_plain_build
def test_waits_that_end_together_do_not_kill_the_agent(unstarted):
    unstarted.prefix = ["prlimit", f"--as={256 << 20}"]
    agent = unstarted.start()
    token = agent.acquire("root")
    wires = [agent.wire(ALICE) for _ in range(60)]
    shared_holds(wires[0], "x" * 255, 16, "r" * 1024)
    for wire in wires:
        wire.socket.sendall(b"".join(wire.pack("wait", name="x" * 255, wait_ms=1000)
                                     for _ in range(64)))
    until(lambda: agent.call("renew", name="root", token=token)
          and agent.call("stats")["connections"] < 60)
    assert proc_field(agent.process.pid, "VmHWM") < 128 << 10


@pytest.mark.parametrize("halted", [False, True])
def test_a_crowded_lock_can_be_shown_and_cleared(agent, halted):
    with agent.wire() as wire:
        shared_holds(wire, "reboot", 2500)
    agent.acquire("reboot2")
    if halted:
        agent.cli("run", "-s", "reboot", "--on-failure", "halt", "false", code=1)
    else:
        assert "and 1500 more" in agent.cli("status", "reboot").out
    agent.cli("release", "reboot", "--force", "--all")
    assert [line["name"] for line in agent.lines("list") if "uid" in line] == ["reboot2"]


def test_a_crowd_that_expires_together_is_never_shown_as_held(agent):
    with agent.wire() as wire:
        shared_holds(wire, "x", 5000)
        wire.call("acquire", name="x", owner="last", mode="shared")
    agent.restart("--max-ttl", "1ms")
    with agent.wire() as wire:
        wire.call("wait", name="x", token=1)
        assert [error for error, _ in wire.many([("acquire", {"name": "x", "owner": "next"}),
                                                 ("ping", {})])] == [None, None]
    assert agent.call("stats")["expiries"] >= 5001


@pytest.mark.parametrize("removed", ["agent.db", "agent.db-wal", "agent.db*", "state"])
def test_a_database_that_is_removed_is_written_again(unstarted, removed):
    agent = unstarted
    agent.db = agent.folder / "state/agent.db"
    agent.start().acquire("before")
    agent.cli("run", "halted", "--on-failure", "halt", "false", code=1)
    if removed == "state":
        shutil.rmtree(agent.db.parent)
    for path in agent.db.parent.glob(removed):
        path.unlink()
    agent.acquire("after")
    assert "was removed" in agent.log()
    agent.restart()
    assert [line["name"] for line in agent.lines("list")] == ["after", "before", "halted"]
    assert agent.acquire("next") == 4


def test_a_socket_that_is_removed_is_made_again(either):
    token = either.acquire("x")
    either.socket.unlink()
    either.cli("renew", "x", "--token", token, "--agent-timeout", "1m")


@needs_plain_build
def test_a_process_that_cannot_be_watched_keeps_its_hold_until_it_ends(agent):
    sleepers = [agent.box.start(["sleep", "600"]) for _ in range(80)]
    for sleeper in sleepers:
        agent.call("acquire", name=str(sleeper.pid), owner="o", pid=sleeper.pid)
    agent.prefix = ["prlimit", "--nofile=48"]
    agent.restart()
    assert len(agent.lines("list")) == 80
    for sleeper in sleepers:
        sleeper.send_signal(signal.SIGKILL)
        sleeper.wait()
    until(lambda: agent.lines("list") == [])


def flip_a_bit(path):
    with open(path, "r+b") as file:
        file.seek(100)
        byte = file.read(1)
        file.seek(100)
        file.write(bytes([byte[0] ^ 1]))


@pytest.mark.parametrize("damage", [
    lambda db: os.unlink(f"{db}-wal"), lambda db: flip_a_bit(f"{db}-wal"),
    lambda db: os.truncate(db, 1), lambda db: os.unlink(db)], ids=range(4))
def test_lost_changes_are_noticed_and_the_manuals_way_out_works(agent, damage):
    token = agent.acquire("x")
    agent.kill()
    damage(agent.db)
    assert "--first-token" in agent.box.run(agent.command(), 74).err
    for path in [agent.db, agent.db.with_name("agent.db-wal")]:
        path.unlink(missing_ok=True)
    assert agent.start("--first-token", token + 1).acquire("x") == token + 1


@pytest.mark.parametrize("text, code", [
    ("'reboot' exclusive=admin", 0), ('"reboot" max-hold=12h exclusive=admin', 0),
    ("reboot max-hold 12h exclusive=admin", 78), ("reboot: exclusive=admin", 78)])
def test_a_policy_protects_the_lock_that_was_meant_or_is_refused(unstarted, text, code):
    (unstarted.folder / "agent.conf").write_text(f"policy = {text}\n")
    unstarted.flags = ["--config", "agent.conf"]
    if code:
        assert "line 1" in unstarted.box.run(unstarted.command(), code).err
        return
    assert "the policy for the lock 'reboot' is" in unstarted.start().log()
    unstarted.restart("--policy", "other max-ttl=1h")
    assert "replaces" in unstarted.log()
    with pytest.raises(Refused):
        unstarted.call("acquire", name="other", owner="o", ttl_ms=7200_000)


@needs_root
def test_one_lock_takes_10000_holds_and_keeps_a_tenth_for_admins(agent):
    with agent.wire(ALICE) as wire:
        shared_holds(wire, "reboot", 9000)
    assert "limit for one lock" in agent.cli("run", "-s", "reboot", "true", uid=ALICE, code=73).err
    with agent.wire() as wire:
        shared_holds(wire, "reboot", 1000)
    agent.cli("run", "-s", "reboot", "true", code=73)
    agent.cli("run", "-s", "other", "true", uid=ALICE)


def test_ttl_reads_every_page(agent):
    with agent.wire() as wire:
        shared_holds(wire, "x", 1500)
    agent.acquire("x", "--shared", "--ttl", "1d")
    assert int(agent.cli("ttl", "x").out) > 3600


@needs_plain_build
def test_holds_that_lapse_together_keep_no_renewal_waiting(agent):
    with agent.wire() as wire:
        shared_holds(wire, "x", 10_000)
    agent.stop()
    agent.start("--policy", "x max-hold=1ms")
    with agent.wire() as wire:
        answers = wire.many([("wait", {"name": "x", "wait_ms": 60_000}),
                             ("renew", {"name": "x", "token": 10_000})])
    assert [error and error["code"] for error, _ in answers] == ["not_held", None]


@needs_plain_build
@pytest.mark.parametrize("shared", [False, True])
def test_a_start_with_a_new_policy_stays_within_max_memory(unstarted, shared):
    agent = unstarted.start("--max-memory", "64M")
    with agent.wire() as wire:
        for start in itertools.count(0, 1000):
            name = shared and f"x{start // 10_000}"
            if wire.many([("acquire", {"name": name or f"{start + i:0255}",
                                       "owner": f"{start + i:0250}", "reason": "r" * 1024,
                                       "mode": "shared"}) for i in range(1000)])[-1][0]:
                break
    full = proc_field(agent.process.pid, "VmHWM")
    agent.restart("--max-ttl", "10m")
    assert proc_field(agent.process.pid, "VmHWM") < full + (4 << 10)
