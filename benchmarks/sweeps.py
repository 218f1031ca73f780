"""What a sweep costs beside its training: the time of many tiny runs, and of many tiny tasks.

Each time is that of a whole `minicl run` command, with its start, its files and its plots.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from minicl.experiments import markdown_table

TINY = ["--dataset", "tiny.npz", "--backend", "numpy", "--widths", "4", "--epochs", "1"]


def seconds(*options: object) -> float:
    """Time one command, on 64 training and 64 test images of 6 by 6 pixels."""
    with tempfile.TemporaryDirectory() as folder:
        x, y = np.random.default_rng(0).integers(0, 256, (64, 6, 6), np.uint8), np.arange(64) % 3
        np.savez(Path(folder, "tiny.npz"), x_train=x, y_train=y, x_test=x, y_test=y)
        command = [sys.executable, "-m", "minicl", "run", *TINY, *map(str, options)]
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - start


def main(args: argparse.Namespace) -> None:
    runs = {n: seconds("--tasks", 2, "--seeds", *range(n)) for n in args.runs}
    cases = {"runs of two tasks": runs}
    for test_on in ("all", "needed"):
        options = "--scenario", "permuted", "--test-on", test_on
        cases[f"tasks, testing {test_on}"] = {
            n: seconds("--tasks", n, *options) for n in args.tasks
        }
    rows = [
        [f"{n:,} {name}", f"{taken:.1f}", f"{taken / times[min(times)]:.1f}"]
        for name, times in cases.items()
        for n, taken in times.items()
    ]
    print(markdown_table(["", "seconds", "times the smallest"], rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, nargs="+", default=[200, 2000])
    parser.add_argument("--tasks", type=int, nargs="+", default=[500, 1000])
    main(parser.parse_args())
