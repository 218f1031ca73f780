import csv
import socket
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure

from minicl.continual import Trainer
from minicl.experiments.engine import cluster
from tests.helpers import ROOT, python, stored_runs

SMALL = "run --backend numpy --train-size 200 --epochs 1 --tasks 2 --out out --widths 8"


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch):
    """Rendering is most of these tests' time. The example, in its own process, does render."""
    monkeypatch.setattr(Figure, "savefig", lambda self, path, **_: path.touch())


def test_every_combination_is_run_and_stored(cli, xp, tmp_path):
    done = cli(f"{SMALL} 16 --alphas 1 0.5 --joint --heads per-task --backend {xp.__name__}")
    assert done.status == 0 and "JA" in done.out and "paper" not in done.out
    runs = stored_runs(tmp_path / "out")
    assert [(r["config"]["alpha"], r["config"]["width"]) for r in runs] == [
        (1, 8),
        (1, 16),
        (0.5, 8),
        (0.5, 16),
    ]
    for run in runs:
        assert run["backend"] == xp.__name__ and run["train_seconds"] > 0 and "blas_threads" in run
        assert np.shape(run["accuracy"]) == (2, 2) and len(run["initial_accuracy"]) == 2
        assert run["metrics"]["AA"] == pytest.approx(np.mean(run["accuracy"][1]))
    with open(tmp_path / "out/results.csv", newline="") as file:
        assert [float(row["JA"]) for row in csv.DictReader(file)] == [
            r["metrics"]["JA"] for r in runs
        ]
    plots = {"forgetting", "accuracy_matrix", "by_task", "measured-train_loss"}
    assert {p.stem for p in tmp_path.glob("out/*.png")} == plots


def test_falling_back_warns_once_and_is_recorded(cli, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert cli(f"{SMALL} --backend cupy --no-fallback").status == 2
    assert cli(f"{SMALL} 9 --backend cupy").err.count("pip install") == 1
    assert {run["backend"] for run in stored_runs(tmp_path / "out")} == {"numpy"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--widths 8 0", "width"),
        ("--widths 8 1000000 --depths 3", "GB"),
        ("--depths 0", "depth"),
        ("--alphas 1 0", "alpha"),
        ("--alphas 1 0.001", "no active row"),
        ("--seeds 0 -1", "seed"),
        ("--lr nan", "learning rate"),
        ("--epochs 0", "epochs"),
        ("--tasks 100000", "tasks"),
        ("--train-size 60001", "60,000"),
        ("--train-size 0", "training size"),
        ("--optimizer adam --momentum 0.9", "momentum"),
        ("--jobs 2 --scheduler tcp://127.0.0.1:0", "not both"),
        ("--dataset nonesuch", "mnist"),
    ],
)
def test_impossible_options_are_refused_before_training(cli, tmp_path, options, cause):
    done = cli(f"{SMALL} {options}")
    assert (done.status, done.out, len(done.err.splitlines())) == (2, "", 1)
    assert cause in done.err
    assert not list(tmp_path.iterdir())


def test_divergence_suggests_a_lower_rate(cli):
    done = cli(f"{SMALL} --lr 1e6")
    assert done.status == 2 and "lower learning rate" in done.err


def test_a_failed_run_exits_with_2_after_the_others_are_reported(cli, monkeypatch, tmp_path):
    fit = Trainer.fit

    def too_large_at_width_8(self, lesson, *args):
        if len(lesson.network.parameters()["hidden1.b"]) == 8:
            raise MemoryError("no room")
        return fit(self, lesson, *args)

    monkeypatch.setattr(Trainer, "fit", too_large_at_width_8)
    done = cli(f"{SMALL} 9")
    assert done.status == 2 and "Traceback" not in done.err and "report.md" in done.out
    assert done.err.endswith("width 8, depth 1, alpha 1.0, seed 0 failed: no room\n")
    assert [run["config"]["width"] for run in stored_runs(tmp_path / "out")] == [9]


def test_an_unreachable_scheduler_is_named(cli, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # the port is ours, and nothing listens on it
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        done = cli(f"{SMALL} --scheduler {address}")
    assert (done.status, done.out, len(done.err.splitlines())) == (2, "", 1)
    assert f"no Dask scheduler at {address}" in done.err


def test_ctrl_c_keeps_finished_runs_and_a_repeat_adds_the_rest(cli, monkeypatch, tmp_path):
    fit = Trainer.fit

    def interrupted_at_width_9(self, lesson, *args):
        if len(lesson.network.parameters()["hidden1.b"]) == 9:
            raise KeyboardInterrupt
        return fit(self, lesson, *args)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "fit", interrupted_at_width_9)
        done = cli(f"{SMALL} 9".replace("--out out", ""))
    assert done.status == 130 and "[2/2] width 9, seed 0: training" in done.err
    folder = done.err.rpartition("repeat the command with --out ")[2].strip()
    (first,) = stored_runs(tmp_path / folder)
    assert "Reusing 1" in cli(f"{SMALL} 9 --out", folder).err
    kept, added = stored_runs(tmp_path / folder)
    assert kept == first and added["config"]["width"] == 9


def test_another_experiments_folder_is_refused(cli, tmp_path):
    cli(SMALL)
    before = stored_runs(tmp_path / "out")
    done = cli(f"{SMALL} --epochs 2")
    assert done.status == 2 and "epochs 1, not 2" in done.err
    assert stored_runs(tmp_path / "out") == before


def test_each_run_without_out_gets_its_own_folder(cli, tmp_path):
    for _ in range(2):
        cli(SMALL.replace("--out out", ""))
    assert len(list(tmp_path.glob("runs/*/results.json"))) == 2


def test_doctor(cli, cupy, monkeypatch):
    monkeypatch.setenv("MINICL_DATA", "classroom")
    facts = dict(line.split("  ", 1) for line in cli("doctor").out.splitlines())
    assert facts["back end"].strip() == "cupy" and "classroom" in facts["data folder"]
    assert {"device", "BLAS"} <= facts.keys()


def test_the_example_and_the_command_agree(cli, tmp_path):
    options = "--backend numpy --widths 8 --seeds 1 --epochs 1 --train-size 200 --out"
    done = python(ROOT / "examples/rotated_mnist.py", *options.split(), "example")
    assert done.returncode == 0, done.stderr
    cli(f"run {options} command")
    (example,), (command,) = stored_runs(tmp_path / "example"), stored_runs(tmp_path / "command")
    assert (example["config"], example["accuracy"]) == (command["config"], command["accuracy"])


def test_output_that_the_terminal_cannot_show_is_escaped(tmp_path, monkeypatch):
    np.savez(tmp_path / "d.npz", x=np.eye(10), y=["α", "β"] * 5)
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    done = python("-m", "minicl", "data", "show", tmp_path / "d.npz")
    assert done.returncode == 0 and r"\u03b2" in done.stdout


def test_strengths_are_listed_by_size(cli, tmp_path):
    cli(f"{SMALL} --strategy l2 --strength 10 5")
    assert [run["config"]["strength"] for run in stored_runs(tmp_path / "out")] == [5, 10]
