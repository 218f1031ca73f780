"""What a table's rows mean: which is the header, which column holds the labels, and the numbers."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from minicl.backend import Array
from minicl.data.columns import FEATURE, LABEL, TASK, UNUSED, Columns
from minicl.data.labels import is_missing
from minicl.data.limits import require_size
from minicl.data.listing import File
from minicl.data.rows import SAMPLE, Row, column_key, is_number, read_rows
from minicl.errors import InputError, require

LABEL_NAMES = ("label", "labels", "class", "classid", "classlabel", "target", "category", "digit")
ROW_NUMBERS = ("id", "index", "unnamed0")  # such a column is no feature
THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2}(,\d{3})+\s*")
ADVICE = "name the column of labels with --label-column NAME, or give its number"


class Table(NamedTuple):
    x: Array
    y: Array
    columns: Columns
    tasks: Array  # empty without a task column


def read_table(
    file: File, label_column: str | None = None, task_column: str | None = None
) -> Table:
    """Read labelled examples. A column is given by its header name, or its number from 1."""
    rows = read_rows(file)
    sample = list(islice(rows, SAMPLE))
    has_header = _starts_with_header(file, sample, [label_column, task_column])
    header = sample.pop(0)[1] if has_header else []
    require(sample, f"{file} has a header but no rows")
    names = _columns(header, [cells for _, cells in sample])
    require(len(names) > 1, f"{file} needs a column of labels and at least one of numbers")

    examples = _examples(file, chain(sample, rows), header, width=max(names) + 1)
    sample = list(islice(examples, SAMPLE))
    task = None if task_column is None else _find_column(file, names, task_column)
    others = {i: name for i, name in names.items() if i != task}
    if label_column is None:
        label = _guess_label_column(file, others, [cells for _, cells in sample])
    else:
        label = _find_column(file, names, label_column)
    require(label != task, f"the labels and the tasks of {file} must be in different columns")
    features = [i for i in others if i != label and not _numbers_the_rows(i, names, header)]
    if notes := [i for i in features if not any(re.search(r"\d", row[i]) for _, row in sample)]:
        listed = ", ".join(header[i] if header else str(i + 1) for i in notes)
        warnings.warn(f"leaving out columns of {file} without numbers: {listed}", stacklevel=2)
        features = [i for i in features if i not in notes]
    require(features, f"{file} needs a column of numbers besides the labels and row numbers")

    numbers = _Numbers(file, header, features)
    labels, tasks = [], []
    for line, cells in chain(sample, examples):
        numbers.add(line, cells)
        labels.append(_name(file, line, cells[label], "label"))
        if task is not None:
            tasks.append(_name(file, line, cells[task], "task"))
    role = {label: LABEL, task: TASK} | dict.fromkeys(features, FEATURE)
    roles = "".join(role.get(i, UNUSED) for i in range(min(names), max(names) + 1))
    columns = Columns(roles, tuple(names[i] for i in features) if header else None)
    return Table(numbers.array(), np.array(labels), columns, np.array(tasks))


def read_features(file: File, columns: Columns) -> Array:
    """Read new examples, which need no labels. `columns` says what the training table had."""
    rows = read_rows(file)
    sample = list(islice(rows, SAMPLE))
    first = sample[0][1]
    has_header = (
        (columns.names and set(columns.names) <= set(map(column_key, first)))
        or not any(map(is_number, first))
        or (len(sample) > 1 and _starts_with_header(file, sample, columns.names or ()))
    )
    header = sample.pop(0)[1] if has_header else []
    require(sample, f"{file} has a header but no rows")
    names = _columns(header, [cells for _, cells in sample])
    unlabelled = [
        i for i in names if names[i] not in LABEL_NAMES and not _numbers_the_rows(i, names, header)
    ]
    if header and columns.names:
        places = list(names)
        features = [places[i] for i in columns.by_name(list(names.values()), file)]
    elif header and (len(unlabelled) == columns.roles.count(FEATURE)):
        features = unlabelled
    else:
        features = [min(names) + i for i in columns.by_place(max(names) - min(names) + 1, file)]

    numbers = _Numbers(file, header, features)
    for line, cells in _examples(file, chain(sample, rows), header, width=max(names) + 1):
        numbers.add(line, cells)
    return numbers.array()


def _starts_with_header(file: File, rows: list[Row], expected: Sequence[str | None]) -> bool:
    """A header names the labels, has text above numbers, or is 0, 1, 2, ... as pandas writes it."""
    (line, first), below = rows[0], [cells for _, cells in rows[1:] if cells != rows[0][1]]
    filled = [cell.strip() for cell in first if cell.strip()]
    if not any(map(is_number, filled)) or filled == [str(i) for i in range(max(len(filled), 4))]:
        return True
    odd = [  # text that is neither a number nor one of the labels below it
        cell
        for i, cell in enumerate(first)
        if cell.strip()
        and not is_number(cell)
        and all(is_number(cells[i]) for cells in below[:5] if cells[i:])
    ]
    known = {*LABEL_NAMES, *(column_key(name) for name in expected if name)}
    named = any(
        column_key(cell) in known
        and not is_number(cell)
        and not any(cell in cells for cells in below)
        for cell in filled
    )
    if named or 2 * len(odd) > len(filled):
        return True
    if odd:
        raise InputError(
            f"line {line} of {file} has {odd[0]!r} among numbers. If it is an example, correct "
            "it; if it is the header, call the column of labels 'label'"
        )
    return False


def _columns(header: list[str], rows: list[list[str]]) -> dict[int, str]:
    """The place and name of each column that is not empty throughout."""
    width = len(header) or Counter(map(len, rows)).most_common(1)[0][0]
    return {
        i: column_key(header[i]) if header else ""
        for i in range(width)
        if any(cells[i:] and cells[i].strip() for cells in chain([header], rows))
    }


def _numbers_the_rows(i: int, names: dict[int, str], header: list[str]) -> bool:
    """pandas and R leave the column of row numbers first, and unnamed."""
    return names[i] in ROW_NUMBERS or (i == 0 and bool(header) and not header[0].strip(" #"))


def _examples(file: File, rows: Iterator[Row], header: list[str], width: int) -> Iterator[Row]:
    for line, cells in rows:
        if len(cells) < width or any(map(str.strip, cells[width:])):
            raise InputError(
                f"line {line} of {file} has {len(cells)} cells, but the table has {width} columns"
            )
        if cells != header:  # which comes again where files were joined end to end
            yield line, cells


def _find_column(file: File, names: dict[int, str], wanted: str) -> int:
    found = [i for i in names if names[i] == column_key(str(wanted))]
    found = found or [i for i in names if str(i + 1) == str(wanted)]
    require(len(found) == 1, f"{file} has no single column {wanted!r}")
    return found[0]


def _guess_label_column(file: File, names: dict[int, str], rows: list[list[str]]) -> int:
    named = [i for i in names if names[i] in LABEL_NAMES]
    if not named and "x" not in names.values():  # beside x, y is a coordinate
        named = [i for i in names if names[i] == "y"]
    require(len(named) < 2, f"{file} has several columns that could be the labels; {ADVICE}")
    if named:
        return named[0]

    columns = [i for i in names if names[i] not in ROW_NUMBERS] or list(names)
    text = [i for i in columns if not any(is_number(cells[i]) for cells in rows)]
    ends = sorted({columns[0], columns[-1]})
    guesses = text or [i for i in ends if _look_like_labels([cells[i] for cells in rows])]
    require(len(guesses) == 1, f"cannot tell which column of {file} holds the labels; {ADVICE}")
    warnings.warn(f"taking column {guesses[0] + 1} of {file} as the labels", stacklevel=2)
    return guesses[0]


def _look_like_labels(cells: list[str]) -> bool:
    """Whole numbers that recur, but are not nearly all the same, as a corner pixel's are."""
    try:
        counts = Counter(float(cell.replace(",", ".")) for cell in cells)
    except ValueError:
        return False
    few = len(counts) <= len(cells) / 2 and max(counts.values(), default=0) < 0.9 * len(cells)
    return few and all(value.is_integer() for value in counts)


