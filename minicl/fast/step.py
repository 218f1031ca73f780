"""The fused step: the reference step, rearranged so that arrays are reused and calls are few.

It is written once, in terms of a few operations that `cpu` and `gpu` each provide.
"""

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import NamedTuple, Protocol

from minicl.backend import Array
from minicl.fast.batches import Batches
from minicl.nn import Layer, Linear, Model, ReLU, Sequential, cross_entropy


class Weights(NamedTuple):
    """One Linear layer's parameters, or arrays of the same shapes."""

    W: Array
    b: Array | None


def is_chain(network: Layer) -> bool:
    """Tell whether `network` is Linear and ReLU layers in turn, with at least one hidden layer.

    Types must match exactly, since a student's subclass may compute something else.
    """
    plain = type(network) is Sequential or (type(network) is Model and not network.needs_task)
    kinds = [type(layer) for layer in network.children.values()]
    return plain and len(kinds) > 1 and kinds == [Linear, ReLU] * (len(kinds) // 2) + [Linear]


def linear_names(network: Layer) -> list[str]:
    """Return the names of the Linear layers of such a chain."""
    return list(network.children)[::2]


def weights_of(network: Layer) -> list[Weights]:
    """Return the parameters of each of those layers."""
    linears = [network.children[name] for name in linear_names(network)]
    return [Weights(layer.params["W"], layer.params.get("b")) for layer in linears]


class AdamStep(NamedTuple):
    """m ← beta1 · m + g;  v ← beta2 · v + g²;  p ← p - rate · m / (√v + eps)"""

    beta1: float
    beta2: float
    rate: float
    eps: float


class Ops(Protocol):
    """Operations that write into the arrays that they are given."""

    @property
    def xp(self) -> ModuleType: ...

    def block_size(self, width: int) -> int:
        """How many examples deferred SGD should take at a time."""

    def gemm(self, a: Array, b: Array, out: Array, scale: float = 1, keep: float = 0) -> None:
        """out ← keep · out + scale · a @ b, with keep 0 or 1. Only a and b may be views."""

    def column_sums(self, x: Array, out: Array, scale: float = 1, keep: float = 0) -> None:
        """out ← keep · out + scale · the sum of the rows of x"""

    def bias_relu(self, z: Array, b: Array | None, h: Array) -> None:
        """h ← max(z + b, 0). May overwrite z."""

    def loss_gradient(self, z: Array, b: Array | None, onehot: Array, dz: Array) -> None:
        """z ← z + b, less any constant per row; dz ← (softmax(z) - onehot) / N"""

    def backward(self, dy: Array, h: Array, layer: Weights, dz: Array, lr: float) -> None:
        """dz ← (dy W) · [h > 0], back through a layer and the ReLU before it. Then `sgd`."""

    def sgd(self, dy: Array, x: Array, layer: Weights, lr: float) -> None:
        """W ← W - lr · dyᵀ x;  b ← b - lr · Σ dy"""

    def adam(
        self, dy: Array, x: Array, layer: Weights, m: Weights, v: Weights, step: AdamStep
    ) -> None:
        """Take `step` with the gradients dyᵀ x and Σ dy."""


class UpperLayers:
    """All that follows the first layer's product, with its working memory for some `batches`."""

    def __init__(self, ops: Ops, layers: list[Weights], batches: Batches) -> None:
        self.ops, self.layers, self.batches = ops, layers, batches
        xp, dtype, classes = ops.xp, layers[0].W.dtype, len(layers[-1].W)
        self.onehot = (batches.labels[:, None] == xp.arange(classes)).astype(dtype)
        self.logits = xp.empty(self.onehot.shape, dtype)
        # Outputs z, and activations h = relu(z). On the way back, each z becomes its own gradient.
        self.z = [xp.empty((batches.size, len(layer.W)), dtype) for layer in layers[1:]]
        self.h = [xp.empty((batches.size, len(layer.W)), dtype) for layer in layers[:-1]]

    def step(self, first: Array, number: int, rates: Sequence[float]) -> list[Array]:
        """Go forward and back from `first`, the first layer's x Wᵀ in the step of that `number`.

        Each upper layer takes an SGD step on the way, unless its entry in `rates` is 0. Returns the
        gradient at every layer's output. The first of those has taken the place of `first`.
        """
        ops, layers, z, h = self.ops, self.layers, [first, *self.z], self.h
        rows = slice(number * len(first), (number + 1) * len(first))
        logits = self.logits[rows]

        for i, output in enumerate([*z[1:-1], logits]):
            ops.bias_relu(z[i], layers[i].b, h[i])
            ops.gemm(h[i], layers[i + 1].W.T, output)
        ops.loss_gradient(logits, layers[-1].b, self.onehot[rows], z[-1])
        if self.batches.weight < 1:
            z[-1] *= self.batches.weight
        for i in reversed(range(len(h))):
            ops.backward(z[i + 1], h[i], layers[i + 1], z[i], rates[i + 1])
        return z

    def loss(self) -> Array:
        """No step needs the loss's value. So its share of the epoch's is computed once, here."""
        return self.batches.share * cross_entropy(self.logits, self.batches.labels)[0]


# Moves the weights, given each layer's gradient at its output and each layer's inputs.
Update = Callable[[list[Array], list[Array]], None]


def step_by_step(
    ops: Ops, layers: list[Weights], epoch: list[Batches], rates: Sequence[float], update: Update
) -> Array:
    """Train for one `epoch`, without deferring anything. Returns the mean loss.

    `rates` are those of `UpperLayers.step`, and `update` moves all the other layers.
    """
    losses, first = [], layers[0].W
    for batches in epoch:
        upper = UpperLayers(ops, layers, batches)
        Z = ops.xp.empty((batches.size, len(first)), first.dtype)
        for number in range(batches.steps):
            X = batches.inputs(number)
            ops.gemm(X, first.T, Z)
            update(upper.step(Z, number, rates), [X, *upper.h])
        losses.append(upper.loss())
    return sum(losses[1:], start=losses[0])
