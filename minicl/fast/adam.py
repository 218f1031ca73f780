"""Adam in as few passes over the weights as possible.

Its update is not linear in the gradient, so nothing can be deferred. But constant factors can move
from the arrays to the scalars. With the sums M = m / (1 - β₁) and V = v / (1 - β₂),

    M ← β₁ M + g     V ← β₂ V + g²     p ← p - rate · M / (√V + ε')

where, with r = √((1 - β₂ᵗ) / (1 - β₂)), rate = lr · r (1 - β₁) / (1 - β₁ᵗ) and ε' = r ε.
"""

import math
from collections.abc import Sequence

from minicl.backend import Array
from minicl.fast.batches import Batches
from minicl.fast.step import AdamStep, Ops, Weights, linear_names, step_by_step, weights_of
from minicl.nn import Adam, Layer


def adam_epoch(
    ops: Ops, network: Layer, adam: Adam, epoch: list[Batches], rates: Sequence[float]
) -> Array:
    """Train for one `epoch`, and return the mean loss. `rates` has a rate for each layer."""
    layers, (beta1, beta2) = weights_of(network), adam.betas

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
            for name in linear_names(network)
        ]

    M, V = sums("m"), sums("v")

    def update(dz: list[Array], inputs: list[Array]) -> None:
        nonlocal t
        t += 1
        r = math.sqrt((1 - beta2**t) / (1 - beta2))
        for i, rate in enumerate(rates):
            step = AdamStep(beta1, beta2, rate * r * (1 - beta1) / (1 - beta1**t), r * adam.eps)
            ops.adam(dz[i], inputs[i], layers[i], M[i], V[i], step)

    loss = step_by_step(ops, layers, epoch, [0.0] * len(layers), update)
    for name in network.parameters():
        adam.state[name]["t"] = t
        adam.state[name]["m"] *= 1 - beta1
        adam.state[name]["v"] *= 1 - beta2
    return loss
