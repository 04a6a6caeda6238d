"""Trials of what a server takes from the machine: memory for a key, and CPU while idle."""

import os
import subprocess
import time
from pathlib import Path

from tests.benchmarks.load import Connection
from tests.benchmarks.rows import Stopwatch
from tests.benchmarks.servers import one_server, shardsim_up
from tests.support.servers import RealCluster

_WARM_UP_KEYS = 1000


def resident_bytes(pid):
    return 1024 * int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)]))


def bytes_a_key(name, keys):
    with one_server(name, record_size=1) as server, Connection(server.port) as link:
        link.fill(_WARM_UP_KEYS, "EX", 3600, name=lambda number: b"warm:%d" % number)
        before = resident_bytes(server.pid)
        link.fill(keys, "EX", 3600)
        growth = resident_bytes(server.pid) - before
        assert link.call("DBSIZE") == _WARM_UP_KEYS + keys
    assert growth > 0
    return growth / keys


def with_descendants(pid):
    table = subprocess.check_output(["ps", "-A", "-o", "pid=", "-o", "ppid="]).splitlines()
    pairs = [tuple(map(int, line.split())) for line in table]
    family = [pid]
    for member in family:
        family += [child for child, parent in pairs if parent == member]
    return family


def _cpu_seconds(pid):
    if not Path("/proc/self/stat").exists():
        # The `ps` of macOS counts hundredths of a second, but that of Linux only whole ones.
        minutes, seconds = subprocess.check_output(["ps", "-o", "time=", "-p", str(pid)]).split(
            b":"
        )
        return 60 * int(minutes) + float(seconds)
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _percent_of_a_core(pids, seconds):
    before = sum(map(_cpu_seconds, pids))
    with Stopwatch() as watch:
        time.sleep(seconds)
    return 100 * (sum(map(_cpu_seconds, pids)) - before) / watch.seconds


def our_idle_cpu(seconds):
    """Of `shardsim up` itself, the launcher, the router and the nodes."""
    with shardsim_up(shards=3) as (pid, status):
        pids = with_descendants(pid)
        assert {each["pid"] for each in (status["router"], *status["nodes"])} < set(pids)
        return _percent_of_a_core(pids, seconds)


def real_idle_cpu(program, seconds):
    with RealCluster(program) as cluster:
        pids = [int(node.info()["process_id"]) for node in cluster.nodes]
        return _percent_of_a_core(pids, seconds)
