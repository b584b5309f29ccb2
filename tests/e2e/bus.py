"""As much of a system bus as it takes to ask systemd for its count of soft reboots."""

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


class Bus:
    def __init__(self, path):
        self.soft_reboots = 0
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
            if b"Hello" in message:
                client.sendall(answer(serial, b"s", text(b":1.1")))
            elif b"SoftRebootsCount" in message:
                value = b"\1u\0\0" + struct.pack("<I", self.soft_reboots)
                client.sendall(answer(serial, b"v", value))
            else:
                client.sendall(answer(serial, error=b"org.freedesktop.DBus.Error.ServiceUnknown"))
