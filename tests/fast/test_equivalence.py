"""Each fast path computes what the reference computes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

from minicl import SGD, Adam, Model, mlp, rotated, to_host, train_continually
from minicl.continual import Trainer, reference_epoch
from minicl.fast import cpu, fused, is_covered, pixels, sgd
from minicl.fast.cpu import CpuOps
from minicl.fast.fused import fused_epoch
from minicl.fast.gpu import GpuOps
from minicl.nn import LayerRates, Linear, ReLU
from minicl.strategies import Replay
from tests.helpers import assert_same_parameters, blobs

OPTIMIZERS = [
    lambda: SGD(0.02),
    lambda: SGD(0.01, momentum=0.9, weight_decay=0.05),
    lambda: Adam(0.01, (0.8, 0.95), 1e-4),
]


def tune(monkeypatch, block, long=False):
    """Make a small epoch take the routes of a large one."""
    for ops in (CpuOps, GpuOps):
        monkeypatch.setattr(ops, "block_size", lambda self, width: block)
    monkeypatch.setattr(cpu, "PIECE", 1000)
    monkeypatch.setattr(sgd, "FEWEST_STEPS", 1)
    monkeypatch.setattr(pixels, "NARROWEST", 1)
    for name in ("LONG_FOR_SGD", "LONG_FOR_ADAM"):
        monkeypatch.setattr(fused, name, 0 if long else np.inf)


def assert_same_epoch(xp, model, make, size, batch_size, tolerance, blank=0.0):
    rng = np.random.default_rng(0)
    first, *_, head = model.parameters().values()
    x = rng.standard_normal((size, first.shape[1])).astype(first.dtype)
    x *= rng.random(x.shape) >= blank
    data = x, rng.integers(len(head), size=size), rng.permutation(size)
    fast, ours, theirs = model.copy().to(xp), make(), make()
    loss = fused_epoch(fast, ours, *map(xp.asarray, data), batch_size)
    expected = reference_epoch(model, theirs, *data, batch_size)
    assert float(loss) == pytest.approx(expected, tolerance)
    assert_same_parameters(fast, model, tolerance)
    for name, state in theirs.state.items():
        for key, value in state.items():
            found = ours.state[name][key]
            np.testing.assert_allclose(to_host(found), value, 10 * tolerance, 10 * tolerance)
    assert {p.dtype for p in fast.parameters().values()} == {first.dtype}


@pytest.mark.parametrize("make", OPTIMIZERS)
@given(
    sizes=st.lists(st.sampled_from([1, 2, 7, 49, 131]), min_size=3, max_size=5),
    biases=st.lists(st.booleans(), min_size=4, max_size=4),
    size=st.integers(1, 90),
    batch_size=st.integers(1, 40),
    block=st.integers(1, 64),
    long=st.booleans(),
)
def test_any_shape(xp, monkeypatch, make, sizes, biases, size, batch_size, block, long):
    tune(monkeypatch, block, long)
    rng, layers = np.random.default_rng(1), []
    for inputs, outputs, bias in zip(sizes, sizes[1:], biases, strict=False):
        layers += [Linear.random(inputs, outputs, rng, bias), ReLU()]
    assert_same_epoch(xp, Model(layers[:-1]).astype(np.float64), make, size, batch_size, 1e-8)


@given(
    momentum=st.sampled_from([0, 1e-9, 0.3, 0.9, 0.999]),
    decay=st.sampled_from([0, 1e-4, 0.5, 100]),  # at 100, a step leaves nothing of the old W
    size=st.integers(1, 300),
    batch_size=st.integers(1, 4),
    steps=st.integers(2, 20),
    blank=st.sampled_from([0, 0.9, 0.99, 1]),
    bias=st.booleans(),
    long=st.booleans(),
)
@settings(max_examples=60)
def test_any_momentum_and_decay_with_blank_pixels(
    xp, monkeypatch, momentum, decay, size, batch_size, steps, blank, bias, long
):
    tune(monkeypatch, steps * batch_size, long)
    model = mlp(41, 9, 1, 3, bias=bias).astype(np.float64)
    assert_same_epoch(xp, model, lambda: SGD(0.01, momentum, decay), size, batch_size, 1e-8, blank)


def test_blank_pixels_are_left_out_and_their_weights_stay_bit_identical(digits, monkeypatch):
    (x, y), model, columns = rotated(digits)[0].train_data(), mlp(784, 200), []
    before, arrange = model.parameters()["hidden1.W"].copy(), pixels.PixelRows.arrange

    def watched(rows, block):
        X = arrange(rows, block)
        columns.append((X.shape[1], 1 + block.any(axis=0).sum()))
        return X

    monkeypatch.setattr(pixels.PixelRows, "arrange", watched)
    fused_epoch(model, SGD(0.1), x, y, np.arange(500), 16)
    assert len(columns) > 1 and all(taken == needed < 600 for taken, needed in columns)
    moved = (model.parameters()["hidden1.W"] != before).any(axis=0)
    assert (moved == x.any(axis=0)).all()


def test_each_layer_may_have_its_own_rate_under_momentum(xp, monkeypatch):
    tune(monkeypatch, 16)
    make = lambda: LayerRates(SGD(0.01, 0.9, 0.1), {"hidden1": 3, "head": 0.5})  # noqa: E731
    assert_same_epoch(xp, mlp(5, 9, 2, 3).astype(np.float64), make, 70, 4, 1e-9)


@pytest.mark.parametrize("make", OPTIMIZERS)
@settings(max_examples=12)
@given(
    ratio=st.sampled_from([0.1, 1, 2.5]),
    buffer_size=st.sampled_from([0, 1, 30]),
    batch_size=st.sampled_from([2, 7, 13, 200]),
    block=st.sampled_from([1, 100]),
    keep=st.booleans(),
)
def test_replay(xp, monkeypatch, make, ratio, buffer_size, batch_size, block, keep):
    tune(monkeypatch, block)
    tasks, model = [blobs(5, 3, seed, 41) for seed in range(3)], mlp(5, 9, 1, 3).astype(np.float64)

    def run(model, **how):
        how |= {"strategy": Replay(buffer_size, ratio), "keep_optimizer": keep}
        return train_continually(model, tasks, make(), 2, batch_size, **how)

    fast = model.copy().to(xp)
    assert run(fast).paths == ["fast"] and run(model, reference=True).paths == ["reference"]
    assert_same_parameters(fast, model, 1e-8)


@pytest.mark.parametrize("make", OPTIMIZERS)
@pytest.mark.parametrize(("width", "depth"), [(33, 1), (1031, 1), (515, 2)])
def test_real_sizes_with_the_real_tuning(xp, make, width, depth):
    model = mlp(301, width, depth, 7).astype(np.float64)
    assert_same_epoch(xp, model, make, 531, 32, 1e-8, blank=0.995)


@pytest.mark.parametrize("make", OPTIMIZERS)
def test_real_sizes_with_the_operations_of_a_long_epoch(monkeypatch, make):
    for name in ("LONG_FOR_SGD", "LONG_FOR_ADAM"):
        monkeypatch.setattr(fused, name, 0)
    assert_same_epoch(np, mlp(301, 515, 2, 7).astype(np.float64), make, 531, 32, 1e-8, 0.995)


@pytest.mark.parametrize("momentum", [0.5, 0.9])
def test_deferring_momentum_does_not_enlarge_float32_s_rounding(digits, momentum):
    """Both are measured against float64. The median ignores a ReLU that rounding has flipped."""
    (x, y), order = rotated(digits)[0].train_data(), np.tile(np.arange(500), 4)

    def trained(epoch, dtype):
        model = mlp(784, 200).astype(dtype)
        epoch(model, SGD(0.001, momentum, 1e-3), x.astype(dtype), y, order, 16)
        return model.parameters()["hidden1.W"]

    exact, epochs = trained(reference_epoch, np.float64), (fused_epoch, reference_epoch)
    ours, usual = (np.median(abs(trained(f, np.float32) - exact)) for f in epochs)
    assert 0 < ours < 5 * usual


@pytest.mark.parametrize("make", OPTIMIZERS)
def test_float32(xp, make):
    assert_same_epoch(xp, mlp(29, 131, 2, 7), make, 101, 32, 2e-5)


@pytest.mark.parametrize("make", OPTIMIZERS)
@settings(max_examples=10)
@given(
    alpha=st.sampled_from([0.3, 1]),
    depth=st.integers(1, 3),
    own_layers=st.booleans(),
    batch_size=st.integers(5, 130),
)
def test_whole_runs_with_masks_and_per_task_layers(xp, make, alpha, depth, own_layers, batch_size):
    tasks = [blobs(5, 2, 0), blobs(9 if own_layers else 5, 7, 1)]
    inputs, classes = ([5, 9], [2, 7]) if own_layers else (5, 7)
    model = mlp(inputs, 140, depth, classes, alpha=alpha).astype(np.float64)
    fast = model.copy().to(xp)

    def covered_epoch(network, optimizer, x, *rest):
        assert is_covered(network, optimizer, x)
        return fused_epoch(network, optimizer, x, *rest)

    result = Trainer(make(), 2, batch_size, run_epoch=covered_epoch).learn(fast, tasks)
    assert result.accuracy == Trainer(make(), 2, batch_size).learn(model, tasks).accuracy
    assert_same_parameters(fast, model, 1e-8)


@pytest.mark.parametrize("make", OPTIMIZERS[1:])
def test_an_optimiser_with_state_can_take_turns_with_the_reference(xp, monkeypatch, make):
    tune(monkeypatch, 128)
    x, y = blobs(5, 7).train_data(xp, np.float64)
    models = [mlp(5, 9, 1, 7).astype(np.float64).to(xp) for _ in range(2)]
    for model, middle in zip(models, (reference_epoch, fused_epoch), strict=True):
        optimizer = make()
        for epoch in (reference_epoch, middle, reference_epoch):
            epoch(model, optimizer, x, y, xp.arange(len(x)), 32)
    assert_same_parameters(*models, 1e-10)


def test_adams_threads_leave_no_mark_on_the_result(digits, monkeypatch):
    monkeypatch.setattr(fused, "LONG_FOR_ADAM", 0)
    x, y = rotated(digits)[0].train_data()
    models = [mlp(784, 500), mlp(784, 500)]
    for model, count in zip(models, (1, 2), strict=True):
        with threadpool_limits(count):
            fused_epoch(model, Adam(), x, y, np.arange(200), 32)
    assert_same_parameters(*models)
