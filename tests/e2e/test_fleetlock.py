"""nodelock-fleetlock, asked with curl as Zincati asks."""

import json
import socket
from contextlib import suppress
from datetime import datetime, timedelta, timezone

import pytest

from cluster import free_port
from harness import finish, needs_namespaces, until
from node import fall_silent, fleet_node
from relay import through_relays

HEADER = "fleet-lock-protocol: true"


class Server:
    def __init__(self, fleet, *flags, prefix=()):
        self.box, self.port = fleet.box, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = self.box.start([
            *(word.format(port=self.port) for word in prefix), "nodelock-fleetlock",
            "--config", "/dev/null", "--listen", f"127.0.0.1:{self.port}",
            "--fleet-socket", fleet.socket, *flags])
        assert "ready on" in (line := self.process.stderr.readline()) or "Listening" in line

    def curl(self, path, body, *options):
        out = self.box.run(["curl", "-s", "--noproxy", "*", "-H", "Content-Type:", "-H", "Expect:",
                            "-w", "%{http_code}", "--data-binary", "@-", *options,
                            self.url + path], None, input=body).out
        answer = json.loads(out[:-3] or "{}")
        assert out[-3:] in ("200", "000") or (answer["kind"] and answer["value"])
        return int(out[-3:]), answer.get("kind")

    def ask(self, path, node, group="default", options=()):
        body = json.dumps({"client_params": {"id": node, "group": group}})
        status, kind = self.curl(f"/v1/{path}", body, "-H", HEADER, *options)
        assert (status == 200) == (kind is None) and not 200 < status < 400
        return kind or "ok"

    def take(self, *who):
        return self.ask("pre-reboot", *who)

    def free(self, *who):
        return self.ask("steady-state", *who)


def test_zincatis_sequence_through_two_servers(fleet, admin):
    first, second = Server(fleet), Server(fleet.neighbour("other").start())
    assert [first.free("a"), first.free("A"), first.take("a")] == ["ok"] * 3
    [hold] = fleet.holds("reboot/default")
    assert [second.take("a"), second.take("A"), second.free("A")] == ["ok", "busy", "ok"]
    assert [(h["token"], h["deadline_unix_ms"]) for h in fleet.holds("reboot/default")] \
        == [(hold["token"], hold["deadline_unix_ms"])]
    assert admin.states(75) == {"A": "idle", "a": "rebooting"}
    assert [second.free("a"), first.free("a"), first.take("A")] == ["ok"] * 3
    assert [(line["node"], line["outcome"]) for line in admin.lines("history", "--all")] \
        == [("a", "rebooted")]
    first.process.terminate()
    finish(first.process)


def test_one_node_that_asks_two_servers_at_once_gets_one_slot(fleet):
    servers = [Server(agent, "--limit", "w:9") for agent in [fleet, fleet.neighbour("b").start()]]
    body = json.dumps({"client_params": {"id": "a", "group": "w"}})
    for asker in [fleet.box.start(["curl", "-sf", "--noproxy", "*", "-H", HEADER, "-d", body,
                                   f"{server.url}/v1/pre-reboot"]) for server in servers * 5]:
        finish(asker)
    assert len(fleet.holds("reboot/w")) == 1


@needs_namespaces
def test_one_limit_covers_both_kinds_of_node(fleet):
    server = Server(fleet, "--limit", "web:1", "--lock-release-delay", "1h")
    node = fleet_node(fleet, "node")
    node.once()
    assert [server.take("node", "web"), server.free("node", "web")] == ["busy", "ok"]
    node.boot()
    node.once()
    fleet.neighbour("lookalike").start().acquire("reboot/web", "--slots", "1", "--owner",
                                                 "fleetlock")
    assert [server.free("lookalike", "web"), server.take("lookalike", "web")] == ["ok", "busy"]
    fleet.cli("release", "reboot/web", "--force")
    assert [server.take("a", "web"), server.free("a", "web")] == ["ok"] * 2
    node.run("request", "--now")
    assert "node a" in node.once("--lock-wait", "0", code=75)


def test_a_pause_a_halt_and_an_outage_each_have_their_kind(fleet, admin):
    server = Server(fleet, "--lock-ttl", "10s", "--on-expiry", "halt")
    admin("pause", "1h", "--all")
    assert [server.take("a"), server.free("b")] == ["paused", "ok"]
    admin("unpause", "--all")
    assert server.take("a") == "ok"
    fleet.cli("wait", "reboot/default", code=81)
    assert admin.states(81)["a"] == "lost"
    assert [server.take("b"), server.free("a")] == ["halted", "ok"]
    admin("resume", "--all")
    assert server.take("b") == "ok"
    fleet.urls = "http://127.0.0.1:1"
    fleet.restart()
    assert [server.take("b"), server.free("b")] == ["unavailable"] * 2


def test_bad_requests_are_refused_and_touch_nothing(fleet):
    server = Server(fleet)
    good = '{"client_params": {"id": "a", "group": "default"}}'
    assert server.curl("/v1/pre-reboot", good)[0] == 400
    for path, body, options, status in [
            ("/", good, [], 404), ("/v1/pre-reboot", good, ["-X", "PUT"], 405),
            ("/v1/pre-reboot", good + " " * 5000, [], 413), ("/v1/pre-reboot", "[" * 4000, [], 400),
            ("/v1/pre-reboot", good[:-1] + ', "x": ' + "[" * 20 + "]" * 20 + "}", [], 400),
            ("/v1/pre-reboot", good + " " * 99999, ["-H", "Transfer-Encoding: chunked"], 0),
            ("/v1/pre-reboot", '{"client_params": 7}', [], 400), ("/v1/steady-state", "", [], 400)]:
        assert server.curl(path, body, "-H", HEADER, *options)[0] == status
    for node, group in [("", "default"), ("a\n", "default"), (7, "default"), ("a" * 256, "default"),
                        ("a", "../x"), ("a", "")]:
        assert server.take(node, group) == "bad_request"
    assert server.take("a", "other") == "unknown_group"
    assert fleet.lines("list") == []


