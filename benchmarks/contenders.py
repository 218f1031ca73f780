"""The same network in minicl, PyTorch and JAX, from the same initial weights.

Each contender is given data that is already in memory. `train` takes the examples in `order`,
gathers each batch itself, and waits until it is done.
"""

import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from minicl import SGD, Adam, mlp, select_backend
from minicl.backend import Array
from minicl.continual import Lesson, reference_epoch
from minicl.continual.paths import EpochRoutine, routine_for
from minicl.fast import fastest_epoch
from minicl.machine import blas_kernel, blas_name, blas_threads, device_name
from minicl.nn import Sequential
from minicl.strategies import Replay

BATCH = 32
BUFFER = 200  # examples, under replay
RATES = {"sgd": 0.01, "adam": 0.001}


@dataclass(frozen=True)
class Case:
    width: int
    depth: int = 1
    optimizer: str = "sgd"
    alpha: float = 1.0
    momentum: float = 0.0
    weight_decay: float = 0.0
    replay: bool = False  # then each batch is joined by as many old examples
    inputs: int = 784

    def network(self) -> Sequential:
        """Under a mask, the peers too get only the active rows, which is their best case."""
        masks = {"alpha": self.alpha, "exact_masks": True}
        return mlp(self.inputs, self.width, self.depth, 10, **masks).subnetwork(0)

    def weights(self) -> list[tuple[Array, Array]]:
        return [tuple(layer.params.values()) for layer in [*self.network().children.values()][::2]]

    @property
    def settings(self) -> dict[str, float]:
        """Of the optimiser. minicl and PyTorch call them the same."""
        more = {"momentum": self.momentum, "weight_decay": self.weight_decay}
        return {"lr": RATES[self.optimizer]} | {name: v for name, v in more.items() if v}

    def batches(self, order: Array) -> list[Array]:
        """For the peers. Their buffer is the data's first rows, so one gather gives both parts."""
        new = np.split(order, range(BATCH, len(order), BATCH))
        old = np.random.default_rng(0).integers(BUFFER, size=(len(new), BATCH * self.replay))
        return list(map(np.append, new, old)) if self.replay else new


class InMinicl:
    def __init__(self, case: Case, xp: ModuleType, run_epoch: EpochRoutine) -> None:
        self.case, self.xp, self.run_epoch = case, xp, run_epoch
        self.network = case.network().to(xp)
        self.optimizer = {"sgd": SGD, "adam": Adam}[case.optimizer](**case.settings)

    def load(self, x: Array, y: Array) -> None:
        data, hooks = map(self.xp.asarray, (x, y)), [Replay(BUFFER)] * self.case.replay
        settings = self.optimizer, 1, BATCH, 0
        self.lesson = Lesson(self.network, self.network, *data, *settings, hooks=hooks)
        for hook in hooks:
            hook.after_training(self.lesson)  # which fills the buffer

    def train(self, order: Array) -> None:
        lesson = self.lesson
        for hook in lesson.hooks:
            hook.before_epoch(lesson)
        data = lesson.x, lesson.y, self.xp.asarray(order)
        float(routine_for(lesson, self.run_epoch)(self.network, self.optimizer, *data, BATCH))


class InPyTorch:
    def __init__(self, case: Case, xp: ModuleType, fused: bool) -> None:
        import torch

        self.case, self.torch = case, torch
        self.send = partial(torch.as_tensor, device="cpu" if xp is np else "cuda")
        layers: list[torch.nn.Module] = []
        for W, b in case.weights():
            linear = torch.nn.Linear(*W.shape[::-1], device="meta")
            linear.weight, linear.bias = (torch.nn.Parameter(self.send(p)) for p in (W, b))
            layers += [linear, torch.nn.ReLU(inplace=True)]
        self.network = torch.nn.Sequential(*layers[:-1])
        kind = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}[case.optimizer]
        self.optimizer = kind(self.network.parameters(), **case.settings, fused=fused or None)

    def load(self, x: Array, y: Array) -> None:
        self.x, self.y = self.send(x), self.send(y)

    def train(self, order: Array) -> None:
        batches = self.case.batches(order)
        for batch in self.send(np.concatenate(batches)).split(len(batches[0])):
            self.optimizer.zero_grad()
            logits = self.network(self.x.index_select(0, batch))
            loss = self.torch.nn.functional.cross_entropy(logits, self.y.index_select(0, batch))
            loss.backward()
            self.optimizer.step()
        loss.item()

    def accuracy(self, x: Any, y: Any) -> float:
        with self.torch.inference_mode():
            return (self.network(x).argmax(1) == y).float().mean().item()


