"""Dask chunks with a halo, which are joined only a tile at a time.

Dask's own `overlap` copies each whole chunk into fresh memory, which took a fifth of a large run.
"""

import itertools
import uuid
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from levar.base.arrays import Array

Window = tuple[slice, ...]


class Mosaic:
    """Arrays that each lie at one of the `places` in a larger one. Slicing it gives an array."""

    def __init__(self, places: list[Window], *pieces: np.ndarray) -> None:
        self._placed = list(zip(places, pieces, strict=True))
        self._largest = max(pieces, key=np.size)
        self._is_masked = any(map(np.ma.isMaskedArray, pieces))
        self.shape = tuple(side.stop for side in places[-1])
        self.nbytes = sum(piece.nbytes for piece in pieces)

    def __getitem__(self, window: Window) -> np.ndarray:
        wanted = [range(length)[side] for side, length in zip(window, self.shape, strict=True)]
        out = np.empty_like(np.asarray(self._largest), shape=tuple(map(len, wanted)))
        out = np.ma.asarray(out) if self._is_masked else out
        for place, piece in self._placed:
            shared = [
                range(max(one.start, other.start), min(one.stop, other.stop))
                for one, other in zip(wanted, place, strict=True)
            ]
            if all(shared):
                out[_seen_from(wanted, shared)] = piece[_seen_from(place, shared)]
        return out


def with_neighbours(array: Array, depth: tuple[int, ...]) -> Array:
    """A Dask array whose blocks are `Mosaic`s: each chunk, and `depth` of those around it.

    It serves only as the input of a function of whole blocks.
    """
    import dask.array as da
    from dask.highlevelgraph import HighLevelGraph

    name = f"mosaic-{uuid.uuid4().hex}"
    tasks: dict[Any, Any] = {}
    for block in np.ndindex(array.numblocks):
        keys = []
        places = []
        for number, part in enumerate(itertools.product(*map(_parts, block, array.chunks, depth))):
            source, window, place = zip(*part, strict=True)
            key = (array.name, *source)
            if source != block:
                edge = (f"edge-{name}", *block, number)
                tasks[edge] = (partial(_copy_of, window), key)
                key = edge
            keys.append(key)
            places.append(place)
        tasks[name, *block] = (partial(Mosaic, places), *keys)
    graph = HighLevelGraph.from_collections(name, tasks, [array])
    return da.Array(graph, name, array.chunks, meta=array._meta)


def _parts(at: int, sides: tuple[int, ...], depth: int) -> Iterator[tuple[int, slice, slice]]:
    """Along one axis, for chunk `at`: each chunk that it needs, what of it, and where that goes."""
    before = depth if at else 0
    end = before + sides[at]
    if before:
        yield at - 1, slice(-depth, None), slice(0, before)
    yield at, slice(None), slice(before, end)
    if depth and at + 1 < len(sides):
        yield at + 1, slice(depth), slice(end, end + depth)


def _copy_of(window: Window, chunk: np.ndarray) -> np.ndarray:
    return chunk[window].copy(order="K")  # a view would hold on to the whole chunk


def _seen_from(outer: Sequence[Any], inner: list[range]) -> Window:
    sides = zip(outer, inner, strict=True)
    return tuple(slice(side.start - at.start, side.stop - at.start) for at, side in sides)
