"""The ranked table of objects."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from levar.base.arrays import Array, is_dask
from levar.blocks.jit import kernel
from levar.blocks.windows import over_blocks, windows
from levar.detection.result import Detection
from levar.objects.runs import Runs, locate, origin

Columns = dict[str, np.ndarray]


def measure(
    runs: Runs, objects: np.ndarray, count: int, score: Array
) -> tuple[Columns, np.ndarray]:
    """The table's columns, highest peak first, and the label that each object gets.

    `objects` numbers the object of each run, from 0 to `count`. Of equal peaks, the first in
    reading order wins, so the answer does not depend on the blocks.
    """
    cuts = [(*runs.within(window), origin(window)) for window in windows(score)]
    given = [(inside, first) if inside else None for inside, _, first in cuts]
    measured = [(np.empty(0), np.empty(0), np.empty(0, np.int64))]
    measured += over_blocks(_measure_block, score, given=given)
    sums, peaks, places = (np.concatenate(column) for column in zip(*measured, strict=True))
    owners = objects[np.concatenate([sources for _, sources, _ in cuts])]

    peak, place = np.full(count, -np.inf), np.full(count, np.iinfo(np.int64).max)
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
        "label": np.arange(1, count + 1, dtype=np.int32),
        **({"plane": plane} if score.ndim > 2 else {}),
        "row": np.bincount(objects, rows * lengths, count)[order] / area,
        "col": np.bincount(objects, (columns + (lengths - 1) / 2) * lengths, count)[order] / area,
        "peak_row": peak_row,
        "peak_col": peak_column,
        "area": area.astype(np.int64),
        "peak": peak[order],
        "mean": np.bincount(owners, sums, count)[order] / area,
    }
    labels = np.empty(count, np.int32)
    labels[order] = table["label"]
    return table, labels


def described(detection: Detection, table: Columns, runs: Runs, labels: np.ndarray) -> Columns:
    """The columns that follow from what the detection knows. `labels` has one for each run."""
    columns, scale = _peak_bands(detection, table), detection.pixel_size
    width = 2 * np.sqrt(table["area"] / np.pi)  # of a disc of the same area
    if detection.recipe.detector == "spots":
        columns |= _of_spots(detection.spots, table, width)
        columns |= {"width": width, "roundness": _roundness(runs, labels - 1, table)}
    if scale is not None:
        columns |= {"area_mm2": table["area"] * scale**2, "width_mm": width * scale}
    return columns


def _of_spots(spots: np.ndarray | None, table: Columns, width: np.ndarray) -> Columns:
    """The colour and contrast of the spot at each object's peak. A painted object has none."""
    from scipy.spatial import KDTree

    colour, contrast = np.zeros(len(width), "U6"), np.full(len(width), np.nan)
    if spots is not None:
        centres = KDTree(np.c_[spots["row"], spots["col"]])
        distance, nearest = centres.query(np.c_[table["peak_row"], table["peak_col"]])
        own = (distance <= width / 2 + 1) & (table["peak"] > 0)
        colour[own], contrast[own] = spots["colour"][nearest[own]], spots["contrast"][nearest[own]]
    return {"colour": colour, "contrast": contrast}


def _roundness(runs: Runs, objects: np.ndarray, table: Columns) -> np.ndarray:
    """The short axis over the long one, of the ellipse that has each object's second moments."""
    _, rows, columns = locate(runs.starts)
    lengths = runs.lengths.astype(float)
    down, right = rows - table["row"][objects], columns + (lengths - 1) / 2 - table["col"][objects]
    tall, wide, skew = (
        np.bincount(objects, lengths * moment, len(table["row"]))
        for moment in (down**2 + 1 / 12, right**2 + lengths**2 / 12, down * right)
    )
    spread = np.hypot(tall - wide, 2 * skew)
    return np.sqrt((tall + wide - spread) / (tall + wide + spread))


def _peak_bands(detection: Detection, table: Columns) -> Columns:
    """The band (and wavelength) that scores highest at each object's peak, if bands are scored."""
    voxels = detection.voxel_score
    if voxels is None or "plane" in table:
        return {}
    rows, columns = table["peak_row"], table["peak_col"]
    if is_dask(voxels) and len(rows):
        spectra = voxels.vindex[:, rows, columns].compute()
    else:
        spectra = np.asarray(voxels[:, rows, columns].T) if len(rows) else np.zeros((0, 1))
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
    sums, peaks, steps = np.empty(len(runs)), np.empty(len(runs)), np.empty(len(runs), np.int64)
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
        total, peak, at = 0.0, -np.inf, 0
        for step in range(lengths[run]):
            value = block[rows[run], columns[run] + step]
            total += value
            if value > peak:
                peak, at = value, step
        sums[run], peaks[run], steps[run] = total, peak, at
