"""Which of a user's files hold the data: IDX files, an .npz, tables, or class folders."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

from minicl.backend import Array
from minicl.data.formats.idx import is_idx, read_idx
from minicl.data.formats.images import is_image
from minicl.data.formats.listing import File, zip_members
from minicl.data.formats.npy import read_npy
from minicl.data.formats.rows import column_key, is_table
from minicl.data.own.choices import Choices, some_of
from minicl.data.own.folders import class_level, read_folders
from minicl.data.own.raw import Examples, Raw
from minicl.data.own.splits import WORDS, by_name, role
from minicl.data.own.tables import read_tables
from minicl.errors import InputError, require

X_NAMES, Y_NAMES = "x|images?|imgs|data|features|inputs|arr0", "y|labels?|targets?|arr1"
REMEDIES = {  # for files that minicl does not read
    r"\.(xls[xm]?|ods|numbers)": "is a spreadsheet; save its sheet as CSV UTF-8",
    r"\.arff": "is in Weka's ARFF format; save the rows after its @data line as a .csv file",
    r"\.(libsvm|svm|svmlight)": "is in libsvm's format, with cells such as 3:0.5; save it as CSV",
    r"\.hei[cf]": "is a HEIC image; convert the images to PNG or JPEG",
    r"\.(npy|mat|h5|hdf5|pt|pkl)": "may hold arrays; save them with numpy.savez(path, x=x, y=y)",
}


def read_files(path: Path, listed: Sequence[File], choices: Choices) -> Raw:
    """Read the data among the files that are `listed` under `path`."""
    files = chosen_files(listed, choices.files)
    alone = choices.files is not None or (path.is_file() and len(files) == 1)
    tables, images = [f for f in files if is_table(f, alone)], [f for f in files if is_image(f)]
    idx, npz = [f for f in files if is_idx(f)], [f for f in files if f.name.endswith(".npz")]
    crowded = [count for count in Counter(f.parts[:-1] for f in images).values() if count > 1]
    if len(crowded) > 1 and (arrays := idx or npz):
        patterns = " or ".join(f"'*{some[0].parts[-1][-4:]}'" for some in (images, arrays))
        raise InputError(
            f"{path} has both class folders of images and {some_of(_names(arrays), 1)}; "
            f"say which is the data, as in --files {patterns}"
        )
    said: dict[str, str] = {}
    if idx:
        choices.refuse(["label_column", "features"], f"does not apply to the IDX files of {path}")
        raw, used = _read_idx(idx, path, choices, said)
    elif npz:
        raw, used = _read_npz(npz, path, choices, said)
    elif tables and not class_level(images):  # a table beside class folders only describes them
        used = [_only(part, "table", path) for part in by_name(tables, choices.test_set) if part]
        raw = read_tables(used, choices, said)
    elif images:
        choices.refuse(["features", "axes"], f"does not apply to the image files of {path}")
        raw, used = read_folders(files, str(path), choices, said)
    else:
        for file in files:
            for ending, remedy in REMEDIES.items():
                require(not re.search(f"{ending}$", file.name), f"{file} {remedy}")
        raise InputError(
            f"{path} is no dataset that minicl knows; save the data as a .csv file, as an .npz "
            "file with x and y, as IDX files, or as a folder of images for each class"
        )
    if raw.columns is None:
        choices.refuse(["header", "task_column"], f"applies to tables, which {path} is not")
    if raw.parts[1:]:
        said.setdefault("split", f"the test set is {_names(used)[-1]}")
    said["files"], is_used = some_of(_names(used), 4), set(used)
    if others := [file for file in listed if file not in is_used]:
        said["passed over"] = some_of(_names(others), 4)
    return raw


def chosen_files(files: Sequence[File], patterns: Sequence[str] | None) -> list[File]:
    """Keep the files that match one of the `patterns`, by their path, their name or a folder's."""
    chosen: set[File] = set()
    for pattern in patterns or ():
        found = {
            file
            for file, path in zip(files, _names(files), strict=True)
            if any(fnmatchcase(name.lower(), pattern.lower()) for name in (path, *file.parts[1:]))
        }
        require(found, f"--files {pattern!r} matches none of {some_of(_names(files), 4)}")
        chosen |= found
    return [file for file in files if file in chosen or not patterns]


