"""One named array, with its attributes and the names of its axes."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from levar.base.arrays import Array
from levar.blocks.field import has_data

_NODATA_NAMES = (
    *("_fillvalue", "missing_value", "data_ignore_value", "data ignore value", "fill_value"),
    *("fillvalue", "nodata", "no_data", "nodatavals", "nodatavalue", "nodata_value"),
)
RANGE_NAMES = ("valid_range", "valid_min", "valid_max")
# What NetCDF writes where nothing was written. Bytes have no such value.
_DEFAULT_FILL = {"f4": 15 * 2.0**119, "f8": 15 * 2.0**119, "i2": -32767, "u2": 65535}
_DEFAULT_FILL |= {"i4": -(2**31) + 1, "u4": 2**32 - 1}
_ROLES = {
    "band": r"[cse]|(n_?)?bands?|channels?|wave(length|number)s?|wl|wvl|lambda|spectral",
    "plane": r"[tz]|(.+_|date)?(time|date|depth)s?(_.+|stamp)?|years?|months?|days?|hours?|frames?"
    r"|steps?|slices?|p?lev|(.+_)?levels?|altitude",
    "row": r"yc?|ydim|rows?|lines?|lat|latitude|northing|height|downtrack|projection_y_coordinate",
    "col": r"xc?|xdim|cols?|columns?|samples?|lon|longitude|easting|width|crosstrack"
    r"|projection_x_coordinate",
}


def size_text(shape: tuple[int, ...]) -> str:
    return " x ".join(str(side) for side in shape)


def with_nan(values: np.ndarray, nodata: float | None) -> np.ndarray:
    return np.where(has_data(values, nodata), values, np.float32("nan"))


def marks_gaps(fill: Any) -> bool:
    """Whether the value of a store's unwritten blocks means no data. Zeros and ones are data."""
    return fill not in (None, 0, 1)


def role_of(*names: Any) -> str:
    """The kind of axis that the first telling name stands for: band, plane, row, col or none."""
    pairs = ((role, name) for name in names for role in _ROLES)
    return next((role for role, name in pairs if re.fullmatch(_ROLES[role], str(name), re.I)), "")


