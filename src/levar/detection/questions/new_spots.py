"""`since=` on skin: the spots that an earlier photograph lacks.

Faint spots cross a threshold by chance, so two lists of spots are never compared. A spot is new if
the earlier photograph has little of its depth at that place, and if it is also a spot in the ratio
of the two photographs. There, shared freckles cancel, and a fold that has moved is mere texture.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from levar.alignment.aligning import MismatchError, agreement_at
from levar.alignment.warping import Alignment, floats
from levar.blocks.field import Field
from levar.blocks.lazy import loaded
from levar.detection.detectors import Scored, spots
from levar.detection.facts import AtPoints
from levar.detection.preparation import Prepared
from levar.detection.questions.common import narrowed
from levar.recipe.settings import Recipe

_LEFT_OF_NEW = 0.4  # of a new spot's depth: the skin had less than this there before
_SURER = 1.07  # times the detector's threshold, since one false spot matters among so few
_REACH = 1.2  # narrowest widths: how far off an alignment may be
_SMALLER = (1, 2**-0.5, 0.5)  # of its width now: the sizes at which an earlier spot is sought
_GROWN = 1.5  # times its earlier width
_LEFT_OF_GROWN = 0.7
_POOR_MATCH = 0.14  # a correlation of the detail around a spot; unrelated skin gives about 0.05
_BLACK = 0.03  # of the mean light: it is added, or the ratio of dark pixels would be all noise


@dataclass(frozen=True, eq=False)
class History:
    """For each spot of the later photograph.

    `left` is the share of its depth that the earlier one has there, and `earlier_width` its width
    then, or NaN. `in_ratio` is its score in the ratio of the two, or NaN unless both show it.
    `is_aligned` says whether the skin around it plainly matches.
    """

    left: np.ndarray
    earlier_width: np.ndarray
    in_ratio: np.ndarray
    is_aligned: np.ndarray

    @property
    def is_new(self) -> np.ndarray:
        return (self.left < _LEFT_OF_NEW) & (self.in_ratio > _SURER * spots.THRESHOLD)


def score_new_spots(
    later: Prepared, earlier: Prepared, alignment: Alignment, recipe: Recipe
) -> Scored:
    """A spot that is new or has grown gets the mean of its scores in the photograph and the ratio.

    The others stay below the threshold. Half of that lists those that the photograph alone gives.
    """
    scored = spots.score(later, recipe)
    assert isinstance(scored.facts, AtPoints) and scored.widths is not None
    outlines, count = ndimage.label(scored.score > 0, np.ones((3, 3)))
    inside = np.flatnonzero(outlines)
    owners = outlines.ravel()[inside]
    places = np.column_stack([scored.facts.columns[axis] for axis in ("row", "col")])
    labels = _at(outlines, places)
    widths = 2 * np.sqrt(np.bincount(owners, minlength=count + 1)[labels] / np.pi)
    history, shown = history_of(later, earlier, alignment, recipe, places, widths)

    threshold = scored.threshold
    grown = (widths > _GROWN * history.earlier_width) & (history.left < _LEFT_OF_GROWN)
    own = _at(scored.score, places)
    scores = np.where(
        grown | (history.left < _LEFT_OF_NEW),
        (own + np.nan_to_num(history.in_ratio)) / 2 / _SURER,
        own * threshold / (own + threshold),  # which is half the threshold where `own` is all of it
    )
    factors = np.zeros(count + 1)
    factors[labels] = np.divide(scores, own, out=np.zeros_like(scores), where=own > 0)
    score = scored.score
    score.flat[inside] *= factors[owners]  # each stays highest at its centre
    score[~shown] = np.nan

    was_there = np.isfinite(history.earlier_width)
    cases = {"grown": grown, "in both": was_there, "new": history.is_aligned}
    facts = {
        "change": np.select([*cases.values()], [*cases], "perhaps new"),
        "earlier_width": history.earlier_width,
    }
    if recipe.pixel_size is not None:
        facts["earlier_width_mm"] = history.earlier_width * recipe.pixel_size
    notes = scored.notes
    if doubtful := np.count_nonzero((scores > threshold) & ~history.is_aligned):
        notes += (
            f"{doubtful:,} of the spots lie where the two photographs match poorly, as with "
            "another pose or expression. Check that they are new.",
        )
    return replace(
        scored, score=score, notes=notes, facts=AtPoints({**scored.facts.columns, **facts})
    )


def history_of(
    later: Prepared,
    earlier: Prepared,
    alignment: Alignment,
    recipe: Recipe,
    places: np.ndarray,
    widths: np.ndarray,
) -> tuple[History, np.ndarray]:
    """That of the spots at these (row, col) `places`; and the pixels that both photographs show."""
    if later.in_colour and earlier.in_colour:  # one may have a fourth band, such as opacity
        later, earlier = (narrowed(each, each.bands < 3) for each in (later, earlier))
    if earlier.field.channels != later.field.channels:
        raise ValueError(
            f"Spots are compared band by band, but the images have {later.field.channels} and "
            f"{earlier.field.channels} bands. Choose the same bands of both."
        )
    # What lies beside the earlier skin is measured too, so that a spot at its rim has a ring.
    on_skin = loaded(later.scored)
    whole = replace(earlier.field, mask=earlier.scene.declared_valid)
    before = loaded(alignment.warp(whole, on_skin))
    before *= later.encoding.white / earlier.encoding.white
    measurable = on_skin & ~np.isnan(before[0])
    shown = measurable & alignment.warp_labels(loaded(earlier.scored))
    if not shown.any():
        raise MismatchError("The earlier image does not show the region.")

    def on_later(values: np.ndarray) -> Prepared:
        field = Field(values, measurable, wavelengths=later.field.wavelengths)
        return replace(later, field=field, known_mean=None)

    ratio = spots.score(on_later(_ratio(loaded(floats(later.field)), before, shown)), recipe)
    assert ratio.widths is not None
    near = [_at(ratio.score, places + step) for step in np.argwhere(np.ones((3, 3))) - 1]
    in_ratio = np.where(_at(shown, places), np.fmax.reduce(near), np.nan)

    depth, width = spots.measure_at(later, recipe, places, widths, 1)
    sizes = np.outer(_SMALLER, widths).ravel()
    everywhere = np.tile(places, (len(_SMALLER), 1))
    then = spots.measure_at(on_later(before), recipe, everywhere, sizes, _REACH * ratio.widths[0])
    then = then.reshape(2, len(_SMALLER), -1)
    depth = np.where(depth > 0, depth, np.nan)
    deepest, its_width = then[:, np.nan_to_num(then[0]).argmax(axis=0), np.arange(len(places))]
    # Both widths are measured alike, and their ratio is applied to the outline's.
    earlier_width = widths * its_width / width
    left = then[0, 0] / depth
    was_there = (left >= _LEFT_OF_NEW) | (deepest >= _LEFT_OF_GROWN * depth)
    is_aligned = agreement_at(Field(before, measurable), later.field, places) > _POOR_MATCH
    return History(left, np.where(was_there, earlier_width, np.nan), in_ratio, is_aligned), shown


def _ratio(later: np.ndarray, earlier: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """`later` over `earlier`, about as bright as `later`."""
    sample = np.flatnonzero(shown)[:: shown.size // 2**16 + 1]
    ratio = np.empty_like(later)
    for now, then, out in zip(later, earlier, ratio, strict=True):
        level, earlier_level = (abs(each.flat[sample].mean()) or 1 for each in (now, then))
        np.divide(now + _BLACK * level, np.maximum(then / earlier_level, 0) + _BLACK, out=out)
    return ratio


def _at(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The pixels nearest to (row, col) `places`."""
    rows, columns = np.clip(np.rint(places).astype(int), 0, np.subtract(image.shape, 1)).T
    return image[rows, columns]
