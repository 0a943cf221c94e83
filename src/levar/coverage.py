"""Which bands have enough data to be used. A pixel that lacks one band is lost to all of them."""

from dataclasses import replace

import numpy as np

from levar.base.arrays import is_dask
from levar.blocks.chunks import compute
from levar.blocks.field import Field
from levar.blocks.tiles import Tile, reduce_tiles

_LEAST_COVER = 0.75  # of the pixels that the median band has
_PROBES = ((0.1, 0.3), (0.3, 0.9), (0.5, 0.5), (0.7, 0.1), (0.9, 0.7))  # down and across a region
_PROBE_LENGTH = 16


def well_covered(field: Field) -> np.ndarray:
    """A flag for each channel in use. Only those that lack data in a few probes are read whole."""
    counts = _count(_probe(field))
    typical = _typical(counts)
    read = counts < max(counts[typical], 1)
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
    mask, (height, width) = field.mask, field.shape
    rows = range(height) if mask is None else np.flatnonzero(np.asarray(mask.any(axis=1)))
    runs, inside = [], []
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
    values = field.data[field.band_index]
    present = np.ma.filled(np.isfinite(values) & (values != np.float64(field.marker)), False)
    return (present if field.mask is None else present & field.mask).sum(axis=(1, 2))
