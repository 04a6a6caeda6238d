"""What `Client` and `Subscriber` raise."""

from ..node.protocol.errors import ShardsimError


class ResponseError(ShardsimError):
    """The server answered with an error. The message is Redis's, such as `WRONGTYPE ...`."""

    @property
    def code(self) -> str:
        return str(self).partition(" ")[0]


class WatchError(ShardsimError):
    """A transaction did not run, because a watched key had changed."""


class ConnectionLostError(ShardsimError, ConnectionError):
    """The other end cannot be reached. The message says whether a command may have run."""


class ReplyTimeoutError(ShardsimError, TimeoutError):
    """No answer came in time. A command that was sent may still have run."""
