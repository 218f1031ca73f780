"""The tuned convolution and batch norm compute what the textbook ones do."""

import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minicl import SGD, resnet, rotated, to_host, train_continually
from minicl.continual import reference_epoch
from minicl.fast import batchnorm, convolution, fastest_epoch, tuned_layers
from minicl.fast.layers import threaded_convolutions
from minicl.nn import BatchNorm, Conv2d
from tests.helpers import assert_same_arrays
from tests.released.record import tiny

sizes = st.integers(1, 3)


def passes(layer, x, xp=np):
    """All that a copy of the layer computes, in training and then in prediction."""
    layer, x = layer.copy().to(xp), xp.asarray(x)
    y, cache = layer.forward(x)
    dx, grads = layer.backward(xp.asarray(np.random.default_rng(1).normal(size=y.shape)), cache)
    return [to_host(array) for array in (y, dx, *grads.values(), *layer.buffers.values(), layer(x))]


def assert_tuned_equals_textbook(layer, x, xp=np):
    expected = passes(layer, x)
    with tuned_layers(layer):
        for ours, textbook in zip(passes(layer, x, xp), expected, strict=True):
            np.testing.assert_allclose(ours, textbook, atol=1e-10, strict=True)


@given(
    st.tuples(sizes, st.integers(3, 6), st.integers(3, 6), sizes), sizes, sizes, sizes, st.data()
)
def test_convolution(xp, shape, filters, k, stride, data):
    rng, padding = np.random.default_rng(0), data.draw(st.integers(0, k - 1))
    layer = Conv2d.random(shape[3], filters, rng, k, stride, padding, data.draw(st.booleans()))
    assert_tuned_equals_textbook(layer.astype(np.float64), rng.normal(size=shape), xp)


@given(sizes, st.just(()) | st.tuples(sizes, sizes), sizes, st.booleans())
def test_batch_norm(xp, n, image, channels, frozen):
    rng, layer = np.random.default_rng(0), BatchNorm(channels, eps=0.01).astype(np.float64)
    layer.frozen = frozen
    for array in layer.arrays().values():
        array[...] = rng.uniform(0.5, 2, channels)
    assert_tuned_equals_textbook(layer, rng.normal(size=(n, *image, channels)), xp)


@pytest.mark.parametrize("stride", [1, 2])
def test_images_may_be_taken_in_groups(monkeypatch, stride):
    rng = np.random.default_rng(0)
    layer = Conv2d.random(1, 2, rng, stride=stride, bias=True).astype(np.float64)
    x = rng.standard_normal((5, 3, 4, 1))
    monkeypatch.setattr(convolution, "CACHE_SIZE", 2 * 9 * 12)
    assert [len(x[few]) for few in convolution._groups(x, 9)] == [2, 2, 1]
    assert_tuned_equals_textbook(layer, x)
    monkeypatch.setattr(convolution, "SMALL_PRODUCT", 2 * 9 * 11)
    monkeypatch.setattr(convolution, "FEWEST_ROWS", 1)
    assert convolution._rows_a_product(x, np.zeros((9, 2))) == (-1, 4)
    assert_tuned_equals_textbook(layer, x)


def test_a_gpu_takes_the_whole_batch_at_once(stand_in, monkeypatch):
    monkeypatch.setattr(convolution, "CACHE_SIZE", 1)
    layer, launches = Conv2d.random(1, 2, np.random.default_rng(0)).to(stand_in), []
    for n in (1, 9):
        stand_in.COUNTS.clear()
        with tuned_layers(layer):
            layer.backward(*layer.forward(stand_in.ones((n, 4, 4, 1), np.float32)))
        launches.append(stand_in.COUNTS["launches"])
    assert launches[0] == launches[1] > 0


