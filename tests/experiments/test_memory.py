"""The estimates by which runs are refused, against what such runs really allocate."""

import tracemalloc

import numpy as np
import pytest
import scipy.linalg.blas  # noqa: F401  (so that importing SciPy is not counted)

from minicl import Dataset
from minicl.experiments import Config
from minicl.experiments.depth import GrowthConfig, GrowthJob
from minicl.experiments.runs.job import Job
from minicl.experiments.runs.memory import peak_bytes


def images(count, side):
    x, y = np.ones((count, side, side), np.uint8), np.arange(count) % 10
    return Dataset(x, y, x[:512], y[:512])


def measured_peak(job, dataset, folder):
    tracemalloc.start()
    try:
        job.run(dataset, folder / "checkpoint.npz")
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("settings", "count", "side"),
    [
        ({"pad": 16}, 1000, 16),
        ({"scenario": "split", "tasks": 5, "train_size": 1000, "strategy": "joint"}, 5000, 16),
        ({"network": "conv", "width": 8, "strategy": "ewc"}, 256, 4),
        ({"network": "dense", "tasks": 10, "input_layers": "per-task", "width": 64}, 10, 48),
        ({"tasks": 2, "width": 512, "probes": ("all",)}, 16, 64),
        ({"network": "conv", "width": 8, "batch_size": 32, "probes": ("sparsity",)}, 512, 8),
        ({"network": "conv", "width": 8, "batch_size": 32, "probes": ("distance",)}, 512, 8),
    ],
)
def test_a_run_takes_about_what_is_estimated(tmp_path, settings, count, side):
    config, dataset = (
        Config(**{"tasks": 1, "epochs": 1, "batch_size": 128} | settings),
        images(count, side),
    )
    measured = measured_peak(Job(config, "numpy", progress=False), dataset, tmp_path)
    assert 0.6 < peak_bytes(config, dataset) / measured < 2.5


@pytest.mark.parametrize(
    ("settings", "count"),
    [
        ({"network": "conv", "widths": (8,), "batch_size": 16}, 512),
        ({"network": "conv", "widths": (8,), "batch_size": 16, "probes": ("all",)}, 512),
        ({"flip": True}, 20_000),
    ],
)
def test_so_does_a_growth_run(tmp_path, settings, count):
    config, dataset = GrowthConfig(blocks=(1,), epochs=1, **settings), images(count, 12)
    measured = measured_peak(GrowthJob(config, "numpy", progress=False), dataset, tmp_path)
    assert 0.6 < config.peak_bytes(dataset) / measured < 2.5
