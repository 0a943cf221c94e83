"""Lengths as files state them: wavelengths turned into nm, and pixel sizes into mm."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from levar.base.brief import significant

_NANOMETRES_PER = {
    r"nm|nanomet(er|re)s?": 1.0,
    # U+FFFD is a micro sign in Latin-1, and ImageJ spells its own out.
    r"([uµμ\ufffd]|\\u00b5)m|micromet(er|re)s?|microns?": 1e3,
    r"mm|millimet(er|re)s?": 1e6,
    r"cm|centimet(er|re)s?": 1e7,
    r"m|met(er|re)s?": 1e9,
    r"km|kilomet(er|re)s?": 1e12,
    r"in|inch(es)?": 25.4e6,
    r"å|angstroms?": 0.1,
}
_WAVENUMBER = r"wavenumbers?|cm\^?-1|1/cm"
_NO_UNIT = ("", "unknown", "unspecified", "<unspecified>", "none")
_IN_A_NAME = r"(\d+\.?\d*)[ _]?(nm|[uµμ]m|nanometers|micrometers)(?![a-z])"


def nanometres_per(unit: Any) -> float | None:
    """None for what is no unit of length."""
    text = str(unit).strip().lower()
    return next((nm for name, nm in _NANOMETRES_PER.items() if re.fullmatch(name, text)), None)


def in_nanometres(values: Any, unit: str, bands: int, notes: list[str]) -> np.ndarray | None:
    """One wavelength a band, or None where they cannot be trusted; `notes` is told why."""
    try:
        numbers = np.asarray(values, dtype=float).ravel()
    except ValueError:
        notes.append("The file's wavelengths are not all numbers, and are not used.")
        return None
    unit = unit.strip().lower()
    if len(numbers) != bands:
        problem = f"number {len(numbers)} for {bands} bands"
    elif not (np.isfinite(numbers) & (numbers > 0)).all():
        problem = "are not all positive numbers"
    elif unit in _NO_UNIT:
        if (guessed := _plausible_unit(numbers)) is not None:
            notes.append(f"The file's wavelengths have no unit; they were taken as {guessed}.")
            return in_nanometres(values, guessed, bands, notes)
        problem = f"({numbers[0]:g} to {numbers[-1]:g}) have no unit"
    elif re.fullmatch(_WAVENUMBER, unit):
        notes.append("The file's wavenumbers were converted to wavelengths in nm.")
        return 1e7 / numbers
    elif factor := nanometres_per(unit):
        if np.asarray(values).dtype == np.float32:  # as it was typed, not 949.99998
            numbers = np.asarray(values).ravel().astype(str).astype(float)
        return np.round(numbers * factor, 9)  # 0.95 um must be inside "880 to 950"
    else:
        problem = f"are in {unit!r}, which is not a length"
    notes.append(f"The file's wavelengths {problem}, and are not used.")
    return None


def widths_in_nanometres(
    widths: Any, centres: Any, wavelengths: np.ndarray | None
) -> np.ndarray | None:
    """Band widths that a file gives in the unit of its `centres`, which became `wavelengths`."""
    try:
        widths = np.asarray(widths, float).ravel()
        centres = np.asarray(centres, float).ravel()
    except (TypeError, ValueError):
        return None
    if wavelengths is None or not len(widths) == len(centres) == len(wavelengths):
        return None
    return np.round(widths * wavelengths / centres, 9) if (widths > 0).all() else None


def _plausible_unit(numbers: np.ndarray) -> str | None:
    """The unit in which these are the bands of an optical camera, if there is one."""
    low = numbers.min()
    high = numbers.max()
    if np.array_equal(numbers, np.arange(1, len(numbers) + 1)):  # only band numbers
        return None
    if low >= 0.15 and high <= 20:
        return "micrometres"
    return "nanometres" if low >= 150 and high <= 3000 else None


def named_wavelengths(names: Sequence[Any], bands: int, notes: list[str]) -> np.ndarray | None:
    """The wavelengths in band names such as "band 3 (450 nm)" or "560.8", if each has one."""
    texts = [str(name).strip() for name in names]
    if len(texts) != bands:
        return None
    found = [match for text in texts if (match := re.search(_IN_A_NAME, text, re.I))]
    if len(found) == bands and len({match[2].lower() for match in found}) == 1:
        if bands > 1 and len({match[1] for match in found}) == 1:  # such as a laser's, in a title
            return None
        return in_nanometres([match[1] for match in found], found[0][2], bands, notes)
    # Whole numbers may as well count bands or years.
    bare = all(re.fullmatch(r"\d+\.\d*[1-9]\d*|[3-9]\d\d(\.0*)?|\d{4}(\.0*)?", t) for t in texts)
    years = all(re.fullmatch(r"(19|20)\d\d", text) for text in texts)
    return in_nanometres(texts, "", bands, notes) if bare and not years else None


def pixel_size(width: Any, height: Any, unit: Any, notes: list[str]) -> float | None:
    """The side of a square pixel in mm."""
    factor = nanometres_per(unit)
    width = abs(float(width))
    height = abs(float(height))
    if factor and 0 < width < math.inf and math.isclose(width, height, rel_tol=0.02):
        return significant(math.sqrt(width * height) * factor / 1e6, 7)
    fault = "square" if factor else "in a known unit"
    notes.append(
        f"The file's pixels, {width:g} x {height:g} {unit}, are not {fault}; size not used."
    )
    return None


def evenly_spaced(wavelength_range: Any, bands: int) -> np.ndarray:
    """The wavelengths of `bands` bands, from those of the first and the last."""
    try:
        first, last = (float(end) for end in wavelength_range)
    except (TypeError, ValueError):
        first = last = np.nan
    if not (0 < first < np.inf and 0 < last < np.inf) or (first == last and bands > 1):
        raise ValueError(
            "wavelength_range must be the wavelengths of the first and the last band in nm, "
            f"such as (400, 700), not {wavelength_range!r}."
        )
    return np.linspace(first, last, bands)
