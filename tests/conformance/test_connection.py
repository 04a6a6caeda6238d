"""The handshake, passwords, RESET and the choice of database."""

import pytest

from tests.support.wire import Error


def test_ping_and_echo(twin):
    twin.run("PING", "ping hello", "PING ''", "PING a b", ["ECHO", b"\xff\r\n"], "ECHO")


def test_unknown_commands_quote_what_was_sent(twin):
    twin.run("NOPE", "nope a b", ["NOPE", "x" * 200, "y"], ["NO\r\nPE", b"a\0b"], ["N" * 200])
    twin.run(["NOPE", *"abcdefghijklmnopqrstuvwxyz" * 3], [""], [b"\xff", b"\xfe"])
    twin.run("CLIENT nope", "client", "CONFIG", ["CONFIG", "x" * 200], "PUBSUB nope a")


def test_hello_switches_protocol(twin):
    for hello in ("HELLO", "HELLO 3", "HELLO", "HELLO 2", "HELLO 3 SETNAME me AUTH default any"):
        twin.run(hello, "GET missing", "CLIENT GETNAME")
    assert twin.run("HELLO")[b"version"] == b"7.4.1"


def test_a_refused_hello_changes_nothing(twin):
    for arguments in ("x", "1", "4", "3 nope", "3 AUTH a", "3 SETNAME", "3 SETNAME 'a b'"):
        twin.run(f"HELLO {arguments}", "GET missing", "CLIENT GETNAME")
    twin.run("HELLO 3 AUTH nobody x", "GET missing")


def test_auth_without_a_password(twin):
    twin.run("AUTH x", "AUTH default x", "AUTH nobody x", "AUTH a b c")


@pytest.mark.parametrize(
    "login", ["AUTH sécret", "AUTH default sécret", "HELLO 3 AUTH default sécret"]
)
def test_a_password_bars_new_connections_until_they_give_it(twin, login):
    twin.run("CONFIG SET requirepass sécret", "CONFIG GET requirepass", "PING")
    new = twin.connect(resp=2)
    assert new.run("PING") == Error("NOAUTH Authentication required.")
    new.run("GET k", "NOPE", "GET", "MULTI", "EXEC", "HELLO 3", "AUTH wrong", "AUTH nobody sécret")
    new.run("HELLO 3 AUTH default wrong", login, "GET k", "AUTH wrong", "GET k", "RESET", "GET k")
    twin.run("CONFIG SET requirepass ''")
    new.run("GET k")


def test_quit_answers_and_then_ignores_the_rest(twin):
    twin.connect().exchange("QUIT now", "SET k v")
    assert twin.run("EXISTS k") == 0


def test_reset_undoes_all_state_of_a_connection(twin):
    twin.run("SELECT 2", "SET k v", "CLIENT SETNAME me", "WATCH k", "MULTI", "GET k", "RESET")
    twin.run("EXEC", "GET k", "CLIENT GETNAME", "SUBSCRIBE a", "RESET", "PUBSUB NUMSUB a")
    assert twin.exchange("MONITOR", "RESET", "GET k", "RESET extra")[:2] == ["OK", "RESET"]
    assert twin.exchange("CLIENT REPLY OFF", "PING", "RESET") == ["RESET"]


def test_each_database_has_its_own_keys_and_channels(twin):
    twin.run("SET k zero", "SELECT 15", "GET k", "SET k fifteen", "DBSIZE", "SELECT 0", "GET k")
    twin.run(*(f"SELECT {index}" for index in ("16", "-1", "x", "01", 2**31, 2**64)))


def test_flushing_emits_nothing_even_for_dead_keys(twin):
    twin.run("SET a 1", "SET dead 1", "SELECT 1", "SET b 1", "FLUSHDB", "DBSIZE", "SET b 1")
    twin.run("SELECT 0")
    twin.kill("dead")
    assert twin.run("DBSIZE") == 2
    twin.run("FLUSHALL")
    assert twin.events == []
    twin.run("DBSIZE", "SELECT 1", "DBSIZE")
    for command in ("FLUSHALL", "FLUSHDB"):
        twin.run(*(f"{command} {mode}" for mode in ("sync", "ASYNC", "nope", "SYNC ASYNC")))


def test_swapdb_moves_keys_with_their_deadlines(twin):
    twin.run("SET k v EX 100", "SET dead v")
    twin.kill("dead")
    twin.run("SWAPDB 0 1", "DBSIZE", "SELECT 1", "TTL k", "GET dead", "SWAPDB 1 1", "GET k")
    twin.run("SWAPDB x 1", "SWAPDB 1 x", "SWAPDB 0 16", "SWAPDB -1 0", f"SWAPDB 16 {2**31}")


def test_swapdb_wakes_a_blocked_client(twin):
    waiter = twin.connect()
    waiter.block("BLPOP jobs 0")
    twin.run("SELECT 1", "RPUSH jobs a", "SWAPDB 0 1")
    assert waiter.read() == [b"jobs", b"a"]
