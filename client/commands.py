"""Typed methods, named and shaped as in redis-py. `Client` runs each; `Pipeline` queues it."""

import builtins
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import chain
from typing import Any, TypeVar

from .link import Argument

Key = str | bytes
Ttl = int | timedelta
Moment = int | datetime
Score = float | str
_T = TypeVar("_T")


def same(reply: Any) -> Any:
    return reply


def _time(value: Ttl | Moment, per_second: int) -> int:
    if isinstance(value, timedelta):
        return int(value.total_seconds() * per_second)
    return int(value.timestamp() * per_second) if isinstance(value, datetime) else value


def _flags(**flags: bool) -> list[Argument]:
    return [name.upper() for name, wanted in flags.items() if wanted]


def _options(**options: Argument | None) -> list[Argument]:
    return [
        w for name, value in options.items() if value is not None for w in (name.upper(), value)
    ]


def _ttl_options(**options: Ttl | Moment | None) -> list[Argument]:
    given = {name: value for name, value in options.items() if value is not None}
    return _options(**{n: _time(value, 1000 if n[0] == "p" else 1) for n, value in given.items()})


def _pairs(reply: list[Any]) -> list[Any]:
    return [tuple(item) if type(item) is list else item for item in reply]


def _limit(start: int | None, num: int | None) -> list[Argument]:
    if (start is None) != (num is None):
        raise ValueError("give both start and num, or neither")
    return [] if start is None or num is None else ["LIMIT", start, num]


