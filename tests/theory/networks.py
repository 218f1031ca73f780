"""Networks to test bounds on: random ones, and chains that can be worked by hand."""

import numpy as np
from hypothesis import strategies as st

from minicl import Model, mlp
from minicl.nn import LeakyReLU, Linear, ReLU, Sigmoid, Tanh

ONE = np.ones((1, 1))
THROUGH_ZERO = [ReLU(), LeakyReLU(0.2), LeakyReLU(-3), Tanh()]


def chain(weights, biases=None, activation=ReLU):
    """A network of width 1."""
    layers = []
    for i, weight in enumerate(weights):
        bias = None if biases is None else np.array([float(biases[i])])
        layers += [Linear(ONE * weight, bias), activation()]
    return Model(layers[:-1])


def doubling_chains(tasks):
    return [chain([2**t, 2**t]) for t in range(tasks + 1)]


@st.composite
def runs(draw, general=False, masks=True, tasks=2, sizes=(1e-3, 0.1, 0.5, 3, 30)):
    """Models after each random update, and a batch. `general` allows biases and φ(0) ≠ 0."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    inputs, width, classes = (draw(st.integers(1, 6)) for _ in range(3))
    model = mlp(
        inputs,
        width,
        draw(st.integers(1, 4)),
        [classes] * tasks if draw(st.booleans()) else classes,
        int(rng.integers(1000)),
        bias=general and draw(st.booleans()),
        alpha=draw(st.sampled_from([0.5, 1.0])) if masks else 1.0,
        exact_masks=draw(st.booleans()),
    ).astype(np.float64)
    for name in model.children:
        if name.startswith("activation"):
            model.children[name] = draw(st.sampled_from(THROUGH_ZERO + [Sigmoid()] * general))
    for p in model.parameters().values():
        p *= draw(st.sampled_from([0.3, 1, 5]))

    models, size, aligned = [model], draw(st.sampled_from(sizes)), draw(st.booleans())
    for t in range(1, tasks):
        models.append(models[-1].copy())
        with models[-1].training(t) as network:
            for p in network.parameters().values():
                # Stretching the weights as they are comes closest to most bounds.
                direction = p if aligned else rng.standard_normal(p.shape)
                p += (
                    direction * rng.uniform(0, size) * np.linalg.norm(p) / np.linalg.norm(direction)
                )
    return models, draw(st.sampled_from([0.1, 1, 10])) * rng.standard_normal((8, inputs))
