"""How much can a network have forgotten? Bounds against the truth, on Rotated MNIST.

A network learns upright digits, and then digits turned by 22.5 degrees. Its logits on the upright
test images drift. The width paper bounds that drift by norms of the weights; the certificate (C)
also looks at the old activations, and comes far closer.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from minicl import (
    SGD,
    Model,
    Task,
    load_dataset,
    mlp,
    rotated,
    select_backend,
    theory,
    train_continually,
)
from minicl.continual import accuracy, placement
from minicl.experiments import (
    Config,
    check_memory,
    claim_outputs,
    markdown_table,
    plain_errors,
    write_csv,
)
from minicl.fast import fastest_epoch
from minicl.plotting import new_figure, width_axis

Row = dict[str, Any]


def bounds(old: Model, new: Model, task: Task) -> Row:
    """Each bound on the largest drift over the old task's test set."""
    x, y = task.test_data(*placement(old))
    change = theory.compare(old, new, x)
    # As printed. These networks have biases, like the paper's own, which it does not cover.
    paper = theory.theorem_4_1([old, new], x, t=0, later=1)
    return {
        "drift": paper.measured,
        "certificate": theory.certificate(change).value,
        "tight_certificate": theory.certificate(change, tight=True).value,
        "paper_bound": paper.value,
        "lemma_c3": theory.lemma_c3(change).value,
        "perturbation_bound": theory.perturbation_bound(change).value,
        "theorem_4_8": theory.theorem_4_8([old, new], x, t=0, later=1).value,
        "weights_only_certificate": theory.weights_only_certificate(change).value,
        "compounded_bound": theory.compounded_bound([old, new], x, t=0, later=1).value,
        "stability_bound": theory.stability_bound(change).value,
        "lemma_4_4_looseness": theory.lemma_4_4([old, new], 0, "hidden1").looseness,
        "hypotheses_hold": paper.hypotheses_hold,
        "failed_hypotheses": "; ".join(paper.failed),
        "accuracy": accuracy(new, x, y),
        "certified_accuracy": theory.certified_accuracy(change, y),
    }


def while_learning(old: Model, tasks: list[Task], epochs: int) -> list[Row]:
    """True and certified accuracy on the first task, after 1, 2, 4, ... steps on the second."""
    xp, dtype = placement(old)
    (x_old, y_old), (x, y) = tasks[0].test_data(xp, dtype), tasks[1].train_data(xp, dtype)
    rng = np.random.default_rng(0)
    order = xp.asarray(np.concatenate([rng.permutation(len(x)) for _ in range(epochs)]))
    model, rows, done, last = old.copy(), [], 0, -(-len(order) // 32)
    while done < last:
        steps = min(max(1, 2 * done), last)
        fastest_epoch(model, SGD(0.01), x, y, order[32 * done : 32 * steps], 32)
        certified = theory.certified_accuracy(theory.compare(old, model, x_old), y_old)
        rows.append({"steps": steps, "true": accuracy(model, x_old, y_old), "certified": certified})
        done = steps
    return rows


def plot_bounds(rows: list[Row], path: Path) -> None:
    depths = sorted({row["depth"] for row in rows})
    figure, panels = new_figure(len(depths), size=(4.4, 4.4))
    curves = {
        "paper_bound": "Theorem 4.1, as printed",
        "certificate": "certificate (C)",
        "tight_certificate": "(C), tight",
        "drift": "measured drift",
    }
    for axes, depth in zip(panels, depths, strict=True):
        shown = sorted((row for row in rows if row["depth"] == depth), key=lambda row: row["width"])
        widths = [row["width"] for row in shown]
        for key, label in curves.items():
            style = "x:" if key == "tight_certificate" else "o-"  # it lies almost on (C)
            axes.semilogy(widths, [row[key] for row in shown], style, label=label)
        width_axis(axes, widths)
        axes.set_title(f"Hidden layers: {depth}")
        axes.set_ylim(min(r["drift"] for r in rows) / 2, max(r["paper_bound"] for r in rows) * 2)
    panels[0].set_ylabel("Largest change in the old task's logits")
    figure.legend(
        *panels[0].get_legend_handles_labels(),
        loc="outside lower center",
        ncols=2 * min(2, len(depths)),
    )
    figure.savefig(path, dpi=120)


def plot_certified(curves: dict[int, list[Row]], width: int, path: Path) -> None:
    figure, (axes,) = new_figure(size=(6.4, 4.4))
    for i, (depth, rows) in enumerate(curves.items()):
        for key, style in [("true", "-"), ("certified", "o--")]:
            percent = [100 * row[key] for row in rows]
            axes.semilogx(
                [row["steps"] for row in rows],
                percent,
                f"{style}C{i}",
                label=f"depth {depth}, {key}",
            )
    axes.set(
        xlabel="Steps on the second task", ylabel="Accuracy on the first task (%)", ylim=(-2, 100)
    )
    axes.set_title(f"What can be proved to remain, at width {width}")
    axes.legend(fontsize="small")
    axes.grid(alpha=0.3)
    figure.savefig(path, dpi=120)


def main(args: argparse.Namespace) -> None:
    xp = select_backend(args.backend)
    mnist = load_dataset("mnist").subset(args.train_size)
    tasks = rotated(mnist, angles=[0, 22.5])
    configs = Config(epochs=args.epochs, seed=args.seed).grid(args.widths, args.depths)
    check_memory(configs, mnist, xp)
    out = claim_outputs(args.out, ["bounds.csv", "bounds.png", "certified_accuracy.png"])

    rows, curves, shown_width = [], {}, sorted(args.widths)[(len(args.widths) - 1) // 2]
    for config in configs:
        model, snapshots = (
            mlp(784, config.width, config.depth, seed=args.seed).to(xp),
            theory.Snapshots(),
        )
        train_continually(model, tasks, SGD(0.01), args.epochs, seed=args.seed, hooks=[snapshots])
        old, new = snapshots.models
        rows.append({"width": config.width, "depth": config.depth} | bounds(old, new, tasks[0]))
        write_csv(out / "bounds.csv", rows)
        if config.width == shown_width:
            curves[config.depth] = while_learning(old, tasks, args.epochs)

    plot_bounds(rows, out / "bounds.png")
    plot_certified(curves, shown_width, out / "certified_accuracy.png")
    names = {
        "certificate": "(C)",
        "tight_certificate": "(C), tight",
        "perturbation_bound": "(P)",
        "lemma_c3": "C.3",
        "paper_bound": "4.1",
        "theorem_4_8": "4.8",
    }
    table = [
        [
            *(row["depth"], row["width"], f"{row['drift']:.1f}"),
            *(f"{row[key] / row['drift']:.3g}x" for key in names),
            *(f"{100 * row[key]:.1f}" for key in ("accuracy", "certified_accuracy")),
        ]
        for row in rows
    ]
    print(
        markdown_table(["depth", "width", "drift", *names.values(), "accuracy", "certified"], table)
    )
    print("\nBounds are multiples of the drift; accuracies are on the old task, in percent.")
    print("Only (C) is guaranteed here: the others do not cover biases.")
    print(f"Results and plots are in {out}")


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
