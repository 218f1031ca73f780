"""The presets on why width helps and on LipGrow with convolutions, and defaults that changed."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from minicl import InputError
from minicl.cli import main
from minicl.experiments import Config, ResultFolder, Sweep
from minicl.experiments.depth import GrowthConfig, GrowthFolder
from minicl.experiments.depth.plots import plot_training
from minicl.experiments.engine import Report
from minicl.experiments.papers import lipgrow_conv, why_width
from tests.helpers import ROOT, tables
from tests.released import record
from tests.released.test_released import RELEASE


@pytest.fixture
def images(tmp_path):
    rng = np.random.default_rng(0)
    np.savez(
        tmp_path / "images.npz",
        x=rng.integers(256, size=(60, 4, 4), dtype=np.uint8),
        y=np.arange(60) % 3,
    )
    return ["--dataset", str(tmp_path / "images.npz"), "--out", str(tmp_path / "out")]


def test_only_convolutions_take_the_authors_choices():
    conv = GrowthConfig(network="conv")
    names = ("unit_step", "init", "entry_blocks", "standardise")
    assert [getattr(conv, name) for name in names] == [True, "he", True, True]
    assert conv.scaling == Config(network="conv").scaling != "h"
    assert conv.replace(network="dense") == GrowthConfig() and not conv.replace(time=2).unit_step
    assert Config.differing([Config(), Config(network="conv")]) == ["network"]
    assert GrowthConfig.differing([conv, conv.replace(init="uniform")]) == ["schedule", "init"]
    for bad in ({"init": "he"}, {"unit_step": True, "time": 2}, {"scaling": "half"}):
        with pytest.raises(InputError):
            GrowthConfig(**bad)
    with pytest.raises(InputError, match="scaling sqrt needs a residual network"):
        Config(scaling="sqrt")


def test_an_old_record_keeps_its_meaning_and_its_name():
    folder = GrowthFolder(RELEASE / "growth")
    (run,), (begun,) = folder.runs(), folder.begun()
    assert (run.config.scaling, run.config.init, run.config.standardise) == ("h", "uniform", False)
    assert folder.checkpoint(begun.config).exists()


def test_a_folder_keeps_the_former_defaults_unless_told_otherwise(tmp_path, capsys):
    folder = GrowthFolder(shutil.copytree(RELEASE / "growth", tmp_path / "old"))
    new = GrowthConfig(**record.GROWTH, seed=5)
    assert [c.init for c in folder.as_begun([new, new.replace(init="he")])] == ["uniform", "he"]
    assert "Keeping the defaults" in capsys.readouterr().err
    assert GrowthFolder(tmp_path / "empty").as_begun([new]) == [new]


def test_a_folder_of_dense_runs_does_not_hold_convolutions_back(tmp_path):
    folder, dense = ResultFolder(tmp_path), Config(**record.BASE, network="dense")
    Sweep([dense], [record.tiny()], folder).run()
    assert folder.as_begun([dense.replace(network="conv")])[0].init == "he"


@pytest.fixture
def one_growth(monkeypatch):
    small = lipgrow_conv.QUICK.replace(widths=(2,), blocks=(1, 2), tolerance=100)
    monkeypatch.setattr(lipgrow_conv, "QUICK", small)


def test_the_presets_that_vary_one_setting_share_a_run(images, capsys, one_growth):
    main(["reproduce", "lipgrow-reserve", "--quick", "--seeds", "0", *images])
    rows, gaps = tables(capsys.readouterr().out)
    assert [(row["reserve"], row["seeds"]) for row in gaps] == [("2", "1"), ("3", "1")]
    found = [(row["reserve"], row["grew after epoch"][:1]) for row in rows]
    assert found == [("2", "4"), ("3", "3"), ("deep throughout", "")]

    main(["reproduce", "lipgrow-scaling", "--quick", *images])
    printed = capsys.readouterr()
    assert "Reusing 1 finished run" in printed.err
    assert sorted(row["scaling"] for row in tables(printed.out)[0]) == ["h", "last-layer", "sqrt"]


def test_a_reserve_is_compared_with_the_deep_network_of_the_same_seed(tmp_path):
    def run(schedule, seed, accuracy, seconds):
        config = lipgrow_conv.LAPTOP.replace(schedule=schedule, seed=seed)
        rest = {"growths": [], "ppe": 1, "curves": {"loss": [1]}}
        return SimpleNamespace(config=config, accuracy=accuracy, train_seconds=seconds, **rest)

    deep = [run("deep", 1, 0.8, 200), run("deep", 0, 0.7, 100)]
    grown = [run("adaptive", 0, 0.69, 50), run("adaptive", 1, 0.77, 140), run("adaptive", 2, 0, 1)]
    lipgrow_conv.against_deep(report := Report(tmp_path), deep + grown)
    # The gaps are 1 and 3, so the standard error is 1. Student's t is 12.71 for two seeds.
    assert [*tables(report.plain())[1][0].values()] == ["7", "2", "2.00 ± 12.71", "60%"]


def test_the_data_is_described_once_when_tuning(images, capsys):
    main(["run", "--tasks", "1", "--widths", "4", "--lr", "0.01", "0.1", "--tune", *images])
    assert capsys.readouterr().err.count("[data]") == 1


def test_a_plot_names_one_seed_only_if_every_line_has_it():
    runs = GrowthFolder(ROOT / "docs/records/conv").runs()
    one = [run for run in runs if run.config.seed == 1 and run.growths]
    other = [run for run in runs if run.config.seed == 0 and not run.growths]
    assert plot_training(one).get_suptitle().endswith("of seed 1.")
    assert plot_training(one + other).get_suptitle().endswith("of each line's first seed.")


def test_the_control_gets_the_time_of_the_grown_network(images, capsys, monkeypatch, one_growth):
    seconds = property(
        lambda run: run.config.epochs * (1 if run.config.schedule == "deep" else 0.5)
    )
    monkeypatch.setattr(lipgrow_conv.GrowthRun, "train_seconds", seconds)
    main(["reproduce", "lipgrow-conv", "--quick", "--seeds", "0", *images])
    printed = capsys.readouterr()
    assert printed.err.count("[data]") == 1  # although the control is a second sweep
    rows, verdicts = tables(printed.out)
    found = [(row["network"], row["epochs"], row["of deep's time"]) for row in rows[1:]]
    assert found == [("deep", "6", "100%"), ("grown", "6", "50%"), ("deep, same time", "3", "50%")]
    assert verdicts[1]["verdict"] == "supported"

    main(["reproduce", "lipgrow-risk", "--quick", *images])
    (rows,) = tables(capsys.readouterr().out)
    assert [row["statistics"] for row in rows] == ["copied", "renewed"]
    with open(f"{images[-1]}/growth.json", encoding="utf-8") as file:
        assert len(json.load(file)["runs"]) == 5


@pytest.mark.parametrize(
    ("grown", "seconds", "cause", "expected"),
    [
        (0.755, 70, "triggered", "yyyyy"),
        (0.745, 80, "triggered", "ynnyn"),
        (0.72, 70, "forced", "nynnn"),
    ],
)
def test_lipgrows_verdicts(grown, seconds, cause, expected):
    def run(accuracy, seconds=100):
        return SimpleNamespace(accuracy=accuracy, train_seconds=seconds, growths=[{"cause": cause}])

    seed = {"shallow": run(0.7), "deep": run(0.76), "same time": run(0.75)}
    found = lipgrow_conv.verdicts([seed | {"adaptive": run(grown, seconds)}])
    assert [v.verdict == "supported" for v in found] == [c == "y" for c in expected]


@pytest.mark.parametrize(("under_mup", "flat"), [(0, True), (1, False)])
def test_why_widths_verdicts(monkeypatch, under_mup, flat):
    rng, falls = np.random.default_rng(0), {"standard": 1, "ntk": -1, "mup": under_mup}

    def figures(run):
        value = 50 - falls[run.config.parameterisation] * np.log2(run.config.width)
        return dict.fromkeys(why_width.LABELS, value + 0.2 * rng.standard_normal())

    monkeypatch.setattr(why_width, "figures", figures)
    runs = [SimpleNamespace(config=c) for c in why_width.plan(why_width.Scale())] * 3
    found = [v.verdict == "supported" for v in why_width.verdicts(runs)]
    assert found == [True] * 5 + [False] * 2 + [flat] * 4


def test_why_width_runs_and_says_when_it_has_too_few_widths(images, capsys):
    main(["reproduce", "why-width", "--max-width", "64", "--seeds", "0", *images])
    rows, verdicts = tables(capsys.readouterr().out)
    assert [row.pop("parameterisation") for row in rows] == ["standard", "ntk", "mup"]
    assert rows[0] == rows[1] == rows[2]
    assert {row["verdict"] for row in verdicts} == {"too little data"}
