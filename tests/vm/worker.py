"""A daemon for the worker recipe. libsystemd gives it a socket only if LISTEN_PID names it."""

import os
import select
import socket

from systemd import daemon

[descriptor] = daemon.listen_fds()
assert os.environ["WATCHDOG_PID"] == str(os.getpid())
listener = socket.socket(fileno=descriptor)
daemon.notify("READY=1")
while True:
    daemon.notify("WATCHDOG=1")
    if select.select([listener], [], [], 1)[0]:
        with listener.accept()[0] as client:
            client.send(b"served")
