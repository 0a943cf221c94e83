"""Numbers as spreadsheets write them."""

import math
import re
import unicodedata

import numpy as np

from levar.io.choices import AmbiguousFileError, FileContentError

DECIMAL_MARKS = {"a decimal point (1,234.5)": ".", "a decimal comma (1.234,5)": ","}

_MISSING = re.compile(r"|-+|n/?a|nan|null|none|[-+]?inf(inity)?|#[^\W\d_].*", re.I)
_GROUPING = " '\N{RIGHT SINGLE QUOTATION MARK}"
_NUMBERS = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{other}{_GROUPING}]\d{{3}})+)"
        rf"([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_PLAIN = {mark: str.maketrans(mark, ".", other + _GROUPING) for mark, other in (".,", ",.")}


def is_missing(cell: str) -> bool:
    """Empty, a word such as n/a, or an error such as #DIV/0!."""
    return _MISSING.fullmatch(cell) is not None


def is_number(cell: str) -> bool:
    return any(value_of(cell, mark) is not None for mark in _NUMBERS)


def value_of(cell: str, mark: str) -> float | None:
    """The cell's number with this decimal mark, or None."""
    cell = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-").rstrip("% ")
    return float(cell.translate(_PLAIN[mark])) if _NUMBERS[mark].fullmatch(cell) else None


def numbers_in(
    cells: list[str], lines: list[int], where: str, *, decimal: str | None, points_may_group: bool
) -> np.ndarray:
    """A column's values, with NaN for what is missing. One decimal mark must suit them all."""
    if decimal == "." or not (decimal or points_may_group):
        try:
            return np.array(cells, float)
        except ValueError:
            points_may_group = False  # go on, cell by cell
    distinct = [cell for cell in dict.fromkeys(cells) if not is_missing(cell)]
    readings = [{cell: value_of(cell, mark) for cell in distinct} for mark in decimal or ".,"]
    whole = [reading for reading in readings if None not in reading.values()]
    if not whole:
        likeliest = min(readings, key=lambda reading: list(reading.values()).count(None))
        bad = next(cell for cell in distinct if likeliest[cell] is None)
        fault = "has another decimal mark than the rest" if is_number(bad) else "is not a number"
        raise FileContentError(
            f"In {where}, line {lines[cells.index(bad)]}: {bad[:40]!r} {fault}. "
            "Make it a plain number such as -12.5, or leave the cell empty."
        )
    for cell in distinct:
        if whole[0][cell] != whole[-1][cell] and (points_may_group or "," in cell):
            raise AmbiguousFileError(
                f"In {where}, line {lines[cells.index(cell)]}: {cell!r} may be "
                f"{whole[0][cell]:g} or {whole[-1][cell]:g}.",
                "decimal",
                DECIMAL_MARKS,
            )
    return np.array([whole[0].get(cell, math.nan) for cell in cells])
