"""Joint training: all tasks at once. Nothing is forgotten, so its accuracy JA is the ceiling."""

from collections.abc import Sequence

import numpy as np

from minicl.continual.evaluation import check_fit, evaluate, placement
from minicl.continual.loop import Trainer
from minicl.continual.routing import Router
from minicl.continual.scenarios import Task
from minicl.nn import Model
from minicl.seeding import random_stream


def learn_jointly(trainer: Trainer, model: Model, tasks: Sequence[Task]) -> float:
    """Train `model` on the shuffled union of the tasks, and return its mean test accuracy."""
    check_fit(model, tasks)
    xp, dtype = placement(model)
    router = Router(model, tasks, len(tasks) - 1) if model.needs_task else None
    sizes = [len(task.dataset.x_train) for task in tasks]
    x = xp.zeros((sum(sizes), max(task.inputs for task in tasks) + model.needs_task), dtype=dtype)
    y = xp.zeros(len(x), dtype=np.int64)
    for t, task in enumerate(tasks):
        rows = slice(sum(sizes[:t]), sum(sizes[: t + 1]))
        examples, y[rows] = task.train_data(xp, dtype)
        x[rows] = router.address(examples, t) if router else examples
    network = router or model.subnetwork(0)
    trainer.optimizer.reset()
    lesson = trainer.lesson(model, network, x, y)
    trainer.fit(lesson, random_stream(trainer.seed, "joint order"), "all tasks at once")
    return float(np.mean(evaluate(model, tasks)))
