"""How much a stage's output changes when it is made deeper: Theorem 3 of LipGrow, and its kin.

The shallow stage has N blocks f_n, states z_n and step h. The deep one has N⁺ blocks g_j and
states y_j. Both start from z and run for time T. The change is E |y_N⁺ - z_N|, over the batch.

    L   bounds the Lipschitz constants of the *shallow* blocks
    M   = max |g_j(y_j)|, the speed of the *deep* ones
    C   = max |g_j(y_j) - f_n(y_j)| over the pairs (n, j) that are compared; 0 for clones
"""

import math

import numpy as np

from minicl.backend import Array
from minicl.errors import require
from minicl.growth import parents
from minicl.nn import Stage
from minicl.theory.bound import Bound, unmet
from minicl.theory.euler import amplification
from minicl.theory.steepness import lipschitz_bound
from minicl.theory.trajectory import Trajectory, lengths, mean_of_largest, trajectory


def theorem_3(shallow: Stage, deep: Stage, z: Array, as_printed: bool = False) -> Bound:
    """change ≤ (C + L M h (r - 1) / 2r) G for N⁺ = r N, with g_j compared to f_⌊j/r⌋.

    The r blocks of a group start 0, 1, ..., r - 1 short steps from where the group did: on average
    within M h (r - 1) / 2r of it. The last one's speed plays no part in that, so M leaves it out.
    `as_printed` keeps it in and takes G's limit, which for r = 2 is equation 22.
    """
    old, new, change = _follow(shallow, deep, z)
    r, lineage = new.N / old.N, parents(old.N, new.N)
    not_last = [new.velocities[j] for j in range(new.N - 1) if lineage[j] == lineage[j + 1]]
    L, M = _steepest(old), mean_of_largest(new.velocities if as_printed else not_last)
    C = _mismatch(old, new, [(n, j) for j, n in enumerate(lineage)])
    G = amplification(L, old.T, None if as_printed else old.N)
    failed = unmet({"a whole number of new blocks for each old one": r.is_integer()})
    return Bound("Theorem 3", (C + L * M * old.h * (r - 1) / (2 * r)) * G, change, failed)


def general_depth_bound(shallow: Stage, deep: Stage, z: Array) -> Bound:
    """change ≤ (C + L M h / 2) G for any N⁺ ≥ N, with C over all pairs whose times overlap.

    The paper compares g_j with one nearest f_n. But a g_j that straddles t_n does the work of
    f_{n-1} and of f_n, and has to be close to both. So even cloning can leave C above 0.
    """
    old, new, change = _follow(shallow, deep, z)
    overlapping = [  # g_j runs from j N / N⁺ to (j + 1) N / N⁺, in units of h
        (n, j)
        for j in range(new.N)
        for n in range(j * old.N // new.N, math.ceil((j + 1) * old.N / new.N))
    ]
    L, M, C = _steepest(old), mean_of_largest(new.velocities), _mismatch(old, new, overlapping)
    value = (C + L * M * old.h / 2) * amplification(L, old.T, old.N)
    return Bound("N to N⁺", value, change, unmet({"no fewer blocks than before": new.N >= old.N}))


def depth_certificate(shallow: Stage, deep: Stage, z: Array) -> Bound:
    """change ≤ E e_N for any two depths, where e_0 = 0 and y(t) joins the y_j by straight lines:

        (D)   e_{n+1} = (1 + h L_n) e_n + |y(t_{n+1}) - y(t_n) - h f_n(y(t_n))|

    The last term is by how much one old block, started on the new path, misses that path. The
    theorems bound it by way of C and M; here it is measured.
    """
    old, new, change = _follow(shallow, deep, z)
    h, e = old.h, 0.0  # the recursion is linear, so it can run on the batch's means
    for n, f in enumerate(old.fs):
        start, end = new.linear(n * h), new.linear((n + 1) * h)
        miss = float(lengths(end - start - h * f(start)).mean())
        e = (1 + h * lipschitz_bound(f)) * e + miss
    return Bound("(D)", e, change)


def appendix_a(shallow: Stage, deep: Stage, z: Array) -> Bound:
    """change ≤ exp(L T) - 1, as printed, which is false in general.

    It is equation 22 for clones without the factor M h / 4, and so is blind to the scale of z.
    """
    old, new, change = _follow(shallow, deep, z)
    L, pairs = _steepest(old), [(n, j) for j, n in enumerate(parents(old.N, new.N))]
    hypotheses = {
        "each block cloned once": new.N == 2 * old.N and _mismatch(old, new, pairs) == 0,
        "M h / 4 ≤ 1": mean_of_largest(new.velocities) * old.h / 4 <= 1,
    }
    with np.errstate(over="ignore"):
        return Bound("Appendix A", np.expm1(L * old.T), change, unmet(hypotheses))


def _follow(shallow: Stage, deep: Stage, z: Array) -> tuple[Trajectory, Trajectory, float]:
    """Both paths from z, and the change."""
    old, new = trajectory(shallow, z), trajectory(deep, z)
    require(old.T == new.T, f"both stages must run for the same time T, not {old.T} and {new.T}")
    return old, new, float(lengths(new.states[-1] - old.states[-1]).mean())


def _steepest(old: Trajectory) -> float:
    """L"""
    return max(lipschitz_bound(f) for f in old.fs)


def _mismatch(old: Trajectory, new: Trajectory, pairs: list[tuple[int, int]]) -> float:
    """C"""
    return mean_of_largest([new.velocities[j] - old.fs[n](new.states[j]) for n, j in pairs])
