"""What a roll-out among 1,000 rows costs etcd."""

import json
import os
import time

from cluster import Cluster, FleetAgent
from harness import until
from node import Admin, fleet_node
from rows import row

ROWS = 1000
REAL = 20
SLOTS = 10
WATCHED = 120


def rollout(box):
    cluster = Cluster(box)
    agent = FleetAgent(box, cluster).start()
    first_need = int(time.time()) - 2 * ROWS

    def load():
        return (cluster.counter("grpc_server_msg_received_total"),
                cluster.counter("etcd_network_client_grpc_sent_bytes_total"))

    def waiting_row(i):
        return json.dumps({"format": 1, "node": f"stub{i}", "groups": ["web"], "state": "deferred",
                           "cause": "slot", "detail": "web is held by a, b and c " + "." * 256,
                           "abilities": {"handle": str(i)}, "turn_unix_us": 0,
                           "needed_since_unix_us": (first_need + i) * 10**6})

    with agent.wire() as wire:
        wire.many([("post", {"topic": "nodes", "id": f"{i:032}", "text": waiting_row(i),
                             "silent_after_ms": 3600_000})
                   for i in range(ROWS) if i % (ROWS // REAL) != 0])
    tokens = [agent.acquire("reboot/web", "--slots", SLOTS, "--owner", i) for i in range(SLOTS)]
    nodes = [fleet_node(agent, f"node{i}", "--concurrency", SLOTS) for i in range(REAL)]
    for i, node in enumerate(nodes):
        os.utime(node.sentinel, (0, first_need + i * ROWS // REAL))
        node.spawn()
    until(lambda: list(Admin(agent).states().values()).count("deferred") == ROWS)
    time.sleep(10)

    before = load()
    time.sleep(WATCHED)
    calls, sent = ((after - earlier) / WATCHED / REAL for after, earlier in zip(load(), before))
    row("a node that waits in a roll-out among 1,000 rows",
        f"{calls:.1f} calls/s, {sent / 1000:.1f} kB/s")

    before, began = load(), time.time()
    agent.cli("release", "reboot/web", "--token", tokens[0])
    until(nodes[0].trail)
    others = sent * REAL * (time.time() - began)
    row("that node's turn, up to its reboot command",
        f"{(load()[1] - before[1] - others) / 10**6:.1f} MB")
