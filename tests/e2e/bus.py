"""As much of a system bus as it takes to stand in for systemd."""

import re
import socket
import struct
import threading
from contextlib import suppress


def text(value):
    return struct.pack("<I", len(value)) + value + b"\0"


def padded(data):
    return data + b"\0" * (-len(data) % 8)


def answer(serial, signature=b"", body=b"", error=None):
    fields = [b"\5\1u\0" + struct.pack("<I", serial)]
    if error:
        fields.append(b"\4\1s\0" + text(error))
    else:
        fields.append(b"\10\1g\0" + bytes([len(signature)]) + signature + b"\0")
    header = b"".join(map(padded, fields[:-1])) + fields[-1]
    start = struct.pack("<cBBBIII", b"l", 3 if error else 2, 1, 1, len(body), serial, len(header))
    return padded(start + header) + body


def joined(start, texts):
    for value in texts:
        start += b"\0" * (-len(start) % 4) + (text(value.encode()) if value is not None
                                              else struct.pack("<I", 0))
    return start


def variant(value):
    if isinstance(value, int):
        return b"\1u\0\0" + struct.pack("<I", value)
    if isinstance(value, str):
        return joined(b"\1s\0", [value])
    items = joined(b"", value)
    return b"\2as\0" + struct.pack("<I", len(items)) + items


def unit_list(services):
    items = b""
    for name, unit in services.items():
        state, _, detail = unit["state"].partition("/")
        items = joined(padded(items), [f"{name}.service", "", "loaded", state, detail, "",
                                       f"/unit/{name}", None, "", "/"])
    return struct.pack("<II", len(items), 0) + items


class Bus:
    def __init__(self, path):
        self.soft_reboots = 0
        self.state = "running"
        self.services = {}  # by name: state, and perhaps UnitFileState and TriggeredBy
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(path))
        self.listener.listen()
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        while True:
            with suppress(OSError), self.listener.accept()[0] as client:
                self.talk(client, client.makefile("rb"))

    def talk(self, client, stream):
        replies = {b"AUTH": b"DATA", b"DATA": b"OK " + b"1" * 32, b"NEGO": b"AGREE_UNIX_FD"}
        while (command := stream.readline().lstrip(b"\0")[:4]) in replies:
            client.sendall(replies[command] + b"\r\n")
        while start := stream.read(16):
            body_length, serial, header_length = struct.unpack("<III", start[4:])
            message = stream.read(header_length + -header_length % 8 + body_length)
            client.sendall(self.answer_to(message, serial))

    def answer_to(self, message, serial):
        if b"Hello" in message:
            return answer(serial, b"s", text(b":1.1"))
        if b"ListUnits" in message and self.state:
            return answer(serial, b"a(ssssssouso)", unit_list(self.services))
        properties = {"SoftRebootsCount": self.soft_reboots, "SystemState": self.state}
        if unit := re.search(rb"/unit/(\w+)", message):
            properties = {"UnitFileState": "enabled", "TriggeredBy": [],
                          **self.services[unit[1].decode()]}
        for name, value in properties.items():
            if name.encode() in message and self.state:
                return answer(serial, b"v", variant(value))
        return answer(serial, error=b"org.freedesktop.DBus.Error.ServiceUnknown")
