"""`status` and `--dry-run` say what a pass would do."""

import json

import pytest

from harness import finish, needs_namespaces, text_of, until
from node import fleet_node

pytestmark = needs_namespaces


def foreseen(node, code):
    """Returns the status, once `--dry-run` and then a real pass have agreed with it."""
    status = node.status(code=code)
    assert node.json("--dry-run", code=code)["state"] == status["state"]
    node.once(code=code)
    return status


def outcomes(node):
    return [json.loads(line)["outcome"] for line in node.run("history", "--json").out.splitlines()]


@pytest.mark.parametrize("holder", ["run", "renewed", "waiter"])
def test_a_hold_that_only_seems_to_end_soon_defers(node, agent, holder):
    if holder == "run":
        agent.spawn("run", "--shared", "reboot", "sleep", "600")
        until(lambda: agent.holds("reboot"))
    else:
        token = agent.acquire("reboot", "--shared", "--ttl", "1m")
    if holder == "renewed":
        agent.cli("renew", "reboot", "--token", token)
    if holder == "waiter":
        agent.spawn("acquire", "reboot", "--wait", "1h")
        agent.await_waiters("reboot", 1)
    status = node.status(code=75)
    assert (status["state"], status["cause"]) == ("deferred", "lock")


@pytest.mark.parametrize("limits, flags, names", [
    (["--max-ttl", "30m"], [], "lock-ttl of 1h"),
    (["--policy", "reboot max-ttl=30m"], [], "lock-ttl of 1h"),
    (["--max-ttl", "2h"], ["--lock-release-delay", "3h"], "lock-release-delay of 3h"),
    (["--policy", "reboot max-hold=30m"], [], "max-hold"),
    (["--policy", "reboot max-hold=61m"], ["--reboot-delay", "2m"], "max-hold"),
])
def test_what_the_agent_would_refuse_is_a_failure_before_the_hooks(unstarted, node, limits, flags,
                                                                   names):
    unstarted.restart(*limits)
    node.flags = flags
    node.hook("pre-reboot", "drain")
    node.hook("failed", "page")
    for _ in range(2):
        status = foreseen(node, 73)
        assert status["state"] == "failed" and names in status["summary"]
    assert node.trail() == ["page"] and outcomes(node) == ["failed"]
    assert 'state{state="failed"} 1' in node.run("metrics").out
    node.flags = ["--lock-ttl", "10m"]
    assert foreseen(node, 0)["state"] == "ready"


@pytest.mark.parametrize("flags, names", [
    (["--lock-ttl", "5s"], "too short"), (["--slot-release-delay", "31d"], "slot-release-delay")])
def test_so_is_what_the_fleet_would_refuse(fleet, admin, flags, names):
    node = fleet_node(fleet, "node", *flags)
    assert names in foreseen(node, 73)["summary"]
    assert admin.states(80) == {"node": "failed"}


def test_hooks_that_use_up_the_max_hold_call_the_reboot_off(node, agent):
    agent.restart("--policy", "reboot max-hold=6s")
    node.hook("pre-reboot", "drain", f"until [ $(nodelock --socket {agent.socket} ttl reboot) "
              "-lt 2 ]; do sleep 0.1; done")
    assert "max-hold" in node.once("--lock-ttl", "4s", code=73)
    assert node.trail() == ["drain", "undo"]


def test_so_does_a_max_hold_that_is_lowered_after_the_last_renewal(node, agent):
    """Only the last look runs the blocker after the hooks."""
    node.hook("pre-reboot", "drain", "touch drained")
    running = node.spawn("--once", "--blocker", "[ ! -e drained ] || "
                         "{ echo >waits; until [ -e go ]; do sleep 0.05; done; }")
    text_of(node.folder / "waits")
    agent.restart("--policy", "reboot max-hold=30m")
    (node.folder / "go").touch()
    assert "max-hold" in finish(running, 73).err
    assert node.trail() == ["drain", "undo"]


