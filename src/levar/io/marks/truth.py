"""Truth, from a map stored beside the image or from a file of its own; and the valid pixels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from levar.base import limits
from levar.base.arrays import Array, as_mask
from levar.blocks.field import has_data
from levar.georeference import Georeference
from levar.io.formats.instruments import main_cube
from levar.io.marks.canvas import Canvas
from levar.io.read import names
from levar.io.read.choices import AmbiguousFileError, Choices, FileContentError, contents, named
from levar.io.read.registry import OUTLINE_SUFFIXES, format_of, reader_for
from levar.labelled.place import placed
from levar.labelled.variable import Variable, role_of, size_text
from levar.scene import Scene

_RARE = 0.1  # anomalies cover less of a scene than this
_MOST = 0.5  # marks on more of a map than this may be its background
_LOSSY = ("JPEG", "MPO", "WEBP", "AVIF", "HEIF")
_NOISE = 16  # the levels that lossy compression leaves around a mark
_MANY_ARRAYS = 8  # a benchmark's file holds fewer
_MOST_OF_A_PICTURE = 0.75  # paper is nearly all of a picture with marks on white


@dataclass
class Map:
    """A variable of whole numbers on the image's grid, with its nonzero pixels."""

    variable: Variable
    marked: np.ndarray
    share: float
    two_valued: bool

    @property
    def label(self) -> str:
        return f"{self.variable.name} (marks {self.share:.1%} of the pixels)"


def is_no_image(variable: Variable) -> bool:
    """Whether this is a coordinate or a map of marks."""
    if variable.is_called("lon|lat|longitude|latitude") or names.is_segmentation(variable):
        return True
    if len(variable.sides) > 2 and not names.is_truth(variable):
        return False
    found = _as_map(variable)
    return found is not None and (found.two_valued or names.is_truth(variable))


def shows_grid(variable: Variable, image: Variable) -> bool:
    if not set(variable.sides) <= set(image.sides) or len(image.sides) < 3:
        return False
    return variable.role in ("row", "col") or _as_map(variable) is not None


