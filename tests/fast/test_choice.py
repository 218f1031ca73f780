"""Which routine runs, and that a GPU's is checked before it is trusted."""

import numpy as np
import pytest

from minicl import SGD, Adam, Model, mlp, train_continually, train_jointly
from minicl.continual import reference_epoch
from minicl.fast import choice, fastest_epoch, gpu, is_covered
from minicl.fast.momentum import MomentumSGD
from minicl.fast.sgd import PlainSGD
from minicl.fast.step import UpperLayers
from minicl.nn import Linear, ReLU
from minicl.strategies import ERACE, EWC, Replay
from tests.helpers import assert_same_parameters, blobs


class HalfSGD(SGD):
    def update(self, param, grad, state):
        param -= self.lr * grad / 2


class CappedReLU(ReLU):
    def forward(self, x):
        return np.clip(x, 0, 1), x * (x < 1)


def linear(inputs, outputs):
    return Linear.random(inputs, outputs, np.random.default_rng(0))


def tied():
    layer = linear(5, 5)
    return Model([layer, ReLU(), layer])


@pytest.fixture
def fused_calls(monkeypatch):
    calls, fused = [], choice.fused_epoch
    monkeypatch.setattr(choice, "fused_epoch", lambda *args: calls.append(args) or fused(*args))
    return calls


@pytest.mark.parametrize(
    ("make_model", "make"),
    [
        (lambda: mlp(5, 6), lambda: Adam(weight_decay=0.1)),
        (lambda: mlp(5, 6), HalfSGD),
        (lambda: mlp(5, 6, activation="tanh"), SGD),
        (lambda: mlp(5, 6).astype(np.float64), SGD),  # the data is float32
        (lambda: Model([linear(5, 3)]), SGD),
        (lambda: Model([linear(5, 3), ReLU()]), SGD),
        (lambda: Model([linear(5, 4), CappedReLU(), linear(4, 3)]), SGD),
        (lambda: Model([Linear(linear(4, 5).params["W"].T), ReLU(), linear(4, 3)]), SGD),
        (tied, SGD),
    ],
)
def test_what_is_not_covered_takes_the_reference_path(fused_calls, make_model, make):
    x, y = blobs(5, 3).train_data()
    model, twin = make_model(), make_model()
    fastest_epoch(model, make(), x, y, np.arange(120), 32)
    reference_epoch(twin, make(), x, y, np.arange(120), 32)
    assert not fused_calls
    assert_same_parameters(model, twin)


class OwnReplay(Replay):
    def draw(self, batch):
        return None


@pytest.mark.parametrize(
    "make", [lambda: Replay(fill="step"), OwnReplay, ERACE, lambda: [Replay(), EWC()]]
)
def test_only_plain_replay_takes_the_fast_path(make):
    result = train_continually(mlp(5, 6), [blobs(5, 3), blobs(5, 3, 1)], SGD(), 1, strategy=make())
    assert result.paths == ["reference"]


def test_shapes_that_do_not_fit_never_reach_blas():
    assert is_covered(mlp(5, 6), SGD(), np.ones((1, 5), np.float32))
    assert not is_covered(mlp(5, 6), SGD(), np.ones((1, 4), np.float32))


@pytest.mark.parametrize("train", [train_continually, train_jointly])
def test_users_get_the_fast_path_unless_they_say_reference(fused_calls, train):
    train(mlp(5, 6), [blobs(5, 3)], SGD(), 2, reference=True)
    assert not fused_calls
    train(mlp(5, 6), [blobs(5, 3)], SGD(), 2)
    assert len(fused_calls) == 2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_self_check_passes(cupy, dtype):
    assert choice.passes_self_check.__wrapped__(cupy, np.dtype(dtype))


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("w[c] - lr * dw[c]", "w[c] + lr * dw[c]"),
        ("dz[i] = 0", "dz[i] *= 1"),
        ("beta2 * *v", "beta1 * *v"),
        ("return sum;", "this does not compile"),
    ],
)
def test_a_faulty_kernel_is_caught_and_the_reference_used(cupy, monkeypatch, request, right, wrong):
    source = gpu.kernel_source
    monkeypatch.setattr(gpu, "kernel_source", lambda *args: source(*args).replace(right, wrong))
    choice.passes_self_check.cache_clear()
    request.addfinalizer(choice.passes_self_check.cache_clear)
    model, twin = mlp(5, 6).to(cupy), mlp(5, 6).to(cupy)
    with pytest.warns(UserWarning, match="failed its self-check") as caught:
        assert train_continually(model, [blobs(5, 3)], SGD(), 2).backend == "cupy"
    assert len(caught) == 1
    train_continually(twin, [blobs(5, 3)], SGD(), 2, reference=True)
    assert_same_parameters(model, twin)


@pytest.mark.parametrize(
    ("owner", "name"), [(MomentumSGD, "correct"), (PlainSGD, "correct"), (Replay, "all_draws")]
)
def test_the_self_check_covers_deferred_steps_momentum_and_replay(cupy, monkeypatch, owner, name):
    monkeypatch.setattr(owner, name, lambda *args: None)
    with pytest.warns(UserWarning, match="differs from the reference step"):
        assert not choice.passes_self_check.__wrapped__(cupy, np.dtype(np.float32))


def test_arrays_that_blas_would_misuse_are_not_covered():
    read_only, short_bias, tied_view = (mlp(5, 5, 1, 5) for _ in range(3))
    read_only.children["head"].params["W"].flags.writeable = False
    short_bias.children["head"].params["b"] = np.ones(1, np.float32)
    tied_view.children["head"].params["W"] = tied_view.children["hidden1"].params["W"][:]
    for model in (read_only, short_bias, tied_view):
        assert not is_covered(model, SGD(), np.ones((1, 5), np.float32))


@pytest.mark.parametrize("momentum", [0, 0.9])
@pytest.mark.parametrize("width", [6, 200])
def test_ctrl_c_keeps_the_first_layers_steps_too(monkeypatch, width, momentum):
    x, y = blobs(5, 3, size=600).train_data()
    model, twin, step = mlp(5, width), mlp(5, width), UpperLayers.step

    def interrupted(self, first, number, lr):
        if number == 8:  # the first step of a block
            raise KeyboardInterrupt
        return step(self, first, number, lr)

    monkeypatch.setattr(UpperLayers, "step", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fastest_epoch(model, SGD(0.01, momentum), x, y, np.arange(600), 32)
    reference_epoch(twin, SGD(0.01, momentum), x, y, np.arange(256), 32)
    assert_same_parameters(model, twin, 1e-5)
