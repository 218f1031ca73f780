"""The steps that turn raw examples into a dataset's `x`.

A dataset lists the steps that it went through, such as ("pad", 2), so that new examples can go
through the same ones.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minicl.backend import Array
from minicl.errors import require

Step = tuple[Any, ...]  # a name in STEPS, and then its arguments


def as_bytes(x: Array, where: str = "the input") -> Array:
    """Return pixels as bytes. They may be whole numbers in 0-255, or fractions in 0-1."""
    if x.dtype == np.uint8:
        return x
    low, high = float(x.min()), float(x.max())
    whole = np.array_equal(x, x // 1)
    only_black_and_white = x.ndim > 2 and x.dtype.kind in "bf"
    fractions = high <= 1 and (not whole or only_black_and_white)
    require(
        low >= 0 and high <= 255 and (whole or fractions),
        f"{where} has values from {low:g} to {high:g}; as pixels, they must be whole numbers in "
        "0-255, or fractions in 0-1",
    )
    return (np.rint(x * 255.0) if fractions else x).astype(np.uint8)


def _divide(x: Array, divisor: float) -> Array:
    return (x / divisor).astype(np.float32)


def _standardise(x: Array, mean: Sequence[float], std: Sequence[float]) -> Array:
    rows = x.reshape(len(x), -1)
    return ((rows - np.array(mean)) / np.array(std)).astype(np.float32).reshape(x.shape)


def _pad(x: Array, pixels: int) -> Array:
    return np.pad(x, [(0, 0), (pixels, pixels), (pixels, pixels), (0, 0)][: x.ndim])


STEPS: dict[str, Callable[..., Array]] = {
    "bytes": lambda x: x.astype(np.uint8),
    "divide": _divide,
    "standardise": _standardise,
    "pad": _pad,
}


def run_steps(steps: Sequence[Step], x: Array) -> Array:
    """Put the examples `x` through each of the `steps` in turn."""
    for name, *arguments in steps:
        x = STEPS[name](x, *arguments)
    return x
