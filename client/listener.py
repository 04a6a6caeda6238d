"""The thread behind a subscriber: one link to each node, kept in step with the topology.

Only this thread touches the sockets. Every request to a node ends with an ECHO of a ticket, so the
ticket's return proves that the node has done the request, and that all it sent before has arrived.
`on_gap` has a second thread, so it may take its time, and may use the subscriber.
"""

import json
import logging
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any

import zmq

from ..node.protocol.replies import ReplyError
from .errors import ConnectionLostError, ReplyTimeoutError
from .events import Event, Gap
from .link import Link
from .pool import Pool, as_exception, greeting

MAX_UNREAD_EVENTS = 1_000_000  # past this it stops reading, and the nodes' buffer limits apply
_MISSED_HEARTBEATS = 3
_RETRY_SECONDS = 0.02
_TICK_SECONDS = 0.25

log = logging.getLogger("shardsim")


@dataclass
class _Attachment:
    link: Link
    generation: int
    asked: int = 0
    confirmed: int = -1
    leaving: bool = False
    pinged_at: float = 0.0


class Listener:
    def __init__(
        self,
        router: Pool,
        nodes: Collection[str] | None,
        follow: bool,
        name: str | None,
        heartbeat: float,
        on_gap: Callable[[Gap], object] | None,
    ) -> None:
        self.events: deque[Event] = deque()
        self.gaps: list[Gap] = []
        self.failure: Exception | None = None
        self.changed = threading.Condition()
        self.wakers: set[Callable[[], object]] = set()
        self._router = router
        self._follow = follow
        self._greeting = greeting(router.password, name)
        self._heartbeat = heartbeat
        self._status = self._watched_status = self._fetch_status()
        known = [node["name"] for node in self._status["nodes"]]
        for unknown in set(nodes or ()) - set(known):
            raise ValueError(f"there is no node {unknown!r}; the cluster has {', '.join(known)}")
        self._chosen = nodes
        self._subscriptions: dict[bytes, set[bytes]] = {b"SUBSCRIBE": set(), b"PSUBSCRIBE": set()}
        self._requests: deque[tuple[list[bytes] | None, dict[str, Any], int]] = deque()
        self._tickets = self._ticket = 0  # given out; taken up by the thread
        self._refusal: Exception | None = None
        self._attached: dict[str, _Attachment] = {}
        self._seen = set(self._wanted())
        self._retry_at: dict[str, float] = {}
        self._open_gaps: dict[str, Gap] = {}
        self._watch: Link | None = None
        self._closing = False
        self._bell, self._bell_rope = socket.socketpair()
        self._ended_gaps: SimpleQueue[Gap | None] = SimpleQueue()  # None: no more will come
        self._threads = [
            threading.Thread(target=self._run, name="shardsim-subscriber", daemon=True),
            threading.Thread(target=self._tell, args=[on_gap], name="shardsim-gaps", daemon=True),
        ]
        for thread in self._threads:
            thread.start()

    # For other threads

    def request(self, command: list[bytes] | None, seconds: float) -> None:
        """Send `command`, or just a ticket, to every node, and wait until each has done it."""
        self.raise_failure()
        status = self._fetch_status()
        with self.changed:
            self.raise_failure()
            ticket = self._tickets = self._tickets + 1
            self._requests.append((command, status, ticket))
            self._ring()
            self.changed.wait_for(
                lambda: self.failure or self._refusal or not self._lagging(ticket), seconds
            )
            refusal, self._refusal = self._refusal, None
            lagging = self._lagging(ticket)
        self.raise_failure()
        if refusal:
            raise refusal
        if lagging:
            raise ReplyTimeoutError(f"{', '.join(lagging)} did not confirm within {seconds:g}s")

    def nodes(self) -> list[str]:
        with self.changed:
            return sorted(
                n for n, a in self._attached.items() if a.confirmed >= 0 and not a.leaving
            )

    def raise_failure(self) -> None:
        if self.failure:
            raise self.failure

    def close(self) -> None:
        with self.changed:
            self._closing = True
            if not self.failure:
                self._ring()
        for thread in self._threads:
            if thread is not threading.current_thread():
                thread.join()
        self._router.close()

    def _ring(self) -> None:
        with suppress(BlockingIOError):  # it is ringing already
            self._bell_rope.send(b"!", socket.MSG_DONTWAIT)

    def _fetch_status(self) -> dict[str, Any]:
        [reply] = self._router.call([[b"SIM", b"STATUS"]], 5)
        if isinstance(reply, ReplyError):
            error = as_exception(reply)
            if "unknown command" in str(error):
                raise ValueError("that is a node's endpoint; pass `sim.endpoint` and `nodes=`")
            raise error
        return dict(json.loads(reply))

    def _wanted(self) -> dict[str, dict[str, Any]]:
        return {
            node["name"]: node
            for node in self._status["nodes"]
            if (node["role"] == "primary" if self._chosen is None else node["name"] in self._chosen)
        }

    def _lagging(self, ticket: int) -> list[str]:
        attached = self._attached
        names = [name for name, node in self._wanted().items() if node["alive"]]
        if self._ticket < ticket:
            return names or ["the subscriber"]
        if not self._follow:
            names = [name for name in names if name in attached]
        names += [name for name, attachment in attached.items() if attachment.leaving]
        return [n for n in names if n not in attached or attached[n].confirmed < ticket]

    def _tell(self, on_gap: Callable[[Gap], object] | None) -> None:
        while on_gap and (gap := self._ended_gaps.get()):
            try:
                on_gap(gap)
            except Exception:
                log.exception("a subscriber's on_gap failed")

    # The thread

    def _run(self) -> None:
        try:
            with self.changed:
                for name, node in self._wanted().items():
                    if node["alive"]:
                        self._attach(name, node)
            while not self._closing:
                self._turn()
            self._say_goodbye()
            failure: Exception = ConnectionLostError("this subscriber is closed")
        except Exception as error:
            failure = error
        for link in [self._watch, *(attachment.link for attachment in self._attached.values())]:
            if link:
                link.close()
        with self.changed:
            self.failure = failure
            self._notify()
            self._bell.close()
            self._bell_rope.close()
        self._ended_gaps.put(None)

    def _turn(self) -> None:
        is_reading = len(self.events) < MAX_UNREAD_EVENTS
        poller = zmq.Poller()
        poller.register(self._bell.fileno(), zmq.POLLIN)
        poller.register(self._watching().socket, zmq.POLLIN)
        for attachment in self._attached.values() if is_reading else ():
            poller.register(attachment.link.socket, zmq.POLLIN)
        soon = self._retry_at or not is_reading
        seconds = _RETRY_SECONDS if soon else min(_TICK_SECONDS, self._heartbeat / 2)
        ready = dict(poller.poll(max(1, int(seconds * 1000))))
        with self.changed:
            if self._bell.fileno() in ready:
                self._bell.recv(4096)
            for name, attachment in list(self._attached.items()):
                if attachment.link.socket in ready:
                    self._read(name, attachment)
                elif not is_reading:
                    attachment.link.heard_at = time.monotonic()
            self._read_topology(bool(self._watch and self._watch.socket in ready), idle=not ready)
            self._take_requests()
            if self._follow:
                self._keep_up()
            self._notify()

    def _notify(self) -> None:
        self.changed.notify_all()
        for wake in self.wakers.copy():
            wake()

    def _watching(self) -> Link:
        if self._watch is None:
            self._watch = self._router.open()
            self._ask_for_news()
        return self._watch

    def _ask_for_news(self) -> None:
        version = b"%d" % self._watched_status["version"]
        self._watching().send([[b"SIM", b"STATUS", b"AFTER", version]])

    def _read_topology(self, readable: bool, idle: bool) -> None:
        watch = self._watching()
        try:
            for reply in watch.receive() if readable else ():
                self._watched_status = json.loads(reply)
                self._learn(self._watched_status)
                self._ask_for_news()
        except ConnectionLostError:  # as at a reset; if the router is gone, reopening says so
            watch.close()
            self._watch = None
        else:
            if idle and not watch.connected:
                raise ConnectionLostError(f"the cluster at {watch.address} has stopped")

    def _learn(self, status: dict[str, Any]) -> None:
        if self._follow and status["version"] >= self._status["version"]:
            self._status = status

    def _take_requests(self) -> None:
        while self._requests:
            command, status, self._ticket = self._requests.popleft()
            self._learn(status)
            if not self._follow:
                alive = {node["name"]: node["alive"] for node in status["nodes"]}
                for name in [name for name in self._attached if not alive.get(name)]:
                    self._drop_dead(name)
            if command:
                names = self._subscriptions[command[0].replace(b"UN", b"")]
                if b"UN" in command[0]:
                    names -= set(command[1:] or names)
                else:
                    names.update(command[1:])
            for attachment in self._attached.values():
                self._ask(attachment, [command] if command and not attachment.leaving else [])

    def _ask(self, attachment: _Attachment, commands: list[list[bytes]]) -> None:
        attachment.asked += 1
        attachment.link.send([*commands, [b"ECHO", b"%d" % self._ticket]])

    def _attach(self, name: str, node: dict[str, Any]) -> None:
        link = Link(node["endpoint"], keeps_unread=True)
        link.open(node["generation"])
        self._attached[name] = attachment = _Attachment(link, node["generation"])
        wanted = [[verb, *sorted(names)] for verb, names in self._subscriptions.items() if names]
        self._ask(attachment, self._greeting + wanted)

    def _read(self, name: str, attachment: _Attachment) -> None:
        events = self.events
        try:
            for reply in attachment.link.receive(zmq.DONTWAIT):
                if type(reply) is list:
                    if reply[0] == b"message":
                        events.append(tuple.__new__(Event, (name, reply[1], reply[2], None)))
                    elif reply[0] == b"pmessage":
                        events.append(tuple.__new__(Event, (name, reply[2], reply[3], reply[1])))
                elif type(reply) is bytes:
                    attachment.confirmed = int(reply)
                    attachment.asked -= 1
                elif type(reply) is ReplyError:
                    self._refusal = as_exception(reply)
        except ConnectionLostError as error:
            self._drop(name, str(error).rpartition(": ")[2])

    def _drop_dead(self, name: str) -> None:
        """First read all that the node sent before it went."""
        attachment = self._attached[name]
        while name in self._attached:
            if attachment.link.socket.poll(0):
                self._read(name, attachment)
            else:
                self._drop(name, "the node went down")

    def _drop(self, name: str, reason: str) -> None:
        attachment = self._attached.pop(name)
        attachment.link.close()
        if not attachment.leaving:
            self._open_gap(name, reason, time.monotonic() - attachment.link.heard_at)
            if self._follow and attachment.confirmed < 0:
                self._retry_at[name] = time.monotonic() + _RETRY_SECONDS

    def _open_gap(self, name: str, reason: str, seconds_ago: float = 0) -> None:
        if name not in self._open_gaps and any(self._subscriptions.values()):
            self._open_gaps[name] = Gap(name, reason, time.time() - seconds_ago)
            self.gaps.append(self._open_gaps[name])

    def _keep_up(self) -> None:
        """Make the links match the topology, and test quiet ones."""
        now, wanted = time.monotonic(), self._wanted()
        living = {n["name"]: n["generation"] for n in self._status["nodes"] if n["alive"]}
        for name, attachment in list(self._attached.items()):
            link = attachment.link
            if living.get(name) != attachment.generation:
                self._drop_dead(name)
            elif attachment.leaving and not attachment.asked:
                self._drop(name, "")
            elif name not in wanted and not attachment.leaving:
                attachment.leaving = True
                self._ask(attachment, [])
            elif now - max(link.heard_at, attachment.pinged_at) > self._heartbeat:
                was_asked = attachment.pinged_at > link.heard_at  # not if this process stood still
                if was_asked and now - link.heard_at > self._heartbeat * _MISSED_HEARTBEATS:
                    self._drop(name, "the link fell silent")
                else:
                    attachment.pinged_at = now
                    link.send_heartbeat()
        self._retry_at = {name: at for name, at in self._retry_at.items() if at > now}
        for name, node in wanted.items():
            if name not in self._seen:
                self._open_gap(name, "it became a primary", self._heartbeat)
            if not node["alive"]:
                self._open_gap(name, "the node went down")
            elif name not in self._attached and name not in self._retry_at:
                self._attach(name, node)
        self._seen = set(wanted)
        self._end_gaps(wanted)

    def _end_gaps(self, wanted: dict[str, dict[str, Any]]) -> None:
        """A replaced node's gap lasts until all the others, its successor included, are heard."""
        if not self._open_gaps:
            return
        heard = set(self.nodes())
        all_heard = all(name in heard for name, node in wanted.items() if node["alive"])
        over = [n for n in self._open_gaps if (n in heard if n in wanted else all_heard)]
        for gap in map(self._open_gaps.pop, over):
            gap.ended = time.time()
            self._ended_gaps.put(gap)

    def _say_goodbye(self) -> None:
        """Once `close` returns, no node that answers counts this subscriber any more."""
        links = [attachment.link for attachment in self._attached.values()]
        for link in links:
            link.ask_to_close()
        give_up = time.monotonic() + _TICK_SECONDS
        for link in links:
            with suppress(ConnectionLostError):
                while link.socket.poll(max(0, int((give_up - time.monotonic()) * 1000))):
                    link.receive()
