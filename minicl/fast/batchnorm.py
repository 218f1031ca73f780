"""Batch normalisation with fewer passes over memory than the textbook form in `nn` makes.

Factors that belong to a channel are multiplied together first, while they are only C numbers.
What is left is done in place, on a few examples at a time, so that threads can share it.
"""

from collections.abc import Callable
from functools import reduce
from operator import add

import numpy as np

from minicl.backend import Array, array_module
from minicl.fast.convolution import CACHE_SIZE, channel_sums
from minicl.fast.threads import Share, alone, each_piece, row_pieces
from minicl.nn import BatchNorm, Cache, Grads


def forward(layer: BatchNorm, x: Array, share: Share = alone) -> tuple[Array, Cache]:
    """`BatchNorm.forward`, as y = (x - μ) · (γ / σ) + β."""
    xp, M, pieces = array_module(x), layer.values_per_channel(x), row_pieces(x, CACHE_SIZE)
    gamma, beta = layer.params["gamma"], _at_each_pixel(layer.params["beta"], x)
    if M is None:
        centred, var = x - _at_each_pixel(layer.buffers["mean"], x), layer.buffers["var"]
    else:
        mean = _sums(share, lambda few: x[few], pieces) / M
        centred, shift = xp.empty(x.shape, mean.dtype), _at_each_pixel(mean, x)

        def squares(few: slice) -> Array:
            return xp.square(xp.subtract(x[few], shift, out=centred[few]))

        var = _sums(share, squares, pieces) / M
        layer.update_running_means(mean, var, M)
    sigma = xp.sqrt(var + layer.eps)
    gain = _at_each_pixel(gamma / sigma, x)
    y = xp.empty(x.shape, np.result_type(centred.dtype, gain.dtype))

    def scale(few: slice) -> None:
        own = xp.multiply(centred[few], gain, out=y[few])
        own += beta

    each_piece(share, scale, pieces)
    return y, (centred, sigma, M)


def backward(
    layer: BatchNorm, dy: Array, cache: Cache, share: Share = alone
) -> tuple[Array, Grads]:
    """`BatchNorm.backward`, as dx = ((x - μ) · (-dγ / Mσ) - dβ / M + dy) · (γ / σ)."""
    xp, (centred, sigma, M), pieces = array_module(dy), cache, row_pieces(dy, CACHE_SIZE)
    dbeta = _sums(share, lambda few: dy[few], pieces)
    dgamma = _sums(share, lambda few: dy[few] * centred[few], pieces) / sigma
    gain = _at_each_pixel(layer.params["gamma"] / sigma, dy)
    if M is None:  # μ and σ were constants
        return dy * gain, {"gamma": dgamma, "beta": dbeta}
    slope, shift = _at_each_pixel(-dgamma / (M * sigma), dy), _at_each_pixel(dbeta / M, dy)
    dx = xp.empty(dy.shape, slope.dtype)

    def combine(few: slice) -> None:
        own = xp.multiply(centred[few], slope, out=dx[few])
        own -= shift
        own += dy[few]
        own *= gain

    each_piece(share, combine, pieces)
    return dx, {"gamma": dgamma, "beta": dbeta}


def _sums(share: Share, values: Callable[[slice], Array], pieces: list[slice]) -> Array:
    """Add up each channel of the `values` that all the `pieces` give. Returns (C,)."""
    return reduce(add, each_piece(share, lambda few: channel_sums(values(few)), pieces))


def _at_each_pixel(values: Array, x: Array) -> Array:
    """(C,) -> the shape of one example. NumPy then loops over whole images, not C numbers."""
    spread = array_module(x).empty(x.shape[1:], dtype=values.dtype)
    spread[...] = values
    return spread
