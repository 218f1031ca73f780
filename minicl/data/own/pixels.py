"""Whether examples are images, and which of their axes is which."""

import math
import re
from collections.abc import Sequence

import numpy as np

from minicl.backend import Array
from minicl.data.own.choices import Choices
from minicl.data.own.raw import Examples, pieces
from minicl.errors import require


def find_axes(shape: tuple[int, ...], where: str) -> str:
    """Name the axes of an array of images. PyTorch's are "nchw", and minicl's own are "nhwc"."""
    if len(shape) == 3:
        return "nhw"
    _, a, b, c = shape
    # The evidence for an order: 1 or 3 channels; failing that, few channels and square images.
    first, last = (a in (1, 3), (a <= 4) + (b == c)), (c in (1, 3), (c <= 4) + (a == b))
    require(
        first != last or c <= max(a, 4) or a == b,
        f"cannot tell which axis of the shape {shape} in {where} is the channels; "
        "give --axes nchw or --axes nhwc",
    )
    return "nchw" if first > last else "nhwc"


def in_our_order(x: Array, axes: str, where: str) -> Array:
    """Return the images `x`, which have these `axes`, as "nhwc", or as "nhw" if they are grey."""
    require(len(axes) == x.ndim, f"--axes {axes} does not fit the shape {x.shape} in {where}")
    x = x.transpose([axes.index(axis) for axis in "nhwc" if axis in axes])
    return x[..., 0] if x.shape[3:] == (1,) else x


def side_of(count: int) -> int:
    """Return the side of a square image with `count` pixels, from 4 up. Otherwise return 0."""
    side = math.isqrt(count)
    return side if side >= 4 and side * side == count else 0


def as_squares(x: Array) -> Array:
    """Return flat rows of a square length as square images. Anything else stays as it is."""
    side = side_of(x.shape[1]) if x.ndim == 2 else 0
    return x.reshape(len(x), side, side) if side else x


def value_range(parts: Sequence[Examples]) -> tuple[float, float, bool]:
    """Return the lowest value, the highest, and whether all are whole numbers."""
    low, high = min(float(p.x.min()) for p in parts), max(float(p.x.max()) for p in parts)
    floats = [part for part in parts if part.x.dtype.kind == "f"]
    return low, high, not floats or all((piece == np.rint(piece)).all() for piece in pieces(floats))


def are_images(
    parts: Sequence[Examples], names: Sequence[str] | None, choices: Choices
) -> tuple[bool, str]:
    """Tell whether the examples are images, and give the reason. `names` are a table's columns."""
    x, where = parts[0].x, parts[0].where
    side = side_of(x.shape[1])
    if choices.kind is not None:
        return choices.kind == "images", ""
    if x.ndim > 2 or not side:
        return x.ndim > 2, ""
    low, high, whole = value_range(parts)
    sample = x[:: 1 + x.size // 2**20].astype(np.float64)
    if side < 16 and not 0 <= low <= high <= 255:
        return False, ", since its values are not within 0-255"
    named = len({re.sub(r"\d", "", name) for name in names or ()}) > 1  # unlike p1, p2, ...
    smooth = _are_smooth(sample, side)
    one_range = np.median(np.ptp(sample, axis=0)) >= (high - low) / 4
    like_pixels = one_range and (side >= 16 or (whole and high > 127))
    weak = (named and side < 16) if smooth else (like_pixels and not named and side < 7)
    require(
        not weak or x.dtype == np.uint8,
        f"the rows of {side * side} values in {where} could be {side}x{side} images, or a table; "
        "give --kind images or --kind table",
    )
    if smooth:
        return True, ", since neighbouring pixels are alike"
    if like_pixels and not named:
        return True, ", since all the columns have one range, as pixels do"
    return False, ", since its columns do not behave as pixels do"


def _are_smooth(rows: Array, side: int) -> bool:
    """In an image, a pixel is more like the one below it than like one half a row away.

    In a table neither is closer. In a time series the second is, since it comes sooner.
    """
    z = (rows - rows.mean(axis=0)) / np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), np.nan)
    below, across = z[:, side:], np.roll(z, -(side // 2), axis=1)[:, :-side]
    gain = (z[:, :-side] * (below - across)).mean(axis=0)  # in correlation, for each pixel
    gain = gain[np.isfinite(gain)]  # a pixel that never changes says nothing
    return len(gain) > 3 and bool(gain.mean() > 4 * gain.std(ddof=1) / math.sqrt(len(gain)) + 0.02)
