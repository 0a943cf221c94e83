"""How well two images agree at each shift, whatever their light.

Images are compared by the directions of their gradients, and not by their values: orientation
correlation (Fitch, Kadyrov, Christmas and Kittler, BMVC 2002).
"""

import math
from collections.abc import Iterable
from functools import cache

import numpy as np
from scipy import fft, ndimage

from levar.alignment.warping import Alignment, reduced
from levar.base.progress import checkpoint
from levar.blocks.field import Field
from levar.blocks.jit import summing_kernel
from levar.blocks.threads import run_all

CELL = 8  # pixels: the side of the squares in which agreement is summed

_THUMBNAIL = 64  # pixels a side, at which poses are searched
_BEST_POSES = 3  # where two images overlap little, a wrong one may come first
_SHADING = 5  # pixels: a slope that is even over so many tells of the light, not of the place
_SAMPLE_STEP = 3  # pixels between the gradients from which the typical one is taken


def directions(image: np.ndarray, signed: bool) -> np.ndarray:
    """The gradient of the fine detail, as a complex number no longer than 1; 0 where not known.

    Unless they are `signed`, their angles are doubled. An edge then matches itself with dark and
    bright swapped, as it may be in another band or season.
    """
    gradient = np.zeros(image.shape, np.complex64)
    np.subtract(image[2:, 1:-1], image[:-2, 1:-1], out=gradient.real[1:-1, 1:-1])
    np.subtract(image[1:-1, 2:], image[1:-1, :-2], out=gradient.imag[1:-1, 1:-1])
    unknown = np.isnan(gradient) | (gradient == 0)
    gradient[unknown] = 0
    gradient -= ndimage.uniform_filter(gradient, _SHADING)
    gradient[unknown] = 0
    length = np.abs(gradient)
    sample = length[::_SAMPLE_STEP, ::_SAMPLE_STEP]
    if not sample.any():
        return np.zeros_like(gradient)
    length += np.median(sample[sample > 0]) / 2  # the weakest gradients are mostly noise
    gradient *= 1 / length
    return gradient if signed else gradient * gradient


def best_poses(
    moving: np.ndarray, fixed: np.ndarray, poses: Iterable[tuple[float, float]], signed: bool
) -> list[Alignment]:
    """The few best of `poses`, each at its best shift. A pose is a scale, and a turn in radians."""

    @cache
    def moving_thumbnail(step: int) -> Field:
        return Field(reduced(Field.of(moving), step))

    @cache
    def fixed_directions(step: int) -> np.ndarray:
        return directions(reduced(Field.of(fixed), step)[0], signed)

    corners = np.indices((2, 2)).reshape(2, 4) * np.reshape(moving.shape, (2, 1))
    candidates = []
    for scale, turn in poses:
        checkpoint()
        side = min(math.sqrt(fixed.size), math.sqrt(moving.size) / scale)  # of what both may show
        step = max(round(side / _THUMBNAIL), 1)
        moving_step = max(round(step * scale), 1)
        cos = math.cos(turn)
        sin = math.sin(turn)
        matrix = scale * np.array([[cos, -sin], [sin, cos]])
        outline = np.linalg.solve(matrix, corners)
        origin = outline.min(axis=1)
        shape = tuple(math.ceil(length) for length in np.ptp(outline, axis=1))
        upright = Alignment.affine(matrix, matrix @ origin, shape).reduced(step, moving_step)
        turned = directions(upright.warp(moving_thumbnail(moving_step))[0], signed)
        strength, shift = _best_shift(turned, fixed_directions(step))
        candidates.append((strength, matrix, matrix @ (origin + step * shift)))
    candidates.sort(key=lambda candidate: -candidate[0])
    best = candidates[:_BEST_POSES]
    return [Alignment.affine(matrix, offset, fixed.shape) for _, matrix, offset in best]


def _best_shift(moving: np.ndarray, fixed: np.ndarray) -> tuple[float, np.ndarray]:
    """The highest correlation, over what chance gives; and what it adds to a place in `fixed`."""
    shape = [fft.next_fast_len(a + b) for a, b in zip(moving.shape, fixed.shape, strict=True)]
    correlation = fft.ifft2(fft.fft2(moving, shape) * fft.fft2(fixed, shape).conj()).real
    peak = np.array(np.unravel_index(correlation.argmax(), shape))
    chance = math.sqrt(min(np.count_nonzero(moving), np.count_nonzero(fixed)) + 1)
    return correlation.max() / chance, np.where(peak < moving.shape, peak, peak - shape)


def cell_correlations(moved: np.ndarray, fixed: np.ndarray, reach: int) -> np.ndarray:
    """(row of cells, column of cells, shift down, shift across), for shifts up to `reach`.

    Each is the sum, over a cell of `fixed`, of its `directions` times those of `moved` so far away.
    """
    cells = [math.ceil(side / CELL) for side in fixed.shape]
    spare = [count * CELL - side for count, side in zip(cells, fixed.shape, strict=True)]
    fixed = np.pad(fixed, [(0, more) for more in spare]).view(np.float32)
    moved = np.pad(moved, [(reach, reach + more) for more in spare]).view(np.float32)
    out = np.empty((*cells, 2 * reach + 1, 2 * reach + 1), np.float32)
    run_all(lambda row: _correlate_cells(moved, fixed, row * CELL, out[row]), range(cells[0]))
    return out


def peaks(correlations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best shift of each cell as (2, row, col), to a part of a pixel; and its correlation."""
    side = correlations.shape[-1]
    flat = correlations.reshape(*correlations.shape[:2], -1)
    best = flat.argmax(axis=-1)

    def value_at(index: np.ndarray) -> np.ndarray:
        return np.take_along_axis(flat, index[..., None] % side**2, -1)[..., 0]

    top = value_at(best)
    shifts = np.array(np.divmod(best, side), float)
    for shift, stride in zip(shifts, (side, 1), strict=True):
        before = value_at(best - stride)
        after = value_at(best + stride)
        bend = 2 * top - before - after
        inner = (shift > 0) & (shift < side - 1) & (bend > 0)
        shift[inner] += (after - before)[inner] / (2 * bend[inner])  # the top of a parabola
    return shifts - side // 2, top


@summing_kernel
def _correlate_cells(moved: np.ndarray, fixed: np.ndarray, top: int, out: np.ndarray) -> None:
    """One row of cells. A pixel is two numbers in a row: the parts of its direction."""
    products = np.empty(fixed.shape[1], np.float32)
    for down in range(out.shape[1]):
        for across in range(out.shape[2]):
            products[:] = 0
            for row in range(top, top + CELL):
                own = fixed[row]
                other = moved[row + down, 2 * across :]
                for i in range(len(products)):
                    products[i] += own[i] * other[i]
            for cell in range(len(out)):
                total = np.float32(0)
                for i in range(2 * CELL):
                    total += products[np.uintp(2 * CELL * cell + i)]
                out[cell, down, across] = total
