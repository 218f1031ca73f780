"""Each fast path computes what the reference computes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

from minicl import SGD, Adam, Model, mlp, rotated
from minicl.continual import Trainer, reference_epoch
from minicl.fast import is_covered, threads
from minicl.fast.choice import fused_epoch
from minicl.fast.cpu import CpuOps
from minicl.fast.gpu import GpuOps
from minicl.nn import Linear, ReLU
from tests.helpers import assert_same_parameters, blobs

OPTIMIZERS = [lambda: SGD(0.02), lambda: Adam(0.01, (0.8, 0.95), 1e-4)]


def assert_same_epoch(xp, model, make, size, batch_size, tolerance):
    rng = np.random.default_rng(0)
    first, *_, head = model.parameters().values()
    x = rng.standard_normal((size, first.shape[1])).astype(first.dtype)
    data = x, rng.integers(len(head), size=size), rng.permutation(size)
    fast = model.copy().to(xp)
    loss = fused_epoch(fast, make(), *map(xp.asarray, data), batch_size)
    assert float(loss) == pytest.approx(
        reference_epoch(model, make(), *data, batch_size), tolerance
    )
    assert_same_parameters(fast, model, tolerance)
    assert {p.dtype for p in fast.parameters().values()} == {first.dtype}


@pytest.mark.parametrize("make", OPTIMIZERS)
@given(
    sizes=st.lists(st.sampled_from([1, 2, 7, 49, 131]), min_size=3, max_size=5),
    biases=st.lists(st.booleans(), min_size=4, max_size=4),
    size=st.integers(1, 90),
    batch_size=st.integers(1, 40),
    block=st.integers(1, 64),
)
def test_any_shape(xp, monkeypatch, make, sizes, biases, size, batch_size, block):
    for ops in (CpuOps, GpuOps):
        monkeypatch.setattr(ops, "block_size", lambda self, width: block)
    monkeypatch.setattr(threads, "PIECE", 1000)
    rng, layers = np.random.default_rng(1), []
    for inputs, outputs, bias in zip(sizes, sizes[1:], biases, strict=False):
        layers += [Linear.random(inputs, outputs, rng, bias), ReLU()]
    assert_same_epoch(xp, Model(layers[:-1]).astype(np.float64), make, size, batch_size, 1e-8)


@pytest.mark.parametrize("make", OPTIMIZERS)
@pytest.mark.parametrize(("width", "depth"), [(33, 1), (1031, 1), (515, 2)])
def test_real_sizes_with_the_real_tuning(xp, make, width, depth):
    assert_same_epoch(xp, mlp(301, width, depth, 7).astype(np.float64), make, 531, 32, 1e-8)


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


def test_adam_can_take_turns_with_the_reference(xp):
    x, y = blobs(5, 7).train_data(xp, np.float64)
    models = [mlp(5, 9, 1, 7).astype(np.float64).to(xp) for _ in range(2)]
    for model, middle in zip(models, (reference_epoch, fused_epoch), strict=True):
        adam = Adam(0.01)
        for epoch in (reference_epoch, middle, reference_epoch):
            epoch(model, adam, x, y, xp.arange(len(x)), 32)
    assert_same_parameters(*models, 1e-10)


def test_adams_threads_leave_no_mark_on_the_result(digits):
    x, y = rotated(digits)[0].train_data()
    models = [mlp(784, 500), mlp(784, 500)]
    for model, count in zip(models, (1, 2), strict=True):
        with threadpool_limits(count):
            fused_epoch(model, Adam(), x, y, np.arange(200), 32)
    assert_same_parameters(*models)
