"""Command templates, and the Hypothesis strategies that expand them.

Each family's module lists `TEMPLATES`, such as `"ZADD <key> [NX|XX] (<score> <member>)..."`:
`<name>` is a word from that pool in `pools.py`, `[a|b]` is optional, `(a|b)` is a choice, and
`...` repeats what comes before it.
"""

import importlib
import pkgutil
import re
from collections import deque
from itertools import chain

from hypothesis import strategies as st

from tests.conformance.grammar.pools import JUNK, POOLS
from tests.support.wire import arguments

_TOKEN = re.compile(r"\.\.\.|[][()|]|<\w+>|(?:(?!\.\.\.)[^][()|\s])+")
_CLOSERS = {"(": ")", "[": "]"}
_MAX_REPEATS = 3


def families():
    """The templates of each family, by name."""
    names = [module.name for module in pkgutil.iter_modules(__path__) if module.name != "pools"]
    return {name: importlib.import_module(f"{__name__}.{name}").TEMPLATES for name in names}


def any_of(templates):
    """A strategy for the commands that fit one of `templates`, each a list of bytes."""
    choice = st.one_of([_alternatives(deque([*_TOKEN.findall(t), ""]), "") for t in templates])

    @st.composite
    def commands(draw):  # Hypothesis prints this name, where it would spell out all of `choice`
        return draw(choice)

    return commands()


def _alternatives(tokens, closer):
    branches = [[]]
    while (token := tokens.popleft()) != closer:
        parts = branches[-1]
        if token in ("", *_CLOSERS.values()):
            raise ValueError("a template's brackets do not match")
        if token == "|":
            branches.append([])
        elif token == "...":
            parts[-1] = st.lists(parts[-1], min_size=1, max_size=_MAX_REPEATS).map(_joined)
        elif token in _CLOSERS:
            group = _alternatives(tokens, _CLOSERS[token])
            parts.append(st.just([]) | group if token == "[" else group)
        else:
            words = POOLS[token[1:-1]] if re.fullmatch(r"<\w+>", token) else [token]
            parts.append(st.sampled_from([[word] for word in arguments(words)]))
    return st.one_of([st.tuples(*parts).map(_joined) for parts in branches])


def _joined(lists):
    return list(chain.from_iterable(lists))


@st.composite
def damaged(draw, commands):
    """One of `commands` with a mistake in its arguments, or at least an oddity."""
    name, *words = draw(commands)
    places = st.integers(0, max(len(words) - 1, 0))
    place, junk = draw(places), draw(st.sampled_from(arguments(JUNK)))
    kinds = ["replace", "drop", "insert", "append", "truncate", "swap", "repeat", "lower"]
    match draw(st.sampled_from(kinds)) if words else "append":
        case "replace":
            words[place] = junk
        case "drop":
            del words[place]
        case "insert":
            words.insert(place, junk)
        case "append":
            words.append(junk)
        case "truncate":
            del words[place:]
        case "swap":
            other = draw(places)
            words[place], words[other] = words[other], words[place]
        case "repeat":
            words += words[place:]
        case "lower":
            name, *words = (word.lower() for word in (name, *words))
    return [name, *words]
