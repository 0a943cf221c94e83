"""Points in a CSV file, as napari, ImageJ, TrackMate, trackpy, ThunderSTORM or a GIS saves them."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from levar.base.points import checked_truth
from levar.io.marks.canvas import LONGITUDE_LATITUDE, Canvas, look_like_degrees
from levar.io.read.choices import AmbiguousFileError, FileContentError
from levar.io.read.sheet import cell_of, is_number, is_summary, numbers_in, rows_in
from levar.labelled.units import nanometres_per

PIXELS = "pixels"
MAP = "map"
DEGREES = "degrees"

# The headings of x and y, and the unit that they stand for, if any. The first pair found counts.
_PAIRS = (
    ("col", "row", PIXELS),
    ("column", "row", PIXELS),
    ("peak_col", "peak_row", PIXELS),
    ("x", "y", None),
    ("position_x", "position_y", None),
    ("xm", "ym", None),
    ("easting", "northing", MAP),
    *((east, "lat", DEGREES) for east in ("lon", "long", "lng")),
    ("longitude", "latitude", DEGREES),
)
# The headings of a stack's planes: of time, and of depth. Of each, the first found counts.
_PLANES = (("plane", "frame", "t"), ("slice", "z", "position_z"))
_UNITS = {PIXELS: r"px|pix|pixels?", DEGREES: r"°|deg|degrees?"}
_IMAGEJ_UNITS = ("um", "mm", "cm")


@dataclass(frozen=True, eq=False)
class Table:
    """`heading` is the row that names the `columns`; `rows` are those below it, by line number.

    Each column has its place, and one of `units`: PIXELS, DEGREES, a length, or None if not stated.
    """

    name: str
    heading: list[str]
    columns: dict[str, int]
    units: dict[str, str | None]
    rows: dict[int, list[str]]
    separator: str

    @property
    def is_from_imagej(self) -> bool:
        """Its tables have capitals, and no heading over the numbers of the rows."""
        cells = [cell.strip() for cell in self.heading]
        return bool({"X", "XM"} & set(cells)) and (not cells[0] or "Slice" in cells)

    @property
    def first_plane(self) -> int:
        """ImageJ counts planes from 1, and so does its plugin ThunderSTORM, which writes x [nm]."""
        is_plugins = any(re.fullmatch(r"x \[\w+\]", cell.strip()) for cell in self.heading)
        return int(self.is_from_imagej or is_plugins or "slice" in self.columns)

    def numbers(self, *names: str) -> np.ndarray:
        """(points, names). One decimal mark must suit them all."""
        cells = [[cell_of(row, self.columns[n]) for n in names] for row in self.rows.values()]
        flat = list(chain(*cells))
        lines = np.repeat(list(self.rows), len(names)).tolist()
        decimal = "." if self.separator == "," and "," not in "".join(flat) else None
        values = numbers_in(flat, lines, self.name, decimal=decimal, points_may_group=False)
        if not (known := np.isfinite(values)).all():
            line = lines[known.argmin()]
            raise FileContentError(f"In {self.name}, the point in line {line} lacks a coordinate.")
        return values.reshape(-1, len(names))


def read_points(path: Path, canvas: Canvas, answer: str | None, notes: list[str]) -> np.ndarray:
    """One (..., row, col) for each line. `answer` is their unit, where the table leaves it open."""
    table, x, y, unit = _table_in(path)
    if not table.rows:
        return np.empty((0, len(canvas.shape)), np.int64)
    places = table.numbers(x, y)
    unit = table.units[x] or unit or _unit_in(answer)
    unit = unit or _likely_unit(places, table, canvas, notes)
    if (pixels := _in_pixels(places, unit, canvas)) is None:
        lacks = "a pixel size" if nanometres_per(unit) else "a place on the map"
        raise FileContentError(
            f"The points in {path.name} are in the unit {unit!r}, but the image's file does not "
            f"state {lacks}. Save them in pixels."
        )
    if unit != PIXELS:
        notes.append(f"The coordinates in {path.name} ({unit}) were converted to pixels.")
    points = np.hstack([_planes(table, canvas, notes, on_a_map=unit in (MAP, DEGREES)), pixels])
    try:
        return checked_truth(points, canvas.shape, path.name)
    except ValueError as error:
        raise FileContentError(str(error)) from None


def _table_in(path: Path) -> tuple[Table, str, str, str | None]:
    """The table, the headings of its x and y, and the unit that these stand for."""
    numbered, separator = rows_in(path, None, has_columns=True)
    for at, (_, heading) in enumerate(numbered):
        columns: dict[str, int] = {}
        units: dict[str, str | None] = {}
        for place, cell in enumerate(heading):
            name, unit = _name_and_unit(cell)
            columns.setdefault(name, place)
            units.setdefault(name, unit)
        if not (pair := _pair_among(columns)):
            continue
        x, y, _ = pair
        rows: dict[int, list[str]] = {}
        for line, row in numbered[at + 1 :]:
            if any(is_number(cell_of(row, columns[name])) for name in (x, y)):
                rows |= {} if is_summary(row) else {line: row}
            elif not rows:  # the units may have a row of their own
                units = {n: unit or _unit_in(cell_of(row, columns[n])) for n, unit in units.items()}
        return Table(path.name, heading, columns, units, rows, separator), *pair
    raise FileContentError(
        f"{path.name} is no table of points: it needs the headings row and col, x and y, or "
        "longitude and latitude."
    )


def _pair_among(columns: dict[str, int]) -> tuple[str, str, str | None] | None:
    if "axis-1" in columns and "shape-type" not in columns:  # napari's points
        *_, y, x = (name for name in columns if name.startswith("axis-"))
        return x, y, PIXELS
    return next((pair for pair in _PAIRS if set(pair[:2]) <= set(columns)), None)


def _name_and_unit(cell: str) -> tuple[str, str | None]:
    """("x", "nm") for "X [nm]", "x (nm)" or "x_nm"."""
    text = " ".join(unicodedata.normalize("NFKC", cell).lower().split())
    parts = re.fullmatch(r"(.+?)[ _/(\[]+([^ _/(\[]+?)[)\]]?|(.+)(px)", text)
    name, stated = filter(None, parts.groups()) if parts else (text, "")
    unit = _unit_in(stated)
    return (name if unit else text).replace(" ", "_"), unit


def _unit_in(text: str | None) -> str | None:
    plain = (text or "").strip(" ()[]").lower()
    if plain == MAP or nanometres_per(plain):
        return plain
    return next((unit for unit, words in _UNITS.items() if re.fullmatch(words, plain)), None)


def _in_pixels(places: np.ndarray, unit: str, canvas: Canvas) -> np.ndarray | None:
    """None if the image does not say what this unit needs."""
    if unit == PIXELS:
        return places[:, ::-1]
    length = nanometres_per(unit)
    if length and canvas.pixel_size:
        return places[:, ::-1] * length / 1e6 / canvas.pixel_size
    if length and length != nanometres_per("m"):
        return None
    return canvas.from_map(places, LONGITUDE_LATITUDE if unit == DEGREES else None)


def _likely_unit(places: np.ndarray, table: Table, canvas: Canvas, notes: list[str]) -> str:
    """The one unit in which the points lie in the image. Asks if there are several."""
    possible = [PIXELS, MAP, DEGREES]
    if canvas.pixel_size and table.is_from_imagej:  # it measures in the image's unit, unsaid
        possible += _IMAGEJ_UNITS
    fitting: dict[str, np.ndarray] = {}
    for unit in possible:
        pixels = _in_pixels(places, unit, canvas)
        is_new = pixels is not None and not any(np.allclose(pixels, p) for p in fitting.values())
        if is_new and pixels is not None and canvas.holds(pixels):
            fitting[unit] = pixels
    on_the_map = [unit for unit in fitting if unit in (MAP, DEGREES)]
    place = canvas.georeference
    is_tied = place is not None and (place.crs or not place.transform)
    if on_the_map and is_tied and (look_like_degrees(places) or len(places) == 1):
        return on_the_map[0]
    if look_like_degrees(places):
        raise FileContentError(
            f"The points in {table.name} seem to be degrees of longitude and latitude, but the "
            "image is not at that place on a map."
        )
    units = [unit for unit in fitting if is_tied or unit not in on_the_map] or on_the_map
    if len(units) > 1:
        question = f"{table.name} does not state the unit of its points, and several fit the image."
        labels = {unit: "map coordinates" if unit == MAP else unit for unit in units}
        raise AmbiguousFileError(question, "truth_variable", {v: k for k, v in labels.items()})
    if canvas.pixel_size and units == [PIXELS]:
        notes.append(f"{table.name} states no unit; its points were taken as pixels.")
    return units[0] if units else PIXELS


def _planes(table: Table, canvas: Canvas, notes: list[str], *, on_a_map: bool) -> np.ndarray:
    """Each point's place along the axes of a stack. No column at all means every plane."""
    axes = len(canvas.stacked)
    nothing = np.empty((len(table.rows), 0))
    if of_napari := [name for name in table.columns if name.startswith("axis-")][:-2]:
        return table.numbers(*of_napari)[:, :axes]  # it also notes the band in view
    found = (next((name for name in kind if name in table.columns), None) for kind in _PLANES)
    names = [name for name in found if name and not (on_a_map and name == "z")]  # z is a height
    if not names:
        return nothing
    if not axes:
        cells = ({cell_of(row, table.columns[n]) for row in table.rows.values()} for n in names)
        if any(len(distinct) > 1 for distinct in cells):
            notes.append(f"The image is no stack, so the planes in {table.name} are not used.")
        return nothing
    planes = table.numbers(*names) - table.first_plane
    in_use = [at for at in range(len(names)) if planes[:, at].any()]
    for name in (names[at] for at in in_use):
        if nanometres_per(unit := table.units[name]):
            raise FileContentError(
                f"In {table.name}, {name} is in the unit {unit!r}. Give the number of the plane, "
                "counted from 0, in a column called z."
            )
    if axes == 1 and len(in_use) <= 1:
        return planes[:, in_use or [0]]
    if axes == len(names):
        return planes
    raise FileContentError(
        f"{table.name} gives each point's {' and '.join(names)}, but the image is a stack along "
        f"{axes} axis or axes. It needs one column for each: frame for time, and z for depth."
    )
