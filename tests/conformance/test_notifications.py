"""Which flags publish which events, and on which channels."""

import pytest

ONE_OF_EACH_CLASS = (
    *("SET string v", "EXPIRE string 100", "RPUSH list a", "SADD set a", "HSET hash f v"),
    *("ZADD zset 1 a", "XADD stream 1-1 f v", "GET missing", "SET doomed v"),
)


@pytest.mark.parametrize(
    "flags", ["", "A", "KE", "KA", "EA", "AKEmn", "Kx", *(f"E{c}" for c in "g$lshzxetdmn")]
)
def test_flags_choose_the_events(twin, flags):
    twin.run(["CONFIG", "SET", "notify-keyspace-events", flags], *ONE_OF_EACH_CLASS)
    twin.kill("doomed")
    twin.run("GET doomed", "DEL string", "CONFIG GET notify-keyspace-events")


def test_flags_read_back_in_a_fixed_order(twin):
    for flags in ("nmEKdtexzhsl$g", "nmEKtexzhsl$g", "xxEE", "An", "AQ", "a", "E x"):
        twin.run(["CONFIG", "SET", "notify-keyspace-events", flags], "CONFIG GET notify-*")


def test_the_classic_recipe_hears_an_untouched_key_expire(twin):
    twin.run("CONFIG SET notify-keyspace-events Ex", "SET hold:seat:12A user:42 EX 600")
    listener = twin.connect()
    listener.run("PSUBSCRIBE __keyevent@0__:expired")
    twin.kill("hold:seat:12A")
    for name, wire in twin.wires.items():
        wire.must("DEBUG SET-ACTIVE-EXPIRE 1")
        heard = listener.wires[name].read().plain
        assert heard == [b"pmessage", *[b"__keyevent@0__:expired"] * 2, b"hold:seat:12A"]


def test_channels_carry_the_database_and_any_key(twin):
    twin.run("SELECT 12", ["SET", b"\xff\r\n *", "v"], "SET '' v", ["SET", "k" * 1000, "v"])


def test_shard_subscribers_hear_no_notifications(twin):
    listener = twin.connect()
    listener.run("SSUBSCRIBE __keyevent@0__:set")
    twin.run("SET k v")
    assert listener.exchange() == []
