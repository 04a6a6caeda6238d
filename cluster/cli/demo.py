"""`shardsim demo`."""

import sys
from collections import Counter

import click

from .common import launch

_SEATS = [f"{row}{letter}" for row in range(1, 11) for letter in "ABCDEF"]
_EXPIRED = "__keyevent@0__:expired"


@click.command("demo")
def command() -> None:
    """Watch ten-minute seat holds expire, and see why one listener is not enough."""
    with launch(None, {"notify": "Ex", "clock": "frozen"}) as sim:
        from ...client import Client, Subscriber

        first = sim.primaries[0]
        with (
            Client(sim.endpoint) as client,
            Subscriber(sim.endpoint, nodes=[first], name="one-node") as one,
            Subscriber(sim.endpoint, name="every-node") as every,
        ):
            one.subscribe(_EXPIRED)
            every.subscribe(_EXPIRED)
            click.echo(
                f"A cluster of {len(sim.nodes)} nodes is up, with two listeners on {_EXPIRED}."
            )
            for seat in _SEATS:
                client.set(f"hold:seat:{seat}", "user:42", ex=600)
            click.echo(f"\n> SET hold:seat:{_SEATS[0]} user:42 EX 600    ({client.dbsize()} seats)")
            sim.advance("9m59s")
            ttl = client.ttl(f"hold:seat:{_SEATS[0]}")
            click.echo(
                f"> SIM ADVANCE 9m59s    {client.dbsize()} holds are left, with a TTL of {ttl}"
            )
            sim.advance("2s")
            click.echo(f"> SIM ADVANCE 2s       {client.dbsize()} holds are left\n")
            heard = {f"on {first} only": one.drain(), "on every node": every.drain()}
        for where, events in heard.items():
            by_node = Counter(event.node for event in events)
            shares = ", ".join(f"{by_node[name]} from {name}" for name in sorted(by_node))
            bar = ("#" * (len(events) // 2)).ljust(len(_SEATS) // 2, ".")
            click.echo(f"The listener {where:<14}  {bar}  heard {len(events)} of {len(_SEATS)}")
            click.echo(f"  ({shares})")
    click.echo("\nEach node announces only its own keys, so a subscriber must attach to every one.")
    click.echo(
        "Next: `shardsim learn` for more caveats, or `shardsim up` for a cluster of your own."
    )
    sys.exit(0 if len(heard["on every node"]) == len(_SEATS) else 1)
