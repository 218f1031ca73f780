"""How much can a network have forgotten? Bounds against the truth, on Rotated MNIST.

A network learns upright digits, and then digits turned by 22.5 degrees. Its logits on the upright
test images drift. The width paper bounds that drift by norms of the weights; the certificate (C)
also looks at the old activations, and comes far closer.

This is `minicl reproduce bounds` at sizes of your choice. To see how each bound is computed, read
`bounds` in minicl/experiments/papers/bounds.py.
"""

import argparse

from minicl import load_dataset
from minicl.experiments import Resources, Sweep, plain_errors, raise_failures
from minicl.experiments.papers.bounds import BoundsConfig, BoundsFolder


def main(args: argparse.Namespace) -> None:
    # At the middle width, the certified accuracy is also traced while the second task is learned.
    middle = sorted(args.widths)[(len(args.widths) - 1) // 2]
    base = BoundsConfig(epochs=args.epochs, train_size=args.train_size, seed=args.seed)
    configs = [
        base.replace(width=width, depth=depth, trace=width == middle)
        for depth in args.depths
        for width in args.widths
    ]
    folder = BoundsFolder(args.out)
    sweep = Sweep(configs, [load_dataset("mnist")], folder, Resources(backend=args.backend))
    raise_failures(sweep.run())
    print(folder.report())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["auto", "numpy", "cupy"], default="auto")
    parser.add_argument("--widths", type=int, nargs="+", default=[32, 128, 512, 1024])
    parser.add_argument("--depths", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--epochs", type=int, default=5, help="per task (default: 5)")
    parser.add_argument(
        "--train-size", type=int, default=6000, help="images per task (default: 6000)"
    )
    parser.add_argument("--out", help="folder for the results (default: a new one under runs/)")
    with plain_errors():
        main(parser.parse_args())
