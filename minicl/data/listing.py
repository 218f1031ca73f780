"""The files under a path, whether loose, gzipped or in archives. Nothing is unpacked to disk."""

import gzip
import io
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from minicl.data.limits import MOST_BYTES, MOST_FILES
from minicl.errors import InputError, require

ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.xz", ".tar.bz2")
LITTER = {"__macosx", "thumbs.db", "desktop.ini", "$recycle.bin", "icon\r"}
DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    tarfile.TarError,
)


class NotFoundError(InputError):
    """The files are not there, or not all of them; nothing is wrong with those that are."""


@contextmanager
def reading(where: object) -> Iterator[None]:
    """Turn whatever a library raises about a damaged file into a message that names the file."""
    try:
        yield
    except InputError:
        raise
    except DAMAGE as error:
        raise InputError(
            f"{where} cannot be read; it may be damaged or cut short ({error})"
        ) from error


@dataclass(frozen=True, eq=False)
class File:
    parts: tuple[str, ...]  # its folders and name, from where the listing began
    where: str  # for messages
    size: int
    open_raw: Callable[[], Any]

    def __str__(self) -> str:
        return self.where

    @property
    def name(self) -> str:
        """Without .gz, capitals, or the " (1)" that a browser adds to a second download."""
        return tidy(self.parts[-1]).removesuffix(".gz")

    @contextmanager
    def open(self) -> Iterator[Any]:
        require(
            self.size <= MOST_BYTES, f"{self} has {self.size:,} bytes; the limit is {MOST_BYTES:,}"
        )
        with reading(self), io.BufferedReader(self.open_raw()) as file:
            # Some browsers unpack a .gz and keep its name, so the name does not tell.
            zipped = file.read(2) == b"\x1f\x8b" and tidy(self.parts[-1]).endswith(".gz")
            file.seek(0)
            yield gzip.GzipFile(fileobj=file) if zipped else file


def tidy(name: str) -> str:
    """In lower case, without what browsers, file managers and wget add to a second copy."""
    return re.sub(r" ?\(\d+\)| (- )?copy\b|(?<=\.gz)\.\d$|(?<=\.zip|\.mat)\.\d$", "", name.lower())


def list_files(paths: Sequence[Path], archives: bool) -> list[File]:
    """Every file under `paths` but the litter, sorted. With `archives`, their contents too."""
    files: list[File] = []
    for path in paths:
        found = (file for file in _walk(path, archives) if not any(map(_is_litter, file.parts[1:])))
        files += sorted(islice(found, MOST_FILES + 1), key=lambda file: file.parts)
        require(len(files) <= MOST_FILES, f"{path} has more than the limit of {MOST_FILES:,} files")
    return files


def _is_litter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in LITTER


def _walk(root: Path, archives: bool) -> Iterator[File]:
    visited = set()
    tree = (
        os.walk(root, followlinks=True) if root.is_dir() else [(str(root.parent), [], [root.name])]
    )
    for folder, subfolders, names in tree:
        visited.add(os.path.realpath(folder))
        subfolders[:] = [  # a link back to a folder above would never end
            name for name in subfolders
            if not _is_litter(name) and os.path.realpath(os.path.join(folder, name)) not in visited
        ]  # fmt: skip
        above = Path(folder).relative_to(root.parent).parts
        for name in names:
            path = os.path.join(folder, name)
            if archives and tidy(name).endswith(ARCHIVES) and not _is_litter(name):
                with reading(path):
                    yield from _members(path, (*above, name))
            elif os.path.isfile(path):
                yield File((*above, name), path, os.path.getsize(path), partial(io.FileIO, path))


def _members(path: str, above: tuple[str, ...]) -> Iterator[File]:
    def member(name: str, size: int, opener: Callable[[], Any]) -> File:
        parts = PurePosixPath(name.replace("\\", "/")).parts  # as some Windows programs write them
        return File(above + parts, f"{name} in {path}", size, opener)

    if tidy(path).endswith(".zip"):
        archive = zipfile.ZipFile(path)  # stays open for as long as its files are referred to
        for info in archive.infolist():
            if not info.is_dir():
                yield member(info.filename, info.file_size, partial(archive.open, info))
        return
    with tarfile.open(path) as tar:  # which can only be read quickly from start to end
        for entry in tar:
            too_large = entry.offset_data + entry.size > MOST_BYTES
            require(not too_large, f"{path} unpacks to more than the limit of {MOST_BYTES:,} bytes")
            if entry.isfile() and (file := tar.extractfile(entry)):
                yield member(entry.name, entry.size, partial(io.BytesIO, file.read()))


def role(name: str) -> str | None:
    """One of "train", "test" and "validation", if a name says that and nothing else."""
    patterns = {
        "train": r"(?<!s)train",
        "test": r"(?<!la)(?<!con)test|t10k",
        "validation": r"(?<![a-z])val(id|idation)?(?![a-z])",
    }
    roles = [role for role, pattern in patterns.items() if re.search(pattern, name.lower())]
    return roles[0] if len(roles) == 1 else None
