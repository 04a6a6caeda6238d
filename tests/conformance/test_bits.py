import random

import pytest

INT64_MAX = 2**63 - 1
OFFSETS = [0, 1, 9, 100, -1, -2, -13, -100]


def test_setbit_has_an_event_only_if_it_changes_or_grows_the_string(twin):
    twin.run("SETBIT k 9 0", "EXPIRE k 100", "SETBIT k 9 1", "SETBIT k 9 1")
    assert twin.events == []
    twin.run("SETBIT k 100 0", "GET k", "TTL k", "GETBIT k 9", "GETBIT k 999", "GETBIT none 0")


def test_bad_offsets_bits_and_types(twin):
    for offset in (-1, "x", "'#1'", 2**32, INT64_MAX):
        twin.run(f"SETBIT k {offset} 1", f"GETBIT k {offset}", f"BITFIELD k GET u8 {offset}")
    twin.run(f"GETBIT k {2**32 - 1}", "SETBIT k 0 2", "SETBIT k 0 x", "RPUSH k a")
    twin.run("SETBIT k 0 1", "GETBIT k 0", "BITCOUNT k", "BITPOS k 1", "BITFIELD k", "BITOP OR o k")
    twin.run("BITPOS k 2", "BITPOS k 1 x", "BITCOUNT k 0 1 junk", "BITCOUNT none x 1")


@pytest.mark.parametrize("value", [b"", b"\xff\xff", b"\0\0", b"\xff\xf0\x01"])
def test_counting_and_finding_bits_in_ranges(twin, value):
    twin.run(["SET", "k", value], "BITCOUNT k", "BITCOUNT k 0", "BITPOS k 0", "BITPOS k 1")
    rng = random.Random(3)
    for start in OFFSETS:
        twin.run(f"BITPOS k 0 {start}", f"BITPOS k 1 {start}")
        for end in rng.sample(OFFSETS, 4):
            span = f"{start} {end} {rng.choice(['', 'BYTE', 'BIT', 'bit'])}"
            twin.run(f"BITCOUNT k {span}", f"BITPOS k 0 {span}", f"BITPOS k 1 {span}")


def test_a_missing_key_is_all_zeros(twin):
    twin.run("BITCOUNT k", "BITPOS k 0", "BITPOS k 0 5 9", "BITPOS k 1", "BITFIELD_RO k GET i8 3")


def test_bits_far_into_a_long_string(twin):
    twin.run("SETBIT k 32768 1", "SETBIT k 700001 1", "BITCOUNT k 3 -1 BIT", "BITOP NOT ones k")
    assert twin.run("BITPOS ones 0 4097", "BITPOS k 1 32769 -1 BIT") == 700001


def test_bitop_pads_short_sources_and_replaces_its_target(twin):
    twin.run(["MSET", "a", b"\xf0\x0f\xaa", "b", b"\x3c"])
    for words in ("AND o a b", "OR o a b none", "xor o b a a", "NOT o a", "NOT o a b", "NAND o a"):
        twin.run("SET o old EX 100", f"BITOP {words}", "GET o", "TTL o")
    twin.run("BITOP AND o none")
    assert twin.events == [("keymiss", b"none"), ("del", b"o")]


@pytest.mark.parametrize("overflow", ["WRAP", "SAT", "FAIL"])
def test_fields_overflow_as_told(twin, overflow):
    for kind in ("i1", "u1", "i8", "u8", "u63", "i64"):
        for number in (1, -1, 127, 200, -200, INT64_MAX, -INT64_MAX - 1):
            steps = f"SET {kind} 3 {number} INCRBY {kind} 3 {number} GET {kind} '#1'"
            twin.run(f"BITFIELD k OVERFLOW {overflow} {steps}", "GET k")


def test_bitfield_checks_everything_before_it_writes(twin):
    for tail in ("GET u64 0", "GET i0 0", "GET I8 0", "GET u8", "SET u8 0 x", "OVERFLOW x", "junk"):
        twin.run(f"BITFIELD k SET u8 0 1 {tail}")
    assert twin.run("BITFIELD_RO k INCRBY u8 0 1", "BITFIELD k GET u8 0", "EXISTS k") == 0
    assert twin.run("BITFIELD k OVERFLOW FAIL SET u2 20 9", "STRLEN k") == 3
