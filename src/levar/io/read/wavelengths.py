"""Wavelengths as files state them, turned into nanometres."""

import re
from typing import Any

import numpy as np

_NANOMETRES_PER = {
    r"nm|nanomet(er|re)s?": 1.0,
    r"[uµμ\ufffd]m|micromet(er|re)s?|microns?": 1e3,  # U+FFFD: a micro sign in Latin-1
    r"mm|millimet(er|re)s?": 1e6,
    r"cm|centimet(er|re)s?": 1e7,
    r"m|met(er|re)s?": 1e9,
    r"å|angstroms?": 0.1,
}
_WAVENUMBER = r"wavenumbers?|cm\^?-1|1/cm"
_NO_UNIT = ("", "unknown", "unspecified", "<unspecified>", "none")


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
            return in_nanometres(numbers, guessed, bands, notes)
        problem = f"({numbers[0]:g} to {numbers[-1]:g}) have no unit"
    elif re.fullmatch(_WAVENUMBER, unit):
        notes.append("The file's wavenumbers were converted to wavelengths in nm.")
        return 1e7 / numbers
    else:
        for spelling, factor in _NANOMETRES_PER.items():
            if re.fullmatch(spelling, unit):
                return np.round(numbers * factor, 9)  # 0.95 um must be inside "880 to 950"
        problem = f"are in {unit!r}, which is not a length"
    notes.append(f"The file's wavelengths {problem}, and are not used.")
    return None


def _plausible_unit(numbers: np.ndarray) -> str | None:
    """The unit in which these are the bands of an optical camera, if there is one."""
    low, high = numbers.min(), numbers.max()
    if np.array_equal(numbers, np.arange(1, len(numbers) + 1)):  # only band numbers
        return None
    if low >= 0.15 and high <= 20:
        return "micrometres"
    return "nanometres" if low >= 150 and high <= 3000 else None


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
