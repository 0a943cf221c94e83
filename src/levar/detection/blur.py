"""Local means and sums of the valid pixels, which the steps around a detector share."""

import numpy as np
from numpy.typing import DTypeLike

from levar.blocks.jit import summing_kernel

_STRETCH = 512  # values summed at a time, so that they stay in the fastest cache


def reach_of(sigma: float, shape: tuple[int, ...]) -> tuple[int, ...]:
    """How far a Gaussian reaches along each axis: four sigma, or across the whole image."""
    return tuple(int(min(4 * sigma + 0.5, side - 1)) for side in shape)


def local_mean(
    values: np.ndarray, sigma: float, reach: tuple[int, ...], core: tuple[slice, ...]
) -> np.ndarray:
    """For each pixel in `core`, the weighted mean of the `values` around it that are not NaN.

    They are float32 or float64, and so is the mean.
    """
    taps = [_taps(sigma, side).astype(values.dtype) for side in reach]
    missing = np.isnan(values)
    if not missing.any():  # then the sum of the weights is a product of two lines
        down, across = (
            np.convolve(np.ones(length, half.dtype), np.append(half[:0:-1], half))[len(half) - 1 :][
                side
            ]
            for length, half, side in zip(values.shape, taps, core, strict=True)
        )
        return _blur(values, taps, core) / np.outer(down, across)
    with np.errstate(invalid="ignore"):
        return _blur(np.where(missing, 0, values), taps, core) / _blur(~missing, taps, core)


def gaussian(image: np.ndarray, sigma: float) -> np.ndarray:
    """A float32 blur, with zeros beyond the image: divide by that of the weights for a mean."""
    taps = _taps(sigma, int(3.5 * sigma + 0.5))
    taps = (taps / (2 * taps.sum() - 1)).astype(np.float32)
    return _blur(image, [taps, taps], tuple(slice(0, side) for side in image.shape))


def block_sums(values: np.ndarray, step: int) -> np.ndarray:
    """The sum over each square of `step` pixels; those at the far edges may be smaller."""
    rows = values[::step].astype(np.int32 if values.dtype == bool else float)
    for first in range(1, step):
        more = values[first::step]
        rows[: len(more)] += more
    return np.add.reduceat(rows, np.arange(0, rows.shape[1], step), axis=1)


def padded(
    values: np.ndarray,
    core: tuple[slice, ...],
    reach: tuple[int, ...],
    fill: float,
    dtype: DTypeLike = float,
) -> np.ndarray:
    """A copy of `core` with exactly `reach` pixels around it; `fill` beyond the image."""
    sides = list(zip(core, reach, strict=True))
    out = np.full([side.stop - side.start + 2 * more for side, more in sides], fill, dtype)
    known = values[
        tuple(slice(max(side.start - more, 0), side.stop + more) for side, more in sides)
    ]
    top, left = (max(more - side.start, 0) for side, more in sides)
    out[top : top + known.shape[0], left : left + known.shape[1]] = known
    return out


def _taps(sigma: float, reach: int) -> np.ndarray:
    return np.exp(-0.5 * (np.arange(reach + 1) / sigma) ** 2)


def _blur(values: np.ndarray, taps: list[np.ndarray], core: tuple[slice, ...]) -> np.ndarray:
    down, across = (len(half) - 1 for half in taps)
    source = padded(values, core, (down, across), 0, taps[0].dtype)
    width = source.shape[1]
    columns = np.empty(source.size - 2 * down * width, source.dtype)
    _correlate(source.ravel(), taps[0], width, columns)
    rows = source.ravel()[: len(columns)]  # the source is spent, so its memory is used again
    _correlate(columns, taps[1], 1, rows[: len(rows) - 2 * across])
    return rows.reshape(-1, width)[:, : width - 2 * across]


@summing_kernel
def _correlate(source: np.ndarray, taps: np.ndarray, stride: int, out: np.ndarray) -> None:
    """A symmetric filter along either axis of a flattened image; `taps` start at its centre."""
    reach = len(taps) - 1
    for start in range(0, len(out), _STRETCH):
        total = out[start : start + _STRETCH]
        centre = start + reach * stride
        middle = source[centre:]
        a = taps[0]
        for i in range(len(total)):
            total[i] = a * middle[i]
        for k in range(1, reach - 2, 4):  # four taps a sweep spare loads and stores of the total
            left = centre - k * stride
            right = centre + k * stride
            a0 = source[left:]
            a1 = source[right:]
            b0 = source[left - stride :]
            b1 = source[right + stride :]
            c0 = source[left - 2 * stride :]
            c1 = source[right + 2 * stride :]
            d0 = source[left - 3 * stride :]
            d1 = source[right + 3 * stride :]
            a = taps[k]
            b = taps[k + 1]
            c = taps[k + 2]
            d = taps[k + 3]
            for i in range(len(total)):
                near = a * (a0[i] + a1[i]) + b * (b0[i] + b1[i])
                total[i] += near + c * (c0[i] + c1[i]) + d * (d0[i] + d1[i])
        for k in range(reach - reach % 4 + 1, reach + 1):
            a0 = source[centre - k * stride :]
            a1 = source[centre + k * stride :]
            a = taps[k]
            for i in range(len(total)):
                total[i] += a * (a0[i] + a1[i])
