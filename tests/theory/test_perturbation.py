import numpy as np
import pytest
from hypothesis import assume, given, settings

from minicl import InputError, mlp
from minicl.nn import LeakyReLU, Sigmoid
from minicl.theory import compare, lemma_c3, perturbation_bound
from tests.theory.networks import ONE, chain, runs


@given(runs(general=True))
def test_the_measured_drift_is_that_of_the_models(xp, run):
    (old, new), x = run
    expected = np.linalg.norm(new(x, 0) - old(x, 0), axis=1)
    np.testing.assert_allclose(
        compare(old.to(xp), new.to(xp), x).drift, expected, rtol=1e-7, atol=1e-12
    )


@settings(max_examples=100)
@given(runs())
def test_p_holds_for_changes_of_any_size(run):
    (old, new), x = run
    bound = perturbation_bound(compare(old, new, x))
    assert bound.hypotheses_hold and bound.holds


def test_a_chain_attains_p():
    bound = perturbation_bound(compare(chain([1, 2, 3]), chain([2, 5, 4]), 2 * ONE))
    assert (bound.value, bound.measured) == pytest.approx((68, 68))


@settings(max_examples=100)
@given(runs(sizes=(1e-3, 0.3, 1)))
def test_c3_holds_while_rho_is_at_most_one(run):
    (old, new), x = run
    c = compare(old, new, x)
    assume(all(layer.rho <= 1 for layer in c.layers))
    for bound in (lemma_c3(c), lemma_c3(c, sharp=True)):
        assert bound.hypotheses_hold and bound.holds


def test_doubling_a_chain_attains_the_sharp_constant_of_c3():
    c = compare(chain([1, 1, 1]), chain([2, 2, 2]), ONE)
    assert (c.drift[0], lemma_c3(c, sharp=True).value, lemma_c3(c).value) == pytest.approx(
        (7, 7, 24)
    )


@pytest.mark.parametrize(
    ("old", "new", "x", "drift", "value", "failed"),
    [
        (chain([1, 1]), chain([8, 8]), 1, 63, 56, "ρ ≤ 1 in every layer"),
        (chain([1, 1], [1, 0]), chain([1, 2], [1, 0]), 0, 1, 0, "no biases"),
        (
            chain([1, 1], activation=Sigmoid),
            chain([1, 2], activation=Sigmoid),
            0,
            0.5,
            0,
            "φ(0) = 0",
        ),
    ],
)
def test_c3_fails_without_each_hypothesis(old, new, x, drift, value, failed):
    bound = lemma_c3(compare(old, new, x * ONE))
    assert (bound.measured, bound.value) == pytest.approx((drift, value))
    assert bound.failed == (failed,) and not bound.holds
    assert "VIOLATED" in str(bound) and failed in str(bound)


@pytest.mark.parametrize(
    ("new", "x"),
    [
        (mlp(2, 5), np.ones((1, 2))),
        (mlp(2, 4, alpha=0.5), np.ones((1, 2))),
        (mlp(2, 4, activation="tanh"), np.ones((1, 2))),
        (mlp(2, 4), np.ones((1, 3))),
    ],
)
def test_what_cannot_be_compared(new, x):
    with pytest.raises(InputError):
        compare(mlp(2, 4), new, x)


def test_activations_that_change_are_refused():
    learning = chain([1, 1])
    learning.children["1"].params = {"slope": np.ones(1)}
    leaky = [chain([1, 1], activation=lambda s=s: LeakyReLU(s)) for s in (0.5, 0.1)]
    for models in ([learning, learning], leaky):
        with pytest.raises(InputError, match="activations"):
            compare(*models, ONE)
