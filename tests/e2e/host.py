"""A private view of all that nodelock-reboot reads of its host."""

from pathlib import Path

# What these folders of the real host contain is hidden. One that the host lacks hides nothing.
HIDDEN = ["boot", "run", "var/lib", "usr/lib/modules", "usr/lib/sysimage", "etc/apt", "etc/dnf",
          "sys/class/dmi"]
# These stand in front of the host's own programs.
REFUSING = ["systemctl", "reboot", "shutdown", "poweroff", "halt", "kexec", "dnf"]


class Host:
    def __init__(self, folder):
        self.root = folder / "host"
        self.tools = self.root / "tools"
        for name in [*HIDDEN, "tools"]:
            (self.root / name).mkdir(parents=True)
        self.write("fstab", "".join(f"{self.root / name} /{name} none bind\n"
                                    for name in HIDDEN if Path("/", name).is_dir()))
        for name in REFUSING:
            self.tool(name, f"echo '{name} is not for tests' >&2; exit 1")
        self.tool("needs-restarting", "exit 0")

    def write(self, path, text=""):
        """`path` is as the node sees it."""
        file = self.root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def tool(self, name, script):
        self.write(f"tools/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)

    def prefix(self):
        """For a command in a mount namespace of its own. It loses the right to reboot."""
        return ["sh", "-c", 'mount --no-mtab --all --fstab "$0" && PATH=$1:$PATH && shift && '
                'exec setpriv --bounding-set -sys_boot "$@"', self.root / "fstab", self.tools]
