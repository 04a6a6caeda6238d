"""RESP requests, framed and inline, with Redis's limits and protocol errors.

Most input is plain: small commands with no line break inside an argument. That is cut at its line
ends in one go, which counts only if every stated length proves right. All else goes through the
rules one element at a time. (hiredis reads replies, so it accepts much that a server must refuse,
and checking its result costs more than this.)
"""

import re

from .integers import parse_int
from .replies import ReplyError

MAX_LINE_BYTES = 64 * 1024
MAX_BULK_BYTES = 512 * 1024 * 1024
MAX_ARGUMENTS = 2**31 - 1
ARGUMENT_OVERHEAD_BYTES = 48
COMMAND_OVERHEAD_BYTES = 128
_BATCH_COMMANDS = 1024
_UNAUTHENTICATED_ARGUMENTS = 10
_UNAUTHENTICATED_BULK_BYTES = 16384

_LINES_OF_COMMAND = {b"*%d" % count: 1 + 2 * count for count in range(1, 1024)}
_HEADER_OF_LENGTH = [b"$%d" % length for length in range(4096)]

_WORD = re.compile(
    rb"""([^ \n\r\t"']*+)(?:"((?:[^"\\]|\\.)*+)"(?=\s|\Z)|'((?:\\'|[^'])*+)'(?=\s|\Z)|(?!["']))""",
    re.DOTALL,
)
_SPACE = re.compile(rb"\s*")
_ESCAPE = re.compile(rb"\\(x[0-9a-fA-F]{2}|.)", re.DOTALL)
_ESCAPED = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"b": b"\b", b"a": b"\a"}


def split_words(line: bytes) -> list[bytes]:
    """The arguments of an inline command, quoted as in redis-cli. ValueError if unbalanced."""
    words = []
    position = 0
    while (space := _SPACE.match(line, position)) and space.end() < len(line):
        word = _WORD.match(line, space.end())
        if word is None:
            raise ValueError("unbalanced quotes")
        bare, double, single = word.groups(b"")
        words.append(bare + _ESCAPE.sub(_unescape, double) + single.replace(b"\\'", b"'"))
        position = word.end()
    return words


def held_bytes(argv: list[bytes]) -> int:
    """About how much memory a command takes while it waits."""
    return sum(map(len, argv)) + ARGUMENT_OVERHEAD_BYTES * len(argv) + COMMAND_OVERHEAD_BYTES


def _unescape(match: re.Match[bytes]) -> bytes:
    code = match[1]
    return bytes([int(code[1:], 16)]) if len(code) == 3 else _ESCAPED.get(code, code)


def _protocol_error(reason: str) -> ReplyError:
    return ReplyError(f"ERR Protocol error: {reason}")


class RequestParser:
    """Takes bytes in any pieces and gives whole commands. After `error` is set it gives no more."""

    def __init__(self) -> None:
        self.error: ReplyError | None = None
        self.max_bulk_bytes = MAX_BULK_BYTES
        self._buffer = bytearray()
        self._arguments: list[bytes] = []
        self._argument_bytes = 0
        self._missing = 0  # arguments that the current command still lacks
        self._bulk_length = -1

    @property
    def pending_bytes(self) -> int:
        return len(self._buffer) + self._argument_bytes

    def feed(self, data: bytes) -> None:
        self._buffer += data

    def commands(self, authenticated: bool = True) -> list[list[bytes]]:
        """Some next commands; call until there are none. Before AUTH they come singly."""
        found: list[list[bytes]] = []
        shortcut = authenticated
        try:
            while self._buffer and not self.error and len(found) < _BATCH_COMMANDS:
                if shortcut and not self._missing:
                    shortcut = False
                    if plain := self._plain_commands():
                        return found + plain
                command = self._next_command(authenticated)
                if command is None:
                    break
                if command:
                    found.append(command)
                    if not authenticated:
                        break
        except ReplyError as error:
            self.error = error
        return found

    def _plain_commands(self) -> list[list[bytes]]:
        data = bytes(self._buffer[:MAX_LINE_BYTES])
        lines = data.split(b"\r\n")
        commands: list[list[bytes]] = []
        headers: list[bytes] = []
        start, whole_lines = 0, len(lines) - 1
        while start < (end := start + _LINES_OF_COMMAND.get(lines[start], 0)) <= whole_lines:
            headers += lines[start + 1 : end : 2]
            commands.append(lines[start + 2 : end : 2])
            start = end
        try:
            if headers != [_HEADER_OF_LENGTH[len(word)] for argv in commands for word in argv]:
                return []
        except IndexError:
            return []
        del self._buffer[: len(data) - len(b"\r\n".join(lines[start:]))]
        return commands

    def _next_command(self, authenticated: bool) -> list[bytes] | None:
        """A command, an empty list for a request that Redis ignores, or None if it is not whole."""
        buffer = self._buffer
        if not self._missing:
            if buffer[0] != ord("*"):
                return self._inline_command()
            header = self._header("mbulk")
            if header is None:
                return None
            count = parse_int(header[1:])
            if count is None or count > MAX_ARGUMENTS:
                raise _protocol_error("invalid multibulk length")
            if count > _UNAUTHENTICATED_ARGUMENTS and not authenticated:
                raise _protocol_error("unauthenticated multibulk length")
            self._missing = max(count, 0)
        while self._missing:
            if self._bulk_length < 0 and not self._read_bulk_length(authenticated):
                return None
            length = self._bulk_length
            if len(buffer) < length + 2:
                return None
            self._arguments.append(bytes(buffer[:length]))
            del buffer[: length + 2]
            self._argument_bytes += length + ARGUMENT_OVERHEAD_BYTES
            self._bulk_length = -1
            self._missing -= 1
        command, self._arguments, self._argument_bytes = self._arguments, [], 0
        return command

    def _read_bulk_length(self, authenticated: bool) -> bool:
        header = self._header("bulk")
        if header is None:
            return False
        if not header.startswith(b"$"):
            raise _protocol_error(f"expected '$', got '{chr(header[0]) if header else ' '}'")
        length = parse_int(header[1:])
        if length is None or not 0 <= length <= self.max_bulk_bytes:
            raise _protocol_error("invalid bulk length")
        if length > _UNAUTHENTICATED_BULK_BYTES and not authenticated:
            raise _protocol_error("unauthenticated bulk length")
        self._bulk_length = length
        return True

    def _header(self, kind: str) -> bytes | None:
        buffer = self._buffer
        end = buffer.find(b"\r")
        if end < 0 and len(buffer) > MAX_LINE_BYTES:
            raise _protocol_error(f"too big {kind} count string")
        if end < 0 or end + 2 > len(buffer):
            return None
        header = bytes(buffer[:end])
        del buffer[: end + 2]
        return header

    def _inline_command(self) -> list[bytes] | None:
        # Redis too takes a longer line if its end comes in the read that passes the limit.
        end = self._buffer.find(b"\n", 0, 2 * MAX_LINE_BYTES)
        if end < 0:
            if len(self._buffer) > MAX_LINE_BYTES:
                raise _protocol_error("too big inline request")
            return None
        line = bytes(self._buffer[:end])
        del self._buffer[: end + 1]
        try:
            return split_words(line)
        except ValueError:
            raise _protocol_error("unbalanced quotes in request") from None
