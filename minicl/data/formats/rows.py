"""From a CSV file, as people and spreadsheets write it, to rows of cells."""

import csv
import io
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice

from minicl.data.formats.limits import MOST_LINE
from minicl.data.formats.listing import File
from minicl.errors import InputError, require

SEPARATORS = "\t;|, "  # commas come late, as they may be decimal commas
SAMPLE = 1000  # rows that are looked at to understand a table
NUMBER = re.compile(r"[-+]?([\d.,]*\d[.,]?(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
LIBSVM = re.compile(r"\S+( \d+:[-+.\de]+)+\s*")  # such as "+1 3:0.5 7:1"

Row = tuple[int, list[str]]  # a line's number, and its cells


def is_table(file: File, alone: bool = False) -> bool:
    """A .txt or .data file counts only if the user has named that file `alone`."""
    return file.name.endswith((".csv", ".tsv", ".txt", ".data") if alone else (".csv", ".tsv"))


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell.strip()) is not None


def column_key(name: str) -> str:
    """Header names match whatever their case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def sample_size(width: int) -> int:
    """The number of rows to look at. It is smaller for very wide rows, to save memory."""
    return min(SAMPLE, max(10, 2**20 // width))


def read_rows(file: File) -> Iterator[Row]:
    """The header, if any, and the data. Empty rows, comments and titles are dropped."""
    with file.open() as stream, io.TextIOWrapper(stream, "utf-8-sig", newline="") as text:
        try:
            lines = (_plain(line, file) for line in iter(partial(text.readline, MOST_LINE), ""))
            head = list(islice(lines, 10))
            count = sample_size(1 + max(map(len, head), default=0) // 4)  # 4 characters a cell
            head += islice(lines, max(0, count - len(head)))
            require(
                not (head and LIBSVM.fullmatch(head[len(head) // 2])),
                f"{file} is in libsvm's format, with cells such as 3:0.5; save it as CSV",
            )
            separator = _separator(head)
            reader = csv.reader(chain(head, lines), delimiter=separator, skipinitialspace=True)
            rows = (
                (reader.line_num, cells)
                for cells in reader
                if "".join(cells).strip() and not cells[0].startswith("# ")
            )
            sample = list(islice(rows, count))
            require(sample, f"{file} is empty")
            if start := _table_start([cells for _, cells in sample]):
                note = f"taking what is above line {sample[start][0]} of {file} as a title"
                warnings.warn(note, stacklevel=2)
            table = chain(sample[start:], rows)
            yield from _single_tabs(table, sample[start + 1 :]) if separator == "\t" else table
        except UnicodeDecodeError as error:
            raise InputError(f"{file} is not UTF-8 text; save it as CSV UTF-8") from error
        except csv.Error as error:
            raise InputError(f"{file} cannot be read as a table ({error})") from error


def _plain(line: str, file: File) -> str:
    """Full-width digits, no-break spaces and typeset minus signs become the ordinary ones."""
    if len(line) == MOST_LINE:
        raise InputError(f"{file} has a line past the limit of {MOST_LINE:,} characters")
    return unicodedata.normalize("NFKC", line).replace("\N{MINUS SIGN}", "-")


def _separator(lines: list[str]) -> str:
    """The first of `SEPARATORS` that most lines have outside quotes."""
    lines = [re.sub(r'"[^"]*"', "", line.strip("\r\n")) for line in lines if line.strip()][-50:]
    return next((s for s in SEPARATORS if 2 * sum(s in line for line in lines) > len(lines)), ",")


def _filled(cells: list[str]) -> list[str]:
    return [cell for cell in cells if cell.strip()]


def _single_tabs(rows: Iterator[Row], sample: list[Row]) -> Iterator[Row]:
    """People type two tabs to line up a column. Read them as one, if all rows then fit."""
    width = min((len(cells) for _, cells in sample), default=0)
    fits = all(len(_filled(cells)) == width for _, cells in sample)
    for line, cells in rows:
        doubled = fits and len(cells) > width and len(_filled(cells)) == width
        yield line, _filled(cells) if doubled else cells


def _table_start(rows: list[list[str]]) -> int:
    """Titles are the short rows at the top. But a header or an example with a gap is short too,
    so go back from the first full row until a header or a lone piece of text is reached."""
    filled = [_filled(cells) for cells in rows]
    usual = Counter(map(len, reversed(filled))).most_common(1)[0][0]
    start = next(i for i, cells in enumerate(filled) if len(cells) >= usual)
    while start > 0 and any(map(is_number, filled[start])):
        above = filled[start - 1]
        if len(above) == 1 and not is_number(above[0]):
            break
        start -= 1
    return start
