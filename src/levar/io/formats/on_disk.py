"""An array that stays in its file, and is read piece by piece.

A source opens its file for each read. So nothing stays resident, and any thread or process
that sees the file can read at any time.
"""

import math
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from io import BufferedReader
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from levar.base.arrays import Array
from levar.io.read.choices import Choices, FileContentError, check_complete, check_not_hollow

# One entry an axis, rising and never empty. At most one is a list.
Selection = tuple[range | list[int], ...]


class Source(Protocol):
    """An array in a file, with its axes in their stored order."""

    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype
    chunks: tuple[int, ...]

    def read(self, selection: Selection) -> np.ndarray: ...


@contextmanager
def plain_errors(path: Path) -> Iterator[None]:
    """Turn the many things that libraries raise for a damaged file into one sentence."""
    try:
        yield
    except (FileContentError, FileNotFoundError, PermissionError, ImportError):
        raise
    except MemoryError as error:
        raise FileContentError(f"{path.name} claims more data than fits in memory.") from error
    except Exception as error:
        reason = str(error.__cause__ or error).rstrip(".") or type(error).__name__
        raise FileContentError(
            f"{path.name} cannot be read; it may be damaged, or not what its name says ({reason})."
        ) from error


def as_key(selection: Selection) -> tuple[slice | list[int], ...]:
    """A selection as NumPy, HDF5 and Zarr take it."""
    return tuple(
        slice(part.start, part.stop, part.step) if isinstance(part, range) else part
        for part in selection
    )


class LazyArray:
    """A read-only view of a source. Indexing it gives a NumPy array.

    `axes` are the source's axes in the order shown. One that is left out is read at index 0.
    """

    def __init__(self, source: Source, axes: Sequence[int] | None = None) -> None:
        self.source = source
        self.axes = tuple(range(len(source.shape)) if axes is None else axes)
        self.shape = tuple(source.shape[axis] for axis in self.axes)
        chunks = np.minimum(source.chunks, source.shape).tolist()
        if len(self.axes) == 3 and math.prod(chunks) == chunks[self.axes[0]] > 1:
            # The file holds spectrum after spectrum, so a whole line of them is one read.
            chunks[max(self.axes[1:])] = source.shape[max(self.axes[1:])]
        self.chunks = tuple(chunks[axis] for axis in self.axes)
        self.dtype = source.dtype
        self.ndim = len(self.shape)
        self.size = math.prod(self.shape)
        self.nbytes = self.size * self.dtype.itemsize
        self._token = uuid.uuid4().hex

    def transpose(self, axes: Sequence[int]) -> "LazyArray":
        return LazyArray(self.source, [self.axes[axis] for axis in axes])

    def squeeze(self, axis: tuple[int, ...]) -> "LazyArray":
        return self.transpose([kept for kept in range(self.ndim) if kept not in axis])

    def __getitem__(self, key: Any) -> np.ndarray:
        parts = self._one_per_axis(key)
        wanted = [_rising(part, side) for part, side in zip(parts, self.shape, strict=True)]
        selection = [rising for rising, _ in wanted]
        if sum(isinstance(part, list) for part in selection) > 1:
            raise IndexError("An array on disk takes a list of indices on one axis only.")
        lengths = [len(part) for part in selection]
        if 0 in lengths:
            block = np.empty(lengths, self.dtype)
        else:
            by_axis = dict(zip(self.axes, selection, strict=True))
            stored = range(len(self.source.shape))
            with plain_errors(self.source.path):
                block = self.source.read(tuple(by_axis.get(axis, range(1)) for axis in stored))
            hidden = [axis for axis in stored if axis not in by_axis]
            block = block.transpose([*self.axes, *hidden]).reshape(lengths)
        for axis, (_, finish) in reversed(list(enumerate(wanted))):
            block = block[(slice(None),) * axis + (finish,)]
        return block

    def _one_per_axis(self, key: Any) -> list[Any]:
        parts = list(key) if isinstance(key, tuple) else [key]
        gap = next((at for at, part in enumerate(parts) if part is Ellipsis), len(parts))
        before = parts[:gap]
        after = parts[gap + 1 :]
        missing = self.ndim - len(before) - len(after)
        if missing < 0:
            raise IndexError(f"Too many indices for an array of shape {self.shape}.")
        return [*before, *[slice(None)] * missing, *after]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype=dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __dask_tokenize__(self) -> str:
        return self._token  # not the path: the file may have changed since it was last opened

    def __repr__(self) -> str:
        return f"<LazyArray {self.shape} {self.dtype} in {self.source.path.name!r}>"


def _rising(part: Any, side: int) -> tuple[range | list[int], Any]:
    """The rising indices to read for `part`, and the index that then gives what was asked."""
    if isinstance(part, slice):
        indices = range(side)[part]
        return (
            (indices, slice(None)) if indices.step > 0 else (indices[::-1], slice(None, None, -1))
        )
    if np.ndim(part) == 0:
        index = range(side)[part]
        return range(index, index + 1), 0
    asked = np.arange(side)[part if len(part) else []]
    unique, places = np.unique(asked, return_inverse=True)
    finish = slice(None) if np.array_equal(asked, unique) else places
    if len(unique) and unique[-1] - unique[0] == len(unique) - 1:
        return range(unique[0], unique[-1] + 1), finish
    return unique.tolist(), finish


def settle(array: np.ndarray | LazyArray, choices: Choices) -> np.ndarray | LazyArray:
    """`array` in memory, unless it is to stay on disk."""
    if not choices.stays_on_disk(array.nbytes):
        return np.asarray(array)
    if isinstance(array, LazyArray) and not getattr(array.source, "linked", False):
        check_not_hollow(array.source.path, array.nbytes)
    return array


