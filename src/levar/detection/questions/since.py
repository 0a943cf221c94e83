"""`since=`: aligning an earlier image, and scoring what is new on the part that both show."""

from dataclasses import replace

import numpy as np

from levar.alignment.aligning import MismatchError, align, align_by_maps
from levar.alignment.warping import Alignment
from levar.base.arrays import is_dask
from levar.blocks.chunks import keep
from levar.blocks.lazy import computed
from levar.blocks.tiles import Tile, map_tiles
from levar.detection.detectors import Scored
from levar.detection.preparation import Prepared, prepare
from levar.detection.questions import change
from levar.detection.questions.earlier import Earlier
from levar.recipe.settings import DETECTOR, Recipe, settings_in
from levar.scene import Scene

_MAPS_AGREE = 0.3  # pixels: a smaller correction is not worth the blur of resampling
_UNCONFIRMED = "The images were aligned by their maps alone: they share too little detail to tell."


def score_since(prepared: Prepared, earlier: Scene, recipe: Recipe) -> Scored:
    """New spots if the recipe's detector is `spots`, and otherwise any change.

    If the images do not match, no pixel has a score, and the notes say why.
    """
    before = prepare_earlier(earlier, recipe)
    try:
        alignment, notes = align_dates(prepared, before, recipe)
        if recipe.detector == "spots":
            from levar.detection.questions.new_spots import score_new_spots

            scored = score_new_spots(prepared, before, alignment, recipe)
        else:
            scored = change.score_change(prepared.field, before.field, alignment)
            notes += _on_idle_settings(recipe)
    except MismatchError as error:
        mismatch = f"Nothing was compared with {earlier.name!r}. {error}"
        nothing = map_tiles(_unscored, prepared.field)
        return Scored(
            nothing, change.THRESHOLD, (mismatch,), earlier=Earlier(earlier, None, mismatch)
        )
    score = keep(scored.score) if is_dask(scored.score) else scored.score
    counts = computed([np.count_nonzero(each) for each in (prepared.scored, ~np.isnan(score))])
    prepared.flaws.leave_out("not shown earlier", counts[0] - counts[1])
    notes += tuple(f"In the earlier image: {note}" for note in before.flaws.notes)
    return replace(
        scored, score=score, notes=notes + scored.notes, earlier=Earlier(earlier, alignment)
    )


def prepare_earlier(earlier: Scene, recipe: Recipe) -> Prepared:
    """As the later image was, but for the margin, which that has already."""
    if earlier.stacked:
        raise ValueError(f"since must be one image, but {earlier.name!r} is a stack.")
    try:
        return prepare(earlier, recipe.replace(margin=0))
    except ValueError as error:
        error.add_note(f"This is about the earlier image, {earlier.name!r}.")
        raise


def align_dates(
    later: Prepared, earlier: Prepared, recipe: Recipe
) -> tuple[Alignment, tuple[str, ...]]:
    """Where each pixel of `later` lies in `earlier`, and notes. Raises `MismatchError`.

    Maps come first, and are corrected by the content where that plainly matches.
    """
    scene = later.scene
    # A drawn region may be too small to be found again, so the whole image is aligned.
    fixed = later.field if scene.region is None else scene.replace(region=None).field(later.bands)
    flexible = recipe.detector == "spots" or recipe.region == "skin"
    mapped = align_by_maps(earlier.scene.georeference, scene.georeference, scene.shape)
    if mapped is None:
        return align(earlier.field, fixed, flexible=flexible), ()
    ends = np.reshape(earlier.scene.shape, (2, 1, 1))
    if (mapped.nodes.max(axis=(1, 2)) <= 0).any() or (mapped.nodes >= ends).all(axis=(1, 2)).any():
        raise MismatchError("By their maps, the two images do not show the same place.")
    for start in (mapped, None):
        try:
            found = align(earlier.field, fixed, flexible=flexible, start=start)
        except MismatchError:
            continue
        places = mapped.spacing * np.indices(mapped.nodes.shape[1:], float)
        off = np.median(np.hypot(*(found.mapping(places) - mapped.nodes))) / mapped.scale
        if off <= _MAPS_AGREE:
            return mapped, ()
        return found, (f"The maps were about {off:.1f} pixel(s) apart, which was corrected.",)
    return mapped, (_UNCONFIRMED,)


def _on_idle_settings(recipe: Recipe) -> tuple[str, ...]:
    """On the ground there is no detector, and no flattening."""
    idle = [name for name in recipe.changes() if name in (*settings_in(DETECTOR), "flatten")]
    return (f"With since, {', '.join(idle)} had no effect.",) if idle else ()


def _unscored(tile: Tile, out: np.ndarray) -> None:
    out[...] = np.nan
