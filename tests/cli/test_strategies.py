import csv
import os
import runpy
import sys
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

import minicl
from minicl.experiments import Sweep
from minicl.experiments.engine import Scale
from minicl.experiments.engine.presets import PRESETS
from minicl.experiments.papers.hsu import agrees
from minicl.experiments.runs import plots
from minicl.plugins import load_plugin
from tests.experiments.tiny import numbers, save_tiny
from tests.helpers import ROOT, stored_runs, tables

TINY = "--backend numpy --dataset tiny.npz --out out"
RUN = f"run {TINY} --widths 6 --tasks 2 --epochs 1"
EXAMPLE = ROOT / "examples/custom_strategy.py"
OWN = """
from pathlib import Path
from minicl import Strategy
Path("was-run").touch()

class Own(Strategy):
    def __init__(self, strength=1):
        self.strength = strength

    def after_training(self, lesson):
        self.kept = {}
"""


@pytest.fixture(autouse=True)
def surroundings(tmp_path, monkeypatch):
    """Tiny data, and figures that are built but not rendered."""
    save_tiny(tmp_path / "tiny.npz", size=32)
    monkeypatch.setattr(Figure, "savefig", lambda self, path, **_: path.touch())


@pytest.fixture
def no_plots(monkeypatch):
    for name in ("strategies", "forgetting_by_width", "accuracy_matrices", "by_task"):
        monkeypatch.setattr(plots, name, lambda runs: Figure())


def table(text):
    return tables(text)[0]


def test_each_strategy_is_swept_over_the_options_that_it_has(cli, tmp_path, no_plots):
    options = "--strength 0 2 --buffer-size 5 --option si.damping=0.5"
    done = cli(f"{RUN} --strategy naive si replay {options}")
    assert done.status == 0, done.err
    runs = {
        tuple(run["config"][key] for key in ("strategy", "strength", "buffer_size")): run
        for run in stored_runs(tmp_path / "out")
    }
    naive, si, replay = ("naive", None, None), ("si", 2, None), ("replay", None, 5)
    assert runs.keys() == {naive, ("si", 0, None), si, replay}
    assert [runs[key]["config"]["options"] for key in (si, replay)] == [["si.damping=0.5"], []]
    weights = 4 * (36 * 6 + 6 + 6 * 3 + 3)
    sizes = [runs[key]["memory_bytes"] for key in (naive, si, replay)]
    assert sizes == [weights, 3 * weights, weights + 5 * (4 * 36 + 8)]
    assert "Reusing 1" in cli(f"{RUN} --strategy naive lwf").err


def test_der_plus_plus_plus_ewc_with_learning_curves(cli, tmp_path):
    options = "--option der++.strength=0.2 ewc.strength=1 --eval-every 1 --setting class"
    done = cli(f"{RUN} --strategy der+++ewc {options}")
    (run,) = stored_runs(tmp_path / "out")
    assert run["config"]["strategy"] == "der+++ewc" and run["curves"]["steps"] == [0, 1, 2]
    assert "(class-incremental)" in done.err and table(done.out)[0]["setting"] == "class"
    assert all((tmp_path / f"out/{n}.png").exists() for n in ("strategies", "learning_curves"))
    assert cli("report out").out == done.out


def test_the_setting_is_beside_every_number(cli, tmp_path, no_plots):
    done = cli(f"{RUN} --alphas 1 0.5 --validation 0.25")
    rows = table(done.out)
    assert {row["alpha"]: row["setting"] for row in rows} == {"1.0": "domain", "0.5": "task"}
    assert "validation split" in done.out
    news = [line for line in done.err.splitlines() if "AA" in line]
    assert len(news) == 2 and all(line.endswith("-incremental)") for line in news)
    with open(tmp_path / "out/results.csv", encoding="utf-8", newline="") as file:
        assert [row["effective_setting"] for row in csv.DictReader(file)] == ["domain", "task"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--strategy ewk", "no strategy 'ewk'"),
        ("--strategy naive+ewc", "nothing is done"),
        ("--strategy replay+joint", "nothing to protect"),
        ("--strategy online-ewc+ewc", "same penalty twice"),
        ("--strategy replay+der++", "replays the labels"),
        ("--strategy si+si", "each strategy once"),
        ("--strategy ewc+si --strength 1", "say whose"),
        ("--strategy ewc --strength -1", "at least 0"),
        ("--strategy ewc --strength 1 --option strength=2", "given twice"),
        ("--strategy ewc --strength 1 --option ewc.strength=2", "given twice"),
        ("--strategy ewc --option damping=1", "it has ewc.strength, ewc.samples"),
        ("--strategy si --option damping", "KEY=VALUE"),
        ("--strategy replay --option ratio=half", "the ratio must be a finite number"),
        ("--strategy replay --option ratio={[]}", "the ratio must be a finite number"),
        ("--strategy online-ewc --option decay=some", "the decay must be a finite number"),
        ("--strategy replay --buffer-size -1", "buffer size"),
        ("--strategy lwf --input-layers per-task", "shared input layer"),
        ("--strategy missing.py:Own", "no file missing.py"),
        ("--strategy tiny.py", "FILE.py:CLASS"),
        ("--setting class --alphas 0.5", "class setting forbids"),
        ("--setting class --heads per-task", "class setting forbids"),
        ("--keep-optimizer --alphas 0.5", "old momentum"),
        ("--scenario split", "too few for 2 tasks"),
        ("--eval-every 0", "steps between tests"),
        ("--pad -1", "padding must be a whole number from 0"),
    ],
)
def test_nonsense_is_refused_before_anything_is_written(cli, tmp_path, line, cause):
    done = cli(f"{RUN} {line}")
    assert done.status == 2 and cause in done.err and not (tmp_path / "out").exists()


