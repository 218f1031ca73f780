import platform
import subprocess
import sys
from dataclasses import asdict, replace

import numpy as np
import pytest

import minicl
from minicl import InputError, load_dataset
from minicl.continual import Trainer
from minicl.experiments import Config, ResultFolder, Sweep
from minicl.experiments.engine import workers
from minicl.experiments.runs.job import Job
from tests.experiments.tiny import numbers, save_tiny, wait_until
from tests.helpers import stored_runs

# The sweep of `test_a_killed_sweep...`, which stalls in its second run's third task.
STALLING_SWEEP = """
import time
from pathlib import Path
from minicl import load_dataset
from minicl.continual import Trainer
from minicl.experiments import Config, Resources, ResultFolder, Sweep

def fit(self, lesson, rng, label, real=Trainer.fit):
    real(self, lesson, rng, label)
    if self.seed == 1 and label.startswith("task 3"):
        Path("stalled").touch()
        time.sleep(600)

Trainer.fit = fit
configs = {config!r}.grid(seeds=[0, 1, 2])
Sweep(configs, [load_dataset("tiny.npz")], ResultFolder("out"), Resources(backend="numpy")).run()
"""


@pytest.fixture
def trained(monkeypatch):
    """The seed and stage of all the training done in this process."""
    stages, fit = [], Trainer.fit

    def noting(self, lesson, rng, label):
        stages.append((self.seed, label[:6] if label.startswith("task") else "joint"))
        return fit(self, lesson, rng, label)

    monkeypatch.setattr(Trainer, "fit", noting)
    return stages


@pytest.fixture
def checkpoint(tiny, intricate, tmp_path):
    """A folder with nothing but a checkpoint after the first task."""
    folder = ResultFolder(tmp_path / "out")
    folder.prepare(reused=0)
    Job(intricate, "numpy").run(tiny, folder.checkpoint(intricate), one_stage=True)
    return folder.checkpoint(intricate)


def test_a_killed_sweep_continues_from_its_checkpoint(
    one_blas_thread, sweep, intricate, trained, tmp_path
):
    script = STALLING_SWEEP.format(config=intricate)
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as process:
        try:
            wait_until(lambda: (tmp_path / "stalled").exists() or process.poll() is not None)
        finally:
            process.kill()  # SIGKILL, where there are signals
    assert process.returncode == (1 if sys.platform == "win32" else -9)
    assert [run["config"]["seed"] for run in stored_runs(tmp_path / "out")] == [0]

    configs = intricate.grid(seeds=[0, 1, 2])
    assert sweep(configs) == {}
    assert trained[:3] == [(1, "task 3"), (1, "joint"), (2, "task 1")]
    sweep(configs, "unbroken")
    assert numbers(tmp_path / "out") == numbers(tmp_path / "unbroken")
    assert not (tmp_path / "out/checkpoints").exists()


def test_two_jobs_equal_one_and_divide_the_threads(
    one_blas_thread, sweep, intricate, tmp_path, monkeypatch
):
    configs = intricate.grid(widths=[8, 16], seeds=[0, 1])
    sweep(configs, "serial")
    for library in ("OPENBLAS", "MKL", "OMP"):  # what each worker would take, left to itself
        monkeypatch.setenv(f"{library}_NUM_THREADS", "2")
    monkeypatch.setattr(workers, "usable_threads", lambda: 2)
    failures = sweep([*configs, replace(intricate, lr=1e9, width=9)], jobs=2)
    assert [config.width for config in failures] == [9]
    assert numbers(tmp_path / "out") == numbers(tmp_path / "serial")
    serial = stored_runs(tmp_path / "serial")[0]["blas_threads"]
    assert serial in (1, None)  # None where BLAS will not say
    assert [run["blas_threads"] for run in stored_runs(tmp_path / "out")] == [serial] * 4


def test_only_what_is_missing_is_trained(sweep, intricate, trained, tmp_path):
    plain = replace(intricate, tasks=1, joint=False)
    grid = replace(plain, joint=True).grid(widths=[16, 8], seeds=[0, 1])
    for configs, stages in [
        ([plain], [(0, "task 1")]),
        (plain.grid(seeds=[0, 1]), [(1, "task 1")]),
        (plain.grid(widths=[16, 8], seeds=[0, 1]), [(0, "task 1"), (1, "task 1")]),
        (grid, [(0, "joint"), (1, "joint")] * 2),
        ([plain], []),
    ]:
        trained.clear()
        sweep(configs)
        assert trained == stages
    sweep(grid, "at once")
    assert numbers(tmp_path / "out") == numbers(tmp_path / "at once")


@pytest.mark.parametrize("finished", [False, True])
def test_other_settings_or_data_are_refused(sweep, intricate, checkpoint, tmp_path, finished):
    if finished:
        sweep([intricate])
    assert checkpoint.exists() != finished
    with pytest.raises(InputError, match="epochs 2, not 3"):
        sweep([replace(intricate, epochs=3, width=8)])
    changed = load_dataset(str(save_tiny(tmp_path / "tiny.npz", seed=1)))
    with pytest.raises(InputError, match="other contents of tiny"):
        Sweep([intricate], [changed], ResultFolder(tmp_path / "out"))


def test_a_run_is_compared_with_those_on_its_own_dataset(sweep, tiny, intricate, tmp_path):
    sweep([intricate])
    configs = [replace(intricate, train_size=32), replace(intricate, dataset="other")]
    with pytest.raises(InputError, match="train_size None, not 32"):
        ResultFolder(tmp_path / "out").unfinished(configs, varying=["dataset"])


@pytest.mark.parametrize("damage", ["cut short", "a weight changed"])
def test_a_damaged_checkpoint_restarts_its_run(sweep, intricate, checkpoint, tmp_path, damage):
    saved = bytearray(checkpoint.read_bytes())
    saved[300] ^= 0xFF
    checkpoint.write_bytes(saved[:1000] if damage == "cut short" else saved)
    with pytest.warns(UserWarning, match=f"{checkpoint.name} is damaged"):
        assert sweep([intricate]) == {}
    sweep([intricate], "unbroken")
    assert numbers(tmp_path / "out") == numbers(tmp_path / "unbroken")


def test_one_failure_loses_no_other_run(sweep, intricate, tmp_path, monkeypatch, capsys):
    fit, configs = Trainer.fit, intricate.grid(seeds=[0, 1, 2])

    def faulty(self, lesson, rng, label):
        if self.seed == 1 and label.startswith("task 2"):
            raise ZeroDivisionError("a bug")
        return fit(self, lesson, rng, label)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "fit", faulty)
        assert list(sweep(configs)) == [configs[1]]
    err = capsys.readouterr().err
    assert "[2/3] width 16, seed 1: failed: a bug" in err and "Traceback" in err
    assert [run["config"]["seed"] for run in stored_runs(tmp_path / "out")] == [0, 2]
    assert sweep(configs) == {}
    assert "Continuing from the checkpoint after task 1" in capsys.readouterr().err


def test_a_result_records_its_configuration_and_versions(sweep, tiny, intricate, tmp_path):
    sweep([intricate], reference=True)
    (run,) = stored_runs(tmp_path / "out")
    assert run["config"].keys() == asdict(intricate).keys() and Config(**run["config"]) == intricate
    assert (run["data_digest"], run["reference"], run["backend"]) == (tiny.digest, True, "numpy")
    assert run["versions"].keys() == {"minicl", "python", "numpy", "scipy", "pillow"}
    expected = [minicl.__version__, platform.python_version(), np.__version__]
    assert [run["versions"][name] for name in ("minicl", "python", "numpy")] == expected
