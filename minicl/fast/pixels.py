"""The first layer's weights with a row for each pixel, so that blank pixels can be left out.

A pixel that is 0 in every image of a block adds nothing to X Wᵀ, and its weights get no gradient.
In a block of 256 digits, that is about a third of the pixels. So before each block, rows of Wᵀ
swap places until those of the pixels in use come first. The products then take only that part:

    pixel   7 2 9 4 | 0 5      pixel 9 is blank in the next block, and pixel 5 is not
            7 2 5 4 | 0 9      so only those two rows move

Nothing is approximated. The bias is in row 0, as the weight of one more pixel, which is always 1.
"""

import numpy as np

from minicl.backend import Array, array_module
from minicl.fast.step import Weights

NARROWEST = 192  # units. In a narrower layer, looking for blank pixels costs more than it saves.
MOST_USED = 0.85  # and so it does if more than this share of the pixels is in use
TILE = 64  # units. Transposing so few at a time keeps them in the cache.


class PixelRows:
    """Within a `with` block, this holds [b W]ᵀ of each of the `layers`. Then it puts them back.

    `sample` is the first block of inputs. No later one may be longer.
    """

    def __init__(self, layers: list[Weights], sample: Array) -> None:
        xp, (width, inputs) = array_module(sample), layers[0].W.shape
        count = (inputs + 4) // 4 * 4  # BLAS prefers a multiple of 4; the extra pixels are 0
        self.all = self.in_use = xp.zeros((len(layers), count, width), sample.dtype)
        self.outputs = xp.empty((len(sample), width), sample.dtype)  # room for a block's X Wᵀ
        self._layers, self._weights = layers, self.all[:, 1 : 1 + inputs]  # without the bias
        self._pixels = np.arange(inputs)  # the pixel of each of those rows
        self._X = xp.zeros((len(sample), count), sample.dtype)
        # A GPU would have to stop and tell the host which pixels are blank.
        self._skips = xp is np and width >= NARROWEST and _used(sample).mean() <= MOST_USED
        tile = TILE if xp is np else width
        self._tiles = [slice(i, i + tile) for i in range(0, width, tile)]

    def __enter__(self) -> "PixelRows":
        for i, (W, b) in enumerate(self._layers):
            for units in self._tiles:
                self._weights[i, :, units] = W[units].T
            if b is not None:
                self.all[i, 0] = b
        return self

    def __exit__(self, *_: object) -> None:
        """This runs after Ctrl-C too, or the layer would be an epoch behind the others."""
        rows = np.argsort(self._pixels) if self._skips else slice(None)
        for i, (W, b) in enumerate(self._layers):
            for units in self._tiles:
                W[units] = self._weights[i, rows, units].T
            if b is not None:
                b[...] = self.all[i, 0]

    def arrange(self, block: Array) -> Array:
        """Choose the rows `in_use` for a `block` of inputs. Return it with a column for each."""
        if self._skips:
            count = self._bring_forward(_used(block)[self._pixels])
            self.in_use = self.all[:, : 1 + count]
            # Column 0 is only a place for the ones. "wrap" saves checking each index.
            X = block.take(np.append(0, self._pixels[:count]), axis=1, mode="wrap")
        else:
            X = self._X[: len(block)]
            X[:, 1 : 1 + block.shape[1]] = block
        X[:, 0] = self._layers[0].b is not None
        return X

    def _bring_forward(self, used: Array) -> int:
        """Swap rows until those that are `used` come first. Returns how many those are."""
        count = int(np.count_nonzero(used))
        leaving, coming = np.flatnonzero(~used[:count]), count + np.flatnonzero(used[count:])
        here, there = np.append(leaving, coming), np.append(coming, leaving)
        self._weights[:, here], self._pixels[here] = self._weights[:, there], self._pixels[there]
        return count


def _used(X: Array) -> Array:
    return (X != 0).any(axis=0)
