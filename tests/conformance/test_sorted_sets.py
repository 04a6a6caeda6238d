"""Sorted sets, compared with real servers."""

from itertools import combinations, product

import pytest


@pytest.fixture(params=[128, 0], ids=["listpack", "skiplist"])
def twin(request, twin):
    twin.run(["CONFIG", "SET", "zset-max-listpack-entries", request.param])
    return twin


def test_members_are_added_ranked_and_removed(twin):
    twin.run("ZADD z 2 b 1 c 2 a -inf low", "ZADD z 2 b", "ZINCRBY z 1.5 c", "ZCARD z", "TYPE z")
    twin.run("ZSCORE z c", "ZSCORE z x", "ZMSCORE z low x a", "OBJECT ENCODING z")
    for name, member in product(["ZRANK", "ZREVRANK"], ["a", "c", "x"]):
        twin.run([name, "z", member], [name, "z", member, "WITHSCORE"])
    twin.run("ZRANK z a WITHSCORES", "ZRANK z a WITHSCORE x", "ZREM z x", "ZREM z a a b c low")
    assert twin.events == [("zrem", b"z"), ("del", b"z")]


def test_missing_keys_and_other_types(twin):
    twin.run("SET string v")
    for key in ("missing", "string"):
        for name in ("ZCARD", "ZPOPMIN", "ZPOPMAX", "ZRANDMEMBER"):
            twin.run([name, key])
        for name in ("ZSCORE", "ZMSCORE", "ZRANK", "ZREM", "ZPOPMIN", "ZRANDMEMBER", "ZSCAN"):
            twin.run([name, key, 0])
        for name in ("ZRANGE", "ZCOUNT", "ZREMRANGEBYRANK", "ZREMRANGEBYSCORE", "ZLEXCOUNT"):
            twin.run([name, key, 0, 1])
        twin.run(["ZLEXCOUNT", key, "-", "+"], ["ZADD", key, "XX", 1, "a"], ["ZADD", key, 1, "a"])


def test_every_pair_of_zadd_flags(twin):
    for flags in combinations(["NX", "XX", "GT", "LT", "CH", "INCR", "ch"], 2):
        twin.run("DEL z", "ZADD z 5 a")
        for words in ("7 a", "-1 a", "0 a", "1 new", "9 a 9 other"):
            twin.run(["ZADD", "z", *flags, *words.split()])
        twin.run("ZRANGE z 0 -1 WITHSCORES")


def test_a_bad_score_changes_nothing(twin):
    for score in ("x", "", "nan", " 1", "1 ", "1e999", "(1", "1_0"):
        twin.run(["ZADD", "z", 1, "a", score, "b"], ["ZINCRBY", "z", score, "a"])
    twin.run("ZADD z 1 a 2", "ZADD z NX CH", "ZINCRBY z NX a", "EXISTS z")
    twin.run("ZADD z inf a", "ZINCRBY z -inf a", "ZSCORE z a")


def test_scores_are_spelled_as_in_redis(twin):
    for score in ("0.1", "1e-7", "1e20", "0x10", "1700000000.1234567", "1700000000.25", "-0"):
        twin.run("DEL z", ["ZADD", "z", score, "a"], "ZSCORE z a", "ZSCAN z 0")


def test_ranges_by_rank(twin):
    twin.run("ZADD z 1 a 2 b 3 c 4 d")
    for first, last in product([0, 2, -1, -9, 9], [0, 2, -1, -2, -9, 9]):
        twin.run(f"ZRANGE z {first} {last}", f"ZREVRANGE z {first} {last} WITHSCORES")
        twin.run(f"ZRANGESTORE copy z {first} {last} REV", "ZREMRANGEBYRANK copy 1 -1")


def test_ranges_by_score(twin):
    twin.run("ZADD z -inf low 1 a 2 b 2 c 3 d inf high")
    for low, high in product(["-inf", "(-inf", "2", "(2", "(inf"], ["inf", "(inf", "2", "(3", "0"]):
        twin.run(f"ZRANGEBYSCORE z {low} {high} WITHSCORES", f"ZREVRANGEBYSCORE z {high} {low}")
        twin.run(f"ZCOUNT z {low} {high}", "COPY z y REPLACE", f"ZREMRANGEBYSCORE y {low} {high}")
    for bound in ("", "(", " 2", "2 ", "1e999", "1e-999", "nan", "[1", "0x2", "2\0x"):
        twin.run(["ZCOUNT", "z", bound, "inf"])


def test_ranges_by_member(twin):
    twin.run("ZADD z 0 '' 0 a 0 ab 0 b 0 c")
    for low, high in product(["-", "+", "[a", "(a", "(", "a"], ["+", "-", "[b", "(b", "[", "+x"]):
        twin.run(f"ZRANGEBYLEX z {low} {high}", f"ZRANGE z {high} {low} BYLEX REV")
        twin.run(f"ZLEXCOUNT z {low} {high}", "COPY z y REPLACE", f"ZREMRANGEBYLEX y {low} {high}")


