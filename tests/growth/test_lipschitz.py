import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minicl import InputError, resnet
from minicl.growth import block_lipschitz, estimated_norm, grow, lipschitz
from minicl.nn import (
    Activation,
    BatchNorm,
    Conv2d,
    LeakyReLU,
    Linear,
    MaxPool,
    Residual,
    Sequential,
    Sigmoid,
    Stage,
)

sizes, seeds = st.integers(1, 30), st.integers(0, 2**32 - 1)


def largest_singular_value(layer, shape):
    """Of the layer's explicit matrix, whose rows are what it makes of each unit vector."""
    units = np.eye(np.prod(shape)).reshape(-1, *shape)
    matrix = (layer(units) - layer(0 * units)).reshape(len(units), -1)
    return np.linalg.svd(matrix, compute_uv=False)[0]


@given(sizes, sizes, seeds)
def test_a_dense_estimate_is_just_below_the_largest_singular_value(inputs, outputs, seed):
    layer = Linear.random(inputs, outputs, np.random.default_rng(seed)).astype(np.float64)
    exact = largest_singular_value(layer, (inputs,))
    assert 0.9 * exact < estimated_norm(layer) <= exact * (1 + 1e-12)


@pytest.mark.parametrize(
    ("size", "stride", "padding"), [(3, 1, 1), (3, 2, 1), (1, 2, 0), (2, 1, 0)]
)
def test_a_convolutions_estimate_converges_to_that_of_its_matrix(size, stride, padding):
    rng = np.random.default_rng(0)
    layer = Conv2d.random(2, 3, rng, size, stride, padding, bias=True).astype(np.float64)
    exact = largest_singular_value(layer, (8, 8, 2))
    assert 0.95 * exact < estimated_norm(layer) <= exact * (1 + 1e-12)
    exact = largest_singular_value(layer, (3, 3, 2))
    assert estimated_norm(layer, steps=150, side=3) == pytest.approx(exact, rel=1e-3)


def test_batch_norm_stretches_by_its_steepest_channel(xp):
    layer = BatchNorm(3, eps=1).astype(np.float64)
    layer.params["gamma"][:], layer.buffers["var"][:] = [1, -6, 10], [0, 3, 24]
    assert largest_singular_value(layer, (3,)) == pytest.approx(3)
    assert lipschitz(layer.to(xp)) == pytest.approx(3)


def test_the_constants_of_the_parts_are_multiplied(xp):
    first, second = Linear(np.diag([1.0, -3]), np.full(2, 50.0)), Linear(np.array([[3.0, 4]]))
    f = Sequential([first, LeakyReLU(-2), Sequential([second, Sigmoid()])]).to(xp)
    assert lipschitz(f) == pytest.approx(3 * 2 * 5 / 4)
    assert lipschitz(f, norm=lambda _: 10) == 10 * 2 * 10 / 4


@pytest.mark.filterwarnings("error")
def test_a_layer_of_zeros_has_constant_0(xp):
    for layer in (Linear(np.zeros((2, 2), np.float32)), Conv2d(np.zeros((1, 3, 3, 1), np.float32))):
        assert estimated_norm(layer.to(xp)) == 0


def test_blocks_are_measured_without_their_step_and_without_the_entry():
    entry, *fs = (Linear(np.array([[w]])) for w in (9.0, 2.0, -5.0))
    stage = Stage(fs, T=0.1, entry=Residual(entry))
    assert block_lipschitz(stage) == pytest.approx([2, 5])
    grow(stage, 5)
    assert block_lipschitz(stage) == pytest.approx([2, 2, 5, 5])


def test_back_ends_agree_and_measuring_changes_nothing(cupy):
    model = resnet((4, 4), 4, widths=[2])
    before, expected = model.copy().arrays(), block_lipschitz(model)
    np.testing.assert_equal(model.arrays(), before)
    assert block_lipschitz(model.to(cupy)) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("layer", [MaxPool(), Activation()])
def test_an_unknown_constant_is_not_guessed(layer):
    with pytest.raises(InputError, match=f"{type(layer).__name__} is not known"):
        lipschitz(Sequential([layer]))
