"""Sets, compared with real servers."""

from itertools import product

import pytest

from tests.conformance.harness import OURS
from tests.support.servers import VALKEY


def assert_same_order(twin, command):
    """Redis 7.0 has no listpack sets, so only Valkey can judge their order."""
    assert twin.wires[OURS].frame(command) == twin.wires[VALKEY].frame(command), command


def test_members_are_added_tested_and_removed(twin):
    twin.run("SADD s a b a ''", "SADD s a", "SCARD s", "SMEMBERS s", "TYPE s")
    twin.run("SISMEMBER s a", "SISMEMBER s x", "SMISMEMBER s a x a", "SREM s x", "SREM s a a")
    twin.run("SREM s b ''")
    assert twin.events == [("srem", b"s"), ("del", b"s")]


def test_missing_keys_and_other_types(twin):
    twin.run("SET string v")
    for key in ("missing", "string"):
        for name in ("SCARD", "SMEMBERS", "SPOP", "SRANDMEMBER"):
            twin.run([name, key])
        for name in ("SISMEMBER", "SMISMEMBER", "SREM", "SPOP", "SRANDMEMBER", "SSCAN", "SADD"):
            twin.run([name, key, 0])


@pytest.mark.parametrize("member", ["a", "x"])
def test_moves(twin, member):
    for source, target in product(["one", "two", "missing", "string"], repeat=2):
        twin.run("FLUSHALL", "SADD one a", "SADD two a b", "SET string v")
        twin.run(["SMOVE", source, target, member], ["SMEMBERS", source], ["SMEMBERS", target])


def test_a_move_from_nothing_still_expires_its_target(twin):
    twin.run("SADD target a")
    twin.kill("target")
    twin.run("SMOVE missing target a")
    assert twin.events == [("expired", b"target")]


@pytest.mark.parametrize("operation", ["SINTER", "SUNION", "SDIFF"])
def test_algebra(twin, operation):
    twin.run("SADD a 1 2 3 x", "SADD b 3 2 9", "SADD c x 2", "SET string v")
    for keys in ("a", "a b", "b a", "a b c", "a a", "a missing", "missing a", "missing string"):
        twin.run(f"{operation} {keys}", "SET target v EX 1000", f"{operation}STORE target {keys}")
        twin.run("SMEMBERS target", "TTL target", "DEL target", f"{operation}STORE target {keys}")
    twin.run(f"{operation}STORE a a b", "SMEMBERS a")


def test_an_empty_result_deletes_a_dead_target_without_expiring_it(twin):
    twin.run("SADD s a", "SET one v", "SET two v")
    twin.kill("one", "two")
    twin.run("SUNIONSTORE one s", "SUNIONSTORE two missing")
    assert twin.events == [("keymiss", b"missing"), ("del", b"two")]


def test_size_of_an_intersection(twin):
    twin.run("SADD a 1 2 3", "SADD b 2 3 4")
    for words in ("2 a b", "2 a b LIMIT 1", "2 a b LIMIT 0", "1 a LIMIT 1 LIMIT 2", "2 a missing"):
        twin.run(f"SINTERCARD {words}")
    for words in ("0 a", "x a", "3 a b", "1 a b", "1 a LIMIT", "1 a LIMIT -1", "1 a LIMIT x"):
        twin.run(f"SINTERCARD {words}")


def test_pops_and_picks(twin):
    twin.run("SADD s a b c d e f")
    for count in ("", 0, 2, 9, -9, "x", "1 1"):
        twin.run(f"SRANDMEMBER s {count}")
    twin.run("SPOP s -1", "SPOP s x", "SPOP s 1 1", "SPOP s 0")
    popped = [twin.run("SPOP s"), *twin.run("SPOP s 2"), *twin.run("SPOP s 9")]
    assert twin.events == [("spop", b"s"), ("del", b"s")]
    assert b"".join(sorted(popped)) == b"abcdef"


def test_picks_from_a_large_set_are_distinct_and_reach_every_member(twin):
    members = {b"m%d" % n for n in range(200)}
    twin.run(["SADD", "s", *sorted(members)])
    for count in (10, 150):
        assert len(members & set(twin.run(["SRANDMEMBER", "s", count]))) == count
    assert {twin.ours.must("SPOP s") for _ in members} == members


def test_intsets_are_sorted_and_listpacks_keep_the_order_of_insertion(twin):
    twin.run("SADD numbers 30 -5 7 100", "SADD words z a m", "SADD mixed 9 1", "SADD mixed x 5 07")
    for key in ("numbers", "words", "mixed"):
        for command in (f"SMEMBERS {key}", f"SSCAN {key} 0", f"SRANDMEMBER {key} 9"):
            assert_same_order(twin, command)
    twin.run("SUNIONSTORE union words numbers", "SDIFFSTORE difference mixed numbers")
    for command in (
        "SMEMBERS union",
        "SMEMBERS difference",
        "SINTER union words",
        "SUNION numbers",
    ):
        assert_same_order(twin, command)


@pytest.mark.parametrize(
    ("writes", "encoding"),
    [
        (["1 2 3"], b"intset"),
        (["1 2 3", "4"], b"hashtable"),
        (["1 2 3 4"], b"listpack"),
        (["1", "1 1 1 1"], b"hashtable"),
        (["1 2", "a"], b"listpack"),
        (["1234567890", "a"], b"hashtable"),
        (["a b c d e", "f"], b"hashtable"),
        (["a", "abcdefghi"], b"hashtable"),
    ],
)
def test_encodings_follow_the_settings(twin, writes, encoding):
    for wire in (twin.ours, twin.wires[VALKEY]):
        wire.must("CONFIG SET set-max-intset-entries 3")
        wire.must("CONFIG SET set-max-listpack-entries 5 set-max-listpack-value 8")
        for members in writes:
            wire.must(f"SADD s {members}")
        assert wire.must("OBJECT ENCODING s") == encoding


def test_a_hash_table_keeps_no_order(twin):
    members = [b"%03d" % n for n in range(200)]
    answered = twin.run(["SADD", "s", *members], "SMEMBERS s")
    assert answered != members == sorted(answered)
