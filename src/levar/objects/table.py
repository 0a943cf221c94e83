"""The ranked table of objects."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from levar.base.arrays import Array
from levar.blocks.jit import kernel
from levar.blocks.windows import over_blocks, windows
from levar.detection.facts import AtPoints, Columns, at_pixels
from levar.detection.result import Detection
from levar.objects.outlines import Outlines
from levar.objects.runs import PLANE, ROW, Runs, locate, origin


def measure(
    runs: Runs, objects: np.ndarray, count: int, score: Array
) -> tuple[Columns, np.ndarray]:
    """The table's columns, highest peak first, and the row that each object gets.

    `objects` numbers the object of each run, from 0 to `count`. Of equal peaks, the first in
    reading order wins, so the answer does not depend on the blocks.
    """
    cuts = [(*runs.within(window), origin(window)) for window in windows(score)]
    given = [(inside, first) if inside else None for inside, _, first in cuts]
    measured = [(np.empty(0), np.empty(0), np.empty(0, np.int64))]
    measured += over_blocks(_measure_block, score, given=given)
    sums, peaks, places = (np.concatenate(column) for column in zip(*measured, strict=True))
    owners = objects[np.concatenate([sources for _, sources, _ in cuts])]

    peak = np.full(count, -np.inf)
    place = np.full(count, np.iinfo(np.int64).max)
    np.maximum.at(peak, owners, peaks)
    highest = peaks == peak[owners]
    np.minimum.at(place, owners[highest], places[highest])
    order = np.argsort(-peak)
    if (peak[order[1:]] == peak[order[:-1]]).any():  # the slower sort, only where peaks tie
        order = np.lexsort((place, -peak))

    lengths = runs.lengths
    _, rows, columns = locate(runs.starts)
    area = np.bincount(objects, lengths, count)[order]
    plane, peak_row, peak_column = locate(place[order])
    table = {
        **({"plane": plane} if score.ndim > 2 else {}),
        "row": np.bincount(objects, rows * lengths, count)[order] / area,
        "col": np.bincount(objects, (columns + (lengths - 1) / 2) * lengths, count)[order] / area,
        "peak_row": peak_row,
        "peak_col": peak_column,
        "area": area.astype(np.int64),
        "peak": peak[order],
        "mean": np.bincount(owners, sums, count)[order] / area,
    }
    table_rows = np.empty(count, np.int64)
    table_rows[order] = np.arange(count)
    return table, table_rows


def peak_places(table: np.ndarray) -> np.ndarray:
    """The position of each object's peak, as `Runs` count them."""
    plane = table["plane"] if "plane" in (table.dtype.names or ()) else 0
    return plane * PLANE + table["peak_row"] * ROW + table["peak_col"]


def described(
    detection: Detection, table: Columns, outlines: Outlines, sized: np.ndarray
) -> Columns:
    """The columns that follow from what the detection knows.

    An object that is not `sized` has no measured size.
    """
    columns = _peak_bands(detection, table)
    if detection.facts is not None:
        columns |= detection.facts(table)
    area = np.where(sized, table["area"], np.nan)
    width = 2 * np.sqrt(area / np.pi)  # of a disc of the same area
    if detection.recipe.detector == "spots":
        columns["width"] = width
        columns["roundness"] = np.where(sized, 1 / outlines.elongations, np.nan)
    if (scale := detection.pixel_size) is not None:
        columns["area_mm2"] = area * scale**2
        columns["width_mm"] = width * scale
    return columns


def stored_facts(found: Any) -> dict[str, list[Any]] | None:
    """The facts of a `Segmentation`'s detection as plain data, which `AtPoints` takes.

    Facts about points are all kept, and others for the objects that are listed.
    """
    facts = found.detection and found.detection.facts
    if facts is None:
        return None
    if isinstance(facts, AtPoints):
        columns = dict(facts.columns)
    else:
        table = columns_of(found.table)
        columns = {"row": table["peak_row"], "col": table["peak_col"], **facts(table)}
    # An empty list does not say whether it holds text.
    return as_lists(columns) if len(columns["row"]) else None


def columns_of(table: np.ndarray) -> Columns:
    return {name: table[name] for name in table.dtype.names or ()}


def as_lists(columns: Mapping[str, ArrayLike]) -> dict[str, list[Any]]:
    """As JSON holds them, with None for NaN."""
    arrays = {name: np.asarray(column) for name, column in columns.items()}
    return {
        name: (np.ma.masked_invalid(array) if array.dtype.kind == "f" else array).tolist()
        for name, array in arrays.items()
    }


def _peak_bands(detection: Detection, table: Columns) -> Columns:
    """The band (and wavelength) that scores highest at each object's peak, if bands are scored."""
    voxels = detection.voxel_score
    if voxels is None or "plane" in table:
        return {}
    spectra = at_pixels(voxels, table["peak_row"], table["peak_col"])
    best = np.where(np.isnan(spectra), -np.inf, spectra).argmax(axis=1)
    found = {"peak_band": np.asarray(detection.bands or range(len(voxels)), np.int64)[best]}
    if detection.band_wavelengths is not None:
        found["peak_wavelength"] = np.asarray(detection.band_wavelengths, float)[best]
    return found


def as_table(columns: Mapping[str, ArrayLike], pixel_area: float | None = None) -> np.ndarray:
    """A structured array of the columns, with the area in the image's units if that is known."""
    named = [(name, np.asarray(column)) for name, column in columns.items()]
    if pixel_area is not None:
        at = list(columns).index("area")
        named.insert(at + 1, ("area_units", named[at][1] * pixel_area))
    table = np.empty(len(named[0][1]), [(name, column.dtype) for name, column in named])
    for name, column in named:
        table[name] = column
    return table


def _measure_block(job: tuple[Runs, int], block: np.ndarray) -> tuple[np.ndarray, ...]:
    runs, first = job
    _, rows, columns = locate(runs.starts)
    sums = np.empty(len(runs))
    peaks = np.empty(len(runs))
    steps = np.empty(len(runs), np.int64)
    _measure_runs(np.ascontiguousarray(block), rows, columns, runs.lengths, sums, peaks, steps)
    return sums, peaks, runs.starts + steps + first


@kernel
def _measure_runs(
    block: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    lengths: np.ndarray,
    sums: np.ndarray,
    peaks: np.ndarray,
    steps: np.ndarray,
) -> None:
    """The sum and the peak of each run, and how many steps into the run the peak is."""
    for run in range(len(rows)):
        total = 0.0
        peak = -np.inf
        at = 0
        for step in range(lengths[run]):
            value = block[rows[run], columns[run] + step]
            total += value
            if value > peak:
                peak = value
                at = step
        sums[run] = total
        peaks[run] = peak
        steps[run] = at
