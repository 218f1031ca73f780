"""Do wider networks forget less? Table 1a of Guha and Lakshman (2024), on Rotated MNIST.

A network learns upright digits, then digits turned by 22.5 degrees, and so on up to 90. It never
sees an earlier angle again. How much of what it learned is left at the end?
"""

import argparse

from minicl import SGD, load_dataset, mlp, rotated, select_backend, train_continually
from minicl.experiments import Config, ResultFolder, check_memory, plain_errors


def main(args: argparse.Namespace) -> None:
    # The back end is the module that holds the arrays: NumPy, or CuPy on a GPU.
    xp = select_backend(args.backend, fallback=not args.no_fallback)

    # Five tasks. Each is the whole of MNIST at one angle, with the same ten labels.
    angles = (0, 22.5, 45, 67.5, 90)
    mnist = load_dataset("mnist").subset(args.train_size)
    tasks = rotated(mnist, angles)

    # A Config holds a run's settings, and is saved with its result. One for each width and seed:
    sizes = {"epochs": args.epochs, "train_size": args.train_size}
    protocol = Config(angles=angles, depth=1, lr=0.01, **sizes)
    configs = protocol.grid(args.widths, seeds=args.seeds)
    check_memory(configs, mnist, xp)
    folder = ResultFolder(args.out)

    for config in folder.pending(configs):
        # One hidden layer of ReLUs. The network's back end decides where the training happens.
        model = mlp(784, config.width, config.depth, classes=10, seed=config.seed).to(xp)

        # Plain SGD on one task after another. After each, the network is tested on all five.
        result = train_continually(
            model, tasks, SGD(config.lr), config.epochs, seed=config.seed, reference=args.reference
        )
        folder.add(config, result)

        # Read down a column: accuracy peaks when that angle is learned, and then fades.
        print(f"Width {config.width}, seed {config.seed}\n{result}\n", flush=True)

    # Forgetting (AF) is that fall from the peak, averaged over the tasks. Each doubling of the
    # width doubles the cost; see how little of AF it buys.
    print(folder.report())


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["auto", "numpy", "cupy"], default="auto")
    parser.add_argument("--no-fallback", action="store_true", help="make a missing GPU an error")
    parser.add_argument("--reference", action="store_true", help="never use a fast path")
    parser.add_argument("--widths", type=int, nargs="+", default=[32, 128, 512])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--epochs", type=int, default=5, help="per task (default: 5)")
    parser.add_argument("--train-size", type=int, help="images per task (default: all 60,000)")
    parser.add_argument("--out", help="folder for the results (default: a new one under runs/)")
    return parser.parse_args()


if __name__ == "__main__":
    with plain_errors():
        main(parse_arguments())
