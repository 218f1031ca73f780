"""How steep a block's function is: its Lipschitz constant L, with |f(a) - f(b)| ≤ L |a - b|.

Cloning a block changes the network's output by an amount that rises with L (Theorem 3), so L says
how risky it has become to put growing off.
"""

import math
from collections.abc import Callable

from minicl.backend import Array, array_module
from minicl.errors import InputError
from minicl.nn import Activation, BatchNorm, Conv2d, Layer, Linear, Sequential, stages
from minicl.seeding import random_stream


def estimated_norm(layer: Linear | Conv2d, steps: int = 20, side: int = 8) -> float:
    """The most that the layer, without its bias, can stretch its input: an estimate from below.

    Power iteration repeats v ← Aᵀ A v. The forward pass is A and the backward pass is Aᵀ, so it
    needs no matrix, and serves a convolution too. That one is tried on `side` by `side` pixels.
    """
    W, xp = layer.params["W"], array_module(layer.params["W"])
    if isinstance(layer, Conv2d):
        A: Layer = Conv2d(W, stride=layer.stride, padding=layer.padding)
        side = max(side, W.shape[1])  # a filter has to fit
        shape: tuple[int, ...] = (1, side, side, W.shape[3])
    else:
        A, shape = Linear(W), (1, W.shape[1])

    def length(v: Array) -> Array:
        root: Array = xp.sqrt((v * v).sum())
        return root

    # The start is always the same, so that a change in the estimate is a change in the layer.
    v = xp.asarray(random_stream(0, "power iteration").standard_normal(shape), dtype=W.dtype)
    for _ in range(steps):
        Av, cache = A.forward(v)
        v, _ = A.backward(Av, cache)
        v /= length(v) + 1e-30  # the length is 0 for a layer of zeros
    return float(length(A(v)))


def lipschitz(layer: Layer, norm: Callable[[Linear | Conv2d], float] = estimated_norm) -> float:
    """The product of the constants of a layer's parts, as it computes in prediction."""
    if isinstance(layer, Sequential):
        return math.prod(lipschitz(child, norm) for child in layer.children.values())
    if isinstance(layer, Linear | Conv2d):
        return norm(layer)
    if isinstance(layer, BatchNorm):  # which multiplies each channel by γ / σ
        sigma = (layer.buffers["var"] + layer.eps) ** 0.5
        return float(abs(layer.params["gamma"] / sigma).max())
    if isinstance(layer, Activation) and hasattr(layer, "lipschitz"):
        return layer.lipschitz
    raise InputError(
        f"the Lipschitz constant of {type(layer).__name__} is not known; "
        "an activation of your own needs to subclass Activation and have the attribute "
        "`lipschitz`, and for a whole network there is block_lipschitz"
    )


def block_lipschitz(network: Layer) -> list[float]:
    """An estimate for the function f of each block that can be cloned. The step h is not in it."""
    return [lipschitz(f) for stage in stages(network).values() for f in stage.fs]
