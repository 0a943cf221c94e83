"""The part of an image to analyse: the subject without its backdrop, less a margin."""

import math

import numpy as np

from levar.arrays import Array, as_array, as_integer, as_mask
from levar.engine.jit import kernel
from levar.prepare.blur import block_sums, local_mean

_WORKING_SIDE = 256  # the subject is looked for in a copy reduced to about this size
_LEAST_SHARE, _LEAST_PIXELS = 0.02, 700  # anything smaller is a spot, and no subject
_STEEPNESS = 4  # how many times steeper than the backdrop an outline is
_WIDEST_OUTLINE = 0.2  # of the image's side; a slower change is shading


def shrink(mask: Array, margin: int) -> np.ndarray:
    """The pixels of a 2-D `mask` that are more than `margin` pixels from every pixel outside it.

    The distance is Euclidean. The edge of the image is no outline, so nothing is lost there.
    """
    inside = np.ascontiguousarray(as_mask(mask, np.shape(mask)))
    if inside.ndim != 2:
        raise ValueError(f"A region has rows and columns, not shape {inside.shape}.")
    margin = min(as_integer(margin, "margin"), sum(inside.shape))
    half_widths = np.array([math.isqrt(margin**2 - row**2) for row in range(margin + 1)] + [-1])
    out = np.ones(inside.shape, bool)
    _clear_near_outside(inside, half_widths, out)
    return out


def foreground(image: Array) -> np.ndarray:
    """The subject of a (row, col) image, such as a face, without its backdrop or its outline.

    A backdrop is an even area at the edge of the image, darker or brighter than the subject, and
    parted from it by a clear outline. Where there is none, as in a close-up of skin, every valid
    pixel is kept. Whatever the subject encloses is kept too, so dark spots are never cut out.
    NaN pixels affect nothing, and are never in the result.
    """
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
    subject = _subject(_reduced(values[box], valid[box], step), _LEAST_PIXELS / step**2)
    if subject is not None:
        valid[box] &= subject.repeat(step, axis=1)[:, :width].repeat(step, axis=0)[:height]
    return valid


def _reduced(values: np.ndarray, valid: np.ndarray, step: int) -> np.ndarray:
    """The mean of the valid pixels in each square of `step` pixels."""
    totals = block_sums(values if valid.all() else np.where(valid, values, 0), step)
    with np.errstate(invalid="ignore"):
        return totals / block_sums(valid, step)


def _subject(image: np.ndarray, least_pixels: float) -> np.ndarray | None:
    """The subject in a small image, or None if there is no backdrop."""
    from scipy import ndimage

    known = ~np.isnan(image)
    if min(image.shape) < 16:
        return None
    low, high = np.quantile(image[known], [0.002, 0.998])
    if low == high:
        return None
    image = (image.clip(low, high) - low) / (high - low)
    smooth = local_mean(image, 1.0, (3, 3), tuple(slice(0, side) for side in image.shape))
    smooth[~known] = np.nan
    border = known & ~ndimage.binary_erosion(
        ndimage.binary_fill_holes(known) if not known.all() else known
    )

    split = _two_means(smooth[known])
    bright = smooth > split
    dark = known & ~bright
    if not (bright.any() and dark.any()):
        return None
    is_bright = bright[border].mean() > bright[known].mean() + 0.05 and bright[border].mean() > 0.5
    if bright[border].all():
        is_bright = True
    side = bright if is_bright else dark
    if not (side & border).any():
        return None
    level, spread = _backdrop_level(smooth, side, border)
    contrast = abs(np.median(smooth[known & ~side]) - np.median(smooth[side & border]))
    tolerance = min(max(4 * spread, 0.06 * contrast), 0.5 * contrast)

    alike, _ = ndimage.label(~(abs(smooth - level) > tolerance))
    outer = np.unique(alike[border])
    pieces, _ = ndimage.label(~np.isin(alike, outer[outer > 0]) & known)
    areas = np.bincount(pieces.ravel())
    areas[0] = 0
    large = areas >= max(_LEAST_SHARE * known.sum(), least_pixels)
    subject = large[pieces]
    backdrop = known & ~subject
    if not subject.any() or not backdrop.any():
        return None

    depth = np.ceil(ndimage.distance_transform_edt(~backdrop)).astype(int)
    slope = np.nan_to_num(np.hypot(*np.gradient(smooth)))
    deepest = max(int(0.4 * depth[subject].max()), 2)
    rings = np.arange(1, deepest + 1)
    steepest = _ring_means(slope, depth, subject)[rings].max()
    widest = _WIDEST_OUTLINE * math.sqrt(known.sum())
    if steepest < _STEEPNESS * np.median(slope[backdrop]) or steepest * widest < contrast:
        return None
    return subject & (depth > _outline_depth(image, depth, subject, rings, contrast))


