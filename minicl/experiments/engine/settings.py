"""The settings of a run: what all kinds of experiment share, and how runs are told apart."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache, partial
from typing import Any, ClassVar, TypeVar

import numpy as np

from minicl.continual.probes import PROBES
from minicl.data import Dataset
from minicl.errors import require, require_choice, require_count
from minicl.experiments.engine.declaring import DATA, OUTPUT, PLUGINS, TRAINING, declare
from minicl.experiments.engine.pieces import WithPieces
from minicl.options import parse_options
from minicl.output import as_typed
from minicl.plugins import is_plugin

S = TypeVar("S", bound="Settings")

SAVING = ("no", "last", "each-task")
MOST_RUNS = 20_000


@dataclass(frozen=True, kw_only=True)
class Settings(WithPieces):
    """Everything that decides the result of one run. Each kind of experiment adds its own."""

    __slots__ = ("_given",)  # what stood in the place of each derived value. It is no setting.

    FREE: ClassVar[tuple[str, ...]] = ()  # with the seed, what may always differ within a folder
    BASELINE: ClassVar[tuple[str, ...]] = ()  # what a report compares with, unless it is told
    STEM: ClassVar[str]  # how its files' names begin, such as "width{width}"
    # Settings whose default has changed, each with the value of a record that does not have it.
    FORMER: ClassVar[dict[str, Any]] = {}

    dataset: str = "mnist"
    train_size: int | None = declare(None, DATA, "training examples per task (default: all)")
    test_size: int | None = declare(None, DATA, "test examples per task (default: all)")
    validation: float = declare(0.0, DATA, "test on this share of the training set instead")
    seed: int = declare(0, TRAINING, "a run is made with each seed", flags=("--seeds", "--seed"))
    hooks: tuple[str, ...] = declare(
        (),
        PLUGINS,
        "your own hooks, beside any strategy",
        plugin="CLASS",
        flags=("--hook", "--hooks"),
    )
    probes: tuple[str, ...] = declare(
        (), PLUGINS, "what to measure between tasks", choices=(*PROBES, "all"), flags=("--probes",)
    )
    options: tuple[str, ...] = ()  # of strategies and plug-ins, such as "si.damping=0.001"
    save_model: str = declare(
        "no",
        OUTPUT,
        "save the model, for `minicl predict`",
        compare=False,
        choices=SAVING,
        alone="last",
    )

    def __post_init__(self) -> None:
        self._set("_given", {})
        for each in fields(self):
            value, declared = getattr(self, each.name), each.metadata.get("declared")
            if isinstance(value, np.generic | np.ndarray):  # which JSON could not hold
                self._set(each.name, value := value.tolist())
            if isinstance(each.default, tuple):  # JSON and argparse give lists
                self._set(each.name, (value,) if isinstance(value, str) else tuple(value))
            elif value is None and each.default is None:  # it is left to be derived
                continue
            elif declared and declared.most:
                require_count(each.name, value, most=declared.most)
            elif declared and declared.choices and not (declared.plugin and is_plugin(str(value))):
                own = [f"FILE.py:{declared.plugin}"] if declared.plugin else []
                self._set(each.name, str(value).lower())
                require_choice(each.name, getattr(self, each.name), [*declared.choices, *own])
        require_count("seed", self.seed, least=0)
        for name in self.probes:
            require_choice("each probe", name, [*PROBES, "all"])
        self._set("probes", tuple(name for name in PROBES if {name, "all"} & {*self.probes}))
        self._set("options", tuple(sorted(self.options)))
        for name in self.hooks:
            require(is_plugin(str(name)), f"a hook is named FILE.py:CLASS, unlike {name}")
        require(len(set(self.hooks)) == len(self.hooks), "give each hook once")

    def _set(self, name: str, value: object) -> None:
        """A frozen dataclass refuses `self.name = value`, even while it is being made."""
        object.__setattr__(self, name, value)

    def _derive(self, name: str, value: object) -> None:
        """Set a value that follows from other settings. `replace` will work it out again."""
        self._set("_given", self._as_given() | {name: getattr(self, name)})
        self._set(name, value)

    def replace(self: S, **changes: Any) -> S:
        """Return a copy with `changes`. A default that depends on them changes too.

        `Config().replace(optimizer="adam")` has Adam's usual rate. `dataclasses.replace` would
        keep SGD's.
        """
        return dataclasses.replace(self, **self._as_given() | changes)

    def _as_given(self) -> dict[str, Any]:
        return self.__getattribute__("_given")

    @classmethod
    def from_record(cls: type[S], stored: Mapping[str, Any]) -> S:
        """Make the settings that a file has `stored`, with the meaning that they had then."""
        return cls(**{**cls.FORMER, **stored})

    def with_former_defaults(self: S) -> S:
        """Return a copy with the `FORMER` value of each setting that was left to its default."""
        return self.replace(**{k: v for k, v in self.FORMER.items() if k in self._as_given()})

    def __reduce__(self) -> tuple[Any, ...]:  # a copy, and a worker's, is made as this one was
        return partial(type(self), **self.as_dict() | self._as_given()), ()

    def as_dict(self) -> dict[str, Any]:
        """Return every setting by its name."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def protocol(self) -> dict[str, Any]:
        """Return the settings that the runs of a folder have in common, unless a list is given."""
        return {name: getattr(self, name) for name in self._protocol_names()}

    @classmethod
    @cache
    def _protocol_names(cls) -> list[str]:
        """Rates and the like come last, so that labels and tables begin with the method."""
        names = [f.name for f in fields(cls) if f.compare and f.name not in (*cls.FREE, "seed")]
        return sorted(names, key=cls.is_tunable)

    @classmethod
    def differing(cls, configs: Sequence[Any]) -> list[str]:
        """Return the names of the settings that vary among `configs`, other than the seed."""
        late = ["hooks", "options", *cls.FREE]
        names = [*(name for name in configs[0].protocol() if name not in late), *late]
        return [name for name in names if len({getattr(config, name) for config in configs}) > 1]

    def place(self) -> tuple[Any, ...]:
        """Return a key for sorting runs, so that their order does not depend on who was first."""
        protocol = self.protocol()
        hooks, _ = protocol.pop("hooks"), protocol.pop("options")
        # Each option is compared as a number if it is one, so that 5 comes before 10.
        options = [
            (k, (0, v) if isinstance(v, int | float) else (1, str(v)))
            for k, v in parse_options(self.options).items()
        ]
        values = [*protocol.values(), hooks, options, *(getattr(self, name) for name in self.FREE)]
        return *((value is not None, value) for value in values), self.seed

    @property
    def key(self) -> str:
        """A short name. Defaults stay out of it, so that a new setting changes no name."""
        defaults = {f.name: f.default for f in fields(self) if f.compare} | self.FORMER
        given = {name: v for name in defaults if (v := vars(self)[name]) != defaults[name]}
        return hashlib.sha256(json.dumps(given, sort_keys=True).encode()).hexdigest()[:12]

    def describe(self, names: Iterable[str]) -> str:
        """Return text such as "depth 2, alpha 0.1". A setting that is not set is left out."""
        known = parse_options(self.options) | self.as_dict()
        values = {name: as_typed(known.get(name)) for name in names}
        given = {name: value for name, value in values.items() if value not in ("", None)}
        return ", ".join(f"{name} {v}".removeprefix("options ") for name, v in given.items())

    def __str__(self) -> str:
        return self.describe([*self.FREE, "seed"])

    def with_options(self) -> dict[str, Any]:
        """Return every setting and every option that was given, each by its own name."""
        options, settings = parse_options(self.options), self.as_dict()
        del settings["options"]
        return settings | {
            key: value for key, value in options.items() if settings.get(key) is None
        }

    def without(self, names: Collection[str]) -> str:
        """Return a key that is equal for configurations that differ only in `names`."""
        return repr([pair for pair in self.with_options().items() if pair[0] not in names])

    @classmethod
    def is_tunable(cls, name: str) -> bool:
        """Tell whether `name` is an option, or a number that is not the data's or in `FREE`."""
        each = next((each for each in fields(cls) if each.name == name), None)
        if each is None or name == "options":
            return True
        number = str(each.type).startswith(("int", "float")) and name not in (*cls.FREE, "seed")
        return number and each.metadata["declared"].group not in (DATA, OUTPUT)

    # Output that changes no result

    def wants_more_than(self, done: Settings) -> bool:
        """Tell whether it asks for output that a finished run with the equal `done` lacks."""
        return any(self._amount(each) > done._amount(each) for each in fields(self))

    def with_output_of(self: S, done: S) -> S:
        """Return a copy that also asks for all the output that `done` has."""
        more = [each.name for each in fields(self) if done._amount(each) > self._amount(each)]
        return self.replace(**{name: getattr(done, name) for name in more}) if more else self

    def without_output(self: S) -> S:
        """Return a copy that asks for no further output."""
        return self.replace(
            **{each.name: each.default for each in fields(self) if not each.compare}
        )

    def _amount(self, each: dataclasses.Field[Any]) -> int:
        if each.compare:
            return 0
        return list(each.metadata["declared"].choices or (False, True)).index(
            getattr(self, each.name)
        )

    # Sizes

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
    """Refuse a sweep of `count` runs if that is too many."""
    require(count <= MOST_RUNS, f"that is {count:,} runs; the limit for one sweep is {MOST_RUNS:,}")


def without_files(text: str) -> str:
    """Shorten each FILE.py:CLASS in `text` to its class."""
    return re.sub(r"[^ +]*\.py:", "", text)
