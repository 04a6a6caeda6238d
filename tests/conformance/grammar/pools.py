"""The words that placeholders stand for. Pools are small, so that commands meet each other's data.

No number is both large and within Redis's limits for a size, which would only cost memory and time.
"""

INT64_MAX = 2**63 - 1
KEYS = ["k1", "k2", "k3", "k4"]
_NAMES = ["a", "b", "c", "1", "20", "", "ab", b"\xff\x00z", "n" * 70]
_SCORES = [1, 2, 0, -1, 1.5, "-0", "1e3", "inf", "-inf", "+inf", 0.25]
_STREAM_IDS = [2, 3, 1, 4, "4-1", 5, 7, "9-1", 0, 12]

POOLS = {
    "key": KEYS,
    "value": ["a", "b", "7", "-3", "1.5", "", "hello world", b"\xff\x00\x0f", INT64_MAX, "v" * 70],
    "member": _NAMES,
    "field": _NAMES,
    "int": [1, 2, 0, -1, 5, -7, 100, INT64_MAX, -INT64_MAX - 1],
    "index": [0, -1, 1, 2, -2, 3, -4, 100, -100],
    "count": [1, 2, 0, 3, 10, -1, -3],
    "float": [1.5, -0.25, 3, 0, "1e3", "-1.5", ".5", "inf"],
    "score": _SCORES,
    "score_bound": ["-inf", "+inf", *_SCORES[:6], "(1", "(2", "(0", "(inf", "(-inf"],
    "lex_bound": ["-", "+", "[a", "(a", "[b", "(c", "[", "(", "[20"],
    "ttl": [100_000, 200_000, 900_000, 0, -1],
    "pattern": ["*", "a*", "k[12]", "?", "k[^1]", "*b", "[a-c]", "\\a", "[", ""],
    "stream_id": _STREAM_IDS,
    "new_stream_id": ["9-*", "12-*", 7, 8, "9-1", 12, 20, "0-*", 0, "*"],
    "stream_bound": ["-", "+", *_STREAM_IDS[:6], "(2", "(4-0", "(0-0", "(+"],
    "group": ["g1", "g2", "g3"],
    "consumer": ["c1", "c2", "c3"],
    "idle": [0, 1_000_000, -1],
}

JUNK = [
    *("junk", "", " 1", "1 ", "+1", "01", "-0", "1.0", "0x10", "1e400", "nan", "(", "-", "*"),
    *(
        "NX",
        "count",
        "LIMIT",
        "k1",
        0,
        -1,
        2,
        INT64_MAX,
        INT64_MAX + 1,
        -INT64_MAX - 1,
        b"\xff\r\n",
    ),
]
