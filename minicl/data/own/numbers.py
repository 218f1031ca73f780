"""From a table's cells to numbers, in little more memory than their float32 array takes."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from minicl.backend import Array
from minicl.data.formats.limits import require_size
from minicl.data.formats.rows import Row
from minicl.data.own.sheet import Sheet
from minicl.errors import InputError, require

THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2}(,\d{3})+\s*")
FEWEST_STEPS = 4096  # that float32 must have between a column's lowest and highest values


def read_numbers(
    sheet: Sheet, rows: Iterator[Row], columns: list[int], origin: Sequence[float] | None = None
) -> tuple[Array, tuple[float, ...]]:
    """Return the `columns` of `rows`, less `origin`, as float32. Return that origin too.

    float32 has 7 digits, so 1e9 + 1 and 1e9 + 2 become one number. Without a given origin, such a
    column is read again, less its lowest value. If there is no such column, the origin is ().
    """
    data, marks = bytearray(), _Marks()
    low, high, rounded = np.inf, -np.inf, np.zeros(len(columns), bool)
    while batch := list(islice(rows, max(1, 2**16 // (max(sheet.names) + 1)))):
        cells = marks.with_points([row[i] for _, row in batch for i in columns], batch)
        values = _floats(cells)
        if values is None:
            bad = next(k for k, cell in enumerate(cells) if _floats([cell]) is None)
            (line, row), i = batch[bad // len(columns)], columns[bad % len(columns)]
            raise InputError(
                f"line {line} of {sheet.file} has {row[i]!r} in column {sheet.title(i)}, where a "
                "plain, finite number is needed; correct it, remove the row, or choose other "
                "columns with --features"
            )
        values = values.reshape(len(batch), -1) - (np.array(origin) if origin else 0)
        short = values.astype(np.float32)
        low, high = np.minimum(low, values.min(axis=0)), np.maximum(high, values.max(axis=0))
        rounded |= (short != values).any(axis=0)
        data += short.tobytes()
        require_size([len(data) // 4], sheet.file)
    marks.require_no_doubt(sheet)
    step = np.spacing(np.abs(high).astype(np.float32))
    blurred = rounded & (low < high) & (high - low < FEWEST_STEPS * step)
    if origin is None and blurred.any():
        del data
        return read_numbers(sheet, sheet.rows(), columns, np.where(blurred, low, 0).tolist())
    return np.frombuffer(data, np.float32).reshape(-1, len(columns)), tuple(origin or ())


def _floats(cells: list[str]) -> Array | None:
    try:
        values = np.array(cells, np.float64)
    except ValueError:
        return None
    return values if (np.abs(values) <= np.finfo(np.float32).max).all() else None


class _Marks:
    """A comma is a decimal comma, unless the file as a whole leaves doubt: it has points too, or
    every comma could as well mark thousands."""

    def __init__(self) -> None:
        self.first: dict[str, str] = {}  # where each of "." and "," was first seen
        self.decimal_commas = False

    def with_points(self, cells: list[str], batch: list[Row]) -> list[str]:
        text = "".join(cells)
        for mark in ".,":
            if mark in text and mark not in self.first:
                k = next(k for k, cell in enumerate(cells) if mark in cell)
                self.first[mark] = f"{cells[k]!r} on line {batch[k * len(batch) // len(cells)][0]}"
        if "," not in text:
            return cells
        self.decimal_commas |= any("," in cell and not THOUSANDS.fullmatch(cell) for cell in cells)
        return [cell.replace(",", ".") for cell in cells]

    def require_no_doubt(self, sheet: Sheet) -> None:
        require(
            "," not in self.first or (self.decimal_commas and "." not in self.first),
            f"{sheet.file} has {' and '.join(self.first.values())}, so a mark could stand for "
            "decimals or thousands; save it with decimal points and no thousands separator",
        )
