"""Copying a tile of any type and layout into float64 planes, in one pass."""

from functools import lru_cache

import numpy as np

from levar.blocks.field import Field
from levar.blocks.jit import inlined, kernel
from levar.engine.lanes import TURNED, prefetch, turn


class _Memory:
    """Shows NumPy a stretch of another array's memory, and keeps that array alive."""

    def __init__(self, array: np.ndarray, length: int, read_only: bool) -> None:
        self.array = array
        self.__array_interface__ = array.__array_interface__
        address = self.__array_interface__["data"][0]
        self.__array_interface__.update(shape=(length,), strides=None, data=(address, read_only))


def as_line(array: np.ndarray, read_only: bool = False) -> tuple[np.ndarray, tuple[int, ...]]:
    """The memory from an array's first value to its last, and its strides in values.

    So one compiled kernel serves every layout and dimension. No stride may be negative.
    """
    strides = tuple([stride // array.itemsize for stride in array.strides])
    last = sum([stride * (side - 1) for stride, side in zip(strides, array.shape, strict=True)])
    return np.asarray(_Memory(array, last + 1, read_only)), strides


def flattened(field: Field) -> tuple[np.ndarray, np.ndarray, tuple[int, ...]]:
    """A field as one line of values, where each channel in use starts, and the grid's strides."""
    data = field.data
    bands = np.arange(len(data)) if field.bands is None else field.bands
    compiled = data.dtype.isnative and data.dtype.char not in "?eg" and data.flags.aligned
    if not compiled or min(data.strides) < 0:
        data = data[field.band_index].astype(np.float64)
        bands = np.arange(len(bands))
    values, strides = as_line(data, read_only=True)
    return values, bands * strides[0], strides[1:]


@lru_cache(maxsize=64)
def line_starts(shape: tuple[int, ...], strides: tuple[int, ...]) -> np.ndarray:
    """Where each line along the last axis starts."""
    starts = np.zeros(1, np.int64)
    for side, stride in zip(shape[:-1], strides, strict=False):
        starts = (starts[:, None] + stride * np.arange(side)).ravel()
    return starts


def load_planes(
    field: Field,
    targets: np.ndarray,
    planes: np.ndarray,
    valid: np.ndarray,
    scale: float,
    centre: np.ndarray | None,
    *,
    trial: bool = False,
) -> np.ndarray | None:
    """Copy line k of `field`, times `scale` and less `centre`, to `planes[:, targets[k]:]`.

    Clears `valid` where a channel has no data, and zeroes all that is not valid. Without a
    `centre`, a typical pixel serves. Returns the centre. A `trial` never changes `valid`: it
    gives up at the first missing value, and returns None.
    """
    values, channels, strides = flattened(field)
    shape = field.shape
    step = strides[-1]
    marker = field.marker
    lines = (values, channels, line_starts(shape, strides), step, targets, shape[-1])
    if centre is None:
        centre = np.zeros(len(channels))
        _typical_pixel(*lines, marker, valid, centre)
        centre *= scale
    # Read in the order of memory, in blocks that stay in the fastest cache.
    column_major = len(strides) > 1 and strides[-2] < step
    block = (32, 64) if column_major else (1, 2048 if step == 1 else 256)
    return centre if _load(*lines, *block, marker, scale, centre, planes, valid, trial) else None


@inlined
def _is_missing(value: float, marker: float) -> bool:
    return (not abs(value) < np.inf) | (value == marker)


@kernel
def _typical_pixel(
    values: np.ndarray,
    channels: np.ndarray,
    sources: np.ndarray,
    step: int,
    targets: np.ndarray,
    length: int,
    marker: float,
    valid: np.ndarray,
    centre: np.ndarray,
) -> None:
    """The median of three valid pixels near the middle, so that one hot pixel cannot be it."""
    a = b = c = -1
    for tried in range(len(sources)):
        line = (tried + len(sources) // 2) % len(sources)
        for place in range(length):
            i = (place + length // 2) % length
            usable = valid[targets[line] + i]
            at = sources[line] + i * step
            for k in range(len(channels) if usable else 0):
                usable &= not _is_missing(np.float64(values[at + channels[k]]), marker)
            if usable:
                a, b, c = at, a, b
            if c >= 0:
                for k in range(len(channels)):
                    plane = values[channels[k] :]
                    x = np.float64(plane[a])
                    y = np.float64(plane[b])
                    z = np.float64(plane[c])
                    centre[k] = max(min(x, y), min(max(x, y), z))
                return


@kernel
def copy_runs(
    values: np.ndarray,
    sources: np.ndarray,
    here: int,
    step: int,
    planes: np.ndarray,
    targets: np.ndarray,
    there: int,
    length: int,
) -> None:
    """Run k starts at `values[here + sources[k]]`, and goes to `planes.flat[there + targets[k]:]`.

    Runs that lie side by side are turned a square at a time; the last squares overlap.
    """
    flat = planes.ravel()
    done = 0
    while done < len(sources):
        k = max(min(done, len(sources) - TURNED), 0)
        square = min(len(sources), length) >= TURNED
        apart = 0
        for j in range(1, TURNED if square else 0):
            apart = targets[k + 1] - targets[k]
            square &= sources[k + j] == sources[k] + j and targets[k + j] == targets[k] + j * apart
        k = k if square else done
        source = here + sources[k]
        target = there + targets[k]
        if square:
            for start in range(0, length, TURNED):
                i = min(start, length - TURNED)
                turn(values, source + i * step, step, flat, target + i, apart)
        else:
            for i in range(length):
                flat[np.uintp(target + i)] = values[np.uintp(source + i * step)]
        done = k + (TURNED if square else 1)


@kernel
def _load(
    values: np.ndarray,
    channels: np.ndarray,
    sources: np.ndarray,
    step: int,
    targets: np.ndarray,
    length: int,
    block_lines: int,
    block_length: int,
    marker: float,
    scale: float,
    centre: np.ndarray,
    planes: np.ndarray,
    valid: np.ndarray,
    trial: bool,
) -> bool:
    side_by_side = block_lines == 1 and 1 < step <= 4 * len(channels)
    plane_starts = planes.shape[1] * np.arange(len(channels))
    for top in range(0, len(sources), block_lines):
        bottom = min(top + block_lines, len(sources))
        for left in range(0, length, block_length):
            size = min(block_length, length - left)
            count = np.uintp(size)
            if side_by_side:  # strides defeat the processor's own reading ahead
                first = channels[0] + sources[top] + left * step
                for at in range(first, first + size * step, 64 // values.itemsize):
                    prefetch(values, at)
                here = sources[top] + left * step
                there = targets[top] + left
                copy_runs(values, channels, here, step, planes, plane_starts, there, size)
            for k in range(len(channels)):
                plane = planes[k]
                middle = centre[k]
                if step != 1 and not side_by_side:
                    here = channels[k] + left * step
                    there = plane_starts[k] + left
                    starts = sources[top:bottom]
                    ends = targets[top:bottom]
                    copy_runs(values, starts, here, step, planes, ends, there, size)
                for line in range(top, bottom):
                    source = np.uintp(channels[k] + sources[line] + left * step)
                    target = np.uintp(targets[line] + left)
                    flaws = 0
                    if step == 1:
                        for i in range(count):
                            value = np.float64(values[source + i])
                            plane[target + i] = scale * value - middle
                            flaws += _is_missing(value, marker)
                    else:
                        for i in range(count):
                            value = plane[target + i]
                            plane[target + i] = scale * value - middle
                            flaws += _is_missing(value, marker)
                    if flaws and trial:
                        return False
                    for i in range(count if flaws else np.uintp(0)):
                        value = np.float64(values[source + i * np.uintp(step)])
                        valid[target + i] &= not _is_missing(value, marker)
    for first in range(0, len(valid), 64):
        start = np.uintp(first)
        stop = np.uintp(min(first + 64, len(valid)))
        all_valid = np.uint8(1)
        for p in range(start, stop):
            all_valid = np.uint8(all_valid & valid[p])
        for k in range(0 if all_valid else len(planes)):
            for p in range(start, stop):
                planes[k, p] = planes[k, p] if valid[p] else 0.0
    return True
