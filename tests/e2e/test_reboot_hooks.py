"""A hook is all that it starts, and nothing slips between the last look and the reboot."""

import json
import os
import signal
import socket

import pytest

from harness import BIN, alive, finish, needs_namespaces, text_of, until
from node import fleet_node
from wire import PATIENCE

pytestmark = needs_namespaces
STUBBORN = "sh -c 'trap \"\" TERM; echo $$ >pid; exec sleep 600'"
VERIFY = '! kill -0 "$(cat pid)" || echo overlap >>trail'


@pytest.mark.parametrize("script", [f"timeout 10m {STUBBORN}",
                                    f"(setsid env -i {STUBBORN} &); sleep 600"])
@pytest.mark.parametrize("stop", ["pause", "crash", "group"])
def test_what_a_stopped_hook_has_started_ends_before_the_abort(node, agent, script, stop):
    node.hook("pre-reboot", "drain", script)
    node.hook("abort", "verify", VERIFY)
    running = node.spawn("--once")
    text_of(node.folder / "pid")
    if stop == "pause":
        node.run("pause", "1h")
        finish(running, 75)
    else:
        (os.kill if stop == "crash" else os.killpg)(running.pid, signal.SIGKILL)
        running.wait()
        node.once("--blocker", "false", code=75)
    assert node.trail() == ["drain", "undo", "verify"] and agent.holds("reboot") == []


def test_a_failed_hook_leaves_nothing_and_a_good_one_leaves_its_daemon(node):
    node.hook("pre-reboot", "1-daemon", "setsid sleep 600 >/dev/null 2>&1 & echo $! >daemon")
    node.hook("pre-reboot", "2-fail", f"setsid {STUBBORN} & until [ -s pid ]; do :; done; exit 3")
    node.hook("abort", "verify", VERIFY)
    node.once(code=80)
    daemon = int(text_of(node.folder / "daemon"))
    assert alive(daemon)
    os.kill(daemon, signal.SIGKILL)
    assert node.trail() == ["1-daemon", "2-fail", "undo", "verify"]


@pytest.mark.parametrize("link", ["links/pre-reboot.d", "links"])
def test_a_folder_of_hooks_that_is_a_dangling_link_is_a_failure(node, link):
    (node.folder / link).parent.mkdir(exist_ok=True)
    (node.folder / link).symlink_to("unmounted")
    node.flags = ["--hooks-dir", "links"]
    assert "link to nothing" in node.status(code=80)["summary"]
    node.once(code=80)
    assert node.trail() == []


def during_the_last_sync(node, deed):
    """Makes a pass, and calls `deed` while the intent to reboot is being synced."""
    with socket.socket(socket.AF_UNIX) as gate:
        gate.bind(str(node.folder / "gate"))
        gate.listen()
        gate.settimeout(PATIENCE)
        running = node.spawn("--once", prefix=[
            "env", f"LD_PRELOAD={BIN}/libfaulty_sync.so", f"SYNC_GATE={node.folder}/gate"])
        file = node.folder / "state/state.json"
        while True:
            with gate.accept()[0]:
                state = json.loads(file.read_text()) if file.exists() else {}
                if state.get("attempt", {}).get("step") == "rebooting":
                    return running, deed()


@pytest.mark.parametrize("order, code", [(["pause", "1h"], 75), (["cancel"], 0)])
def test_an_order_during_the_last_sync_wins(node, agent, order, code):
    node.sentinel.unlink()
    node.run("request")
    running, said = during_the_last_sync(node, lambda: node.json(*order))
    finish(running, code)
    assert not said["too_late"] and node.trail() == ["undo"] and agent.holds("reboot") == []


def test_so_do_a_blocker_and_a_pause_of_the_fleet(fleet, admin):
    blocked = fleet_node(fleet, "blocked", "--blocker", "test ! -e busy")
    finish(during_the_last_sync(blocked, (blocked.folder / "busy").touch)[0], 75)
    paused = fleet_node(fleet, "paused")
    running, said = during_the_last_sync(paused, lambda: admin("pause", "1h", "--all").out)
    finish(running, 75)
    assert blocked.trail() == paused.trail() == [] and "paused may have run" in said


def test_a_crash_before_the_command_is_an_interrupted_attempt(node, agent):
    node.hook("pre-reboot", "drain")
    node.once("--blocker", "! grep -q rebooting state/state.json || kill -KILL $PPID", code=-9)
    node.once("--blocker", "false", code=75)
    assert node.trail() == ["drain", "undo"] and agent.holds("reboot") == []


@pytest.mark.parametrize("order", [["pause", "1h"], ["cancel"]])
def test_an_order_during_the_command_says_that_it_is_too_late(node, order):
    running = node.spawn("--once", "--reboot-command", "echo >pid; until [ -e go ]; do :; done")
    until(lambda: text_of(node.folder / "pid"))
    said = node.json(*order)
    assert said["too_late"] and "already been run" in said["summary"]
    (node.folder / "go").touch()
    finish(running)
