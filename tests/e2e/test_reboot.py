"""nodelock-reboot's passes. Nothing here reboots anything."""

import os
import signal
import time
from datetime import datetime, timedelta, timezone

import pytest

from harness import (ALICE, FakeClock, alive, as_user, crash, finish, needs_namespaces, needs_root,
                     text_of, until)
from node import closed_window

pytestmark = needs_namespaces
HANG = "echo $$ >pid; exec sleep 600"


def test_the_whole_cycle(node, agent):
    node.flags = ["--lock-release-delay", "15m", "--health-check", "echo check >>trail; test -e ok"]
    node.hook("pre-reboot", "20-drain", f"nodelock --socket {agent.socket} status reboot "
              '--token "$NODELOCK_TOKEN"')
    node.hook("pre-reboot", "10-notify")
    node.hook("pre-reboot", "20-drain.dpkg-old")
    node.hook("post-reboot", "uncordon")
    log = node.once()
    assert "20-drain.dpkg-old: its name" in log
    assert node.trail() == ["10-notify", "20-drain", "reboot"]
    [hold] = agent.holds("reboot")
    assert (hold["mode"], hold["ttl_ms"]) == ("exclusive", 3600_000)

    assert "earlier in this boot" in node.once()  # a restart of the service is no reboot
    node.boot()
    assert "health check" in node.once("--health-wait", "0", code=80)
    assert "health check" in node.status(code=80)["summary"]
    assert agent.holds("reboot")[0]["deadline_unix_ms"] == hold["deadline_unix_ms"]
    retrying = node.spawn("--once", "--health-wait", "1m")
    until(lambda: node.trail().count("check") >= 3)
    (node.folder / "ok").touch()
    finish(retrying)
    assert node.trail()[3:5] == ["uncordon", "check"] and node.trail().count("uncordon") == 1
    [hold] = agent.holds("reboot")
    assert hold["releasing"] and 800_000 < hold["remaining_ms"] <= 900_000
    assert "no reboot is needed" in node.once()
    assert str(node.sentinel) in node.status()["last_reboot"]["text"]


def test_a_stuck_sentinel_cannot_loop_but_now_skips_interval_and_window(node):
    node.once()
    node.boots += 1
    node.once()
    assert "min-interval" in node.once(code=75)
    node.run("request", "--now", "--reason", "$(touch pwned); `touch pwned`")
    node.once(*closed_window(), "--reboot-command", 'echo "$NODELOCK_REBOOT_REASON" >reason')
    assert (node.folder / "reason").read_text() == "$(touch pwned); `touch pwned`\n"
    assert not (node.folder / "pwned").exists()
    node.boot()
    node.once()
    assert not node.status()["needed"]


@pytest.mark.parametrize("command, code, trail", [
    ("true", 0, ["reboot"]), ("false", 0, []), ("exit 2", 80, []), ("sleep 600", 80, [])])
def test_the_sentinel_command(node, command, code, trail):
    node.flags = ["--reboot-sentinel-command", command]
    if "sleep" in command:
        node.flags += ["--command-timeout", "100ms"]
    node.status(code=code)
    node.once(code=code)
    assert node.trail() == trail


def test_what_defers_a_reboot_is_named_by_the_pass_and_by_status(node, agent):
    today = datetime.now(timezone.utc).date()
    for flags, names in [(closed_window(), "window"), (["--blocker", "exit 3"], "exit 3"),
                         (["--freeze", f"{today}..{today + timedelta(1)}"], "freeze")]:
        assert names in node.once(*flags, code=75)
        assert names in node.run("status", *flags, code=75).out.splitlines()[0]
    node.run("pause", "1h", "--reason", "migration")
    node.run("request", "--now")
    assert "migration" in node.once(code=75)
    assert node.status(code=75)["pause"]["reason"] == "migration"
    assert node.trail() == [] and agent.lines("history") == []
    node.run("unpause")
    node.once()
    assert node.trail() == ["reboot"]


def test_a_dry_run_changes_nothing(node, agent):
    node.hook("pre-reboot", "drain")
    assert "would reboot" in node.run("--once", "--dry-run").out
    node.run("--dry-run", *closed_window(), code=75)
    assert node.trail() == [] and agent.lines("history") == []
    assert not (node.folder / "state").exists()


