"""What the formats that are read through rasterio have in common."""

import math
import re
import threading
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import Interleaving
from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import DatasetReader

from levar.io.formats.on_disk import Selection
from levar.io.read.choices import UNSCALED, FileContentError, check_claim
from levar.io.read.wavelengths import in_nanometres
from levar.scene import Georeference

CACHE_BYTES = 32 * 2**20  # GDAL keeps every block that it reads, until the file is closed

_WAVELENGTH_IN_NAME = r"(\d+\.?\d*)[ _]?(nm|[uµμ]m|nanometers|micrometers)\b"
_warning_filters = threading.Lock()


def open_raster(path: Path | str, driver: str) -> DatasetReader:
    """Open with one named driver, so that no file can pass itself off as another kind."""
    # GDAL's own check of the size misses most short files, and names no sizes.
    with _warning_filters, warnings.catch_warnings(), rasterio.Env(RAW_CHECK_FILE_SIZE="NO"):
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        return rasterio.open(path, driver=driver)


def checked_shape(dataset: DatasetReader, path: Path) -> tuple[int, int, int]:
    """(bands, rows, columns), if they are within the limits and hold real numbers."""
    check_claim(path, dataset.count, dataset.shape)
    if dataset.dtypes[0].startswith("complex"):
        raise FileContentError(f"{path.name} holds complex numbers. Save their magnitude instead.")
    return dataset.count, dataset.height, dataset.width


class GdalSource:
    """Some bands of a raster (counted from 1), or with `masks` their validity, as a cube."""

    def __init__(
        self, path: Path, dataset: DatasetReader, bands: list[int], *, masks: bool = False
    ) -> None:
        self.path = path
        self.name = dataset.name
        self.driver = dataset.driver
        self.bands = bands
        self.masks = masks
        self.shape: tuple[int, ...] = (len(bands), *dataset.shape)
        self.dtype = np.dtype("uint8" if masks else dataset.dtypes[0])
        apart = masks or dataset.interleaving == Interleaving.band
        self.chunks: tuple[int, ...] = (1 if apart else len(bands), *dataset.block_shapes[0])

    def read(self, selection: Selection, like: str | None = None) -> np.ndarray:
        """Read from this raster, or from another that is just `like` it."""
        indexes = [self.bands[band] for band in selection[0]]
        out = np.empty([len(part) for part in selection], self.dtype)
        depth, height, width = self.chunks
        blocks = max(1, CACHE_BYTES // (max(depth, len(out)) * height * width * out.itemsize))
        across = min(blocks, math.ceil((selection[2][-1] + 1 - selection[2][0]) / width) + 1)
        across = min(across, math.ceil(self.shape[2] / width))
        for rows, top in _pieces(selection[1], height * (blocks // across)):
            for columns, left in _pieces(selection[2], width * across):
                piece = out[:, top : top + len(rows), left : left + len(columns)]
                self._fill(piece, like or self.name, indexes, rows, columns)
        return out

    def _fill(self, out: np.ndarray, name: str, bands: list[int], rows: Any, columns: Any) -> None:
        window = ((rows[0], rows[-1] + 1), (columns[0], columns[-1] + 1))
        with open_raster(name, self.driver) as dataset:
            read = dataset.read_masks if self.masks else dataset.read
            if out.shape[1:] == tuple(stop - start for start, stop in window):
                read(bands, window=window, out=out)
            else:
                out[...] = read(bands, window=window)[:, rows - rows[0]][:, :, columns - columns[0]]


def _pieces(indices: range | list[int], side: int) -> list[tuple[np.ndarray, int]]:
    """`indices` split at the multiples of `side`, each part with its place in them."""
    array = np.asarray(indices)
    starts = np.flatnonzero(np.diff(array // side)) + 1
    return list(zip(np.split(array, starts), [0, *starts], strict=True))


def georeference(dataset: DatasetReader) -> Georeference | None:
    transform, crs = dataset.transform, dataset.crs
    if transform.is_identity and not crs:
        return None
    return Georeference(tuple(transform)[:6], crs.to_wkt() if crs else None)


def lower_keys(tags: dict[str, str]) -> dict[str, str]:
    return {key.lower().replace(" ", "_"): value.strip() for key, value in tags.items()}


def listed(text: str) -> list[str]:
    """The entries of a list such as "{400, 410, 420}"."""
    return re.findall(r"[^\s,{}\[\]()]+", text)


def band_wavelengths(
    dataset: DatasetReader, bands: list[int], notes: list[str]
) -> np.ndarray | None:
    """The wavelengths, from any of the places where programs put them."""
    shared, first = lower_keys(dataset.tags()), lower_keys(dataset.tags(bands[0]))
    unit = first.get("wavelength_units") or shared.get("wavelength_units", "")
    if "wavelength" in first:
        values = band_tags(dataset, bands, "wavelength")
    elif text := shared.get("wavelength") or shared.get("wavelengths"):
        values = listed(text)
    elif values := band_tags(dataset, bands, "central_wavelength_um", "IMAGERY"):
        unit = "um"
    else:
        return named_wavelengths(dataset.descriptions[: len(bands)], len(bands), notes)
    return in_nanometres(values, unit, len(bands), notes)


def named_wavelengths(
    names: Sequence[str | None], bands: int, notes: list[str]
) -> np.ndarray | None:
    """The wavelengths in band names such as "band 3 (450 nm)", if every band has one."""
    found = (re.search(_WAVELENGTH_IN_NAME, name or "", re.I) for name in names)
    matches = [match for match in found if match]
    if len(matches) != bands or len({match[2] for match in matches}) > 1:
        return None
    return in_nanometres([match[1] for match in matches], matches[0][2], bands, notes)


def band_tags(
    dataset: DatasetReader, bands: list[int], name: str, domain: str | None = None
) -> list[str]:
    """The tag `name` of the bands that have it; nothing if the first has not."""
    key = next((key for key in dataset.tags(bands[0], ns=domain) if key.lower() == name), None)
    values = [dataset.get_tag_item(key, domain, bidx=band) for band in bands] if key else []
    return [value for value in values if value is not None]


def good_bands(flags: list[str], bands: int, notes: list[str]) -> np.ndarray | None:
    """A bad-band list, in which 0 marks a bad band, as booleans."""
    if not flags:
        return None
    if len(flags) != bands:
        notes.append(f"The bad-band list has {len(flags)} entries for {bands} bands; not used.")
        return None
    return np.array(flags, dtype=float) != 0


def note_scaling(dataset: DatasetReader, notes: list[str]) -> None:
    if set(dataset.scales) != {1} or set(dataset.offsets) != {0}:
        notes.append(UNSCALED)
