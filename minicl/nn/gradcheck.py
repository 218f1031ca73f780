"""Checking a hand-written backward pass against finite differences."""

from collections.abc import Callable

import numpy as np

from minicl.backend import Array, to_host
from minicl.nn.layers import Layer
from minicl.seeding import random_stream


class GradientError(AssertionError):
    """A backward pass disagrees with its forward pass."""


def numerical_gradient(f: Callable[[], float], array: Array, h: float = 1e-6) -> Array:
    """(f(a + h) - f(a - h)) / 2h for each element a of `array`, which `f` must read."""
    grad = np.zeros(array.shape)
    for index in np.ndindex(array.shape):
        value = array[index]
        array[index] = value + h
        above = f()
        array[index] = value - h
        below = f()
        array[index] = value
        grad[index] = (above - below) / (2 * h)
    return grad


def check_gradients(layer: Layer, x: Array, tolerance: float = 1e-6, seed: int = 0) -> None:
    """Raise `GradientError`, naming the parameter and index, unless `layer.backward` is right.

    The check runs in float64 on a copy of the layer. It takes two forward passes per parameter,
    so keep the layer small, and keep `x` away from kinks such as ReLU's at 0.
    """
    layer = layer.copy().to(np).astype(np.float64)
    x = to_host(x).astype(np.float64)
    x_before = x.copy()
    y, cache = layer.forward(x)

    # For the loss Σ y · dy, the gradient at y is dy. A random dy is used because with dy = 1,
    # a backward pass that ignored its argument would pass.
    dy = random_stream(seed, "gradient check").standard_normal(y.shape)
    dy_before = dy.copy()
    dx, grads = layer.backward(dy, cache)
    if not (np.array_equal(x, x_before) and np.array_equal(dy, dy_before)):
        raise GradientError("the layer modified x or dy in place, but its caller still needs them")

    def loss() -> float:
        return float(np.sum(layer.forward(x)[0] * dy))

    params = layer.parameters()
    if grads.keys() != params.keys():
        raise GradientError(f"the parameters are {[*params]}, but backward returned {[*grads]}")
    shortcut = layer.param_grads(dy, cache)  # which training calls instead, on a first layer
    for name, param in params.items():
        expected = numerical_gradient(loss, param)
        _compare(name, grads[name], expected, tolerance)
        _compare(name, shortcut[name], expected, tolerance, by="param_grads")
    _compare("x", dx, numerical_gradient(loss, x), tolerance)

    layer.forward(-x[::-1])  # as replay or an evaluation might, before the backward pass
    later_dx, later = layer.backward(dy, cache)
    if not (np.allclose(dx, later_dx) and all(np.allclose(grads[k], later[k]) for k in grads)):
        raise GradientError("another forward pass changed the gradient; use the cache, not self")


def _compare(
    name: str, actual: Array, expected: Array, tolerance: float, by: str = "backward"
) -> None:
    if np.shape(actual) != expected.shape:
        raise GradientError(
            f"the gradient of {name} has shape {np.shape(actual)}, but {name} has {expected.shape}"
        )
    error = np.abs(actual - expected) / (1 + np.abs(expected))
    wrong = ~(error <= tolerance)  # written so that NaN counts as wrong
    if wrong.any():
        worst = np.unravel_index(np.argmax(error), error.shape)
        hint = "" if expected.any() else f"; forward ignores {name}. Does it read self.params?"
        raise GradientError(
            f"the gradient of {name}{[int(i) for i in worst]} is {np.asarray(actual)[worst]:.7g} "
            f"by {by}, but {expected[worst]:.7g} by finite differences "
            f"({wrong.sum()} of {wrong.size} elements disagree){hint}"
        )
