from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from minicl import InputError, Model, mlp
from minicl.nn import Linear, PerTask, ReLU, RowMasks
from minicl.theory import (
    compounded_bound,
    constants,
    lambda_bar,
    lemma_4_4,
    lemma_4_5,
    shared_update,
    theorem_4_1,
    theorem_4_8,
)
from tests.theory.networks import ONE, chain, doubling_chains, runs

betas = st.floats(0, 1)


class Chosen(RowMasks):
    """Masks with the rows of our choice for each task."""

    def __init__(self, width, *rows):
        super().__init__(len(rows[0]) / width)
        object.__setattr__(self, "rows", rows)

    def active_rows(self, task, layer, width):
        return np.array(self.rows[task])


def identity_then_one_row_scaled(masks, row, factor):
    scaled = np.diag([factor if i == row else 1.0 for i in range(4)])
    return [Model([Linear(A), ReLU(), Linear(np.ones((1, 4)))], masks) for A in (np.eye(4), scaled)]


@given(runs(general=True))
def test_only_shared_rows_pass_an_update_on(run):
    felt, shared, whole = shared_update(run[0], 0, "hidden1")
    assert felt <= shared * (1 + 1e-12) and shared <= whole * (1 + 1e-12)


def test_one_shared_row_makes_all_three_equal_and_none_passes_nothing_on():
    shared, apart = (
        identity_then_one_row_scaled(Chosen(4, old, [1, 2]), 1, 3) for old in ([0, 1], [0, 3])
    )
    assert shared_update(shared, 0, "0") == pytest.approx((2, 2, 2))
    assert shared_update(apart, 0, "0") == pytest.approx((0, 0, 2))


@settings(max_examples=60)
@given(runs(general=True, masks=False), betas)
def test_lemma_4_4_holds_without_masks_if_the_norm_does_not_shrink(run, beta):
    bound = lemma_4_4(run[0], 0, "hidden1", beta=beta)
    assume("λ ≥ 1" not in bound.failed)
    assert bound.hypotheses_hold and bound.holds


def test_a_change_of_sign_attains_lemma_4_4():
    bound = lemma_4_4([chain([1, 1]), chain([-1, 1])], 0, "0")
    assert (bound.measured, bound.value, bound.failed) == (2, 2, ())


def test_lemma_4_4_fails_when_the_norm_shrinks():
    bound = lemma_4_4([chain([1, 1]), chain([0.5, 1])], 0, "0", gamma=0.5)
    assert (bound.measured, bound.value, bound.failed) == (0.5, 0.25, ("λ ≥ 1",))


def test_lemma_4_4_fails_on_average_when_training_favours_shared_rows():
    bounds = []
    for old, new in product(combinations(range(4), 2), repeat=2):
        row = min(set(old) & set(new), default=new[0])
        models = identity_then_one_row_scaled(Chosen(4, old, new), row, 0.9)
        bounds.append(lemma_4_4(models, 0, "0"))
    assert {bound.failed for bound in bounds} == {("no masks",)}
    assert np.mean([bound.measured for bound in bounds]) == pytest.approx(0.1 * 5 / 6)
    assert np.mean([bound.value for bound in bounds]) == pytest.approx(0.1 * 0.5**0.5)


@settings(max_examples=60)
@given(runs(masks=False), betas)
def test_lemma_4_5_holds_under_its_hypotheses(run, beta):
    models, x = run
    layers = len(models[0].children) // 2 + 1
    assume(lambda_bar(models) ** (layers - 2) <= 2**layers)
    bound = lemma_4_5(models, x, 0, beta=beta)
    assert bound.hypotheses_hold and bound.holds


def test_lemma_4_5_fails_when_norms_grow_fast():
    bound = lemma_4_5([chain([1, 1, 1]), chain([30, 30, 30])], ONE, 0, gamma=29)
    assert (bound.measured, bound.value) == pytest.approx((26999, 20880))
    assert bound.failed == ("λ̄^(L-2) ≤ 2^L",)


