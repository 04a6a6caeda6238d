"""ZeroMQ clients of a shardsim cluster."""

from ..node.protocol.errors import ShardsimError
from .client import Client, Pipeline
from .errors import (
    ConnectionLostError,
    ReplyTimeoutError,
    ResponseError,
    WatchError,
)
from .events import Event, Gap
from .subscriber import AsyncSubscriber, Subscriber

__all__ = [
    "AsyncSubscriber",
    "Client",
    "ConnectionLostError",
    "Event",
    "Gap",
    "Pipeline",
    "ReplyTimeoutError",
    "ResponseError",
    "ShardsimError",
    "Subscriber",
    "WatchError",
]
