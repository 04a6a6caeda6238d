"""Streams and consumer groups."""

from random import Random

import pytest

from tests.support.wire import Error

MAX = 2**64 - 1


def fill(twin, count, key="s"):
    twin.run(*(f"XADD {key} {ms} f v{ms}" for ms in range(1, count + 1)))


def read_by_group(twin, count=5):
    fill(twin, count)
    twin.run("XGROUP CREATE s g 0", "XREADGROUP GROUP g alice STREAMS s >")


def ids(entries):
    return [entry[0] for entry in entries]


def only_stream(reply):
    [(_, entries)] = dict(reply).items()
    return entries


def test_ids_only_grow(twin):
    twin.run("XADD s 0-0 f v", "XADD s 0-* f v", "XADD s 5 f v", "XADD s 5 f v", "XADD s 4-* f v")
    assert twin.run("XADD s 5-* f v") == b"5-1"
    twin.run(f"XADD s 6-{MAX} f v", "XADD s 6-* f v", f"XADD s {MAX - 1}-{MAX} f v")
    assert twin.run("XADD s * f v") == b"%d-0" % MAX
    twin.run(f"XADD s {MAX}-{MAX} f v", "XADD s * f v", "XADD s 1 f v", "XRANGE s - +")


def test_an_automatic_id_comes_from_the_clock(twin):
    twin.ours.send("MULTI", "TIME", "XADD s * f v", "XADD s * f v", "EXEC")
    (seconds, microseconds), *added = [twin.ours.read() for _ in range(5)][-1].plain
    now = int(seconds) * 1000 + int(microseconds) // 1000
    assert added == [b"%d-0" % now, b"%d-1" % now]


def test_spellings_of_an_id(twin):
    spellings = ["007", "+7", " 7", "7 ", "7-", "-7", "7--1", "7--01", "7--0", "7-+1", "", "-", "+"]
    spellings += [MAX + 1, f"1-{MAX + 1}", "0" * 126 + "7", "0" * 127 + "7", "7\0x", "7-1-*", "-*"]
    for spelling in [*spellings, "(", "(7", "(-", "(0-0", f"({MAX}-{MAX}", "0x7", "1_0", "7-*"]:
        twin.run("DEL s", ["XADD", "s", spelling, "f", "v"])
        twin.run(["XRANGE", "s", spelling, "+"], ["XRANGE", "s", "-", spelling])


def test_ranges(twin):
    fill(twin, 5)
    assert ids(twin.run("XRANGE s (2 4")) == [b"3-0", b"4-0"]
    assert ids(twin.run("XREVRANGE s + - COUNT 2")) == [b"5-0", b"4-0"]
    twin.run("XRANGE s 4 2", "XRANGE s - + COUNT 0", "XRANGE none - + COUNT 0", "XRANGE s - (3-0")


def test_an_emptied_stream_stays(twin):
    fill(twin, 2)
    twin.run("XDEL s 1 bad", "XDEL s 1 1 2 3")
    assert twin.events == [("xdel", b"s")]
    assert twin.run("XINFO STREAM s", "XADD s 2 f v", "COPY s t", "XLEN t", "EXISTS s t") == 2


def test_trimming_follows_the_add(twin):
    twin.run("XADD s NOMKSTREAM 1 f v", "XADD s MAXLEN 0 1 f v")
    assert twin.events == [("new", b"s"), ("xadd", b"s"), ("xtrim", b"s")]


def test_an_approximate_trim_takes_whole_nodes(twin):
    fill(twin, 250)
    assert twin.run("XTRIM s MAXLEN ~ 151") == 0
    assert twin.run("XTRIM s MAXLEN ~ 0 LIMIT 99") == 0
    assert twin.run("XTRIM s MAXLEN ~ 60") == 100
    assert twin.run("XDEL s 200", "XTRIM s MINID ~ 200") == 0
    assert twin.run("XTRIM s MINID 200", "XINFO STREAM s", "XTRIM s MINID ~ 201") == 0
    twin.run("XINFO STREAM s")


def test_an_approximate_trim_stops_after_a_hundred_nodes(twin):
    twin.run("CONFIG SET stream-node-max-entries 1")
    fill(twin, 120)
    assert twin.run("XTRIM s MAXLEN ~ 0") == 100


