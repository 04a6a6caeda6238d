"""The cure for most lost events: due times in a sorted set, which a consumer polls."""

from tests.support.wire import call

_INDEX = "{c}due"


class DueTimes:
    def __init__(self, cluster):
        self._owner = cluster.owner

    def _call(self, name, key, *words):
        return call(self._owner(key), [name, key, *words])

    def _now_ms(self):
        seconds, microseconds = call(self._owner(_INDEX), "TIME")
        return int(seconds) * 1000 + int(microseconds) // 1000

    def set(self, key, ttl_ms):
        self._call("ZADD", _INDEX, self._now_ms() + ttl_ms, key)
        self._call("SET", key, "v", "PX", ttl_ms)

    def reconcile(self):
        """The keys that are due and gone. Each is given once."""
        due = self._call("ZRANGEBYSCORE", _INDEX, "-inf", self._now_ms())
        gone = [key.decode() for key in due if not self._call("EXISTS", key)]
        return [key for key in gone if self._call("ZREM", _INDEX, key)]
