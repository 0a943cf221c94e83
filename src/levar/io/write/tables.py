"""CSV tables that open correctly in a spreadsheet."""

import csv
import io
import math
from collections.abc import Iterable, Mapping
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from levar.base import atomic

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(
    path: str | PathLike[str], columns: Mapping[str, Any], overwrite: bool = False
) -> None:
    """Write {heading: values} as a table.

    Numbers keep every digit. None, NaN and infinities are empty cells. Text that a spreadsheet
    would run as a formula gets a leading apostrophe.
    """
    rows = zip(*map(_cells, columns.values()), strict=True)
    write_cells(path, chain([map(as_cell, columns)], rows), overwrite)


def write_cells(
    path: str | PathLike[str], rows: Iterable[Iterable[Any]], overwrite: bool = False
) -> None:
    """Write rows of cells, which `as_cell` made or `read_cells` read, the headings first."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows(rows)
    text = buffer.getvalue()
    # Excel needs the byte order mark to show accents; plain ASCII suits more programs without.
    encoding = "ascii" if text.isascii() else "utf-8-sig"
    with atomic.writing(path, overwrite=overwrite) as draft:
        draft.write_bytes(text.encode(encoding, "backslashreplace"))


def read_cells(path: Path, *needed: str) -> list[dict[str, str]] | None:
    """The rows of a table. None if it is missing or unreadable, or lacks a `needed` column."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            table = csv.DictReader(file, restval="", restkey="more")
            return list(table) if set(needed) <= set(table.fieldnames or ()) else None
    except (OSError, ValueError, csv.Error):
        return None


def _cells(values: Any) -> list[Any]:
    if not isinstance(values, np.ndarray):
        return [as_cell(value) for value in values]
    if values.dtype.kind in "iuf":
        return np.ma.masked_invalid(values).tolist()
    return [as_cell(value) for value in values.tolist()]


def as_cell(value: Any) -> Any:
    """A number, None, or text that stays text."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, int | float):
        return value if value is not None and math.isfinite(value) else None
    # Where the list separator is a semicolon, a spreadsheet starts a cell after each one.
    pieces = str(value).split(";")
    return ";".join("'" + p if p.lstrip().startswith(_FORMULA_STARTS) else p for p in pieces)
