"""Batch normalisation (Ioffe and Szegedy, 2015), for rows (N, C) and images (N, ..., C) alike."""

import numpy as np

from minicl.backend import Array, array_module
from minicl.errors import InputError, require, require_count, require_positive
from minicl.nn.convolution import channel_sums
from minicl.nn.layers import Cache, Grads, Layer
from minicl.nn.mode import is_short_batch, is_training, may_update_buffers
from minicl.nn.tuning import tunable


class BatchNorm(Layer):
    """Gives each of the `channels` mean 0 and variance 1, and then a learned scale and shift.

        y = γ x̂ + β,   where x̂ = (x - μ) / σ and σ = √(variance + eps)

    In training, μ and the variance are those of the batch. Running means of both move towards
    them by the share `momentum`. Prediction uses the running means in their place. Set `frozen`
    to True, and training does so too.
    """

    def __init__(self, channels: int, momentum: float = 0.1, eps: float = 1e-5) -> None:
        require_count("channels", channels)
        require(0 <= momentum <= 1, f"momentum must be from 0 to 1, not {momentum}")
        require_positive("eps", eps)
        ones, zeros = np.ones(channels, np.float32), np.zeros(channels, np.float32)
        self.params = {"gamma": ones, "beta": zeros}
        self.buffers = {"mean": zeros.copy(), "var": ones.copy()}
        self.momentum, self.eps, self.frozen = momentum, eps, False

    @tunable
    def forward(self, x: Array) -> tuple[Array, Cache]:
        M = self.values_per_channel(x)
        if M is None:
            mean, var = self.buffers["mean"], self.buffers["var"]
        else:
            mean = channel_sums(x) / M
            var = channel_sums((x - mean) ** 2) / M
            self.update_running_means(mean, var, M)
        centred, sigma = x - mean, array_module(x).sqrt(var + self.eps)
        x_hat = centred / sigma
        return self.params["gamma"] * x_hat + self.params["beta"], (centred, sigma, M)

    @tunable
    def backward(self, dy: Array, cache: Cache) -> tuple[Array, Grads]:
        centred, sigma, M = cache
        x_hat = centred / sigma
        dbeta, dgamma = channel_sums(dy), channel_sums(dy * x_hat)
        if M is not None:  # each x also moves the batch's μ and σ, which takes away two terms
            dy = dy - dbeta / M - x_hat * dgamma / M
        return dy * self.params["gamma"] / sigma, {"gamma": dgamma, "beta": dbeta}

    def values_per_channel(self, x: Array) -> int | None:
        """Return M, the number of values that μ is a mean of; None if the running means apply."""
        if x.shape[-1] != len(self.params["gamma"]):
            raise InputError(f"expected {len(self.params['gamma'])} channels, not shape {x.shape}")
        M = x.size // x.shape[-1]
        # One value has no variance. Two or three may be almost equal by chance. Then 1/σ is huge,
        # and so is the gradient: such a last batch can undo a whole epoch.
        fewest = 4 if is_short_batch() else 2
        return M if is_training() and not self.frozen and fewest <= M else None

    def update_running_means(self, mean: Array, var: Array, M: int) -> None:
        """Move the running means towards the `mean` and the variance `var` of a batch of `M`."""
        if may_update_buffers():
            running_mean, running_var = self.buffers["mean"], self.buffers["var"]
            running_mean += self.momentum * (mean - running_mean)
            running_var += self.momentum * (var * (M / (M - 1)) - running_var)  # made unbiased
