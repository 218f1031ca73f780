"""Joint training: all tasks at once. Nothing is forgotten, so its accuracy JA is the ceiling."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from minicl.backend import Array, array_module
from minicl.continual.evaluation import check_fit, evaluate, placement
from minicl.continual.loop import Trainer
from minicl.continual.scenarios import Task
from minicl.nn import Layer, Model, PerTask
from minicl.nn.layers import Cache, Grads, prefixed
from minicl.seeding import random_stream


def learn_jointly(trainer: Trainer, model: Model, tasks: Sequence[Task]) -> float:
    """Train `model` on the shuffled union of the tasks, and return its mean test accuracy."""
    check_fit(model, tasks)
    xp, dtype = placement(model)
    sizes = [len(task.dataset.x_train) for task in tasks]
    x = xp.zeros((sum(sizes), max(task.inputs for task in tasks) + model.needs_task), dtype=dtype)
    y = xp.zeros(len(x), dtype=np.int64)
    for t, task in enumerate(tasks):
        rows = slice(sum(sizes[:t]), sum(sizes[: t + 1]))
        x[rows, : task.inputs], y[rows] = task.train_data(xp, dtype)
        if model.needs_task:
            x[rows, -1] = t
    network = Router(model, tasks) if model.needs_task else model.subnetwork(0)
    lesson = trainer.lesson(model, network, x, y)
    trainer.fit(lesson, random_stream(trainer.seed, "joint order"), "all tasks at once")
    return float(np.mean(evaluate(model, tasks)))


class Router(Layer):
    """A whole model as one layer, which sends each example through its own task's sub-network.

    An input row is the example, padded with zeros to the longest, and then its task's number.
    Masks become gates of 0 and 1, and every per-task layer sees the whole batch. That spends some
    arithmetic on results that are thrown away, but the batch never has to be taken apart.
    """

    def __init__(self, model: Model, tasks: Sequence[Task]) -> None:
        self.children = model.children
        self.inputs = [task.inputs for task in tasks]
        self.gates: dict[str, Array] = {}  # by the layer whose input they gate; each (tasks, W)
        xp, dtype = placement(model)
        for t in range(len(tasks)):
            rows, layers = list(model.active_rows(t).items()), model.task_layers(t)
            places = dict(zip(layers, model.children, strict=True))
            for (name, active), (following, _) in pairwise(rows):
                shape = (len(tasks), len(layers[name].params["W"]))
                gate = self.gates.setdefault(places[following], xp.zeros(shape, dtype=dtype))
                gate[t, xp.asarray(active)] = 1

    def forward(self, x: Array) -> tuple[Array, Cache]:
        x, task = x[:, :-1], x[:, -1].astype(np.int64)
        caches = {}
        for position, (name, layer) in enumerate(self.children.items()):
            if name in self.gates:
                x = x * self.gates[name][task]
            if isinstance(layer, PerTask):
                sizes = self.inputs if position == 0 else [x.shape[1]] * len(self.inputs)
                x, caches[name] = _forward_each(layer, x, task, sizes)
            else:
                x, caches[name] = layer.forward(x)
        return x, (task, caches)

    def param_grads(self, dy: Array, cache: Cache) -> Grads:
        task, caches = cache
        grads: Grads = {}
        for position, (name, layer) in reversed(list(enumerate(self.children.items()))):
            if isinstance(layer, PerTask):
                dy, layer_grads = _backward_each(layer, dy, task, caches[name], position > 0)
            elif position > 0:
                dy, layer_grads = layer.backward(dy, caches[name])
            else:
                layer_grads = layer.param_grads(dy, caches[name])
            if name in self.gates:
                dy = dy * self.gates[name][task]
            grads |= prefixed(name, layer_grads)
        return grads


def _forward_each(layers: PerTask, x: Array, task: Array, sizes: list[int]) -> tuple[Array, Cache]:
    xp = array_module(x)
    passes = [
        layer.forward(x[:, :size])
        for layer, size in zip(layers.children.values(), sizes, strict=False)
    ]
    # A class that an example's task does not have gets the logit -∞, and so probability 0.
    y = xp.full((len(x), max(y_t.shape[1] for y_t, _ in passes)), -np.inf, dtype=x.dtype)
    for t, (y_t, _) in enumerate(passes):
        y[:, : y_t.shape[1]] = xp.where(task[:, None] == t, y_t, y[:, : y_t.shape[1]])
    return y, [(y_t.shape[1], cache) for y_t, cache in passes]


def _backward_each(
    layers: PerTask, dy: Array, task: Array, caches: Cache, need_dx: bool
) -> tuple[Array, Grads]:
    dxs = []
    grads: Grads = {}
    for t, (outputs, cache) in enumerate(caches):
        layer = layers.children[f"task{t}"]
        dy_t = dy[:, :outputs] * (task[:, None] == t)  # only its own examples train a layer
        if need_dx:
            dx, layer_grads = layer.backward(dy_t, cache)
            dxs.append(dx)
        else:
            layer_grads = layer.param_grads(dy_t, cache)
        grads |= prefixed(f"task{t}", layer_grads)
    return (sum(dxs[1:], dxs[0]) if need_dx else dy), grads
