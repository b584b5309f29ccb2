"""The fleet agent on Kubernetes, beside one swap of a Lease."""

import json
import re
import shutil
import ssl
import time
from http.client import HTTPSConnection
from statistics import median

from fleet import NODES, our_hand_overs
from harness import BIN, now
from kube import Kubernetes, KubernetesAgent
from node import Admin, fleet_node
from orders import speed
from rows import compare, row, show, whole_process

IDLE = 120


def kubernetes(box):
    if not shutil.which("kube-apiserver"):
        return row("on Kubernetes", "run `tests/kubernetes/run bench`")
    server = Kubernetes(box)
    agent = KubernetesAgent(box, server).start()
    connection = HTTPSConnection("127.0.0.1", server.port,
                                 context=ssl.create_default_context(cafile=server.ca))
    server.create("coordination.k8s.io/v1", "Lease", {"name": "peer"})

    def swap():
        path = "/apis/coordination.k8s.io/v1/namespaces/default/leases/peer"
        connection.close()  # the server may have dropped it meanwhile
        lease, times = json.loads(server.get(path)), []
        for _ in range(40):
            lease["spec"]["holderIdentity"] = str(start := now())
            connection.request("PUT", path, json.dumps(lease).encode(), {
                "Authorization": "Bearer secret", "Content-Type": "application/json"})
            lease = json.load(connection.getresponse())
            times.append((now() - start) * 1000)
        return median(times)

    def calls(verb=""):
        counts = re.findall(rf'^apiserver_request_total.*resource="leases".*verb="{verb}.* (\d+)$',
                            server.get("/metrics"), re.MULTILINE)
        return sum(map(int, counts))

    def calls_a_minute():
        before = calls()
        time.sleep(IDLE)
        return (calls() - before) * 60 / IDLE

    compare("`run --fleet x -- true` on Kubernetes", "ms",
            lambda: whole_process(box, f"{BIN}/nodelock --socket {agent.socket} run x -- true", 40),
            "one swap", swap)

    idle = [fleet_node(agent, f"idle{i}", "--accept-requests") for i in range(10)]
    services = []
    for node in idle:
        node.sentinel.unlink()
        services.append(node.serve())
    row("an idle node on Kubernetes, with its coordinator",
        f"{calls_a_minute() / len(idle):.1f} calls a minute")

    for service in services:
        service.kill()
    speed(KubernetesAgent(box, server, "orders").start(), "Kubernetes")

    pages = []
    with agent.wire() as wire:
        for first, last in [(0, 2500), (2500, 10_000)]:
            wire.many([("post", {"topic": "attempts", "id": f"n{i // 100}", "part": f"h/{i % 100}",
                                 "text": '{"format": 1}', "ttl_ms": 3600_000})
                       for i in range(first, last)])
            before = calls("LIST")
            Admin(agent)("history", "--all")
            pages.append(calls("LIST") - before)
    row("pages that `history --all` lists on Kubernetes, for 10,000 attempts", pages[1],
        f"for 2,500: {pages[0]}", pages[1] / pages[0])

    nodes = [agent.neighbour(f"node{i}").start() for i in range(NODES)]
    ours, theirs = our_hand_overs(agent, nodes, "few", NODES), [swap() for _ in range(7)]
    row("a hand-over on Kubernetes, 100 waiting nodes", show(ours, "ms"),
        f"one swap: {show(theirs, 'ms')}", median(ours) / median(theirs))
