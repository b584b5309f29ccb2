#!/usr/bin/python3
"""A context manager for nodelock's locks. It works on a node's socket and on the fleet's."""
import os
import socket
import threading
import time
from contextlib import suppress
from typing import Any

import msgpack

PATIENCE = 5  # how many seconds the agent may be away
# A fleet's clocks may run a sixth faster than this one. The rest of a hold is time to stop.
SAFE_SHARE = 0.75


class Refused(Exception):
    """An error of the agent. `code` is as in nodelock-protocol(7), such as "busy"."""

    def __init__(self, error: dict[str, Any]):
        super().__init__(f"{error['code']}: {error['message']}")
        self.code, self.cause = error["code"], error.get("cause")


class Lost(Exception):
    """The lock was not held for the whole block."""


def now() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)  # this clock also counts a suspend


class Lock:
    """Holds `name` for a block. The work has to stop once `lost` is set, and the block then ends
    with Lost. A forced release waits `grace` for that. All times are in seconds."""

    def __init__(self, name: str, ttl: float = 30, wait: float = 0, path: str = "",
                 grace: float = 5):
        self.name, self.ttl, self.wait, self.grace = name, ttl, wait, grace
        self.path = path or os.environ.get("NODELOCK_SOCKET", "/run/nodelock/agent.sock")
        self._safe_until = 0.0

    def __enter__(self) -> "Lock":
        self.lost, self._done = threading.Event(), threading.Event()
        # An owner that asks again gets the hold that it has, so the request can be repeated.
        hold = self._call("acquire", now() + self.wait + PATIENCE, now() + self.wait,
                          owner=os.urandom(8).hex(), ttl_ms=int(self.ttl * 1000),
                          grace_ms=int(self.grace * 1000))
        self.token = hold["token"]
        self._renew(now() + PATIENCE)  # the grant came at an unknown moment of the wait
        self._renewer = threading.Thread(target=self._keep, daemon=True)
        self._renewer.start()
        return self

    def __exit__(self, *_: object) -> None:
        was_held = not self.lost.is_set() and now() < self._safe_until
        self._done.set()
        try:
            # Only the agent knows whether the hold has lasted.
            self._call("renew", now() + PATIENCE, token=self.token)
        except (Refused, TimeoutError):
            was_held = False
        with suppress(Refused, TimeoutError):  # the hold is gone, or ends at its deadline
            self._call("release", now() + PATIENCE, token=self.token)
        self._renewer.join(PATIENCE)  # the release has ended its wait
        if not was_held:
            raise Lost(f"lost the lock {self.name}")

    def _keep(self) -> None:
        try:
            while not self._done.is_set():
                self._await_news(now() + (self._safe_until - now()) / 4)
                self._renew(self._safe_until)
        except (Refused, TimeoutError):
            if not self._done.is_set():
                self.lost.set()

    def _await_news(self, until: float) -> None:
        """Returns early if someone ends, forces or shortens the hold."""
        try:
            news = self._call("wait", self._safe_until, until, token=self.token, or_shortened=True)
            if "remaining_ms" in news:
                self._safe_until = now() + news["remaining_ms"] / 1000 * SAFE_SHARE
        except Refused as refusal:
            if refusal.code != "busy":
                raise

    def _renew(self, give_up: float) -> None:
        sent = now()
        hold = self._call("renew", give_up, token=self.token)
        self._safe_until = sent + hold["remaining_ms"] / 1000 * SAFE_SHARE

    def _call(self, method: str, give_up: float, wait_until: float = 0, **params: Any) -> Any:
        """Asks on a new connection, and again for as long as the agent is away."""
        trouble: object = "no time was left"
        while (left := give_up - now()) > 0:
            if wait_until:
                params["wait_ms"] = max(int((wait_until - now()) * 1000), 0)
            try:
                with socket.socket(socket.AF_UNIX) as agent:
                    agent.settimeout(left)
                    agent.connect(self.path)
                    agent.sendall(msgpack.packb([0, 1, method, [{"name": self.name, **params}]]))
                    with agent.makefile("rb", buffering=0) as stream:
                        _, _, error, result = next(msgpack.Unpacker(stream))
            except (OSError, StopIteration) as failure:
                trouble = failure
            else:
                if not error:
                    return result
                trouble = refusal = Refused(error)
                if refusal.code not in ("unavailable", "storage"):
                    raise refusal
            time.sleep(min(0.1, left))
        raise TimeoutError(f"no answer from {self.path}: {trouble}")


if __name__ == "__main__":
    with Lock("report") as lock:
        print("working with token", lock.token)
