"""Sharing work out among a CPU's cores.

NumPy does elementwise work on one core. But it lets go of Python's lock meanwhile, so threads help.
Each thread takes its own part of an array, in pieces that stay in its core's cache. BLAS is held
to one thread meanwhile, as the cores are taken.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
from threadpoolctl import threadpool_limits

from minicl.backend import Array, array_module
from minicl.machine import usable_threads

PIECE = 100_000  # elements. On smaller pieces, threads would queue for Python's lock.

# Is given some work and a list of pieces. Calls work(some pieces) until all are done, and returns
# the result of each call.
Share: TypeAlias = Callable[[Callable[[list[slice]], Any], list[slice]], list[Any]]


def alone(work: Callable[[list[slice]], Any], pieces: list[slice]) -> list[Any]:
    """The `Share` that does all the work itself."""
    return [work(pieces)]


@contextmanager
def among_threads(most: int) -> Iterator[Share]:
    """Give a `with` block a `Share` with at `most` so many threads.

    It takes over the cores that BLAS was allowed, so a sweep's workers do not get in the way.
    """
    threads = min(usable_threads(), most)
    # An overflow shows in the loss, as in the training loop. Each thread has to be told so.
    pool = ThreadPoolExecutor(threads, initializer=np.seterr, initargs=("ignore",))

    def share(work: Callable[[list[slice]], Any], pieces: list[slice]) -> list[Any]:
        own, *others = (pieces[part] for part in _parts(len(pieces), threads))
        futures = [pool.submit(work, some) for some in others]
        return [work(own), *(future.result() for future in futures)]

    with threadpool_limits(1, "blas"), pool:
        yield share


def row_pieces(array: Array, size: int = PIECE) -> list[slice]:
    """Cut the rows of `array` into pieces of about `size` elements. A GPU is best given all."""
    return _parts(len(array), round(array.size / size) if array_module(array) is np else 1)


def _parts(length: int, count: int) -> list[slice]:
    count = max(1, min(count, length))
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]


def each_piece(share: Share, work: Callable[[slice], Any], pieces: list[slice]) -> list[Any]:
    """Call `work` on each of the `pieces`, and return the results in their order."""
    results = share(lambda some: [work(rows) for rows in some], pieces)
    return [result for some in results for result in some]