def test_no_sum_of_batch_norm_runs_over_all_the_pixels_of_a_batch(stand_in, monkeypatch):
    """A GPU would give such a sum only one thread for each channel."""
    lengths = []

    def watch(owner, name):
        reduce = getattr(owner, name)

        def watched(x, *args, **kwargs):
            result = reduce(x, *args, **kwargs)
            lengths.append(x.size // result.size)
            return result

        monkeypatch.setattr(owner, name, watched)

    for place in [(stand_in, "sum"), (stand_in.ndarray, "sum"), (stand_in.ndarray, "mean")]:
        watch(*place)
    layer = BatchNorm(2).to(stand_in)
    with tuned_layers(layer):
        layer.backward(*layer.forward(stand_in.ones((50, 3, 4, 2), np.float32)))
    assert 0 < max(lengths) <= 3 * 4


@pytest.fixture
def threads(monkeypatch):
    """Makes BLAS seem to have two threads, and collects those on which a tuned convolution ran."""
    seen, windows = set(), convolution._patches_of

    def watched(*args):
        seen.add(threading.current_thread())
        return windows(*args)

    monkeypatch.setattr("minicl.fast.threads.usable_threads", lambda: 2)
    monkeypatch.setattr(convolution, "_patches_of", watched)
    for module in (convolution, batchnorm):
        monkeypatch.setattr(module, "CACHE_SIZE", 100)
    return seen


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-10)])
def test_a_threaded_epoch_equals_the_reference(threads, dtype, tolerance):
    rng = np.random.default_rng(0)
    data = rng.standard_normal((15, 30), dtype), rng.integers(3, size=15), rng.permutation(15)
    ours, reference = (resnet((6, 5), 10, 3, widths=(2, 3)).astype(dtype) for _ in range(2))
    expected = reference_epoch(reference, SGD(0.1, 0.9, 0.01), *data, 7)
    assert not threads
    loss = fastest_epoch(ours, SGD(0.1, 0.9, 0.01), *data, 7)  # 7 images twice, then 1
    assert [thread.is_alive() for thread in threads - {threading.current_thread()}] == [False]
    assert loss == pytest.approx(expected, abs=tolerance)
    assert_same_arrays(ours, reference, tolerance)


@pytest.mark.parametrize("stride", [1, 2])
def test_the_threads_gradients_are_added_up(threads, stride):
    rng = np.random.default_rng(0)
    layer = Conv2d.random(2, 3, rng, stride=stride, bias=True).astype(np.float64)
    x = rng.standard_normal((5, 4, 3, 2))
    expected = passes(layer, x)
    with tuned_layers(layer), threaded_convolutions():
        for ours, textbook in zip(passes(layer, x), expected, strict=True):
            np.testing.assert_allclose(ours, textbook, atol=1e-12)
    assert len(threads) == 2


def test_a_subclass_gets_the_whole_batch(threads):
    class Centred(Conv2d):
        def forward(self, x):
            return super().forward(x - x.mean())

    layer = Centred(np.ones((1, 1, 1, 1)))
    with tuned_layers(layer), threaded_convolutions():
        y = layer(np.repeat([1.0, 3], 100).reshape(2, 10, 10, 1))
    assert y[:, 0, 0, 0].tolist() == [-1, 1] and len(threads) == 2


def test_a_single_core_starts_no_thread(threads, monkeypatch):
    monkeypatch.setattr("minicl.fast.threads.usable_threads", lambda: 1)
    layer = Conv2d(np.ones((1, 1, 1, 1)))
    with tuned_layers(layer), threaded_convolutions():
        layer(np.ones((4, 10, 10, 1)))
    assert threads == {threading.current_thread()}


@pytest.mark.parametrize("strategy", ["ewc", "lwf", "der++", "agem"])
def test_strategies_and_tests_get_the_tuned_layers_too(monkeypatch, strategy):
    def run(**how):
        model, tasks = resnet((7, 7), 4, widths=[2]).astype(np.float64), rotated(tiny(), [0, 90])
        return model, train_continually(model, tasks, SGD(), 1, 16, strategy=strategy, **how).paths

    textbook, paths = run(reference=True)
    assert paths == ["reference"]
    monkeypatch.delattr(np, "ndindex")  # which only the textbook convolution needs
    tuned, paths = run()
    assert paths == ["tuned"]
    assert_same_arrays(tuned, textbook, 1e-9)
