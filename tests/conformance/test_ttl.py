import pytest

FAR_MS = 4102444800000
INT64_MAX = 2**63 - 1


@pytest.mark.parametrize("before", ["DEL k", "SET k v", f"SET k v PXAT {FAR_MS}"])
def test_conditions_compare_the_old_deadline_with_the_new(twin, before):
    for conditions in ["", "NX", "XX", "GT", "LT", "XX GT", "xx lt", "NX NX"]:
        for deadline in (1, FAR_MS - 5000, FAR_MS, FAR_MS + 5000):
            twin.run(before, f"PEXPIREAT k {deadline} {conditions}", "PEXPIRETIME k")


def test_each_unit_sets_and_reads_a_deadline(twin):
    twin.run("RPUSH k a")
    for command in [
        "EXPIRE k 100",
        "PEXPIRE k 200000",
        f"EXPIREAT k {FAR_MS // 1000}",
        "PERSIST k",
    ]:
        twin.run(command, "TTL k", "PTTL k", "EXPIRETIME k", "PEXPIRETIME k")
    twin.run("PERSIST k", "PERSIST none", "TTL none", "PEXPIRETIME none")


def test_seconds_are_rounded_to_the_nearest(twin):
    twin.run(f"SET low v PXAT {FAR_MS + 499}", f"SET high v PXAT {FAR_MS + 500}")
    assert twin.run("EXPIRETIME low") == FAR_MS // 1000
    assert twin.run("EXPIRETIME high") == FAR_MS // 1000 + 1


@pytest.mark.parametrize(
    "command", ["EXPIRE k 0", "PEXPIRE k -1", "EXPIREAT k 1", "GETEX k PXAT 1"]
)
def test_a_deadline_that_has_come_is_a_del_and_never_an_expiry(twin, command):
    twin.run("SET k v", command)
    assert twin.events == [("del", b"k")]


def test_bad_times_and_options_are_refused_in_order(twin):
    for name in ("EXPIRE", "PEXPIRE", "EXPIREAT", "PEXPIREAT"):
        for time in ("x", INT64_MAX, INT64_MAX // 1000, -INT64_MAX - 1, -(INT64_MAX // 1000) - 1):
            twin.run("SET k v", f"{name} k {time}", f"{name} none {time}")
    for options in ("NX XX", "NX GT", "GT LT", "NX GT LT", "NX XX junk"):
        twin.run(f"EXPIRE k x {options}")
    twin.run(["EXPIRE", "k", 1, b"a\r\nb\xff\r\n"])
