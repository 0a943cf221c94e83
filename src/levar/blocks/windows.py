"""One way to visit a score, block by block, whether it is in memory or lazy."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from levar.base.arrays import Array, is_dask
from levar.blocks.chunks import compute
from levar.blocks.threads import run_all

STRIP_PIXELS = 2**19
_BATCH = 256  # blocks whose results are held at once


class Window(NamedTuple):
    """A rectangle in one plane of a score. `plane` counts through all leading axes."""

    plane: int
    rows: slice
    columns: slice

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.stop - self.rows.start, self.columns.stop - self.columns.start

    def of(self, array: Array) -> np.ndarray:
        """The pixels of `array` in this window: a view if it is in memory, else read now."""
        plane = np.unravel_index(self.plane, array.shape[:-2])
        return np.asarray(array[(*plane, self.rows, self.columns)])


def windows(score: Array) -> list[Window]:
    """The chunks of a lazy score, or strips of one in memory, in the order they are stored."""
    height, width = score.shape[-2:]
    if is_dask(score):
        row_cuts, column_cuts = ([0, *itertools.accumulate(sizes)] for sizes in score.chunks[-2:])
    else:
        row_cuts = [*range(0, height, max(STRIP_PIXELS // width, 1)), height]
        column_cuts = [0, width]
    return [
        Window(plane, slice(*rows), slice(*columns))
        for plane in range(int(np.prod(score.shape[:-2])))
        for rows in itertools.pairwise(row_cuts)
        for columns in itertools.pairwise(column_cuts)
    ]


def over_blocks(
    func: Callable[..., Any], *arrays: Array, given: Sequence[Any] | None = None
) -> Iterator[Any]:
    """Yield `func(*blocks)` for each window of `arrays`, which are laid out alike.

    `given` has one entry a window, passed first: `func(entry, *blocks)`. A window whose entry
    is None is not read.
    """
    places = windows(arrays[0])
    jobs = [
        (number, func if given is None else partial(func, given[number]))
        for number in range(len(places))
        if given is None or given[number] is not None
    ]
    lazy = [array.to_delayed().ravel() for array in arrays if is_dask(array)]

    def run(job: tuple[int, Callable[..., Any]]) -> Any:
        number, call = job
        return call(*(places[number].of(array) for array in arrays))

    def defer(job: tuple[int, Callable[..., Any]]) -> Any:
        from dask import delayed

        number, call = job
        return delayed(partial(_on_chunks, call))(*(chunks[number] for chunks in lazy))

    for first in range(0, len(jobs), _BATCH):
        batch = jobs[first : first + _BATCH]
        if lazy:
            yield from compute([defer(job) for job in batch])
        else:
            yield from run_all(run, batch)


def _on_chunks(call: Callable[..., Any], *chunks: np.ndarray) -> Any:
    return call(*(np.asarray(chunk).reshape(chunk.shape[-2:]) for chunk in chunks))
