"""A raw RESP client that hides nothing. It shares no code with shardsim, which it judges."""

import shlex
import socket
from dataclasses import dataclass
from typing import Any

_AGGREGATES = {"*": 1, "~": 1, ">": 1, "%": 2}  # elements for each one counted
_BLOBS = "$=!"


@dataclass(frozen=True)
class Error:
    """An error reply among plain values."""

    message: str


@dataclass(frozen=True, repr=False)
class Frame:
    """One reply. Two frames are equal exactly when their bytes were."""

    kind: str  # the first byte on the wire
    value: Any  # bytes; a tuple of frames (a map's keys and values alternate); None if null

    def __repr__(self):
        if isinstance(self.value, tuple):
            return f"{self.kind}{list(self.value)}"
        return self.kind + ("null" if self.value is None else repr(self.value)[1:])

    @property
    def is_aggregate(self):
        return isinstance(self.value, tuple)

    @property
    def plain(self):
        """As Python values: str for a status, bytes for a bulk string, `Error` for an error."""
        if self.value is None:
            return None
        if self.is_aggregate:
            items = [item.plain for item in self.value]
            return dict(zip(items[::2], items[1::2], strict=True)) if self.kind == "%" else items
        return _PLAIN.get(self.kind, bytes)(self.value)


_PLAIN = {
    "+": lambda raw: raw.decode("latin-1"),
    "-": lambda raw: Error(raw.decode("latin-1")),
    ":": int,
    "(": int,
    ",": float,
    "#": lambda raw: raw == b"t",
    "=": lambda raw: raw[4:],
}
CLOSED = Frame("closed:", None)  # read in place of a reply once the server has hung up


def arguments(command):
    """A command as a list of bytes, from a line quoted as in a shell or from any sequence."""
    words = shlex.split(command) if isinstance(command, str) else command
    return [word if isinstance(word, bytes) else str(word).encode() for word in words]


def encode(command):
    argv = arguments(command)
    return b"*%d\r\n" % len(argv) + b"".join(b"$%d\r\n%b\r\n" % (len(a), a) for a in argv)


def read_frame(stream):
    line = stream.readline()
    if not line:
        return CLOSED
    assert line.endswith(b"\r\n"), line
    kind, rest = chr(line[0]), line[1:-2]
    if kind == "_" or (kind in "*$" and rest == b"-1"):
        return Frame(kind, None)
    if kind in _AGGREGATES:
        return Frame(kind, tuple(read_frame(stream) for _ in range(int(rest) * _AGGREGATES[kind])))
    if kind in _BLOBS:
        blob = stream.read(int(rest) + 2)
        assert blob[int(rest) :] == b"\r\n", blob
        return Frame(kind, blob[:-2])
    assert kind in "+-:,#(", line
    return Frame(kind, rest)


class Wire:
    def __init__(self, host, port, resp=2, timeout_seconds=20):
        self.socket = socket.create_connection((host, port), timeout_seconds)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._stream = self.socket.makefile("rb")
        if resp == 3:
            self.must("HELLO 3")

    def send(self, *commands):
        self.socket.sendall(b"".join(map(encode, commands)))

    def read(self):
        try:
            return read_frame(self._stream)
        except ConnectionResetError:
            return CLOSED

    def frame(self, command):
        self.send(command)
        return self.read()

    def call(self, command):
        """The reply as plain values, errors included."""
        reply = self.frame(command)
        if reply is CLOSED:
            raise ConnectionError(f"the server hung up on {command!r}")
        return reply.plain

    def must(self, command):
        """As `call`, for a command that has to succeed."""
        reply = self.call(command)
        assert not isinstance(reply, Error), f"{command!r}: {reply.message}"
        return reply

    def info(self, command="INFO"):
        """The `name:value` lines of INFO or CLUSTER INFO."""
        lines = self.must(command).decode().splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)

    def close(self):
        self._stream.close()
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def call(node, command):
    """A command that has to succeed, on a connection of its own to a real or simulated node."""
    with Wire(node.host, node.port) as wire:
        return wire.must(command)
