"""Convolution, as a Linear layer applied to every small patch of an image.

Images are (N, height, width, C), with the C channels last. A layer has O filters of k by k pixels.

    x (N, height, width, C) -> patches P (pixels of y, k·k·C) -> y = P Wᵀ + b (pixels of y, O)
"""

from __future__ import annotations

import math

import numpy as np

from minicl.backend import Array, array_module
from minicl.errors import InputError, require, require_choice, require_count
from minicl.nn.layers import Cache, Grads, Layer, Linear
from minicl.nn.tuning import tunable

INITS = ("uniform", "he")


class Conv2d(Layer):
    """A convolutional layer: it slides the filters `W`, of shape (O, k, k, C), over each image.

    The filters move `stride` pixels at a time, and the image first gets a border of `padding`
    zeros. The bias `b` is (O,), or None.
    """

    def __init__(self, W: Array, b: Array | None = None, stride: int = 1, padding: int = 0) -> None:
        square = W.ndim == 4 and W.shape[1] == W.shape[2]
        require(square, f"Conv2d needs W of shape (filters, k, k, channels), not {W.shape}")
        require(b is None or b.shape == W.shape[:1], "Conv2d needs b of shape (filters,)")
        require_count("stride", stride)
        require_count("padding", padding, least=0, most=W.shape[1] - 1)
        self.params = {"W": W} if b is None else {"W": W, "b": b}
        self.stride, self.padding = stride, padding

    @classmethod
    def random(
        cls,
        channels: int,
        filters: int,
        rng: np.random.Generator,
        size: int = 3,
        stride: int = 1,
        padding: int | None = None,
        bias: bool = False,
        init: str = "uniform",
    ) -> Conv2d:
        """Make a layer whose weights are drawn from `rng`.

        It takes images with `channels` channels, and has `filters` filters of `size` by `size`
        pixels. The default `padding` keeps the image's size at a `stride` of 1.

        With the `init` "uniform", the weights are drawn as `Linear.random` draws them. With "he"
        they are normal, with variance 2 / (size² · filters) (He et al., 2015).
        """
        require_choice("init", init, INITS)
        require_count("a filter's size", size)
        dense = Linear.random(size * size * channels, filters, rng, bias).params
        W = dense["W"].reshape(filters, size, size, channels)
        if init == "he":
            W[...] = rng.normal(0, math.sqrt(2 / (size * size * filters)), W.shape)
        return cls(W, dense.get("b"), stride, size // 2 if padding is None else padding)

    @tunable
    def forward(self, x: Array) -> tuple[Array, Cache]:
        W, shape = self.params["W"], self.output_shape(x)
        P = patches(padded(x, self.padding), W.shape[1], self.stride)
        y = P @ W.reshape(len(W), -1).T  # (pixels, k·k·C) @ (k·k·C, O)
        if "b" in self.params:
            y += self.params["b"]
        return y.reshape(shape), x  # P is k·k times as large as x, so backward makes it again

    @tunable
    def backward(self, dy: Array, x: Cache) -> tuple[Array, Grads]:
        W, p = self.params["W"], self.padding
        images, k = padded(x, p), W.shape[1]
        P, dy = patches(images, k, self.stride), dy.reshape(-1, len(W))

        # As in Linear.backward, with each patch as one example:
        dP = dy @ W.reshape(len(W), -1)  # (pixels, O) @ (O, k·k·C)
        grads = {"W": (dy.T @ P).reshape(W.shape)}
        if "b" in self.params:
            grads["b"] = channel_sums(dy)

        dimages = add_patches(dP, images.shape, k, self.stride)
        return dimages[:, p : p + x.shape[1], p : p + x.shape[2]], grads  # without the border

    def output_shape(self, x: Array) -> tuple[int, int, int, int]:
        """Return the shape of y for the images `x`. Refuses images that the filters do not fit."""
        W, p = self.params["W"], self.padding
        filters, k, _, channels = W.shape
        if x.ndim != 4 or x.shape[3] != channels or min(x.shape[1:3]) + 2 * p < k:
            raise InputError(f"filters of shape {W.shape[1:]} do not fit images of shape {x.shape}")
        height, width = (places(side + 2 * p, k, self.stride) for side in x.shape[1:3])
        return len(x), height, width, filters


def places(side: int, k: int, stride: int) -> int:
    """Count the places that a filter of `k` pixels takes along `side` pixels."""
    return (side - k) // stride + 1


def padded(images: Array, p: int) -> Array:
    """Put a border of `p` zeros around each of the `images`."""
    n, height, width, channels = images.shape
    canvas = array_module(images).zeros((n, height + 2 * p, width + 2 * p, channels), images.dtype)
    canvas[:, p : p + height, p : p + width] = images
    return canvas


@tunable
def patches(images: Array, k: int, stride: int = 1) -> Array:
    """Copy every `k` by `k` patch of the `images` into a row. This is known as im2col."""
    n, height, width, channels = images.shape
    rows, columns = places(height, k, stride), places(width, k, stride)
    P = array_module(images).zeros((n, rows, columns, k, k, channels), images.dtype)
    for a, b in np.ndindex(k, k):  # pixel (a, b) of every patch at once
        P[:, :, :, a, b] = images[:, a::stride, b::stride][:, :rows, :columns]
    return P.reshape(-1, k * k * channels)


def add_patches(dP: Array, shape: tuple[int, ...], k: int, stride: int) -> Array:
    """The backward pass of `patches`: a pixel's gradient is the sum over the patches with it."""
    n, height, width, channels = shape
    rows, columns = places(height, k, stride), places(width, k, stride)
    dP = dP.reshape(n, rows, columns, k, k, channels)
    dimages = array_module(dP).zeros(shape, dP.dtype)
    for a, b in np.ndindex(k, k):
        dimages[:, a::stride, b::stride][:, :rows, :columns] += dP[:, :, :, a, b]
    return dimages


@tunable
def channel_sums(x: Array) -> Array:
    """Add up `x` over its examples and pixels. (N, ..., C) -> (C,)"""
    return x.reshape(-1, x.shape[-1]).sum(axis=0)
