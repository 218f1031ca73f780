"""The width paper's empirical claims, each as a test of the runs at hand.

Most are "supported" when a 95% confidence interval lies wholly on the claim's side, and "not
supported" when there are enough runs to ask but it does not. That is weaker than false.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from minicl.continual import forgetting
from minicl.experiments.engine.declaring import MOST
from minicl.experiments.engine.intervals import BentLine, Estimate, mean_of
from minicl.experiments.engine.record import percents, pool_seeds
from minicl.experiments.engine.settings import differing
from minicl.experiments.runs.config import Config
from minicl.experiments.runs.record import Run
from minicl.theory import PowerLaw, fit_power_law

FITS = {"mnist": (0.013, 0.311), "fashion-mnist": (2.5, 0.12)}  # γ and β, from Figure 1
SUPPORTED, NOT_SUPPORTED, TOO_LITTLE = "supported", "not supported", "too little data"
ROUGHLY_LINEAR = 0.95  # r²
SMALL_COST = 2  # points of learning accuracy
NEEDS_PAIRS = "needs both kinds of run at three widths"


class Verdict(NamedTuple):
    """Whether some runs support a claim, and why."""

    claim: str
    runs: str  # which ones it is about
    verdict: str
    evidence: str


Claim = Callable[[Sequence[Run]], Iterator[Verdict]]


def _verdict(supported: bool) -> str:
    return SUPPORTED if supported else NOT_SUPPORTED


def _families(runs: Sequence[Run], *varying: str) -> Iterator[tuple[str, list[Run]]]:
    """Runs that differ only in seed, width and `varying`, labelled by what sets them apart."""
    same: dict[str, Any] = {name: getattr(Config, name) for name in ("seed", *varying)}
    same["width"] = MOST["units"]  # any would do, so long as every alpha leaves it a row
    groups: dict[Config, list[Run]] = {}
    for run in runs:
        groups.setdefault(replace(run.config, **same), []).append(run)
    for config, group in groups.items():
        names = [name for name in differing(list(groups)) if name != "dataset"]
        yield f"{config.dataset}, {config.describe(names)}" if names else config.dataset, group


def _where(runs: Sequence[Run], **settings: object) -> list[Run]:
    return [run for run in runs if all(getattr(run.config, k) == v for k, v in settings.items())]


def _gap(metric: str, first: Sequence[Run], second: Sequence[Run]) -> Estimate | None:
    """The mean, over the widths that both have, of `metric` in `first` minus that in `second`."""
    a, b = (
        {c.width: float(np.mean(percents(seeds, metric))) for c, seeds in pool_seeds(side).items()}
        for side in (first, second)
    )
    gaps = [a[width] - b[width] for width in a if width in b]
    return mean_of(gaps) if len(gaps) >= 3 else None


def _above_zero(claim: str, label: str, what: str, gap: Estimate | None) -> Verdict:
    if gap is None:
        return Verdict(claim, label, TOO_LITTLE, NEEDS_PAIRS)
    return Verdict(claim, label, _verdict(gap.positive), f"{what} {gap}")


def diminishing_returns(runs: Sequence[Run]) -> Iterator[Verdict]:
    """Fit AF against log₂ width with two straight pieces that meet at the middle width."""
    per_unit = "Diminishing returns: each added unit helps less"
    plateau = "Plateau: each doubling helps less"
    for label, group in _families(runs):
        widths = sorted({run.config.width for run in group})
        if len(widths) < 5 or widths[-1] < 32 * widths[0]:
            for claim in (per_unit, plateau):
                yield Verdict(claim, label, TOO_LITTLE, "needs five widths, spanning 32-fold")
            continue
        knee = widths[(len(widths) - 1) // 2]
        x = [np.log2(run.config.width) for run in group]
        line = BentLine(x, percents(group, "AF"), np.log2(knee))
        early, late = line.slopes(left=-1), line.slopes(right=-1)  # how far AF falls a doubling

        # A fall per doubling, times the doublings in 1,000 added units, is a fall per 1,000 units.
        below = 1000 * np.log2(knee / widths[0]) / (knee - widths[0])
        above = 1000 * np.log2(widths[-1] / knee) / (widths[-1] - knee)
        slowing = line.slopes(left=-below, right=above)
        evidence = f"AF falls {slowing} more per 1,000 units below width {knee:,} than above"
        yield Verdict(per_unit, label, _verdict(early.positive and slowing.positive), evidence)

        slowing = line.slopes(left=-1, right=1)
        evidence = f"AF falls {early} a doubling to width {knee:,}, then {late}; gap {slowing}"
        yield Verdict(plateau, label, _verdict(early.positive and slowing.positive), evidence)


def adam_too(runs: Sequence[Run]) -> Iterator[Verdict]:
    """Width's returns also diminish with Adam."""
    for verdict in diminishing_returns(_where(runs, optimizer="adam")):
        yield verdict._replace(claim=f"With Adam too. {verdict.claim}")


