"""Checking a hand-written backward pass against finite differences."""

from collections.abc import Callable

import numpy as np

from minicl.backend import Array, to_host
from minicl.edits import is_original
from minicl.errors import LayerError
from minicl.nn.checks import check_layers
from minicl.nn.layers import Cache, Layer, Sequential
from minicl.nn.mode import trial
from minicl.nn.residual import Residual
from minicl.seeding import random_stream

STEP = 1e-6  # h, the step of the finite differences
FAINT = 1e-3  # a gradient this small has nearly vanished on its way through the layers


class GradientError(AssertionError):
    """A backward pass disagrees with its forward pass."""


class _Kink(GradientError):
    """The forward pass has a corner at the point that was tried, so it has no gradient there."""


def numerical_gradient(f: Callable[[], float], array: Array, h: float = STEP) -> Array:
    """Estimate the gradient of `f` with respect to `array`, by central differences.

    For each element a, that is (f(a + h) - f(a - h)) / 2h. `f` takes no argument: it must read
    `array`, which is changed in place and then put back.
    """
    grad = np.zeros(array.shape)
    for index in np.ndindex(array.shape):
        grad[index] = (_moved(f, array, index, h) - _moved(f, array, index, -h)) / (2 * h)
    return grad


def check_gradients(layer: Layer, x: Array, tolerance: float = 1e-6, seed: int = 0) -> None:
    """Check `layer.backward` on the batch `x`. Raises `GradientError`, which says what is wrong.

    `tolerance` is the relative error that is allowed, and `seed` decides the dy that is tried.
    The check runs in float64, on a copy of the layer, and with the same dropout in every pass.
    It takes two forward passes for each parameter, so keep the layer small.
    """
    layer, x = layer.copy().to(np).astype(np.float64), to_host(x).astype(np.float64)
    try:
        check_layers(layer, x.copy(), strict=True)
    except LayerError as error:
        raise GradientError(str(error)) from None
    _check_forward(layer, x)
    rng = random_stream(seed, "gradient check")
    try:
        faintest = _check_backward(layer, x, tolerance, rng)
    except _Kink:  # such as ReLU's at 0. A point nearby is as good a test.
        for array in [x, *layer.parameters().values()]:
            array += 0.01 * rng.standard_normal(array.shape)
        faintest = _check_backward(layer, x, tolerance, rng)

    if faintest < FAINT:  # rounding may hide a mistake there, so try each part on its own too
        for name, part, inputs in _parts(layer, x):
            try:
                check_gradients(part, inputs, tolerance, seed)
            except GradientError as error:
                raise GradientError(f"in the layer {name}, {error}") from None


def _check_forward(layer: Layer, x: Array) -> None:
    """Refuse a forward pass on which finite differences cannot work."""
    for _, part, inputs in _parts(layer, x):
        _check_forward(part, inputs)
    who, (y, _), (again, _) = type(layer).__name__, *(_forward(layer, x.copy()) for _ in range(2))
    if y.dtype.kind == "f" and y.dtype != np.float64:
        raise GradientError(
            f"{who}.forward turns float64 into {y.dtype}, which is too coarse for finite "
            "differences; let y keep the precision of x"
        )
    if not np.array_equal(y, again, equal_nan=True):
        raise GradientError(
            f"{who}.forward gives another y each time, so finite differences cannot check it; "
            "draw random numbers with minicl.nn.random_like"
        )


def _check_backward(layer: Layer, x: Array, tolerance: float, rng: np.random.Generator) -> float:
    """Returns the largest element of the faintest gradient."""
    x_before = x.copy()
    y, cache = _forward(layer, x)

    # For the loss Σ y · dy, the gradient at y is dy. A random dy is used because with dy = 1,
    # a backward pass that ignored its argument would pass.
    dy = rng.standard_normal(y.shape)
    dy_before = dy.copy()
    dx, grads = layer.backward(dy, cache)
    if not (np.array_equal(x, x_before) and np.array_equal(dy, dy_before)):
        raise GradientError("the layer modified x or dy in place, but its caller still needs them")

    def loss() -> float:
        return float(np.sum(_forward(layer, x)[0] * dy))

    rounding = 4 * np.finfo(float).eps * np.abs(y * dy).sum() / STEP  # of a finite difference
    shortcut = layer.param_grads(dy, cache)  # which training calls instead, on a first layer
    sizes = []
    for name, array in layer.parameters().items():
        ours = {"backward": grads[name], "param_grads": shortcut[name]}
        sizes.append(_compare(name, ours, loss, array, tolerance, rounding))
    sizes.append(_compare("x", {"backward": dx}, loss, x, tolerance, rounding))

    _forward(layer, -x[::-1])  # as replay or an evaluation might, before the backward pass
    later_dx, later = layer.backward(dy, cache)
    if not (np.allclose(dx, later_dx) and all(np.allclose(grads[k], later[k]) for k in grads)):
        raise GradientError("another forward pass changed the gradient; use the cache, not self")
    return min(sizes)


def _compare(
    name: str,
    ours: dict[str, Array],
    loss: Callable[[], float],
    array: Array,
    tolerance: float,
    rounding: float,
) -> float:
    """Compare each method's gradient of `array` with finite differences. Returns their size."""
    expected = numerical_gradient(loss, array)
    size = float(np.abs(expected).max())
    # The allowance shrinks with the gradient, or a small one could have any value.
    allowed = tolerance * (np.abs(expected) + min(1, 100 * size)) + rounding
    for method, actual in ours.items():
        if np.shape(actual) != array.shape:
            raise GradientError(
                f"the gradient of {name} has shape {np.shape(actual)}, but {name} has {array.shape}"
            )
        error = np.abs(actual - expected)
        wrong = ~(error <= allowed)  # written so that NaN counts as wrong
        if wrong.any():  # a longer step suffers less from rounding, so it gets a say too
            wrong &= ~(np.abs(actual - numerical_gradient(loss, array, 100 * STEP)) <= allowed)
        if wrong.any():
            worst = np.unravel_index(np.argmax(np.where(wrong, error, 0)), error.shape)
            above, below = (_moved(loss, array, worst, h) for h in (STEP, -STEP))
            bend = abs(above - 2 * loss() + below) / STEP  # the slope on one side less the other's
            hint = "" if size else f"; forward ignores {name}. Does it read self.params?"
            raise (_Kink if bend > error[worst] / 10 else GradientError)(
                f"the gradient of {name}{[int(i) for i in worst]} is "
                f"{np.asarray(actual)[worst]:.7g} by {method}, but {expected[worst]:.7g} by finite "
                f"differences ({wrong.sum()} of {wrong.size} elements disagree){hint}"
            )
    return size


def _moved(
    f: Callable[[], float], array: Array, index: tuple[int | np.intp, ...], h: float
) -> float:
    """`f()`, with one element of `array` moved by `h`."""
    value = array[index]
    array[index] = value + h
    moved = f()
    array[index] = value
    return moved


def _forward(layer: Layer, x: Array) -> tuple[Array, Cache]:
    with trial():
        return layer.forward(x)


def _parts(layer: Layer, x: Array) -> list[tuple[str, Layer, Array]]:
    """The layers directly within a chain or a residual block, each with the input that it gets."""
    parts = []
    if isinstance(layer, Sequential | Residual) and is_original(layer, "forward"):
        for name, part in layer.children.items():
            parts.append((name, part, x))
            x = x if isinstance(layer, Residual) else _forward(part, x.copy())[0]
    return parts
