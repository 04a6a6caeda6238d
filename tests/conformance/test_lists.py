import pytest

INT64_MAX = 2**63 - 1
INDEXES = [0, 1, 4, 5, -1, -2, -5, -6, INT64_MAX, -INT64_MAX - 1]
BLOCKING = [
    "BLPOP other k {}",
    "BRPOP k other {}",
    "BLMPOP {} 2 other k RIGHT COUNT 2",
    "BLMOVE k target LEFT RIGHT {}",
    "BRPOPLPUSH k target {}",
]


@pytest.mark.parametrize("before", ["DEL k", "RPUSH k a", "RPUSH k a b a c a", "SET k v"])
def test_each_command_on_missing_short_long_and_wrong_keys(twin, before):
    for command in [
        *("LPUSH k x y", "RPUSH k x y", "LPUSHX k x y", "RPUSHX k x", "LLEN k", "LINDEX k x"),
        *("LPOP k", "RPOP k", "LPOP k 0", "RPOP k 2", f"LPOP k {INT64_MAX}", "LPOP k -1"),
        *("RPOP k 1 2", "LINSERT k BEFORE a x", "LINSERT k after a x", "LINSERT k AFTER z x"),
        *("LINSERT k junk a x", "LSET k -1 x", "LSET k 5 x", "LSET k x x", "LTRIM k 1 0"),
        *("LREM k 0 a", "LREM k 2 a", "LREM k -2 a", "LREM k 1 z"),
        *("RPOPLPUSH k k", "LMOVE k k LEFT LEFT", "LMOVE k to LEFT RIGHT", "LMOVE k to UP LEFT"),
        *("LMPOP 2 none k LEFT", "LMPOP 1 k RIGHT COUNT 3", "LPOS k a", "LPOS k a COUNT 0"),
    ]:
        twin.run("DEL k to", before, command, "LRANGE k 0 -1", "LRANGE to 0 -1")


def test_indexes_count_from_either_end(twin):
    twin.run("RPUSH k a b c d e")
    for start in INDEXES:
        twin.run(f"LINDEX k {start}")
        for end in INDEXES:
            twin.run(f"LRANGE k {start} {end}")
            twin.run("COPY k cut REPLACE", f"LTRIM cut {start} {end}", "LRANGE cut 0 -1")


def test_the_middle_of_a_long_list(twin):
    twin.run(["RPUSH", "k", *(n % 7 for n in range(1000))], "LRANGE k 600 620", "LREM k -50 3")
    twin.run("LREM k 0 5", "LSET k 400 x", "LINSERT k AFTER x y", "LRANGE k 0 -1")


def test_lpos_options(twin):
    twin.run("RPUSH k a b a c a a")
    for rank in (1, 2, -1, -3, 9, INT64_MAX):
        for options in ("", "COUNT 2", "COUNT 0", "MAXLEN 3", "COUNT 0 MAXLEN 3"):
            twin.run(f"LPOS k a RANK {rank} {options}")
    for bad in ("RANK 0", "RANK x", "COUNT -1", "MAXLEN -1", "COUNT", "junk 1"):
        twin.run(f"LPOS k a {bad}")
    twin.run(f"LPOS k a RANK {-INT64_MAX - 1}", f"LREM k {-INT64_MAX - 1} a")


def test_moving_the_last_element_pushes_before_it_pops(twin):
    twin.run("RPUSH k a", "SET wrong v", "LMOVE k wrong LEFT LEFT", "LMOVE k to LEFT RIGHT")
    assert twin.events == [("new", b"to"), ("rpush", b"to"), ("lpop", b"k"), ("del", b"k")]


def test_bad_arguments_of_multiple_pops(twin):
    for words in (
        "0 k LEFT",
        "x k LEFT",
        "2 k LEFT",
        "1 k UP",
        "1 k LEFT COUNT 0",
        "1 k LEFT COUNT",
    ):
        twin.run(f"LMPOP {words}", f"BLMPOP x {words}")
    twin.run("LMPOP 1 k LEFT COUNT 1 COUNT 1", f"LMPOP {INT64_MAX} k LEFT")


@pytest.mark.parametrize("command", BLOCKING)
def test_blocking_forms_pop_at_once_time_out_or_refuse(twin, command):
    for timeout in (0.01, -1, "x"):
        twin.run(command.format(timeout))
    twin.run("MULTI", command.format(0), "EXEC")
    twin.run("RPUSH k a b c", command.format(0), "SET k v", command.format(0))


@pytest.mark.parametrize("command", BLOCKING)
def test_a_blocked_client_waits_for_a_list(twin, command):
    waiter = twin.connect()
    waiter.block(command.format(0))
    twin.run("SET k v", "DEL k", "MULTI", "RPUSH k gone", "DEL k", "EXEC", "RPUSH k a b c")
    assert waiter.read() is not None
    twin.run("LRANGE k 0 -1", "LRANGE target 0 -1")


@pytest.mark.parametrize("arrival", ["RENAME from k", "COPY from k", "SORT from STORE k"])
def test_a_list_that_arrives_whole_wakes_a_client(twin, arrival):
    waiter = twin.connect()
    waiter.block("BLPOP k 0")
    twin.run("RPUSH from 1 2", arrival)
    assert waiter.read() == [b"k", b"1"]


def test_clients_are_served_in_the_order_that_they_came(twin):
    first, second, third = (twin.connect() for _ in range(3))
    first.block("BLPOP k 0")
    second.block("BLMOVE k next LEFT LEFT 0")
    third.block("BRPOP next 0")
    twin.run("RPUSH k a b")
    assert [first.read(), second.read(), third.read()] == [[b"k", b"a"], b"b", [b"next", b"b"]]


def test_a_woken_move_to_a_wrong_type_fails_and_loses_nothing(twin):
    waiter = twin.connect()
    waiter.block("BRPOPLPUSH k target 0")
    twin.run("SET target v", "RPUSH k a")
    assert waiter.read().message.startswith("WRONGTYPE")
    assert twin.run("LRANGE k 0 -1") == [b"a"]
