"""Stages to test bounds on: random ones, and scalar ones that can be worked by hand."""

import numpy as np
from hypothesis import strategies as st

from minicl.growth import grow
from minicl.nn import BatchNorm, LeakyReLU, Linear, Sigmoid, Stage, Tanh, conv_branch, dense_branch

seeds = st.integers(0, 2**32 - 1)


def line(slope, offset=0):
    """The scalar block f(z) = slope · z + offset."""
    return Linear(np.array([[float(slope)]]), np.array([float(offset)]))


def at(*xs):
    return np.array(xs, dtype=float)[:, None]


def grown(stage, blocks=None, method="clone"):
    deep = stage.copy()
    grow(deep, blocks, method)
    return deep


def random_block(rng, conv=False, scale=1):
    """Of two channels, with batch-norm statistics and scales that are far from the initial ones."""
    f = conv_branch(2, 2, rng) if conv else dense_branch(2, rng, batch_norm=rng.random() < 0.5)
    if rng.random() < 0.5:
        f.children["activation2"] = [Tanh(), Sigmoid(), LeakyReLU(-2)][rng.integers(3)]
    for layer in f.children.values():
        for p in layer.params.values():
            p *= scale
        if isinstance(layer, BatchNorm):
            for name, array in layer.arrays().items():
                array[...] = rng.uniform(0.3 if name == "var" else -2, 2, 2)
    return f


@st.composite
def growths(draw, conv=False):
    """A stage, a deeper one that is grown from it or unrelated, and a batch."""
    rng = np.random.default_rng(draw(seeds))
    N, T, scale = rng.integers(1, 4), rng.choice([0.1, 1, 3]), rng.choice([0.1, 1, 3])
    blocks = int(N * rng.integers(1, 4) + rng.choice([0, 0, 1, 2]))
    shallow = Stage([random_block(rng, conv, scale) for _ in range(N)], T)
    method = draw(st.sampled_from(["clone", "zero", "random", "unrelated"]))
    if method == "unrelated":
        deep = Stage([random_block(rng, conv, scale) for _ in range(blocks)], T)
    else:
        deep = grown(shallow, blocks, method)
    shape = (rng.integers(1, 4), *[4, 3] * conv, 2)
    return shallow, deep, rng.choice([0.1, 1, 100]) * rng.standard_normal(shape)
