from dataclasses import replace

import numpy as np
import pytest

from minicl import InputError
from minicl.experiments.depth import APPENDIX, GrowthConfig, GrowthJob, GrowthRun
from minicl.experiments.depth.job import EveryEpoch
from minicl.experiments.engine import Report
from minicl.experiments.papers import lipgrow

DENSE = GrowthConfig(widths=(8,), blocks=(1, 2, 4), epochs=7, window=1, reserve=2, batch_size=16)
CONV = replace(DENSE, network="conv", widths=(2, 3), blocks=(2, 3, 4), batch_norm=True)
CONV = replace(CONV, crop=1, flip=True, method="random", schedule="fixed", epochs=3, batch_size=64)


def untimed(run):
    return replace(run, curves=run.curves | {"seconds": None}, lipschitz_seconds=None)


def made_up(config, growths=(), after=(), **curves):
    growths = [{"epoch": epoch, "blocks": 0, "cause": "scheduled"} for epoch in growths]
    return GrowthRun(config, "numpy", curves, growths, list(after), 0.0, "", {})


@pytest.mark.parametrize("config", [DENSE, CONV], ids=["dense", "conv"])
def test_a_run_interrupted_after_every_epoch_equals_an_unbroken_one(
    xp, tiny, tmp_path, monkeypatch, config
):
    job = GrowthJob(config, xp.__name__, fallback=False, progress=False)
    whole = job.run(tiny, tmp_path / "whole.npz")
    save = EveryEpoch.after_epoch

    def save_and_stop(self, lesson):
        save(self, lesson)
        raise KeyboardInterrupt

    monkeypatch.setattr(EveryEpoch, "after_epoch", save_and_stop)
    for _ in range(config.epochs):
        with pytest.raises(KeyboardInterrupt):
            job.run(tiny, tmp_path / "broken.npz")
    resumed = job.run(tiny, tmp_path / "broken.npz")
    assert len(whole.growths) == 2 and untimed(resumed) == untimed(whole)
    assert resumed.curves["seconds"] == sorted(resumed.curves["seconds"])


def test_a_damaged_checkpoint_starts_its_run_again(tiny, tmp_path):
    job, path = GrowthJob(DENSE, "numpy", progress=False), tmp_path / "run.npz"
    whole = job.run(tiny, path)
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.warns(UserWarning, match="damaged"):
        assert untimed(job.run(tiny, path)) == untimed(whole)


def test_ppe_is_the_mean_parameter_count_in_millions(tiny, tmp_path):
    config = replace(DENSE, schedule="fixed", grow_at=(1, 3))
    run = GrowthJob(config, "numpy", progress=False).run(tiny, tmp_path / "run.npz")
    ends, block = 36 * 8 + 8 + 8 * 3 + 3, 2 * (8 * 8 + 8)
    assert run.ppe == pytest.approx((ends + block * (1 * 1 + 2 * 2 + 4 * 4) / 7) / 1e6)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"blocks": (4, 2)}, "must rise"),
        ({"blocks": (0, 2)}, "blocks in a stage"),
        ({"network": "conv", "widths": (4, 8)}, "at least 2 blocks"),
        ({"widths": (4, 8)}, "one width"),
        ({"reserve": 6}, "need at least 8 epochs"),
        ({"tolerance": 0.9}, "above 1"),
        ({"schedule": "fixed", "grow_at": (3,)}, "need 2 growth epochs"),
        ({"schedule": "fixed", "grow_at": (3, 7)}, "at most 6"),
        ({"schedule": "fixed", "grow_at": (3, 3)}, "must rise"),
        ({"schedule": "fixed", "epochs": 2}, "growth epochs"),
        ({"milestones": (9,)}, "milestones"),
    ],
)
def test_an_impossible_plan_is_refused_with_its_cause(change, cause):
    with pytest.raises(InputError, match=cause):
        replace(DENSE, **change)


def test_the_ratio_starts_again_at_each_growth():
    run = made_up(replace(DENSE, window=2), [3], lipschitz=[1, 3, 5, 10, 10, 20, 40])
    assert run.lipschitz_ratios() == [None, 1, 2, None, 1, 1.5, 3]


def test_risks_compare_with_the_moment_before_and_with_the_deep_network():
    deep = made_up(replace(DENSE, schedule="deep"), train_error=[0.5, 0.4, 0.25, 0.2])
    grown = made_up(DENSE, [2], [0.5], train_error=[0.6, 0.45, 0.35], lipschitz=[2, 3, 9])
    np.testing.assert_allclose(lipgrow.risks([deep, grown]), [(1.5, 0.05, 0.1)])


def test_the_pareto_front_is_what_no_other_point_dominates():
    points = [tuple(p) for p in np.random.default_rng(0).integers(8, size=(30, 2))]
    undominated = {
        p for p in points if not any(q != p and q[0] <= p[0] and q[1] >= p[1] for q in points)
    }
    assert lipgrow.pareto_front(points) == sorted(undominated)


def test_a_seed_that_only_one_configuration_has_does_not_decide_a_comparison(tmp_path):
    def said(analyse, *runs):
        report = Report(tmp_path)
        analyse(report, [made_up(c, test_error=[error], parameters=[9]) for c, error in runs])
        return report.plain()

    lipgrows = [(DENSE, 0.2), (replace(DENSE, seed=1), 0.0)]  # seed 1 is lucky
    fixed = replace(DENSE, schedule="fixed", grow_at=(1, 3))
    assert "LipGrow is 5.00 points below" in said(lipgrow.pareto, *lipgrows, (fixed, 0.15))
    other = replace(DENSE, tolerance=1.2)
    assert "from 80.00 to 85.00" in said(lipgrow.tolerance, *lipgrows, (other, 0.15))


def test_the_grids_have_the_sizes_that_the_paper_states():
    sizes = [lipgrow.CIFAR, lipgrow.TINY_IMAGENET]
    assert [len(lipgrow.grid(size)) - 1 for size in sizes] == [105, 28]


@pytest.mark.parametrize("size", ["QUICK", "LAPTOP", "CIFAR", "TINY_IMAGENET"])
def test_presets_of_one_size_can_share_a_folder(size):
    configs = [c for e in APPENDIX.values() for c in e.configs(getattr(lipgrow, size), "data")]
    differing = {k for c in configs for k, v in c.shown().items() if v != configs[0].shown()[k]}
    assert differing <= {"schedule", "seed", *lipgrow.VARYING}
