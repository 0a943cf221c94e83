"""What the maps stored beside a cube are: truth, valid pixels, or neither."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from levar.base import limits
from levar.base.arrays import Array, as_mask
from levar.io.read.choices import AmbiguousFileError, FileContentError, size_text
from levar.io.read.variable import Variable, named

TRUTH_WORDS = r"gt|gnd|grt|truth|groundtruth|map|labels?|targets?|anomal(y|ies)"
_OTHER_WORDS = (
    r"(in)?valid|nodata|fill|bad|dead|hot|clouds?|shadows?|water|saturat\w*|quality|qa|flags?"
    r"|roi|region|foreground|background|train\w*|pred\w*|detect\w*|results?|scores?"
)
_RARE = 0.1  # anomalies cover less of a scene than this
_MOST = 0.5
MOSTLY = 0.75  # marks on more of a map than this may be its background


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


def on_grid(variable: Variable, grid: tuple[int, ...]) -> bool:
    return variable.sides == tuple(side for side in grid if side != 1)


def as_map(variable: Variable) -> Map | None:
    """`variable` as a map of marks, or None where it holds measurements."""
    if not variable.is_real or variable.array.nbytes > 4 * limits.LAZY_BYTES:
        return None
    middle = [max(0, side // 2 - 32) for side in variable.array.shape]
    sample = variable.array[tuple(slice(start, start + 64) for start in middle)]
    if _has_fractions(sample) or _has_fractions(values := np.asarray(variable.array)):
        return None
    marked = as_mask(values, values.shape)
    marks = values.ravel("K")[marked.ravel("K")]
    two_valued = not marks.size or marks.min() == marks.max()
    share = marks.size / marked.size
    if not two_valued and share > _MOST and not variable.is_called(TRUTH_WORDS):
        return None
    return Map(variable, marked.reshape(variable.sides), share, bool(two_valued))


def _has_fractions(values: np.ndarray) -> bool:
    return values.dtype.kind == "f" and bool((values > np.floor(values)).any())


def maps_on(variables: list[Variable], grid: tuple[int, ...]) -> list[Map]:
    maps = (as_map(variable) for variable in variables if on_grid(variable, grid))
    return [found for found in maps if found is not None]


def named_truth(
    variables: list[Variable], name: str, grid: tuple[int, ...], path: Path
) -> np.ndarray:
    variable = named(variables, name, path)
    if not on_grid(variable, grid):
        raise FileContentError(
            f"{variable.label} in {path.name} cannot be the truth: the image is {size_text(grid)}."
        )
    return as_mask(np.asarray(variable.array).reshape(grid), grid, "truth")


def find_truth(maps: list[Map], path: Path, notes: list[str]) -> Map | None:
    """The truth among `maps`, if there is one. Asks where a map may or may not be truth."""
    open_to_it = [found for found in maps if not found.variable.is_called(_OTHER_WORDS)]
    called = [found for found in open_to_it if found.variable.is_called(TRUTH_WORDS)]
    candidates = called or [found for found in open_to_it if found.share <= _MOST]
    if not candidates:
        return None
    first = candidates[0]
    if all(np.array_equal(first.marked, other.marked) for other in candidates[1:]):
        if called and first.share <= _MOST:
            return first
        if first.share <= _RARE or (called and first.two_valued and first.share <= MOSTLY):
            notes.append(f"{first.label} was taken as the truth.")
            return first
    raise AmbiguousFileError(
        f"It is unclear which map in {path.name}, if any, marks the true anomalies.",
        "truth_variable",
        {**{found.label: found.variable.name for found in candidates}, "no truth": ""},
    )


def truth_and_valid(
    data: Array, others: list[Variable], path: Path, name: str | None, notes: list[str]
) -> tuple[np.ndarray | None, np.ndarray | None]:
    grid = data.shape[-2:]
    maps = maps_on([variable for variable in others if variable.name != name], grid)
    truth = named_truth(others, name, grid, path) if name else None
    if name is None and (found := find_truth(maps, path, notes)) is not None:
        truth = found.marked.reshape(grid)
        maps = [each for each in maps if each is not found]
    valid = _find_valid(maps, data, notes)
    if name is None and truth is None:
        unused = [each.label for each in maps if each is not valid]
        unused += [
            each.label for each in others if each.is_called(TRUTH_WORDS) and not on_grid(each, grid)
        ]
        notes += [f"{label} was not taken as the truth." for label in unused]
    return truth, None if valid is None else valid.marked.reshape(grid)


def _find_valid(maps: list[Map], data: Array, notes: list[str]) -> Map | None:
    """The map that says where there is data: it is called so, or leaves out only fill."""
    for found in maps:
        if found.two_valued and found.share > 0 and _marks_data(found, data):
            notes.append(f"{found.label} was taken as the valid pixels, not as truth.")
            return found
    return None


def _marks_data(found: Map, data: Array) -> bool:
    if found.variable.is_called("valid"):
        return not found.variable.is_called("not?|non|in")
    if not (_MOST < found.share < 1 and found.variable.is_called("mask")):
        return False
    band = data[len(data) // 2] if data.ndim == 3 else data[...]
    left_out = band[~found.marked.reshape(band.shape)]
    return len(left_out) > 1 and len(np.unique(left_out)) == 1
