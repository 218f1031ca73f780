"""Report the back end, device, BLAS and data folder that minicl would use."""

import argparse

from minicl.backend import gpu_problem, select_backend
from minicl.cli.options import add_data_dir
from minicl.data import data_folder
from minicl.experiments.engine.record import environment
from minicl.machine import available_memory, usable_threads


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_dir(parser)


def main(args: argparse.Namespace) -> None:
    problem = gpu_problem()
    xp = select_backend("numpy" if problem else "cupy")
    found = environment(xp)
    facts = {
        "versions": ", ".join(f"{name} {number}" for name, number in found["versions"].items()),
        "back end": xp.__name__,
        "device": f"{found['device']}, {available_memory(xp) / 1e9:.1f} GB available",
        "GPU": problem or "working",
        "BLAS": f"{found['blas']}, {found['blas_threads'] or 'an unknown number of'} threads",
        "threads": f"up to {usable_threads()} for minicl's own work",
        "data folder": f"{data_folder(args.data_dir)} (MNIST is built in)",
    }
    for name, fact in facts.items():
        print(f"{name:<12} {fact}")
