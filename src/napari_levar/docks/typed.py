"""Band numbers and wavelengths, as people type them."""

import re
from collections.abc import Sequence
from itertools import groupby

from levar.base.limits import MAX_BANDS

_TO = r"\s*(?:-|\N{EN DASH}|to)\s*"
_NUMBER = r"(\d+(?:\.\d*)?)(?:\s*nm)?"


def read_bands(text: str) -> tuple[int, ...]:
    """The bands in a text such as "3, 10-12", where a range includes both ends."""
    bands: list[int] = []
    for part in re.split(r"[,;\s]+", re.sub(_TO, "-", text).strip(" ,;")):
        match = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", part)
        if match is None:
            raise ValueError(f"Type band numbers such as 12, or 10-20, or 3, 7, 9; not {text!r}.")
        first, last = sorted((int(match[1]), int(match[2] or match[1])))
        if last >= MAX_BANDS:
            raise ValueError(f"There is no band {last}: an image has at most {MAX_BANDS:,}.")
        bands.extend(range(first, last + 1))
    return tuple(bands)


def write_bands(bands: Sequence[int]) -> str:
    runs = (
        [band for _, band in run]
        for _, run in groupby(enumerate(bands), key=lambda item: item[1] - item[0])
    )
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def read_wavelengths(text: str) -> float | tuple[float, float]:
    """One wavelength, "900", or two, "880-950"."""
    match = re.fullmatch(f"{_NUMBER}(?:{_TO}{_NUMBER})?", text.strip())
    if match is None:
        raise ValueError(f"Type a wavelength in nm such as 900, or 880-950; not {text!r}.")
    return float(match[1]) if match[2] is None else (float(match[1]), float(match[2]))


def read_range(text: str) -> tuple[float, float] | None:
    """The wavelengths of the first and the last band, or None if nothing is typed."""
    if not text.strip():
        return None
    match = re.fullmatch(f"{_NUMBER}{_TO}{_NUMBER}", text.strip())
    if match is None:
        raise ValueError(
            f"Type the wavelengths of the first and the last band, such as 400-700; not {text!r}."
        )
    return float(match[1]), float(match[2])


def write_wavelengths(wavelengths: float | Sequence[float] | None) -> str:
    if wavelengths is None:
        return ""
    values = wavelengths if isinstance(wavelengths, Sequence) else [wavelengths]
    return "-".join(f"{value:.10g}" for value in values)
