"""Hash commands. Field expiry is left out, because neither real server has it."""

TEMPLATES = [
    "HSET <key> (<field> <value>)...",
    "HMSET <key> (<field> <value>)...",
    "HSETNX <key> <field> <value>",
    "HINCRBY <key> <field> <int>",
    "HINCRBYFLOAT <key> <field> <float>",
    "HDEL <key> (<field>)...",
    "HGET <key> <field>",
    "HMGET <key> (<field>)...",
    "HEXISTS <key> <field>",
    "HSTRLEN <key> <field>",
    "HLEN <key>",
    "HGETALL <key>",
    "HKEYS <key>",
    "HVALS <key>",
    "HRANDFIELD <key>",
    "HRANDFIELD <key> <count> [WITHVALUES]",
    "HSCAN <key> 0 [MATCH <pattern>] COUNT 1000 [NOVALUES]",
]
