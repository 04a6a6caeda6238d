"""Moving the clock on every node as one.

The span is cut at the coordinator's own deadlines. In each piece all clients wait, primaries step
first, and then replicas apply the time-stamped effects and step too.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...node.clock import Clock, real_ms
from ..errors import ControlError

if TYPE_CHECKING:
    from .core import Coordinator

LAST_MS = 2**46 - 1  # the year 4199, past which Redis takes no hash-field deadline


async def move(co: Coordinator, span_ms: int, rate: float | None = None) -> None:
    """Advance by `span_ms`, and from then on run at `rate`, or as before."""
    if co.now + span_ms > LAST_MS:
        raise ControlError("the simulated clock cannot pass the year 4199")
    rate = co.clock.rate if rate is None else rate
    start = await _hold(co)
    target = start + span_ms
    try:
        while co.topology.next_deadline() < target:
            await _step(co, Clock(max(start, int(co.topology.next_deadline()))))
            await co.settle()
            await _hold(co)
    except ControlError:
        await _step(co, Clock(co.now, real_ms(), rate))
        raise
    await _step(co, Clock(target, real_ms(), rate))
    if co.topology.next_deadline() <= target:
        await co.settle()
    if span_ms:
        co.last_advance = (start, target)
    co.plan_detection()


async def _hold(co: Coordinator) -> int:
    running = [member for member in co.members() if member.running]
    try:
        held = await co.ask_all(running, "hold")
    except ControlError:
        for member in running:
            if member.process:
                member.process.ask("release").cancel()  # a stuck node must not hold this up
        raise
    return max([co.now, *(answer["time"] for answer in held.values())])


async def _step(co: Coordinator, clock: Clock) -> None:
    topology = co.topology
    running = [member for member in co.members() if member.running]
    primaries = [member for member in running if not member.primary]
    co.clock = clock
    positions = {}
    try:
        positions = await co.ask_all(primaries, "step", target=clock.origin, clock=clock)
    finally:
        steps = {}
        for replica in running:
            if replica.primary and replica.process:
                after = positions.get(topology.members[replica.primary])
                after = after if topology.is_following(replica) else None
                steps[replica] = replica.process.ask(
                    "step", target=clock.origin, clock=clock, after=after
                )
        await co.collect(steps)