@settings(max_examples=60)
@given(runs(masks=False, tasks=4, sizes=(1e-3, 0.2, 0.7)), st.integers(0, 1), betas)
def test_theorem_4_1_holds_under_its_hypotheses(run, t, beta):
    models, x = run
    layers = len(models[0].children) // 2 + 1
    assume(lambda_bar(models) ** (layers - 1) <= 2**layers)
    bound = theorem_4_1(models, x, t, 3, beta=beta)
    assert bound.hypotheses_hold and bound.holds


def test_theorem_4_1_fails_even_up_to_a_constant():
    for n in (6, 20):
        bound = theorem_4_1(doubling_chains(n), ONE, 0, n)
        assert (bound.measured, bound.value) == pytest.approx((4**n - 1, 8 * n * 2**n))
        assert bound.failed == ("λ̄^(L-1) ≤ 2^L",) and not bound.holds


def test_width_and_sparsity_enter_as_printed():
    models = identity_then_one_row_scaled(Chosen(4, [0, 1], [1, 2]), 1, 3)
    # L = 2, λ̄ = 3, χ = 2, |A| = 1 and 2, γ = 5, W = 4, α = 1/2, β = 1/4.
    bound = theorem_4_1(models, np.ones((1, 4)), 0, 1, gamma=5, beta=0.25)
    assert bound.value == pytest.approx(2 * 4 * 3 * 2 * 2 * 5 * 4**-0.25 * 0.5**0.25)
    assert constants(models, beta=0.25).gamma == pytest.approx(2 * 2**0.25)
    assert theorem_4_1(models, np.ones((1, 4)), 0, 1, gamma=1).failed == (
        "no masks",
        "Assumption 4.3",
    )


@settings(max_examples=60)
@given(runs(tasks=4), st.integers(0, 2))
def test_the_repaired_theorem_holds_with_masks_and_any_growth(run, t):
    bound = compounded_bound(*run, t, 3)
    assert bound.hypotheses_hold and bound.holds


def test_the_doubling_chain_attains_the_repaired_theorem():
    bound = compounded_bound(doubling_chains(6), ONE, 0, 6)
    assert (bound.value, bound.measured) == pytest.approx((4095, 4095))


@given(runs(general=True))
@settings(max_examples=5)
def test_the_back_ends_agree(cupy, run):
    def everything(models, x):
        bounds = [bound(models, x, 0, 1) for bound in (theorem_4_1, theorem_4_8, compounded_bound)]
        return [
            *(b.value for b in bounds),
            lemma_4_4(models, 0, "hidden1").value,
            *shared_update(models, 0, "hidden1"),
        ]

    models, x = run
    expected = everything(models, x)
    assert everything([model.to(cupy) for model in models], cupy.asarray(x)) == pytest.approx(
        expected
    )


def test_the_product_of_initial_norms_grows_with_width_faster_than_the_bound_falls():
    def bound(width):
        old = mlp(784, width)
        return theorem_4_1([old, old], np.ones((1, 784)), 0, 1, gamma=1, beta=0.12).value

    assert bound(8192) > 1.2 * bound(128)


@pytest.mark.parametrize(("t", "later"), [(1, 0), (0, 2), (-1, 1)])
def test_tasks_that_do_not_exist(t, later):
    with pytest.raises(InputError, match="task"):
        theorem_4_1(doubling_chains(1), ONE, t, later)


def test_moving_an_old_tasks_own_head_is_outside_the_assumption():
    models = [Model([Linear(ONE), ReLU(), PerTask([Linear(w * ONE), Linear(ONE)])]) for w in (1, 2)]
    for bound in (
        theorem_4_1(models, ONE, 0, 1),
        theorem_4_8(models, ONE, 0, 1),
        lemma_4_4(models, 0, "2.task0"),
    ):
        assert not bound.holds and bound.failed == ("a task moves only its own layers",)
