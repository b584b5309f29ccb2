"""`nodelock run` in place of flock, and what people build around that."""

import os
import signal

import pytest

from harness import (ALICE, ROOT, alive, finish, in_boot, needs_namespaces, needs_root, state_of,
                     text_of, until)

STUBBORN = "trap '' TERM; echo $PPID $$; while :; do sleep 0.05; done"


@pytest.mark.parametrize("line", [
    "$PWD/x.lock echo -hdb1 --json -V", "-n $PWD/x.lock -c 'echo -hdb1 --json -V'",
    "-xn x echo -hdb1 --json -V", "-e --nb x echo -hdb1 --json -V",
    "-sw.5 x --command='echo -hdb1 --json -V'", "--timeout 5 -o x echo -hdb1 --json -V",
    "--nonblocking --conflict-exit-code=9 --close x -- echo -hdb1 --json -V",
    "-nE 0 --verbose -- -x echo -hdb1 --json -V", "x --reason echo echo -hdb1 --json -V",
])
def test_flocks_lines_work(agent, line):
    run = agent.box.run(["sh", "-c", f"nodelock run {line}"],
                        env={"NODELOCK_SOCKET": str(agent.socket), "SHELL": "/bin/sh"})
    assert run.out == "-hdb1 --json -V\n"
    assert [event["kind"] for event in agent.lines("history")] == ["acquired", "released"]


def test_a_busy_lock_is_silent_with_e_0_and_timeout_waits(agent):
    agent.acquire("x")
    run = agent.cli("run", "-n", "-E", "0", "x", "echo", "--condition")
    assert run.out == run.err == ""
    assert agent.cli("run", "x", "echo", "--json", "--condition", code=75).out == ""
    agent.cli("run", "-xn", "-w", "3600", "x", "true", code=75)
    assert "expected: --typo;" in agent.cli("run", "--typo", "x", "true", code=64).err
    waiting = agent.spawn("run", "--timeout", "1h", "x", "true")
    agent.await_waiters("x", 1)
    agent.cli("release", "x", "--force")
    finish(waiting)


def test_a_cooldown_follows_only_a_success(either):
    either.cli("run", "x", "--cooldown", "1h", "false", code=1)
    either.cli("run", "x", "--cooldown", "1h", "--max-hold", "1m", "true")
    assert "cooldown" in either.cli("run", "x", "--cooldown", "1h", "true", code=75).err
    [hold] = either.holds("x")
    assert abs(hold["deadline_unix_ms"] - hold["acquired_unix_ms"] - 3600_000) <= 1
    either.cli("run", "y", "--cooldown", "1ms", "sleep", "0.05")
    either.cli("run", "z", "--cooldown", "31d", "touch", "ran", code=73)
    assert not (either.folder / "ran").exists() and either.holds("z") == []


@pytest.mark.parametrize("script, code", [("exit 7", 7), ("kill -9 $$", -9)])
def test_a_failure_can_halt_the_lock(either, script, code):
    either.cli("run", "x", "--on-failure", "halt", "true")
    either.cli("run", "x", "--on-failure", "halt", "sh", "-c", script, code=code)
    either.cli("run", "x", "true", code=81)
    either.cli("resume", "x")
    either.cli("run", "x", "true")


@needs_root
def test_halting_on_failure_takes_an_admin(agent):
    assert agent.cli("run", "x", "--on-failure", "halt", "echo", uid=ALICE, code=77).out == ""


def test_the_history_says_how_the_command_ended(agent):
    agent.cli("run", "x", "sh", "-c", "exit 7", code=7)
    agent.cli("run", "x", "sh", "-c", "kill $$", code=-15)
    reasons = [event["reason"] for event in agent.lines("history", "--since", "1h")[1::2]]
    assert reasons[0].startswith("exit 7 after ") and "(SIGTERM) after " in reasons[1]
    until(lambda: agent.lines("history", "--since", "10ms") == [])


@needs_namespaces
def test_a_runs_hold_ends_with_the_boot_but_a_cooldown_does_not(unstarted):
    agent = unstarted
    agent.prefix = in_boot(agent.folder, "first")
    agent.start()
    agent.cli("run", "daily", "--cooldown", "1h", "true")
    run = agent.spawn("run", "job", "--ttl", "1h", "sh", "-c", STUBBORN)
    guardian = int(run.stdout.readline().split()[0])
    agent.kill()
    os.kill(guardian, signal.SIGKILL)
    finish(run, 79)
    agent.prefix = in_boot(agent.folder, "second", uptime=5)
    agent.start()
    assert [hold["name"] for hold in agent.lines("list")] == ["daily"]


@pytest.mark.parametrize("first_line, names", [
    ("#!/bin/sh\r", "CRLF"), ("#!/usr/bin/env sh\r", "CRLF"), ("#!/no/shell", "/no/shell")])
