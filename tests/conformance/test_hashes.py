"""Hashes, compared with real servers. Field deadlines are in `test_hash_expiry.py`."""

import pytest

from tests.support.wire import Error

INT64_MAX = 2**63 - 1


def test_fields_are_written_read_and_removed(twin):
    twin.run("HSET h a 1 b 2 a 3", "HMSET h c 4 b ''", "HSETNX h a 9", "HSETNX h d 5")
    twin.run("HGET h a", "HGET h x", "HMGET h a x b a", "HEXISTS h b", "HEXISTS h x", "HLEN h")
    twin.run("HSTRLEN h a", "HSTRLEN h x", "HGETALL h", "HKEYS h", "HVALS h", "TYPE h")
    assert twin.run("HDEL h x", "HDEL h a a b") == 2
    twin.run("HDEL h c d")
    assert twin.events == [("hdel", b"h"), ("del", b"h")]


def test_missing_keys_and_other_types(twin):
    twin.run("SET string v")
    for key in ("missing", "string"):
        for name in ("HLEN", "HGETALL", "HKEYS", "HVALS", "HRANDFIELD"):
            twin.run([name, key])
        for name in ("HGET", "HMGET", "HEXISTS", "HSTRLEN", "HDEL", "HRANDFIELD", "HSCAN"):
            twin.run([name, key, 0])
    for name in ("HSET", "HMSET", "HSETNX", "HINCRBY", "HINCRBYFLOAT"):
        twin.run([name, "string", "f", 1], [name, name, "f", 1])


def test_bad_arguments_create_nothing(twin):
    twin.run("HSET h a 1 b", "HMSET h a 1 b", "HINCRBY h a x", "HINCRBY h a 1.0")
    twin.run("HINCRBYFLOAT h a x", "HINCRBYFLOAT h a inf", "HINCRBYFLOAT h a nan")
    assert twin.run("EXISTS h") == 0


def test_increments(twin):
    twin.run(["HSET", "h", "text", "x", "empty", "", "top", INT64_MAX, "inf", "inf"])
    for field in ("text", "empty", "top", "inf", "new"):
        twin.run(["HINCRBY", "h", field, 1], ["HINCRBYFLOAT", "h", field, "0.1"])
    twin.run("HINCRBYFLOAT h f 1e3", "HINCRBYFLOAT h f -999.5", "HINCRBY h f 1", "HGETALL h")


def test_writes_keep_the_ttl_of_the_key_and_replace_a_dead_one(twin):
    twin.run("HSET h a 1", "EXPIRE h 1000", "HSET h b 2", "HINCRBY h a 1", "HDEL h b")
    assert twin.run("TTL h") > 0
    twin.kill("h")
    assert twin.run("HINCRBY h a 1") == 1
    assert twin.events == [("expired", b"h"), ("new", b"h"), ("hincrby", b"h")]


@pytest.mark.parametrize(
    "write", ["HSET h d 4", "HSET h a 123456789", "HSETNX h 123456789 1", "HINCRBY h a 999999999"]
)
def test_a_hash_outgrows_its_listpack_for_good(twin, write):
    twin.run("CONFIG SET hash-max-listpack-entries 3 hash-max-listpack-value 8")
    assert twin.run("HSET h a 1 b 2 c 3", "OBJECT ENCODING h") == b"listpack"
    assert twin.run(write, "HDEL h a b", "OBJECT ENCODING h") == b"hashtable"


def test_a_listpack_keeps_the_order_of_insertion(twin):
    twin.run("HSET h z 1 a 2 m 3 b 4", "HSET h z 5", "HDEL h a", "HSET h a 6")
    for command in ("HGETALL h", "HKEYS h", "HVALS h", "HSCAN h 0 COUNT 1", "HRANDFIELD h 9"):
        assert len({wire.frame(command) for wire in twin.wires.values()}) == 1, command


def test_a_hash_table_does_not_keep_the_order_of_insertion(twin):
    fields = [b"field:%03d" % n for n in range(600)]
    twin.run(["HSET", "h", *(word for field in fields for word in (field, field))])
    answered = twin.run("HKEYS h")
    assert answered != fields == sorted(answered)
    assert twin.run("HVALS h") == answered


def test_random_fields(twin):
    twin.run("HSET h a 1 b 2 c 3", "HRANDFIELD h")
    for count in (0, 2, 3, 9, -1, -9, "x", -INT64_MAX - 1):
        twin.run(["HRANDFIELD", "h", count], ["HRANDFIELD", "h", count, "withvalues"])
    twin.run("HRANDFIELD h 1 WITHSCORES", "HRANDFIELD h 1 WITHVALUES x")
    twin.run(["HRANDFIELD", "h", -INT64_MAX, "WITHVALUES"], ["HRANDFIELD", "h", INT64_MAX])


def test_a_huge_number_of_repeated_picks_is_refused(twin):
    twin.run("HSET h a 1", "SADD s a", "ZADD z 1 a")
    refusal = Error("ERR count is beyond shardsim's limit, 1000000 random picks")
    for command in ("HRANDFIELD h", "SRANDMEMBER s", "ZRANDMEMBER z"):
        assert twin.ours.call(f"{command} -1000001") == refusal


def test_scan_options(twin):
    twin.run("HSET h a 1 ab 2 b 3 '' 4")
    for options in ("", "MATCH a*", "MATCH *", "COUNT 1", "NOVALUES", "MATCH ? NOVALUES"):
        twin.run(f"HSCAN h 0 {options}")
    for options in ("x", "0 COUNT 0", "0 COUNT x", "0 MATCH", "0 TYPE hash"):
        twin.run(f"HSCAN h {options}", f"HSCAN missing {options}")


@pytest.mark.parametrize(
    ("add", "remove", "scan", "width"),
    [
        ("HSET k {} v", "HDEL", "HSCAN", 2),
        ("SADD k {}", "SREM", "SSCAN", 1),
        ("ZADD k 1 {}", "ZREM", "ZSCAN", 2),
    ],
)
def test_a_scan_finds_all_that_stay_while_others_come_and_go(twin, add, remove, scan, width):
    wire = twin.ours
    staying = {b"stays:%d" % n for n in range(600)}
    for name in sorted(staying):
        wire.must(add.format(name.decode()))
    cursor, found, pages = 0, set(), 0
    while cursor != b"0":
        cursor, items = wire.must([scan, "k", cursor, "COUNT", 20])
        found.update(items[::width])
        pages += 1
        wire.must(add.format(f"comes:{pages}"))
        wire.must([remove, "k", f"comes:{pages - 3}"])
    assert found >= staying
    assert pages >= 25
