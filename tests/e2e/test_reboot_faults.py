"""nodelock-reboot acts on what is true now, and leaves nothing half done."""

import os
import signal
import time

import pytest

from harness import FakeClock, finish, needs_namespaces, text_of, until

pytestmark = needs_namespaces
UNTIL_GO = "echo >pid; until [ -e go ]; do sleep 0.05; done"
FREEZE = "freeze = 2000-01-01..2100-01-01\n"


@pytest.fixture
def node(node):
    node.hook("pre-reboot", "drain")
    return node


def verdict(node, code):
    status = node.status(code=code)
    return status["state"], status["cause"]


@pytest.mark.parametrize("flag, code", [("--blocker", 75), ("--reboot-sentinel-command", 0)])
def test_what_changes_during_the_wait_stops_the_drain(node, agent, flag, code):
    token = agent.acquire("reboot", "--shared", "--ttl", "10m")
    waiting = node.spawn("--once", flag, "test ! -e changed")
    agent.await_waiters("reboot", 1)
    (node.folder / "changed").touch()
    agent.cli("release", "reboot", "--token", token)
    finish(waiting, code)
    assert node.trail() == [] and agent.holds("reboot") == []


def test_the_service_follows_its_config_file_and_hup_means_look(node):
    node.sentinel.unlink()
    node.configure("")
    service = node.serve()
    node.configure(FREEZE)
    node.sentinel.touch()
    service.send_signal(signal.SIGHUP)
    assert "a freeze lasts" in service.stderr.readline()
    node.configure("freeze = never\n")
    service.send_signal(signal.SIGHUP)
    assert "line 1" in service.stderr.readline()
    assert verdict(node, 78) == ("failed", "config") and node.trail() == []
    node.configure("")
    service.send_signal(signal.SIGHUP)
    until(lambda: node.trail() == ["drain", "reboot"])


@pytest.mark.parametrize("text, code", [(FREEZE, 75), ("nonsense\n", 78)])
def test_an_edit_during_the_hooks_stops_the_reboot(node, agent, text, code):
    node.configure("")
    node.hook("pre-reboot", "edit", f"echo '{text}' >reboot.conf")
    node.once(code=code)
    assert node.trail() == ["drain", "edit", "undo"] and agent.holds("reboot") == []


def test_a_recovery_goes_on_with_the_last_good_settings(node, agent):
    node.configure("health-check = echo check >>trail\n")
    node.once()
    node.configure("helth-check = true\n")
    node.boot()
    service = node.spawn()
    until(lambda: agent.holds("reboot") == [])
    assert node.trail() == ["drain", "reboot", "check"]
    node.status(code=78)
    assert service.poll() is None


def test_what_cannot_fit_into_the_window_is_not_started(node):
    node.env |= FakeClock(node.folder, -time.time() % 86400 + 3600).env
    node.flags = ["--window", "00:00-01:10", "--reboot-delay", "11m"]
    assert "no time for the reboot-delay" in node.once(code=75)
    assert verdict(node, 75) == ("deferred", "window") and node.trail() == []


@pytest.mark.parametrize("command, code", [
    ("kill -SEGV $$", 80), ("kill -ABRT $$", 80), ("sh -c 'kill -BUS $$'; exit $?", 80),
    ("kill -TERM $$", 0), ("kill -KILL $$", 0), ("kill -HUP $$", 0)])
def test_only_the_signals_of_a_shutdown_count_as_a_reboot(node, command, code):
    node.once("--reboot-command", f"ulimit -c 0; {command}", code=code)
    assert verdict(node, code) == (("failed", "reboot_command") if code else ("rebooting", None))


@pytest.mark.parametrize("service", [False, True])
@pytest.mark.parametrize("order", ["cancel", "resume"])
def test_a_reboot_that_never_came_is_undone_by_an_order(node, agent, order, service):
    node.once()
    node.sentinel.unlink()
    assert "does not undo" in node.run(order).out and "undo" not in node.trail()
    node.run("pause", "1h")
    (node.folder / f"state/{order}.json").unlink()
    node.end_hold()
    if service:
        node.serve()
    assert verdict(node, 80) == ("failed", "no_reboot")
    assert node.json(order)["changed"]
    assert node.trail() == ["drain", "reboot", "undo"] and node.status()["phase"] is None
    assert node.json("history")["outcome"] == "no_reboot"


