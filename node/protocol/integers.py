"""Integers as Redis reads them."""

INT64_MAX = 2**63 - 1
INT64_MIN = -(2**63)


def parse_int(raw: bytes) -> int | None:
    """A 64-bit integer in its one canonical spelling (no `+`, spaces or leading zeros), or None."""
    if len(raw) < 19 and raw.isdigit() and raw[0] != 48:
        return int(raw)
    if len(raw) > 20 or not raw.removeprefix(b"-").isdigit():
        return None
    value = int(raw)
    return value if INT64_MIN <= value <= INT64_MAX and b"%d" % value == raw else None
