"""Training in one call, with the fastest routine that applies.

With `reference=True` it is always the readable one, whose results are the same up to rounding.
"""

from collections.abc import Sequence

from minicl.continual import Hook, Result, Task, Trainer, reference_epoch
from minicl.continual.joint import learn_jointly
from minicl.errors import require_type
from minicl.fast import fastest_epoch
from minicl.nn import Model, Optimizer
from minicl.strategies import Strategy, make_strategies
from minicl.strategies.catalog import check_combination


def train_continually(
    model: Model,
    tasks: Sequence[Task],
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
) -> Result:
    """Train `model`, in place, on one task after another. `seed` decides the batch order.

    `strategy` is such as `EWC(strength=50)`, `[EWC(), Replay()]` or "ewc+replay".
    """
    if isinstance(strategy, str):
        strategy = make_strategies(strategy)
    require_type("hooks", hooks, Sequence)
    hooks = [*hooks, *(strategy if isinstance(strategy, Sequence) else [strategy])]
    check_combination(hooks)
    run_epoch = reference_epoch if reference else fastest_epoch
    trainer = Trainer(optimizer, epochs, batch_size, seed, run_epoch, progress, keep_optimizer)
    return trainer.learn(model, tasks, hooks)


def train_jointly(
    model: Model,
    tasks: Sequence[Task],
    optimizer: Optimizer,
    epochs: int = 5,
    batch_size: int = 32,
    seed: int = 0,
    *,
    reference: bool = False,
    progress: bool = True,
) -> float:
    """Train a fresh `model`, in place, on all tasks at once. Returns the joint accuracy JA."""
    run_epoch = reference_epoch if reference else fastest_epoch
    trainer = Trainer(optimizer, epochs, batch_size, seed, run_epoch, progress)
    return learn_jointly(trainer, model, tasks)
