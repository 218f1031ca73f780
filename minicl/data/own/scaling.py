"""Putting the values on a scale that suits a network and the usual learning rates."""

import warnings
from collections.abc import Sequence

import numpy as np

from minicl.backend import Array
from minicl.data.own.pixels import value_range
from minicl.data.own.raw import Examples, pieces
from minicl.data.own.steps import Step, run_steps
from minicl.errors import require


def scaled(
    parts: Sequence[Examples],
    held_out: Array,
    scale: float | str | None,
    origin: Sequence[float],
    said: dict[str, str],
) -> tuple[Array, Array, tuple[Step, ...]]:
    """Return the scaled training and test examples, and the steps that scaled them.

    `scale` is "standardise", a number to divide by, or None for the one that suits the pixels.
    """
    if isinstance(scale, str):
        steps = _standardising(parts, ~held_out, origin)
        said["scaling"] = "each column to mean 0 and deviation 1"
    else:
        require_one_scale(parts)
        steps, said["scaling"] = _dividing(parts, scale)

    def gather(chosen: Array) -> Array:
        dtype, end = np.uint8 if steps == (("bytes",),) else np.float32, 0
        x = np.empty((chosen.sum(), *parts[0].x.shape[1:]), dtype)
        for piece in pieces(parts, chosen, origin):
            x[end : end + len(piece)] = run_steps(steps, piece)
            end += len(piece)
        return x

    return gather(~held_out), gather(held_out), steps


def require_one_scale(parts: Sequence[Examples]) -> None:
    dim, bright = (choose(parts, key=lambda part: float(part.x.max())) for choose in (min, max))
    require(
        not (0 < dim.x.max() <= 1 and bright.x.max() > 100),
        f"values go up to {dim.x.max():g} in {dim.where}, but to {bright.x.max():g} in "
        f"{bright.where}; scale both alike",
    )


def _dividing(parts: Sequence[Examples], divisor: float | None) -> tuple[tuple[Step, ...], str]:
    """Return the steps that divide the pixels, and say what they do."""
    low, high, whole = value_range(parts)
    largest, in_bytes, why = max(-low, high), low >= 0 and high <= 255, ""
    if divisor is None:
        why = f", since the values run from {low:g} to {high:g}"
        if largest <= 1 or (largest <= 10 and not (whole and in_bytes)):  # 0-1, or normalised
            divisor = 1
        else:  # values up to 32 are images with few levels, and no dark ones in 0-255
            divisor = 255 if in_bytes and high > 32 else largest
            if divisor != 255 or high < 128:
                warnings.warn(
                    f"the values in {parts[0].where} run from {low:g} to {high:g}; dividing them "
                    f"by {divisor:g}. If white is another value, give it with --scale",
                    stacklevel=2,
                )
    text = ("unchanged" if divisor == 1 else f"divided by {divisor:g}") + why
    if divisor == 255 and in_bytes:  # a task divides bytes, which take a quarter of the memory
        return ((("bytes",),) if whole else (("divide", 1), ("divide", 255))), text
    return (("divide", float(divisor)),), text


def _standardising(
    parts: Sequence[Examples], train: Array, origin: Sequence[float]
) -> tuple[Step, ...]:
    """A table's columns each have their own units, so each gets mean 0 and deviation 1."""

    def mean_of(power: int, centre: Array | float) -> Array:
        total: Array | float = 0.0
        for piece in pieces(parts, train, origin):
            terms = (piece.reshape(len(piece), -1).astype(np.float64) - centre) ** power
            terms[0] += total  # so the sum is the same, wherever the pieces are cut
            total = terms.sum(axis=0)
        return total / train.sum()

    mean, first = mean_of(1, 0.0), next(pieces(parts, train, origin))[0].ravel()
    varies = np.sqrt(mean_of(2, first)) > 1e-15 * np.abs(mean)  # by more than float64's rounding
    std = np.where(varies, np.sqrt(mean_of(2, mean)), 1)
    return (("standardise", tuple(mean.tolist()), tuple(std.tolist())),)
