"""Objects, ROC and the steps around a detector, each beside the usual way to do it."""

from functools import partial

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_otsu
from sklearn.metrics import roc_auc_score

import levar
from levar.blocks.field import Field
from levar.detection.denoise import denoise
from levar.detection.flatten import flatten
from levar.evaluation.thresholds import choose_threshold


def cases(side):
    """The fields of each `timing.Case`. At the least, each reads a float64 image once."""
    for name, *rest in _cases(side):
        yield f"{name}, {side}x{side}", *rest, side**2 * (2 if name == "shrink" else 8)


def _cases(side):
    rng = np.random.default_rng(0)
    score = rng.chisquare(8, (side, side)) / 8
    for name, share in (("rare", 0.005), ("common", 0.5)):
        truth = rng.random(score.shape) < share
        raised = score + truth
        yield (
            f"roc, {name} positives",
            partial(levar.roc, raised, truth),
            "scikit-learn roc_auc_score",
            partial(roc_auc_score, truth.ravel(), raised.ravel()),
        )

    blobs = ndimage.gaussian_filter(score, 1.5)
    for name, percentile, fill_holes in (
        ("few objects", 99.99, False),
        ("many objects", 96, False),
        ("many objects, holes filled", 96, True),
    ):
        options = {"threshold": np.percentile(blobs, percentile), "fill_holes": fill_holes}
        yield (
            f"segment, {name}",
            partial(levar.segment, blobs, **options),
            "scipy.ndimage.label and bincount",
            partial(plain_segment, blobs, **options),
        )
    for name, recipe, other_name, other in (
        ("percentile", {"percentile": 99}, "numpy.nanpercentile", partial(np.nanpercentile, q=99)),
        ("Otsu", {"threshold": "otsu"}, "scikit-image threshold_otsu", plain_otsu),
    ):
        ours = partial(choose_threshold, score, levar.Recipe(**recipe), default=4)
        yield f"threshold, {name}", ours, other_name, partial(other, score)

    radius = np.hypot(*np.ogrid[-1.2 : 1.2 : side * 1j, -1.4 : 1.4 : side * 1j])
    face = radius < 1
    image = np.where(face, 0.6 - 0.2 * radius**2, 0.05) + 0.005 * rng.normal(size=face.shape)
    yield (
        "flatten",
        partial(flatten, Field.of(image, face), 8),
        "scipy.ndimage.gaussian_filter",
        partial(plain_flatten, image, face, 8),
    )
    inside = np.where(face, score, np.nan)
    yield (
        "denoise, gaussian",
        partial(denoise, inside, "gaussian"),
        "scipy.ndimage.gaussian_filter",
        partial(plain_smooth, inside, 1),
    )


def plain_segment(score, threshold, fill_holes):
    """The same table, from the flagged pixels alone: far faster than regionprops."""
    mask = ndimage.binary_fill_holes(score > threshold) if fill_holes else score > threshold
    labels, count = ndimage.label(mask, np.ones((3, 3)))
    flagged = np.flatnonzero(mask)
    owners, values = labels.ravel()[flagged] - 1, score.ravel()[flagged]
    area, peak = np.bincount(owners), np.full(count, -np.inf)
    np.maximum.at(peak, owners, values)
    means = [np.bincount(owners, x) / area for x in (values, *np.divmod(flagged, score.shape[1]))]
    ranks = np.argsort(np.argsort(-peak)) + 1
    labels.ravel()[flagged] = ranks[owners]
    return labels, area, peak, means, flagged[values == peak[owners]], np.isnan(score).sum()


def plain_otsu(score):
    return threshold_otsu(score[np.isfinite(score)])


def plain_flatten(image, mask, scale):
    blur = partial(ndimage.gaussian_filter, sigma=scale, mode="constant")
    weight = np.maximum(blur(mask * 1.0), 1e-30)
    for _ in range(2):
        image = image - blur(image * mask) / weight
    return np.where(mask, image, np.nan)


def plain_smooth(score, sigma):
    blur, valid = partial(ndimage.gaussian_filter, sigma=sigma, mode="constant"), ~np.isnan(score)
    return blur(np.where(valid, score, 0)) / np.where(valid, blur(valid * 1.0), np.nan)
