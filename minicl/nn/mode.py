"""What a layer can ask about the pass that it is in: is this training, and which random numbers?

    pass         started by                      dropout   batch norm uses    running statistics
    training     layer.forward(x)                on        the batch          are updated
    trial        the same, within `trial()`      on        the batch          stay as they are
    prediction   layer(x), or `predicting()`     off       running means      stay as they are

The answers hold for all layers within the one that was called, however they are nested.
"""

from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from typing import Any, NamedTuple

from minicl.backend import Array
from minicl.seeding import DeviceStream


class _Mode(NamedTuple):
    training: bool
    trial: bool
    stream: DeviceStream
    short_batch: bool = False


_OUTSIDE_ANY_RUN = _Mode(training=True, trial=False, stream=DeviceStream.of(0, "layers"))
_MODE = ContextVar("mode", default=_OUTSIDE_ANY_RUN)


def is_training() -> bool:
    """Tell whether this pass is for training. It is False in prediction."""
    return _MODE.get().training


def may_update_buffers() -> bool:
    """Tell whether this pass should change a layer's buffers, such as its running means."""
    return _MODE.get().training and not _MODE.get().trial


def is_short_batch() -> bool:
    """Tell whether this pass is on the few examples that are left at the end of an epoch."""
    return _MODE.get().short_batch


def random_like(x: Array) -> Array:
    """Draw random numbers, uniform in [0, 1), with the shape, precision and back end of `x`.

    In training they follow from the run's seed, the task and the epoch. So they are the same on
    both back ends, and after resuming.
    """
    return _MODE.get().stream.uniform_like(x)


def predicting() -> AbstractContextManager[None]:
    """Make `forward` predict, within a `with` block. Use it for the gradient of a prediction."""
    return Temporarily(_MODE, _Mode(False, False, _MODE.get().stream))


def trial() -> AbstractContextManager[None]:
    """Make `forward` work as in training, within a `with` block, but without any lasting effect.

    No running statistics move, and two trials in a row get the same random numbers.
    """
    mode = _MODE.get()
    return Temporarily(_MODE, mode._replace(trial=True, stream=mode.stream.branch()))


def short_batch(short: bool) -> AbstractContextManager[None]:
    """Make `is_short_batch` answer `short`, within a `with` block."""
    return Temporarily(_MODE, _MODE.get()._replace(short_batch=True)) if short else nullcontext()


def seeded(seed: int, *index: int) -> AbstractContextManager[None]:
    """Make `random_like` draw from the stream of `seed` and `index`, within a `with` block."""
    return Temporarily(_MODE, _MODE.get()._replace(stream=DeviceStream.of(seed, "layers", *index)))


class Temporarily:
    """Gives `variable` a `value` for the time of a `with` block, and in this thread only."""

    def __init__(self, variable: ContextVar[Any], value: Any) -> None:
        self._variable, self._value = variable, value

    def __enter__(self) -> None:
        self._token = self._variable.set(self._value)

    def __exit__(self, *_: object) -> None:
        self._variable.reset(self._token)
