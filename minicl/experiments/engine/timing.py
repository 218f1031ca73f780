"""Timing a few trial steps, to say how long a sweep will take."""

import time

import numpy as np

from minicl.continual import placement
from minicl.continual.paths import EpochRoutine
from minicl.fast import fastest_epoch
from minicl.nn import Layer, Optimizer


def trial_seconds(
    network: Layer,
    optimizer: Optimizer,
    inputs: int,
    batch_size: int,
    steps: int,
    epoch: EpochRoutine = fastest_epoch,
) -> float:
    """The time of one step, on made-up data."""
    xp, n = placement(network)[0], batch_size * steps
    x, y = xp.ones((n, inputs), dtype=np.float32) / inputs, xp.zeros(n, dtype=np.int64)
    times = []
    for _ in range(3):  # the best of three, as the first warms up and any may be interrupted
        start = time.perf_counter()
        float(epoch(network, optimizer, x, y, xp.arange(n), batch_size))  # waits for a GPU
        times.append((time.perf_counter() - start) / steps)
    return min(times)


def in_words(seconds: float) -> str:
    """Return text such as "about 3 hours"."""
    for unit, size in [("days", 86400), ("hours", 3600), ("minutes", 60)]:
        if seconds >= 2 * size:
            return f"about {seconds / size:,.0f} {unit}"
    return "under two minutes"
