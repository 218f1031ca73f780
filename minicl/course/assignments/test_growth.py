"""The public tests of growth.py. Run them with `minicl course check`."""

import math
from itertools import combinations

import growth
import numpy as np

from minicl import SGD, Model, grow
from minicl.continual import Lesson
from minicl.course import exercise, expect
from minicl.nn import (
    BatchNorm,
    Layer,
    Linear,
    Residual,
    Sequential,
    Stage,
    Tanh,
    check_gradients,
    numerical_gradient,
)


def line(slope):
    """f(z) = slope · z, for states of shape (N, 1)."""
    return Linear(np.full((1, 1), float(slope)))


def curved(seed=0):
    rng = np.random.default_rng(seed)
    layers = [Linear(rng.standard_normal((3, 2)), rng.standard_normal(3)), Tanh()]
    return Sequential([*layers, Linear(rng.standard_normal((2, 3)))])


def share_memory(layers):
    arrays = [array for layer in layers for array in layer.arrays().values()]
    return any(np.shares_memory(a, b) for a, b in combinations(arrays, 2))


Z = np.array([[0.5, -1.0], [1.5, 0.2], [-0.3, 0.8]])

# Exercise 1


class Square(Layer):
    def forward(self, z):
        return z * z, z


def check_heun_forward():
    z = np.array([[1.0], [2.0]])
    expect(growth.Heun(line(1), 0.5)(z), [[1.625], [3.25]], "for f(z) = z and h = 0.5, y")
    assert z.tolist() == [[1], [2]], "forward changed z"
    expect(growth.Heun(Square(), 0.5)(z), [[1.8125], [7]], "for f(z) = z² and h = 0.5, y")


def heun_backward():
    check_heun_forward()
    block, z = growth.Heun(curved(), 0.7), Z.copy()
    dy = np.random.default_rng(1).standard_normal(z.shape)
    _, cache = block.forward(z)
    block.forward(-z)  # whatever backward needs has to be in the cache, not on self
    dz, grads = block.backward(dy.copy(), cache)
    return block, z, dz, grads, lambda: np.sum(block(z) * dy)


@exercise("heun", points=1)
def test_heun_forward():
    check_heun_forward()


@exercise("heun", points=1)
def test_heun_dz():
    _, z, dz, _, loss = heun_backward()
    expect(dz, numerical_gradient(loss, z), "dz")


@exercise("heun", points=2)
def test_heun_parameter_gradients():
    block, z, _, grads, loss = heun_backward()
    params = block.parameters()
    assert set(grads) == set(params), f"backward should name {sorted(params)}, not {sorted(grads)}"
    for name, p in params.items():
        expect(grads[name], numerical_gradient(loss, p), f"the gradient of {name}")
    check_gradients(block, z)


# Exercise 2


@exercise("order", points=1)
def test_solvers_of_known_order():
    for p in (1, 2, 3.5):

        def block(f, h, p=p):  # solves dz/dt = 1, with an error of h^(p + 1) in every step
            return Linear(np.eye(2), np.full(2, h + h ** (p + 1)))

        order = growth.observed_order(block, line(0), Z.copy(), 2.0, 3)
        expect(order, p, f"for a solver whose error is exactly T h^{p}, the order")


@exercise("order", points=1)
def test_euler_before_it_has_converged():
    f = Linear(np.diag([1.0, -1.0]))
    order = growth.observed_order(Residual, f, np.array([[1.0, 0.0], [0.0, 5.0]]), 2.0, 1)
    expect(order, 2.2029, "for Euler in only 1, 2 and 4 steps, the estimate", tolerance=1e-3)


# Exercise 3


def interpolated(stage, blocks):
    deep = growth.interpolate(stage, blocks)
    assert isinstance(deep, Stage), f"the result should be a Stage, not {type(deep).__name__}"
    assert deep.depth == blocks, f"the stage should have {blocks} blocks, not {deep.depth}"
    return deep


def check_slopes(old, new):
    deep = interpolated(Stage([line(a) for a in old], T=3), len(new))
    expect(deep.T, 3, "the new stage's T")
    slopes = [f.params["W"].item() for f in deep.fs]
    expect(slopes, new, f"from blocks with weights {old}, the list of {len(new)} new weights")


