"""Replies while a cluster fails, migrates or pauses. Each test runs on shardsim and on Redis."""

from contextlib import ExitStack

import pytest

from tests.support.hearing import Ear
from tests.support.stages import RealStage, SimulatedStage
from tests.support.waiting import wait_until
from tests.support.wire import Error, Wire, call

DOWN = Error("CLUSTERDOWN The cluster is down")

pytestmark = pytest.mark.parametrize(
    "stage_type", [SimulatedStage, RealStage], ids=["shardsim", "redis"], scope="module"
)


@pytest.fixture(scope="module")
def stage(stage_type):
    """Shared, so each test keeps to slots of its own and undoes its settings."""
    with stage_type(replicas=1, notify="AE") as stage:
        yield stage


@pytest.fixture
def connect():
    with ExitStack() as stack:
        yield lambda node: stack.enter_context(Wire(node.host, node.port))


def node_id(node):
    return call(node, "CLUSTER MYID").decode()


@pytest.fixture
def migration(stage, connect):
    """Connections to the source and the target of slot 3300, and how MIGRATE names the target."""
    source, target, _ = stage.primaries
    call(source, "MSET {b}1 1 {b}2 2")
    call(target, f"CLUSTER SETSLOT 3300 IMPORTING {node_id(source)}")
    call(source, f"CLUSTER SETSLOT 3300 MIGRATING {node_id(target)}")
    yield connect(source), connect(target), f"MIGRATE {target.host} {target.port}"
    for node in (source, target):
        call(node, "FLUSHALL")
        call(node, "CLUSTER SETSLOT 3300 STABLE")


def test_asking_ends_with_a_transaction_that_is_told_to_try_again(migration):
    source, target, migrate = migration
    source.must(f"{migrate} {{b}}1 0 5000")
    replies = [target.call(each) for each in ("ASKING", "MULTI", "GET {b}1", "GET {b}2", "EXEC")]
    assert replies[-1] == Error("TRYAGAIN Multiple keys request during rehashing of slot")
    assert target.call("GET {b}1").message.startswith("MOVED 3300")


def test_migrate_sends_a_key_as_often_as_it_is_named(migration):
    source, _, migrate = migration
    busy = "ERR Target instance replied with error: BUSYKEY Target key name already exists."
    assert source.call(f"{migrate} '' 0 5000 KEYS {{b}}1 {{b}}1") == Error(busy)
    assert source.call(f"{migrate} '' 0 5000 REPLACE KEYS {{b}}2 {{b}}2") == "OK"
    assert source.call("CLUSTER COUNTKEYSINSLOT 3300") == 0


def test_a_node_never_sends_a_client_to_itself(stage, connect):
    node = stage.primaries[0]
    wire = connect(node)
    wire.must(f"CLUSTER SETSLOT 3300 MIGRATING {node_id(node)}")
    assert (wire.call("GET b"), wire.call("CLUSTER SETSLOT 3300 STABLE")) == (None, "OK")


def test_a_node_with_a_higher_epoch_takes_a_slot_without_importing_it(stage):
    last = stage.primaries[2]
    call(last, f"CLUSTER SETSLOT {call(last, 'CLUSTER KEYSLOT c')} NODE {node_id(last)}")
    wait_until(lambda: stage.owner("c") == last, "the claim to spread", timeout_seconds=90)


def test_a_paused_replica_applies_nothing_until_the_pause_ends(stage, connect):
    stage.replicate()
    primary, replica = connect(stage.primaries[0]), connect(stage.replica)
    replica.must("READONLY")
    with Ear(stage.replica) as ear:
        replica.must("CLIENT PAUSE 100000 WRITE")
        primary.must("SET f v")
        assert (primary.must("WAIT 1 50"), replica.must("GET f"), ear.heard()) == (0, None, [])
        stage.let_pass(0.1)
        replica.must("CLIENT UNPAUSE")
        assert (primary.must("WAIT 1 0"), ear.heard()) == (1, [("set", "f")])


def test_lowering_maxmemory_evicts_without_a_further_command(stage, connect):
    node = stage.primaries[2]
    wire = connect(node)
    wire.must("SET a v")
    with Ear(node) as ear:
        wire.must("CONFIG SET maxmemory-policy allkeys-lru maxmemory 1")
        assert ear.read().plain[2:] == [b"__keyevent@0__:evicted", b"a"]
    wire.must("CONFIG SET maxmemory 0")


def test_a_replaced_primary_is_listed_as_a_failed_primary_until_it_returns(stage_type, connect):
    with stage_type(replicas=1) as stage:
        old, witness, _ = stage.primaries
        old_id, new_id = node_id(old), node_id(stage.replica)

        def listed():
            lines = call(witness, "CLUSTER NODES").decode().splitlines()
            words = next(line for line in lines if line.startswith(old_id)).split()
            return words[2], words[3], words[8:]

        stage.crash_and_fail_over()
        assert listed() == ("master,fail", "-", [])
        assert [call(witness, f"CLUSTER REPLICAS {each}") for each in (old_id, new_id)] == [[], []]
        stage.restart(old)
        wait_until(lambda: listed() == ("slave", new_id, []), "its return", timeout_seconds=90)


def test_scripts_and_blocking_reads_while_the_cluster_is_down(stage_type, connect):
    with stage_type() as stage:
        wire = connect(stage.owner("c"))
        stage.crash_and_go_down()
        refused = wire.call("EVAL \"return redis.call('GET', 'c')\" 0")
        assert refused.message.startswith("ERR Script attempted to execute a command while the")
        assert wire.call("GET c") == DOWN

        wire.must("CONFIG SET cluster-allow-reads-when-down yes")
        assert (wire.call("EVAL 'return 1' 1 c"), wire.call("XREAD BLOCK 0 STREAMS c $")) == (
            1,
            DOWN,
        )
        writing = wire.call("EVAL \"return redis.call('SET', 'c', 1)\" 1 c")
        assert writing.message.startswith("ERR Script attempted to execute a write command while")
        declared = wire.call(["EVAL", "#!lua\nreturn 1", 1, "c"])
        assert declared == Error(f"{DOWN.message} and only accepts read commands")
