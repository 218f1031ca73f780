"""Theorem 2 of LipGrow: how far a stage ends from the solution of an ODE.

Every bound on depth has the same proof. A step stretches the error so far by at most 1 + h L, and
adds some h ε of its own. After N steps that comes to ε G.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from minicl.backend import Array, to_host
from minicl.errors import require, require_count, require_positive
from minicl.nn import Stage
from minicl.theory.bound import Bound
from minicl.theory.trajectory import lengths, mean_of_largest, trajectory


def amplification(L: float, T: float, N: int | None = None) -> float:
    """G = h Σ (1 + h L)ⁿ, for n from 0 to N - 1. With no N, its limit (exp(L T) - 1) / L.

    G rises with N towards that limit, and tends to T as L goes to 0. The sum's closed form,
    ((1 + h L)^N - 1) / L, would then round to 0, so we add the terms up.
    """
    require(L >= 0, f"a Lipschitz constant must be at least 0, not {L}")
    require_positive("the time T", T)
    with np.errstate(over="ignore", invalid="ignore"):  # too large for a float: no bound
        if N is None:
            return T * float(np.expm1(L * T) / (L * T)) if L * T else T
        require_count("N", N)
        return T / N * float(np.sum((1 + T / N * L) ** np.arange(N)))


@dataclass(frozen=True)
class ODE:
    """dz/dt = field(t, z), for NumPy batches z. Its constants are taken on trust."""

    field: Callable[[float, Array], Array]
    L: float  # |field(t, a) - field(t, b)| ≤ L |a - b|
    K: float = 0.0  # |field(s, z) - field(t, z)| ≤ K |s - t|, so 0 if time plays no part
    M: float | None = None  # |z''| ≤ M along the solutions, if you know better than `curvature`
    solution: Callable[[float, Array], Array] | None = None  # (t, z(0)) -> z(t), if it is known

    def __post_init__(self) -> None:
        for name, value in {"L": self.L, "K": self.K, "M": self.M or 0}.items():
            require(value >= 0, f"an ODE's {name} must be at least 0, not {value}")

    def solve(self, t: float, z: Array) -> Array:
        """Where z is after time t: from `solution`, or else from SciPy, to about 10 digits."""
        z = to_host(z).astype(np.float64)
        if self.solution:
            return self.solution(t, z)
        from scipy.integrate import solve_ivp

        def flat_field(s: float, flat: Array) -> Array:
            return self.field(s, flat.reshape(z.shape)).ravel()

        found = solve_ivp(flat_field, (0, t), z.ravel(), "DOP853", rtol=1e-12, atol=1e-13)
        require(found.success, f"SciPy could not solve the ODE: {found.message}")
        end: Array = found.y[:, -1].reshape(z.shape)
        return end

    def curvature(self, T: float, z: Array) -> float:
        """M. The chain rule gives |z''| ≤ K + L |z'|, which therefore grows at a rate of at most
        L: up to time T, |z''| ≤ (K + L |field(0, z)|) exp(L T)."""
        if self.M is not None:
            return self.M
        at_first = self.K + self.L * float(lengths(self.field(0.0, z)).mean())
        return at_first * (1 + self.L * amplification(self.L, T))  # 1 + L G is exp(L T)


def theorem_2(stage: Stage, ode: ODE, z: Array, as_printed: bool = False) -> Bound:
    """E |z*(T) - z_N| ≤ (M h / 2 + C) G, where z* solves the ODE, and L and M are the ODE's.

    M h / 2 is the price of taking straight steps, and C = max |field(t_n, z_n) - f_n(z_n)| that of
    having the wrong blocks. The paper takes C over all z, where it is seldom finite, but the proof
    needs only the states visited. `as_printed` puts G's limit in G's place, as equation 13 does.
    """
    path = trajectory(stage, z)
    z, T, h = path.states[0], path.T, path.h
    wanted = [ode.field(n * h, z_n) for n, z_n in enumerate(path.states[:-1])]
    require(np.shape(wanted[0]) == z.shape, f"the ODE's field must have z's shape, {z.shape}")
    C = mean_of_largest([a - b for a, b in zip(wanted, path.velocities, strict=True)])
    G = amplification(ode.L, T, None if as_printed else path.N)
    error = lengths(ode.solve(T, z) - path.states[-1]).mean()
    return Bound("Theorem 2", (ode.curvature(T, z) * h / 2 + C) * G, error)
