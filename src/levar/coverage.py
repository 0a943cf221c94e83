"""Which bands, and which pixels, have enough data to be used."""

from dataclasses import replace

import numpy as np

from levar.base.arrays import Array, is_dask
from levar.blocks.chunks import as_dask, compute
from levar.blocks.field import Field, has_data
from levar.blocks.tiles import Tile, map_tiles, reduce_tiles
from levar.engine.channels import channel_mean

_LEAST_COVER = 0.75  # of the pixels that the median band has
_SUSPECT = 0.9  # of what it has in the probes
_PROBES = ((0.1, 0.3), (0.3, 0.9), (0.5, 0.5), (0.7, 0.1), (0.9, 0.7))  # down and across a region
_PROBE_LENGTH = 16


def may_lack_data(data: Array, nodata: float | None) -> bool:
    """Whether the values have any way to say "no data"."""
    masked = np.ma.isMaskedArray(getattr(data, "_meta", data))
    return np.dtype(data.dtype).kind == "f" or nodata is not None or masked


def has_enough(present: Array, bands: int) -> Array:
    """Whether a pixel with so many of its bands `present` is scored."""
    return 2 * present > bands


def known_mean(field: Field) -> Array:
    """(2, row, col): the mean of the bands that each pixel has, and how many those are.

    Both are 0 outside the field's mask.
    """
    if not is_dask(field.data) or field.data.numblocks[0] == 1:
        return map_tiles(_known_mean_tile, field, channels=2)
    import dask.array as da

    # Chunk after chunk, so that whole bands need not be in memory together.
    data = as_dask(field)
    blocks = (Field(data.blocks[k], field.mask, field.nodata) for k in range(data.numblocks[0]))
    parts = da.stack([known_mean(block) for block in blocks])
    total = (parts[:, 0] * parts[:, 1]).sum(axis=0)
    count = parts[:, 1].sum(axis=0)
    return da.stack([total / np.maximum(count, 1), count])


def _known_mean_tile(tile: Tile, out: np.ndarray) -> None:
    field = tile.field
    mean, count = out
    mean[...] = channel_mean(field)
    count[...] = field.channels
    lacking = np.isnan(mean)
    out[:, lacking] = 0.0
    if field.mask is not None:
        lacking &= field.mask
    if field.channels > 1 and lacking.any():
        values = field.data[:, lacking][field.band_index]
        known = has_data(values, field.nodata)
        count[lacking] = present = known.sum(axis=0)
        mean[lacking] = np.where(known, values, 0).sum(axis=0, dtype=float) / present.clip(1)


def well_covered(field: Field) -> np.ndarray:
    """A flag for each channel in use. Only those that lack data in a few probes are read whole."""
    counts = _count(_probe(field))
    typical = _typical(counts)
    read = counts < max(_SUSPECT * counts[typical], 1)
    if not read.any():
        return ~read
    read[typical] = True
    bands = np.arange(field.channels) if field.bands is None else field.bands
    counts[read] = sum(reduce_tiles(_count_tile, replace(field, bands=bands[read]), 0))
    counts[~read] = counts[typical]
    return counts >= _LEAST_COVER * counts[_typical(counts)]


def _typical(counts: np.ndarray) -> int:
    """The median band of those that are not empty."""
    return int(np.argsort(counts)[-((np.count_nonzero(counts) + 1) // 2)])


def _probe(field: Field) -> Field:
    """A few short runs of pixels from all over the mask, side by side."""
    mask = field.mask
    (height, width) = field.shape
    rows = range(height) if mask is None else np.flatnonzero(np.asarray(mask.any(axis=1)))
    runs = []
    inside = []
    for down, across in _PROBES:
        row = int(rows[int(down * len(rows))]) if len(rows) else 0
        line = np.ones(width, bool) if mask is None else np.asarray(mask[row])
        columns = np.flatnonzero(line)
        start = int(columns[int(across * len(columns))]) if len(columns) else 0
        run = slice(start, start + _PROBE_LENGTH)
        runs.append(field.data[field.band_index, row : row + 1, run])
        inside.append(line[None, run])
    runs = compute(runs) if is_dask(field.data) else runs
    join = np.ma.concatenate if any(map(np.ma.isMaskedArray, runs)) else np.concatenate
    return Field(join(runs, axis=2), np.concatenate(inside, axis=1), field.nodata)


def _count_tile(tile: Tile) -> np.ndarray:
    return _count(tile.field)


def _count(field: Field) -> np.ndarray:
    present = has_data(field.data[field.band_index], field.nodata)
    return (present if field.mask is None else present & field.mask).sum(axis=(1, 2))
