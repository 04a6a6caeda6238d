"""Ways to compare two replies less than exactly. `exceptions.py` says where each may be used.

A comparison takes two frames and says whether they count as the same. Errors never get here: they
are always compared exactly.
"""

from tests.support.wire import Frame


def after(normalise):
    """Equal once `normalise(frame)` has been applied to both."""
    return lambda one, other: normalise(one) == normalise(other)


def sort_items(frame, group=1):
    """An aggregate with its elements, taken `group` at a time, in a fixed order."""
    if not frame.is_aggregate:
        return frame
    items = frame.value
    groups = [items[start : start + group] for start in range(0, len(items), group)]
    return Frame(frame.kind, tuple(sorted(groups, key=repr)))


def shape(frame):
    """Types, lengths and nulls, without contents."""
    if frame.is_aggregate:
        return Frame(frame.kind, tuple(map(shape, frame.value)))
    return Frame(frame.kind, None if frame.value is None else b"")


def without_identity(hello):
    """HELLO's reply without the values of `version` and `id`."""
    items = hello.value
    hidden = {place + 1 for place, item in enumerate(items) if item.value in (b"version", b"id")}
    return hello.kind, [shape(item) if at in hidden else item for at, item in enumerate(items)]


def within(tolerance):
    """Integers, at any depth, may differ by `tolerance`. Negative ones are codes, and may not."""

    def same(one, other):
        if one.kind != other.kind:
            return False
        if one.is_aggregate and other.is_aggregate:
            return len(one.value) == len(other.value) and all(map(same, one.value, other.value))
        if one.kind == ":" and min(one.plain, other.plain) >= 0:
            return abs(one.plain - other.plain) <= tolerance
        return one == other

    return same


def same_page(group):
    """One page of a scan: its items in any order, and whether the cursor has come back to 0."""

    def normalise(frame):
        cursor, items = frame.value
        return frame.kind, cursor.kind, cursor.value == b"0", sort_items(items, group)

    return after(normalise)


unordered = after(sort_items)
unordered_pairs = after(lambda frame: sort_items(frame, 2))
same_shape = after(shape)
