"""Layers that treat each example of one batch by its own task: masks and per-task layers.

They compute some results that are thrown away. In return the batch stays in one piece, so that a
GPU never has to tell the host which examples belong to which task.
"""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from minicl.backend import Array, array_module
from minicl.edits import is_original
from minicl.nn.layers import Cache, Grads, Layer, WithoutDx
from minicl.nn.losses import ABSENT
from minicl.nn.model import PerTask
from minicl.nn.parameters import prefixed

L = TypeVar("L", bound=Layer)


class Gate(Layer):
    """A row mask as a product: `open` is (N, H), with 1 where an example's task uses a unit."""

    def __init__(self, open: Array) -> None:
        self.open = open

    def forward(self, x: Array) -> tuple[Array, Cache]:
        return x * self.open, None

    def backward(self, dy: Array, cache: Cache) -> tuple[Array, Grads]:
        return dy * self.open, {}


def with_gates(network: L, gates: Mapping[str, Array]) -> L:
    """Make `network` with a `Gate` before each layer that is named in `gates`, at any depth."""
    if not gates:
        return network
    twin = copy.copy(network)
    twin.children = {}
    for name, layer in network.children.items():
        if name in gates:
            twin.children[f"gate before {name}"] = Gate(gates[name])
        inner = {
            k.removeprefix(f"{name}."): v for k, v in gates.items() if k.startswith(f"{name}.")
        }
        twin.children[name] = with_gates(layer, inner)
    return twin


class Switch(Layer):
    """Gives example n the output of layer number `task[n]` among the per-task `layers`.

    Layer t reads only the first `sizes[t]` inputs, if given. Those after number `latest` get no
    gradient. With `apart`, each layer trains on its own examples without seeing the others.
    """

    def __init__(
        self, layers: PerTask, task: Array, latest: int, sizes: Sequence[int] | None, apart: bool
    ) -> None:
        self.children, self.latest, self.sizes, self.apart = layers.children, latest, sizes, apart
        self.is_of = task == array_module(task).arange(len(self.children))[:, None]  # (tasks, N)

    def forward(self, x: Array) -> tuple[Array, Cache]:
        ys, caches = [], []
        for t, layer in enumerate(self.children.values()):
            layer = OnlyRows(layer, self.is_of[t]) if self.apart else layer
            y, cache = layer.forward(self._part(x, t))
            ys.append(y)
            caches.append((layer, y.shape[1], cache))
        return self._merge(ys), (x.shape, caches)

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
        dxs, grads, is_of = [], Grads(), self._spread_like(dy)
        for t, (layer, outputs, own_cache) in enumerate(cache[1][: self.latest + 1]):
            dx, own = wrap(layer).backward(dy[:, :outputs] * is_of[t], own_cache)
            dxs.append(dx)
            grads |= prefixed(f"task{t}", own)
        return dxs, grads

    def _part(self, x: Array, t: int) -> Array:
        return x if self.sizes is None or t >= len(self.sizes) else x[:, : self.sizes[t]]

    def _merge(self, ys: Sequence[Array]) -> Array:
        xp, is_of = array_module(ys[0]), self._spread_like(ys[0])
        merged = widest = max(ys, key=lambda y: y.shape[1])
        for t, y in enumerate(ys):
            if y.shape != widest.shape:
                y, narrow = xp.full(widest.shape, ABSENT, dtype=y.dtype), y
                y[:, : narrow.shape[1]] = narrow
            if y is not widest:
                merged = xp.where(is_of[t], y, merged)
        return merged

    def _spread_like(self, y: Array) -> Array:
        """`is_of`, with axes added so that each of its rows can multiply y."""
        return self.is_of.reshape(self.is_of.shape + (1,) * (y.ndim - 1))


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
