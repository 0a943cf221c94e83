"""Run a function over a field tile by tile: on threads in memory, or through Dask."""

import itertools
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from levar.base.arrays import Array
from levar.blocks import chunks
from levar.blocks.field import Field
from levar.blocks.threads import on_this_thread, run_all

Result = TypeVar("Result")
Halo = int | tuple[int, ...]

# Small enough to stay in the processor's cache, large enough to hide Python's own cost.
TILE_PIXELS = 2**17
TILE_VALUES = 2**19


@dataclass(frozen=True)
class Tile:
    """`field` holds the tile and its halo, cut off at the image's edge, in memory.

    `core` picks the tile proper out of it, and `origin` is where that lies in the image.
    """

    field: Field
    core: tuple[slice, ...]
    origin: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(side.stop - side.start for side in self.core)

    @classmethod
    def whole(cls, field: Field) -> "Tile":
        return cls(field, tuple(slice(0, side) for side in field.shape), (0,) * len(field.shape))


def reduce_tiles(
    func: Callable[[Tile], Result], field: Field, halo: Halo = 0, *, pixels: int | None = None
) -> list[Result]:
    """`func(tile)` for every tile, of about `pixels` pixels each."""
    job = _Job(func, _per_axis(halo, field), pixels or _default_pixels(field))
    return _summaries(job, field)


def sum_tiles(func: Callable[[Tile], Any], field: Field, halo: Halo, *, pixels: int) -> Any:
    """The sum of the `func(tile)` that are not None, or None. Few are held at any time."""
    job = _Job(func, _per_axis(halo, field), pixels, summed=True)
    return reduce(_add, _summaries(job, field))


def map_tiles(
    func: Callable[[Tile, np.ndarray], object],
    field: Field,
    halo: Halo = 0,
    channels: int | None = None,
    dtype: DTypeLike = np.float64,
    *,
    pixels: int | None = None,
    summaries: list[Any] | None = None,
) -> Array:
    """The array that `func(tile, out)` fills, tile by tile; lazy if the field is.

    It has the field's grid, behind an axis of `channels` if that is given. What `func` returns
    is added to the list `summaries`, if given; for a lazy field that takes a pass at once.
    """
    leading = () if channels is None else (channels,)
    job = _Job(func, _per_axis(halo, field), pixels or _default_pixels(field), leading, dtype)
    if not field.lazy:
        array, results = job.run(Tile.whole(field))
    else:
        array = chunks.map_chunks(partial(_chunk_output, job), field, job.halo, leading, dtype)
        results = [] if summaries is None else _summaries(job, field)
    if summaries is not None:
        summaries.extend(results)
    return array


@dataclass(frozen=True)
class _Job:
    func: Callable[..., Any]
    halo: tuple[int, ...]
    pixels: int
    leading: tuple[int, ...] = ()
    dtype: DTypeLike | None = None  # None: no output array
    summed: bool = False

    def run(self, area: Tile) -> tuple[Array, list[Any]]:
        """Cut the core of `area`, the whole image or one Dask chunk, into tiles."""
        shape = self.leading + area.shape
        out: Array = None if self.dtype is None else np.empty(shape, self.dtype)

        def one(piece: tuple[slice, ...]) -> Any:
            tile = _tile_of(area, piece, self.halo)
            return self.func(tile) if out is None else self.func(tile, out[(..., *piece)])

        pieces = _pieces(area.shape, self.pixels, max(self.halo))
        if not self.summed:
            return out, run_all(one, pieces)
        total = _OrderedSum()
        run_all(lambda k: total.add(k, one(pieces[k])), range(len(pieces)))
        return out, [total.value]


class _OrderedSum:
    """Adds terms in the order of their numbers, so that rounding does not depend on the threads."""

    def __init__(self) -> None:
        self.value: Any = None
        self._next = 0
        self._lock = threading.Lock()
        self._early: dict[int, Any] = {}

    def add(self, number: int, term: Any) -> None:
        with self._lock:
            self._early[number] = term
            while self._next in self._early:
                self.value = _add(self.value, self._early.pop(self._next))
                self._next += 1


def _add(first: Any, second: Any) -> Any:
    if first is None or second is None:
        return second if first is None else first
    return first + second


def _tile_of(area: Tile, piece: tuple[slice, ...], halo: tuple[int, ...]) -> Tile:
    window = []
    core = []
    for side, within, reach in zip(piece, area.core, halo, strict=True):
        start = within.start + side.start
        stop = within.start + side.stop
        first = max(start - reach, 0)
        window.append(slice(first, stop + reach))
        core.append(slice(start - first, stop - first))
    origin = tuple(at + side.start for at, side in zip(area.origin, piece, strict=True))
    return Tile(area.field.window(tuple(window)), tuple(core), origin)


@lru_cache(maxsize=32)
def _pieces(shape: tuple[int, ...], pixels: int, halo: int) -> list[tuple[slice, ...]]:
    """Equal tiles for any number of threads: long on the last axis, unless the halo is wide."""
    counts = [1] * len(shape)
    stretch = 32 if halo <= 12 else 1
    while math.prod(sides := [-(-n // c) for n, c in zip(shape, counts, strict=True)]) > pixels:
        lengths = [*sides[:-1], sides[-1] / stretch + 1]
        counts[lengths.index(max(lengths))] *= 2
    cuts = [
        [slice(start, min(start + side, length)) for start in range(0, length, side)]
        for length, side in zip(shape, sides, strict=True)
    ]
    return list(itertools.product(*cuts))


def _per_axis(halo: Halo, field: Field) -> tuple[int, ...]:
    return halo if isinstance(halo, tuple) else (int(halo),) * len(field.shape)


def _default_pixels(field: Field) -> int:
    return max(min(TILE_PIXELS, TILE_VALUES // field.channels), 256)


def _summaries(job: _Job, field: Field) -> list[Any]:
    if not field.lazy:
        return job.run(Tile.whole(field))[1]
    per_chunk = chunks.reduce_chunks(partial(_chunk_summaries, job), field, job.halo)
    return list(itertools.chain.from_iterable(per_chunk))


def _run_chunk(job: _Job, *chunk: Any) -> tuple[Array, list[Any]]:
    with on_this_thread():  # Dask has its own threads
        return job.run(Tile(*chunk))


def _chunk_output(job: _Job, *chunk: Any) -> Array:
    return _run_chunk(job, *chunk)[0]


def _chunk_summaries(job: _Job, *chunk: Any) -> list[Any]:
    return _run_chunk(job, *chunk)[1]
