"""Work across the channels of each pixel: their mean, and linear functions of them."""

import math
from functools import partial

import numpy as np

from levar.base.arrays import Array, is_dask
from levar.blocks.chunks import as_dask
from levar.blocks.field import Field
from levar.blocks.jit import summing_kernel
from levar.blocks.tiles import TILE_PIXELS, Tile, map_tiles
from levar.engine.layout import FITTED
from levar.engine.loading import flattened
from levar.engine.products import Weights
from levar.engine.rows import Design, Loader


def spectra_of(field: Field) -> Design:
    """The design whose rows are the pixels' own spectra, about their mean."""
    return Design(field, np.zeros((1, len(field.shape)), np.int64), centred=True)


def project(
    design: Design, centre: np.ndarray, matrix: np.ndarray, dtype: type = np.float64
) -> Array:
    """(functions, *grid): `matrix @ (row - centre, 1)` where the row is complete, else NaN.

    `centre` has one value a channel.
    """
    loader = design.loader()
    one = partial(_project_tile, loader, centre, Weights(matrix))
    return map_tiles(one, design.source, loader.halo, len(matrix), dtype, pixels=design.tile_pixels)


def _project_tile(
    loader: Loader, centre: np.ndarray, weights: Weights, tile: Tile, out: np.ndarray
) -> None:
    patch = loader(tile, centre)
    patch.write(weights.apply(*patch.run, patch.layout.stride), FITTED, out)


def channel_mean(field: Field) -> Array:
    """(row, col): the mean of the channels in float64, with NaN where a pixel is not valid."""
    if is_dask(field.data) and field.data.numblocks[0] > 1:
        return _mean_by_band_chunks(field)
    if not field.lazy and abs(field.data.strides[1]) < abs(field.data.strides[2]):
        # Column-major, as MATLAB stores it: read along the columns.
        mask = None if field.mask is None else field.mask.T
        turned = Field(field.data.swapaxes(1, 2), mask, field.nodata, field.bands)
        return map_tiles(_mean_tile, turned, pixels=TILE_PIXELS).T
    return map_tiles(_mean_tile, field, pixels=TILE_PIXELS)


def _mean_by_band_chunks(field: Field) -> Array:
    """Sum chunk after chunk, so that whole bands need not be in memory together."""
    import dask.array as da

    data = as_dask(field)
    parts = [Field(data.blocks[k], None, field.nodata) for k in range(data.numblocks[0])]
    means = [channel_mean(part) * part.channels for part in parts]
    return channel_mean(Field.of(da.stack(means).sum(axis=0) / field.channels, field.mask))


def _mean_tile(tile: Tile, out: np.ndarray) -> None:
    field = tile.field
    values, channels, strides = flattened(field)
    mean = out if out.flags.c_contiguous else np.empty(out.shape)
    if strides[1] == 1:
        _mean_of_planes(values, channels, strides[0], field.marker, mean)
    else:
        # Bands that lie side by side in memory are summed as one run.
        pieces = np.split(channels, np.flatnonzero(np.diff(channels) != 1) + 1)
        runs = np.array([(piece[0], piece[-1] + 1) for piece in pieces])
        _mean_of_spectra(values, runs, *strides, field.marker, mean)
    if field.mask is not None:
        np.copyto(mean, np.nan, where=~field.mask)
    if mean is not out:
        out[...] = mean


@summing_kernel
def _mean_of_planes(
    flat: np.ndarray, planes: np.ndarray, row_stride: int, marker: float, out: np.ndarray
) -> None:
    for row in range(len(out)):
        line = out[row]
        for i in range(len(line)):
            line[i] = 0.0
        for plane in planes:
            source = flat[plane + row * row_stride :]
            for i in range(len(line)):
                value = np.float64(source[i])
                line[i] += math.nan if value == marker else value
        for i in range(len(line)):
            line[i] = line[i] / len(planes) if abs(line[i]) < math.inf else math.nan


@summing_kernel
def _mean_of_spectra(
    flat: np.ndarray,
    runs: np.ndarray,
    row_stride: int,
    pixel_stride: int,
    marker: float,
    out: np.ndarray,
) -> None:
    count = 0
    for run in range(len(runs)):
        count += runs[run, 1] - runs[run, 0]
    for row in range(out.shape[0]):
        for i in range(out.shape[1]):
            first = row * row_stride + i * pixel_stride
            total = 0.0
            for run in range(len(runs)):
                for at in range(np.uintp(first + runs[run, 0]), np.uintp(first + runs[run, 1])):
                    value = np.float64(flat[at])
                    total += math.nan if value == marker else value
            out[row, i] = total / count if abs(total) < math.inf else math.nan
