"""The multilayer perceptron (MLP): Linear layers, with an activation between each two.

x -> hidden1 -> activation1 -> ... -> hidden{depth} -> activation{depth} -> head -> logits
"""

from collections.abc import Callable, Sequence

import numpy as np

from minicl.errors import require, require_count
from minicl.nn.checks import activation_maker
from minicl.nn.dropout import Dropout
from minicl.nn.layers import Layer, Linear
from minicl.nn.masks import RowMasks
from minicl.nn.model import Model, shared_or_per_task
from minicl.seeding import random_stream


def mlp(
    inputs: int | Sequence[int],
    width: int,
    depth: int = 1,
    classes: int | Sequence[int] = 10,
    seed: int = 0,
    *,
    activation: str | Callable[..., Layer] | Layer = "relu",
    bias: bool = True,
    alpha: float = 1.0,
    exact_masks: bool = False,
    dropout: float = 0.0,
) -> Model:
    """Build a fully connected network of `depth` hidden layers, with `width` units each.

    inputs       the size of an example. A list gives each task an input layer of its own.
    classes      the number of outputs. A list gives each task a head of its own.
    seed         decides the initial weights and the masks.
    activation   a name such as "tanh", a layer's class, or a function from the width to a layer.
    bias         whether the Linear layers have biases.
    alpha        the share of each hidden layer that a task uses: see `RowMasks`.
    exact_masks  whether that share is exact, or a probability for each unit.
    dropout      the probability of dropping a hidden unit in training: see `Dropout`.
    """
    require_count("width", width)
    require_count("depth", depth)
    lengths = {np.size(sizes) for sizes in (inputs, classes) if np.ndim(sizes)}
    require(len(lengths) < 2 and 0 not in lengths, "a list of sizes needs one entry per task")
    make_activation = activation_maker(activation)
    masks = None if alpha == 1 else RowMasks(float(alpha), exact_masks, seed)

    def linear(position: int, fan_in: int, fan_out: int, task: int = 0) -> Layer:
        rng = random_stream(seed, "weights", position, task)
        active = 1.0 if position == 1 else alpha  # later layers get only the active units
        return Linear.random(fan_in, fan_out, rng, bias, active)

    first = shared_or_per_task(inputs, lambda size, task: linear(1, size, width, task))
    layers: dict[str, Layer] = {}
    for i in range(1, depth + 1):
        layers[f"hidden{i}"] = first if i == 1 else linear(i, width, width)
        layers[f"activation{i}"] = make_activation(width)
        if dropout:
            layers[f"dropout{i}"] = Dropout(dropout)
    layers["head"] = shared_or_per_task(classes, lambda k, task: linear(depth + 1, width, k, task))

    recipe: dict[str, object] = {"inputs": inputs, "width": width, "depth": depth, "bias": bias}
    recipe |= {"classes": classes, "activation": activation, "dropout": dropout}
    return Model(layers, masks, recipe if isinstance(activation, str) else None)  # no code is saved
