"""What else is true of the host: its clock, its package manager, and its kind of reboot."""

import fcntl
import json
import shlex
import time

import pytest

from bus import Bus
from harness import ROOT, FakeClock, finish, needs_namespaces, text_of

pytestmark = needs_namespaces
EXAMPLES = ROOT / "packaging/examples"
ALWAYS_BUT_ONE_HOUR = ["--window", "00:00-23:00"]


def boot_into_1970(node):
    node.boots += 1
    clock = FakeClock(node.folder, 600 - time.time())
    node.env |= clock.env
    return clock


@pytest.mark.parametrize("flags, cause", [
    (["--freeze", "2020-01-01..2100-01-01"], "freeze"), (ALWAYS_BUT_ONE_HOUR, "window")])
def test_a_clock_that_is_behind_defers_then_fails_until_it_is_accepted(node, flags, cause):
    node.once("--blocker", "false", code=75)
    boot_into_1970(node)
    node.flags = flags
    node.hook("failed", "page")
    assert "clock is behind" in node.once(code=75)
    assert node.status(code=75)["cause"] == cause
    node.run("window", code=75 if cause == "window" else 0)

    file = node.folder / "state/state.json"
    state = json.loads(file.read_text())
    state["clock_behind_since"]["boot_us"] -= 3600 * 10**6
    file.write_text(json.dumps(state))
    assert node.status(code=80)["state"] == "failed"
    node.once(code=80)
    assert "clock is accepted" in node.run("resume").out
    node.once()
    assert node.trail() == ["page", "reboot"]


def test_a_pause_under_a_wrong_clock_outlasts_the_next_boot(node):
    node.once("--blocker", "false", code=75)
    clock = boot_into_1970(node)
    node.run("pause", "3000d")
    node.boots += 1
    clock.step_to(0)
    assert node.status(code=75)["cause"] == "pause"


def test_a_clock_that_goes_back_does_not_stretch_the_jitter(node):
    node.sentinel.unlink()
    node.run("request")
    file = node.folder / "state/request.json"
    request = json.loads(file.read_text())
    request["at"]["boot_us"] -= 86400 * 10**6
    file.write_text(json.dumps(request))
    node.env |= FakeClock(node.folder, -365 * 86400).env
    node.once("--jitter", "1d")
    assert node.trail() == ["reboot"]


@pytest.mark.parametrize("name", ["dpkg/lock", "dpkg/lock-frontend", "rpm/.rpm.lock"])
def test_a_package_manager_at_work_is_a_blocker(node, name):
    with open(node.host.write(f"/var/lib/{name}"), "w") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        assert name in node.once(code=75)
    node.once()
    assert node.trail() == ["reboot"]


def test_pacman_at_work_is_a_blocker(node):
    lock = node.host.write("/var/lib/pacman/db.lck")
    assert "pacman" in node.once(code=75)
    lock.unlink()
    node.once()


def test_a_soft_reboot_counts_where_systemd_counts_them(node, agent):
    bus = Bus(node.folder / "no-bus")
    node.sentinel.unlink()
    node.hook("post-reboot", "back")
    node.run("request")
    node.once("--reboot-command", 'echo "soft$SYSTEMCTL_SKIP_AUTO_SOFT_REBOOT" >>trail')
    assert "earlier in this boot" in node.once()
    bus.soft_reboots += 1
    assert "is healthy" in node.once()
    assert node.trail() == ["soft", "back"] and agent.holds("reboot") == []
    assert not node.status()["needed"]


def test_elsewhere_systemctl_is_told_to_make_a_real_reboot(node):
    node.once("--reboot-command", 'echo "$SYSTEMCTL_SKIP_AUTO_SOFT_REBOOT" >>trail')
    assert node.trail() == ["1"]


def stub(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return folder / name


def test_stopping_the_example_unit_for_apt_spares_dpkg(agent):
    unit = (EXAMPLES / "systemd/apt-daily-upgrade.service.d/nodelock.conf").read_text()
    apt = stub(agent.folder, "apt", "sh -c 'echo >pid; read line; echo done >dpkg'; exit")
    line = unit.rpartition("ExecStart=")[2].replace("\\\n", " ").splitlines()[0]
    words = shlex.split(line.replace("/usr/lib/apt/apt.systemd.daily", str(apt)))
    running = agent.spawn(*words[1:], stdin=-1)
    text_of(agent.folder / "pid")
    running.terminate()
    agent.cli("wait", "reboot", "--wait", "1s", code=75)
    finish(running, input="\n")
    assert text_of(agent.folder / "dpkg") == "done\n"


def test_a_node_sees_nothing_of_the_real_host(node):
    node.hook("pre-reboot", "look", "ls -A /boot /run /var/lib/ /lib/modules/ >seen; "
              "systemctl reboot || setpriv --dump | grep -c sys_boot >>seen; true")
    node.once()
    seen = (node.folder / "seen").read_text().split()
    assert [word for word in seen if not word.endswith(":")] == ["0"]
