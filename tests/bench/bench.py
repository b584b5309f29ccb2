"""The benchmark. README.md, beside it, has the method and the current figures."""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles

from cluster import Cluster, FleetAgent
from harness import BIN, Agent, Sandbox, now, proc_field, until

ROUNDS = 7
MANY = 100_000


def show(values, unit):
    digits = 0 if median(values) >= 100 else 2
    low, middle, high = (f"{v:,.{digits}f}" for v in (min(values), median(values), max(values)))
    return f"{middle} {unit}" + (f" ({low} to {high})" if len(values) > 1 else "")


def row(work, ours, peer="", ratio=None, target=""):
    print(f"| {work} | {ours} | {peer} | {'' if ratio is None else f'{ratio:.2f}'} | {target} |",
          flush=True)


def alternate(*measures):
    """A list of results for each measure. They take turns, so that drift hits all alike."""
    return list(zip(*([measure() for measure in measures] for _ in range(ROUNDS))))


def compare(work, unit, ours, peer_name, peer, target):
    mine, theirs = alternate(ours, peer)
    row(work, show(mine, unit), f"{peer_name}: {show(theirs, unit)}",
        median(mine) / median(theirs), target)


def load(box, socket, *words):
    return float(box.run(["nodelock-load", socket, *words]).out)


def whole_process(box, command, runs):
    """The median in milliseconds."""
    report = box.folder / "hyperfine.json"
    box.run(["hyperfine", "-N", "--warmup", "10", "--runs", runs, "--export-json", report, command])
    return json.loads(report.read_text())["results"][0]["median"] * 1000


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
    ours, flock, commit = alternate(lambda: whole_process(box, run, 200),
                                    lambda: whole_process(box, "flock f true", 200),
                                    lambda: load(box, agent.socket, "acquire") / 1000)
    row("`run x -- true`", show(ours, "ms"), f"`flock f true`: {show(flock, 'ms')}",
        median(ours) / median(flock), "try for ≤ 1.5")
    allowed = 1.5 * median(flock) + 2 * median(commit)
    row("the same", show([median(ours)], "ms"), f"1.5 × flock + 2 commits: {allowed:.2f} ms",
        median(ours) / allowed, "≤ 1")


def requests(box):
    agent = Agent(box).start()
    redis = start_redis(box)[1]
    for work, name, peer, target in [("cycle", "durable acquires and releases", "Redis", "≥ 1"),
                                     ("status", "`status`", "Redis `PTTL`", "≥ 0.9")]:
        for clients in [1, 64]:
            words = [work, "--clients", clients]
            compare(f"{name}, {clients} client{'s' * (clients > 1)}", "/s",
                    lambda: load(box, agent.socket, *words), peer,
                    lambda: load(box, redis, *words, "--redis"), target)
    compare("hand-over", "µs", lambda: load(box, agent.socket, "handover"),
            "uncontended acquire", lambda: load(box, agent.socket, "acquire"), "≤ 1.5")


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
        ours / theirs, "≤ 0.6")
    row("idle, wake-ups in 5 s", wakes, target="0")


def growth(box):
    few, many = filled(box, "few", 100), filled(box, "many", MANY)
    size = proc_field(many.process.pid, "VmRSS") - proc_field(few.process.pid, "VmRSS")
    row("memory for a hold, of 100,000", f"{size * 1024 / MANY:.0f} bytes", target="< 600")
    compare("acquire with 100,000 holds", "µs", lambda: load(box, many.socket, "acquire"),
            "with 100", lambda: load(box, few.socket, "acquire"), "≤ 1.5")

    def start_up():
        many.kill()
        start = now()
        many.start()
        return (now() - start) * 1000

    row("start after a crash, 100,000 holds", show(alternate(start_up)[0], "ms"), target="< 500")


def expiry(box):
    agent = filled(box, "agent", MANY)
    wire = agent.wire()
    late = []
    for _ in range(500):
        deadline = wire.call("acquire", name="x", owner="o", ttl_ms=10)["deadline_unix_ms"]
        wire.call("wait", name="x")
        late.append(time.time() * 1000 - deadline)
    row("lateness of expiry, 100,000 holds",
        f"p50 {median(late):.2f} ms, p99 {quantiles(late, n=100)[98]:.2f} ms", target="p99 < 5")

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
        f"{shown} shown as held after it; slowest other request {max(delays):.1f} ms",
        target="0; ≤ 50 ms")


def fleet(box):
    cluster = Cluster(box)
    agent = FleetAgent(box, cluster).start()
    agent.cli("run", "x", "--", "true")

    def activity(seconds):
        before = cluster.activity()
        time.sleep(seconds)
        calls, writes, cpu = ((b - a) / seconds for a, b in zip(before, cluster.activity()))
        return f"{calls:.0f} messages/s, {writes:.1f} writes/s, {cpu * 100:.1f}% of a core"

    quiet = activity(10)
    compare("`run --fleet x -- true`", "ms",
            lambda: whole_process(box, f"{BIN}/nodelock --socket {agent.socket} run x -- true", 40),
            "`etcdctl lock`",
            lambda: whole_process(box, f"etcdctl --endpoints {cluster.urls()} lock y true", 40),
            "≤ 0.5")
    agent.acquire("x")
    nodes = [FleetAgent(box, cluster, f"node{i}").start() for i in range(100)]
    waiters = [node.spawn("run", "x", "--wait", "forever", "--", "true") for node in nodes]
    agent.await_waiters("x", 100)
    time.sleep(10)
    row("etcd (3 members) with 100 waiting nodes", activity(20), f"one idle node: {quiet}")
    start = now()
    agent.cli("release", "x", "--force")
    assert [waiter.wait() for waiter in waiters] == [0] * 100
    row("those 100 take the lock in turn", f"{now() - start:.1f} s")


def main():
    print("| work | nodelock | compared with | ratio | target |\n|---|---|---|---|---|")
    for section in [process, requests, expiry, idle, growth, fleet]:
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
