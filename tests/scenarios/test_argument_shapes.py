"""The shapes of argument that people guess either work, or are refused with the right one."""

import pytest

from shardsim.client import Client, Subscriber
from shardsim.cluster import Cluster, ConfigError


def test_a_subscriber_fault_takes_a_list_of_nodes(sim):
    with sim.subscribers_down(sim.primaries[:2]):
        assert [bool(node["faults"]) for node in sim.status()["nodes"]] == [True, True, False]
    assert not any(node["faults"] for node in sim.status()["nodes"])


def test_one_node_object_will_do(sim, subscriber):
    node = sim.primaries[1]
    assert subscriber(sim, nodes=node).nodes == [node.name]
    assert sim.node(node) == node


@pytest.mark.parametrize(
    ("mistake", "error", "advice"),
    [
        (lambda sim: sim.advance_until_expired(["a"]), TypeError, r"pass \*keys"),
        (lambda sim: sim.migrating(1, to="node-1").move(["a"]), TypeError, r"pass \*keys"),
        (lambda sim: sim.primaries[0].key(b"a:{}"), ValueError, "the text"),
        (lambda sim: Client(sim), TypeError, r"pass its \.endpoint"),
        (lambda sim: Subscriber(sim.primaries[0].endpoint), ValueError, "`nodes=`"),
        (lambda sim: Cluster(3), ConfigError, "shards=3"),
    ],
)
def test_a_wrong_shape_is_refused_with_the_right_one(sim, mistake, error, advice):
    with pytest.raises(error, match=advice):
        mistake(sim)
