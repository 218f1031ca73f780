"""Marking one submission: the assignment's tests, run on it in another process, within limits.

This guards against accidents. It is not a sandbox: the submission can do whatever its user can.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from minicl.course.assignment import Assignment, Question
from minicl.errors import require_positive

IMPORT = "import"  # the step before the tests
STARTING_SECONDS = 120  # for Python and pytest themselves, on a busy machine
Problems = dict[str, str | None]  # by test; None if it passed


@dataclass(frozen=True)
class Limits:
    seconds: float = 10  # for each test, and for importing the submission
    megabytes: float = 1000

    def __post_init__(self) -> None:
        require_positive("the time limit", self.seconds)
        require_positive("the memory limit", self.megabytes)


@dataclass(frozen=True)
class Marks:
    questions: Sequence[Question]
    problems: Problems

    @property
    def exercises(self) -> list[str]:
        return list(dict.fromkeys(question.exercise for question in self.questions))

    def score(self, exercise: str | None = None) -> float:
        """For one exercise, or in all."""
        return _points([q for q in self._of(exercise) if self.problems[q.test] is None])

    def max_score(self, exercise: str | None = None) -> float:
        return _points(self._of(exercise))

    def messages(self, exercise: str | None = None) -> list[str]:
        return list(
            dict.fromkeys(filter(None, (self.problems[q.test] for q in self._of(exercise))))
        )

    def _of(self, exercise: str | None) -> list[Question]:
        return [question for question in self.questions if exercise in (None, question.exercise)]

    def __str__(self) -> str:
        lines, width = [], max(map(len, self.exercises))
        for name in self.exercises:
            start = f"{name:<{width}} {self.score(name):>4g}/{self.max_score(name):<4g} "
            lines.append(start + f"\n{' ' * len(start)}".join(self.messages(name) or ["correct"]))
        share = self.score() / self.max_score()
        return "\n".join([*lines, f"Score: {self.score():g}/{self.max_score():g} ({share:.0%})"])


def _points(questions: Sequence[Question]) -> float:
    return round(sum(question.points for question in questions), 6)


def zero(assignment: Assignment, reason: str) -> Marks:
    return Marks(assignment.questions, {q.test: reason for q in assignment.questions})


def mark(
    assignment: Assignment, submission: bytes, limits: Limits | None = None, quiet: bool = True
) -> Marks:
    """Unless `quiet`, what the submission prints goes to standard error.

    A test that hangs or kills the process fails, along with the rest of its exercise. A new process
    then takes up the other exercises.
    """
    problems: Problems = {}
    while todo := [question for question in assignment.questions if question.test not in problems]:
        events, fate = _attempt(assignment, submission, todo, limits or Limits(), quiet)
        for event in (event for event in events if "problem" in event):
            problems[event["test"]] = problems.get(event["test"]) or event["problem"]
        last = events[-1] if events else {"test": IMPORT}
        if reason := problems.pop(IMPORT, None):
            lost = todo
        elif last["test"] == IMPORT:
            lost, reason = todo, f"while {assignment.name}.py was being imported, {fate}"
        elif "problem" not in last:
            problems.pop(last["test"], None)  # even if some of its cases had passed
            culprit = next(question for question in todo if question.test == last["test"])
            lost, reason = [q for q in todo if q.exercise == culprit.exercise], fate
        else:  # it ended between two tests, so any that remain get another chance
            stuck = not any(question.test in problems for question in todo)
            lost, reason = todo if stuck else [], "this test did not run"
        problems |= {q.test: reason for q in lost if q.test not in problems}
    return Marks(assignment.questions, problems)


def _attempt(
    assignment: Assignment, submission: bytes, todo: list[Question], limits: Limits, quiet: bool
) -> tuple[list[dict[str, Any]], str]:
    """What the runner noted, and how it ended. It works in a folder with nothing else in it."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        log, folder = Path(temporary).resolve() / "log", Path(temporary).resolve() / "work"
        folder.mkdir()
        (folder / "pytest.ini").touch()  # or pytest would look for settings in the folders above
        (folder / assignment.source.name).write_bytes(submission)
        for path in assignment.test_files:
            shutil.copyfile(path, folder / path.name)
        if assignment.data.is_dir():
            shutil.copytree(assignment.data, folder / assignment.data.name)

        command = [sys.executable, "-m", "minicl.course.runner", str(log), assignment.name]
        output = subprocess.DEVNULL if quiet else 2
        process = psutil.Popen(
            [*command, *(question.test for question in todo)],
            cwd=folder,
            env=_environment(),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        fate = _watch(process, log, limits)
        lines = log.read_text(encoding="utf-8").split("\n")[:-1] if log.exists() else []
        return [json.loads(line) for line in lines], fate


def _environment() -> dict[str, str]:
    """One thread each, no windows, and none of this user's pytest settings."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    kept.pop("PYTHONOPTIMIZE", None)  # which would turn every assert off
    threads = {f"{library}_NUM_THREADS": "1" for library in ("OPENBLAS", "MKL", "OMP")}
    fixed = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "MPLBACKEND": "agg", "PYTHONHASHSEED": "0"}
    return kept | threads | fixed | {"PYTHONUTF8": "1", "PYTHONUNBUFFERED": "1"}


def _watch(process: psutil.Popen, log: Path, limits: Limits) -> str:
    """Wait for the process, and stop it, with any that it started, if it passes a limit."""
    family, size, deadline = {process}, 0, time.monotonic() + STARTING_SECONDS
    try:
        while process.poll() is None:
            with suppress(psutil.Error, OSError):  # any of them may have just ended
                if (now := log.stat().st_size) > size:  # a step has begun or ended
                    starting = log.read_bytes().count(b"\n") == 2  # imported, and now for pytest
                    size = now
                    deadline = time.monotonic() + (STARTING_SECONDS if starting else limits.seconds)
                family |= (alive := {process, *process.children(recursive=True)})
                if sum(member.memory_info().rss for member in alive) > limits.megabytes * 1e6:
                    return f"your code passed the memory limit of {limits.megabytes:g} MB"
            if time.monotonic() > deadline:
                return (
                    f"your code passed the time limit of {limits.seconds:g} s; is a loop endless?"
                )
            time.sleep(0.04)
        return f"your code crashed or exited (status {process.returncode})"
    finally:
        for member in family:
            with suppress(psutil.Error):
                member.kill()
        process.wait()
