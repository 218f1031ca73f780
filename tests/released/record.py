"""Write down what a release offers and stores, so that later versions can be held to it.

Run this file with the release first on the path, and give it a new folder beside this file:

    git worktree add ../release COMMIT
    PYTHONPATH=../release python tests/released/record.py tests/released/COMMIT ../release

The tests use the same functions on today's code. So use only released names here.
"""

import argparse
import ast
import dataclasses
import importlib
import inspect
import json
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
from minicl.experiments.job import Job

import minicl
from minicl import SGD, Adam, Dataset, Grower, mlp, residual_mlp, resnet, train_continually
from minicl.cli import make_parser
from minicl.continual import CropAndFlip
from minicl.experiments import Config, Resources, ResultFolder, Sweep
from minicl.experiments.depth import GrowthConfig, GrowthFolder, GrowthJob, GrowthSweep
from minicl.experiments.depth.job import EveryEpoch
from minicl.growth import BetweenTasks, RateSchedule

PACKAGES = ["", ".nn", ".data", ".continual", ".strategies", ".growth", ".fast", ".theory"]
PACKAGES += [".experiments", ".experiments.depth", ".course", ".plotting"]
PROGRAMS = ["examples", "tutorials", "benchmarks", "minicl/course/assignments"]


# Names, arguments and flags


def public_names(root):
    """Each package's `__all__`, and whatever else the release's own programs import."""
    modules = [importlib.import_module(f"minicl{package}") for package in PACKAGES]
    names = {f"{module.__name__}:{name}" for module in modules for name in module.__all__}
    for path in [path for folder in PROGRAMS for path in (root / folder).glob("*.py")]:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("minicl."):
                names |= {f"{node.module}:{alias.name}" for alias in node.names}
    return sorted(names)


def look_up(name):
    module, _, attribute = name.partition(":")
    return getattr(importlib.import_module(module), attribute)


def arguments(function):
    """[name, kind, default] of each. A default that is no plain value is only noted as there."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []

    def default(value):
        plain = isinstance(value, bool | int | float | str | tuple | None)
        return None if value is inspect.Parameter.empty else repr(value) if plain else "..."

    return [[p.name, p.kind.name, default(p.default)] for p in parameters]


def interface(thing):
    """The arguments of a function, or of a class and each of its members. Or a table's keys."""
    if isinstance(thing, dict):
        return {str(key): [] for key in thing}
    found = {"()": arguments(thing)} if callable(thing) else {}
    if inspect.isclass(thing):
        for name in dir(thing):
            ours = [base for base in thing.__mro__ if base.__module__.startswith("minicl")]
            if not name.startswith("_") and any(name in vars(base) for base in ours):
                member = getattr(thing, name)
                found[name] = arguments(member) if inspect.isroutine(member) else []
        if dataclasses.is_dataclass(thing):
            found |= {field.name: [] for field in dataclasses.fields(thing)}
    return found


def flags(parser, command="minicl"):
    """{"minicl run --widths": what it takes}, for every command."""
    found = {}
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, subparser in action.choices.items():
                found |= flags(subparser, f"{command} {name}")
            continue
        for flag in action.option_strings or [action.dest]:
            found[f"{command} {flag}"] = [action.nargs, list(action.choices or [])]
    return found


# Seeded runs. Batches divide the data evenly.


def tiny():
    """48 and 60 MNIST digits, at 7 by 7 pixels."""
    mnist = minicl.load_dataset("mnist")
    x, y = mnist.x_test[:108, 2::4, 2::4], mnist.y_test[:108]
    return Dataset(x[:48], y[:48], x[48:], y[48:], name="tiny")


def seeded_runs():
    """{name: a function that makes the model, the optimiser and the other arguments}"""
    heads = [10] * 3
    runs = {
        "sgd": lambda: (mlp(49, 8, 2), SGD(0.1), {}),
        "reference": lambda: (mlp(49, 8, 2), SGD(0.1), {"reference": True}),
        "adam, kept": lambda: (mlp(49, 8), Adam(0.01), {"keep_optimizer": True}),
        "tanh, momentum": lambda: (mlp(49, 8, activation="tanh"), SGD(0.1, 0.9, 0.01), {}),
        "masks": lambda: (mlp([49] * 3, 12, 2, heads, alpha=0.5), SGD(0.1), {}),
        "batch norm, replay": lambda: (
            residual_mlp(49, 6, 2, heads, batch_norm=True),
            SGD(0.05),
            {"strategy": "replay"},
        ),
        "convolutions, ewc": lambda: (
            resnet((7, 7), 10, widths=(2, 3)),
            SGD(0.05, 0.5),
            {"strategy": "ewc", "hooks": [CropAndFlip((7, 7), 1)]},
        ),
        "growth, si": lambda: (
            residual_mlp(49, 6, 1),
            SGD(0.1),
            {
                "strategy": "si",
                "hooks": [Grower([1, 2, 4], BetweenTasks()), RateSchedule("cosine", 0.1)],
            },
        ),
    }
    for name in ["joint", "l2", "online-ewc", "lwf", "agem", "ewc+replay", "der+++si+lwf"]:
        more = {"strategy": name}
        runs[name] = lambda more=more: (mlp(49, 8), SGD(0.1), more)
        runs[f"{name}, masks"] = lambda more=more: (mlp(49, 12, 1, heads, alpha=0.5), SGD(), more)
    return runs


