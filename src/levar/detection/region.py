"""The part of an image to analyse: the subject without its backdrop, less a margin."""

import math

import numpy as np

from levar.base.arrays import Array, as_array, as_integer, as_mask
from levar.base.progress import checkpoint
from levar.detection.blur import block_sums

_WORKING_SIDE = 256  # the subject is looked for in a copy reduced to about this size


def shrink(mask: Array, margin: int) -> np.ndarray:
    """The pixels of a 2-D `mask` that are more than `margin` pixels from every pixel outside it.

    The distance is Euclidean. The edge of the image is no outline, so nothing is lost there.
    """
    inside = np.asarray(as_mask(mask, np.shape(mask)))
    if inside.ndim != 2:
        raise ValueError(f"A region has rows and columns, not shape {inside.shape}.")
    margin = min(as_integer(margin, "margin"), sum(inside.shape))
    # A disc, row by row from its middle: each row is narrowed by all the steps that follow it.
    out, half_width = inside.copy(), margin
    for row in range(1, margin + 2):
        checkpoint()
        narrower = math.isqrt(max(margin**2 - row**2, 0))
        for _ in range(half_width - narrower):
            checkpoint()
            before = out.copy()
            out[:, 1:] &= before[:, :-1]
            out[:, :-1] &= before[:, 1:]
        if row > margin or not out.any():
            break
        out[row:] &= inside[:-row]
        out[:-row] &= inside[row:]
        half_width = narrower
    return out


def foreground(image: Array) -> np.ndarray:
    """The subject of a (row, col) image, such as a face, without its backdrop or its outline.

    A backdrop is an even area at the edge of the image, darker or brighter than the subject, and
    parted from it by a clear outline. Where there is none, as in a close-up of skin, every valid
    pixel is kept. Whatever the subject encloses is kept too, so dark spots are never cut out.
    NaN pixels affect nothing, and are never in the result.
    """
    from levar.detection.backdrop import find_subject

    values = np.ma.filled(np.asanyarray(as_array(image)[...], dtype=float), np.nan)
    if values.ndim != 2:
        raise ValueError(f"The foreground is found in one image, not in shape {values.shape}.")
    valid = np.isfinite(values)
    if not valid.any():
        return valid
    rows, columns = (np.flatnonzero(valid.any(axis=axis)) for axis in (1, 0))
    box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    height, width = values[box].shape
    step = math.ceil(math.sqrt(height * width) / _WORKING_SIDE)
    subject = find_subject(_reduced(values[box], valid[box], step), step)
    if subject is not None:
        valid[box] &= subject.repeat(step, axis=1)[:, :width].repeat(step, axis=0)[:height]
    return valid


def _reduced(values: np.ndarray, valid: np.ndarray, step: int) -> np.ndarray:
    """The mean of the valid pixels in each square of `step` pixels."""
    totals = block_sums(values if valid.all() else np.where(valid, values, 0), step)
    with np.errstate(invalid="ignore"):
        return totals / block_sums(valid, step)
