import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from minicl.nn import Stage, dense_branch
from minicl.theory import (
    ODE,
    appendix_a,
    depth_certificate,
    general_depth_bound,
    theorem_2,
    theorem_3,
)
from tests.theory.stages import at, grown, line

IDENTITY = Stage([line(1)])
CONSTANTS = Stage([line(0, 0), line(0, 1)])


def nearest(N, deep):
    """The paper's pairing for the general case."""
    return [math.floor(j * N / deep + 1 / 2) for j in range(deep)]


@given(st.integers(1, 20), st.integers(0, 40))
def test_the_printed_pairing_runs_out_of_blocks_from_twice_the_depth(N, more):
    assert nearest(2, 4) == [0, 1, 1, 2]
    assert (max(nearest(N, N + more)) >= N) == (more >= N)


@pytest.mark.parametrize(
    ("lineage", "change"),
    [([min(n, 1) for n in nearest(2, 4)], 1 / 4), (nearest(2, 3), 1 / 6), ([0, 0, 1], 1 / 6)],
)
def test_no_multiple_of_equation_22_covers_one_partner_a_block(lineage, change):
    """Each g_j is its partner, so that pairing has C = 0. L is 0 too, and so is equation 22."""
    deep = Stage([CONSTANTS.fs[n] for n in lineage])
    general, D = (
        general_depth_bound(CONSTANTS, deep, at(0)),
        depth_certificate(CONSTANTS, deep, at(0)),
    )
    assert (general.value, general.measured, D.value) == approx((1, change, change))


def test_theorem_3_fails_between_multiples_and_says_so():
    bound = theorem_3(CONSTANTS, grown(CONSTANTS, 3), at(0))
    assert bound.value == 0 and not bound.holds and not bound.hypotheses_hold


def test_blocks_that_only_touch_in_time_are_not_compared():
    assert general_depth_bound(CONSTANTS, grown(CONSTANTS), at(0)).value == 0


def test_appendix_a_is_false():
    bound = appendix_a(IDENTITY, grown(IDENTITY), at(100))
    assert (bound.value, bound.measured) == approx((math.e - 1, 25))
    assert not bound.holds and bound.failed == ("M h / 4 ≤ 1",)


def test_what_appendix_a_needs():
    shallow = Stage([line(1)], T=2)  # M = 2 x and h = 2
    assert appendix_a(shallow, grown(shallow), at(1)).hypotheses_hold
    assert appendix_a(shallow, grown(shallow), at(1.01)).failed
    for deep in (grown(shallow, 3), grown(shallow, 2, "zero")):
        assert appendix_a(shallow, deep, at(0.1)).failed == ("each block cloned once",)


def test_the_change_is_quadratic_in_a_small_block_not_linear():
    for slope in (0.1, 0.01):
        shallow = Stage([line(slope)])
        assert theorem_3(shallow, grown(shallow), at(1)).measured == approx(slope**2 / 4)


def test_appendix_b_zero_insertion_keeps_the_output_but_leaves_the_ode():
    ode, x = ODE(lambda t, z: z, L=1), at(1)
    zero, clone = grown(IDENTITY, method="zero"), grown(IDENTITY)
    ends = [IDENTITY(x), zero(x), Stage([line(1), line(0)])(x), clone(x), ode.solve(1, x)]
    assert np.ravel(ends) == approx([2, 2, 1.5, 2.25, math.e])
    assert depth_certificate(IDENTITY, zero, x).value == 0
    bounds = [theorem_2(stage, ode, x).value for stage in (clone, IDENTITY, zero)]
    assert bounds == approx([1.25 * math.e / 4, math.e / 2, 1.25 * (math.e / 4 + 2)])

    fine = Stage([line(1)] * 64)  # depth does not help: the blocks stay |f| from the field
    assert theorem_2(grown(fine, method="zero"), ode, x).value > 4
    assert theorem_2(grown(fine), ode, x).value < 0.02


def test_appendix_b_a_block_of_nothing_but_zeros_gets_no_weight_gradient():
    f, z = dense_branch(4, np.random.default_rng(0)), np.ones((1, 4))
    for name in ("linear2", "linear1"):
        for p in f.children[name].params.values():
            p[...] = 0
        grads = f.backward(z, f.forward(z)[1])[1]
        assert not grads["linear1.W"].any() and grads["linear2.W"].any() == (name == "linear2")