def outcome(make, dataset):
    """The accuracies of a run in float64, and a random projection of each of its arrays."""
    model, optimizer, more = make()
    tasks = minicl.rotated(dataset, [0, 45, 90])
    model.astype(np.float64)
    result = train_continually(model, tasks, optimizer, 2, 8, seed=3, progress=False, **more)
    sums = {
        name: float(np.vdot(array, np.random.default_rng(0).standard_normal(array.shape)))
        for name, array in model.arrays().items()
    }
    return {"accuracy": [result.initial_accuracy, *result.accuracy], "sums": sums}


# Files

BASE = {"dataset": "tiny", "tasks": 3, "width": 6, "epochs": 2, "batch_size": 8, "lr": 0.05}
SWEEPS = {
    "masks": {"alpha": 0.5, "setting": "task", "strategy": "ewc+replay", "buffer_size": 10}
    | {"movement": True, "joint": True, "eval_every": 5},
    "growing": {"network": "dense", "blocks": (1, 2), "strategy": "si+lwf", "optimizer": "adam"}
    | {"lr": 0.01, "keep_optimizer": True},
}
GROWTH = {"dataset": "tiny", "network": "conv", "widths": (2,), "blocks": (1, 2), "crop": 1}
GROWTH |= {"schedule": "fixed", "epochs": 4, "batch_size": 8}
MODELS = {
    "mlp": lambda: mlp([49, 49], 6, 2, [10, 3], seed=1, activation="tanh", alpha=0.5),
    "residual_mlp": lambda: residual_mlp(49, 4, 2, seed=1, batch_norm=True),
    "resnet": lambda: resnet((7, 7), 10, seed=1, widths=(2, 3)),
}
ON_NUMPY = Resources(backend="numpy")


def write_sweeps(out, dataset):
    """Each folder gets seed 0 finished and seed 1 stopped half-way. Returns how seed 1 ends."""
    ends = {}
    for name, settings in SWEEPS.items():
        finished, begun = Config(**BASE | settings).grid(seeds=[0, 1])
        folder, job = ResultFolder(out / name), Job(begun, "numpy", progress=False)
        Sweep([finished], [dataset], folder, ON_NUMPY).run()
        ends[name] = job.run(dataset, folder.checkpoint(begun)).to_json()
        folder.discard_checkpoint(begun)
        for _ in range(2):
            job.run(dataset, folder.checkpoint(begun), one_stage=True)

    finished, begun = GrowthConfig(**GROWTH).compared(["fixed"], [0, 1])
    folder, job = GrowthFolder(out / "growth"), GrowthJob(begun, "numpy", progress=False)
    GrowthSweep([finished], dataset, folder, ON_NUMPY).run()
    ends["growth"] = job.run(dataset, folder.checkpoint(begun)).to_json()
    folder.discard_checkpoint(begun)

    def stopping(self, lesson, save=EveryEpoch.after_epoch):
        save(self, lesson)
        if lesson.epoch == 3:
            raise KeyboardInterrupt

    EveryEpoch.after_epoch = stopping
    with suppress(KeyboardInterrupt):
        job.run(dataset, folder.checkpoint(begun))
    for lock in out.glob("*/.lock"):
        lock.unlink()
    return ends


def write_models(out, dataset):
    """Returns each model's logits for two examples."""
    task, logits = minicl.Task("tiny", dataset), {}
    for name, make in MODELS.items():
        train_continually(model := make(), [task], SGD(), 1, 8, progress=False)
        minicl.save_model(model, out / f"{name}.npz", {"name": name}, {"v": np.arange(3)})
        logits[name] = model(task.test_data()[0][:2], 0).tolist()
    return logits


def write_json(path, table):
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in table.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    out, release = map(Path, sys.argv[1:])
    assert Path(minicl.__file__).is_relative_to(release.resolve()), "this is another minicl"
    out.mkdir()
    data = tiny()
    write_json(out / "names.json", {n: interface(look_up(n)) for n in public_names(release)})
    write_json(out / "flags.json", flags(make_parser()))
    write_json(out / "runs.json", {n: outcome(make, data) for n, make in seeded_runs().items()})
    write_json(out / "logits.json", write_models(out, data))
    write_json(out / "ends.json", write_sweeps(out, data))
