"""Waiting for a condition, with a deadline."""

import time


def wait_until(condition, what, timeout_seconds=20):
    """Poll `condition` until it gives something truthy, and return that."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout_seconds} s for {what}")
        time.sleep(0.002)
    return result
