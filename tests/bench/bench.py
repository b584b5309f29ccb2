"""The benchmark. README.md, beside it, has the method and the current figures."""

import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles

from cluster import Cluster
from fairness import fairness
from fleet import fleet
from harness import BIN, Agent, Sandbox, now, proc_field, until
from kubernetes import kubernetes
from orders import orders
from rollout import rollout
from rows import alternate, compare, load, row, show, whole_process

MANY = 100_000


def start_redis(box):
    socket = box.folder / "redis.sock"
    process = box.start(["redis-server", "--port", "0", "--unixsocket", socket, "--dir", box.folder,
                         "--appendonly", "yes", "--appendfsync", "always", "--save", "",
                         "--logfile", "redis.log"])
    until(lambda: box.run(["redis-cli", "-s", socket, "ping"], None).out == "PONG\n")
    return process, socket


def filled(box, name, holds):
    agent = Agent(box, name).start()
    load(box, agent.socket, "fill", "--clients", "50", "--requests", holds)
    return agent


def process(box):
    agent = Agent(box).start()
    run = f"{BIN}/nodelock --socket {agent.socket} run x -- true"
    load(box, agent.socket, "cycle")
    compare("`run x -- true`", "ms", lambda: whole_process(box, run, 200),
            "`flock f true`", lambda: whole_process(box, "flock f true", 200))


def requests(box):
    agent = Agent(box).start()
    redis = start_redis(box)[1]
    for work, name, peer in [("cycle", "durable acquires and releases", "Redis"),
                             ("status", "`status`", "Redis `PTTL`")]:
        for clients in [1, 64]:
            # A VM's speed changes from second to second, so the rounds are many and short.
            words = [work, "--clients", clients, "--duration", "150ms"]
            compare(f"{name}, {clients} client{'s' * (clients > 1)}", "/s",
                    lambda: load(box, agent.socket, *words), peer,
                    lambda: load(box, redis, *words, "--redis"), rounds=101)
    compare("hand-over", "µs", lambda: load(box, agent.socket, "handover"),
            "uncontended acquire", lambda: load(box, agent.socket, "acquire"))


def idle(box):
    agent = Agent(box).start()
    redis = start_redis(box)[0]
    etcd = Cluster(box, 1).members[0].process
    agent.cli("run", "x", "--", "true")
    time.sleep(1)
    wakes = proc_field(agent.process.pid, "voluntary_ctxt_switches")
    time.sleep(5)
    wakes = proc_field(agent.process.pid, "voluntary_ctxt_switches") - wakes
    ours, theirs, etcds = (proc_field(p.pid, "VmRSS") / 1024 for p in (agent.process, redis, etcd))
    row("idle, resident", f"{ours:.1f} MB", f"Redis: {theirs:.1f} MB; etcd: {etcds:.1f} MB",
        ours / theirs)
    row("idle, wake-ups in 5 s", wakes)


def growth(box):
    few, many = filled(box, "few", 100), filled(box, "many", MANY)
    size = proc_field(many.process.pid, "VmRSS") - proc_field(few.process.pid, "VmRSS")
    row("memory for a hold, of 100,000", f"{size * 1024 / MANY:.0f} bytes")
    compare("acquire with 100,000 holds", "µs", lambda: load(box, many.socket, "acquire"),
            "with 100", lambda: load(box, few.socket, "acquire"))

    def start_up():
        many.kill()
        start = now()
        many.start()
        return (now() - start) * 1000

    row("start after a crash, 100,000 holds", show(alternate(start_up)[0], "ms"))


def expiry(box):
    agent = filled(box, "agent", MANY)
    wire = agent.wire()
    late = []
    for _ in range(500):
        deadline = wire.call("acquire", name="x", owner="o", ttl_ms=10)["deadline_unix_ms"]
        wire.call("wait", name="x")
        late.append(time.time() * 1000 - deadline)
    row("lateness of expiry, 100,000 holds",
        f"p50 {median(late):.2f} ms, p99 {quantiles(late, n=100)[98]:.2f} ms")

    agent.restart("--max-ttl", "3s")  # which gives every hold the very same deadline
    wire = agent.wire()
    last = wire.call("list", prefix="lock/f")["holds"][-1]
    deadline = now() + last["remaining_ms"] / 1000 + 0.001
    delays, shown = [], 0
    while now() < deadline + 4:
        asked = now()
        wire.call("acquire", name=f"probe{len(delays)}", owner="o", ttl_ms=1)
        delays.append((now() - asked) * 1000)
        if asked > deadline:
            shown += len(wire.call("list", prefix=f"lock/{-len(delays) % 4096:03x}")["holds"])
    assert wire.call("stats")["expiries"] >= MANY
    row("100,000 holds with one deadline",
        f"{shown} shown as held after it; slowest other request {max(delays):.1f} ms")


def main():
    print("| work | nodelock | compared with | ratio |\n|---|---|---|---|")
    for section in [process, requests, expiry, idle, growth, fairness, fleet, rollout, orders,
                    kubernetes]:
        if sys.argv[1:] and section.__name__ not in sys.argv[1:]:
            continue
        box = Sandbox(Path(tempfile.mkdtemp(prefix="nodelock.")))
        try:
            section(box)
        finally:
            box.close()
            shutil.rmtree(box.folder)


if __name__ == "__main__":
    main()
