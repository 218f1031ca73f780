"""The width paper's main line of argument, as printed: Lemmas 4.4 and 4.5, and Theorem 4.1.

`models[t]` is the model just after task t, as `Snapshots` keeps them; tasks count from 0.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from minicl.backend import Array, array_module
from minicl.errors import require, require_choice, require_count
from minicl.nn import Model
from minicl.theory.bound import Bound, unmet
from minicl.theory.comparison import compare
from minicl.theory.movement import on_rows, relative_movement, weights
from minicl.theory.norms import frobenius_norm, ratio, spectral_norm

PAPER_BETA = 0.311  # the paper's fit for Rotated MNIST


@dataclass(frozen=True)
class Constants:
    """What the paper's bounds share, and which of their shared hypotheses hold."""

    gamma: float
    beta: float
    lambda_bar: float
    decay: float  # γ W^-β α^((1 - 2β) / 2)
    hypotheses: dict[str, bool]


def constants(
    models: Sequence[Model], gamma: float | None = None, beta: float = PAPER_BETA
) -> Constants:
    """Without `gamma`, it is the smallest for which Assumption 4.3 holds in this run.

    A head has K rows, not W, but the paper's bounds use W^-β for it as well. So here its
    movement is held to the same limit as that of the hidden layer before it.
    """
    require(len(models) > 1, "the bounds need the models after at least two tasks")
    *hidden, _ = weights(models[0], 0).values()
    require(
        len({len(A) for A in hidden}) == 1, "the paper's bounds need hidden layers of one width"
    )
    width, alpha = len(hidden[0]), models[0].masks.alpha if models[0].masks else 1.0

    needed, others_still = 0.0, True
    for t, (before, after) in enumerate(pairwise(models), 1):
        sizes = [len(on_rows(A, after, name, t)) for name, A in weights(after, t).items()]
        sizes[-1] = sizes[-2]  # the head's limit
        for g, size in zip(relative_movement(before, after, t).values(), sizes, strict=True):
            needed = max(needed, g * size**beta)
        others_still &= _only_own_layers_moved(before, after, t)
    gamma = needed if gamma is None else gamma
    hypotheses = {
        "no masks": alpha == 1,
        "Assumption 4.3": needed <= gamma * (1 + 1e-12),
        "a task moves only its own layers": others_still,
    }
    decay = gamma * width**-beta * alpha ** ((1 - 2 * beta) / 2)
    return Constants(gamma, beta, lambda_bar(models), decay, hypotheses)


def _only_own_layers_moved(before: Model, after: Model, task: int) -> bool:
    """The assumption says nothing of other tasks' heads and input layers, so they must stay put."""
    own, moved = tuple(f"{name}." for name in before.task_layers(task)), after.parameters()
    others = {name: p for name, p in before.parameters().items() if not name.startswith(own)}
    return all(bool((p == moved[name]).all()) for name, p in others.items())


def lambda_bar(models: Sequence[Model]) -> float:
    """λ̄, the largest |A_j[S_i]| / |A_i[S_i]| over layers and tasks i and j. It is at least 1."""
    largest, norms = 1.0, []
    for i, own in enumerate(models):
        if i == 0 or own.needs_task:  # otherwise every task has the same rows, and the same norms
            norms = [
                [spectral_norm(on_rows(A, own, name, i)) for name, A in weights(model, i).items()]
                for model in models
            ]
        for others in norms:
            largest = max(
                largest, *(ratio(a.upper, b.lower) for a, b in zip(others, norms[i], strict=True))
            )
    return largest


class SharedUpdate(NamedTuple):
    """What is true in Lemma 4.4. For the update V made on rows S', and an older task's rows S,
    these three never decrease."""

    felt: float  # |V[S]|
    shared: float  # |V[S ∩ S']|_F
    whole: float  # |V|_F


def shared_update(models: Sequence[Model], t: int, layer: str) -> SharedUpdate:
    """How much of task t + 1's update to `layer` falls on task t's rows."""
    A, A_new = _layer_after_two_tasks(models, t, layer)
    V = A_new - A
    every_row = np.arange(len(V))
    old_rows, new_rows = (models[t].active_rows(i).get(layer, every_row) for i in (t, t + 1))
    shared = V[array_module(V).asarray(np.intersect1d(old_rows, new_rows))]
    felt = spectral_norm(on_rows(V, models[t], layer, t)).lower
    return SharedUpdate(felt, frobenius_norm(shared), frobenius_norm(V))


