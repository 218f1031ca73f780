"""Layers without parameters that change an image's shape. Images are (N, height, width, C)."""

from collections.abc import Sequence

from minicl.backend import Array, array_module
from minicl.errors import InputError, require_count
from minicl.nn.layers import Cache, Grads, Layer


class Reshape(Layer):
    """Gives each example the new `shape`. Tasks deliver flat rows, and convolutions need images."""

    def __init__(self, shape: Sequence[int]) -> None:
        self.shape = tuple(shape)

    def forward(self, x: Array) -> tuple[Array, Cache]:
        return x.reshape(len(x), *self.shape), x.shape

    def backward(self, dy: Array, shape: Cache) -> tuple[Array, Grads]:
        return dy.reshape(shape), {}


class GlobalAveragePool(Layer):
    """Takes each channel's mean over the whole image: (N, height, width, C) -> (N, C)."""

    def forward(self, x: Array) -> tuple[Array, Cache]:
        return x.mean(axis=(1, 2)), x.shape

    def backward(self, dy: Array, shape: Cache) -> tuple[Array, Grads]:
        share = dy[:, None, None, :] / (shape[1] * shape[2])  # the same for every pixel
        return array_module(dy).zeros(shape, dtype=dy.dtype) + share, {}


class _Pool(Layer):
    """Cuts the image into tiles of `size` by `size`. Rows and columns left over are dropped."""

    def __init__(self, size: int = 2) -> None:
        require_count("a tile's size", size)
        self.size = size

    def _tiles(self, x: Array) -> Array:
        """-> (N, rows of tiles, columns of tiles, C, size²)"""
        k = self.size
        if x.ndim != 4 or min(x.shape[1:3]) < k:
            raise InputError(f"tiles of {k} by {k} do not fit images of shape {x.shape}")
        n, rows, columns, channels = len(x), x.shape[1] // k, x.shape[2] // k, x.shape[3]
        tiles = x[:, : rows * k, : columns * k].reshape(n, rows, k, columns, k, channels)
        return tiles.transpose(0, 1, 3, 5, 2, 4).reshape(n, rows, columns, channels, k * k)

    def _untile(self, tiles: Array, shape: tuple[int, ...]) -> Array:
        """The reverse of `_tiles`, with zeros for what was dropped."""
        k = self.size
        n, rows, columns, channels, _ = tiles.shape
        tiles = tiles.reshape(n, rows, columns, channels, k, k).transpose(0, 1, 4, 2, 5, 3)
        x = array_module(tiles).zeros(shape, dtype=tiles.dtype)
        x[:, : rows * k, : columns * k] = tiles.reshape(n, rows * k, columns * k, channels)
        return x


class AveragePool(_Pool):
    """Shrinks an image: each tile of `size` by `size` pixels becomes its mean."""

    def forward(self, x: Array) -> tuple[Array, Cache]:
        return self._tiles(x).mean(axis=4), x.shape

    def backward(self, dy: Array, shape: Cache) -> tuple[Array, Grads]:
        shares = array_module(dy).full(self.size**2, 1 / self.size**2, dtype=dy.dtype)
        return self._untile(dy[..., None] * shares, shape), {}


class MaxPool(_Pool):
    """Shrinks an image: each tile of `size` by `size` pixels becomes its largest value.

    That pixel gets all of dy. In a tie, the first one does.
    """

    def forward(self, x: Array) -> tuple[Array, Cache]:
        tiles = self._tiles(x)
        return tiles.max(axis=4), (tiles.argmax(axis=4), x.shape)

    def backward(self, dy: Array, cache: Cache) -> tuple[Array, Grads]:
        winners, shape = cache
        onehot = winners[..., None] == array_module(dy).arange(self.size**2)
        return self._untile(dy[..., None] * onehot, shape), {}
