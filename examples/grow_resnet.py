"""Can a network start shallow, grow deep, and save time? LipGrow (Dong, Liu, Li and Shang, 2020).

Four residual networks learn MNIST digits at five angles, all mixed together:

    shallow   2 blocks throughout. This is the control: if it does as well, depth was not needed.
    deep      8 blocks throughout.
    fixed     2, 4 and then 8 blocks, for a third of the epochs each.
    adaptive  2, 4 and then 8 blocks, growing when the blocks' Lipschitz constant has risen by 40%.
"""

import argparse

from minicl import load_dataset
from minicl.experiments import Resources, plain_errors, raise_failures
from minicl.experiments.depth import SCHEDULES, GrowthConfig, GrowthFolder, GrowthSweep


def main(args: argparse.Namespace) -> None:
    config = GrowthConfig(
        # Upright MNIST is too easy, and a wide network too able, for depth to make a difference.
        mix_rotations=True,
        widths=(24,),
        # A block is one Euler step z ← z + h f(z). Growing clones each block and halves h = T / N.
        blocks=(2, 4, 8),
        time=3.0,
        # The trigger averages over a window of epochs. If it has not fired in time, growth is
        # forced, so that the final depth is still trained for the reserved epochs.
        tolerance=1.4,
        window=max(1, args.epochs // 10),
        reserve=max(1, args.epochs * 4 // 15),
        # The rate falls along a cosine, and starts again at each growth.
        lr=0.05,
        lr_schedule="adaptive-cosine",
        epochs=args.epochs,
        train_size=args.train_size,
    )
    folder = GrowthFolder(args.out)
    resources = Resources(backend=args.backend, fallback=not args.no_fallback)

    # docs/growth.md shows what one of these runs is made of: a model, and two hooks.
    configs = config.compared(SCHEDULES, args.seeds)
    raise_failures(GrowthSweep(configs, load_dataset("mnist"), folder, resources).run())

    # In growth.png, see the error jump when the rate restarts, and end near the deep network's.
    print(folder.report())


def parse_arguments() -> argparse.Namespace:
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=layout)
    parser.add_argument("--backend", choices=["auto", "numpy", "cupy"], default="auto")
    parser.add_argument("--no-fallback", action="store_true", help="make a missing GPU an error")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--epochs", type=int, default=30, help="default: 30")
    parser.add_argument("--train-size", type=int, help="images (default: all 60,000)")
    parser.add_argument("--out", help="folder for the results (default: a new one under runs/)")
    return parser.parse_args()


if __name__ == "__main__":
    with plain_errors():
        main(parse_arguments())
