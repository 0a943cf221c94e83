"""Copying a tile of any type and layout into float64 planes, in one pass."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided

from levar.engine.field import Field
from levar.engine.jit import kernel


@dataclass(frozen=True, eq=False)
class Flat:
    """A field's memory as one line, so that one kernel serves every layout and dimension."""

    values: np.ndarray
    channels: np.ndarray  # where each channel in use starts
    strides: np.ndarray  # of the grid, in values

    @classmethod
    def of(cls, field: Field) -> "Flat":
        data = field.data
        bands = np.arange(len(data)) if field.bands is None else field.bands
        compiled = data.dtype.isnative and data.dtype.char not in "?eg" and data.flags.aligned
        if not compiled or min(data.strides) < 0:
            data, bands = data[field.band_index].astype(np.float64), np.arange(len(bands))
        strides = [stride // data.itemsize for stride in data.strides]
        extent = sum(stride * (side - 1) for stride, side in zip(strides, data.shape, strict=True))
        values = as_strided(data, (extent + 1,), (data.itemsize,), writeable=False)
        return cls(values, bands * strides[0], np.array(strides[1:]))


def line_starts(shape: tuple[int, ...], strides: np.ndarray) -> np.ndarray:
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
) -> np.ndarray:
    """Copy line k of `field`, times `scale` and less `centre`, to `planes[:, targets[k]:]`.

    Clears `valid` where a channel has no data, and zeroes all that is not valid. Without a
    `centre`, a typical pixel serves. Returns the centre.
    """
    flat = Flat.of(field)
    length, step = field.shape[-1], int(flat.strides[-1])
    lines = (flat.values, flat.channels, line_starts(field.shape, flat.strides), step, targets)
    if centre is None:
        centre = np.zeros(field.channels)
        _typical_pixel(*lines, length, field.marker, valid, centre)
        centre *= scale
    # Read in the order of memory, in blocks that stay in the fastest cache.
    column_major = len(flat.strides) > 1 and flat.strides[-2] < step
    block = (32, 64) if column_major else (1, 2048 if step == 1 else 256)
    _load(*lines, length, *block, field.marker, scale, centre, planes, valid)
    _zero_invalid(planes, valid)
    return centre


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
    for turn in range(len(sources)):
        line = (turn + len(sources) // 2) % len(sources)
        for place in range(length):
            i = (place + length // 2) % length
            usable, at = valid[targets[line] + i], sources[line] + i * step
            for k in range(len(channels) if usable else 0):
                value = np.float64(values[at + channels[k]])
                usable &= (abs(value) < np.inf) & (value != marker)
            if usable:
                a, b, c = at, a, b
            if c >= 0:
                for k in range(len(channels)):
                    plane = values[channels[k] :]
                    x, y, z = np.float64(plane[a]), np.float64(plane[b]), np.float64(plane[c])
                    centre[k] = max(min(x, y), min(max(x, y), z))
                return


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
) -> None:
    for top in range(0, len(sources), block_lines):
        for left in range(0, length, block_length):
            count = np.uintp(min(block_length, length - left))
            for k in range(len(channels)):
                plane, middle = planes[k], centre[k]
                for line in range(top, min(top + block_lines, len(sources))):
                    source = np.uintp(channels[k] + sources[line] + left * step)
                    target = np.uintp(targets[line] + left)
                    if step == 1:
                        for i in range(count):
                            plane[target + i] = values[source + i]
                    else:
                        for i in range(count):
                            plane[target + i] = values[source + i * np.uintp(step)]
                    flaws = 0
                    for i in range(count):
                        value = plane[target + i]
                        flawed = (not abs(value) < np.inf) | (value == marker)
                        plane[target + i] = np.nan if flawed else scale * value - middle
                        flaws += flawed
                    if flaws:
                        for i in range(count):
                            valid[target + i] &= plane[target + i] == plane[target + i]


@kernel
def _zero_invalid(planes: np.ndarray, valid: np.ndarray) -> None:
    for first in range(0, len(valid), 64):
        start, stop = np.uintp(first), np.uintp(min(first + 64, len(valid)))
        all_valid = True
        for p in range(start, stop):
            all_valid &= valid[p]
        for k in range(0 if all_valid else len(planes)):
            for p in range(start, stop):
                planes[k, p] = planes[k, p] if valid[p] else 0.0