@pytest.mark.parametrize("max_bytes", [60, 300, 4096, 20_000])
def test_nodes_fill_up_by_size_as_in_redis(twin, max_bytes):
    random = Random(max_bytes)
    values = [0, 127, 128, -1, 4095, -4097, 2**15, 2**23, 2**31, "", "a" * 63, "b" * 64, "c" * 126]
    twin.run(f"CONFIG SET stream-node-max-entries 0 stream-node-max-bytes {max_bytes}")
    ms = 0
    for _ in range(300):
        ms += random.choice([1, 100, 5000, 2**33])
        fields = [
            (random.choice("aab"), random.choice(values)) for _ in range(random.randint(1, 2))
        ]
        twin.run(["XADD", "s", f"{ms}-{random.choice([0, 200, MAX])}", *sum(fields, ())])
    twin.run("XINFO STREAM s")
    trimmed = [twin.run(f"XTRIM s MAXLEN ~ {length}") for length in range(300, -1, -10)]
    assert sum(trimmed) == 300


def test_xsetid_checks_the_counters(twin):
    twin.run("XSETID s 1")
    fill(twin, 3)
    twin.run("XSETID s 2", "XDEL s 3", "XSETID s 2", "XSETID s 9 MAXDELETEDID 10")
    twin.run("XSETID s 9 ENTRIESADDED 1", "XSETID s 9 ENTRIESADDED -1", "XSETID s 9 ENTRIESADDED")
    assert twin.run("XSETID s 9 ENTRIESADDED 7 MAXDELETEDID 8") == "OK"
    twin.run("XINFO STREAM s")


def test_xread_misses_a_key_twice(twin):
    fill(twin, 3)
    twin.run("XREAD COUNT 1 STREAMS none s 0 1")
    assert twin.events == [("keymiss", b"none")] * 2


def test_a_stream_named_twice_is_read_twice(twin):
    fill(twin, 3)
    assert ids(only_stream(twin.run("XREAD STREAMS s s 0 2"))) == [b"3-0"]


def test_plus_reads_the_last_entry_added(twin):
    """Added in Redis 7.4, so neither real server can judge."""
    fill(twin, 3)
    assert ids(only_stream(twin.ours.must("XREAD COUNT 9 STREAMS s none + +"))) == [b"3-0"]
    twin.ours.must("XDEL s 3")
    assert twin.ours.must("XREAD STREAMS s +") is None
    twin.ours.must("XGROUP CREATE s g 0")
    assert "The + ID is meaningless" in twin.ours.call("XREADGROUP GROUP g c STREAMS s +").message


def test_a_blocked_reader_gets_what_follows_its_call(twin):
    fill(twin, 2)
    reader = twin.connect()
    reader.block("XREAD BLOCK 0 STREAMS s $")
    twin.run("DEL s", "SET s text", "DEL s", "XADD s 1 too old")
    twin.run("MULTI", "XADD s 3 f v", "XADD s 4 f v", "EXEC")
    assert ids(only_stream(reader.read())) == [b"3-0", b"4-0"]


def test_a_reader_times_out_and_never_blocks_a_transaction(twin):
    twin.run("XGROUP CREATE s g $ MKSTREAM", "XGROUP CREATECONSUMER s g c")
    assert twin.run("XREAD BLOCK 1 STREAMS s $") is None
    assert twin.run("MULTI", "XREADGROUP GROUP g c BLOCK 0 STREAMS s >", "EXEC") == [None]


def test_blocked_consumers_are_served_in_turn(twin):
    twin.run("XGROUP CREATE s g $ MKSTREAM")
    readers = {name: twin.connect() for name in ("first", "second")}
    for name, reader in readers.items():
        twin.run(f"XGROUP CREATECONSUMER s g {name}")
        reader.block(f"XREADGROUP GROUP g {name} BLOCK 0 STREAMS s >")
    fill(twin, 2)
    assert [ids(only_stream(each.read())) for each in readers.values()] == [[b"1-0"], [b"2-0"]]


@pytest.mark.parametrize("ending", ["XGROUP DESTROY s g", "SET s text", "DEL s", "FLUSHALL"])
def test_a_blocked_consumer_is_told_when_its_group_goes(twin, ending):
    twin.run("XGROUP CREATE s g $ MKSTREAM", "XGROUP CREATECONSUMER s g c")
    reader = twin.connect()
    reader.block("XREADGROUP GROUP g c BLOCK 0 STREAMS s >")
    for wire in twin.wires.values():
        wire.must(ending)
    assert isinstance(reader.read(), Error)