def test_a_script_that_cannot_start_is_explained(agent, first_line, names):
    (agent.folder / "job").write_text(f"{first_line}\ntrue\n")
    (agent.folder / "job").chmod(0o755)
    assert names in agent.cli("run", "x", "./job", code=127).err


def test_a_hold_that_someone_shortens_is_renewed_at_once(either):
    run = either.spawn("run", "x", "--ttl", "1h", "sh", "-c", "echo $NODELOCK_TOKEN; cat", stdin=-1)
    either.cli("renew", "x", "--token", run.stdout.readline().strip(), "--ttl", "5m")
    until(lambda: either.holds("x")[0]["remaining_ms"] > 3000_000)
    finish(run, input="")


@pytest.mark.parametrize("with_parent", [False, True])
def test_a_stopped_guardian_is_continued(agent, with_parent):
    run = agent.spawn("run", "x", "--ttl", "4s", "sh", "-c", "echo $PPID; cat", stdin=-1)
    guardian = int(run.stdout.readline())
    if with_parent:
        run.send_signal(signal.SIGSTOP)
        until(lambda: state_of(run.pid) == "T")
    os.kill(guardian, signal.SIGSTOP)
    deadline = agent.holds("x")[0]["deadline_unix_ms"]
    until(lambda: agent.holds("x")[0]["deadline_unix_ms"] > deadline + 1500)
    run.send_signal(signal.SIGCONT)
    finish(run, input="")


@needs_root
def test_a_command_that_has_changed_its_uid_dies_with_the_guardian(agent):
    run = agent.spawn("run", "x", "setpriv", "--reuid", ALICE, "sh", "-c",
                      "sleep 600 & echo $PPID $$ $!; wait")
    guardian, *others = map(int, run.stdout.readline().split())
    os.kill(guardian, signal.SIGKILL)
    finish(run, 79)
    assert not any(map(alive, others))


@pytest.mark.parametrize("then", ["true", "sleep 0.5"])
def test_a_commands_own_delayed_release_outlasts_it(either, then):
    either.cli("run", "x", "-c", f"nodelock release x --token $NODELOCK_TOKEN --after 10m; {then}")
    assert either.holds("x")[0]["remaining_ms"] > 500_000


def test_a_command_is_stopped_before_the_end_of_its_own_delay(agent):
    run = agent.spawn("run", "x", "sh", "-c",
                      f"nodelock release x --token $NODELOCK_TOKEN --after 4s; {STUBBORN}")
    command = int(run.stdout.readline().split()[1])
    agent.call("acquire", name="x", owner="next", wait_ms=-1)
    assert not alive(command)
    finish(run, 79)


def test_the_steps_of_a_script_that_dies_are_ended_before_the_release(agent):
    run = agent.spawn("run", "x", "--grace", "1s", "sh", "-c", 'sh -c "$0"; true', STUBBORN)
    step = int(run.stdout.readline().split()[1])
    run.terminate()
    agent.call("acquire", name="x", owner="next", wait_ms=-1)
    assert not alive(step)
    finish(run, -signal.SIGTERM)


def test_the_recipes_for_cron(agent):
    """Each line of the example crontab, run twice as cron would, with stubs for the jobs."""
    lines = (ROOT / "packaging/examples/crontab").read_text().splitlines()
    commands = [line.split(None, 1 if line[0] == "@" else 5)[-1] for line in lines
                if line[:1] in tuple("@*0123456789")]
    (agent.folder / "job").write_text('#!/bin/sh\necho "$NODELOCK_NAME" >>ran\n')
    (agent.folder / "job").chmod(0o755)
    (agent.folder / "nodelock").mkdir()
    (agent.folder / "nodelock/agent.sock").symlink_to(agent.socket)
    for command in commands * 2:
        command = command.replace("/usr/local/bin/", "./").replace("--fleet", "")
        run = agent.box.run(["sh", "-c", command.replace("/run/user/$(id -u)", str(agent.folder))],
                            env={"NODELOCK_SOCKET": str(agent.socket)})
        assert run.err == ""
    ran = text_of(agent.folder / "ran").split()
    assert len(commands) == 6 and len(ran) == 11 and ran.count("report") == 1


def test_the_recipe_for_a_part_of_a_script(agent):
    script = ROOT / "packaging/examples/critical-section"
    env = {"NODELOCK_SOCKET": str(agent.socket)}
    agent.box.run([script, "nodelock", "status", "deploy"], env=env)
    run = agent.box.start([script, "sh", "-c", "echo $$; exec sleep 600"], env)
    step = int(run.stdout.readline())
    run.terminate()
    agent.cli("wait", "deploy")
    assert not alive(step) and agent.kinds("deploy") == ["acquired", "released"] * 2
