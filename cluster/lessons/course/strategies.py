"""Who removes a dead key: four strategies."""

from ...durations import seconds_text
from ..stage import Stage

ORDER = 220
_MEANINGS = {
    "lazy": "when a command touches it",
    "periodic": "when a background cycle finds it",
    "immediate": "by a timer for each key",
    "hybrid": "by a command or the cycle, as Redis does",
}


def teach(stage: Stage) -> None:
    stage.begin(expiry="lazy")
    stage.say(
        "Something has to remove a key whose deadline has passed. This server is lazy: it checks "
        "a key's deadline only when a command touches the key."
    )
    app = stage.listen()
    stage.run("SET b 1 EX 10")
    stage.predict(
        "An hour passes and nobody touches `b`. What do DBSIZE and then GET answer?",
        {(0, None): "0 and nil", (1, None): "1 and nil", (1, b"1"): "1 and the old value"},
    )
    stage.wait("1h")
    before = app.hears()
    stage.reveal((stage.run("DBSIZE"), stage.run("GET b")))
    stage.claim(
        "A dead key is never served, but it holds memory, and `expired` waits for its removal.",
        (before, app.hears()),
        ([], ["b"]),
    )
    stage.timeline()

    stage.cure(
        "Look for dead keys too. Here is one key under each strategy, beside 2,000 keys with long "
        "TTLs. It is read 3 seconds after its deadline."
    )
    late_ms = {strategy: _lateness_ms(stage, strategy) for strategy in _MEANINGS}
    for strategy, meaning in _MEANINGS.items():
        late = f"{seconds_text(late_ms[strategy]):>7} late: removed {meaning}"
        stage.screen.line(late, "table", f"  {strategy:<10}", "bold")
    stage.claim(
        "Redis's hybrid takes whichever comes first, the read or the cycle.",
        late_ms["hybrid"],
        min(late_ms["lazy"], late_ms["periodic"]),
    )
    stage.claim("Only a timer is punctual, and Redis keeps none.", late_ms["immediate"], 1)
    stage.say("`shardsim compare` measures all four on a workload of your own.")


def _lateness_ms(stage: Stage, strategy: str) -> int:
    stage.sim.reset(shards=1, expiry=strategy, clock="frozen")
    pipeline = stage.client().pipeline()
    for number in range(2000):
        pipeline.set(f"session:{number}", 1, ex=86_400)
    pipeline.set("b", 1, ex=10)
    pipeline.execute()
    stage.sim.advance(13)
    stage.client().get("b")
    stage.sim.advance(60)
    [event] = stage.sim.events(event="expired")
    return round((event.lateness or 0) * 1000)
