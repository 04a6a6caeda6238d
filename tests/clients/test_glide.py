"""valkey-glide."""

from contextlib import AsyncExitStack

import pytest
import pytest_asyncio
from glide import (
    ExpirySet,
    ExpiryType,
    GlideClient,
    GlideClientConfiguration,
    GlideClusterClient,
    GlideClusterClientConfiguration,
    NodeAddress,
    RandomNode,
)

from tests.clients.holds import EXPIRED, TTL_SECONDS, heard_by_async

pytestmark = pytest.mark.asyncio
PATIENT = {"request_timeout": 20_000}  # the default of 250 ms is too short for a loaded machine


@pytest_asyncio.fixture
async def client(holds):
    seed = NodeAddress(holds.host, holds.port)
    client = await GlideClusterClient.create(GlideClusterClientConfiguration([seed], **PATIENT))
    for key in holds.keys:
        await client.set(key, "user:42", expiry=ExpirySet(ExpiryType.SEC, TTL_SECONDS))
    yield client
    await client.close()


async def listen(holds, subscribers):
    async def next_payload(subscriber):
        return (await subscriber.get_pubsub_message()).message.decode()

    for subscriber in subscribers:
        await subscriber.subscribe({EXPIRED})
    holds.expire(len(subscribers))
    heard = [await heard_by_async(lambda s=s: next_payload(s)) for s in subscribers]
    return [key for keys in heard for key in keys]


async def test_a_client_for_each_primary_hears_every_expiry(holds, client):
    async with AsyncExitStack() as stack:
        subscribers = []
        for _, _, (host, port, *_) in await client.custom_command(
            ["CLUSTER", "SLOTS"], RandomNode()
        ):
            configuration = GlideClientConfiguration([NodeAddress(host.decode(), port)], **PATIENT)
            subscribers.append(await GlideClient.create(configuration))
            stack.push_async_callback(subscribers[-1].close)
        holds.assert_all_heard(await listen(holds, subscribers))


async def test_the_cluster_client_hears_one_of_three(holds, client):
    holds.assert_one_heard(await listen(holds, [client]))
