"""Optimisers: rules that turn a gradient into a change of its parameter, made in place."""

import math
from collections.abc import Mapping
from typing import Any

from minicl.backend import Array, array_module
from minicl.errors import require, require_positive
from minicl.nn.layers import Grads
from minicl.nn.printing import describe_optimizer


class Optimizer:
    """A rule that moves parameters along their gradients. Subclass this and write `update`.

    `lr` is the learning rate. `weight_decay` adds that multiple of a parameter to its gradient.
    """

    def __init__(self, lr: float, weight_decay: float = 0.0) -> None:
        require_positive("the learning rate", lr)
        require(0 <= weight_decay < math.inf, f"weight decay must be 0 or more, not {weight_decay}")
        self.lr = float(lr)
        self.weight_decay = float(weight_decay)
        self.state: dict[str, dict[str, Any]] = {}  # what `update` remembers, per parameter

    def step(self, params: Mapping[str, Array], grads: Grads) -> None:
        """Update each of the `params` that has a gradient in `grads`. The others do not change."""
        for name, grad in grads.items():
            if self.weight_decay:  # the gradient of a penalty (λ / 2) |p|²
                grad = grad + self.weight_decay * params[name]
            self.update(params[name], grad, self.state.setdefault(name, {}))

    def update(self, param: Array, grad: Array, state: dict[str, Any]) -> None:
        """Change `param` in place, given its `grad`. Keep what you need later in its `state`."""
        raise NotImplementedError

    def reset(self) -> None:
        """Forget all state, such as momentum."""
        self.state.clear()

    def __repr__(self) -> str:
        return describe_optimizer(self)


class SGD(Optimizer):
    """Stochastic gradient descent: each parameter p takes a step of `lr` against its gradient g.

    v ← momentum · v + g      without `momentum`, v is simply g
    p ← p - lr · v
    """

    def __init__(self, lr: float = 0.01, momentum: float = 0.0, weight_decay: float = 0.0) -> None:
        super().__init__(lr, weight_decay)
        require(0 <= momentum < 1, f"momentum must be at least 0 and below 1, not {momentum}")
        self.momentum = float(momentum)

    def update(self, param: Array, grad: Array, state: dict[str, Any]) -> None:
        if self.momentum:
            grad = state["v"] = self.momentum * state.get("v", 0) + grad
        param -= self.lr * grad


class Adam(Optimizer):
    """Adam (Kingma and Ba, 2015) takes steps of about `lr`, however large the gradient g is.

    `betas` is (β₁, β₂), and `eps` is ε, which prevents a division by 0.

    m ← β₁ m + (1 - β₁) g      a running mean of g
    v ← β₂ v + (1 - β₂) g²     and of g²
    p ← p - lr · m̂ / (√v̂ + ε)  where m̂ = m / (1 - β₁ᵗ) and v̂ = v / (1 - β₂ᵗ)
    """

    def __init__(
        self,
        lr: float = 0.001,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(lr, weight_decay)
        require(all(0 <= b < 1 for b in betas), f"betas must be in [0, 1), not {betas}")
        require_positive("eps", eps)
        self.betas = (float(betas[0]), float(betas[1]))
        self.eps = float(eps)

    def update(self, param: Array, grad: Array, state: dict[str, Any]) -> None:
        beta1, beta2 = self.betas
        t = state["t"] = state.get("t", 0) + 1
        m = state["m"] = beta1 * state.get("m", 0) + (1 - beta1) * grad
        v = state["v"] = beta2 * state.get("v", 0) + (1 - beta2) * grad * grad
        m_hat = m / (1 - beta1**t)  # m and v start at 0, which makes them too small at first
        v_hat = v / (1 - beta2**t)
        param -= self.lr * m_hat / (array_module(param).sqrt(v_hat) + self.eps)
