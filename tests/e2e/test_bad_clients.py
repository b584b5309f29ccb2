"""Whatever other clients do, a holder keeps its lock, and the agent fits in 256 MB."""

import resource
import select
import socket
import threading
from contextlib import suppress

import pytest

from harness import SANITIZED, finish, until

CONNECTIONS = 4096


@pytest.fixture
def besieged(unstarted):
    """An agent under a memory cap, with a `run` whose renewals must keep succeeding."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if most < 3 * CONNECTIONS:
        pytest.skip("the limit on open files is too low")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    if not SANITIZED:
        unstarted.prefix = ["prlimit", f"--as={256 << 20}"]
    agent = unstarted.start()
    run = agent.spawn("run", "x", "--ttl", "60s" if SANITIZED else "10s", "--",
                      "sh", "-c", "echo; cat", stdin=-1)
    run.stdout.readline()
    agent.observer = agent.wire()
    agent.observer.call("ping")
    yield agent
    assert finish(run, 0).err == ""


def await_renewal(agent):
    def deadline():
        return agent.observer.call("status", name="x")["holds"][0]["deadline_unix_ms"]

    before = deadline()
    until(lambda: deadline() > before)


def stuff(wire, data):
    """Sends for as long as the agent takes it. Returns the number of bytes."""
    wire.socket.setblocking(False)
    sent = 0
    with suppress(BrokenPipeError, ConnectionResetError):
        while sent < 50 << 20 and select.select([], [wire.socket], [], 0.5)[1]:
            sent += wire.socket.send(data[sent % len(data):])
    wire.socket.settimeout(60)
    return sent


def test_a_client_that_never_reads_is_not_read_either(besieged):
    with besieged.wire() as wire:
        request = wire.pack("status", name="x")
        sent = stuff(wire, request * 1000)
        assert sent < 5 << 20
        await_renewal(besieged)
        assert all(wire.result()["name"] == "x" for _ in range(sent // len(request)))


def test_many_that_ask_for_much_and_never_read(besieged):
    besieged.observer.many([("acquire", {"name": "big", "owner": f"o{i}", "mode": "shared",
                                         "reason": "r" * 1024}) for i in range(500)])
    wires = [besieged.wire() for _ in range(20 if SANITIZED else 300)]
    for wire in wires:
        wire.socket.sendall((wire.pack("status", name="big") + wire.pack("list")) * 20)
    await_renewal(besieged)


def test_a_flood(besieged):
    stop = threading.Event()

    def flood():
        with besieged.wire() as wire:
            burst = (wire.pack("acquire", name="f", owner="o")
                     + wire.pack("release", name="f", owner="o")) * 500
            wire.socket.setblocking(False)
            unsent = burst
            while not stop.is_set():
                readable, writable, _ = select.select([wire.socket], [wire.socket], [])
                if readable:
                    wire.socket.recv(1 << 20)
                if writable:
                    unsent = unsent[wire.socket.send(unsent):] or burst

    thread = threading.Thread(target=flood)
    thread.start()
    try:
        await_renewal(besieged)
    finally:
        stop.set()
        thread.join()
    assert besieged.observer.call("stats")["grants"] > 500


@pytest.mark.parametrize("method, params", [("acquire", {"name": "x", "owner": "o"}),
                                            ("history", {})])
def test_a_flood_from_thousands_of_connections_builds_no_backlog(besieged, method, params):
    besieged.observer.many([("acquire", {"name": f"n{i}", "owner": "o"}) for i in range(1000)])
    wires = [besieged.wire() for _ in range(300 if SANITIZED else 3000)]
    until(lambda: besieged.observer.call("stats")["connections"] == len(wires) + 2)
    besieged.freeze()
    for wire in wires:
        wire.socket.sendall(wire.pack(method, **params) * 200)
    besieged.thaw()
    await_renewal(besieged)
    for wire in wires:
        wire.close()


def test_connections_up_to_and_past_the_limit_each_with_half_a_request(besieged):
    wires = [besieged.wire() for _ in range(CONNECTIONS - 2)]
    until(lambda: besieged.observer.call("stats")["connections"] == CONNECTIONS)
    besieged.cli("ping", code=73)
    half = wires[0].pack("acquire", reason="r" * 65_000)[:-1]
    for wire in wires:
        with suppress(BrokenPipeError, ConnectionResetError):
            wire.socket.sendall(half)
    until(lambda: besieged.observer.call("stats")["connections"] < CONNECTIONS / 2)
    await_renewal(besieged)
    for wire in wires:
        wire.close()
    until(lambda: besieged.observer.call("stats")["connections"] == 2)


def test_waiters_on_one_connection_are_bounded(besieged):
    with besieged.wire() as wire:
        for i in range(65):
            wire.send("acquire", name="x", owner=f"o{i}", wait_ms=-1)
        reply = wire.receive()
        assert (reply[1], reply[2]["code"]) == (65, "limit")
    besieged.await_waiters("x", 0)


def test_urgent_data_ends_only_that_connection(besieged):
    with besieged.wire() as wire:
        try:
            wire.socket.send(b"!", socket.MSG_OOB)
        except OSError:
            pytest.skip("this kernel has no urgent data on Unix sockets")
        assert wire.receive() is None
