"""An image's axes, wavelengths and bad bands, from its attributes and the arrays beside it."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from levar.band_axis import likely_axis, stated_axis, without
from levar.base.arrays import Array, sliceable
from levar.base.limits import MAX_BANDS
from levar.labelled.place import placed
from levar.labelled.units import (
    in_nanometres,
    named_wavelengths,
    nanometres_per,
    pixel_size,
    widths_in_nanometres,
)
from levar.labelled.variable import Variable, numbers_of, role_of, size_text

UNSCALED = "Values are as stored: the file's scale and offset are not applied."

_WAVELENGTH_WORDS = r"wave(length)?s?|wavenumbers?|wl[ns]?|wv|wvls?|wav|lambdas?|bands?"
_NOT_WAVELENGTH_WORDS = r"fwhm|widths?|good|bad|bbl|index|names?|mask|flags?"
_UNIT_NAMES = ("wavelength_units", "wavelengths_units", "wavelength units")
_UNREAD = {"map_info": "georeference", "pixel_size": "pixel_size", "bad_bands": "good_bands"}


@dataclass(frozen=True)
class Axes:
    """What the stored axes are. Those that are not named here have length one."""

    planes: tuple[int, ...]
    band: int | None
    grid: tuple[int, int]

    @property
    def order(self) -> tuple[int, ...]:
        band = () if self.band is None else (self.band,)
        return (*self.planes, *band, *self.grid)

    def arranged(self, array: Array) -> Array:
        """A view with the axes in `order`."""
        kept = sorted(self.order)
        spare = tuple(axis for axis in range(array.ndim) if axis not in kept)
        array = array.squeeze(spare) if spare else array
        return array.transpose([kept.index(axis) for axis in self.order])

    def with_band(self, arranged: Array) -> Array:
        """A stack of single images gets its band axis."""
        lacks = self.planes and self.band is None
        return sliceable(arranged)[..., None, :, :] if lacks else arranged


def reading_of(shape: tuple[int, ...], axis: int) -> str:
    return f"{shape[axis]} bands of {size_text(without(shape, axis))} pixels"


def find_axes(
    image: Variable,
    others: list[Variable],
    channel_axis: int | None,
    notes: list[str],
    usual: int | None = None,
) -> Axes | None:
    """By `channel_axis`, the names, the other arrays and the `usual` band axis; None if unclear."""
    shape = image.array.shape
    roles = _roles(image, others)
    chosen = None if channel_axis is None or len(shape) == 2 else channel_axis % len(shape)
    if chosen is not None and shape[chosen] > 1:
        roles = ["plane" if role == "band" else role for role in roles]
        roles[chosen] = "band"
    ones = [at for at, side in enumerate(shape) if side == 1 and roles[at] not in ("row", "col")]
    least = 2 + any(role == "band" and side > 1 for role, side in zip(roles, shape, strict=True))
    kept = [at for at in range(len(shape)) if at not in ones[: max(0, len(shape) - least)]]
    counts = [np.size(values) for values, _ in _wavelength_lists(image, others)]
    spatial, free = ([at for at in kept if roles[at] in kind] for kind in (("row", "col"), ("",)))
    if len(spatial) < 2 < len(spatial + free) and "band" not in [roles[at] for at in kept]:
        if len(kept) > 3:
            return None
        cube = Axes((), kept[0], (kept[1], kept[2])).arranged(image.array)
        grids = [each.sides for each in others]
        possible = stated_axis(cube.shape, counts, grids, [kept.index(at) for at in free])
        axis = possible[0] if len(possible) == 1 else likely_axis(cube, possible, usual)
        if axis is None:
            return None
        if len(possible) > 1 and axis != usual:
            notes.append(f"{image.label} was taken as {reading_of(cube.shape, axis)}.")
        roles[kept[axis]] = "band"
    rank = {"row": 3, "col": 3, "": 2, "plane": 1, "band": 0}
    way = -1 if usual == 2 else 1  # MATLAB's grid comes first, and any other last
    row, col = sorted(sorted(kept, key=lambda at: (rank[roles[at]], way * at))[-2:])
    if (roles[row], roles[col]) == ("col", "row"):
        row, col = col, row
    rest = [at for at in kept if at not in (row, col)]
    names = image.axis_names or ("",) * len(shape)
    bands = [at for at in rest if roles[at] == "band"][-1:]
    # Frames, steps or slices may be bands, if there is a wavelength for each; time may not.
    bands = bands or [at for at in rest if shape[at] in counts and names[at].lower()[:1] != "t"]
    bands = bands or [at for at in rest if not roles[at]]
    if len(bands) > 1:
        return None
    planes = tuple(at for at in rest if at not in bands)
    if planes:
        along = " and ".join(names[at] or f"axis {at}" for at in planes)
        hint = "" if bands else f" If they are bands, set channel_axis to {planes[-1]}."
        notes.append(f"The planes along {along} are scored one by one.{hint}")
    return Axes(planes, bands[0] if bands else None, (row, col))


def _roles(image: Variable, others: list[Variable]) -> list[str]:
    stated = {each.short_name: each.role for each in others if each.array.ndim == 1}
    roles = [role_of(name) or stated.get(name, "") for name in image.axis_names]
    return roles if len(roles) == image.array.ndim else [""] * image.array.ndim


def beside(image: Variable, others: list[Variable], axes: Axes) -> list[Variable]:
    """The other arrays, the nearest group first, and with their axes in the image's order."""
    groups = image.name.split("/")[:-1]
    near = sorted(others, key=lambda each: -sum(map(str.__eq__, each.name.split("/"), groups)))
    if not image.axis_names:
        return near
    order = [image.axis_names[axis] for axis in axes.order]
    if axes.grid[0] > axes.grid[1]:  # a map without names is taken to be stored as the image is
        stored = tuple(order[:-3:-1])
        near = [
            replace(each, axis_names=stored)
            if each.array.ndim == 2 and {*each.axis_names} != {*stored}
            else each
            for each in near
        ]
    return [each.ending_in(order) if {*order[-2:]} <= {*each.axis_names} else each for each in near]


