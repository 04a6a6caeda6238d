"""ZeroMQ clients of a shardsim cluster."""

from .client import Client, Pipeline
from .errors import (
    ConnectionLostError,
    ReplyTimeoutError,
    ResponseError,
    ShardsimError,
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