def inherited(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """A group's attributes, less those that would be wrong for its coordinates."""
    own = ("scale_factor", "add_offset", "units", "axis", "standard_name", *RANGE_NAMES)
    shared = {name: value for name, value in attributes.items() if str(name).lower() not in own}
    return shared | ({"scaled": True} if "scale_factor" in attributes else {})


@dataclass(eq=False)
class Variable:
    name: str
    array: Array
    attributes: dict[str, Any] = field(default_factory=dict)
    axis_names: tuple[str, ...] = ()
    netcdf: bool = False  # NetCDF's default fill applies

    @property
    def sides(self) -> tuple[int, ...]:
        """The shape without its axes of length one."""
        return tuple(side for side in self.array.shape if side != 1)

    @property
    def is_real(self) -> bool:
        return self.array.dtype.kind in "biuf"

    @property
    def label(self) -> str:
        return f"{self.name or 'one array'} ({size_text(self.array.shape)})"

    @property
    def short_name(self) -> str:
        """The name without its groups."""
        return re.split(r"[/.]", self.name)[-1]

    @property
    def role(self) -> str:
        """The kind of axis along which this would be a coordinate."""
        if " since " in str(self.attribute("units")) or self.array.dtype.kind in "mM":
            return "plane"
        stated = self.attribute("axis"), self.attribute("standard_name"), self.degrees
        return role_of(*stated, self.short_name, re.sub("(?i)_[a-z]+$", "", self.short_name))

    @property
    def degrees(self) -> str:
        """Either "lon" or "lat", if its unit says so."""
        unit = re.fullmatch(r"degrees?_?(e|east|n|north)", str(self.attribute("units")).lower())
        return {"e": "lon", "n": "lat"}[unit[1][0]] if unit else ""

    @property
    def packing(self) -> tuple[float, float]:
        """The scale and the offset."""
        scale, offset = (
            numbers_of(self.attribute(name)) for name in ("scale_factor", "add_offset")
        )
        return scale[0] if scale and scale[0] else 1.0, offset[0] if offset else 0.0

    def is_called(self, pattern: str) -> bool:
        """Whether a word of the name, such as "gt" in "paviaGT_2", matches `pattern`."""
        words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", self.short_name)
        return any(re.fullmatch(pattern, word.lower()) for word in words)

    def attribute(self, *names: str) -> Any:
        """The first of these attributes that is there, in any letter case; else None."""
        known = {str(name).lower(): value for name, value in self.attributes.items()}
        value = next((known[name] for name in names if name in known), None)
        if isinstance(value, np.ndarray) and value.size == 1:
            value = value.ravel()[0]
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def ending_in(self, last: Sequence[str]) -> "Variable":
        """With those of its axes that are named in `last` moved to the end, in that order."""
        names = self.axis_names
        ranks = [last.index(name) if name in last else -1 for name in names]
        if ranks == sorted(ranks):
            return self
        order = np.argsort(ranks, kind="stable").tolist()
        array = self.array.transpose(order)
        names = tuple(names[at] for at in order)
        return replace(self, array=array, axis_names=names)

    def on_grid(self, grid: tuple[int, ...]) -> bool:
        return self.sides == tuple(side for side in grid if side != 1)

    def missing(self) -> tuple[float | None, Callable[[np.ndarray], np.ndarray] | None]:
        """One no-data value; and, if the file says more, what turns all that is missing into it."""
        stored = dtype = np.dtype(self.array.dtype)
        if dtype.kind == "i" and str(self.attribute("_unsigned")).lower() == "true":
            dtype = np.dtype(dtype.str.replace("i", "u"))

        def numbers(*names: str) -> list[float]:
            found = [number for name in names for number in numbers_of(self.attribute(name))]
            return found if dtype == stored else [n % 2 ** (8 * dtype.itemsize) for n in found]

        markers = numbers(*_NODATA_NAMES)
        if self.netcdf and self.attribute("_fillvalue") is None and dtype == stored:
            markers += numbers_of(_DEFAULT_FILL.get(dtype.str[1:]))
        low, high = [*numbers("valid_range"), -math.inf, math.inf][:2]
        low = max([low, *numbers("valid_min")])
        high = min([high, *numbers("valid_max")])
        least = -math.inf
        most = math.inf
        if dtype.kind in "iu":
            least = np.iinfo(dtype).min
            most = np.iinfo(dtype).max
            # Fractions on packed whole numbers give the range of the unpacked values.
            if np.asarray(self.attribute(*RANGE_NAMES)).dtype.kind == "f":
                scale, offset = self.packing
                low, high = sorted((end - offset) / scale for end in (low, high))
                low = low - 0.5
                high = high + 0.5
        usable = [marker for marker in dict.fromkeys(markers) if least <= marker <= most]
        ranged = low < high and (low > least or high < most) and dtype.kind != "b"
        if len(usable) <= 1 and not ranged and dtype == stored:
            return next(iter(usable + markers), None), None
        if not ranged:
            low = least
            high = most
        spare = math.nan if dtype.kind == "f" else least if low > least else most
        nodata = usable[0] if usable else spare if ranged else None
        return nodata, partial(_with_one_marker, dtype, usable, low, high, nodata)

    @cached_property
    def values(self) -> np.ndarray:
        """All of it in memory, with NaN where it is missing."""
        nodata, unify = self.missing()
        values = np.asarray(self.array)
        values = unify(values) if unify else values
        complete = nodata is None or has_data(values, nodata).all()
        return values if complete else with_nan(values, nodata)

    def unpacked(self) -> np.ndarray:
        """`values`, with the scale and offset applied."""
        scale, offset = np.array(self.packing)
        return self.values if self.packing == (1, 0) else self.values * scale + offset


def numbers_of(value: Any) -> list[float]:
    try:
        return [] if value is None else np.ravel(value).astype(float).tolist()
    except (TypeError, ValueError):  # such as "none"
        return []


def _with_one_marker(
    dtype: np.dtype,
    markers: list[float],
    low: float,
    high: float,
    nodata: float | None,
    block: np.ndarray,
) -> np.ndarray:
    block = block.view(dtype) if block.dtype.kind != dtype.kind else block
    if nodata is None:
        return block
    with np.errstate(over="ignore"):
        gaps = (block < low) | (block > high) | np.isin(block, np.array(markers).astype(dtype))
        return np.where(gaps, dtype.type(nodata), block)
