import math

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from minicl import Model
from minicl.nn import Linear, ReLU
from minicl.theory import (
    activation_contractions,
    compare,
    kappas,
    layer_cushions,
    perturbation_bound,
    stability_bound,
    theorem_4_8,
)
from tests.theory.networks import ONE, chain, runs


def two_units(head):
    """x = 1 gives z = (3, -4), a = (3, 0) and the output 3 · head."""
    return Model(
        [Linear(np.array([[3.0], [-4.0]])), ReLU(), Linear(head * np.array([[0.6, 0.8]]) / 0.6)]
    )


def test_the_constants_and_both_forms_of_eta_by_hand():
    models = [two_units(1), two_units(2)]
    c = compare(*models, ONE)
    assert layer_cushions(c) == pytest.approx([1, 5 / 3])
    assert activation_contractions(c) == pytest.approx([1, 5 / 3])
    # Γ = 3, κ = (1, 25/9), and with β = 0: γ = 1, λ̄ = 2, q = 2.
    for as_proved, mu in [(False, 5 / 3), (True, 1)]:
        eta = (1 + 2) * 25 / 9 * (1 + 2 * mu) * (1 + 25 / 9)
        assert theorem_4_8(models, ONE, 0, 1, beta=0, as_proved=as_proved).value == pytest.approx(
            3 * 2 * eta
        )


@settings(max_examples=100)
@given(runs())
def test_the_sharp_form_holds(run):
    (old, new), x = run
    c = compare(old, new, x)
    assume(np.isfinite(kappas(c)).all())
    bound = stability_bound(c)
    assert bound.hypotheses_hold and bound.holds


@given(runs())
def test_for_one_input_the_weight_norms_are_only_hidden(run):
    (old, new), x = run
    c = compare(old, new, x[:1])
    assume(np.isfinite(kappas(c)).all())
    stretch = math.prod(layer.k * layer.s.upper for layer in c.layers)
    assert math.prod(kappas(c)) * np.linalg.norm(c.old_logits) == pytest.approx(c.chi * stretch)


def test_a_chain_attains_the_sharp_form():
    bound = stability_bound(compare(chain([1, 2, 3]), chain([2, 5, 4]), 2 * ONE))
    assert (bound.value, bound.measured) == pytest.approx((68, 68))


@settings(max_examples=60)
@given(runs(masks=False, tasks=3), st.integers(1, 2), st.floats(0, 1), st.booleans())
def test_theorem_4_8_holds_under_its_hypotheses(run, later, beta, as_proved):
    bound = theorem_4_8(*run, 0, later, beta=beta, as_proved=as_proved)
    assume("finite μ and c" not in bound.failed)
    assert bound.hypotheses_hold and bound.holds


@given(runs(masks=False), st.floats(0, 1))
def test_theorem_4_8_never_beats_p(run, beta):
    models, x = run
    bound = theorem_4_8(models, x, 0, 1, beta=beta, as_proved=True)
    assert bound.value >= perturbation_bound(compare(*models, x)).value * (1 - 1e-9)


def test_a_tiny_stretch_of_a_chain_attains_theorem_4_8_in_the_limit():
    bound = theorem_4_8([chain([1, 1]), chain([1 + 1e-6, 1 + 1e-6])], ONE, 0, 1)
    assert bound.looseness == pytest.approx(1, abs=1e-5)


def test_biases_break_theorem_4_8():
    bound = theorem_4_8([chain([1, 1], [0, -1]), chain([1, 2], [0, -1])], ONE, 0, 1)
    assert "no biases" in bound.failed and bound.value == math.inf  # M(1) = 0, so μ does not exist
    bound = theorem_4_8([chain([1, 1], [0, 0]), chain([1, 1], [0, 1])], ONE, 0, 1)
    assert (bound.measured, bound.value, bound.failed) == (1, 0, ("no biases",))


def test_a_silenced_layer_means_no_bound_and_a_zero_input_is_skipped():
    models = [chain([1, 1]), chain([2, 1])]
    assert kappas(compare(*models, np.array([[0.0], [1.0]]))) == [1, 1]
    bound = stability_bound(compare(*models, np.array([[-1.0], [1.0]])))
    assert bound.failed == ("finite μ and c",) and "no bound" in str(bound)
