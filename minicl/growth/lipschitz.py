"""How steep a block's function is: its Lipschitz constant L, with |f(a) - f(b)| ≤ L |a - b|.

Cloning a block changes the network's output by an amount that rises with L (Theorem 3), so L says
how risky it has become to put growing off.
"""

import math
from collections.abc import Callable

from minicl.backend import Array, array_module
from minicl.errors import InputError
from minicl.nn import Activation, BatchNorm, Conv2d, Dropout, Layer, Linear, Sequential, stages
from minicl.seeding import random_stream


def estimated_norm(layer: Linear | Conv2d, steps: int = 20, side: int = 8) -> float:
    """Estimate, from below, the most that `layer` can stretch its input: its spectral norm.

    It takes `steps` steps of power iteration, v ← Aᵀ A v. The forward pass without the bias is A,
    and the backward pass is Aᵀ, so no matrix is needed. A convolution is tried on an image of
    `side` by `side` pixels.
    """
    W, xp = layer.params["W"], array_module(layer.params["W"])
    if isinstance(layer, Conv2d):
        A: Layer = Conv2d(W, stride=layer.stride, padding=layer.padding)
        side = max(side, W.shape[1])  # a filter has to fit
        shape: tuple[int, ...] = (1, side, side, W.shape[3])
    else:
        A, shape = Linear(W), (1, W.shape[1])

    def length(v: Array) -> Array:
        return xp.sqrt((v * v).sum())

    # The start is always the same, so that a change in the estimate is a change in the layer.
    v = xp.asarray(random_stream(0, "power iteration").standard_normal(shape), dtype=W.dtype)
    for _ in range(steps):
        Av, cache = A.forward(v)
        v, _ = A.backward(Av, cache)
        v /= length(v) + 1e-30  # the length is 0 for a layer of zeros
    return float(length(A(v)))


def lipschitz(layer: Layer, norm: Callable[[Linear | Conv2d], float] = estimated_norm) -> float:
    """Estimate the Lipschitz constant of `layer` in prediction, as the product of its parts'.

    `norm` gives the constant of a Linear layer or a convolution.
    """
    if isinstance(layer, Sequential):
        return math.prod(lipschitz(child, norm) for child in layer.children.values())
    if isinstance(layer, Linear | Conv2d):
        return norm(layer)
    if isinstance(layer, BatchNorm):  # which multiplies each channel by γ / σ
        sigma = (layer.buffers["var"] + layer.eps) ** 0.5
        return float(abs(layer.params["gamma"] / sigma).max())
    if isinstance(layer, Dropout):  # which does nothing in prediction
        return 1.0
    if isinstance(layer, Activation) and hasattr(layer, "lipschitz"):
        return layer.lipschitz
    raise InputError(
        f"the Lipschitz constant of {type(layer).__name__} is not known; "
        "an activation of your own needs to subclass Activation and have the attribute "
        "`lipschitz`, and for a whole network there is block_lipschitz"
    )


def block_lipschitz(network: Layer, entry_blocks: bool = False) -> list[float]:
    """Estimate the Lipschitz constant of f, without h, in each of `network`'s cloneable blocks.

    With `entry_blocks`, the blocks that change the shape count too, as in the authors' code.
    """
    return [
        lipschitz(block.children["f"])
        for stage in stages(network).values()
        for name, block in stage.children.items()
        if entry_blocks or name != "entry"
    ]
