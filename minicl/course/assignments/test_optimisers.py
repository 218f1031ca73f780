"""Run these with `minicl course check`. The literal values are small enough to work by hand."""

import itertools
import pickle

import numpy as np
import optimisers

from minicl import SGD, Adam
from minicl.course import exercise, expect
from minicl.nn import Linear, cross_entropy, numerical_gradient


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def path(optimizer, start, gradients):
    """Where a parameter is after each step. A second one checks that their states stay apart."""
    param, points = np.array(start, dtype=float), []
    params = {"other": np.ones_like(param), "p": param}
    for gradient in gradients:
        grad = np.array(gradient, dtype=float)
        optimizer.step(params, {"other": np.ones_like(param), "p": grad})
        assert np.array_equal(grad, gradient), "the update modified the gradient"
        grad[...] = np.nan  # the caller may reuse its array, so the state must not be that array
        points.append(param.copy())
    assert not np.array_equal(param, start), (
        "the parameter did not move: `param = ...` only makes a new array, so work in place"
    )
    return points


@exercise("nesterov", points=1)
def test_nesterov_first_step():
    (point,) = path(optimisers.Nesterov(lr=0.1, momentum=0.5), [0, 0], [[2, -4]])
    expect(point, [-0.3, 0.6], "the first step")


@exercise("nesterov", points=2)
def test_nesterov_follows_the_definition():
    for lr, mu in [(0.1, 0.9), (0.3, 0.4)]:
        theta, velocity, expected = normal(2, 3), 0, []
        gradients = [normal(2, 3, seed=t) for t in range(1, 6)]
        for gradient in gradients:
            velocity = mu * velocity + gradient
            theta = theta - lr * velocity
            expected.append(theta - lr * mu * velocity)
        points = path(optimisers.Nesterov(lr, mu), normal(2, 3), gradients)
        for t, point in enumerate(points):
            expect(point, expected[t], f"the look-ahead point after step {t + 1}")


@exercise("adamw", points=1)
def test_adamw_by_hand():
    points = path(optimisers.AdamW(lr=0.1, decay=2), [[1, -2, 5]], [[[3, 0.01, 0]]] * 2)
    expect(points[0], [[0.7, -1.7, 4]], "the matrix after one step")
    expect(points[1], [[0.46, -1.46, 3.2]], "the matrix after two steps")


@exercise("adamw", points=1)
def test_adamw_is_adam_where_nothing_decays():
    test_adamw_by_hand()
    for shape, decay, name in [((2, 3), 0, "a matrix, with no decay,"), ((3,), 2, "a bias")]:
        gradients = [normal(*shape, seed=t) for t in range(1, 5)]
        point = path(optimisers.AdamW(0.1, decay), normal(*shape), gradients)[-1]
        expect(point, path(Adam(0.1), normal(*shape), gradients)[-1], f"{name} after 4 steps")


@exercise("factored", points=1)
def test_factored_on_a_vector():
    points = path(optimisers.Factored(lr=0.1, beta=0.5), [0, 0], [[5, -1], [1, -1]])
    expect(points[0], [-0.1, 0.1], "a vector after one step")
    expect(points[1], [-0.1 - 0.1 / 3, 0.2], "a vector after two steps")
    (point,) = path(optimisers.Factored(lr=0.1, beta=0.9, eps=1), [0, 0], [[4, -1]])
    expect(point, [-0.08, 0.05], "a vector after one step with eps = 1")


