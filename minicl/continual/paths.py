"""Which routine trains an epoch: `reference_epoch`, or another that computes the same thing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, TypeAlias

from minicl.backend import Array
from minicl.continual.evaluation import TEST_ON
from minicl.continual.hooks import Hook
from minicl.continual.routing import for_steps
from minicl.edits import is_patch, latest
from minicl.errors import require, require_choice, require_count, require_type
from minicl.nn import Layer, Loss, Optimizer
from minicl.nn.checks import checked_loss

if TYPE_CHECKING:
    from minicl.continual.lesson import Lesson
    from minicl.continual.loop import Trainer

# (network, optimizer, x, y, order, batch_size) -> the mean loss
EpochRoutine: TypeAlias = Callable[[Layer, Optimizer, Array, Array, Array, int], Array]

LOOP = "minicl.continual.loop"


class Path:
    """A way to compute training. This one runs the textbook code; `minicl.fast` has another."""

    def layers(self, network: Layer) -> AbstractContextManager[object]:
        """Within this, the layers of `network` compute in this path's way."""
        return nullcontext()

    def choose(
        self, network: Layer, optimizer: Optimizer, x: Array, hooks: Sequence[Hook], loss: Loss
    ) -> tuple[str, EpochRoutine]:
        """Return the path's name, and a routine for an epoch with these `hooks` and this `loss`."""
        # Only what differs from the defaults is passed, so that a simpler stand-in works too.
        more: tuple[object, ...] = (hooks,) if hooks else ()
        if loss is not latest("cross_entropy", LOOP):
            more = (hooks, checked_loss(loss))
        return "reference", lambda *arguments: current_reference()(*arguments, *more)


class CustomPath(Path):
    """A routine of your own. It knows nothing of hooks or losses, so those take the reference."""

    def __init__(self, routine: EpochRoutine) -> None:
        self.routine = routine

    def choose(
        self, network: Layer, optimizer: Optimizer, x: Array, hooks: Sequence[Hook], loss: Loss
    ) -> tuple[str, EpochRoutine]:
        if hooks or loss is not default_loss():
            return super().choose(network, optimizer, x, hooks, loss)
        return "custom", self.routine


def path_of(run_epoch: EpochRoutine) -> Path:
    """Return the path that a trainer's `run_epoch` stands for."""
    if isinstance(run_epoch, Path):
        return run_epoch
    is_reference = not is_patch(run_epoch) and run_epoch.__name__ == "reference_epoch"
    return Path() if is_reference else CustomPath(run_epoch)


def routine_for(lesson: Lesson, run_epoch: EpochRoutine) -> EpochRoutine:
    """Choose the routine for `lesson`'s next epoch, and note its name in `lesson.paths`."""
    check_settings(lesson)
    sizes = len(lesson.x), len(lesson.y)
    require(sizes[0] == sizes[1] > 0, f"a hook has left {sizes[0]} examples and {sizes[1]} labels")
    hooks = [for_steps(hook, lesson) for hook in lesson.hooks if hook.acts_on_steps]
    arguments = lesson.network, lesson.optimizer, lesson.x, hooks, lesson.loss_function
    name, routine = path_of(run_epoch).choose(*arguments)
    if name not in lesson.paths:
        lesson.paths.append(name)
    return routine


def check_settings(settings: Trainer | Lesson) -> None:
    """Refuse settings that cannot be trained with, such as a batch size of 0."""
    require_type("the optimiser", settings.optimizer, Optimizer)
    require_count("epochs", settings.epochs)
    require_count("batch size", settings.batch_size)
    require_choice("test_on", getattr(settings, "test_on", "all"), TEST_ON)  # a Lesson has none


def default_loss() -> Loss:
    """Return `cross_entropy`, or the function that a running program has put in its place."""
    return latest("cross_entropy", "minicl.nn.losses", "minicl.nn", LOOP)


def current_reference() -> Callable[..., Array]:
    """Return `reference_epoch`, or the function that a running program has put in its place."""
    return latest("reference_epoch", LOOP, "minicl.continual")
