"""Writing a file so that a crash leaves the old version or the new one, never half of one."""

import errno
import os
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary file that takes the place of `path` once it is complete."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:  # a full disk names no file, and other errors name the temporary one
        raise (OSError(error.errno, error.strerror, str(path)) if error.errno else error) from None
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def disk_is_full(error: BaseException) -> bool:
    """Whether `error` says that the disk, or the user's share of it, is full."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def files_in(folder: Path, pattern: str) -> list[Path]:
    """`folder.glob`, for a folder that another process may remove at any moment."""
    with suppress(FileNotFoundError):
        return [*folder.glob(pattern)]
    return []


@contextmanager
def if_possible(path: Path) -> Iterator[None]:
    """Only warn if a `with` block cannot write `path`, a file that can be made again later.

    A full disk is still an error, since every other file would fail too.
    """
    try:
        yield
    except OSError as error:
        if disk_is_full(error):
            raise OSError(error.errno, error.strerror, str(path)) from None
        reason = error.strerror or error
        advice = "if it is open in another program, close it; `minicl report` will make it again"
        warnings.warn(f"{path} could not be written ({reason}); {advice}", stacklevel=1)
