"""Plug-ins by which a test follows a command in another process, and what that command leaves."""

import json

import numpy as np

PLUGINS = "own/hooks.py"
HOOK = f"{PLUGINS}:Noise"
SOURCE = """
import time
from pathlib import Path

import numpy as np
from minicl.continual import Hook

from neighbour import SCALE


class Noise(Hook):
    '''Its state changes the weights, so any loss of it shows.'''

    def __init__(self):
        self.rng, self.steps = np.random.default_rng(5), 0

    def before_step(self, step):
        self.steps += 1
        step.x = step.x + np.float32(SCALE * self.rng.random())

    def after_epoch(self, lesson):
        self.log("steps", self.steps)
        self.log("draw", self.rng.random())
        if Path("ticks").exists():
            with open("ticks", "a") as file:
                file.write(".")
            time.sleep(0.01)


class Gate(Hook):
    def before_training(self, lesson):
        while not Path("open").exists():
            time.sleep(0.01)


class Endless(Hook):
    '''The seeds 0 and 1 finish, and the others never do.'''

    def before_training(self, lesson):
        if lesson.seed > 1:
            Path(f"endless-{lesson.seed}").touch()
            while True:
                time.sleep(0.01)
"""


def write_plugins(folder):
    (folder / "own").mkdir()
    (folder / PLUGINS).write_text(SOURCE)
    (folder / "own/neighbour.py").write_text("SCALE = 0.1\n")


def outcome(folder):
    """All that a folder's runs record, other than times, and every array of its models."""

    def untimed(found):
        return {k: v for k, v in found.items() if "seconds" not in k and k != "environment"}

    (file,) = folder.glob("*.json")
    runs, arrays = json.loads(file.read_bytes(), object_hook=untimed)["runs"], {}
    for path in folder.glob("models/*/*.npz"):
        with np.load(path) as saved:
            arrays[path.relative_to(folder)] = {name: saved[name].tobytes() for name in saved}
    assert arrays and all("draw" in run["measurements"] for run in runs)
    return runs, arrays
