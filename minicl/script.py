"""How the command and the examples end when something goes wrong."""

import io
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from minicl.errors import InputError


@contextmanager
def plain_errors() -> Iterator[None]:
    """Show warnings and bad input as one line each, with no traceback. Bad input exits with 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # not every terminal can show every name, or β
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings(), ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            # Slurm and `kill` send SIGTERM. As an exception, it lets a sweep finish its files.
            usual = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
            stack.callback(signal.signal, signal.SIGTERM, usual or signal.SIG_DFL)
        warnings.showwarning = lambda message, *_, **__: print(
            f"warning: {message}", file=sys.stderr
        )
        try:
            yield
        except (InputError, OSError) as error:
            print(f"error: {error}", file=sys.stderr)
            raise SystemExit(2) from None
        except MemoryError as error:
            print(f"error: out of memory ({error}); try a smaller network", file=sys.stderr)
            raise SystemExit(2) from None
        except KeyboardInterrupt as advice:
            print(f"\nInterrupted. {advice}".rstrip(), file=sys.stderr)
            raise SystemExit(130) from None
