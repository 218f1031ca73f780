"""Where output files go, and how a CSV file is written."""

import csv
import io
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from minicl.errors import require
from minicl.files import write_text


def output_folder(path: str | Path | None) -> Path:
    """`path`, or else a path under runs/ that no other run has, named by the date and time."""
    if path:
        return Path(path).expanduser()
    return Path("runs") / f"{time.strftime('%Y%m%d-%H%M%S')}-{time.time_ns() // 1000 % 10**6:06}"


def refuse_overwriting(folder: Path, names: Sequence[str]) -> None:
    for name in names:
        require(
            not (folder / name).exists(),
            f"{folder / name} exists and would be overwritten; choose another --out",
        )


def claim_outputs(path: str | Path | None, names: Sequence[str]) -> Path:
    """Make the folder for a script's files, unless one of them is already there."""
    folder = output_folder(path)
    refuse_overwriting(folder, names)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def as_typed(setting: Any) -> Any:
    """(2, 4, 8) as "2 4 8", and anything else as it is."""
    return " ".join(map(str, setting)) if isinstance(setting, tuple) else setting


def write_csv(path: Path, rows: Sequence[dict[str, Any]]) -> None:
    def as_text(cell: Any) -> Any:  # a spreadsheet would run a cell such as "=1+1"
        risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{cell}" if risky else cell

    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    writer.writerows({name: as_text(as_typed(cell)) for name, cell in row.items()} for row in rows)
    write_text(path, text.getvalue())
