"""Commands on keys of any type. Payloads and sizes are a server's own, so RESTORE only fails."""

_CONDITIONS = "[NX|XX] [GT|LT]"

TEMPLATES = [
    "(DEL|UNLINK|EXISTS|TOUCH) (<key>)...",
    "(TYPE|TTL|PTTL|EXPIRETIME|PEXPIRETIME|PERSIST|DUMP) <key>",
    "(RENAME|RENAMENX) <key> <key>",
    "COPY <key> <key> [DB <index>] [REPLACE]",
    "MOVE <key> <index>",
    "KEYS <pattern>",
    # Dead keys go in a server's own order, and under TYPE neither real server has 7.4's events.
    "SCAN 0 MATCH <key> COUNT 1000",
    # With GT or LT, the same TTL twice would depend on whether a millisecond had passed.
    "EXPIRE <key> <ttl> [NX|XX]",
    "PEXPIRE <key> (900000|0|-1) [NX|XX]",
    f"EXPIREAT <key> (1|4102444800|4102444801) {_CONDITIONS}",
    f"PEXPIREAT <key> (1|4102444800000|4102444800500) {_CONDITIONS}",
    "RESTORE <key> <int> <value> [REPLACE] [ABSTTL] [IDLETIME <int>] [FREQ <int>]",
    "(SORT|SORT_RO) <key> [LIMIT <index> <count>] [ASC|DESC] [ALPHA] [STORE <key>]",
    "SORT <key> BY nosort [LIMIT <index> <count>] [DESC] [GET #] STORE <key>",
]