def test_request_now_reboots_an_unhealthy_node_without_giving_up_its_hold(node, agent):
    node.flags = ["--health-check", "test -e well", "--health-wait", "0"]
    node.once()
    node.boot()
    node.once(code=80)
    node.run("request")
    node.once(code=80)
    node.run("request", "--now")
    node.once()
    assert node.trail() == ["drain", "reboot"] * 2 and "released" not in agent.kinds("reboot")


@pytest.mark.parametrize("file", ["pause", "request", "cancel", "resume"])
def test_a_damaged_order_does_not_stop_a_recovery(node, agent, file):
    node.once()
    node.boot()
    (node.folder / f"state/{file}.json").write_text("{")
    node.once()
    assert agent.holds("reboot") == []


def test_a_late_return_shows_the_halt_until_resume(node, agent):
    node.flags = ["--on-expiry", "halt"]
    node.once()
    node.end_hold()
    node.boot()
    node.once()
    status = node.status(code=81)
    assert (status["state"], status["cause"]) == ("halted", "lock")
    assert "nodelock-reboot resume" in status["summary"]
    assert node.json("resume")["resumed"] == ["reboot"]
    assert verdict(node, 0) == ("idle", None) and not node.json("resume")["changed"]


@pytest.mark.parametrize("cure", ["resume", "request", None])
def test_a_sentinel_that_survives_reboots_fails_as_a_loop(node, cure):
    node.flags = ["--min-interval", "0", "--max-repeats", "2"]
    for _ in range(2):
        node.once()
        node.boots += 1
        node.once()
    node.once(code=80)
    assert verdict(node, 80) == ("failed", "loop") and node.trail().count("reboot") == 2
    if cure:
        node.run(cure)
    else:
        node.sentinel.unlink()
        node.once()
        node.sentinel.touch()
    node.once()
    assert node.trail().count("reboot") == 3


def test_needed_since_stays_when_the_sentinel_is_written_again(node):
    node.flags = ["--blocker", "false"]
    os.utime(node.sentinel, (1e9, 1e9))
    node.once(code=75)
    node.sentinel.unlink()
    node.sentinel.touch()
    node.once(code=75)
    assert node.status(code=75)["need"]["since_unix_ms"] == 1e12


def test_leftovers_are_no_hooks(node):
    leftovers = [f"10-drain{end}" for end in (
        ".rpmsave .rpmnew .bak .BAK .orig .old .swp .dpkg-dist .ucf-old .pacnew ~ .save.1 "
        ".bak-20261226 .disabled .rej .tmp").split()] + [".hidden", "#10-drain#"]
    for name in leftovers + ["10-drain", "10-drain.sh", "20-backup", "30-old.py"]:
        node.hook("pre-reboot", name)
    foreseen = node.json("--dry-run")
    assert sorted(os.path.basename(f["path"]) for f in foreseen["skipped"]) == sorted(leftovers)
    node.once()
    assert node.trail() == ["10-drain", "10-drain.sh", "20-backup", "30-old.py", "drain", "reboot"]
    assert list(map(os.path.basename, foreseen["hooks"]["pre-reboot"])) == node.trail()[:-1]


def test_a_halt_of_the_group_during_the_hooks_stops_the_reboot(node, fleet):
    node.flags = ["--fleet", "--fleet-socket", fleet.socket, "--concurrency", "2"]
    node.hook("pre-reboot", "wait", UNTIL_GO)
    running = node.spawn("--once")
    text_of(node.folder / "pid")
    assert verdict(node, 0) == ("preparing", None)
    fleet.acquire("reboot/default", "--slots", "2", "--on-expiry", "halt", "--ttl", "10s")
    until(lambda: fleet.cli("status", "reboot/default", code=None).returncode == 81)
    (node.folder / "go").touch()
    finish(running, 81)
    assert node.trail() == ["drain", "wait", "undo"]


