"""Redis Cluster's mapping from keys to hash slots."""

from binascii import crc_hqx

SLOT_COUNT = 16384
_OPEN_BRACE = ord("{")


def key_slot(key: bytes) -> int:
    """The slot of `key`. Only the first `{tag}` counts, if it is not empty."""
    if _OPEN_BRACE in key:
        start = key.index(b"{") + 1
        end = key.find(b"}", start)
        if end > start:
            key = key[start:end]
    return crc_hqx(key, 0) & 16383
