"""The same training steps in minicl, PyTorch and JAX.

Each contender takes a case and data that is already in memory, on the device. It returns a function
that trains on the examples in `order`, gathering each batch itself, and waits until it is done.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from minicl import SGD, Adam, mlp
from minicl.backend import Array
from minicl.continual import reference_epoch
from minicl.continual.loop import EpochRoutine
from minicl.fast import fastest_epoch
from minicl.nn import Sequential

BATCH = 32
RATES = {"sgd": 0.01, "adam": 0.001}
Train = Callable[[Array], object]


@dataclass(frozen=True)
class Case:
    width: int
    depth: int = 1
    optimizer: str = "sgd"
    alpha: float = 1.0

    def network(self) -> Sequential:
        """Under a mask, the peers too get only the active rows, which is their best case."""
        return mlp(784, self.width, self.depth, 10, alpha=self.alpha, exact_masks=True).subnetwork(
            0
        )

    @property
    def flops(self) -> int:
        """Of a step's matrix products: three per layer, but no dx for the first."""
        rows = round(self.alpha * self.width)
        return 2 * BATCH * rows * (2 * 784 + 3 * (self.depth - 1) * rows + 3 * 10)


def in_minicl(epoch: EpochRoutine, case: Case, x: Array, y: Array, xp: ModuleType) -> Train:
    network = case.network().to(xp)
    optimizer = {"sgd": SGD, "adam": Adam}[case.optimizer](RATES[case.optimizer])
    x, y = xp.asarray(x), xp.asarray(y)
    return lambda order: float(epoch(network, optimizer, x, y, xp.asarray(order), BATCH))


def in_pytorch(case: Case, x: Array, y: Array, xp: ModuleType, fused: bool) -> Train:
    import torch

    device = "cpu" if xp is np else "cuda"
    layers: list[torch.nn.Module] = []
    for ours in list(case.network().children.values())[::2]:
        linear = torch.nn.Linear(*ours.params["W"].shape[::-1], device="meta")
        linear.weight, linear.bias = (
            torch.nn.Parameter(torch.from_numpy(p).to(device)) for p in ours.params.values()
        )
        layers += [linear, torch.nn.ReLU(inplace=True)]
    network = torch.nn.Sequential(*layers[:-1])
    kind = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}[case.optimizer]
    optimizer = kind(network.parameters(), RATES[case.optimizer], fused=fused or None)
    inputs, labels = torch.from_numpy(x).to(device), torch.from_numpy(y).to(device)

    def train(order: Array) -> float:
        for batch in torch.from_numpy(order).to(device).split(BATCH):
            optimizer.zero_grad()
            logits = network(inputs.index_select(0, batch))
            loss = torch.nn.functional.cross_entropy(logits, labels.index_select(0, batch))
            loss.backward()
            optimizer.step()
        return loss.item()

    return train


def in_jax(case: Case, x: Array, y: Array, xp: ModuleType) -> Train:
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_default_matmul_precision", "highest")  # float32, like the others
    tree, lr = jax.tree.map, RATES[case.optimizer]
    linears = list(case.network().children.values())[::2]
    params = [
        (jnp.asarray(layer.params["W"].T), jnp.asarray(layer.params["b"])) for layer in linears
    ]
    moments = [tree(jnp.zeros_like, params) for _ in range(2 * (case.optimizer == "adam"))]
    state = (params, moments, jnp.zeros(()))
    inputs, labels = jnp.asarray(x), jnp.asarray(y.astype(np.int32))

    def loss(params: Any, h: Any, labels: Any) -> Any:
        for W, b in params[:-1]:
            h = jax.nn.relu(h @ W + b)
        log_p = jax.nn.log_softmax(h @ params[-1][0] + params[-1][1])
        return -jnp.take_along_axis(log_p, labels[:, None], axis=1).mean()

    @partial(jax.jit, donate_argnums=0)
    def epoch(state: Any, inputs: Any, labels: Any, batches: Any) -> Any:
        def step(state: Any, batch: Any) -> Any:
            params, moments, t = state
            move = jax.grad(loss)(params, inputs[batch], labels[batch])
            if moments:
                m = tree(lambda m, g: 0.9 * m + 0.1 * g, moments[0], move)
                v = tree(lambda v, g: 0.999 * v + 0.001 * g * g, moments[1], move)
                c1, c2, moments = 1 - 0.9 ** (t + 1), 1 - 0.999 ** (t + 1), [m, v]
                move = tree(lambda m, v: m / c1 / (jnp.sqrt(v / c2) + 1e-8), m, v)
            return (tree(lambda p, d: p - lr * d, params, move), moments, t + 1), None

        return jax.lax.scan(step, state, batches)[0]

    def train(order: Array) -> None:
        nonlocal state
        state = jax.block_until_ready(epoch(state, inputs, labels, order.reshape(-1, BATCH)))

    return train


CONTENDERS: dict[str, Callable[[Case, Array, Array, ModuleType], Train]] = {
    "minicl": partial(in_minicl, fastest_epoch),
    "reference": partial(in_minicl, reference_epoch),
    "PyTorch": partial(in_pytorch, fused=False),
    "PyTorch fused": partial(in_pytorch, fused=True),
    "JAX": in_jax,
}
