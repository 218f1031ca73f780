"""Time 100 permuted tasks of 1,000 images, with the whole accuracy matrix, in several checkouts.

    git worktree add ../released 9d387e0
    python benchmarks/many_tasks.py . ../released

The checkouts take turns, each in a process of its own. The time is from the loaded data on.
"""

import argparse
import subprocess
import sys
from statistics import median

from minicl.experiments import markdown_table

RUN = """
import time
from minicl import SGD, load_dataset, mlp, permuted, select_backend, train_continually
data, xp = load_dataset("mnist").subset(1000), select_backend("{backend}", fallback=False)
start = time.perf_counter()
model, tasks = mlp(784, {width}).to(xp), permuted(data, {tasks})
result = train_continually(model, tasks, SGD(0.01), {epochs}, progress=False)
print(time.perf_counter() - start, 100 * result.metrics["AA"])
"""


def run(checkout: str, script: str) -> list[float]:
    """Return the seconds and the AA. Python imports minicl from the folder that it starts in."""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=checkout, text=True)
    return [float(word) for word in printed.split()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", nargs="*", default=["."])
    parser.add_argument("--backend", choices=["numpy", "cupy"], default="numpy")
    for name, default in {"width": 32, "tasks": 100, "epochs": 1, "turns": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default: {default}")
    args = parser.parse_args()
    script = RUN.format(**vars(args))
    turns = [[run(checkout, script) for checkout in args.checkouts] for _ in range(args.turns)]
    rows = [
        [checkout, *(f"{median(values):.2f}" for values in zip(*own, strict=True))]
        for checkout, own in zip(args.checkouts, zip(*turns, strict=True), strict=True)
    ]
    print(markdown_table(["checkout", "seconds", "AA"], rows))


if __name__ == "__main__":
    main()
