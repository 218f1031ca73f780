import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.linalg import expm

from minicl import InputError, mlp, residual_mlp, resnet
from minicl.nn import Linear, Sequential, Stage, Tanh
from minicl.theory import ODE, amplification, lipschitz_bound, stage_input, theorem_2, trajectory
from tests.theory.stages import at, line, seeds

GROWTH = ODE(lambda t, z: z, L=1, solution=lambda t, z: math.exp(t) * z)
CLOCK = ODE(lambda t, z: t + 0 * z, L=0, K=1)


@given(st.floats(0, 20), st.floats(0.1, 5), st.integers(1, 20))
def test_the_sum_equals_its_closed_form_and_stays_below_its_limit(L, T, N):
    exact = ((1 + Fraction(T) / N * Fraction(L)) ** N - 1) / Fraction(L) if L else T
    assert amplification(L, T, N) == approx(float(exact), rel=1e-12)
    assert amplification(L, T, N) <= amplification(L, T) * (1 + 1e-12)


@pytest.mark.parametrize("L", [0, 5e-324, 1e-310, 1e-17])
def test_the_sum_tends_to_the_time_and_not_to_zero(L):
    assert (1 + 0.3 / 4 * L) ** 4 - 1 == 0  # the closed form's numerator
    assert [amplification(L, 0.3, 4), amplification(L, 0.3)] == approx([0.3, 0.3], rel=1e-14)


def test_the_printed_sums_have_a_term_too_many():
    to_N = sum(1.25**n for n in range(5)) / 4
    assert amplification(1, 1, 4) == approx(1.25**4 - 1)
    assert to_N > amplification(1, 1) == approx(math.e - 1)  # the paper's next line has ≤


@pytest.mark.parametrize(
    ("ode", "stage", "error"),
    [
        (CLOCK, Stage([line(0, n / 4) for n in range(4)]), 0.125),
        (CLOCK, Stage([line(0, 3 * n - 1) for n in range(2)], T=6), 15),  # both terms at once
        (GROWTH, Stage([line(1, 1)] * 4), 1.44140625),
    ],
)
def test_theorem_2_is_attained(xp, ode, stage, error):
    bound = theorem_2(stage.copy().to(xp), ode, xp.asarray(at(0)))
    assert (bound.value, bound.measured) == approx((error, error))


def test_theorem_2_by_hand():
    """h = 1, G = 1 + 3, C = 1 and M = (5 + 2 · 6) exp(4), where 6 is the mean of |field(0, z)|."""
    stage, ode = Stage([line(2, 1), line(2, 5)], T=2), ODE(lambda t, z: 2 * z + 5 * t, L=2, K=5)
    local = 17 * math.exp(4) / 2 + 1
    assert theorem_2(stage, ode, at(2, -4)).value == approx(local * 4)
    assert theorem_2(stage, ode, at(3), as_printed=True).value == approx(local * math.expm1(4) / 2)
    assert theorem_2(stage, ODE(ode.field, L=2, M=10), at(3)).value == approx((5 + 1) * 4)


@given(seeds, st.integers(1, 12), st.sampled_from([0, 0.01, 1]), st.sampled_from([0.1, 1, 3]))
def test_theorem_2_holds_for_linear_odes(seed, N, noise, T):
    rng = np.random.default_rng(seed)
    A, z = rng.standard_normal((3, 3)), rng.standard_normal((2, 3))
    ode = ODE(lambda t, z: z @ A.T, np.linalg.norm(A, 2), solution=lambda t, z: z @ expm(t * A).T)
    stage = Stage([Linear(A + noise * rng.standard_normal((3, 3))) for _ in range(N)], T)
    assert theorem_2(stage, ode, z).holds


