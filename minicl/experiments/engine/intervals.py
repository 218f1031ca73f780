"""Estimates with 95% confidence intervals, from Student's t."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

ROUNDING = 1e-9  # an effect this small is no effect, even if the data have no noise at all


class Estimate(NamedTuple):
    """A value and its 95% interval, which is value ± margin."""

    value: float
    margin: float  # half the width of the interval

    @classmethod
    def of(cls, value: float, standard_error: float, degrees_of_freedom: int) -> Estimate:
        from scipy import stats

        return cls(float(value), float(stats.t.ppf(0.975, degrees_of_freedom) * standard_error))

    @property
    def positive(self) -> bool:
        """Whether the whole interval lies above zero."""
        return self.value - self.margin > ROUNDING

    def __str__(self) -> str:
        return f"{self.value:.2f} ± {self.margin:.2f}"


def mean_of(values: Sequence[float]) -> Estimate:
    """Estimate the mean of two or more `values`. Its standard error is SD / √n."""
    n = len(values)
    return Estimate.of(float(np.mean(values)), np.std(values, ddof=1) / np.sqrt(n), n - 1)


def slope_of(x: Sequence[float], y: Sequence[float]) -> Estimate:
    """Estimate the slope of a straight line through three or more points, by least squares."""
    from scipy import stats

    fit = stats.linregress(x, y)
    return Estimate.of(fit.slope, fit.stderr, len(x) - 2)


class BentLine:
    """Least squares for two straight pieces that meet at x = knee:

    y = c + left * min(x - knee, 0) + right * max(x - knee, 0)
    """

    def __init__(self, x: Sequence[float], y: Sequence[float], knee: float) -> None:
        offset = np.subtract(x, knee)
        design = np.column_stack([np.ones(len(x)), np.minimum(offset, 0), np.maximum(offset, 0)])
        self._fit = np.linalg.lstsq(design, y)[0]
        self._freedom = len(x) - 3
        noise = np.sum((y - design @ self._fit) ** 2) / self._freedom
        self._covariance = noise * np.linalg.inv(design.T @ design)

    def slopes(self, left: float = 0, right: float = 0) -> Estimate:
        """A weighted sum of the two slopes."""
        weights = np.array([0, left, right])
        variance = weights @ self._covariance @ weights
        return Estimate.of(weights @ self._fit, np.sqrt(variance), self._freedom)
