"""Spectra from an ENVI library, or from a text file."""

import re
from collections import Counter
from os import PathLike
from pathlib import Path

import numpy as np

from levar.base import brief
from levar.io.formats import envi
from levar.io.read.choices import Choices, FileContentError
from levar.io.read.registry import Siblings, located
from levar.io.read.spectra_text import Named, nanometres_of, spectra_in_text
from levar.labelled.conventions import good_flags, listed

Spectrum = tuple[np.ndarray | None, np.ndarray]

MOST_BYTES = 64 * 2**20
_DELETED = -1e30  # the USGS marks a deleted value with -1.23e34


class Spectra(dict[str, Spectrum]):
    """A mapping from name to (wavelengths in nm, values)."""

    def named(self, *words: str) -> "Spectra":
        """Those whose name holds one of `words` as whole words, in any letter case."""
        chosen = Spectra()
        for word in words:
            pattern = re.compile(rf"(?<![^\W_]){re.escape(word.strip())}(?![^\W_])", re.I)
            found = {name: each for name, each in self.items() if pattern.search(name)}
            if not found:
                close = [name for name in self if word.lower()[:4] in name.lower()]
                raise ValueError(
                    f"No spectrum is named {word!r}. Among them are {brief.listed(close or self)}."
                )
            chosen |= found
        return chosen

    def __missing__(self, name: str) -> Spectrum:
        """A part of a name will do, if only one spectrum has it."""
        try:
            found = self.named(name)
        except ValueError as error:
            raise KeyError(*error.args) from None
        if len(found) > 1:
            raise KeyError(
                f"{len(found)} spectra are named {name!r}: {brief.listed(found)}. Give one of "
                f"these names, or take them all with .named({name!r})."
            )
        return next(iter(found.values()))


def read_spectra(path: str | PathLike[str], *, decimal: str | None = None) -> Spectra:
    """Read a spectral library, as a mapping from name to (wavelengths in nm, values).

    It reads an ENVI library (.sli or its .hdr), or a text or CSV file with a column or a row of
    wavelengths. The wavelengths rise, and values that the file lacks are left out. If the file
    only numbers its bands, the wavelengths are None, and missing values are NaN.

    `decimal` is "." or ",", where the numbers of a text file do not tell.
    """
    path = located(path)
    if path.is_dir() or path.stat().st_size > MOST_BYTES:
        raise FileContentError(
            f"{path.name} is no file of spectra of up to {MOST_BYTES >> 20} MiB."
        )
    is_text = path.suffix.lower() in (".csv", ".tsv", ".txt")
    header = path if path.suffix.lower() == ".hdr" else Siblings.of(path).header_of(path)
    if header is not None and not is_text:
        found = _in_library(header)
    elif path.suffix.lower() == ".sli":
        raise FileContentError(f"{path.name} has no header: {path.stem}.hdr must be beside it.")
    else:
        found = spectra_in_text(path, decimal)
    spectra = Spectra()
    seen = Counter[str]()
    for name, wavelengths, values in found:
        if np.isfinite(values := np.where(values > _DELETED, values, np.nan)).any():
            seen[name] += 1
            unique = name if seen[name] == 1 else f"{name} ({seen[name]})"
            spectra[unique] = _in_order(wavelengths, values)
    if not spectra:
        raise FileContentError(f"{path.name} has wavelengths, but no values beside them.")
    return spectra


def _in_order(wavelengths: np.ndarray | None, values: np.ndarray) -> Spectrum:
    if wavelengths is None:
        return None, values
    known = np.flatnonzero(np.isfinite(values) & np.isfinite(wavelengths))
    rising = known[np.argsort(wavelengths[known], kind="stable")]
    return wavelengths[rising], values[rising]


def _in_library(header: Path) -> Named:
    """An ENVI library is an image of one band, with a spectrum in each line."""
    text, is_library = re.subn(
        r"(?im)^\s*file type\s*=.*spectral library.*", "", envi.text_of(header)
    )
    if not is_library:
        raise FileContentError(
            f"{header.name} describes an image, and no spectral library. To look for one of its "
            "pixels, pin that pixel's spectrum."
        )
    notes: list[str] = []
    stated = envi.parse(text, header, notes)
    tags = stated.tags
    _, count, length = stated.shape
    files = Siblings.of(header).data_files(header)
    if not files:
        raise FileNotFoundError(f"{header.name} is only a header: {header.stem}.sli is missing.")
    data = min(files, key=lambda file: file.suffix.lower() != ".sli")
    (stored,) = np.asarray(envi.cube_in(data, stated, Choices()))
    values = np.where(stored == stated.nodata, np.nan, stored.astype(float))
    if (good := good_flags(listed(tags.get("bbl")), length, notes)) is not None:
        values[:, ~good] = np.nan
    wavelengths = None
    if centres := listed(tags.get("wavelength", "")):
        wavelengths = nanometres_of(centres, tags.get("wavelength_units", ""), header)
    entry = re.search(r"(?im)^\s*spectra names\s*=\s*\{([^}]*)", text)
    names = [" ".join(name.split()) for name in entry[1].split(",")] if entry else []
    if names and len(names) != count:
        raise FileContentError(
            f"{header.name} has {len(names)} names for {count} spectra. No name may hold a comma."
        )
    names = names or [f"{header.stem} {number}" for number in range(1, count + 1)]
    return [(name, wavelengths, row) for name, row in zip(names, values, strict=True)]
