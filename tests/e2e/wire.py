"""A client made from nodelock-protocol(7) and a msgpack library that is not ours."""

import socket

import msgpack

PATIENCE = 60


class Refused(Exception):
    def __init__(self, error):
        super().__init__(error)
        self.error = error
        self.code = error["code"]


class Wire:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(path))
        self.socket.settimeout(PATIENCE)
        self.unpacker = msgpack.Unpacker()
        self.last_id = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.socket.close()

    def pack(self, method, **params):
        self.last_id += 1
        return msgpack.packb([0, self.last_id, method, [params]])

    def send(self, method, **params):
        self.socket.sendall(self.pack(method, **params))
        return self.last_id

    def receive(self):
        """The next message, or None once the agent has closed the connection."""
        while True:
            for message in self.unpacker:
                return message
            try:
                data = self.socket.recv(65536)
            except ConnectionResetError:
                return None
            if not data:
                return None
            self.unpacker.feed(data)

    def result(self):
        message = self.receive()
        if message is None:
            raise ConnectionError("the agent closed the connection")
        if message[2] is not None:
            raise Refused(message[2])
        return message[3]

    def call(self, method, **params):
        self.send(method, **params)
        return self.result()

    def error(self, method, **params):
        self.send(method, **params)
        error = self.receive()[2]
        assert error is not None, f"{method} succeeded"
        return error

    def many(self, calls):
        """Pipelines (method, params) pairs; returns an (error, result) for each."""
        answers = []
        for start in range(0, len(calls), 200):
            batch = calls[start:start + 200]
            self.socket.sendall(b"".join(self.pack(m, **p) for m, p in batch))
            answers += [tuple(self.receive()[2:]) for _ in batch]
        return answers