@exercise("interpolate", points=1)
def test_doubling():
    check_slopes([4, 8], [4, 5, 7, 8])
    check_slopes([0, 8, 4], [0, 2, 6, 7, 5, 4])


@exercise("interpolate", points=1)
def test_other_depths():
    check_slopes([3, 9], [3, 6, 9])
    check_slopes([0, 10, 30], [0, 4, 10, 22, 30])
    check_slopes([1, 5, 2], [1, 5, 2])
    check_slopes([7], [7, 7, 7])


def normalised(value):
    f = Sequential([BatchNorm(2), curved()])
    for k, array in enumerate(f.arrays().values(), 1):
        array[...] = k * value
    return f


@exercise("interpolate", points=1)
def test_every_array_is_interpolated():
    deep = interpolated(Stage([normalised(1), normalised(5)]), 4)
    for j, value in enumerate([1, 2, 4, 5]):
        for name, array in normalised(value).arrays().items():
            expect(deep.fs[j].arrays()[name], array, f"{name} of new block {j}")


@exercise("interpolate", points=1)
def test_the_new_stage_is_separate():
    stage = Stage([curved(0), curved(1)])
    before, deep = stage(Z), interpolated(stage, 8)
    assert stage.depth == 2 and np.array_equal(stage(Z), before), "the old stage has changed"
    assert not share_memory([stage, deep]), "a new block shares memory with another, old or new"
    assert not np.allclose(deep.fs[3](Z), deep.fs[2](Z)), "new blocks 2 and 3 of 8 are the same"


# Exercise 4


def split(slopes, steps):
    blocks = [Residual(line(a), h) for a, h in zip(slopes, steps, strict=True)]
    given, z = list(blocks), np.ones((2, 1))
    grown = growth.split_longest(given, z)
    now = [(block.f.params["W"].item(), block.h) for block in given]
    assert now == list(zip(slopes, steps, strict=True)), "the blocks passed in have changed"
    assert (z == 1).all(), "z has changed"
    assert len(grown) == len(blocks) + 1, f"{len(blocks)} blocks became {len(grown)}"
    return grown


@exercise("split", points=1)
def test_the_right_block_is_split():
    for slopes, steps, wanted in [
        ([3, 1, 0.1], [1, 1, 1], [3, 1, 1, 0.1]),
        ([-1.6, 2, 9], [0.5, 1, 0.1], [-1.6, -1.6, 2, 9]),
    ]:
        found = [block.f.params["W"].item() for block in split(slopes, steps)]
        assert found == wanted, (
            f"from z = 1, blocks f(z) = a z with a = {slopes} and h = {steps} "
            f"should become a = {wanted}, not {found}"
        )


@exercise("split", points=1)
def test_the_total_time_is_kept():
    steps = [block.h for block in split([0.1, 4, 0.1], [1, 0.5, 2])]
    assert steps == [1, 0.25, 0.25, 2], f"steps of [1, 0.5, 2], 3.5 in all, have become {steps}"


@exercise("split", points=1)
def test_the_halves_can_be_trained_apart():
    first, second = split([2], [1])
    expect([first.f.params["W"].item(), second.f.params["W"].item()], [2, 2], "the pair of slopes")
    SGD().step(first.parameters(), {"f.W": np.ones((1, 1))})
    assert second.f.params["W"].item() == 2, "training one of the two new blocks moved the other"


# Exercise 5


def check_plateau(losses, wanted, patience=2, tolerance=0.1):
    """Asks before each epoch, as `Grower` does. `losses` has a list for each task."""
    trigger, model = growth.Plateau(patience, tolerance), Model([line(1)])
    epochs, grew, estimates = len(losses[0]), [], []
    for t, row in enumerate(losses):
        lesson = Lesson(model, model, Z, np.zeros(3), SGD(), epochs, 3, 0, t, len(losses))
        for loss in row:
            cause = trigger.cause(lesson, 9 - len(grew), estimates)
            assert cause in (None, "plateau"), f'cause should be "plateau" or None, not {cause!r}'
            if cause:
                grew, estimates = [*grew, lesson.epochs_done], []
            lesson.epoch, lesson.loss, estimates = lesson.epoch + 1, loss, [*estimates, 1.0]
    assert grew == wanted, (
        f"with patience {patience}, tolerance {tolerance} and the losses {losses}, "
        f"it should grow after epochs {wanted}, not {grew}"
    )


