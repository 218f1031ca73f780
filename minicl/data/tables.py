"""CSV files as people and spreadsheets write them: one example a row, with a column of labels."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from minicl.backend import Array
from minicl.data.limits import MOST_CLASSES, require_size
from minicl.data.listing import File
from minicl.errors import InputError, require

SEPARATORS = "\t;|, "
LABEL_NAMES = (
    "label",
    "labels",
    "class",
    "classid",
    "classlabel",
    "target",
    "category",
    "digit",
    "y",
)
ROW_NUMBERS = ("", "id", "index", "unnamed0")  # such a first column is no feature
SAMPLE = 1000  # rows that are looked at to understand a table

Row = tuple[int, list[str]]  # a line's number, and its cells


class Table(NamedTuple):
    x: Array
    y: Array
    columns: list[str] | None  # the features' names, if there is a header


def is_table(file: File) -> bool:
    return file.name.endswith((".csv", ".tsv"))


def read_rows(file: File) -> Iterator[Row]:
    """The header, if any, and the data. Empty rows are dropped, and so are titles above."""
    with file.open() as stream:
        try:
            lines = io.TextIOWrapper(stream, encoding="utf-8-sig", newline="")
            head = list(islice(lines, SAMPLE))
            reader = csv.reader(
                chain(head, lines), delimiter=_separator(head), skipinitialspace=True
            )
            rows = (
                (reader.line_num, cells)
                for cells in reader
                if "".join(cells).strip() and not cells[0].startswith("# ")
            )
            sample = list(islice(rows, SAMPLE))
            require(sample, f"{file} is empty")
            # A title has fewer cells filled than a row of the table, and is not made of numbers.
            usual = Counter(_filled(cells) for _, cells in sample[::-1]).most_common(1)[0][0]
            while (
                _filled(sample[0][1]) < usual
                and not _is_data(sample[0][1], usual)
                and not _is_header(sample[0][1], usual)
            ):
                del sample[0]
            yield from chain(sample, rows)
        except UnicodeDecodeError as error:
            raise InputError(f"{file} is not UTF-8 text; save it as CSV UTF-8") from error
        except csv.Error as error:
            raise InputError(f"{file} cannot be read as a table ({error})") from error


def _separator(lines: list[str]) -> str:
    """The first that most lines have. Commas come late, as they may be decimal commas."""
    lines = [re.sub(r'"[^"]*"', "", line.strip("\r\n")) for line in lines if line.strip()][-50:]
    return next((s for s in SEPARATORS if 2 * sum(s in line for line in lines) > len(lines)), ",")


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _is_number(cell: str) -> bool:
    return (
        re.fullmatch(r"\s*[-+]?([\d.,]*\d[.,]?(e[-+]?\d+)?|nan|inf)\s*", cell, re.IGNORECASE)
        is not None
    )


def _is_data(cells: list[str], usual: int) -> bool:
    return 2 * sum(map(_is_number, cells)) > usual


def _is_header(cells: list[str], usual: int) -> bool:
    """Whether this row, though short of a cell, is a header with an unnamed first column."""
    return _filled(cells) == usual - 1 > 1 and not cells[0].strip()


def column_key(name: str) -> str:
    """Header names match whatever their case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def read_table(file: File, label_column: str | None = None) -> Table:
    """`label_column` is a header name, or a column's number counting from 1."""
    rows = read_rows(file)
    sample = list(islice(rows, SAMPLE))
    header = sample.pop(0)[1] if _starts_with_header([cells for _, cells in sample]) else None
    require(sample, f"{file} has a header but no rows")
    cells_seen = [cells for _, cells in sample]
    width = len(header) if header else Counter(map(len, cells_seen)).most_common(1)[0][0]
    used = [
        i
        for i in range(width)
        if any(cells[i:] and cells[i].strip() for cells in [header or [], *cells_seen])
    ]
    if header and used and column_key(header[used[0]]) in ROW_NUMBERS:
        del used[0]
    require(len(used) > 1, f"{file} needs a column of labels and at least one of numbers")

    def complete(line: int, cells: list[str]) -> list[str]:
        if len(cells) <= used[-1] or any(map(str.strip, cells[used[-1] + 1 :])):
            raise InputError(
                f"line {line} of {file} has {len(cells)} cells, "
                f"but the table has {used[-1] + 1} columns"
            )
        return cells

    label = _label_column(file, header, [complete(*row) for row in sample], used, label_column)
    features = [i for i in used if i != label]
    _refuse_ambiguous_commas(file, sample, features)
    xs: list[Array] = []
    ys: list[str] = []
    for line, cells in chain(sample, rows):
        if header and cells == header:  # files were joined end to end
            continue
        complete(line, cells)
        require_size((len(xs) + 1, len(features)), file)
        if cells[label].strip().lower() in ("", "nan"):
            raise InputError(f"line {line} of {file} has no label; fill it in or remove the row")
        xs.append(_numbers(file, line, cells, features, header))
        ys.append(cells[label].replace(",", ".") if _is_number(cells[label]) else cells[label])
    return Table(np.array(xs), np.array(ys), header and [column_key(header[i]) for i in features])