def test_limits(twin):
    twin.run("ZADD z 0 a 0 b 0 c 0 d")
    for offset, count in product([0, 1, 4, -1, -9], [0, 2, 9, -1]):
        limit = f"LIMIT {offset} {count}"
        twin.run(f"ZRANGEBYSCORE z 0 0 {limit}", f"ZREVRANGEBYLEX z + (a {limit}")


def test_options_that_do_not_go_together(twin):
    twin.run("ZADD z 0 a 0 b")
    names = ("ZRANGE z", "ZREVRANGE z", "ZRANGEBYSCORE z", "ZRANGEBYLEX z", "ZRANGESTORE y z")
    options = ("LIMIT 0 1", "LIMIT 1 -1", "LIMIT 0", "LIMIT x 1", "REV REV", "BYSCORE BYLEX")
    for name, option in product(names, (*options, "BYLEX WITHSCORES", "WITHSCORES")):
        twin.run(f"{name} 0 1 {option}")


@pytest.mark.parametrize("operation", ["ZUNION", "ZINTER", "ZDIFF"])
def test_algebra(twin, operation):
    twin.run("ZADD a 1 x 2 y inf z", "ZADD b 5 y -inf z 4 w 0 v", "SADD set y z", "SET string v")
    for words in (
        *("1 a", "2 a b", "3 b a set", "2 a a", "2 a missing", "2 missing string", "0 a", "3 a b"),
        *("2 a b WEIGHTS 2 0", "2 a set AGGREGATE min", "2 b a WEIGHTS 0 2 AGGREGATE MAX", "x a"),
        *(
            "2 a b WEIGHTS 1",
            "2 a b WEIGHTS 1 x",
            "1 a AGGREGATE",
            "1 a AGGREGATE x",
            "1 a LIMIT 1",
        ),
    ):
        twin.run(f"{operation} {words}", f"{operation} {words} WITHSCORES", "SET y v EX 1000")
        twin.run(f"{operation}STORE y {words}", "ZRANGE y 0 -1 WITHSCORES", "TTL y")
    twin.run(f"{operation}STORE y 1 a WITHSCORES", f"{operation}STORE a 2 a b", "ZCARD a")


def test_size_of_an_intersection(twin):
    twin.run("ZADD a 1 x 2 y 3 z", "SADD b y z")
    for options in ("", "LIMIT 1", "LIMIT 0", "LIMIT -1", "LIMIT", "WITHSCORES", "WEIGHTS 1 1"):
        twin.run(f"ZINTERCARD 2 a b {options}")


def test_pops(twin):
    twin.run("ZADD z 1 a 2 b 3 c 4 d 5 e 6 f 7 g 8 h", "SET string v")
    twin.run("ZPOPMIN z", "ZPOPMAX z 1", "ZPOPMIN z 0", "ZPOPMIN z -1", "ZPOPMIN z 1 1")
    twin.run("ZMPOP 2 missing z MAX", "ZMPOP 2 z string min COUNT 2", "ZMPOP 2 string z MIN")
    twin.run("ZMPOP 0 z MIN", "ZMPOP 2 z MIN", "ZMPOP 1 z MIN COUNT 0", "ZMPOP 1 missing MIN")
    twin.run("BZPOPMIN missing z 0", "BZPOPMAX z x", "BZPOPMAX z -1", "BZMPOP x 0 z MIN")
    twin.run("BZMPOP 0 1 z MAX COUNT 9")
    assert twin.events == [("zpopmax", b"z"), ("del", b"z")]


def test_blocked_clients_are_served_in_order(twin):
    waiters = [twin.connect() for _ in range(3)]
    commands = ("BZPOPMAX other z 0", "BZMPOP 0 1 z MIN COUNT 2", "BZPOPMIN z 0")
    for waiter, command in zip(waiters, commands, strict=True):
        waiter.block(command)
    twin.run("SET z string", "DEL z", "ZADD z 1 a 2 b 3 c")
    assert waiters[0].read()[:2] == [b"z", b"c"]
    waiters[1].read()
    twin.run("ZADD source 1 x", "ZUNIONSTORE z 1 source")
    assert waiters[2].read()[:2] == [b"z", b"x"]


def test_blocking_pops_time_out_and_never_block_a_transaction(twin):
    twin.run("BZPOPMIN z 0.001")
    assert twin.run("MULTI", "BZPOPMAX z 0", "BZMPOP 0 1 z MIN", "EXEC") == [None, None]


def test_random_members(twin):
    twin.run("ZADD z 1 a 2 b 3 c", "ZRANDMEMBER z", "ZRANDMEMBER z 1 WITHVALUES")
    for count in (0, 2, 9, -9, "x"):
        twin.run(["ZRANDMEMBER", "z", count], ["ZRANDMEMBER", "z", count, "WITHSCORES"])
    assert len({wire.frame("ZRANDMEMBER z 3 WITHSCORES") for wire in twin.wires.values()}) == 1
