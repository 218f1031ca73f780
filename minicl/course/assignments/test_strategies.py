"""The public tests of strategies.py. Run them with `minicl course check`."""

import numpy as np
import strategies

from minicl import SGD, Adam, Dataset, Strategy, Task, mlp, train_continually
from minicl.continual import Lesson, Step
from minicl.course import exercise, expect
from minicl.nn import Linear, Model, ReLU, Sequential, Tanh, cross_entropy, numerical_gradient
from minicl.strategies.agem import project


def task(x, y, x_test=None, y_test=None):
    x_test, y_test = (x, y) if x_test is None else (x_test, y_test)
    x, x_test = (np.array(rows, dtype=np.float32) for rows in (x, x_test))
    return Task("tiny", Dataset(x, np.array(y), x_test, np.array(y_test)))


def expect_each(actual, expected, what):
    assert isinstance(actual, dict), f"{what} should be a dictionary, by parameter name"
    assert set(actual) == set(expected), (
        f"{what} has the names {sorted(actual)}, but should have {sorted(expected)}"
    )
    for name in expected:
        expect(actual[name], expected[name], f"{what} of {name}", tolerance=1e-4)


# Exercise 1


def two_layers(activation, bias=True):
    rng = np.random.default_rng(0)
    layers = [Linear.random(3, 4, rng), activation, Linear.random(4, 2, rng, bias)]
    return Sequential(layers).astype(np.float64)


def check_importance(network, x, case):
    def of_one(row, p):
        return np.abs(numerical_gradient(lambda: np.sum(network(row[None]) ** 2), p))

    params = network.parameters()
    expected = {name: np.mean([of_one(row, p) for row in x], 0) for name, p in params.items()}
    before, given = network.copy().parameters(), x.copy()
    expect_each(strategies.mas_importance(network, given), expected, f"{case}, the importance")
    assert np.array_equal(given, x), "mas_importance changed x"
    assert all(np.array_equal(before[k], params[k]) for k in params), "the network has changed"


@exercise("importance", points=1)
def test_the_importance_of_one_example():
    check_importance(two_layers(Tanh()), np.array([[0.5, -1.0, 2.0]]), "for one example")


@exercise("importance", points=2)
def test_the_importance_of_several_examples():
    x = np.random.default_rng(1).standard_normal((4, 3))
    deep = mlp(3, 3, depth=2, classes=2, activation="tanh").astype(np.float64)
    for network in (two_layers(ReLU(), bias=False), deep):
        check_importance(network, x, "for 4 examples")


@exercise("importance", points=1)
def test_the_importance_takes_whole_batches():
    passes = []

    class Counted(Tanh):
        def forward(self, x):
            passes.append("forward")
            return super().forward(x)

        def backward(self, dy, cache):
            passes.append("backward")
            return super().backward(dy, cache)

    x = np.random.default_rng(1).standard_normal((10, 3))
    strategies.mas_importance(two_layers(Counted()), x)
    assert len(passes) < 10, f"10 examples took {len(passes)} passes; send them through together"
    check_importance(two_layers(Tanh()), x, "for 10 examples")


# Exercise 2


def mean_input(network, x):
    """Stands in for the importance, so that the right answer is easy to see."""
    return {name: np.full_like(p, x.mean()) for name, p in network.parameters().items()}


