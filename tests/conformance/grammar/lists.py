"""List commands. Blocking forms wait a millisecond, so they pop or soon time out."""

_END = "(LEFT|RIGHT)"
_MULTI_POP = f"(1 <key>|2 <key> <key>|<count> <key>) {_END} [COUNT <count>]"

TEMPLATES = [
    "(LPUSH|RPUSH) <key> (<member>)...",
    "RPUSH <key> (<int>|<float>)...",
    "(LPUSHX|RPUSHX) <key> (<member>)...",
    "LINSERT <key> (BEFORE|AFTER) <member> <member>",
    "LSET <key> <index> <member>",
    "LLEN <key>",
    "LINDEX <key> <index>",
    "(LRANGE|LTRIM) <key> <index> <index>",
    "LPOS <key> <member> [RANK <index>] [COUNT <count>] [MAXLEN <count>]",
    "LREM <key> <index> <member>",
    "(LPOP|RPOP) <key> [<count>]",
    f"LMPOP {_MULTI_POP}",
    f"LMOVE <key> <key> {_END} {_END}",
    "RPOPLPUSH <key> <key>",
    "(BLPOP|BRPOP) (<key>)... 0.001",
    f"BLMPOP 0.001 {_MULTI_POP}",
    f"BLMOVE <key> <key> {_END} {_END} 0.001",
    "BRPOPLPUSH <key> <key> 0.001",
]
