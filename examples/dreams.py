"""Generative replay on Split MNIST: what does the VAE still dream of, after five tasks?

It has seen real zeros and ones only in the first task. Since then it has learned them again and
again from its own dreams. This takes a few minutes, and draws a row of dreams for each task.
"""

import argparse

from minicl import Adam, load_dataset, mlp, select_backend, split, train_continually
from minicl.experiments import plain_errors
from minicl.strategies import GenerativeReplay


def main(args: argparse.Namespace) -> None:
    tasks = split(load_dataset(args.dataset), tasks=5, setting="class")
    model = mlp(tasks[0].inputs, 400, 2, tasks[0].classes).to(select_backend(args.backend))
    strategy = GenerativeReplay()
    print(train_continually(model, tasks, Adam(), args.epochs, 128, strategy=strategy))
    strategy.plot(tasks, args.out)
    print(f"The dreams are in {args.out}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["auto", "numpy", "cupy"], default="auto")
    parser.add_argument("--dataset", default="mnist", help="a name or a path (default: mnist)")
    parser.add_argument("--epochs", type=int, default=10, help="per task (default: 10)")
    parser.add_argument("--out", default="dreams.png", help="the picture's file")
    return parser.parse_args()


if __name__ == "__main__":
    with plain_errors():
        main(parse_arguments())
