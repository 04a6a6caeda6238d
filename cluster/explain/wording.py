"""Small phrases that stories share. Whatever a user named passes through `printable`."""

from collections.abc import Iterable

from ..display import printable
from ..durations import seconds_text
from .evidence import Evidence

_MAX_SHOWN_BYTES = 200
_MAX_LISTED = 8

RECONCILE = "reconcile from a sorted set of due times"


def shown(name: bytes) -> str:
    """A key or a channel."""
    if len(name) > _MAX_SHOWN_BYTES:
        return f"{printable(name[:_MAX_SHOWN_BYTES])}... ({len(name):,} bytes)"
    return printable(name) or '""'


def quoted(name: str) -> str:
    return f'"{shown(name.encode(errors="backslashreplace"))}"' if name else '""'


def who(name: str) -> str:
    """A subscriber, by its CLIENT SETNAME."""
    return quoted(name) if name else "an unnamed subscriber"


def sentence(text: str) -> str:
    """With a capital, unless it opens with a node's name."""
    return text if text.startswith("node-") else text[:1].upper() + text[1:]


def listed(items: Iterable[str]) -> str:
    """As "a, b and c", each once."""
    words = list(dict.fromkeys(items))
    if len(words) > _MAX_LISTED:
        words[_MAX_LISTED - 1 :] = [f"{len(words) - _MAX_LISTED + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def at(evidence: Evidence, time: int) -> str:
    """As "T+600.1s": simulated time since the start or the last reset."""
    elapsed = time - evidence.started_at
    return f"T{'-' if elapsed < 0 else '+'}{seconds_text(abs(elapsed))}"
