"""How the command and the examples end when something goes wrong."""

import io
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from minicl.errors import InputError

STOPPING_SECONDS = 5.0  # for this long after a SIGTERM, another one is taken for the same


@contextmanager
def plain_errors() -> Iterator[None]:
    """Show warnings and bad input as one line each, with no traceback. Bad input exits with 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # not every terminal can show every name, or β
        sys.stdout.reconfigure(errors="backslashreplace")
    terminated: list[float] = []  # the times of the SIGTERMs
    shown: set[str] = set()

    def terminate(*_: object) -> None:
        """Slurm and `kill` send SIGTERM. Like Ctrl-C, it lets a sweep finish its files."""
        if not terminated or time.monotonic() > terminated[-1] + STOPPING_SECONDS:
            terminated.append(time.monotonic())  # `timeout` sends two at once
            raise KeyboardInterrupt

    def warn(message: object, *_: object, **__: object) -> None:
        if str(message) not in shown:  # Python would repeat it for every run of a sweep
            shown.add(str(message))
            print(f"warning: {message}", file=sys.stderr)

    with warnings.catch_warnings(), ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            usual = signal.signal(signal.SIGTERM, terminate)
            stack.callback(signal.signal, signal.SIGTERM, usual or signal.SIG_DFL)
        warnings.showwarning = warn
        try:
            yield
        except BrokenPipeError:  # as in `minicl report ... | head`, whose reader has had enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise SystemExit(1) from None
        except (InputError, OSError) as error:
            print(f"error: {error}", file=sys.stderr)
            raise SystemExit(2) from None
        except MemoryError as error:
            print(f"error: out of memory ({error}); try a smaller network", file=sys.stderr)
            raise SystemExit(2) from None
        except KeyboardInterrupt as advice:
            start = "Stopped by SIGTERM." if terminated else "\nInterrupted."  # after the ^C
            print(f"{start} {advice}".rstrip(), file=sys.stderr)
            raise SystemExit(128 + (signal.SIGTERM if terminated else signal.SIGINT)) from None