def test_history_shows_deleted_entries_as_null(twin):
    read_by_group(twin)
    twin.run("XDEL s 2", "XACK s g 1 1 9")
    history = only_stream(twin.run("XREADGROUP GROUP g alice COUNT 2 STREAMS s 0"))
    assert history == [[b"2-0", None], [b"3-0", [b"f", b"v3"]]]
    twin.run(
        "XPENDING s g", "XPENDING s g - + 9", "XPENDING s g (2 4 9 alice", "XINFO STREAM s FULL"
    )


def test_noack_leaves_nothing_pending(twin):
    fill(twin, 2)
    twin.run("XGROUP CREATE s g 0", "XREADGROUP GROUP g c NOACK STREAMS s >", "XINFO CONSUMERS s g")
    assert twin.run("XPENDING s g") == [0, None, None, None]


def test_rewinding_a_group_hands_pending_entries_over(twin):
    read_by_group(twin)
    twin.run("XGROUP SETID s g 3", "XREADGROUP GROUP g bob STREAMS s >", "XPENDING s g - + 9")
    assert twin.run("XGROUP DELCONSUMER s g alice") == 3
    twin.run("XINFO STREAM s FULL")


def test_claiming(twin):
    read_by_group(twin)
    assert twin.run("XCLAIM s g bob 0 1 2 IDLE 90000 JUSTID") == [b"1-0", b"2-0"]
    assert ids(twin.run("XPENDING s g IDLE 60000 - + 9")) == [b"1-0", b"2-0"]
    assert ids(twin.run("XDEL s 2", "XCLAIM s g alice 60000 1 2 3 RETRYCOUNT 7")) == [b"1-0"]
    twin.run("XACK s g 4", "XCLAIM s g bob 0 4", "XCLAIM s g bob 60000 4 9 FORCE LASTID 8")
    twin.run("XCLAIM s g bob 0 5 TIME 5", "XCLAIM s g bob 0 5 IDLE", "XINFO STREAM s FULL")


def test_autoclaim_pages_and_reports_deleted_entries(twin):
    read_by_group(twin, 30)
    twin.run("XDEL s 2")
    assert twin.run("XAUTOCLAIM s g bob 0 - COUNT 3 JUSTID") == [b"4-0", [b"1-0", b"3-0"], [b"2-0"]]
    assert twin.run("XAUTOCLAIM s g bob 60000 4 COUNT 2") == [b"24-0", [], []]
    twin.run("XAUTOCLAIM s g bob 0 (28", "XPENDING s g - + 99")


@pytest.mark.parametrize("change", ["XDEL s 1", "XDEL s 4", "XTRIM s MAXLEN 1", "XTRIM s MAXLEN 0"])
def test_lag_after_entries_go(twin, change):
    fill(twin, 5)
    twin.run("XGROUP CREATE s g 0", "XGROUP CREATE s middle 3", "XGROUP CREATE s end $")
    twin.run("XREADGROUP GROUP g c COUNT 2 STREAMS s >", change, "XINFO GROUPS s")
    for _ in range(3):
        twin.run("XREADGROUP GROUP g c COUNT 1 STREAMS s >", "XINFO GROUPS s")


@pytest.mark.parametrize(
    ("command", "aborts"),
    [
        ("XADD s 9 f v", True),
        ("XDEL s 1", True),
        ("XTRIM s MAXLEN 1", True),
        ("XSETID s 9", False),
        ("XACK s g 1", False),
        ("XGROUP CREATE s other 0", False),
        ("XGROUP DESTROY s g", False),
        ("XCLAIM s g bob 0 1", False),
    ],
)
def test_only_changes_to_entries_break_a_watch(twin, command, aborts):
    read_by_group(twin)
    twin.run("WATCH s", command)
    assert twin.run("MULTI", "EXEC") == (None if aborts else [])


def test_a_restored_stream_keeps_its_groups_and_nodes(twin):
    twin.run("CONFIG SET stream-node-max-entries 2")
    read_by_group(twin, 7)
    twin.run("XDEL s 3", "XCLAIM s g bob 0 2")
    for wire in twin.wires.values():
        wire.must(["RESTORE", "t", 0, wire.must("DUMP s")])
    assert twin.ours.must("XINFO STREAM t FULL") == twin.ours.must("XINFO STREAM s FULL")
    assert twin.run("XINFO STREAM t FULL", "XTRIM t MAXLEN ~ 3") == 3


def test_help(twin):
    twin.run("XGROUP HELP", "XINFO HELP")