def depth_hurts(runs: Sequence[Run]) -> Iterator[Verdict]:
    """The deepest networks against the shallowest."""
    for label, group in _families(runs, "depth"):
        shallow, deep = (extreme(run.config.depth for run in group) for extreme in (min, max))
        gap = _gap("AF", _where(group, depth=deep), _where(group, depth=shallow))
        what = f"AF at depth {deep} minus AF at depth {shallow} is"
        yield _above_zero(
            "Deeper networks forget more", label, what, gap if deep > shallow else None
        )


def sparsity_helps(runs: Sequence[Run]) -> Iterator[Verdict]:
    """Table 4's own comparison, which changes the masks and the heads at once."""
    for label, group in _families(runs, "alpha", "heads"):
        dense = _where(group, alpha=1, heads="shared")
        sparse = _where(group, alpha=0.1, heads="per-task")
        claim = "Masks with per-task heads cut forgetting"
        yield _above_zero(claim, label, "AF falls by", _gap("AF", dense, sparse))

        # Failing to find a cost would prove nothing: the interval has to rule out a large one.
        claim = f"They cost under {SMALL_COST} points of learning accuracy"
        if cost := _gap("LA", dense, sparse):
            small = cost.value + cost.margin < SMALL_COST
            yield Verdict(claim, label, _verdict(small), f"LA falls by {cost}")
        else:
            yield Verdict(claim, label, TOO_LITTLE, NEEDS_PAIRS)


def each_alone(runs: Sequence[Run]) -> Iterator[Verdict]:
    """The control: masks with the heads held fixed, and heads with the masks held fixed."""
    for label, group in _families(runs, "alpha"):
        gap = _gap("AF", _where(group, alpha=1), _where(group, alpha=0.1))
        yield _above_zero("Masks cut forgetting", label, "AF falls by", gap)
    for label, group in _families(runs, "heads"):
        gap = _gap("AF", _where(group, heads="shared"), _where(group, heads="per-task"))
        yield _above_zero("Per-task heads cut forgetting", label, "AF falls by", gap)


def linear_in_tasks(runs: Sequence[Run]) -> Iterator[Verdict]:
    """A straight line through each width's forgetting, against the number of later tasks."""
    claim = "Forgetting grows roughly linearly with later tasks"
    for label, group in _families(runs):
        if group[0].config.tasks < 4:
            yield Verdict(claim, label, TOO_LITTLE, "needs four tasks")
            continue
        fits = []
        for seeds in pool_seeds(group).values():
            lost = np.mean([forgetting(run.result.accuracy) for run in seeds], axis=0)[::-1]
            r = np.corrcoef(np.arange(len(lost)), lost)[0, 1] if np.ptp(lost) else 0.0
            fits.append(max(r, 0) ** 2)  # a falling line is no support
        evidence = f"r² is {min(fits):.3f} at the worst width; {ROUGHLY_LINEAR} is needed"
        yield Verdict(claim, label, _verdict(min(fits) >= ROUGHLY_LINEAR), evidence)


def movement_fit(runs: Sequence[Run]) -> PowerLaw | None:
    """Of the first hidden layer's movement in the second task, which is the paper's quantity."""
    if len({run.config.width for run in runs}) < 3:
        return None
    return fit_power_law(
        [run.config.width for run in runs], [run.movement[1]["hidden1"] for run in runs]
    )


def wider_moves_less(runs: Sequence[Run]) -> Iterator[Verdict]:
    """The weights' movement falls with width, and as fast as the paper says."""
    claim = "Wider networks move less (beta > 0)"
    for label, group in _families(runs):
        fit = movement_fit(group)
        if fit is None:
            yield Verdict(claim, label, TOO_LITTLE, "needs three widths")
            continue
        low, high = fit.beta_interval
        evidence = f"beta is {fit.beta:.3f} ± {high - fit.beta:.3f}"
        yield Verdict(claim, label, _verdict(low > 0), f"{evidence}; gamma is {fit.gamma:.3g}")
        if group[0].config.dataset in FITS:
            _, beta = FITS[group[0].config.dataset]
            # An interval that holds both 0 and the paper's value is too wide to tell them apart.
            verdict = TOO_LITTLE if low <= 0 and beta <= high else _verdict(low <= beta <= high)
            yield Verdict(f"beta agrees with the paper's {beta}", label, verdict, evidence)
