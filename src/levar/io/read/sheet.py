"""The table in a CSV file: its columns, their names, and the numbers in them."""

import csv
import math
import re
import unicodedata
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from levar.io.read.choices import AmbiguousFileError, FileContentError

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
_SAMPLED_ROWS = 200
_MOST_HEADER_ROWS = 3
_ONE_NUMBER = re.compile(r"[-+]?\d[\d.]*(,\d+)?([eE][-+]?\d+)?")
_ANNOTATED = re.compile(r"\s-?\d+[.,]\d+$")
_SUMMARY = re.compile(
    r"(grand )?(total|sum|mean|average|median|count|min(imum)?|max(imum)?|sd|st\w*\W*dev\w*)s?:?"
    r"|(source|note)s?:.*",
    re.I,
)


@dataclass(frozen=True, eq=False)
class Sheet:
    """`rows` are the data rows, and `lines` their line numbers. A blank line is an empty row."""

    rows: list[list[str]]
    lines: list[int]
    headings: list[list[str]]  # for each column, its cells in the rows of the header
    numeric: list[int]  # the columns that hold mostly numbers
    separator: str

    def cells(self, column: int) -> list[str]:
        return [cell_of(row, column) for row in self.rows]

    def name(self, column: int) -> str:
        return " ".join(self.headings[column]) or f"column {column + 1}"


def lines_of(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8-sig", errors="replace").rstrip().split("\n")


def sheet_of(numbered: list[tuple[int, list[str]]], separator: str, path: Path) -> Sheet:
    """The table among rows such as `rows_in` gives. Titles, units and totals are passed over."""
    rows = [row for _, row in numbered]
    sample = _sample([row for row in rows if any(map(str.strip, row))])
    width = max(map(len, sample), default=0)
    kinds = [_usual_kind([cell_of(row, k) for row in sample]) for k in range(width)]
    numeric = [column for column, kind in enumerate(kinds) if kind == "number"]
    if not numeric:
        raise FileContentError(
            f"{path.name} has no column of plain numbers, such as -12.5. "
            'From a spreadsheet, save it as "CSV UTF-8", without units or currency signs.'
        )
    # The first column of dates or numbers tells the data from what stands above and below them.
    key = next(column for column, kind in enumerate(kinds) if kind in ("date", "number"))

    def is_data(row: list[str]) -> bool:
        cells = [cell_of(row, column) for column in numeric]
        counts = any(is_missing(c) or re.search(r"\d", c) for c in cells if c.strip("-"))
        return counts and _kind(cell_of(row, key)) == kinds[key]

    def is_footer(row: list[str]) -> bool:
        summary = is_summary(row)
        other = key not in numeric or len(numeric) > 1  # or else the cell is a value gone wrong
        return summary or (
            _kind(cell_of(row, key)) != kinds[key] and (other or not cell_of(row, key))
        )

    def is_title(at: int) -> bool:
        """Numbers in a title, such as a year, have an empty row and the headings below them."""
        below = [[_kind(cell_of(row, k)) for k in numeric] for row in rows[at + 1 : at + 3]]
        return below == [["empty"] * len(numeric), ["text"] * len(numeric)]

    start = next((at for at, row in enumerate(rows) if is_data(row) and not is_title(at)), 0)
    if (
        start > 1
        and cell_of(rows[start - 2], key)
        and _ANNOTATED.search(cell_of(rows[start - 1], key))
    ):
        start -= 1  # a first value with a word before it is no heading
    stop = len(rows)
    while stop > start + 1 and is_footer(rows[stop - 1]):
        stop -= 1
    lines = [line for line, _ in numbered[start:stop]]
    headings = _headings(rows[:start], numeric, width)
    return Sheet(rows[start:stop], lines, headings, numeric, separator)


def rows_in(
    path: Path, decimal: str | None, has_columns: bool
) -> tuple[list[tuple[int, list[str]]], str]:
    """Each row with its line number, and the separator."""
    text = lines_of(path)
    separator = _separator(text, path, decimal, has_columns)
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
    try:
        numbered = [
            (reader.line_num, row) for row in reader if not text[reader.line_num - 1].isspace()
        ]
    except csv.Error as error:
        raise FileContentError(f"In {path.name}, line {reader.line_num}: {error}.") from None
    return numbered, separator


def _separator(text: list[str], path: Path, decimal: str | None, has_columns: bool) -> str:
    sample = _sample([line.strip(" ") for line in text if line.strip()])
    with suppress(csv.Error):  # titles and totals would hide the table's own separator
        table = sample[len(sample) // 3 :][: max(2, len(sample) // 3)]
        return csv.Sniffer().sniff("\n".join(table), "\t;").delimiter
    # 1,5 is two columns, or one with a decimal comma. Only a header can tell.
    numbers = [line for line in sample if re.match(r'[-+"]?\d', line)]
    if not all(map(_ONE_NUMBER.fullmatch, numbers)) or "," not in "".join(numbers):
        return ","
    first = next(at for at, line in enumerate(text) if _ONE_NUMBER.fullmatch(line.strip()))
    header = [line for line in text[:first] if line.strip()][-1:]
    if decimal or header:
        return ";" if decimal == "," or (not decimal and "," not in header[0]) else ","
    if not all("," in line for line in numbers):
        return ";"
    if has_columns:
        return ","
    raise AmbiguousFileError(
        f"In {path.name}, line {first + 1}: {text[first]!r} may be two columns or one number.",
        "decimal",
        dict(zip(("two columns", "one number"), DECIMAL_MARKS.values(), strict=True)),
    )


def _headings(above: list[list[str]], numeric: list[int], width: int) -> list[list[str]]:
    header: list[list[str]] = []
    for row in reversed(above):
        named = [_kind(cell_of(row, column)) == "text" for column in numeric]
        if any(named):
            header.insert(0, row)
        elif header:
            break
    header = header[-_MOST_HEADER_ROWS:]
    return [[cell_of(row, k) for row in header if cell_of(row, k)] for k in range(width)]


def _sample(rows: list) -> list:
    return rows[:: len(rows) // _SAMPLED_ROWS + 1]


def cell_of(row: list[str], column: int) -> str:
    return row[column].strip() if column < len(row) else ""


def _kind(cell: str) -> str:
    if not cell:
        return "empty"
    if is_missing(cell) or is_number(cell):
        return "number"
    return "date" if cell[0].isdigit() else "text"


def _usual_kind(cells: list[str]) -> str:
    kinds = Counter(_kind(cell) for cell in cells if not is_missing(cell))
    if 20 * sum(map(bool, cells)) < len(cells) or not kinds:  # at most a remark beside the table
        return "empty"
    return max(("number", "date", "text"), key=kinds.__getitem__)


def is_summary(row: list[str]) -> bool:
    """Whether this is a row of totals, means or the like."""
    return any(_SUMMARY.fullmatch(cell.strip()) for cell in row)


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
    if decimal not in (None, *DECIMAL_MARKS.values()):
        raise ValueError(f'decimal must be "." or ",", not {decimal!r}.')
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
