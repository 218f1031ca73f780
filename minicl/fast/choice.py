"""Choosing an epoch routine: a fast one where one applies, and otherwise the reference."""

import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cache
from itertools import combinations
from types import ModuleType

import numpy as np

from minicl.backend import Array, array_module, to_host
from minicl.continual import Hook, reference_epoch
from minicl.continual.paths import EpochRoutine, Path, default_loss
from minicl.fast.adam import adam_epoch
from minicl.fast.gpu import GpuOps
from minicl.fast.guard import step_edits, tell_once
from minicl.fast.layers import TUNED, is_tuned, threaded_convolutions, tuned_layers
from minicl.fast.sgd import sgd_epoch
from minicl.fast.step import weights_of
from minicl.nn import (
    SGD,
    Adam,
    Conv2d,
    Layer,
    LayerRates,
    Linear,
    Loss,
    Model,
    Optimizer,
    ReLU,
    Sequential,
    mlp,
)
from minicl.seeding import random_stream


class FastPath(Path):
    """Computes what `reference_epoch` does, up to rounding, in less time. Call it in that way."""

    def __call__(
        self,
        network: Layer,
        optimizer: Optimizer,
        x: Array,
        y: Array,
        order: Array,
        batch_size: int,
    ) -> Array:
        with self.layers(network):
            _, routine = self.choose(network, optimizer, x, (), default_loss())
            return routine(network, optimizer, x, y, order, batch_size)

    def layers(self, network: Layer) -> AbstractContextManager[object]:
        return tuned_layers(network)

    def choose(
        self, network: Layer, optimizer: Optimizer, x: Array, hooks: Sequence[Hook], loss: Loss
    ) -> tuple[str, EpochRoutine]:
        """Take the fused step if it applies, and else the reference step with any tuned layers."""
        xp = array_module(x)
        if not hooks and loss is default_loss() and _can_be_fused(network, optimizer, x):
            tell_once(type(optimizer).__name__, edits := step_edits(network, optimizer))
            if not edits and (xp is np or passes_self_check(xp, x.dtype)):
                return "fast", fused_epoch

        name, reference = super().choose(network, optimizer, x, hooks, loss)
        if xp is np and is_tuned(network, Conv2d):
            reference = threaded_convolutions()(reference)
        return "tuned" if any(is_tuned(network, kind) for kind in TUNED) else name, reference


fastest_epoch = FastPath()


def is_covered(network: Layer, optimizer: Optimizer, x: Array) -> bool:
    """Tell whether the fused step can train `network` on `x` with `optimizer`.

    It covers Linear and ReLU layers in turn, under plain SGD or Adam, with their code unchanged.
    """
    return _can_be_fused(network, optimizer, x) and not step_edits(network, optimizer)


def _can_be_fused(network: Layer, optimizer: Optimizer, x: Array) -> bool:
    """Types must match exactly, since a student's subclass may compute something else."""
    plain = type(network) is Sequential or (type(network) is Model and not network.needs_task)
    kinds = [type(layer) for layer in network.children.values()]
    if not (plain and len(kinds) > 1 and kinds == [Linear, ReLU] * (len(kinds) // 2) + [Linear]):
        return False
    optimizer = _rule_of(optimizer)
    if not (type(optimizer) is Adam or (type(optimizer) is SGD and optimizer.momentum == 0)):
        return False
    ages = {optimizer.state.get(name, {}).get("t") for name in network.parameters()}
    if len(ages) > 1:  # such as a new task's head, under an Adam that was kept
        return False
    return optimizer.weight_decay == 0 and _arrays_are_safe(network, x)


def _rule_of(optimizer: Optimizer) -> Optimizer:
    return optimizer.acting() if type(optimizer) is LayerRates else optimizer


def _arrays_are_safe(network: Layer, x: Array) -> bool:
    """BLAS and the kernels are handed bare addresses, and check nothing themselves."""
    xp, params, inputs = array_module(x), list(network.parameters().values()), x.shape[1:]
    for W, b in weights_of(network):
        if W.shape[1:] != inputs or (b is not None and b.shape != W.shape[:1]):
            return False
        inputs = W.shape[:1]
    return (
        x.dtype in (np.float32, np.float64)
        and all(p.dtype == x.dtype and array_module(p) is xp for p in params)
        and all(p.flags.c_contiguous and (xp is not np or p.flags.writeable) for p in params)
        and not any(xp.may_share_memory(a, b) for a, b in combinations(params, 2))  # tied weights
    )


def fused_epoch(
    network: Layer, optimizer: Optimizer, x: Array, y: Array, order: Array, batch_size: int
) -> Array:
    """The fast routine for a case that `is_covered`."""
    xp, layers = array_module(x), weights_of(network)
    batches = (x, y, order, min(batch_size, len(order)))
    rule, rates = _rule_of(optimizer), [optimizer.lr] * len(layers)
    if isinstance(optimizer, LayerRates):
        rates = [optimizer.rate(name) for name in list(network.children)[::2]]
    if xp is not np:
        ops = GpuOps(xp, x.dtype)
        if isinstance(rule, Adam):
            return adam_epoch(ops, network, rule, *batches, rates)
        return sgd_epoch(ops, layers, rates, *batches)

    from minicl.fast.cpu import CpuOps  # only now, so that importing minicl does not import SciPy
    from minicl.fast.threads import threaded_ops

    if isinstance(rule, Adam):
        with threaded_ops(x.dtype) as threaded:
            return adam_epoch(threaded, network, rule, *batches, rates)
    return sgd_epoch(CpuOps(x.dtype), layers, rates, *batches)


@cache
def passes_self_check(cupy: ModuleType, dtype: np.dtype[np.floating]) -> bool:
    """Compare the fused step with the reference on this GPU, once. Warns if they disagree.

    The sizes are odd and the last batch is short. Two hidden layers bring in every kernel.
    """
    rng = random_stream(0, "self-check")
    x, y = rng.standard_normal((45, 13)).astype(dtype), rng.integers(5, size=45)
    data = [cupy.asarray(array) for array in (x, y, rng.permutation(45))]
    try:
        for optimizer in (SGD(0.1), Adam(0.01, eps=0.001)):
            if step_edits(Linear, optimizer):  # then the fused step is not used with this one
                continue
            outcomes = []
            for epoch in (fused_epoch, reference_epoch):
                optimizer.reset()
                network = mlp(13, 67, 2, 5).astype(dtype).to(cupy)
                loss = epoch(network, optimizer, data[0], data[1], data[2], 7)
                arrays = (loss, *network.parameters().values())
                outcomes.append(np.concatenate([to_host(array).ravel() for array in arrays]))
            difference = np.abs(outcomes[0] - outcomes[1]).max()
            if not difference < 1e-4:
                raise ArithmeticError(f"it differs from the reference step by {difference:.2g}")
    except Exception as error:  # such as a kernel that does not compile for this card
        warnings.warn(
            f"the fused GPU step failed its self-check ({error}); using the reference step, "
            "which is slower but still runs on the GPU",
            stacklevel=2,
        )
        return False
    return True
