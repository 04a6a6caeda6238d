"""Raw bytes: inline commands, malformed requests, and limits."""

import pytest

from tests.support.wire import Error, encode


def send_raw(twin, data):
    peer = twin.connect(resp=2)
    for wire in peer.wires.values():
        wire.socket.sendall(data)
    return peer


@pytest.mark.parametrize(
    "data",
    [
        b"PING\r\nping\n\r\n\n   \t ECHO \t a  \r\n",
        b'ECHO "a b\\x41\\xzz\\n\\r\\t\\a\\b\\q\\"\\\\"\r\nECHO ""\r\n',
        b"ECHO 'a \\'b\\n\"'\r\nECHO ''\r\nECHO pre\"fix ed\"\r\nECHO a\\b\r\n",
        b"ECHO \xff\xfe\r\nECHO a\x0bb\r\n\x0bECHO \x0ca\r\nECHO a\rb\r\n",
        b"+PING\r\n$4\r\n:1\r\n",
        b"*0\r\n*-1\r\n*-7\r\nPING\r\n",
        b"*2\r\n$4\r\nECHOxx$1\r\nayy",
        b"*1\rx$4\rxPING\r\n",
        b"SET k v\r\n" + encode("GET k") + b"GET k\n",
    ],
)
def test_odd_requests_that_redis_accepts(twin, data):
    assert None not in send_raw(twin, data).exchange()


@pytest.mark.parametrize(
    "data",
    [
        *(b"*1\r\n$%b\r\n" % n for n in (b"-1", b"x", b"", b"+4", b"04", b"536870913", b"9" * 30)),
        *(b"*%b\r\n" % n for n in (b"x", b"", b"+1", b"01", b"1 ", b"2147483648", b"9" * 30)),
        *(b"*1\r\n%b\r\n" % item for item in (b":1", b"+PING", b"*1", b"", b"\xff", b"_")),
        *(b"ECHO %b\r\n" % word for word in (b'"a', b"'a", b'"a"b', b"'a'b", b'"a\\"', b'a"')),
        b"x" * 65_537,
        b"*" + b"1" * 65_536,
        b"*1\r\n$" + b"1" * 65_536,
    ],
    ids=lambda data: repr(data[:30]),
)
def test_a_malformed_request_gets_an_error_and_a_hang_up(twin, data):
    peer = send_raw(twin, encode("PING") + data)
    assert peer.read() == "PONG"
    assert peer.read().message.startswith("ERR Protocol error: ")
    assert peer.read() is None


@pytest.mark.parametrize("data", [b"*11\r\n", b"*1\r\n$16385\r\n"])
def test_limits_are_tighter_before_auth(twin, data):
    twin.run("CONFIG SET requirepass secret")
    assert "unauthenticated" in send_raw(twin, data).read().message
    large = encode(["EXISTS", *["k" * 20_000] * 11])
    twin.run("CONFIG SET notify-keyspace-events ''")
    assert send_raw(twin, encode("AUTH secret") + large).exchange() == ["OK", 0]


def test_the_bulk_limit_is_a_setting(twin):
    twin.run("CONFIG SET proto-max-bulk-len 1mb", ["SET", "k", "x" * 2**20])
    refusal = send_raw(twin, b"*1\r\n$%d\r\n" % (2**20 + 1)).read()
    assert refusal == Error("ERR Protocol error: invalid bulk length")


def test_too_much_unread_input_closes_without_a_reply(twin):
    twin.run("CONFIG SET client-query-buffer-limit 1mb")
    assert send_raw(twin, b"*1\r\n$2000000\r\n" + b"x" * (2**20 + 1)).read() is None


@pytest.mark.parametrize("line", [b"POST / HTTP/1.1", b"host: localhost"])
def test_http_closes_without_a_reply(twin, line):
    peer = send_raw(twin, b"SET before 1\r\n" + line + b"\r\nSET after 1\r\n")
    assert peer.read() is None
    assert twin.run("MGET before after") == [b"1", None]


def test_a_long_pipeline_is_answered_in_order(twin):
    assert twin.exchange(*(["ECHO", n] for n in range(5000))) == [b"%d" % n for n in range(5000)]
