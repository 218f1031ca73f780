"""Random layers, and the difference between training and prediction."""

import numpy as np
import pytest

from minicl import (
    SGD,
    InputError,
    Model,
    check_gradients,
    load_model,
    mlp,
    save_model,
    to_host,
    train_continually,
)
from minicl.continual import evaluate, reference_epoch
from minicl.growth import lipschitz
from minicl.nn import BatchNorm, Dropout, Layer, Linear, predicting, random_like, seeded, trial
from minicl.seeding import DeviceStream
from minicl.strategies import fisher
from tests.helpers import assert_same_arrays, assert_same_parameters, blobs
from tests.strategies.helpers import assert_close

X = np.random.default_rng(0).standard_normal((6, 4))


def test_the_stream_is_splitmix64(xp):
    def by_python_integers(state):
        while True:
            z = state = (state + 0x9E3779B97F4A7C15) % 2**64
            z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
            z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
            yield z ^ z >> 31

    assert next(by_python_integers(0)) == 0xE220A8397B1DCDAF  # the generator's known first output
    stream, expected = DeviceStream(2**64 - 5), by_python_integers(2**64 - 5)
    for shape in [(2, 3), (4,)]:
        drawn = to_host(stream.uniform_like(xp.zeros(shape, np.float32)))
        assert (drawn.shape, drawn.dtype) == (shape, np.float32)
        assert drawn.ravel().tolist() == [(next(expected) >> 40) / 2**24 for _ in drawn.flat]


def test_draws_are_uniform_and_unrelated_between_steps_epochs_and_trials():
    from scipy.stats import kstest

    x, draws = np.zeros(20_000), []
    for epoch in (0, 1):
        with seeded(0, 0, epoch):
            draws.append(random_like(x))
            with trial():
                draws.append(random_like(x))
            draws.append(random_like(x))
    assert kstest(np.concatenate(draws), "uniform").pvalue > 0.01
    assert np.abs(np.corrcoef(draws) - np.eye(6)).max() < 0.03


def test_dropout_drops_a_share_p_and_keeps_the_mean(xp):
    layer, x = Dropout(0.2), xp.ones((200, 100), np.float32)
    with seeded(0):
        y = to_host(layer.forward(x)[0])
    assert set(y.flat) == {0, 1.25} and y.dtype == np.float32
    assert np.mean(y == 0) == pytest.approx(0.2, abs=0.01)
    assert layer(x) is x and lipschitz(layer) == 1


@pytest.mark.parametrize("p", [-0.1, 1, float("nan")])
def test_an_impossible_probability_is_refused(p):
    with pytest.raises(InputError, match="dropout is a probability"):
        mlp(4, 3, dropout=p)


def test_the_gradient_check_holds_the_dropout_still_and_catches_a_wrong_one():
    class Unscaled(Dropout):
        def backward(self, dy, factor):
            return dy * (factor > 0), {}

    check_gradients(mlp(4, 5, 2, 3, dropout=0.5), X)
    with pytest.raises(AssertionError, match="by finite differences"):
        check_gradients(Unscaled(), X)


def test_the_fisher_is_that_of_the_prediction():
    with_dropout, without = (mlp(4, 5, 2, 3, dropout=p).astype(np.float64) for p in (0.5, 0))
    assert_close(fisher(with_dropout, X), fisher(without, X))


@pytest.mark.parametrize("strategy", ["naive", "ewc+replay"])
def test_one_seed_gives_one_run_on_each_back_end_and_masks_still_hold(xp, strategy):
    def run(xp, seed=0):
        model = mlp(4, 12, 1, [2, 2], alpha=0.5, dropout=0.5).astype(np.float64).to(xp)
        tasks = [
            blobs(4, 2, size=8),
            blobs(4, 2, 1, size=8),
        ]  # one batch, so its order is no matter
        train_continually(model, tasks, SGD(0.1), 3, seed=seed, strategy=strategy)
        return model

    assert_same_parameters(run(xp), model := run(np), 1e-12)
    with pytest.raises(AssertionError):
        assert_same_parameters(run(np, seed=1), model, 1e-6)
    start = mlp(4, 12, 1, [2, 2], alpha=0.5)
    moved = (model.parameters()["hidden1.W"] != start.parameters()["hidden1.W"]).any(axis=1)
    used = {row for t in (0, 1) for row in model.active_rows(t)["hidden1"]}
    assert set() < set(np.flatnonzero(moved)) <= used < set(range(12))


def test_a_step_with_dropout_does_not_wait_for_a_gpu(stand_in):
    x, y = blobs(4, 2).train_data(stand_in)
    model, order = mlp(4, 5, dropout=0.5).to(stand_in), stand_in.arange(len(x))
    stand_in.COUNTS.clear()
    reference_epoch(model, SGD(), x, y, order, 32)
    assert stand_in.COUNTS["synchronisations"] == 0


def test_dropout_and_a_frozen_batch_norm_are_saved(tmp_path):
    from minicl import residual_mlp
    from minicl.nn import load_parameters

    dropping, frozen = mlp(4, 3, dropout=0.25), residual_mlp(4, 3, batch_norm=True)
    frozen.children["norm"].frozen, frozen.children["norm"].momentum = True, 0.5
    for model in (dropping, frozen):
        save_model(model, tmp_path / "m.npz")
        assert repr(load_model(tmp_path / "m.npz")) == repr(model)
    load_parameters(twin := residual_mlp(4, 3, batch_norm=True), tmp_path / "m.npz")
    assert (twin.children["norm"].frozen, twin.children["norm"].momentum) == (True, 0.1)


class Hiding(Layer):
    """Holds a batch norm and dropout without declaring them, and counts its passes in a buffer."""

    def __init__(self):
        self.norm, self.dropout = BatchNorm(4), Dropout()
        self.buffers["passes"] = np.zeros(1)

    def forward(self, x):
        self.buffers["passes"] += 1
        return self.dropout.forward(self.norm.forward(x)[0])

    def backward(self, dy, cache):
        return dy * cache, {}


def test_testing_changes_nothing_in_a_block_that_has_only_forward_and_backward():
    block = Hiding()
    model = Model([block, Linear.random(4, 2, np.random.default_rng(0))])
    before = model.copy()
    assert evaluate(model, [blobs(4, 2)]) == evaluate(model, [blobs(4, 2)])
    assert_same_arrays(model, before)
    assert_same_arrays(block.norm, BatchNorm(4))
    np.testing.assert_allclose(block(X), X, atol=1e-4)


def test_a_trial_uses_the_batch_but_leaves_no_trace():
    layer = BatchNorm(4)
    with trial():
        np.testing.assert_allclose(layer.forward(X)[0].mean(axis=0), 0, atol=1e-12)
    with predicting():
        np.testing.assert_allclose(layer.forward(X)[0], X, atol=1e-4)
    assert_same_arrays(layer, BatchNorm(4))
