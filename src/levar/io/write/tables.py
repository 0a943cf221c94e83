"""CSV tables that open correctly in a spreadsheet."""

import csv
import io
import math
from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np

from levar.base import atomic

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(
    path: str | PathLike[str], columns: Mapping[str, Any] | np.ndarray, overwrite: bool = False
) -> None:
    """Write {heading: values}, or a structured array, as a table.

    Numbers keep every digit. None, NaN and infinities are empty cells. Text that a spreadsheet
    would run as a formula gets a leading apostrophe.
    """
    if isinstance(columns, np.ndarray):
        columns = {name: columns[name] for name in columns.dtype.names or ()}
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(map(_cell, columns))
    writer.writerows(zip(*map(_cells, columns.values()), strict=True))
    text = buffer.getvalue()
    # Excel needs the byte order mark to show accents; plain ASCII suits more programs without.
    encoding = "ascii" if text.isascii() else "utf-8-sig"
    with atomic.writing(path, overwrite=overwrite) as draft:
        draft.write_bytes(text.encode(encoding, "backslashreplace"))


def _cells(values: Any) -> list[Any]:
    if not isinstance(values, np.ndarray):
        return [_cell(value) for value in values]
    if values.dtype.kind in "iuf" and np.isfinite(values).all():
        return values.tolist()
    return [_cell(value) for value in values.tolist()]


def _cell(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, int | float):
        return value if value is not None and math.isfinite(value) else None
    # Where the list separator is a semicolon, a spreadsheet starts a cell after each one.
    pieces = str(value).split(";")
    return ";".join("'" + p if p.lstrip().startswith(_FORMULA_STARTS) else p for p in pieces)
