"""What every further strategy has to do: both back ends, resuming, saved models and refusals."""

import numpy as np
import pytest

from minicl import SGD, InputError, mlp, residual_mlp, train_continually
from minicl.continual import LearningCurves, Trainer, loop
from minicl.experiments import Config, ResultFolder, Sweep
from minicl.experiments.prediction import SavedModel
from minicl.experiments.runs.job import Job
from minicl.strategies import PackNet, make_strategies
from minicl.strategies.catalog import FURTHER
from tests.experiments.test_job import untimed, weights
from tests.helpers import assert_same_parameters
from tests.stand_in import no_synchronisation
from tests.strategies.helpers import problem, train

TINY = Config(dataset="tiny", scenario="permuted", tasks=3, width=6, depth=2, train_size=12)
TINY = TINY.replace(epochs=2, batch_size=8, optimizer="adam", lr=0.01, keep_optimizer=True)
STREAM = {"scenario": "stream", "stream_of": "permuted", "epochs": 1}
OPTIONS = {
    "dgr": ["units=4", "code=2"],
    "cbp": ["rate=0.05", "maturity=1"],
    "gpm": ["threshold=0.8"],
}
RUNS = {name: TINY.replace(strategy=name, options=OPTIONS.get(name, ())) for name in FURTHER}
RUNS |= {
    "dgr, heads": RUNS["dgr"].replace(setting="task"),
    "gpm+replay, heads": RUNS["gpm"].replace(strategy="gpm+replay", setting="task"),
    "gpm, residual": RUNS["gpm"].replace(network="dense", depth=1),
    "packnet, residual": RUNS["packnet"].replace(network="dense", depth=1),
    "der++, stream": TINY.replace(strategy="der++", buffer_size=5, **STREAM),
    "er-ace+cbp, stream": RUNS["cbp"].replace(strategy="er-ace+cbp", buffer_size=5, **STREAM),
}


@pytest.mark.parametrize("name", RUNS)
def test_both_back_ends_agree_and_no_step_synchronises(cupy, tiny, monkeypatch, name):
    config, models, results = RUNS[name], [], []
    epoch = no_synchronisation()(loop.reference_epoch)
    monkeypatch.setattr(loop, "reference_epoch", epoch)
    tasks = config.make_tasks(tiny)
    for xp in (np, cupy):
        models.append(config.make_model(tasks).astype(np.float64).to(xp))
        trainer = Trainer(config.make_optimizer(), config.epochs, 8, 0, epoch, False, True)
        results.append(trainer.learn(models[-1], tasks, config.make_hooks(tasks)))
    assert_same_parameters(*models, tolerance=1e-7)
    assert results[0].metrics == results[1].metrics


@pytest.mark.parametrize("name", RUNS)
def test_a_resumed_run_equals_an_unbroken_one(tiny, tmp_path, name):
    job = Job(RUNS[name].replace(joint=True), "numpy", progress=False)  # JA keeps the checkpoint
    whole = job.run(tiny, tmp_path / "a.npz")
    *between, last = [job.run(tiny, tmp_path / "b.npz", one_stage=True) for _ in range(4)]
    assert between == [None] * 3 and untimed(last) == untimed(whole)
    assert weights(tmp_path / "a.npz") == weights(tmp_path / "b.npz")


@pytest.mark.parametrize("name", FURTHER)
def test_each_can_be_used_for_a_second_run(tiny, name):
    config = RUNS[name]
    hooks, tasks = config.make_hooks([]), config.make_tasks(tiny)
    first, second = (train(config.make_model(tasks), tasks, (), hooks=hooks) for _ in range(2))
    assert_same_parameters(first, second)


@pytest.mark.parametrize("name", ["slda", "icarl", "packnet"])
def test_a_saved_model_predicts_as_the_strategy_does(tiny, sweep_into, name):
    config = RUNS[name].replace(save_model="last", epochs=5)
    (run,) = sweep_into(config).runs()
    predicted = SavedModel(sweep_into.path).predict(tiny.x_test, task=0)
    assert np.mean(np.array(predicted, int) == tiny.y_test) == run.result.accuracy[-1][0]


@pytest.fixture
def sweep_into(tiny, tmp_path):
    def run(config):
        folder = ResultFolder(run.path)
        assert Sweep([config], [tiny], folder).run() == {}
        return folder

    run.path = tmp_path / "out"
    return run


