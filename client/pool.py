"""Connections to one endpoint: each caller at a time gets its own, opened when first needed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..node.protocol.replies import ReplyError
from .errors import ConnectionLostError, ResponseError
from .link import Link, NotOpenError, split_endpoint, to_command

Call = Callable[[list[list[bytes]], float | None], list[Any]]


def as_exception(error: ReplyError) -> ResponseError:
    return ResponseError(error.message.encode("latin-1", "replace").decode(errors="replace"))


def greeting(password: str | None, name: str | None, db: int = 0) -> list[list[bytes]]:
    """The commands that start a connection."""
    wanted = (["AUTH", password], ["CLIENT", "SETNAME", name], ["SELECT", db])
    return [to_command(words) for words in wanted if words[-1]]  # type: ignore[arg-type]


class Pool:
    def __init__(
        self, endpoint: str, password: str | None = None, name: str | None = None, db: int = 0
    ) -> None:
        self.address, own_password = split_endpoint(endpoint)
        self.password = password or own_password
        self._greeting = greeting(self.password, name, db)
        self._idle: list[Link] = []
        self._closed = False

    def call(self, commands: list[list[bytes]], seconds: float | None) -> list[Any]:
        with self.reserve() as call:
            return call(commands, seconds)

    @contextmanager
    def reserve(self) -> Iterator[Call]:
        """One connection for several calls. After any error it is closed, not reused."""
        link = self._take()
        try:
            yield link.call
        except BaseException:
            link.close()
            raise
        self._idle.append(link)
        if self._closed:
            self.close()

    def close(self) -> None:
        self._closed = True
        while self._idle:
            self._idle.pop().close()

    def _take(self) -> Link:
        if self._closed:
            raise ConnectionLostError("this client is closed")
        while True:
            try:
                link = self._idle.pop()
            except IndexError:
                return self.open()
            try:
                link.check_idle()
            except NotOpenError:
                link.close()
            else:
                return link

    def open(self) -> Link:
        link = Link(self.address)
        try:
            link.open()
            for reply in link.call(self._greeting, 5) if self._greeting else ():
                if isinstance(reply, ReplyError):
                    raise as_exception(reply)
        except BaseException:
            link.close()
            raise
        return link