def facts(image: Variable, others: list[Variable], axes: Axes, notes: list[str]) -> dict[str, Any]:
    """The keywords of `Scene` that describe the bands and the grid."""
    shape = image.array.shape
    bands = 1 if axes.band is None else shape[axes.band]
    scales, offsets = (numbers_of(image.attribute(name)) for name in ("scale_factor", "add_offset"))
    packing = stated_packing(scales or [1], offsets or [0], bands, notes)
    if packing is None and image.attribute("scaled"):
        notes.append(UNSCALED)
    grid = {
        image.axis_names[axis] if image.axis_names else str(axis): shape[axis] for axis in axes.grid
    }
    if len(grid) < 2:  # both have one name, or none
        grid = {str(axis): shape[axis] for axis in axes.grid}
    georeference, size = placed(image, others, grid, notes)
    if (stated := image.attribute("element_size_um")) is not None:  # as Fiji and ilastik save it
        size = pixel_size(stated[-1], stated[-2], "um", notes)
    wavelengths, widths = _wavelengths(image, others, bands, notes)
    found = {
        "channel_axis": -3,
        "wavelengths": wavelengths,
        "band_widths": widths,
        "packing": packing,
        "good_bands": _good_bands(image, others, bands, notes),
        "georeference": georeference,
        "pixel_size": size,
    }
    for name, fact in _UNREAD.items():
        if found[fact] is None and image.attribute(name, name.replace("_", " ")) is not None:
            notes.append(f"The attribute {name} has no standard form, and is not used.")
    return found


def listed(text: Any) -> Any:
    """The entries of a list such as "{400, 410, 420}". What is no text is a list already."""
    return re.findall(r"[^\s,{}\[\]()]+", text) if isinstance(text, str) else text


def stated_packing(scales: Any, offsets: Any, bands: int, notes: list[str]) -> np.ndarray | None:
    """`Scene.packing`, from one scale and offset or those of each band; None if they do nothing."""
    if {len(scales), len(offsets)} - {1, bands}:
        scales = offsets = [np.nan]
    packing = np.empty((bands, 2))
    packing[:, 0] = np.where(np.equal(scales, 0), 1, scales)  # some writers' way to state none
    packing[:, 1] = offsets
    if (packing == (1, 0)).all():
        return None
    notes.append(UNSCALED)
    return packing


