"""A strategy and a layer of your own, run through the same API and sweeps as minicl's.

The command line finds them too, with the constructor's arguments as options:

    minicl run --strategy naive examples/custom_strategy.py:PullBack --option share=0.5
    minicl run --activation examples/custom_strategy.py:Swish
"""

import argparse
from collections.abc import Mapping

import numpy as np

from minicl import (
    SGD,
    Strategy,
    array_module,
    check_gradients,
    load_dataset,
    mlp,
    rotated,
    train_continually,
)
from minicl.backend import Array
from minicl.continual import Lesson, Origin
from minicl.experiments import Config, ResultFolder, Sweep, plain_errors, raise_failures
from minicl.nn import Layer
from minicl.strategies.penalty import inherit


class PullBack(Strategy):
    """After each task, go part of the way back: θ ← θ + share · (θ before the task - θ)."""

    def __init__(self, share: float = 0.3) -> None:
        self.share = share

    def before_training(self, lesson: Lesson) -> None:
        # Copies, since training changes the arrays in place. The underscore keeps them out of
        # checkpoints, which are made between tasks.
        self._before = {name: p.copy() for name, p in lesson.network.parameters().items()}

    def after_growth(self, lesson: Lesson, origins: Mapping[str, Origin]) -> None:
        self._before = inherit(self._before, lesson, origins, power=1)  # only if the network grows

    def after_training(self, lesson: Lesson) -> None:
        if lesson.task > 0:  # before the first task there was nothing worth going back to
            params = lesson.network.parameters()
            for name, before in self._before.items():
                params[name] += self.share * (before - params[name])


class Swish(Layer):
    """y = x σ(x), so dx = dy · (σ + y (1 - σ))."""

    def forward(self, x: Array) -> tuple[Array, tuple[Array, Array]]:
        sigma = (1 + array_module(x).tanh(x / 2)) / 2
        y = x * sigma
        return y, (sigma, y)

    def backward(self, dy: Array, cache: tuple[Array, Array]) -> tuple[Array, dict[str, Array]]:
        sigma, y = cache
        return dy * (sigma + y * (1 - sigma)), {}


def main(args: argparse.Namespace) -> None:
    check_gradients(Swish(), np.random.default_rng(0).standard_normal((4, 3)))  # always, first

    # In Python, hand over the objects themselves.
    mnist = load_dataset("mnist")
    model = mlp(784, 64, activation=lambda width: Swish())
    tasks = rotated(mnist.subset(args.train_size))
    print(train_continually(model, tasks, SGD(0.01), strategy=PullBack()), end="\n\n")

    # In a sweep, name them as FILE.py:CLASS, which any worker process can look up.
    strategies = ["naive", f"{__file__}:PullBack", f"{__file__}:PullBack+replay"]
    configs = [Config(width=64, train_size=args.train_size, strategy=name) for name in strategies]
    folder = ResultFolder(args.out)
    raise_failures(Sweep(configs, [mnist], folder).run())
    print(folder.report())


if __name__ == "__main__":
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=layout)
    parser.add_argument("--train-size", type=int, default=5000, help="images per task")
    parser.add_argument("--out", help="folder for the results (default: a new one under runs/)")
    with plain_errors():
        main(parser.parse_args())
