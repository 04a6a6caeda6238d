"""`shardsim run` stands between a shell and a command without changing either."""

import json
import os
import select
import signal
import subprocess
import sys

import pytest

from tests.support.programs import ENV, SHARDSIM, finish, is_running
from tests.support.waiting import wait_until

EXPIRE_A_KEY = """
import os, sys
from shardsim.client import Client, Subscriber
from shardsim.cluster import Cluster
endpoint = os.environ["SHARDSIM_ENDPOINT"]
subscriber = Subscriber(endpoint)
subscriber.subscribe(sys.argv[1])
Client(endpoint).set("hold", 1, ex=600)
Cluster.attach(endpoint).advance(601)
subscriber.drain()
sys.exit(int(sys.argv[2]))
"""


def run(*arguments, **options):
    return finish(*SHARDSIM, "run", *arguments, **options)


def test_the_command_gets_a_cluster_with_the_options_and_nothing_outlives_it():
    script = "shardsim status --json; (trap '' TERM; exec sleep 600) & echo $!; exit 7"
    finished = run("--config", "replicated", "--shards", "2", "--", "sh", "-c", script)
    assert (finished.returncode, finished.stderr) == (7, "")
    status, child = map(json.loads, finished.stdout.splitlines())
    assert len(status["nodes"]) == 4
    pids = [child, status["router"]["pid"], *(node["pid"] for node in status["nodes"])]
    wait_until(lambda: not any(map(is_running, pids)), "every process to end")


def test_the_command_keeps_its_input_and_its_own_flags():
    finished = run("cat", "-n", stdin=None, input="seat\n")
    assert finished.stdout.split() == ["1", "seat"]


def test_a_command_that_cannot_start_gets_a_shells_status(tmp_path):
    missing = run("--", tmp_path / "missing")
    assert missing.returncode == 127
    assert "command not found" in missing.stderr
    assert run("--", tmp_path).returncode == 126


@pytest.mark.parametrize(
    ("trap", "number", "status"),
    [
        ("trap 'exit 9' INT", signal.SIGINT, 9),
        (":", signal.SIGTERM, 128 + signal.SIGTERM),
        (":", signal.SIGKILL, -signal.SIGKILL),
    ],
)
def test_a_signal_reaches_the_command_and_ends_its_children(trap, number, status):
    command = [*SHARDSIM, "run", "--", "sh", "-c", f"{trap}; sleep 600 & echo $!; wait"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        child = int(process.stdout.readline())
        process.send_signal(number)
    assert process.returncode == status
    wait_until(lambda: not is_running(child), "the command's child to end")


@pytest.mark.parametrize(
    ("channel", "own_status", "status", "complains"),
    [("__keyevent@0__:expired", 0, 0, False), ("other", 0, 1, True), ("other", 5, 5, True)],
)
def test_fail_on_lost_tells_the_story_of_an_unheard_key(channel, own_status, status, complains):
    command = [sys.executable, "-c", EXPIRE_A_KEY, channel, str(own_status)]
    finished = run("--notify", "Ex", "--clock", "frozen", "--fail-on-lost", "--", *command)
    assert finished.returncode == status, finished.stderr
    assert ("hold expired at" in finished.stderr) == complains


def test_fail_on_lost_fails_if_nothing_expired():
    finished = run("--fail-on-lost", "--", "true")
    assert finished.returncode == 1
    assert "No key has expired" in finished.stderr


def test_the_command_can_read_the_terminal_and_gives_it_back():
    script = """shardsim run -- sh -c 'read a; echo "inner $a"'; read b; echo "outer $b" """
    in_terminal = "import os, sys; os.login_tty(0); os.execvp('sh', ['sh', '-c', sys.argv[1]])"
    keyboard, terminal = os.openpty()
    shown = bytearray()

    def has_shown_both():
        if select.select([keyboard], [], [], 0)[0]:
            shown.extend(os.read(keyboard, 1024))
        return b"inner one" in shown and b"outer two" in shown

    with subprocess.Popen([sys.executable, "-c", in_terminal, script], stdin=terminal, env=ENV):
        try:
            os.write(keyboard, b"one\ntwo\n")
            wait_until(has_shown_both, "both to read a line")
        finally:
            os.close(keyboard)
            os.close(terminal)
