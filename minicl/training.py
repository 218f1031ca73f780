"""Training in one call, with the fastest routine that applies.

With `reference=True` it is always the readable one, whose results are the same up to rounding.
"""

from collections.abc import Sequence

from minicl.continual import (
    Hook,
    LearningCurves,
    OnlineAccuracy,
    Result,
    Task,
    Trainer,
    reference_epoch,
)
from minicl.continual.joint import learn_jointly
from minicl.errors import require_type
from minicl.fast import fastest_epoch
from minicl.nn import Loss, Model, Optimizer
from minicl.strategies import Strategy, make_strategies
from minicl.strategies.catalog import check_combination


def train_continually(
    model: Model,
    tasks: Sequence[Task] | Task,
    optimizer: Optimizer,
    epochs: int = 5,
    batch_size: int = 32,
    seed: int = 0,
    *,
    strategy: str | Strategy | Sequence[Strategy] = (),
    hooks: Sequence[Hook] = (),
    keep_optimizer: bool = False,
    reference: bool = False,
    progress: bool = True,
    loss: Loss | None = None,
    test_on: str = "all",
) -> Result:
    """Train `model`, in place, on one task after another, and test it after each.

    tasks           a list of tasks, or a single one. A `stream` also gets its online accuracy.
    optimizer       such as `SGD(lr=0.01)`. Each task gets `epochs` passes in steps of `batch_size`.
    seed            decides the batch order, dropout, and what strategies draw.
    strategy        such as `EWC(strength=50)`, `[EWC(), Replay()]` or "ewc+replay".
    hooks           anything else that changes or watches training: see `Hook`.
    keep_optimizer  whether the optimiser's state, such as momentum, goes on to the next task.
    reference       whether to run only the textbook code, and no fast path.
    progress        whether to show a progress bar.
    loss            a function from (logits, y) to (loss, dlogits); by default `cross_entropy`.
    test_on         the tasks to test after each one: "all", those "seen" so far, or only those
                    "needed" for AA, AF, LA and BWT. An accuracy that was not tested is NaN.
    """
    if isinstance(strategy, str):
        strategy = make_strategies(strategy)
    require_type("hooks", hooks, Sequence)
    hooks = [*hooks, *(strategy if isinstance(strategy, Sequence) else [strategy])]
    hooks.sort(key=lambda hook: isinstance(hook, LearningCurves))  # last, when a step is complete
    check_combination(hooks)
    tasks = [tasks] if isinstance(tasks, Task) else tasks
    in_stream = any(getattr(task, "in_stream", False) for task in tasks)
    if in_stream and not any(isinstance(hook, OnlineAccuracy) for hook in hooks):
        hooks.insert(0, OnlineAccuracy())
    run_epoch = reference_epoch if reference else fastest_epoch
    trainer = Trainer(
        optimizer, epochs, batch_size, seed, run_epoch, progress, keep_optimizer, loss, test_on
    )
    return trainer.learn(model, tasks, hooks)


def train_jointly(
    model: Model,
    tasks: Sequence[Task] | Task,
    optimizer: Optimizer,
    epochs: int = 5,
    batch_size: int = 32,
    seed: int = 0,
    *,
    reference: bool = False,
    progress: bool = True,
    loss: Loss | None = None,
) -> float:
    """Train a fresh `model`, in place, on all tasks at once. Returns the joint accuracy JA.

    The arguments mean what they do in `train_continually`.
    """
    run_epoch = reference_epoch if reference else fastest_epoch
    trainer = Trainer(optimizer, epochs, batch_size, seed, run_epoch, progress, loss=loss)
    return learn_jointly(trainer, model, [tasks] if isinstance(tasks, Task) else tasks)
