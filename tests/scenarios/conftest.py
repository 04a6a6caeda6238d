from contextlib import ExitStack

import pytest

from shardsim.client import Client, Subscriber
from shardsim.cluster import Cluster
from tests.support.hearing import EXPIRED
from tests.support.wire import Wire


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def start(cleanup):
    """A new cluster; unless told otherwise, with a frozen clock and expiry events on."""
    defaults = {"clock": "frozen", "notify": "Ex"}
    return lambda *config, **options: cleanup(Cluster(*config, **defaults | options))


@pytest.fixture
def wire(cleanup):
    """A raw RESP connection to a node, or to a cluster's router."""

    def connect(target, resp=2):
        if isinstance(target, Cluster):
            router = target.status()["router"]
            return cleanup(Wire(router["host"], router["port"], resp))
        return cleanup(Wire(target.host, target.port, resp))

    return connect


@pytest.fixture
def client(cleanup):
    return lambda target, **options: cleanup(Client(target.endpoint, **options))


@pytest.fixture
def subscriber(cleanup):
    def subscribe(sim, channel=EXPIRED, **options):
        made = cleanup(Subscriber(sim.endpoint, **options))
        made.psubscribe(channel)
        return made

    return subscribe


@pytest.fixture
def sim(shardsim):
    """The plugin's cluster, unless a module defines its own."""
    return shardsim


@pytest.fixture
def db(sim, client):
    return client(sim)


@pytest.fixture
def naive(sim, subscriber):
    """A consumer that neither reconnects nor follows the topology."""
    return lambda **given: subscriber(sim, **{"follow": False, "name": "worker"} | given)
