"""A node's connections as a whole: who is there, who must wait, and who has fallen behind."""

from __future__ import annotations

from itertools import count
from typing import TYPE_CHECKING, TypeVar

from .connection import Connection

if TYPE_CHECKING:
    from .core import Node
    from .ports import Link

_C = TypeVar("_C", bound=Connection)


class Clients:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._ids = count(1)
        self.by_id: dict[int, Connection] = {}
        self.monitors: dict[Connection, None] = {}
        self.unflushed: dict[Connection, None] = {}
        self.behind: dict[Connection, None] = {}  # those with a backlog, which limits apply to
        self._postponed: dict[Connection, None] = {}

    def connect(self, link: Link) -> Connection:
        return self.add(Connection(self._node, link))

    def add(self, c: _C) -> _C:
        c.id = next(self._ids)
        self.by_id[c.id] = c
        self._node.stats.total_connections_received += 1
        return c

    def remove(self, c: Connection) -> None:
        self.by_id.pop(c.id, None)
        for group in (self.monitors, self.unflushed, self.behind, self._postponed):
            group.pop(c, None)

    def subscribers(self) -> list[Connection]:
        return [c for c in self.by_id.values() if c.subscribed]

    def postpone(self, c: Connection) -> None:
        """Stop serving `c` until `retry`, which looks at its next command afresh."""
        c.suspended = True
        self._postponed[c] = None

    def retry(self, c: Connection) -> None:
        if c in self._postponed:
            del self._postponed[c]
            c.suspended = False
            self._node.runnable[c] = None

    def retry_all(self) -> None:
        for c in list(self._postponed):
            self.retry(c)

    def flush(self) -> None:
        unflushed, self.unflushed = self.unflushed, {}
        for c in unflushed:
            c.flush()
            if c.backlog_bytes:
                self.behind[c] = None

    def output_limits(self, c: Connection) -> tuple[int, int, int]:
        """Hard bytes, soft bytes and soft seconds. Zero is no limit."""
        kind = "pubsub" if c.subscribed or c in self.monitors else "normal"
        limits: tuple[int, int, int] = self._node.settings["client-output-buffer-limit"][kind]
        return limits

    def enforce_output_limits(self) -> None:
        """The soft limit counts real seconds, so moving the clock punishes nobody."""
        now = self._node.host.real_ms()
        for c in list(self.behind):
            backlog = c.backlog_bytes
            hard, soft, seconds = self.output_limits(c)
            if not backlog:
                del self.behind[c]
            if not 0 < soft <= backlog:
                c.over_soft_limit_since = None
            elif c.over_soft_limit_since is None:
                c.over_soft_limit_since = now
            since = c.over_soft_limit_since
            if 0 < hard <= backlog or (since is not None and now - since > seconds * 1000):
                self._node.stats.client_output_buffer_limit_disconnections += 1
                c.close("output buffer limit")
