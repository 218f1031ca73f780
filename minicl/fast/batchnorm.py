"""Batch normalisation with fewer passes over memory than the textbook form in `nn` makes.

Factors that belong to a channel are multiplied together first, while they are only C numbers.
What is left to do on the whole batch is done in place.
"""

from minicl.backend import Array, array_module
from minicl.fast.convolution import channel_sums
from minicl.nn import BatchNorm, Cache, Grads


def forward(layer: BatchNorm, x: Array) -> tuple[Array, Cache]:
    """`BatchNorm.forward`, as y = (x - μ) · (γ / σ) + β."""
    M = layer.values_per_channel(x)
    mean = layer.buffers["mean"] if M is None else channel_sums(x) / M
    centred = x - _at_each_pixel(mean, x)
    var = layer.buffers["var"] if M is None else channel_sums(centred * centred) / M
    if M is not None:
        layer.update_running_means(mean, var, M)
    sigma = array_module(var).sqrt(var + layer.eps)
    y = centred * _at_each_pixel(layer.params["gamma"] / sigma, x)
    y += _at_each_pixel(layer.params["beta"], x)
    return y, (centred, sigma, M)


def backward(layer: BatchNorm, dy: Array, cache: Cache) -> tuple[Array, Grads]:
    """`BatchNorm.backward`, as dx = ((x - μ) · (-dγ / Mσ) - dβ / M + dy) · (γ / σ)."""
    centred, sigma, M = cache
    dbeta, dgamma = channel_sums(dy), channel_sums(dy * centred) / sigma
    gain = _at_each_pixel(layer.params["gamma"] / sigma, dy)
    if M is None:  # μ and σ were constants
        return dy * gain, {"gamma": dgamma, "beta": dbeta}
    dx = centred * _at_each_pixel(-dgamma / (M * sigma), dy)
    dx -= _at_each_pixel(dbeta / M, dy)
    dx += dy
    dx *= gain
    return dx, {"gamma": dgamma, "beta": dbeta}


def _at_each_pixel(values: Array, x: Array) -> Array:
    """(C,) -> the shape of one example. NumPy then loops over whole images, not C numbers."""
    spread = array_module(x).empty(x.shape[1:], dtype=values.dtype)
    spread[...] = values
    return spread
