"""A change to the readable code is what trains, whether by a patch or by an edit to the source."""

import shutil
import warnings

import numpy as np
import pytest

from minicl import SGD, Adam, InputError, continual, edits, mlp, nn, resnet, train_continually
from minicl.continual import loop
from minicl.experiments import Config, Resources, ResultFolder, Sweep
from minicl.fast import guard, is_covered
from minicl.nn import BatchNorm, Conv2d, Linear, Optimizer, ReLU, Residual, Sequential
from minicl.strategies import Replay, fisher, replay
from tests.fingerprints import fingerprints
from tests.helpers import ROOT, assert_same_arrays, assert_same_parameters, blobs, python
from tests.released.record import tiny
from tests.strategies.helpers import assert_close, fisher_by_loop

TASKS = [blobs(16, 3, seed, size=16) for seed in (0, 1)]


@pytest.fixture(autouse=True)
def nothing_told(monkeypatch):
    monkeypatch.setattr(guard, "_told", {})


def test_the_fingerprints_are_those_of_the_source():
    assert fingerprints() == edits.ORIGINALS, "see 'Changing the core' in docs/architecture.md"
    assert guard.all_edits() == {}


def trained(make, optimizer=SGD, **how):
    model = make().astype(np.float64)
    return model, train_continually(model, TASKS, optimizer(), 2, 8, **how)


def dense():
    return mlp(16, 4, 1, 3)


def convolutional():
    return resnet((4, 4), 4, 3, widths=[2])


def halved(function, place):
    """`function`, with half of what it returns at `place`, or with half the gradient for a step."""

    def patch(*args):
        if place is None:
            return function(*args) / 2
        if place == "grad":
            return function(args[0], args[1], args[2] / 2, args[3])
        output = list(function(*args))
        output[place] = output[place] / 2
        return tuple(output)

    return patch


def one_batch(function):
    return lambda network, optimizer, x, y, order, size: function(
        network, optimizer, x, y, order, 99
    )


PATCHES = [
    (ReLU, "forward", lambda f: halved(f, 0), dense, SGD),
    (ReLU, "backward", lambda f: nn.Tanh.backward, dense, SGD),
    (Linear, "forward", lambda f: halved(f, 0), dense, Adam),
    (Linear, "backward", lambda f: halved(f, 0), dense, SGD),
    (Linear, "param_grads", lambda f: lambda *args: {"W": f(*args)["W"]}, dense, SGD),
    (Sequential, "forward", lambda f: halved(f, 0), dense, SGD),
    (Sequential, "backward", lambda f: lambda self, dy, cache: f(self, dy / 2, cache), dense, SGD),
    (SGD, "update", lambda f: halved(f, "grad"), dense, SGD),
    (Adam, "update", lambda f: lambda *args: None, dense, Adam),
    (Optimizer, "step", lambda f: lambda *args: None, dense, SGD),
    (nn.losses, "cross_entropy", lambda f: halved(f, 1), dense, SGD),
    (nn, "cross_entropy", lambda f: halved(f, 1), dense, SGD),
    (loop, "cross_entropy", lambda f: halved(f, 1), dense, SGD),
    (nn.losses, "log_softmax", lambda f: halved(f, None), dense, SGD),
    (loop, "whole_gradient", lambda f: lambda *args: {}, dense, SGD),
    (loop, "train_step", lambda f: lambda *args: 0.0, dense, SGD),
    (loop, "reference_epoch", one_batch, dense, SGD),
    (continual, "reference_epoch", one_batch, dense, SGD),
    (Conv2d, "forward", lambda f: halved(f, 0), convolutional, SGD),
    (Conv2d, "backward", lambda f: halved(f, 0), convolutional, SGD),
    (nn.convolution, "add_patches", lambda f: halved(f, None), convolutional, SGD),
    (BatchNorm, "forward", lambda f: halved(f, 0), convolutional, SGD),
    (BatchNorm, "backward", lambda f: halved(f, 0), convolutional, SGD),
]


@pytest.mark.parametrize(
    ("owner", "name", "patch", "make", "optimizer"),
    PATCHES,
    ids=[f"{owner.__name__}.{name}" for owner, name, *_ in PATCHES],
)
def test_a_patch_is_what_trains_and_the_user_is_told_once(
    monkeypatch, owner, name, patch, make, optimizer
):
    usual, before = trained(make, optimizer)
    with monkeypatch.context() as patching, warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always")
        patching.setattr(owner, name, patch(getattr(owner, name)))
        trained(make, optimizer)
        model, result = trained(make, optimizer)
        expected, reference = trained(make, optimizer, reference=True)
    (message,) = [str(warning.message) for warning in told if "fast path" in str(warning.message)]
    assert f"{name} has been changed" in message
    assert_same_arrays(model, expected, 1e-10)
    assert result.accuracy == reference.accuracy and "fast" not in result.paths
    with pytest.raises(AssertionError):
        assert_same_parameters(model, usual, 1e-6)
    assert trained(make, optimizer)[1].paths == before.paths  # once the patch is gone


