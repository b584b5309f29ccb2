"""The work that a command leaves running, and what cannot be killed."""

import os
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from harness import ALICE, alive, crash, finish, needs_root, now, text_of, until

QUIET = "</dev/null >/dev/null 2>&1"
JOB = f"sleep 600 {QUIET} & echo $! $PPID >pids"
DAEMON = f"setsid {JOB}"
WORK = [([], JOB), ([], f"({JOB})"), (["--background"], DAEMON)]


@pytest.fixture
def leave(box):
    """Runs a script that leaves a process. Returns its pid, and that of the guardian."""
    left = []

    def run(agent, options, script, code=0):
        agent.cli("run", "x", *options, "sh", "-c", script, code=code)
        pids = [int(pid) for pid in text_of(box.folder / "pids").split()]
        with suppress(ProcessLookupError):
            left.append(os.pidfd_open(pids[0]))
        return pids
    yield run
    for pidfd in left:
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(pidfd, signal.SIGKILL)
        os.close(pidfd)


@pytest.mark.parametrize("options, script", WORK)
def test_work_that_is_left_keeps_the_lock_until_it_ends(either, leave, options, script):
    pid, _ = leave(either, options, f"{script}; exit 3", code=3)
    either.cli("run", "x", "true", code=75)
    assert len(list(Path(f"/proc/{pid}/fd").iterdir())) <= 3
    os.kill(pid, signal.SIGKILL)
    either.cli("wait", "x")


def test_work_in_a_session_that_the_command_has_made_keeps_the_lock(agent, leave):
    leave(agent, ["--", "setsid"], JOB)
    agent.cli("status", "x")


def test_a_daemon_does_not_keep_the_lock(agent, leave):
    pid, _ = leave(agent, [], DAEMON)
    agent.cli("wait", "x")
    assert alive(pid)


def test_work_that_leaves_the_session_later_frees_the_lock(agent, leave):
    os.mkfifo(agent.folder / "go")
    pid, _ = leave(agent, [], f"(read _ <go; exec setsid sleep 600) {QUIET} & echo $! $PPID >pids")
    agent.cli("status", "x")
    (agent.folder / "go").write_text("\n")
    agent.cli("wait", "x")
    assert alive(pid)


def test_with_o_the_lock_is_free_when_the_command_exits(agent, leave):
    pid, _ = leave(agent, ["-o"], JOB)
    agent.cli("status", "x", code=66)
    assert alive(pid)
    agent.cli("run", "x", "-o", "--background", "true", code=64)


@pytest.mark.parametrize("options, script", WORK)
def test_a_force_ends_the_work_first(agent, leave, options, script):
    pid, _ = leave(agent, options, script)
    agent.cli("release", "x", "--force")
    assert not alive(pid)


@pytest.mark.parametrize("options, script", WORK)
def test_the_work_dies_with_its_guardian(agent, leave, options, script):
    pid, guardian = leave(agent, options, script)
    os.kill(guardian, signal.SIGKILL)
    until(lambda: not alive(pid))


@pytest.mark.parametrize("options, script", WORK)
@pytest.mark.parametrize("delay", ["0", "1h"])
def test_a_force_just_before_the_command_exits_is_79(agent, leave, options, script, delay):
    leave(agent, options, f"{script}; exec nodelock release x --force --after {delay}", code=79)


@pytest.mark.parametrize("options, script", WORK)
def test_work_that_is_killed_is_no_success(agent, leave, options, script):
    pid, _ = leave(agent, [*options, "--cooldown", "1h"], script)
    os.kill(pid, signal.SIGKILL)
    agent.cli("wait", "x")
    assert "SIGKILL" in agent.lines("history", "x")[-1]["reason"]


def test_work_that_succeeds_starts_the_cooldown(agent, leave):
    os.mkfifo(agent.folder / "go")
    leave(agent, ["--cooldown", "1h"], f"cat go {QUIET} & echo $! $PPID >pids")
    (agent.folder / "go").write_text("\n")
    until(lambda: agent.holds("x")[0]["releasing"])


@pytest.mark.parametrize("script", [JOB, f"(trap 'exit 0' TERM; sleep 600 & wait) {QUIET} & "
                                         "echo $! $PPID >pids"])
def test_work_that_is_stopped_at_its_max_hold_says_so(agent, leave, script):
    leave(agent, ["--max-hold", "4s"], script)
    agent.cli("wait", "x")
    reason = agent.lines("history", "x")[-1]["reason"]
    assert "max-hold" in reason and "exit 0" not in reason


REUSE = f"""
setsid sh -c 'while [ -e /proc/$0 ]; do sleep 0.05; done
  (echo $(($0 - 1)) >/proc/sys/kernel/ns_last_pid; sleep 600 & echo $0 $! >orphan)
  read command orphan <orphan; kill -9 $orphan
  while [ -e /proc/$orphan ]; do sleep 0.05; done
  nodelock status x -q && sleep 1 && echo >survived' $$ {QUIET} &
"""


@needs_root
def test_an_orphan_with_the_pid_of_the_command_is_not_the_command(agent):
    # The pid is free for the orphan only if nothing else in the namespace forks meanwhile.
    script = 'nodelock run x --background sh -c "$0"; exec nodelock wait x'
    agent.box.run(["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script, REUSE],
                  env={"NODELOCK_SOCKET": str(agent.socket)})
    assert len(set(text_of(agent.folder / "orphan").split())) == 1
    assert (agent.folder / "survived").exists()


@needs_root
@pytest.mark.parametrize("victim", ["nodelock", "guardian"])
def test_work_that_cannot_be_killed_keeps_the_lock(agent, victim):
    # Like sudo, this program makes the command root's.
    sudo = Path(shutil.copy(shutil.which("setpriv"), agent.folder / "sudo"))
    os.chown(sudo, 0, ALICE)
    sudo.chmod(0o4710)
    run = agent.spawn("run", "x", "--ttl", "4s", sudo, "--reuid", "0", "sh", "-c",
                      "echo $PPID $$; exec sleep 600", uid=ALICE)
    if not (line := run.stdout.readline()):
        pytest.skip("the tests' folder does not allow set-uid programs")
    guardian, command = map(int, line.split())
    try:
        crash(run) if victim == "nodelock" else os.kill(guardian, signal.SIGKILL)
        long_after = now() + 12
        until(lambda: not agent.holds("x") or now() > long_after)
        assert agent.holds("x") and alive(command)
    finally:
        os.kill(command, signal.SIGKILL)
    agent.cli("wait", "x")
    if victim == "guardian":
        assert "could not be ended" in finish(run, 79).err