def good_flags(flags: Any, bands: int, notes: list[str]) -> np.ndarray | None:
    """A bad-band list, in which 0 marks a bad band, as booleans."""
    if flags is None or not np.size(flags):
        return None
    if np.size(flags) != bands:
        notes.append(f"The bad-band list has {np.size(flags)} entries for {bands} bands; not used.")
        return None
    try:
        return np.array(flags, dtype=float).ravel() != 0
    except ValueError:
        notes.append("The bad-band list is not all numbers; not used.")
        return None


def pixels_with_colour(cube: Array, nodata: float | None, *, is_rgb: bool = False) -> Array | None:
    """For a picture whose no-data value is black or white: the pixels that differ from that.

    A vivid colour has the same value in one or two of its bands, so only whole pixels are missing.
    Three or four bands of bytes count as a picture. None for any other cube.
    """
    is_picture = is_rgb or (cube.dtype == np.uint8 and cube.shape[:-2] in ((3,), (4,)))
    if not is_picture or cube.dtype.kind != "u" or nodata not in (0, np.iinfo(cube.dtype).max):
        return None
    return (sliceable(cube) != cube.dtype.type(nodata)).any(axis=0)


def _wavelength_lists(image: Variable, others: list[Variable]) -> list[tuple[Any, str]]:
    """(values, unit) of all that may be the wavelengths, the most plainly named first."""
    lists = []
    shared_unit = image.attribute(*_UNIT_NAMES) or ""
    for each in sorted(others, key=lambda variable: not variable.is_called("wavelengths?")):
        is_one = not each.sides and len(image.sides) == 2 and each.is_called("wavelengths?")
        if not (is_one or len(each.sides) == 1) or each.array.size > MAX_BANDS or not each.is_real:
            continue
        if each.is_called(_WAVELENGTH_WORDS) and not each.is_called(_NOT_WAVELENGTH_WORDS):
            in_name = [unit for unit in ("nm", "um", "wavenumber") if each.is_called(f"{unit}s?")]
            unit = each.attribute("units", "unit") or "".join(in_name[:1])
            values = each.unpacked()
            # A vector called "bands" may as well list band numbers.
            measured = nanometres_per(unit) or values.min() >= 300 or (values % 1).any()
            if measured or each.is_called("wave.*") or not each.is_called("bands?"):
                lists.append((values, unit or shared_unit))
    # An attribute comes last: unlike a coordinate, it is not cut when bands are picked.
    if (values := image.attribute("wavelength", "wavelengths")) is not None:
        lists.append((listed(values), shared_unit))
    return lists


def _wavelengths(
    image: Variable, others: list[Variable], bands: int, notes: list[str]
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The centres of the bands, and their widths."""
    lists = sorted(_wavelength_lists(image, others), key=lambda each: np.size(each[0]) != bands)
    if lists:
        centres, unit = lists[0]
        wavelengths = in_nanometres(centres, str(unit), bands, notes)
        stored = (each for each in others if each.is_called("fwhm") and each.sides == (bands,))
        widths = next((each.array for each in stored), listed(image.attribute("fwhm")))
        return wavelengths, widths_in_nanometres(widths, centres, wavelengths)
    names = [each.array for each in others if each.array.dtype.kind in "OU" and each.role == "band"]
    names.append(image.attribute("band_names", "long_name"))
    return named_wavelengths(np.ravel(names[0]).tolist(), bands, notes), None


def _good_bands(
    image: Variable, others: list[Variable], bands: int, notes: list[str]
) -> np.ndarray | None:
    for each in others:
        if each.sides == (bands,) and each.is_real and each.is_called("bbl|good|bad"):
            flags = np.asarray(each.array)
            if each.is_called("bbl|good") and np.isin(flags, (0, 1)).all():
                return flags.ravel() != 0
            notes.append(f"{each.label} is not used: name it good_bands, with 0 for a bad band.")
    return good_flags(listed(image.attribute("good_wavelengths", "bbl")), bands, notes)
