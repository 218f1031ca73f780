"""The fused epoch: which operations and which routine train a network that the fast path covers."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from minicl.backend import Array, array_module
from minicl.fast.adam import adam_epoch
from minicl.fast.batches import Batches, Source, batches_of
from minicl.fast.cpu import CpuOps, InPlaceOps
from minicl.fast.gpu import GpuOps
from minicl.fast.momentum import MomentumSGD
from minicl.fast.sgd import PlainSGD
from minicl.fast.step import Ops, linear_names, weights_of
from minicl.fast.threads import among_threads
from minicl.nn import SGD, Adam, Layer, LayerRates, Optimizer
from minicl.strategies import Replay

# The quickest operations take time to start, which only a long epoch wins back. These are counted
# in weights times examples. The first is an epoch of about half a second, and the second a tenth.
LONG_FOR_SGD = 2e10
LONG_FOR_ADAM = 1e9
MOST_THREADS = 4  # for Adam. More would queue for Python's lock.


def fused_epoch(
    network: Layer,
    optimizer: Optimizer,
    x: Array,
    y: Array,
    order: Array,
    batch_size: int,
    replay: Replay | None = None,
) -> Array:
    """Do what `reference_epoch` does, in a case that `is_covered`, with `replay` as its hook."""
    old, ratio = None, 0.0
    if replay is not None and (draws := replay.all_draws()):
        columns, rows, ratio = draws
        old = Source(columns["x"], columns["y"], rows)
    epoch = batches_of(x, y, order, batch_size, old, ratio)

    rule, rates = rule_of(optimizer), [optimizer.lr] * len(linear_names(network))
    if isinstance(optimizer, LayerRates):
        rates = [optimizer.rate(name) for name in linear_names(network)]
    with _operations(network, rule, x, epoch) as ops:
        if isinstance(rule, Adam):
            return adam_epoch(ops, network, rule, epoch, rates)
        if isinstance(rule, SGD) and (rule.momentum or rule.weight_decay):
            return MomentumSGD(ops, network, optimizer, rule, rates).train(epoch)
        return PlainSGD(ops, weights_of(network), rates).train(epoch)


def rule_of(optimizer: Optimizer) -> Optimizer:
    """Return the optimiser that really moves the weights."""
    return optimizer.acting() if type(optimizer) is LayerRates else optimizer


@contextmanager
def _operations(network: Layer, rule: Optimizer, x: Array, epoch: list[Batches]) -> Iterator[Ops]:
    work = sum(W.size for W, _ in weights_of(network)) * sum(len(each.labels) for each in epoch)
    if (xp := array_module(x)) is not np:
        yield GpuOps(xp, x.dtype)
    elif isinstance(rule, Adam) and work > LONG_FOR_ADAM:  # half of its step is elementwise
        with among_threads(MOST_THREADS) as share:
            yield CpuOps(x.dtype, share)
    else:
        yield InPlaceOps(x.dtype) if work > LONG_FOR_SGD else CpuOps(x.dtype)
