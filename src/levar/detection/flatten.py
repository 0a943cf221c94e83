"""Subtracting a smooth background, so that faint, smooth spots stand out."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np

from levar.blocks.field import Field
from levar.blocks.tiles import TILE_PIXELS, Tile, map_tiles
from levar.detection.blur import local_mean, reach_of

_LEAST_SCALE = 0.5
_PIECE = 256  # pixels a side
ROUNDING = 1e-13  # leverage ignores scale, so it would take rounding noise for texture


def flatten(field: Field, scale: float) -> Field:
    """Subtract from each channel the Gaussian-weighted mean of its valid pixels, twice.

    Once leaves a rim where shading meets the edge of the region; the second time, on the
    remainder, takes most of that away.

    Parameters
    ----------
    field
        Channels over (row, col), in memory or lazy. Pixels that are not valid affect nothing.
    scale
        The Gaussian's sigma in pixels. Choose it larger than the spots.

    Returns
    -------
    Field
        float64, with NaN where `field` is not valid; lazy if `field` is.
    """
    check_scale(scale)
    reach = reach_of(scale, field.shape)
    subtract = partial(_subtract_mean, scale, reach)
    for _ in range(2):
        pixels = 4 * TILE_PIXELS // min(field.channels, 8) // (1 + max(reach) // 256)
        field = Field(map_tiles(subtract, field, reach, field.channels, pixels=pixels))
    return field


def check_scale(scale: float) -> None:
    """Below half a pixel, the background is the image itself, and nothing would be left."""
    if not scale >= _LEAST_SCALE:
        raise ValueError(f"flatten must be at least {_LEAST_SCALE} pixels, not {scale!r}.")


def _subtract_mean(scale: float, reach: tuple[int, ...], tile: Tile, out: np.ndarray) -> None:
    """In small pieces: those outside the region are skipped, and those inside need no weights."""
    cuts = (_cuts(side, more) for side, more in zip(tile.core, reach, strict=True))
    for sides in itertools.product(*cuts):
        window, core, place = zip(*sides, strict=True)
        piece = tile.field.window(window)
        remainders = out[(..., *place)]
        for values, remainder in zip(piece.floats(), remainders, strict=True):
            if np.isnan(values[core]).all():
                remainder[:] = np.nan
                continue
            mean = local_mean(values, scale, reach, core)
            np.subtract(values[core], mean, out=remainder)
            remainder[abs(remainder) < ROUNDING * abs(mean)] = 0


def _cuts(side: slice, reach: int) -> Iterator[tuple[slice, slice, slice]]:
    """Along one axis: each piece with its halo, and the piece within that and within `side`."""
    length = max(_PIECE, 4 * reach)
    for start in range(side.start, side.stop, length):
        stop = min(start + length, side.stop)
        first = max(start - reach, 0)
        yield (
            slice(first, stop + reach),
            slice(start - first, stop - first),
            slice(start - side.start, stop - side.start),
        )
