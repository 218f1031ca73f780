"""Is a residual network an ODE solver? Theorems 2 and 3 of LipGrow, against the truth.

First, one block that turns the plane is cloned again and again, and its path closes in on the
half circle that solves the ODE. Then a small network learns MNIST and is made deeper, and each
bound is set beside the change that this really makes.
"""

import argparse
from pathlib import Path

import numpy as np

from minicl import SGD, load_dataset, residual_mlp, rotated, theory, train_continually
from minicl.experiments import claim_outputs, markdown_table, plain_errors
from minicl.growth import grow
from minicl.nn import Linear, Stage, stages
from minicl.plotting import new_figure

TURN = np.array([[0.0, -1.0], [1.0, 0.0]])
START, T = np.array([[1.0, 0.0]]), np.pi
CIRCLE = theory.ODE(lambda t, z: z @ TURN.T, L=1, M=1)  # z(t) = (cos t, sin t), so |z''| = 1
DEPTHS = [4, 8, 16, 32, 64, 128, 256]
GROWTHS = [("clone", 8), ("clone", 16), ("clone", 6), ("zero", 8), ("random", 8)]


def converge(path: Path) -> None:
    times = np.linspace(0, T, 1000)
    exact = np.stack([np.cos(times), np.sin(times)], axis=1)
    figure, (plane, in_time, errors) = new_figure(3, size=(4.6, 4.2))
    plane.plot(*exact.T, "k", label="the ODE's solution")
    in_time.plot(times, exact[:, 0], "k", label="the ODE's solution")

    stage, rows, colours = Stage([Linear(TURN)], T), [], {4: "C0", 16: "C1", 64: "C2"}
    for N in DEPTHS:
        grow(stage, N)
        z, bound = theory.trajectory(stage, START), theory.theorem_2(stage, CIRCLE, START)
        step, linear = (np.concatenate([form(t) for t in times]) for form in (z.step, z.linear))
        worst = np.linalg.norm(step - exact, axis=1).max()
        rows.append([N, bound.value, bound.measured, worst])
        if N in colours:
            plane.plot(
                *np.concatenate(z.states).T, ".-", color=colours[N], ms=4, label=f"{N} blocks"
            )
            in_time.plot(times, step[:, 0], color=colours[N], label=f"{N} blocks")
            in_time.plot(times, linear[:, 0], ":", color=colours[N])

    names = ["Theorem 2's bound at T", "error at T", "largest error of the step function"]
    styles = ["ks--", "C3o-", "C4x:"]
    for name, values, style in zip(names, np.array(rows).T[1:], styles, strict=True):
        errors.loglog(DEPTHS, values, style, label=name)
    errors.set_xticks(DEPTHS, DEPTHS)
    errors.set_yticks([0.03, 0.1, 0.3, 1, 3], ["0.03", "0.1", "0.3", "1", "3"])
    errors.minorticks_off()
    plane.set(title="The path from (1, 0)", xlabel="$z_1$", ylabel="$z_2$")
    plane.set_aspect("equal", "datalim")
    in_time.set(title="z(t) as steps, and as lines (dotted)", xlabel="Time t", ylabel="$z_1$")
    errors.set(title="Twice the depth, half the error", xlabel="Blocks", ylabel="Distance")
    for axes in (plane, in_time, errors):
        axes.legend(fontsize="small", loc="upper right" if axes is plane else "lower left")
        axes.grid(alpha=0.3)
    figure.savefig(path, dpi=120)
    print(markdown_table(["blocks", *names], [[N, *(f"{v:.3g}" for v in r)] for N, *r in rows]))


def deepen(epochs: int, seed: int) -> None:
    (task,) = tasks = rotated(load_dataset("mnist").subset(6000), [0])
    model = residual_mlp(784, 64, blocks=4, seed=seed)
    train_continually(model, tasks, SGD(0.01), epochs, seed=seed, progress=False)
    shallow, z = stages(model)["stage1"], theory.stage_input(model, task.test_data()[0][:1000])

    rows = []
    for method, blocks in GROWTHS:
        deep = shallow.copy()
        grow(deep, blocks, method, seed)
        bounds = [
            theory.depth_certificate(shallow, deep, z),
            theory.theorem_3(shallow, deep, z),
            theory.general_depth_bound(shallow, deep, z),
            theory.theorem_3(shallow, deep, z, as_printed=True),
            theory.appendix_a(shallow, deep, z),
        ]
        cells = [f"{round(b.value, 9):.3g}{'' if b.hypotheses_hold else '*'}" for b in bounds]
        rows.append([f"{method}, 4 to {blocks}", f"{round(bounds[0].measured, 9):.3g}", *cells])
    names = ["(D)", "Theorem 3", "general", "Theorem 3, as printed", "appendix A"]
    print(markdown_table(["growth", "change", *names], rows))
    L, size = max(map(theory.lipschitz_bound, shallow.fs)), np.linalg.norm(shallow(z), axis=1)
    print(f"\nMeans over 1,000 test images. The output's length is {size.mean():.3g}; L = {L:.3g}.")
    print("* Not guaranteed: this growth does not meet the statement's hypotheses.")


def main(args: argparse.Namespace) -> None:
    out = claim_outputs(args.out, ["euler.png"])
    print("Half a circle, by Euler's method:\n")
    converge(out / "euler.png")
    print("\nHow far growing moves the output of a stage that has learned MNIST:\n")
    deepen(args.epochs, args.seed)
    print(f"The plot is in {out}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=5, help="before growing (default: 5)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", help="folder for the plot (default: a new one under runs/)")
    with plain_errors():
        main(parser.parse_args())
