"""Options such as "si.damping=0.5", and how they reach the strategies and plug-ins of a run."""

import ast
import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from minicl.errors import InputError, require

SHARED = ("buffer_size",)  # an option that goes to every piece that has it


@dataclass(frozen=True)
class Piece:
    """A class or a function that `make`s a part of a run. Its arguments are its options.

    minicl itself gives it its `positional` first arguments, and any that are named in `supplied`.
    """

    name: str  # such as "ewc" or "mine.py:Mine"
    make: Callable[..., Any]
    supplied: tuple[str, ...] = ()
    positional: int = 0
    aliases: tuple[str, ...] = ()
    yields: bool = False  # whether it leaves an option to another piece that also has it
    makes_tasks: bool = False  # then its options choose the problem, and are not for tuning

    @property
    def short(self) -> str:
        """Its name in an option: of FILE.py:CLASS, only the class."""
        return self.name.rpartition(":")[2]

    @property
    def options(self) -> dict[str, Any]:
        """Its options, with their defaults."""
        arguments = list(arguments_of(self.make).items())[self.positional :]
        return {name: default for name, default in arguments if name not in self.supplied}

    def takes(self, option: str) -> bool:
        """Tell whether "strength", or "ewc.strength", could be meant for it."""
        owner, _, key = option.rpartition(".")
        names = map(usual_spelling, [self.short, *self.aliases])
        return key in self.options and (not owner or usual_spelling(owner) in names)

    def __call__(self, options: Mapping[str, Any], *first: Any, **offered: Any) -> Any:
        """Make it, with its `options` and with as many of the `offered` arguments as it takes."""
        wanted = {
            k: v for k, v in offered.items() if k in self.supplied and k in arguments_of(self.make)
        }
        try:
            return self.make(*first, **wanted, **options)
        except TypeError as error:  # such as text where a number belongs
            raise InputError(f"{self.name} cannot be made with {dict(options)}: {error}") from error


@lru_cache(maxsize=16)  # not all, since each run has its own copy of a plug-in
def arguments_of(make: Callable[..., Any]) -> dict[str, Any]:
    """Return the named arguments of a class or a function, with their defaults."""
    parameters = inspect.signature(make).parameters.values()
    return {
        p.name: p.default for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    }


def usual_spelling(name: str) -> str:
    """Return "online-ewc" for "Online_EWC"."""
    return name.strip().lower().replace("_", "-")


def parse_options(assignments: Sequence[str]) -> dict[str, Any]:
    """Turn ["damping=0.5"] into {"damping": 0.5}. What is no Python literal stays text."""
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


def share_out(pieces: Sequence[Piece], options: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the `options` that are meant for each of the `pieces`, under its name."""
    shares: dict[str, dict[str, Any]] = {piece.name: {} for piece in pieces}
    for option, value in options.items():
        key, takers = option.rpartition(".")[2], [p for p in pieces if p.takes(option)]
        found = {p.name: p for p in [p for p in takers if not p.yields] or takers}
        offered = ", ".join(f"{piece.short}.{key}" for piece in pieces for key in piece.options)
        require(
            found,
            f"{'+'.join(shares) or 'the run'} has no option {option}; it has {offered or 'none'}",
        )
        require(
            len(found) == 1 or key in SHARED,
            f"{' and '.join(found)} each have a {key}; "
            f"say whose, as in {takers[0].short}.{key}={value}",
        )
        for name in found:
            require(key not in shares[name], f"{name}'s {key} is given twice")
            shares[name][key] = value
            if isinstance(value, tuple) and isinstance(found[name].options[key], int | float):
                advice = "for several runs, put spaces between the values"
                warnings.warn(f"{option} is given the tuple {value}; {advice}", stacklevel=1)
    return shares