@pytest.mark.parametrize(
    ("owner", "name"), [(Replay, "before_step"), (Replay, "draw"), (replay, "join")]
)
def test_a_patch_of_replay_is_what_trains(monkeypatch, owner, name):
    monkeypatch.setattr(owner, name, lambda *args: None)  # so that nothing is replayed
    with pytest.warns(UserWarning, match=f"{name} has been changed"):
        model, result = trained(dense, strategy="replay")
    assert result.paths == ["reference"]
    assert_same_parameters(model, trained(dense)[0], 1e-10)


def test_a_patch_of_one_object_counts_too():
    model, optimizer, x = dense(), SGD(), TASKS[0].train_data()[0]
    optimizer.update = lambda *args: None
    model.children["activation1"].forward = nn.Tanh().forward
    assert not is_covered(dense(), optimizer, x) and not is_covered(model, SGD(), x)
    masked = mlp(16, 4, alpha=0.5)  # whose layers are cut out anew, without the patch
    masked.children["head"].backward = lambda *args: None
    with pytest.raises(InputError, match="plain Linear layers only, not head"):
        train_continually(masked, TASKS, SGD())


@pytest.mark.filterwarnings("error")
def test_a_patch_of_something_else_leaves_the_fast_path_on(xp, monkeypatch):
    for owner, name in [(Adam, "update"), (nn.Tanh, "forward"), (Conv2d, "forward")]:
        monkeypatch.setattr(owner, name, lambda *args: 1 / 0)
    result = train_continually(dense().to(xp), TASKS, SGD(), 1)
    assert "trained on the fast path" in str(result)


@pytest.mark.filterwarnings("ignore:.*fast path is off")
@pytest.mark.parametrize("how", ["subclass", "patch", "patch with param_grads"])
def test_the_first_layer_s_own_backward_is_not_skipped(monkeypatch, how):
    def backward(self, dy, x):
        return dy @ self.params["W"], {name: 0 * p for name, p in self.params.items()}

    model = dense()
    if "param_grads" in how:
        monkeypatch.setattr(Linear, "param_grads", lambda *args, f=Linear.param_grads: f(*args))
    if how == "subclass":
        for name in ("hidden1", "head"):
            model.children[name].__class__ = type("Still", (Linear,), {"backward": backward})
    else:
        monkeypatch.setattr(Linear, "backward", backward)
    train_continually(model, TASKS, SGD(), 1)
    assert_same_parameters(model, dense())


@pytest.mark.parametrize("kind", [Sequential, Residual, BatchNorm, Conv2d, Linear])
def test_prediction_and_the_fisher_follow_a_patch(monkeypatch, kind):
    model, x = convolutional().astype(np.float64), TASKS[0].train_data(np, np.float64)[0][:3]
    usual, forward, backward = model(x), kind.forward, kind.backward
    monkeypatch.setattr(kind, "forward", halved(forward, 0))
    monkeypatch.setattr(kind, "backward", lambda self, dy, cache: backward(self, dy / 2, cache))
    with nn.predicting():
        np.testing.assert_array_equal(model(x), model.forward(x)[0])
    assert not np.allclose(model(x), usual)
    assert_close(fisher(model, x), fisher_by_loop(model, x))


def test_a_sweep_on_other_processes_is_refused_after_a_patch(monkeypatch, tmp_path):
    configs = Config(dataset="tiny", tasks=1, epochs=1).grid(seeds=[0, 1])
    sweep = Sweep(configs, [tiny()], ResultFolder(tmp_path), Resources(backend="numpy", jobs=2))
    monkeypatch.setattr(SGD, "update", lambda *args: None)
    with pytest.raises(InputError, match=r"SGD\.update has been patched"):
        sweep.run()


SCRIPT = """
from minicl import *
task = Task("digits", load_dataset("mnist").validation(0.005).subset(640))
for reference in (False, False, True):
    result = train_continually(mlp(784, 16), task, SGD(0.1), 2, reference=reference)
    print(*result.paths, result.metrics["AA"])
"""


def test_an_edit_to_the_source_counts_but_a_comment_does_not(tmp_path):
    shutil.copytree(ROOT / "minicl", tmp_path / "minicl", ignore=shutil.ignore_patterns("*.pyc"))
    file = tmp_path / "minicl/nn/activations.py"

    def after(*changes):
        text = file.read_text(encoding="utf-8")
        for old, new in changes:
            assert old in text
            text = text.replace(old, new)
        file.write_text(text, encoding="utf-8")
        done = python("-c", SCRIPT, cwd=tmp_path, check=True)
        return [line.split() for line in done.stdout.splitlines()], done.stderr

    noted, told = after(
        ("        return dy * (x > 0)", "        # a note\n\n        return dy * (x > 0)")
    )
    assert noted[0][0] == "fast" and told == ""
    edited, told = after(
        ("maximum(x, 0), x", "sin(3 * x), x"),
        ("dy * (x > 0)", "3 * dy * array_module(x).cos(3 * x)"),
    )
    assert edited[0] == edited[1] == edited[2] != noted[2]
    assert told.count("ReLU.forward and ReLU.backward have been changed") == 1
