"""redis-py, synchronous and asyncio, in both protocols."""

from contextlib import AsyncExitStack, ExitStack

import pytest
import redis
import redis.asyncio
from redis.exceptions import LockNotOwnedError

from tests.clients.holds import EXPIRED, TTL_SECONDS, heard_by, heard_by_async


@pytest.fixture(params=[2, 3], ids=["resp2", "resp3"])
def options(request):
    return {"protocol": request.param, "decode_responses": True}


@pytest.fixture
def client(holds, options):
    with redis.RedisCluster(holds.host, holds.port, **options) as client:
        for key in holds.keys:
            client.set(key, "user:42", ex=TTL_SECONDS)
        yield client


def listen(holds, pubsubs):
    with ExitStack() as stack:
        for pubsub in pubsubs:
            stack.enter_context(pubsub).subscribe(EXPIRED)
        holds.expire(len(pubsubs))
        streams = [(m["data"] for m in p.listen() if m["type"] == "message") for p in pubsubs]
        return [key for stream in streams for key in heard_by(stream.__next__)]


async def listen_async(holds, client, pubsubs):
    async def next_payload(pubsub):
        return await anext(m["data"] async for m in pubsub.listen() if m["type"] == "message")

    async with AsyncExitStack() as stack:
        for key in holds.keys:
            await client.set(key, "user:42", ex=TTL_SECONDS)
        for pubsub in pubsubs:
            await stack.enter_async_context(pubsub)
            await pubsub.subscribe(EXPIRED)
        holds.expire(len(pubsubs))
        heard = [await heard_by_async(lambda p=p: next_payload(p)) for p in pubsubs]
        return [key for keys in heard for key in keys]


def listen_with_helper(holds, client, subscriptions):
    with client.keyspace_notifications() as notifications:
        notifications.subscribe_keyevent("expired")
        holds.expire(subscriptions)
        keys = (notification.key for notification in notifications.listen())
        return [key for _ in range(subscriptions) for key in heard_by(keys.__next__)]


def test_a_pubsub_for_each_primary_hears_every_expiry(holds, client):
    holds.assert_all_heard(listen(holds, [client.pubsub(node=n) for n in client.get_primaries()]))


def test_the_clusters_own_pubsub_hears_one_of_three(holds, client):
    holds.assert_one_heard(listen(holds, [client.pubsub()]))


@pytest.mark.asyncio
async def test_an_asyncio_pubsub_for_each_primary_hears_every_expiry(holds, options):
    async with redis.asyncio.RedisCluster(holds.host, holds.port, **options) as client:
        pubsubs = [client.pubsub(node=node) for node in client.get_primaries()]
        holds.assert_all_heard(await listen_async(holds, client, pubsubs))


@pytest.mark.asyncio
async def test_the_asyncio_clusters_own_pubsub_hears_one_of_three(holds, options):
    async with redis.asyncio.RedisCluster(holds.host, holds.port, **options) as client:
        holds.assert_one_heard(await listen_async(holds, client, [client.pubsub()]))


def test_the_clusters_notification_helper_hears_every_expiry(holds, client):
    holds.assert_all_heard(listen_with_helper(holds, client, subscriptions=3))


def test_a_plain_clients_notification_helper_hears_one_of_three(holds, client, options):
    with redis.Redis(holds.host, holds.port, **options) as plain:
        holds.assert_one_heard(listen_with_helper(holds, plain, subscriptions=1))


def test_a_lock_is_extended_and_lost_on_the_simulated_clock(cluster, client):
    first, second = (client.lock("lock", timeout=30, blocking=False) for _ in range(2))
    assert first.acquire()
    first.extend(30)
    cluster.advance(59)
    assert not second.acquire()
    cluster.advance(2)
    assert second.acquire()
    with pytest.raises(LockNotOwnedError):
        first.release()
    second.release()
    assert not second.locked()


@pytest.mark.asyncio
async def test_an_asyncio_lock_works_through_the_router(cluster, options):
    async with redis.asyncio.from_url(cluster.router_url, **options) as client:
        async with client.lock("lock", timeout=30) as lock:
            cluster.advance(20)
            await lock.reacquire()
            assert await client.ttl("lock") == 30
        assert not await lock.locked()
