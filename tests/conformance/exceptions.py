"""Every departure from "all three servers give the same bytes", each with its reason.

A row's `command` is a regular expression, matched without regard to case against the start of the
command's words joined by spaces, and up to the end of a word. The first row that fits is used.
"""

from collections.abc import Callable
from typing import NamedTuple

from tests.conformance.comparisons import (
    same_page,
    same_shape,
    unordered,
    unordered_pairs,
    within,
)
from tests.support.servers import REDIS, VALKEY


class Looser(NamedTuple):
    """Replies that a correct server may vary."""

    command: str
    same: Callable  # (frame, frame) -> bool
    reason: str


class VersionDifference(NamedTuple):
    """Redis 7.0 and Valkey 8 disagree, on a reply or on events, and Redis 7.4 `follows` one."""

    command: str
    follows: str
    reason: str
    when: str = ""  # a regular expression to find in "<Redis 7.0's outcome> | <Valkey 8's>"


LOOSER = [
    Looser("TTL|EXPIRETIME", within(2), "each server reads its own clock"),
    Looser("PTTL|PEXPIRETIME", within(2000), "each server reads its own clock"),
    Looser("KEYS|SMEMBERS|SINTER|SUNION|SDIFF|HKEYS|HVALS", unordered, "hash table order"),
    Looser("HGETALL|CONFIG GET", unordered_pairs, "hash table order"),
    Looser("PUBSUB (SHARD)?CHANNELS", unordered, "hash table order"),
    Looser("SCAN|SSCAN|HSCAN .* NOVALUES", same_page(1), "cursors and order are a server's own"),
    Looser("HSCAN|ZSCAN", same_page(2), "cursors and order are a server's own"),
    Looser("RANDOMKEY|SRANDMEMBER|SPOP|HRANDFIELD|ZRANDMEMBER", same_shape, "a random pick"),
    Looser("TIME|LASTSAVE", same_shape, "each server reads its own clock"),
    Looser("CLIENT ID", same_shape, "each server counts its own connections"),
]

VERSION_DIFFERENCES = [
    VersionDifference(
        r"SET .* (EXAT|PXAT)", REDIS, "7.4 stores a key whose deadline has passed; Valkey does not"
    ),
    VersionDifference(
        r"SCAN .* TYPE", REDIS, "7.4 removes a dead key of another type; Valkey does not", "expired"
    ),
    VersionDifference("CLIENT SETINFO", VALKEY, "added in 7.2"),
]
