"""Marks that were made blind, as corrections of an image's objects."""

from contextlib import suppress

import numpy as np

from levar.base.points import as_points
from levar.objects.agreement import NEAR_A_POINT
from levar.objects.review import Review
from levar.objects.runs import positions_of
from levar.workflow.analysis import Analysis


def corrected_by_marks(analysis: Analysis, marks: np.ndarray, *, overrule: bool) -> Analysis:
    """The analysis with the marked objects accepted, and the others rejected.

    With `overrule`, missed marks are added too, and earlier decisions give way. Without it, only
    undecided objects are touched, so that what a person decided since the marking stands.
    """
    found = analysis.found
    review = (analysis.review or Review()).copy()
    points = as_points(marks, found.score.shape, "A mark")
    near = positions_of(points, found.score.shape)[:, None] + NEAR_A_POINT
    rows = found.rows_at(near.ravel()).reshape(near.shape)
    nearest = rows[np.arange(len(rows)), (rows >= 0).argmax(axis=1)]  # -1 for a missed mark
    table = found.table if overrule else found.table[found.table["decision"] == ""]
    is_marked = np.isin(table["label"], found.table["label"][nearest[nearest >= 0]])
    review.decide(found, table["label"][is_marked], "accepted")
    review.decide(found, table["label"][~is_marked], "rejected", example=False)
    for point in points[nearest < 0] if overrule else ():
        with suppress(ValueError):  # outside the region, where the summary's notes count it
            review.accept_at(found, point, analysis.scene)
    return analysis.replace(review=review)
