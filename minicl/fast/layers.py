"""Putting the tuned convolution and batch norm in the place of the textbook ones."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial

from minicl.fast import batchnorm, convolution
from minicl.fast.guard import layer_edits, tell_once
from minicl.fast.threads import among_threads
from minicl.nn import BatchNorm, Conv2d, Layer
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
    """Within this, each tuned layer shares its batch out among the cores that BLAS had.

    Left alone, NumPy copies the patches on one core, and BLAS then has the others fetch them from
    that core's cache. Here each core copies and multiplies the patches of its own images.
    """
    with among_threads(MOST_THREADS) as share:
        passes = [name for name in tuned_now() if name.endswith((".forward", ".backward"))]
        shared_out = {name: partial(tuned_now()[name], share=share) for name in passes}
        with tuned({**tuned_now(), **shared_out}):
            yield
