"""`shardsim cli`."""

import os
import sys
from collections.abc import Iterable, Iterator

import click

from ...client import Client, ConnectionLostError, ResponseError
from ...node.protocol.requests import split_words
from ..api import Cluster
from ..replies import format_reply
from .common import running_cluster


@click.command("cli", context_settings={"allow_interspersed_args": False})
@click.argument("words", nargs=-1, type=click.UNPROCESSED)
@running_cluster
@click.option("--node", help="Talk to this node, not to the router.")
def command(sim: Cluster, words: tuple[str, ...], node: str | None) -> None:
    """Send Redis commands: WORDS, or piped lines, or what you type at a prompt.

    Flags go before the command. The exit status is 1 if any command failed, except at a prompt.
    """
    endpoint = sim.node(node.lower()).endpoint if node else sim.endpoint
    with Client(endpoint, timeout=None) as client:
        if words:
            succeeded = _run(client, [os.fsencode(word) for word in words])
        elif sys.stdin.isatty():
            succeeded = _run_lines(client, _typed_lines(node or "shardsim")) or True
        else:
            succeeded = _run_lines(client, sys.stdin.buffer)
    sys.exit(0 if succeeded else 1)


def _typed_lines(name: str) -> Iterator[bytes]:
    import readline  # noqa: F401 (gives `input` editing and history)

    while True:
        try:
            yield os.fsencode(input(f"{name}> "))
        except (EOFError, KeyboardInterrupt):
            return click.echo()


def _run_lines(client: Client, lines: Iterable[bytes]) -> bool:
    succeeded = True
    for number, line in enumerate(lines, 1):
        line = line.removeprefix(b"\xef\xbb\xbf").strip()
        if line.lower() in (b"quit", b"exit"):
            break
        try:
            if line and not line.startswith(b"#"):
                succeeded &= _run(client, split_words(line))
        except ValueError:
            click.echo(f"(error) line {number}: unbalanced quotes")
            succeeded = False
    return succeeded


def _run(client: Client, argv: list[bytes]) -> bool:
    try:
        if argv[0].upper().endswith((b"SUBSCRIBE", b"MONITOR")) and b"UN" not in argv[0].upper():
            raise ResponseError("this prompt shows only replies; use `shardsim listen`")
        reply = client.execute(*argv)
    except (ResponseError, ConnectionLostError) as error:
        reply = error
    click.echo(format_reply(reply, argv))
    return not isinstance(reply, Exception)
