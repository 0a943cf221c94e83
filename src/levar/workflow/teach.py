"""`levar.teach`."""

from collections.abc import Sequence
from typing import Any

from levar.base.points import as_points
from levar.base.progress import Progress, reports_progress
from levar.detection.result import Detection
from levar.objects.runs import positions_of
from levar.objects.teaching.teacher import Teacher
from levar.recipe.lesson import MOST_EXAMPLES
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
    """Rescore `result`: objects like the accepted rise, and objects like the rejected sink.

    Each moves as a whole, and keeps its outline.

    Parameters
    ----------
    scene, result
        What `detect` was given, and what it returned. If that was taught before, on this scene or
        another, the new examples are added to the old.
    accepted, rejected
        Lists of (row, col). A position stands for the object or the hill in the score there,
        or else for its own pixel. Of a longer list, the last 200 count.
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
    >>> import numpy as np
    >>> scene = levar.samples.airfield()
    >>> taught = teach(scene, levar.detect(scene), accepted=np.argwhere(scene.truth)[:1])
    >>> print(taught.recipe.taught)
    1 accepted and 0 rejected example(s)
    """
    if not isinstance(result, Detection):
        raise TypeError(f"result must be what levar.detect returned, not {type(result).__name__}.")
    shape = result.score.shape[-2:]
    yes, no = (
        positions_of(as_points(each, shape, "A position")[-MOST_EXAMPLES:], shape)
        for each in (accepted, rejected)
    )
    axis = _band_axis(scene, result) if channel_axis is None else channel_axis
    scene = as_scene(scene, result.recipe, channel_axis=axis)
    teacher = Teacher(scene, result)
    lesson = teacher.lesson_at(yes, no, result.threshold)
    if lesson is None or lesson is result.recipe.taught:
        return result
    return with_threshold(teacher.under(lesson), scene.truth)


def _band_axis(data: Image, result: Detection) -> int | None:
    """That of a bare cube, which the shape of its score gives away."""
    shape = () if isinstance(data, Scene) or hasattr(data, "dims") else getattr(data, "shape", ())
    fits = [k for k in range(len(shape)) if (*shape[:k], *shape[k + 1 :]) == result.score.shape]
    return fits[0] if len(fits) == 1 else None
