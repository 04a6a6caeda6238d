"""Reading msgpack that a client wrote, in memory that is in proportion to its length."""

from collections.abc import Sized
from typing import Any

import msgpack

MAX_ELEMENTS = 4_000_000
_HARMLESS_BYTES = 1024
_HEAD_BYTES = 256
_DAMAGE = (ValueError, TypeError, OverflowError, msgpack.UnpackException)


def unpack_untrusted(data: bytes, max_elements: int | None = MAX_ELEMENTS) -> Any:
    """ValueError if it is damaged, or its arrays and maps hold over `max_elements` in all."""
    try:
        if len(data) > _HARMLESS_BYTES:
            # Unpacking allocates for the lengths that arrays claim. Skipping proves them first.
            checker = msgpack.Unpacker(max_buffer_size=len(data))
            checker.feed(data)
            checker.skip()
        if max_elements is None or len(data) <= max_elements:
            return msgpack.unpackb(data, strict_map_key=False)
        return _unpack_counting(data, max_elements)
    except _DAMAGE:
        raise ValueError("damaged or too many elements") from None


def _unpack_counting(data: bytes, room: int) -> Any:
    def counted(container: Sized) -> Sized:
        nonlocal room
        room -= len(container) or 1  # empty ones count before the array round them is whole
        if room < 0:
            raise ValueError
        return container

    limits: dict[str, Any] = {"max_array_len": room, "max_map_len": room}
    return msgpack.unpackb(
        data, strict_map_key=False, list_hook=counted, object_hook=counted, **limits
    )


def first_two(data: bytes) -> list[Any]:
    """The first two elements of an array, if they are short, without reading the rest."""
    reader = msgpack.Unpacker(max_buffer_size=_HEAD_BYTES)
    reader.feed(data[:_HEAD_BYTES])
    try:
        return [reader.unpack(), reader.unpack()] if reader.read_array_header() > 1 else []
    except _DAMAGE:
        return []