def lemma_4_4(
    models: Sequence[Model],
    t: int,
    layer: str,
    gamma: float | None = None,
    beta: float = PAPER_BETA,
) -> Bound:
    """|V[S]| / |A[S]| ≤ λ γ W^-β α^((1 - 2β) / 2), with λ = |A'[S]| / |A[S]| and task t's rows S.

    The paper bounds the mean over masks; this is one draw.
    """
    A, A_new = (on_rows(M, models[t], layer, t) for M in _layer_after_two_tasks(models, t, layer))
    s, s_new, known = spectral_norm(A), spectral_norm(A_new), constants(models, gamma, beta)
    failed = unmet(known.hypotheses | {"λ ≥ 1": s_new.upper >= s.lower})
    measured = ratio(spectral_norm(A_new - A).lower, s.lower)
    return Bound("Lemma 4.4", ratio(s_new.upper, s.lower) * known.decay, measured, failed)


def _layer_after_two_tasks(models: Sequence[Model], t: int, layer: str) -> tuple[Array, Array]:
    require_order(models, t, t + 1)
    require_choice("layer", layer, weights(models[t], t))
    return weights(models[t], t)[layer], weights(models[t + 1], t)[layer].astype(np.float64)


def theorem_4_1(
    models: Sequence[Model],
    x: Array,
    t: int,
    later: int,
    gamma: float | None = None,
    beta: float = PAPER_BETA,
) -> Bound:
    """drift ≤ (t' - t) L 2^L λ̄ χ Π(k |A_t|) γ W^-β α^((1 - 2β) / 2), with the O(·) taken as 1.

    Each layer's change is stretched by the new norms of up to L - 1 layers above it, each up to
    λ̄ times the old. Over several tasks, the later updates are also relative to norms up to λ̄
    times the first. The formula has room for 2^L λ̄, which gives the last hypothesis.
    """
    require_order(models, t, later)
    c, known = compare(models[t], models[later], x, t), constants(models, gamma, beta)
    L, whole = len(c.layers), weights(models[t], t).values()
    stretch = math.prod(
        layer.k * spectral_norm(A).upper for layer, A in zip(c.layers, whole, strict=True)
    )
    value = (later - t) * L * 2**L * known.lambda_bar * c.chi * stretch * known.decay
    spare = 2 if later == t + 1 else 1
    steady = {f"λ̄^(L-{spare}) ≤ 2^L": (L - spare) * math.log2(known.lambda_bar) <= L}
    return Bound(
        "Theorem 4.1", value, c.drift.max(), unmet(c.homogeneous | known.hypotheses | steady)
    )


def lemma_4_5(
    models: Sequence[Model], x: Array, t: int, gamma: float | None = None, beta: float = PAPER_BETA
) -> Bound:
    """Theorem 4.1 for one task and the next."""
    return replace(theorem_4_1(models, x, t, t + 1, gamma, beta), name="Lemma 4.5")


def compounded_bound(models: Sequence[Model], x: Array, t: int, later: int) -> Bound:
    """Theorem 4.1 repaired: drift ≤ χ Π(k |A_t|) (Π(1 + g) - 1), over layers and later tasks.

    g is each task's measured movement. Updates multiply; the theorem has them add.
    """
    require_order(models, t, later)
    c = compare(models[t], models[later], x, t)
    stretch, growth = 1.0, 0.0  # growth is log Π(1 + g)
    for layer, (name, first) in zip(c.layers, weights(models[t], t).items(), strict=True):
        stretch *= layer.k * spectral_norm(first).upper
        for i in range(t + 1, later + 1):
            A, A_new = (weights(model, t)[name] for model in models[i - 1 : i + 1])
            size = spectral_norm(on_rows(A, models[i], name, i)).lower
            growth += math.log1p(ratio(frobenius_norm(A_new.astype(np.float64) - A), size))
    return Bound(
        "Theorem 4.1, repaired",
        c.chi * stretch * np.expm1(growth),
        c.drift.max(),
        unmet(c.homogeneous),
    )


def require_order(models: Sequence[Model], t: int, later: int) -> None:
    require_count("the earlier task", t, least=0, most=len(models) - 1)
    require_count("the later task", later, least=t, most=len(models) - 1)
