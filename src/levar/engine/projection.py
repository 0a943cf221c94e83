"""Linear functions of each pixel's spectrum, as float32 planes.

It is about twice as fast as `channels.project`: a short run of pixels is loaded,
multiplied and written while it stays in the fastest cache.
"""

import math

import numpy as np

from levar.base.arrays import Array
from levar.blocks.field import Field
from levar.blocks.jit import kernel
from levar.blocks.tiles import Tile, map_tiles
from levar.engine.lanes import LANES, larger, load, multiply_add, prefetch, repeat, smaller, store
from levar.engine.loading import as_line, copy_runs, flattened
from levar.engine.products import Weights, apply_fours

_RUN = 96  # pixels: whole lanes, and an odd number of pairs of cache lines
_FARTHEST = 1e9  # what one band can add to a function, so that squares fit in float32


class Projection:
    """`matrix @ (spectrum - centre, 1)`, or with a `first` matrix, `matrix @ (what that gives, 1)`.

    The functions must be whitened, or at least of a size near 1, since far larger values are cut
    short. A pixel that is not valid gives NaN.
    """

    def __init__(
        self, centre: np.ndarray, matrix: np.ndarray, first: np.ndarray | None = None
    ) -> None:
        self.count = len(matrix)
        self._centre = centre
        stages = [np.array(each) for each in (first, matrix) if each is not None]
        # The data may have any unit, so each band is scaled to its largest weight.
        self._units = np.abs(stages[0][:, :-1]).max(axis=0)
        stages[0][:, :-1] /= np.where(self._units > 0, self._units, 1)
        self._first_count = 0 if first is None else len(first)
        self._stages = [Weights(each, np.float32).in_fours for each in stages]

    def of(self, field: Field) -> Array:
        """(function, row, col); lazy if the field is."""
        return map_tiles(self._write_tile, field, 0, self.count, np.float32)

    def write(self, field: Field, out: np.ndarray) -> None:
        """Fill the (function, row, col) `out` from a tile's field."""
        mask = np.broadcast_to(True if field.mask is None else field.mask, field.shape)
        _, down, across = map(abs, field.data.strides)
        if len(mask) > 1 and down < across:  # read in the order of memory
            field = Field(field.data.swapaxes(1, 2), None, field.nodata, field.bands)
            mask = mask.T
            out = out.swapaxes(1, 2)
        _project(
            *flattened(field),
            field.marker,
            np.array(mask, order="C"),
            self._centre,
            self._units,
            self._first_count,
            self._stages[0],
            self._stages[-1],
            self.count,
            *as_line(out),
        )

    def _write_tile(self, tile: Tile, out: np.ndarray) -> None:
        self.write(tile.field, out)


@kernel
def _project(
    values: np.ndarray,
    channels: np.ndarray,
    strides: tuple[int, int],
    marker: float,
    mask: np.ndarray,
    centre: np.ndarray,
    units: np.ndarray,
    first_count: int,
    first: tuple[np.ndarray, np.ndarray, np.ndarray],
    last: tuple[np.ndarray, np.ndarray, np.ndarray],
    count: int,
    out: np.ndarray,
    out_strides: tuple[int, int, int],
) -> None:
    height, width = mask.shape
    step = strides[1]
    zero = repeat(0.0)
    stored = np.zeros((len(channels), _RUN))
    bands = np.zeros((len(channels), _RUN), np.float32)
    between = np.empty((4 * len(first[0]), _RUN), np.float32)
    results = np.empty((4 * len(last[0]), _RUN), np.float32)
    flaws = np.empty(_RUN, np.float32)  # 0, or NaN for a pixel that is not valid
    starts = _RUN * np.arange(max(len(channels), len(between)))
    of_bands = starts[: len(channels)]
    of_between = starts[len(between) - first_count : len(between)]
    for row in range(height):
        for left in range(0, width, _RUN):
            size = min(_RUN, width - left)
            here = row * strides[0] + left * step
            if step == 1:
                for k in range(len(channels)):
                    source = channels[k] + here
                    for i in range(size):
                        stored[np.uintp(k), i] = values[np.uintp(source + i)]
            else:
                copy_runs(values, channels, here, step, stored, of_bands, 0, size)
            ahead = here + _RUN * step if left + _RUN < width else (row + 1) * strides[0]
            for i in range(0, size, LANES):
                flaw = zero
                for k in range(len(channels)):
                    at = k * _RUN + i
                    prefetch(values, ahead + (channels[k] + i if step == 1 else at))
                    value = load(stored, at)
                    flaw = multiply_add(zero, value, flaw)
                    if not math.isnan(marker):
                        flaw = flaw + zero / (value - repeat(marker))
                    scaled = (value - repeat(centre[k])) * repeat(units[k])
                    store(bands, at, larger(smaller(scaled, repeat(_FARTHEST)), repeat(-_FARTHEST)))
                store(flaws, i, flaw)
            for i in range(size):
                flaws[i] = flaws[i] if mask[row, np.uintp(left + i)] else np.nan
            if first_count:
                apply_fours(bands.ravel(), of_bands, 0, size, *first, between)
                apply_fours(between.ravel(), of_between, 0, size, *last, results)
            else:
                apply_fours(bands.ravel(), of_bands, 0, size, *last, results)
            for k in range(count):
                result = len(results) - count + k
                target = k * out_strides[0] + row * out_strides[1] + left * out_strides[2]
                if out_strides[2] == 1:
                    for i in range(size):
                        out[np.uintp(target + i)] = results[np.uintp(result), i] + flaws[i]
                else:
                    for i in range(size):
                        out[target + i * out_strides[2]] = results[result, i] + flaws[i]
