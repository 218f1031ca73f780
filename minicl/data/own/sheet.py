"""A table's header and columns, before any of them is given a meaning."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from itertools import chain, islice

from minicl.data.formats.listing import File
from minicl.data.formats.rows import Row, column_key, is_number, read_rows, sample_size
from minicl.data.own.choices import Choices, some_of
from minicl.errors import InputError, require
from minicl.seeding import random_stream

LABEL_NAMES = ("label", "labels", "class", "classid", "classlabel", "target", "category", "digit")


class Sheet:
    """The table in `file`. `expected` are the names of features that its header should have.

    A column is known by its place from 0. `names` has the key of each one that is not empty.
    """

    def __init__(self, file: File, choices: Choices, expected: Sequence[str] | None = None) -> None:
        rows = read_rows(file)
        self.file, (self.first_line, first) = file, next(rows)
        below = [cells for _, cells in islice(rows, sample_size(len(first)) - 1) if cells != first]
        known = [*LABEL_NAMES, choices.label_column, choices.task_column, *(expected or ())]
        has_header = choices.header
        if has_header is None:
            has_all = expected and set(expected) <= set(map(column_key, first))
            has_header = bool(has_all) or self._is_header(first, below, known)
        self.header, sample = (first, below) if has_header else ([], [first, *below])
        require(sample, f"{file} has a header but no rows")
        width = len(self.header) or Counter(map(len, sample)).most_common(1)[0][0]
        self.names = {
            i: column_key(self.header[i]) if self.header else ""
            for i in range(width)
            if any(cells[i:] and cells[i].strip() for cells in chain([self.header], sample))
        }
        self._sample = [cells for _, cells in islice(self.rows(), sample_size(len(first)))]

    def rows(self) -> Iterator[Row]:
        """Yield the examples, from the first. The file is read anew each time."""
        width = max(self.names) + 1
        for line, cells in read_rows(self.file):
            if len(cells) < width or any(map(str.strip, cells[width:])):
                raise InputError(
                    f"line {line} of {self.file} has {len(cells)} cells, but the table has "
                    f"{width} columns"
                )
            if cells != self.header:  # which comes again where files were joined end to end
                yield line, cells

    def shuffled(self) -> Sheet:
        """Return it with a sample from the whole file. A sorted one begins with a single class."""
        other, rng = copy(self), random_stream(0, "table sample")
        rows = (cells for _, cells in self.rows())
        other._sample = heapq.nsmallest(len(self._sample), rows, key=lambda _: rng.random())
        return other

    def sample(self, i: int) -> list[str]:
        """Return some cells of column `i`: the first ones, unless the sheet is `shuffled`."""
        return [cells[i].strip() for cells in self._sample]

    def title(self, i: int) -> str:
        """Return what a message calls column `i`: its name, or else its number from 1."""
        return (self.header[i].strip() or f"{i + 1} (unnamed)") if self.header else str(i + 1)

    def titles(self, columns: Sequence[int]) -> str:
        return some_of([self.title(i) for i in columns])

    def find(self, wanted: str | int) -> int:
        """Return the column that has the name `wanted`, or else that number from 1."""
        found = [i for i, name in self.names.items() if name and name == column_key(str(wanted))]
        found = found or [i for i in self.names if str(i + 1) == str(wanted)]
        if len(found) != 1:
            has = self.titles(list(self.names))
            raise InputError(f"{self.file} has no single column {wanted!r}; it has {has}")
        return found[0]

    def _is_header(self, first: list[str], below: list[list[str]], known: Sequence[object]) -> bool:
        """A header names a `known` column, has text above numbers, or counts as pandas does."""
        filled = [cell for cell in first if cell.strip()]
        numbers = [cell.strip() for cell in filled if is_number(cell)]
        texts = {cell for cell in filled if not is_number(cell)}
        new = texts.difference(*below)  # unlike a label, which would come again
        counts = numbers == [str(i) for i in range(max(len(numbers), 4))] and new == texts
        odd = [  # text above numbers
            cell
            for i, cell in enumerate(first)
            if below and cell in texts and all(is_number(row[i]) for row in below[:5] if row[i:])
        ]
        keys = {column_key(str(name)) for name in known if name}
        named = below and any(column_key(cell) in keys for cell in new)
        if not numbers or (counts and below) or named or 2 * len(odd) > len(filled):
            return True
        require(
            not odd,
            f"line {self.first_line} of {self.file} has {''.join(odd[:1])!r} among numbers. If it "
            "is an example, correct it; if it is the header, give --header",
        )
        return False
