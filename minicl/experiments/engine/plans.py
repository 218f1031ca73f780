"""A running command's plan: a file that tells other commands which runs it is about to do.

The command holds a lock beside that file. The system frees the lock even if the command is killed,
so a plan with a free lock is a dead one.
"""

import json
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from minicl.experiments.engine.conflicts import Entry
from minicl.experiments.engine.settings import Settings
from minicl.files import files_in, write_text


@contextmanager
def announced(folder: Path, kind: type[Settings], entries: Sequence[Entry]) -> Iterator[None]:
    """Keep a plan of `entries` in `folder` for the length of a `with` block."""
    path = folder / f"plan-{kind.__name__}-{uuid.uuid4().hex[:8]}.json"
    try:
        with FileLock(path.with_suffix(".lock")):
            write_text(path, json.dumps([[config.as_dict(), more] for config, more in entries]))
            yield
    finally:
        _remove(path)


def live_plans(folder: Path, kind: type[Settings]) -> dict[Path, list[Entry]]:
    """Return the plans of the commands that are at work in `folder`. Dead ones are removed."""
    plans = {}
    for path in [lock.with_suffix(".json") for lock in folder.glob(f"plan-{kind.__name__}-*.lock")]:
        with suppress(FileNotFoundError):  # its command has just ended
            if _is_live(path):
                stored = json.loads(path.read_bytes())
                plans[path] = [Entry(kind(**config), more) for config, more in stored]
    return plans


def wait_for(plan: Path) -> None:
    """Return when the command with this `plan` has ended."""
    with suppress(FileNotFoundError):  # it has ended, and removed the folder
        while plan.exists() and _is_live(plan):
            time.sleep(0.1)


def _is_live(plan: Path) -> bool:
    try:
        with FileLock(plan.with_suffix(".lock"), timeout=0):
            pass
    except Timeout:
        return True
    _remove(plan)
    return False


def _remove(plan: Path) -> None:
    for path in sorted(files_in(plan.parent, f"*{plan.stem}*")):  # the lock last: it marks the rest
        with suppress(OSError):
            path.unlink()
