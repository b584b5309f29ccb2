"""The fleet agent, beside etcd's own lock."""

import json
import queue
import threading
import time
from http.client import HTTPConnection
from statistics import median

from cluster import Cluster, FleetAgent
from harness import BIN, finish, now, until
from relay import Relay
from rows import compare, row, show, whole_process

NODES = 100
HAND_OVERS = 40
SETTLE = 0.05  # between two hand-overs, so that each is timed alone


def our_hand_overs(holder, nodes, name, waiters):
    """Milliseconds from each release until the next waiter has its answer."""
    wire = holder.wire()
    token = wire.call("acquire", name=name, owner="first")["token"]
    line = [nodes[i % len(nodes)].wire() for i in range(waiters)]
    for i, waiter in enumerate(line):
        waiter.send("acquire", name=name, owner=f"w{i}", wait_ms=-1)
        if i <= HAND_OVERS:
            holder.await_waiters(name, i + 1)
    until(lambda: holder.lines("list", name)[0]["waiting"] == waiters)
    time.sleep(3)
    times = []
    for waiter in line[:HAND_OVERS]:
        start = now()
        wire.send("release", name=name, token=token)
        token = waiter.result()["token"]
        times.append((now() - start) * 1000)
        wire.result()
        wire = waiter
        time.sleep(SETTLE)
    for waiter in reversed(line):
        waiter.close()
    until(lambda: holder.call("stats")["waiters"] == 0)
    return times


def etcds_hand_overs(cluster):
    granted = queue.Queue()

    def post(connection, path, body):
        connection.request("POST", f"/v3/{path}", json.dumps(body))
        return json.load(connection.getresponse())

    def take():
        connection = HTTPConnection(cluster.members[0].url.removeprefix("http://"))
        lease = post(connection, "lease/grant", {"TTL": 600})["ID"]
        key = post(connection, "lock/lock", {"name": "cGVlcg==", "lease": lease})["key"]
        granted.put((now(), connection, key))

    for _ in range(NODES + 1):
        threading.Thread(target=take, daemon=True).start()
    until(lambda: len(cluster.keys("peer/")) == NODES + 1)
    time.sleep(3)
    times, (_, connection, key) = [], granted.get()
    for i in range(NODES):
        start = now()
        post(connection, "lock/unlock", {"key": key})
        at, connection, key = granted.get()
        times.append((at - start) * 1000)
        time.sleep(SETTLE if i < HAND_OVERS else 0)
    return times[:HAND_OVERS]


def all_queue(holder, nodes):
    """The same cron line on every node, while a job runs. Returns that job, and the others."""
    job = holder.spawn("run", "x", "--ttl", "10s", "--", "sh", "-c", "echo; cat", stdin=-1)
    job.stdout.readline()
    runs = [node.spawn("run", "x", "--wait", "forever", "--", "true") for node in nodes]
    until(lambda: holder.lines("list", "x")[0]["waiting"] == len(nodes))
    return job, runs


def fleet(box):
    cluster = Cluster(box)
    agent = FleetAgent(box, cluster).start()
    agent.cli("run", "x", "--", "true")
    compare("`run --fleet x -- true`", "ms",
            lambda: whole_process(box, f"{BIN}/nodelock --socket {agent.socket} run x -- true", 40),
            "`etcdctl lock`",
            lambda: whole_process(box, f"etcdctl --endpoints {cluster.urls()} lock y true", 40))

    def calls():
        return cluster.counter("grpc_server_msg_received_total")

    def raft_index():
        return int(cluster.status(cluster.members[0])["raftIndex"])

    nodes = [FleetAgent(box, cluster, f"node{i}").start() for i in range(NODES)]
    time.sleep(5)
    before = calls()
    time.sleep(60)
    row("an idle agent", f"{(calls() - before) / (NODES + 1):.1f} calls a minute")

    before = raft_index()
    job, runs = all_queue(agent, nodes)
    entries, before = raft_index() - before, calls()
    time.sleep(15)
    waiting = (calls() - before) / 15
    kept = "keeps" if job.poll() is None else "LOSES"
    row("100 nodes queue at once", f"{entries} raft entries; the holder of a 10 s TTL {kept} it")
    row("those 100 wait", f"{waiting:.0f} calls/s")
    start = now()
    for run in [job] + runs:
        finish(run)
    row("those 100 run `true` in turn", f"{now() - start:.1f} s")

    ours, theirs = our_hand_overs(agent, nodes, "few", NODES), etcds_hand_overs(cluster)
    row("a hand-over, 100 waiting nodes", show(ours, "ms"), f"`/v3/lock`: {show(theirs, 'ms')}",
        median(ours) / median(theirs))
    many = our_hand_overs(agent, nodes, "many", 10 * NODES)
    row("a hand-over, 1,000 waiters on 100 agents", show(many, "ms"),
        f"with 100: {show([median(ours)], 'ms')}", median(many) / median(ours))

    relays = [Relay(member) for member in cluster.members]
    for node in nodes + [agent]:
        node.urls = ",".join(relay.url for relay in relays)
        node.restart()
    job, runs = all_queue(agent, nodes)
    before = sum(relay.received for relay in relays)
    for run in [job] + runs:
        finish(run)
    sent = (sum(relay.received for relay in relays) - before) / NODES
    row("what etcd sends for one hand-over", f"{sent / 1000:.1f} kB")

    with agent.wire() as wire:
        text = json.dumps({"format": 1, "groups": ["db", "rack1"], "kernel": "6.1.0-28-amd64"})
        wire.many([("post", {"topic": "nodes", "id": f"{i:032}", "text": text,
                             "silent_after_ms": 600_000}) for i in range(1000)])
    command = f"{BIN}/nodelock-reboot --config /dev/null --fleet-socket {agent.socket} status --all"
    assert "1000 nodes: 1000 idle" in box.run(command.split()).out
    row("`status --all`, 1,000 rows", show([whole_process(box, command, 20)], "ms"))
