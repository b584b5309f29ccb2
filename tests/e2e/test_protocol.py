"""The wire, by nodelock-protocol(7) alone."""

import socket
import threading

import msgpack
import pytest

from harness import finish, until


def test_every_method(agent):
    with agent.wire() as wire, agent.wire() as watcher:
        assert wire.call("ping")["protocol"] == 1
        watcher.call("watch", name="x")
        hold = wire.call("acquire", name="x", owner="o", ttl_ms=60_000, reason="why")
        assert hold.keys() >= {"name", "token", "owner", "uid", "mode", "reason", "ttl_ms",
                               "remaining_ms", "acquired_unix_ms", "deadline_unix_ms"}
        assert hold["deadline_unix_ms"] - hold["acquired_unix_ms"] == hold["remaining_ms"] == 60_000
        assert wire.error("acquire", name="x", owner="p")["code"] == "busy"
        renewed = wire.call("renew", name="x", token=hold["token"], ttl_ms=50_000)
        assert renewed["remaining_ms"] == 50_000
        assert wire.call("status", name="x")["holds"][0]["reason"] == "why"
        assert wire.call("list")["cursor"] is None
        assert wire.call("stats")["holds"] == 1
        assert wire.error("wait", name="x", wait_ms=0)["code"] == "busy"
        assert wire.call("release", name="x", owner="o")["remaining_ms"] == 0
        assert wire.call("wait", name="x") == {"name": "x"}
        assert wire.error("resume", name="x", token=1)["code"] == "not_held"
        first = wire.call("history", name="x", limit=1)
        second = wire.call("history", name="x", cursor=first["cursor"])
        assert [e["kind"] for e in first["events"] + second["events"]] == ["acquired", "released"]
        events = [watcher.receive() for _ in range(3)]
    assert [e[:2] for e in events] == [[2, "event"]] * 3
    assert [e[2][0]["kind"] for e in events] == ["acquired", "renewed", "released"]


def test_pipelined_requests_are_answered_in_order_but_for_a_waiter(either):
    either.acquire("busy")
    with either.wire() as wire:
        wire.socket.sendall(b"".join([
            wire.pack("acquire", name="busy", owner="o", wait_ms=-1),
            wire.pack("acquire", name="x", owner="o"), wire.pack("nonsense"),
            wire.pack("release", name="x", owner="o"), wire.pack("ping"),
            wire.pack("status", name="x")]))
        wire.socket.shutdown(socket.SHUT_WR)  # finished writing is not gone
        replies = [wire.receive() for _ in range(5)]
        assert [reply[1] for reply in replies] == [2, 3, 4, 5, 6]
        assert replies[4][2]["cause"] == "released"
        either.cli("release", "busy", "--force")
        assert wire.result()["owner"] == "o"
        assert wire.receive() is None
    either.cli("status", "busy", "--owner", "o")


@pytest.mark.parametrize("change, code", [
    ({"ttl": 5}, "invalid"), ({"ttl_ms": 0}, "invalid"), ({"ttl_ms": -1}, "invalid"),
    ({"ttl_ms": 2**64 - 1}, "invalid"), ({"ttl_ms": 2**63 - 1}, "invalid"),
    ({"ttl_ms": "5"}, "invalid"), ({"ttl_ms": 1.5}, "invalid"), ({"owner": None}, "invalid"),
    ({"name": b"x"}, "invalid"), ({"name": "a\0b"}, "invalid"), ({"wait_ms": -2}, "invalid"),
    ({"mode": "slots"}, "invalid"), ({"mode": "shared", "slots": 2}, "invalid"),
    ({"mode": "both"}, "invalid"), ({"pid": 2**40}, "invalid"), ({"this_boot": 1}, "invalid"),
    ({"ttl_ms": 31 * 86400_000}, "limit"), ({"reason": "r" * 1025}, "limit"),
], ids=lambda value: str(value)[:30])
def test_a_bad_parameter_is_refused_and_the_connection_goes_on(agent, change, code):
    with agent.wire() as wire:
        assert wire.error("acquire", **{"name": "x", "owner": "o", **change})["code"] == code
        assert wire.call("list")["holds"] == []