@exercise("factored", points=2)
def test_factored_on_a_matrix():
    gradients = [[[3, 0, 0], [0, -4, 0]], [[0, 0, 0], [0, 0, 5]]]
    first, second = path(optimisers.Factored(lr=0.6, beta=0.5), np.zeros((2, 3)), gradients)
    expect(first, [[-1, 0, 0], [0, 0.75, 0]], "a matrix after one step")
    expect(second - first, [[0, 0, 0], [0, 0, -0.7833495]], "a matrix's second step")

    with np.errstate(all="ignore"):
        points = path(optimisers.Factored(), np.ones((2, 3)), [np.zeros((2, 3)), normal(2, 3)])
    expect(points[0], np.ones((2, 3)), "a matrix whose gradient has only ever been 0")

    optimizer = optimisers.Factored()
    path(optimizer, np.zeros((60, 70)), [normal(60, 70)] * 2)
    assert len(pickle.dumps(vars(optimizer))) < 60 * 70 * 2, (
        "the optimiser remembers a whole matrix; it should keep only H + D numbers for it"
    )


def check_frozen(make, description):
    """Two steps on the first mask, and then two on the second."""
    params = {"W": normal(4, 4), "b": normal(4, seed=1), "head": normal(2, 4, seed=2)}
    optimizer, twin, arrays = make(), make(), dict(params)
    masks = [np.array([True, True, False, False]), np.array([False, True, True, False])]
    for t, mask in enumerate(np.repeat(masks, 2, axis=0)):
        grads = {name: normal(*p.shape, seed=10 + t) for name, p in params.items()}
        given = {name: grad.copy() for name, grad in grads.items()}
        before, unfrozen = ({name: p.copy() for name, p in params.items()} for _ in range(2))
        optimisers.masked_step(optimizer, params, given, {"W": mask, "b": mask})
        assert all(np.array_equal(given[name], grads[name]) for name in grads), "grads was modified"
        assert all(params[name] is arrays[name] for name in arrays), (
            "an entry of params was replaced, which no layer would notice: change it in place"
        )

        grads["W"][~mask] = grads["b"][~mask] = 0
        twin.step(unfrozen, grads)
        for name in ("W", "b"):
            moved = np.abs(params[name] - before[name])[~mask].max()
            assert moved == 0, (
                f"under {description}, an inactive row of {name} moved by {moved:.2g} "
                f"in step {t + 1}"
            )
            expect(params[name][mask], unfrozen[name][mask], f"the active part of {name}")
        expect(params["head"], unfrozen["head"], "a parameter without a mask")


class Restless(SGD):
    """Moves every parameter, and has no state or decay to switch off."""

    def update(self, param, grad, state):
        param -= self.lr * (grad + np.pi)


@exercise("frozen", points=1)
def test_frozen_under_sgd_and_adam():
    check_frozen(lambda: SGD(0.1), "plain SGD")
    check_frozen(lambda: SGD(0.1, momentum=0.9), "SGD with momentum")
    check_frozen(lambda: Adam(0.1), "Adam")


@exercise("frozen", points=2)
def test_frozen_under_any_optimiser():
    check_frozen(lambda: SGD(0.1, weight_decay=0.3), "weight decay")
    check_frozen(lambda: Restless(0.7), "an optimiser of the tests' own")


def enumerated(width, alpha, later):
    """The mean and variance, from a list of every possible set of masks."""
    masks = np.array(list(itertools.product([False, True], repeat=width * (later + 1))))
    chance = np.where(masks, alpha, 1 - alpha).prod(axis=1)
    masks = masks.reshape(-1, later + 1, width)
    count = (masks[:, 0] & masks[:, 1:].any(axis=1)).sum(axis=1)
    return chance @ count, chance @ (count - chance @ count) ** 2


def check_exposed(index, name):
    for case in [(3, 0.3, 1), (3, 0.3, 2), (2, 0.6, 4), (4, 0.5, 0), (2, 1.0, 2)]:
        expect(optimisers.exposed_rows(*case)[index], enumerated(*case)[index], f"{name} {case}")


@exercise("exposed", points=1)
def test_exposed_mean():
    check_exposed(0, "the mean for (width, alpha, later) =")


@exercise("exposed", points=1)
def test_exposed_variance():
    check_exposed(1, "the variance for (width, alpha, later) =")