def _starts_with_header(rows: list[list[str]]) -> bool:
    """A header has text above numbers, names the labels, or is 0, 1, 2, ... as pandas writes it."""
    first = [cell.strip() for cell in rows[0]]
    below = rows[1] if len(rows) > 1 else ["0"] * len(first)
    counting = [cell for cell in first if cell] == [str(i) for i in range(max(_filled(first), 4))]
    text_above_number = any(
        a and not _is_number(a) and _is_number(b) for a, b in zip(first, below, strict=False)
    )
    named = any(len(key := column_key(cell)) > 1 and key in LABEL_NAMES for cell in first)
    return counting or text_above_number or named


def _label_column(
    file: File, header: list[str] | None, rows: list[list[str]], used: list[int], wanted: str | None
) -> int:
    names = {i: column_key(header[i]) if header else "" for i in used}
    advice = "name it with --label-column NAME, or give its number"
    if wanted is not None:
        found = [i for i in used if names[i] == column_key(wanted)] or [
            i for i in used if str(i + 1) == wanted
        ]
        require(len(found) == 1, f"{file} has no single column {wanted!r}")
        return found[0]

    named = [
        i
        for i in used
        if names[i] in LABEL_NAMES and (names[i] != "y" or "x" not in names.values())
    ]
    named = [i for i in named if names[i] != "y"] or named
    require(len(named) < 2, f"{file} has several columns that could be the labels; {advice}")
    if named:
        return named[0]

    def could_be_labels(i: int) -> bool:
        counts = Counter(cells[i].strip() for cells in rows)
        whole = all(re.fullmatch(r"-?\d+([.,]0*)?|\d[.,]\d+e\+0\d", cell) for cell in counts)
        few = len(counts) <= min(MOST_CLASSES, len(rows) / 2)
        return whole and few and max(counts.values()) < 0.9 * len(rows)

    text = [i for i in used if not any(_is_number(cells[i]) for cells in rows)]
    guesses = text or [i for i in (used[0], used[-1]) if could_be_labels(i)]
    require(len(guesses) == 1, f"cannot tell which column of {file} holds the labels; {advice}")
    warnings.warn(f"taking column {guesses[0] + 1} of {file} as the labels", stacklevel=2)
    return guesses[0]


def _refuse_ambiguous_commas(file: File, rows: list[Row], features: list[int]) -> None:
    """A comma in a number is a decimal comma, unless every one could mark thousands."""
    commas = [(line, cells[i].strip()) for line, cells in rows for i in features if "," in cells[i]]
    if commas and all(re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", cell) for _, cell in commas):
        line, cell = commas[0]
        raise InputError(
            f"line {line} of {file} has {cell!r}, whose comma could mark decimals or thousands; "
            "save the numbers with a decimal point and no thousands separator"
        )


def _numbers(
    file: File, line: int, cells: list[str], features: list[int], header: list[str] | None
) -> Array:
    def convert(columns: list[int]) -> Array | None:
        try:
            values = np.array([cells[i].replace(",", ".") for i in columns], np.float32)
        except ValueError:
            return None
        return values if np.isfinite(values).all() else None

    values = convert(features)
    if values is None:
        i = next(i for i in features if convert([i]) is None)
        raise InputError(
            f"line {line} of {file} has {cells[i]!r} in column {header[i] if header else i + 1}, "
            "where a finite number is needed; correct it, or remove the row or column"
        )
    return values
