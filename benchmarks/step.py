"""Time one training step (batch 32, batching included) in minicl, PyTorch and JAX.

The contenders take turns within one process, so a noisy machine slows them all alike. Each figure
is the median of several turns. "PyTorch" is the better of its default and fused optimisers.
"""

import argparse
import sys
import tracemalloc
from functools import partial
from statistics import fmean, median
from types import ModuleType
from unittest.mock import patch

import numpy as np
from contenders import BATCH, CONTENDERS, Case, seconds, setup, start

from minicl import load_dataset, rotated
from minicl.backend import Array
from minicl.experiments import markdown_table
from minicl.fast.pixels import PixelRows

TURN = {"numpy": 0.4, "cupy": 0.2}  # seconds
CIFAR = 32 * 32 * 3
GROUPS = {
    "widths": [Case(width) for width in (32, 256, 2048, 16384, 65536)],
    "dense": [Case(width, inputs=CIFAR) for width in (256, 2048)],
    "momentum": [Case(width, momentum=0.9) for width in (256, 2048, 16384)],
    "decay": [Case(width, weight_decay=1e-4) for width in (256, 2048)],
    "replay": [Case(width, replay=True) for width in (256, 2048)],
    "masks": [Case(16384, alpha=0.1)],
    "deep": [Case(256, 2), Case(1024, 2), Case(1024, 3)],
    "adam": [Case(width, optimizer="adam") for width in (256, 4096)],
}
QUICK = [Case(32), Case(256), Case(2048), GROUPS["dense"][0], GROUPS["momentum"][0]]
QUICK += GROUPS["replay"][:1]


def data_for(case: Case) -> tuple[Array, Array]:
    """Rotated digits; or random images of CIFAR's size, which like CIFAR's have no blank pixel."""
    if case.inputs == CIFAR:
        rng = np.random.default_rng(0)
        return rng.random((20_000, CIFAR), dtype=np.float32) - 0.5, rng.integers(10, size=20_000)
    return rotated(load_dataset("mnist"), [22.5])[0].train_data()


def peak_flops(xp: ModuleType) -> float:
    """The rate of large square float32 products, sustained for about as long as a turn."""
    n, repeats = (2048, 3) if xp is np else (8192, 12)
    a = xp.random.default_rng(0).random((n, n), dtype=np.float32)
    out = a @ a
    float(out[0, 0])
    taken = seconds(lambda: [float(xp.matmul(a, a, out=out)[0, 0]) for _ in range(repeats)])
    return 2 * n**3 * repeats / taken


def measure(case: Case, x: Array, y: Array, xp: ModuleType, turns: int) -> list[dict[str, float]]:
    """For each turn: every contender's seconds per step, and the "peak" measured just before."""
    contenders = {name: make(case, xp) for name, make in CONTENDERS.items()}
    rng, steps = np.random.default_rng(0), {}

    def turn(name: str, steps: int, pause: float = 0.15 * (xp is np)) -> float:
        order = rng.permutation(len(x))[: steps * BATCH]
        return seconds(partial(contenders[name].train, order), pause) / steps

    for name, contender in contenders.items():
        contender.load(x, y)
        turn(name, 4, 0)  # compiles and warms up
        # minicl has a cost per epoch, which a very short turn would exaggerate.
        fewest = 4 if name != "minicl" else 128 if case.width > 16384 else 512
        fitting = TURN[xp.__name__] / turn(name, 4, 0)
        steps[name] = int(np.clip(fitting, fewest, len(x) // BATCH))
    turn("JAX", steps["JAX"], 0)  # which compiles anew for each number of steps
    return [
        {"peak": peak_flops(xp)} | {name: turn(name, steps[name]) for name in contenders}
        for _ in range(turns)
    ]


def trial(case: Case, x: Array, y: Array, xp: ModuleType) -> tuple[float, int]:
    """Train a little. Returns the arithmetic of a step, and the bytes that minicl allocated.

    The arithmetic is that of a plain step's products: three a layer, but no dx for the first.
    Blank pixels that minicl skips do not count. The bytes are without the data.
    """
    pixels, arrange = [], PixelRows.arrange

    def counting(rows: PixelRows, block: Array) -> Array:
        X = arrange(rows, block)
        pixels.append(min(X.shape[1], case.inputs))
        return X

    def train() -> None:
        contender = CONTENDERS["minicl"](case, xp)
        contender.load(x[:1024], y[:1024])
        with patch.object(PixelRows, "arrange", counting):
            contender.train(np.arange(1024))

    if xp is np:
        tracemalloc.start()
        train()
        allocated = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    else:
        pool = xp.cuda.MemoryPool()  # which holds on to all that it was ever asked for
        with xp.cuda.using_allocator(pool.malloc):
            train()
        allocated = int(pool.total_bytes())
    units, examples = round(case.alpha * case.width), BATCH * (1 + case.replay)
    products = 2 * fmean(pixels or [case.inputs]) + 3 * (case.depth - 1) * units + 3 * 10
    return 2 * examples * units * products, allocated


def describe(case: Case) -> str:
    notes = {
        "momentum": case.momentum,
        "weight decay": case.weight_decay,
        "replay": case.replay,
        "dense images": case.inputs == CIFAR,
        f"α = {case.alpha}": case.alpha < 1,
        f"{case.depth} hidden layers": case.depth > 1,
    }
    return ", ".join([{"sgd": "SGD", "adam": "Adam"}[case.optimizer], *filter(notes.get, notes)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["numpy", "cupy"], default="numpy")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--turns", type=int, help="default: 5")
    parser.add_argument("--quick", action="store_true", help="six cases and two turns")
    args = parser.parse_args()
    xp, rows, peaks = start(args.backend), [], []
    for case in QUICK if args.quick else [case for name in args.only for case in GROUPS[name]]:
        x, y = data_for(case)
        turns = measure(case, x, y, xp, args.turns or (2 if args.quick else 5))
        peaks += [turn["peak"] for turn in turns]
        typical = {name: median(turn[name] for turn in turns) for name in turns[0]}
        ours, pytorch = typical["minicl"], min(typical["PyTorch"], typical["PyTorch fused"])
        ratios = [
            f"{other / ours:.2f}x" for other in (typical["reference"], pytorch, typical["JAX"])
        ]
        flops, allocated = trial(case, x, y, xp)
        costs = f"{flops / ours / typical['peak']:.0%}", f"{allocated / 1e6:,.0f}"
        rows.append([describe(case), f"{case.width:,}", f"{ours * 1e6:,.0f}", *ratios, *costs])
        print(*rows[-1], file=sys.stderr, flush=True)

    print(setup(xp))
    print(f"Matrix-product peak: {min(peaks) / 1e9:,.0f} to {max(peaks) / 1e9:,.0f} GFLOP/s\n")
    versus = [f"vs {name}" for name in ("reference", "PyTorch", "JAX")]
    print(markdown_table(["case", "width", "µs a step", *versus, "of peak", "MB"], rows))


if __name__ == "__main__":
    main()
