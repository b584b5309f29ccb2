"""Stands between a fleet agent and one member of etcd, to falsify its clock, or to delay or
lose an answer."""

import json
import re
import socket
import threading
import time
from contextlib import suppress
from email.utils import formatdate


class Relay:
    def __init__(self, member, skew=0, delay=0):
        self.target = ("127.0.0.1", int(member.url.rpartition(":")[2]))
        self.skew, self.delay = skew, delay
        self.started, self.rate = time.time(), 1
        self.received = 0
        self.lose_next_write = False
        self.cut = False
        self.held_writes = None  # a list: writes go there, and not to the member
        self.hides_members = False
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        with suppress(OSError):
            while True:
                near = self.listener.accept()[0]
                far = socket.create_connection(self.target)
                state = {"lose": False}
                for ends in [(near, far, self.asked), (far, near, self.answered)]:
                    threading.Thread(target=self.pump, args=(*ends, state), daemon=True).start()

    def pump(self, source, sink, alter, state):
        with suppress(OSError), source:
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                if not self.cut:
                    sink.sendall(alter(data, state))
            sink.shutdown(socket.SHUT_RDWR)

    def asked(self, data, state):
        if self.held_writes is not None and re.search(b"request_(put|delete)", data):
            self.held_writes.append(json.loads(data.rpartition(b"\r\n")[2]))
            return b""
        state["hide"] = state.get("hide") or self.hides_members and b"member/list" in data
        if self.lose_next_write and b'"compare"' in data:
            self.lose_next_write, state["lose"] = False, True
        return data

    def answered(self, data, state):
        if state["lose"]:
            return b""
        if state.pop("hide", False):
            body = b'{"code":7,"message":"etcdserver: permission denied"}'
            return b"HTTP/1.1 403 Forbidden\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
        self.received += len(data)
        elapsed = time.time() - self.started
        date = formatdate(self.started + elapsed * self.rate + self.skew, usegmt=True).encode()
        time.sleep(self.delay)
        return re.sub(rb"\r\nDate: [^\r]*", b"\r\nDate: " + date, data)


def through_relays(agent, **options):
    relays = [Relay(member, **options) for member in agent.cluster.members]
    agent.urls = ",".join(relay.url for relay in relays)
    return relays
