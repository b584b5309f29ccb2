"""A node for nodelock-reboot, with a stub reboot command and boots that are only a new id."""

import json
import os
from datetime import datetime, timezone

from harness import BIN, Agent, finish, in_boot, until
from host import Host


class Node:
    bin = BIN

    def __init__(self, agent, name="node"):
        self.agent, self.box = agent, agent.box
        self.folder = agent.folder / name
        self.folder.mkdir()
        (self.folder / "hooks").mkdir()
        self.host = Host(self.folder)
        self.sentinel = self.folder / "reboot-required"
        self.trail_file = self.folder / "trail"
        self.trail_file.touch()
        self.boots = 0
        self.flags = []
        self.config = "/dev/null"
        self.env = {"DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={self.folder}/no-bus"}

    def spawn(self, *words, prefix=()):
        return self.box.start([
            *in_boot(self.folder, f"boot{self.boots}"), *self.host.prefix(), *prefix,
            self.bin / "nodelock-reboot",
            "--config", self.config, "--socket", self.agent.socket, "--state-dir", "state",
            "--hooks-dir", "hooks", "--reboot-sentinel", self.sentinel,
            "--reboot-command", "echo reboot >>trail", *self.flags, *words],
            self.env, cwd=self.folder)

    def run(self, *words, code=0, **options):
        return finish(self.spawn(*words, **options), code)

    def once(self, *words, code=0):
        return self.run("--once", *words, code=code).err

    def status(self, *words, code=0):
        return self.json("status", *words, code=code)

    def json(self, *words, code=0):
        return json.loads(self.run(*words, "--json", code=code).out)

    def serve(self, *words):
        """Starts the service, and waits until its first pass has logged something."""
        service = self.spawn(*words)
        assert "checking every" in service.stderr.readline()
        service.stderr.readline()
        return service

    def configure(self, text):
        (self.folder / "draft").write_text(text)
        os.utime(self.folder / "draft", (0, 0))  # or a coordinator waits for it to stand still
        self.config = (self.folder / "draft").replace(self.folder / "reboot.conf")

    def end_hold(self):
        """Lets the node's hold run out now."""
        [hold] = self.agent.holds("reboot")
        self.agent.cli("renew", "reboot", "--token", hold["token"], "--ttl", "1ms")
        self.agent.cli("wait", "reboot", code=None)

    def hook(self, stage, name, script=""):
        path = self.folder / f"hooks/{stage}.d/{name}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\necho {name} >>trail\n{script}\n")
        path.chmod(0o755)
        return path

    def action(self, name, script=""):
        path = self.folder / f"hooks/actions/{name}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\necho {name} >>trail\n{script}\n")
        path.chmod(0o755)

    def trail(self):
        return self.trail_file.read_text().split()

    def boot(self):
        self.boots += 1
        self.sentinel.unlink(missing_ok=True)


def closed_window():
    hour = (datetime.now(timezone.utc).hour + 6) % 24
    return ["--window", f"{hour:02}:00-{hour:02}:30"]


def fleet_node(fleet, name, *flags):
    """A node with both agents, which needs a reboot."""
    node = Node(Agent(fleet.box, f"{name}-local").start(), name)
    node.fleet = fleet.neighbour(name).start()
    node.flags = ["--fleet", "--fleet-socket", node.fleet.socket, "--group", "web", *flags]
    node.sentinel.touch()
    return node


def idle_node(fleet, name, *flags):
    node = fleet_node(fleet, name, "--accept-requests", *flags)
    node.sentinel.unlink()
    node.action("restart")
    node.once()
    return node


def fall_silent(fleet, admin, name, *groups):
    """Leaves the row of a node that has been powered off."""
    row = json.dumps({"format": 1, "node": name, "groups": groups, "state": "idle",
                      "since_unix_us": 10**15})
    fleet.call("post", topic="nodes", id=name, text=row, silent_after_ms=2000)
    until(lambda: admin.row(name)["state"] == "lost")


class Admin:
    """nodelock-reboot on a machine that has only a fleet agent."""

    def __init__(self, fleet):
        self.fleet = fleet

    def spawn(self, *words, prefix=()):
        return self.fleet.box.start([
            *prefix, BIN / "nodelock-reboot", "--config", "/dev/null", "--state-dir", "/no/state",
            "--fleet-socket", self.fleet.socket, *words])

    def __call__(self, *words, code=0, prefix=()):
        return finish(self.spawn(*words, prefix=prefix), code)

    def row(self, node):
        rows = self.lines("status", "--all", code=None)
        return next((row for row in rows if row.get("node") == node),
                    {"state": None, "cause": None})

    def lines(self, *words, code=0):
        return [json.loads(line) for line in self(*words, "--json", code=code).out.splitlines()]

    def states(self, code=None):
        return {row["node"]: row["state"] for row in self.lines("status", "--all", code=code)}
