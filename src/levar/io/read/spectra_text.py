"""The spectra in a text file, as spectrometers and spreadsheets write it."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import zip_longest
from pathlib import Path

import numpy as np

from levar.io.read.choices import FileContentError
from levar.io.read.sheet import Sheet, is_number, lines_of, numbers_in, rows_in, sheet_of
from levar.labelled.units import in_nanometres

Named = list[tuple[str, np.ndarray | None, np.ndarray]]  # name, wavelengths in nm, values
Numbered = list[tuple[int, list[str]]]

_MOSTLY = 0.9  # of the steps between wavelengths go one way: a spectrometer's detectors overlap
_LEAST_NANOMETRES = 150
_UNIT = r"(?<![a-z])(nm|[uµμ\ufffd]m|nanomet(?:er|re)s?|micromet(?:er|re)s?|microns?|cm\^?-1|1/cm)"
_UNIT += r"(?![a-z])|(wavenumber)"
_WAVELENGTH = r"wave|wvl|lambda|λ"
_BAND = r"(band|channel)s?([ _]?(number|index|no\.?|#))?"
_BLANKS = r"[,;]?[ \t]+"


def spectra_in_text(path: Path, decimal: str | None) -> Named:
    """Each column after one of wavelengths, or of band numbers. It may lie on its side."""
    lines = lines_of(path)
    if "\0" in "".join(lines[:3]):
        raise FileContentError(
            f'{path.name} is not UTF-8 text. Export the spectra as text, or as "CSV UTF-8".'
        )
    numbered = _between_blanks(lines)
    separator = "\t"
    if numbered is None:
        numbered, separator = rows_in(path, decimal, has_columns=True)
    sheet = sheet_of(_upright(numbered), separator, path)
    preamble = "\n".join(lines[: sheet.lines[0] - 1])
    stated_unit = re.search(r"(?im)^\W*(x|wavelength)[ _]units?\b(.*)", preamble)
    # ENVI's text files name their columns one to a line.
    listed_names = dict(re.findall(r"(?im)^\W*column (\d+): *([^~\n]*)", preamble))

    headings = [
        listed_names.get(str(column + 1), " ".join(sheet.headings[column])).strip()
        for column in sheet.numeric
    ]
    columns = list(zip(headings, _columns(sheet, path, decimal), strict=True))
    headed = [at for at, heading in enumerate(headings) if re.match(_WAVELENGTH, heading, re.I)]
    if len(headed) == 1:
        columns.insert(0, columns.pop(headed[0]))

    found = []
    axis: np.ndarray | None = None
    wavelengths = None
    for heading, numbers in columns:
        if np.array_equal(numbers - (numbers[0] == 1), np.arange(len(numbers))):  # a count
            if axis is None and re.fullmatch(_BAND, heading, re.I):
                axis = numbers
        elif _is_axis(numbers, heading, None if wavelengths is None else axis):
            axis = numbers
            known = np.isfinite(numbers)
            unit = _unit_in(heading) or _unit_in(stated_unit[2] if stated_unit else "")
            wavelengths = np.full(len(numbers), np.nan)
            wavelengths[known] = nanometres_of(numbers[known], unit, path)
        elif axis is not None:
            found.append((heading, wavelengths, numbers))
    if axis is None:
        raise FileContentError(
            f"{path.name} has no wavelengths. Its first column must hold them, in rising or "
            "falling order, with the spectra in the columns beside it."
        )
    if len(found) == 1 and re.match(r"$|refl|value|intens|radiance|y$", found[0][0], re.I):
        return [(path.stem, *found[0][1:])]
    return [(each[0] or f"{path.stem} {k}", *each[1:]) for k, each in enumerate(found, 1)]


def _between_blanks(lines: list[str]) -> Numbered | None:
    """The rows of a table whose numbers are parted by blanks, or None if it is not one."""
    rows = [re.split(_BLANKS, line.replace('"', " ").strip(" \t,;")) for line in lines]
    starts_with_digit = [row for row in rows if re.match(r"[-+.]?\d", row[0])]
    widths = Counter(len(row) for row in starts_with_digit if all(map(is_number, row)))
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    spaced = sum(" " in line.strip() for line in lines)
    if width < 2 or min(count, spaced) < _MOSTLY * len(starts_with_digit):
        return None
    numbered = []
    for number, (line, row) in enumerate(zip(lines, rows, strict=True), 1):
        # Headings may hold blanks, so wider gaps are tried first. What fits no way is a remark.
        ways = (re.split(gap, line.strip("# \t")) for gap in (r"\t", r",\s+", r"\s{2,}", _BLANKS))
        fitting = next((way for way in ways if len(way) == width), [])
        numbered.append((number, row if is_number(row[0]) else fitting))
    return numbered


def _upright(numbered: Numbered) -> Numbered:
    """A table with a spectrum in each row, under a row of wavelengths, is turned on its side."""
    rows = [row for _, row in numbered]
    top = next((at for at, row in enumerate(rows) if len(_numbers_among(row)) > 2), None)
    if top is None or not _may_be_wavelengths(across := _numbers_among(rows[top])):
        return numbered
    first = min(across)
    below = [row for row in rows[top + 1 :] if len(row) > first]
    columns = list(zip_longest(*below, fillvalue=""))
    has_headings = top > 0 and sum(map(bool, rows[top - 1])) >= len(across)
    if has_headings or len(columns) <= max(across):
        return numbered
    if len(below) >= len(across) and _may_be_wavelengths(_numbers_among(columns[0])):
        return numbered
    names = [" ".join(row[:first]).strip() for row in below]
    heading = [f"wavelength {_unit_in(rows[top][first])}"]
    heading += [name if name[:1].isalpha() else f"spectrum {name}" for name in names]
    body = [[text, *columns[at]] for at, text in across.items()]
    return [(numbered[top][0], row) for row in [heading, *body]]


def _numbers_among(cells: Iterable[str]) -> dict[int, str]:
    """By their place, the numbers in cells such as 450, "450 nm" or "R450"."""
    pattern = re.compile(rf"\D*(\d+[.,]?\d*(?:e[-+]?\d+)?)[ _]?(?:{_UNIT})?", re.I)
    matches = enumerate(pattern.fullmatch(cell.strip()) for cell in cells)
    return {at: match[1] for at, match in matches if match}


def _may_be_wavelengths(texts: dict[int, str]) -> bool:
    numbers = np.array([text.replace(",", ".") for text in texts.values()], float)
    if len(numbers) < 3 or not _runs_one_way(numbers):
        return False
    only_count = numbers.min() < _LEAST_NANOMETRES and np.array_equal(numbers, numbers.round())
    return not only_count


def _columns(sheet: Sheet, path: Path, decimal: str | None) -> np.ndarray:
    """(column, row): the numbers. They are read together, since they share one decimal mark."""
    cells = [cell for column in sheet.numeric for cell in sheet.cells(column)]
    lines = sheet.lines * len(sheet.numeric)
    may_group = sheet.separator == ";"
    numbers = numbers_in(cells, lines, path.name, decimal=decimal, points_may_group=may_group)
    return numbers.reshape(len(sheet.numeric), -1)


def _is_axis(numbers: np.ndarray, heading: str, earlier: np.ndarray | None) -> bool:
    """Whether a column holds wavelengths. Some files have them anew before each spectrum."""
    if earlier is None:
        return bool(re.search(_WAVELENGTH, heading, re.I)) or _runs_one_way(numbers)
    says_so = re.match(_WAVELENGTH, heading, re.I) and _runs_one_way(numbers)
    return bool(says_so) or np.array_equal(numbers, earlier, equal_nan=True)


def _runs_one_way(numbers: np.ndarray) -> bool:
    steps = np.diff(numbers[np.isfinite(numbers)])
    return len(steps) > 0 and max(np.mean(steps > 0), np.mean(steps < 0)) >= _MOSTLY


def _unit_in(heading: str) -> str:
    found = re.search(_UNIT, heading, re.I)
    return found[0] if found else ""


def nanometres_of(values: np.ndarray | list[str], unit: str, path: Path) -> np.ndarray:
    notes: list[str] = []
    wavelengths = in_nanometres(values, unit, len(values), notes)
    if wavelengths is None:
        raise FileContentError(
            f"{path.name}: {notes[-1]} Give their unit in the heading, as in wavelength_nm."
        )
    return wavelengths
