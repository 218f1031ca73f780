"""Putting the tuned convolution and batch norm in the place of the textbook ones."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from minicl.backend import Array
from minicl.fast import batchnorm, convolution
from minicl.fast.guard import layer_edits, tell_once
from minicl.machine import usable_threads
from minicl.nn import BatchNorm, Cache, Conv2d, Grads, Layer
from minicl.nn.tuning import Replacements, tuned, tuned_now

MOST_THREADS = 8  # more would queue for Python's lock
TUNED: dict[type[Layer], Replacements] = {
    Conv2d: {
        "Conv2d.forward": convolution.forward,
        "Conv2d.backward": convolution.backward,
        "patches": convolution.patches,
    },
    BatchNorm: {"BatchNorm.forward": batchnorm.forward, "BatchNorm.backward": batchnorm.backward},
}


def tuned_layers(network: Layer) -> AbstractContextManager[None]:
    """Within this, convolution and batch norm take their tuned forms, unless you changed them.

    If `network` has a layer whose code you have changed, you are told so once.
    """
    replacements: Replacements = {}
    for kind, functions in TUNED.items():
        edits = layer_edits(kind)
        if not edits:
            replacements = {**replacements, **functions}
        if has_layer(network, kind):
            tell_once(kind.__name__, edits)
    return tuned(replacements)


def is_tuned(network: Layer, kind: type[Layer]) -> bool:
    """Tell whether `network` has a layer of this `kind`, which now takes its tuned form."""
    return f"{kind.__name__}.forward" in tuned_now() and has_layer(network, kind)


def has_layer(network: Layer, kind: type[Layer]) -> bool:
    return any(isinstance(layer, kind) for _, layer in network.walk())


@contextmanager
def threaded_convolutions() -> Iterator[None]:
    """Within this, each convolution shares its batch out among the cores that BLAS had.

    Left alone, NumPy copies the patches on one core, and BLAS then has the others fetch them from
    that core's cache. Here each core copies and multiplies the patches of its own images.
    """
    threads = min(usable_threads(), MOST_THREADS)
    # An overflow shows in the loss, as in the training loop; each thread has to be told so.
    pool = ThreadPoolExecutor(threads, initializer=np.seterr, initargs=("ignore",))

    def shares(batch: Array) -> list[Array]:
        return np.array_split(batch, min(threads, len(batch)))

    def forward(layer: Conv2d, x: Array) -> tuple[Array, Cache]:
        parts = pool.map(partial(convolution.forward, layer), shares(x))
        return np.concatenate([y for y, _ in parts]), x

    def backward(layer: Conv2d, dy: Array, x: Cache) -> tuple[Array, Grads]:
        parts = pool.map(partial(convolution.backward, layer), shares(dy), shares(x))
        dxs, grads = zip(*parts, strict=True)
        total = {name: np.sum([part[name] for part in grads], axis=0) for name in layer.params}
        return np.concatenate(dxs), total

    shared_out: Replacements = {
        **tuned_now(),
        "Conv2d.forward": forward,
        "Conv2d.backward": backward,
    }
    with threadpool_limits(1, "blas"), pool, tuned(shared_out if threads > 1 else tuned_now()):
        yield
