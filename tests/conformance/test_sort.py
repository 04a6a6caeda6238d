import pytest

SOURCES = ["RPUSH k 3 10 1 2 3", "SADD k 3 10 1 2", "ZADD k 1 3 2 10 3 1 4 2"]


@pytest.mark.parametrize("source", SOURCES)
def test_sorting_by_number_by_text_or_not_at_all(twin, source):
    twin.run(source)
    for order in ("", "DESC", "ALPHA", "DESC ALPHA", "BY nosort", "BY nosort DESC"):
        for limit in ("", "LIMIT 1 2", "LIMIT -5 -1", "LIMIT 9 1", "LIMIT 0 0"):
            twin.run(f"SORT_RO k {order} {limit}", f"SORT k {order} {limit} STORE out")
            twin.run("LRANGE out 0 -1")


def test_patterns_read_strings_and_hash_fields(twin):
    twin.run("RPUSH k a b c d", "MSET w_a 3 w_b 1 w_c 2 'w_a->' 9", "RPUSH w_d wrong-type")
    twin.run("HSET h_a f 2", "HSET h_b f 5", "HSET h_c other 1")
    assert twin.run("SORT k BY w_*") == [b"d", b"b", b"c", b"a"]
    twin.run("SORT k BY h_*->f DESC", "SORT k BY w_* ALPHA", "SORT k BY w_*-> GET fixed")
    twin.run("SORT k BY nosort BY w_* GET '#' GET h_*->f GET w_*->f GET h_*")
    assert twin.run("SORT k ALPHA GET h_*->f STORE out", "LRANGE out 0 -1") == [
        b"2",
        b"5",
        b"",
        b"",
    ]


def test_what_counts_as_a_number(twin):
    # Those out of range go last: a real server's errno stays set, and fails the next SORT too.
    for element in ("", " 2", "2 ", " ", "0x10", "inf", "nan", "a", "2\0x", "1e-320", "1e999"):
        twin.run("DEL k", ["RPUSH", "k", 1, element, 30], "SORT k")


def test_store_replaces_any_value_and_an_empty_result_deletes_it(twin):
    twin.run("RPUSH k 2 1", "SET out v EX 100", "SORT k STORE out", "TTL out", "SORT k STORE k")
    twin.run("SORT none STORE out")
    assert twin.events == [("keymiss", b"none"), ("del", b"out")]


def test_a_script_gets_an_unsorted_set_in_a_fixed_order(twin):
    twin.run("SADD k c a d b")
    script = "return redis.call('SORT', KEYS[1], 'BY', 'nosort')"
    assert twin.run(["EVAL", script, 1, "k"]) == [b"a", b"b", b"c", b"d"]


def test_bad_options_and_types(twin):
    twin.run("SET k v", "SORT k", "SORT k junk", "SORT k LIMIT 1", "SORT k LIMIT x 1", "SORT k BY")
    twin.run("SORT_RO none STORE out", "COMMAND GETKEYS SORT k STORE a GET STORE BY x STORE b")
