"""An uncompressed array at a known place in a file: the fast path of several formats."""

import math
from collections.abc import Iterator
from io import BufferedReader
from pathlib import Path

import numpy as np

from levar.io.choices import check_complete
from levar.io.lazy import Selection, as_key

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
        stride, inner = self.strides[axis], self.shape[axis + 1 :]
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
