"""A real etcd on loopback, and fleet agents that use it."""

import json
import os
import random
import re
import socket
import urllib.request
import uuid
from base64 import b64decode, b64encode

import pytest

from harness import Agent, crash, until

# tests/kubernetes/run sets this, to run the fleet's tests on the other store.
ON_KUBERNETES = "NODELOCK_ON_KUBERNETES" in os.environ
DIRECT = urllib.request.ProxyHandler({})


def free_port():
    """From below the range that the kernel hands to clients, so that it stays free."""
    while True:
        port = random.SystemRandom().randrange(15000, 32000)
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) != 0:
                return port


class Member:
    def __init__(self, name, scheme):
        self.name = name
        self.url = f"{scheme}://127.0.0.1:{free_port()}"
        self.peer_url = f"http://127.0.0.1:{free_port()}"
        self.process = None


class Cluster:
    def __init__(self, box, size=3, flags=(), tls=None, name="etcd"):
        if ON_KUBERNETES and size > 1:
            pytest.skip("this test is about etcd itself")
        self.box, self.flags = box, flags
        self.opener = urllib.request.build_opener(DIRECT, urllib.request.HTTPSHandler(context=tls))
        self.members = [Member(f"{name}{i}", "https" if tls else "http") for i in range(size)]
        for member in self.members:
            self.start(member)
        self.leader()

    def start(self, member, *flags):
        with open(self.box.folder / f"{member.name}.log", "a") as log:
            member.process = self.box.start([
                "etcd", "--name", member.name, "--data-dir", member.name,
                "--listen-client-urls", member.url, "--advertise-client-urls", member.url,
                "--listen-peer-urls", member.peer_url,
                "--initial-advertise-peer-urls", member.peer_url, "--initial-cluster",
                ",".join(f"{m.name}={m.peer_url}" for m in self.members), *self.flags, *flags],
                stdout=log, stderr=log)

    def kill(self, member):
        crash(member.process)

    def urls(self):
        return ",".join(member.url for member in self.members)

    def post(self, path, body, member=None):
        url = f"{(member or self.members[0]).url}/v3/{path}"
        with self.opener.open(url, json.dumps(body).encode(), timeout=5) as answer:
            return json.load(answer)

    def status(self, member):
        try:
            return self.post("maintenance/status", {}, member)
        except OSError:
            return {}

    def leader(self):
        def leads(member):
            status = self.status(member)
            return status and status.get("leader") == status["header"]["member_id"]

        return until(lambda: next(filter(leads, self.members), None))

    def put(self, key, value):
        self.post("kv/put", {"key": b64encode(key.encode()).decode(),
                             "value": b64encode(value.encode()).decode()})

    def counter(self, name, **labels):
        """The sum of one of etcd's metrics, over its members."""
        wanted = "".join(f'(?=.*{key}="{value}")' for key, value in labels.items())
        texts = (self.opener.open(f"{member.url}/metrics").read().decode()
                 for member in self.members)
        return sum(float(value) for text in texts
                   for value in re.findall(rf"^{name}{wanted}\S* (\S+)", text, re.MULTILINE))

    def entries(self, prefix):
        span = {"key": b64encode(prefix.encode()).decode(),
                "range_end": b64encode(prefix.encode() + b"\xff").decode()}
        return self.post("kv/range", span).get("kvs", [])

    def keys(self, prefix):
        return [b64decode(entry["key"]).decode() for entry in self.entries(prefix)]

    def last_change(self, prefix):
        return max(int(entry["mod_revision"]) for entry in self.entries(prefix))


class FleetAgent(Agent):
    fleet = True
    shortest_ttl = "10s"

    def __init__(self, box, cluster, name="fleet", prefix=None):
        super().__init__(box, name)
        self.cluster, self.node = cluster, name
        self.urls = cluster.urls()
        self.key_prefix = prefix or "/nodelock/"

    @classmethod
    def apart(cls, box, cluster):
        """With keys of its own, in a cluster that other tests use too."""
        return cls(box, cluster, prefix=f"/{uuid.uuid4()}/")

    def neighbour(self, name):
        return FleetAgent(self.box, self.cluster, name, self.key_prefix)

    def command(self):
        return [*self.prefix, self.agent_bin / "nodelock-fleetd", "--socket", self.socket,
                "--etcd", self.urls, *(["--node", self.node] if self.node else []),
                "--prefix", self.key_prefix, "--socket-mode", "0666", "--config", "/dev/null",
                *self.flags]
