"""The `limits` rate limiter, whose every strategy is a Lua script."""

import pytest
from limits import parse
from limits.storage import storage_from_string
from limits.strategies import STRATEGIES

LIMIT = parse("3 per hour")


@pytest.fixture(params=["cluster", "router", "standalone"])
def sim_and_url(request):
    sim = request.getfixturevalue("standalone" if request.param == "standalone" else "cluster")
    node = sim.primaries[0]
    cluster_url = f"redis+cluster://{node.host}:{node.port}"
    return sim, {"cluster": cluster_url, "router": sim.router_url}.get(request.param, sim.url)


@pytest.mark.parametrize("strategy", sorted(STRATEGIES))
def test_a_limit_is_enforced_for_each_user_until_its_keys_expire(sim_and_url, strategy):
    sim, url = sim_and_url
    limiter = STRATEGIES[strategy](storage_from_string(url))
    for user in ("ann", "bob", "cy"):
        assert [limiter.hit(LIMIT, user) for _ in range(4)] == [True, True, True, False]
    limiter.clear(LIMIT, "bob")
    assert limiter.get_window_stats(LIMIT, "bob").remaining == 3
    sim.advance("59m")
    assert not limiter.test(LIMIT, "ann")
    sim.advance("62m")  # a sliding window's counter lives for two periods
    assert limiter.hit(LIMIT, "ann")
    assert limiter.get_window_stats(LIMIT, "ann").remaining == 2
