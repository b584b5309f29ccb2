"""`nodelock run` with several locks, with what it leaves behind, and with halts."""

import configparser
import shlex
import signal
import threading

import pytest

from harness import ALICE, ROOT, alive, crash, finish, needs_root, state_of, until
from test_run import gate

EXAMPLES = ROOT / "packaging/examples"


def test_runs_that_name_their_locks_in_any_order_all_finish(either):
    runs = [either.spawn("run", first, "--also", second, "--also", third, "--wait", "1m",
                         "sh", "-c", "mkdir inside && echo $NODELOCK_NAME && rmdir inside")
            for first, second, third in ["abc", "cba", "bca", "cab", "aab", "bab"]]
    assert [finish(run).out for run in runs] == [f"{name}\n" for name in "acbcab"]
    assert either.lines("list") == []


def test_a_run_takes_all_its_locks_or_none(agent):
    agent.acquire("b")
    agent.cli("run", "a", "--also", "b", "--on-failure", "halt", "true", code=75)
    agent.cli("run", "a", "--also", "", "true", code=64)
    waiter = agent.spawn("run", "a", "--also", "b", "--wait", "forever", "true")
    agent.await_waiters("b", 1)
    waiter.terminate()
    finish(waiter, -signal.SIGTERM)
    agent.cli("status", "a", code=66)


def test_the_first_lock_is_renewed_during_the_wait_for_the_next(agent):
    agent.acquire("b")
    waiter = agent.spawn("run", "b", "--also", "a", "--ttl", "5s", "--wait", "forever", "true")
    first = until(lambda: agent.holds("a"))[0]["deadline_unix_ms"]
    until(lambda: agent.holds("a")[0]["deadline_unix_ms"] > first)
    agent.cli("release", "a", "--force")
    assert "before the command started" in finish(waiter, 79).err


def test_a_first_lock_that_is_lost_just_before_the_second_comes_starts_nothing(agent):
    token = agent.acquire("b")
    run = agent.spawn("run", "a", "--also", "b", "--wait", "forever", "touch", "ran")
    agent.await_waiters("b", 1)
    run.send_signal(signal.SIGSTOP)
    until(lambda: state_of(run.pid) == "T")
    agent.cli("release", "a", "--force", "--after", "0")
    agent.acquire("a")
    agent.cli("release", "b", "--token", token)
    run.send_signal(signal.SIGCONT)
    finish(run, 79)
    assert not (agent.folder / "ran").exists() and agent.holds("b") == []


@pytest.mark.parametrize("option", ["--on-failure", "--on-expiry"])
def test_no_lock_is_halted_before_the_command_has_started(agent, option):
    token = agent.acquire("b")
    words = ["run", "a", "--also", "b", option, "halt", "--ttl", "3s", "--wait", "forever"]
    waiter = agent.spawn(*words, "true")
    agent.await_waiters("b", 1)
    crash(waiter)
    agent.cli("wait", "a")
    agent.cli("release", "b", "--token", token)
    holds = agent.cli(*words, "nodelock", "--json", "list").out
    assert holds.count('"on_expiry":"halt"') == 2


@pytest.mark.parametrize("lost, kept", ["ab", "ba"])
def test_the_loss_of_either_lock_stops_the_command(either, lost, kept):
    run = gate(either, "--also", "b", name="a")
    either.cli("release", lost, "--force")
    run.wait()
    assert f"lost the lock {lost}" in finish(run, 79).err
    either.cli("status", kept, code=66)


def test_a_forced_release_halts_a_run_with_on_failure_before_the_next_starts(either):
    run = gate(either, "--on-failure", "halt")
    either.restart()
    waiter = either.spawn("run", "x", "--wait", "forever", "true")
    either.await_waiters("x", 1)
    either.cli("release", "x", "--force")
    finish(waiter, 81)
    run.wait()
    finish(run, 79)


def test_a_job_that_is_cut_short_is_no_success_even_if_it_exits_0(agent):
    run = agent.spawn("run", "x", "--on-failure", "halt", "sh", "-c",
                      "trap 'exit 0' TERM; echo up; sleep 600 & wait")
    assert run.stdout.readline() == "up\n"
    crash(run)
    until(lambda: "halted" in agent.kinds("x"))


def test_a_script_can_halt_a_lock(either):
    either.acquire("x", "--owner", "play")
    either.cli("release", "x", "--owner", "play", "--halt", "--after", "1m", code=64)
    either.cli("release", "x", "--owner", "play", "--halt", "--reason", "rescue")
    either.cli("acquire", "x", code=81)


