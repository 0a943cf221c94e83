"""CSV tables that open correctly in a spreadsheet."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from levar.base import atomic
from levar.base.brief import significant

SIGNIFICANT_DIGITS = 6
# A threshold must flag the same pixels when it is typed in, and a place needs more digits.
_EXACT_COLUMNS = {"threshold", "x", "y", "peak_x", "peak_y"}
_EXACT_COLUMNS |= {"longitude", "latitude", "camera_longitude", "camera_latitude"}
_FORMULA_STARTS = ("=", "+", "-", "@")
_NEGATIVE_NUMBER = re.compile(r"-\d+([.,]\d+)?")


def write_csv(
    path: str | PathLike[str],
    columns: Mapping[str, Any],
    overwrite: bool = False,
    *,
    exact: bool = False,
) -> None:
    """Write {heading: values} as a table.

    Numbers are rounded, but for thresholds and places, unless the table is `exact`. None, NaN and
    infinities are empty cells. Text that a spreadsheet would run as a formula gets a leading
    apostrophe.
    """
    cells = [
        _cells(values) if exact else rounded(heading, _cells(values))
        for heading, values in columns.items()
    ]
    rows = zip(*cells, strict=True)
    buffer = io.StringIO()
    csv.writer(buffer).writerows(chain([map(as_cell, columns)], rows))
    text = buffer.getvalue()
    # Excel needs the byte order mark to show accents; plain ASCII suits more programs without.
    encoding = "ascii" if text.isascii() else "utf-8-sig"
    with atomic.writing(path, overwrite=overwrite) as draft:
        draft.write_bytes(text.encode(encoding, "backslashreplace"))


def write_rows(path: Path, rows: list[dict[str, Any]], headings: Iterable[str] = ()) -> None:
    """As `write_csv`, from {heading: value} for each row. It replaces the file."""
    headings = dict.fromkeys([*headings, *(heading for row in rows for heading in row)])
    columns = {heading: [row.get(heading) for row in rows] for heading in headings}
    write_csv(path, columns, overwrite=True)


def rounded(heading: str, cells: list[Any]) -> list[Any]:
    """The cells of the column with this heading, with no more digits than people need."""
    return cells if heading in _EXACT_COLUMNS else [_rounded(cell) for cell in cells]


def _rounded(cell: Any) -> Any:
    """To `SIGNIFICANT_DIGITS`, but with every digit before the point."""
    if not isinstance(cell, float):
        return cell
    if abs(cell) >= 10**SIGNIFICANT_DIGITS:
        return round(cell, 0)
    return significant(cell, SIGNIFICANT_DIGITS)


def _cells(values: Any) -> list[Any]:
    if not isinstance(values, np.ndarray):
        return [as_cell(value) for value in values]
    if values.dtype.kind in "iuf":
        return np.ma.masked_invalid(values).tolist()
    texts = values.tolist()
    cells = {text: as_cell(text) for text in set(texts)}  # a column of kinds has few
    return [cells[text] for text in texts]


def as_cell(value: Any) -> Any:
    """A number, None, or text that stays text."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, int | float):
        return value if value is not None and math.isfinite(value) else None
    if _NEGATIVE_NUMBER.fullmatch(str(value)):  # in a column of the user's
        return value
    # Where the list separator is a semicolon, a spreadsheet starts a cell after each one.
    pieces = str(value).split(";")
    return ";".join("'" + p if p.lstrip().startswith(_FORMULA_STARTS) else p for p in pieces)
