"""Launching, routing and controlling a cluster.

Names are imported on first use: the pytest plugin lives here, and every pytest run loads it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import Cluster as Cluster
    from .errors import ConfigError as ConfigError
    from .errors import ControlError as ControlError
    from .errors import StartError as StartError
    from .errors import WaitTimeoutError as WaitTimeoutError
    from .events import KeyEvent as KeyEvent
    from .handles import Node as Node
    from .questions import Explanation as Explanation

_HOMES = {
    "Cluster": "api",
    "ConfigError": "errors",
    "ControlError": "errors",
    "Explanation": "questions",
    "KeyEvent": "events",
    "Node": "handles",
    "StartError": "errors",
    "WaitTimeoutError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
