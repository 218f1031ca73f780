"""Your own classes, named as FILE.py:CLASS so that a command line or a worker can find them.

A file is run only when you ask to train with it. Reading results that name it never runs it.
"""

import hashlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from minicl.errors import require
from minicl.nn import Layer

T = TypeVar("T")


def is_plugin(name: str) -> bool:
    return ".py:" in name


def plugin_digest(name: str) -> str:
    """A fingerprint of the file, by which a sweep notices that it has been edited."""
    path = Path(name.rpartition(":")[0]).expanduser()
    require(path.is_file(), f"there is no file {path}")
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]


def load_plugin(name: str, base: type[T]) -> type[T]:
    file, _, wanted = name.rpartition(":")
    key = f"minicl_plugin_{plugin_digest(name)}"
    if key not in sys.modules:
        path = Path(file).expanduser().absolute()
        sys.modules[key] = module = ModuleType(key)
        module.__file__ = str(path)
        try:  # not by `import`, whose cache can miss an edit
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except BaseException:
            del sys.modules[key]
            raise
    found = {
        label: value
        for label, value in vars(sys.modules[key]).items()
        if isinstance(value, type) and issubclass(value, base) and value.__module__ == key
    }
    require(
        wanted in found,
        f"{file} defines no {base.__name__} called {wanted}; it has {', '.join(found) or 'none'}",
    )
    return found[wanted]


def layer_maker(name: str) -> Callable[[int], Layer]:
    """For `mlp`'s activation. The class is given the width if it has a required argument."""
    kind: Callable[..., Layer] = load_plugin(name, Layer)
    wants_width = any(p.default is p.empty for p in inspect.signature(kind).parameters.values())
    return lambda width: kind(width) if wants_width else kind()
