"""`reboot-sentinel = auto`, and `max-uptime`."""

import os

import pytest

from harness import needs_namespaces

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
    ({"tools/needs-restarting": "#!/bin/sh\nexit 1"}, "'needs-restarting -r' asks"),
    ({"tools/zypper": "#!/bin/sh\nexit 102"}, "'zypper needs-rebooting' asks"),
])
def test_each_sign_asks_for_a_reboot_and_is_named(host, files, reason):
    for path, text in files.items():
        host.write(path, text)
    assert reason in host("status")
    host("--once")
    assert host.node.trail() == ["reboot"]


@pytest.mark.parametrize("script, code", [
    ("exit 0", 0), ("exit 7", 80), ("echo 'Error: no database' >&2; exit 1", 80)])
def test_a_tool_that_says_no_or_fails_reboots_nothing(host, script, code):
    host.write("tools/needs-restarting", f"#!/bin/sh\n{script}")
    host("--once", code=code)
    assert host.node.trail() == []


def test_a_kernel_asks_for_one_reboot_whenever_it_was_built(host):
    host.write("boot/vmlinuz-9.9")
    os.utime(host.node.host.root / "boot/vmlinuz-9.9", (0, 0))
    assert "/boot/vmlinuz-9.9 was installed" in host("status")
    host("--once")
    host.node.boots += 1
    host("--once")
    host("--once", "--min-interval", "0")
    assert host.node.trail() == ["reboot"]


def test_max_uptime_counts_from_the_boot(node):
    node.sentinel.unlink()
    assert not node.status("--max-uptime", "3000d")["needed"]
    assert "max-uptime" in node.status("--max-uptime", "10s")["need"]["reason"]
    node.once("--max-uptime", "10s")
    node.boot()
    node.once("--max-uptime", "10s")
    assert node.trail() == ["reboot"] and not node.status("--max-uptime", "1m")["needed"]