def check_mas(mas, sizes, values, expected, case):
    model = mlp(1, 2, classes=2)
    tasks = [task([[v]] * n, [0, 1] * (n // 2)) for n, v in zip(sizes, values, strict=True)]
    train_continually(model, tasks, SGD(), epochs=1, strategy=mas, progress=False)
    wanted = {name: np.full(p.shape, expected) for name, p in model.parameters().items()}
    expect_each(mas.importance, wanted, f"{case}, the importance")


@exercise("mas", points=1)
def test_every_example_counts_the_same():
    mas = strategies.MAS(0.1, mean_input)
    check_mas(mas, [2, 6, 2], [1, 2, 8], 3, "after tasks of 2, 6 and 2 examples")


@exercise("mas", points=1)
def test_a_second_run_starts_afresh():
    mas = strategies.MAS(0.1, mean_input)
    check_mas(mas, [4], [5], 5, "after one task")
    check_mas(mas, [2, 2], [1, 3], 2, "in a second run with the same MAS")


# Exercise 3


def pull(ends, now):
    """The gradient of Springs(4, 0.5) on a single weight, which ended its tasks at `ends`."""
    springs, W = strategies.Springs(strength=4.0, fade=0.5), np.zeros((1, 1))
    model, x, y = Model({"head": Linear(W)}), np.ones((1, 1)), np.zeros(1, dtype=int)
    for t, value in enumerate([*ends, now]):
        lesson = Lesson(model, model, x, y, SGD(), 1, 1, 0, task=t, tasks=len(ends) + 1)
        springs.before_training(lesson)
        W[...] = value  # in place, as an optimiser does it
        if t < len(ends):
            springs.after_training(lesson)
    return springs.extra_grads(Step(model, model.parameters(), x, y))["head.W"]


@exercise("springs", points=1)
def test_one_spring():
    expect(pull([1], 3), [[8]], "for a weight that ended a task at 1 and is now 3, the gradient")


@exercise("springs", points=1)
def test_three_springs():
    what = "for a weight that ended three tasks at 1, 2 and 4 and is now 5, the gradient"
    expect(pull([1, 2, 4], 5), [[14]], what)


# Exercise 4


def kept(labels, capacity, rng):
    given = labels.copy()
    rows = np.asarray(strategies.balanced_rows(given, capacity, rng))
    size = min(capacity, len(labels))
    assert np.array_equal(given, labels), "balanced_rows changed the labels"
    assert rows.shape == (size,), (
        f"with {len(labels)} examples and room for {capacity}, the result should have shape "
        f"({size},), not {rows.shape}"
    )
    assert rows.dtype.kind in "iu", f"the rows should be integers, not {rows.dtype}"
    assert set(rows) <= set(range(len(labels))), "the rows should be indices into the labels"
    assert len(set(rows)) == size, "an example is kept twice"
    return rows


def check_balance(sizes, capacity):
    rng, classes = np.random.default_rng(0), np.array([7, 0, 3, 4, 9][: len(sizes)])
    labels = rng.permutation(np.repeat(classes, sizes))
    chosen = labels[kept(labels, capacity, rng)]
    places = np.array([np.sum(chosen == label) for label in classes])
    assert (places[places < sizes] >= places.max() - 1).all(), (
        f"classes of {sizes} examples got {places.tolist()} of {capacity} places, which is uneven"
    )


@exercise("buffer", points=1)
def test_large_classes_share_equally():
    check_balance([60, 10, 20], 12)
    check_balance([60, 10, 20, 9], 15)
    check_balance([30, 3, 3, 3, 3], 3)


@exercise("buffer", points=2)
def test_small_classes_leave_their_places_to_the_others():
    check_balance([40, 1, 30], 13)
    check_balance([1, 40, 5, 7, 30], 30)
    check_balance([2, 3], 10)


@exercise("buffer", points=1)
def test_each_example_of_a_class_has_the_same_chance():
    labels = np.array([0] * 8 + [1] * 4)
    draws = [kept(labels, 4, np.random.default_rng(seed)) for seed in range(300)]
    chance = np.bincount(np.concatenate(draws), minlength=12) / len(draws)
    assert np.abs(chance - ([0.25] * 8 + [0.5] * 4)).max() < 0.13, (
        "with 4 places for classes of 8 and 4 examples, the chances should be about 0.25 and 0.5, "
        f"but are {chance.round(2).tolist()}"
    )
    for seed in range(5):
        again = kept(labels, 4, np.random.default_rng(seed))
        assert set(again) == set(draws[seed]), "the same seed gave other rows; draw only from rng"


# Exercise 5

FEATURES = np.array([[0.0, 0], [9, 2], [2, 2], [-3, 5], [3, 0], [-1, 7], [6, 1], [-2, 6], [-2, 6]])
GROUPS = np.array([0, 1, 0, 2, 1, 2, 1, 2, 2])
MEANS = np.array([[1, 1], [6, 1], [-2, 6]])


def check_head(names, classes, spread):
    names = np.array(names)
    head = strategies.nearest_mean_head(FEATURES.copy(), names[GROUPS], classes)
    assert type(head) is Linear, f"the head should be a Linear, not {type(head).__name__}"
    points = np.vstack([MEANS, spread * np.random.default_rng(0).standard_normal((300, 2))])
    logits = head(points)
    assert logits.shape[1] == classes, f"there should be {classes} logits, not {logits.shape[1]}"
    assert not np.isnan(logits).any(), "a logit is NaN: is it from the mean of no examples?"
    nearest = names[np.linalg.norm(points[:, None] - MEANS, axis=2).argmin(axis=1)]
    for point, got, wanted in zip(points, logits.argmax(axis=1), nearest, strict=True):
        assert got == wanted, (
            f"with means {MEANS.tolist()} for classes {names.tolist()}, the point "
            f"{point.round(2).tolist()} is nearest to class {wanted}, but the head says {got}"
        )


@exercise("head", points=2)
def test_the_nearest_mean_wins():
    check_head([0, 1, 2], classes=3, spread=5)


@exercise("head", points=1)
def test_a_class_without_examples_never_wins():
    check_head([3, 1, 4], classes=6, spread=30)


# Exercise 6


def small(value, name, dimensions):
    array = np.array(value, dtype=float)
    assert array.ndim == dimensions and array.size, f"{name} should be a {dimensions}-D array"
    assert (np.abs(array) <= 5).all(), f"the elements of {name} must lie from -5 to 5"
    return array


@exercise("agem", points=2)
def test_a_projected_step_that_forgets():
    W, (x_old, y_old), (x_new, y_new) = strategies.agem_forgets()
    layer = Linear(small(W, "W", 2))
    old = small(x_old, "the old x", 2), np.array(y_old)
    new = small(x_new, "the new x", 2), np.array(y_new)

    def loss_and_grads(x, y):
        loss, dlogits = cross_entropy(layer(x), y)
        return loss, layer.param_grads(dlogits, x)

    def margin():  # the least by which an old example's own logit leads all its others
        logits = layer(old[0])
        own = old[1][:, None] == np.arange(logits.shape[1])
        return (logits[own] - np.where(own, -np.inf, logits).max(axis=1)).min()

    (before, r), (_, g) = loss_and_grads(*old), loss_and_grads(*new)
    assert margin() >= 0.1, f"before the step, an old example leads by only {margin():.3g}"
    along = np.vdot(g["W"], r["W"])
    assert along < -1e-6, f"g · r is {along:.3g}, so A-GEM has nothing to project"
    SGD(lr=0.1).step(layer.parameters(), project(g, r))
    rise = loss_and_grads(*old)[0] - before
    assert rise >= 0.1, f"the old loss changes by {rise:+.3g}, but should rise by at least 0.1"
    assert margin() < 0, "the old loss rises, but every old example is still classified correctly"


@exercise("agem", points=1)
def test_adam_undoes_the_projection():
    g, r = strategies.adam_climbs()
    g, r = small(g, "g", 1), small(r, "r", 1)
    assert g.shape == r.shape, f"g has shape {g.shape}, but r has {r.shape}"
    assert g @ r < -1e-6, f"g · r is {g @ r:.3g}, so A-GEM has nothing to project"
    projected, moved = project({"p": g}, {"p": r}), np.zeros(len(g))
    assert np.abs(projected["p"]).max() > 1e-6, "the projection leaves nothing of g"
    Adam().step({"p": moved}, projected)
    cosine = moved @ r / (np.linalg.norm(moved) * np.linalg.norm(r))
    assert cosine >= 0.1, f"the cosine between Adam's step and r is {cosine:.2f}, not 0.1 or more"


# Exercise 7


class Scripted(Strategy):
    """Overrules training. It ends with the features relu(x), and a head that always says 2."""

    def constrain(self, step, grads):
        return {}

    def after_training(self, lesson):
        self.settings = type(lesson.optimizer), lesson.optimizer.lr, lesson.epochs, lesson.seed
        for p in lesson.network.parameters().values():
            p[...] = 0
        lesson.network.parameters()["hidden1.W"][...] = np.eye(2)
        lesson.network.parameters()["head.b"][2] = 1


def scripted_run():
    tasks = [
        task([[1, -1], [-2, 2]], [0, 1], [[2, 1], [1, 2]], [0, 1]),
        task([[3, 4]], [2], [[1, 2], [2, 1], [3, 1], [4, 1]], [1, 2, 2, 2]),
    ]
    model, strategy, calls = mlp(2, 2, classes=3), Scripted(), []

    def make_head(features, labels, classes):
        calls.append((features, labels, classes))
        return Linear(np.eye(3, 2))  # says 0 or 1, whichever feature is larger

    scores = strategies.two_heads(model, tasks, strategy, make_head, 2, 7)
    assert getattr(strategy, "settings", None) == (SGD, 0.05, 2, 7), (
        "train with SGD(lr=0.05), and with the strategy, epochs and seed that you are given"
    )
    return model, calls, scores


@exercise("experiment", points=1)
def test_the_new_head_is_fitted_to_the_final_features():
    model, calls, _ = scripted_run()
    assert len(calls) == 1, f"make_head should be called once, not {len(calls)} times"
    features, labels, classes = calls[0]
    assert sorted(labels) == [0, 1, 2], "make_head should get every task's training examples"
    assert classes == 3, f"make_head should be told of 3 classes, not {classes}"
    expect(features[np.argsort(labels)], [[1, 0], [0, 2], [3, 4]], "the array of features")
    assert not model.parameters()["head.W"].any(), "the model should keep its own head"


@exercise("experiment", points=1)
def test_both_accuracies_are_means_over_the_tasks():
    own, fitted = scripted_run()[2]
    expect(own, 0.375, "with 0 of 2 and 3 of 4 right, the own head's average accuracy")
    expect(fitted, 0.625, "with 2 of 2 and 1 of 4 right, the fitted head's average accuracy")
