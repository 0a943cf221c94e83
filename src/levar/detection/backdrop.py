"""Telling a subject from its backdrop, in a reduced image."""

import math

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_otsu

from levar.detection.blur import local_mean

_LEAST_PIXELS = 700  # anything smaller is a spot, and no subject
_LEAST_SHARE_ON_DARK, _LEAST_SHARE_ON_BRIGHT = 0.03, 0.12  # a dark patch may be a lesion on skin
_STEEPNESS = 4  # how many times steeper than the backdrop an outline is
_WIDEST_OUTLINE = 0.2  # of the image's side; a slower change is shading
_LEAST_SIDE, _CLIPPED = 16, 0.002  # the second is the share of outliers at either end
_DEVIATIONS, _CUT = 4, (0.06, 0.5)  # the subject differs by so many, or by a share of the contrast
_DEEPEST_OUTLINE = 0.4  # of the subject's depth
_MIDDLE, _CORNERS = 0.15, 0.9  # squared radii: of half the side, and of the furthest border
_BRIGHT_BORDER = 0.55  # with this share of the border bright, the backdrop is
_FURTHER_IN = 3, 8  # the rings, beyond each one, whose bend it is compared with
_NOISE_BEND, _LEAST_BEND = 0.4, 2e-4  # always allowed: shares of the noise and of the contrast
_EDGE_BEND = 0.3  # of the sharpest bend: so far, the outline has certainly not ended
_MAD_OF_BEND = 0.675 * math.sqrt(20)  # for noise of unit deviation


def find_subject(image: np.ndarray, step: int) -> np.ndarray | None:
    """The subject, less its outline, or None if there is no backdrop.

    Each pixel of `image` is the mean of `step` x `step` pixels, or NaN.
    """
    known = ~np.isnan(image)
    low, high = np.quantile(image[known], [_CLIPPED, 1 - _CLIPPED])
    if min(image.shape) < _LEAST_SIDE or high - low <= 1e-12 * abs(high):
        return None
    image = (image.clip(low, high) - low) / (high - low)
    smooth = local_mean(image, 1.0, (3, 3), tuple(slice(0, side) for side in image.shape))
    unknown = ~known
    if unknown.any():  # dead pixels and lines are bridged, or they would break the subject up
        unknown = ndimage.binary_opening(unknown, np.ones((3, 3))) | np.isnan(smooth)
        smooth[unknown] = np.nan
        image, known = np.where(known, image, smooth), ~unknown
        unknown = _joined_to(unknown, _frame(image.shape))
    border = known & (_frame(image.shape) | ndimage.binary_dilation(unknown))

    split = _otsu(smooth[known])
    on_bright = _backdrop_is_bright(smooth > split, known, border)
    if on_bright:
        image, smooth, split = 1 - image, 1 - smooth, 1 - split
    least = _LEAST_SHARE_ON_BRIGHT if on_bright else _LEAST_SHARE_ON_DARK
    least = max(least * known.sum(), _LEAST_PIXELS / step**2)
    for _ in range(2):  # beside a sliver of backdrop, the first split parts light from shade
        side = smooth <= split
        if not (side & border).any() or not (smooth > split).any():
            break
        subject = _subject_against(
            side & border, smooth > split, image, smooth, border, least, step
        )
        if subject is not None:
            return subject
        split = _otsu(smooth[side])
    return None


def _subject_against(
    sample: np.ndarray,
    lit: np.ndarray,
    image: np.ndarray,
    smooth: np.ndarray,
    border: np.ndarray,
    least_area: float,
    step: int,
) -> np.ndarray | None:
    """What stands out from the backdrop that `sample` is taken from, if it has an outline."""
    known = ~np.isnan(image)
    # The cut lies close to the backdrop's level, so that the subject's shaded side is kept.
    level, spread = _plane_through(smooth, sample)
    contrast = np.median(smooth[lit]) - np.median(smooth[sample])
    differs = abs(smooth - level) > min(
        max(_DEVIATIONS * spread, _CUT[0] * contrast), _CUT[1] * contrast
    )

    pieces, _ = ndimage.label(~_joined_to(~differs, border) & known)
    large = np.bincount(pieces.ravel()) >= least_area
    subject = large[pieces] & (pieces > 0)
    backdrop = known & ~subject
    if not subject.any() or not backdrop.any():
        return None

    depth = np.ceil(ndimage.distance_transform_edt(~backdrop)).astype(int)
    rings = np.arange(1, max(int(_DEEPEST_OUTLINE * depth[subject].max()), 2) + 1)
    down, across = np.gradient(smooth)
    slope = np.sqrt(down**2 + across**2)
    outline = rings[_ring_means(slope, depth, subject & ~np.isnan(slope))[rings].argmax()]
    steepest = _median(slope[subject & (depth == outline)])
    widest = _WIDEST_OUTLINE * math.sqrt(known.sum())
    if not (steepest >= _STEEPNESS * _median(slope[backdrop]) and steepest * widest >= contrast):
        return None
    return subject & (depth > _outline_depth(image, depth, subject, rings, contrast, step))


