"""The errors that a user can cause, and the checks that raise them."""

import math
from collections.abc import Collection
from numbers import Integral, Real


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy."""


class DivergenceError(InputError):
    """Training blew up, which nearly always means that the learning rate is too high."""


class LayerError(InputError):
    """A layer of your own breaks a rule that every layer has to follow."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def require_count(name: str, value: object, least: int = 1, most: float = math.inf) -> None:
    limits = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
    valid = isinstance(value, Integral) and least <= int(value) <= most
    require(valid, f"{name} must be a whole number {limits}, not {value!r}")


def require_positive(name: str, value: object) -> None:
    valid = isinstance(value, Real) and 0 < float(value) < math.inf
    require(valid, f"{name} must be a finite number above 0, not {value!r}")


def require_not_negative(name: str, value: object) -> None:
    valid = isinstance(value, Real) and 0 <= float(value) < math.inf
    require(valid, f"{name} must be a finite number of at least 0, not {value!r}")


def require_switch(name: str, value: object) -> None:
    require(value in (True, False), f"{name} must be True or False, not {value!r}")


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    require(value in choices, f"{name} must be one of {', '.join(choices)}, not {value!r}")


def require_type(name: str, value: object, kind: type) -> None:
    given = (
        f"the class {value.__name__} itself" if isinstance(value, type) else type(value).__name__
    )
    require(isinstance(value, kind), f"{name} must be an instance of {kind.__name__}, not {given}")
