"""Where an image lies, from its coordinates or else from a stated transform.

Coordinates come first, since they are cut, thinned and flipped with the image. A transform in an
attribute stays as it was.
"""

from typing import Any

import numpy as np

from levar.georeference import Georeference, Transform
from levar.labelled.units import nanometres_per, pixel_size
from levar.labelled.variable import Variable, numbers_of

_DEGREES = r"lon|longitude|lat|latitude"
_METRE = 1e9  # in nm. Without a CRS, coordinates in less are those of a microscope or a bench.
_OFF_GRID = 0.02  # of a pixel: coordinates further than this from an even grid are not one
_CRS_NAMES = (
    *("crs_wkt", "spatial_ref", "crs", "_crs", "esri_pe_string"),
    *("epsg", "epsg_code", "epsg code", "proj:wkt2", "proj:code", "proj:epsg"),
)


def placed(
    image: Variable, others: list[Variable], grid: dict[str, int], notes: list[str]
) -> tuple[Georeference | None, float | None]:
    """The place on the map, or else the pixel size in mm. `grid` is {rows' name: count, ...}."""
    mapping = str(image.attribute("grid_mapping") or "").split(":")[0]
    holders = [each for each in others if mapping and each.short_name == mapping] + [image]
    holders += [each for each in others if not each.sides]
    stated = _stated_transform(holders)
    crs = _stated_crs(holders, notes)
    planar = _pair(others, grid, in_degrees=False, on_a_map=bool(stated or crs))
    degrees = _pair(others, grid, in_degrees=True, on_a_map=True)
    if not (crs or degrees) and mapping and holders[0] is image:
        notes.append(f"The coordinate system is in {mapping!r}, which is not there.")
    if planar and (crs or not degrees):
        x, y, unit = planar
        if not crs and (nanometres_per(unit) or _METRE) < _METRE:
            a, b, _, d, e, _ = _fitted(x, y, None) or (np.nan,) * 6
            return None, pixel_size(a or b, e or d, unit, notes)
        stated, fault = _by_coordinates(x, y, unit, stated, crs)
        if stated and not (degrees and _counts_pixels(x) and unit is None):
            return Georeference(stated, crs), None
        if fault and not degrees:
            notes.append(f"The file's coordinates {fault}, so the scene is not placed on a map.")
    if degrees:
        from pyproj import CRS

        lon, lat, _ = degrees
        if not (crs and CRS(crs).is_geographic and not CRS(crs).is_derived):
            crs = CRS(4326).to_wkt()
        if even := _fitted(lon, lat, stated):
            return Georeference(even, crs), None
        return Georeference(None, crs, *np.broadcast_arrays(lon, lat)), None
    if stated and not planar and _moved_from(stated, others, grid):
        axes = " and ".join(grid)
        notes.append(
            f"{axes} do not agree with the stored transform. For a place, name them y and x."
        )
        return None, None
    if crs and not (stated or planar):
        notes.append("The file names a coordinate system, but no place in it that can be used.")
    return (Georeference(stated, crs) if stated else None), None


def _moved_from(stated: Transform, others: list[Variable], grid: dict[str, int]) -> bool:
    """Whether the grid's axes have coordinates, under whatever names, that show it to be stale."""
    own = {each.short_name: each for each in reversed(others) if each.is_real}
    if not all(name in own and own[name].array.shape == (side,) for name, side in grid.items()):
        return False
    y, x = (own[name].unpacked() for name in grid)
    return _by_coordinates(x[None], y[:, None], None, stated, None)[0] != stated


def _by_coordinates(
    x: np.ndarray, y: np.ndarray, unit: Any, stated: Transform | None, crs: str | None
) -> tuple[Transform | None, str]:
    """The transform, or what is wrong with the coordinates."""
    if unit is None and _counts_pixels(x) and _counts_pixels(y):
        cropped = stated and max(x.flat[0], y.flat[0]) > 1
        return (None, "count the pixels of a crop") if cropped else (stated, "")
    if stated and (stated[1] or stated[3]) and 1 in x.shape:  # only 2-D ones can be turned
        apart = np.subtract(Georeference(stated).xy(0, 0), (x.flat[0], y.flat[0]))
        agree = np.hypot(*apart) <= np.hypot(stated[0], stated[3])
        return (stated, "") if agree else (None, "do not agree with its turned grid")
    if not (factor := _to_map_units(unit, crs)):
        return None, f"are in {unit}"
    transform = _fitted(x * factor, y * factor, stated)
    return transform, "" if transform else "are not evenly spaced"


