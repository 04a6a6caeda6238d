"""Sorted set commands. Blocking forms wait a millisecond, so they pop or soon time out."""

_KEYS = "(1 <key>|2 <key> <key>|3 <key> <key> <key>|<count> <key>)"
_WEIGHED_KEYS = "2 <key> <key> [WEIGHTS <score> <score>] [AGGREGATE (SUM|MIN|MAX)]"
_LIMIT = "[LIMIT <index> <count>]"
_RANGE = (
    "(<index> <index> [REV]"
    f"|<score_bound> <score_bound> BYSCORE [REV] {_LIMIT}"
    f"|<lex_bound> <lex_bound> BYLEX [REV] {_LIMIT})"
)

# A <score_bound> is a score, perhaps after "(". A <lex_bound> is "-", "+", or a member after "["
# or "(".
TEMPLATES = [
    "ZADD <key> [NX|XX] [GT|LT] [CH] (<score> <member>)...",
    "ZADD <key> (0 <member>)...",
    "ZADD <key> [NX|XX] [GT|LT] INCR <score> <member>",
    "ZINCRBY <key> <score> <member>",
    "ZREM <key> (<member>)...",
    "ZCARD <key>",
    "ZSCORE <key> <member>",
    "ZMSCORE <key> (<member>)...",
    "(ZRANK|ZREVRANK) <key> <member> [WITHSCORE]",
    "ZRANDMEMBER <key>",
    "ZRANDMEMBER <key> <count> [WITHSCORES]",
    "ZSCAN <key> 0 [MATCH <pattern>] COUNT 1000",
    "(ZPOPMIN|ZPOPMAX) <key> [<count>]",
    "(BZPOPMIN|BZPOPMAX) (<key>)... 0.001",
    f"ZMPOP {_KEYS} (MIN|MAX) [COUNT <count>]",
    f"BZMPOP 0.001 {_KEYS} (MIN|MAX) [COUNT <count>]",
    f"ZRANGE <key> {_RANGE} [WITHSCORES]",
    f"ZRANGESTORE <key> <key> {_RANGE}",
    "ZREVRANGE <key> <index> <index> [WITHSCORES]",
    f"(ZRANGEBYSCORE|ZREVRANGEBYSCORE) <key> <score_bound> <score_bound> [WITHSCORES] {_LIMIT}",
    f"(ZRANGEBYLEX|ZREVRANGEBYLEX) <key> <lex_bound> <lex_bound> {_LIMIT}",
    "(ZCOUNT|ZREMRANGEBYSCORE) <key> <score_bound> <score_bound>",
    "(ZLEXCOUNT|ZREMRANGEBYLEX) <key> <lex_bound> <lex_bound>",
    "ZREMRANGEBYRANK <key> <index> <index>",
    f"(ZUNION|ZINTER|ZDIFF) {_KEYS} [WITHSCORES]",
    f"(ZUNION|ZINTER) {_WEIGHED_KEYS} [WITHSCORES]",
    f"(ZUNIONSTORE|ZINTERSTORE|ZDIFFSTORE) <key> {_KEYS}",
    f"(ZUNIONSTORE|ZINTERSTORE) <key> {_WEIGHED_KEYS}",
    f"ZINTERCARD {_KEYS} [LIMIT <count>]",
]
