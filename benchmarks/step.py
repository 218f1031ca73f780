"""Time one training step (batch 32, batching included) in minicl, PyTorch and JAX.

The contenders take turns within one process, so a noisy machine slows them all alike. Each figure
is the median of several turns. "Best PyTorch" is the better of its default and fused optimisers.
"""

import argparse
import os
import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from statistics import median
from types import ModuleType

import numpy as np
from contenders import BATCH, CONTENDERS, Case

from minicl import load_dataset, rotated, select_backend
from minicl.backend import Array
from minicl.experiments import markdown_table
from minicl.machine import blas_name, blas_threads, device_name

TURN = {"numpy": 0.6, "cupy": 0.2}  # seconds
GROUPS = {
    "widths": [Case(width) for width in (32, 256, 2048, 16384, 65536)],
    "masks": [Case(16384, alpha=0.1)],
    "deep": [Case(width, depth) for depth in (2, 3) for width in (256, 1024, 4096)],
    "adam": [Case(width, optimizer="adam") for width in (256, 1024, 4096)],
}


def seconds(work: Callable[[], object], pause: float = 0.0) -> float:
    time.sleep(pause)
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def peak_flops(xp: ModuleType) -> float:
    """The rate of large square float32 products, sustained for about as long as a turn."""
    n, repeats = (2048, 6) if xp is np else (8192, 12)
    a = xp.random.default_rng(0).random((n, n), dtype=np.float32)
    out = a @ a
    float(out[0, 0])
    return (
        2
        * n**3
        * repeats
        / seconds(lambda: [float(xp.matmul(a, a, out=out)[0, 0]) for _ in range(repeats)])
    )


def measure(case: Case, x: Array, y: Array, xp: ModuleType, turns: int) -> list[dict[str, float]]:
    """For each turn: every contender's seconds per step, and the "peak" measured just before."""
    trainers = {name: make(case, x, y, xp) for name, make in CONTENDERS.items()}
    pause = 0.15 if xp is np else 0  # lets the previous library's threads stop spinning
    rng = np.random.default_rng(0)

    def turn(name: str, steps: int) -> float:
        order = rng.permutation(len(x))[: steps * BATCH]
        return seconds(partial(trainers[name], order), pause) / steps

    steps = {}
    for name in trainers:
        turn(name, 16)  # compiles and warms up
        # minicl has a cost per epoch, which a very short turn would exaggerate.
        fewest = 128 if name == "minicl" else 16
        steps[name] = (
            int(np.clip(TURN[xp.__name__] / turn(name, 16), fewest, len(x) // BATCH)) // 16 * 16
        )
    turn("JAX", steps["JAX"])  # which compiles anew for each number of steps
    return [
        {"peak": peak_flops(xp)} | {name: turn(name, steps[name]) for name in trainers}
        for _ in range(turns)
    ]


def peak_bytes(case: Case, x: Array, y: Array, xp: ModuleType) -> int:
    """What minicl allocates to train: weights, optimiser state and workspace, without the data."""
    if xp is not np:
        pool = xp.cuda.MemoryPool()  # which holds on to all that it was ever asked for
        with xp.cuda.using_allocator(pool.malloc):
            CONTENDERS["minicl"](case, x[:1024], y[:1024], xp)(np.arange(1024))
        return int(pool.total_bytes())
    tracemalloc.start()
    CONTENDERS["minicl"](case, x, y, xp)(np.arange(512))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["numpy", "cupy"], default="numpy")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--turns", type=int, default=5)
    args = parser.parse_args()
    xp = select_backend(args.backend, fallback=False)
    os.environ["JAX_PLATFORMS"] = "cpu" if xp is np else "cuda"
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # leave the others some GPU memory
    x, y = rotated(load_dataset("mnist"), [22.5])[0].train_data()

    rows, peaks = [], []
    for case in (case for group in args.only for case in GROUPS[group]):
        turns = measure(case, x, y, xp, args.turns)
        peaks += [turn["peak"] for turn in turns]
        typical = {name: median(turn[name] for turn in turns) for name in turns[0]}
        ours, pytorch = typical["minicl"], min(typical["PyTorch"], typical["PyTorch fused"])
        peers = typical["reference"], typical["PyTorch"], pytorch, typical["JAX"]
        rows.append(
            [
                *(f"{case.width:,}", case.depth, case.optimizer, case.alpha, f"{ours * 1e6:,.0f}"),
                *(f"{theirs / ours:.2f}x" for theirs in peers),
                f"{case.flops / ours / typical['peak']:.0%}",
                f"{peak_bytes(case, x, y, xp) / 1e6:,.0f}",
            ]
        )
        print(*rows[-1], file=sys.stderr, flush=True)

    versions = ", ".join(
        f"{name} {sys.modules[name].__version__}" for name in (xp.__name__, "torch", "jax")
    )
    print(f"{device_name(xp)}; {versions}; {blas_name()} with {blas_threads()} threads")
    print(f"Matrix-product peak: {min(peaks) / 1e9:,.0f} to {max(peaks) / 1e9:,.0f} GFLOP/s\n")
    header = [
        "width",
        "depth",
        "optimiser",
        "alpha",
        "µs a step",
        "vs reference",
        "vs default PyTorch",
        "vs best PyTorch",
        "vs JAX",
        "of peak",
        "MB",
    ]
    print(markdown_table(header, rows))


if __name__ == "__main__":
    main()
