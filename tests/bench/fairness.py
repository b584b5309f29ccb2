"""Root's slowest renewal, while an ordinary user does the worst that the limits allow."""

import multiprocessing
import os
import resource
import time
from contextlib import suppress

from harness import Agent, now
from rows import row

NOBODY = 65534
SECONDS = 4


def shared(name, count, **more):
    return [("acquire", {"name": name, "owner": f"{i:0{250 if 'reason' in more else 1}}", **more})
            for i in range(count)]


def flood(wires, calls):
    """Every connection pipelines the calls, again and again."""
    packed = b"".join(wires[0].pack(method, **params) for method, params in calls)
    end = now() + SECONDS
    while now() < end:
        for wire in wires:
            with suppress(OSError):  # the agent cuts off those with the largest buffers
                wire.socket.sendall(packed)
        for wire in wires:
            for _ in calls:
                if wire.receive() is None:
                    break


def park(connect, calls):
    wires = []
    for start in range(0, len(calls), 64):
        wires.append(wire := connect())
        wire.socket.sendall(b"".join(wire.pack(m, **p) for m, p in calls[start:start + 64]))
    return wires


def crowded_slots(connect, agent):
    calls = shared("x", 8000, slots=4000, wait_ms=-1)
    connect().many(calls[:4000])
    waiters = park(connect, calls[4000:])
    flood([connect()], [("renew", {"name": "x", "token": 100 + i}) for i in range(64)])
    return waiters


def unknown_tokens(connect, agent):
    hold = {"name": "x", "owner": "o"}
    connect().many([("acquire", hold), ("release", hold)] * 45_000)
    flood([connect() for _ in range(48)],
          [("release", {"name": "x", "token": 10**9 + i}) for i in range(64)])


def large_answers(connect, agent):
    for name in "wxyz":
        connect().many(shared(name, 8000, mode="shared", reason="r" * 1024))
    flood([connect() for _ in range(60)],
          [("status", {"name": "x"}), ("list", {}), ("history", {}), ("stats", {})])


def watchers(connect, agent):
    wires = [connect() for _ in range(3000)]
    for wire in wires:
        wire.call("watch")
    hold = {"name": "x", "owner": "o"}
    flood([connect()], [("acquire", hold), ("release", hold)] * 32)


def all_at_once(connect, agent):
    """7,000 large grants, 25,000 waiters that leave, and 100,000 holds whose process ends."""
    wire = connect()
    for name in "abcde":
        wire.call("acquire", name=name, owner="o")
    granted = park(connect, shared("a", 7000, mode="shared", wait_ms=-1, reason="r" * 1024))
    leaving = park(connect, [call for name in "bcde" for call in shared(name, 5500, wait_ms=-1)])
    sleeper = agent.box.start(["sleep", "600"])
    for i in range(12):
        wire.many(shared(f"bound{i}", 8400, mode="shared", pid=sleeper.pid))
    wire.call("release", name="a", owner="o")
    sleeper.kill()
    for each in leaving:
        each.close()
    wire.many([("wait", {"name": f"bound{i}"}) for i in range(12)])
    return granted


def one_lock_lapses(connect, agent):
    wire = connect()
    sleeper = agent.box.start(["sleep", "600"])
    wire.many(shared("x", 9000, mode="shared", reason="r" * 1024, pid=sleeper.pid))
    sleeper.kill()
    wire.call("wait", name="x")


def connections(connect, agent):
    end = now() + SECONDS
    while now() < end:
        with suppress(OSError):
            for wire in [connect() for _ in range(3000)]:
                wire.send("acquire", name=f"c{id(wire)}", owner="o", ttl_ms=1)


def renew_until(agent, token, stop, slowest):
    with agent.wire() as wire:
        while not stop.is_set():
            start = now()
            wire.call("renew", name="root", token=token)
            slowest.value = max(slowest.value, now() - start)
            time.sleep(0.002)


def fairness(box):
    if os.geteuid() != 0:
        return row("root's slowest renewal", "not measured: acting as two users takes root")
    box.folder.chmod(0o755)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    for work, greed in [("4,000 holders and 4,000 waiters, pipelined renewals", crowded_slots),
                        ("45,000 ended holds, unknown tokens", unknown_tokens),
                        ("32,000 large holds, `status`, `list` and `history`", large_answers),
                        ("3,000 watchers", watchers),
                        ("grants, departures and 100,000 endings at once", all_at_once),
                        ("9,000 large holds of one lock end at once", one_lock_lapses),
                        ("connections, 3,000 at a time", connections)]:
        agent = Agent(box, greed.__name__).start()
        stop, slowest = multiprocessing.Event(), multiprocessing.Value("d", 0)
        root = multiprocessing.Process(target=renew_until,
                                       args=(agent, agent.acquire("root"), stop, slowest))
        root.start()
        greed(lambda: agent.wire(NOBODY), agent)
        stop.set()
        root.join()
        assert root.exitcode == 0
        agent.kill()
        row(f"root's slowest renewal: {work}", f"{slowest.value * 1000:.0f} ms")
