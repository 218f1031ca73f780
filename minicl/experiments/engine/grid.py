"""From lists of values to the settings of every run."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from minicl.experiments.engine.settings import limit_runs


def combinations(lists: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """Return every way to take one value from each list. An empty list is left out.

    {"lr": [1, 2], "seed": [0]} -> [{"lr": 1, "seed": 0}, {"lr": 2, "seed": 0}]
    """
    given = {name: list(dict.fromkeys(values)) for name, values in lists.items() if len(values)}
    limit_runs(math.prod(map(len, given.values())))
    return [dict(zip(given, each, strict=True)) for each in itertools.product(*given.values())]
