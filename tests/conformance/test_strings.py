import random

import pytest

from tests.support.wire import Error

FAR_SECONDS = 4102444800
INT64_MAX = 2**63 - 1


@pytest.mark.parametrize("before", ["DEL k", "SET k old", "SET k old EX 500", "RPUSH k a"])
def test_set_with_each_option(twin, before):
    ttls = ["EX 100", "px 100000", f"EXAT {FAR_SECONDS}", f"PXAT {FAR_SECONDS}000", "KEEPTTL"]
    for options in ["", "NX", "XX", "GET", "NX GET", "XX GET", "NX nx", "EX x EX 100", *ttls]:
        twin.run("DEL k", before, f"SET k new {options}", "GET k", "TTL k")


def test_set_refuses_bad_options_and_changes_nothing(twin):
    twin.run("SET k old")
    clashes = ["NX XX", "EX 1 PX 1", "KEEPTTL EX 1", "EX 1 KEEPTTL", "PERSIST", "EX", "EX 0 junk"]
    times = ["EX 0", "PX -1", "EXAT 0", "EX 1.5", f"EX {INT64_MAX}", f"PX {INT64_MAX}"]
    for options in clashes + times:
        assert isinstance(twin.run(f"SET k new {options}"), Error)
    twin.run("SETEX k 0 v", "PSETEX k -1 v", "SETEX k x v")
    assert twin.run("GET k") == b"old"


def test_set_over_a_dead_key_expires_it_first(twin):
    twin.run("SET k v")
    twin.kill("k")
    twin.run("SETEX k 100 v")
    assert [event for event, _ in twin.events] == ["expired", "new", "set", "expire"]


def test_set_with_a_past_deadline_stores_a_dead_key(twin):
    twin.run("SET k v PXAT 1")
    assert twin.ours.call("DBSIZE") == 1
    assert twin.ours.call("GET k") is None


@pytest.mark.parametrize("before", ["DEL k", "SET k 5 EX 500", "RPUSH k a"])
def test_variants_of_set_and_get(twin, before):
    for command in [
        *("SETNX k v", "SETEX k 100 v", "PSETEX k 100000 v", "GETSET k v", "GETDEL k", "GETEX k"),
        *("GETEX k EX 100", "GETEX k PERSIST", "GETEX k PXAT 1", f"GETEX k EXAT {FAR_SECONDS}"),
        *("GETEX k EX 0", "GETEX k NX", "GETEX k KEEPTTL", "GETEX k EX 1 PERSIST", "MGET k k none"),
        *("MSET k 1 other 2 k 3", "MSETNX other 1 k 2", "MSET k 1 other", "MSETNX k 1 other"),
        *("INCR k", "DECRBY k 7", "INCRBYFLOAT k 0.5", "APPEND k x", "SETRANGE k 3 x", "STRLEN k"),
    ]:
        twin.run("DEL k other", before, command, "MGET k other", "TTL k")


def test_counters_stay_within_64_bits(twin):
    twin.run(f"SET k {INT64_MAX - 1}", "INCR k", "INCR k", f"DECRBY k {-INT64_MAX - 1}")
    twin.run(f"SET k {-INT64_MAX}", "DECR k", "DECR k", "INCRBY k x", f"INCRBY k {INT64_MAX + 1}")
    for spelling in ["", " 1", "+1", "01", "-0", "1.0", "9" * 5000]:
        twin.run(["SET", "k", spelling], "INCR k")
    assert twin.run("SET k 1", "APPEND k 0", "INCR k") == 11


def test_incrbyfloat_reads_and_prints_long_doubles(twin):
    numbers = [
        *(
            "0.1",
            "-0.1",
            "1000.1",
            "1e30",
            "1e-18",
            "-1e-18",
            "5e-18",
            "0x1.8p3",
            "0x.8",
            ".5",
            "5.",
        ),
        *("1e4932", "1.1e4932", "1e4933", "1e-4940", "1e-4970", "0e999999999999", "1e999999999999"),
        *("inf", "-Infinity", "nan", "", ".", " 1", "1 ", "1e", "0x", "1_0", "-0", "+3"),
        *("1" * 4500, "0." + "1" * 5117, "0." + "1" * 5118),
    ]
    for number in numbers:
        twin.run("DEL k", *[["INCRBYFLOAT", "k", number]] * 2)
        twin.run(["SET", "k", number], "INCRBYFLOAT k 1000.1")


def test_rounding_errors_pile_up_as_in_redis(twin):
    rng = random.Random(1)
    for _ in range(150):
        twin.run(["INCRBYFLOAT", "k", f"{rng.uniform(-1, 1):.12f}e{rng.randrange(-10, 25)}"])


def test_ranges_of_a_string(twin):
    twin.run("SET k hello", "SET empty ''")
    offsets = [0, 2, 5, -1, -3, -9, INT64_MAX, -INT64_MAX - 1]
    for start in offsets:
        twin.run(*(f"GETRANGE k {start} {end}" for end in offsets))
    twin.run("SUBSTR k 1 3", "GETRANGE empty 0 -1", "GETRANGE none 0 -1", "GETRANGE none x 1")


def test_setrange_pads_with_zeros_and_makes_no_empty_key(twin):
    twin.run(
        "SETRANGE k 5 ''", "EXISTS k", "SETRANGE k -1 x", "SETRANGE k 2 ab", "SETRANGE k 3 xyz"
    )
    assert twin.run("GET k") == b"\0\0axyz"


def test_strings_grow_no_further_than_proto_max_bulk_len(twin):
    twin.run("SETRANGE k 536870912 x", f"SETRANGE k {2**62} x", "EXISTS k")
    twin.run("CONFIG SET proto-max-bulk-len 1mb", "SETRANGE k 1048575 x", "APPEND k x")
    assert twin.run("STRLEN k") == 2**20


def test_a_reply_in_a_transaction_is_not_changed_by_later_edits(twin):
    twin.run("SETRANGE k 0 a", "MULTI", "GET k", "MGET k", "APPEND k b", "SETRANGE k 0 x")
    assert twin.run("EXEC")[:2] == [b"a", [b"a"]]


def test_lcs_chooses_the_same_subsequence(twin):
    rng = random.Random(2)
    for _ in range(40):
        a, b = ("".join(rng.choices("abc", k=rng.randrange(40))) for _ in range(2))
        twin.run(["MSET", "a", a, "b", b], "LCS a b", "LCS a b IDX WITHMATCHLEN")
    twin.run("LCS a b LEN", "LCS a b IDX MINMATCHLEN 3", "LCS a none IDX", "LCS a b IDX LEN")
    twin.run("LCS a b MINMATCHLEN", "LCS a b MINMATCHLEN x", "RPUSH list a", "LCS a list junk")


def test_lcs_refuses_long_strings(twin):
    twin.run("SETRANGE a 20000 x", "SETRANGE long 300000 x", "SET short x")
    assert "Insufficient memory" in twin.run("LCS a a").message
    assert "shardsim's limit" in twin.ours.call("LCS long short").message
