import numpy as np
import pytest

from minicl import SGD, Adam, InputError, mlp, residual_mlp
from minicl import train_continually as train
from minicl.continual import reference_epoch
from minicl.experiments import Config
from minicl.nn import LayerRates, Optimizer, parameterise
from tests.helpers import assert_same_parameters, blobs

RNG = np.random.default_rng(0)
X, Y = RNG.standard_normal((16, 20)).astype(np.float32), RNG.integers(10, size=16)
RULES = {"sgd": lambda: SGD(0.01), "adam": lambda: Adam(1e-4, eps=1e-12)}


def one_step(name, rule, width, depth):
    """How much one step changes each feature and each logit, as a mean over a few networks."""
    sizes = []
    for seed in range(4):
        model = mlp(20, width, depth, seed=seed)
        optimizer = parameterise(model, RULES[rule](), name)
        before = model.features(X), model(X)
        reference_epoch(model, optimizer, X, Y, np.arange(16), 16)
        after = model.features(X), model(X)
        sizes.append([np.sqrt(np.mean((a - b) ** 2)) for a, b in zip(after, before, strict=True)])
    return np.mean(sizes, axis=0)


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize("rule", RULES)
def test_what_a_step_changes_at_sixteen_times_the_width(rule, depth):
    mup, ntk, standard = (
        one_step(name, rule, 1024, depth) / one_step(name, rule, 64, depth)
        for name in ("mup", "ntk", "standard")
    )
    assert mup[0] == pytest.approx(1, rel=0.2)  # the features: the same at any width
    assert ntk[0] == pytest.approx(1 / 4, rel=0.2)  # smaller by √k
    assert 0.5 < mup[1] < 1.3 and 0.5 < ntk[1] < 1.3  # the logits stay under control,
    assert standard[1] > 5  # which they do not otherwise


@pytest.mark.parametrize("name", ["ntk", "mup"])
@pytest.mark.parametrize("rule", RULES)
def test_all_are_the_same_at_width_64(name, rule):
    usual, other, tasks = mlp(20, 64, 2), mlp(20, 64, 2), [blobs(20, 3, size=24)]
    train(usual, tasks, RULES[rule](), 1)
    train(other, tasks, parameterise(other, RULES[rule](), name), 1)
    assert_same_parameters(usual, other)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("name", ["ntk", "mup"])
def test_the_fast_path_takes_the_same_rates(xp, name, rule):
    models, tasks = [], [blobs(20, 3, seed, size=150) for seed in (0, 1)]
    for reference in (False, True):
        models.append(mlp(20, 256, 2, [3, 3], alpha=0.6).astype(np.float64).to(xp))
        optimizer = parameterise(models[-1], RULES[rule](), name)
        result = train(models[-1], tasks, optimizer, 2, 16, reference=reference)
        assert result.paths == ["reference" if reference else "fast"]
    assert_same_parameters(*models, tolerance=1e-8)


def test_a_run_has_the_table_of_rates_and_the_smaller_head():
    tasks = [blobs(20, 3)]
    usual = Config(width=256, depth=2, lr=0.02)
    mup = usual.replace(parameterisation="mup")
    rates = [mup.make_optimizer().rate(f"{name}.W") for name in ("hidden1", "hidden2", "head")]
    assert rates == [0.08, 0.02, 0.005]
    ours, theirs = (config.make_model(tasks).parameters() for config in (mup, usual))
    assert all((ours[k] * (2 if k == "head.W" else 1) == theirs[k]).all() for k in ours)


def test_layer_rates_against_a_worked_case():
    params = {"a.W": np.ones(1), "b.W": np.ones(1)}
    optimizer = LayerRates(SGD(0.1, momentum=0.5), {"b": 3})
    for _ in range(2):
        optimizer.step(params, {name: np.ones(1) for name in params})
    assert [p.item() for p in params.values()] == pytest.approx([1 - 0.25, 1 - 0.75])
    optimizer.reset()
    optimizer.lr = 0.2
    optimizer.step(params, {"b.W": np.ones(1)})
    assert params["b.W"].item() == pytest.approx(0.25 - 0.6)


def test_an_edited_optimiser_still_counts(monkeypatch):
    monkeypatch.setattr(SGD, "update", lambda *_: None)
    model = mlp(20, 8, classes=3)
    optimizer, before = parameterise(model, SGD(), "mup"), model.copy()
    with pytest.warns(UserWarning, match="fast path is off"):
        train(model, [blobs(20, 3)], optimizer, 1)
    assert_same_parameters(model, before)


def test_what_has_no_known_rates_is_refused():
    with pytest.raises(InputError, match="for an mlp"):
        parameterise(residual_mlp(4, 4), SGD(), "mup")
    with pytest.raises(InputError, match="SGD and Adam only"):
        parameterise(mlp(4, 4), Optimizer(0.1), "ntk")
    with pytest.raises(InputError, match="mlp only"):
        Config(network="dense", parameterisation="mup")
