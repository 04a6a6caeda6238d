"""coredis."""

from contextlib import AsyncExitStack

import coredis
import pytest

from tests.clients.holds import EXPIRED, TTL_SECONDS, heard_by_async

pytestmark = pytest.mark.asyncio


async def listen(holds, on_each_primary):
    async def next_payload(pubsub):
        return (await anext(pubsub))["data"]

    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        cluster = await enter(coredis.RedisCluster(holds.host, holds.port, decode_responses=True))
        for key in holds.keys:
            await cluster.set(key, "user:42", ex=TTL_SECONDS)
        clients = [await enter(c) for c in cluster.primaries] if on_each_primary else [cluster]
        pubsubs = [
            await enter(client.pubsub(channels=[EXPIRED], ignore_subscribe_messages=True))
            for client in clients
        ]
        holds.expire(len(pubsubs))
        heard = [await heard_by_async(lambda p=p: next_payload(p)) for p in pubsubs]
    return [key for keys in heard for key in keys]


async def test_a_pubsub_for_each_primary_hears_every_expiry(holds):
    holds.assert_all_heard(await listen(holds, on_each_primary=True))


async def test_the_clusters_own_pubsub_hears_one_of_three(holds):
    holds.assert_one_heard(await listen(holds, on_each_primary=False))
