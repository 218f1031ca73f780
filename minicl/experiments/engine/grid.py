"""From lists of values to the settings of every run."""

import itertools
import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from minicl.errors import require_choice, require_type
from minicl.experiments.engine.settings import S, limit_runs
from minicl.options import parse_options


def combinations(lists: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """Return every way to take one value from each list. An empty list is left out.

    {"lr": [1, 2], "seed": [0]} -> [{"lr": 1, "seed": 0}, {"lr": 2, "seed": 0}]
    """
    given = {name: list(dict.fromkeys(values)) for name, values in lists.items() if len(values)}
    limit_runs(math.prod(map(len, given.values())))
    return [dict(zip(given, each, strict=True)) for each in itertools.product(*given.values())]


def grid(kind: type[S], options: Sequence[str] | Mapping[str, Any] = (), **given: Any) -> list[S]:
    """Return settings of the class `kind` for every combination of the `given` values.

    Each is one value or a list of them. So is each of the `options`, such as {"damping": [0.1, 1]}
    or ["damping=0.1", "damping=1"]. An option is varied only in the runs that have it:

        grid(Config, strategy=["naive", "ewc"], strength=[1, 10], lr=0.1)    # three runs
    """
    for name in given:
        require_choice("each setting", name, [each.name for each in fields(kind)])
    lists = {name: _listed(value, getattr(kind, name)) for name, value in given.items()}
    if isinstance(options, Mapping):
        options = [f"{key}={v!r}" for key, values in options.items() for v in _listed(values)]
    optional: dict[str, list[Any]] = {}
    for assignment in options:
        require_type("each option", assignment, str)
        optional.setdefault(f"={next(iter(parse_options([assignment])))}", []).append(assignment)
    optional |= {name: [*lists.pop(name)] for name in kind.OPTIONS if name in lists}
    bases = {base: base.pieces() for base in (kind(**values) for values in combinations(lists))}

    # "=damping" is the option damping, and "strength" is the setting that stands for an option.
    takers = {
        name: {base for base in bases if any(p.takes(name.lstrip("=")) for p in bases[base])}
        for name in optional
    }
    for name in [name for name in optional if not takers[name]]:
        if name in kind.OPTIONS:
            flag = name.replace("_", "-")
            warnings.warn(f"--{flag} does nothing here: no strategy has it", stacklevel=2)
        else:  # each run will refuse it, and list the options that it has
            takers[name] = set(bases)

    configs = []
    for base in bases:
        for values in combinations({k: v for k, v in optional.items() if base in takers[k]}):
            texts = [values.pop(name) for name in list(values) if name.startswith("=")]
            configs.append(base.replace(options=texts, **values))
        limit_runs(len(configs))
    return sorted(configs, key=lambda config: config.place())


def _listed(given: Any, default: Any = None) -> list[Any]:
    """Return a setting's values as a list. If its `default` is a tuple, so is each value."""
    given = given.tolist() if isinstance(given, np.generic | np.ndarray) else given
    values = list(given) if isinstance(given, list | tuple | range) else [given]
    if not isinstance(default, tuple):
        return values
    several = any(isinstance(value, list | tuple | np.ndarray) for value in values)
    return [tuple(_listed(value)) for value in values] if several else [tuple(values)]
