import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from shardsim.client import ConnectionLostError
from shardsim.cluster import Cluster, ControlError, StartError
from tests.support.waiting import wait_until

SHARDSIM = [sys.executable, "-m", "shardsim.cluster.cli"]


def pids_in(status):
    return [status["router"]["pid"], *(node["pid"] for node in status["nodes"])]


def ps(field, pid):
    command = ["ps", "-o", f"{field}=", "-p", str(pid)]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def wait_until_gone(pids):
    wait_until(lambda: all(ps("stat", pid)[:1] in ("", "Z") for pid in pids), "processes to end")


@pytest.fixture
def up(cleanup):
    owner = cleanup(
        subprocess.Popen(
            [*SHARDSIM, "up", "--port", "0", "--json"],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
    )
    pids = pids_in(json.loads(owner.stdout.readline()))
    yield owner, [int(ps("ppid", pids[0])), *pids]
    owner.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_the_owner(up, number):
    owner, pids = up
    assert len(set(pids)) == 5
    owner.send_signal(number)
    assert owner.wait(20) == (-number if number == signal.SIGKILL else 0)
    wait_until_gone(pids)
    assert owner.stderr.read() == b""


@pytest.mark.parametrize("victim", [0, 1], ids=["launcher", "router"])
def test_losing_the_launcher_or_router_ends_everything_with_one_line(up, victim):
    owner, pids = up
    os.kill(pids[victim], signal.SIGKILL)
    assert owner.wait(20) == 1
    wait_until_gone(pids)
    assert len(owner.stderr.read().splitlines()) == 1


def test_closing_ends_every_process_and_later_calls_say_so():
    with Cluster(replicas=1) as sim:
        pids = pids_in(sim.status())
    assert [ps("stat", pid) for pid in pids] == [""] * 7
    with pytest.raises(ConnectionLostError, match="closed"):
        sim.advance(1)


def test_a_caller_is_told_when_the_router_dies(start, client):
    sim = start()
    waiting = client(sim, timeout=None)
    with ThreadPoolExecutor() as pool:
        blocked = pool.submit(waiting.execute, "BLPOP", "q", 0)
        wait_until(lambda: b"blocked_clients:1" in client(sim).execute("INFO"), "BLPOP to block")
        os.kill(sim.status()["router"]["pid"], signal.SIGKILL)
        with pytest.raises(ConnectionLostError, match="gone away"):
            blocked.result(20)


def test_nothing_waits_for_the_stream_of_a_primary_that_was_killed(start, client):
    sim = start(replicas=1)
    primary = sim.owner("b")
    primary_pid, replica_pid = primary.pid, primary.replicas[0].pid
    os.kill(replica_pid, signal.SIGSTOP)
    client(sim).set("b", bytes(30_000_000))  # more than the sockets between them hold
    with ThreadPoolExecutor() as pool:
        events = pool.submit(sim.events)
        for _ in range(20):  # round trips, in which the primary is asked how far its stream goes
            client(sim).exists("b")
        os.kill(primary_pid, signal.SIGKILL)
        os.kill(replica_pid, signal.SIGCONT)
        assert events.result() == []


def test_a_reset_ends_an_advance_in_steps(start):
    sim = start()
    began = sim.now
    with ThreadPoolExecutor() as pool:
        advancing = pool.submit(sim.advance, 1000, step=1, settle="10ms")
        wait_until(lambda: sim.now > began, "the first step")
        sim.reset()
        with pytest.raises(ControlError, match="was reset"):
            advancing.result()
    clock = sim.status()["clock"]
    assert clock["now_ms"] == clock["started_at_ms"]


@pytest.mark.skipif(sys.platform != "linux", reason="it counts descriptors in /proc")
def test_a_node_keeps_no_socket_to_a_removed_shard(start, client):
    sim = start()
    node = sim.nodes[0]
    direct, descriptors = client(node), f"/proc/{node.pid}/fd"
    direct.execute("PUBLISH", "to", "every node")
    sim.advance(0)
    before = len(os.listdir(descriptors))
    for _ in range(8):
        added = sim.add_shard()
        direct.execute("PUBLISH", "to", "every node")
        sim.remove_shard(added)
    wait_until(lambda: len(os.listdir(descriptors)) < before + 4, "the sockets to close")


def test_a_busy_port_is_named(cleanup):
    taken = cleanup(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
    with pytest.raises(StartError, match=f"cannot listen on 127.0.0.1:{taken}: Address already"):
        Cluster(port=taken)
    ended = subprocess.run([*SHARDSIM, "up", "--port", str(taken)], capture_output=True, text=True)
    assert (ended.returncode, ended.stdout, len(ended.stderr.splitlines())) == (1, "", 1)


def test_a_forked_child_of_the_owner_does_not_keep_the_cluster_alive(cleanup):
    program = (
        "import json, os, sys; from shardsim.cluster import Cluster\n"
        "print(json.dumps(Cluster().status()), flush=True)\n"
        "sys.stdin.read() if os.fork() == 0 else None; os._exit(0)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    owner = cleanup(subprocess.Popen([sys.executable, "-W", "ignore", "-c", program], **pipes))
    wait_until_gone(pids_in(json.loads(owner.stdout.readline())))


def test_clusters_start_and_answer_from_many_threads():
    def life(number):
        with Cluster(shards=2, clock="frozen") as sim:
            before = sim.now
            sim.advance(number)
            return round(sim.now - before)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(life, range(8))) == list(range(8))


def test_reset_restores_everything(start, wire, client):
    sim = start(replicas=1)
    before = sim.status()
    router, direct = client(sim), wire(sim.nodes[0])
    router.set("b", 1, ex=5)
    sha = router.execute("SCRIPT", "LOAD", "return 1")
    router.config_set("hz", 99)
    sim.move_slot(1, to=sim.add_shard())
    sim.remove_shard("node-2")
    sim.nodes[1].crash()
    sim.nodes[0].paused()
    sim.subscribers_down()
    sim.advance("1h")
    sim.resume(50)

    sim.reset()

    def shape(status):
        fields = ("name", "role", "port", "slots", "alive", "faults", "health")
        return [[node[field] for field in fields] for node in status["nodes"]]

    assert shape(sim.status()) == shape(before)
    assert sim.status()["clock"]["state"] == "frozen"
    assert sim.now - before["clock"]["now_ms"] / 1000 < 600
    assert (sim.events(), router.dbsize(), router.config_get("hz")) == ([], 0, {"hz": "10"})
    assert router.execute("SCRIPT", "EXISTS", sha) == [0]
    with pytest.raises(ConnectionError):
        direct.call("PING")


def test_reset_can_change_the_options(start, client):
    sim = start()
    sim.reset(standalone=True, expiry="lazy")
    assert (len(sim.nodes), client(sim).mset({"a": 1, "b": 2})) == (1, True)
    sim.reset()
    assert (len(sim.nodes), sim.status()["expiry"]) == (3, "hybrid")


def test_reset_replaces_a_node_that_is_stuck(start, client):
    sim = start()
    stuck = sim.nodes[0].pid
    os.kill(stuck, signal.SIGSTOP)
    sim.reset()
    assert client(sim).set("b", 1)
    wait_until_gone([stuck])
