"""A program for `shardsim check` to audit: sound, but for the traits named as its arguments.

It prints "done KEY" for each expiry that it hears, and never reconciles.
"""

import atexit
import os
import sys
import time
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread

from redis import Redis, RedisError, ResponseError
from redis.backoff import NoBackoff
from redis.retry import Retry

TRAITS = set(sys.argv[1:])
SEED = os.environ["REDIS_URL"].removeprefix("redis://")
heard = SimpleQueue()


def connect(address):
    host, port = address.split(":")
    return Redis(host, int(port), retry=Retry(NoBackoff(), 0))


def addresses():
    if "one-node" in TRAITS:
        return [SEED]
    with connect(SEED) as seed:
        nodes = seed.execute_command("CLUSTER NODES")
    return [a for a, node in nodes.items() if "master" in node["flags"] or "replicas" in TRAITS]


def set_flags(node):
    node.config_set("notify-keyspace-events", "KEx")


def subscribe(pubsub):
    if "pattern" in TRAITS:
        pubsub.psubscribe("__keyevent@*__:exp*")
    elif "keyspace" in TRAITS:
        pubsub.psubscribe("__keyspace@0__:key:*")
    else:
        pubsub.subscribe("__keyevent@0__:expire" + "d" * ("misspelt" not in TRAITS))


def listen(address):
    with suppress(RedisError), connect(address) as node, node.pubsub() as pubsub:
        if "sets-flags" in TRAITS:
            with suppress(ResponseError):
                set_flags(node)
        subscribe(pubsub)
        unanswered = 0
        while unanswered < 3 or "no-heartbeat" in TRAITS:
            message = pubsub.get_message(timeout=0.2)
            unanswered = 0 if message else unanswered + 1
            if not message:
                pubsub.ping()
            elif message["type"].endswith("message"):
                by_channel = message["channel"].split(b":", 1)[1]
                take(by_channel if "keyspace" in TRAITS else message["data"])


def take(key):
    if "handles-inline" in TRAITS:
        time.sleep(0.05)
    heard.put(key)


def follow():
    listeners, wanted = {}, addresses()
    while True:
        for address in wanted:
            known = listeners.get(address)
            if not known or not (known.is_alive() or "no-reconnect" in TRAITS):
                listeners[address] = Thread(target=listen, args=[address], daemon=True)
                listeners[address].start()
        time.sleep(2.5 if "slow" in TRAITS else 0.1)
        if "fixed-topology" not in TRAITS:
            wanted = addresses()


if "dies-slowly" in TRAITS:
    atexit.register(time.sleep, 1)
if "sets-flags-once" in TRAITS:
    for each in addresses():
        set_flags(connect(each))
Thread(target=follow, daemon=True).start()
while True:
    key = heard.get()
    if "decodes" in TRAITS:
        key.decode()
    if "splits" in TRAITS:
        key = b"key:" + key.split(b":")[1]
    if "mute" not in TRAITS and key.startswith(b"key:"):
        sys.stdout.buffer.write(b"done %b\n" % key)
        sys.stdout.flush()
