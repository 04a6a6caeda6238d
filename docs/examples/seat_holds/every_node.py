"""A worker that listens on every primary. It is right until the cluster changes."""

from threading import Thread

from seats import EXPIRED, connect, release

cluster = connect()


def listen(node):
    pubsub = cluster.pubsub(node=node, ignore_subscribe_messages=True)
    pubsub.subscribe(EXPIRED)
    for message in pubsub.listen():
        release(cluster, message["data"])


for primary in cluster.get_primaries():
    Thread(target=listen, args=[primary]).start()