def test_an_option_with_spaces_goes_only_to_the_strategy_that_has_it(cli, tmp_path, no_plots):
    done = cli(f"{RUN} --strategy naive l2 --option", "strength = 2")
    assert done.status == 0, done.err


def test_own_classes_give_the_same_results_in_worker_processes(cli, tmp_path, no_plots):
    own = ["--activation", f"{EXAMPLE}:Swish", "--strategy", "naive", f"{EXAMPLE}:PullBack+replay"]
    for more in ("", "--jobs 2 --out parallel"):
        done = cli(f"{RUN} --lr 0.5 --option pullback.share=1 {more}", *own)
        assert done.status == 0, done.err
    assert numbers(tmp_path / "parallel") == numbers(tmp_path / "out")
    runs = {run["config"]["strategy"] == "naive": run for run in stored_runs(tmp_path / "out")}
    assert runs[False]["accuracy"] == [runs[True]["accuracy"][0]] * 2 != runs[True]["accuracy"]


def test_the_example_s_strategy_follows_a_growing_network(cli, no_plots):
    done = cli(f"{RUN} --network dense --blocks 1 2 --strategy", f"{EXAMPLE}:PullBack")
    assert done.status == 0 and "1 new task" in done.out, done.err


def test_a_report_never_runs_the_file_and_an_edit_is_noticed(cli, tmp_path, no_plots):
    file, line = tmp_path / "own.py", f"{RUN} --strategy own.py:Own"
    file.write_text(OWN.format(1))
    done = cli(line)
    assert done.status == 0 and "Reusing 1" in cli(line).err
    (tmp_path / "was-run").unlink()
    file.write_text(OWN.format(2))
    assert cli("report out").out == done.out and not (tmp_path / "was-run").exists()
    assert "an earlier version of own.py:Own" in cli(line).err
    assert "it has Own" in cli(f"{line}ed").err
    assert "as in Own.strength=3" in cli(f"{line}+l2 --strength 3").err


def test_an_edit_within_the_same_second_is_loaded(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    file = tmp_path / "quick.py"
    for n in (1, 2):
        file.write_text(f"class Quick: n = {n}")
        os.utime(file, (0, 0))
        assert load_plugin(f"{file}:Quick", object).n == n


@pytest.mark.parametrize("value", ["lesson", "[{1: len}]", "lesson.x.astype(object)"])
def test_state_that_cannot_be_saved_is_named(cli, tmp_path, value):
    (tmp_path / "own.py").write_text(OWN.format(value))
    done = cli(f"{RUN} --strategy own.py:Own")
    assert done.status == 2 and "Own.kept" in done.err and "Traceback" not in done.err


def ten_classes(side, size):
    rng, y = np.random.default_rng(0), np.arange(size + 10) % 10
    x = rng.integers(0, 256, (10, side, side), np.uint8)[y]
    return {"x_train": x[:size], "y_train": y[:size], "x_test": x[size:], "y_test": y[size:]}


@pytest.fixture
def study(cli, tmp_path, monkeypatch):
    """Reproduce a study with one seed and one epoch. Returns the rows of its table."""

    def run(name, data, stride=1, **changes):
        np.savez(tmp_path / "tiny.npz", **data)
        rows = PRESETS[name].plan(Scale())
        plan = [replace(config, epochs=1, **changes) for config in rows[::stride]]
        whole = [replace(config, train_size=None) for config in plan]
        monkeypatch.setitem(PRESETS, name, replace(PRESETS[name], plan=lambda _: whole))
        monkeypatch.setattr(Sweep, "estimate_seconds", lambda *_: 1)
        done = cli(f"reproduce {name} --seeds 0 {TINY}")
        assert done.status == 0, done.err
        assert (tmp_path / f"out/{name}.png").exists()
        assert len(stored_runs(tmp_path / "out")) == len(plan)
        return table(done.out)

    return run


def test_the_split_mnist_study(study):
    rows = study("split-mnist", ten_classes(4, 20), width=4)
    assert len({(row["setting"], row["strategy"]) for row in rows}) == len(rows) >= 15
    assert "agrees" not in rows[0]  # the published figures are MNIST's


def test_agreement_is_within_two_points_or_two_sds():
    assert [agrees(ours, 50, 0.1) for ours in (47.9, 48.1, 51.9, 52.1)] == [0, 1, 1, 0]
    assert [agrees(ours, 50, 3) for ours in (43.9, 44.1)] == [0, 1]


def test_the_tuning_study_picks_the_best_strength(study):
    rows = study("split-mnist-tuning", ten_classes(4, 200), stride=2, width=4)
    assert {row["setting"] for row in rows} == {"task", "domain", "class"}
    for row in rows:
        tried = dict(pair.split(": ") for pair in row["strength: validation AA"].split(", "))
        assert float(tried[row["best"]]) == max(map(float, tried.values()))


@pytest.mark.parametrize(
    ("example", "options", "runs"),
    [
        ("custom_strategy", "", 3),
        ("compare_strategies", "--backend numpy --epochs 1 --strategies naive der++", 6),
    ],
)
def test_the_examples(tmp_path, monkeypatch, capsys, no_plots, example, options, runs):
    mnist = minicl.Dataset(**ten_classes(28, 50), name="mnist")
    monkeypatch.setattr(minicl, "load_dataset", lambda name: mnist)
    arguments = ["--train-size", "8", "--out", str(tmp_path / "out"), *options.split()]
    monkeypatch.setattr(sys, "argv", [example, *arguments])
    runpy.run_path(str(ROOT / f"examples/{example}.py"), run_name="__main__")
    assert len(table(capsys.readouterr().out)) == len(stored_runs(tmp_path / "out")) == runs
