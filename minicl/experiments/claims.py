"""The width paper's empirical claims, each as a test of the runs at hand.

A claim is "supported" when a 95% confidence interval lies wholly on its side of zero, and "not
supported" when there are enough runs to ask but the interval does not. That is weaker than false.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from minicl.continual import forgetting
from minicl.experiments.config import Config, differing
from minicl.experiments.paper import FITS
from minicl.experiments.record import Run
from minicl.experiments.tables import percents, pool_seeds
from minicl.theory import PowerLaw, fit_power_law

SUPPORTED, NOT_SUPPORTED, TOO_LITTLE = "supported", "not supported", "too little data"
ROUGHLY_LINEAR = 0.95  # r²


class Verdict(NamedTuple):
    claim: str
    runs: str  # which ones it is about
    verdict: str
    evidence: str


class Estimate(NamedTuple):
    value: float
    margin: float  # of the 95% interval

    @classmethod
    def of(cls, value: float, standard_error: float, degrees_of_freedom: int) -> "Estimate":
        from scipy import stats

        return cls(float(value), float(stats.t.ppf(0.975, degrees_of_freedom) * standard_error))

    @property
    def positive(self) -> bool:
        return self.value - self.margin > 1e-9

    def __str__(self) -> str:
        return f"{self.value:.2f} ± {self.margin:.2f}"


Claim = Callable[[Sequence[Run]], Iterator[Verdict]]


def _verdict(supported: bool) -> str:
    return SUPPORTED if supported else NOT_SUPPORTED


def _families(runs: Sequence[Run], *varying: str) -> Iterator[tuple[str, list[Run]]]:
    """Runs that differ only in seed, width and `varying`, labelled by what sets them apart."""
    fixed: dict[str, Any] = {"seed": 0, "width": 2**20} | {
        name: getattr(Config, name) for name in varying
    }
    groups: dict[Config, list[Run]] = {}
    for run in runs:
        groups.setdefault(replace(run.config, **fixed), []).append(run)
    names = [name for name in differing(list(groups)) if name != "dataset"] if groups else []
    for config, group in groups.items():
        yield (
            ", ".join([config.dataset, *(f"{name} {getattr(config, name)}" for name in names)]),
            group,
        )


def diminishing_returns(runs: Sequence[Run]) -> Iterator[Verdict]:
    """Fit AF against log₂ width with two straight pieces that meet at the middle width."""
    per_unit, plateau = (
        "Diminishing returns: each added unit helps less",
        "Plateau: each doubling helps less",
    )
    for label, group in _families(runs):
        x = np.log2([run.config.width for run in group])
        if len(set(x)) < 5 or np.ptp(x) < 5:
            for claim in (per_unit, plateau):
                yield Verdict(claim, label, TOO_LITTLE, "needs five widths, over five doublings")
            continue
        knee = float(np.unique(x)[(len(set(x)) - 1) // 2])
        design = np.column_stack(
            [np.ones(len(x)), np.minimum(x - knee, 0), np.maximum(x - knee, 0)]
        )
        AF = np.array(percents(group, "AF"))
        fit = np.linalg.lstsq(design, AF)[0]
        covariance = (
            np.sum((AF - design @ fit) ** 2) / (len(x) - 3) * np.linalg.inv(design.T @ design)
        )

        # Doublings per added unit, below and above the knee, turn the slopes into gains per unit.
        below, above = (
            (knee - x.min()) / (2**knee - 2 ** x.min()),
            (x.max() - knee) / (2 ** x.max() - 2**knee),
        )
        contrasts = np.array([[0, -1, 0], [0, 0, -1], [0, -1, 1], [0, -1, above / below]])
        early, late, slowing, slowing_per_unit = (
            Estimate.of(c @ fit, np.sqrt(c @ covariance @ c), len(x) - 3) for c in contrasts
        )
        evidence = f"AF falls {early} a doubling up to width {2**knee:,.0f}, then {late}"
        yield Verdict(
            per_unit, label, _verdict(early.positive and slowing_per_unit.positive), evidence
        )
        yield Verdict(
            plateau,
            label,
            _verdict(early.positive and slowing.positive),
            f"that fall slows by {slowing}",
        )


def adam_too(runs: Sequence[Run]) -> Iterator[Verdict]:
    for verdict in diminishing_returns([run for run in runs if run.config.optimizer == "adam"]):
        yield verdict._replace(claim=f"Under Adam too. {verdict.claim}")


def _paired(
    claim: str, label: str, more: Sequence[Run], less: Sequence[Run], metric: str, what: str
) -> Verdict:
    """Whether `metric` is higher in `more` than in `less`, comparing them width by width."""
    a, b = (
        {c.width: np.mean(percents(g, metric)) for c, g in pool_seeds(side).items()}
        for side in (more, less)
    )
    gaps = [a[width] - b[width] for width in a if width in b]
    if len(gaps) < 3:
        return Verdict(claim, label, TOO_LITTLE, "needs both kinds of run at three widths")
    gap = Estimate.of(
        float(np.mean(gaps)), np.std(gaps, ddof=1) / np.sqrt(len(gaps)), len(gaps) - 1
    )
    return Verdict(
        claim, label, _verdict(gap.positive), f"{metric} {what}: {gap}, over {len(gaps)} widths"
    )


def _where(runs: Sequence[Run], name: str, value: object) -> list[Run]:
    return [run for run in runs if getattr(run.config, name) == value]


def depth_hurts(runs: Sequence[Run]) -> Iterator[Verdict]:
    for label, group in _families(runs, "depth"):
        depths = sorted({run.config.depth for run in group})
        deep = _where(group, "depth", depths[-1]) if len(depths) > 1 else []
        what = f"at depth {depths[-1]} less that at depth {depths[0]}"
        yield _paired(
            "Deeper networks forget more",
            label,
            deep,
            _where(group, "depth", depths[0]),
            "AF",
            what,
        )


def sparsity_helps(runs: Sequence[Run]) -> Iterator[Verdict]:
    """Table 4's own comparison, which changes the masks and the heads at once."""
    for label, group in _families(runs, "alpha", "heads"):
        dense = _where(_where(group, "alpha", 1), "heads", "shared")
        sparse = _where(_where(group, "alpha", 0.1), "heads", "per-task")
        yield _paired(
            "Masks with per-task heads cut forgetting",
            label,
            dense,
            sparse,
            "AF",
            "without less with",
        )
        cost = _paired(
            "They cost no learning accuracy", label, dense, sparse, "LA", "without less with"
        )
        # This claim is that there is no gap, so it stands unless one is found.
        yield cost._replace(
            verdict={SUPPORTED: NOT_SUPPORTED, NOT_SUPPORTED: SUPPORTED}.get(
                cost.verdict, TOO_LITTLE
            )
        )


