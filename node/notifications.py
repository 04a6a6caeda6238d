"""The emitter. Every key event is recorded, and published on this node only if its flags say so."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .record import Audience, Entry

if TYPE_CHECKING:
    from .core import Node
    from .keyspace import Keyspace

_LETTERS = "g$lshzxetdnKEm"  # in the order that CONFIG GET prints them
_BIT = {letter: 1 << place for place, letter in enumerate(_LETTERS)}
GENERIC, STRING, LIST, SET, HASH, ZSET, EXPIRED, EVICTED, STREAM = (_BIT[c] for c in "g$lshzxet")
NEW, KEYSPACE, KEYEVENT, KEY_MISS = (_BIT[letter] for letter in "nKEm")
UNPUBLISHED = 0  # the class of an event that Redis fails to send, whatever the flags
_ALL = sum(_BIT[letter] for letter in "g$lshzxetd")


def parse_flags(letters: str) -> int:
    flags = 0
    for letter in letters:
        if letter != "A" and letter not in _BIT:
            raise ValueError("Invalid event class character. Use 'Ag$lshzxeKEtmdn'.")
        flags |= _BIT.get(letter, _ALL)
    return flags


def format_flags(flags: int) -> str:
    """As CONFIG GET prints them: beside `A`, Redis keeps `n` active but does not show it."""
    if flags & _ALL == _ALL:
        return "A" + format_flags(flags & ~_ALL & ~NEW)
    return "".join(letter for letter in _LETTERS if flags & _BIT[letter])


def published_classes(flags: int) -> int:
    return flags if flags & (KEYSPACE | KEYEVENT) else 0


class Emitter:
    def __init__(self, node: Node, db: Keyspace) -> None:
        self._node = node
        self._db = db
        self._serials = node.record.serials
        self._append = node.record.entries.append
        self._keyspace_prefix = b"__keyspace@%d__:" % db.index
        self._keyevent_channels: dict[str, bytes] = {}

    def emit(
        self,
        event_class: int,
        event: str,
        key: bytes,
        deadline: int | None = None,
        modifies: bool = True,
    ) -> Entry:
        """`deadline` is for a key that has just gone; otherwise the key's own is recorded.

        Unless the event `modifies` the key, WATCH and blocked clients are not told.
        """
        node = self._node
        db = self._db
        entry = (
            next(self._serials),
            node.time,
            event,
            key,
            db.index,
            deadline or db.deadlines.get(key),
            node.cause,
            self._publish(event, key) if node.published_classes & event_class else None,
        )
        self._append(entry)
        if node.tracking and event_class != KEY_MISS:
            if modifies:
                db.changed(key)
            node.memory.resized(db, key)
        return entry

    def _publish(self, event: str, key: bytes) -> Audience:
        node = self._node
        flags = node.published_classes
        if flags & KEYSPACE:
            audience = node.pubsub.deliver(self._keyspace_prefix + key, event.encode())
            if not flags & KEYEVENT:
                return audience
        channel = self._keyevent_channels.get(event)
        if channel is None:
            channel = b"__keyevent@%d__:%b" % (self._db.index, event.encode())
            self._keyevent_channels[event] = channel
        by_event = node.pubsub.deliver(channel, key)
        return by_event.joined(audience) if flags & KEYSPACE else by_event
