"""Finding each student's file, in a folder or zip as people and learning platforms lay it out.

    Ada Lovelace/backprop.py                                 a folder for each student
    Ada Lovelace.py, Ada Lovelace_backprop.py, Ada.zip       loose files and zips
    lovelaceada_LATE_1815_90210_backprop-1.py                Canvas
    Ada Lovelace_1815_assignsubmission_file_backprop.py      Moodle, also as a folder

Zips are read in memory and never unpacked.
"""

import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from minicl.errors import InputError, require

MOST_BYTES = 2 * 10**6  # in a Python file
MOST_ZIP_BYTES = 500 * 10**6  # in one student's zip
PLATFORMS = [
    re.compile(r"(?P<student>.+?)_(?P<id>\d+)_assignsubmission_[a-z]+_?(?P<file>.*)"),
    re.compile(
        r"(?P<student>.+?)(?:_(?:LATE|late))?_(?P<id>\d+)_(?:\d+_|(?=text|link))(?P<file>.+)"
    ),
]
CLUTTER = re.compile(r"\..*|__MACOSX|__pycache__|site-packages|Thumbs\.db|desktop\.ini")
DAMAGED = (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error)


class Entry(NamedTuple):
    path: tuple[str, ...]
    size: int
    read: Callable[[], bytes]


class Submission(NamedTuple):
    student: str
    code: bytes | None
    problem: str = ""  # why there is no code


def find_submissions(path: Path, name: str, one_student: bool = False) -> list[Submission]:
    """Everyone's `name`.py, in order of their names. Or all of `path` is `one_student`'s."""
    students: dict[tuple[str, str], list[Entry]] = {}
    for entry in _everything(path, name, one_student):
        student, number, file = _owner(entry.path[0], name, loose=len(entry.path) == 1)
        own = students.setdefault((student, number), [])
        own.append(entry._replace(path=(*filter(None, [file]), *entry.path[1:])))
    require(students, f"{path} holds no submission")
    namesakes = Counter(student for student, _ in students)
    submissions = []
    for (student, number), entries in sorted(students.items()):
        label = f"{student} ({number})" if namesakes[student] > 1 and number else student
        try:
            submissions.append(Submission(label, _choose(entries, name)))
        except InputError as problem:
            submissions.append(Submission(label, None, str(problem)))
        except DAMAGED as error:
            submissions.append(Submission(label, None, f"the submission cannot be read: {error}"))
    return submissions


def _everything(path: Path, name: str, one_student: bool) -> list[Entry]:
    """All files, by paths whose first part names the student."""
    require(path.exists(), f"there is no folder or zip {path}")
    if path.is_dir():
        entries = list(_in_folder(path, ()))
    elif path.suffix.lower() == ".zip":
        try:
            entries = _unwrapped(list(_in_zip(zipfile.ZipFile(path), ())), name)
        except DAMAGED as error:
            raise InputError(f"{path} cannot be read as a zip file: {error}") from error
    else:
        entries = [Entry((path.name,), path.stat().st_size, path.read_bytes)]
    entries = [entry for entry in entries if entry.path[0] not in (f"test_{name}.py", f"{name}.md")]
    work = [entry.path for entry in entries if entry.path[-1].lower().endswith((".py", ".zip"))]
    if one_student or work == [(f"{name}.py",)]:
        student = path.resolve().stem
        return [_folder(student), *(e._replace(path=(student, *e.path)) for e in entries)]
    return entries


def _unwrapped(entries: list[Entry], name: str) -> list[Entry]:
    """Zipping a class's folder puts that folder's name before every student's."""
    tops = {entry.path[0] for entry in entries}
    if len(tops) != 1 or all(len(entry.path) == 1 for entry in entries):
        return entries
    (top,) = tops
    personal = any(entry.path == (top, f"{name}.py") for entry in entries)
    if personal or any(form.fullmatch(top) for form in PLATFORMS):
        return entries
    return [entry._replace(path=entry.path[1:]) for entry in entries if any(entry.path[1:])]


def _folder(*path: str) -> Entry:
    """An entry for a folder itself, so that a student who sent nothing is still listed."""
    return Entry((*path, ""), 0, bytes)


def _in_folder(folder: Path, prefix: tuple[str, ...]) -> Iterator[Entry]:
    for path in sorted(folder.iterdir()):
        here = (*prefix, path.name)
        if CLUTTER.fullmatch(path.name) or (prefix and path.is_symlink()):
            continue
        if path.is_dir():
            yield _folder(*here)
            yield from _in_folder(path, here)
        elif path.is_file():
            yield Entry(here, path.stat().st_size, path.read_bytes)


def _in_zip(archive: zipfile.ZipFile, prefix: tuple[str, ...]) -> Iterator[Entry]:
    for member in archive.infolist():
        parts = tuple(re.split(r"[/\\]", re.sub(r"^(\.?/)+", "", member.filename)))
        if parts[0] and not any(CLUTTER.fullmatch(part) for part in parts):
            yield Entry((*prefix, *parts), member.file_size, partial(archive.read, member))


def _owner(top: str, name: str, loose: bool) -> tuple[str, str, str]:
    """From a top-level name: the student, their number if any, and the file's own name if any."""
    for form in PLATFORMS:
        if found := form.fullmatch(top):
            return found["student"], found["id"], found["file"]
    if not loose:
        return top, "", ""
    stem = re.sub(r"(?i)(\.py)?\.\w+$", "", top)
    student = re.sub(rf"(?i)^{name}[ _-]+|[ _-]+{name}(-\d+| \(\d+\))?$", "", stem)
    return student, "", top


def _choose(entries: list[Entry], name: str) -> bytes:
    files, trouble = [entry for entry in entries if entry.path and entry.path[-1]], ""
    for entry in [entry for entry in files if entry.path[-1].lower().endswith(".zip")]:
        try:
            require(entry.size <= MOST_ZIP_BYTES, f"it is over {MOST_ZIP_BYTES:,} bytes")
            files += _in_zip(zipfile.ZipFile(io.BytesIO(entry.read())), entry.path)
        except DAMAGED as error:  # which matters only if the work is not found beside it
            trouble += f"; {entry.path[-1]} cannot be read: {error}"

    # The proper name, or as a browser or Notepad changes it. Failing that, any Python file.
    proper = rf"{name}(-\d+| ?\(\d+\))?(\.py)+(\.txt)?"
    for pattern in (proper, rf"(?!test_).*{name}.*\.py", r"(?!test_|conftest\.).*\.py"):
        if found := [file for file in files if re.fullmatch(pattern, file.path[-1], re.IGNORECASE)]:
            break
    sent = ", ".join(file.path[-1] for file in files[:5]) or "nothing"
    require(found, f"{name}.py is missing; the submission holds {sent}{trouble}")
    found = [file for file in found if len(file.path) == min(len(other.path) for other in found)]
    names = " and ".join("/".join(file.path) for file in found[:5])
    require(all(file.size <= MOST_BYTES for file in found), f"{names} is over {MOST_BYTES:,} bytes")
    first = found[0].read()
    require(all(file.read() == first for file in found[1:]), f"{names} differ; which one counts?")
    return first
