"""Another loss, another way to predict, and a measurement, each from a user's own file."""

import re
from pathlib import Path

import numpy as np
import pytest

from minicl import SGD, Hook, InputError, mlp, resnet, split, train_continually, train_jointly
from minicl.cli import main
from minicl.continual import LearningCurves
from minicl.experiments import ResultFolder
from minicl.nn import mean_squared_error
from minicl.strategies import AGEM
from tests.continual.own.dead_units import DeadUnits
from tests.continual.own.nearest_mean import NearestMean
from tests.continual.own.sigmoid_loss import SigmoidLoss, sigmoid_loss
from tests.experiments.tiny import save_tiny
from tests.helpers import assert_same_parameters, blobs, stored_runs
from tests.strategies.helpers import problem, train

OWN = Path(__file__).with_name("own")


@pytest.mark.parametrize("name", ["nearest_mean", "sigmoid_loss", "dead_units"])
def test_each_takes_under_25_lines_and_no_private_name(name):
    text = (OWN / f"{name}.py").read_text(encoding="utf-8")
    assert len(text.splitlines()) < 25
    assert not re.search(r"[. ]_[a-z]|from minicl\.", text)


def test_a_hook_s_scores_decide_the_accuracy_and_the_learning_curves(xp, digits):
    from scipy.spatial.distance import cdist

    tasks, model, hook = split(digits, 2), mlp(784, 16).to(xp), NearestMean()
    curves = LearningCurves(tasks, every=1000)
    result = train_continually(model, tasks, SGD(0.1), 2, hooks=[hook, curves])
    W, b = (model.to(np).parameters()[f"hidden1.{name}"] for name in "Wb")
    means = [hook.means[label].tolist() for label in range(10)]
    for task, found in zip(tasks, result.accuracy[-1], strict=True):
        x, y = task.test_data()
        assert found == np.mean(cdist(np.maximum(x @ W.T + b, 0), means).argmin(axis=1) == y)
    assert curves.accuracy[-1] == result.accuracy[-1]
    plain = train_continually(mlp(784, 16), tasks, SGD(0.1), 2)
    assert result.accuracy != plain.accuracy


def test_two_classifiers_or_labels_for_scores_are_refused():
    class Labels(Hook):
        def class_scores(self, network, x, task):
            return network(x).argmax(axis=1)

    with pytest.raises(InputError, match="NearestMean and Labels each classify"):
        train(*problem(), (), hooks=[NearestMean(), Labels()])
    with pytest.raises(InputError, match=r"shape \(7, classes\), not of shape \(7,\)"):
        train(*problem(), (), hooks=[Labels()])


def test_the_sigmoid_loss_trains_as_in_pytorch():
    torch = pytest.importorskip("torch")
    task, model = blobs(4, 3, size=8), mlp(4, 5, 1, 3).astype(np.float64)
    W1, b1, W2, b2 = theirs = [
        torch.tensor(p, requires_grad=True) for p in model.parameters().values()
    ]
    result = train_continually(model, task, SGD(0.1), 3, loss=sigmoid_loss)
    x, y = map(torch.tensor, task.train_data(np, np.float64))
    optimizer, F = torch.optim.SGD(theirs, 0.1), torch.nn.functional
    for _ in range(3):
        optimizer.zero_grad()
        logits = F.linear(F.linear(x, W1, b1).relu(), W2, b2)
        (3 * F.binary_cross_entropy_with_logits(logits, F.one_hot(y).double())).backward()
        optimizer.step()
    assert result.paths == ["reference"]
    for ours, expected in zip(model.parameters().values(), theirs, strict=True):
        np.testing.assert_allclose(ours, expected.detach().numpy(), atol=1e-12)


@pytest.mark.parametrize("layout", ["shared", "heads and masks"])
def test_a_loss_is_the_same_as_an_argument_or_from_a_hook_and_old_examples_get_it_too(layout):
    seen = []

    def noted(logits, y):
        seen.append(len(y))
        return sigmoid_loss(logits, y)

    given = train(*problem(layout), AGEM(ratio=3), loss=noted)
    assert 12 in seen  # A-GEM's batch
    assert_same_parameters(given, train(*problem(layout), [SigmoidLoss(), AGEM(ratio=3)]))


