"""The rows of a design matrix that is never built.

A tile is copied, with its halo, into one flat buffer, so the row of the pixel at position p is
`values[p + columns]`. The values are held less a centre, which keeps sums of raw counts accurate,
and are zero where a pixel is not valid.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from levar.base.limits import MAX_COLUMNS
from levar.blocks.field import Field
from levar.blocks.jit import kernel
from levar.blocks.threads import scratch
from levar.blocks.tiles import TILE_PIXELS, TILE_VALUES, Tile
from levar.engine.layout import FITTED, Layout, Offsets, Validity, layout_of
from levar.engine.loading import as_line, line_starts, load_planes

_TILE_WORK = 2**32  # multiplications in a tile: a fraction of a second, so cancelling is prompt
_NONE = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Design:
    """A row holds every channel of `source` at each of `offsets`, channel by channel.

    Attributes
    ----------
    centred
        Take the columns about their means, as RX does.
    left_out
        (n, ndim) coordinates of pixels to keep out of the fit, sorted along the first axis.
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
        span = tuple(max(0, *axis) - min(0, *axis) + 1 for axis in self.offsets.T.tolist())
        if any(needed > side for needed, side in zip(span, self.source.shape, strict=True)):
            raise ValueError(
                f"The data have shape {self.source.shape}, and the model needs at least "
                f"{span}. Lower the order; it may be 0 along a short axis."
            )

    @property
    def width(self) -> int:
        return len(self.offsets) * self.source.channels

    @property
    def channel_of(self) -> np.ndarray:
        """The channel of each column."""
        return np.arange(self.width) // len(self.offsets)

    @cached_property
    def reach(self) -> tuple[int, ...]:
        return tuple(max(map(abs, axis)) for axis in self.offsets.T.tolist())

    @property
    def tile_pixels(self) -> int:
        usual = TILE_PIXELS if self.width > 16 else 3 * TILE_PIXELS  # light work, larger tiles
        by_memory = TILE_VALUES // self.source.channels
        return max(min(usual, by_memory, _TILE_WORK // self.width**2), 1024)

    def loader(self, rings: int = 0) -> "Loader":
        """It makes patches whose rows cover the tile and `rings` reaches around it."""
        halo = tuple((rings + 1) * reach for reach in self.reach)
        return Loader(tuple(map(tuple, self.offsets.tolist())), halo, self.left_out, self.scale)


@dataclass(eq=False, slots=True)
class Patch:
    """One tile, flattened. It lasts until this thread loads the next."""

    tile: Tile
    layout: Layout
    validity: Validity
    values: np.ndarray
    centre: np.ndarray
    left_out: np.ndarray

    @property
    def run(self) -> tuple[np.ndarray, np.ndarray, int, int]:
        """Every row that may be read, as the kernels take them."""
        return self.values, self.layout.columns, self.layout.start, self.layout.stop

    def in_fit(self) -> np.ndarray:
        flags = self.validity.kinds == FITTED
        flags[self.left_out] = False
        return flags

    def coordinates(self, positions: np.ndarray) -> np.ndarray:
        """(n, ndim): where positions lie in the whole image."""
        corner = np.subtract(self.tile.origin, [side.start for side in self.layout.core])
        return np.stack(np.unravel_index(positions, self.layout.shape), axis=1) + corner

    def lines_to(self, out: np.ndarray) -> tuple[tuple[np.ndarray, np.ndarray, int], np.ndarray]:
        """The tile's lines as (sources, targets, length), and `out` flat, where the targets lie."""
        flat, strides = as_line(out)
        return (self.layout.core_lines, line_starts(out.shape, strides), out.shape[-1]), flat

    def write(self, planes: np.ndarray, wanted: int, out: np.ndarray) -> None:
        """Copy the tile's part of each flat plane to out[k]; NaN where a kind lacks `wanted`."""
        (sources, targets, length), flat = self.lines_to(out)
        by_plane = targets.reshape(len(planes), -1)
        _write(planes, self.validity.kinds, wanted, sources, by_plane, length, flat)


@dataclass(eq=False, slots=True)
class Loader:
    """Makes patches. It holds nothing of the image itself, so it is cheap to send to a cluster."""

    offsets: Offsets
    halo: tuple[int, ...]
    left_out: np.ndarray | None
    scale: float

    def __call__(self, tile: Tile, centre: np.ndarray | None = None) -> Patch:
        """Load `tile` about `centre`, or about a typical pixel of its own."""
        source = tile.field
        layout = layout_of(tile, self.offsets, self.halo)
        values = scratch("patch", source.channels * layout.stride)
        load = partial(load_planes, source, layout.known_lines, values.reshape(-1, layout.stride))
        left_out = self._left_out_of(tile, layout)
        if source.mask is None or source.mask.all():  # most tiles miss no pixel, and share flags
            used = load(layout.whole.valid, self.scale, centre, trial=True)
            if used is not None:
                return Patch(tile, layout, layout.whole, values, used, left_out)
        valid = layout.flags(layout.known, source.mask)
        used = load(valid, self.scale, centre)
        assert used is not None
        return Patch(tile, layout, Validity(valid, layout), values, used, left_out)

    def _left_out_of(self, tile: Tile, layout: Layout) -> np.ndarray:
        if self.left_out is None:
            return _NONE
        lines = [tile.origin[0], tile.origin[0] + tile.shape[0]]
        near = self.left_out[slice(*np.searchsorted(self.left_out[:, 0], lines))] - tile.origin
        return (near[((near >= 0) & (near < tile.shape)).all(axis=1)] + self.halo) @ layout.strides


@kernel
def _write(
    planes: np.ndarray,
    kinds: np.ndarray,
    wanted: int,
    sources: np.ndarray,
    targets: np.ndarray,
    length: int,
    out: np.ndarray,
) -> None:
    bits = np.uint8(wanted)
    for k in range(len(planes)):
        for line in range(len(sources)):
            source = np.uintp(sources[line])
            target = np.uintp(targets[k, line])
            for i in range(np.uintp(length)):
                value = planes[k, source + i]
                out[target + i] = value if np.uint8(kinds[source + i] & bits) == bits else np.nan
