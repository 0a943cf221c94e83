"""Which channels of a field hold any data."""

from dataclasses import replace

import numpy as np

from levar.arrays import is_dask
from levar.engine.field import Field
from levar.engine.tiles import Tile, reduce_tiles

_PROBE = 8  # the side of the patch that is looked at first


def has_data(field: Field) -> np.ndarray:
    """A flag for each channel in use. Only those that look empty at the centre are read whole."""
    centre = [slice(side // 2, side // 2 + _PROBE) for side in field.shape]
    probe = field.data[(field.band_index, *centre)]
    probe = probe.compute() if is_dask(probe) else np.asanyarray(probe)
    present = _any_value(Tile.whole(Field(probe, nodata=field.nodata)))
    if not present.all():
        bands = np.arange(field.channels) if field.bands is None else field.bands
        suspects = replace(field, mask=None, bands=bands[~present])
        present[~present] = np.any(reduce_tiles(_any_value, suspects), axis=0)
    return present


def _any_value(tile: Tile) -> np.ndarray:
    values = tile.field.data[tile.field.band_index]
    present = np.isfinite(values) & (values != np.float64(tile.field.marker))
    return np.asarray(np.ma.filled(present, False).any(axis=(1, 2)))
