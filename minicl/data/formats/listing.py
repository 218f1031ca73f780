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

from minicl.data.formats.limits import ANY_RATIO, MOST_BYTES, MOST_FILES, MOST_RATIO, require_ratio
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
    except MemoryError as error:
        raise InputError(f"{where} does not fit in memory; use fewer examples") from error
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
            yield _tried(gzip.GzipFile(fileobj=file), file, self) if zipped else file


def _tried(stream: Any, packed: Any, where: object) -> Any:
    """A gzip or xz `stream` does not state its size. So unpack its start, to see how it grows."""
    while packed.tell() <= ANY_RATIO // MOST_RATIO and stream.read(2**20):
        require_ratio(stream.tell(), packed.tell(), where)
    stream.seek(0)
    return stream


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
    if tidy(path).endswith(".zip"):
        files = zip_members(path, path, above)
        require_ratio(sum(file.size for file in files), os.path.getsize(path), path)
        yield from files
        return
    # A tar archive can only be read quickly from start to end, so its files are kept in memory.
    with open(path, "rb") as packed, tarfile.open(fileobj=packed) as tar:
        _tried(tar.fileobj, packed, path)
        for entry in tar:
            too_large = entry.offset_data + entry.size > MOST_BYTES
            require(not too_large, f"{path} unpacks to more than the limit of {MOST_BYTES:,} bytes")
            if entry.isfile() and (file := tar.extractfile(entry)):
                yield _member(entry.name, path, above, entry.size, partial(io.BytesIO, file.read()))


def zip_members(source: Any, where: object, above: tuple[str, ...] = ()) -> list[File]:
    """List the zip archive `source`, a path or a stream. No file is unpacked until it is opened."""
    archive = zipfile.ZipFile(source)  # stays open for as long as its files are referred to

    def open_raw(info: zipfile.ZipInfo) -> Any:
        require_ratio(info.file_size, info.compress_size, f"{info.filename} in {where}")
        return archive.open(info)

    entries = [info for info in archive.infolist() if not info.is_dir()]
    return [_member(e.filename, where, above, e.file_size, partial(open_raw, e)) for e in entries]


def _member(name: str, where: object, above: tuple[str, ...], size: int, opener: Any) -> File:
    parts = PurePosixPath(name.replace("\\", "/")).parts  # as some Windows programs write them
    return File(above + parts, f"{name} in {where}", size, opener)
