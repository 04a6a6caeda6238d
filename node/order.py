"""A fixed pseudo-random order over the keys of a dict, standing in for a Redis hash table.

It gives cursors that survive changes (SCAN, the expiry sweep) and random picks. Nothing is sorted
until someone asks, so writes cost next to nothing: the owner reports additions, and removed keys
are skipped until they make up most of the index.
"""

from collections.abc import Callable, Collection, Iterator
from itertools import islice
from random import Random
from zlib import crc32

from sortedcontainers import SortedKeyList

from .protocol.slots import key_slot

SLOT_SHIFT = 32
Position = Callable[[bytes], int]


def by_hash(seed: int) -> Position:
    return lambda key: crc32(key, seed)


def by_slot_then_hash(seed: int) -> Position:
    return lambda key: key_slot(key) << 32 | crc32(key, seed)


class Order:
    __slots__ = ("_added", "_index", "_keys", "_positions", "built", "position")

    def __init__(self, keys: Collection[bytes], position: Position = crc32) -> None:
        self.position = position
        self.built = False  # until it is, `add` does nothing, and hot paths may skip the call
        self._keys = keys

    def add(self, key: bytes) -> None:
        """Tell the order that `key` is, or may be, new in the dict."""
        if self.built and key not in self._positions:
            self._added.append(key)
            if len(self._added) > len(self._positions) + 64:
                self.built = False
                del self._index, self._positions, self._added

    def keys_from(self, position: int, below: int | None = None) -> Iterator[bytes]:
        """Keys in order. Keys may be removed from the dict while this is read, but not added."""
        found = self._current().irange_key(position, below, inclusive=(True, False))
        return filter(self._keys.__contains__, found)

    def scan(self, cursor: int, count: int) -> tuple[int, list[bytes]]:
        """About `count` keys from `cursor` on, and the next cursor, which is 0 at the end."""
        keys = self.keys_from(cursor)
        batch = list(islice(keys, count))
        for key in keys:
            if self._positions[key] != self._positions[batch[-1]]:
                return self._positions[key], batch
            batch.append(key)
        return 0, batch

    def position_at(self, part: int, whole: int) -> int:
        """The position that has about `part / whole` of the keys before it."""
        index = self._current()
        return self._positions[index[len(index) * part // whole]] if part else 0

    def part_before(self, position: int, whole: int) -> int:
        """The inverse of `position_at`."""
        index = self._current()
        return round(index.bisect_key_left(position) * whole / len(index))

    def pick(self, random: Random) -> bytes:
        """Any key of a dict that is not empty, each as likely as the next."""
        index = self._current()
        while (key := index[random.randrange(len(index))]) not in self._keys:
            pass
        return key

    def _current(self) -> "SortedKeyList[bytes, int]":
        keys = self._keys
        if not self.built or len(self._positions) > 8 * len(keys) + 16:
            self._positions: dict[bytes, int] = dict(
                zip(keys, map(self.position, keys), strict=True)
            )
            self._index: SortedKeyList[bytes, int] = SortedKeyList(
                keys, self._positions.__getitem__
            )
            self._added: list[bytes] = []
            self.built = True
        elif self._added:
            new = {key: self.position(key) for key in self._added if key in keys}
            self._positions.update(new)
            self._index.update(new)
            self._added.clear()
        return self._index
