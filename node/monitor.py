"""The lines that MONITOR shows."""

from .command_table import Command
from .connection import Connection

_ESCAPES = {code: f"\\x{code:02x}" for code in range(256) if not 32 <= code < 127}
_ESCAPES |= {ord(raw): "\\" + shown for raw, shown in zip('\\"\n\r\t\a\b', '\\"nrtab', strict=True)}


def quoted(argument: bytes) -> str:
    """`argument` in double quotes, escaped as redis-cli shows it and reads it back."""
    return '"' + argument.decode("latin-1").translate(_ESCAPES) + '"'


def show_to_monitors(c: Connection, command: Command, argv: list[bytes]) -> None:
    if "admin" in command.flags:
        return
    node = c.node
    if command.name in ("auth", "hello"):
        argv = [argv[0]] + [b"(redacted)"] * (len(argv) - 1)
    source = c.link.address if c.link else "primary" if node.replaying else "lua"
    seconds, milliseconds = divmod(node.now, 1000)
    words = " ".join(map(quoted, argv))
    line = f"{seconds}.{milliseconds:03d}000 [{c.db.index} {source}] {words}"
    for monitor in node.clients.monitors:
        monitor.send(monitor.codec.encode(line))