def test_a_boot_during_the_hooks_makes_the_sentinel_a_new_need(node):
    node.hook("pre-reboot", "crash", "kill -KILL $PPID")
    node.flags = ["--reboot-sentinel-command", "true"]
    node.once(code=-9)
    before = node.status(code=None)["need"]["since_unix_ms"]
    node.boot()
    assert node.status(code=None)["need"]["since_unix_ms"] > before


def test_a_max_ttl_that_is_lowered_during_the_reboot_shortens_the_delay(node, agent):
    node.flags = ["--lock-release-delay", "3h", "--on-expiry", "halt"]
    node.once()
    node.boot()
    agent.restart("--max-ttl", "2h")
    node.once()
    assert agent.holds("reboot")[0]["releasing"]


@pytest.mark.parametrize("spoil", ["mount -t tmpfs -o ro none state",
                                   "! cat /dev/zero >state/full"])
@pytest.mark.parametrize("words", [["status"], ["--dry-run"], ["--once"]])
def test_a_state_folder_that_cannot_be_written_is_a_failure(node, spoil, words):
    node.hook("failed", "page")
    (node.folder / "state").mkdir()
    prefix = ["sh", "-c", f'mount -t tmpfs -o size=64k none state && {spoil} && exec "$@"', "sh"]
    done = node.run(*words, code=74, prefix=prefix)
    assert "cannot" in done.out + done.err
    assert node.trail() == ["page"] * (words == ["--once"])


def test_a_node_that_is_still_starting_is_recovering(node, agent):
    node.flags = ["--health-check", "echo >>checks; echo starting; test -e well"]
    node.hook("failed", "page")
    node.once()
    node.boot()
    node.spawn()
    until(lambda: text_of(node.folder / "checks").count("\n") > 12)  # more than --once would make
    status = node.status()
    assert (status["state"], status["output"]) == ("recovering", "starting")
    (node.folder / "well").touch()
    until(lambda: agent.holds("reboot") == [])
    assert node.trail() == ["reboot"] and node.status()["last_failure"] is None


def test_status_looks_past_an_attempt_that_was_interrupted(node):
    node.hook("pre-reboot", "crash", "[ -e crashed ] || { touch crashed; kill -KILL $PPID; }")
    node.once(code=-9)
    foreseen(node, 0)
    assert node.trail() == ["crash", "undo", "crash", "reboot"]


def test_a_running_hook_is_named_by_status_and_by_the_row(fleet, admin):
    node = fleet_node(fleet, "node")
    node.hook("pre-reboot", "20-drain", "echo >pid; until [ -e go ]; do sleep 0.05; done")
    running = node.spawn("--once")
    text_of(node.folder / "pid")
    status = node.status()
    assert status["hook"]["path"].endswith("20-drain") and "20-drain has run" in status["summary"]
    [row] = admin.lines("status", "--all", code=75)
    assert "pre-reboot.d/20-drain has run for" in row["detail"]
    assert abs(row["hook"]["since_unix_ms"] - status["hook"]["since_unix_ms"]) < 1000
    (node.folder / "go").touch()
    finish(running)
    assert node.status()["hook"] is admin.lines("status", "--all", code=75)[0]["hook"] is None


def test_request_says_what_stands_against_it(node):
    node.sentinel.unlink()
    node.run("pause", "1h", "--reason", "audit")
    said = node.run("request", "--freeze", "2000-01-01..2100-01-01").out
    assert "audit" in said and "freeze" in said and "no coordinator" in said
    node.run("unpause")
    node.flags = ["--blocker", "exit 3"]
    node.serve()
    assert node.json("request")["obstacles"] == ["the blocker 'exit 3' exited with 3"]


def test_a_dry_run_of_acquire_takes_nothing(either):
    token = either.acquire("x")
    hold = either.call("acquire", name="x", owner="o", ttl_ms=60_000, dry_run=True)
    assert (hold["token"], hold["ttl_ms"]) == (0, 60_000)
    with either.wire() as wire:
        assert "max_ttl_ms" in wire.error("acquire", name="y", owner="o", ttl_ms=10**10,
                                          dry_run=True)
    assert [hold["token"] for hold in either.lines("list")] == [token]
