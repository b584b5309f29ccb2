#!/usr/bin/python3
import os
import socket
from typing import Any

import msgpack

agent = socket.socket(socket.AF_UNIX)
agent.connect(os.environ.get("NODELOCK_SOCKET", "/run/nodelock/agent.sock"))
replies = msgpack.Unpacker(agent.makefile("rb", buffering=0))


def call(method: str, **params: object) -> Any:
    agent.sendall(msgpack.packb([0, 1, method, [params]]))
    _, _, error, result = next(replies)
    if error:
        raise SystemExit(f"{error['code']}: {error['message']}")
    return result


hold = call("acquire", name="report", owner=os.urandom(8).hex(), ttl_ms=60_000, pid=0)
print("working with token", hold["token"])
call("release", name="report", token=hold["token"])
