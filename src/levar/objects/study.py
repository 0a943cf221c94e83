"""One threshold for a whole study, from its labelled images."""

from collections.abc import Iterable

from levar.arrays import Array
from levar.detection.result import Detection
from levar.objects.thresholds import at_false_alarm_rate, best_threshold
from levar.progress import Progress, silent
from levar.recipe import Recipe
from levar.scores.blocks import as_score, as_truth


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
    images, maps = [as_score(score) for score in scores], list(truths)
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
        return at_false_alarm_rate(images, maps, rate, progress or silent)
    return best_threshold(images, maps, rule, progress or silent)
