"""What the fast SGD and Adam routines share: everything in a step above the first product.

It is the reference step, rearranged so that arrays are reused and no gradient of a weight is
stored. It is written once, in terms of a few operations that `cpu` and `gpu` each provide.
"""

from collections.abc import Sequence
from types import ModuleType
from typing import NamedTuple, Protocol

from minicl.backend import Array
from minicl.continual.loop import batch_weight
from minicl.nn import Layer, cross_entropy


class Weights(NamedTuple):
    """One Linear layer's parameters, or arrays of the same shapes."""

    W: Array
    b: Array | None


def weights_of(network: Layer) -> list[Weights]:
    """Of a network whose layers are Linear and ReLU in turn."""
    linears = list(network.children.values())[::2]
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
        """out ← keep · out + scale · a @ b. Only a and b may be transposed or cut-out views."""

    def bias_relu(self, z: Array, b: Array | None, h: Array) -> None:
        """h ← max(z + b, 0). May overwrite z."""

    def loss_gradient(self, z: Array, b: Array | None, onehot: Array, dz: Array) -> None:
        """z ← z + b, less any constant per row; dz ← (softmax(z) - onehot) / N"""

    def backward(self, dy: Array, h: Array, layer: Weights, dz: Array, lr: float) -> None:
        """dz ← (dy W) · [h > 0], back through a layer and the ReLU before it. Then `sgd`."""

    def sgd(self, dy: Array, x: Array, layer: Weights, lr: float) -> None:
        """W ← W - lr · dyᵀ x;  b ← b - lr · Σ dy"""


class AdamOps(Ops, Protocol):
    def adam(
        self, dy: Array, x: Array, layer: Weights, m: Weights, v: Weights, step: AdamStep
    ) -> None:
        """Take `step` with the gradients dyᵀ x and Σ dy."""


class UpperLayers:
    """All that follows the first layer's product, with its working memory for one epoch."""

    def __init__(self, ops: Ops, layers: list[Weights], labels: Array, batch_size: int) -> None:
        self.ops, self.layers, self.labels = ops, layers, labels
        xp, dtype, classes = ops.xp, layers[0].W.dtype, len(layers[-1].W)
        self.onehot = (labels[:, None] == xp.arange(classes)).astype(dtype)
        self.logits = xp.empty((len(labels), classes), dtype)
        # Outputs z, and activations h = relu(z). On the way back, each z becomes its own gradient.
        self.z = [xp.empty((batch_size, len(layer.W)), dtype) for layer in layers[1:]]
        self.h = [xp.empty((batch_size, len(layer.W)), dtype) for layer in layers[:-1]]

    def step(
        self, first: Array, start: int, rates: Sequence[float]
    ) -> tuple[list[Array], list[Array]]:
        """Go forward and back from `first`, the first layer's x Wᵀ for the batch at `start`.

        Each upper layer takes an SGD step on the way, unless its entry in `rates` is 0. Returns the
        gradient at every layer's output (the first is now in `first`), and the activations.
        """
        ops, layers, n = self.ops, self.layers, len(first)
        z, h, logits = [first, *self.z], self.h, self.logits[start : start + n]
        if n < len(h[0]):  # the last batch may be short
            z, h = [array[:n] for array in z], [array[:n] for array in h]

        for i, output in enumerate([*z[1:-1], logits]):
            ops.bias_relu(z[i], layers[i].b, h[i])
            ops.gemm(h[i], layers[i + 1].W.T, output)
        ops.loss_gradient(logits, layers[-1].b, self.onehot[start : start + n], z[-1])
        if n < len(self.h[0]):
            z[-1] *= batch_weight(n, full=len(self.h[0]))
        for i in reversed(range(len(h))):
            ops.backward(z[i + 1], h[i], layers[i + 1], z[i], rates[i + 1])
        return z, h

    def mean_loss(self) -> Array:
        """No step needs the loss's value, so it is computed once, from all the epoch's logits."""
        return cross_entropy(self.logits, self.labels)[0]
