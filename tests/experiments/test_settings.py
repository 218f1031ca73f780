"""What a run's settings mean, and what its record says of them."""

import copy
from dataclasses import replace

import numpy as np
import pytest

from minicl import SGD, InputError, mlp, rotated, train_continually
from minicl.experiments import Config, Resources, ResultFolder, grid
from minicl.experiments.depth import GrowthConfig, GrowthFolder, GrowthSweep
from minicl.experiments.runs import choices
from minicl.strategies import EWC, STRATEGIES
from tests.helpers import stored_runs


@pytest.mark.parametrize(
    ("kind", "first", "then"),
    [
        (Config, {"optimizer": "sgd"}, {"optimizer": "adam"}),
        (Config, {"setting": "task"}, {"setting": "class"}),
        (Config, {"angles": (0, 10)}, {"angles": (0, 10, 20)}),
        (GrowthConfig, {"network": "dense"}, {"network": "conv"}),
    ],
)
def test_replace_derives_the_defaults_again_also_on_a_copy(kind, first, then):
    for config in (kind(**first), copy.deepcopy(kind(**first))):
        assert config.replace(seed=1).replace(**then) == kind(seed=1, **then)


def test_replace_keeps_a_value_that_was_given():
    assert Config(lr=0.01).replace(optimizer="adam").lr == 0.01 != Config(optimizer="adam").lr


def test_a_grid_takes_values_as_people_write_them():
    given = {"strategy": "si", "lr": 0.1, "seed": np.arange(2), "angles": [0, 10]}
    configs = grid(Config, options={"damping": [0.5, 2]}, **given)
    assert configs == [
        Config(strategy="si", lr=0.1, angles=(0, 10), options=(f"damping={d}",), seed=seed)
        for d in (0.5, 2)
        for seed in (0, 1)
    ]
    assert [c.tasks for c in grid(Config, angles=[[0, 10], [5]])] == [1, 2]
    assert type(Config(seed=np.int64(1)).seed) is int  # which JSON can hold
    for bad, cause in [({"widths": [8]}, "width"), ({"strategy": [EWC]}, "FILE.py:CLASS")]:
        with pytest.raises(InputError, match=cause):
            grid(Config, **bad)


def test_an_entry_in_the_table_is_all_that_a_new_choice_needs(monkeypatch):
    class Other(SGD):
        pass

    with pytest.raises(InputError, match="sgd, adam"):
        Config(optimizer="other")
    monkeypatch.setitem(choices.OPTIMIZERS, "other", Other)
    assert type(Config(optimizer="other").make_optimizer()) is Other


def test_a_default_is_recorded_and_a_changed_one_is_not_pooled(sweep, tiny, tmp_path, monkeypatch):
    config = Config(dataset=tiny.name, tasks=1, epochs=1, strategy="ewc")
    sweep([config])
    (run,) = stored_runs(tmp_path / "out")
    assert run["config"]["strength"] == run["defaults"]["ewc.strength"] == EWC().strength

    class Stronger(EWC):
        def __init__(self, strength=99.0, samples=None):
            super().__init__(strength, samples)

    monkeypatch.setitem(STRATEGIES, "ewc", Stronger)
    with pytest.raises(InputError, match=r"another default for ewc\.strength"):
        sweep([replace(config, seed=1)])


def test_movement_with_per_task_input_layers_is_refused():
    with pytest.raises(InputError, match="shared input layer"):
        Config(movement=True, input_layers="per-task")


def test_a_growth_sweep_takes_a_dataset_of_any_name(tiny, tmp_path):
    config = GrowthConfig(schedule="shallow", epochs=1)
    folder = GrowthFolder(tmp_path / "out")
    assert GrowthSweep([config], tiny, folder, Resources(backend="numpy")).run() == {}
    assert folder.runs()[0].config.dataset == tiny.name != config.dataset


@pytest.mark.parametrize(
    ("angles", "recorded"), [([0, 22.5, 45, 67.5, 90], ()), ([0, -30], (0, -30))]
)
def test_a_script_s_record_has_the_angles_that_it_really_used(tiny, tmp_path, angles, recorded):
    for seeds, missing in [([0, 1], [0, 1]), ([0, 1, 2], [2])]:
        folder = ResultFolder(tmp_path / "out")
        todo = folder.pending(Config().grid(seeds=seeds))
        assert [config.seed for config in todo] == missing
        for config in todo:
            model = mlp(36, 4, classes=3)
            folder.add(config, train_continually(model, rotated(tiny, angles), SGD(), 1))
    assert [(r.config.tasks, r.config.angles) for r in folder.runs()] == [
        (len(angles), recorded)
    ] * 3
