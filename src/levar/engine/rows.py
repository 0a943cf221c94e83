"""The rows of a design matrix that is never built.

A tile is copied, with its halo, into one flat buffer. There every offset is a constant, so the
row of the pixel at position p is `values[p + columns]`. The values are held less a centre, which
keeps sums of raw counts accurate, and are zero where a pixel is not valid.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from levar.engine.field import Field
from levar.engine.jit import kernel
from levar.engine.lanes import LANES
from levar.engine.loading import line_starts, load_planes
from levar.engine.products import padded
from levar.engine.threads import scratch
from levar.engine.tiles import TILE_PIXELS, TILE_VALUES, Tile
from levar.limits import MAX_COLUMNS

# What a position is, as bits.
TOUCHED = 1  # its row has a valid entry
VALID = 2  # it is a valid pixel, in the area asked for
COMPLETE = 4  # every entry of its row is valid
FITTED = TOUCHED | VALID | COMPLETE

_TILE_WORK = 2**32  # multiplications in a tile: a fraction of a second, so cancelling is prompt


@dataclass(frozen=True, eq=False)
class Design:
    """A row holds every channel of `source` at each of `offsets`, channel by channel.

    Attributes
    ----------
    centred
        Take the columns about their means, as RX does.
    left_out
        (n, ndim) coordinates of pixels to keep out of the fit, sorted.
    scale
        A factor on the values, for data whose squares would overflow or vanish.
    """

    source: Field
    offsets: np.ndarray
    centred: bool = False
    left_out: np.ndarray | None = None
    scale: float = 1.0

    def __post_init__(self) -> None:
        if self.width > MAX_COLUMNS:
            raise ValueError(
                f"The model would have {self.width:,} columns (bands times neighbours); "
                f"the limit is {MAX_COLUMNS:,}. Choose fewer bands or a lower order."
            )
        span = np.ptp(np.vstack([self.offsets, 0 * self.offsets[:1]]), axis=0) + 1
        if (span > self.source.shape).any():
            raise ValueError(
                f"The data have shape {self.source.shape}, and the model needs at least "
                f"{tuple(span.tolist())}. Lower the order; it may be 0 along a short axis."
            )

    @property
    def width(self) -> int:
        return len(self.offsets) * self.source.channels

    @cached_property
    def channel_of(self) -> np.ndarray:
        """The channel of each column."""
        return np.repeat(np.arange(self.source.channels), len(self.offsets))

    @cached_property
    def reach(self) -> tuple[int, ...]:
        return tuple(np.abs(self.offsets).max(axis=0).tolist())

    @property
    def tile_pixels(self) -> int:
        by_memory = TILE_VALUES // self.source.channels
        return max(min(TILE_PIXELS, by_memory, _TILE_WORK // self.width**2), 1024)

    def loader(self, rings: int = 0) -> "Loader":
        return Loader(self.offsets, self.reach, rings, self.left_out, self.scale)


@dataclass(frozen=True, eq=False)
class Patch:
    """One tile, flattened. The rows at positions `start` to `stop` may be read."""

    tile: Tile
    shape: tuple[int, ...]  # of the tile with its halo
    core: tuple[slice, ...]
    values: np.ndarray
    valid: np.ndarray
    centre: np.ndarray
    stride: int  # between channels
    steps: np.ndarray  # the flat offsets
    columns: np.ndarray  # the flat offsets, for each channel
    start: int
    stop: int
    kinds: np.ndarray
    left_out: np.ndarray

    def core_of(self, flat: np.ndarray) -> np.ndarray:
        """The tile proper, as a view of a flat array."""
        return flat[: math.prod(self.shape)].reshape(self.shape)[self.core]

    def in_fit(self) -> np.ndarray:
        flags = self.kinds == FITTED
        flags[self.left_out] = False
        return flags

    def coordinates(self, positions: np.ndarray) -> np.ndarray:
        """(n, ndim): where positions lie in the whole image."""
        corner = np.subtract(self.tile.origin, [side.start for side in self.core])
        return np.stack(np.unravel_index(positions, self.shape), axis=1) + corner


@dataclass(frozen=True, eq=False)
class Loader:
    """Makes patches whose rows cover the tile and `rings` reaches around it.

    It holds nothing of the image itself, so it is cheap to send to a cluster.
    """

    offsets: np.ndarray
    reach: tuple[int, ...]
    rings: int
    left_out: np.ndarray | None
    scale: float

    @cached_property
    def halo(self) -> tuple[int, ...]:
        return tuple((self.rings + 1) * reach for reach in self.reach)

    def __call__(self, tile: Tile, centre: np.ndarray | None = None) -> Patch:
        """Load `tile` about `centre`, or about a typical pixel of its own.

        The patch lasts until this thread loads the next.
        """
        source, sides = tile.field, list(zip(tile.shape, self.halo, tile.core, strict=True))
        shape = tuple(length + 2 * halo for length, halo, _ in sides)
        core = tuple(slice(halo, halo + length) for length, halo, _ in sides)
        known = tuple(
            slice(halo - side.start, halo - side.start + length)
            for (_, halo, side), length in zip(sides, source.shape, strict=True)
        )
        size = math.prod(shape)
        stride = padded(size + 2 * LANES)
        values = scratch("patch", source.channels * stride)
        valid = np.zeros(stride, bool)
        valid[:size].reshape(shape)[known] = True if source.mask is None else source.mask
        strides = np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))])
        targets = line_starts(source.shape, strides) + [side.start for side in known] @ strides
        centre = load_planes(source, targets, values.reshape(-1, stride), valid, self.scale, centre)

        steps = self.offsets @ strides
        start = int(self.reach @ strides)
        kinds = np.zeros(stride, np.uint8)
        _classify(valid, _inside(shape, self.reach), steps, start, size - start, kinds)
        columns = (stride * np.arange(source.channels)[:, None] + steps).ravel()
        left_out = self._left_out_of(tile, strides)
        return Patch(
            tile, shape, core, values, valid, centre, stride, steps, columns, start, size - start,
            kinds, left_out,
        )  # fmt: skip

    def _left_out_of(self, tile: Tile, strides: np.ndarray) -> np.ndarray:
        if self.left_out is None:
            return np.empty(0, np.int64)
        lines = [tile.origin[0], tile.origin[0] + tile.shape[0]]
        near = self.left_out[slice(*np.searchsorted(self.left_out[:, 0], lines))] - tile.origin
        return (near[((near >= 0) & (near < tile.shape)).all(axis=1)] + self.halo) @ strides


@lru_cache(maxsize=8)
def _small_inside(shape: tuple[int, ...], margin: tuple[int, ...]) -> np.ndarray:
    flags = np.zeros(shape, bool)
    flags[tuple(slice(m, length - m) for m, length in zip(margin, shape, strict=True))] = True
    return flags.ravel()


def _inside(shape: tuple[int, ...], margin: tuple[int, ...]) -> np.ndarray:
    """Flat flags of the positions at least `margin` from the patch's edge."""
    build = _small_inside if math.prod(shape) <= TILE_VALUES else _small_inside.__wrapped__
    return build(shape, margin)


@kernel
def _classify(
    valid: np.ndarray,
    inside: np.ndarray,
    steps: np.ndarray,
    start: int,
    stop: int,
    kinds: np.ndarray,
) -> None:
    flags = valid.view(np.uint8)
    for first in range(start, stop, 8192):
        out = kinds[first : min(first + 8192, stop)]
        here, wanted = flags[first:], inside.view(np.uint8)[first:]
        for p in range(len(out)):
            out[p] = COMPLETE | VALID * (here[p] & wanted[p])
        for step in steps:
            there = flags[first + step :]
            for p in range(len(out)):
                out[p] = (out[p] | there[p]) & (TOUCHED | VALID | COMPLETE * there[p])


@kernel
def blank(flat: np.ndarray, kinds: np.ndarray, wanted: int) -> None:
    """Put NaN at the positions whose kind lacks any of the bits `wanted`."""
    bits = np.uint8(wanted)
    for p in range(len(kinds)):
        flat[p] = flat[p] if np.uint8(kinds[p] & bits) == bits else np.nan
