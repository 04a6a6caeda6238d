import pytest

from tests.support.wire import Error

MAKERS = ["SET k v", "RPUSH k a b", "SADD k a b", "HSET k a 1", "ZADD k 1 a", "XADD k 1 a 1"]


def scan_pages(wire, options):
    cursor = 0
    while True:
        cursor, keys = wire.must(f"SCAN {int(cursor)} {options}")
        assert int(cursor) < 2**46
        yield keys
        if cursor == b"0":
            return


def test_keys_named_twice_count_as_in_redis(twin):
    twin.run("MSET a 1 b 2", "EXISTS a a none", "TOUCH a a none", "DEL a a none", "UNLINK b b")


@pytest.mark.parametrize("make", MAKERS)
def test_every_type_takes_its_deadline_along(twin, make):
    twin.run(make, "EXPIRE k 500", "TYPE k", "RENAME k a", "COPY a b", "TTL b", "MOVE b 3", "TTL a")
    assert twin.run("SELECT 3", "TTL b") > 0


def test_a_replaced_target_is_new_and_loses_its_deadline(twin):
    for command in ("RENAME a b", "COPY a b REPLACE", "RENAMENX a b", "COPY a b"):
        twin.run("SET a 1", "SET b 2 EX 500", command, "MGET a b", "TTL b")


def test_renaming_moving_and_copying_refuse_what_makes_no_sense(twin):
    twin.run("RENAME a a", "RENAMENX a b", "COPY a b", "MOVE a 1", "SET a 1", "RENAME a a")
    twin.run("RENAMENX a a", "COPY a a", "COPY a a DB 0", "COPY a b DB", "COPY a b junk")
    for index in (0, 16, -1, "x", 2**40):
        twin.run(f"MOVE a {index}", f"COPY a a DB {index}")
    assert twin.run("COPY a a DB 1", "MOVE a 1") == 0


def test_a_copy_shares_nothing_with_its_source(twin):
    twin.run("RPUSH list a", "COPY list list2", "RPUSH list b", "LRANGE list2 0 -1")
    assert twin.run("SETRANGE s 0 a", "COPY s s2", "APPEND s b", "GET s2") == b"a"


def test_what_each_command_does_with_a_dead_key(twin):
    for command in [
        *("GET k", "EXISTS k", "TYPE k", "TTL k", "TOUCH k", "DUMP k", "OBJECT ENCODING k"),
        *("DEL k", "UNLINK k", "MSET k 1", "MSETNX k 1", "INCR k", "EXPIRE k 100", "PERSIST k"),
        *("RENAME k a", "RENAME live k", "RENAMENX live k", "COPY k a", "COPY live k", "MOVE k 1"),
        *("KEYS *", "SCAN 0", "SCAN 0 MATCH live", "MEMORY USAGE k", "LPOP k", "SORT k"),
        *("SORT none STORE k", "BITOP AND k none", "BITOP NOT k live", "RESTORE k 0 junk"),
    ]:
        twin.run("FLUSHALL", "MSET k 1 live 1")
        twin.kill("k")
        twin.run(command, "DBSIZE")


def test_randomkey_removes_the_dead_keys_that_it_meets(twin):
    twin.run("RANDOMKEY", "SET k v")
    assert twin.run("RANDOMKEY") == b"k"
    twin.kill("k")
    assert twin.run("RANDOMKEY") is None
    assert twin.events == [("expired", b"k")]


def test_keys_and_scan_filter_by_pattern_and_type(twin):
    twin.run("MSET ab 1 ac 2 b 3 '' 4", "RPUSH al x")
    for pattern in ("*", "a*", "?", "a[bl]", "a[^b]", "none", ""):
        twin.run(["KEYS", pattern], ["SCAN", 0, "MATCH", pattern, "COUNT", 100])
    assert twin.run("SCAN 0 TYPE LIST COUNT 100") == [b"0", [b"al"]]


def test_scan_refuses_bad_cursors_and_options(twin):
    for words in (
        "x",
        "-1",
        "1.0",
        2**64,
        "0 COUNT 0",
        "0 COUNT x",
        "0 MATCH",
        "0 NOVALUES",
        "0 a b",
    ):
        assert isinstance(twin.run(f"SCAN {words}"), Error)
    twin.run(f"SCAN {2**64 - 1}", f"SCAN 0 COUNT {2**63 - 1}")


def test_scan_by_type_removes_dead_keys_of_other_types(twin):
    twin.run("CONFIG SET notify-keyspace-events AE", "SET k v")  # 7.0 alone adds a keymiss
    twin.kill("k")
    twin.run("SCAN 0 TYPE list")
    assert twin.events == [("expired", b"k")]


def test_scan_finds_every_key_that_stays_while_others_come_and_go(twin):
    staying = {b"stay:%d" % n for n in range(300)}
    twin.ours.must(["MSET", *(word for key in staying for word in (key, 1))])
    found = set()
    for step, keys in enumerate(scan_pages(twin.ours, "COUNT 20")):
        found.update(keys)
        twin.ours.must(["MSET", *(word for n in range(30) for word in (f"{step}:{n}", 1))])
        twin.ours.must(["DEL", *(f"{step - 2}:{n}" for n in range(30))])
    assert step > 10
    assert found >= staying
