"""What the settings share that hold numbers, and not a choice: a lesson, spectra, clean scans."""

from collections.abc import Iterable
from math import isfinite
from typing import Any

from levar.base.limits import as_integer


class Learnt(dict[str, Any]):
    """Plain text, numbers and tuples, which TOML and JSON can hold. It is never changed."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self.items()))


def checked_layout(band_count: Any, bands: Any, wavelengths: Any) -> dict[str, Any]:
    """The entries that say which sensor something was learnt from.

    `band_count` is that of the scenes it suits, and `bands` are those that it looks at.
    `wavelengths` has one entry for each of `bands`, in nm, or none if they are not known.
    """
    band_count = as_integer(band_count, "band_count", 1)
    bands = tuple(as_integer(band, "A band") for band in bands)
    if not bands or bands != tuple(sorted(set(bands))) or bands[-1] >= band_count:
        raise ValueError(f"bands must rise, and stay below band_count ({band_count}).")
    if len(wavelengths) not in (0, len(bands)):
        raise ValueError(f"wavelengths must be empty, or {len(bands)} numbers.")
    return {"band_count": band_count, "bands": bands, "wavelengths": finite(wavelengths)}


def finite(listed: Iterable[Any]) -> tuple[float, ...]:
    numbers = tuple(map(float, listed))
    if not all(map(isfinite, numbers)):
        raise ValueError("a number is not finite.")
    return numbers
