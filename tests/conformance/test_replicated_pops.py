"""Writes that reach a replica in other words emit there what they do on a real replica."""

from shardsim.cluster import Cluster
from tests.support.servers import VALKEY, RealServer
from tests.support.waiting import wait_until
from tests.support.wire import Wire

WRITES = (
    *("SADD s a b c d e f", "SPOP s", "SPOP s 2", "SPOP s 9", "SADD s a", "SPOP s"),
    *("HINCRBYFLOAT h f 1.5", "ZADD z 1 a 2 b 3 c 4 d", "BZPOPMIN z 0", "ZMPOP 1 z MAX COUNT 2"),
    *("BZMPOP 0 1 z MIN COUNT 9", "ZPOPMIN z"),
)


def replica_events(primary, replica):
    with Wire(primary.host, primary.port) as wire, Wire(replica.host, replica.port) as listener:
        listener.must("CONFIG SET notify-keyspace-events AEn")
        listener.must("PSUBSCRIBE __keyevent@0__:*")
        for write in (*WRITES, "SET last v"):
            wire.must(write)
        return list(iter(lambda: listener.read().plain[2:], [b"__keyevent@0__:set", b"last"]))


def test_a_replica_emits_the_events_of_a_real_one():
    with (
        RealServer(VALKEY, {"repl-diskless-sync-delay": 0}) as primary,
        RealServer(VALKEY) as replica,
        Cluster(shards=1, replicas=1) as sim,
    ):
        replica.call(["REPLICAOF", primary.host, primary.port])
        wait_until(lambda: replica.info()["master_link_status"] == "up", "the replica to sync")
        assert replica_events(*sim.nodes) == replica_events(primary, replica)
