"""The limit on replies that can name one stored value many times, and so outgrow the data.

Redis has none: it fills the client's output buffer for as long as there is memory.
"""

from collections.abc import Iterable, Sequence
from operator import length_hint
from typing import TypeVar

from .replies import Reply, ReplyError

MAX_REPLY_BYTES = 512 * 1024 * 1024
MAX_REPEATS = 100
_ELEMENT_BYTES = 64
_R = TypeVar("_R", bound=Reply)


def _too_large() -> ReplyError:
    return ReplyError(f"ERR reply is larger than shardsim's limit, {MAX_REPLY_BYTES >> 20} MiB")


def reply_bytes(reply: Reply) -> int:
    """About how much memory it takes to encode."""
    if isinstance(reply, dict):
        reply = list(reply.items())
    if isinstance(reply, list | tuple):
        return _ELEMENT_BYTES + sum(map(reply_bytes, reply))
    return _ELEMENT_BYTES + length_hint(reply)


def check_strings(strings: Sequence[object]) -> None:
    """For a flat array whose elements exist already."""
    if sum(map(length_hint, strings)) > MAX_REPLY_BYTES:
        raise _too_large()


def check_repeats(names: Sequence[object]) -> None:
    """For a command that writes as it builds its reply, and so must refuse before it starts."""
    if len(names) - len(set(names)) > MAX_REPEATS:
        raise ReplyError(f"ERR arguments repeat beyond shardsim's limit, {MAX_REPEATS} times")


def collect(replies: Iterable[_R]) -> list[_R]:
    """For elements that are made one by one. It raises at the first that is too many."""
    found, room = [], MAX_REPLY_BYTES
    for reply in replies:
        room -= _ELEMENT_BYTES + len(reply) if isinstance(reply, bytes) else reply_bytes(reply)
        if room < 0:
            raise _too_large()
        found.append(reply)
    return found
