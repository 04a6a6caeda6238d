"""String commands."""

from ..arguments import to_int
from ..command_table import ONE_KEY, command
from ..connection import Connection
from ..notifications import GENERIC, STRING
from ..protocol.integers import INT64_MAX
from ..protocol.replies import Reply, ReplyError, syntax_error, wrong_type
from ..values.base import Value

# option: milliseconds in its unit, and whether it counts from now
_TTL_OPTIONS = {b"EX": (1000, True), b"PX": (1, True), b"EXAT": (1000, False), b"PXAT": (1, False)}


def as_string(value: Value | None) -> bytes | None:
    if value is None or type(value) is bytes:
        return value
    if type(value) is bytearray:
        return bytes(value)
    raise wrong_type()


def _deadline(c: Connection, option: bytes, raw: bytes) -> int:
    unit_ms, relative = _TTL_OPTIONS[option]
    span = to_int(raw) * unit_ms
    deadline = span + c.node.now if relative else span
    if span <= 0 or deadline > INT64_MAX:
        raise ReplyError(f"ERR invalid expire time in '{c.node.cause}' command")
    return deadline


@command("GET", 2, "readonly fast", ONE_KEY)
def get(c: Connection, key: bytes) -> Reply:
    return as_string(c.db.read(key))


@command("SET", -3, "write denyoom", ONE_KEY)
def set_(c: Connection, key: bytes, value: bytes, *options: bytes) -> Reply:
    condition = ttl_option = ttl = None
    wants_old = False
    words = iter(options)
    for word in words:
        option = word.upper()
        if option in _TTL_OPTIONS and ttl_option in (None, option):
            ttl_option, ttl = option, next(words, None)
            if ttl is None:
                raise syntax_error()
        elif option == b"KEEPTTL" and ttl_option in (None, option):
            ttl_option = option
        elif option in (b"NX", b"XX") and condition in (None, option):
            condition = option
        elif option == b"GET":
            wants_old = True
        else:
            raise syntax_error()
    deadline = _deadline(c, ttl_option, ttl) if ttl_option and ttl is not None else None

    db = c.db
    reply = as_string(db.read(key)) if wants_old else "OK"
    exists = db.find(key) is not None
    if condition and exists != (condition == b"XX"):
        return reply if wants_old else None
    db.put(key, value, ttl_option is not None)
    if deadline is not None:
        db.set_deadline(key, deadline)
    db.notify(STRING, "set", key)
    if deadline is not None:
        db.notify(GENERIC, "expire", key)
    return reply
