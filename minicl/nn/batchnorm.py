"""Batch normalisation (Ioffe and Szegedy, 2015), for rows (N, C) and images (N, ..., C) alike."""

import numpy as np

from minicl.backend import Array, array_module
from minicl.errors import InputError, require, require_count, require_positive
from minicl.nn.convolution import channel_sums
from minicl.nn.layers import Cache, Grads, Layer


class BatchNorm(Layer):
    """y = γ x̂ + β, where x̂ = (x - μ) / σ and σ = √(variance + ε), for each channel.

    In training, which is `forward`, μ and the variance are those of the batch's M values of a
    channel, and running means of both are kept. In prediction, which is calling the layer, the
    running means take their place. A `frozen` layer uses them in `forward` too.
    """

    def __init__(self, channels: int, momentum: float = 0.1, eps: float = 1e-5) -> None:
        require_count("channels", channels)
        require(0 <= momentum <= 1, f"momentum must be from 0 to 1, not {momentum}")
        require_positive("eps", eps)
        ones, zeros = np.ones(channels, np.float32), np.zeros(channels, np.float32)
        self.params = {"gamma": ones, "beta": zeros}
        self.buffers = {"mean": zeros.copy(), "var": ones.copy()}
        self.momentum, self.eps, self.frozen = momentum, eps, False

    def forward(self, x: Array) -> tuple[Array, Cache]:
        M = x.size // x.shape[-1]
        if self.frozen or M == 1:  # one value has no variance
            return self._by_running_means(x)
        mean = channel_sums(x) / M
        centred = self._centre(x, mean)
        var = channel_sums(centred * centred) / M
        running_mean, running_var = self.buffers["mean"], self.buffers["var"]
        running_mean += self.momentum * (mean - running_mean)
        running_var += self.momentum * (var * (M / (M - 1)) - running_var)  # made unbiased
        return self._normalise(centred, var, M)

    def backward(self, dy: Array, cache: Cache) -> tuple[Array, Grads]:
        """dβ = Σ dy,  dγ = Σ dy x̂,  dx = (γ / σ) (dy - dβ / M - x̂ dγ / M)

        The last two terms are there because each x also moves the batch's μ and σ.
        """
        centred, sigma, M = cache
        dbeta, dgamma = channel_sums(dy), channel_sums(dy * centred) / sigma
        gain = _at_each_pixel(self.params["gamma"] / sigma, dy)
        if M is None:  # μ and σ were constants
            return dy * gain, {"gamma": dgamma, "beta": dbeta}
        dx = centred * _at_each_pixel(-dgamma / (M * sigma), dy)  # in place from here on
        dx -= _at_each_pixel(dbeta / M, dy)
        dx += dy
        dx *= gain
        return dx, {"gamma": dgamma, "beta": dbeta}

    def __call__(self, x: Array) -> Array:
        return self._by_running_means(x)[0]

    def _by_running_means(self, x: Array) -> tuple[Array, Cache]:
        return self._normalise(self._centre(x, self.buffers["mean"]), self.buffers["var"], M=None)

    def _centre(self, x: Array, mean: Array) -> Array:
        if x.shape[-1] != len(self.params["gamma"]):
            raise InputError(f"expected {len(self.params['gamma'])} channels, not shape {x.shape}")
        centred: Array = x - _at_each_pixel(mean, x)
        return centred

    def _normalise(self, centred: Array, var: Array, M: int | None) -> tuple[Array, Cache]:
        sigma = array_module(var).sqrt(var + self.eps)
        y = centred * _at_each_pixel(self.params["gamma"] / sigma, centred)
        y += _at_each_pixel(self.params["beta"], y)
        return y, (centred, sigma, M)


def _at_each_pixel(values: Array, x: Array) -> Array:
    """(C,) -> the shape of one example. NumPy then loops over whole images, not C numbers."""
    spread: Array = array_module(x).zeros(x.shape[1:], dtype=values.dtype) + values
    return spread
