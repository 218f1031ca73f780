"""Comparing the fused step with the reference step on a GPU, before it is trusted there."""

import warnings
from functools import cache, partial
from types import ModuleType

import numpy as np

from minicl.backend import to_host
from minicl.continual import Lesson, reference_epoch
from minicl.fast.fused import fused_epoch
from minicl.fast.guard import replay_edits, step_edits
from minicl.nn import SGD, Adam, Linear, Optimizer, mlp
from minicl.seeding import random_stream
from minicl.strategies import Replay

BATCH = 3


@cache
def passes_self_check(cupy: ModuleType, dtype: np.dtype[np.floating]) -> bool:
    """Compare the two steps on this GPU, once. Warns if they disagree."""
    cases = [(SGD(0.05), 0), (SGD(0.01, 0.8, 0.1), 9), (Adam(0.01, eps=0.001), 0)]
    try:
        for optimizer, buffer_size in cases:
            if step_edits(Linear, optimizer):  # then the fused step is not used with this one
                continue
            outcome = partial(
                _outcome, cupy, dtype, optimizer, 0 if replay_edits() else buffer_size
            )
            difference = np.abs(outcome(fused=True) - outcome(fused=False)).max()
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


def _outcome(
    cupy: ModuleType, dtype: np.dtype[np.floating], rule: Optimizer, buffer_size: int, fused: bool
) -> np.ndarray:
    """Return the loss and all the weights after a small epoch.

    The sizes are odd and the last batch is short. Two hidden layers bring in every kernel.
    """
    rng = random_stream(0, "self-check")
    x, y = rng.standard_normal((49, 13)).astype(dtype), rng.integers(5, size=49)
    x, y, order = map(cupy.asarray, (x, y, rng.permutation(49)))
    network, replay = mlp(13, 67, 2, 5).astype(dtype).to(cupy), Replay(buffer_size)
    rule.reset()
    if buffer_size:  # as if an earlier task had ended
        lesson = Lesson(network, network, x, y, rule, 1, BATCH, seed=0)
        replay.after_training(lesson)
        replay.before_epoch(lesson)
    if fused:
        loss = fused_epoch(network, rule, x, y, order, BATCH, replay if buffer_size else None)
    else:
        loss = reference_epoch(network, rule, x, y, order, BATCH, [replay] if buffer_size else [])
    return np.concatenate([to_host(a).ravel() for a in (loss, *network.parameters().values())])
