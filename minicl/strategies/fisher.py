"""The diagonal of the Fisher information, exactly, and without a loop over examples.

    F = (1 / N) Σₙ Σ_c p(c | xₙ) (∂ log p(c | xₙ) / ∂θ)²

Each example's gradient is squared before the mean is taken. Backprop sums over the batch first,
and the square of that sum is another quantity, which shrinks as batches grow.
"""

from typing import TypeGuard, TypeVar

from minicl.backend import Array, array_module
from minicl.edits import changed
from minicl.nn import BatchNorm, Conv2d, Layer, Linear, PerTask, Residual, Sequential, log_softmax
from minicl.nn.convolution import padded, patches
from minicl.nn.layers import Cache, Grads, WithoutDx
from minicl.nn.mode import predicting
from minicl.nn.parameters import prefixed

FISHER_BATCH = 256
L = TypeVar("L", bound=Layer)


def fisher(network: Layer, x: Array, batch_size: int = FISHER_BATCH) -> Grads:
    """Return F, the importance of each of `network`'s parameters for the examples `x`.

    It is that of the network as it predicts: without dropout, and with batch norm's running
    means. It needs no labels, and `batch_size` decides only how much memory is used.
    """
    with predicting():
        return _fisher(network, x, batch_size)


def _fisher(network: Layer, x: Array, batch_size: int) -> Grads:
    xp, metered = array_module(x), _with_meters(network.copy())
    meters = {name: layer for name, layer in metered.walk() if isinstance(layer, Meter)}
    total = {name: xp.zeros_like(p) for name, p in network.parameters().items()}
    for start in range(0, len(x), batch_size):
        logits, cache = metered.forward(x[start : start + batch_size])
        p, classes = xp.exp(log_softmax(logits)), xp.arange(logits.shape[1])
        for c in range(len(classes)):
            # ∂ log p_c / ∂ logits = onehot(c) - p. The factor √p_c becomes p_c when it is squared.
            metered.param_grads(xp.sqrt(p[:, c : c + 1]) * ((classes == c) - p), cache)
        for prefix, meter in meters.items():
            for name, squares in prefixed(prefix, meter.reading()).items():
                total[name.lstrip(".")] += squares
    return {name: squares / len(x) for name, squares in total.items()}


class Meter(Layer):
    """Takes a layer's place, and adds up the squares of each example's gradients as they pass.

    It is an instrument, not a layer to train: it remembers its last batch.
    """

    def __init__(self, layer: Layer) -> None:
        self.layer = layer
        self.sums: Grads = {}

    def forward(self, x: Array) -> tuple[Array, Cache]:
        self.x, self.sums = x, {}
        return self.layer.forward(x)

    def backward(self, dy: Array, cache: Cache) -> tuple[Array, Grads]:
        return self.layer.backward(dy, cache)[0], self.param_grads(dy, cache)

    def param_grads(self, dy: Array, cache: Cache) -> Grads:
        for name, each in _example_grads(self.layer, self.x, dy, cache).items():
            self.sums[name] = self.sums.get(name, 0) + (each * each).sum(axis=0)
        return {}

    def reading(self) -> Grads:
        return self.sums


class LinearMeter(Meter):
    """One example's dW is the outer product dy xᵀ, and its square is dy² (x²)ᵀ. So the sum over
    examples is a matrix product, and the classes can be added up before it."""

    def backward(self, dy: Array, cache: Cache) -> tuple[Array, Grads]:
        return dy @ self.layer.params["W"], self.param_grads(dy, cache)

    def param_grads(self, dy: Array, cache: Cache) -> Grads:
        self.sums["dy"] = self.sums.get("dy", 0) + dy * dy  # (N, H)
        return {}

    def reading(self) -> Grads:
        return self.layer.param_grads(self.sums["dy"], self.x * self.x) if self.sums else {}


def _with_meters(layer: Layer) -> Layer:
    """Changes `layer`. One of your own is metered as a whole, however it uses its children."""
    if isinstance(layer, Sequential | Residual | PerTask) and not layer.params:
        layer.children = {name: _with_meters(child) for name, child in layer.children.items()}
        return layer
    for _, part in layer.walk():
        if isinstance(part, BatchNorm):  # for a subclass that does not ask `is_training`
            part.frozen = True
    if _is_plain(layer, Linear):
        return LinearMeter(layer)
    return Meter(layer) if layer.parameters() else layer


def _is_plain(layer: Layer, kind: type[L]) -> TypeGuard[L]:
    """Whether this file's formula for `kind` holds: `layer` is no subclass, and is unchanged."""
    return type(layer) is kind and not changed(layer, "forward", "backward", "param_grads")


def _example_grads(layer: Layer, x: Array, dy: Array, cache: Cache) -> Grads:
    """Each example's own gradient: (N, *the parameter's shape)."""
    n, xp = len(x), array_module(x)
    if _is_plain(layer, BatchNorm):
        centred, sigma, _ = cache
        terms = {"gamma": dy * centred / sigma, "beta": dy}
        return {name: term.reshape(n, -1, x.shape[-1]).sum(axis=1) for name, term in terms.items()}
    if _is_plain(layer, Conv2d):
        W = layer.params["W"]
        rows = patches(padded(x, layer.padding), W.shape[1], layer.stride).reshape(n, -1, W[0].size)
        dy = dy.reshape(n, -1, len(W))  # (N, pixels, O), as rows is (N, pixels, k·k·C)
        grads = {"W": (dy.transpose(0, 2, 1) @ rows).reshape(n, *W.shape), "b": dy.sum(axis=1)}
        return {name: grads[name] for name in layer.params}
    # A layer of your own: one example at a time, which is slow but needs no formula.
    own = WithoutDx(layer)
    each = [own.backward(dy[i : i + 1], layer.forward(x[i : i + 1])[1])[1] for i in range(n)]
    return {name: xp.stack([grads[name] for grads in each]) for name in each[0]}
