"""What a subscriber hears, and what it knows it may have missed."""

import re
from dataclasses import dataclass
from typing import NamedTuple

_NOTIFICATION = re.compile(rb"__key(space|event)@([0-9]{1,9})__:(.*)", re.DOTALL)


class Event(NamedTuple):
    """A message. `key`, `event` and `db` are None unless it is a keyspace notification."""

    node: str
    channel: bytes
    data: bytes
    pattern: bytes | None = None

    @property
    def key(self) -> bytes | None:
        match = _NOTIFICATION.match(self.channel)
        return None if match is None else match[3] if match[1] == b"space" else self.data

    @property
    def event(self) -> str | None:
        match = _NOTIFICATION.match(self.channel)
        if match is None:
            return None
        return (self.data if match[1] == b"space" else match[3]).decode(errors="replace")

    @property
    def db(self) -> int | None:
        match = _NOTIFICATION.match(self.channel)
        return int(match[2]) if match else None


@dataclass
class Gap:
    """A stretch of real time (as `time.time()`) in which events of `node` may have been lost."""

    node: str
    reason: str
    started: float
    ended: float | None = None  # None while it lasts
