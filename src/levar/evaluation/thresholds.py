"""Ways to choose a threshold, and what a slider needs to move one live."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from levar.base.arrays import Array
from levar.base.progress import Progress, reports_progress
from levar.detection.result import Detection
from levar.evaluation.curves import pooled_roc
from levar.evaluation.ranks import Values
from levar.evaluation.scores import as_score, as_truth
from levar.recipe.settings import Recipe

_BINS = 256


def flag(score: np.ndarray, threshold: float, out: np.ndarray | None = None) -> np.ndarray:
    """Write ``score > threshold`` into `out` (bool or integer), and return it.

    This is the live mask: one pass, with no size limits or hole filling. NaN is never flagged.
    """
    if out is None:
        out = np.empty(score.shape, bool)
    with np.errstate(over="ignore"):  # a threshold beyond float32 is as good as infinite
        np.greater(score, float(threshold), out=out.view(bool) if out.itemsize == 1 else out)
    return out


def choose_threshold(
    score: Array, recipe: Recipe, *, default: float, truth: Array | None = None
) -> float:
    """The threshold that `recipe` asks for, as a number: the mask is ``score > threshold``.

    Parameters
    ----------
    score
        In memory or lazy. Only its valid (not NaN) pixels count.
    recipe
        Its `threshold` (a value, "otsu", "f1" or "youden"), `percentile` or `false_alarm_rate`.
    default
        The answer when the recipe sets none of them, or the score has no finite pixel.
    truth
        The known anomalies, which "f1", "youden" and a false-alarm rate need.
    """
    rule = recipe.threshold
    rate = recipe.false_alarm_rate
    if rule is not None and not isinstance(rule, str):
        return float(rule)
    if rule is None and rate is None and recipe.percentile is None:
        return float(default)
    score = as_score(score)
    if rule == "otsu" or recipe.percentile is not None:
        values = Values([score])
        if np.isnan(values.survey.low):
            return float(default)
        return (
            _otsu(values) if recipe.percentile is None else _percentile(values, recipe.percentile)
        )
    if truth is None:
        asked = f"threshold={rule!r}" if rate is None else f"false_alarm_rate={rate!r}"
        raise ValueError(
            f"{asked} needs a truth map. Give one, or threshold by value, percentile or 'otsu'."
        )
    if rate is not None:
        return at_false_alarm_rate([score], [as_truth(truth, score)], rate)
    return best_threshold([score], [as_truth(truth, score)], str(rule))


def at_false_alarm_rate(scores: Sequence[Array], truths: Sequence[Array], rate: float) -> float:
    """The lowest threshold that flags at most the share `rate` of the normal pixels."""
    normal = Values(scores, truths)
    size = normal.survey.size
    if size == 0:
        raise ValueError("A false-alarm rate needs valid pixels that the truth marks as normal.")
    rank = max(size - 1 - int(rate * size * (1 + 1e-12)), 0)  # 0.29 * 100 falls short of 29
    return _finite(normal.at_ranks(rank, rank)[0])


def best_threshold(scores: Sequence[Array], truths: Sequence[Array], rule: str) -> float:
    """The threshold with the best pixel F1 ("f1") or tpr - fpr ("youden").

    It lies midway between the last score flagged and the next, so it survives rounding.
    """
    curve = pooled_roc(scores, truths)
    rises = np.flatnonzero(curve.tpr[1:] > curve.tpr[:-1]) + 1  # only these can be the best
    tpr = curve.tpr[rises]
    fpr = curve.fpr[rises]
    merit = tpr / (1 + tpr + fpr * curve.negatives / curve.positives) if rule == "f1" else tpr - fpr
    last = _finite(curve.thresholds[rises[merit.argmax()]])
    following = Values(scores).next_below(last)
    if following == -np.inf:
        return _finite(last - max(abs(last), 1))
    middle = last / 2 + following / 2
    has_room = all(flag(np.array([last], score.dtype), middle)[0] for score in scores)
    return middle if has_room else following


def _finite(threshold: float) -> float:
    """A threshold must be a number that a recipe can hold."""
    return float(np.nan_to_num(threshold))


def _percentile(values: Values, percentile: float) -> float:
    size, low, high, _ = values.survey
    place = (size - 1) * (percentile / 100)
    pair = values.at_ranks(int(place), min(int(place) + 1, size - 1)).clip(low, high)
    return float(pair[0] + (pair[-1] - pair[0]) * (place - int(place)))


def _otsu(values: Values) -> float:
    from skimage.filters import threshold_otsu

    _, low, high, _ = values.survey
    if low == high:
        return high
    counts = np.sum(list(values.each(partial(_histogram, low, high))), axis=0)
    return float(low + (threshold_otsu(hist=counts) + 0.5) * (high - low) / _BINS)


def _histogram(low: float, high: float, values: np.ndarray) -> np.ndarray:
    counts = np.zeros(_BINS + 1, np.int64)
    for first in range(0, len(values), 2**15):  # in pieces that stay in the cache
        piece = values[first : first + 2**15]
        finite = np.isfinite(piece)
        bins = ((piece if finite.all() else piece[finite]) - np.float64(low)) * (
            _BINS / (high - low)
        )
        counts += np.bincount(bins.astype(np.intp), minlength=_BINS + 1)
    counts[-2] += counts[-1]  # the last bin includes its upper edge
    return counts[:-1]


@dataclass(frozen=True, eq=False)
class ScoreSummary:
    """The distribution of a score, small enough to consult at every move of a slider.

    Attributes
    ----------
    low, high
        The least and the greatest finite value; 0 and 1 if there is none.
    edges, counts
        A histogram of the finite values. The bins are even across the bulk of the values and
        widen geometrically along the tails, so that one hot pixel does not squeeze the rest.
    contrast_limits
        A display range that shows the background and lets anomalies stand out.
    knots, percentiles
        Ascending values, and the percentile of each.
    """

    low: float
    high: float
    edges: np.ndarray = field(repr=False)
    counts: np.ndarray = field(repr=False)
    knots: np.ndarray = field(repr=False)
    percentiles: np.ndarray = field(repr=False)

    @property
    def contrast_limits(self) -> tuple[float, float]:
        low = self.value_at(0.1)
        high = self.value_at(99.9)
        return (low, high) if low < high else (float(self.edges[0]), float(self.edges[-1]))

    def value_at(self, percentile: float) -> float:
        """About the score below which `percentile` per cent of the valid pixels lie."""
        return float(np.interp(percentile, self.percentiles, self.knots))

    def position_of(self, value: float) -> float:
        """Where a score lies along the histogram, from 0 to 1."""
        return float(np.interp(value, self.edges, np.linspace(0, 1, len(self.edges))))

    def value_along(self, position: float, step: float = 0.001) -> float:
        """The score at a position, with no more digits than tell it from the next `step`."""
        around = [position - step, position, position + step]
        before, value, after = np.interp(around, np.linspace(0, 1, len(self.edges)), self.edges)
        if after == before or not 0 < position < 1:
            return float(value)
        return round(float(value), -int(np.floor(np.log10((after - before) / 2))))


def summarise(score: Array) -> ScoreSummary:
    """Summarise the valid pixels of a score, in memory or lazy, in two passes."""
    values = Values([as_score(score)])
    _, low, high, sample = values.survey
    if np.isnan(low):
        low = 0.0
        high = 1.0
    sample = np.concatenate([[low], sample[np.isfinite(sample)], [high]])
    edges = _long_tail_edges(sample)
    # Exact counts at many knots, which crowd towards the top, where thresholds lie.
    last = len(sample) - 1
    ranks = np.concatenate([np.linspace(0, last, 1024), last + 1 - np.geomspace(1, last, 1024)])
    knots = np.unique(np.concatenate([sample[ranks.astype(int)], edges.clip(low, high)]))
    limits = np.concatenate([knots, np.nextafter(knots, np.inf), edges])
    below = values.count_below(limits)
    under, up_to, at_edges = np.split(below - below[0], [len(knots), 2 * len(knots)])
    at_edges[-1] = up_to[-1]
    # A tied value spans a range of percentiles, so each knot is listed with both its ends.
    spans = np.column_stack([np.minimum(under, up_to - 1), up_to - 1]).ravel().clip(0)
    percentiles = 100 * spans / max(up_to[-1] - 1, 1)
    return ScoreSummary(low, high, edges, np.diff(at_edges), np.repeat(knots, 2), percentiles)


def _long_tail_edges(sample: np.ndarray) -> np.ndarray:
    low, lower, middle, upper, high = np.quantile(sample, [0, 0.25, 0.5, 0.75, 1])
    if low == high:
        return np.linspace(low, low + max(abs(low), 1), _BINS + 1)
    spread = max(upper - lower, (high - low) * 1e-12) if upper > lower else high - low
    first, last = np.arcsinh((np.array([low, high]) - middle) / spread)
    inner = middle + spread * np.sinh(np.linspace(first, last, _BINS + 1)[1:-1])
    return np.unique(np.concatenate([[low], inner.clip(low, high), [high]]))


@reports_progress
def study_threshold(
    scores: Iterable[Detection | Array],
    truths: Iterable[Array],
    *,
    rule: str = "f1",
    false_alarm_rate: float | None = None,
    progress: Progress | None = None,
) -> float:
    """The one threshold that serves several labelled images best.

    The valid pixels of all the images are pooled, so an image without anomalies counts too.
    Save the answer with ``recipe.replace(threshold=...)`` to apply it to other images.

    Parameters
    ----------
    scores
        One `Detection` or score an image, all made with the same settings. Sizes may differ.
    truths
        One map an image; nonzero marks an anomaly.
    rule
        "f1" for the best pixel F1, or "youden" for the best tpr - fpr.
    false_alarm_rate
        Instead of `rule`: the lowest threshold that flags at most this share of normal pixels.
    progress
        Called with the share done.
    """
    if rule not in ("f1", "youden"):
        raise ValueError(f"rule must be 'f1' or 'youden', not {rule!r}.")
    rate = Recipe(false_alarm_rate=false_alarm_rate).false_alarm_rate
    images = [as_score(score) for score in scores]
    maps = list(truths)
    if not images or len(images) != len(maps):
        raise ValueError(
            "A study needs at least one score, and one truth map for each; "
            f"there are {len(images)} scores and {len(maps)} truth maps."
        )
    maps = [
        as_truth(truth, score, f"The truth of image {number}")
        for number, (score, truth) in enumerate(zip(images, maps, strict=True), 1)
    ]
    if rate is not None:
        return at_false_alarm_rate(images, maps, rate)
    return best_threshold(images, maps, rule)
