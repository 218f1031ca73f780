"""Layers: a function and its derivative, side by side.

Shapes, here and everywhere: N examples, D inputs, H outputs of a layer, K classes.
`dx` always means the gradient of the loss with respect to `x`, and has the shape of `x`.

`is_original` asks whether you have left a method as minicl wrote it. Only then may a shortcut be
taken. On a first reading, take the answer to be yes.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from minicl.backend import Array, in_chunks
from minicl.edits import is_listed, is_original
from minicl.errors import InputError, LayerError, require_count
from minicl.nn.mode import predicting
from minicl.nn.parameters import ParameterTree

Cache: TypeAlias = Any  # whatever a layer's backward pass needs to know of its forward pass
Grads: TypeAlias = dict[str, Array]  # by parameter name


class Layer(ParameterTree):
    """One part of a network. Put any parameters in `self.params`; write `forward` and `backward`.

    `forward` is for training. To predict, call the layer: `layer(x)`. A layer keeps no batch on
    `self` and never changes an argument, so other forward passes may come before its `backward`.
    """

    def forward(self, x: Array) -> tuple[Array, Cache]:
        """Compute the output y for the batch `x`. Returns (y, cache)."""
        raise NotImplementedError(f"{type(self).__name__} has no forward method")

    def backward(self, dy: Array, cache: Cache) -> tuple[Array, Grads]:
        """Turn the gradient `dy` at the output into (dx, the gradient of each parameter).

        `cache` is what `forward` returned for the same batch.
        """
        raise NotImplementedError(f"{type(self).__name__} has no backward method")

    def param_grads(self, dy: Array, cache: Cache) -> Grads:
        """Compute only the parameters' gradients. A layer may override this to save work."""
        return self.backward(dy, cache)[1]

    def __call__(self, x: Array) -> Array:
        """Predict: compute the output for `x`, with dropout off and no statistics updated."""
        with predicting():
            output = self.forward(x)
        if not isinstance(output, tuple | list) or output[0] is None:
            raise LayerError(f"{type(self).__name__}.forward must return (y, cache)")
        return output[0]

    def inputs_of(self, name: str, x: Array) -> Array:
        """Return what the inner layer called `name` receives, when this layer predicts on `x`."""
        raise InputError(f"{type(self).__name__} cannot give the inputs of a layer called {name}")


class Linear(Layer):
    """A fully connected layer: y = x Wᵀ + b.

    `W` is (H, D), so each row holds the weights of one unit. The bias `b` is (H,), or None.
    """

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
        """Make a float32 layer whose parameters are drawn from `rng`, uniform in ±1/√fan-in.

        The fan-in is the number of inputs that a unit really gets: `inputs` times the share of
        them that is `active`. The layer has `outputs` units, and with `bias` a b.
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
        W = self.params["W"]
        if x.shape[-1] != W.shape[1]:
            raise InputError(f"Linear needs flat examples, (N, {W.shape[1]}), not shape {x.shape}")
        y = x @ W.T  # (N, D) @ (D, H)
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
    """Layers applied one after another. Its `backward` is the chain rule.

    `layers` is a dictionary of named layers, or a list, whose layers are called "0", "1", ...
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

    def backward(self, dy: Array, caches: Cache, need_dx: bool = True) -> tuple[Array, Grads]:
        grads, first = {}, next(iter(self.children), None)
        for name, layer in reversed(self.children.items()):
            if name == first and not need_dx:
                layer = WithoutDx(layer)
            dy, layer_grads = layer.backward(dy, caches[name])  # its dx is the earlier layer's dy
            for key, grad in layer_grads.items():
                grads[f"{name}.{key}"] = grad
        return dy, grads

    def param_grads(self, dy: Array, caches: Cache) -> Grads:
        if not is_original(self, "backward"):  # a `backward` of your own may not know `need_dx`
            return self.backward(dy, caches)[1]
        return self.backward(dy, caches, need_dx=False)[1]

    def __call__(self, x: Array) -> Array:
        if not is_original(self, "forward"):  # then only `forward` knows what to compute
            return super().__call__(x)
        for layer in self.children.values():  # keeps no caches, so it needs less memory
            x = layer(x)
        return x

    def features(self, x: Array) -> Array:
        """Return the features of the examples `x`: what the last layer with parameters receives."""
        *_, head = (name for name, layer in self.children.items() if layer.parameters())
        return in_chunks(lambda few: self.inputs_of(head, few), x)

    def inputs_of(self, name: str, x: Array) -> Array:
        for key, layer in self.children.items():
            if f"{key}.".startswith(f"{name}."):  # so that "head" finds "head.task2" too
                return x
            if name.startswith(f"{key}."):
                return layer.inputs_of(name.removeprefix(f"{key}."), x)
            x = layer(x)
        raise InputError(f"there is no layer {name} among {', '.join(self.children)}")


class WithoutDx(Layer):
    """The backward pass of `layer`, for when nobody needs its dx.

    That is so for the first layer, where dx would be a third of a step's arithmetic.
    """

    def __init__(self, layer: Layer) -> None:
        self.layer = layer

    def backward(self, dy: Array, cache: Cache) -> tuple[Any, Grads]:
        if is_original(self.layer, "backward") or not is_listed(self.layer, "param_grads"):
            return None, self.layer.param_grads(dy, cache)
        return self.layer.backward(
            dy, cache
        )  # you wrote this `backward`, so it must not be skipped