def test_it_waits_for_jobs_but_not_behind_a_long_hold(node, agent):
    agent.acquire("reboot", "--shared", "--owner", "long", "--ttl", "16m")
    assert "long" in node.once(code=75)
    assert node.status(code=75)["lock"]["holds"][0]["owner"] == "long"
    agent.cli("renew", "reboot", "--owner", "long", "--ttl", "14m")
    waiting = node.spawn("--once")
    agent.await_waiters("reboot", 1)
    assert "another coordinator" in node.once(code=75)
    assert node.trail() == []
    agent.cli("release", "reboot", "--owner", "long")
    finish(waiting)
    assert node.trail() == ["reboot"]


def test_it_never_waits_past_the_window(node, agent):
    node.env |= FakeClock(node.folder, 55 * 60 - time.time() % 3600).env
    agent.acquire("reboot", "--shared", "--ttl", "10m")
    hours = [word for hour in range(24) for word in ["--window", f"{hour}:00-{hour}:59"]]
    assert "longer than the" in node.once(*hours, code=75)


@pytest.mark.parametrize("stage", ["waiting", "hook"])
@pytest.mark.parametrize("order, code", [(["pause", "1h"], 75), (["cancel"], 0), (None, 75)])
def test_an_order_or_sigterm_stops_a_reboot_at_once(node, agent, stage, order, code):
    node.sentinel.unlink()
    node.run("request")
    node.hook("pre-reboot", "drain", HANG)
    if stage == "waiting":
        agent.acquire("reboot", "--shared", "--ttl", "10m")
    coordinator = node.spawn("--once")
    if stage == "waiting":
        agent.await_waiters("reboot", 1)
    else:
        text_of(node.folder / "pid")
    if order:
        node.run(*order)
    else:
        coordinator.terminate()
    finish(coordinator, code)
    assert node.trail() == ([] if stage == "waiting" else ["drain", "undo"])
    assert agent.status("reboot")["waiters"] == []
    assert [h["mode"] for h in agent.holds("reboot")] == ["shared"] * (stage == "waiting")


@pytest.mark.parametrize("script, flags, code, names", [
    ("exit 3", [], 80, "drain exited with 3"),
    (HANG, ["--hook-timeout", "1s"], 80, "timed out"),
    ("touch busy", ["--blocker", "[ ! -e busy ]"], 75, "blocker"),
    ("nodelock --socket ../agent.sock release reboot --force", [], 75, "lost"),
    ("", ["--reboot-command", "no-such-program"], 80, "127"),
])
def test_a_failure_before_the_reboot_aborts_and_releases(node, agent, script, flags, code, names):
    node.hook("pre-reboot", "drain", script)
    node.hook("abort", "why", 'echo "$NODELOCK_REBOOT_FAILURE" >why')
    assert names in node.once(*flags, code=code)
    assert node.trail() == ["drain", "undo", "why"] and agent.holds("reboot") == []
    assert names in (node.folder / "why").read_text()
    if code == 80:
        assert names in node.status(code=80)["last_failure"]["text"]


def test_the_hold_is_renewed_while_hooks_run(node, agent):
    node.hook("pre-reboot", "drain", "echo >pid; until [ -e go ]; do sleep 0.05; done")
    coordinator = node.spawn("--once", "--lock-ttl", "3s")
    text_of(node.folder / "pid")
    deadline = agent.holds("reboot")[0]["deadline_unix_ms"]
    until(lambda: agent.holds("reboot")[0]["deadline_unix_ms"] > deadline + 3000)
    (node.folder / "go").touch()
    finish(coordinator)


@pytest.mark.parametrize("command, code", [
    ("true", 0), ("kill -TERM $PPID $$", 0), ("kill -KILL $PPID", -signal.SIGKILL), ("false", 80)])
def test_once_the_command_has_run_it_never_releases_in_this_boot(node, agent, command, code):
    node.once("--reboot-command", command, code=code)
    node.once(code=max(code, 0))
    node.end_hold()
    assert "reboot command" in node.status(code=80)["summary"]
    node.once(code=80)
    assert node.trail() == [] and agent.kinds("reboot") == ["acquired", "expired"]
    node.run("request")
    node.once()
    assert node.trail() == ["reboot"]


