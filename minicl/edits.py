"""Noticing that a function of minicl's has been changed, so that no shortcut skips the change.

A shortcut, such as the fast path, computes what some readable function computes, without calling
it. That is right only while the function is the one that the shortcut was tested against. So
originals.json holds a fingerprint of each such function's code. An edit to the source, or a patch
in a running program, gives another fingerprint. Comments and docstrings do not count.
"""

import hashlib
import inspect
import json
import linecache
import os
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

PLACES = (type, ModuleType)  # where functions are defined
PACKAGE = Path(__file__).parent
ORIGINALS: dict[str, str] = json.loads((PACKAGE / "originals.json").read_text(encoding="utf-8"))
_verified: dict[tuple[object, str], CodeType | None] = {}  # the code last found to be original


def is_original(owner: object, name: str) -> bool:
    """Whether the function `name` of a module, a class or an object is the one in the table."""
    function = getattr(owner, name)
    key = owner if isinstance(owner, PLACES) else type(owner), name
    if _verified.get(key, False) is getattr(function, "__code__", None):  # asked in every step
        return True
    code = code_of(function)
    if _verified.get(key, False) is not code:
        if ORIGINALS.get(label(owner, name), "") != fingerprint(code):
            return False
        _verified[key] = code
    return True


def is_listed(owner: object, name: str) -> bool:
    """Whether `owner` takes its function `name` from one of minicl's classes, changed or not."""
    return label(owner, name) in ORIGINALS


def changed(owner: object, *names: str) -> dict[str, CodeType | None]:
    """Those of the functions `names` that are not original, such as {"ReLU.forward": its code}."""
    found = [name for name in names if not is_original(owner, name)]
    return {label(owner, name): code_of(getattr(owner, name)) for name in found}


def label(owner: object, name: str) -> str:
    """A function's name in the table. A method is named after the class that defines it."""
    if not isinstance(owner, ModuleType):
        for kind in (owner if isinstance(owner, type) else type(owner)).__mro__:
            if name in kind.__dict__:
                return f"{kind.__name__}.{name}"
    return name


def code_of(function: Any) -> CodeType | None:
    """The compiled code of a function or a method. Other things that can be called have none."""
    code: CodeType | None = getattr(function, "__code__", None)
    if code is not None and code.co_name == "textbook_or_tuned":  # see nn/tuning.py
        return code_of(function.__wrapped__)
    return code


@cache
def fingerprint(code: CodeType | None) -> str | None:
    """A hash of the source of `code`, without comments, docstrings and empty lines."""
    if code is None or is_foreign(code):
        return None
    linecache.checkcache(code.co_filename)  # the file may have changed since it was last read
    text = linecache.getlines(code.co_filename)[code.co_firstlineno - 1 :]
    source = re.sub(r'(?s:""".*?""")|#.*', "", "".join(inspect.getblock(text)))
    lines = [line.rstrip() for line in source.splitlines() if line.strip()]
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:12]


def is_patch(function: Any) -> bool:
    """Whether `function` was written outside minicl's own files."""
    return is_foreign(code_of(function))


def latest(name: str, *modules: str) -> Callable[..., Any]:
    """The function that each of `modules` calls `name`. If one has been given a patch, that."""
    functions = [getattr(sys.modules[module], name) for module in modules]
    return next(filter(is_patch, functions), functions[0])


def is_foreign(code: CodeType | None) -> bool:
    """Whether `code` comes from outside minicl's own files."""
    return code is None or not code.co_filename.startswith(f"{PACKAGE}{os.sep}")
