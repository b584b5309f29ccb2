"""`nodelock run`: transparent to its command, which never outlives the lock."""

import os
import signal
import sys
import time

import pytest

from harness import alive, finish, text_of, until

# A command and a grandchild in its own session, both deaf to TERM.
STUBBORN = ["sh", "-c", "trap 'echo >termed' TERM; "
            "setsid sh -c 'trap \"\" TERM; echo $PPID $$ >pids; exec sleep 600' & "
            "while :; do sleep 600 & wait $!; done"]


def start_stubborn(agent, *options):
    run = agent.spawn("run", "x", *options, "--", *STUBBORN)
    return run, [int(pid) for pid in text_of(agent.folder / "pids").split()]


def gate(agent, *options, name="x"):
    """A run that lasts until its stdin is closed."""
    run = agent.spawn("run", name, *options, "--", "sh", "-c", "echo up; cat", stdin=-1)
    assert run.stdout.readline() == "up\n"
    return run


@pytest.mark.parametrize("script, code", [
    ("exit 0", 0), ("exit 3", 3), ("exit 75", 75), ("kill -TERM $$", -signal.SIGTERM),
    ("ulimit -c 0; kill -SEGV $$", -signal.SIGSEGV), ("kill -KILL $$", -signal.SIGKILL),
    ("kill -PIPE $$", -signal.SIGPIPE),
])
def test_it_ends_as_the_command_did(either, script, code):
    assert either.cli("run", "x", "-E", "9", "--condition", "--", "sh", "-c", script,
                      code=code).err == ""
    assert either.json("status", "x", code=66)["error"]["cause"] == "released"


def test_it_dumps_no_core_of_its_own(agent):
    run = agent.box.start(["sh", "-c", 'ulimit -c "$(ulimit -Hc)"; exec "$@"', "sh", "nodelock",
                           "--socket", agent.socket, "run", "x", "--", "sh", "-c",
                           "ulimit -c 0; kill -QUIT $$"])
    status = os.waitpid(run.pid, 0)[1]
    assert os.WTERMSIG(status) == signal.SIGQUIT and not os.WCOREDUMP(status)


def test_a_command_that_cannot_start(agent):
    assert "not found" in agent.cli("run", "x", "--", "no-such-program", code=127).err
    agent.cli("run", "x", "--", agent.log_file, code=126)
    agent.acquire("x")
    agent.cli("run", "x", "--", "touch", "ran", code=75)
    assert not (agent.folder / "ran").exists()


def test_arguments_and_streams_arrive_untouched(agent):
    words = ["", "a b", "[1,2]", "--", "--json", "$HOME", "*", "--x=", "\udcff"]
    assert agent.cli("run", "x", "--", "printf", "%s|", *words).out == "|".join(words) + "|"
    assert agent.cli("run", "x", "--json", "--", "cat", input="in\n").out == "in\n"


def test_the_command_gets_the_callers_descriptors_and_signals_and_none_of_ours(agent):
    def prepare():
        os.close(0)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

    with open(agent.log_file) as extra:
        options = {"preexec_fn": prepare, "pass_fds": [extra.fileno()]}
        for probe in [["ls", "/proc/self/fd"], ["grep", "^Sig[BIC]", "/proc/self/status"]]:
            assert agent.cli("run", "x", "--", *probe, **options).out \
                == agent.box.run(probe, **options).out


def test_the_environment(agent):
    script = 'echo "$NODELOCK_NAME $NODELOCK_TOKEN $NODELOCK_SOCKET"; echo "$NODELOCK_HELD"; ' \
             'test "$LISTEN_PID $WATCHDOG_PID" = "$$ $$"'
    run = ["nodelock", "--socket", agent.socket.name, "run"]
    env = {"NODELOCK_SOCKET": "elsewhere", "LISTEN_PID": "1", "WATCHDOG_PID": "1"}
    assert agent.box.run([*run, "a", "--", *run, "b", "--", "sh", "-c", script], env=env).out \
        == f"b 2 elsewhere\n1 {agent.socket}\n2 {agent.socket}\n"
    assert "LISTEN_PID" not in agent.cli("run", "x", "--", "env").out


COUNTER = """
import signal, sys
caught = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1,
          signal.SIGUSR2}
signal.pthread_sigmask(signal.SIG_BLOCK, caught)
print("up", flush=True)
for _ in range(6):
    print(int(signal.sigwait(caught)), flush=True)
sys.stdin.read()
sys.exit(len(signal.sigpending()))
"""


