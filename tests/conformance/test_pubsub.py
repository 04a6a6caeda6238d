"""Pub/sub on one node."""

import pytest

from tests.conformance.harness import OURS
from tests.support.servers import VALKEY
from tests.support.waiting import wait_until


@pytest.mark.parametrize("kind", ["", "P", "S"])
def test_each_name_is_confirmed_with_a_count(twin, kind):
    twin.exchange(f"{kind}UNSUBSCRIBE", f"{kind}UNSUBSCRIBE a b", f"{kind}SUBSCRIBE")
    twin.exchange(f"{kind}SUBSCRIBE a b a ''", f"{kind}UNSUBSCRIBE nope a ''", f"{kind}UNSUBSCRIBE")
    twin.run("GET k")


def test_shard_channels_are_counted_apart(twin):
    twin.run("SUBSCRIBE a", "PSUBSCRIBE a", "SSUBSCRIBE a", "UNSUBSCRIBE", "UNSUBSCRIBE")
    twin.run("PUNSUBSCRIBE", "GET k", "SUNSUBSCRIBE", "GET k")


def test_only_resp2_restricts_a_subscriber(twin):
    twin.run("SUBSCRIBE a", "PING", "PING hi", "GET k", "CLIENT GETNAME", "NOPE", "GET", "EXEC")


def test_a_message_reaches_channels_before_patterns(twin):
    subscriber = twin.connect()
    subscriber.run("PSUBSCRIBE n?ws", "SUBSCRIBE news", "SSUBSCRIBE news")
    assert twin.run(["PUBLISH", "news", b"\xff\r\n"]) == 2
    twin.run("SPUBLISH news ''", "PUBLISH nows x", "PUBLISH other x", "SPUBLISH nows x")
    kinds = [message[0] for message in subscriber.exchange()]
    assert kinds == [b"message", b"pmessage", b"smessage", b"pmessage"]


def test_pubsub_reports_who_listens(twin):
    twin.connect().exchange("SUBSCRIBE a ab ''", "PSUBSCRIBE a* b*", "SSUBSCRIBE s t")
    twin.connect().exchange("SUBSCRIBE a", "PSUBSCRIBE a*", "SSUBSCRIBE s")
    for subcommand in ("CHANNELS", "SHARDCHANNELS", "NUMSUB", "SHARDNUMSUB", "NUMPAT"):
        twin.run(*(f"PUBSUB {subcommand} {rest}" for rest in ("", "*", "a*", "s", "a a s x", "''")))


def test_a_closed_connection_stops_listening(twin):
    subscriber = twin.connect()
    subscriber.exchange("SUBSCRIBE a", "PSUBSCRIBE a*", "QUIT")
    assert twin.run("PUBSUB NUMSUB a", "PUBLISH a m") == 0


def test_subscribing_inside_a_transaction(twin):
    twin.run("MULTI", "SSUBSCRIBE s", "SUBSCRIBE a", "GET k", "EXEC", "PING")


def test_a_subscribers_own_message_follows_its_reply(twin):
    own = twin.connect(resp=3)
    own.run("SUBSCRIBE mine")
    assert own.exchange("PUBLISH mine m") == [1, [b"message", b"mine", b"m"]]
    own.exchange("MULTI", "PUBLISH mine m", "PING", "EXEC")


def test_reply_off_does_not_silence_pushes(twin):
    twin.connect(resp=3).exchange("CLIENT REPLY OFF", "SUBSCRIBE a", "CLIENT REPLY ON")


def test_a_subscriber_that_does_not_read_is_cut_off(twin):
    twin.run("CONFIG SET client-output-buffer-limit 'pubsub 1mb 0 0'")
    twin.connect().run("SUBSCRIBE flood")
    for name in (OURS, VALKEY):
        wire = twin.wires[name]
        wait_until(lambda w=wire: w.must(["PUBLISH", "flood", "x" * 2**18]) == 0, "the cut")
        assert wire.info()["client_output_buffer_limit_disconnections"] == "1"
