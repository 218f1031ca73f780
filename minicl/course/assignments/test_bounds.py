"""Run these with `minicl course check`. Bounds are compared with what real networks do."""

import itertools

import bounds
import numpy as np

from minicl.course import exercise, expect


def corners(low, high):
    """Every corner of the box between two vectors, one in each row."""
    return np.array(list(itertools.product(*zip(low, high, strict=True))))


def logits_of(network, x):
    for position, (W, b) in enumerate(network):
        x = (np.maximum(x, 0) if position else x) @ W.T + b
    return x


def random_network(sizes, rng):
    pairs = itertools.pairwise(sizes)
    return [(rng.standard_normal((h, d)), rng.standard_normal(h)) for d, h in pairs]


def combine(function, *networks):
    """The network made by applying `function` to the others' matching arrays."""
    return [tuple(map(function, *layers)) for layers in zip(*networks, strict=True)]


def literal(*layers):
    return [(np.array(W, dtype=float), np.array(b, dtype=float)) for W, b in layers]


def shaped(result, shape, name):
    result = np.asarray(result)
    assert result.shape == shape, f"{name} has shape {result.shape}, but should have {shape}"
    return result


def matrices():
    rng = np.random.default_rng(0)
    awkward = [np.array([[1.0, 1, 0], [-3, 0, -1]]), np.array([[5.0, 0], [-3, 3]])]
    return [*awkward, rng.standard_normal((3, 5)), rng.standard_normal((6, 2)), np.zeros((2, 2))]


def largest_stretch(A):
    ones = np.ones(A.shape[1])
    return np.abs(corners(-ones, ones) @ A.T).max()


@exercise("norm", points=1)
def test_the_norm():
    for A in matrices():
        expect(bounds.infinity_norm(A.copy())[0], largest_stretch(A), f"the norm of {A.round(2)}")


@exercise("norm", points=1)
def test_the_vector_that_attains_the_norm():
    for A in matrices():
        x = shaped(bounds.infinity_norm(A.copy())[1], A.shape[1:], "x")
        expect(np.abs(x).max(), 1, f"for A = {A.round(2)}, max |x|")
        expect(np.abs(A @ x).max(), largest_stretch(A), f"for A = {A.round(2)}, max |A x|")


def check_drift_is_attained(sizes):
    """If nothing is negative and everything grows, the worst input is the largest."""
    rng = np.random.default_rng(0)
    old, change = (combine(np.abs, random_network(sizes, rng)) for _ in range(2))
    new, x = combine(np.add, old, change), np.full(sizes[0], 1.5)
    drift = logits_of(new, x) - logits_of(old, x)
    name = f"for positive, growing layers of sizes {sizes}, the bound"
    expect(bounds.drift_bound(old, new, 1.5), drift, name)


def check_drift_holds(sizes):
    rng = np.random.default_rng(0)
    for trial in range(60):
        old, other = random_network(sizes, rng), random_network(sizes, rng)
        new = [other[i] if rng.random() < 0.6 else layer for i, layer in enumerate(old)]
        radius = (0.1, 2.0)[trial % 2]
        x = radius * corners([-1] * sizes[0], [1] * sizes[0])
        drift = np.abs(logits_of(new, x) - logits_of(old, x)).max(axis=0)
        bound = shaped(bounds.drift_bound(old, new, radius), drift.shape, "the bound")
        assert (drift <= bound + 1e-9).all(), (
            f"random layers of sizes {sizes} drift by {drift.round(3)}, which is more than your "
            f"bound of {bound.round(3)}"
        )


@exercise("drift", points=1)
def test_drift_of_one_layer():
    check_drift_is_attained([3, 2])
    check_drift_holds([3, 2])


@exercise("drift", points=2)
def test_drift_of_deep_networks():
    for sizes in ([3, 4, 2], [2, 3, 4, 3]):
        check_drift_is_attained(sizes)
    for sizes in ([1, 1, 1], [2, 2, 3], [1, 1, 1, 1], [2, 3, 2, 2]):
        check_drift_holds(sizes)