def test_each_signal_arrives_once_and_the_lock_is_kept_for_the_clean_up(agent):
    run = agent.spawn("run", "x", "--", sys.executable, "-c", COUNTER, stdin=-1)
    assert run.stdout.readline() == "up\n"
    for name in "TERM INT HUP QUIT USR1 USR2".split():
        number = getattr(signal, "SIG" + name)
        run.send_signal(number)
        assert int(run.stdout.readline()) == number
    agent.cli("status", "x")
    finish(run, 0)
    agent.cli("status", "x", code=66)


def test_a_restart_does_not_disturb_the_command(either):
    run = gate(either, "--ttl", "10s")
    deadline = either.holds("x")[0]["deadline_unix_ms"]
    either.restart()
    until(lambda: either.holds("x")[0]["deadline_unix_ms"] > deadline)
    assert finish(run, 0).err == ""


def test_after_a_wait_longer_than_its_ttl_it_still_runs(agent):
    agent.acquire("x", "--ttl", "3s")
    assert agent.cli("run", "x", "--ttl", "2s", "--wait", "1m", "--", "echo", "ran").out == "ran\n"


def test_the_default_ttl_bows_to_max_ttl(unstarted):
    agent = unstarted.start("--max-ttl", "9s")
    assert int(agent.cli("run", "x", "--", "nodelock", "ttl", "x").out) < 9


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_without_the_agent_the_command_is_gone_before_the_deadline(agent, fault):
    run, pids = start_stubborn(agent, "--ttl", "8s")
    getattr(agent, fault)()
    until(lambda: not any(map(alive, pids)))
    gone = time.time()
    assert "could not be renewed" in finish(run, 79).err
    assert (agent.folder / "termed").exists()
    agent.restart()  # a frozen agent so never reads the renewals and the release that were sent
    agent.cli("wait", "x")
    ending = agent.lines("history", "x")[-1]
    assert ending["kind"] == "expired" and gone * 1000 < ending["at_unix_ms"]


@pytest.mark.parametrize("delay", [[], ["--after", "0"], ["--after", "1h"]])
def test_a_forced_release_stops_it_at_once(either, delay):
    run, pids = start_stubborn(either, "--ttl", "2h", "--grace", "200ms")
    either.cli("release", "x", "--force", *delay)
    assert "lost the lock" in finish(run, 79).err
    assert (either.folder / "termed").exists() and not any(map(alive, pids))


# It goes on writing after TERM, until it is killed.
WRITER = "trap 'date +%s.%N >termed' TERM; echo up; while :; do date +%s.%N >>log; sleep .05; done"


def test_a_force_gives_the_job_its_whole_grace_and_returns_when_it_has_ended(either):
    ttl, grace = ("10s", 11) if either.fleet else ("2s", 3)
    run = either.spawn("run", "x", "--ttl", ttl, "--grace", grace, "sh", "-c", WRITER)
    assert run.stdout.readline() == "up\n"
    either.restart()
    waiter = either.spawn("run", "x", "--wait", "forever", "sh", "-c", "echo NEW >>log")
    either.await_waiters("x", 1)
    forced = time.time()
    either.cli("release", "x", "--force", "--reason", "stuck")
    assert time.time() - forced >= grace
    assert "stuck" in finish(run, 79).err
    finish(waiter)
    assert (either.folder / "log").read_text().endswith("NEW\n")


def test_the_lock_is_free_when_a_force_returns(either):
    run = gate(either, "--grace", "1h")
    either.cli("release", "x", "--force")
    assert either.json("status", "x", code=66)["error"]["cause"] == "revoked"
    finish(run, 79)


def test_a_force_does_not_stretch_the_hold_of_a_dead_run(agent):
    hold = agent.call("acquire", name="x", owner="dead", ttl_ms=3000, grace_ms=3600_000)
    agent.cli("release", "x", "--force")
    assert agent.lines("history", "x")[-1]["at_unix_ms"] == hold["deadline_unix_ms"]


@pytest.mark.parametrize("options, script", [
    (["--cooldown", "1h"], "true"), ([], "nodelock release x --token $NODELOCK_TOKEN --after 1h")])
def test_a_force_does_not_wait_for_a_job_that_has_ended(agent, options, script):
    agent.cli("run", "x", "--grace", "1h", *options, "-c", script)
    assert not agent.json("release", "x", "--force")["releasing"]


