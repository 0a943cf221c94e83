"""A series from a NumPy file, or from a column of a CSV file."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from levar.io.formats import npy
from levar.io.formats.on_disk import plain_errors
from levar.io.read.choices import AmbiguousFileError, Choices, FileContentError
from levar.io.read.registry import located
from levar.io.read.sheet import DECIMAL_MARKS, Sheet, numbers_in, rows_in, sheet_of, value_of

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_PROBED_ROWS = 200


@dataclass(frozen=True, eq=False)
class Series:
    """`values` has NaN for gaps. `column` is its name in a table; `notes` say what was read."""

    values: np.ndarray
    column: str | None = None
    notes: tuple[str, ...] = ()


def holds_series(path: str | Path) -> bool:
    """Whether the file is a table, or a NumPy array with one long axis."""
    path = located(path)
    if path.suffix.lower() != ".npy":
        return path.suffix.lower() in TABLE_SUFFIXES
    with plain_errors(path):
        shape = npy.variables(path, Choices())[0].array.shape
    return math.prod(shape) == max(shape)


def read_series(
    path: str | Path, *, column: str | int | None = None, decimal: str | None = None
) -> Series:
    """Read a .npy series, or one column of a table as spreadsheets save it.

    Parameters
    ----------
    column
        A heading, or a place counted from 1. It is needed only if several columns hold numbers
        other than a count or a clock.
    decimal
        "." or ",", where the numbers themselves do not tell.
    """
    path = located(path)
    if not holds_series(path):
        raise FileContentError(f"{path.name} is no series: that is a CSV file, or a 1-D .npy.")
    if path.suffix.lower() == ".npy":
        return Series(np.load(path, mmap_mode="r", allow_pickle=False).reshape(-1))
    sheet = sheet_of(*rows_in(path, decimal, has_columns=column is not None), path)
    index = _only_column(sheet, path) if column is None else _named(sheet, str(column), path)
    cells, lines = _cells(sheet, index)
    where = f"{path.name}, {sheet.name(index)!r}"
    values = numbers_in(
        cells, lines, where, decimal=decimal, points_may_group=sheet.separator == ";"
    )
    known = np.isfinite(values)
    notes = []
    if not known.all():
        notes.append(
            f"{np.count_nonzero(~known):,} missing value(s), the first in line "
            f"{lines[known.argmin()]}, are gaps in the series."
        )
    read = f"Read {sheet.name(index)!r} from lines {lines[0]} to {lines[-1]}."
    return Series(np.where(known, values, np.nan), sheet.name(index), (read, *notes))


def _cells(sheet: Sheet, column: int) -> tuple[list[str], list[int]]:
    """An empty row is no record; but in a table of one column, that is how a gap is saved."""
    cells = sheet.cells(column)
    if all(cells):
        return cells, sheet.lines
    filled = [any(map(str.strip, row)) for row in sheet.rows]
    double_spaced = not any(filled[1::2])
    if len(sheet.headings) == 1 and not double_spaced:
        return cells, sheet.lines
    kept = np.flatnonzero(filled)
    return [cells[at] for at in kept], [sheet.lines[at] for at in kept]


def _only_column(sheet: Sheet, path: Path) -> int:
    measured = [column for column in sheet.numeric if not _is_clock(sheet, column)]
    if len(measured) == 1 or len(sheet.headings) == 1:
        return (measured or sheet.numeric)[0]
    fault = "several columns of numbers" if measured else "no numbers but a count or a clock"
    candidates = {f"{k + 1}. {sheet.name(k)}": k + 1 for k in measured or sheet.numeric}
    raise AmbiguousFileError(f"{path.name} has {fault}.", "column", candidates)


def _is_clock(sheet: Sheet, column: int) -> bool:
    """Whether the column starts by rising in about even steps, as an index or a time does."""
    cells = [row[column].strip() for row in sheet.rows[:_PROBED_ROWS] if len(row) > column]
    for mark in DECIMAL_MARKS.values():
        steps = np.diff([value for cell in cells if (value := value_of(cell, mark)) is not None])
        if 2 * len(steps) >= len(cells) and 0 < steps.max(initial=0) <= 2.001 * steps.min():
            return True
    return False


def _named(sheet: Sheet, wanted: str, path: Path) -> int:
    columns = range(len(sheet.headings))
    names = [{name.casefold() for name in (sheet.name(k), *sheet.headings[k])} for k in columns]
    found = [k for k in columns if wanted.strip().casefold() in names[k]]
    if not found and wanted.isdecimal() and int(wanted) - 1 in columns:
        found = [int(wanted) - 1]
    if len(found) == 1:
        return found[0]
    candidates = {f"{k + 1}. {sheet.name(k)}": k + 1 for k in found or sheet.numeric}
    amount = "several columns" if found else "no column"
    raise AmbiguousFileError(f"{path.name} has {amount} {wanted!r}.", "column", candidates)
