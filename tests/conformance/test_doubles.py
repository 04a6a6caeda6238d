"""How doubles are written. Redis 7.0 prints 17 digits, so only Valkey 8 can stand for 7.4."""

from random import Random

from shardsim.node.protocol.replies import format_double
from tests.support.servers import VALKEY
from tests.support.wire import Wire


def test_doubles_are_laid_out_as_redis_does(oracles):
    random = Random(1)
    values = [2.0**62, 2.0**62 + 1024, -(2.0**63), 5e-324, 1.7976931348623157e308, 0.1 + 0.2]
    for digits in range(1, 14):
        for power in range(-25, 15):
            values.append(float(f"{random.randrange(-(10**digits), 10**digits) | 1}e{power}"))
    oracle = oracles[VALKEY]
    with Wire(oracle.host, oracle.port) as wire:
        wire.must(["ZADD", "doubles", *(word for value in values for word in (value, value))])
        shown = wire.must(["ZMSCORE", "doubles", *values])
    different = [
        (ours, real)
        for ours, real in zip(map(format_double, values), shown, strict=True)
        if ours != real
    ]
    # Redis's algorithm now and then misses the shortest digits, and prints the same number longer.
    assert all(float(ours) == float(real) and len(ours) < len(real) for ours, real in different)
    assert len(different) < len(values) / 100
