"""The path that a stage's state takes from time 0 to T (appendix C of LipGrow).

A stage has N blocks, z_{n+1} = z_n + h f_n(z_n), at the times t_n = n h, where h = T / N. As N is
the depth here, a batch has B examples. |·| is the Euclidean length of one example's whole state.
"""

import math
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from minicl.backend import Array, to_host
from minicl.errors import require, require_choice, require_type
from minicl.nn import Layer, Model, Sequential, Stage

AnyLayer = TypeVar("AnyLayer", bound=Layer)


@dataclass(frozen=True)
class Trajectory:
    fs: list[Layer]
    T: float
    states: list[Array]  # z_0 ... z_N, each (B, ...)
    velocities: list[Array]  # f_n(z_n), for n from 0 to N - 1

    @property
    def N(self) -> int:
        return len(self.fs)

    @property
    def h(self) -> float:
        return self.T / self.N

    def step(self, t: float) -> Array:
        """Equation 8: z(t) = z_0 + h Σ f_n(z_n) [t > t_n]. It jumps just after each t_n."""
        return self.states[math.ceil(round(self._steps(t), 9))]  # 3 · 0.1 / 0.1 is above 3

    def linear(self, t: float) -> Array:
        """z(t) = z_n + (t - t_n) f_n(z_n): the same z_n, joined by straight lines."""
        n = min(int(self._steps(t)), self.N - 1)
        return self.states[n] + (t - n * self.h) * self.velocities[n]

    def _steps(self, t: float) -> float:
        require(0 <= t <= self.T * (1 + 1e-14), f"t must be from 0 to T = {self.T:g}, not {t}")
        return t / self.h


def trajectory(stage: Stage, z: Array) -> Trajectory:
    """Follow z through the stage, as in prediction. z is the state *after* any entry block."""
    require_type("a stage", stage, Stage)
    require(z.ndim > 1 and len(z), f"z must be a batch of shape (B, ...), not {z.shape}")
    fs, states, velocities = in_float64(stage).fs, [to_host(z).astype(np.float64)], []
    for f in fs:
        velocities.append(f(states[-1]))
        states.append(states[-1] + stage.h * velocities[-1])
    require(np.isfinite(states[-1]).all(), "the states contain NaN or infinity")
    return Trajectory(fs, stage.T, states, velocities)


def stage_input(network: Sequential, x: Array, name: str = "stage1", task: int = 0) -> Array:
    """The z from which a stage's ODE starts: x, after the layers before it and its entry block."""
    layers = network.subnetwork(task).children if isinstance(network, Model) else network.children
    names = [key for key, layer in layers.items() if isinstance(layer, Stage)]
    require(names, "none of this network's layers is a Stage: use residual_mlp or resnet")
    require_choice("the stage", name, names)
    before = list(layers.values())[: list(layers).index(name)]
    entry = [block for key, block in layers[name].children.items() if key == "entry"]
    return in_float64(Sequential(before + entry))(to_host(x).astype(np.float64))


def in_float64(layer: AnyLayer) -> AnyLayer:
    """A copy on NumPy. In float32, rounding would swamp the small changes that we measure."""
    return layer.copy().to(np).astype(np.float64)


def lengths(z: Array) -> Array:
    """(B, ...) -> (B,)"""
    each: Array = np.linalg.norm(z.reshape(len(z), -1), axis=1)
    return each


def mean_of_largest(batches: list[Array]) -> float:
    """E max |·|: each example's longest vector among the batches, averaged over the examples."""
    return float(np.max([lengths(z) for z in batches], axis=0).mean()) if batches else 0.0
