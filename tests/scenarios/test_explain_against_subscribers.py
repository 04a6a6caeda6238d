"""Random writes and faults, with real subscribers as the judge of every verdict."""

from contextlib import suppress
from random import Random

import pytest

from shardsim.client import ResponseError
from shardsim.cluster import ControlError
from shardsim.node.protocol.slots import key_slot
from tests.support.hearing import EXPIRED, Ear

pytestmark = pytest.mark.shardsim(notify="Ex", clock="frozen", replicas=1, node_timeout="2s")


class Run:
    def __init__(self, sim, db, seed):
        self.sim, self.db, self.random = sim, db, Random(seed)
        self.ears = {node.name: Ear(node, EXPIRED) for node in sim.nodes}
        self.keys, self.heard = [], []

    def listen(self):
        for ear in self.ears.values():
            self.heard += [key for _, key in ear.heard()]

    def hang_up(self, node):
        self.listen()
        if node.name in self.ears:
            self.ears.pop(node.name).close()

    def write(self):
        key = f"key:{len(self.keys)}"
        if self.sim.owner(key).alive:
            self.db.set(key, "v", ex=self.random.randint(1, 8))
            self.keys.append(key)

    def crash(self, node):
        self.hang_up(node)
        node.crash()

    def restart(self, node):
        self.hang_up(node)
        node.restart(self.random.choice([None, "rdb", "aof"]))
        self.ears[node.name] = Ear(node, EXPIRED)

    def move(self, node):
        if self.keys:
            self.sim.move_slot(key_slot(self.random.choice(self.keys).encode()), to=node)

    def step(self):
        node = self.random.choice(self.sim.nodes)
        faults = [self.crash, self.restart, self.restart, self.move, self.move]
        faults += [type(node).failover, type(node).replication_held, type(node).release_replication]
        with suppress(ControlError, ResponseError):
            self.write()
            self.write()
            self.sim.advance(self.random.choice([0, 0, 1, 3]))
            self.random.choice(faults)(node)

    def finish(self):
        self.sim.advance(20)
        for node in self.sim.nodes:
            self.hang_up(node)


@pytest.mark.parametrize("seed", range(8))
def test_verdicts_and_losses_agree_with_what_subscribers_heard(shardsim, client, seed):
    run = Run(shardsim, client(shardsim), seed)
    for _ in range(12):
        run.step()
    run.finish()
    for key in run.keys:
        explanation = shardsim.explain(key)
        times = run.heard.count(key)
        assert explanation.verdict != "unknown", explanation.story
        assert (explanation.verdict in ("delivered", "duplicated")) == (times > 0), (
            explanation.story
        )
        assert explanation.deliveries == times, explanation.story
    found = shardsim.control("losses", limit=100)
    assert {each["key"].decode() for each in found["keys"]} == set(run.keys) - set(run.heard)
    assert not found["doubts"]