def test_a_halt_needs_no_live_hold_and_its_reason_outlasts_a_restart(either):
    words = ["release", "x", "--owner", "play", "--halt", "--if-held", "--reason", "rescue"]
    assert "nothing was halted" in either.cli(*words, code=66).err
    either.acquire("x", "--owner", "play")
    either.cli("release", "x", "--force")
    either.cli(*words)
    either.restart()
    assert "(rescue)" in either.cli("acquire", "x", code=81).err
    either.cli("resume", "x")


@needs_root
def test_only_an_admin_can_arrange_a_halt(agent):
    agent.cli("run", "a", "--also", "b", "--on-failure", "halt", "false", uid=ALICE, code=77)
    assert agent.lines("list") == []
    with agent.wire(ALICE) as wire:
        assert wire.error("acquire", name="x", owner="o", halt_if_forced=True)["code"] == "denied"


def test_a_nested_run_gets_no_hold_on_a_halted_lock(agent):
    agent.cli("run", "-s", "x", "sh", "-c",
              "nodelock run -s x --on-failure halt false; nodelock run -s x true", code=81)


def test_a_nested_cooldown_does_not_pass_the_policy_ahead_of_a_waiter(unstarted):
    agent = unstarted.start("--policy", "x max-hold=1h")
    outer = agent.call("acquire", name="x", owner="outer", mode="shared")
    agent.spawn("acquire", "x", "--wait", "forever")
    agent.await_waiters("x", 1)
    agent.call("acquire", name="x", owner="inner", mode="shared", within=outer["token"])
    inner = agent.call("release", name="x", owner="inner", cooldown_ms=3600_000)
    assert inner["deadline_unix_ms"] <= outer["deadline_unix_ms"]


def test_the_recipe_runs_a_service_on_one_node_at_a_time(fleet):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(EXAMPLES / "systemd/singleton.service")
    words = shlex.split(unit["Service"]["ExecStart"].replace("%N", "singleton"))[1:-1]
    words.remove("--fleet")
    nodes, services = [fleet, fleet.neighbour("other").start()], []
    for node in nodes:
        services.append(node.spawn(*words, "sh", "-c",
                                   "echo $$; exec flock -n -F only-one sleep 600"))
        until(lambda: fleet.holds("singleton"))
    first = int(services[0].stdout.readline())
    fleet.await_waiters("singleton", 1)
    fleet.kill()
    assert services[1].stdout.readline() and not alive(first)
    finish(services[0], 79)
    services[1].terminate()
    finish(services[1], -signal.SIGTERM)


@pytest.fixture
def client():
    module = {"__name__": "client"}
    exec((EXAMPLES / "client.py").read_text(), module)
    return module


def test_the_python_client_renews_across_a_restart(either, client):
    with client["Lock"]("x", ttl=12, path=str(either.socket)) as lock:
        with pytest.raises(client["Refused"], match="busy"):
            client["Lock"]("x", path=str(either.socket)).__enter__()
        first = either.holds("x")[0]["deadline_unix_ms"]
        either.restart()
        until(lambda: either.holds("x")[0]["deadline_unix_ms"] > first)
        assert not lock.lost.is_set()
    assert either.json("status", "x", code=66)["error"]["cause"] == "released"


@pytest.mark.parametrize("how", [["--force"], ["--force", "--after", "1h"], []])
def test_the_python_client_says_at_once_when_its_lock_is_lost(either, client, how):
    threads = threading.active_count()
    with pytest.raises(client["Lost"]):
        with client["Lock"]("x", ttl=3600, grace=3600, path=str(either.socket)) as lock:
            release = either.spawn("release", "x", "--token", lock.token, *how)
            until(lock.lost.is_set)
            assert len(either.holds("x")) == (1 if how else 0)
    finish(release)
    assert threading.active_count() == threads


@pytest.mark.parametrize("method, params", [("release", {}), ("renew", {"ttl_ms": 1})])
def test_the_python_client_asks_whether_its_hold_has_lasted(agent, client, method, params):
    client["Lock"]._keep = lambda _: None  # as if it had not heard yet
    with pytest.raises(client["Lost"]):
        with client["Lock"]("x", ttl=3600, path=str(agent.socket)) as lock:
            agent.call(method, name="x", token=lock.token, **params)
            agent.cli("wait", "x")