def test_a_force_can_halt_the_lock_of_a_run(agent):
    run = gate(agent)
    agent.cli("release", "x", "--force", "--halt", "--reason", "bad disk")
    assert "bad disk" in agent.cli("acquire", "x", code=81).err
    finish(run, 79)


@pytest.mark.parametrize("words, options", [
    (["release", "x", "--force", "--after", "3s"], []), (["ping"], ["--max-hold", "4s"])])
def test_the_command_is_gone_before_the_next_holder_comes(agent, words, options):
    run, pids = start_stubborn(agent, "--grace", "1h", *options)
    agent.cli(*words)
    agent.call("acquire", name="x", owner="next", wait_ms=-1)
    assert not any(map(alive, pids))
    finish(run, 79)


@pytest.mark.parametrize("victim", ["nodelock", "command", "group"])
def test_after_sigkill_the_descendants_end_and_then_the_lock_is_free(either, victim):
    run, pids = start_stubborn(either, "--ttl", "1h", "--grace", "1h")
    os.kill({"nodelock": run.pid, "command": pids[0], "group": -run.pid}[victim], signal.SIGKILL)
    either.call("wait", name="x")
    assert not any(map(alive, pids))
    finish(run, -signal.SIGKILL)


def test_if_the_guardian_is_killed_so_is_the_command(agent):
    run = agent.spawn("run", "x", "--", "sh", "-c", "echo $PPID $$; exec sleep 600")
    guardian, command = map(int, run.stdout.readline().split())
    os.kill(guardian, signal.SIGKILL)
    assert "guardian" in finish(run, 79).err
    until(lambda: not alive(command))


@pytest.mark.parametrize("how", ["--force", "--token $NODELOCK_TOKEN"])
def test_a_loss_just_before_the_end_is_79_too(either, how):
    either.cli("run", "x", "--", "sh", "-c", f"nodelock release x {how}", code=79)


def test_a_last_release_that_fails_only_warns(agent):
    run = agent.spawn("run", "x", "--agent-timeout", "1s", "--", "sh", "-c",
                      "echo up; cat; exit 4", stdin=-1)
    run.stdout.readline()
    agent.kill()
    assert "warning" in finish(run, 4).err


@pytest.mark.parametrize("outer, inner", [
    ([], ["run", "x", "--", "true"]), (["-s"], ["run", "x", "-w", "forever", "--", "true"]),
    ([], ["run", "x", "-s", "--", "true"]),
    (["--slots", "2"], ["run", "x", "--slots", "2", "--", "true"]),
    ([], ["run", "y", "--", "nodelock", "run", "x", "--", "true"]),
    ([], ["acquire", "x", "-w", "forever"]), ([], ["wait", "x"]),
])
def test_nesting_on_an_ancestors_lock_is_65(either, outer, inner):
    either.cli("run", "x", *outer, "--", "nodelock", *inner, code=65)


def test_shared_in_shared_joins_past_a_waiter(either):
    script = "echo $NODELOCK_TOKEN; cat; nodelock run -s x -- printenv NODELOCK_TOKEN; " \
             "nodelock status x --quiet --token $NODELOCK_TOKEN"
    run = either.spawn("run", "x", "-s", "--", "sh", "-c", script, stdin=-1)
    token = run.stdout.readline()
    waiter = either.spawn("acquire", "x", "--wait", "forever")
    either.await_waiters("x", 1)
    assert int(finish(run).out) > int(token)
    finish(waiter)


def test_a_shared_run_that_is_left_in_the_background_keeps_a_hold(either):
    job = "echo $NODELOCK_TOKEN >up; until [ -e go ]; do sleep 0.05; done"
    script = f"(nodelock run -s x -- sh -c '{job}'; echo $? >code) >&- 2>&- & cat"
    run = either.spawn("run", "x", "-so", "--", "sh", "-c", script, stdin=-1)
    token = int(text_of(either.folder / "up"))
    finish(run)
    assert [hold["token"] for hold in either.holds("x")] == [token]
    (either.folder / "go").touch()
    assert text_of(either.folder / "code") == "0\n"


def test_a_nested_run_keeps_its_own_max_hold(agent):
    agent.cli("run", "-s", "x", "nodelock", "run", "-s", "x", "--max-hold", "1s", "sleep", "600",
              code=79)
