"""The faults that users of other continual-learning libraries have reported, one test for each."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from minicl import (
    SGD,
    Adam,
    Dataset,
    DivergenceError,
    Result,
    mlp,
    permuted,
    split,
    train_continually,
)
from minicl.experiments import STUDIES
from minicl.experiments.runs.job import Job
from minicl.nn import cross_entropy
from minicl.strategies import EWC, L2, fisher, make_strategies
from minicl.strategies.catalog import takers
from tests.experiments.test_job import untimed, weights
from tests.helpers import assert_same_parameters, blobs, on_host
from tests.strategies.helpers import (
    EVERY,
    assert_close,
    fisher_by_loop,
    gentle,
    problem,
    tiny_config,
    train,
    zeros_like,
)


def test_the_fisher_is_not_the_squared_mean_gradient():
    model, (task,) = problem(count=1)
    x, y = task.train_data(np, np.float64)
    logits, cache = model.forward(x)
    squared_mean = model.param_grads(cross_entropy(logits, y)[1], cache)["head.b"] ** 2
    for batch_size in (1, 2, 7):
        assert_close(F := fisher(model, x, batch_size), fisher_by_loop(model, x))
        assert (F["head.b"] > 2 * squared_mean).all()


@pytest.mark.parametrize("layout", ["shared", "heads and masks"])
@pytest.mark.parametrize("name", [name for name in EVERY if name not in ("naive", "joint")])
def test_no_penalty_is_always_zero_and_strength_zero_is_naive_bit_for_bit(name, layout):
    def trained(text, options=None):
        return train(*problem(layout), make_strategies(text, options), SGD(0.3, momentum=0.5))

    naive, nothing = trained("naive"), gentle(name, strength=0, buffer_size=0)
    assert_same_parameters(trained(name, nothing), naive)
    if takers(name, "label_strength"):
        assert_same_parameters(trained(name, {"strength": 0, "label_strength": 0}), naive)
    weak = on_host(trained(name, gentle(name, strength=0.001)))
    assert (weak["hidden1.W"] != on_host(naive)["hidden1.W"]).any()


def test_ewc_s_collapse_in_the_class_setting_is_printed_with_its_setting():
    tasks = split(blobs(4, 6, size=30).dataset, 3, "class")
    result = train_continually(mlp(4, 8, 1, 6), tasks, SGD(0.1), strategy=EWC(1), progress=False)
    assert result.metrics["AA"] < result.metrics["LA"] - 0.2
    assert str(result).endswith(result.summary) and "(class-incremental)" in result.summary


def test_weights_that_explode_under_a_large_penalty_stop_the_run_and_name_the_causes():
    with pytest.raises(DivergenceError, match=r"task 2/3.* rate than 0\.1.* than 1e\+06 for L2"):
        train(*problem(), L2(1e6), epochs=3)


@pytest.mark.parametrize("name", EVERY)
def test_frozen_parameters_do_not_drift_under_adam_and_weight_decay(name):
    model, tasks = problem("heads and masks", width=12)
    strategies, start = make_strategies(name, gentle(name)), on_host(model)
    train(model, tasks[:2], strategies, Adam(0.01, weight_decay=0.1))
    used = zeros_like(model)
    for t in (0, 1):
        model.paste(used, dict.fromkeys(model.subnetwork(t).parameters(), np.ones(())), t)
    assert not used["hidden1.W"].all() and not used["head.task2.W"].any()
    for key, p in model.parameters().items():
        np.testing.assert_array_equal(p != start[key], used[key] == 1, key)


def test_a_permutation_is_the_same_for_training_and_testing():
    x, y = np.arange(40.0).reshape(2, 20), np.arange(2)
    _, *tasks = permuted(Dataset(x, y, x, y), 3)
    tested = [task.test_data()[0].tolist() for task in reversed(tasks)][::-1]
    assert [task.train_data()[0].tolist() for task in tasks] == tested
    assert x.tolist() != tested[0] != tested[1]


@pytest.mark.parametrize(
    ("matrix", "lost", "forward"), [([[0.7]], 0, 0), ([[0.9, 0.3], [0.5, 0.8]], 0.4, 0.1)]
)
def test_forgetting_is_not_off_by_one_and_forward_transfer_does_not_raise(matrix, lost, forward):
    found = Result([], "numpy", [0.05, 0.2][: len(matrix)], matrix).all_metrics
    expected = {"avalanche_forgetting": lost, "chaudhry_forgetting": lost, "BWT": -lost}
    expected |= {"AF": lost / 2, "peak_forgetting": lost / 2, "FWT": forward}
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "variant"),
    [
        *product(EVERY, ["masks and heads", "growing in mid-task"]),
        *product(["naive", "ewc+replay"], ["growing between tasks"]),
    ],
)
def test_every_strategy_is_saved_and_a_resumed_run_equals_an_unbroken_one(
    tiny, tmp_path, name, variant
):
    # JA is asked for only so that the last task, too, leaves a checkpoint to compare.
    config = replace(tiny_config(name, variant), joint=True)
    config = replace(config, eval_every=3) if config.alpha < 1 else config
    job, paths = Job(config, "numpy", progress=False), [tmp_path / "a.npz", tmp_path / "b.npz"]
    whole = job.run(tiny, paths[0])
    *between, last = [job.run(tiny, paths[1], one_stage=True) for _ in range(4)]
    assert between == [None] * 3 and untimed(last) == untimed(whole)
    assert weights(paths[0]) == weights(paths[1])  # with the hooks' and the optimiser's arrays


def test_the_replication_preset_has_the_paper_s_settings():
    configs = STUDIES["split-mnist"].configs("mnist")
    paper = {"scenario": "split", "tasks": 5, "pad": 2, "standardise": True, "train_size": None}
    paper |= {"width": 400, "depth": 2, "activation": "relu", "epochs": 4, "batch_size": 128}
    paper |= {"optimizer": "adam", "lr": 0.001, "weight_decay": 0, "validation": 0}
    for config in configs:
        assert {name: getattr(config, name) for name in paper} == paper
    assert {(config.setting, config.strategy, config.seed) for config in configs} >= {
        (setting, strategy, seed)
        for setting in ("task", "domain", "class")
        for strategy in ("naive", "ewc", "si", "replay", "joint")
        for seed in range(5)
    }
    assert {config.buffer_size for config in configs if config.strategy == "replay"} == {1100}
    assert {c.make_hooks([])[0].damping for c in configs if c.strategy == "si"} == {0.1}
    assert all(config.validation for config in STUDIES["split-mnist-tuning"].plan())