def _name(file: File, line: int, cell: str, what: str) -> str:
    if is_missing(cell):
        raise InputError(f"line {line} of {file} has no {what}; fill it in or remove the row")
    if "\n" in cell.strip():
        raise InputError(
            f"the {what} ending on line {line} of {file} spans lines; check its quotes"
        )
    return cell.replace(",", ".") if is_number(cell) else cell


class _Numbers:
    """Reads rows of numbers. A comma is a decimal comma, unless the file as a whole leaves doubt:
    it has points too, or every comma could as well mark thousands."""

    def __init__(self, file: File, header: list[str], features: list[int]) -> None:
        self.file, self.features = file, features
        self.columns = [header[i].strip() if header else str(i + 1) for i in features]
        self.rows: list[Array] = []
        self.first: dict[str, str] = {}  # where each of "." and "," was first seen
        self.decimal_commas = False

    def add(self, line: int, row: list[str]) -> None:
        require_size((len(self.rows) + 1, len(self.features)), self.file)
        cells = [row[i] for i in self.features]
        text = "".join(cells)
        for mark in ".,":
            if mark in text and mark not in self.first:
                self.first[mark] = f"{next(c for c in cells if mark in c)!r} on line {line}"
        if "," in text and not self.decimal_commas:
            self.decimal_commas = any("," in c and not THOUSANDS.fullmatch(c) for c in cells)
        values = _floats([cell.replace(",", ".") for cell in cells] if "," in text else cells)
        if values is None:
            i = next(i for i, cell in enumerate(cells) if _floats([cell.replace(",", ".")]) is None)
            raise InputError(
                f"line {line} of {self.file} has {cells[i]!r} in column {self.columns[i]}, where "
                "a plain, finite number is needed; correct it, or remove the row or column"
            )
        self.rows.append(values)

    def array(self) -> Array:
        if "," in self.first and ("." in self.first or not self.decimal_commas):
            raise InputError(
                f"{self.file} has {' and '.join(self.first.values())}, so a mark could stand for "
                "decimals or thousands; save it with decimal points and no thousands separator"
            )
        return np.array(self.rows)


def _floats(cells: list[str]) -> Array | None:
    try:
        with np.errstate(over="ignore"):
            values = np.array(cells, np.float32)
    except ValueError:
        return None
    return values if np.isfinite(values).all() else None
