"""Joint training: all tasks at once. Nothing is forgotten, so its accuracy JA is the ceiling."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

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
    ends = list(accumulate(len(task.dataset.x_train) for task in tasks))
    columns = max(task.inputs for task in tasks) + (1 if router else 0)  # for the task's number
    x = xp.zeros((ends[-1], columns), dtype=dtype)  # filled in place, as joining would copy it
    y = xp.zeros(ends[-1], dtype=np.int64)
    for t, (start, end) in enumerate(pairwise([0, *ends])):
        examples, labels = tasks[t].train_data(xp, dtype)
        x[start:end] = router.address(examples, t) if router else examples
        y[start:end] = labels
    network = router or model.subnetwork(0)
    trainer.optimizer.reset()
    lesson = trainer.lesson(model, network, x, y)
    trainer.fit(lesson, random_stream(trainer.seed, "joint order"), "all tasks at once")
    return float(np.mean(evaluate(model, tasks)))
