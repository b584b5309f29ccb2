"""`reboot-sentinel = auto`, and `max-uptime`."""

import pytest

from harness import ALICE, as_user, needs_namespaces, needs_root
from node import closed_window

pytestmark = needs_namespaces


class Host:
    """A node whose sentinel is `auto`."""

    def __init__(self, node):
        self.node = node
        node.sentinel = "AUTO"

    def __call__(self, *words, code=0):
        return self.node.run(*words, code=code).out

    def write(self, path, text=""):
        self.node.host.write(path, text).chmod(0o755)


@pytest.fixture
def host(node):
    host = Host(node)
    assert '"needed":false' in host("status", "--json")
    return host


@pytest.mark.parametrize("files, reason", [
    ({"run/reboot-required": "", "run/reboot-required.pkgs": "libc6\ndbus\nlibc6\n"},
     "/run/reboot-required exists, for libc6, dbus\n"),
    ({"run/reboot-needed": ""}, "/run/reboot-needed exists"),
    ({"tools/needs-restarting": "#!/bin/sh\necho Reboot is required; exit 1"},
     "'needs-restarting -r' asks"),
])
def test_each_sign_asks_for_a_reboot_and_is_named(host, files, reason):
    for path, text in files.items():
        host.write(path, text)
    assert reason in host("status")
    host("--once")
    assert host.node.trail() == ["reboot"]


@pytest.mark.parametrize("script, code", [
    ("exit 0", 0), ("exit 7", 80), ("echo 'No space left on device' >&2; exit 1", 80),
    ("exit 1", 80)])
def test_a_tool_that_says_no_or_fails_reboots_nothing(host, script, code):
    host.write("tools/needs-restarting", f"#!/bin/sh\n{script}")
    host("--once", code=code)
    assert host.node.trail() == []


@needs_root
def test_an_ordinary_user_sees_the_signs_as_they_are_now(host):
    node, user = host.node, as_user(ALICE)
    node.flags = closed_window()
    host("--once")
    sign = node.host.write("run/reboot-required")
    node.run("status", code=75, prefix=user)
    host("--once", code=75)
    sign.unlink()
    node.run("status", prefix=user)


@needs_root
def test_kernels_hidden_from_a_user_are_not_shown_as_absent(host):
    node, user = host.node, as_user(ALICE)
    node.flags = closed_window()
    (node.host.root / "boot").chmod(0o700)
    assert "cannot look for kernels" in node.run("status", code=80, prefix=user).out
    host.write("boot/vmlinuz-99.1.0")
    host("--once", code=75)
    assert "vmlinuz-99.1.0" in node.run("status", code=75, prefix=user).out


def test_dnf_is_asked_once_for_each_change_of_the_packages(host):
    (host.node.host.tools / "needs-restarting").unlink()
    host.node.host.tool("dnf", "echo dnf >>trail; ! grep -s 'Reboot is required' answer")
    host("--once")
    host.write("var/lib/rpm/rpmdb.sqlite")
    host("--once")
    host("--once")
    assert host.node.trail() == ["dnf"]
    (host.node.folder / "answer").write_text("Reboot is required")
    host.write("var/lib/rpm/rpmdb.sqlite", "more")
    host("--once")
    assert host.node.trail() == ["dnf", "dnf", "reboot"]


def test_a_max_uptime_in_seconds_ends_as_a_loop(node):
    node.sentinel.unlink()
    node.flags = ["--max-uptime", "1ms", "--min-interval", "0", "--max-repeats", "2"]
    for _ in range(2):
        node.once()
        node.boot()
        node.once()
    assert "max-uptime" in node.once(code=80) and node.trail() == ["reboot"] * 2


def test_a_container_goes_by_its_own_uptime(node):
    node.sentinel.unlink()
    node.run("--once", "--max-uptime", "1m", prefix=["unshare", "--pid", "--fork", "--mount-proc"])
    assert node.trail() == []


def test_max_uptime_counts_from_the_boot(node):
    node.sentinel.unlink()
    assert not node.status("--max-uptime", "3000d")["needed"]
    assert "max-uptime" in node.status("--max-uptime", "10s")["need"]["reason"]
    node.once("--max-uptime", "10s")
    node.boot()
    node.once("--max-uptime", "10s")
    assert node.trail() == ["reboot"] and not node.status("--max-uptime", "1m")["needed"]
