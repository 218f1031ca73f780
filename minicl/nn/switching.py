"""Layers that treat each example of one batch by its own task: masks and per-task layers.

They compute some results that are thrown away. In return the batch stays in one piece, so that a
GPU never has to tell the host which examples belong to which task.
"""

from collections.abc import Callable, Sequence
from typing import Any

from minicl.backend import Array, array_module
from minicl.edits import is_original
from minicl.nn.layers import Cache, Grads, Layer, WithoutDx
from minicl.nn.model import PerTask
from minicl.nn.parameters import prefixed

ABSENT = -1e9  # the logit of a class that an example's task does not have: its probability is 0


class Gate(Layer):
    """A row mask as a product: `open` is (N, H), with 1 where an example's task uses a unit."""

    def __init__(self, open: Array) -> None:
        self.open = open

    def forward(self, x: Array) -> tuple[Array, Cache]:
        return x * self.open, None

    def backward(self, dy: Array, cache: Cache) -> tuple[Array, Grads]:
        return dy * self.open, {}


class Switch(Layer):
    """Gives example n the output of layer number `task[n]` among the per-task `layers`.

    Layer t reads only the first `sizes[t]` inputs, if given. Those after number `latest` get no
    gradient. With `apart`, each layer trains on its own examples without seeing the others.
    """

    def __init__(
        self, layers: PerTask, task: Array, latest: int, sizes: Sequence[int] | None, apart: bool
    ) -> None:
        self.children, self.task, self.latest = layers.children, task, latest
        self.sizes, self.apart = sizes, apart

    def forward(self, x: Array) -> tuple[Array, Cache]:
        layers = list(self.children.values())
        if self.apart:
            layers = [OnlyRows(layer, self.task == t) for t, layer in enumerate(layers)]
        ys, caches = zip(
            *(layer.forward(self._part(x, t)) for t, layer in enumerate(layers)), strict=True
        )
        return self._merge(ys), (x.shape, list(zip(layers, ys, caches, strict=True)))

    def __call__(self, x: Array) -> Array:
        layers = enumerate(self.children.values())
        return self._merge([layer(self._part(x, t)) for t, layer in layers])

    def backward(self, dy: Array, cache: Cache) -> tuple[Array, Grads]:
        (first, *rest), grads = self._backward_each(dy, cache, lambda layer: layer)
        if self.sizes is None:
            return sum(rest, first), grads
        dx = array_module(dy).zeros(cache[0], dtype=dy.dtype)
        for part in (first, *rest):
            dx[:, : part.shape[1]] += part
        return dx, grads

    def param_grads(self, dy: Array, cache: Cache) -> Grads:
        return self._backward_each(dy, cache, WithoutDx)[1]

    def _backward_each(
        self, dy: Array, cache: Cache, wrap: Callable[[Layer], Layer]
    ) -> tuple[list[Any], Grads]:
        dxs, grads = [], Grads()
        for t, (layer, y, layer_cache) in enumerate(cache[1][: self.latest + 1]):
            dx, own = wrap(layer).backward(dy[:, : y.shape[1]] * self._is_of(t, y), layer_cache)
            dxs.append(dx)
            grads |= prefixed(f"task{t}", own)
        return dxs, grads

    def _part(self, x: Array, t: int) -> Array:
        return x if self.sizes is None or t >= len(self.sizes) else x[:, : self.sizes[t]]

    def _merge(self, ys: Sequence[Array]) -> Array:
        xp, widest = array_module(ys[0]), max(ys, key=lambda y: y.shape[1])
        merged = xp.full(widest.shape, ABSENT, dtype=widest.dtype)
        for t, y in enumerate(ys):
            merged[:, : y.shape[1]] = xp.where(self._is_of(t, y), y, merged[:, : y.shape[1]])
        return merged

    def _is_of(self, t: int, y: Array) -> Array:
        """True for the examples of task t, in a shape that can multiply y."""
        return (self.task == t).reshape(-1, *[1] * (y.ndim - 1))


class OnlyRows(Layer):
    """Applies `layer` to the `chosen` examples alone. Here the host does wait for a GPU."""

    def __init__(self, layer: Layer, chosen: Array) -> None:
        self.layer, self.rows = layer, array_module(chosen).nonzero(chosen)[0]

    def forward(self, x: Array) -> tuple[Array, Cache]:
        if not len(self.rows):
            return self.layer(x), (x, None)  # only its shape is used
        y, cache = self.layer.forward(x[self.rows])
        return self._among_zeros(y, len(x)), (x, cache)

    def backward(self, dy: Array, cache: Cache) -> tuple[Array, Grads]:
        (x, cache), zeros = cache, array_module(dy).zeros_like
        if not len(self.rows):
            return zeros(x), {name: zeros(p) for name, p in self.layer.parameters().items()}
        dx, grads = self.layer.backward(dy[self.rows], cache)
        return dx if dx is None else self._among_zeros(dx, len(x)), grads

    def _among_zeros(self, values: Array, n: int) -> Array:
        whole = array_module(values).zeros((n, *values.shape[1:]), dtype=values.dtype)
        whole[self.rows] = values
        return whole


def mixes_examples(layer: Layer) -> bool:
    """Tell whether examples in one batch may affect each other in `layer`, as in batch norm."""
    parts = (part for _, part in layer.walk())
    return any(part.buffers or not is_original(part, "forward") for part in parts)
