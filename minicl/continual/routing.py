"""Training on several tasks in one batch, when each has a sub-network of its own."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np

from minicl.backend import Array, array_module
from minicl.continual.evaluation import placement
from minicl.continual.scenarios import Task
from minicl.nn import Layer, Model, PerTask
from minicl.nn.layers import Cache, Grads, prefixed

Apply = Callable[[Layer, Array], tuple[Array, Cache]]


@contextmanager
def routing(model: Model, tasks: Sequence[Task], latest: int) -> Iterator["Router"]:
    """Lend out the whole model, to be trained on the tasks up to `latest`.

    Rows that none of them uses get a gradient of 0, but weight decay would still shrink them.
    So they are put back afterwards.
    """
    kept = model.copy().parameters() if model.masks else {}
    try:
        yield Router(model, tasks, latest)
    finally:
        if model.masks:
            for task in range(latest + 1):
                model.paste(kept, model.cut(model.parameters(), task), task)
            model.paste(model.parameters(), kept, None)


class Router(Layer):
    """A whole model as one layer, which sends each example through its own task's sub-network.

    An input row is the example, padded with zeros to the longest, and then its task's number.
    Masks become gates of 0 and 1, and every per-task layer sees the whole batch. That spends some
    arithmetic on results that are thrown away, but the batch never has to be taken apart.
    """

    def __init__(self, model: Model, tasks: Sequence[Task], latest: int) -> None:
        self.children = model.children
        self.latest = latest  # later tasks' layers get no gradient
        self.inputs = [task.inputs for task in tasks]
        self.gates: dict[str, Array] = {}  # by the layer whose input they gate; each (tasks, W)
        xp, dtype = placement(model)
        for t in range(len(tasks)):
            layers = model.task_layers(t)
            place = dict(zip(layers, model.children, strict=True))  # "head.task2" -> "head"
            for (name, active), (following, _) in pairwise(model.active_rows(t).items()):
                shape = (len(tasks), len(layers[name].params["W"]))
                gate = self.gates.setdefault(place[following], xp.zeros(shape, dtype=dtype))
                gate[t, xp.asarray(active)] = 1

    def address(self, x: Array, task: int) -> Array:
        """Examples of one task, as the rows that this layer takes."""
        rows: Array = array_module(x).zeros((len(x), max(self.inputs) + 1), dtype=x.dtype)
        rows[:, : x.shape[1]] = x
        rows[:, -1] = task
        return rows

    def forward(self, x: Array) -> tuple[Array, Cache]:
        return self._run(x, lambda layer, x: layer.forward(x))

    def __call__(self, x: Array) -> Array:
        return self._run(x, lambda layer, x: (layer(x), None))[0]

    def _run(self, x: Array, apply: Apply) -> tuple[Array, Cache]:
        x, task = x[:, :-1], x[:, -1].astype(np.int64)
        caches = {}
        for position, (name, layer) in enumerate(self.children.items()):
            if name in self.gates:
                x = x * self.gates[name][task]
            if isinstance(layer, PerTask):
                sizes = self.inputs if position == 0 else [x.shape[1]] * len(self.inputs)
                x, caches[name] = _forward_each(layer, x, task, sizes, apply)
            else:
                x, caches[name] = apply(layer, x)
        return x, (task, caches)

    def param_grads(self, dy: Array, cache: Cache) -> Grads:
        task, caches = cache
        grads: Grads = {}
        for position, (name, layer) in reversed(list(enumerate(self.children.items()))):
            if isinstance(layer, PerTask):
                seen = caches[name][: self.latest + 1]
                dy, layer_grads = _backward_each(layer, dy, task, seen, position > 0)
            elif position > 0:
                dy, layer_grads = layer.backward(dy, caches[name])
            else:
                layer_grads = layer.param_grads(dy, caches[name])
            if name in self.gates:
                dy = dy * self.gates[name][task]
            grads |= prefixed(name, layer_grads)
        return grads


def _forward_each(
    layers: PerTask, x: Array, task: Array, sizes: list[int], apply: Apply
) -> tuple[Array, Cache]:
    xp = array_module(x)
    passes = [
        apply(layer, x[:, :size])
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
    """Without `need_dx`, dy comes back in the place of dx."""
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
