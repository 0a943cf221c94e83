"""An alignment of two images, and the resampling of one onto the other's pixels."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from levar.base.arrays import Array, is_dask
from levar.blocks.chunks import as_dask
from levar.blocks.field import Field
from levar.blocks.jit import kernel
from levar.blocks.threads import run_all
from levar.blocks.tiles import Tile, map_tiles

# Takes places as (2, ...) rows and columns, counted from the image's corner, and gives others.
Mapping = Callable[[np.ndarray], np.ndarray]

_NODES_A_SIDE = 64  # enough for a change of perspective or of map projection
_CUBIC_REACH = 2  # pixels
_STRIP_VALUES = 2**17  # that one thread resamples at a time
_SAME_PLACE = 1e-6  # pixels: this near to a pixel's centre, its value is taken as it is


@dataclass(frozen=True, eq=False)
class Alignment:
    """For each pixel of a fixed image, of the given `shape`, its place in a moving image.

    `nodes` is (2, rows, columns): the places of a grid of points that lie `spacing` pixels apart,
    starting at the fixed image's corner. Places between them are interpolated. In `nodes`, as on
    a map, (0, 0) is the corner of the first pixel and not its centre.
    """

    shape: tuple[int, ...]
    nodes: np.ndarray
    spacing: float

    @classmethod
    def of(
        cls, mapping: Mapping, shape: tuple[int, ...], spacing: float | None = None
    ) -> "Alignment":
        """The alignment that follows `mapping`, from the fixed image to the moving one."""
        spacing = spacing or math.ceil(max(shape) / _NODES_A_SIDE)
        counts = [math.ceil(side / spacing) + 1 for side in shape]
        return cls(shape, mapping(spacing * np.indices(counts, float)), spacing)

    @classmethod
    def affine(cls, matrix: np.ndarray, offset: np.ndarray, shape: tuple[int, ...]) -> "Alignment":
        """The alignment that takes a place to `matrix @ place + offset`."""
        shift = np.reshape(offset, (2, 1, 1))
        return cls.of(lambda places: np.tensordot(matrix, places, 1) + shift, shape, max(shape))

    @property
    def scale(self) -> float:
        """How many pixels of the moving image span one of the fixed image."""
        down = np.diff(self.nodes, axis=1)[:, :, :-1]
        across = np.diff(self.nodes, axis=2)[:, :-1]
        areas = np.abs(down[0] * across[1] - down[1] * across[0])
        return math.sqrt(np.median(areas)) / self.spacing

    def source(self, rows: ArrayLike, cols: ArrayLike) -> np.ndarray:
        """(2, ...): the rows and columns in the moving image of these pixels of the fixed one."""
        return self.mapping(np.array(np.broadcast_arrays(rows, cols), float) + 0.5) - 0.5

    def mapping(self, places: np.ndarray) -> np.ndarray:
        """As `source`, for (2, ...) places that are counted from the corner."""
        flat = places.reshape(2, -1) / self.spacing
        out = np.empty(flat.shape)
        _between_nodes(self.nodes, flat, out)
        return out.reshape(places.shape)

    def reduced(self, fixed_step: int, moving_step: int) -> "Alignment":
        """The same alignment, for images that are `reduced` by these steps."""
        shape = tuple(math.ceil(side / fixed_step) for side in self.shape)
        return Alignment(shape, self.nodes / moving_step, self.spacing / fixed_step)

    def warp(self, moving: Field, needed: np.ndarray | None = None) -> Array:
        """(channel, row, col) float32: `moving` on the fixed image's pixels; lazy if it is.

        It is NaN where `moving` has no valid pixel. Interpolation is cubic, and a much finer
        image is averaged down first. Pixels that are not `needed` may be left NaN too.
        """
        step = max(round(self.scale), 1)
        if step > 1:
            return self.reduced(1, step)._interpolated(Field(reduced(moving, step)), needed)
        return self._interpolated(moving, needed)

    def warp_labels(self, labels: np.ndarray) -> np.ndarray:
        """A mask or a map of labels of the moving image, on the fixed one. It is 0 beyond."""
        warped = np.zeros(self.shape, labels.dtype)
        columns = np.arange(self.shape[1])
        for strip in _strips(self.shape, 1):
            places = self.source(np.arange(strip.start, strip.stop)[:, None], columns)
            row, col = np.rint(places).astype(np.intp)
            inside = (row >= 0) & (row < labels.shape[0]) & (col >= 0) & (col < labels.shape[1])
            warped[strip][inside] = labels[row[inside], col[inside]]
        return warped

    def _interpolated(self, moving: Field, needed: np.ndarray | None) -> Array:
        if not moving.lazy:
            window = tuple(slice(0, side) for side in self.shape)
            return self._window(window, floats(moving), needed=needed)
        import dask.array as da
        from dask import delayed
        from dask.array.core import normalize_chunks, slices_from_chunks

        values = floats(moving)
        whole = (moving.channels, *self.shape)
        chunks = normalize_chunks((-1, "auto", "auto"), whole, "32MiB", np.float32)
        resample = delayed(Alignment._window, pure=False)
        this = delayed(self, traverse=False)
        blocks = []
        for _, *window in slices_from_chunks(chunks):
            box = self._box_under(window, moving.shape)
            corner = (box[0].start, box[1].start)
            block = resample(this, tuple(window), values[:, *box], corner)
            shape = (moving.channels, *(side.stop - side.start for side in window))
            blocks.append(da.from_delayed(block, shape, np.float32))
        across = len(chunks[2])
        return da.block([blocks[first : first + across] for first in range(0, len(blocks), across)])

    def _box_under(self, window: list[slice], shape: tuple[int, ...]) -> list[slice]:
        """The part of the moving image, of this `shape`, that a window of the fixed one needs."""
        near = [
            slice(int(side.start / self.spacing), math.ceil(side.stop / self.spacing) + 1)
            for side in window
        ]
        box = []
        for places, length in zip(self.nodes[:, *near], shape, strict=True):
            start = int(np.clip(places.min() - _CUBIC_REACH - 1, 0, length - 1))
            stop = int(np.clip(places.max() + _CUBIC_REACH + 1, start + 1, length))
            box.append(slice(start, stop))
        return box

    def _window(
        self,
        window: tuple[slice, ...],
        values: np.ndarray,
        corner: tuple[int, int] = (0, 0),
        needed: np.ndarray | None = None,
    ) -> np.ndarray:
        """A window of the fixed image, from `values` that start at `corner` of the moving one."""
        shifted = replace(self, nodes=self.nodes - np.reshape(corner, (2, 1, 1)))
        rows, columns = (np.arange(side.start, side.stop) for side in window)
        out = np.empty((len(values), len(rows), len(columns)), np.float32)

        def resample(strip: slice) -> None:
            places = shifted.source(rows[strip, None], columns)
            if needed is not None:
                places[0][~needed[strip]] = np.nan
            _cubic(values, places, out, strip.start)

        run_all(resample, _strips(out.shape[1:], len(values)))
        return out


def floats(field: Field) -> Array:
    """(channel, row, col) float32, with NaN where a pixel is not valid; lazy if the field is."""
    plain = field.mask is None and field.nodata is None and field.data.dtype == np.float32
    if plain and field.bands is None and type(field.data) is np.ndarray:
        return field.data
    return map_tiles(_copy_tile, field, channels=field.channels, dtype=np.float32)


def reduced(field: Field, step: int) -> Array:
    """As `floats`, with the mean of each square of `step` pixels as one pixel."""
    values = floats(field)
    if step == 1:
        return values
    if not is_dask(values):
        return _means(values, step)
    sides = [math.ceil(side / step) * step for side in values.chunksize[1:]]
    values = as_dask(Field(values)).rechunk((-1, *sides))
    chunks = [tuple(math.ceil(side / step) for side in each) for each in values.chunks[1:]]
    means = partial(_means, step=step)
    return values.map_blocks(means, chunks=(values.chunks[0], *chunks), dtype=np.float32)


def _copy_tile(tile: Tile, out: np.ndarray) -> None:
    field = tile.field
    if field.nodata is None and field.data.dtype.kind in "iu":  # no value can be missing
        out[...] = field.data[field.band_index]
        if field.mask is not None:
            np.copyto(out, np.nan, where=~field.mask)
    else:
        out[...] = field.floats()


def _strips(shape: tuple[int, ...], channels: int) -> list[slice]:
    rows = max(_STRIP_VALUES // (shape[1] * channels), 1)
    return [slice(top, min(top + rows, shape[0])) for top in range(0, shape[0], rows)]


def _means(values: np.ndarray, step: int) -> np.ndarray:
    shape = (len(values), *(math.ceil(side / step) for side in values.shape[1:]))
    out = np.empty(shape, np.float32)
    _square_means(values, step, out)
    return out


@kernel
def _square_means(values: np.ndarray, step: int, out: np.ndarray) -> None:
    """A square counts if most of its pixels are known."""
    channels, height, width = values.shape
    for channel in range(channels):
        for i in range(out.shape[1]):
            for j in range(out.shape[2]):
                total = 0.0
                known = 0
                unknown = 0
                for row in range(i * step, min((i + 1) * step, height)):
                    for col in range(j * step, min((j + 1) * step, width)):
                        if np.isnan(values[channel, row, col]):
                            unknown += 1
                        else:
                            total += values[channel, row, col]
                            known += 1
                out[channel, i, j] = total / known if known > unknown else np.nan


@kernel
def _between_nodes(nodes: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    """Bilinear interpolation, which carries on in a straight line past the outer nodes."""
    for n in range(places.shape[1]):
        i = min(max(int(places[0, n]), 0), nodes.shape[1] - 2)
        j = min(max(int(places[1, n]), 0), nodes.shape[2] - 2)
        down = places[0, n] - i
        right = places[1, n] - j
        for axis in range(2):
            upper = nodes[axis, i, j] * (1 - right) + nodes[axis, i, j + 1] * right
            lower = nodes[axis, i + 1, j] * (1 - right) + nodes[axis, i + 1, j + 1] * right
            out[axis, n] = upper + down * (lower - upper)


@kernel
def _cubic_weights(share: float) -> tuple[float, float, float, float]:
    """Keys's cubic convolution (IEEE Trans. ASSP 29, 1981), `share` past the second of 4 pixels."""
    rest = 1 - share
    return (
        -0.5 * share * rest * rest,
        1 + share * share * (1.5 * share - 2.5),
        1 + rest * rest * (1.5 * rest - 2.5),
        -0.5 * rest * share * share,
    )


