"""Three shards with a replica each, beside a Valkey 8 cluster of the same form.

Replies are compared exactly once ports and node IDs are replaced by each node's place.
"""

import re
from contextlib import ExitStack

import pytest

from shardsim import cluster
from tests.conformance.comparisons import shape
from tests.support.servers import VALKEY, RealCluster
from tests.support.waiting import wait_until
from tests.support.wire import Frame, Wire

HERE, ALSO_HERE, ELSEWHERE = "b", "f", "a"  # in slots 3300 and 3168 of the first shard, and 15495
FIRST_PRIMARY, LAST_PRIMARY, FIRST_REPLICA = 0, 2, 3


class Side:
    """One connection to each node of a cluster: primaries in slot order, then their replicas."""

    def __init__(self, nodes, resp, stack):
        self.nodes = nodes
        self.wires = [stack.enter_context(Wire(node.host, node.port, resp)) for node in nodes]
        self._names = {}
        for place, (node, wire) in enumerate(zip(nodes, self.wires, strict=True)):
            self._names[wire.must("CLUSTER MYID")] = b"<id %d>" % place
            self._names[b"%d" % node.port] = b"<port %d>" % place

    def anonymous(self, frame):
        if frame.is_aggregate:
            return Frame(frame.kind, tuple(map(self.anonymous, frame.value)))
        if frame.value is None:
            return frame
        # A slot can have a port's number, but never follows a colon.
        words = rb"[0-9a-f]{40}|(?<=127.0.0.1:)\d+"
        return Frame(frame.kind, re.sub(words, lambda m: self._names[m[0]], frame.value))

    def ask(self, place, command):
        return self.anonymous(self.wires[place].frame(command))

    def port_at(self, port):
        return [node.port for node in self.nodes].index(port)


class Clusters:
    def __init__(self, ours, real):
        self.sides = self.ours, self.real = ours, real

    def run(self, place, *commands):
        for command in commands:
            ours, real = (side.ask(place, command) for side in self.sides)
            assert ours == real, command
        return ours.plain

    def agree(self, read):
        assert read(self.ours) == read(self.real)


@pytest.fixture(scope="module")
def members():
    quick_gossip = {"cluster-ping-interval": 100}
    with (
        cluster.Cluster(shards=3, replicas=1) as sim,
        RealCluster(VALKEY, 3, 1, quick_gossip) as real,
    ):
        for primary in real.primaries:
            # A replica is left out of CLUSTER SLOTS until it is known to have replicated something.
            primary.call("FLUSHALL")
        wait_until(
            lambda: all(len(entry) == 4 for entry in real.nodes[0].call("CLUSTER SLOTS")),
            "replicas to be listed",
        )
        yield [*sim.primaries, *(node.replicas[0] for node in sim.primaries)], real.nodes


@pytest.fixture(params=[2, 3], ids=["resp2", "resp3"])
def clusters(request, members):
    with ExitStack() as stack:
        both = Clusters(*(Side(nodes, request.param, stack) for nodes in members))
        for place in range(3):
            both.run(place, "FLUSHALL")
        yield both


def test_keys_of_other_shards_are_moved(clusters):
    moved = clusters.run(FIRST_PRIMARY, f"SET {HERE} v", f"GET {HERE}", f"GET {ELSEWHERE}")
    assert moved.message == "MOVED 15495 127.0.0.1:<port 2>"
    clusters.run(FIRST_PRIMARY, f"EVAL 'return 1' 1 {ELSEWHERE}", f"WATCH {ELSEWHERE}", "KEYS *")
    clusters.run(FIRST_PRIMARY, "ASKING", f"GET {ELSEWHERE}", f"OBJECT ENCODING {ELSEWHERE}")


def test_keys_of_one_command_share_a_slot(clusters):
    for keys in (f"{HERE} {ALSO_HERE}", f"{ELSEWHERE} {HERE}", "{b}1 {b}2", "{a}1 {a}2"):
        clusters.run(FIRST_PRIMARY, *(f"{name} {keys}" for name in ("MGET", "RENAME", "SINTER")))
        clusters.run(FIRST_PRIMARY, f"ZUNION 2 {keys}", f"XREAD STREAMS {keys} 0 0")


@pytest.mark.parametrize("second", [HERE, ALSO_HERE, ELSEWHERE])
def test_a_transaction_stays_in_one_slot(clusters, second):
    clusters.run(FIRST_PRIMARY, "MULTI", f"SET {HERE} v", f"GET {second}", "EXEC", "EXEC", "DBSIZE")