def _median(values: np.ndarray) -> float:
    return np.nan if np.isnan(values).all() else float(np.nanmedian(values))


def _frame(shape: tuple[int, ...]) -> np.ndarray:
    frame = np.ones(shape, bool)
    frame[1:-1, 1:-1] = False
    return frame


def _joined_to(mask: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    labels, count = ndimage.label(mask)
    return (np.bincount(labels[seeds], minlength=count + 1) > 0)[labels] & mask


def _otsu(values: np.ndarray) -> float:
    """The level that best parts `values`, from 0 to 1, into two classes."""
    return (threshold_otsu((values * 255).astype(int)) + 1) / 255


def _backdrop_is_bright(bright: np.ndarray, known: np.ndarray, border: np.ndarray) -> bool:
    """Whether the middle of the image is dark, and its border or its corners are bright."""
    down, across = np.meshgrid(
        *(np.linspace(-1, 1, n) for n in bright.shape), indexing="ij", sparse=True
    )
    radius = down**2 + across**2
    middle, corners = (
        known & (radius < _MIDDLE),
        border & (radius > _CORNERS * radius[border].max()),
    )
    around = max(bright[border].mean(), bright[corners].mean())
    return bool(2 * bright[middle].sum() < middle.sum() and around > _BRIGHT_BORDER)


def _plane_through(image: np.ndarray, where: np.ndarray) -> tuple[np.ndarray, float]:
    """A plane through most of the chosen pixels, and their deviation from it."""
    rows, columns = np.nonzero(where)
    design, values = np.column_stack([np.ones(len(rows)), rows, columns]), image[where]
    plane = np.array([np.median(values), 0, 0])
    for _ in range(4):
        misses = values - design @ plane
        near = abs(misses) <= 3 * np.median(abs(misses))
        plane += np.linalg.lstsq(design[near], misses[near], rcond=1e-6)[0]
    rows, columns = np.ogrid[: image.shape[0], : image.shape[1]]
    return plane[0] + plane[1] * rows + plane[2] * columns, 1.5 * float(np.median(abs(misses)))


def _ring_means(values: np.ndarray, depth: np.ndarray, where: np.ndarray) -> np.ndarray:
    """The mean at each depth inside the outline, and zeros for a few beyond the last."""
    depths, size = depth[where], depth.max() + 10
    counts = np.bincount(depths, minlength=size)
    return np.bincount(depths, values[where], size) / np.maximum(counts, 1)


def _outline_depth(
    image: np.ndarray,
    depth: np.ndarray,
    subject: np.ndarray,
    rings: np.ndarray,
    contrast: float,
    step: int,
) -> int:
    """How deep a soft outline reaches: as far as the image bends more than it does further in."""
    bend = np.full(image.shape, np.nan)
    bend[1:-1, 1:-1] = np.diff(image[:, 1:-1], 2, axis=0) + np.diff(image[1:-1], 2, axis=1)
    measured = subject & ~np.isnan(bend)
    inner = bend[measured & (depth > rings[-1])]
    if not len(inner):
        return 1
    noise = step * np.median(abs(inner - np.median(inner))) / _MAD_OF_BEND
    profile = _ring_means(bend, depth, measured)
    further_in = np.array([profile[ring:][slice(*_FURTHER_IN)].mean() for ring in rings])
    allowed = 2 * abs(further_in) + max(_NOISE_BEND * noise, _LEAST_BEND * contrast) * step**2
    bends = abs(profile[rings])
    straight = np.append(bends <= allowed, [True] * 3)
    settled = straight[:-2] & straight[1:-1] & straight[2:]
    past_edge = np.flatnonzero(bends >= _EDGE_BEND * bends.max())[-1]
    return int(past_edge + np.argmax(settled[past_edge:]))
