"""Glob patterns, judged by the real servers' KEYS."""

from itertools import product
from random import Random


def test_generated_patterns_match_the_same_keys(fresh_twin):
    random = Random(1)
    keys = [bytes(key) for size in range(3) for key in product(b"abc[]\\^-*", repeat=size)]
    with fresh_twin(2) as twin:
        twin.run(["MSET", *(word for key in [*keys, b"abab", b"aabc"] for word in (key, "v"))])
        for _ in range(1000):
            twin.run(["KEYS", bytes(random.choices(b"abc*?[[]]\\^-", k=random.randint(0, 7)))])


def test_patterns_work_on_bytes(twin):
    twin.run(["MSET", "é", 1, b"\xff", 1, b"\n", 1, b"\0", 1, "A", 1, b"\x80", 1])
    twin.run(
        *(["KEYS", p] for p in ("?", "??", "a", b"[\x80-\xff]", b"[\0-\n]", b"[^\xff]", b"\0"))
    )
