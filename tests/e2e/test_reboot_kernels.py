"""Which kernels ask for a reboot, and what has to be true before and after it."""

import os

import pytest

from bus import Bus
from harness import needs_namespaces

pytestmark = needs_namespaces
RUNNING = os.uname().release
NEW = "99.1.0-10-amd64"


@pytest.fixture
def node(node):
    node.sentinel = "auto"
    node.once()  # from here on, a new boot id dates the boot
    return node


def install(node, *paths):
    for path in paths:
        os.utime(node.host.write(path, "code"), (0, 0))


def boot(node):
    node.boots += 1


@pytest.mark.parametrize("files, asks", [
    ([f"boot/vmlinuz-{NEW}"], True),
    ([f"boot/vmlinuz-{RUNNING}"], True),
    (["boot/Image-99.4.0-150600.23-default"], True),
    (["usr/lib/modules/99.14.0-503.el9.x86_64/vmlinuz"], True),
    (["boot/kernel8.img", "usr/lib/modules/99.1.21-v8+/modules.dep"], True),
    (["boot/vmlinuz-linux", "usr/lib/modules/1.2-arch1-1/vmlinuz",
      "usr/lib/modules/1.2-arch1-1/pkgbase"], True),
    (["boot/vmlinuz-2.6.32-5-amd64"], False),
    (["boot/vmlinuz-0-rescue-9f3c"], False),
    ([f"boot/vmlinuz-{NEW}.dpkg-new"], False),
    ([f"usr/lib/modules/{NEW}/modules.dep"], False),
    ([f"boot/vmlinuz-{NEW}", "run/systemd/container"], False)])
def test_which_kernels_ask(node, files, asks):
    install(node, *files)
    # The host may have no folder for modules that the node's own could be bound to.
    overlay = ["sh", "-c", 'mount -t overlay -o "lowerdir=$0:/usr/lib" lib /usr/lib && exec "$@"',
               node.host.root / "usr/lib"]
    assert ('"needed":true' in node.run("status", "--json", prefix=overlay).out) == asks


def test_a_node_that_still_runs_the_old_kernel_has_failed_until_that_is_accepted(node):
    node.flags = ["--min-interval", "0"]
    node.hook("failed", "page")
    install(node, f"boot/vmlinuz-{NEW}")
    node.once()
    boot(node)
    assert NEW in node.once(code=80)
    node.once(code=80)
    assert node.status(code=80)["cause"] == "kernel"
    node.run("wait", code=80)
    assert node.trail() == ["reboot", "page"] and node.agent.holds("reboot") == []

    node.run("request")
    node.once()
    boot(node)
    node.once(code=80)
    node.run("resume")
    node.once()
    assert node.trail().count("reboot") == 2


def test_a_node_that_runs_the_new_kernel_is_patched(node):
    install(node, f"boot/vmlinuz-{RUNNING}")
    assert "/boot/vmlinuz" in node.run("--once", prefix=["setarch", "--uname-2.6"]).err
    boot(node)
    node.once()
    assert node.status()["state"] == "idle" and node.trail() == ["reboot"]


def test_only_a_real_boot_brings_a_replaced_kernel(node):
    bus = Bus(node.folder / "no-bus")
    node.flags = ["--min-interval", "0", "--reboot-command",
                  'echo "skip$SYSTEMCTL_SKIP_AUTO_SOFT_REBOOT" >>trail']
    install(node, f"boot/vmlinuz-{RUNNING}")
    node.once()
    bus.soft_reboots += 1
    node.once()
    node.once()
    boot(node)
    node.once()
    assert node.trail() == ["skip1", "skip1"] and node.status()["state"] == "idle"


@pytest.mark.parametrize("path, package, state, code", [
    ("status", f"linux-image-{NEW}", "half-configured", 75), ("status", "grub-pc", "unpacked", 75),
    ("updates/0001", "initramfs-tools", "triggers-pending", 75),
    ("status", "linux-image-old", "config-files", 0), ("status", "vim", "half-configured", 0)])
def test_a_half_installed_kernel_or_boot_loader_defers_any_reboot(node, path, package, state, code):
    node.host.write(f"var/lib/dpkg/{path}", f"Package: {package}\nStatus: install ok {state}\n")
    node.run("request", "--now")
    assert (package in node.once(code=code)) == bool(code)


def test_a_kernel_without_its_initrd_defers_a_reboot_but_not_the_action_that_mends_it(node):
    install(node, f"boot/vmlinuz-{NEW}", f"boot/initrd.img-{RUNNING}")
    assert "no initrd" in node.once(code=75)
    node.action("mend", f"echo code >/boot/initrd.img-{NEW}")
    node.run("request", "--action", "mend")
    node.once()
    node.once()
    assert node.trail() == ["mend", "reboot"]
