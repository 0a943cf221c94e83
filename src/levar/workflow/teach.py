"""`levar.teach`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from levar.base.points import as_points
from levar.base.progress import Progress, reports_progress
from levar.detection.result import Detection
from levar.objects.runs import ROW, Runs, locate
from levar.objects.segmentation import Segmentation, segment
from levar.objects.teacher import RECENT, Teacher
from levar.scene import Scene
from levar.workflow.detecting import Image, as_scene, with_threshold


@reports_progress
def teach(
    scene: Image,
    result: Detection,
    *,
    accepted: Sequence[Any] = (),
    rejected: Sequence[Any] = (),
    channel_axis: int | None = None,
    progress: Progress | None = None,
) -> Detection:
    """Rescore `result`: what resembles the accepted rises, and what resembles the rejected sinks.

    Parameters
    ----------
    scene, result
        What `detect` was given, and what it returned. If that was taught before, on this scene or
        another, the new examples are added to the old.
    accepted, rejected
        Lists of (row, col). A position stands for the object there, or for its own pixel where
        there is none. Of a longer list, the last 200 count.
    channel_axis
        As in `detect`; needed only where the shape of the score does not tell it.

    Returns
    -------
    Detection
        With the same threshold, or rule for one. Its `recipe` applies what was taught to other
        images of the same sensor or camera, and `untaught` is the detector's own result.

    Examples
    --------
    >>> import levar
    >>> scene = levar.samples.airfield()
    >>> taught = teach(scene, levar.detect(scene), accepted=np.argwhere(scene.truth)[:1])
    >>> print(taught.recipe.taught)
    1 accepted and 0 rejected example(s)
    """
    if not isinstance(result, Detection):
        raise TypeError(f"result must be what levar.detect returned, not {type(result).__name__}.")
    places = [
        as_points(each, result.score.shape[-2:], "A position") for each in (accepted, rejected)
    ]
    axis = _band_axis(scene, result) if channel_axis is None else channel_axis
    scene = as_scene(scene, result.recipe, channel_axis=axis)
    teacher, found = Teacher(scene, result), segment(result, threshold=result.threshold)
    yes, no = ([_object_at(found, *at) for at in each[-RECENT:].tolist()] for each in places)
    if both := Runs.union(yes) & Runs.union(no):
        _, row, column = locate(int(both.starts[0]))
        raise ValueError(f"The object at ({row}, {column}) is both accepted and rejected.")
    return with_threshold(teacher.under(teacher.lesson(yes, no)), scene.truth)


def _band_axis(data: Image, result: Detection) -> int | None:
    """That of a bare cube, which the shape of its score gives away."""
    shape = () if isinstance(data, Scene) or hasattr(data, "dims") else getattr(data, "shape", ())
    fits = [k for k in range(len(shape)) if (*shape[:k], *shape[k + 1 :]) == result.score.shape]
    return fits[0] if len(fits) == 1 else None


def _object_at(found: Segmentation, row: int, column: int) -> Runs:
    if np.isnan(float(found.score[row, column])):
        raise ValueError(f"The position ({row}, {column}) has no score, so it is no example.")
    pixel = Runs.of_positions(np.array([row * ROW + column]))
    labels = found.run_labels[found.runs.touches(pixel)]
    return found.runs_of(labels[0]) if len(labels) else pixel
