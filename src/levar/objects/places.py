"""Where objects lie on the map, and how large they are there."""

from collections.abc import Mapping

import numpy as np

from levar.georeference import Georeference


def map_columns(
    table: Mapping[str, np.ndarray], place: Georeference | None
) -> dict[str, np.ndarray]:
    """Where the objects of `table` lie, and their area on the map, as far as that is known."""
    columns: dict[str, np.ndarray] = {}
    if place is None:
        return columns
    if place.transform is not None:
        a, b, _, d, e, _ = place.transform
        for prefix in ("", "peak_"):
            at = place.xy(table[prefix + "row"], table[prefix + "col"])
            columns[prefix + "x"], columns[prefix + "y"] = at
        unit, metres = _unit(place.crs)
        if unit:
            columns["map_unit"] = np.full(len(table["row"]), unit)
        if metres or not unit:  # square degrees mean nothing
            columns["map_area"] = table["area"] * abs(a * e - b * d)
        if metres:  # it stands only on a map that is not tied to the ground, such as a site grid
            columns["map_area_m2"] = columns["map_area"] * metres**2
    if (areas := place.pixel_areas(table["row"], table["col"])) is not None:
        columns["map_area_m2"] = table["area"] * areas
    if (degrees := place.lonlat(table["row"], table["col"])) is not None:
        columns["longitude"], columns["latitude"] = degrees
    return columns


def _unit(crs: str | None) -> tuple[str, float | None]:
    """The name of the unit of x and y, and its length in metres if it is a length."""
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    try:
        system = CRS(crs)
        axis = system.axis_info[0]
    except (CRSError, IndexError):
        return "", None
    return axis.unit_name, None if system.is_geographic else axis.unit_conversion_factor
