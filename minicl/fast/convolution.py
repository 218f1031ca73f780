"""Convolution with less copying than the textbook form in `nn` does.

Patches are k·k times as large as their images. So a CPU takes a few images at a time, whose patches
stay in its cache, and the backward pass makes one set of patches serve both gradients.
"""

import math
from collections.abc import Iterator
from functools import reduce
from operator import add

import numpy as np

from minicl.backend import Array, array_module
from minicl.fast.threads import Share, alone
from minicl.nn import Cache, Conv2d, Grads
from minicl.nn.tuning import textbook

CACHE_SIZE = 300_000  # numbers: as many patches as this are still in a CPU's cache when needed
SMALL_PRODUCT = 10**6  # multiplications. Up to here, OpenBLAS can do without copying the matrices.
FEWEST_ROWS = 64  # in such a product


def forward(layer: Conv2d, x: Array, share: Share = alone) -> tuple[Array, Cache]:
    """`Conv2d.forward`, with each product written straight into its part of y."""
    xp, W, p = array_module(x), layer.params["W"], layer.padding
    y = xp.empty(layer.output_shape(x), dtype=np.result_type(x.dtype, W.dtype))
    filters, k = W.shape[:2]
    size, matrix = (x.shape[1] + 2 * p, x.shape[2] + 2 * p), W.reshape(filters, -1).T
    matrix = matrix.copy() if xp is np else matrix  # in row order, which a small product prefers
    rows = _rows_a_product(y, matrix)

    def work(groups: list[slice]) -> None:
        for few, P in _patches_of(x, groups, size, p, k, layer.stride):
            own = y[few].reshape(*rows, filters)
            xp.matmul(P.reshape(*rows, len(matrix)), matrix, out=own)
            if "b" in layer.params:
                own += layer.params["b"]

    share(work, _groups(y, len(matrix)))
    return y, x


def backward(layer: Conv2d, dy: Array, x: Cache, share: Share = alone) -> tuple[Array, Grads]:
    """`Conv2d.backward`, from the patches of dy rather than those of x.

    A pixel of x touched up to k·k pixels of y. At a stride of 1 those are a patch of dy, in which
    they meet the filter turned by 180°. So with P for the patches and V for the turned filters,
    dx = P V and dV = Pᵀ x.
    """
    if layer.stride > 1:
        return _strided_backward(layer, dy, x, share)
    xp, W = array_module(x), layer.params["W"]
    filters, k, _, channels = W.shape
    V = W[:, ::-1, ::-1].transpose(1, 2, 0, 3).reshape(-1, channels)  # (k·k·O, C)
    size, offset = (x.shape[1] + k - 1, x.shape[2] + k - 1), k - 1 - layer.padding
    dx, rows = xp.empty(x.shape, dtype=dy.dtype), _rows_a_product(x, V)

    def work(groups: list[slice]) -> Array:
        dV = xp.zeros(V.shape, dtype=dy.dtype)
        for few, P in _patches_of(dy, groups, size, offset, k):
            P = P.reshape(*rows, len(V))
            xp.matmul(P, V, out=dx[few].reshape(*rows, channels))
            products = P.swapaxes(-1, -2) @ x[few].reshape(*rows, channels)
            dV += products if products.ndim == 2 else products.sum(axis=0)
        return dV

    dV = reduce(add, share(work, _groups(x, len(V))))
    grads = {"W": dV.reshape(k, k, filters, channels).transpose(2, 0, 1, 3)[:, ::-1, ::-1]}
    if "b" in layer.params:
        grads["b"] = channel_sums(dy)
    return dx, grads


def _strided_backward(layer: Conv2d, dy: Array, x: Array, share: Share) -> tuple[Array, Grads]:
    """The textbook form, on a few images at a time."""
    dx = array_module(x).empty(x.shape, dtype=dy.dtype)

    def work(groups: list[slice]) -> Grads:
        total: Grads = {}
        for few in groups:
            dx[few], grads = textbook(Conv2d.backward)(layer, dy[few], x[few])
            total = {name: total.get(name, 0) + grad for name, grad in grads.items()}
        return total

    totals = share(work, _groups(dy, layer.params["W"][0].size))
    return dx, {name: reduce(add, [each[name] for each in totals]) for name in layer.params}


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


def _patches_of(
    images: Array, groups: list[slice], size: tuple[int, int], offset: int, k: int, stride: int = 1
) -> Iterator[tuple[slice, Array]]:
    """Yield each of the `groups` of `images`, and the windows on a canvas that holds that group.

    The canvas is zeros of the given `size`. An image starts at the row and column `offset`.
    """
    n, height, width, channels = images[groups[0]].shape
    canvas = array_module(images).zeros((n, *size, channels), images.dtype)
    inside = canvas[:, offset : offset + height, offset : offset + width]
    windows = _windows(canvas, k, stride)
    for few in groups:
        count = len(images[few])
        inside[:count] = images[few]
        yield few, windows[:count]


def _groups(images: Array, patch: int) -> list[slice]:
    """A few `images` at a time for a CPU, if each pixel has a `patch` of so many numbers.

    A GPU is best given the whole batch.
    """
    few = math.ceil(CACHE_SIZE / (math.prod(images.shape[1:3]) * patch))
    step = few if array_module(images) is np else len(images)
    return [slice(start, start + step) for start in range(0, len(images), step)]


def _rows_a_product(images: Array, matrix: Array) -> tuple[int, ...]:
    """How to stack the pixels of `images` for products with `matrix`: small ones, or else one."""
    height, width = images.shape[1:3]
    for lines in range(height, 0, -1) if array_module(images) is np else ():
        if height % lines == 0 and FEWEST_ROWS <= lines * width <= SMALL_PRODUCT / matrix.size:
            return -1, lines * width
    return (-1,)
