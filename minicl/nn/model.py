"""A model for several tasks, and the sub-network that each task sees of it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from minicl.backend import Array, array_module
from minicl.errors import InputError, require, require_choice, require_count
from minicl.nn.activations import ACTIVATIONS
from minicl.nn.layers import Cache, Layer, Linear, Sequential
from minicl.nn.masks import RowMasks
from minicl.seeding import random_stream


class PerTask(Layer):
    """A place in a `Model` at which each task has a layer of its own."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self.children = {f"task{task}": layer for task, layer in enumerate(layers)}


def shared_or_per_task(sizes: Any, make: Callable[[int, int], Layer]) -> Layer:
    """`make(size, task)`: once for a single size, or for each task if `sizes` is a list."""
    if np.ndim(sizes) == 0:
        return make(sizes, 0)
    return PerTask([make(size, task) for task, size in enumerate(sizes)])


class Model(Sequential):
    """Layers that all tasks share, except for any `PerTask` layers and row `masks`.

    A task's sub-network is an ordinary, smaller network: its own layers, cut down to its active
    rows. Training sees nothing else. So it costs only what the active rows cost, and no optimiser
    can move the other parameters, whatever its momentum or weight decay.

    `recipe` holds the arguments that built the model, so that a saved one can be built again.
    """

    def __init__(
        self,
        layers: Mapping[str, Layer] | Sequence[Layer],
        masks: RowMasks | None = None,
        recipe: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(layers)
        self.masks, self.recipe = masks, recipe
        self.active_rows(task=0)  # refuses now what could not be masked later

    @property
    def needs_task(self) -> bool:
        """Whether tasks have different sub-networks, so that prediction must know the task."""
        per_task = any(isinstance(layer, PerTask) for layer in self.children.values())
        return per_task or self.masks is not None

    def task_layers(self, task: int) -> dict[str, Layer]:
        """The layers on `task`'s path, whole."""
        layers = {}
        for name, layer in self.children.items():
            if isinstance(layer, PerTask):
                count = len(layer.children)
                require(0 <= task < count, f"{name} has layers for only {count} tasks")
                name, layer = f"{name}.task{task}", layer.children[f"task{task}"]
            layers[name] = layer
        return layers

    def active_rows(self, task: int) -> dict[str, Array]:
        """The rows that `task` uses of each Linear layer; empty for a model without masks."""
        if self.masks is None:
            return {}
        widths = {}
        for name, layer in self.task_layers(task).items():
            if type(layer) is Linear:  # a subclass might mean something else by its rows
                widths[name] = len(layer.params["W"])
            else:
                require(not layer.parameters(), f"row masks cover Linear layers only, not {name}")
        *hidden, head = widths
        rows = {
            name: self.masks.active_rows(task, i, widths[name]) for i, name in enumerate(hidden)
        }
        return rows | {head: np.arange(widths[head])}  # every class keeps its output

    def subnetwork(self, task: int) -> Sequential:
        """The network that `task` sees. Masked layers are copies; all others are shared."""
        layers = self.task_layers(task)
        if self.masks is not None:
            part = self.cut(self.parameters(), task)
            for name in [name for name, layer in layers.items() if layer.params]:
                layers[name] = Linear(part[f"{name}.W"], part.get(f"{name}.b"))
        return Sequential(layers)

    @contextmanager
    def training(self, task: int) -> Iterator[Sequential]:
        """Lend out `task`'s sub-network, and then write its trained rows back into the model."""
        network = self.subnetwork(task)
        try:
            yield network
        finally:
            if self.masks is not None:
                self.paste(self.parameters(), network.parameters(), task)

    def cut(self, whole: Mapping[str, Array], task: int) -> dict[str, Array]:
        """Of arrays shaped like the parameters, the part that `task`'s sub-network has."""
        entries = self._active_entries(task)
        path = tuple(f"{name}." for name in self.task_layers(task))
        return {
            name: array[entries[name]] if entries else array
            for name, array in whole.items()
            if name.startswith(path)
        }

    def paste(self, whole: dict[str, Array], part: Mapping[str, Array], task: int | None) -> None:
        """The reverse of `cut`. What `whole` lacks starts as zeros. With no task, all is copied."""
        entries = {} if task is None else self._active_entries(task)
        params = self.parameters()
        for name, array in part.items():
            if name not in whole:
                whole[name] = array_module(array).zeros_like(params[name])
            whole[name][entries.get(name, ...)] = array  # [...] is the whole array

    def _active_entries(self, task: int) -> dict[str, Any]:
        """Where in each W and b the sub-network lies. An inactive unit has no output either, so
        the active rows of one layer are the active columns of the next."""
        layers, entries, columns = self.task_layers(task), {}, None
        for name, rows in self.active_rows(task).items():
            rows = array_module(layers[name].params["W"]).asarray(rows)
            entries[f"{name}.W"] = rows if columns is None else (rows[:, None], columns)
            entries[f"{name}.b"] = rows
            columns = rows
        return entries

    def forward(self, x: Array) -> tuple[Array, Cache]:
        if self.needs_task:
            raise InputError("this model differs from task to task; use model.subnetwork(task)")
        return super().forward(x)

    def __call__(self, x: Array, task: int | None = None) -> Array:
        if task is None and self.needs_task:
            raise InputError("this model differs from task to task; call model(x, task)")
        return self.subnetwork(task or 0)(x)


def mlp(
    inputs: int | Sequence[int],
    width: int,
    depth: int = 1,
    classes: int | Sequence[int] = 10,
    seed: int = 0,
    *,
    activation: str | Callable[[int], Layer] = "relu",
    bias: bool = True,
    alpha: float = 1.0,
    exact_masks: bool = False,
) -> Model:
    """A network of `depth` hidden layers with `width` units each.

    A list for `inputs` gives each task its own input layer, and a list for `classes` its own
    head. With `alpha` below 1, each task uses that share of every hidden layer: see `RowMasks`.
    `activation` is a name, or a function that is given the width and makes a layer of your own.
    """
    require_count("width", width)
    require_count("depth", depth)
    if not callable(activation):
        require_choice("activation", activation, ACTIVATIONS)
    lengths = {np.size(sizes) for sizes in (inputs, classes) if np.ndim(sizes)}
    require(
        len(lengths) < 2 and 0 not in lengths,
        "a list of inputs or classes needs one entry per task",
    )
    masks = None if alpha == 1 else RowMasks(float(alpha), exact_masks, seed)

    def linear(position: int, fan_in: int, fan_out: int, task: int = 0) -> Layer:
        rng = random_stream(seed, "weights", position, task)
        active = 1.0 if position == 1 else alpha  # masks thin out all inputs but the data
        return Linear.random(fan_in, fan_out, rng, bias, active)

    first = shared_or_per_task(inputs, lambda size, task: linear(1, size, width, task))
    layers: dict[str, Layer] = {}
    for i in range(1, depth + 1):
        layers[f"hidden{i}"] = first if i == 1 else linear(i, width, width)
        layers[f"activation{i}"] = (
            activation(width) if callable(activation) else ACTIVATIONS[activation]()
        )
    layers["head"] = shared_or_per_task(
        classes, lambda size, task: linear(depth + 1, width, size, task)
    )

    if callable(activation):  # which no file could hold
        return Model(layers, masks)
    recipe = {"inputs": inputs, "width": width, "depth": depth, "classes": classes}
    return Model(layers, masks, recipe | {"activation": activation, "bias": bias})
