"""Telling a student not just that an answer is wrong, but in what way."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from minicl.backend import Array, to_host


def expect(actual: Any, expected: Any, name: str = "the result", tolerance: float = 1e-5) -> None:
    """Raise an `AssertionError` that diagnoses `actual`, unless it is `expected`.

    Each element may be off by `tolerance` times the largest expected one (or times 1, for zeros).
    """
    __tracebackhide__ = True  # pytest then points at the caller
    if problem := diagnose(actual, np.asarray(expected, dtype=float), tolerance):
        raise AssertionError(f"{name} {problem}")


def diagnose(actual: Any, expected: Array, tolerance: float) -> str | None:
    if actual is None:
        return "is None: is a `return` missing, or the answer not filled in?"
    try:
        got = to_host(actual).astype(float)
    except (TypeError, ValueError):
        return f"should be made of numbers, in one array, but is a {type(actual).__name__}"
    allowed = tolerance * (np.abs(expected).max(initial=0) or 1)

    def is_right(candidate: Array) -> bool:
        same_shape = candidate.shape == expected.shape
        return same_shape and bool((np.abs(candidate - expected) <= allowed).all())

    if is_right(got):
        return None
    if got.ndim == 2 and is_right(got.T):
        return "is transposed"
    if got.shape != expected.shape:
        return f"has shape {got.shape}, but should have {expected.shape}"
    if not np.isfinite(got).all():
        return "contains NaN or infinity: look for a division by 0, a log of 0 or a large exp"
    if got.size == 1:
        value, right = got.item(), expected.item()
        times = max(abs(value / right), abs(right / value)) if value and right else 0.5
        clue = f": it {_describe(value / right)}" if abs(times - round(times)) < 1e-4 else ""
        return f"is {value:.6g}, but should be {right:.6g}{clue}"
    if not got.any():
        return "has the right shape but is all zeros"

    factor = float(np.vdot(got, expected) / (np.vdot(expected, expected) or 1))  # least squares
    if factor and is_right(got / factor):
        return f"has the right shape but {_describe(factor)}"
    if is_right(got - (offset := (got - expected).mean())):
        return f"has the right shape, but every element is off by {offset:.4g}"
    error = np.abs(got - expected)
    worst = np.unravel_index(error.argmax(), error.shape)
    return (
        f"has the right shape, but {(error > allowed).sum()} of its {got.size} elements are wrong: "
        f"at {[int(i) for i in worst]} it is {got[worst]:.6g}, and should be {expected[worst]:.6g}"
    )


def _describe(factor: float) -> str:
    size = f"{max(abs(factor), 1 / abs(factor)):.5g}"
    faults = ["has the wrong sign"] * (factor < 0)
    faults += [f"is {size} times too {'large' if abs(factor) > 1 else 'small'}"] * (size != "1")
    return " and ".join(faults) or "is very slightly off in scale"


def explain(error: BaseException, file: str | None = None) -> str:
    """A failure in one line, with the last line of the student's `file` that it came through."""
    text = " ".join(str(error).split())[:600]
    if isinstance(error, NotImplementedError):
        return "not attempted yet"
    if isinstance(error, SystemExit):
        text = "your code exits the program"
    elif isinstance(error, SyntaxError):
        return f"syntax error in line {error.lineno}: {error.msg}"
    elif isinstance(error, MemoryError):
        text = "your code ran out of memory"
    elif not (isinstance(error, AssertionError) and text):
        text = f"{type(error).__name__}: {text}"
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == file]
    return f"{text} (line {lines[-1]})" if lines else text


@contextmanager
def checking(name: str) -> Iterator[None]:
    """For an exercise in a notebook: print the verdict, and let the notebook go on either way."""
    try:
        yield
    except Exception as error:
        print(f"{name}: {explain(error)}")
    else:
        print(f"{name}: correct")