def _two_means(values: np.ndarray) -> float:
    """The level that best parts `values`, from 0 to 1, into two classes (Otsu's)."""
    counts = np.bincount((values * 255).astype(int), minlength=256).astype(float)
    below, moment = np.cumsum(counts), np.cumsum(counts * np.arange(256))
    between = (moment[-1] * below - moment * below[-1]) ** 2
    return (np.argmax(between / np.maximum(below * (below[-1] - below), 1)) + 1) / 255


def _backdrop_level(
    image: np.ndarray, side: np.ndarray, border: np.ndarray
) -> tuple[np.ndarray, float]:
    """A plane through the backdrop's part of the border, and the deviation from it."""
    rows, columns = np.nonzero(side & border)
    design, values = np.column_stack([np.ones(len(rows)), rows, columns]), image[rows, columns]
    plane = np.array([np.median(values), 0, 0])
    for _ in range(4):
        misses = abs(values - design @ plane)
        near = misses <= 3 * np.median(misses)
        plane += np.linalg.lstsq(design[near], (values - design @ plane)[near], rcond=1e-6)[0]
    rows, columns = np.ogrid[: image.shape[0], : image.shape[1]]
    return plane[0] + plane[1] * rows + plane[2] * columns, 1.5 * float(np.median(misses))


def _ring_means(values: np.ndarray, depth: np.ndarray, where: np.ndarray) -> np.ndarray:
    size = depth.max() + 8
    counts = np.bincount(depth[where], minlength=size)
    return np.bincount(depth[where], values[where], size) / np.maximum(counts, 1)


def _outline_depth(
    image: np.ndarray, depth: np.ndarray, subject: np.ndarray, rings: np.ndarray, contrast: float
) -> int:
    """How deep a soft outline reaches: as far as the image bends more than it does inside."""
    bend = np.full(image.shape, np.nan)
    bend[1:-1, 1:-1] = (
        image[2:, 1:-1] + image[:-2, 1:-1] + image[1:-1, 2:] + image[1:-1, :-2]
    ) - 4 * image[1:-1, 1:-1]
    measured = subject & ~np.isnan(bend)
    inner = bend[measured & (depth > rings[-1])]
    if not len(inner):
        return 1
    noise = np.median(abs(inner - np.median(inner))) / (0.675 * math.sqrt(20))
    profile = _ring_means(bend, depth, measured)
    further_in = np.array([profile[ring + 3 : ring + 8].mean() for ring in rings])
    allowed = 2 * abs(further_in) + max(0.4 * noise, 2e-4 * contrast)
    straight = np.append(abs(profile[rings]) <= allowed, [True] * 3)
    past_edge = np.flatnonzero(abs(profile[rings]) >= 0.3 * abs(profile[rings]).max())[-1]
    settled = straight[:-2] & straight[1:-1] & straight[2:]
    return int(past_edge + np.argmax(settled[past_edge:]))


@kernel
def _clear_near_outside(inside: np.ndarray, half_widths: np.ndarray, out: np.ndarray) -> None:
    """Clear a disc around each outside pixel: its lower half going down, its upper going up."""
    height, width = inside.shape
    far = len(half_widths) - 1
    for upwards in range(2):
        gaps = np.full(width, far)  # rows since the last outside pixel of each column
        for step in range(height):
            row = height - 1 - step if upwards else step
            line, kept = inside[row], out[row]
            for column in range(width):
                gaps[column] = min(gaps[column] + 1, far) if line[column] else 0
            left = right = -1
            for column in range(width):
                mirror = width - 1 - column
                left = max(left - 1, half_widths[gaps[column]])
                right = max(right - 1, half_widths[gaps[mirror]])
                kept[column] &= left < 0
                kept[mirror] &= right < 0
