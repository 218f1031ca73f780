import csv

import pytest
from matplotlib.figure import Figure
from PIL import Image

from minicl.experiments.depth import APPENDIX, GrowthFolder
from tests.experiments.tiny import save_tiny
from tests.helpers import ROOT, python, stored_runs

TINY = "--backend numpy --dataset tiny.npz --out out"


@pytest.fixture(autouse=True)
def surroundings(tmp_path, monkeypatch):
    """Tiny data, and figures that are built but not rendered."""
    save_tiny(tmp_path / "tiny.npz", size=32)
    monkeypatch.setattr(Figure, "savefig", lambda self, path, **_: path.touch())


def rows(folder):
    with open(folder / "growth.csv", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_depths_in_layers_and_fixed_epochs(cli, tmp_path):
    done = cli(f"grow {TINY} --network conv --widths 2 2 2 --depths 14 20 --grow-at 2 --epochs 3")
    assert done.status == 0 and "2 scheduled" in done.out
    (run,) = GrowthFolder(tmp_path / "out").runs()
    assert run.config.blocks == (2, 3) and run.config.batch_norm
    assert cli("report out").out == done.out


def test_a_repeat_adds_only_what_is_missing_and_another_protocol_is_refused(cli, tmp_path):
    cli(f"grow {TINY} --epochs 4")
    (first,) = rows(tmp_path / "out")
    assert "Reusing 1" in cli(f"grow {TINY} --epochs 4 --schedules adaptive deep").err
    assert rows(tmp_path / "out")[1] == first
    refused = cli(f"grow {TINY} --epochs 5")
    assert refused.status == 2 and "epochs 4, not 5" in refused.err
    save_tiny(tmp_path / "tiny.npz", seed=1)
    assert "other contents" in cli(f"grow {TINY} --epochs 4").err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("grow --network conv --depths 20 40", "6n + 2"),
        ("grow --epochs 10 --reserve 10", "reserve"),
        ("grow --schedule adaptive --grow-at 3 5", "--grow-at is for"),
        ("grow --widths 1000000", "GB of memory"),
        ("grow --lr-schedule step --lr-floor nan", "floor must be a finite number"),
        ("grow --lr 0.0001", "lower the floor"),
        ("grow --crop 50", "padding"),
        ("grow --validation 1.5", "validation share"),
        ("run --blocks 2 4", "needs a residual network"),
        ("run --network conv --alphas 0.5", "for mlp and dense"),
        ("run --network dense --blocks 1 2 4 --tasks 2", "as many tasks"),
        ("run --network conv --blocks 1", "at least 2 blocks"),
        ("reproduce lipgrow-a --max-width 64", "has no --max-width"),
    ],
)
def test_bad_plans_are_refused_before_anything_is_written(cli, tmp_path, line, cause):
    done = cli(f"{line} {TINY}")
    assert done.status == 2 and cause in done.err and not (tmp_path / "out").exists()


def test_forgetting_is_measured_for_a_network_that_grows(cli, tmp_path):
    done = cli(f"run {TINY} --network dense --widths 8 --blocks 1 2 --tasks 3 --epochs 2")
    (run,) = stored_runs(tmp_path / "out")
    assert run["growths"] == [{"epoch": 2, "blocks": 2, "cause": "new task"}]
    assert "AF" in run["metrics"] and "2 new task" in done.out


@pytest.mark.parametrize(
    ("name", "finding"),
    list(zip(APPENDIX, ["r² =", "method zero", "minus", "ranges from", "the front"], strict=True)),
)
def test_every_appendix_ends_in_a_report(cli, tmp_path, name, finding):
    done = cli(f"reproduce {name} --quick --seeds 0 {TINY}")
    assert done.status == 0 and finding in done.out, done.err
    assert (tmp_path / "out" / f"{name}.png").exists()


def test_the_example_compares_four_schedules(tmp_path):
    options = ["--backend", "numpy", "--epochs", 3, "--train-size", 300, "--out", tmp_path / "out"]
    done = python(ROOT / "examples/grow_resnet.py", *options)
    assert done.returncode == 0, done.stderr
    found = {row["schedule"]: row for row in rows(tmp_path / "out")}
    assert list(found) == ["shallow", "deep", "fixed", "adaptive"]
    assert (
        float(found["shallow"]["ppe"])
        < float(found["adaptive"]["ppe"])
        < float(found["deep"]["ppe"])
    )
    assert all(float(row["train_seconds"]) > 0 < float(row["accuracy"]) for row in found.values())
    with Image.open(tmp_path / "out/growth.png") as plot:
        assert plot.width > 2 * plot.height
