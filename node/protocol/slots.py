"""Redis Cluster's mapping from keys to hash slots."""

from binascii import crc_hqx
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

from .replies import ReplyError

SLOT_COUNT = 16384
_OPEN_BRACE = ord("{")


def key_slot(key: bytes) -> int:
    """The slot of `key`. Only the first `{tag}` counts, if it is not empty."""
    if _OPEN_BRACE in key:
        start = key.index(b"{") + 1
        end = key.find(b"}", start)
        if end > start:
            key = key[start:end]
    return crc_hqx(key, 0) & 16383


def cross_slot_error() -> ReplyError:
    return ReplyError("CROSSSLOT Keys in request don't hash to the same slot")


def common_slot(keys: Iterable[bytes]) -> int | None:
    """The one slot of `keys`, or None if there are none. Raises CROSSSLOT."""
    slots = set(map(key_slot, keys))
    if len(slots) > 1:
        raise cross_slot_error()
    return slots.pop() if slots else None


def owners_by_slot(ranges: Iterable[Sequence[Any]]) -> list[str | None]:
    """Each slot's owner, from ranges given as (first slot, last slot, owner)."""
    return _owners_by_slot(tuple(map(tuple, ranges))).copy()


@lru_cache(maxsize=4)  # each reset asks for the same
def _owners_by_slot(ranges: tuple[tuple[Any, ...], ...]) -> list[str | None]:
    owners: list[str | None] = [None] * SLOT_COUNT
    for first, last, owner in ranges:
        owners[first : last + 1] = [owner] * (last - first + 1)
    return owners


def ranges_of(owners: Iterable[str | None]) -> Iterator[tuple[int, int, str]]:
    """The inverse of `owners_by_slot`."""
    first = 0
    for owner, run in groupby(owners):
        length = len(list(run))
        if owner:
            yield first, first + length - 1, owner
        first += length
