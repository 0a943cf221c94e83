"""A tile and its halo as one flat buffer, where every offset is a constant.

Most tiles of an image have the same shape and no missing pixel, so what follows from the shape
alone is worked out once.
"""

import math
from functools import cached_property, lru_cache

import numpy as np

from levar.blocks.jit import kernel
from levar.blocks.tiles import TILE_VALUES, Tile
from levar.engine.lanes import LANES
from levar.engine.loading import line_starts
from levar.engine.products import padded

# What a position is, as bits.
TOUCHED = 1  # its row has a valid entry
VALID = 2  # it is a valid pixel, in the area asked for
COMPLETE = 4  # every entry of its row is valid
FITTED = TOUCHED | VALID | COMPLETE

Offsets = tuple[tuple[int, ...], ...]
Side = tuple[int, int, int]  # along one axis: the image's pixels before the tile, in it, after it


class Layout:
    """Rows at the positions `start` to `stop` may be read: the tile, and its halo less a reach."""

    def __init__(
        self, offsets: Offsets, halo: tuple[int, ...], sides: tuple[Side, ...], channels: int
    ) -> None:
        axes = list(zip(sides, halo, strict=True))
        self.shape = tuple(length + 2 * h for (_, length, _), h in axes)
        self.core = tuple(slice(h, h + length) for (_, length, _), h in axes)
        self.known = tuple(slice(h - before, h + n + after) for (before, n, after), h in axes)
        self.size = math.prod(self.shape)
        self.stride = padded(self.size + 4 * LANES)  # between channels
        self.strides = np.array([math.prod(self.shape[k + 1 :]) for k in range(len(halo))])
        self.reach = np.abs(offsets).max(axis=0)
        self.steps = offsets @ self.strides
        self.columns = (self.stride * np.arange(channels)[:, None] + self.steps).ravel()
        self.start = int(self.reach @ self.strides)
        self.stop = self.size - self.start
        self.known_lines = self._lines(self.known)
        self.core_lines = self._lines(self.core)

    def view(self, flat: np.ndarray, area: tuple[slice, ...]) -> np.ndarray:
        return flat[: self.size].reshape(self.shape)[area]

    def flags(self, area: tuple[slice, ...], values: np.ndarray | None = None) -> np.ndarray:
        """Flat flags: `values`, or else True, in `area`, and False outside it."""
        flat = np.zeros(self.stride, bool)
        self.view(flat, area)[...] = True if values is None else values
        return flat

    @cached_property
    def whole(self) -> "Validity":
        """The validity of a tile that misses no pixel."""
        return Validity(self.flags(self.known), self)

    def _lines(self, area: tuple[slice, ...]) -> np.ndarray:
        shape = tuple(side.stop - side.start for side in area)
        corner = [side.start for side in area] @ self.strides
        return line_starts(shape, tuple(self.strides.tolist())) + corner


_remembered_layout = lru_cache(maxsize=32)(Layout)


def layout_of(tile: Tile, offsets: Offsets, halo: tuple[int, ...]) -> Layout:
    field = tile.field
    sides = tuple(
        (side.start, side.stop - side.start, length - side.stop)
        for side, length in zip(tile.core, field.shape, strict=True)
    )
    build = _remembered_layout if field.pixels <= TILE_VALUES else Layout
    return build(offsets, halo, sides, field.channels)


class Validity:
    """Which pixels of a layout are valid, and what that makes of each position's row."""

    def __init__(self, valid: np.ndarray, layout: Layout) -> None:
        self.valid = valid
        self._steps = layout.steps
        self.kinds = np.zeros(layout.stride, np.uint8)
        inside = tuple(slice(r, n - r) for r, n in zip(layout.reach, layout.shape, strict=True))
        layout.view(self.kinds, inside)[...] = layout.view(valid, inside)
        _classify(valid.view(np.uint8), layout.steps, layout.start, layout.stop, self.kinds)

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.kinds == FITTED))

    @cached_property
    def stray(self) -> np.ndarray:
        """The positions that are not fitted, but whose rows are not all zero."""
        return np.flatnonzero((self.kinds & TOUCHED).view(bool) & (self.kinds != FITTED))

    @cached_property
    def incomplete(self) -> np.ndarray:
        """The valid positions whose rows lack an entry; those that lack the same are together."""
        positions = np.flatnonzero(self.kinds & (VALID | COMPLETE) == VALID)
        keys = np.zeros(len(positions), np.uint64)
        _pattern_keys(self.valid, self._steps, positions, keys)
        return positions[np.argsort(keys)]


@kernel
def _classify(
    valid: np.ndarray, steps: np.ndarray, start: int, stop: int, kinds: np.ndarray
) -> None:
    """On entry, `kinds` is 1 at the valid pixels of the area asked for."""
    for first in range(start, stop, 8192):
        out = kinds[first : min(first + 8192, stop)]
        for p in range(len(out)):
            out[p] = COMPLETE | VALID * out[p]
        for step in steps:
            there = valid[first + step :]
            for p in range(len(out)):
                out[p] = (out[p] | there[p]) & (TOUCHED | VALID | COMPLETE * there[p])


@kernel
def _pattern_keys(
    valid: np.ndarray, steps: np.ndarray, positions: np.ndarray, keys: np.ndarray
) -> None:
    for i in range(len(positions)):
        for step in steps:
            keys[i] = keys[i] * np.uint64(1099511628211) + np.uint64(valid[positions[i] + step])
