"""Layers: a function and its derivative, side by side.

Shapes, here and everywhere: N examples, D inputs, H outputs of a layer, K classes.
`dx` always means the gradient of the loss with respect to `x`, and has the shape of `x`.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import MappingProxyType, ModuleType
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from minicl.backend import Array, to_backend
from minicl.errors import InputError, require_count

Cache: TypeAlias = Any  # whatever a layer's backward pass needs to know of its forward pass
Grads: TypeAlias = dict[str, Array]  # by parameter name
L = TypeVar("L", bound="Layer")


class Layer:
    """Subclass this, put any parameters in `self.params`, and write `forward` and `backward`.

    A layer keeps no batch on `self` and never modifies an argument. Any number of forward passes
    may therefore come between a forward pass and its backward pass. `forward` is for training, and
    may update `buffers`, as batch norm does. To predict, call the layer.
    """

    params: Mapping[str, Array] = MappingProxyType({})  # the layer's own
    buffers: Mapping[str, Array] = MappingProxyType({})  # its arrays that no gradient trains
    children: Mapping[str, Layer] = MappingProxyType({})  # the layers that it is made of

    def forward(self, x: Array) -> tuple[Array, Cache]:
        """x -> (y, cache)"""
        raise NotImplementedError

    def backward(self, dy: Array, cache: Cache) -> tuple[Array, Grads]:
        """(dy, cache) -> (dx, the gradient of each parameter)"""
        raise NotImplementedError

    def param_grads(self, dy: Array, cache: Cache) -> Grads:
        """`backward` without dx. Nobody needs the data's gradient, so a first layer can save it."""
        return self.backward(dy, cache)[1]

    def __call__(self, x: Array) -> Array:
        """The output alone, for prediction."""
        return self.forward(x)[0]

    def parameters(self) -> dict[str, Array]:
        """Every parameter, the children's too, by names like "head.W". These are not copies."""
        found = dict(self.params)
        for name, child in self.children.items():
            found |= prefixed(name, child.parameters())
        return found

    def arrays(self) -> dict[str, Array]:
        """Every parameter and every buffer: all that a saved network holds."""
        found = {**self.params, **self.buffers}
        for name, child in self.children.items():
            found |= prefixed(name, child.arrays())
        return found

    def walk(self, name: str = "") -> Iterator[tuple[str, Layer]]:
        """This layer and all layers within it, with their names."""
        yield name, self
        for key, child in self.children.items():
            yield from child.walk(f"{name}.{key}" if name else key)

    def wrap(self, wrapper: Callable[[Layer], Layer]) -> Layer:
        """A twin with the same arrays, in which each childless layer is `wrapper(layer)`."""
        twin = copy.copy(self)
        twin.children = {name: child.wrap(wrapper) for name, child in self.children.items()}
        return twin if self.children else wrapper(twin)

    def to(self: L, xp: ModuleType) -> L:
        """Move the parameters to NumPy or CuPy, in place."""
        return self._convert(lambda p: to_backend(p, xp))

    def astype(self: L, dtype: DTypeLike) -> L:
        """Change the parameters' precision, in place."""
        return self._convert(lambda p: p.astype(dtype, copy=False))

    def copy(self: L) -> L:
        """A twin that shares no memory with this layer."""
        return copy.deepcopy(self)

    def _convert(self: L, convert: Callable[[Array], Array]) -> L:
        self.params = {name: convert(p) for name, p in self.params.items()}
        self.buffers = {name: convert(buffer) for name, buffer in self.buffers.items()}
        for child in self.children.values():
            child._convert(convert)
        return self


class Linear(Layer):
    """y = x Wᵀ + b. W is (H, D), so each row holds the weights of one unit, as in the paper."""

    def __init__(self, W: Array, b: Array | None = None) -> None:
        if W.ndim != 2 or (b is not None and b.shape != W.shape[:1]):
            raise InputError("Linear needs W of shape (outputs, inputs) and b of shape (outputs,)")
        self.params = {"W": W} if b is None else {"W": W, "b": b}

    @classmethod
    def random(
        cls,
        inputs: int,
        outputs: int,
        rng: np.random.Generator,
        bias: bool = True,
        active: float = 1.0,
    ) -> Linear:
        """A float32 layer with every parameter uniform in ±1/√fan-in.

        The fan-in is the number of inputs that a unit really gets: the share `active` of them.
        """
        require_count("a layer's inputs", inputs)
        require_count("a layer's outputs", outputs)

        def uniform(*shape: int) -> Array:
            values = rng.random(shape, dtype=np.float32)
            values -= 0.5  # in place: a wide layer has no room for a second copy
            values *= 2 / math.sqrt(active * inputs)
            return values

        return cls(uniform(outputs, inputs), uniform(outputs) if bias else None)

    def forward(self, x: Array) -> tuple[Array, Cache]:
        y = x @ self.params["W"].T  # (N, D) @ (D, H)
        if "b" in self.params:
            y += self.params["b"]
        return y, x

    def backward(self, dy: Array, x: Cache) -> tuple[Array, Grads]:
        dx = dy @ self.params["W"]  # (N, H) @ (H, D)
        return dx, self.param_grads(dy, x)

    def param_grads(self, dy: Array, x: Cache) -> Grads:
        grads = {"W": dy.T @ x}  # (H, N) @ (N, D): the sum over examples of dy xᵀ
        if "b" in self.params:
            grads["b"] = dy.sum(axis=0)
        return grads


class Sequential(Layer):
    """Layers applied in turn. Backprop is the chain rule: the same layers, in reverse.

    Give a dictionary to name the layers, or a list to have them called "0", "1", ...
    """

    def __init__(self, layers: Mapping[str, Layer] | Sequence[Layer]) -> None:
        if not isinstance(layers, Mapping):
            layers = {str(position): layer for position, layer in enumerate(layers)}
        self.children = dict(layers)

    def forward(self, x: Array) -> tuple[Array, Cache]:
        caches = {}
        for name, layer in self.children.items():
            x, caches[name] = layer.forward(x)
        return x, caches

    def backward(self, dy: Array, caches: Cache) -> tuple[Array, Grads]:
        return self._backward_through(list(self.children), dy, caches)

    def param_grads(self, dy: Array, caches: Cache) -> Grads:
        first, *rest = self.children
        dy, grads = self._backward_through(rest, dy, caches)
        return grads | prefixed(first, self.children[first].param_grads(dy, caches[first]))

    def _backward_through(self, names: list[str], dy: Array, caches: Cache) -> tuple[Array, Grads]:
        grads: Grads = {}
        for name in reversed(names):
            dy, layer_grads = self.children[name].backward(dy, caches[name])
            grads |= prefixed(name, layer_grads)
        return dy, grads

    def __call__(self, x: Array) -> Array:
        for layer in self.children.values():  # keeps no caches, so it needs less memory
            x = layer(x)
        return x


def prefixed(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}
