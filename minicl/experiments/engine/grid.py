"""From lists of values to the settings of every run."""

import itertools
import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from minicl.experiments.engine.settings import S, limit_runs
from minicl.options import parse_options


def combinations(lists: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """Return every way to take one value from each list. An empty list is left out.

    {"lr": [1, 2], "seed": [0]} -> [{"lr": 1, "seed": 0}, {"lr": 2, "seed": 0}]
    """
    given = {name: list(dict.fromkeys(values)) for name, values in lists.items() if len(values)}
    limit_runs(math.prod(map(len, given.values())))
    return [dict(zip(given, each, strict=True)) for each in itertools.product(*given.values())]


def grid(kind: type[S], options: Sequence[str] = (), **lists: Sequence[Any]) -> list[S]:
    """Return settings of the class `kind` for every combination of the values in `lists`.

    `options` are such as ["damping=0.1", "damping=1"], which lists two values. An option is
    varied only in the runs whose strategy or plug-in has it:

        grid(Config, strategy=["naive", "ewc"], strength=[1, 10])    # three runs
    """
    optional: dict[str, list[Any]] = {}
    for assignment in options:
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
