"""From a scene and a recipe to a `Detection`."""

import math
import time
from dataclasses import replace

import numpy as np

from levar.bands import asked_bands, choose_bands
from levar.blocks.chunks import settled
from levar.detection.detectors import Scored
from levar.detection.flaws.outline import computed, ends_of
from levar.detection.plane import score_plane
from levar.detection.refusal import refuse_oversized
from levar.detection.result import Detection
from levar.detection.stack import score_stack
from levar.detection.teaching.rescoring import shared_bands, with_lesson
from levar.recipe.settings import Recipe
from levar.scene import Scene


def score_scene(scene: Scene, recipe: Recipe) -> Detection:
    """`scene` comes from `as_scene`, and holds the user's region."""
    started = time.perf_counter()
    first = scene.plane((0,) * len(scene.stacked)) if scene.stacked else scene
    asked = asked_bands(first, recipe)
    refuse_oversized(first, len(asked), math.prod(scene.stacked), recipe)
    bands = choose_bands(first, recipe)
    if recipe.taught is not None:
        shared_bands(scene, bands, recipe.taught)  # refuses another sensor before the work
    to_scale = recipe.replace(pixel_size=scene.pixel_size) if scene.pixel_size else recipe
    if scene.stacked:
        scored = score_stack(scene, to_scale)
    else:
        scored = score_plane(scene, bands, to_scale)
        scored = replace(scored, notes=scored.notes + _skipped_notes(asked, bands))
    scored = replace(scored, score=settled(scored.score, scene.data))
    if recipe.scaling == "unit":
        scored = _from_zero_to_one(scored)
    detection = Detection(
        scored.score,
        recipe.threshold if isinstance(recipe.threshold, float) else scored.threshold,
        recipe,
        tuple(bands.tolist()),
        scored.notes + recipe.unused_note(),
        time.perf_counter() - started,
        scored.voxel_score,
        None if scene.wavelengths is None else tuple(scene.wavelengths[bands].tolist()),
        scene.pixel_size,
        default_threshold=scored.threshold,
        target_size=scored.target_size,
        spots=scored.spots,
        given_region=scene.region,
        georeference=scene.georeference,
        coordinates=scene.coordinates,
    )
    return with_lesson(scene, detection)


def _skipped_notes(asked: np.ndarray, used: np.ndarray) -> tuple[str, ...]:
    skipped = sorted(set(asked.tolist()) - set(used.tolist()))
    if not skipped:
        return ()
    listed = ", ".join(map(str, skipped[:8])) + ", ..." * (len(skipped) > 8)
    return (f"{len(skipped):,} band(s) with too little data were left out: {listed}.",)


def _from_zero_to_one(scored: Scored) -> Scored:
    """The paper's scaling. The threshold follows, and is above 1 if nothing passes it."""
    low, high = map(float, computed(ends_of(scored.score)))
    span = high - low if high - low > 1e-9 * abs(high) else 1.0  # not rounding noise, stretched
    voxels = None if scored.voxel_score is None else (scored.voxel_score - low) / span
    score, threshold = (scored.score - low) / span, (scored.threshold - low) / span
    return replace(scored, score=score, threshold=threshold, voxel_score=voxels)
