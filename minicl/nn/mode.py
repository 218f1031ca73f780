"""What a layer can ask about the pass that it is in: is this training, and which random numbers?

    pass         started by                      dropout   batch norm uses    running statistics
    training     layer.forward(x)                on        the batch          are updated
    trial        the same, within `trial()`      on        the batch          stay as they are
    prediction   layer(x), or `predicting()`     off       running means      stay as they are

The answers hold for all layers within the one that was called, however they are nested.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

from minicl.backend import Array
from minicl.seeding import DeviceStream

T = TypeVar("T")

_PREDICTING = ContextVar("predicting", default=False)
_TRIAL = ContextVar("trial", default=False)
_STREAM = ContextVar("stream", default=DeviceStream.of(0, "layers, outside any run"))  # noqa: B039


def is_training() -> bool:
    """Whether this pass is for training. It is False in prediction."""
    return not _PREDICTING.get()


def may_update_buffers() -> bool:
    """Whether this pass should leave its mark on a layer, as on batch norm's running means."""
    return is_training() and not _TRIAL.get()


def random_like(x: Array) -> Array:
    """Random numbers, uniform in [0, 1), with the shape, precision and back end of `x`.

    In training they follow from the run's seed, the task and the epoch. So they are the same on
    both back ends, and after resuming.
    """
    return _STREAM.get().uniform_like(x)


def predicting() -> AbstractContextManager[None]:
    """Within this, `forward` predicts. Use it when you need a backward pass of the prediction."""
    return temporarily(_PREDICTING, True)


@contextmanager
def trial() -> Iterator[None]:
    """Within this, `forward` works as in training, but has no effect on anything that follows.

    No running statistics move, and two trials in a row get the same random numbers.
    """
    with temporarily(_TRIAL, True), temporarily(_STREAM, _STREAM.get().branch()):
        yield


def seeded(seed: int, *index: int) -> AbstractContextManager[None]:
    """Within this, `random_like` draws from the stream of `seed` and `index`, such as a task."""
    return temporarily(_STREAM, DeviceStream.of(seed, "layers", *index))


@contextmanager
def temporarily(variable: ContextVar[T], value: T) -> Iterator[None]:
    """Give `variable` a value, in this thread only, and put the old one back afterwards."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
