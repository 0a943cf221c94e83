"""The score of one scene: region, bands, guards, detector, denoising."""

from dataclasses import replace

import numpy as np

from levar.arrays import Array, both, is_dask
from levar.bands import field_of_bands
from levar.detectors import Scored, detector_named
from levar.engine.approx import check_fits
from levar.engine.channels import channel_mean
from levar.engine.field import Field
from levar.engine.lazy import compute, keep, loaded_if_small
from levar.limits import check_memory
from levar.prepare.fill import find_fill
from levar.progress import Progress, part
from levar.recipe import Recipe
from levar.scene import Scene


def score_scene(
    scene: Scene, bands: np.ndarray, mask: Array | None, recipe: Recipe, progress: Progress
) -> Scored:
    detector = detector_named(recipe.detector)
    field = field_of_bands(scene, bands).within(mask)
    reading = 0.6 if field.lazy else 0.2
    if detector.band_mean and field.channels > 1:
        averaging = part(progress, 0, reading)
        field = Field.of(keep(channel_mean(field, averaging), averaging))
    if not is_dask(scene.data):
        field = loaded_if_small(field, part(progress, reading, reading))
    idle = part(progress, reading, reading)

    notes: tuple[str, ...] = ()
    field = field.within(_region(field, mask, recipe, idle))
    if recipe.fill_guard:
        whole_numbers = np.dtype(scene.data.dtype).kind != "f"
        fill = find_fill(field, whole_numbers=whole_numbers, progress=idle)
        if fill is not None:
            field = field.within(~fill)
            notes = (
                f"A constant area at the border ({np.count_nonzero(fill):,} pixels) was treated "
                "as no-data. Turn off the fill guard to score it.",
            )
    plain = None
    if recipe.flatten is not None and recipe.robust_flatten:
        from levar.prepare.spots import flatten_around_spots, rescore

        field, plain = flatten_around_spots(field, recipe.flatten, idle)
    elif recipe.flatten is not None:
        from levar.prepare.flatten import flatten

        field = flatten(field, recipe.flatten, idle)

    detected = 1.0 if recipe.denoise is None else 0.8
    scored = detector.score(field, recipe, part(progress, reading, detected))
    if plain is not None and recipe.detector == "ar":
        again = rescore(field, plain, recipe, scored.threshold, part(progress, detected, detected))
        scored = scored if again is None else Scored(*again)
    if recipe.denoise is not None:
        from levar.prepare.denoise import denoise

        scored = replace(
            scored, score=denoise(scored.score, recipe.denoise, part(progress, 0.8, 1))
        )
    return replace(scored, notes=notes + scored.notes)


def refuse_oversized(pixels: int, recipe: Recipe) -> None:
    """What cannot stream says so before anything is read, if even one band is too much."""
    detector = detector_named(recipe.detector)
    if recipe.method == "approx" and "method" in detector.options:
        check_fits(pixels, 1)
    if recipe.region == "foreground":
        check_memory(24 * pixels, "The automatic foreground", "a mask")
    if not detector.streams:
        check_memory(24 * pixels, recipe.detector, "ar, spectral, var or rx")


def _region(field: Field, mask: Array | None, recipe: Recipe, progress: Progress) -> Array | None:
    if recipe.region == "all" and (mask is None or not recipe.margin):
        return None
    from levar.prepare.region import foreground, shrink

    if recipe.region == "foreground":
        image = channel_mean(field, progress)
        mask = both(mask, foreground(compute([image], progress)[0] if is_dask(image) else image))
    return shrink(np.asarray(mask), recipe.margin) if recipe.margin else mask
