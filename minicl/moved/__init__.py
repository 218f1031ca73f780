"""Keeps names importable from the files that held them in an earlier release."""

from importlib import import_module

from minicl.moved import data  # noqa: F401

MOVED = [  # the name, its earlier module, and its present one
    ("mlp", "nn.model", "nn"),
    ("prefixed", "nn.layers", "nn.parameters"),
    ("Lesson", "continual.hooks", "continual.lesson"),
    ("Stopwatch", "continual.hooks", "continual.progress"),
    ("CHUNK", "continual.evaluation", "backend"),
    ("DIVERGED", "continual.loop", "continual.lesson"),
    ("parse_options", "strategies.catalog", "options"),
]

for name, earlier, present in MOVED:
    value = getattr(import_module(f"minicl.{present}"), name)
    setattr(import_module(f"minicl.{earlier}"), name, value)
