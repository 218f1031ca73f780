"""Training in one call."""

from collections.abc import Sequence

from minicl.continual import Hook, Result, Task, Trainer
from minicl.continual.joint import learn_jointly
from minicl.nn import Model, Optimizer


def train_continually(
    model: Model,
    tasks: Sequence[Task],
    optimizer: Optimizer,
    epochs: int = 5,
    batch_size: int = 32,
    seed: int = 0,
    *,
    hooks: Sequence[Hook] = (),
    progress: bool = True,
) -> Result:
    """Train `model`, in place, on one task after another. `seed` decides the batch order."""
    trainer = Trainer(optimizer, epochs, batch_size, seed, progress=progress)
    return trainer.learn(model, tasks, hooks)


def train_jointly(
    model: Model,
    tasks: Sequence[Task],
    optimizer: Optimizer,
    epochs: int = 5,
    batch_size: int = 32,
    seed: int = 0,
    *,
    progress: bool = True,
) -> float:
    """Train a fresh `model`, in place, on all tasks at once. Returns the joint accuracy JA."""
    trainer = Trainer(optimizer, epochs, batch_size, seed, progress=progress)
    return learn_jointly(trainer, model, tasks)
