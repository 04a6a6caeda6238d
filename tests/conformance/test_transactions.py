"""MULTI, EXEC and WATCH."""

import pytest

from tests.conformance.harness import OURS
from tests.support.servers import VALKEY


def commits(twin):
    return twin.run("MULTI", "PING", "EXEC") is not None


def test_queued_commands_run_together_and_errors_do_not_stop_them(twin):
    twin.run("MULTI", "SET k v", "INCR k", "SET k v EX 0", "GET missing", "PEXPIRE k 9000", "EXEC")
    twin.run("MULTI", "EXEC", "MULTI", "SET k other", "DISCARD", "GET k", "EXEC", "DISCARD")


@pytest.mark.parametrize("mistake", ["NOPE", "GET", "CONFIG NOPE", "SAVE", "EXEC x", "DISCARD x"])
def test_a_mistake_while_queueing_aborts(twin, mistake):
    twin.run("MULTI", "SET k v", mistake, "PING", "EXEC")
    assert twin.run("EXISTS k") == 0


@pytest.mark.parametrize("misplaced", ["MULTI", "WATCH k"])
def test_a_nested_multi_or_watch_is_refused_but_does_not_abort(twin, misplaced):
    assert twin.run("MULTI", misplaced, "PING", "EXEC") == ["PONG"]


def test_blocking_commands_do_not_block_inside(twin):
    twin.run("MULTI", "BLPOP a 0", "BLMOVE a b LEFT LEFT 0", "BZPOPMIN a 0", "MONITOR", "EXEC")


def test_blocked_clients_see_only_the_end_of_a_transaction(twin):
    waiter = twin.connect()
    waiter.block("BLPOP jobs 0")
    twin.run("MULTI", "RPUSH jobs a", "DEL jobs", "RPUSH jobs b", "LLEN jobs", "EXEC")
    assert waiter.read() == [b"jobs", b"b"]


def test_select_inside_lasts(twin):
    twin.run("MULTI", "SELECT 1", "SET k v", "EXEC", "GET k")


def test_time_stands_still_inside(twin):
    """Redis 7.0 lets PTTL run on."""
    for name in (OURS, VALKEY):
        wire = twin.wires[name]
        for command in ("MULTI", "TIME", "SET k v PX 5", "DEBUG SLEEP 0.02", "PTTL k", "TIME"):
            wire.must(command)
        before, _, _, ttl_ms, after = wire.must("EXEC")
        assert (ttl_ms, after, wire.must("GET k")) == (5, before, None)


@pytest.mark.parametrize(
    ("command", "breaks"),
    [
        *((c, True) for c in ("SET k v", "DEL k", "EXPIRE k 9", "RENAME k j", "MOVE k 1")),
        *((c, True) for c in ("FLUSHDB", "FLUSHALL", "SWAPDB 0 1", "APPEND k ''")),
        *((c, False) for c in ("GET k", "SET j v", "SET k v NX", "PERSIST k", "INCR k")),
        *((c, False) for c in ("SWAPDB 0 0", "SWAPDB 1 2", "TOUCH k", "RENAME k k")),
    ],
)
def test_only_a_change_breaks_a_watch(twin, command, breaks):
    twin.run("SET k v", "WATCH k")
    twin.connect().run(command)
    assert commits(twin) != breaks


@pytest.mark.parametrize("command", ["SET k v", "DEL k", "GET k", "FLUSHALL", "SWAPDB 0 1"])
def test_watching_a_missing_key(twin, command):
    twin.run("WATCH k", command)
    assert commits(twin) == (command != "SET k v")


@pytest.mark.parametrize("ending", [["UNWATCH"], ["MULTI", "DISCARD"], ["MULTI", "EXEC"]])
def test_watches_end_with_the_transaction(twin, ending):
    twin.run("WATCH k", *ending, "SET k v")
    assert commits(twin)


def test_a_watch_belongs_to_its_database(twin):
    twin.run("WATCH k", "SELECT 1", "SET k v")
    assert commits(twin)


@pytest.mark.parametrize("then", ["PING", "GET k"], ids=["stored", "removed"])
def test_a_watched_key_that_dies_aborts(twin, then):
    twin.run("SET k v")
    for wire in twin.wires.values():
        wire.send("PEXPIRE k 200", "WATCH k")
        assert [wire.read().plain, wire.read().plain] == [1, "OK"]
    twin.let_pass(200)
    twin.run(then)
    assert not commits(twin)


@pytest.mark.parametrize("then", ["PING", "GET k", "DEL k", "FLUSHALL", "SWAPDB 0 1", "SET k v"])
def test_a_key_already_dead_when_watched_counts_as_missing(twin, then):
    twin.run("SET k v")
    twin.kill("k")
    twin.run("WATCH k", then)
    assert commits(twin) == (then != "SET k v")


def test_swapping_in_a_dead_key_is_no_change(twin):
    twin.run("SELECT 1", "SET k v")
    twin.kill("k")
    twin.run("SELECT 0", "WATCH k", "SWAPDB 0 1")
    assert commits(twin)
