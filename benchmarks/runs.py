"""Time whole runs on Rotated MNIST, from the loaded data to the finished accuracy matrix.

Each contender builds its network, rotates the images, trains on five tasks, and tests on all five
before the first and after each. They take turns, and each figure is the median of the turns. JAX
compiles once for each network, and that is counted.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from itertools import product
from statistics import median
from types import ModuleType

import numpy as np
from contenders import CONTENDERS, Case, seconds, setup, start

from minicl import SGD, Adam, Dataset, Task, load_dataset, mlp, rotated, train_continually
from minicl.experiments import markdown_table

RUNS = {  # the widths, the training images, and the epochs
    "short": [((48,), 3000, 3), ((256,), 3000, 3), ((1500,), 3000, 3)],
    "readme": [((32, 128, 512), 60_000, 5)],  # the README's first command
}
PEERS = ["PyTorch", "PyTorch fused", "JAX"]
TINY = {"SGD": SGD, "momentum": partial(SGD, momentum=0.9), "Adam": Adam, "replay": SGD}


def in_minicl(data: Dataset, width: int, epochs: int, xp: ModuleType) -> list[list[float]]:
    model = mlp(784, width).to(xp)
    return train_continually(model, rotated(data), SGD(0.01), epochs, progress=False).accuracy


def in_peer(name: str, data: Dataset, width: int, epochs: int, xp: ModuleType) -> list[list[float]]:
    """It prepares each test set only once. The rotation is minicl's: one gather of bytes."""
    peer, tasks, rng = CONTENDERS[name](Case(width), xp), rotated(data), np.random.default_rng(0)
    tests = [[*map(peer.send, task.test_data())] for task in tasks]
    accuracy = [[peer.accuracy(*test) for test in tests]]
    for task in tasks:
        peer.load(*task.train_data())
        for _ in range(epochs):
            peer.train(rng.permutation(len(data.x_train)))
        accuracy.append([peer.accuracy(*test) for test in tests])
    return accuracy[1:]


def medians(works: list[Callable[[], object]], turns: int, pause: float) -> list[float]:
    times = [[seconds(work, pause) for work in works] for _ in range(turns)]
    return [median(own) for own in zip(*times, strict=True)]


def whole_run(
    widths: tuple[int, ...], data: Dataset, epochs: int, xp: ModuleType, turns: int
) -> list[str]:
    found = {}

    def work(name: str) -> None:
        run = in_minicl if name == "minicl" else partial(in_peer, name)
        found[name] = [np.mean(run(data, width, epochs, xp)[-1]) for width in widths]

    ours, *pytorch, jax = medians([partial(work, n) for n in ("minicl", *PEERS)], turns, 0.15)
    # They shuffle differently, so they agree only roughly.
    assert np.ptp(list(found.values()), axis=0).max() < 0.03, f"not the same work: {found}"
    sizes = ", ".join(f"{width:,}" for width in widths), f"{len(data.x_train):,}", str(epochs)
    return [*sizes, f"{ours:.2f}", f"{min(pytorch) / ours:.2f}x", f"{jax / ours:.2f}x"]


def tiny_run(name: str, width: int, tasks: list[Task], xp: ModuleType, reference: bool) -> None:
    how = {"strategy": "replay" if name == "replay" else (), "reference": reference}
    train_continually(mlp(784, width).to(xp), tasks, TINY[name](), 1, progress=False, **how)


def tiny_runs(mnist: Dataset, xp: ModuleType, turns: int) -> str:
    """The fast path's time over the reference's, on three tasks of one epoch."""
    sizes, rows = (32, 200, 1000), []
    for name, width in product(TINY, (8, 48, 512)):
        rows.append([name, f"{width:,}"])
        for size in sizes:
            tasks = rotated(mnist.subset(size, max(size, 100)), [0, 45, 90])
            works = [partial(tiny_run, name, width, tasks, xp, how) for how in (False, True)]
            fast, reference = medians(works, turns * (5 if width * size < 20_000 else 2), 0)
            rows[-1].append(f"{fast / reference:.2f}")
    return markdown_table(["case", "width", *(f"{size:,} images" for size in sizes)], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["numpy", "cupy"], default="numpy")
    parser.add_argument("--only", nargs="+", choices=[*RUNS, "tiny"], default=[*RUNS, "tiny"])
    parser.add_argument("--turns", type=int, help="default: 3")
    parser.add_argument("--quick", action="store_true", help="only the short runs, and one turn")
    args = parser.parse_args()
    xp, mnist, rows = start(args.backend), load_dataset("mnist"), []
    only, turns = ["short"] if args.quick else args.only, args.turns or (1 if args.quick else 3)
    cases = [case for name in only for case in RUNS.get(name, [])]
    if cases:
        whole_run((8,), mnist.subset(64, 2000), 1, xp, 1)  # so that no import is timed
    for widths, images, epochs in cases:
        rows.append(whole_run(widths, mnist.subset(images), epochs, xp, turns))
        print(*rows[-1], file=sys.stderr, flush=True)
    print(setup(xp), end="\n\n")
    if rows:
        print(
            markdown_table(["widths", "images", "epochs", "seconds", "vs PyTorch", "vs JAX"], rows)
        )
    if "tiny" in only:
        print(f"\nThe fast path's time over the reference's\n\n{tiny_runs(mnist, xp, turns)}")


if __name__ == "__main__":
    main()
