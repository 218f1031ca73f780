"""Adam's operations on a CPU, shared out among threads by rows of the weight matrix.

Half of an Adam step is elementwise, and NumPy does that on one core. But it lets go of Python's
lock meanwhile, so threads help. Each takes a piece of W small enough to stay in its cache, from
the gradient's product to the last subtraction. BLAS is held to one thread, as the cores are taken.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
from numpy.typing import DTypeLike
from threadpoolctl import threadpool_limits

from minicl.backend import Array
from minicl.fast.cpu import CpuOps
from minicl.fast.step import AdamStep, Weights
from minicl.machine import usable_threads

PIECE = 100_000  # elements. Smaller pieces would have the threads queue for Python's lock.
MOST_THREADS = 4  # and so would more threads


class ThreadedOps(CpuOps):
    def __init__(self, dtype: DTypeLike, pool: ThreadPoolExecutor, threads: int) -> None:
        super().__init__(dtype)
        self._pool, self._threads = pool, threads

    def _by_rows(self, work: Callable[[slice], object], matrix: Array) -> None:
        """Call `work` on slices that cover the rows of `matrix`. Each thread keeps its rows."""
        rows, pieces = len(matrix), max(1, round(matrix.size / PIECE))
        threads = min(self._threads, pieces)

        def share(thread: int) -> None:
            with np.errstate(all="ignore"):  # as in the training loop; each thread has its own
                for i in range(pieces * thread // threads, pieces * (thread + 1) // threads):
                    work(slice(rows * i // pieces, rows * (i + 1) // pieces))

        others = [self._pool.submit(share, thread) for thread in range(1, threads)]
        share(0)
        for other in others:
            other.result()

    def gemm(self, a: Array, b: Array, out: Array, scale: float = 1, keep: float = 0) -> None:
        if b.size < 2 * PIECE or (scale, keep) != (1, 0):
            super().gemm(a, b, out, scale, keep)
            return

        def multiply(rows: slice) -> None:  # with `@`, since SciPy's BLAS keeps Python's lock
            out[:, rows] = (b.T[rows] @ a.T).T

        self._by_rows(multiply, b.T)

    def adam(
        self, dy: Array, x: Array, layer: Weights, m: Weights, v: Weights, step: AdamStep
    ) -> None:
        def update(rows: slice) -> None:
            _update(layer.W[rows], dy.T[rows] @ x, m.W[rows], v.W[rows], step)

        self._by_rows(update, layer.W)
        if layer.b is not None and m.b is not None and v.b is not None:
            _update(layer.b, dy.sum(axis=0), m.b, v.b, step)


def _update(p: Array, g: Array, m: Array, v: Array, step: AdamStep) -> None:
    """`AdamStep`'s formula, with g's memory as the only scratch space."""
    m *= step.beta1
    m += g
    v *= step.beta2
    v += np.square(g, out=g)
    np.sqrt(v, out=g)
    g += step.eps
    np.divide(m, g, out=g)
    g *= step.rate
    p -= g


@contextmanager
def threaded_ops(dtype: DTypeLike) -> Iterator[ThreadedOps]:
    """Takes over the cores that BLAS was allowed, so a sweep's workers are not oversubscribed."""
    threads = min(usable_threads(), MOST_THREADS)
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
        yield ThreadedOps(dtype, pool, threads)
