import pytest
import redis

from tests.support.hearing import Ear
from tests.support.waiting import wait_until
from tests.support.wire import CLOSED, Error


@pytest.fixture
def sim(start):
    return start()


def test_a_pipeline_over_all_nodes_is_answered_in_order(sim, wire):
    router = wire(sim)
    commands = [["INCRBY", f"k{number % 50}", 1] for number in range(5000)]
    router.send(*commands[:2500], "NOPE", "MGET a b", "PING", *commands[2500:])
    replies = [router.read().plain for _ in range(5003)]
    assert [reply.message[:9] for reply in replies[2500:2502]] == ["ERR unkno", "CROSSSLOT"]
    assert replies[:2500] + replies[2503:] == [number // 50 + 1 for number in range(5000)]


@pytest.mark.parametrize("resp", [2, 3])
def test_replies_through_the_router_are_the_nodes_own_bytes(sim, wire, resp):
    commands = [
        *("HSET {b}h f v", "HGETALL {b}h", "ZADD {b}z 1.5 m", "ZRANGE {b}z 0 -1 WITHSCORES"),
        *("SADD {b}s m", "SMEMBERS {b}s", "GET {b}h", "GET {b}none", "BLPOP {b}q 0.001"),
        *("XADD {b}x 1-1 f v", "XREAD STREAMS {b}x 0", "EVAL 'return {1,{ok=\"hi\"}}' 1 {b}"),
        *("MULTI", "ZSCORE {b}z m", "INCR {b}h", "EXEC", "SET", "EVAL 'return 1' x"),
    ]
    direct, routed = wire(sim.owner("b"), resp), wire(sim, resp)
    expected = [direct.frame(command) for command in commands]
    direct.must("FLUSHALL")
    assert [routed.frame(command) for command in commands] == expected


def test_whole_keyspace_commands_cover_every_node(sim, wire):
    router = wire(sim)
    keys = {b"k%d" % number for number in range(300)}
    for key in keys:
        router.must(["SET", key, 1, "EX", 100])
    assert (router.must("DBSIZE"), set(router.must("KEYS *"))) == (300, keys)
    assert router.info("INFO keyspace")["db0"].startswith("keys=300,expires=300")
    assert router.must("RANDOMKEY") in keys
    router.must("CONFIG SET hz 33")
    assert [wire(node).must("CONFIG GET hz")[1] for node in sim.nodes] == [b"33"] * 3
    router.must("FLUSHALL")
    assert [wire(node).must("DBSIZE") for node in sim.nodes] == [0, 0, 0]


def test_scan_finds_every_key_once_while_slots_move(sim, client):
    router = client(sim)
    keys = [b"k%d" % number for number in range(500)]
    for key in keys:
        router.set(key, 1)
    found = []
    for key in router.scan_iter(count=7):
        found.append(key)
        if len(found) == 100:
            sim.move_slot(range(2000, 7000), to="node-2")
    assert sorted(found) == sorted(keys)


@pytest.mark.parametrize("command", ["SUBSCRIBE c", "PSUBSCRIBE *", "SSUBSCRIBE c", "MONITOR"])
def test_the_router_relays_nothing_and_lists_the_nodes(sim, wire, command):
    message = wire(sim).call(command).message
    assert all(f"{node.name} {node.host}:{node.port}" in message for node in sim.nodes)


def test_publish_reaches_every_node(sim, wire, cleanup):
    ears = [cleanup(Ear(node, "news")) for node in sim.nodes]
    assert wire(sim).must("PUBLISH news hello") == 1
    assert [ear.read().plain[3] for ear in ears] == [b"hello"] * 3


def test_a_transaction_stays_in_one_slot(sim, wire):
    router = wire(sim)
    replies = [router.call(each) for each in ("MULTI", "SET a 1", "SET b 1", "EXEC", "DBSIZE")]
    assert (replies[3].message[:9], replies[4]) == ("CROSSSLOT", 0)
    replies = [router.call(each) for each in ("MULTI", "SET a 1", "FLUSHALL", "EXEC", "DBSIZE")]
    assert (replies[3].message[:9], replies[4]) == ("EXECABORT", 0)


def test_each_client_has_its_own_watch(sim, wire):
    first, second = wire(sim), wire(sim)
    for router in (first, second):
        for command in ("WATCH k", "MULTI", "INCR k"):
            router.must(command)
    assert (first.call("EXEC"), second.call("EXEC")) == ([1], None)


def test_a_watch_lost_with_its_node_aborts(sim, wire):
    router = wire(sim)
    router.must("WATCH b")
    sim.owner("b").restart()
    assert [router.call(each) for each in ("MULTI", "INCR b", "EXEC")][2] is None


def test_a_blocked_client_holds_nobody_up_and_is_forgotten_when_it_leaves(sim, wire):
    leaver, waiter, other = wire(sim), wire(sim), wire(sim)
    for count, router in enumerate((leaver, waiter), 1):
        router.send("BLPOP q 0")
        wait_until(lambda n=count: other.info()["blocked_clients"] == str(n), "BLPOP to block")
    leaver.close()
    wait_until(lambda: other.info()["blocked_clients"] == "1", "the leaver to be forgotten")
    other.must("RPUSH q job")
    assert waiter.read().plain == [b"q", b"job"]


def test_a_dead_shard_gives_a_prompt_error_while_others_serve(sim, wire):
    router, blocked = wire(sim), wire(sim)
    blocked.send("BLPOP b 0")
    wait_until(lambda: router.info()["blocked_clients"] == "1", "BLPOP to block")
    sim.owner("b").crash()
    assert "node-0 went down" in blocked.read().plain.message
    assert router.call("GET b") == router.call("DBSIZE") == Error("CLUSTERDOWN node-0 is down")
    assert router.call("SET a 1") == "OK"


@pytest.mark.parametrize("door", ["router", "node"])
def test_commands_sent_just_before_hanging_up_are_answered(sim, wire, door):
    link = wire(sim if door == "router" else sim.owner("b"))
    link.socket.sendall(b"INCR b\r\n" * 3000)
    link.socket.shutdown(1)
    assert [link.read().plain for _ in range(3000)] == list(range(1, 3001))
    assert link.read() is CLOSED


def test_a_plain_client_selects_databases_through_a_standalone_router(start):
    sim = start(standalone=True)
    with redis.Redis.from_url(f"{sim.router_url}/3") as third:
        third.mset({"a": 1, "b": 2})
        sim.nodes[0].restart(keep="aof")
        assert third.mget("a", "b") == [b"1", b"2"]
    assert {each.db for each in sim.events(event="set")} == {3}


def test_a_password_guards_the_router_its_controls_and_the_nodes(start, wire, client):
    sim = start(password="p@ss word", replicas=1)
    for door, command in ((sim, "GET b"), (sim, "SIM STATUS"), (sim.nodes[0], "GET b")):
        assert wire(door).call(command).message.startswith("NOAUTH")
    with redis.RedisCluster.from_url(sim.url) as cluster:
        cluster.set("b", 1)
    sim.move_slot(3300, to="node-1")
    assert client(sim).get("b") == client(sim.nodes[1]).get("b") == b"1"


@pytest.mark.parametrize("migrating", [False, True])
def test_pipelined_transactions_answer_as_typed_ones_do(sim, wire, migrating):
    commands = [
        *("MULTI", "INCR b", "INCR {b}2", "EXEC", "INCR a", "WATCH b", "MULTI", "INCR b", "EXEC"),
        *("PUBLISH news 1", "MULTI", "INCR a", "INCR b", "EXEC", "WATCH b", "INCR b", "MULTI"),
        *("INCR b", "EXEC", "MULTI", "EXEC", "MULTI", "NOPE", "EXEC", "GET b", "GET {b}2"),
    ]
    if migrating:
        sim.migrating(3300, to="node-1")
        commands = [command for command in commands if "{b}2" not in command]
    router = wire(sim)
    typed = [router.frame(command) for command in commands]
    router.must("FLUSHALL")
    router.send(*commands)
    assert [router.read() for _ in commands] == typed
    outcomes = [reply.plain for reply, c in zip(typed, commands, strict=True) if c == "EXEC"]
    assert (outcomes[0][0], outcomes[1], outcomes[3]) == (1, [2], None)
