"""The experiment that every client goes through: one key expires on each of three primaries."""

from tests.support.waiting import wait_until
from tests.support.wire import Wire

EXPIRED = "__keyevent@0__:expired"
END = "end of the experiment"
TTL_SECONDS = 600


class Holds:
    """The client under test sets `keys` and subscribes. After `expire` it reads up to `END`."""

    def __init__(self, sim):
        self.sim = sim
        self.host, self.port = sim.primaries[0].host, sim.primaries[0].port
        self.keys = [node.key("hold:{}") for node in sim.primaries]
        self._listened_to = []

    def expire(self, subscriptions):
        """`END` follows the events on every subscription, so hearing too few needs no time-out."""
        wait_until(lambda: sum(self._subscribers()) == subscriptions, "the client to subscribe")
        self._listened_to = self._subscribers()
        self.sim.advance(TTL_SECONDS + 1)
        with Wire(self.host, self.port) as wire:
            wire.must(["PUBLISH", EXPIRED, END])

    def assert_all_heard(self, heard):
        assert sorted(heard) == sorted(self.keys)

    def assert_one_heard(self, heard):
        """The key of the one node that was listened to."""
        assert heard == [self.keys[self._listened_to.index(1)]]
        assert self._ask_primaries("DBSIZE") == [0, 0, 0]  # the other two have expired as well

    def _subscribers(self):
        return [count for _, count in self._ask_primaries(["PUBSUB", "NUMSUB", EXPIRED])]

    def _ask_primaries(self, command):
        replies = []
        for node in self.sim.primaries:
            with Wire(node.host, node.port) as wire:
                replies.append(wire.must(command))
        return replies


def heard_by(next_payload):
    return list(iter(next_payload, END))


async def heard_by_async(next_payload):
    heard = []
    while (payload := await next_payload()) != END:
        heard.append(payload)
    return heard