@pytest.mark.parametrize("stage, reboots, trail", [
    ("pre-reboot", 0, ["step", "undo", "step", "reboot"]),
    ("pre-reboot", 1, ["step", "undo"]),
    ("post-reboot", 0, ["reboot", "step", "step"]),
])
def test_a_crash_resumes(node, agent, stage, reboots, trail):
    node.hook(stage, "step", f"[ -e pid ] || {{ {HANG}; }}")
    if stage == "post-reboot":
        node.once()
        node.boot()
    coordinator = node.spawn("--once")
    hook = int(text_of(node.folder / "pid"))
    crash(coordinator)
    until(lambda: not alive(hook))
    if reboots:
        node.boot()
    node.once()
    assert node.trail() == trail
    assert agent.kinds("reboot")[:2] == ["acquired", "released"]


def test_a_node_that_comes_back_too_late_halts_the_lock_and_still_runs_its_hooks(node, agent):
    node.flags = ["--on-expiry", "halt", "--lock-ttl", "2s", "--min-interval", "0"]
    node.hook("post-reboot", "uncordon")
    node.once()
    agent.cli("wait", "reboot", code=81)
    node.boots += 1
    node.once()
    assert node.trail() == ["reboot", "uncordon"]
    assert "nodelock-reboot resume" in node.once(code=81)
    node.status(code=81)


def test_the_service_acts_on_a_request_and_at_a_windows_opening(node, agent):
    node.sentinel.unlink()
    node.run("pause", "1h")
    clock = FakeClock(node.folder, -time.time() % 86400 + 3600)
    node.env |= clock.env
    service = node.spawn("--period", "10h", "--window", "02:00-02:05")
    assert "checking" in service.stderr.readline()
    assert "no reboot is needed" in service.stderr.readline()
    node.run("request")
    assert "paused" in service.stderr.readline()
    node.run("unpause")
    assert "outside the window" in service.stderr.readline()
    clock.step_to(-time.time() % 86400 + 7198)
    until(lambda: node.trail() == ["reboot"])
    service.terminate()
    finish(service)
    assert len(agent.holds("reboot")) == 1


@needs_root
def test_an_ordinary_user_gets_the_status(node, agent):
    agent.restart("--socket-mode", "0660")
    node.flags = ["--blocker", "exit $(($(id -u) == 0))"]
    node.once(code=75)
    user = as_user(ALICE)
    shown = node.run("status", code=75, prefix=user).out
    assert "blocker" in shown.splitlines()[0] and "permission denied" in shown
    node.run("request", code=77, prefix=user)


def test_a_sentinel_that_cannot_be_looked_for_is_an_error(node):
    node.sentinel.unlink()
    node.sentinel.symlink_to(node.sentinel)
    assert "cannot look for the sentinel" in node.status(code=80)["summary"]
    assert "cannot look for the sentinel" in node.once(code=80)


@needs_root
def test_a_sentinel_hidden_from_a_user_is_not_shown_as_absent(node):
    (node.folder / "private").mkdir(0o700)
    (node.folder / "private/needed").touch()
    node.flags = ["--reboot-sentinel", "private/needed", *closed_window()]
    node.run("status", code=80, prefix=as_user(ALICE))
    node.once(code=75)
    assert "private/needed exists" in node.run("status", code=75, prefix=as_user(ALICE)).out


def test_a_pause_ends_though_the_next_boot_is_years_behind(node):
    node.run("pause", "1s")
    node.boots += 1
    node.env |= FakeClock(node.folder, -10 * 365 * 86400).env
    until(lambda: node.status(code=None)["pause"] is None)


def test_an_unreadable_order_stops_the_hook_before_the_abort(node):
    node.hook("pre-reboot", "hang", HANG)
    node.hook("abort", "verify", '! kill -0 "$(cat pid)" || echo overlap >>trail')
    running = node.spawn("--once")
    until(lambda: text_of(node.folder / "pid"))
    (node.folder / "draft").write_text("{")
    (node.folder / "draft").replace(node.folder / "state/pause.json")
    assert "pause.json" in finish(running, 75).err
    assert node.trail() == ["hang", "undo", "verify"]


def test_damaged_state_is_refused_and_kept(node):
    os.mkdir(node.folder / "state")
    for text in ["{", '{"format": 2}']:
        (node.folder / "state/state.json").write_text(text)
        assert "state.json" in node.once(code=74)
        assert (node.folder / "state/state.json").read_text() == text and node.trail() == []
