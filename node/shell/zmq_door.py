"""The ZeroMQ door: the explicit connections of `protocol.messages`, on one ROUTER socket."""

import socket
from collections import deque
from collections.abc import Callable
from itertools import chain
from typing import Any

import msgpack
import zmq

from ..ports import Link, Session
from ..protocol import messages
from ..protocol.messages import ACK, CALL, CLOSE, CLOSED, DATA, HEARTBEAT, OPEN, UNKNOWN, pack
from ..protocol.replies import ReplyError
from ..protocol.resp import Codec
from .channel import Channel
from .reactor import Loop
from .resp_door import MAX_UNAUTHENTICATED_BYTES

MAX_CONNECTIONS = 10_000
_MAX_QUEUED_MESSAGES = 100_000  # to a caller that never reads; past this it is dropped
_PROBE_DELAYS_SECONDS = (0.005, 0.1, 1)


class ZmqDoor:
    """`on_other` gets the sender and each well-formed message that is not about a connection."""

    def __init__(
        self,
        loop: Loop,
        context: zmq.Context[zmq.Socket[bytes]],
        listener: socket.socket,
        connect: Callable[[Link], Session],
        on_other: Callable[[bytes, list[Any]], None] | None = None,
    ) -> None:
        self.generation: int | None = None  # nothing opens until there is one
        self.address = "{}:{}".format(*listener.getsockname())
        self.codec = messages.new_codec()
        self.loop = loop
        self.links: dict[tuple[bytes, int], _ZmqLink] = {}
        self._connect = connect
        self._on_other = on_other
        router = context.socket(zmq.ROUTER)
        router.linger = 0
        router.router_mandatory = True
        router.sndhwm = _MAX_QUEUED_MESSAGES
        router.maxmsgsize = messages.MAX_MESSAGE_BYTES
        router.zap_domain = b"shardsim"  # refuses ZMTP 1.0, which an HTTP request could pass for
        listener.setblocking(False)
        router.set(zmq.USE_FD, listener.detach())
        router.bind(f"tcp://{self.address}")
        self.channel = Channel(loop, router, self._receive)
        Channel(loop, router.get_monitor_socket(zmq.EVENT_DISCONNECTED), self._someone_left)

    def send(self, peer: bytes, *message: object) -> bool:
        return self.channel.send(pack(list(message)), peer)

    def _receive(self, frames: list[bytes]) -> None:
        peer = frames[0]
        try:
            message = msgpack.unpackb(frames[-1], strict_map_key=False)
        except (ValueError, TypeError, msgpack.UnpackException):
            message = None
        match message:
            case [int(kind), int(number), *rest] if kind <= CLOSE and len(frames) == 2:
                self._about_link(peer, kind, number, rest)
            case [int(), str(), *_] if self._on_other:
                self._on_other(peer, message)
            case _:
                self.send(peer, CLOSED, None, "malformed message", 0)

    def _about_link(self, peer: bytes, kind: int, number: int, rest: list[Any]) -> None:
        link = self.links.get((peer, number))
        if link is None:
            if kind == OPEN and self.generation is not None and rest in ([None], [self.generation]):
                if len(self.links) < MAX_CONNECTIONS:
                    self.links[peer, number] = _ZmqLink(self, peer, number, self._connect)
                else:
                    self.send(peer, CLOSED, number, "max number of clients reached", 0)
            elif kind in (CALL, HEARTBEAT):
                self.send(peer, UNKNOWN, number, kind)
        elif kind == CALL and len(rest) == 1 and _are_commands(rest[0]):
            link.queue(rest[0])
        elif kind == ACK and len(rest) == 1 and type(rest[0]) is int:
            link.acknowledge(rest[0])
        elif kind == HEARTBEAT:
            link.heartbeat()
        else:
            link.lost("disconnected" if kind == CLOSE else "malformed message")

    def _someone_left(self, event: list[bytes]) -> None:
        """ZeroMQ does not say who, but a send to them fails once it has noticed."""
        for delay in _PROBE_DELAYS_SECONDS if self.links else ():
            self.loop.call_later(delay, self._probe)

    def _probe(self) -> None:
        peers = {peer for peer, _ in self.links}
        gone = {peer for peer in peers if not self.send(peer, HEARTBEAT, None)}
        for (peer, _), link in list(self.links.items()):
            if peer in gone:
                link.lost("disconnected")


def _are_commands(commands: Any) -> bool:
    return (
        type(commands) is list
        and set(map(type, commands)) == {list}
        and all(commands)
        and set(map(type, chain.from_iterable(commands))) == {bytes}
    )


class _ZmqLink:
    default_resp = 3
    ended = False

    def __init__(
        self, door: ZmqDoor, peer: bytes, number: int, connect: Callable[[Link], Session]
    ) -> None:
        self.address = f"zmq-{peer.hex()}:{number}"
        self.local_address = door.address
        self.accepted_bytes = self.sent_bytes = 0
        self._door = door
        self._peer = peer
        self._number = number
        self._acknowledged_bytes = 0
        self._backlog = bytearray()
        self._input: deque[tuple[list[list[bytes]], int]] = deque()
        self._input_bytes = self._calls = 0
        self._stalled = self._closed = False
        self._session = connect(self)

    def codec(self, resp: int) -> Codec:
        return self._door.codec

    def queue(self, commands: list[list[bytes]]) -> None:
        session = self._session
        self._calls += 1
        max_argument, limit = session.input_limits()
        lengths = list(map(len, chain.from_iterable(commands)))
        size = sum(lengths) + 48 * len(lengths)
        self._input.append((commands, size))
        self._input_bytes += size
        if self._input_bytes > (limit if session.authenticated else MAX_UNAUTHENTICATED_BYTES):
            self.lost("query buffer limit")
        elif max(lengths) > max_argument:
            session.refuse(ReplyError("ERR Protocol error: invalid bulk length"))
        else:
            self.read_on()

    def read_on(self) -> None:
        if self._input and not self._session.busy:
            commands, size = self._input.popleft()
            self._input_bytes -= size
            self._session.receive(commands)

    def heartbeat(self) -> None:
        if self._session.answers_heartbeat():
            self._door.send(self._peer, HEARTBEAT, self._number)

    def acknowledge(self, received_bytes: int) -> None:
        self._acknowledged_bytes = min(received_bytes, self.sent_bytes)
        self.write(b"")
        self._session.sent()

    def write(self, data: bytes) -> None:
        self.accepted_bytes += len(data)
        self._backlog += data
        self._send(self._acknowledged_bytes + messages.WINDOW_BYTES - self.sent_bytes)

    def set_stalled(self, stalled: bool) -> None:
        self._stalled = stalled
        self.write(b"")

    def close(self, reason: str, after_sending: bool = False) -> None:
        if not self._closed:
            if after_sending:
                self._send(len(self._backlog))
            self._closed = True
            self._input.clear()
            self._backlog.clear()
            del self._door.links[self._peer, self._number]
            self._door.send(self._peer, CLOSED, self._number, reason, self._calls)

    def lost(self, reason: str) -> None:
        self._session.disconnected(reason)
        self.close(reason)

    def _send(self, room: int) -> None:
        if self._backlog and room > 0 and not self._stalled:
            data = bytes(self._backlog[:room])
            if self._door.send(self._peer, DATA, self._number, data):
                self.sent_bytes += len(data)
                del self._backlog[:room]
            else:
                self._door.loop.call_soon(lambda: self.lost("disconnected"))
