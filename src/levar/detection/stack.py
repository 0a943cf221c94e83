"""A time series or z-stack, scored plane by plane."""

import math
from typing import cast

import numpy as np

from levar.base.arrays import Array, is_dask
from levar.base.limits import LAZY_BYTES
from levar.base.progress import checkpoint, in_turn
from levar.blocks.lazy import extremes_of
from levar.detection.background.strips import strips_of
from levar.detection.detectors import Scored
from levar.detection.flaws.findings import Flaws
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

    scores: list[Array] = []
    planes: dict[tuple[int, ...], Scored] = {}  # their answers, less the scores
    for index in in_turn(list(np.ndindex(stack.stacked))):
        try:
            scored = score_plane(stack.plane(index), recipe)
        except NothingToFitError as error:
            failure = error
            scored = Scored(np.full(stack.shape, np.nan), np.nan, ("It has nothing to fit.",))
        scores.append(scored.score)
        planes[index] = Scored(
            None, scored.threshold, scored.notes, bands=scored.bands, flaws=scored.flaws
        )
    fitted = {index: each for index, each in planes.items() if each.flaws is not None}
    if not fitted:
        raise failure
    varied = [each for at, each in fitted.items() if not _is_blank(stack.plane(at), each.bands)]
    return Scored(
        _stacked(scores).reshape(shape),
        float(np.median([each.threshold for each in varied or fitted.values()])),
        _notes_of(planes),
        bands=tuple(sorted({band for each in fitted.values() for band in each.bands})),
        flaws=tuple(cast(Flaws | None, each.flaws) for each in planes.values()),
    )


def _notes_of(planes: dict[tuple[int, ...], Scored]) -> tuple[str, ...]:
    """What holds for every plane is said once."""
    first = next(iter(planes.values()))
    shared = [note for note in first.notes if all(note in each.notes for each in planes.values())]
    notes = [f"Every plane: {note}" for note in shared]
    for index, each in planes.items():
        name = ", ".join(map(str, index))
        notes += [f"Plane {name}: {note}" for note in each.notes if note not in shared]
    return tuple(notes)


def _is_blank(plane: Scene, bands: tuple[int, ...]) -> bool:
    """Whether a sample of it is constant, so that its threshold says nothing of other planes'."""
    low, high = extremes_of(strips_of(plane.field([bands[len(bands) // 2]])).field.floats())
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
