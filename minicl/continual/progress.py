"""The clock and the progress bar of a lesson."""

import sys
import time
from typing import Any

from tqdm import tqdm

from minicl.plotting import notebook_shell

NOTEBOOK_DELAY = 2.0  # seconds. A task that ends sooner adds nothing to a notebook's cell.


class Stopwatch:
    """Measures training time. To leave something out, `read` before it and `set` that after it."""

    def __init__(self) -> None:
        self.set(0.0)

    def read(self) -> float:
        """Return the seconds so far."""
        return time.perf_counter() - self._zero

    def set(self, seconds: float) -> None:
        """Go on counting from `seconds`."""
        self._zero = time.perf_counter() - seconds


def progress_bar(label: str, done: int, epochs: int, shown: bool) -> Any:
    """Make a bar for `epochs` epochs, which leaves nothing behind. A log file gets no bar."""
    options = {"desc": label, "initial": done, "total": epochs, "unit": "epoch", "leave": False}
    if shown and notebook_shell():
        return tqdm(file=_NotebookLine(), delay=NOTEBOOK_DELAY, **options)
    return tqdm(disable=None if shown else True, **options)  # None: only in a terminal


class _NotebookLine:
    """A file for tqdm that shows only its latest line. Text on stderr would stay in the cell."""

    encoding = "utf-8"

    def __init__(self) -> None:
        self._handle: Any = None

    def write(self, text: str) -> None:
        data = {"text/plain": text.strip()} if text.strip() else {}
        if self._handle is not None:
            self._handle.update(data, raw=True)
        elif data:
            self._handle = sys.modules["IPython.display"].display(data, raw=True, display_id=True)

    def flush(self) -> None:
        pass