def read_examples(file: File) -> Array:
    """Read examples without labels: an .npy file, or an .npz file's x_test, x or only array."""
    if file.name.endswith(".npy"):
        return read_npy(file)
    with _arrays_in(file) as arrays:
        found = _named(arrays, X_NAMES) or arrays
        found = [array for array in found if role(array.name) == "test"] or found
        require(len(found) == 1, f"{file} should hold x, x_test or one array, not {_keys(arrays)}")
        return read_npy(found[0])


def _names(files: Sequence[File]) -> list[str]:
    return ["/".join(file.parts[1:] or file.parts) for file in files]


def _only(files: Sequence[File], what: str, where: object) -> File:
    require(
        len(files) == 1,
        f"{where} should have one {what}, or one each with train and test in their names, but has "
        f"{some_of(_names(files)) or 'none'}; choose with --files or --test-set",
    )
    return files[0]


def _read_idx(
    files: list[File], path: Path, choices: Choices, said: dict[str, str]
) -> tuple[Raw, list[File]]:
    parts, used = [], []
    for part in filter(None, by_name(files, choices.test_set)):
        # torchvision keeps each file both gzipped and unpacked.
        once = {re.sub(r"[._]", "-", file.name): file for file in part[::-1]}.values()
        labels = [file for file in once if re.search("label|idx1", file.name)]
        x = _only([file for file in once if file not in labels], "IDX file of images", path)
        y = _only(labels, "IDX file of labels", path)
        parts.append(Examples(read_idx(x), read_idx(y), f"{x} (labelled by {y.parts[-1]})"))
        used += [y, x]
    said["labels"] = _names(used)[0]
    return Raw(parts, said), used


def _read_npz(
    files: list[File], path: Path, choices: Choices, said: dict[str, str]
) -> tuple[Raw, list[File]]:
    sets = by_name(files, choices.test_set) if files[1:] else (files, [])
    used = [_only(part, ".npz file", path) for part in sets if part]
    with ExitStack() as stack:
        held = [stack.enter_context(_arrays_in(file)) for file in used]
        groups = held if sets[0] != files else filter(None, by_name(held[0], choices.test_set))
        pairs = [
            (*_pair(group, file, choices), str(file))
            for group, file in zip(groups, (used[0], used[-1]), strict=False)
        ]
        parts = [Examples(read_npy(x), read_npy(y), where) for x, y, where in pairs]
    said["features"], said["labels"] = (f"the array {_keys([array])}" for array in pairs[0][:2])
    if len(pairs) > len(used):
        said["split"] = f"the test set is the arrays {_keys(pairs[1][:2])}"
    read = [array for pair in pairs for array in pair[:2]]
    if unread := [array for arrays in held for array in arrays if array not in read]:
        said["left out"] = f"the arrays {_keys(unread)}"
    return Raw(parts, said), used


@contextmanager
def _arrays_in(file: File) -> Iterator[list[File]]:
    with file.open() as stream:
        arrays = zip_members(stream, file)
        require(arrays, f"{file} holds no arrays")
        yield arrays


def _keys(arrays: Sequence[File]) -> str:
    return some_of([array.parts[-1].removesuffix(".npy") for array in arrays])


def _named(arrays: list[File], pattern: str) -> list[File]:
    return [array for array in arrays if re.fullmatch(pattern, _bare(_keys([array])))]


def _bare(name: object) -> str:
    """Return "x" for "X_train"."""
    return column_key(re.sub("|".join(WORDS.values()), "", str(name).lower()))


def _pair(arrays: list[File], file: File, choices: Choices) -> tuple[File, File]:
    """Return the array of examples, and the array of labels."""
    x = _named(arrays, "|".join(map(_bare, choices.features)) if choices.features else X_NAMES)
    y = _named(arrays, _bare(choices.label_column) if choices.label_column else Y_NAMES)
    require(
        len(x) == len(y) == 1 and x != y,
        f"{file} should hold x and y, or x_train, y_train, x_test and y_test, not {_keys(arrays)}; "
        "name the examples with --features and the labels with --label-column",
    )
    return x[0], y[0]
