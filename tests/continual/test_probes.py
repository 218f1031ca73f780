"""Each probe against a calculation that shares no code with it."""

import numpy as np
import pytest
from scipy import stats
from scipy.spatial import distance

from minicl import SGD, Grower, Hook, mlp, residual_mlp, resnet
from minicl import train_continually as train
from minicl.continual import DeadUnits, DistanceFromStart, geometry
from minicl.continual.probes import PROBES
from minicl.experiments import Config
from minicl.experiments.runs.job import Job
from minicl.growth import BetweenTasks
from minicl.nn import cross_entropy, numerical_gradient
from minicl.strategies import make_strategies
from tests.helpers import assert_same_arrays, blobs

TASKS = [blobs(6, 3, seed, size=24) for seed in range(3)]
DATA = [task.train_data(np, np.float64) for task in TASKS]
RNG = np.random.default_rng(0)


def all_probes():
    return [kind() for kind in PROBES.values()]


def values(result):
    return {name: [m["value"] for m in series] for name, series in result.measurements.items()}


def vector(model):
    return np.concatenate([p.ravel() for p in model.parameters().values()])


def finite_gradient(model, task):
    x, y = DATA[task]
    parts = [
        numerical_gradient(lambda: cross_entropy(model(x, task), y)[0], p)
        for p in model.parameters().values()
    ]
    return np.concatenate([part.ravel() for part in parts])


@pytest.mark.parametrize("more", [{"classes": 3}, {"classes": [3] * 3, "alpha": 0.6}])
def test_every_probe_against_its_definition(more):
    model = mlp(6, 8, **more).astype(np.float64)
    model.parameters()["hidden1.b"][::3] = -100
    models = [model.copy()]

    class Keep(Hook):
        def after_task(self, model, result):
            models.append(model.copy())

    found = values(train(model, TASKS, SGD(0.02), 1, 8, hooks=[*all_probes(), Keep()]))

    def hidden(model, task):
        p, rows = model.parameters(), model.active_rows(task).get("hidden1", slice(None))
        return np.maximum(DATA[task][0] @ p["hidden1.W"].T + p["hidden1.b"], 0)[:, rows]

    old, new = finite_gradient(models[2], 1), finite_gradient(models[2], 2)
    assert found["gradient_cosine"][1] == pytest.approx(1 - distance.cosine(old, new), abs=1e-5)
    signs = RNG.choice([-1, 1], (4000, len(new)))
    chance = np.std(1 - distance.cdist([old], signs * new, "cosine"))
    assert found["gradient_cosine_by_chance"][1] == pytest.approx(chance, rel=0.05)
    size = len(vector(model.subnetwork(2)))
    density = abs(new).sum() / np.sqrt(size * (new**2).sum())
    assert found["gradient_density"][2] == pytest.approx(density, rel=1e-4)

    moved = distance.euclidean(vector(model), vector(models[0]))
    assert found["distance"][2] == pytest.approx(moved)
    assert found["relative_distance"][2] == pytest.approx(
        moved / np.hypot.reduce(vector(models[0]))
    )

    H = hidden(model, 2)
    assert 0 < found["dead_units"][2] == np.mean((H == 0).all(axis=0))
    sigma = np.linalg.svd(H - H.mean(axis=0), compute_uv=False)
    assert found["effective_rank"][2] == pytest.approx(np.exp(stats.entropy(sigma)), rel=1e-5)

    A, B = (H - H.mean(axis=0) for H in (hidden(models[1], 0), hidden(model, 0)))
    cka = ((A.T @ B) ** 2).sum() / np.sqrt(((A.T @ A) ** 2).sum() * ((B.T @ B) ** 2).sum())
    assert found["feature_drift"][::2] == pytest.approx([0, 1 - cka], abs=1e-12) and cka < 1


def test_worked_cases():
    assert geometry.density(np.array([3.0, -3, 3, 3])) == 1
    assert geometry.density(np.array([0.0, 7, 0, 0])) == 0.5
    assert geometry.random_cosine(np.ones(100), -np.ones(100)) == pytest.approx(0.1)
    F = np.vstack([np.eye(3), -np.eye(3)])
    assert geometry.effective_rank(geometry.gram(F + 9)) == pytest.approx(3)
    F, turn = RNG.standard_normal((9, 4)), np.linalg.qr(RNG.standard_normal((4, 4)))[0]
    assert geometry.cka(geometry.gram(F), geometry.gram(5 * F @ turn + 1)) == pytest.approx(1)
    dead = geometry.gram(np.zeros((5, 2)))
    assert geometry.effective_rank(dead) == geometry.cka(dead, dead) == 0


RUNS = {
    "dropout": lambda: (mlp(6, 8, 2, 3, dropout=0.3), []),
    "masks, replay": lambda: (mlp(6, 8, 1, [3] * 3, alpha=0.5), make_strategies("replay")),
    "growing conv": lambda: (
        resnet((2, 3), 10, [3] * 3, widths=(2, 3)),
        [Grower([2, 4], BetweenTasks(), "random", "sqrt")],
    ),
    "growing masks": lambda: (
        residual_mlp(6, 8, 1, [3] * 3, alpha=0.5),
        [Grower([1, 2], BetweenTasks())],
    ),
}


@pytest.mark.parametrize("name", RUNS)
def test_probes_fit_any_run_and_do_not_change_it(xp, name):
    (plain, hooks), (probed, more) = RUNS[name](), RUNS[name]()
    train(plain.to(xp), TASKS, SGD(), 1, 8, hooks=hooks)
    found = values(train(probed.to(xp), TASKS, SGD(), 1, 8, hooks=[*more, *all_probes()]))
    assert_same_arrays(plain, probed)
    assert len(found) == 9 and all(np.isfinite(series).all() for series in found.values())


def test_growing_alone_is_no_distance():
    grower = Grower([1, 2, 4], BetweenTasks(), "random", "sqrt")
    model = residual_mlp(6, 8, 1, [3] * 3).astype(np.float64)
    result = train(model, TASKS, SGD(1e-12), 1, 8, hooks=[grower, DistanceFromStart()])
    assert max(values(result)["distance"]) < 1e-9


def test_dead_units_are_counted_in_every_layer():
    model = mlp(6, 4, 2, 3, activation="tanh")
    model.parameters()["hidden2.W"][:3] = 0
    result = train(model, TASKS[:1], SGD(1e-30), 1, hooks=[DeadUnits()])
    assert values(result)["dead_units"] == [3 / 8]


def test_a_run_with_probes_under_mup_resumes_exactly(tmp_path, digits):
    config = Config(width=8, tasks=3, epochs=1, probes=["all"], parameterisation="mup")
    job = Job(config.replace(momentum=0.5, keep_optimizer=True, lr_decay=0.5), progress=False)
    whole = job.run(digits, tmp_path / "a.npz")
    while (staged := job.run(digits, tmp_path / "b.npz", one_stage=True)) is None:
        pass
    assert staged.measurements == whole.measurements and len(whole.measurements) == 10
