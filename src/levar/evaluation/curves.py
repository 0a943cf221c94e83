"""ROC and precision-recall curves, with their exact areas."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from levar.base.arrays import Array, is_dask
from levar.base.limits import as_integer
from levar.base.progress import Progress, reports_progress
from levar.blocks.jit import kernel
from levar.blocks.threads import run_all
from levar.detection.result import Detection
from levar.evaluation.ranks import Values
from levar.evaluation.scores import as_score, as_truth

FULL_CURVE_PIXELS = 2**24


@dataclass(frozen=True, eq=False, repr=False)
class Curve:
    """A score against the truth at every threshold.

    Point i flags the pixels with ``score >= thresholds[i]``. As in scikit-learn, the first
    point flags nothing and has the threshold infinity.

    Attributes
    ----------
    auc
        The area under the ROC curve: the chance that an anomalous pixel outscores a normal one,
        with ties counted as half.
    average_precision
        The precision at each threshold, weighted by the recall that it adds.
    fpr, tpr, thresholds, precision
        One entry a point: the false-alarm rate, the detection rate (recall), the threshold
        (descending), and the share of the flagged pixels that are anomalous.
    positives, negatives
        The number of pixels that count as anomalous, and as normal.
    unscored, left_out
        The anomalous pixels without a score that count as missed, and those that do not count.
    """

    auc: float
    average_precision: float
    fpr: np.ndarray
    tpr: np.ndarray
    thresholds: np.ndarray
    positives: int
    negatives: int
    unscored: int = 0
    left_out: int = 0

    def __repr__(self) -> str:
        text = f"AUC {self.auc:.4f}, average precision {self.average_precision:.3f}"
        marked = f"of the {self.positives + self.left_out:,} true pixels"
        if self.unscored:
            text += f"; {self.unscored:,} {marked} have no score, and count as missed"
        if self.left_out:
            text += f"; {self.left_out:,} {marked} were not analysed, and are left out"
        return text

    @cached_property
    def precision(self) -> np.ndarray:
        hits = self.tpr * self.positives
        flagged = hits + self.fpr * self.negatives
        return np.divide(hits, flagged, out=np.ones_like(hits), where=flagged > 0)

    def at(self, threshold: float) -> tuple[float, float]:
        """(fpr, tpr) of the mask ``score > threshold``."""
        ascending = self.thresholds[:0:-1]  # np.searchsorted would copy this view
        point = len(ascending) - bisect_right(ascending, threshold)
        return float(self.fpr[point]), float(self.tpr[point])

    def thinned(self, n: int = 1000) -> "Curve":
        """At most `n` of the points, for a plot or a table. The areas stay exact.

        The points are spread along the ROC curve, and also on a logarithmic false-alarm axis,
        where the useful thresholds and most of the precision-recall curve lie.
        """
        if len(self.fpr) <= as_integer(n, "n", 2):
            return self
        each = (n - 2) // 4
        rates = np.concatenate([np.linspace(0, 1, each), np.geomspace(1 / self.negatives, 1, each)])
        rises = np.searchsorted(self.tpr, np.linspace(0, self.tpr[-1], each))
        chosen = [[0, len(self.fpr) - 1], np.searchsorted(self.fpr, rates), rises]
        points = np.unique(np.concatenate([*chosen, np.maximum(rises - 1, 0)]))
        return replace(
            self, fpr=self.fpr[points], tpr=self.tpr[points], thresholds=self.thresholds[points]
        )


@reports_progress
def roc(
    score: Detection | Array,
    truth: Array,
    *,
    mask: Array | None = None,
    progress: Progress | None = None,
) -> Curve:
    """The ROC and precision-recall curves of a score, with exact AUC and average precision.

    Parameters
    ----------
    score
        A `Detection`: truth that it left without a score counts as missed. Or an array in which
        higher means more anomalous: it cannot tell why a pixel is NaN or masked, so those are
        left out. Infinities rank at the two ends.
    truth
        The same shape; nonzero marks an anomaly.
    mask
        True marks the pixels to use; by default the `mask` that `detect` was given.
    progress
        Called with the share done.

    Returns
    -------
    Curve
        One point for each distinct score. For a Dask score, or one of more than 4096 x 4096
        pixels, it has every corner but only a sample of the points on the level stretches
        between them: the areas are still exact, and only the anomalous pixels are held.

    Raises
    ------
    ValueError
        If the shapes differ, or the valid pixels are all of one class.

    Examples
    --------
    >>> roc([0.1, 0.4, 0.35, 0.8], [0, 0, 1, 1]).auc
    0.75
    """
    detection = score
    score = as_score(score)
    if isinstance(detection, Detection):
        truth = detection.aligned(truth)
        mask = detection.given_region if mask is None else detection.aligned(mask)
    counted = truth = as_truth(truth, score)
    if mask is not None:
        mask = as_truth(mask, score, "mask")
        score = np.where(mask, score, np.nan)
        counted = truth & mask
    try:
        curve = pooled_roc([score], [truth])
    except ValueError:
        scored = ~np.isnan(score)
        if truth.any() and scored.any() and not (truth & scored).any():
            raise ValueError("All of the truth lies on pixels that have no score.") from None
        raise
    positives = (
        int(np.count_nonzero(counted)) if isinstance(detection, Detection) else curve.positives
    )
    share = curve.positives / positives
    return replace(
        curve,
        auc=share * curve.auc,
        average_precision=share * curve.average_precision,
        tpr=np.multiply(curve.tpr, share, out=curve.tpr) if share < 1 else curve.tpr,
        positives=positives,
        unscored=positives - curve.positives,
        left_out=int(np.count_nonzero(truth)) - positives,
    )


def threshold_areas(score: Array, truth: Array, positives: int) -> tuple[float, float]:
    """The other two areas of the 3D ROC: under the detection rate, and under the false-alarm rate,
    as the threshold runs over the score scaled from 0 to 1.

    Each is the mean scaled score of its class. `positives` counts the unscored truth too.
    """
    _, low, high, _ = Values([score]).survey
    truth = as_truth(truth, score)
    span = high - low or 1.0

    def total(values: np.ndarray) -> tuple[float, int]:
        return float((values.clip(low, high) - low).sum(dtype=float)) / span, len(values)

    (found, _), (false, negatives) = (
        np.sum(list(Values([score], [others]).each(total)), axis=0) for others in (~truth, truth)
    )
    return float(found / positives), float(false / negatives)


def pooled_roc(scores: Sequence[Array], truths: Sequence[Array]) -> Curve:
    """One curve over the pixels of several scores, given by `as_score` and `as_truth`."""
    small = sum(score.size for score in scores) <= FULL_CURVE_PIXELS
    if small and not any(is_dask(score) for score in scores):
        thresholds, hits, alarms = _every_point(scores, truths)
    else:
        thresholds, hits, alarms = _corners(scores, truths)
    positives = int(hits[-1])
    negatives = int(alarms[-1])
    if positives + negatives == 0:
        raise ValueError("The score has no valid pixel to compare with the truth.")
    if positives == 0 or negatives == 0:
        raise ValueError(
            f"The truth marks {'all' if positives else 'none'} of the {positives + negatives:,} "
            "valid pixels as anomalous; a ROC curve needs both anomalous and normal pixels."
        )
    auc, average_precision = _areas_and_rates(hits, alarms)
    return Curve(auc, average_precision, alarms, hits, thresholds, positives, negatives)


def _every_point(
    scores: Sequence[np.ndarray], truths: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sorting the values of each class is several times faster than one argsort of them all."""
    score, truth = (
        arrays[0].ravel() if len(arrays) == 1 else np.concatenate(arrays, axis=None)
        for arrays in (scores, truths)
    )
    values = np.empty(len(score), score.dtype)
    count = _split(score, truth, values)
    classes = run_all(_sort, [values[:count], values[count:]])
    points = np.empty((3, len(values) + 1))
    thresholds, hits, alarms = points[:, : _merge(*classes, points)]
    return thresholds, hits, alarms


