"""Coarser copies of a large image, score or mask, to show it zoomed out."""

import math
from typing import Any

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


def thinned(image: Array, axes: tuple[int, int] = (-2, -1)) -> list[Array]:
    """The same levels for an image: every second row and column, read only when indexed."""
    levels = [image]
    while max(levels[-1].shape[axis] for axis in axes) > TOP_SIDE:
        levels.append(_Thinned(image, 2 ** len(levels), axes))
    return levels


class _Thinned:
    def __init__(self, data: Array, step: int, axes: tuple[int, int]) -> None:
        self._data = data
        self.dtype = data.dtype
        self.ndim = len(data.shape)
        self._kept = [range(side) for side in data.shape]
        for axis in axes:
            self._kept[axis] = self._kept[axis][::step]
        self.shape = tuple(map(len, self._kept))
        self.size = math.prod(self.shape)

    def __getitem__(self, key: Any) -> np.ndarray:
        parts = [*(key if isinstance(key, tuple) else [key]), *[slice(None)] * self.ndim]
        places = [kept[part] for kept, part in zip(self._kept, parts, strict=False)]
        key = tuple(slice(at.start, at.stop, at.step) if type(at) is range else at for at in places)
        return np.asarray(self._data[key])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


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
