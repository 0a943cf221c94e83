"""What the formats that are read through rasterio have in common."""

import math
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import Interleaving
from rasterio.env import PROJDataFinder, set_proj_data_search_path
from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import DatasetReader

from levar.georeference import Georeference
from levar.io.formats.on_disk import Selection
from levar.io.read.choices import FileContentError, check_claim
from levar.labelled.conventions import listed
from levar.labelled.units import in_nanometres, named_wavelengths, widths_in_nanometres

CACHE_BYTES = 32 * 2**20  # GDAL keeps every block that it reads, until the file is closed
CONTROL_POINTS = "The file is placed by control points, which results do not carry."

_OWN_PROJ_DATA = PROJDataFinder().search_wheel()
_process_wide_settings = threading.RLock()  # the warning filters, and PROJ's search path


@contextmanager
def environment(**options: str) -> Iterator[None]:
    """GDAL with these options, and with the PROJ database that rasterio brought.

    rasterio follows PROJ_DATA each time that it starts GDAL. If that variable was set for another
    program, no EPSG code is known, and nothing says so.
    """
    with _process_wide_settings, warnings.catch_warnings(), rasterio.Env(**options):
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        if _OWN_PROJ_DATA and os.environ.keys() & {"PROJ_DATA", "PROJ_LIB"}:
            set_proj_data_search_path(_OWN_PROJ_DATA)
        yield


def open_raster(path: Path | str, driver: str) -> DatasetReader:
    """Open with one named driver, so that no file can pass itself off as another kind."""
    # GDAL's own check of the size misses most short files, and names no sizes.
    with environment(RAW_CHECK_FILE_SIZE="NO"):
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
        self.linked = dataset.driver == "VRT"  # the data lie in other files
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
    transform = dataset.transform
    crs = dataset.crs
    if transform.is_identity:  # a CRS alone places nothing
        return None
    return Georeference(tuple(transform)[:6], crs.to_wkt() if crs else None)


def lower_keys(tags: dict[str, str]) -> dict[str, str]:
    return {key.lower().replace(" ", "_"): value.strip() for key, value in tags.items()}


def band_wavelengths(
    dataset: DatasetReader, bands: list[int], notes: list[str]
) -> np.ndarray | None:
    """The wavelengths, from any of the places where programs put them."""
    shared = lower_keys(dataset.tags())
    first = lower_keys(dataset.tags(bands[0]))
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


def band_widths(
    dataset: DatasetReader, bands: list[int], wavelengths: np.ndarray | None
) -> np.ndarray | None:
    """The widths that stand beside the wavelengths, in any of the same places."""
    shared = lower_keys(dataset.tags())
    stated = (
        [band_tags(dataset, bands, name) for name in ("fwhm", "wavelength")],
        [listed(shared.get(name, "")) for name in ("fwhm", "wavelength")],
        [
            band_tags(dataset, bands, name, "IMAGERY")
            for name in ("fwhm_um", "central_wavelength_um")
        ],
    )
    found = (widths_in_nanometres(widths, centres, wavelengths) for widths, centres in stated)
    return next((widths for widths in found if widths is not None), None)


def band_tags(
    dataset: DatasetReader, bands: list[int], name: str, domain: str | None = None
) -> list[str]:
    """The tag `name` of the bands that have it; nothing if the first has not."""
    key = next((key for key in dataset.tags(bands[0], ns=domain) if key.lower() == name), None)
    values = [dataset.get_tag_item(key, domain, bidx=band) for band in bands] if key else []
    return [value for value in values if value is not None]
