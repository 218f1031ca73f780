"""A model for several tasks, and the sub-network that each task sees of it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from minicl.backend import Array, array_module
from minicl.errors import InputError, LayerError, require, require_type
from minicl.nn.layers import Cache, Layer, Linear, Sequential
from minicl.nn.masks import RowMasks
from minicl.nn.printing import describe_layer


class PerTask(Layer):
    """A place in a `Model` at which each task has a layer of its own: task t gets `layers[t]`."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self.children = {f"task{task}": layer for task, layer in enumerate(layers)}

    def forward(self, x: Array) -> tuple[Array, Cache]:
        raise LayerError("a PerTask must be one of the Model's own layers, and not inside a block")

    def __repr__(self) -> str:
        return describe_layer(self, shorten=True)


def shared_or_per_task(sizes: Any, make: Callable[[int, int], Layer]) -> Layer:
    """Make one shared layer by `make(size, task)`, or one for each task if `sizes` is a list."""
    if np.ndim(sizes) == 0:
        return make(sizes, 0)
    return PerTask([make(size, task) for task, size in enumerate(sizes)])


class Model(Sequential):
    """A network that learns several tasks. They share its `layers`, except for any `PerTask`.

    With row `masks`, each task uses only some of the hidden units. Its sub-network is then an
    ordinary, smaller network, cut out of the model:

        hidden1.W (6, 784) -> rows [1, 4]              -> (2, 784)
        head.W    (10, 6)  -> all rows, columns [1, 4] -> (10, 2)

    In a residual network, masks cover the hidden units inside each block. The stream z that runs
    from block to block stays whole, since the skip connections carry all of it on.

    Training sees nothing else. So it costs only what those rows cost, and no optimiser can move
    the other parameters. `recipe` holds the builder's arguments, which `load_model` needs.
    """

    def __init__(
        self,
        layers: Mapping[str, Layer] | Sequence[Layer],
        masks: RowMasks | None = None,
        recipe: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(layers)
        for name, layer in self.walk():
            require_type(f"the layer {name}", layer, Layer)
        self.masks, self.recipe = masks, recipe
        self.active_rows(task=0)  # refuses now what could not be masked later

    @property
    def needs_task(self) -> bool:
        """Whether tasks have different sub-networks, so that prediction must know the task."""
        per_task = any(isinstance(layer, PerTask) for layer in self.children.values())
        return per_task or self.masks is not None

    def task_layers(self, task: int) -> dict[str, Layer]:
        """Return the layers that task number `task` uses, by name, before any mask is applied."""
        layers = {}
        for name, layer in self.children.items():
            if isinstance(layer, PerTask):
                count = len(layer.children)
                require(0 <= task < count, f"{name} has layers for only {count} tasks")
                name, layer = f"{name}.task{task}", layer.children[f"task{task}"]
            layers[name] = layer
        return layers

    def task_parameters(self, task: int) -> dict[str, Array]:
        """Return the parameters of `task_layers(task)`, without looking at other tasks' layers."""
        return Sequential(self.task_layers(task)).parameters()

    def active_rows(self, task: int) -> dict[str, Array]:
        """Return the rows that `task` uses, of each Linear layer that masks affect."""
        return {} if self.masks is None else self.masks.rows_in(self.task_layers(task), task)

    def subnetwork(self, task: int) -> Sequential:
        """Return the network that `task` uses. Its masked layers are copies, and the rest not."""
        layers = self.task_layers(task)
        part = self.cut(self.task_parameters(task), task) if self.masks else {}
        for name in self.active_rows(task):
            smaller = Linear(part[f"{name}.W"], part.get(f"{name}.b"))
            if name in layers:
                layers[name] = smaller
            else:  # it is inside a stage
                stage, _, rest = name.partition(".")
                layers[stage] = layers[stage].replacing({rest: smaller})
        return Sequential(layers)

    @contextmanager
    def training(self, task: int) -> Iterator[Sequential]:
        """Give `task`'s sub-network to a `with` block, and then copy its rows back to the model."""
        network = self.subnetwork(task)
        try:
            yield network
        finally:
            if self.masks is not None:
                self.paste(self.task_parameters(task), network.parameters(), task)

    def cut(self, whole: Mapping[str, Array], task: int) -> dict[str, Array]:
        """Cut `task`'s part out of `whole`, whose arrays are named and shaped as the parameters."""
        entries = self._active_entries(task)
        path = tuple(f"{name}." for name in self.task_layers(task))
        return {
            name: array[entries[name]] if name in entries else array
            for name, array in whole.items()
            if name.startswith(path)
        }

    def paste(self, whole: dict[str, Array], part: Mapping[str, Array], task: int | None) -> None:
        """Copy `part` into `task`'s place in `whole`. This is the reverse of `cut`.

        An array that `whole` lacks starts as zeros. If `task` is None, the place is everything.
        """
        entries = {} if task is None else self._active_entries(task)
        params = self.parameters() if any(name not in whole for name in part) else {}
        for name, array in part.items():
            if name not in whole:
                whole[name] = array_module(array).zeros_like(params[name])
            whole[name][entries.get(name, ...)] = array  # [...] is the whole array

    def _active_entries(self, task: int) -> dict[str, Any]:
        """Where in each W and b the sub-network lies. An inactive unit has no output either, so
        the active rows of one layer are the active columns of the next."""
        entries, columns = {}, None
        params = self.task_parameters(task) if self.masks else {}
        for name, rows in self.active_rows(task).items():
            rows = array_module(params[f"{name}.W"]).asarray(rows)
            # W[rows[:, None], columns] takes those columns of each of those rows.
            entries[f"{name}.W"] = rows if columns is None else (rows[:, None], columns)
            entries[f"{name}.b"] = rows
            columns = rows
        return entries

    def forward(self, x: Array) -> tuple[Array, Cache]:
        if self.needs_task:
            raise InputError("this model differs from task to task; use model.subnetwork(task)")
        return super().forward(x)

    def __call__(self, x: Array, task: int | None = None) -> Array:
        """Predict: return the logits of the examples `x`, which belong to task number `task`."""
        return self._network_for(task)(x)

    def features(self, x: Array, task: int | None = None) -> Array:
        return self._network_for(task).features(x)

    def inputs_of(self, name: str, x: Array, task: int | None = None) -> Array:
        return self._network_for(task).inputs_of(name, x)

    def _network_for(self, task: int | None) -> Sequential:
        if task is None and self.needs_task:
            raise InputError("this model differs from task to task; give one, as in model(x, task)")
        return self.subnetwork(task or 0)