class InJax:
    """An epoch is one compiled `scan`. A short last batch is filled up with rows that count 0."""

    def __init__(self, case: Case, xp: ModuleType) -> None:
        import jax
        import jax.numpy as jnp

        jax.config.update("jax_default_matmul_precision", "highest")  # float32, like the others
        tree, lr = jax.tree.map, RATES[case.optimizer]
        params = [(jnp.asarray(W.T), jnp.asarray(b)) for W, b in case.weights()]
        count = 2 if case.optimizer == "adam" else int(case.momentum > 0)
        self.state = (params, [tree(jnp.zeros_like, params) for _ in range(count)], jnp.zeros(()))
        self.case, self.send, self.wait = case, jax.device_put, jax.block_until_ready

        def logits(params: Any, h: Any) -> Any:
            for W, b in params[:-1]:
                h = jax.nn.relu(h @ W + b)
            return h @ params[-1][0] + params[-1][1]

        def loss(params: Any, x: Any, y: Any, counts: Any) -> Any:
            log_p = jnp.take_along_axis(jax.nn.log_softmax(logits(params, x)), y[:, None], axis=1)
            return -(log_p[:, 0] * counts).sum() / counts.sum()

        def epoch(state: Any, x: Any, y: Any, batches: Any) -> Any:
            def step(state: Any, batch: Any) -> Any:
                params, moments, t = state
                move = jax.grad(loss)(params, x[batch], y[batch], batch >= 0)
                if case.weight_decay:
                    move = tree(lambda g, p: g + case.weight_decay * p, move, params)
                if case.momentum:
                    moments = [move := tree(lambda v, g: case.momentum * v + g, moments[0], move)]
                elif moments:
                    m = tree(lambda m, g: 0.9 * m + 0.1 * g, moments[0], move)
                    v = tree(lambda v, g: 0.999 * v + 0.001 * g * g, moments[1], move)
                    c1, c2, moments = 1 - 0.9 ** (t + 1), 1 - 0.999 ** (t + 1), [m, v]
                    move = tree(lambda m, v: m / c1 / (jnp.sqrt(v / c2) + 1e-8), m, v)
                return (tree(lambda p, d: p - lr * d, params, move), moments, t + 1), None

            return jax.lax.scan(step, state, batches)[0]

        self.epoch = jax.jit(epoch, donate_argnums=0)
        self.test = jax.jit(lambda params, x, y: (logits(params, x).argmax(1) == y).mean())

    def load(self, x: Array, y: Array) -> None:
        self.x, self.y = self.send(x), self.send(y)

    def train(self, order: Array) -> None:
        batches = np.append(order, np.full(-len(order) % BATCH, -1)).reshape(-1, BATCH)
        if self.case.replay:
            batches = np.array(self.case.batches(batches.ravel()))
        self.state = self.wait(self.epoch(self.state, self.x, self.y, batches))

    def accuracy(self, x: Any, y: Any) -> float:
        return float(self.test(self.state[0], x, y))


CONTENDERS: dict[str, Callable[[Case, ModuleType], Any]] = {
    "minicl": partial(InMinicl, run_epoch=fastest_epoch),
    "reference": partial(InMinicl, run_epoch=reference_epoch),
    "PyTorch": partial(InPyTorch, fused=False),
    "PyTorch fused": partial(InPyTorch, fused=True),
    "JAX": InJax,
}


def start(backend: str) -> ModuleType:
    """Choose the `backend`, and put JAX on the same device."""
    xp = select_backend(backend, fallback=False)
    os.environ["JAX_PLATFORMS"] = "cpu" if xp is np else "cuda"
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # leave the others some GPU memory
    return xp


def seconds(work: Callable[[], object], pause: float = 0.0) -> float:
    """Time `work`. A `pause` before it lets the previous library's threads stop spinning."""
    time.sleep(pause)
    before = time.perf_counter()
    work()
    return time.perf_counter() - before


def setup(xp: ModuleType) -> str:
    """Name the device, the libraries that were used, and the BLAS kernel."""
    names = [name for name in (xp.__name__, "torch", "jax") if name in sys.modules]
    versions = ", ".join(f"{name} {sys.modules[name].__version__}" for name in names)
    blas = f"{blas_name()}, kernel {blas_kernel() or 'unknown'}, {blas_threads()} threads"
    forced = "\nOPENBLAS_CORETYPE is set. Unset it, or minicl may run at half its speed."
    return f"{device_name(xp)}; {versions}; {blas}" + forced * ("OPENBLAS_CORETYPE" in os.environ)