def test_a_failing_abort_hook_keeps_the_hold_and_is_tried_again(node, agent):
    node.hook("pre-reboot", "trip", "touch busy")
    node.hook("abort", "stuck", "test -e free")
    node.flags = ["--blocker", "test ! -e busy"]
    node.once(code=80)
    node.once(code=80)
    assert verdict(node, 80) == ("failed", "hook") and len(agent.holds("reboot")) == 1
    (node.folder / "free").touch()
    node.once(code=75)
    assert node.trail() == ["drain", "trip", "stuck", "undo", "stuck", "stuck"]
    assert agent.holds("reboot") == []


def test_a_power_cut_during_the_drain_needs_a_health_check(node, agent):
    node.flags = ["--health-check", "test -e well", "--health-wait", "0"]
    node.hook("pre-reboot", "lose-power", "kill -KILL $PPID")
    node.hook("healthy", "uncordon")
    node.once(code=-signal.SIGKILL)
    node.boot()
    node.once(code=80)
    assert len(agent.holds("reboot")) == 1
    (node.folder / "well").touch()
    node.once()
    assert node.trail() == ["drain", "lose-power", "undo", "uncordon"]
    assert agent.holds("reboot") == []


def test_a_fleet_that_was_never_reached_leaves_nothing_to_release(node):
    node.once("--fleet", "--fleet-socket", "gone.sock", "--agent-timeout", "50ms", code=69)
    node.once()
    assert node.trail() == ["drain", "reboot"]


def test_the_stronger_order_stands(node):
    week = node.json("pause", "7d", "--reason", "holiday")
    second = node.json("pause", "1s")
    assert (week["changed"], second["changed"], second["reason"]) == (True, False, "holiday")
    assert [node.json("unpause")["changed"] for _ in range(2)] == [True, False]
    node.run("request", "--now")
    assert node.json("request")["now"] and node.status()["need"]["now"]
    assert "the sentinel still asks" in node.run("cancel").out
    assert not node.json("cancel")["changed"]
    node.configure("nonsense\n")
    node.run("pause", "1h")
    node.configure("")
    assert verdict(node, 75) == ("deferred", "pause")


def test_every_health_check_must_pass_and_a_flag_that_replaces_them_is_logged(node):
    node.configure("health-check = false\nhealth-check = true\nblocker = false\n")
    assert "replaces" in node.once("--blocker", "true")
    node.boot()
    assert "'false'" in node.once("--health-wait", "0", code=80)


def test_status_is_0_for_a_hold_that_a_pass_would_wait_out(node, agent):
    agent.acquire("reboot", "--shared", "--ttl", "1m")
    assert verdict(node, 0) == ("ready", None)


def test_status_is_not_0_while_a_slot_cannot_be_released(node, fleet):
    node.flags = ["--fleet", "--fleet-socket", fleet.socket]
    node.once()
    node.boot()
    fleet.stop()
    node.flags += ["--agent-timeout", "300ms"]
    node.once(code=69)
    assert "cannot be released" in node.status(code=69)["summary"]


def test_the_service_backs_off_but_an_order_tries_at_once(node):
    node.hook("pre-reboot", "trip", "touch busy")
    node.hook("abort", "undo", "rm busy")
    node.flags = ["--blocker", "test ! -e busy"]
    for _ in range(14):
        node.once(code=75)
    node.flags += ["--reboot-sentinel-command", "echo >>passes", "--period", "20ms"]
    node.serve()
    until(lambda: text_of(node.folder / "passes").count("\n") > 20)
    assert node.trail().count("drain") == 15
    node.run("request")
    until(lambda: node.trail().count("drain") == 16)


def test_hooks_that_succeeded_are_not_run_again_and_failed_d_runs_once(node):
    node.hook("post-reboot", "first")
    node.hook("post-reboot", "second", "echo no route; test -e free")
    node.hook("failed", "page", 'echo "$NODELOCK_REBOOT_CAUSE" >>trail')
    node.once()
    node.boot()
    for _ in range(3):
        node.once(code=80)
    assert node.trail()[2:] == ["first", "second", "page", "hook", "second", "second"]
    assert node.status(code=80)["output"] == "no route"
    assert "| no route" in node.run("status", code=80).out
