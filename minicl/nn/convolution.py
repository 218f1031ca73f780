"""Convolution, as a Linear layer applied to every small patch of an image.

Images are (N, height, width, C), with the C channels last, so that each row of a patch is one
run of memory. A layer has O filters of k by k pixels.
"""

from __future__ import annotations

import math

import numpy as np

from minicl.backend import Array, array_module
from minicl.errors import InputError, require, require_count
from minicl.nn.layers import Cache, Grads, Layer, Linear

CACHE_SIZE = 200_000  # numbers: as many patches as this are still in a CPU's cache when needed


class Conv2d(Layer):
    """y[n, i, j, o] = Σ W[o, a, b, c] · x[n, stride·i + a - padding, stride·j + b - padding, c]

    W is (O, k, k, C), and x counts as 0 outside the image. There is a bias only if `b` is given.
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
    ) -> Conv2d:
        """Drawn as a Linear layer on a patch is. The default padding centres it on its pixel."""
        require_count("a filter's size", size)
        dense = Linear.random(size * size * channels, filters, rng, bias).params
        W = dense["W"].reshape(filters, size, size, channels)
        return cls(W, dense.get("b"), stride, size // 2 if padding is None else padding)

    def forward(self, x: Array) -> tuple[Array, Cache]:
        xp, W, p = array_module(x), self.params["W"], self.padding
        filters, k, _, channels = W.shape
        if x.ndim != 4 or x.shape[3] != channels or min(x.shape[1:3]) + 2 * p < k:
            raise InputError(f"filters of shape {W.shape[1:]} do not fit images of shape {x.shape}")
        size = x.shape[1] + 2 * p, x.shape[2] + 2 * p
        height, width = ((side - k) // self.stride + 1 for side in size)
        y = xp.empty((len(x), height, width, filters), dtype=np.result_type(x.dtype, W.dtype))
        matrix = W.reshape(filters, -1).T  # (k·k·C, O)
        for few in _groups(x, k):
            rows = patches(on_canvas(x[few], size, offset=p), k, self.stride)
            xp.matmul(rows, matrix, out=y[few].reshape(-1, filters))  # (pixels of y, O)
        if "b" in self.params:
            y += self.params["b"]
        return y, x

    def backward(self, dy: Array, x: Cache) -> tuple[Array, Grads]:
        """A pixel of x touched up to k·k pixels of y. Spread dy out by the stride, and those are
        a patch of it, in which they meet the filter turned by 180°. So with P for the patches and
        V for the turned filters, dx = P V and dV = Pᵀ x: one set of patches gives both."""
        xp, W = array_module(x), self.params["W"]
        filters, k, _, channels = W.shape
        V = W[:, ::-1, ::-1].transpose(1, 2, 0, 3).reshape(-1, channels)  # (k·k·O, C)
        size = x.shape[1] + k - 1, x.shape[2] + k - 1
        dx, dV = xp.empty(x.shape, dtype=dy.dtype), xp.zeros(V.shape, dtype=dy.dtype)
        for few in _groups(dy, k):
            P = patches(on_canvas(dy[few], size, k - 1 - self.padding, self.stride), k)
            xp.matmul(P, V, out=dx[few].reshape(-1, channels))  # (pixels of x, C)
            dV += P.T @ x[few].reshape(-1, channels)
        grads = {"W": dV.reshape(k, k, filters, channels).transpose(2, 0, 1, 3)[:, ::-1, ::-1]}
        if "b" in self.params:
            grads["b"] = channel_sums(dy)
        return dx, grads


def patches(images: Array, k: int, stride: int = 1) -> Array:
    """Every k by k patch as a row, which is known as im2col. -> (patches, k·k·C)

    The windows overlap in memory, and only the reshape copies them. `sliding_window_view` would
    make the same windows, but in CuPy it waits for the GPU on every call.
    """
    n, height, width, channels = images.shape
    image, down, across, channel = images.strides
    windows: Array = array_module(images).lib.stride_tricks.as_strided(
        images,
        (n, (height - k) // stride + 1, (width - k) // stride + 1, k, k, channels),
        (image, stride * down, stride * across, down, across, channel),
    )
    return windows.reshape(-1, k * k * channels)


def on_canvas(images: Array, size: tuple[int, int], offset: int, spacing: int = 1) -> Array:
    """Zeros of the given height and width, with pixel (i, j) at offset + spacing · (i, j)."""
    n, height, width, channels = images.shape
    canvas: Array = array_module(images).zeros((n, *size, channels), dtype=images.dtype)
    canvas[:, offset::spacing, offset::spacing][:, :height, :width] = images
    return canvas


def channel_sums(x: Array) -> Array:
    """The sum over everything but the last axis. (N, ..., C) -> (C,)

    A product with ones adds up the examples first. `x.sum` over the leading axes would keep only
    C of a GPU's threads busy, and is slow on a CPU too.
    """
    over_examples = array_module(x).ones(len(x), dtype=x.dtype) @ x.reshape(len(x), -1)
    sums: Array = over_examples.reshape(-1, x.shape[-1]).sum(axis=0)
    return sums


def _groups(images: Array, k: int) -> list[slice]:
    """Patches are k·k times as large as their images. A CPU takes a few images at a time, and
    so keeps them in its cache; a GPU is best given the whole batch."""
    few = math.ceil(CACHE_SIZE / (k * k * math.prod(images.shape[1:])))
    step = few if array_module(images) is np else len(images)
    return [slice(start, start + step) for start in range(0, len(images), step)]
