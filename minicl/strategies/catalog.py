"""Strategies by name, such as "ewc+replay", and which of them go together."""

import ast
import inspect
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any

from minicl.continual import Hook
from minicl.errors import InputError, require
from minicl.plugins import is_plugin, load_plugin
from minicl.strategies.agem import AGEM
from minicl.strategies.base import Naive, Strategy
from minicl.strategies.der import DERPlusPlus
from minicl.strategies.ewc import EWC, OnlineEWC
from minicl.strategies.joint import Joint
from minicl.strategies.l2 import L2
from minicl.strategies.lwf import LwF
from minicl.strategies.replay import Replay
from minicl.strategies.si import SI

STRATEGIES: dict[str, type[Strategy]] = {
    "naive": Naive,
    "joint": Joint,
    "l2": L2,
    "ewc": EWC,
    "online-ewc": OnlineEWC,
    "si": SI,
    "lwf": LwF,
    "replay": Replay,
    "der++": DERPlusPlus,
    "agem": AGEM,
}
ALIASES = {"cumulative": "joint", "rehearsal": "replay", "a-gem": "agem", "derpp": "der++"}
CLASHES: list[tuple[type[Strategy], type[Strategy], str]] = [
    (Naive, Strategy, "naive means that nothing is done against forgetting"),
    (Joint, Strategy, "joint trains on all the old data, which leaves nothing to protect"),
    (EWC, EWC, "they are the same penalty twice; raise its strength instead"),
    (Replay, DERPlusPlus, "DER++ replays the labels already"),
]


def strategy_names(text: str) -> list[str]:
    """The parts of "ewc+replay", each a name in `STRATEGIES` or a FILE.py:CLASS of your own."""
    names = []
    for part in re.sub(r"(?i)\bder\+\+", "derpp", text).split("+"):
        name = part.strip() if is_plugin(part) else _usual(part)
        require(
            name in STRATEGIES or is_plugin(name),
            f"there is no strategy {name!r}: choose from {', '.join(STRATEGIES)}, "
            "or give your own as FILE.py:CLASS",
        )
        names.append(name)
    return names


def strategy_class(name: str) -> type[Strategy]:
    return load_plugin(name, Strategy) if is_plugin(name) else STRATEGIES[name]


def options_of(name: str) -> dict[str, Any]:
    """A strategy's options, with their defaults."""
    parameters = inspect.signature(strategy_class(name)).parameters
    return {option: parameter.default for option, parameter in parameters.items()}


def takers(text: str, option: str) -> list[str]:
    """The parts of "ewc+replay" that "strength", or "ewc.strength", could be meant for."""
    owner, _, key = option.rpartition(".")
    names = [name for name in strategy_names(text) if key in options_of(name)]
    return [name for name in names if not owner or _usual(owner) == _usual(_short(name))]


def _usual(name: str) -> str:
    """However it was spelled: "Online_EWC" -> "online-ewc"."""
    name = name.strip().lower().replace("_", "-")
    return ALIASES.get(name, name)


def _short(name: str) -> str:
    """As an option's owner is written: of FILE.py:CLASS, only the class."""
    return name.rpartition(":")[2]


def parse_options(assignments: Sequence[str]) -> dict[str, Any]:
    """["damping=0.5"] -> {"damping": 0.5}. What is no Python literal stays text."""
    options: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        require(equals, f"an option is written KEY=VALUE, unlike {assignment!r}")
        key = key.strip().replace("-", "_")
        require(key not in options, f"the option {key} is given twice")
        options[key] = text
        with suppress(ValueError, TypeError, SyntaxError):
            options[key] = ast.literal_eval(text.strip())
    return options


def make_strategies(text: str, options: Mapping[str, Any] | None = None) -> list[Strategy]:
    """Make the strategies that `text` names, and give each the `options` that are meant for it.

    For example: `make_strategies("ewc+replay", {"ewc.strength": 50, "buffer_size": 500})`.
    """
    names = strategy_names(text)
    arguments: dict[str, dict[str, Any]] = {name: {} for name in names}
    for option, value in (options or {}).items():
        found, key = takers(text, option), option.rpartition(".")[2]
        offered = ", ".join(f"{_short(name)}.{key}" for name in names for key in options_of(name))
        require(found, f"{text} has no option {option}; it has {offered or 'none'}")
        require(
            len(set(found)) == 1 or key == "buffer_size",
            f"{' and '.join(found)} each have a {key}; "
            f"say whose, as in {_short(found[0])}.{key}={value}",
        )
        for name in dict.fromkeys(found):
            require(key not in arguments[name], f"{name}'s {key} is given twice")
            arguments[name][key] = value
    try:
        strategies = [strategy_class(name)(**arguments[name]) for name in names]
    except TypeError as error:  # such as text where a number belongs
        raise InputError(f"{text} cannot be made with {dict(options or {})}: {error}") from error
    check_combination(strategies)
    return strategies


def check_combination(hooks: Sequence[Hook]) -> None:
    for a, b in combinations([hook for hook in hooks if isinstance(hook, Strategy)], 2):
        pair = f"{type(a).__name__} and {type(b).__name__} do not combine"
        for one, other, reason in CLASHES:
            clash = any(type(x) is one and isinstance(y, other) for x, y in [(a, b), (b, a)])
            require(not clash, f"{pair}: {reason}")
        require(type(a) is not type(b), f"{pair}: give each strategy once")
