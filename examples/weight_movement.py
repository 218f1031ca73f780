"""Do wider networks move less? Assumption 4.3 and Figure 1 of the width paper, on Rotated MNIST.

The paper fits movement = gamma * width^-beta and finds beta = 0.311, for the Frobenius norm of the
second task's update over the spectral norm of the weights. This measures that quantity, and the
others that "distance from initialisation" could mean.
"""

import argparse
from itertools import product

from minicl import (
    SGD,
    InputError,
    load_dataset,
    mlp,
    rotated,
    select_backend,
    theory,
    train_continually,
)
from minicl.experiments import Config, check_memory, markdown_table, plain_errors

NORMS = ["frobenius", "spectral"]


def main(args: argparse.Namespace) -> None:
    xp = select_backend(args.backend)
    mnist = load_dataset("mnist").subset(args.train_size)
    configs = Config(depth=args.depth).grid(args.widths, seeds=args.seeds)
    if len(set(args.widths)) < 3:
        raise InputError("a fit needs at least three widths")
    check_memory(configs, mnist, xp)

    readings: dict[tuple[str, ...], list[float]] = {}
    for config in configs:
        model, snapshots = (
            mlp(784, config.width, args.depth, seed=config.seed).to(xp),
            theory.Snapshots(),
        )
        train_continually(
            model, rotated(mnist, [0, 22.5]), SGD(0.01), seed=config.seed, hooks=[snapshots]
        )
        stages = [snapshots.initial, *snapshots.models]
        for task, top, bottom in product([1, 0], NORMS, NORMS[::-1]):
            movement = theory.relative_movement(stages[task], stages[task + 1], task, top, bottom)
            for layer, g in movement.items():
                readings.setdefault((str(task + 1), f"{top} / {bottom}", layer), []).append(g)

    rows = []
    for reading, movements in readings.items():
        fit = theory.fit_power_law([config.width for config in configs], movements)
        rows.append(
            [
                *reading,
                f"{fit.gamma:.2f}",
                f"{fit.beta:.3f}",
                "{:.3f} to {:.3f}".format(*fit.beta_interval),
            ]
        )
    print(
        markdown_table(["task", "update / weights", "layer", "gamma", "beta", "95% interval"], rows)
    )
    print("\nThe first row is the paper's quantity, for which it reports gamma 0.013, beta 0.311.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["auto", "numpy", "cupy"], default="auto")
    parser.add_argument(
        "--widths", type=int, nargs="+", default=[32, 64, 128, 256, 512, 1024, 2048]
    )
    parser.add_argument("--depth", type=int, default=1)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--train-size", type=int, help="images per task (default: all 60,000)")
    with plain_errors():
        main(parser.parse_args())
