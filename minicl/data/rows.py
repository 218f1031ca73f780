"""From a CSV file, as people and spreadsheets write it, to rows of cells. `tables` reads them."""

import csv
import io
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

from minicl.data.listing import File
from minicl.errors import InputError, require

SEPARATORS = "\t;|, "  # commas come late, as they may be decimal commas
SAMPLE = 1000  # rows that are looked at to understand a table
NUMBER = re.compile(r"[-+]?([\d.,]*\d[.,]?(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)

Row = tuple[int, list[str]]  # a line's number, and its cells


def is_table(file: File) -> bool:
    return file.name.endswith((".csv", ".tsv"))


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell.strip()) is not None


def column_key(name: str) -> str:
    """Header names match whatever their case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def read_rows(file: File) -> Iterator[Row]:
    """The header, if any, and the data. Empty rows, comments and titles are dropped."""
    with file.open() as stream, io.TextIOWrapper(stream, "utf-8-sig", newline="") as text:
        try:
            lines = map(_plain, text)
            head = list(islice(lines, SAMPLE))
            separator = _separator(head)
            reader = csv.reader(chain(head, lines), delimiter=separator, skipinitialspace=True)
            rows = (
                (reader.line_num, cells)
                for cells in reader
                if "".join(cells).strip() and not cells[0].startswith("# ")
            )
            sample = list(islice(rows, SAMPLE))
            require(sample, f"{file} is empty")
            if start := _table_start([cells for _, cells in sample]):
                note = f"taking what is above line {sample[start][0]} of {file} as a title"
                warnings.warn(note, stacklevel=2)
            yield from chain(sample[start:], rows)
        except UnicodeDecodeError as error:
            raise InputError(f"{file} is not UTF-8 text; save it as CSV UTF-8") from error
        except csv.Error as error:
            raise InputError(f"{file} cannot be read as a table ({error})") from error


def _plain(line: str) -> str:
    """Full-width digits, no-break spaces and typeset minus signs become the ordinary ones."""
    return unicodedata.normalize("NFKC", line).replace("\N{MINUS SIGN}", "-")


def _separator(lines: list[str]) -> str:
    """The first of `SEPARATORS` that most lines have outside quotes."""
    lines = [re.sub(r'"[^"]*"', "", line.strip("\r\n")) for line in lines if line.strip()][-50:]
    return next((s for s in SEPARATORS if 2 * sum(s in line for line in lines) > len(lines)), ",")


def _table_start(rows: list[list[str]]) -> int:
    """Titles are the short rows at the top. But a header or an example with a gap is short too,
    so go back from the first full row until a header or a lone piece of text is reached."""
    filled = [[cell for cell in cells if cell.strip()] for cells in rows]
    usual = Counter(map(len, reversed(filled))).most_common(1)[0][0]
    start = next(i for i, cells in enumerate(filled) if len(cells) >= usual)
    while start > 0 and _has_data(filled[start]):
        above = filled[start - 1]
        if len(above) == 1 and not is_number(above[0]):
            break
        start -= 1
    return start


def _has_data(cells: list[str]) -> bool:
    return any(map(is_number, cells))