@pytest.mark.parametrize("data, code, answered_id", [
    (b"GET / HTTP/1.1\r\n\r\n", "protocol", None),
    (b"\xc1", "protocol", None),
    (msgpack.packb([1, "ping", []]), "protocol", None),
    (msgpack.packb([0, -1, "ping", []]), "protocol", None),
    (b"\xdd\xff\xff\xff\xff", "limit", None),
    (b"\xdf\xff\xff\xff\xff", "limit", None),
    (b"\xdb\xff\xff\xff\xff", "limit", None),
    (b"\x91" * 9, "limit", None),
    (msgpack.packb([0, 7, "acquire", [{"reason": "r" * 70_000}]])[:100], "limit", 7),
], ids=range(9))
def test_a_bad_message_is_refused_at_once_and_nothing_is_lost(either, data, code, answered_id):
    token = either.acquire("x")
    with either.wire() as wire:
        wire.socket.sendall(data)
        reply = wire.receive()
        assert (reply[1], reply[2]["code"]) == (answered_id, code)
        assert wire.receive() is None
    either.cli("renew", "x", "--token", token)


def test_a_stock_msgpack_rpc_client_works_though_it_sends_notifications(either):
    script = "import sys, pynvim.msgpack_rpc as rpc; s = rpc.socket_session(sys.argv[1]); " \
             "s.request('acquire', {'name': 'y', 'owner': 'o'}, async_=True); " \
             "print(s.request('acquire', {'name': 'x', 'owner': 'o'})['token'])"
    assert either.box.run(["/usr/bin/python3", "-c", script, either.socket]).out == "1\n"
    assert [hold["name"] for hold in either.lines("list")] == ["x"]


def test_one_byte_at_a_time(either):
    with either.wire() as wire:
        for byte in wire.pack("acquire", name="x", owner="o"):
            wire.socket.send(bytes([byte]))
            either.call("ping")
        assert wire.result()["name"] == "x"


class LossyProxy:
    """Passes requests on, but hangs up in place of the first reply to `method`."""

    def __init__(self, agent, method, meanwhile=lambda: None):
        self.path = agent.folder / "proxy.sock"
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(self.path))
        self.listener.listen()
        self.lost = False
        threading.Thread(target=self.serve, args=(agent, method, meanwhile), daemon=True).start()

    def serve(self, agent, method, meanwhile):
        for _ in range(2):
            with self.listener.accept()[0] as client, agent.wire() as wire:
                while request := client.recv(65536):
                    wire.socket.sendall(request)
                    reply = wire.receive()
                    if not self.lost and msgpack.unpackb(request)[2] == method:
                        self.lost = True
                        meanwhile()
                        break
                    client.sendall(msgpack.packb(reply))


def test_a_lost_grant_is_fetched_again(either):
    proxy = LossyProxy(either, "acquire")
    token = either.acquire("x", "--socket", proxy.path)
    assert proxy.lost and [hold["token"] for hold in either.holds("x")] == [token]


@pytest.mark.parametrize("how", [["--owner", "me"], ["--force"]])
def test_a_resent_release_succeeds_and_spares_the_next_holder(either, how):
    token = either.acquire("x", "--owner", "me")
    proxy = LossyProxy(either, "release", lambda: either.call("acquire", name="x", owner="me"))
    assert either.json("release", "x", *how, "--socket", proxy.path)["token"] == token
    assert proxy.lost and either.holds("x")[0]["token"] > token


def test_a_resent_release_of_a_hold_that_had_expired_is_66(agent):
    token = agent.acquire("x", "--ttl", "1ms")
    agent.cli("wait", "x")
    agent.cli("release", "x", "--token", token, "--socket", LossyProxy(agent, "release").path,
              code=66)


def test_the_request_of_a_client_that_gave_up_is_dropped(agent):
    agent.freeze()
    message = agent.cli("acquire", "x", "--owner", "me", "--agent-timeout", "100ms", code=69).err
    assert "unknown" in message and "owner me" in message
    agent.thaw()
    until(lambda: agent.call("stats")["connections"] == 1)
    assert agent.kinds("x") == []


def test_a_client_waits_for_an_agent_that_is_starting(unstarted):
    client = unstarted.spawn("acquire", "x", "--agent-timeout", "1m")
    unstarted.start()
    assert finish(client).out == "1\n"


def test_only_an_unknown_method_or_parameter_is_too_new(either):
    with either.wire() as wire:
        for method, params, too_new in [("later", {}, True), ("ping", {"later": 1}, True),
                                        ("status", {"name": ""}, None)]:
            wire.send(method, **params)
            assert wire.receive()[2].get("too_new") is too_new