@kernel
def _cubic(values: np.ndarray, places: np.ndarray, out: np.ndarray, top: int) -> None:
    """Fill the rows of `out` from `top` on. Beside a gap, the nearest pixel stands in."""
    channels, height, width = values.shape
    for i in range(places.shape[1]):
        for j in range(places.shape[2]):
            row = places[0, i, j]
            col = places[1, i, j]
            if not (-0.5 <= row < height - 0.5 and -0.5 <= col < width - 0.5):
                for channel in range(channels):
                    out[channel, top + i, j] = np.nan
                continue
            above = math.floor(row + _SAME_PLACE)
            before = math.floor(col + _SAME_PLACE)
            down = _cubic_weights(row - above)
            across = _cubic_weights(col - before)
            first = np.uintp(max(before - 1, 0))
            second = np.uintp(max(before, 0))
            third = np.uintp(min(before + 1, width - 1))
            fourth = np.uintp(min(before + 2, width - 1))
            for channel in range(channels):
                total = 0.0
                for k in range(4):
                    at = np.uintp(min(max(above + k - 1, 0), height - 1))
                    total += down[k] * (
                        across[0] * values[channel, at, first]
                        + across[1] * values[channel, at, second]
                        + across[2] * values[channel, at, third]
                        + across[3] * values[channel, at, fourth]
                    )
                if np.isnan(total):
                    total = values[channel, int(row + 0.5), int(col + 0.5)]
                out[channel, top + i, j] = total
