"""Convolutions on a CPU, with the batch shared out among threads.

Left alone, NumPy copies the patches on one core, and BLAS then has the others fetch them from that
core's cache. Here each core copies and multiplies the patches of its own images.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
from threadpoolctl import threadpool_limits

from minicl.backend import Array
from minicl.machine import blas_threads
from minicl.nn import Conv2d, Layer
from minicl.nn.layers import Cache, Grads

MOST_THREADS = 8  # more would queue for Python's lock


class SharedOut(Layer):
    """Computes what `layer` does, provided that it treats each example on its own."""

    def __init__(self, layer: Layer, pool: ThreadPoolExecutor, threads: int) -> None:
        self.params, self._layer, self._pool, self._threads = layer.params, layer, pool, threads

    def forward(self, x: Array) -> tuple[Array, Cache]:
        parts = np.array_split(x, min(self._threads, len(x)))
        ys, caches = zip(*self._pool.map(self._layer.forward, parts), strict=True)
        return np.concatenate(ys), caches

    def backward(self, dy: Array, caches: Cache) -> tuple[Array, Grads]:
        parts = np.array_split(dy, len(caches))
        dxs, grads = zip(*self._pool.map(self._layer.backward, parts, caches), strict=True)
        total = {name: np.sum([part[name] for part in grads], axis=0) for name in self.params}
        return np.concatenate(dxs), total


@contextmanager
def threaded_convolutions(network: Layer) -> Iterator[Layer]:
    """A twin of `network` with the same parameters. It takes over the cores that BLAS had."""
    threads = min(blas_threads() or 1, MOST_THREADS)
    # An overflow shows in the loss, as in the training loop; each thread has to be told so.
    pool = ThreadPoolExecutor(threads, initializer=np.seterr, initargs=("ignore",))

    def share_out(layer: Layer) -> Layer:
        return SharedOut(layer, pool, threads) if type(layer) is Conv2d and threads > 1 else layer

    with threadpool_limits(1, "blas"), pool:
        yield network.wrap(share_out)
