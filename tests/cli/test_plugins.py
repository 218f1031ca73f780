"""Hooks, scenarios, optimisers, layers and networks from a user's own file."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from minicl import SGD, load_dataset, load_model, mlp, rotated, train_continually
from minicl.continual import Trainer, untrained_result
from minicl.nn import LeakyReLU
from tests.helpers import assert_same_parameters, csv_rows, stored_runs

OWN = '''
import numpy as np
from minicl import Hook, Model, rotated
from minicl.nn import Layer, Linear, Optimizer
from tools.sizes import norm

class Norm(Hook):
    def __init__(self, scale=1.0):
        self.scale = scale

    def after_epoch(self, lesson):
        self.log("norm", self.scale * norm(lesson.network.parameters()["hidden1.W"]))

class Told(Hook):
    def __init__(self, tasks, seed, size=1):
        self._told = [len(tasks), seed]

    def after_task(self, model, result):
        self.log("../$told", self._told)

class Edit(Hook):
    """Does what a user does who goes on working while the sweep runs."""

    def after_task(self, model, result):
        self.log("version", norm(np.ones(1)))
        with open("lab/tools/sizes.py", "w") as file:
            file.write("def norm(W): return 2.0")

class Count(Hook):
    calls = []

    def after_task(self, model, result):
        self.calls.append(1)
        self.log("calls", len(self.calls))

class Typo(Hook):
    def after_trainig(self, lesson):
        pass

def flip(dataset, tasks=2):
    dataset.y_train[:] = 2 - dataset.y_train
    return rotated(dataset, range(tasks))

def some(dataset, tasks=2):
    return rotated(dataset, range(tasks))

def fan(dataset, step=10):
    return rotated(dataset, [0, step, 2 * step])

def nothing(dataset):
    return dataset

class Doubled(Optimizer):
    def __init__(self, lr=0.25, times=1):
        super().__init__(lr)
        self.times = times

    def update(self, param, grad, state):
        param -= self.times * self.lr * grad

class Leaky(Layer):
    def __init__(self, slope=0.5):
        self.slope = slope

    def forward(self, x):
        gain = np.where(x > 0, 1, self.slope).astype(x.dtype)
        return x * gain, gain

    def backward(self, dy, gain):
        return dy * gain, {}

def line(inputs, classes, seed):
    return Model([Linear.random(inputs, classes, np.random.default_rng(seed))])
'''


@pytest.fixture(autouse=True)
def own(tmp_path):
    (tmp_path / "lab/tools").mkdir(parents=True)
    (tmp_path / "lab/own.py").write_text(OWN)
    (tmp_path / "lab/broken.py").write_text("import numpy\ndef f(:")
    (tmp_path / "lab/tools/sizes.py").write_text("def norm(W): return (W**2).sum() ** 0.5")


def values(record, name):
    return [each["value"] for each in record["measurements"][name]]


def test_what_a_hook_logs_reaches_the_json_the_csv_and_a_plot(run, figures, tmp_path):
    line = "--hook lab/own.py:Norm lab/own.py:Told --option scale=1 3 --strategy replay"
    run(f"{line} --tasks 2 --epochs 2 --seeds 4 --save-model", plots=True)
    once, thrice = stored_runs(tmp_path / "out")
    W = load_model(tmp_path / "out" / once["model"]).parameters()["hidden1.W"]
    assert values(once, "norm")[-1] == pytest.approx(np.linalg.norm(W))
    assert values(thrice, "norm") == pytest.approx(3 * np.array(values(once, "norm")))
    assert values(once, "../$told") == [[2, 4]] * 2

    rows = csv_rows(tmp_path / "out/measurements.csv")
    for name in ("norm", "train_loss"):
        own = [row for row in rows if (row["name"], row["options"]) == (name, "scale=3")]
        assert [float(row["value"]) for row in own] == values(thrice, name)
        assert [row["task"] + row["epoch"] for row in own] == ["01", "02", "11", "12"]
        _, drawn = figures[f"measured-{name}"].axes[0].lines
        assert drawn.get_xydata().T.tolist() == [[1, 2, 3, 4], values(thrice, name)]
    assert (tmp_path / "out/measured-.._told.png").exists()


def test_grow_takes_hooks_and_saves_its_model_too(cli, run, figures, tmp_path):
    (tmp_path / "h.py").write_text(
        "from minicl import Hook\nclass Size(Hook):\n"
        "    def after_epoch(self, lesson): self.log('n', len(lesson.network.parameters()))"
    )
    line = "--blocks 1 2 --epochs 2 --schedules fixed --hook h.py:Size --save-model --out g"
    assert cli(f"grow --backend numpy --dataset tiny.npz {line} --lr 0.1 0.01").status == 0
    rows = csv_rows(tmp_path / "g/growth-measurements.csv")
    assert [row["value"] for row in rows if row["name"] == "n"] == ["8", "12"] * 2
    assert {"growth-measured-n", "growth-measured-train_loss", "growth-against-lr"} <= set(figures)
    model = csv_rows(tmp_path / "g/growth.csv")[0]["model"]
    assert len(cli(f"predict g/{model} tiny.npz").out.split()) == 200


def test_a_scenario_an_optimiser_and_a_layer_equal_the_same_by_hand(run, tmp_path):
    own = "--scenario lab/own.py:fan --optimizer lab/own.py:Doubled --activation lab/own.py:Leaky"
    run(f"{own} --option step=40 times=2 slope=0.25")
    tasks = rotated(load_dataset(str(tmp_path / "tiny.npz")), [0, 40, 80])
    model = mlp(36, 6, classes=3, activation=lambda _: LeakyReLU(0.25))
    by_hand = train_continually(model, tasks, SGD(0.5), 1)
    (stored,) = stored_runs(tmp_path / "out")
    assert (stored["tasks"], stored["accuracy"]) == (by_hand.tasks, by_hand.accuracy)
    assert (stored["config"]["lr"], stored["config"]["tasks"]) == (0.25, 3)


def test_a_network_of_ones_own_trains_and_predicts_only_with_consent(cli, run, tmp_path):
    run("--network lab/own.py:line --widths 32 --tasks 1 --lr 0.5 --epochs 5 --save-model")
    assert "give --plugins" in cli("predict out tiny.npz").err
    names = cli("predict out tiny.npz --plugins").out.split()
    right = np.mean(np.array(names, int) == np.load(tmp_path / "tiny.npz")["y_test"])
    assert right == pytest.approx(stored_runs(tmp_path / "out")[0]["metrics"]["AA"]) and right > 0.9


def test_a_sweep_uses_one_version_of_a_plugin_and_its_neighbours(run, tmp_path):
    line = "--hook lab/own.py:Edit --tasks 1 --seeds 0 1 2"
    run(line)
    assert [values(each, "version") for each in stored_runs(tmp_path / "out")] == [[1]] * 3
    assert "an earlier version of lab/tools/sizes.py" in run(line, status=2).err
    run(f"{line} --out new")
    assert [values(each, "version") for each in stored_runs(tmp_path / "new")] == [[2]] * 3


def test_each_run_gets_a_fresh_copy_of_the_file(run, tmp_path):
    run("--hook lab/own.py:Count --tasks 2 --seeds 0 1")
    assert [values(each, "calls") for each in stored_runs(tmp_path / "out")] == [[1, 2]] * 2


def test_a_scenario_cannot_change_the_data_of_later_runs(run):
    with pytest.raises(ValueError, match="read-only"):
        run("--scenario lab/own.py:flip")


def test_what_is_not_given_is_left_to_the_plugins(cli, run, figures, tmp_path):
    own = "--scenario lab/own.py:some --network lab/own.py:line"
    assert cli(f"run --backend numpy --dataset tiny.npz --out out {own}").status == 0
    assert [stored["tasks"] for stored in stored_runs(tmp_path / "out")] == [["0°", "1°"]]


def test_likely_slips_get_a_warning(run, tmp_path, monkeypatch):
    assert "did you mean after_training?" in run("--hook lab/own.py:Typo --tasks 1").err
    assert "put spaces" in run("--hook lab/own.py:Told --option size=1,2 --tasks 1").err
    (tmp_path / "a.py").write_text("import minicl, old\nclass A(minicl.Hook): pass")
    (tmp_path / "old.py").touch()
    monkeypatch.setitem(sys.modules, "old", SimpleNamespace(__file__=str(tmp_path / "old.py")))
    assert "restart Python" in run("--hook a.py:A --tasks 1").err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--hook Norm", "FILE.py:CLASS"),
        ("--hook lab/own.py:Leaky", "no Hook called Leaky; it has Norm, Told, Edit, Count"),
        ("--hook lab/gone.py:Norm", "there is no file"),
        ("--hook lab/own.py:Norm --option size=2", "no option size; it has Norm.scale"),
        ("--scenario lab/own.py:nothing", "must return a list of tasks"),
        ("--scenario lab/own.py:fan --tasks 2", "makes 3 tasks, not 2"),
        ("--network lab/own.py:line --widths 32 --depths 2", "has no argument depth"),
        ("--network lab/own.py:line --widths 32 64", "has no argument width"),
        ("--scenario lab/own.py:fan --setting class", "not the class setting"),
        ("--hook lab/broken.py:Hook", "syntax error in lab/broken.py, line 2"),
        ("--optimizer lab/own.py:Doubled --weight-decay 0.1", "has no argument weight_decay"),
        ("--optimizer lab/own.py:Doubled --momentum 0.9", "is for SGD"),
    ],
)
def test_a_plugin_that_does_not_fit_is_refused_before_training(run, tmp_path, line, cause):
    assert cause in run(line, status=2).err and not (tmp_path / "out").exists()


def test_a_rate_that_decays_equals_one_lowered_by_hand(run, tmp_path):
    run("--tasks 3 --lr 0.4 --lr-decay 0.5 --dropout 0.25 --save-model")
    tasks = rotated(load_dataset(str(tmp_path / "tiny.npz")), [0, 22.5, 45])
    model = mlp(36, 6, classes=3, dropout=0.25)
    result = untrained_result(model, tasks)
    for lr in (0.4, 0.2, 0.1):
        Trainer(SGD(lr), 1).learn_next(model, tasks, result)
    (stored,) = stored_runs(tmp_path / "out")
    assert_same_parameters(load_model(tmp_path / "out" / stored["model"]), model, 1e-6)
