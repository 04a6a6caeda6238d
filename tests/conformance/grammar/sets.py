"""Set commands. SPOP takes none or all, since a random pick would leave the servers different."""

TEMPLATES = [
    "SADD <key> (<member>)...",
    "SADD <key> (<int>)...",
    "SREM <key> (<member>)...",
    "SMOVE <key> <key> <member>",
    "SPOP <key> (0|1000)",
    "SRANDMEMBER <key> [<count>]",
    "SCARD <key>",
    "SISMEMBER <key> <member>",
    "SMISMEMBER <key> (<member>)...",
    "SMEMBERS <key>",
    "SSCAN <key> 0 [MATCH <pattern>] COUNT 1000",
    "(SINTER|SUNION|SDIFF) (<key>)...",
    "(SINTERSTORE|SUNIONSTORE|SDIFFSTORE) <key> (<key>)...",
    "SINTERCARD (1 <key>|2 <key> <key>|<count> <key>) [LIMIT <count>]",
]
