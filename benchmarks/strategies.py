"""Time a training step under each strategy, as a multiple of the reference step without one.

The strategies take turns within one process, on the second of two tasks, when all are at work.
Each figure is the median of the turns. What is done once a task, such as EWC's Fisher, is left out.
"""

import argparse
import time
from collections.abc import Callable
from statistics import median
from types import ModuleType

from contenders import setup

from minicl import SGD, Adam, load_dataset, mlp, rotated, select_backend
from minicl.continual import Lesson, Task, Trainer, reference_epoch, untrained_result
from minicl.experiments import markdown_table
from minicl.strategies import ALL_STRATEGIES, make_strategies

NAMES = [name for name in ALL_STRATEGIES if name not in ("joint", "online-ewc")]
CASES = [(32, 1, SGD, 32), (256, 1, SGD, 32), (2048, 1, SGD, 32), (400, 2, Adam, 128)]


def timer(name: str, case: tuple, tasks: list[Task], xp: ModuleType) -> Callable[[], float]:
    """A function that trains for an epoch, and returns the seconds a step."""
    width, depth, optimizer, batch = case
    classes = [10, 10] if name == "packnet" else 10  # it needs a head for each task
    model, (strategy,) = mlp(784, width, depth, classes).to(xp), make_strategies(name)
    trainer = Trainer(optimizer(), 1, batch, progress=False)
    trainer.learn_next(model, tasks, untrained_result(model, tasks), [strategy])
    x, y = tasks[1].train_data(xp)
    lesson = Lesson(model, model.subnetwork(1), x, y, trainer.optimizer, 1, batch, 0, 1, 2)
    strategy.before_training(lesson)
    hooks = [] if name == "naive" else [strategy]

    def epoch() -> float:
        start = time.perf_counter()
        strategy.before_epoch(lesson)
        data = lesson.x, lesson.y, xp.arange(len(lesson.x))
        float(reference_epoch(lesson.network, lesson.optimizer, *data, batch, hooks))
        return (time.perf_counter() - start) * batch / len(lesson.x)

    return epoch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["numpy", "cupy"], default="numpy")
    parser.add_argument("--turns", type=int, default=7)
    parser.add_argument("--strategies", nargs="+", default=NAMES[1:], help="default: all")
    args = parser.parse_args()
    xp = select_backend(args.backend, fallback=False)
    tasks = rotated(load_dataset("mnist").validation(0.01).subset(2048), [0, 45])

    names, columns = ["naive", *args.strategies], []
    for case in CASES:
        timers = [timer(name, case, tasks, xp) for name in names]
        turns = [[epoch() for epoch in timers] for _ in range(args.turns)]
        naive, *others = (median(times) for times in zip(*turns, strict=True))
        network = f"{case[1]} x {case[0]:,}, {case[2].__name__}, batch {case[3]}"
        columns.append([network, f"{1e6 * naive:,.0f}", *(f"{t / naive:.2f}" for t in others)])
    header, *rows = zip(["hidden layers", "reference, µs", *names[1:]], *columns, strict=True)
    print(setup(xp), end="\n\n")
    print(markdown_table(header, rows))


if __name__ == "__main__":
    main()