def each_alone(runs: Sequence[Run]) -> Iterator[Verdict]:
    """The control: masks with the heads held fixed, and heads with the masks held fixed."""
    for claim, name, off, on in [
        ("Masks cut forgetting", "alpha", 1, 0.1),
        ("Per-task heads cut forgetting", "heads", "shared", "per-task"),
    ]:
        for label, group in _families(runs, name):
            yield _paired(
                claim,
                label,
                _where(group, name, off),
                _where(group, name, on),
                "AF",
                "without less with",
            )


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
        evidence = f"r² {min(fits):.3f} to {max(fits):.3f} by width; {ROUGHLY_LINEAR} is asked"
        yield Verdict(claim, label, _verdict(min(fits) >= ROUGHLY_LINEAR), evidence)


def movement_fit(runs: Sequence[Run]) -> PowerLaw | None:
    """Of the first hidden layer's movement in the second task, which is the paper's quantity."""
    if len({run.config.width for run in runs}) < 3:
        return None
    return fit_power_law(
        [run.config.width for run in runs], [run.movement[1]["hidden1"] for run in runs]
    )


def wider_moves_less(runs: Sequence[Run]) -> Iterator[Verdict]:
    for label, group in _families(runs):
        fit, claim = movement_fit(group), "Wider networks move less (beta > 0)"
        if fit is None:
            yield Verdict(claim, label, TOO_LITTLE, "needs three widths")
            continue
        low, high = fit.beta_interval
        evidence = f"beta {fit.beta:.3f}, from {low:.3f} to {high:.3f}; gamma {fit.gamma:.3g}"
        yield Verdict(claim, label, _verdict(low > 0), evidence)
        if paper := FITS.get(group[0].config.dataset):
            yield Verdict(
                f"beta is the paper's {paper[1]}",
                label,
                _verdict(low <= paper[1] <= high),
                evidence,
            )