def test_there_is_one_database(clusters):
    clusters.run(FIRST_PRIMARY, "SELECT 0", "SELECT 1", "SELECT x", "SWAPDB 0 1", f"MOVE {HERE} 1")
    clusters.run(FIRST_PRIMARY, "COPY {b}1 {b}2 DB 1", "CONFIG GET cluster-enabled", "INFO cluster")


def test_a_replica_serves_reads_only_when_asked_to(clusters):
    clusters.run(FIRST_PRIMARY, f"SET {HERE} v", "WAIT 1 0")
    reads = f"GET {HERE}", f"SET {HERE} w", f"GET {ELSEWHERE}", "DBSIZE", "FLUSHALL"
    clusters.run(FIRST_REPLICA, *reads, "READONLY", *reads, "READWRITE", *reads)


def test_publish_crosses_the_cluster_but_counts_one_node(clusters):
    clusters.run(LAST_PRIMARY, "SUBSCRIBE news")
    assert clusters.run(FIRST_PRIMARY, "PUBLISH news hello") == 0
    clusters.agree(lambda side: side.wires[LAST_PRIMARY].read())


def test_spublish_reaches_its_own_shard(clusters):
    clusters.run(FIRST_REPLICA, f"SSUBSCRIBE {ELSEWHERE}", "SSUBSCRIBE b f", f"SSUBSCRIBE {HERE}")
    clusters.run(FIRST_PRIMARY, f"SPUBLISH {ELSEWHERE} m", f"SPUBLISH {HERE} m")
    clusters.agree(lambda side: side.wires[FIRST_REPLICA].read())


def test_slots_of_keys(clusters):
    keys = ("", "a", "{}", "{}a", "{a}b", "{a", "a}{b}", "{{a}}", "{a}{b}", b"\xff\0")
    clusters.run(FIRST_PRIMARY, *(["CLUSTER", "KEYSLOT", key] for key in keys), f"SET {HERE} v")
    for slot in (3300, 0, 16383, 16384, -1, "x"):
        clusters.run(FIRST_PRIMARY, f"CLUSTER COUNTKEYSINSLOT {slot}")
        clusters.run(FIRST_PRIMARY, *(f"CLUSTER GETKEYSINSLOT {slot} {n}" for n in (9, 0, -1)))


def test_cluster_slots(clusters):
    def read(side):
        reply = side.ask(FIRST_PRIMARY, "CLUSTER SLOTS")
        entries = reply.plain
        for node in (node for entry in entries for node in entry[2:]):
            node[1] = side.port_at(node[1])
        return shape(reply), entries

    clusters.agree(read)


def test_cluster_shards(clusters):
    def as_dict(pairs):
        return pairs if isinstance(pairs, dict) else dict(zip(pairs[::2], pairs[1::2], strict=True))

    def read(side):
        shards = []
        for shard in map(as_dict, side.ask(FIRST_PRIMARY, "CLUSTER SHARDS").plain):
            nodes = sorted(map(as_dict, shard[b"nodes"]), key=lambda node: node[b"id"])
            for node in nodes:
                node[b"port"] = side.port_at(node[b"port"])
                node[b"replication-offset"] = type(node[b"replication-offset"])
            shards.append((shard[b"slots"], [list(node.items()) for node in nodes]))
        return sorted(shards)

    clusters.agree(read)


@pytest.mark.parametrize("place", [FIRST_PRIMARY, FIRST_REPLICA])
def test_cluster_nodes(clusters, place):
    def read(side):
        reply = side.ask(place, "CLUSTER NODES")
        # The bus port; the times of the last ping and pong, and the epoch, which gossip spreads.
        lines = re.sub(rb"@\d+| \d+ \d+ \d+(?= connected)", b"", reply.plain)
        return reply.kind, sorted(lines.split(b"\n"))

    clusters.agree(read)


def test_cluster_info(clusters):
    ours, real = (side.wires[FIRST_PRIMARY].info("CLUSTER INFO") for side in clusters.sides)
    state = [name for name in real if not re.search("stats|links|epoch", name)]
    assert {name: ours[name] for name in state} == {name: real[name] for name in state}
    assert ours.keys() <= real.keys()


def test_a_standalone_server_has_no_cluster_commands(twin):
    twin.run("CLUSTER SLOTS", "CLUSTER INFO", "CLUSTER KEYSLOT k", "CLUSTER NOPE", "ASKING")
    twin.run("READONLY", "READWRITE")
