"""Deadlines by name, with the earliest always at hand.

Changing or removing a deadline leaves its old timer behind. Such timers are skipped when they come
up, and all are dropped once they outnumber the real ones.
"""

from heapq import heappop, heappush


class Deadlines:
    """Read and delete through `of`; set through `set`."""

    __slots__ = ("_heap", "_names_at", "_timers", "of")

    def __init__(self) -> None:
        self.of: dict[bytes, int] = {}
        self._names_at: dict[int, list[bytes]] = {}
        self._heap: list[int] = []
        self._timers = 0

    def set(self, name: bytes, deadline: int) -> None:
        self.of[name] = deadline
        names = self._names_at.get(deadline)
        if names is None:
            self._names_at[deadline] = [name]
            heappush(self._heap, deadline)
        else:
            names.append(name)
        self._timers += 1
        if self._timers > 2 * len(self.of) + 256:
            self._drop_stale_timers()

    def first(self) -> bytes | None:
        """A name whose deadline is the earliest."""
        heap, of = self._heap, self.of
        if heap and not of:
            self._drop_stale_timers()
        while heap:
            deadline = heap[0]
            names = self._names_at[deadline]
            while names:
                if of.get(names[-1]) == deadline:
                    return names[-1]
                names.pop()
                self._timers -= 1
            del self._names_at[heappop(heap)]
        return None

    def earliest(self) -> int | None:
        name = self.first()
        return None if name is None else self.of[name]

    def _drop_stale_timers(self) -> None:
        self._names_at = {}
        for name, deadline in self.of.items():
            self._names_at.setdefault(deadline, []).append(name)
        self._heap[:] = sorted(self._names_at)
        self._timers = len(self.of)
