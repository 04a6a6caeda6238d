"""Stream commands. XREAD's `+`, which neither real server has, is tested in test_streams.py."""

_TRIM = "(MAXLEN [=|~] <count>|MINID [=|~] <stream_id>) [LIMIT <count>]"
_READER = "GROUP <group> <consumer> [COUNT <count>] [BLOCK <count>] [NOACK]"
_CLAIMANT = "<key> <group> <consumer> <idle>"

TEMPLATES = [
    "XADD <key> <new_stream_id> (<field> <value>)...",
    "XADD <key> 9-* (<field> <value>)...",
    f"XADD <key> [NOMKSTREAM] [{_TRIM}] <new_stream_id> (<field> <value>)...",
    f"XTRIM <key> {_TRIM}",
    "XDEL <key> <stream_id>...",
    "XLEN <key>",
    "XRANGE <key> <stream_bound> <stream_bound> [COUNT <int>]",
    "XREVRANGE <key> <stream_bound> <stream_bound> [COUNT <int>]",
    "XSETID <key> <stream_id> [ENTRIESADDED <count>] [MAXDELETEDID <stream_id>]",
    "XREAD [COUNT <int>] [BLOCK <count>] STREAMS <key> (<stream_id>|$|>)",
    "XREAD [COUNT <count>] STREAMS k1 k2 <stream_id> (<stream_id>|$)",
    f"XREADGROUP {_READER} STREAMS <key> (>|0|<stream_id>|$)",
    f"XREADGROUP {_READER} STREAMS k1 k2 (>|<stream_id>) (>|<stream_id>)",
    "XGROUP CREATE <key> <group> (0|$|<stream_id>) [MKSTREAM] [ENTRIESREAD <int>]",
    "XGROUP SETID <key> <group> (0|$|<stream_bound>) [ENTRIESREAD <int>]",
    "XGROUP DESTROY <key> <group>",
    "XGROUP (CREATECONSUMER|DELCONSUMER) <key> <group> <consumer>",
    "XACK <key> <group> <stream_id>...",
    "XPENDING <key> <group> [[IDLE <idle>] <stream_bound> <stream_bound> <int> [<consumer>]]",
    f"XCLAIM {_CLAIMANT} <stream_id>... [IDLE 5000000|TIME 1000] [RETRYCOUNT <int>] [FORCE] "
    "[JUSTID] [LASTID <stream_id>]",
    f"XAUTOCLAIM {_CLAIMANT} <stream_bound> [COUNT <count>] [JUSTID]",
    "XINFO STREAM <key> [FULL [COUNT <int>]]",
    "XINFO GROUPS <key>",
    "XINFO CONSUMERS <key> <group>",
]