@exercise("plateau", points=1)
def test_a_plateau_is_noticed():
    check_plateau([[8, 4, 2, 1, 0.5]], [])
    check_plateau([[8, 4, 3.9, 3.8, 1]], [4])
    check_plateau([[8, 5, 1]], [2], patience=1, tolerance=0.5)
    check_plateau([[8, 9, 4, 5, 2, 3, 1]], [])  # never twice in a row
    check_plateau([[4, 8, 6, 1]], [3])  # a fall from a spike is no improvement
    check_plateau([[100, 94, 88, 83, 78, 73]], [])  # small gains add up


@exercise("plateau", points=1)
def test_it_starts_afresh_after_growing():
    check_plateau([[1, 1, 1, 1, 1, 1, 1, 1]], [3, 6])
    check_plateau([[1, 1, 1, 8, 4, 2, 2, 2, 2]], [3, 8])


@exercise("plateau", points=1)
def test_it_starts_afresh_with_each_task():
    check_plateau([[2, 1, 0.5, 0.5, 0.5], [9, 6, 6, 6, 6]], [9])


# Exercise 6


def outputs(slopes):
    """The ODE's z(1) from z(0) = 1, and the stage's: as it is, cloned once and cloned twice."""
    slopes = np.array(slopes, dtype=float)
    assert slopes.ndim == 1 and 1 <= len(slopes) <= 4, "give a list of 1 to 4 slopes"
    assert (np.abs(slopes) <= 10).all(), "the slopes must lie from -10 to 10"
    stage, found = Stage([line(a) for a in slopes], T=1), [math.exp(slopes.mean())]
    for _ in range(3):
        found.append(stage(np.ones((1, 1))).item())
        grow(stage)
    return found


@exercise("counterexamples", points=1)
def test_false_calm():
    _, shallow, once, twice = outputs(growth.false_calm())
    seen = f"the output goes from {shallow:.6g} to {once:.6g} to {twice:.6g}"
    assert abs(once - shallow) <= 1e-5, f"{seen}: the first change must be at most 0.00001"
    assert abs(twice - once) >= 0.01, f"{seen}: the second change must be at least 0.01"


@exercise("counterexamples", points=1)
def test_finer_is_worse():
    exact, shallow, once, _ = outputs(growth.finer_is_worse())
    seen = f"the ODE gives {exact:.4g}, the stage {shallow:.4g} and its clone {once:.4g}"
    assert abs(shallow - exact) <= 0.002, f"{seen}: the stage must be within 0.002 of the ODE"
    assert abs(once - exact) >= 0.02, f"{seen}: the clone must be at least 0.02 from the ODE"


# Exercise 7


def doubler():
    """Its stage doubles the first input, and its head then swaps the two."""
    stage = Stage([Linear(np.diag([1.0, 0.0]))])
    return Model({"stage1": stage, "head": Linear(np.array([[0.0, 1.0], [1.0, 0.0]]))})


X, Y = np.array([[1.5, 4.0], [1.0, 0.0], [2.0, 3.0], [0.0, 7.0]]), np.array([0, 1, 1, 1])


def check_shock(found, name, shock, accuracy):
    assert name in found, f"the result should have an entry for the change {name!r}"
    expect(found[name][0], shock, f"the shock of {name!r}")
    expect(found[name][1], accuracy, f"the accuracy after {name!r}")


@exercise("experiment", points=1)
def test_shocks_by_hand():
    changes = {"keep": lambda stage: stage, "remove": lambda stage: Sequential([])}
    found = growth.shocks(doubler(), changes, X, Y)
    check_shock(found, "keep", 0, 0.75)
    check_shock(found, "remove", (0.3 + 0.5 + 0.4 + 0) / 4, 0.5)


@exercise("experiment", points=1)
def test_each_change_starts_from_the_same_network():
    def erase(stage):
        stage.fs[0].params["W"][...] = 0
        return stage

    model = doubler()
    found = growth.shocks(model, {"erase": erase, "keep": lambda stage: stage}, X, Y)
    assert np.array_equal(model(X), doubler()(X)), "the model has changed"
    assert found["keep"][0] < 1e-9, "one change was still in force when the next was measured"
    assert found["erase"][0] > 0, "a change that modifies its stage in place showed no shock"
    check_shock(found, "keep", 0, 0.75)
