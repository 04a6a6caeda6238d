"""The worker from most tutorials. On a cluster of three it hears a third of the expiries."""

from seats import EXPIRED, connect, release

cluster = connect()
pubsub = cluster.pubsub(ignore_subscribe_messages=True)  # one connection, to one node
pubsub.subscribe(EXPIRED)
for message in pubsub.listen():
    release(cluster, message["data"])
