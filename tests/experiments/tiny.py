"""Data small enough for a run to take a few milliseconds, and ways to compare runs."""

import time

import numpy as np

from tests.helpers import stored_runs


def save_tiny(path, seed=0, size=64):
    """Noisy 6x6 images of three classes, as a Keras-style .npz file."""
    rng = np.random.default_rng(seed)
    patterns = rng.integers(0, 128, (3, 6, 6))
    y = np.arange(size + 200) % 3
    x = (patterns[y] + rng.integers(0, 128, (len(y), 6, 6))).astype(np.uint8)
    np.savez(path, x_train=x[:size], y_train=y[:size], x_test=x[size:], y_test=y[size:])
    return path


def numbers(folder):
    """All that a folder's runs record, other than their timing and machine."""
    keys = ("config", "initial_accuracy", "accuracy", "metrics", "movement", "data_digest")
    return [{key: run[key] for key in keys} for run in stored_runs(folder)]


def wait_until(condition):
    deadline = time.monotonic() + 120  # only so that a fault cannot hang the tests
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.005)
