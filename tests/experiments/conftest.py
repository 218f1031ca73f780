from dataclasses import replace

import pytest
from threadpoolctl import threadpool_limits

from minicl import load_dataset
from minicl.experiments import Config, Resources, ResultFolder, Sweep
from tests.experiments.tiny import save_tiny


@pytest.fixture
def tiny(tmp_path):
    return load_dataset(str(save_tiny(tmp_path / "tiny.npz")))


@pytest.fixture
def intricate(tiny):
    """All that a checkpoint could get wrong. Movement shows the last bit of the weights."""
    config = Config(dataset=tiny.name, tasks=3, width=16, depth=2, epochs=2, movement=True)
    return replace(config, alpha=0.5, heads="per-task", optimizer="adam", lr=0.01, joint=True)


@pytest.fixture
def one_blas_thread(monkeypatch):
    """In this process and in those that it starts."""
    for library in ("OPENBLAS", "MKL", "OMP"):
        monkeypatch.setenv(f"{library}_NUM_THREADS", "1")
    with threadpool_limits(1):
        yield


@pytest.fixture
def sweep(tiny, tmp_path):
    """Run configurations on `tiny` into a folder under tmp_path. Returns the failures."""

    def run(configs, out="out", **resources):
        resources = Resources(backend="numpy", **resources)
        return Sweep(configs, [tiny], ResultFolder(tmp_path / out), resources).run()

    return run
