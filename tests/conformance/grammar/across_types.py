"""Commands that join families or databases, and the writes that give them something to work on."""

_PATTERN = "(k*|k*->a|k1|#)"

TEMPLATES = [
    "(RPUSH|SADD) <key> (1|2|3|4)...",
    "ZADD <key> (<score> (1|2|3|4))...",
    "HSET <key> <field> <value>",
    "SET <key> <value>",
    "XADD <key> 9-* <field> <value>",
    "XGROUP DESTROY <key> <group>",
    "(RENAME|COPY) <key> <key>",
    "DEL <key>",
    f"SORT <key> [GET {_PATTERN}]... [DESC] [STORE <key>]",
    "(ZUNIONSTORE|ZINTERSTORE|ZDIFFSTORE) <key> 2 <key> <key>",
    "MOVE <key> (0|1)",
    "SWAPDB 0 1",
    "(FLUSHDB|FLUSHALL) [SYNC|ASYNC]",
    "DBSIZE",
    "OBJECT ENCODING <key>",
]
