"""How anything plugs into the training loop: a `Hook`, and the `Step` that it sees."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from minicl.backend import Array
from minicl.continual.measurements import note
from minicl.nn import Grads, Layer, Loss, Model, Sequential, cross_entropy

if TYPE_CHECKING:
    from minicl.continual.lesson import Lesson
    from minicl.continual.result import Result
    from minicl.continual.scenarios import Task

STEP_MOMENTS = ("before_step", "extra_grads", "constrain", "after_step")


@dataclass
class Step:
    """One batch while it is being learned. In `before_step`, a hook may replace any field."""

    network: Layer
    params: Mapping[str, Array]  # the network's own, not copies
    x: Array
    y: Array
    grads: Grads = field(default_factory=dict)  # of the loss on x and y; do not modify them
    loss_function: Loss = cross_entropy
    weight: float = 1.0  # multiplies the whole gradient; below 1 only for a very short last batch
    rows: Array | None = None  # of `lesson.x`, from which the batch was taken


class Origin(NamedTuple):
    """Where a parameter of a grown network came from: it is `factor` times the old `name`."""

    name: str
    factor: float = 1.0


class Hook:
    """Code that the training loop calls at fixed points. Override the methods that you need.

    They are listed in the order in which they are called.
    """

    timed = True  # set False if it only watches: its time between epochs is then not counted
    revisits = False  # set True if it trains on earlier tasks, which may have own heads or masks
    needs_boundaries = ""  # if it must know where tasks end, say why: a stream then refuses it
    grows_network = False  # set True if it adds layers, which some strategies cannot follow
    if_diverged = ""  # what else to try if the loss diverges, for the error message

    def check_run(self, model: Model, tasks: Sequence[Task], hooks: Sequence[Hook]) -> None:
        """Called before any training. Raise `InputError` if it cannot work in such a run."""

    def before_task(self, model: Model, task: int) -> None:
        """Called before task number `task` is prepared. `model` is the whole model."""

    def before_training(self, lesson: Lesson) -> None:
        """Called once a task, before its first epoch. `lesson.x`, `y` and `network` are set."""

    def before_epoch(self, lesson: Lesson) -> None:
        """Called before each epoch. Here you can change the rate, the data or the loss."""

    def after_growth(self, lesson: Lesson, origins: Mapping[str, Origin]) -> None:
        """Called when the network has grown. A parameter that is not in `origins` is new."""

    def before_step(self, step: Step) -> None:
        """Called before each step. Here you can change the batch, `step.x` and `step.y`."""

    def extra_grads(self, step: Step) -> Grads:
        """Return the gradient of a term that you add to the loss. `step.grads` is without it."""
        return {}

    def constrain(self, step: Step, grads: Grads) -> Grads:
        """Return the gradient that the optimiser is to get, in the place of `grads`."""
        return grads

    def after_step(self, step: Step) -> None:
        """Called after each step, when the parameters have moved."""

    def after_epoch(self, lesson: Lesson) -> None:
        """Called after each epoch. `lesson.epoch` has gone up, and `lesson.loss` is its mean."""

    def after_training(self, lesson: Lesson) -> None:
        """Called once a task, after its last epoch. This is the last chance to see its data."""

    def class_scores(self, network: Sequential, x: Array, task: int) -> Array | None:
        """Classify in your own way: return scores (N, K), of which the largest wins.

        `x` holds test examples of task number `task`, and `network` is that task's. Return None
        to leave it to the network's logits.
        """
        return None

    def after_task(self, model: Model, result: Result) -> None:
        """Called after the test that follows a task. It is the last row of `result.accuracy`.

        A task that was not tested, because of the trainer's `test_on`, has NaN there.
        """

    def log(self, name: str, value: Any) -> None:
        """Add a number, or an array of them, to `result.measurements[name]`, at any time."""
        note(self, name, value)

    def state(self) -> dict[str, Any]:
        """Return what a checkpoint keeps: every attribute whose name does not start with _."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def restore(self, model: Model, state: Mapping[str, Any]) -> None:
        """Take back the `state` from a checkpoint. The weights of `model` are loaded after this."""
        vars(self).update(state)

    @property
    def acts_on_steps(self) -> bool:
        """Whether it has to be called within steps. If so, `reference_epoch` takes the steps."""
        return any(overrides(self, moment) for moment in STEP_MOMENTS)

    @property
    def changes_gradient(self) -> bool:
        """Whether it adds to the gradient of a step, or constrains it."""
        return overrides(self, "extra_grads") or overrides(self, "constrain")


def overrides(hook: Hook, moment: str) -> bool:
    """Tell whether `hook` has its own method for `moment`, such as "after_step"."""
    return moment in vars(hook) or getattr(type(hook), moment) is not getattr(Hook, moment)
