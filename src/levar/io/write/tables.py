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

_FORMULA_STARTS = ("=", "+", "-", "@")
_NEGATIVE_NUMBER = re.compile(r"-\d+([.,]\d+)?")


def write_csv(
    path: str | PathLike[str], columns: Mapping[str, Any], overwrite: bool = False
) -> None:
    """Write {heading: values} as a table.

    Numbers keep every digit. None, NaN and infinities are empty cells. Text that a spreadsheet
    would run as a formula gets a leading apostrophe.
    """
    rows = zip(*map(_cells, columns.values()), strict=True)
    _write(path, chain([map(as_cell, columns)], rows), overwrite)


def write_rows(path: Path, rows: list[dict[str, Any]], headings: Iterable[str] = ()) -> None:
    """As `write_csv`, from {heading: value} for each row. It replaces the file."""
    headings = dict.fromkeys([*headings, *(heading for row in rows for heading in row)])
    cells = (map(as_cell, map(row.get, headings)) for row in rows)
    _write(path, chain([map(as_cell, headings)], cells), overwrite=True)


def _write(path: str | PathLike[str], rows: Iterable[Iterable[Any]], overwrite: bool) -> None:
    buffer = io.StringIO()
    csv.writer(buffer).writerows(rows)
    text = buffer.getvalue()
    # Excel needs the byte order mark to show accents; plain ASCII suits more programs without.
    encoding = "ascii" if text.isascii() else "utf-8-sig"
    with atomic.writing(path, overwrite=overwrite) as draft:
        draft.write_bytes(text.encode(encoding, "backslashreplace"))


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
