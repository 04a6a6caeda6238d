"""String commands. A deadline is long past or far off, so that no clock decides an outcome."""

_TTL = "EX <ttl>|PX 900000|EXAT (1|4102444800)|PXAT (1|4102444800000)"

TEMPLATES = [
    f"SET <key> <value> [NX|XX] [GET] [{_TTL}|KEEPTTL]",
    "SET <key> (<int>|<float>)",
    "(SETNX|GETSET|APPEND) <key> <value>",
    "SETEX <key> <ttl> <value>",
    "PSETEX <key> (900000|0) <value>",
    "(MSET|MSETNX) (<key> <value>)...",
    "(GET|GETDEL|STRLEN|INCR|DECR) <key>",
    f"GETEX <key> [{_TTL}|PERSIST]",
    "MGET (<key>)...",
    "(INCRBY|DECRBY) <key> <int>",
    "INCRBYFLOAT <key> <float>",
    "(GETRANGE|SUBSTR) <key> <index> <index>",
    "SETRANGE <key> <index> <value>",
    "LCS <key> <key> [LEN] [IDX] [MINMATCHLEN <count>] [WITHMATCHLEN]",
]
