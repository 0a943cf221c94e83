"""Coarser copies of a large score or mask, in which a single high pixel stays visible."""

import numpy as np

from levar.base.arrays import Array, is_dask
from levar.blocks.chunks import keep

TOP_SIDE = 1024


def pyramid(score: Array) -> list[Array]:
    """`score` itself, then levels of half the rows and columns each, down to 1024 a side.

    Each pixel is the maximum of the valid pixels under it, so thresholding a level shows every
    object of the full score. The levels of a Dask score are computed here, once, and kept where
    they are cheap to read, since any view of the top level would otherwise read the whole score.
    """
    levels = [score]
    while max(levels[-1].shape[-2:]) > TOP_SIDE:
        level = levels[-1]
        if is_dask(level):
            levels.append(keep(_halve_lazily(level)))
        else:
            levels.append(_halve(np.asarray(level)))
    return levels


def _halve_lazily(level: Array) -> Array:
    even = [max(size + size % 2, TOP_SIDE) for size in level.chunksize[-2:]]
    level = level.rechunk({level.ndim - 2: even[0], level.ndim - 1: even[1]})
    halves = [tuple((size + 1) // 2 for size in sizes) for sizes in level.chunks[-2:]]
    return level.map_blocks(_halve, chunks=(*level.chunks[:-2], *halves), dtype=level.dtype)


def _halve(image: np.ndarray) -> np.ndarray:
    height, width = image.shape[-2:]
    rows = image[..., ::2, :].copy()
    np.fmax(rows[..., : height // 2, :], image[..., 1::2, :], out=rows[..., : height // 2, :])
    half = rows[..., ::2].copy()
    np.fmax(half[..., : width // 2], rows[..., 1::2], out=half[..., : width // 2])
    return half