def random_box(sizes, rng, spread=1.0):
    middle, reach = random_network(sizes, rng), random_network(sizes, rng)
    return [combine(lambda m, r, s=s: m + s * abs(r), middle, reach) for s in (-spread, spread)]


@exercise("intervals", points=2)
def test_one_layer_against_every_corner():
    rng = np.random.default_rng(0)
    (least,), (most,) = random_box([3, 8], rng)
    low, high = np.sort(rng.random((2, 4, 3)), axis=0)
    ends = np.zeros((2, 4, 8))
    for n, h in np.ndindex(4, 8):
        values = corners(low[n], high[n]) @ corners(least[0][h], most[0][h]).T
        ends[:, n, h] = values.min() + least[1][h], values.max() + most[1][h]
    bottom, top = bounds.layer_interval(low, high, least, most)
    expect(bottom, ends[0], "the lower end")
    expect(top, ends[1], "the upper end")


@exercise("intervals", points=2)
def test_a_whole_network():
    rng = np.random.default_rng(0)
    network, x = random_network([3, 4, 4, 2], rng), rng.random((5, 3))
    for end in bounds.logit_interval(x, network, network):
        expect(end, logits_of(network, x), "for a box that holds one network, an end")

    least = literal(([[1], [-2]], [0, 0]), ([[1, -3], [-2, 1]], [0, -1]))
    most = literal(([[2], [1]], [1, 0]), ([[2, -1], [-1, 2]], [1, 0]))
    bottom, top = bounds.logit_interval(np.array([[1.0]]), least, most)
    expect(bottom, [[-2, -7]], "for the small network in the test, the lower end")
    expect(top, [[7, 1]], "for the small network in the test, the upper end")

    least, most = random_box([3, 2, 2, 2], rng, spread=0.3)
    bottom, top = bounds.logit_interval(x, least, most)
    for _ in range(100):
        inside = combine(lambda a, b: np.where(rng.random(a.shape) < 0.5, a, b), least, most)
        y = logits_of(inside, x)
        assert np.all((bottom - 1e-9 <= y) & (y <= top + 1e-9)), (
            "a network in the box has logits outside your interval"
        )


def check_certified(low, high, labels):
    given = low.copy(), high.copy()
    safe = shaped(bounds.certified(*given, labels), labels.shape, "the result")
    assert np.array_equal(given, (low, high)), "low or high was modified"
    for n, label in enumerate(labels):
        right = all((z >= z[label]).sum() == 1 for z in corners(low[n], high[n]))
        assert safe[n] == right, (
            f"label {label}, with logits from {low[n]} to {high[n]}, "
            f"should {'' if right else 'not '}be certified"
        )


@exercise("certified", points=1)
def test_certified_with_two_classes():
    ends = np.sort(np.random.default_rng(0).integers(-3, 3, (2, 80, 2)), axis=0)
    check_certified(*ends.astype(float), np.arange(80) % 2)


@exercise("certified", points=1)
def test_certified_with_four_classes():
    rng, labels = np.random.default_rng(0), np.arange(120) % 4
    low = rng.integers(-9, -3, (120, 4)).astype(float)
    low[np.arange(120), labels] += 5
    check_certified(low, low + rng.integers(8, size=low.shape) + 0.5, labels)


@exercise("counterexamples", points=2)
def test_against_masking():
    U, keep = map(np.asarray, bounds.against_masking())
    assert U.ndim == 2 and keep.shape == U.shape, "U and keep must be matrices of one shape"
    assert np.isfinite(U).all() and np.isin(keep, [0, 1]).all(), (
        "U must be finite, and keep must hold only True and False"
    )
    whole, part = np.linalg.norm(U, 2), np.linalg.norm(U * keep, 2)
    assert part > 1.01 * whole, (
        f"masking takes the norm from {whole:.4g} to {part:.4g}, but should raise it by over 1%"
    )


