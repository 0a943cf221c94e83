"""What the attributes and the other arrays of a file say about its image."""

from typing import Any

import numpy as np

from levar.base.limits import MAX_BANDS
from levar.io.read.variable import Variable
from levar.io.read.wavelengths import in_nanometres
from levar.scene import Georeference

_WAVELENGTH_WORDS = r"wave(length)?s?|wavenumbers?|wl[ns]?|wv|wvls?|wav|lambdas?|bands?"
_NOT_WAVELENGTH_WORDS = r"fwhm|widths?|good|bad|bbl|index|names?"
_NODATA_NAMES = ("_fillvalue", "nodata", "missing_value", "data_ignore_value", "data ignore value")


def nodata(image: Variable) -> float | None:
    value = image.attribute(*_NODATA_NAMES)
    return None if value is None else float(np.ravel(value)[0])


def wavelength_lists(image: Variable, others: list[Variable]) -> list[tuple[Any, str]]:
    """(values, unit) of all that may be the wavelengths, the most plainly named first."""
    lists = []
    if (values := image.attribute("wavelength", "wavelengths")) is not None:
        lists.append((values, image.attribute("wavelength_units", "wavelength units") or ""))
    for each in sorted(others, key=lambda variable: not variable.is_called("wavelengths?")):
        if len(each.sides) != 1 or each.sides[0] > MAX_BANDS:
            continue
        if each.is_called(_WAVELENGTH_WORDS) and not each.is_called(_NOT_WAVELENGTH_WORDS):
            in_name = [unit for unit in ("nm", "um", "wavenumber") if each.is_called(f"{unit}s?")]
            unit = each.attribute("units", "unit") or "".join(in_name[:1])
            if unit or not each.is_called("bands?") or _are_wavelengths(each):
                lists.append((each.array, unit))
    return lists


def _are_wavelengths(variable: Variable) -> bool:
    """A vector called "bands" may as well list band numbers."""
    values = np.asarray(variable.array)
    return bool(values.min() >= 300 or (values != np.round(values)).any())


def wavelengths(
    image: Variable, others: list[Variable], bands: int, notes: list[str]
) -> np.ndarray | None:
    lists = sorted(wavelength_lists(image, others), key=lambda each: np.size(each[0]) != bands)
    return in_nanometres(lists[0][0], str(lists[0][1]), bands, notes) if lists else None


def good_bands(others: list[Variable], bands: int) -> np.ndarray | None:
    for variable in others:
        if variable.sides == (bands,) and variable.is_called("bbl|good"):
            flags = np.asarray(variable.array)
            if np.isin(flags, (0, 1)).all():
                return flags
    return None


def georeference(image: Variable, others: list[Variable]) -> Georeference | None:
    """The place on the map, as levar, rioxarray and GDAL record it."""
    if np.shape(transform := image.attribute("transform")) in ((6,), (9,)):
        a, b, c, d, e, f = map(float, transform[:6])
        crs = image.attribute("crs")
        return Georeference((a, b, c, d, e, f), crs if isinstance(crs, str) else None)
    for variable in (image, *others):
        if (text := variable.attribute("geotransform")) is not None:
            c, a, b, f, d, e = map(float, text.split() if isinstance(text, str) else text)
            return Georeference((a, b, c, d, e, f), variable.attribute("crs_wkt", "spatial_ref"))
    return None
