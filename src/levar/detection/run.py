"""From a scene and a recipe to a `Detection`."""

import math
import time
from dataclasses import replace

from levar.bands import asked_bands
from levar.blocks.chunks import settled
from levar.blocks.lazy import computed, extremes_of
from levar.detection.detectors import Scored
from levar.detection.plane import score_plane
from levar.detection.refusal import refuse_oversized
from levar.detection.result import Detection
from levar.detection.stack import score_stack
from levar.recipe.settings import Recipe
from levar.scene import Scene


def score_scene(scene: Scene, recipe: Recipe, earlier: Scene | None = None) -> Detection:
    """The detector's own result, or what is new since an `earlier` scene.

    `scene` comes from `as_scene`, and holds the user's region.
    """
    if earlier is not None and (recipe.has_reference or scene.stacked):
        raise ValueError(
            "since compares two single images. It does not go with like, normal or a stack."
        )
    started = time.perf_counter()
    first = scene.plane((0,) * len(scene.stacked)) if scene.stacked else scene
    asked = asked_bands(first, recipe)
    as_rx = recipe.has_reference or (earlier is not None and recipe.detector != "spots")
    costs = recipe.replace(detector="rx") if as_rx else recipe  # they stream as that does
    refuse_oversized(first, len(asked), math.prod(scene.stacked), costs)
    to_scale = recipe.replace(pixel_size=scene.pixel_size) if scene.pixel_size else recipe
    if scene.stacked:
        scored = score_stack(scene, to_scale)
    else:
        scored = score_plane(scene, to_scale, earlier)
    scored = replace(scored, score=settled(scored.score, scene.data))
    if recipe.scaling == "unit":
        scored = _from_zero_to_one(scored)
    known = scene.wavelengths
    return Detection(
        scored.score,
        recipe.threshold if isinstance(recipe.threshold, float) else scored.threshold,
        recipe,
        scored.bands,
        scored.notes + _on_idle_settings(scene, recipe),
        time.perf_counter() - started,
        scored.voxel_score,
        None if known is None else tuple(known[list(scored.bands)].tolist()),
        scene.pixel_size,
        default_threshold=scored.threshold,
        target_size=scored.target_size,
        facts=scored.facts,
        widths=scored.widths,
        quality=scored.quality,
        flaws=scored.flaws,
        matches=scored.matches,
        since=scored.earlier,
        given_region=scene.region,
        georeference=scene.georeference,
        coordinates=scene.coordinates,
    )


def _on_idle_settings(scene: Scene, recipe: Recipe) -> tuple[str, ...]:
    notes = recipe.unused_note()
    if recipe.margin and scene.region is None and recipe.region == "all":
        notes += (f"The margin of {recipe.margin} pixel(s) was not used: there is no region.",)
    return notes


def _from_zero_to_one(scored: Scored) -> Scored:
    """The paper's scaling. The threshold follows, and is above 1 if nothing passes it."""
    low, high = map(float, computed(extremes_of(scored.score)))
    span = high - low if high - low > 1e-9 * abs(high) else 1.0  # not rounding noise, stretched
    voxels = None if scored.voxel_score is None else (scored.voxel_score - low) / span
    score = (scored.score - low) / span
    threshold = (scored.threshold - low) / span
    return replace(scored, score=score, threshold=threshold, voxel_score=voxels)