DENSE = {"network": "dense", "depth": 1}
CONV = {"network": "conv", "depth": 1}
MASKS = {"alpha": 0.5, "keep_optimizer": False}


@pytest.mark.parametrize(
    ("strategy", "changes", "reason"),
    [
        ("slda", DENSE | {"blocks": (1, 2)}, "none to grow"),
        ("icarl", {"online": True}, "shuffles old ones in"),
        ("joint", {"online": True}, "shuffles old ones in"),
        ("slda+ewc", {}, "trains no network"),
        ("packnet+l2-init", {}, "alone decides"),
        ("icarl+replay", {}, "a buffer and a loss of its own"),
        ("icarl+lwf", {}, "a teacher and a loss of its own"),
        ("dgr+lwf", {}, "the same teacher"),
        ("dgr+der++", {}, "the place of a buffer"),
        ("er-ace+replay", {}, "replays the labels"),
        ("gpm+cbp", {}, "what GPM protects"),
        ("shrink-perturb+gpm", {}, "what GPM protects"),
        ("packnet", {"setting": "class"}, "PackNet needs to be told"),
        ("packnet", MASKS, "no row masks"),
        ("packnet", CONV, "running statistics"),
        ("packnet", {"options": ["share=0.5"]}, "3 tasks cannot each"),
        ("gpm", CONV, "Linear layers only"),
        ("gpm", DENSE | {"blocks": (1, 2)}, "does not grow"),
        ("gpm", {"options": ["threshold=95"]}, "at most 1"),
        ("gpm", {"options": ["threshold=high"]}, "finite number"),
        ("cbp", {"setting": "task"}, "another task's head"),
        ("cbp", DENSE, "plain chain"),
        ("icarl", {"setting": "task"}, "all classes in one network"),
        ("icarl", {"buffer_size": 8}, "at least 9"),
        ("dgr", {"input_layers": "per-task"}, "shared input layer"),
        ("dgr", {"options": ["distil=no"]}, "True or False"),
        ("replay", {"options": ["fill=often"]}, "task, step"),
        ("replay", STREAM | {"options": ["fill=task"]}, "filled when a task ends"),
        *[
            (name, STREAM, "a stream has no task boundaries, and .* needs them: it ")
            for name in ["joint", "l2", "ewc", "si", "lwf", "dgr", "gpm", "packnet", "icarl"]
        ],
        ("naive", STREAM | {"lr_decay": 0.5}, "lowers the rate"),
        ("naive", STREAM | DENSE | {"blocks": (1, 2)}, "grows between epochs"),
        ("naive", STREAM | {"setting": "task"}, "does not tell the learner the task"),
        ("naive", STREAM | MASKS, "does not tell the learner the task"),
        ("naive", STREAM | {"epochs": 2}, "seen only once"),
        ("naive", STREAM | {"blur": 2}, "from 0 to 1"),
        ("naive", {"blur": 0.1}, "for the stream scenario"),
    ],
)
def test_what_cannot_work_is_refused_before_training(sweep_into, strategy, changes, reason):
    with pytest.raises(InputError, match=reason):
        sweep_into(TINY.replace(strategy=strategy, **changes))
    assert not sweep_into.path.exists()


@pytest.mark.parametrize(("name", "layout"), [("icarl", "new classes"), ("packnet", "heads")])
def test_learning_curves_see_finished_steps_and_finished_tasks(name, layout):
    model, tasks = problem(layout)
    curves = LearningCurves(tasks, every=1)
    result = train_continually(model, tasks, SGD(1), 1, 4, strategy=name, hooks=[curves])
    assert [curves.accuracy[end] for end in curves.ends] == result.accuracy
    assert name == "icarl" or curves.metrics["WC-ACC"] == pytest.approx(result.metrics["AA"])


def test_python_refuses_too():
    with pytest.raises(InputError, match="a loss of its own"):
        train(*problem(), "icarl", loss=lambda z, y: (z.sum(), z))
    with pytest.raises(InputError, match="a head of its own"):
        train(*problem(), PackNet())
    with pytest.raises(InputError, match="Linear layers only"):
        train(residual_mlp(3, 4, 1, 3, batch_norm=True), problem()[1], make_strategies("gpm"))
    assert train(mlp(3, 4, 1, [3] * 3), problem()[1], "packnet").needs_task
