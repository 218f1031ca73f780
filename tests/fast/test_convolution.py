import threading

import numpy as np
import pytest

from minicl import SGD, resnet
from minicl.continual import reference_epoch
from minicl.fast import convolution, fastest_epoch
from minicl.fast.convolution import threaded_convolutions
from minicl.nn import Conv2d, Sequential
from tests.helpers import assert_same_arrays


@pytest.fixture
def threads(monkeypatch):
    """Makes BLAS seem to have two threads, and collects those on which a convolution ran."""
    seen, forward = set(), Conv2d.forward

    def watched(self, x):
        seen.add(threading.current_thread())
        return forward(self, x)

    monkeypatch.setattr(convolution, "blas_threads", lambda: 2)
    monkeypatch.setattr(Conv2d, "forward", watched)
    return seen


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-10)])
def test_a_threaded_epoch_equals_the_reference(threads, dtype, tolerance):
    rng = np.random.default_rng(0)
    data = rng.standard_normal((15, 30), dtype), rng.integers(3, size=15), rng.permutation(15)
    ours, reference = (resnet((6, 5), 10, 3, widths=(2, 3)).astype(dtype) for _ in range(2))
    loss = fastest_epoch(ours, SGD(0.1, 0.9, 0.01), *data, 7)  # halves of 4 and 3, then 1 image
    assert threads and not any(thread.is_alive() for thread in threads)
    expected = reference_epoch(reference, SGD(0.1, 0.9, 0.01), *data, 7)
    assert loss == pytest.approx(expected, abs=tolerance)
    assert_same_arrays(ours, reference, tolerance)
    assert [type(layer) for _, layer in ours.walk()] == [type(x) for _, x in reference.walk()]


def test_the_threads_gradients_are_added_up(threads):
    rng = np.random.default_rng(0)
    network = Sequential([Conv2d.random(2, 3, rng, stride=2, bias=True)]).astype(np.float64)
    x = rng.standard_normal((5, 4, 3, 2))
    with threaded_convolutions(network) as twin:
        dx, grads = twin.backward(*twin.forward(x))
    assert threading.current_thread() not in threads
    expected_dx, expected = network.backward(*network.forward(x))
    np.testing.assert_allclose(dx, expected_dx, atol=1e-12)
    for name in ("0.W", "0.b"):
        np.testing.assert_allclose(grads[name], expected[name], atol=1e-12)


def test_a_subclass_gets_the_whole_batch(threads):
    class Centred(Conv2d):
        def forward(self, x):
            return super().forward(x - x.mean())

    with threaded_convolutions(Sequential([Centred(np.ones((1, 1, 1, 1)))])) as twin:
        assert twin(np.array([1.0, 3]).reshape(2, 1, 1, 1)).ravel().tolist() == [-1, 1]


@pytest.mark.parametrize("count", [None, 1])
def test_a_single_core_starts_no_thread(threads, monkeypatch, count):
    monkeypatch.setattr(convolution, "blas_threads", lambda: count)
    with threaded_convolutions(Sequential([Conv2d(np.ones((1, 1, 1, 1)))])) as twin:
        twin(np.ones((4, 1, 1, 1)))
    assert threads == {threading.current_thread()}