class ComputedSource:
    """Values worked out as they are read. `block` takes a slice or a list for each axis."""

    def __init__(
        self, path: Path, like: Array, block: Callable[[Any], np.ndarray], dtype: Any = None
    ) -> None:
        self.path = path
        self.block = block
        self.shape = like.shape
        self.dtype = np.dtype(dtype or like.dtype)
        self.chunks = getattr(like, "chunksize", None) or getattr(like, "chunks", like.shape)
        self.linked = getattr(getattr(like, "source", None), "linked", False)

    def read(self, selection: Selection) -> np.ndarray:
        return self.block(as_key(selection))


def mapped(path: Path, array: Array, change: Callable[[np.ndarray], np.ndarray]) -> LazyArray:
    """`array` with `change` applied to each value that is read."""
    dtype = change(np.zeros(1, array.dtype)).dtype
    return LazyArray(ComputedSource(path, array, partial(_mapped, array, change), dtype))


def _mapped(array: Array, change: Callable[[np.ndarray], np.ndarray], key: Any) -> np.ndarray:
    return change(array[key])


def gathered(path: Path, cubes: list[Array], picks: Any, upside_down: bool = False) -> LazyArray:
    """One cube of the `picks`, each (which cube, which of its bands). An image is its band 0."""
    picks = np.array(picks)
    dtype = np.result_type(*(cube.dtype for cube in cubes))
    block = partial(_gathered, cubes, picks, dtype, -1 if upside_down else 1)
    source = ComputedSource(path, cubes[0], block, dtype)
    source.shape = (len(picks), *source.shape[-2:])
    source.chunks = (1, *source.chunks)[-3:]
    source.linked = True
    return LazyArray(source)


def _gathered(
    cubes: list[Array], picks: np.ndarray, dtype: np.dtype, way: int, key: Any
) -> np.ndarray:
    parts, bands = picks[key[0]].T
    height, width = cubes[0].shape[-2:]
    rows = np.arange(height)[::way][key[1]]
    columns = np.arange(width)[key[2]]
    window = tuple(slice(each.min(), each.max() + 1) for each in (rows, columns))
    out = np.empty((len(parts), len(rows), len(columns)), dtype)
    for part in np.unique(parts):
        cube = cubes[part]
        own = parts == part
        block = cube[(bands[own].tolist(), *window) if cube.ndim == 3 else window]
        out[own] = block[..., ::way, :][..., _from_first(key[1]), _from_first(key[2])]
    return out


def _from_first(part: slice | list[int]) -> Any:
    return slice(None, None, part.step) if isinstance(part, slice) else np.subtract(part, part[0])


PIECE_BYTES = 2**20  # the scratch buffer, which stays in the processor's cache
GAP_BYTES = 8192  # reading through a gap this short is faster than stepping over it


class RawSource:
    """A C-ordered array from byte `offset` on. It is read, not mapped, to keep memory flat."""

    def __init__(self, path: Path, offset: int, shape: tuple[int, ...], stored: np.dtype) -> None:
        self.path = path
        self.offset = offset
        self.shape = shape
        self.stored = stored
        self.dtype = stored.newbyteorder("=")
        self.strides = [
            math.prod(shape[axis + 1 :]) * stored.itemsize for axis in range(len(shape))
        ]
        self.end = offset + math.prod(shape) * stored.itemsize
        check_complete(path, path.stat().st_size, self.end)
        self.chunks = (*[1] * (len(shape) - 1), shape[-1])

    def read(self, selection: Selection) -> np.ndarray:
        out = np.empty([len(part) for part in selection], self.dtype)
        with self.path.open("rb") as file:
            self._fill(file, out, self.offset, selection)
        return out if self.stored.isnative else out.byteswap(inplace=True)

    def _fill(self, file: BufferedReader, out: np.ndarray, start: int, part: Selection) -> None:
        """Fill `out` from the sub-array at byte `start`, in as few reads as is worthwhile."""
        axis = len(self.shape) - len(part)
        stride = self.strides[axis]
        inner = self.shape[axis + 1 :]
        skipped = stride - out[0].nbytes
        if not skipped:
            for place, first, count in _runs(part[0], len(out)):
                self._read_into(file, out[place : place + count], start + first * stride)
        elif skipped <= GAP_BYTES or (len(part) == 2 and _has_gaps(part[1])):
            scratch = np.empty((min(max(1, PIECE_BYTES // stride), len(out)), *inner), self.dtype)
            key = (slice(None), *as_key(part[1:]))
            for place, first, count in _runs(part[0], len(scratch)):
                self._read_into(file, scratch[:count], start + first * stride)
                out[place : place + count] = scratch[:count][key]
        else:
            for place, index in enumerate(part[0]):
                self._fill(file, out[place], start + index * stride, part[1:])

    def _read_into(self, file: BufferedReader, out: np.ndarray, start: int) -> None:
        file.seek(start)
        if file.readinto(out.data) < out.nbytes:  # cut short since it was opened
            check_complete(self.path, self.path.stat().st_size, self.end)


def _has_gaps(indices: range | list[int]) -> bool:
    return indices[-1] - indices[0] >= len(indices)


def _runs(indices: range | list[int], longest: int) -> Iterator[tuple[int, int, int]]:
    """(place in `indices`, first index, length) of each run of consecutive indices."""
    breaks = (np.flatnonzero(np.diff(indices) > 1) + 1).tolist() if _has_gaps(indices) else []
    for begin, end in zip([0, *breaks], [*breaks, len(indices)], strict=True):
        for place in range(begin, end, longest):
            yield place, indices[place], min(longest, end - place)