def _pair(
    others: list[Variable], grid: dict[str, int], *, in_degrees: bool, on_a_map: bool
) -> tuple[np.ndarray, np.ndarray, Any] | None:
    """x and y, each as (rows or 1, columns or 1), and their unit."""
    found: dict[str, np.ndarray] = {}
    (rows, height), (columns, width) = grid.items()
    along: dict[tuple[str, ...], tuple[int, int]] = {(rows,): (height, 1), (columns,): (1, width)}
    unit = None
    for each in others:
        if each.role not in ("row", "col") or each.role in found or not each.is_real:
            continue
        stated = each.attribute("units")
        if in_degrees != (each.is_called(_DEGREES) or bool(each.degrees)):
            continue
        shape = along.get(each.axis_names or (each.short_name,))
        if on_a_map and not (shape or each.axis_names or height == width):  # its length tells
            shape = (height, 1) if each.role == "row" else (1, width)
        # A map called x or width could be anything, unless it shares the image's axes.
        if each.on_grid((height, width)) and (in_degrees or each.axis_names[-2:] == (*grid,)):
            shape = (height, width)
        if shape and each.on_grid(shape):
            found[each.role] = each.unpacked().reshape(shape)
            unit = stated
    if len(found) < 2:
        return None
    x = found["col"]
    y = found["row"]
    if in_degrees and (unknown := ~((abs(x) <= 360) & (abs(y) <= 90))).any():
        x, y = (np.where(unknown, np.float32("nan"), each) for each in (x, y))
        if unknown.all():
            return None
    return x, y, unit


def _counts_pixels(values: np.ndarray) -> bool:
    first = values.flat[0]
    return first % 0.5 == 0 <= first < 1e4 and bool((np.diff(values.ravel()) == 1).all())


def _fitted(x: np.ndarray, y: np.ndarray, stated: Transform | None) -> Transform | None:
    """The transform that puts the pixels' centres at `x` and `y`, if there is one."""
    height, width = np.broadcast_shapes(x.shape, y.shape)
    terms = []
    for values in (x, y):
        corners = values[np.ix_((0, -1), (0, -1))].astype(float)
        across = (corners[0, 1] - corners[0, 0]) / max(width - 1, 1)
        down = (corners[1, 0] - corners[0, 0]) / max(height - 1, 1)
        terms += [across, down, corners[0, 0] - (across + down) / 2]
    for transform in filter(None, (stated, tuple(map(float, terms)))):
        a, b, _, d, e, _ = transform
        allowed = _OFF_GRID * abs(a * e - b * d) ** 0.5
        near = allowed > 0
        for values, (across, down, start) in ((x, transform[:3]), (y, transform[3:])):
            # A term along an axis that the coordinate lacks is checked at both of its ends.
            rows, cols = (
                np.arange(whole) if side > 1 else np.array([0, whole - 1])
                for side, whole in zip(values.shape, (height, width), strict=True)
            )
            even = start + across * (cols + 0.5) + down * (rows[:, None] + 0.5)
            rounding = 2 * np.spacing(np.abs(values).max()) if values.dtype.kind == "f" else 0
            near = near and np.abs(values - even).max() <= max(rounding, allowed)
        if near:
            return transform  # type: ignore[return-value]
    return None


def _to_map_units(unit: Any, crs: str | None) -> float | None:
    if not crs or unit is None:
        return 1
    from pyproj import CRS

    system = CRS(crs)
    length = nanometres_per(unit)
    if system.is_projected and length:
        return length / _METRE / system.axis_info[0].unit_conversion_factor
    return None if str(unit).startswith("rad") or (length and system.is_geographic) else 1


def _stated_transform(holders: list[Variable]) -> Transform | None:
    """As GDAL and rioxarray, or levar and rasterio, record it."""
    for each in holders:
        text = each.attribute("geotransform")
        gdal = numbers_of(text.replace(",", " ").split() if isinstance(text, str) else text)
        if len(gdal) == 6:
            c, a, b, f, d, e = gdal
        elif len(terms := numbers_of(each.attribute("transform"))) in (6, 9):
            a, b, c, d, e, f = terms[:6]
        else:
            continue
        return None if (a, b, c, d, e, f) == (1, 0, 0, 0, 1, 0) else (a, b, c, d, e, f)
    return None


def _stated_crs(holders: list[Variable], notes: list[str]) -> str | None:
    for each in holders:
        stated = each.attribute(*_CRS_NAMES) or None
        if each.short_name == "epsg" and not each.sides:  # as stackstac has it
            stated = np.asarray(each.array).item()
        if isinstance(stated, dict):  # as GDAL's Zarr has it
            stated = stated.get("wkt") or stated.get("url") or stated.get("projjson", stated)
        if stated is None and each.attribute("grid_mapping_name") is None:
            continue
        from pyproj import CRS
        from pyproj.exceptions import CRSError

        try:
            if stated is None:
                crs = CRS.from_cf({name: each.attribute(name.lower()) for name in each.attributes})
            else:
                crs = CRS(f"EPSG:{stated}" if str(stated).strip().isdecimal() else stated)
        except (CRSError, KeyError, ValueError):
            notes.append("The file's coordinate system is not understood, and is not used.")
            return None
        return stated if isinstance(stated, str) and not stated.isdecimal() else crs.to_wkt()
    return None