def test_slow_clients_are_cut_off_and_keep_nobody_out(fleet):
    server = Server(fleet)
    idle = [socket.create_connection(("127.0.0.1", server.port)) for _ in range(300)]
    assert server.take("a") == "ok"

    def is_cut_off():
        with suppress(ConnectionError):
            idle[-1].send(b"a")
            return False
        return True

    idle[-1].send(b"POST /v1/pre-reboot HTTP/1.1\r\nx: ")
    until(is_cut_off)


def test_tls_and_a_socket_from_systemd(fleet):
    fleet.box.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/O=test",
                   "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key", "-out", "cert"])
    server = Server(fleet, "--tls-cert", "cert", "--tls-key", "key",
                    prefix=["systemd-socket-activate", "--listen", "127.0.0.1:{port}"])
    server.url = server.url.replace("http", "https")
    assert server.ask("pre-reboot", "a", options=["--cacert", "cert"]) == "ok"


@pytest.mark.parametrize("flags, names", [
    ("--limit db", "GROUP:N"), ("--limit a_b:1", "a_b"), ("--limit a:1 --limit a:2", "both"),
    ("--listen 3333", "127.0.0.1:3333"), ("--listen 127.0.0.1:99999", "99999"),
    ("--lock-ttl 5s", "10s"), ("--tls-key /dev/null", "PEM")])
def test_bad_settings_are_refused(box, flags, names):
    assert names in box.run(["nodelock-fleetlock", "--config", "/dev/null", *flags.split()], 64).err


def test_a_node_that_is_down_uses_a_slot(fleet, admin):
    server = Server(fleet, "--limit", "web:2")
    fall_silent(fleet, admin, "off", "web")
    assert [server.take("a", "web"), server.take("b", "web")] == ["ok", "busy"]
    assert len(fleet.holds("reboot/web")) == 1 and "off is down" in admin.row("b")["detail"]
    fleet.cli("release", "reboot/web", "--force")
    assert server.take("b", "web") == "busy"
    assert [line["outcome"] for line in admin.lines("history", "--node", "a")] == ["lost"]
    assert [server.free("a", "web"), server.take("b", "web")] == ["ok"] * 2
    assert [line["outcome"] for line in admin.lines("history", "--node", "a")] == ["late"]


def test_retired_ids_do_not_count_towards_a_share(fleet):
    server = Server(fleet, "--limit", "web:25%")
    assert [server.free(f"retired{i}", "web") for i in range(12)] == ["ok"] * 12
    assert [server.take(name, "web") for name in "abcd"] == ["ok"] + ["busy"] * 3


def test_a_slot_with_less_than_half_of_its_time_is_taken_anew(fleet):
    server = Server(fleet)
    server.take("a")
    [old] = fleet.holds("reboot/default")
    fleet.cli("renew", "reboot/default", "--token", old["token"], "--ttl", "29m")
    assert server.take("a") == "ok"
    [new] = fleet.holds("reboot/default")
    assert new["token"] > old["token"] and new["remaining_ms"] > 3000_000


def test_no_node_gets_200_unless_its_row_is_posted(fleet, admin):
    agent = fleet.neighbour("server")
    relays = through_relays(agent)
    server = Server(agent.start())
    assert server.take("a") == "ok"
    for relay in relays:
        relay.held_writes = []
    assert server.free("a") == "unavailable"
    assert admin.states(75) == {"a": "rebooting"}


def test_windows_freezes_and_base_paths(fleet, admin):
    good = '{"client_params": {"id": "a", "group": "default"}}'
    today = datetime.now(timezone.utc)
    closed = Server(fleet, "--window", f"{today + timedelta(days=3):%a} 01:00 1h",
                    "--time-zone", "Asia/Tokyo")
    assert [closed.take("a"), admin.row("a")["cause"], closed.free("a")] \
        == ["outside_window", "window", "ok"]
    assert Server(fleet, "--freeze", "2020-01-01..2199-01-01").take("a") == "frozen"
    server = Server(fleet)
    for path in ["//v1//pre-reboot", "/lock/v1/steady-state/"]:
        assert server.curl(path, good, "-H", HEADER, "--path-as-is")[0] == 200


def test_the_history_keeps_200_attempts_of_a_node(fleet, admin):
    server = Server(fleet)
    for i in range(198):
        attempt = {"number": i, "began_unix_us": i, "ended_unix_us": 10**15}
        fleet.call("post", topic="attempts", id="fleetlock:a", part=str(i), ttl_ms=10**6,
                   text=json.dumps({"format": 1, "node": "a", "attempt": attempt}))
    for _ in range(12):
        assert [server.take("a"), server.free("a")] == ["ok"] * 2
    assert [len(admin.lines("history", "--all", *since))
            for since in [("--since", "1d"), (), ("--since", "20000d")]] == [12, 100, 200]
