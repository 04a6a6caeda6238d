"""Bit operations."""

_OFFSET = "(<count>|7|8|63|100)"
_FIELD = "(i1|u1|i5|u8|i16|u63|i64) (<count>|13|#0|#1|#3)"

TEMPLATES = [
    f"SETBIT <key> {_OFFSET} (0|1)",
    f"GETBIT <key> {_OFFSET}",
    "BITCOUNT <key> [<index> <index> [BYTE|BIT]]",
    "BITPOS <key> (0|1) [<index> [<index> [BYTE|BIT]]]",
    "BITOP (AND|OR|XOR|NOT) <key> (<key>)...",
    f"BITFIELD <key> ([OVERFLOW (WRAP|SAT|FAIL)] (GET {_FIELD}|(SET|INCRBY) {_FIELD} <int>))...",
    f"BITFIELD_RO <key> (GET {_FIELD})...",
]
