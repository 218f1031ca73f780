"""Choosing an epoch routine: a fast one where one applies, and otherwise the reference."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import combinations

import numpy as np

from minicl.backend import Array, array_module
from minicl.continual import Hook
from minicl.continual.paths import EpochRoutine, Path, default_loss
from minicl.fast import testing
from minicl.fast.fused import fused_epoch, rule_of
from minicl.fast.guard import replay_edits, step_edits, tell_once
from minicl.fast.layers import TUNED, is_tuned, threaded_convolutions, tuned_layers
from minicl.fast.selfcheck import passes_self_check
from minicl.fast.step import is_chain, weights_of
from minicl.nn import SGD, Adam, Conv2d, Layer, Loss, Optimizer
from minicl.nn.tuning import tuned, tuned_now
from minicl.strategies import Replay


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

    @contextmanager
    def layers(self, network: Layer) -> Iterator[None]:
        in_tests = {"accuracy_on_each": testing.accuracy_on_each}
        with tuned_layers(network), tuned({**tuned_now(), **in_tests}):
            yield

    def choose(
        self, network: Layer, optimizer: Optimizer, x: Array, hooks: Sequence[Hook], loss: Loss
    ) -> tuple[str, EpochRoutine]:
        """Take the fused step if it applies, and else the reference step with any tuned layers."""
        xp, replay = array_module(x), _only_replay(hooks)
        usual = (replay or not hooks) and loss is default_loss()
        if usual and _can_be_fused(network, optimizer, x):
            edits = step_edits(network, optimizer) | (replay_edits(replay) if replay else {})
            tell_once(type(optimizer).__name__, edits)
            if not edits and (xp is np or passes_self_check(xp, x.dtype)):
                return "fast", partial(fused_epoch, replay=replay) if replay else fused_epoch

        name, reference = super().choose(network, optimizer, x, hooks, loss)
        if xp is np and is_tuned(network, Conv2d):
            reference = threaded_convolutions()(reference)
        return "tuned" if any(is_tuned(network, kind) for kind in TUNED) else name, reference


fastest_epoch = FastPath()


def is_covered(network: Layer, optimizer: Optimizer, x: Array) -> bool:
    """Tell whether the fused step can train `network` on `x` with `optimizer`.

    It covers Linear and ReLU layers in turn, with their code unchanged. The optimiser is SGD, or
    Adam without weight decay.
    """
    return _can_be_fused(network, optimizer, x) and not step_edits(network, optimizer)


def _can_be_fused(network: Layer, optimizer: Optimizer, x: Array) -> bool:
    rule = rule_of(optimizer)
    known = type(rule) is SGD or (type(rule) is Adam and not rule.weight_decay)
    if not (known and is_chain(network)):
        return False
    # Ages differ if a new task's head is trained by an Adam that was kept.
    ages = {rule.state.get(name, {}).get("t") for name in network.parameters()}
    return len(ages) == 1 and _arrays_are_safe(network, x)


def _only_replay(hooks: Sequence[Hook]) -> Replay | None:
    """Return the one hook, if it is plain replay and its draws are known before the epoch."""
    if len(hooks) != 1 or type(replay := hooks[0]) is not Replay:
        return None
    return replay if replay.draws_in_advance and not replay.changes_gradient else None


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
