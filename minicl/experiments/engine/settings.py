"""The settings of a run. Each is declared once, with its default, its help and its limits.

The command line's options, the checks and the saved records all follow from that declaration.
"""

from __future__ import annotations

import dataclasses
import hashlib
import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, NamedTuple, TypeVar

from minicl.data import Dataset
from minicl.errors import require, require_choice, require_count
from minicl.output import as_typed
from minicl.plugins import is_plugin

S = TypeVar("S", bound="Settings")

DATA, NETWORK, TRAINING = "data", "network", "training"  # groups of options in a command's help
MOST_RUNS = 20_000
MOST = {"units": 2**24, "epochs": 10**6}


class Declaration(NamedTuple):
    group: str
    help: str
    choices: Collection[str] = ()
    plugin: str = ""  # if a plug-in may take the place of a choice: "CLASS" or "FUNCTION"
    most: int | None = None  # if it is a count, which must be from 1 to this
    flags: tuple[str, ...] = ()  # by default its name, as in --batch-size
    listed: tuple[Any, ...] = ()  # the values that a command runs by default, if several


def declare(default: Any, group: str, help: str, compare: bool = True, **more: Any) -> Any:
    """Declare a field of a `Settings` class. `more` are the other fields of `Declaration`.

    With `compare=False`, it only asks for more output, and changes no other result.
    """
    declared = Declaration(group, help, **more)
    return field(default=default, compare=compare, metadata={"declared": declared})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything that decides the result of one run. Each kind of experiment adds its own."""

    FREE: ClassVar[tuple[str, ...]] = ()  # with the seed, what may always differ within a folder
    STEM: ClassVar[str]  # how its files' names begin, such as "width{width}"

    dataset: str = "mnist"
    train_size: int | None = declare(None, DATA, "training examples per task (default: all)")
    validation: float = declare(0.0, DATA, "test on this share of the training set instead")
    seed: int = declare(0, TRAINING, "of all that is random", flags=("--seeds", "--seed"))

    def __post_init__(self) -> None:
        vars(self)["_given"] = {}  # what stood in the place of each derived value
        for each in fields(self):
            value, declared = getattr(self, each.name), each.metadata.get("declared")
            if isinstance(each.default, tuple):
                self._set(each.name, tuple(value))  # JSON and argparse give lists
            elif declared and declared.most:
                require_count(each.name, value, most=declared.most)
            elif declared and declared.choices and not (declared.plugin and is_plugin(str(value))):
                own = [f"FILE.py:{declared.plugin}"] if declared.plugin else []
                self._set(each.name, str(value).lower())
                require_choice(each.name, getattr(self, each.name), [*declared.choices, *own])
        require_count("seed", self.seed, least=0)

    def _set(self, name: str, value: object) -> None:
        """A frozen dataclass refuses `self.name = value`, even while it is being made."""
        object.__setattr__(self, name, value)

    def _derive(self, name: str, value: object) -> None:
        """Set a value that follows from other settings. `replace` will work it out again."""
        vars(self)["_given"][name] = getattr(self, name)
        self._set(name, value)

    def replace(self: S, **changes: Any) -> S:
        """Return a copy with `changes`. A default that depends on them changes too.

        `Config().replace(optimizer="adam")` has Adam's usual rate. `dataclasses.replace` would
        keep SGD's.
        """
        return dataclasses.replace(self, **vars(self)["_given"] | changes)

    def as_dict(self) -> dict[str, Any]:
        """Return every setting by its name."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def protocol(self) -> dict[str, Any]:
        """Return the settings that the runs of a folder have in common, unless a list is given."""
        names = (each.name for each in fields(self) if each.compare)
        return {name: getattr(self, name) for name in names if name not in (*self.FREE, "seed")}

    @classmethod
    def differing(cls, configs: Sequence[Any]) -> list[str]:
        """Return the names of the settings that vary among `configs`, other than the seed."""
        names = [*configs[0].protocol(), *cls.FREE]
        return [name for name in names if len({getattr(config, name) for config in configs}) > 1]

    def place(self) -> tuple[Any, ...]:
        """Return a key for sorting runs, so that their order does not depend on who was first."""
        values = [*self.protocol().values(), *(getattr(self, name) for name in self.FREE)]
        return *((value is not None, value) for value in values), self.seed

    @property
    def key(self) -> str:
        """A short name. Defaults stay out of it, so that a new setting changes no name."""
        given = {
            f.name: v for f in fields(self) if f.compare and (v := vars(self)[f.name]) != f.default
        }
        return hashlib.sha256(json.dumps(given, sort_keys=True).encode()).hexdigest()[:12]

    def describe(self, names: Iterable[str]) -> str:
        """Return text such as "depth 2, alpha 0.1". A setting that is not set is left out."""
        values = {name: as_typed(getattr(self, name)) for name in names}
        return ", ".join(f"{name} {v}" for name, v in values.items() if v not in ("", None))

    def __str__(self) -> str:
        return self.describe([*self.FREE, "seed"])

    @property
    def plugins(self) -> list[str]:
        """The classes and functions of your own that it names. They are loaded only to train."""
        return []

    def wants_more_than(self, done: Any) -> bool:
        """Tell whether it asks for output that a finished run with the equal `done` lacks."""
        return False

    def parameter_count(self, dataset: Dataset) -> int:
        """Estimate how many parameters its network has on `dataset`."""
        raise NotImplementedError

    def peak_bytes(self, dataset: Dataset) -> int:
        """Estimate the most memory that its run needs on `dataset`."""
        raise NotImplementedError


def differing(configs: Iterable[Settings]) -> list[str]:
    """Return the names of the settings that vary among `configs`, other than the seed."""
    configs = list(configs)
    return configs[0].differing(configs)


def limit_runs(count: int) -> None:
    require(count <= MOST_RUNS, f"that is {count:,} runs; the limit for one sweep is {MOST_RUNS:,}")