def driven(rng, N):
    """The field f(z) + b sin t, for a random network f, and the stage that samples it."""
    first, last = (Linear.random(3, 3, rng, bias=False).astype(float) for _ in range(2))
    f, b = Sequential([first, Tanh(), last]), rng.standard_normal(3)
    ode = ODE(lambda t, z: f(z) + b * math.sin(t), lipschitz_bound(f), K=np.linalg.norm(b))
    lasts = [Linear(last.params["W"], b * math.sin(2 * n / N)) for n in range(N)]
    return ode, Stage([Sequential([first, Tanh(), layer]) for layer in lasts], T=2)


@settings(max_examples=15)
@given(seeds, st.integers(1, 30))
def test_theorem_2_holds_for_odes_that_scipy_solves(seed, N):
    rng = np.random.default_rng(seed)
    ode, stage = driven(rng, N)
    assert theorem_2(stage, ode, rng.standard_normal((2, 3))).holds


def test_scipy_finds_a_known_solution():
    assert ODE(GROWTH.field, L=1).solve(2, at(1, -3)) == approx(at(1, -3) * math.e**2, rel=1e-10)


def test_the_step_function_is_equation_8_and_the_lines_join_the_states():
    path = trajectory(Stage([line(1)] * 2, T=4), at(1))  # 1, 3, 9
    times = [0, 1e-6, 1, 2, 2.5, 4]
    assert [path.step(t).item() for t in times] == [1, 3, 3, 3, 9, 9]
    assert [path.linear(t).item() for t in times] == approx([1, 1 + 1e-6, 2, 3, 4.5, 9])


@given(st.floats(0.01, 10), st.integers(1, 40))
def test_both_forms_pass_through_the_states_despite_rounding(T, N):
    path = trajectory(Stage([line(1)] * N, T), at(1))
    for n, z_n in enumerate(path.states):
        assert path.step(n * path.h) == z_n and path.linear(n * path.h) == approx(z_n)


@pytest.mark.parametrize("form", ["step", "linear"])
def test_the_trajectory_converges_at_first_order(form):
    """Each N is a multiple of 16, and the times lie just after the t_n, where steps are worst."""
    z, times, errors = np.ones((1, 3)), np.arange(1, 16, 2) / 8 + 1e-6, []
    ode = driven(np.random.default_rng(0), 1)[0]
    exact = [ode.solve(t, z) for t in times]
    for N in (32, 64, 128):
        path = getattr(trajectory(driven(np.random.default_rng(0), N)[1], z), form)
        errors.append(np.abs(np.array([path(t) for t in times]) - exact).max())
    assert np.divide(errors[:-1], errors[1:]) == approx([2, 2], rel=0.03)


def test_a_stages_input_leads_to_the_models_output():
    x = np.random.default_rng(0).standard_normal((3, 16))
    for model, name, task in [
        (resnet((4, 4, 1), depth=10, widths=(2, 3)), "stage2", 0),
        (residual_mlp([16, 16], 4, batch_norm=True), "stage1", 1),
    ]:
        layers = model.astype(float).subnetwork(task).children
        end = trajectory(layers[name], stage_input(model, x, name, task)).states[-1]
        rest = Sequential(list(layers.values())[list(layers).index(name) + 1 :])
        assert rest(end) == approx(model(x, task))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: trajectory(residual_mlp(1, 1), at(1)), "instance of Stage"),
        (lambda: trajectory(Stage([line(1)]), np.ones(1)), "batch"),
        (lambda: trajectory(Stage([line(1)]), at(np.nan)), "NaN"),
        (lambda: trajectory(Stage([line(1)]), at(1)).step(1.1), "from 0 to T"),
        (lambda: trajectory(Stage([line(1)]), at(1)).linear(-0.1), "from 0 to T"),
        (lambda: stage_input(mlp(1, 1), at(1)), "residual_mlp"),
        (lambda: stage_input(residual_mlp(1, 1), at(1), "head"), "one of stage1"),
        (lambda: theorem_2(Stage([line(1)]), ODE(lambda t, z: t, 0), at(1)), "z's shape"),
        (lambda: ODE(GROWTH.field, L=1, K=-1), "K must be at least 0"),
        (lambda: amplification(-1, 1, 1), "at least 0"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()
