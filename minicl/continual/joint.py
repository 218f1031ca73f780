"""Joint training: all tasks at once. Nothing is forgotten, so its accuracy JA is the ceiling."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from minicl.continual.evaluation import check_fit, evaluate, placement
from minicl.continual.kept import keeping_test_sets
from minicl.continual.loop import Trainer
from minicl.continual.routing import Router, for_task
from minicl.continual.scenarios import Task
from minicl.continual.setup import running
from minicl.nn import Model
from minicl.seeding import random_stream


def learn_jointly(trainer: Trainer, model: Model, tasks: Sequence[Task]) -> float:
    """Train `model` on the examples of all `tasks`, shuffled. Returns its mean test accuracy."""
    check_fit(model, tasks)
    xp, dtype = placement(model)
    network = Router(model, tasks, len(tasks) - 1) if model.needs_task else model.subnetwork(0)
    ends = list(accumulate(len(task.dataset.x_train) for task in tasks))
    columns = network.columns if isinstance(network, Router) else tasks[0].inputs
    x = xp.zeros((ends[-1], columns), dtype=dtype)  # filled in place, as joining would copy it
    y = xp.zeros(ends[-1], dtype=np.int64)
    for t, (start, end) in enumerate(pairwise([0, *ends])):
        examples, y[start:end] = tasks[t].train_data(xp, dtype)
        x[start:end] = for_task(network, examples, t)
    trainer.optimizer.reset()
    with running(trainer, model), keeping_test_sets(0):  # each task is tested only once
        lesson = trainer.lesson(model, network, x, y)
        trainer.fit(lesson, random_stream(trainer.seed, "joint order"), "all tasks at once")
        return float(np.mean(evaluate(model, tasks)))
