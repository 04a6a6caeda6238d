import pytest

from tests.conformance.harness import OURS, Outcome, judge
from tests.support.wire import Error

VALUES = [
    ("SET k v", "GET k"),
    ("RPUSH k a b a", "LRANGE k 0 -1"),
    ("SADD k 1 2", "SMEMBERS k"),
    ("HSET k a 1", "HGETALL k"),
    ("ZADD k 1 a 2 b", "ZRANGE k 0 -1 WITHSCORES"),
    ("XADD k 1 a 1", "XRANGE k - +"),
]


def dump(twin, key):
    return {name: wire.must(["DUMP", key]) for name, wire in twin.wires.items()}


def restore(twin, payloads, key, ttl, *options):
    """Compare a RESTORE that gives each server its own payload."""
    replies = {
        name: wire.frame(["RESTORE", key, ttl, payloads[name], *options])
        for name, wire in twin.wires.items()
    }
    events = twin.take_events()
    judge([b"RESTORE"], {name: Outcome(replies[name], events[name]) for name in replies})
    return replies[OURS].plain


def test_encodings_of_strings(twin):
    for value in ("12", "-1", "10000", "012", "", "x" * 44, "x" * 45, 2**63):
        twin.run(["SET", "k", value], "OBJECT ENCODING k", "OBJECT REFCOUNT k")
    for edit in ("APPEND k 1", "SETRANGE k 0 2", "SETBIT k 0 0", "INCR k", "BITOP OR k k"):
        twin.run("SET k 1", edit, "OBJECT ENCODING k", "COPY k c REPLACE", "OBJECT ENCODING c")


def test_a_list_outgrows_its_listpack_and_returns_at_half_the_size(twin):
    twin.run(["RPUSH", "big", "x" * 9000], "OBJECT ENCODING big")
    twin.run("CONFIG SET list-max-listpack-size 4")
    for command in ["RPUSH k a"] * 6 + ["RPOP k"] * 5:
        twin.run(command, "OBJECT ENCODING k")


def test_idle_time_and_frequency_each_need_their_policy(twin):
    twin.run(
        "SET k v", "OBJECT FREQ k", "OBJECT FREQ none", "OBJECT IDLETIME none", "OBJECT junk k"
    )
    twin.run("CONFIG SET maxmemory-policy allkeys-lfu lfu-log-factor 0 lfu-decay-time 0")
    twin.run("SET n v", "OBJECT IDLETIME n", "GET n", "TOUCH n", "EXISTS n", "TTL n")
    assert twin.run("OBJECT FREQ n") == 7
    assert twin.run("SET m v", "GET m", "RENAME n m", "OBJECT FREQ m") == 5
    restore(twin, dump(twin, "k"), "r", 0, "FREQ", 100)
    assert twin.run("OBJECT FREQ r") == 100


def test_looking_at_a_key_leaves_it_idle_and_reading_it_does_not(twin):
    twin.run("SET k v")
    restore(twin, dump(twin, "k"), "k", 0, "REPLACE", "IDLETIME", 1000)
    for command, is_idle in [("TYPE k", True), ("TTL k", True), ("SCAN 0", True), ("GET k", False)]:
        twin.run(command)
        for wire in twin.wires.values():
            assert (wire.must("OBJECT IDLETIME k") >= 1000) == is_idle


def test_memory_usage_grows_with_the_value(twin):
    twin.run("MEMORY USAGE k", "MEMORY USAGE k SAMPLES -1", "MEMORY USAGE k SAMPLES", "SET k v")
    small = twin.run("MEMORY USAGE k SAMPLES 0")
    assert twin.run("SETRANGE k 5000 x", "MEMORY USAGE k") >= small + 5000


@pytest.mark.parametrize(("make", "read"), VALUES)
def test_restore_gives_back_what_was_dumped(twin, make, read):
    before = twin.run(make, read)
    payloads = dump(twin, "k")
    assert restore(twin, payloads, "k", 0).message.startswith("BUSYKEY")
    restore(twin, payloads, "k", 500_000, "REPLACE")
    assert twin.events == [("new", b"k"), ("restore", b"k")]
    assert twin.run("TTL k", read) == before


def test_restore_with_deadlines_and_bad_options(twin):
    twin.run("SET k v")
    payloads = dump(twin, "k")
    for ttl, *options in [
        *([1, "ABSTTL"], [4102444800000, "ABSTTL"], [-1], ["x"], [0, "junk"]),
        *([0, "IDLETIME", -1], [0, "FREQ", 256], [0, "FREQ", 1, "IDLETIME", 1], [0, "FREQ"]),
    ]:
        twin.run("SET k v", "DEL new")
        restore(twin, payloads, "k", ttl, "REPLACE", *options)
        restore(twin, payloads, "new", ttl, *options)
        twin.run("PEXPIRETIME k", "PEXPIRETIME new")


def test_restore_replaces_a_dead_key_without_expiring_it(twin):
    twin.run("SET k v")
    payloads = dump(twin, "k")
    twin.kill("k")
    restore(twin, payloads, "k", 0, "REPLACE")
    assert twin.events == [("new", b"k"), ("restore", b"k")]


def test_a_damaged_payload_is_refused_and_replaces_nothing(twin):
    twin.run("SET k value")
    damaged = {name: raw.replace(b"value", b"valve") for name, raw in dump(twin, "k").items()}
    assert isinstance(restore(twin, damaged, "k", 0, "REPLACE"), Error)
    assert twin.run("RESTORE k 0 '' REPLACE", "RESTORE-ASKING k 0 x REPLACE", "GET k") == b"value"
