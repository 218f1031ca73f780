"""Which strategies stop forgetting? It depends on the setting, as Split MNIST shows.

The digits come in five pairs: 0/1, then 2/3, and so on. What is asked at the end differs:

    task    given the pair, which of its two digits is this?
    domain  is this the first or the second digit of its pair, whichever pair that is?
    class   which of the ten digits is this?
"""

import argparse

from minicl import load_dataset
from minicl.experiments import Config, Resources, ResultFolder, Sweep, plain_errors, raise_failures
from minicl.strategies import STRATEGIES

STRENGTHS = {"ewc": 100.0, "online-ewc": 100.0, "si": 30.0}


def main(args: argparse.Namespace) -> None:
    # These runs are short and leave the importances small, so the penalties are made stronger
    # than by default. To tune a strength yourself, use `minicl run --validation 0.1`.
    configs = [
        Config(
            scenario="split",
            setting=setting,
            strategy=strategy,
            strength=STRENGTHS.get(strategy),
            width=100,
            epochs=args.epochs,
            train_size=args.train_size,
            seed=seed,
        )
        for seed in args.seeds
        for setting in args.settings
        for strategy in args.strategies
    ]
    folder, resources = ResultFolder(args.out), Resources(backend=args.backend, jobs=args.jobs)
    varying = ["setting", "heads", "strategy", "strength"]  # what its runs may differ in
    raise_failures(Sweep(configs, [load_dataset("mnist")], folder, resources, varying).run())

    # In the class setting, the penalties end near 20%: they know only the last pair. That is no
    # bug. A network that never sees a 0 beside a 9 is never taught to tell them apart.
    print(folder.report())


def parse_arguments() -> argparse.Namespace:
    layout, settings = argparse.RawDescriptionHelpFormatter, ["task", "domain", "class"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=layout)
    parser.add_argument("--backend", choices=["auto", "numpy", "cupy"], default="auto")
    parser.add_argument("--strategies", nargs="+", default=list(STRATEGIES), help="default: ten")
    parser.add_argument("--settings", nargs="+", choices=settings, default=settings)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--epochs", type=int, default=5, help="per task (default: 5)")
    parser.add_argument("--train-size", type=int, default=2000, help="per task (default: 2,000)")
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time (default: 1)")
    parser.add_argument("--out", help="folder for the results (default: a new one under runs/)")
    return parser.parse_args()


if __name__ == "__main__":
    with plain_errors():
        main(parse_arguments())
