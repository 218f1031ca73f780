from dataclasses import replace

import numpy as np
import pytest

from minicl.experiments import Config
from minicl.experiments.depth import GrowthConfig, GrowthJob
from minicl.experiments.runs.job import Job


def untimed(run):
    return run.to_json() | {"train_seconds": None}


def weights(path):
    with np.load(path) as arrays:
        return {name: arrays[name].tobytes() for name in arrays if name != "minicl-header"}


@pytest.mark.parametrize(
    "change",
    [{}, {"optimizer": "sgd", "momentum": 0.9}, {"optimizer": "sgd", "alpha": 1.0, "depth": 1}],
)
def test_stage_by_stage_equals_one_call(xp, tiny, intricate, tmp_path, change):
    job = Job(replace(intricate, **change), xp.__name__, fallback=False, progress=False)
    whole = job.run(tiny, tmp_path / "whole.npz")
    *between, last = [job.run(tiny, tmp_path / "staged.npz", one_stage=True) for _ in range(4)]
    assert between == [None] * 3  # three tasks, and then joint training
    assert untimed(last) == untimed(whole)
    assert last.result.backend == xp.__name__ and len(last.movement) == 3
    assert weights(tmp_path / "staged.npz") == weights(tmp_path / "whole.npz")


def test_a_checkpoint_from_another_back_end_is_not_used(stand_in, tiny, intricate, tmp_path):
    Job(intricate, "numpy").run(tiny, tmp_path / "a.npz", one_stage=True)
    moved, fresh = (Job(intricate, "cupy").run(tiny, tmp_path / f) for f in ("a.npz", "b.npz"))
    assert moved.result.backend == "cupy" and untimed(moved) == untimed(fresh)


@pytest.mark.parametrize(
    "change",
    [
        {"network": "dense", "blocks": (1, 2, 4), "heads": "per-task"},
        {"network": "dense", "blocks": (1, 3), "grow": "trigger", "window": 1, "reserve": 3},
        {"network": "conv", "blocks": (2, 3), "width": 2},
    ],
)
def test_a_growing_network_resumes_exactly(xp, tiny, tmp_path, change):
    config = Config(dataset=tiny.name, tasks=3, epochs=2, momentum=0.9, joint=True, **change)
    job = Job(config, xp.__name__, fallback=False, progress=False)
    whole = job.run(tiny, tmp_path / "whole.npz")
    *_, last = [job.run(tiny, tmp_path / "staged.npz", one_stage=True) for _ in range(4)]
    assert untimed(last) == untimed(whole)
    assert [growth["blocks"] for growth in last.growths] == list(config.blocks[1:])
    assert weights(tmp_path / "staged.npz") == weights(tmp_path / "whole.npz")


def test_a_run_survives_another_sweep_tidying_the_empty_checkpoint_folder(
    tiny, intricate, tmp_path
):
    Job(intricate, "numpy").run(tiny, tmp_path / "a/run.npz", one_stage=True)
    GrowthJob(GrowthConfig(epochs=3), "numpy").run(tiny, tmp_path / "b/run.npz")
    assert (tmp_path / "a/run.npz").exists() and (tmp_path / "b/run.npz").exists()
