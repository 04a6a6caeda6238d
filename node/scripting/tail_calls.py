"""Keeps a script's line number through `return redis.call(...)`.

Redis's errors name the line that failed. Lua keeps the caller's frame in a tail call only if it
calls C, as Redis's libraries are; ours are Lua. So, in compiled bytecode, tail calls become
ordinary ones in the main chunk, and wherever they call a global or a field of one, which can only
be a library function. A script's own tail recursion stays unbounded.
"""

import struct

_HEADER_BYTES = 12
_MOVE, _GET_UPVALUE, _GET_GLOBAL, _GET_TABLE, _SELF, _CALL, _TAIL_CALL = 0, 4, 5, 6, 11, 28, 29
_CONSTANT_BYTES = {0: 0, 1: 1, 3: 8}  # nil, boolean, number; any other is a string
_INT, _SIZE = struct.Struct("I"), struct.Struct("N")


def keep_calling_frames(bytecode: bytes) -> bytes:
    """`bytecode` is what Lua 5.1's `string.dump` gave in this process."""
    chunk = _Chunk(bytecode)
    chunk.patch_function(is_main=True)
    return bytes(chunk.data)


class _Chunk:
    def __init__(self, bytecode: bytes) -> None:
        self.data = bytearray(bytecode)
        self._at = _HEADER_BYTES

    def patch_function(self, is_main: bool) -> None:
        self._skip_string()  # source
        self._skip(2 * _INT.size + 4)  # first and last line, four counts
        self._patch_code(is_main)
        for _ in range(self._read(_INT)):  # constants
            size = _CONSTANT_BYTES.get(self.data[self._at])
            self._skip(1 + (size or 0))
            if size is None:
                self._skip_string()
        for _ in range(self._read(_INT)):
            self.patch_function(is_main=False)
        self._skip(self._read(_INT) * _INT.size)  # line numbers
        for _ in range(self._read(_INT)):  # locals
            self._skip_string()
            self._skip(2 * _INT.size)
        for _ in range(self._read(_INT)):  # upvalues
            self._skip_string()

    def _patch_code(self, is_main: bool) -> None:
        holding_globals: set[int] = set()
        for _ in range(self._read(_INT)):
            instruction = self._read(_INT)
            operation, register, source = (
                instruction & 63,
                instruction >> 6 & 255,
                instruction >> 23,
            )
            if operation == _TAIL_CALL and (is_main or register in holding_globals):
                _INT.pack_into(self.data, self._at - _INT.size, instruction - _TAIL_CALL + _CALL)
            if operation == _GET_GLOBAL or (operation == _GET_TABLE and source in holding_globals):
                holding_globals.add(register)
            elif operation in (_MOVE, _GET_UPVALUE, _GET_TABLE, _SELF, _CALL, _TAIL_CALL):
                holding_globals.discard(register)

    def _read(self, field: struct.Struct) -> int:
        value: int = field.unpack_from(self.data, self._at)[0]
        self._skip(field.size)
        return value

    def _skip(self, size: int) -> None:
        self._at += size

    def _skip_string(self) -> None:
        self._skip(self._read(_SIZE))
