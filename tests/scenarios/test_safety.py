"""Who can reach a cluster, what a password guards, and what callers cannot make it do."""

import select
import socket
from contextlib import suppress
from urllib.parse import urlsplit

import msgpack
import pytest

from shardsim.node.protocol.messages import CALL, CLOSED, CONTROL, OPEN, PEER
from tests.support.dealer import Dealer
from tests.support.programs import ENV, SHARDSIM, finish
from tests.support.up import Up
from tests.support.wire import Error, Wire

PASSWORD = "open-sesame"
NOAUTH = "NOAUTH Authentication required."


def doors_of(status):
    return [status["router"], *status["nodes"]]


def zeromq_port(door):
    return urlsplit(door["endpoint"]).port


@pytest.fixture
def guarded(start):
    return start("standalone", password=PASSWORD)


def can_bind(host, port):
    """Not if something listens there, or on every address."""
    with socket.socket() as probe, suppress(OSError):
        probe.bind((host, port))
        return True
    return False


needs_second_loopback = pytest.mark.skipif(not can_bind("127.0.0.2", 0), reason="no 127.0.0.2")


@needs_second_loopback
@pytest.mark.parametrize("options", [{}, {"host": "127.0.0.2", "announce_host": "127.0.0.2"}])
def test_every_door_listens_on_one_loopback_address_only(start, wire, options):
    sim = start(replicas=1, **options)
    sim.nodes[0].restart()
    host = options.get("host", "127.0.0.1")
    for door in doors_of(sim.status()):
        for port in (door["port"], zeromq_port(door)):
            assert not can_bind(host, port) and can_bind("127.0.0.3", port)
    assert wire(sim).must("SET k 1") == "OK"
    assert wire(sim).must("CLUSTER SLOTS")[0][2][0] == host.encode()


def test_nothing_runs_at_any_door_before_the_password(guarded, cleanup):
    commands = ["SET k 1", "MULTI", "MONITOR", "SUBSCRIBE c", "EVAL 'return 1' 0", "CONFIG GET *"]
    for door in doors_of(guarded.status()):
        stranger = cleanup(Wire(door["host"], door["port"]))
        dealer = cleanup(Dealer(door["endpoint"]))
        dealer.send(OPEN, 0, None, "not the secret")
        assert stranger.call("AUTH wrong").message.startswith("WRONGPASS")
        for command in commands + ["SIM STATUS", "SIM PACKED x"] * ("name" not in door):
            assert stranger.call(command) == Error(NOAUTH)
            dealer.call(command)
            assert msgpack.unpackb(dealer.read()[2]).data.decode() == NOAUTH
        stranger.must(["AUTH", PASSWORD])
        assert stranger.must("DBSIZE") == 0
        stranger.must("RESET")
        assert stranger.call("GET k") == Error(NOAUTH)


def test_a_stranger_may_send_only_a_little(guarded, cleanup):
    for door in doors_of(guarded.status()):
        for data, what in ((b"*11\r\n", "multibulk"), (b"*1\r\n$16385\r\n", "bulk")):
            stranger = cleanup(Wire(door["host"], door["port"]))
            stranger.socket.sendall(data)
            assert stranger.read().plain.message.endswith(f"unauthenticated {what} length")
        dealer = cleanup(Dealer(door["endpoint"]))
        dealer.open()
        dealer.call(["AUTH", "x" * 2**20])
        assert dealer.read()[:2] == [CLOSED, 0]


def test_a_large_first_command_passes_a_guarded_router(guarded, client):
    assert client(guarded).set("k", "v" * 2**21)


@pytest.mark.parametrize("guess", ["", PASSWORD, "é", None, 0, b""])
def test_messages_between_processes_need_the_clusters_secret(start, wire, cleanup, guess):
    node = start("standalone").nodes[0]
    dealer = cleanup(Dealer(node.endpoint))
    dealer.send(CONTROL, guess, 1, "run", {"commands": [[b"SET", b"k", b"1"]]})
    dealer.send(PEER, guess, 1, 1, "node-1", "restore", [[[b"SET", b"k", b"1"]], True])
    assert [dealer.read()[0], dealer.read()[0]] == [CLOSED, CLOSED]
    assert wire(node).must("DBSIZE") == 0


def test_migrate_needs_the_targets_password(start, wire):
    sim = start(shards=2, password=PASSWORD)
    source, target = sim.primaries
    key, connection = source.key("k{}"), wire(source)
    connection.must(["AUTH", PASSWORD])
    connection.must(["SET", key, 1])
    with sim.migrating(connection.must(["CLUSTER", "KEYSLOT", key]), to=target):
        migrate = ["MIGRATE", target.host, target.port, key, 0, 5000]
        assert "NOAUTH" in connection.call(migrate).message
        assert connection.must(["GET", key]) == b"1"
        assert connection.must([*migrate, "AUTH", PASSWORD]) == "OK"


