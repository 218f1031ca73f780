import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minicl import InputError, check_gradients, mlp
from minicl.nn import BatchNorm, Linear, Residual, Sequential, Stage, Tanh, stages

sizes, steps, seeds = st.integers(1, 3), st.floats(0.01, 3), st.integers(0, 2**32 - 1)


def smooth(inputs, outputs, rng):
    return Sequential([Tanh(), Linear.random(inputs, outputs, rng)])


def times(factor):
    return Linear(np.array([[float(factor)]]))


@given(sizes, sizes, st.none() | sizes, steps, seeds)
def test_residual_backward(n, inputs, outputs, h, seed):
    rng = np.random.default_rng(seed)
    shortcut = outputs and Linear.random(inputs, outputs, rng)
    block = Residual(smooth(inputs, outputs or inputs, rng), h, shortcut)
    check_gradients(block, rng.standard_normal((n, inputs)))


@given(sizes, steps, st.booleans(), seeds)
def test_stage_backward(blocks, T, has_entry, seed):
    rng = np.random.default_rng(seed)
    entry = Residual(smooth(3, 2, rng), shortcut=Linear.random(3, 2, rng)) if has_entry else None
    stage = Stage([smooth(2, 2, rng) for _ in range(blocks)], T, entry)
    check_gradients(stage, rng.standard_normal((2, 3 if has_entry else 2)))


@pytest.mark.parametrize(("shortcut", "y", "dz"), [(None, 5, 25), (times(7), 17, 85)])
def test_a_block_by_hand(xp, shortcut, y, dz):
    block = Residual(times(3), 0.5, shortcut).copy().to(xp)
    z = xp.asarray([[2.0]])
    ours, cache = block.forward(z)
    our_dz, grads = block.backward(xp.asarray([[10.0]]), cache)
    assert (ours.item(), block(z).item(), our_dz.item(), grads["f.W"].item()) == (y, y, dz, 10)


@pytest.mark.parametrize("blocks", [1, 4, 50])
def test_a_stage_is_eulers_method(blocks):
    """For dz/dt = z, that is compound interest."""
    stage = Stage([times(1)] * blocks, T=2)
    assert stage(np.ones((1, 1))).item() == pytest.approx((1 + 2 / blocks) ** blocks)


def test_an_entry_block_comes_first_and_is_no_step():
    entry = Residual(Linear(np.zeros((1, 1)), np.ones(1)))
    stage = Stage([times(1), times(2)], T=1, entry=entry)
    assert (stage.depth, len(stage.fs), stage.h, entry.h) == (3, 2, 0.5, 1)
    assert stage(np.ones((1, 1))).item() == (1 + 1) * 1.5 * 2


def test_prediction_reaches_the_batch_norms_within():
    block = Residual(BatchNorm(1, eps=3), shortcut=BatchNorm(1, eps=15))
    assert block(np.array([[4.0], [8]])).tolist() == [[2 + 1], [4 + 2]]


def test_layers_and_stages_are_found_by_name():
    stage = Stage([BatchNorm(1)])
    network = Sequential({"body": Sequential([stage]), "head": times(1)})
    block = "body.0.block0"
    names = ["", "body", "body.0", block, f"{block}.f", f"{block}.shortcut", "head"]
    assert [name for name, _ in network.walk()] == names
    assert network.arrays().keys() - network.parameters().keys() == {
        f"{block}.f.mean",
        f"{block}.f.var",
    }
    assert (stages(network), stages(mlp(2, 2))) == ({"body.0": stage}, {})


def test_wrapping_shares_the_arrays_and_leaves_the_network_alone():
    network, x = Stage([times(3)], T=2), np.ones((1, 1))
    twin = network.wrap(lambda layer: Sequential([layer, Tanh()]) if layer.params else layer)
    assert (network(x).item(), twin(x).item()) == (7, pytest.approx(1 + 2 * np.tanh(3)))
    assert twin.parameters()["block0.f.0.W"] is network.parameters()["block0.f.W"]


def test_a_function_that_changes_the_shape_needs_a_shortcut():
    block = Residual(Linear(np.ones((1, 3))))  # whose output would broadcast
    for run in (block, block.forward):
        with pytest.raises(InputError, match=r"\(2, 1\).*\(2, 3\).*shortcut"):
            run(np.ones((2, 3)))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Residual(times(1), h=0), "the step h"),
        (lambda: Stage([times(1)], T=np.inf), "the time T"),
        (lambda: Stage([], entry=Residual(times(1))), "at least one block"),
    ],
)
def test_impossible_blocks_are_refused(make, cause):
    with pytest.raises(InputError, match=cause):
        make()
