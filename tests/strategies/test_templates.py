"""Streaming LDA and iCaRL."""

from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minicl import SGD, Dataset, DivergenceError, Task, mlp, split, stream, train_continually
from minicl.strategies import ICaRL, StreamingLDA
from minicl.strategies.icarl import herd
from tests.helpers import assert_same_parameters
from tests.strategies.helpers import assert_steps_follow, problem, train, witnessed


def overlapping(seed=0, classes=6, size=90):
    """Classes of unequal size, with correlated inputs, one of which is always blank."""
    rng = np.random.default_rng(seed)
    y = np.concatenate([np.arange(classes), rng.integers(classes, size=size - classes)] * 2)
    x = (rng.normal(size=(classes, 5))[y] + rng.normal(size=(2 * size, 5))) @ rng.normal(
        size=(5, 5)
    )
    x[:, 2] = 0
    return Dataset(x[:size], y[:size], x[size:], y[size:])


def fitted_lda(tasks, classes=6, **options):
    lda, model = StreamingLDA(**options), mlp(5, 2, 1, classes).astype(np.float64)
    return lda, train_continually(model, tasks, SGD(), 1, 7, strategy=lda, progress=False)


def test_streaming_lda_agrees_with_scikit_learn():
    theirs = pytest.importorskip("sklearn.discriminant_analysis").LinearDiscriminantAnalysis

    class Shrunk:
        def fit(self, x):
            self.covariance_ = 0.9 * np.cov(x.T, bias=True) + 0.1 * np.eye(5)

    data = overlapping()
    lda, result = fitted_lda(tasks := split(data, 3), shrinkage=0.1)
    sk = theirs(solver="lsqr", covariance_estimator=Shrunk()).fit(data.x_train, data.y_train)
    expected = sk.decision_function(data.x_test) - np.log(sk.priors_)
    ours = lda.class_scores(None, data.x_test, 0) / 2
    np.testing.assert_allclose(ours - ours[:, :1], expected - expected[:, :1], atol=1e-9)
    right = expected.argmax(axis=1) == data.y_test
    assert result.accuracy[-1] == [right[data.y_test // 2 == t].mean() for t in range(len(tasks))]


@given(st.permutations(range(6)), st.sampled_from([None, 0.5]), st.integers(0, 5))
def test_the_covariance_is_the_pooled_one_in_any_order(order, blur, seed):
    data = overlapping(seed)
    tasks = split(data, 3, class_order=order)
    lda, _ = fitted_lda(stream(tasks, blur) if blur else tasks)
    x, y = data.x_train, data.y_train
    centred = x - np.array([x[y == k].mean(axis=0) for k in range(6)])[y]
    np.testing.assert_allclose(lda.covariance(), centred.T @ centred / len(x), atol=1e-10)


def test_lda_leaves_out_unseen_classes_sees_examples_once_and_trains_no_network():
    (model, tasks), lda = problem("new classes"), StreamingLDA()
    assert_same_parameters(train(model, tasks[1:2], lda, epochs=3), problem("new classes")[0])
    scores = lda.class_scores(model, tasks[0].test_data()[0], 0)
    assert np.isfinite(scores).all(axis=0).tolist() == [False] * 3 + [True] * 3
    assert lda.counts[0].sum() == 7 and lda.stored_bytes() == 8 * (9 + 9 * 3 + 3 * 3)


def test_lda_keeps_the_classes_of_each_head_apart():
    x, y = np.array([[0.0, 0, 0, 0, 1], [0, 0, 0, 0, -1]]), np.arange(2)
    tasks = [Task(str(t), Dataset(x, labels, x, labels)) for t, labels in enumerate([y, 1 - y])]
    assert fitted_lda(tasks, [2, 2])[1].accuracy[-1] == [1, 1]


def test_large_inputs_do_not_make_the_unused_network_diverge():
    data = overlapping()
    large = Dataset(1e5 * data.x_train, data.y_train, 1e5 * data.x_test, data.y_test)
    assert fitted_lda(split(large, 3))[1].accuracy == fitted_lda(split(data, 3))[1].accuracy


def test_a_covariance_without_an_inverse_names_the_shrinkage():
    x, y = np.outer([-1.0, 1, -1, 1], [1, 1, 0, 0, 0]), np.array([0, 0, 1, 1])
    with pytest.raises(DivergenceError, match="larger shrinkage"):
        fitted_lda(Task("twins", Dataset(x, y, x, y)), shrinkage=1e-30)


@given(st.integers(0, 1000), st.integers(1, 12))
def test_herding_takes_the_row_that_brings_the_mean_nearest(seed, count):
    features = np.random.default_rng(seed).normal(size=(9, 3))
    chosen = herd(features, count).tolist()
    assert len(set(chosen)) == len(chosen) == min(count, 9)
    for k, row in enumerate(chosen):
        others = set(range(9)) - set(chosen[:k])
        gaps = {i: features[[*chosen[:k], i]].mean(axis=0) - features.mean(axis=0) for i in others}
        assert row == min(gaps, key=lambda i: np.linalg.norm(gaps[i]))


@pytest.mark.parametrize("temperature", [1, 2])
def test_icarl_s_gradient_is_that_of_its_loss(temperature):
    model, tasks = problem("new classes")
    witness = witnessed(model, tasks, ICaRL(9, temperature))

    def loss(step):
        t, p = step["task"], 1 / (1 + np.exp(-step["before"](step["x"])))
        targets = np.eye(9)[step["y"]]
        if t:
            old = witness.ends[t - 1](step["x"]) / temperature
            targets[:, : 3 * t] = 1 / (1 + np.exp(-old[:, : 3 * t]))
        each = targets * np.log(p) + (1 - targets) * np.log(1 - p)
        return -each[:, : 3 * t + 3].sum(axis=1).mean()

    assert_steps_follow(witness.steps, loss)
    sizes = [sum(len(step["y"]) for step in witness.steps if step["task"] == t) for t in range(3)]
    assert sizes == [7, 7 + 7, 7 + 6]  # the exemplars are trained on too


def test_icarl_cuts_its_lists_to_their_first_rows_and_classifies_by_their_means():
    tasks, icarl, lists = split(overlapping(), 3), ICaRL(13), []
    model = mlp(5, 8, 1, 6).astype(np.float64)
    for count in (1, 2, 3):
        model = train(mlp(5, 8, 1, 6).astype(np.float64), tasks[:count], icarl)
        lists.append(icarl.exemplars)
    assert [[len(x) for x in each] for each in lists] == [[6] * 2, [3] * 4, [2] * 6]
    for earlier, later in combinations(lists, 2):
        np.testing.assert_array_equal(later[0], earlier[0][: len(later[0])])
    assert icarl.stored_bytes() == 8 * (12 * 5 + sum(p.size for p in model.parameters().values()))

    def unit(v):
        return v / np.linalg.norm(v, axis=-1, keepdims=True)

    x = tasks[0].test_data(np, np.float64)[0]
    means = [unit(unit(model.features(kept)).mean(axis=0)) for kept in icarl.exemplars]
    cosines = unit(model.features(x)) @ np.transpose(means)
    np.testing.assert_allclose(icarl.class_scores(model, x, 0), 2 * cosines - 2, atol=1e-12)
    dead = SimpleNamespace(features=lambda x: np.zeros((len(x), 8)))
    assert np.isfinite(icarl.class_scores(dead, x, 0)).all()