def read_pair(answer):
    old, new, x = answer
    old, new, x = literal(*old), literal(*new), np.array(x, dtype=float)
    assert x.ndim == 2 and len(x) == 1, f"x has shape {x.shape}, but should have (1, D)"
    shapes = [[(W.shape, b.shape) for W, b in network] for network in (old, new)]
    assert shapes[0] == shapes[1], f"old and new must have the same shapes, not {shapes}"
    inputs = x.shape[1]
    for W, b in old:
        assert b.ndim == 1 and W.shape == (len(b), inputs), (
            f"a layer with {inputs} inputs needs W (H, {inputs}) and b (H,), "
            f"not {W.shape} and {b.shape}"
        )
        inputs = len(b)
    assert inputs > 1, "a network needs at least two classes"
    return old, new, x


def class_of(network, x, name):
    (z,) = logits_of(network, x)
    assert np.isfinite(z).all() and (z > z.max() - 1e-6).sum() == 1, (
        f"the {name} network's logits are {z}, with no clear winner"
    )
    return z.argmax()


@exercise("counterexamples", points=2)
def test_against_layerwise():
    old, new, x = read_pair(bounds.against_layerwise())
    assert len(old) == 2, f"the networks have {len(old)} layers, but should have 2"
    for name, mixed in [("first", [new[0], old[1]]), ("second", [old[0], new[1]])]:
        drift = np.abs(logits_of(mixed, x) - logits_of(old, x)).max()
        assert drift < 1e-9, f"changing the {name} layer alone moves a logit by {drift:.3g}"
    assert class_of(old, x, "old") != class_of(new, x, "new"), "old and new give x the same class"


@exercise("counterexamples", points=2)
def test_against_endpoints():
    old, new, x = read_pair(bounds.against_endpoints())
    changed = sum(W.sum() + b.sum() for W, b in combine(np.not_equal, old, new))
    assert changed == 1, f"old and new differ in {changed} numbers, but should differ in 1"
    label, halfway = class_of(old, x, "old"), combine(lambda a, b: (a + b) / 2, old, new)
    assert class_of(new, x, "new") == label, "old and new give x different classes"
    assert class_of(halfway, x, "halfway") != label, "the halfway network gives x the same class"


def check_survives(network, x, labels, cases):
    x, labels = np.array(x, dtype=float), np.array(labels)
    for eps, expected in cases:
        given = combine(np.copy, network)
        right = shaped(bounds.survives(given, x, labels, eps), labels.shape, "the result")
        assert all(all(same) for same in combine(np.array_equal, given, network)), (
            "the network was modified: make each change to a copy"
        )
        assert right.tolist() == expected, (
            f"with {len(network)} layer(s) and eps = {eps}, the survivors are "
            f"{right.astype(int)}, but should be {np.array(expected)}"
        )


@exercise("experiment", points=1)
def test_survives_with_one_layer():
    # The right class leads by 2, 1, 3 and -1. The change takes 2 eps (Σ|x| + 1) off the lead.
    network, x = literal(([[1, 0], [0, 1]], [0, 0])), [[2, 0], [2, 3], [-3, 0], [0, 1]]
    cases = [(0, [1, 1, 1, 0]), (0.08, [1, 1, 1, 0]), (0.09, [1, 0, 1, 0]), (0.35, [0, 0, 1, 0])]
    check_survives(network, x, [0, 1, 1, 0], [*cases, (0.4, [0, 0, 0, 0])])


@exercise("experiment", points=2)
def test_survives_with_two_layers():
    # The first example's lead falls to 0 at eps = 0.134. The second's does at 0.5: its hidden unit
    # is off, so only the head's biases have a gradient.
    network = literal(([[1]], [0]), ([[1], [-1]], [0, 1]))
    cases = [(0.13, [1, 1]), (0.14, [0, 1]), (0.49, [0, 1]), (0.51, [0, 0])]
    check_survives(network, [[1], [-1]], [0, 1], cases)
