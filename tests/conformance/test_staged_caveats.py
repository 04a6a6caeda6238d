"""Ways to lose expiry events, and their cures. Each runs on shardsim and on a real cluster."""

from contextlib import ExitStack

import pytest
import redis

from tests.support.hearing import EVERY_EVENT, EXPIRED, Ear
from tests.support.reconciling import DueTimes
from tests.support.stages import RealStage, SimulatedStage
from tests.support.waiting import wait_until
from tests.support.wire import Error, Wire, call

A_EXPIRED, B_EXPIRED, C_EXPIRED = ([("expired", key)] for key in "abc")


@pytest.fixture(scope="module", params=[SimulatedStage, RealStage], ids=["shardsim", "redis"])
def stage_type(request):
    return request.param


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def new_stage(stage_type, cleanup):
    return lambda **options: cleanup(stage_type(**options))


@pytest.fixture(scope="module")
def _lasting_stage(stage_type):
    with stage_type(replicas=1) as stage:
        yield stage


@pytest.fixture
def steady(_lasting_stage):
    """A stage that is shared by the tests which leave its topology alone."""
    for node in _lasting_stage.primaries:
        call(node, "FLUSHALL")
    _lasting_stage.replicate()
    set_flags([*_lasting_stage.primaries, _lasting_stage.replica], "Ex")
    return _lasting_stage


@pytest.fixture
def listen(cleanup):
    return lambda node, pattern=EVERY_EVENT: cleanup(Ear(node, pattern))


def set_flags(nodes, flags):
    for node in nodes:
        call(node, ["CONFIG", "SET", "notify-keyspace-events", flags])


def expire(stage, *keys):
    for key in keys:
        call(stage.owner(key), ["SET", key, "v", "PX", 20])
    stage.let_expire(*keys)


def test_one_node_tells_only_of_its_own_keys_although_publish_crosses_the_cluster(steady, listen):
    first, _, last = steady.primaries
    news = listen(first, "news")
    call(last, "PUBLISH news hello")
    assert news.read().plain[2:] == [b"news", b"hello"]

    lone, everywhere = listen(first), [listen(node) for node in steady.primaries]
    expire(steady, "a", "b", "c")
    assert lone.heard() == B_EXPIRED
    assert [ear.heard() for ear in everywhere] == [B_EXPIRED, C_EXPIRED, A_EXPIRED]


def test_a_replica_says_nothing_or_del_where_its_primary_says_expired(steady, listen):
    on_replica, on_primary = listen(steady.replica), listen(steady.primaries[0])
    expire(steady, "b")
    assert (on_replica.heard(), on_primary.heard()) == ([], B_EXPIRED)
    set_flags([steady.replica], "Egx")
    expire(steady, "b")
    assert (on_replica.heard(), on_primary.heard()) == ([("expire", "b"), ("del", "b")], B_EXPIRED)


def test_a_deadline_in_the_past_emits_del(steady, listen):
    node = steady.primaries[0]
    set_flags([node], "Egx")
    call(node, "SET b v EX 600")
    for_expired, for_del_too = listen(node, EXPIRED), listen(node)
    call(node, "EXPIRE b -1")
    assert (for_expired.heard(), for_del_too.heard()) == ([], [("del", "b")])


def test_a_plain_set_drops_the_ttl_and_keepttl_keeps_it(steady, listen):
    node = steady.primaries[0]
    ear = listen(node)
    with Wire(node.host, node.port) as wire:
        wire.send("MULTI", "SET {b}plain v PX 20", "SET {b}plain w")
        wire.send("SET b v PX 20", "SET b w KEEPTTL", "EXEC")
        assert [wire.read().plain for _ in range(6)][-1] == ["OK"] * 4
    steady.let_expire("b")
    assert (ear.heard(), call(node, "TTL {b}plain")) == (B_EXPIRED, -1)


def test_a_flush_emits_nothing_and_due_times_kept_elsewhere_find_its_keys(steady, listen):
    node, due = steady.primaries[0], DueTimes(steady)
    set_flags([node], "AE")
    due.set("b", 20)
    call(node, "PERSIST b")  # so that it cannot expire before the flush, however slow this is
    ear = listen(node)
    call(node, "FLUSHALL")
    steady.let_pass(0.2)
    assert (ear.heard(), due.reconcile()) == ([], ["b"])


@pytest.mark.parametrize("boot_flags", ["", "Ex"], ids=["config-set", "boot-config"])
def test_only_boot_flags_outlive_a_restart_and_a_promotion(new_stage, listen, boot_flags):
    stage = new_stage(replicas=1, notify=boot_flags)
    set_flags(stage.primaries, "Ex")
    stage.fail_over()
    stage.restart(stage.primaries[2])
    ears = [listen(stage.owner(key)) for key in "abc"]
    expire(stage, "a", "b", "c")
    restarted, promoted, untouched = (ear.heard() for ear in ears)
    assert untouched == C_EXPIRED
    assert (restarted, promoted) == ((A_EXPIRED, B_EXPIRED) if boot_flags else ([], []))


