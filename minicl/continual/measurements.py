"""The named values that hooks log, on their way to the `Result`.

A value first waits on its hook. Reading it at once would make a GPU stop in the middle of a step.
"""

import copy
from typing import Any, TypeAlias, TypedDict

import numpy as np

from minicl.backend import to_host
from minicl.errors import require, require_type

WAITING = "_logged_values"  # the hook's attribute


class Measurement(TypedDict):
    task: int  # counted from 0
    epoch: int  # how many of that task's epochs were done. Within a step, its own counts as done.
    value: Any  # a number, or a list of them


Measurements: TypeAlias = dict[str, list[Measurement]]  # by name, each in the order of logging


def note(hook: object, name: str, value: Any) -> None:
    """Keep a copy of `value` on `hook`, until `collect` takes it."""
    require_type("a measurement's name", name, str)
    require(
        _is_numeric(value),
        f"the measurement {name} must be a number, or an array or list of numbers, "
        f"not {type(value).__name__}",
    )
    vars(hook).setdefault(WAITING, []).append((name, copy.deepcopy(value)))


def collect(hook: object, into: Measurements, task: int, epoch: int) -> None:
    """Move what `hook` has logged to `into`, as Python numbers, marked with `task` and `epoch`."""
    for name, value in vars(hook).pop(WAITING, []):
        into.setdefault(name, []).append(Measurement(task=task, epoch=epoch, value=_plain(value)))


def _is_numeric(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_numeric, value))
    return np.dtype(getattr(value, "dtype", type(value))).kind in "biuf"


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return to_host(value).tolist()
