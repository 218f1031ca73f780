"""Declaring a setting: once, with its default, its help and its limits.

The command line's options, the checks and the saved records all follow from that declaration.
"""

from collections.abc import Collection
from dataclasses import field
from typing import Any, NamedTuple

DATA, NETWORK, TRAINING = "data", "network", "training"  # groups of options in a command's help
PLUGINS, OUTPUT = "hooks and options", "output"
MOST = {"units": 2**24, "epochs": 10**6}


class Declaration(NamedTuple):
    """What the command line and the checks have to know about a setting."""

    group: str
    help: str
    choices: Collection[str] = ()
    plugin: str = ""  # if a plug-in may take the place of a choice: "CLASS" or "FUNCTION"
    most: int | None = None  # if it is a count, which must be from 1 to this
    flags: tuple[str, ...] = ()  # by default its name, as in --batch-size
    listed: tuple[Any, ...] = ()  # the values that a command runs by default, if several
    alone: str = ""  # the value of its flag when that is given without one


def declare(default: Any, group: str, help: str, compare: bool = True, **more: Any) -> Any:
    """Declare a field of a `Settings` class. `more` are the other fields of `Declaration`.

    With `compare=False`, it only asks for more output, and changes no other result. Its choices
    then go from the least output to the most.
    """
    declared = Declaration(group, help, **more)
    return field(default=default, compare=compare, metadata={"declared": declared})