def _as_map(variable: Variable) -> Map | None:
    """`variable` as a map of marks, or None where it holds measurements."""
    if not variable.is_real or variable.array.nbytes > 4 * limits.LAZY_BYTES:
        return None
    middle = [max(0, side // 2 - 32) for side in variable.array.shape]
    sample = variable.array[tuple(slice(start, start + 64) for start in middle)]
    if _has_fractions(sample) or _has_fractions(values := variable.values):
        return None
    marked = as_mask(values, values.shape)
    marks = values.ravel("K")[marked.ravel("K")]
    two_valued = not marks.size or marks.min() == marks.max()
    share = marks.size / marked.size
    if not two_valued and share > _MOST and not names.is_truth(variable):
        return None
    return Map(variable, marked.reshape(variable.sides), share, bool(two_valued))


def _has_fractions(values: np.ndarray) -> bool:
    return values.dtype.kind == "f" and bool((values > np.floor(values)).any())


def _fitting(variable: Variable, shape: tuple[int, ...]) -> tuple[int, ...] | None:
    """The shape of a stack, or of one of its planes, whichever `variable` has."""
    return next((each for each in (shape[-2:], shape) if variable.on_grid(each)), None)


def _maps_on(variables: list[Variable], shape: tuple[int, ...]) -> list[Map]:
    maps = (_as_map(variable) for variable in variables if _fitting(variable, shape))
    return [found for found in maps if found is not None]


def _marks_in(variable: Variable, shape: tuple[int, ...], path: Path) -> np.ndarray:
    if not (own := _fitting(variable, shape)):
        raise _wrong_size(f"{variable.name} in " * bool(variable.name), path, variable.sides, shape)
    return as_mask(variable.values.reshape(own), own, "truth")


def _wrong_size(
    what: str, path: Path, found: tuple[int, ...], shape: tuple[int, ...]
) -> FileContentError:
    hint = " Its rows and columns seem to be swapped." if found[::-1] == shape else ""
    return FileContentError(
        f"The map in {what}{path.name} is {size_text(found)}, but the image is "
        f"{size_text(shape)}.{hint}"
    )


def _named_truth(maps: list[Map], path: Path, notes: list[str]) -> Map | None:
    """The map whose name makes it the truth, if there is one. Asks where that is unclear."""
    called = [found for found in maps if names.is_truth(found.variable)]
    masks = [found for found in maps if names.is_mask(found.variable) and found.share <= _MOST]
    candidates = called or masks
    if not candidates:
        return None
    first = candidates[0]
    agree = all(np.array_equal(first.marked, other.marked) for other in candidates[1:])
    if agree and first.share <= (_MOST if called else _RARE):
        if first.variable.short_name.lower() not in ("map", "gt", "truth"):
            notes.append(f"{first.label} was taken as the truth.")
        return first
    raise AmbiguousFileError(
        f"It is unclear which map in {path.name}, if any, marks the true anomalies.",
        "truth_variable",
        {**{found.label: found.variable.name for found in candidates}, "no truth": ""},
    )


def truth_and_valid(
    data: Array,
    stacked: tuple[int, ...],
    others: list[Variable],
    path: Path,
    name: str | None,
    notes: list[str],
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """From the arrays stored beside `data`. `name` is the user's word on which is the truth."""
    grid = data.shape[-2:]
    shape = stacked + data.shape[-2:]
    # An instrument's file has dozens of maps, which are not worth reading.
    worth = others if len(others) < _MANY_ARRAYS else list(filter(names.is_telling, others))
    maps = _maps_on([variable for variable in worth if variable.name != name], shape)
    chosen = named(others, name, path) if name else None
    if name is None and (found := _named_truth(maps, path, notes)):
        chosen = found.variable
    maps = [each for each in maps if each.variable is not chosen]
    valid = None
    for each in (each for each in maps if each.two_valued and each.variable.on_grid(grid)):
        if (valid := _valid_by(each, data)) is not None:
            notes.append(f"{each.label} tells the valid pixels, and is no truth.")
            maps = [other for other in maps if other is not each]
            break
    if name is None and chosen is None:
        unused = [each.label for each in maps]
        unused += [v.label for v in others if names.is_truth(v) and not _fitting(v, shape)]
        notes += [f"{', '.join(unused)}: not taken as the truth."] if unused else []
    return None if chosen is None else _marks_in(chosen, shape, path), valid


def _valid_by(found: Map, data: Array) -> np.ndarray | None:
    """Where there is data, if the map is named for that, or is a mask that leaves out only fill."""
    variable = found.variable
    marked = found.marked.reshape(data.shape[-2:])
    if names.is_nodata(variable) and found.share < 1:
        return ~marked
    if names.is_valid(variable):
        return marked if found.share else None
    if not (_MOST < found.share < 1 and names.may_be_valid(variable)):
        return None
    left_out = data[tuple(side // 2 for side in data.shape[:-2])][~marked]
    return marked if len(left_out) > 1 and len(np.unique(left_out)) == 1 else None


def truth_in(path: Path, canvas: Canvas, answer: str | None, notes: list[str]) -> np.ndarray:
    """The truth in a file of its own. `answer` is the user's `truth_variable`."""
    if path.suffix.lower() == ".csv":
        from levar.io.marks.point_tables import read_points

        return read_points(path, canvas, answer, notes)
    if path.suffix.lower() in OUTLINE_SUFFIXES or not format_of(path):
        from levar.io.marks.drawn import read_drawn

        return read_drawn(path, canvas, notes)
    shape = canvas.shape
    place = canvas.georeference
    reader = reader_for(path)
    if hasattr(reader, "variables"):
        marks, own = _among(reader.variables(path, Choices()), path, shape, answer)
    else:
        scene = reader.read(path, Choices(holds_marks=True))
        marks = _in_a_raster(scene, path, shape, answer)
        own = scene.georeference
    if not (own and own.transform and place and place.transform):
        return marks
    # One of the two may be stored from south to north, as NetCDF often is.
    down, across = (-1 if own.transform[at] * place.transform[at] < 0 else 1 for at in (4, 0))
    corners = np.array([[0, shape[-2] - 1], [0, shape[-1] - 1]])
    apart = np.subtract(own.xy(corners[0, ::down], corners[1, ::across]), place.xy(*corners))
    if np.hypot(*apart).max() > np.hypot(place.transform[0], place.transform[3]):
        notes.append(f"{path.name} states another place than the image; it is used pixel by pixel.")
    return marks[..., ::down, ::across]


def _among(
    variables: list[Variable], path: Path, shape: tuple[int, ...], name: str | None
) -> tuple[np.ndarray, Georeference | None]:
    main_cube(variables, path)  # which turns a map of GDAL's upright
    variables = [_upright(each) for each in variables]
    arrays = [each for each in variables if len(each.sides) > 1] or variables
    if len(arrays) == 1 and (name in (None, "dark", "bright") or not arrays[0].name):
        chosen = arrays[0]
    elif name:
        chosen = named(variables, name, path)
    elif found := _named_truth(maps := _maps_on(variables, shape), path, []):
        chosen = found.variable
    elif len(maps) == 1 and maps[0].share <= _RARE:
        chosen = maps[0].variable
    elif fitting := {each.label: each.name for each in variables if _fitting(each, shape)}:
        question = f"Nothing in {path.name} looks like a truth map."
        raise AmbiguousFileError(question, "truth_variable", {**fitting, "no truth": ""})
    else:
        raise FileContentError(
            f"{path.name} has no map of {size_text(shape)}. {contents(variables)}"
        )
    marks = _marks_in(chosen, shape, path)
    place = None
    if len(set(axes := chosen.axis_names[-2:])) == 2:
        place, _ = placed(chosen, variables, dict(zip(axes, shape[-2:], strict=True)), [])
    return marks, place


def _upright(variable: Variable) -> Variable:
    by_role = {role_of(name): name for name in variable.axis_names}
    grid = [by_role[role] for role in ("row", "col") if role in by_role]
    return variable.ending_in(grid) if len(grid) == 2 else variable


def _in_a_raster(scene: Scene, path: Path, shape: tuple[int, ...], side: str | None) -> np.ndarray:
    if scene.shape != shape[-2:]:
        raise _wrong_size("", path, scene.shape, shape[-2:])
    if len(shape) > 2 and scene.data.size == np.prod(shape):  # a map for each plane
        values = np.asarray(scene.data).reshape(shape)
        return as_mask(values, shape) & has_data(values, scene.nodata)
    if scene.band_count > 4 or scene.stacked:
        count = scene.data.size // np.prod(scene.shape)
        raise FileContentError(f"{path.name} has {count} bands; a truth map has one.")
    return _marks_of(scene, path, side)


def _marks_of(scene: Scene, path: Path, side: str | None) -> np.ndarray:
    """The marked pixels of a picture or raster: those that are not black, if they are few."""
    values = np.asarray(scene.data).reshape(-1, *scene.shape)
    shown = np.ones(scene.shape, bool)
    if scene.declared_valid is not None:
        shown = np.array(scene.declared_valid)
        if shown.mean() < _MOST and (values[:, shown] == values[:, shown][:, :1]).all():
            return shown  # painted in one colour on a transparent layer
    shown &= has_data(values, scene.nodata).any(axis=0)
    if format_of(path) == "picture":
        from levar.io.formats.camera import upright
        from levar.io.formats.picture import open_picture, orientation_of

        with open_picture(path) as picture:
            orientation = orientation_of(picture)
            if picture.format in _LOSSY and values.max() > _NOISE:
                values = upright(np.asarray(picture.convert("L")), orientation)[None]
                values = values > max(values.max() / 2, _NOISE)
            elif picture.mode == "P" and side not in ("bright", "dark"):
                # A label image: entry 0 is the background, whatever its colour.
                labelled = shown & (upright(np.asarray(picture), orientation) != 0)
                if labelled.mean() < _MOST:
                    return labelled
    bright = shown & as_mask(values, values.shape).any(axis=0)
    if side == "bright" or (side != "dark" and bright.mean() <= _MOST_OF_A_PICTURE):
        return bright
    dark = shown & (values < np.nanmax(values)).any(axis=0)
    if side == "dark":
        return dark
    raise AmbiguousFileError(
        f"{bright.mean():.1%} of {path.name} is not black, which is a lot for anomalies.",
        "truth_variable",
        {
            f"marks on white ({dark.mean():.1%} of the pixels)": "dark",
            f"marks on black ({bright.mean():.1%} of the pixels)": "bright",
        },
    )
