"""Convolution with less copying than the textbook form in `nn` does.

Patches are k·k times as large as their images. So a CPU takes a few images at a time, whose patches
stay in its cache, and the backward pass makes one set of patches serve both gradients.
"""

import math

import numpy as np

from minicl.backend import Array, array_module
from minicl.nn import Cache, Conv2d, Grads

CACHE_SIZE = 200_000  # numbers: as many patches as this are still in a CPU's cache when needed
SMALL_PRODUCT = 10**6  # multiplications. Up to here, OpenBLAS can do without copying the matrices.


def forward(layer: Conv2d, x: Array) -> tuple[Array, Cache]:
    """`Conv2d.forward`, with each product written straight into its part of y."""
    xp, W, p = array_module(x), layer.params["W"], layer.padding
    y = xp.empty(layer.output_shape(x), dtype=np.result_type(x.dtype, W.dtype))
    filters, k = W.shape[:2]
    size, matrix = (x.shape[1] + 2 * p, x.shape[2] + 2 * p), W.reshape(filters, -1).T
    matrix = matrix.copy() if xp is np else matrix  # in row order, which a small product prefers
    windows = _windows(_on_canvas(x, size, offset=p), k, layer.stride)
    for few in _groups(windows, filters):
        rows = windows[few].reshape(-1, len(matrix))
        xp.matmul(rows, matrix, out=y[few].reshape(-1, filters))  # (pixels of y, O)
    if "b" in layer.params:
        y += layer.params["b"]
    return y, x


def backward(layer: Conv2d, dy: Array, x: Cache) -> tuple[Array, Grads]:
    """`Conv2d.backward`, from the patches of dy rather than those of x.

    A pixel of x touched up to k·k pixels of y. Spread dy out by the stride, and those are a patch
    of it, in which they meet the filter turned by 180°. So with P for the patches and V for the
    turned filters, dx = P V and dV = Pᵀ x.
    """
    xp, W = array_module(x), layer.params["W"]
    filters, k, _, channels = W.shape
    V = W[:, ::-1, ::-1].transpose(1, 2, 0, 3).reshape(-1, channels)  # (k·k·O, C)
    size = x.shape[1] + k - 1, x.shape[2] + k - 1
    dx, dV = xp.empty(x.shape, dtype=dy.dtype), xp.zeros(V.shape, dtype=dy.dtype)
    windows = _windows(_on_canvas(dy, size, k - 1 - layer.padding, layer.stride), k)
    for few in _groups(windows, channels):
        P = windows[few].reshape(-1, len(V))
        xp.matmul(P, V, out=dx[few].reshape(-1, channels))  # (pixels of x, C)
        dV += P.T @ x[few].reshape(-1, channels)
    grads = {"W": dV.reshape(k, k, filters, channels).transpose(2, 0, 1, 3)[:, ::-1, ::-1]}
    if "b" in layer.params:
        grads["b"] = channel_sums(dy)
    return dx, grads


def patches(images: Array, k: int, stride: int = 1) -> Array:
    """`nn.convolution.patches` in one copy: the windows overlap in memory until the reshape."""
    return _windows(images, k, stride).reshape(-1, k * k * images.shape[3])


def _windows(images: Array, k: int, stride: int = 1) -> Array:
    """Every patch, without a copy. (N, height, width, C) -> (N, rows, columns, k, k, C)

    `sliding_window_view` would make the same windows, but in CuPy it waits for the GPU.
    """
    n, height, width, channels = images.shape
    image, down, across, channel = images.strides
    return array_module(images).lib.stride_tricks.as_strided(
        images,
        (n, (height - k) // stride + 1, (width - k) // stride + 1, k, k, channels),
        (image, stride * down, stride * across, down, across, channel),
    )


def channel_sums(x: Array) -> Array:
    """`nn.convolution.channel_sums`, with the examples added up first, by a product with ones.

    One sum over all leading axes keeps only C of a GPU's threads busy, and is slow on a CPU too.
    """
    over_examples = array_module(x).ones(len(x), dtype=x.dtype) @ x.reshape(len(x), -1)
    return over_examples.reshape(-1, x.shape[-1]).sum(axis=0)


def _on_canvas(images: Array, size: tuple[int, int], offset: int, spacing: int = 1) -> Array:
    """Zeros of the given height and width, with pixel (i, j) at offset + spacing · (i, j)."""
    n, height, width, channels = images.shape
    canvas = array_module(images).zeros((n, *size, channels), dtype=images.dtype)
    canvas[:, offset::spacing, offset::spacing][:, :height, :width] = images
    return canvas


def _groups(windows: Array, outputs: int) -> list[slice]:
    """A few images at a time for a CPU. A GPU is best given the whole batch."""
    size = math.prod(windows.shape[1:])  # of one image's patches
    few = math.ceil(CACHE_SIZE / size)
    few = min(few, SMALL_PRODUCT // (size * outputs) or few)
    step = few if array_module(windows) is np else len(windows)
    return [slice(start, start + step) for start in range(0, len(windows), step)]