def _corners(
    scores: Sequence[Array], truths: Sequence[Array]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The curve turns only at the scores of anomalous pixels, so the others are just counted."""
    anomalous = Values(scores, [~truth for truth in truths])
    positives = np.sort(np.concatenate(list(anomalous.each(np.copy))).astype(np.float64))
    normal = Values(scores, truths)
    size, low, high, sample = normal.survey
    ends = np.nan_to_num([low, high])
    tail = np.linspace(sample[np.isfinite(sample)].max(initial=ends[0]), ends[1], 256)
    just_above = np.nextafter(positives[np.isfinite(positives)], np.inf)
    knots = np.unique(np.concatenate([[-np.inf], sample, tail, positives, just_above]))
    hits = len(positives) - np.searchsorted(positives, knots)
    alarms = size - normal.count_below(knots)
    return np.append(np.inf, knots[::-1]), np.append(0.0, hits[::-1]), np.append(0.0, alarms[::-1])


def _sort(values: np.ndarray) -> np.ndarray:
    values.sort()
    return values[: np.searchsorted(values, np.nan)]


@kernel
def _split(score: np.ndarray, truth: np.ndarray, out: np.ndarray) -> int:
    """Put anomalous pixels at the front of `out`, and the rest at the back. No branches."""
    front = 0
    back = len(out) - 1
    for i in range(len(score)):
        out[front] = out[back] = score[i]
        front += truth[i]
        back -= 1 - truth[i]
    return front


@kernel
def _merge(positives: np.ndarray, negatives: np.ndarray, points: np.ndarray) -> int:
    """Fill `points` with each distinct value, downwards, and how many of each class reach it."""
    points[0, 0] = np.inf
    points[1, 0] = 0
    points[2, 0] = 0
    p = len(positives)
    n = len(negatives)
    count = 0
    last = np.nan
    while p + n > 0:
        positive = positives[p - 1] if p else -np.inf
        negative = negatives[n - 1] if n else -np.inf
        value = max(positive, negative)
        p -= (p > 0) & (positive == value)
        n -= (n > 0) & (negative == value)
        count += value != last
        last = points[0, count] = value
        points[1, count] = len(positives) - p
        points[2, count] = len(negatives) - n
    return count + 1


@kernel
def _areas_and_rates(hits: np.ndarray, alarms: np.ndarray) -> tuple[float, float]:
    """AUC and average precision from running counts, which are turned into rates in place."""
    positives = hits[-1]
    negatives = alarms[-1]
    area = precision = last_hits = last_alarms = 0.0
    for i in range(1, len(hits)):
        area += (alarms[i] - last_alarms) * (hits[i] + last_hits)
        precision += (hits[i] - last_hits) * hits[i] / max(hits[i] + alarms[i], 1.0)
        last_hits = hits[i]
        last_alarms = alarms[i]
        hits[i] /= positives
        alarms[i] /= negatives
    return area / (2 * positives * negatives), precision / positives
