"""Marks that were made blind, as corrections of an image's objects."""

from contextlib import suppress

import numpy as np

from levar.base.points import as_points
from levar.objects.agreement import POINT_REACH
from levar.objects.review import Review
from levar.workflow.analysis import Analysis


def corrected_by_marks(analysis: Analysis, marks: np.ndarray, *, overrule: bool) -> Analysis:
    """The analysis with the marked objects accepted, and the others rejected.

    With `overrule`, missed marks are added too, and earlier decisions give way. Without it, only
    undecided objects are touched, so that what a person decided since the marking stands.
    """
    found = analysis.found
    review = (analysis.review or Review()).copy()
    marked = []
    missed = []
    for point in as_points(marks, found.score.shape, "A mark") if len(marks) else ():
        *plane, row, column = point.tolist()
        top = max(row - POINT_REACH, 0)
        left = max(column - POINT_REACH, 0)
        window = np.s_[top : row + POINT_REACH + 1, left : column + POINT_REACH + 1]
        labels = np.asarray(found.labels[(*plane, *window)])
        rows, columns = np.nonzero(labels)
        distances = np.hypot(rows + top - row, columns + left - column)
        if distances.min(initial=np.inf) <= POINT_REACH:
            marked.append(labels[rows, columns][distances.argmin()])
        else:
            missed.append(point)
    table = found.table if overrule else found.table[found.table["decision"] == ""]
    is_marked = np.isin(table["label"], marked)
    review.decide(found, table["label"][is_marked], "accepted")
    review.decide(found, table["label"][~is_marked], "rejected", example=False)
    for point in missed if overrule else ():
        with suppress(ValueError):  # outside the region, where the summary's notes count it
            review.accept_at(found, point, analysis.scene)
    return analysis.replace(review=review)
