"""A time series or z-stack, scored plane by plane."""

import math

import numpy as np

from levar.bands import choose_bands
from levar.base.arrays import Array, is_dask
from levar.base.limits import LAZY_BYTES
from levar.base.progress import checkpoint, in_turn
from levar.detection.detectors import Scored
from levar.detection.detectors.strips import strips_of
from levar.detection.flaws.outline import ends_of
from levar.detection.plane import score_plane
from levar.engine.gram import NothingToFitError
from levar.recipe.settings import Recipe
from levar.scene import Scene


def score_stack(stack: Scene, recipe: Recipe) -> Scored:
    """Every plane has its own fit. A plane with nothing to fit is all NaN, unless all are so."""
    shape = stack.stacked + stack.shape
    if isinstance(stack.data, np.memmap) and 8 * math.prod(shape) > LAZY_BYTES:
        import dask.array as da

        chunks = (1,) * len(stack.stacked) + ("auto",) * 3
        stack = stack.replace(data=da.from_array(stack.data, chunks, name=False))

    scores, thresholds, of_blanks, said = [], list[float](), list[float](), {}
    for index in in_turn(list(np.ndindex(stack.stacked))):
        scene = stack.plane(index)
        bands = choose_bands(scene, recipe)
        try:
            scored = score_plane(scene, bands, recipe)
            (of_blanks if _is_blank(scene, bands) else thresholds).append(scored.threshold)
        except NothingToFitError as error:
            failure = error
            scored = Scored(np.full(stack.shape, np.nan), 0.0, ("It has nothing to fit.",))
        scores.append(scored.score)
        said[", ".join(map(str, index))] = scored.notes
    if not (thresholds or of_blanks):
        raise failure
    shared = [note for note in scored.notes if all(note in each for each in said.values())]
    notes = [f"Every plane: {note}" for note in shared]
    notes += [f"Plane {at}: {note}" for at in said for note in said[at] if note not in shared]
    threshold = float(np.median(thresholds or of_blanks))
    return Scored(_stacked(scores).reshape(shape), threshold, tuple(notes))


def _is_blank(plane: Scene, bands: np.ndarray) -> bool:
    """Whether a sample of it is constant, so that its threshold says nothing of other planes'."""
    low, high = ends_of(strips_of(plane.field(bands[[len(bands) // 2]])).field.floats())
    return not low < high


def _stacked(scores: list[Array]) -> Array:
    """`np.stack`, which empties the list as it goes, so that the scores are never held twice."""
    if any(map(is_dask, scores)):
        return np.stack(scores)
    stack = np.empty((len(scores), *scores[0].shape))
    for plane in stack[::-1]:
        checkpoint()
        plane[...] = scores.pop()
    return stack
