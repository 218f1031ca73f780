"""Losses. Backprop starts here, so each returns its gradient along with its value.

The value is a 0-d array, not a float: making it a float would force a GPU to stop and report.
"""

from collections.abc import Callable
from typing import TypeAlias

from minicl.backend import Array, array_module
from minicl.errors import InputError
from minicl.nn.activations import sigmoid

Loss: TypeAlias = Callable[[Array, Array], tuple[Array, Array]]  # (logits, y) -> (loss, dlogits)

ABSENT = -1e9  # the logit of a class that takes no part: its probability is exactly 0


def log_softmax(logits: Array) -> Array:
    """Turn each row z of `logits` into log-probabilities: log p, with p = exp(z) / Σ exp(z)."""
    xp = array_module(logits)
    z = logits - logits.max(axis=1, keepdims=True)  # p is unchanged, and exp cannot overflow
    return z - xp.log(xp.exp(z).sum(axis=1, keepdims=True))


def cross_entropy(logits: Array, labels: Array) -> tuple[Array, Array]:
    """The usual loss for classification. Returns (loss, dlogits).

        loss = mean of -log p[label]        dlogits = (p - onehot(label)) / N

    `logits` is (N, K), and `labels` is (N,) with integers from 0 to K - 1.
    """
    xp = array_module(logits)
    n, classes = logits.shape
    if labels.shape != (n,):
        raise InputError(f"labels must have shape ({n},), one per example, not {labels.shape}")
    log_p = log_softmax(logits)
    onehot = labels[:, None] == xp.arange(classes)  # (N, K)
    loss = -log_p[xp.arange(n), labels].sum() / n
    return loss, (xp.exp(log_p) - onehot) / n


def among(logits: Array, classes: Array) -> Array:
    """Let only some classes compete in a softmax. `classes` is (K,), and True for those."""
    return array_module(logits).where(classes, logits, ABSENT)


def loss_among(loss: Loss, classes: Array, logits: Array, labels: Array) -> tuple[Array, Array]:
    """Apply `loss` as if there were only those `classes`. The others get a gradient of 0."""
    value, dlogits = loss(among(logits, classes), labels)
    return value, dlogits * classes


def binary_cross_entropy(logits: Array, targets: Array) -> tuple[Array, Array]:
    """The loss of a yes-or-no answer, for each of the `logits` z. Returns (losses, dlogits).

        loss = -t log p - (1 - t) log(1 - p)        dlogit = p - t        where p = sigmoid(z)

    The `targets` t are from 0 to 1. Nothing is added up here: both results have the logits' shape.
    """
    xp = array_module(logits)
    softplus = xp.maximum(logits, 0) + xp.log(1 + xp.exp(-abs(logits)))  # log(1 + eᶻ), safely
    return softplus - targets * logits, sigmoid(logits) - targets


def mean_squared_error(y: Array, target: Array) -> tuple[Array, Array]:
    """The usual loss for regression, of an output `y` and a `target`. Returns (loss, dy).

    loss = mean of (y - target)²        dy = 2 (y - target) / the number of elements
    """
    if y.shape != target.shape:  # broadcasting (N, 1) against (N,) would pass unnoticed
        raise InputError(f"the target must have the output's shape {y.shape}, not {target.shape}")
    error = y - target
    return (error * error).mean(), 2 * error / error.size