def test_a_demoted_primary_goes_quiet_and_a_link_to_its_replica_leaves_no_gap(new_stage, listen):
    stage = new_stage(replicas=1)
    on_old, on_new = listen(stage.primaries[0]), listen(stage.replica)
    expire(stage, "b")
    assert (on_old.heard(), on_new.heard()) == (B_EXPIRED, [])
    stage.fail_over()
    expire(stage, "b")
    assert (on_old.heard(), on_new.heard()) == ([], B_EXPIRED)


def test_a_new_shard_is_missed_unless_it_is_found_by_cluster_shards(new_stage, listen):
    stage = new_stage()
    first = stage.primaries[0]
    ears = [listen(node) for node in stage.primaries]
    added = stage.add_shard()
    in_slots = {at[1] for _, _, at in call(first, "CLUSTER SLOTS")}
    nodes = [node for _, _, _, nodes in call(first, "CLUSTER SHARDS") for node in nodes]
    assert {node[node.index(b"port") + 1] for node in nodes} - in_slots == {added.port}

    attached_early = listen(added)
    stage.move_slot_of("b", to=added)
    expire(stage, "b")
    assert ([ear.heard() for ear in ears], attached_early.heard()) == ([[], [], []], B_EXPIRED)


def test_a_moved_key_looks_deleted_until_exists_follows_the_redirect(new_stage, listen):
    stage = new_stage(notify="Egx")
    source, target, _ = stage.primaries
    call(source, "SET b v EX 600")
    ears = listen(source), listen(target)
    stage.move_slot_of("b", to=target)
    assert [ear.heard() for ear in ears] == [[("del", "b")], [("restore", "b")]]

    with Wire(source.host, source.port) as wire:
        assert wire.call("EXISTS b") == Error(f"MOVED 3300 {target.host}:{target.port}")
    assert (call(target, "EXISTS b"), 0 < call(target, "TTL b") <= 600) == (1, True)
    call(target, "PEXPIRE b 200")
    stage.let_expire("b")
    assert [ear.heard() for ear in ears] == [[], [("expire", "b"), *B_EXPIRED]]
    assert call(target, "EXISTS b") == 0


@pytest.mark.parametrize(("keep", "dropped", "expired"), [("rdb", "1", "0"), ("aof", "0", "1")])
def test_a_key_that_dies_during_downtime_is_found_only_by_reconciling(
    new_stage, listen, keep, dropped, expired
):
    stage = new_stage(keep=keep)
    node, due = stage.primaries[0], DueTimes(stage)
    call(node, "DEBUG SET-ACTIVE-EXPIRE 0")  # so that the crash comes first, however slow this is
    due.set("b", 100)
    call(node, "SAVE")
    stage.crash(node)
    stage.let_pass(0.2)
    stage.restart(node)
    stage.let_pass(0.2)
    wait_until(lambda: call(node, "DBSIZE") == 0, "the key to go")
    ear = listen(node)
    with Wire(node.host, node.port) as wire:
        counters = wire.info()
    assert (counters["rdb_last_load_keys_expired"], counters["expired_keys"]) == (dropped, expired)
    assert (due.reconcile(), ear.heard()) == (["b"], [])


def graceful_failover(stage):
    stage.fail_over()


def crash_failover(stage):
    stage.crash_and_fail_over()


def added_node(stage):
    stage.move_slot_of("b", to=stage.add_shard())


@pytest.mark.parametrize("change", [graceful_failover, crash_failover, added_node])
def test_redis_py_hears_nothing_from_a_new_primary_until_refreshed(new_stage, cleanup, change):
    stage = new_stage(replicas=int(change is not added_node))
    seed = stage.primaries[1]
    client = cleanup(redis.RedisCluster(seed.host, seed.port, decode_responses=True))
    notifications = cleanup(client.keyspace_notifications())

    def is_subscribed(key):
        return call(stage.owner(key), ["PUBSUB", "NUMSUB", EXPIRED])[1] == 1

    def next_key():
        return wait_until(lambda: notifications.get_message(timeout=0.05), "an event", 60).key

    notifications.subscribe_keyevent("expired")
    wait_until(lambda: all(map(is_subscribed, "abc")), "the subscriptions")
    expire(stage, "b")
    assert next_key() == "b"

    change(stage)
    expire(stage, "b")
    expire(stage, "c")
    assert (next_key(), notifications.get_message(), is_subscribed("b")) == ("c", None, False)

    client.nodes_manager.initialize()
    notifications.refresh_subscriptions()
    wait_until(lambda: is_subscribed("b"), "the new subscription")
    expire(stage, "{b}later")
    assert next_key() == "{b}later"
