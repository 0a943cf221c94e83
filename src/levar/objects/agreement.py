"""How well the objects found agree with the truth, by pixel and by object."""

from dataclasses import dataclass

import numpy as np

from levar.base.arrays import Array
from levar.evaluation.scores import as_truth
from levar.objects.runs import Runs
from levar.objects.scanning import runs_above, valid_part
from levar.objects.segmentation import Segmentation


@dataclass(frozen=True)
class Agreement:
    """Shares from 0 to 1. One with nothing to count, such as the precision of no object, is NaN.

    Attributes
    ----------
    pixel_precision, pixel_recall
        The share of flagged pixels that are anomalous, and of anomalous pixels that are flagged.
    object_precision, object_recall
        The share of found objects that overlap the truth, and of true objects that are overlapped.
    """

    pixel_precision: float
    pixel_recall: float
    object_precision: float
    object_recall: float


def agreement(found: Segmentation, truth: Array) -> Agreement:
    """Precision and recall of `found`, the result of `segment`, against a truth map.

    Rejected objects do not count, nor does truth where the score is NaN. True objects are
    8-connected, and one shared pixel makes a match.
    """
    if not isinstance(found, Segmentation):
        raise TypeError(f"found must be the result of levar.segment, not {type(found).__name__}.")
    marked, _ = runs_above(as_truth(truth, found.score), 0)
    true = valid_part(marked, found.score)
    kept = found.kept[found.run_labels - 1]
    flagged = found.runs[kept]
    hits = (flagged & true).area
    right = len(np.unique(found.run_labels[kept][flagged.touches(true)]))
    return Agreement(
        _share(hits, flagged.area),
        _share(hits, true.area),
        _share(right, found.count),
        _share(_count_touched(marked, flagged), _count_touched(marked, true)),
    )


def _count_touched(runs: Runs, by: Runs) -> int:
    """Objects are counted whole, so that a line of no-data does not make two of one."""
    return len(np.unique(runs.components()[0][runs.touches(by)]))


def _share(count: int, total: int) -> float:
    return count / total if total else np.nan
