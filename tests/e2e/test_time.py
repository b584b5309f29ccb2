"""A deadline is a deadline: across crashes, boots and clock steps."""

import shutil
import time
from pathlib import Path

import pytest

from harness import BIN, FakeClock, in_boot, needs_namespaces, now, proc_field, until


class Timed:
    """A hold, and the span of our own clock in which its deadline must lie."""

    def __init__(self, agent, ttl, name="x"):
        self.agent, self.name = agent, name
        self.earliest = now() + ttl
        self.token = agent.call("acquire", name=name, owner="o", ttl_ms=ttl * 1000)["token"]
        self.latest = now() + ttl

    def check(self):
        """Whether it is still held. Holds for any speed of the machine."""
        asked = now()
        holds = self.agent.holds(self.name)
        answered = now()
        if not holds:
            assert answered >= self.earliest, "it ended early"
            return False
        left = holds[0]["remaining_ms"] / 1000
        assert asked + left <= self.latest, "it was stretched"
        assert answered + left + 0.001 >= self.earliest, "it was cut"
        return True


def test_six_seconds_are_six_though_the_agent_is_killed_every_second(agent):
    hold = Timed(agent, 6)
    while hold.check():
        next_kill = now() + 1
        agent.restart()
        until(lambda: not hold.check() or now() >= next_kill)
    assert agent.json("status", "x", code=66)["error"]["cause"] == "expired"


def test_a_hold_that_lapsed_while_the_agent_was_down_is_free_at_start(agent):
    hold = Timed(agent, 1)
    agent.kill()
    until(lambda: now() > hold.latest)
    agent.start()
    assert "expired" in agent.cli("renew", "x", "--token", hold.token, code=66).err
    assert agent.acquire("x") > hold.token


def test_the_agent_ends_a_hold_unasked(agent):
    with agent.wire() as watcher:
        watcher.call("watch")
        hold = agent.json("acquire", "x", "--ttl", "200ms")
        events = [watcher.receive()[2][0] for _ in range(2)]
    assert [event["kind"] for event in events] == ["acquired", "expired"]
    assert events[1]["at_unix_ms"] == hold["deadline_unix_ms"]


def test_every_hold_has_a_deadline(unstarted):
    agent = unstarted.start()
    assert agent.json("acquire", "a")["ttl_ms"] == 3600_000
    agent.restart("--max-ttl", "10m")
    assert agent.json("acquire", "b")["ttl_ms"] == 600_000


def test_a_lowered_max_ttl_reaches_stored_holds(agent):
    token = agent.acquire("x", "--ttl", "20d")
    agent.restart("--max-ttl", "1m")
    assert "cut 1 hold" in agent.log()
    agent.restart("--max-ttl", "30d")
    assert int(agent.cli("ttl", "x").out) < 60
    assert agent.json("renew", "x", "--token", token)["remaining_ms"] == 60_000


def test_the_fake_clock_works_wherever_the_programs_are(box):
    env = FakeClock(box.folder).env
    program = Path(shutil.copy(BIN / "nodelockd", box.folder))
    for length in range(1, 200, 16):
        program = program.rename(box.folder / ("x" * length))
        assert box.run([program, "--version"], env=env).err == ""


@pytest.mark.parametrize("step", [3600, -3600])
@pytest.mark.parametrize("while_down", [False, True])
def test_a_clock_step_neither_stretches_nor_cuts(unstarted, step, while_down):
    clock = FakeClock(unstarted.folder)
    unstarted.env = clock.env
    agent = unstarted.start()
    long, short = Timed(agent, 600, "long"), Timed(agent, 2)
    before = agent.holds("long")[0]["deadline_unix_ms"]
    if while_down:
        agent.kill()
    clock.step_to(step)
    if while_down:
        agent.start()
    assert agent.holds("long")[0]["deadline_unix_ms"] - before \
        == pytest.approx(step * 1000, abs=500)
    assert "stepped" in agent.log()
    agent.restart()
    agent.cli("wait", "x")
    assert not short.check() and long.check()


def reboot(agent, wall_offset, uptime=1):
    agent.kill()
    agent.env = FakeClock(agent.folder, wall_offset).env
    agent.prefix = in_boot(agent.folder, f"boot{now()}", uptime)
    agent.start()


@needs_namespaces
def test_downtime_counts_across_a_boot(agent):
    start = now()
    agent.acquire("long", "--ttl", "1h")
    agent.acquire("short", "--ttl", "5m")
    agent.acquire("bound", "--this-boot")
    reboot(agent, 600)
    assert 3000 - (now() - start) - 2 < int(agent.cli("ttl", "long").out) < 3000
    assert agent.json("status", "short", code=66)["error"]["cause"] == "expired"
    assert agent.json("status", "bound", code=66)["error"]["cause"] == "rebooted"


@needs_namespaces
def test_a_boot_into_1970_leaves_at_most_the_time_that_was_left(agent):
    start = now()
    token = agent.acquire("x", "--ttl", "1h")
    agent.cli("renew", "x", "--token", token, "--ttl", "10m")
    reboot(agent, 1000 - time.time(), uptime=30)
    assert agent.holds("x")[0]["deadline_unix_ms"] < 86400_000
    assert 570 - (now() - start) - 2 < int(agent.cli("ttl", "x").out) < 570
    # Back to a right clock: the 56 years are not taken for downtime.
    reboot(agent, 0, uptime=20)
    assert 550 - (now() - start) - 4 < int(agent.cli("ttl", "x").out) < 550


def test_an_idle_agent_does_not_wake(agent):
    other = agent.acquire("x", "--ttl", "1s")
    agent.cli("release", "x", "--token", other)
    until(lambda: agent.call("stats")["connections"] == 1)
    released = now()
    wakes = proc_field(agent.process.pid, "voluntary_ctxt_switches")
    until(lambda: now() > released + 1.5)  # past the deadline that the hold had
    assert proc_field(agent.process.pid, "voluntary_ctxt_switches") <= wakes + 2


@needs_namespaces
@pytest.mark.parametrize("hosts_uptime", [30 * 86400 + 2, 90 * 86400, 10 * 86400])
def test_the_restart_of_a_container_is_no_longer_than_it_took(unstarted, hosts_uptime):
    agent, month = unstarted, 30 * 86400
    agent.prefix = in_boot(agent.folder, "first", month)
    agent.start().acquire("x", "--ttl", "7d")
    agent.acquire("this", "--this-boot")
    agent.prefix = in_boot(agent.folder, "second", hosts_uptime)
    agent.restart()
    assert 7 * 86400 - 600 < int(agent.cli("ttl", "x").out) < 7 * 86400
    agent.cli("status", "this", code=66)


@needs_namespaces
def test_a_container_that_moves_to_a_host_whose_clock_is_behind_keeps_its_holds(agent):
    agent.acquire("x", "--ttl", "7d")
    agent.kill()
    agent.env = FakeClock(agent.folder, -600).env
    agent.prefix = [*in_boot(agent.folder, "moved", 90 * 86400),
                    "unshare", "--pid", "--kill-child", "--mount-proc",
                    *in_boot(agent.folder, "moved")]
    assert 7 * 86400 - 600 < int(agent.start().cli("ttl", "x").out) < 7 * 86400
    agent.kill()
