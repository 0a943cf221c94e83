"""An array that stays in its file, and is read piece by piece.

A source opens its file for each read. So nothing stays resident, and any thread or process
that sees the file can read at any time.
"""

import math
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from levar.io.choices import Choices, FileContentError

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
        before, after = parts[:gap], parts[gap + 1 :]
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
    return array if choices.stays_on_disk(array.nbytes) else np.asarray(array)
