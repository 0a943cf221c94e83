"""A fixed sample of a scene's rows, from which its flaws and its spectral model are learnt."""

from dataclasses import dataclass, replace

import numpy as np

from levar.base.arrays import Array, both, is_dask
from levar.blocks.chunks import as_dask, compute
from levar.blocks.field import Field, has_data
from levar.blocks.lazy import loaded
from levar.blocks.threads import run_all

_WHOLE_PIXELS = 2**15  # a scene within these is its own sample
_WHOLE_VALUES = 2**23
_VALUES = 2**18
_CACHED_BYTES = 2**21  # so few can be turned later, when they are used
_PART_VALUES = 2**17  # that a thread reads at a time
_PIXELS = 2**13, 2**16  # at least and at most
_LEAST_PAIRS = 16
_RUN = 32  # neighbouring pixels, which stay together when a sample is thinned
_STRETCH = 64  # pixels: longer than any target
_CALM = 6  # times less change than in the busiest twentieth of a scene
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class Strips:
    """The listed `rows` of a scene, as a field in memory. They come in adjacent pairs."""

    field: Field
    rows: np.ndarray

    def within(self, mask: Array | None) -> "Strips":
        """`mask` covers the whole scene."""
        if mask is None:
            return self
        return replace(self, field=self.field.within(np.asarray(mask[self.rows])))

    def thinned(self) -> Field:
        """As much of them as a fit needs: of a wide scene, short runs of columns."""
        field = self.field
        pixels = field.pixels if field.mask is None else int(field.mask.sum())
        every = round(pixels / _wanted(field))
        whole = 4 * np.count_nonzero(np.diff(self.rows) > 1) <= len(self.rows)  # not pairs of rows
        if (whole and _is_small(pixels, field)) or every < 2:
            return field
        columns = np.arange(field.shape[1])
        # The last column of a run is masked, so that it is no neighbour of the next run.
        kept = columns[columns // _RUN % every == 0]
        mask = np.broadcast_to(kept % _RUN < _RUN - 1, (len(self.rows), len(kept)))
        given = None if field.mask is None else field.mask[:, kept]
        return Field(field.data.take(kept, axis=2), given, field.nodata).within(mask)


@dataclass(frozen=True, eq=False)
class Sampled(Field):
    """A field whose strips have been read, which spares a cube on disk from being read for them."""

    strips: Strips | None = None


def strips_of(field: Field) -> Strips:
    if isinstance(field, Sampled) and field.strips is not None:
        return field.strips.within(field.mask)
    return read_strips(field, rows_to_sample(field))


def read_strips(field: Field, rows: np.ndarray) -> Strips:
    values = values_in(field, rows)
    values = compute([values])[0] if is_dask(values) else values
    return Strips(Field(values, None, field.nodata), rows).within(field.mask)


def values_in(field: Field, rows: np.ndarray) -> Array:
    """(channel, row, col) as stored; lazy unless the field is a NumPy array."""
    if not isinstance(field.data, np.ndarray):
        return as_dask(field)[:, rows]
    data = field.data
    bands = field.band_index
    if len(rows) == field.shape[0]:
        return data[bands]
    empty = np.ma.empty if np.ma.isMaskedArray(data) else np.empty
    values = empty((field.channels, len(rows), field.shape[1]), data.dtype)
    # Always in the order of memory, so that the values are turned within the cache.
    if isinstance(bands, slice) and (turned := data[bands].swapaxes(1, 2)).flags.c_contiguous:

        def read(part: slice) -> None:
            values[part] = turned[part].take(rows, axis=2).swapaxes(1, 2)

        step = max(_PART_VALUES // values[0].size, 1)
        run_all(read, (slice(k, k + step) for k in range(0, len(values), step)))
    elif isinstance(bands, slice) and values.nbytes <= _CACHED_BYTES:
        return data[bands][:, rows]
    else:
        for place, row in enumerate(rows):
            values[:, place] = data[bands, row].copy(order="K")
    return values


def rows_to_sample(field: Field, pairs: int | None = None) -> np.ndarray:
    """All the rows of a small scene; or so many `pairs`, or enough for a fit, from all over it."""
    height, width = field.shape
    counts = np.full(height, width) if field.mask is None else np.asarray(field.mask.sum(axis=1))
    filled = np.flatnonzero(counts)
    pixels = int(counts.sum())
    if pairs is None:
        share = 1 if _is_small(pixels, field) else _wanted(field) / pixels
        pairs = max(int(np.ceil(share * len(filled) / 2)), _LEAST_PAIRS)
    if 2 * pairs >= len(filled):
        return filled if len(filled) else np.arange(1)
    # One from each equal part, at a place that follows no period of the scene's.
    shares = (np.arange(pairs) + np.arange(1, pairs + 1) * _GOLDEN % 1) / pairs
    first = filled[(shares * (len(filled) - 1)).astype(int)]
    return np.union1d(first, first + 1)


def sample_of(image: Array) -> np.ndarray:
    """The valid values of a (row, col) `image`, row by row. Of many, those of some rows."""
    height, width = image.shape
    every = max(height // max(_PIXELS[0] // width, 2 * _LEAST_PAIRS), 1)
    values = loaded(image[every // 2 :: every])
    if np.count_nonzero(~np.isnan(values)) * every <= _WHOLE_PIXELS:
        values = loaded(image[np.flatnonzero(loaded((~np.isnan(image)).any(axis=1)))])
    return values[~np.isnan(values)]


def runs_of(field: Field, pixels: int) -> Field:
    """About so many of the valid pixels of a field in memory, as one row of short runs."""
    valid: Array = both(field.mask, has_data(field.data, field.nodata).all(axis=0))
    rows, columns = np.nonzero(valid)
    kept = np.arange(len(rows)) // _RUN % max(len(rows) // pixels, 1) == 0
    return Field(field.data[:, None, rows[kept], columns[kept]], None, field.nodata)


def busy_share(field: Field) -> float:
    """How much of a scene that is mostly calm, such as water, is not. For other scenes it is 1.

    Calm pixels dilute every mean, so that ordinary land would pass for hot pixels.
    """
    if len(field.shape) != 2:
        return 1.0
    sample = strips_of(field).field
    line = sample.with_bands(np.arange(sample.channels) == 0).floats().ravel()
    steps = np.abs(np.diff(line[~np.isnan(line)]))
    if len(steps) < 20 * _STRETCH:
        return 1.0
    stretches = np.sort(steps[len(steps) % _STRETCH :].reshape(-1, _STRETCH), axis=1)
    change = (stretches[:, _STRETCH // 2 - 1] + stretches[:, _STRETCH // 2]) / 2  # the median
    share = np.mean(change >= np.quantile(change, 0.95) / _CALM)
    return float(np.interp(share, (0, 0.25, 0.5), (0, 0.25, 1)))


def _wanted(field: Field) -> int:
    return int(np.clip(_VALUES // field.channels, *_PIXELS))


def _is_small(pixels: int, field: Field) -> bool:
    return pixels <= min(_WHOLE_PIXELS, _WHOLE_VALUES // field.channels)
