"""Unchanged client libraries against shardsim. The clusters last for the run, and are reset."""

import pytest

from shardsim.cluster import Cluster

pytest.register_assert_rewrite("tests.clients.holds")

from tests.clients.holds import Holds  # noqa: E402 (must follow the registration)


@pytest.fixture(scope="session")
def _three_shards():
    with Cluster(shards=3, notify="Ex", clock="frozen") as sim:
        yield sim


@pytest.fixture(scope="session")
def _one_server():
    with Cluster(standalone=True, clock="frozen") as sim:
        yield sim


@pytest.fixture
def cluster(_three_shards):
    _three_shards.reset()
    return _three_shards


@pytest.fixture
def standalone(_one_server):
    _one_server.reset()
    return _one_server


@pytest.fixture
def holds(cluster):
    return Holds(cluster)