@pytest.mark.parametrize("password", ["", PASSWORD])
def test_changing_a_nodes_password_breaks_no_other_door(start, wire, client, password):
    sim = start("standalone", password=password)
    node = sim.nodes[0]
    refusal = pytest.raises(Exception, match="send CONFIG SET requirepass to that node")
    with refusal:
        client(sim).execute("CONFIG", "SET", "requirepass", "new")
    client(node).execute("CONFIG", "SET", "requirepass", "new")
    assert wire(node).call("GET k") == Error(NOAUTH)
    assert client(sim).set("k", 1)
    node.restart(keep="aof")
    assert client(sim).get("k") == client(node).get("k") is not None


def test_the_password_is_never_shown(cleanup):
    env = ENV | {"SHARDSIM_PASSWORD": PASSWORD}
    up = cleanup(Up("standalone", env=env))
    router = up.status["router"]
    assert cleanup(Wire(router["host"], router["port"])).call("PING") == Error(NOAUTH)
    shown = [str(up.status), finish("ps", "-ww", "-o", "args=", "-p", str(router["pid"])).stdout]
    for words in (["status"], ["export"], ["reset", "--options", '{"password": "other"}']):
        ended = finish(*SHARDSIM, *words, "--port", str(router["port"]), env=env)
        assert ended.returncode == (words[0] == "reset")
        shown.append(ended.stdout + ended.stderr)
    assert PASSWORD not in "".join(shown) + up.new_errors()


def http_request(method, body):
    head = f"{method} / HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


def as_zmtp_1(start):
    """ZMTP 1.0 has no greeting: it takes a first byte as the length of the caller's name."""
    messages = [msgpack.packb([OPEN, 0, None]), msgpack.packb([CALL, 0, [[b"SET", b"k", b"1"]]])]
    frames = b"".join(bytes([len(each) + 1, 0]) + each for each in messages)
    return start.ljust(start[0] + 1) + frames


def test_an_http_request_runs_nothing_at_any_port(start, wire):
    sim = start("standalone")
    for door in doors_of(sim.status()):
        attempts = [(door["port"], http_request(m, b"SET k 1\r\n")) for m in ("POST", "GET", "PUT")]
        attempts += [(zeromq_port(door), as_zmtp_1(http_request(m, b""))) for m in ("POST", "GET")]
        for port, request in attempts:
            with socket.create_connection((door["host"], port), 20) as browser:
                browser.sendall(request)
                with suppress(ConnectionResetError):
                    while browser.recv(4096):
                        pass
    assert wire(sim).must("DBSIZE") == 0


def test_no_command_writes_a_file_or_calls_out(cleanup, tmp_path):
    up = cleanup(Up("--shards", "1", cwd=tmp_path))
    node = cleanup(Wire(up.status["nodes"][0]["host"], up.status["nodes"][0]["port"]))
    bystander = cleanup(socket.create_server(("127.0.0.1", 0)))
    address = bystander.getsockname()
    node.must("SET k 1")
    for command in (
        ["CONFIG", "SET", "dir", tmp_path],
        "CONFIG SET dbfilename out",
        "CONFIG REWRITE",
        "MODULE LOAD out",
        "EVAL \"io.open('out', 'w')\" 0",
        ["MIGRATE", *address, "k", 0, 100],
        ["REPLICAOF", *address],
        ["CLUSTER", "MEET", *address],
    ):
        assert isinstance(node.call(command), Error), command
    for command in ("CONFIG SET appendonly yes", "SAVE", "BGSAVE"):
        node.must(command)
    assert not list(tmp_path.iterdir())
    assert select.select([bystander], [], [], 0)[0] == []


def test_names_cannot_put_control_sequences_into_a_terminal(start, wire):
    sim = start("standalone")
    name = "k\x1b]0;title\x07\x9b2J\u202e\r"
    listener, other = wire(sim.nodes[0]), wire(sim)
    assert isinstance(listener.call(["CLIENT", "SETNAME", name]), Error)
    listener.must(["SUBSCRIBE", name])
    other.must(["SET", name, name, "EX", 1])
    sim.advance(2)
    other.must(["SET", name + "2", name])
    script = "return {{err = ARGV[1]}, {ok = ARGV[1]}}"
    lines = [["KEYS", "*"], [name, name], ["EVAL", script, "0", name], ["SIM", "EXPLAIN", name]]
    piped = "".join(" ".join(f"'{word}'" for word in line) + "\n" for line in lines)
    for words in (
        ["cli"],
        ["explain", name, "--to", name],
        ["events"],
        ["export"],
        ["inspect"],
        ["assert-nothing-lost"],
        ["wait-subscribed", "--timeout", "0"],
        ["advance-until-expired", name + "2"],
    ):
        ended = finish(*SHARDSIM, *words, env=ENV | sim.env, stdin=None, input=piped)
        shown = ended.stdout + ended.stderr
        assert "title" in shown and shown.replace("\n", "").isprintable(), words
