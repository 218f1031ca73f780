"""Assumption 4.3: how far one task moves the weights, and how that falls with width."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from minicl.backend import Array, array_module
from minicl.continual import Hook, Result
from minicl.errors import require, require_choice
from minicl.nn import Linear, Model
from minicl.theory.norms import frobenius_norm, ratio, spectral_norm

NORMS: dict[str, Callable[[Array], float]] = {
    "frobenius": frobenius_norm,
    "spectral": lambda A: spectral_norm(A).lower,
}


class Snapshots(Hook):
    """Keeps copies of the model: `initial`, and `models[t]` from just after task t."""

    def __init__(self) -> None:
        self.initial: Model | None = None
        self.models: list[Model] = []

    def before_task(self, model: Model, task: int) -> None:
        if task == 0:
            self.initial, self.models = model.copy(), []

    def after_task(self, model: Model, result: Result) -> None:
        self.models.append(model.copy())


def weights(model: Model, task: int) -> dict[str, Array]:
    """The whole weight matrix of each Linear layer on `task`'s path."""
    layers = model.task_layers(task)
    return {name: layer.params["W"] for name, layer in layers.items() if isinstance(layer, Linear)}


def on_rows(A: Array, model: Model, name: str, task: int) -> Array:
    """The paper's A[S]: the rows of A that `task` uses in the layer `name`, with all columns."""
    rows = model.active_rows(task).get(name)
    return A if rows is None else A[array_module(A).asarray(rows)]


def relative_movement(
    before: Model, after: Model, task: int, top: str = "frobenius", bottom: str = "spectral"
) -> dict[str, float]:
    """g = |V[S]|_F / |A[S]| for each layer, where learning `task`, on its rows S, added V to A.

    The defaults are the paper's norms. `top` and `bottom` choose others. Where a spectral norm is
    too large to compute exactly, it is estimated from below.
    """
    require_choice("top", top, NORMS)
    require_choice("bottom", bottom, NORMS)
    movement = {}
    for (name, A), A_new in zip(
        weights(before, task).items(), weights(after, task).values(), strict=True
    ):
        A, A_new = on_rows(A, before, name, task), on_rows(A_new, before, name, task)
        movement[name] = ratio(NORMS[top](A_new.astype(np.float64) - A), NORMS[bottom](A))
    return movement


@dataclass(frozen=True)
class PowerLaw:
    """g ≈ γ W^-β. This is a line through the points, and so not the upper bound that the
    assumption asks for; `envelope` is the smallest γ that makes it one."""

    gamma: float
    beta: float
    gamma_interval: tuple[float, float]
    beta_interval: tuple[float, float]
    envelope: float


def fit_power_law(
    widths: Sequence[float], movements: Sequence[float], confidence: float = 0.95
) -> PowerLaw:
    """Least squares on log g = log γ - β log W, with Student's t intervals.

    With masks, give the numbers of active rows as the widths.
    """
    from scipy import stats

    require(len(widths) == len(movements), "there must be one movement for each width")
    require(len(widths) > 2 and len(set(widths)) > 1, "a fit needs three points and two widths")
    require(
        all(0 < v < math.inf for v in (*widths, *movements)), "a power law needs positive values"
    )
    require(0 < confidence < 1, f"confidence must be between 0 and 1, not {confidence}")
    line = stats.linregress(np.log(widths), np.log(movements))
    t = stats.t.ppf((1 + confidence) / 2, len(widths) - 2)
    gamma, beta = math.exp(line.intercept), float(-line.slope)
    factor, margin = math.exp(t * line.intercept_stderr), float(t * line.stderr)
    envelope = max(g * width**beta for width, g in zip(widths, movements, strict=True))
    return PowerLaw(
        gamma, beta, (gamma / factor, gamma * factor), (beta - margin, beta + margin), envelope
    )