def test_a_hook_may_replace_the_loss_of_one_step_and_joint_training_takes_a_loss():
    def flat(logits, y):
        return 5000 + mean_squared_error(logits, logits)[0], 0 * logits  # large, but not diverged

    class Idle(Hook):
        def before_step(self, step):
            step.loss_function = lambda logits, y: mean_squared_error(logits, logits)

    (model, tasks), untrained = problem(), problem()[0]
    train(model, tasks, (), hooks=[Idle()])
    train_jointly(model, tasks, SGD(), 1, loss=flat)
    assert_same_parameters(model, untrained)


def test_measurements_reach_the_result(xp):
    model = mlp(4, 9, 1, 2)
    model.parameters()["hidden1.b"][:] = [-1000] * 3 + [100] * 6
    result = train_continually(model.to(xp), [blobs(4, 2)] * 2, SGD(1e-9), 2, hooks=[DeadUnits()])
    expected = [{"task": t, "epoch": epoch, "value": 3} for t in (0, 1) for epoch in (1, 2)]
    assert result.measurements == {"dead units": expected}
    assert result.paths == ["fast"]


def test_a_value_may_be_logged_at_any_moment_and_a_step_does_not_wait_for_it(stand_in):
    class Everywhere(Hook):
        def before_task(self, model, task):
            self.log("moment", 0)

        def after_step(self, step):
            with stand_in.no_synchronisation():
                self.log("b", step.params["head.b"])

        def after_task(self, model, result):
            self.log("moment", [np.float32(1.5)])

    model = mlp(4, 3, 1, 2).to(stand_in)
    found = train_continually(model, blobs(4, 2), SGD(), 1, 60, hooks=[Everywhere()]).measurements
    assert [(m["epoch"], m["value"]) for m in found["moment"]] == [(0, 0), (1, [1.5])]
    first, second = (m["value"] for m in found["b"])
    assert first != second == model.parameters()["head.b"].tolist()


@pytest.mark.parametrize("value", ["high", None, {"a": 1}, [1, "2"]])
def test_a_measurement_must_be_made_of_numbers(value):
    with pytest.raises(InputError, match="measurement level must be a number"):
        Hook().log("level", value)


def test_all_three_work_from_the_command_line_and_the_record_keeps_the_measurements(tmp_path):
    files = [
        "nearest_mean.py:NearestMean",
        "sigmoid_loss.py:SigmoidLoss",
        "dead_units.py:DeadUnits",
    ]
    strategy, out = "+".join(str(OWN / file) for file in files), tmp_path / "out"
    options = ["--dataset", str(save_tiny(tmp_path / "tiny.npz")), "--widths", "8", "--tasks", "2"]
    main(["run", *options, "--epochs", "1", "--strategy", strategy, "--out", str(out)])
    (stored,), (run,) = stored_runs(out), ResultFolder(out).runs()
    assert [m["task"] for m in stored["measurements"]["dead units"]] == [0, 1]
    assert (run.result.measurements, run.result.paths) == (stored["measurements"], ["reference"])


def test_a_network_gives_any_layer_s_inputs():
    model = resnet((4, 4), 6, [2, 3], widths=[2])
    x = np.random.default_rng(0).standard_normal((600, 16), np.float32)
    stem, stage = model.children["stem"], model.children["stage1"]
    z = stage.children["block0"](stem(x.reshape(-1, 4, 4, 1)))
    expected = np.maximum(stage.fs[1].children["norm1"](z), 0)
    np.testing.assert_array_equal(model.inputs_of("stage1.block1.f.conv1", x, task=1), expected)
    head = model.children["head"].children["task1"]
    np.testing.assert_allclose(head(model.features(x, task=1)), model(x, task=1), atol=1e-6)
    np.testing.assert_allclose(model.inputs_of("head", x, 1), model.features(x, 1), atol=1e-6)
    with pytest.raises(InputError, match="no layer stage2 among image, stem"):
        model.inputs_of("stage2", x, task=0)


@pytest.mark.parametrize(
    "loss", [lambda z, y: z.sum(), lambda z, y: (z, z.sum()), lambda z, y: (z.sum(axis=1), z)]
)
def test_a_loss_that_returns_the_wrong_things_is_told_so(loss):
    with pytest.raises(InputError, match=r"must return \(loss, dlogits\).*shape \(4, 3\)"):
        train(*problem(), (), loss=loss)