class Commands:
    """Results that hold keys or values are typed `Any`: bytes, or text with `decode_responses`."""

    def _call(self, convert: Callable[[Any], _T], *words: Argument) -> _T:
        raise NotImplementedError

    def execute(self, *words: Argument) -> Any:
        """Any command, with its RESP3 reply as Python values. A status, such as OK, is a `str`."""
        if not words:
            raise ValueError("execute needs a command")
        return self._call(same, *words)

    # Strings

    def set(
        self,
        name: Key,
        value: Argument,
        ex: Ttl | None = None,
        px: Ttl | None = None,
        nx: bool = False,
        xx: bool = False,
        keepttl: bool = False,
        get: bool = False,
        exat: Moment | None = None,
        pxat: Moment | None = None,
    ) -> Any:
        """True, or None if NX or XX stopped it; with `get`, the old value."""
        options = _ttl_options(ex=ex, px=px, exat=exat, pxat=pxat)
        if nx or xx or keepttl or get:
            options += _flags(nx=nx, xx=xx, keepttl=keepttl, get=get)
        return self._call(same if get else _true_or_none, b"SET", name, value, *options)

    def get(self, name: Key) -> Any:
        return self._call(same, b"GET", name)

    def getdel(self, name: Key) -> Any:
        return self._call(same, b"GETDEL", name)

    def getex(
        self,
        name: Key,
        ex: Ttl | None = None,
        px: Ttl | None = None,
        exat: Moment | None = None,
        pxat: Moment | None = None,
        persist: bool = False,
    ) -> Any:
        options = _ttl_options(ex=ex, px=px, exat=exat, pxat=pxat) + _flags(persist=persist)
        return self._call(same, b"GETEX", name, *options)

    def setex(self, name: Key, time: Ttl, value: Argument) -> bool:
        return self._call(bool, b"SETEX", name, _time(time, 1), value)

    def psetex(self, name: Key, time_ms: Ttl, value: Argument) -> bool:
        return self._call(bool, b"PSETEX", name, _time(time_ms, 1000), value)

    def setnx(self, name: Key, value: Argument) -> bool:
        return self._call(bool, b"SETNX", name, value)

    def mget(self, keys: Key | Sequence[Key], *more: Key) -> list[Any]:
        first = [keys] if isinstance(keys, str | bytes) else keys
        return self._call(list, b"MGET", *first, *more)

    def mset(self, mapping: Mapping[Any, Argument]) -> bool:
        return self._call(bool, b"MSET", *chain.from_iterable(mapping.items()))

    def incrby(self, name: Key, amount: int = 1) -> int:
        return self._call(int, b"INCRBY", name, amount)

    def decrby(self, name: Key, amount: int = 1) -> int:
        return self._call(int, b"DECRBY", name, amount)

    incr, decr = incrby, decrby

    # Keys and TTLs

    def expire(self, name: Key, time: Ttl, **condition: bool) -> bool:
        """`condition` is `nx`, `xx`, `gt` or `lt`, here and in the next three."""
        return self._call(bool, b"EXPIRE", name, _time(time, 1), *_flags(**condition))

    def pexpire(self, name: Key, time: Ttl, **condition: bool) -> bool:
        return self._call(bool, b"PEXPIRE", name, _time(time, 1000), *_flags(**condition))

    def expireat(self, name: Key, when: Moment, **condition: bool) -> bool:
        return self._call(bool, b"EXPIREAT", name, _time(when, 1), *_flags(**condition))

    def pexpireat(self, name: Key, when: Moment, **condition: bool) -> bool:
        return self._call(bool, b"PEXPIREAT", name, _time(when, 1000), *_flags(**condition))

    def ttl(self, name: Key) -> int:
        return self._call(int, b"TTL", name)

    def pttl(self, name: Key) -> int:
        return self._call(int, b"PTTL", name)

    def expiretime(self, name: Key) -> int:
        return self._call(int, b"EXPIRETIME", name)

    def pexpiretime(self, name: Key) -> int:
        return self._call(int, b"PEXPIRETIME", name)

    def persist(self, name: Key) -> bool:
        return self._call(bool, b"PERSIST", name)

    def delete(self, *names: Key) -> int:
        return self._call(int, b"DEL", *names)

    def unlink(self, *names: Key) -> int:
        return self._call(int, b"UNLINK", *names)

    def exists(self, *names: Key) -> int:
        return self._call(int, b"EXISTS", *names)

    def type(self, name: Key) -> str:
        return self._call(str, b"TYPE", name)

    def rename(self, src: Key, dst: Key) -> bool:
        return self._call(bool, b"RENAME", src, dst)

    def keys(self, pattern: Key = "*") -> list[Any]:
        return self._call(list, b"KEYS", pattern)

    def scan(
        self, cursor: int = 0, match: Key | None = None, count: int | None = None
    ) -> tuple[int, list[Any]]:
        options = _options(match=match, count=count)
        return self._call(lambda reply: (int(reply[0]), reply[1]), b"SCAN", cursor, *options)

    # Hashes

    def hset(
        self,
        name: Key,
        key: Argument | None = None,
        value: Argument | None = None,
        mapping: Mapping[Any, Argument] | None = None,
    ) -> int:
        first = [part for part in (key, value) if part is not None]
        return self._call(int, b"HSET", name, *first, *chain.from_iterable((mapping or {}).items()))

    def hget(self, name: Key, key: Argument) -> Any:
        return self._call(same, b"HGET", name, key)

    def hgetall(self, name: Key) -> dict[Any, Any]:
        return self._call(dict, b"HGETALL", name)

    def hdel(self, name: Key, *keys: Argument) -> int:
        return self._call(int, b"HDEL", name, *keys)

    def hincrby(self, name: Key, key: Argument, amount: int = 1) -> int:
        return self._call(int, b"HINCRBY", name, key, amount)

    def hexpire(self, name: Key, seconds: Ttl, *fields: Argument, **condition: bool) -> list[int]:
        words = [_time(seconds, 1), *_flags(**condition), b"FIELDS", len(fields), *fields]
        return self._call(list, b"HEXPIRE", name, *words)

    def httl(self, name: Key, *fields: Argument) -> list[int]:
        return self._call(list, b"HTTL", name, b"FIELDS", len(fields), *fields)

    # Lists

    def lpush(self, name: Key, *values: Argument) -> int:
        return self._call(int, b"LPUSH", name, *values)

    def rpush(self, name: Key, *values: Argument) -> int:
        return self._call(int, b"RPUSH", name, *values)

    def lpop(self, name: Key, count: int | None = None) -> Any:
        return self._call(same, b"LPOP", name, *([] if count is None else [count]))

    def rpop(self, name: Key, count: int | None = None) -> Any:
        return self._call(same, b"RPOP", name, *([] if count is None else [count]))

    def lrange(self, name: Key, start: int, end: int) -> list[Any]:
        return self._call(list, b"LRANGE", name, start, end)

    def llen(self, name: Key) -> int:
        return self._call(int, b"LLEN", name)

    # Sets

    def sadd(self, name: Key, *values: Argument) -> int:
        return self._call(int, b"SADD", name, *values)

    def srem(self, name: Key, *values: Argument) -> int:
        return self._call(int, b"SREM", name, *values)

    def smembers(self, name: Key) -> builtins.set[Any]:
        return self._call(set, b"SMEMBERS", name)

    def sismember(self, name: Key, value: Argument) -> bool:
        return self._call(bool, b"SISMEMBER", name, value)

    def scard(self, name: Key) -> int:
        return self._call(int, b"SCARD", name)

    # Sorted sets

    def zadd(self, name: Key, mapping: Mapping[Any, float], **flags: bool) -> int:
        """`flags` are `nx`, `xx`, `gt`, `lt` and `ch`."""
        entries = chain.from_iterable((score, member) for member, score in mapping.items())
        return self._call(int, b"ZADD", name, *_flags(**flags), *entries)

    def zrem(self, name: Key, *values: Argument) -> int:
        return self._call(int, b"ZREM", name, *values)

    def zscore(self, name: Key, value: Argument) -> float | None:
        score: float | None = self._call(same, b"ZSCORE", name, value)
        return score

    def zcard(self, name: Key) -> int:
        return self._call(int, b"ZCARD", name)

    def zrange(
        self, name: Key, start: int, end: int, desc: bool = False, withscores: bool = False
    ) -> list[Any]:
        flags = _flags(rev=desc, withscores=withscores)
        return self._call(_pairs, b"ZRANGE", name, start, end, *flags)

    def zrangebyscore(
        self,
        name: Key,
        min: Score,
        max: Score,
        start: int | None = None,
        num: int | None = None,
        withscores: bool = False,
    ) -> list[Any]:
        options = _limit(start, num) + _flags(withscores=withscores)
        return self._call(_pairs, b"ZRANGEBYSCORE", name, min, max, *options)

    def zremrangebyscore(self, name: Key, min: Score, max: Score) -> int:
        return self._call(int, b"ZREMRANGEBYSCORE", name, min, max)

    # The server

    def ping(self) -> bool:
        return self._call(bool, b"PING")

    def dbsize(self) -> int:
        return self._call(int, b"DBSIZE")

    def flushall(self) -> bool:
        return self._call(bool, b"FLUSHALL")

    def time(self) -> tuple[int, int]:
        return self._call(lambda reply: (int(reply[0]), int(reply[1])), b"TIME")

    def config_set(self, name: str, value: Argument) -> bool:
        return self._call(bool, b"CONFIG", b"SET", name, value)

    def config_get(self, pattern: str = "*") -> dict[str, str]:
        return self._call(lambda reply: dict(decoded(reply)), b"CONFIG", b"GET", pattern)

    def publish(self, channel: Key, message: Argument) -> int:
        return self._call(int, b"PUBLISH", channel, message)

    def eval(self, script: str, numkeys: int, *keys_and_args: Argument) -> Any:
        return self._call(same, b"EVAL", script, numkeys, *keys_and_args)


def _true_or_none(reply: Any) -> bool | None:
    return True if reply else None


def decoded(reply: Any) -> Any:
    """`reply` with text in place of bytes. Bytes that are not UTF-8 survive being sent back."""
    if isinstance(reply, bytes):
        return reply.decode(errors="surrogateescape")
    if isinstance(reply, dict):
        return {decoded(key): decoded(value) for key, value in reply.items()}
    return [decoded(item) for item in reply] if isinstance(reply, list) else reply
