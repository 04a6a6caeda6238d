"""A plain Redis subscriber on one node, real or simulated, that can say what it has heard."""

from tests.support.wire import Wire

EXPIRED = "__keyevent@0__:expired"
EVERY_EVENT = "__keyevent@0__:*"


class Ear(Wire):
    def __init__(self, node, pattern=EVERY_EVENT, name=None):
        super().__init__(node.host, node.port)
        if name:
            self.must(["CLIENT", "SETNAME", name])
        self.must(["PSUBSCRIBE", pattern])

    def heard(self):
        """Every (event, key) sent since the last call. A PING marks the end, so nothing waits."""
        self.send("PING")
        events = []
        while (message := self.read().plain) != [b"pong", b""]:
            assert message is not None, "the node closed the link"
            events.append((message[2].decode().rpartition(":")[2], message[3].decode()))
        return events