def deal(width, rows, tasks, seed=0):
    masks = optimisers.dealt_masks(width, rows, tasks, np.random.default_rng(seed))
    case = f"for {tasks} tasks with {rows} of {width} rows"
    assert isinstance(masks, np.ndarray) and masks.dtype == bool, "return an array of booleans"
    assert masks.shape == (tasks, width), f"{case}, the masks have shape {masks.shape}"
    assert (masks.sum(axis=1) == rows).all(), f"{case}, the masks have {masks.sum(axis=1)} rows"
    for t, uses in enumerate(masks.cumsum(axis=0)):
        assert np.ptp(uses) <= 1, f"{case}, the rows' uses after task {t + 1} are {uses}"
    return masks


@exercise("dealt", points=1)
def test_dealt_masks_are_disjoint_while_there_is_room():
    deal(12, 3, 4)
    deal(11, 2, 3)


@exercise("dealt", points=1)
def test_dealt_masks_share_evenly():
    for seed in range(5):
        for case in [(6, 2, 7), (7, 3, 9), (5, 4, 6), (4, 4, 2)]:
            deal(*case, seed)


@exercise("dealt", points=1)
def test_dealt_masks_are_random():
    assert np.array_equal(deal(20, 5, 3), deal(20, 5, 3)), "draw all random numbers from `rng`"
    seen = {deal(4, 2, 2, seed)[0].tobytes() for seed in range(150)}
    assert len(seen) == 6, f"in 150 deals, the first task got {len(seen)} of the 6 pairs of 4 rows"


@exercise("experiment", points=2)
def test_the_loop_takes_the_right_steps():
    jobs, optimizer, calls = [], SGD(), []
    for t, n in enumerate([5, 4]):
        data = normal(n, 2, seed=t), np.arange(n) % 3
        test = normal(3, 2, seed=9), np.arange(3)
        network = Linear(normal(3, 2, seed=2 + t))
        jobs.append(optimisers.Job(network, {"W": np.arange(3) != t}, data, test))
    optimizer.state["left over"] = {}

    def step(optimizer, params, grads, active):  # takes notes, and moves nothing
        calls.append((optimizer, params["W"], grads["W"].copy(), active["W"]))

    optimisers.learn_in_turn(jobs, optimizer, step, batch_size=2)
    expect(len(calls), 5, "the number of steps for 5 and then 4 examples, in batches of 2,")
    assert "left over" in optimizer.state, "the optimiser was reset, but should keep its state"
    batches = [(0, [0, 1]), (0, [2, 3]), (0, [4]), (1, [0, 1]), (1, [2, 3])]
    for (t, batch), (used, W, dW, mask) in zip(batches, calls, strict=True):
        job = jobs[t]
        assert used is optimizer, "pass `step` the optimiser that you were given"
        assert W is job.network.params["W"], "pass `step` the job's own parameters, not copies"
        assert np.array_equal(mask, job.active["W"]), "pass `step` the current job's masks"

        def loss(job=job, batch=batch):
            return cross_entropy(job.network(job.train[0][batch]), job.train[1][batch])[0]

        expect(dW, numerical_gradient(loss, W), f"the gradient for examples {batch} of job {t}")


@exercise("experiment", points=2)
def test_the_accuracy_matrix():
    W, x = np.zeros((2, 1)), np.ones((4, 1))
    networks = [Linear(W), Linear(W), Linear(np.array([[1.0], [0.0]]))]  # the last always says 0
    labels = np.array([[0, 0, 0, 1], [1, 1, 1, 1], [0, 1, 1, 1]])
    jobs = [optimisers.Job(networks[t], {}, (x, 1 - labels[t]), (x, labels[t])) for t in range(3)]
    answers = iter([0, 1, 1])

    def step(optimizer, params, grads, active):  # makes the first two networks say 0, and then 1
        W[:, 0] = np.arange(2) == next(answers)

    R = optimisers.learn_in_turn(jobs, SGD(), step, batch_size=4)
    expect(R, [[0.75, 0, 0.25], [0.25, 1, 0.25], [0.25, 1, 0.25]], "R")
