"""The presets of the further families: their protocols, and what their reports compute."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

from minicl import Dataset
from minicl.experiments import Sweep
from minicl.experiments.engine import Scale
from minicl.experiments.engine.presets import PRESETS
from minicl.experiments.papers import anchors, equal_memory, plasticity
from minicl.experiments.runs.job import Job
from minicl.strategies.catalog import FURTHER
from tests.cli.conftest import cli  # noqa: F401
from tests.cli.test_strategies import ten_classes
from tests.helpers import stored_runs, tables


@pytest.fixture
def reproduce(cli, tmp_path, monkeypatch):  # noqa: F811
    """Run a small form of a preset on made-up data. Returns its tables."""
    monkeypatch.setattr(Figure, "savefig", lambda self, path, **_: path.touch())
    monkeypatch.setattr(Sweep, "estimate_seconds", lambda *_: 1)
    np.savez(tmp_path / "tiny.npz", **ten_classes(4, 100))

    def run(name, keep=lambda config: True, seeds="0", **changes):
        plan = [
            c.replace(train_size=None, **changes) for c in PRESETS[name].plan(Scale()) if keep(c)
        ]
        monkeypatch.setitem(PRESETS, name, replace(PRESETS[name], plan=lambda _: plan))
        done = cli(f"reproduce {name} --seeds {seeds} --backend numpy --dataset tiny.npz --out out")
        assert done.status == 0, done.err
        assert (tmp_path / f"out/{name}.png").exists()
        return tables(done.out)

    return run


def test_the_anchors_have_the_published_protocols():
    ven = {"width": 400, "depth": 2, "lr": 0.001, "batch_size": 128, "standardise": False}
    for anchor in [*anchors.SPLIT[1:], *anchors.GENERATIVE]:
        assert {name: getattr(anchor.config, name) for name in ven} == ven
        examples = 12_000 + (anchor.config.buffer_size or 0)
        assert anchor.config.epochs * examples / 128 == pytest.approx(2000, rel=0.02)
    saha = {"tasks": 10, "width": 100, "depth": 2, "bias": False, "batch_size": 10, "epochs": 5}
    for anchor, lr in zip(anchors.PERMUTED, [0.01, 0.001, 0.001], strict=True):
        assert {name: getattr(anchor.config, name) for name in saha} == saha
        assert anchor.config.lr == lr


def test_published_figures_are_shown_only_on_mnist(reproduce):
    (rows,) = reproduce("split-families", lambda config: config.strategy == "slda")
    assert rows == [
        {"method": "streaming LDA", "setting": "class", "seeds": "1", "AA": "100.0", "BWT": "0.0"}
    ]


def test_a_preset_tunes_on_validation_data_and_tests_only_the_winners(reproduce, tmp_path):
    def keep(config):
        return config.width == 32 and config.optimizer == "adam"

    _, (plain, _, remedy, _) = reproduce(
        "plasticity", keep, "0 1", tasks=2, probes=plasticity.BASE.probes
    )
    tried = [run for run in stored_runs(tmp_path / "out/tuning") if run["config"]["strength"]]
    assert len(tried) == 3 and all(run["config"]["validation"] for run in tried)
    best = max(tried, key=lambda run: run["metrics"]["OA"])["config"]["strength"]
    final = stored_runs(tmp_path / "out")
    strengths = [run["config"]["strength"] for run in final]
    assert len(final) == 4 * 2 and [*filter(None, strengths)] == [best, best]
    assert remedy["strategy"] == f"l2-init, strength {best}"
    last = [
        run["measurements"]["online_accuracy"][-1]["value"]
        for run in final
        if run["config"]["strategy"] == "naive"
    ]
    assert plain["end"] == f"{100 * np.mean(last):.1f}"


def test_the_stability_gap_s_table_follows_the_first_task(reproduce, tmp_path):
    ((row,),) = reproduce("stability-gap", lambda config: any(config.angles), width=4, lr=1.0)
    (run,) = stored_runs(tmp_path / "out")
    first, second, _ = 100 * np.transpose(run["curves"]["accuracy"])  # four steps a task
    assert row["lowest"] == f"{first[5:9].min():.1f}"
    assert row["min-ACC"] == f"{(first[5:].min() + second[9:].min()) / 2:.1f}"
    assert run["metrics"]["WC-ACC"] <= run["metrics"]["AA"]


def test_the_stream_s_table_has_the_online_accuracy(reproduce):
    _, (row,) = reproduce("stream", lambda config: config.strategy == "er-ace", width=4)
    assert 0 <= float(row["OA"]) <= 100 and row["setting"] == "class"


@pytest.mark.parametrize("width", [64, pytest.param(1024, marks=pytest.mark.protocol)])
def test_no_approach_passes_the_budget_or_leaves_much_of_it(tmp_path, width):
    rng, y = np.random.default_rng(0), np.arange(120) % 10
    x = rng.integers(0, 256, (120, 28, 28), np.uint8)  # noise, so that GPM needs all its directions
    shares = {}
    for i, config in enumerate(equal_memory.approaches(width)):
        config = config.replace(dataset="data", train_size=None, epochs=1, batch_size=120)
        run = Job(config, "numpy", progress=False).run(Dataset(x, y, x, y), tmp_path / f"{i}.npz")
        shares[equal_memory.approach(config)] = run.memory_bytes / (4 * (795 * width + 10))
    assert all(0.85 < share < 1.001 for share in shares.values()), shares
    assert shares.keys() >= FURTHER.keys() - {"slda"}


def test_every_strategy_at_equal_memory_has_as_many_candidates():
    plan = equal_memory.equal_memory([64])
    counts = {name: sum(c.strategy == name for c in plan) for name in equal_memory.CANDIDATES}
    assert counts.pop("slda") == 3 and set(counts.values()) == {9}
