"""The clients that put load on a server: the same for every server, and as light as can be."""

import csv
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice

import hiredis

HOST = "127.0.0.1"
VALUE = b"user:42"
_PATIENCE_SECONDS = 120
_FILL_BATCH = 1000


def key(number):
    """Named as redis-benchmark names `key:__rand_int__`."""
    return b"key:%012d" % number


def batches(items, size):
    items = iter(items)
    return iter(lambda: list(islice(items, size)), [])


class Connection:
    """RESP2 on a raw socket. A status reads as bytes, and an error reply is raised."""

    def __init__(self, port):
        self._socket = socket.create_connection((HOST, port), _PATIENCE_SECONDS)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._reader = hiredis.Reader()

    def read(self, count):
        replies = []
        while len(replies) < count:
            reply = self._reader.gets()
            if reply is False:
                data = self._socket.recv(65536)
                assert data, f"the server hung up after {len(replies)} of {count} replies"
                self._reader.feed(data)
            elif type(reply) is hiredis.ReplyError:
                raise reply
            else:
                replies.append(reply)
        return replies

    def pipeline(self, commands):
        self._socket.sendall(b"".join(map(hiredis.pack_command, commands)))
        return self.read(len(commands))

    def call(self, *words):
        return self.pipeline([words])[0]

    def repeat(self, commands, reply):
        """Send any number of commands, each of which must get `reply`."""
        for batch in batches(commands, _FILL_BATCH):
            assert set(self.pipeline(batch)) == {reply}

    def fill(self, count, *expiry, name=key):
        self.repeat((("SET", name(number), VALUE, *expiry) for number in range(count)), b"OK")

    def info(self, field):
        lines = self.call("INFO").decode().splitlines()
        return int(dict(line.split(":", 1) for line in lines if ":" in line)[field])

    def subscribe(self, channel):
        assert self.call("SUBSCRIBE", channel)[0] == b"subscribe"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._socket.close()


@contextmanager
def hearing(port, channel, count):
    """A subscriber on a thread. Gives a future: `count` payloads, and `time.time()` at the last."""

    def hear():
        messages = link.read(count)
        heard_at = time.time()
        return [message[-1] for message in messages], heard_at

    with Connection(port) as link, ThreadPoolExecutor(1) as thread:
        link.subscribe(channel)
        yield thread.submit(hear)


def redis_benchmark(port, command, *, requests, keys, depth):
    """Requests a second on 16 connections. An error reply ends the program, and so fails."""
    options = {"-h": HOST, "-p": port, "-c": 16, "-n": requests, "-r": keys, "-P": depth}
    words = [str(word) for option in options.items() for word in option]
    run = subprocess.run(
        ["redis-benchmark", *words, "--csv", *command],
        capture_output=True,
        text=True,
        timeout=_PATIENCE_SECONDS,
    )
    assert run.returncode == 0, run.stderr
    [figures] = csv.DictReader(run.stdout.splitlines())
    return float(figures["rps"])
