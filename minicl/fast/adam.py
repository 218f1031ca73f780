"""Adam in as few passes over the weights as possible.

Its update is not linear in the gradient, so nothing can be deferred. But constant factors can move
from the arrays to the scalars. With the sums M = m / (1 - β₁) and V = v / (1 - β₂),

    M ← β₁ M + g     V ← β₂ V + g²     p ← p - rate · M / (√V + ε')

where, with r = √((1 - β₂ᵗ) / (1 - β₂)), rate = lr · r (1 - β₁) / (1 - β₁ᵗ) and ε' = r ε.
"""

import math
from collections.abc import Sequence

from minicl.backend import Array
from minicl.fast.step import AdamOps, AdamStep, UpperLayers, Weights, weights_of
from minicl.nn import Adam, Layer


def adam_epoch(
    ops: AdamOps,
    network: Layer,
    adam: Adam,
    x: Array,
    y: Array,
    order: Array,
    batch_size: int,
    rates: Sequence[float] = (),
) -> Array:
    """Train for one epoch. `rates` has a learning rate for each layer, by default `adam`'s."""
    layers, (beta1, beta2) = weights_of(network), adam.betas
    rates, no_sgd = rates or [adam.lr] * len(layers), [0.0] * len(layers)
    upper = UpperLayers(ops, layers, y[order], batch_size)
    outputs = ops.xp.empty((batch_size, len(layers[0].W)), x.dtype)

    # The state is the optimiser's own, so that this routine and the reference can take turns.
    for name, p in network.parameters().items():
        if name not in adam.state:
            adam.state[name] = {"t": 0, "m": ops.xp.zeros_like(p), "v": ops.xp.zeros_like(p)}
        adam.state[name]["m"] /= 1 - beta1
        adam.state[name]["v"] /= 1 - beta2
    t = adam.state[name]["t"]  # steps so far, which `is_covered` has found the same for all

    def sums(key: str) -> list[Weights]:
        return [
            Weights(adam.state[f"{name}.W"][key], adam.state.get(f"{name}.b", {}).get(key))
            for name in list(network.children)[::2]
        ]

    M, V = sums("m"), sums("v")
    for start in range(0, len(order), batch_size):
        X = x.take(order[start : start + batch_size], axis=0)
        Z = outputs[: len(X)]
        ops.gemm(X, layers[0].W.T, Z)
        dz, h = upper.step(Z, start, no_sgd)

        t += 1
        r = math.sqrt((1 - beta2**t) / (1 - beta2))
        for i, inputs in enumerate([X, *h]):
            step = AdamStep(beta1, beta2, rates[i] * r * (1 - beta1) / (1 - beta1**t), r * adam.eps)
            ops.adam(dz[i], inputs, layers[i], M[i], V[i], step)

    for name in network.parameters():
        adam.state[name]["t"] = t
        adam.state[name]["m"] *= 1 - beta1
        adam.state[name]["v"] *= 1 - beta2
    return upper.mean_loss()
