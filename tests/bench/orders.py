"""How quickly a fleet obeys, and what its nodes read while they wait. It runs on either store."""

import json
import time

from cluster import Cluster, FleetAgent
from harness import now, until
from node import Admin, fleet_node, idle_node
from rows import alternate, compare, row, show

WATCHED = 120
PLAY = [{"hosts": "all", "serial": 1, "gather_facts": False, "connection": "local",
         "vars": {"ansible_python_interpreter": "/usr/bin/python3"},
         "tasks": [{"command": "true"}] * 3}]


def speed(agent, store):
    box, admin = agent.box, Admin(agent)
    nodes = [idle_node(agent, "canary", "--limit", "canary:1")]
    nodes += [idle_node(agent, f"web{i}", "--after", "canary") for i in range(7)]
    for node in nodes:
        node.hook("pre-reboot", "drain")
        node.hook("healthy", "undrain")
    services = [node.serve("--health-check", "true") for node in nodes]
    until(lambda: set(admin.states().values()) == {"idle"})
    (box.folder / "play.json").write_text(json.dumps(PLAY))

    def timed(work):
        time.sleep(10)
        start = now()
        work()
        return now() - start

    def order():
        before = len(nodes[0].trail())
        admin("request", "--node", "canary", "--now", "--action", "restart")
        while len(nodes[0].trail()) == before:
            time.sleep(0.002)

    hosts = ",".join(node.folder.name for node in nodes)
    compare(f"an action on eight nodes behind one canary, on {store}", "s",
            lambda: timed(lambda: admin("request", "--all", "--now", "--action", "restart",
                                        "--wait", "10m")),
            "Ansible", lambda: timed(lambda: box.run(["ansible-playbook", "-i", hosts, "play.json"],
                                                     env={"HOME": str(box.folder)})), rounds=3)
    times, = alternate(lambda: timed(order) * 1000, rounds=3)
    row(f"from an order until the node's first hook, on {store}", show(times, "ms"))
    for service in services:
        service.kill()


def post_stubs(agent, count):
    def text(i):
        return json.dumps({"format": 1, "node": f"stub{i}", "groups": ["other"], "state": "idle",
                           "abilities": {"handle": f"{i:012}", "accepts_requests": True}})

    with agent.wire() as wire:
        wire.many([("post", {"topic": "nodes", "id": f"{i:032}", "text": text(i),
                             "silent_after_ms": 3600_000}) for i in range(count)])


def begin_to_wait(box, rows, waits):
    """Returns the store of a fleet whose only running node is idle, or waits for a canary."""
    cluster = Cluster(box, 1, name=f"etcd{rows}{waits}")
    agent = FleetAgent(box, cluster, f"admin{rows}{waits}").start()
    admin = Admin(agent)
    post_stubs(agent, rows)
    if waits:
        canary = fleet_node(agent, f"canary{rows}", "--limit", "canary:1", "--blocker", "false")
        canary.once(code=75)
        canary.fleet.stop()
        fleet_node(agent, f"waits{rows}", "--after", "canary").serve()
    else:
        for i in range(5):
            admin("request", "--in", "other", "--older-than", f"{i}s", "--reason", f"fix {i}")
        idle_node(agent, f"idle{rows}").serve()
    agent.stop()
    return cluster


def orders(box):
    speed(FleetAgent(box, Cluster(box)).start(), "etcd")
    fleets = {(rows, waits): begin_to_wait(box, rows, waits)
              for waits in [True, False] for rows in [100, 1000]}

    def load():
        return [(each.counter("grpc_server_msg_received_total"),
                 each.counter("etcd_network_client_grpc_sent_bytes_total"))
                for each in fleets.values()]

    time.sleep(10)
    before = load()
    time.sleep(WATCHED)
    for (rows, waits), earlier, later in zip(fleets, before, load()):
        calls, sent = ((after - at_first) / WATCHED for after, at_first in zip(later, earlier))
        node = "a node that waits for a canary" if waits else "an idle node beside five requests"
        row(f"{node}, among {rows:,} rows", f"{calls * 60:.1f} calls a minute, {sent:.0f} B/s")
