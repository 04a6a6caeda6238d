"""Seat holds on Redis Cluster: what the three workers have in common.

A hold is three writes:

    seat:12A          -> "ann"    who has the seat; it outlives the timer, whose value is lost
    hold:12A:ann      -> ""       the timer: a key with a TTL
    holds:due         sorted set of timers by deadline, for a worker that missed the event

A worker's job is to call `release` for every timer that expires.
"""

import logging
import os
import time

from redis.cluster import RedisCluster

EXPIRED = "__keyevent@0__:expired"
DUE = "holds:due"
FREE_IF_HELD_BY = """
if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end
return 0
"""

logging.basicConfig(level=logging.INFO, format="%(message)s")
log = logging.getLogger("seats")


def connect() -> RedisCluster:
    return RedisCluster.from_url(os.environ["REDIS_URL"], socket_timeout=5)


def hold(cluster: RedisCluster, seat: bytes, booking: bytes, seconds: int) -> bool:
    """Hold `seat`, unless it is taken. `booking` has no colon, and is never used twice."""
    timer = b"hold:%b:%b" % (seat, booking)
    # The seat is taken last, so a crash on the way cannot leave it held for ever.
    cluster.zadd(DUE, {timer: time.time() + seconds})
    cluster.set(timer, "", ex=seconds)
    return bool(cluster.set(b"seat:" + seat, booking, nx=True))


def release(cluster: RedisCluster, timer: bytes) -> None:
    """Idempotent: a second event, or a second worker, finds nothing left to do."""
    if not timer.startswith(b"hold:"):
        return  # the channel carries every application's keys
    seat, _, booking = timer.removeprefix(b"hold:").rpartition(b":")
    if cluster.eval(FREE_IF_HELD_BY, 1, b"seat:" + seat, booking):
        log.info("released %s", seat.decode(errors="backslashreplace"))
    cluster.zrem(DUE, timer)
