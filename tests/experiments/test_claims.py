import numpy as np
import pytest
from scipy import optimize, stats

from minicl import Result
from minicl.experiments import Config, Run
from minicl.experiments.engine.intervals import BentLine
from minicl.experiments.papers import width_claims as claims

YES, NO, FEW = "supported", "not supported", "too little data"
WIDTHS = [32, 64, 128, 256, 512, 1024, 2048]
NOISE = [0.02, -0.03, 0.01, 0.03, -0.02, -0.01, 0.02]


def run(lost, LA=90, movement=1.0, **settings):
    """A run whose tasks are all learned to `LA`, and have `lost` so many points by the end."""
    T = len(lost)
    R = np.full((T, T), LA / 100)
    R[-1] -= np.divide(lost, 100)
    result = Result(list("abcde"[:T]), "numpy", [0.1] * T, R.tolist())
    return Run(Config(tasks=T, **settings), result, {}, movement=[{}, {"hidden1": movement}])


def curve(AF, LA=90, **settings):
    """A run at each of the first few widths, with these AFs give or take a little."""
    points = zip(WIDTHS, AF, np.broadcast_to(LA, len(AF)), NOISE, strict=False)
    return [run([2 * (af + e), 0], la, width=w, **settings) for w, af, la, e in points]


def verdicts(claim, runs):
    return [verdict.verdict for verdict in claim(runs)]


@pytest.mark.parametrize(
    ("AF", "expected"),
    [
        ([40, 36, 32, 28, 27.5, 27, 26.5], [YES, YES]),
        ([40, 38, 36, 34, 32, 30, 28], [YES, NO]),  # every doubling helps alike
        ([40, 39.9, 39.8, 39.7, 30, 20, 10], [NO, NO]),
        ([30] * 7, [NO, NO]),
        ([30, 30, 30, 30, 32, 34, 36], [NO, NO]),  # a bend, but width never helped
        ([40, 36, 32, 31, 31], [FEW, FEW]),
    ],
)
def test_diminishing_returns(AF, expected):
    assert verdicts(claims.diminishing_returns, curve(AF)) == expected
    both = curve(AF, optimizer="adam") + curve([1, 2, 3])
    assert verdicts(claims.adam_too, both) == expected


@pytest.mark.parametrize(
    ("deep", "expected"),
    [([33, 34, 33], YES), ([27, 26, 27], NO), ([40, 25, 31], NO), ([40, 40], FEW), ([], FEW)],
)
def test_depth_hurts(deep, expected):
    assert verdicts(claims.depth_hurts, curve([30] * 4) + curve(deep, depth=3)) == [expected]


@pytest.mark.parametrize(
    ("AF", "LA", "expected"),
    [
        ([5, 4, 3], [89.5, 89.6, 89.4], [YES, YES]),
        ([5, 4, 3], [80, 81, 80], [YES, NO]),
        ([31, 29, 30], [70, 88, 91], [NO, NO]),  # noise that hides a cost does not excuse it
        ([5, 4], 90, [FEW, FEW]),
    ],
)
def test_sparsity_helps(AF, LA, expected):
    runs = curve([30] * 3) + curve(AF, LA, alpha=0.1, heads="per-task")
    assert verdicts(claims.sparsity_helps, runs) == expected


def test_the_control_tells_heads_from_masks():
    runs = [
        run
        for alpha in (1.0, 0.1)
        for heads, AF in [("shared", 30), ("per-task", 5)]
        for run in curve([AF] * 3, alpha=alpha, heads=heads)
    ]
    assert [verdict[:3] for verdict in claims.each_alone(runs)] == [
        ("Masks cut forgetting", "mnist, heads shared", NO),
        ("Masks cut forgetting", "mnist, heads per-task", NO),
        ("Per-task heads cut forgetting", "mnist, alpha 1.0", YES),
        ("Per-task heads cut forgetting", "mnist, alpha 0.1", YES),
    ]
    masks_only = curve([30] * 3) + curve([10] * 3, alpha=0.1)
    assert verdicts(claims.each_alone, masks_only) == [YES, FEW, FEW]


@pytest.mark.parametrize(
    ("lost", "expected"),
    [
        ([41, 29, 21, 9, 0], YES),
        ([40, 40, 40, 40, 0], NO),
        ([-40, -30, -20, -10, 0], NO),
        ([0, 0, 0, 0, 0], NO),
        ([20, 10, 0], FEW),
    ],
)
def test_linear_in_tasks(lost, expected):
    straight = run(10 * np.arange(len(lost))[::-1], width=64)
    assert verdicts(claims.linear_in_tasks, [run(lost), straight]) == [expected]


@pytest.mark.parametrize(
    ("beta", "noise", "count", "expected"),
    [
        (0.311, 1, 7, [YES, YES]),
        (0.1, 1, 7, [YES, NO]),
        (0, 1, 7, [NO, NO]),
        (0.311, 20, 3, [NO, FEW]),
        (0.311, 1, 2, [FEW]),
    ],
)
def test_wider_moves_less(beta, noise, count, expected):
    runs = [
        run([0, 0], movement=width**-beta * np.exp(noise * e), width=width)
        for width, e in zip(WIDTHS[:count], NOISE, strict=False)
    ]
    assert verdicts(claims.wider_moves_less, runs) == expected


def test_the_paired_interval_is_scipys():
    shallow, deep = [30, 28, 27, 25], [33, 34, 29, 30]
    low, high = stats.ttest_rel(deep, shallow).confidence_interval()
    (verdict,) = claims.depth_hurts(curve(shallow) + curve(deep, depth=2))
    assert verdict.evidence.endswith(f"{(low + high) / 2:.2f} ± {(high - low) / 2:.2f}")


def test_the_bent_lines_intervals_are_scipys():
    def bent(x, c, left, gap):
        return c + left * (x - 3) + gap * np.maximum(x - 3, 0)

    x, y = np.arange(7.0), [40, 37, 31, 29, 28.5, 26, 26.5]
    fit, covariance = optimize.curve_fit(bent, x, y)
    margins = stats.t.ppf(0.975, 4) * np.sqrt(np.diagonal(covariance))
    line = BentLine(x, y, knee=3)
    assert line.slopes(left=1) == pytest.approx((fit[1], margins[1]), rel=1e-4)
    assert line.slopes(left=-1, right=1) == pytest.approx((fit[2], margins[2]), rel=1e-4)
