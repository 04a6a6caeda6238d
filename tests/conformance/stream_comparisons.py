"""Looser comparisons for stream replies. Clock readings may differ; counters beside them not."""

from tests.conformance.comparisons import within

_close = within(2000)
_IDLE_LABELS = (b"idle", b"inactive")
_YEAR_2001_MS = 10**12


def same_map(one, other):
    """As a client reads them: of a repeated key, the last value stands."""
    return one.kind == other.kind == "%" and one.plain == other.plain


def same_pending(one, other):
    """XPENDING's rows, whose third element is an idle time."""

    def counters(frame):
        return [row.value[:2] + row.value[3:] for row in frame.value if row.is_aggregate]

    is_summary = any(item.kind == ":" for item in one.value)
    return not is_summary and _close(one, other) and counters(one) == counters(other)


def same_info(one, other, label=None):
    """XINFO's replies, where a time is labelled as an idle time or is a recent Unix time."""
    if one.kind == other.kind == ":" and (label in _IDLE_LABELS or one.plain > _YEAR_2001_MS):
        return _close(one, other)
    if one.is_aggregate and other.is_aggregate and one.kind == other.kind:
        labels = [None, *(item.value for item in one.value)]
        same_length = len(one.value) == len(other.value)
        return same_length and all(map(same_info, one.value, other.value, labels))
    return one == other
