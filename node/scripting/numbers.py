"""What Lua 5.1 cannot do with numbers: their bytes (big-endian), and Redis's random sequence."""

import ctypes
import math
import struct

from ..protocol.integers import INT64_MAX

_UINT64_MAX = 2**64 - 1
_INT32_MAX = 2**31 - 1


def truncated(number: float, high: int = INT64_MAX) -> int:
    """C's cast to a 64-bit integer. Out of range that depends on the processor; this is Arm's."""
    return 0 if math.isnan(number) else int(max(-INT64_MAX - 1, min(number, high)))


def pack_integer(number: float, size: int) -> bytes:
    return (truncated(number, _UINT64_MAX) % (1 << 8 * min(size, 8))).to_bytes(size)


def unpack_integer(data: bytes, signed: bool) -> float:
    return float(int.from_bytes(data[-8:], signed=signed))


def pack_float(number: float, size: int) -> bytes:
    if size == 4:  # the cast turns what is too large into infinity, where `struct` would raise
        return struct.pack(">f", ctypes.c_float(number).value)
    return struct.pack(">d", number)


def unpack_float(data: bytes) -> float:
    return float(struct.unpack(">f" if len(data) == 4 else ">d", data)[0])


class Rand48:
    """POSIX's `lrand48`. As in Redis, it starts alike on every node and runs on across scripts."""

    def __init__(self) -> None:
        self.seed(0x1234ABCD)

    def seed(self, seed: int) -> None:
        self._state = (seed % 2**32) << 16 | 0x330E

    def fraction(self) -> float:
        self._state = (self._state * 0x5DEECE66D + 0xB) % 2**48
        return (self._state >> 17) % _INT32_MAX / _INT32_MAX
