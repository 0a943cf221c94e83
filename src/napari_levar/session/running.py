"""The work of one run, from the layers' arrays to what is shown. Nothing here touches Qt."""

import dataclasses
import math
import time
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

import levar
from levar.base.arrays import Array, both, is_dask
from levar.detection.drawing import Drawing
from levar.detection.result import Detection
from levar.recipe.settings import Recipe
from levar.scene import Scene
from napari_levar.layers.display import MULTISCALE_SIDE

NOTES_SHOWN = 3
SMALL_PIXELS = 2048**2  # a lazy score up to this size is loaded, so that its mask can be painted


@dataclass(frozen=True, eq=False)
class Outcome:
    """A score, ready to show. `levels` is its pyramid, or just itself."""

    detection: Detection
    levels: list[Array]
    summary: "levar.evaluation.thresholds.ScoreSummary"
    limits: tuple[float, float]  # of the display
    curve: "levar.Curve | None"
    scene: Scene | None
    truth: Array | None
    region: Array | None
    voxels: np.ndarray | None = None  # for the bands from the first used to the last


def run(
    data: Scene | Array,
    recipe: Recipe,
    truth: Drawing | None,
    region: Drawing | None,
    left_out: Drawing | None,
) -> Outcome:
    from levar.bands import wavelengths_of
    from levar.workflow.analysis import score_scene

    true = None if truth is None else truth.truth()
    mask = None if region is None else region.mask()
    if region is not None and mask is not None and not mask.any():
        raise ValueError(f"The region {region.name!r} covers none of the image. Draw in it first.")
    mask = both(mask, None if left_out is None else ~left_out.mask())
    started = time.perf_counter()
    detection = score_scene(data, recipe, mask=mask)
    # With the scoring of a lazy result, which `detect` only plans.
    detection = dataclasses.replace(detection, seconds=time.perf_counter() - started)
    scene = None
    if isinstance(data, Scene):
        scene = data.replace(wavelengths=wavelengths_of(data, recipe))
    return prepare(detection, scene, true, mask)


def prepare(
    detection: Detection, scene: Scene | None, truth: Array | None, region: Array | None
) -> Outcome:
    from levar.blocks.pyramid import pyramid
    from levar.evaluation.thresholds import summarise
    from levar.workflow.analysis import truth_for

    score = detection.score
    if is_dask(score) and math.prod(score.shape) <= SMALL_PIXELS:
        score = score.compute()
        detection = dataclasses.replace(detection, score=score)
    large = is_dask(score) or max(score.shape[-2:]) > MULTISCALE_SIDE
    levels = pyramid(score) if large else [score]
    summary = summarise(score)
    curve = None
    if truth is not None:
        with suppress(ValueError):  # the score stands, and the tuning says why there is no curve
            curve = levar.roc(score, truth_for(truth, score))
    limits = _limits(levels, summary.contrast_limits, detection.threshold)
    voxels = _voxels(detection)
    return Outcome(detection, levels, summary, limits, curve, scene, truth, region, voxels)


def describe(outcome: Outcome) -> str:
    """What was run, on what, and what the guards did."""
    detection = outcome.detection
    count, wavelengths = len(detection.bands), detection.band_wavelengths
    bands = f"{count} bands" if count > 1 else f"band {detection.bands[0]}"
    if wavelengths:
        ends = dict.fromkeys(f"{end:.0f}" for end in (min(wavelengths), max(wavelengths)))
        bands += f" ({'-'.join(ends)} nm)"
    if count == 1 and (
        detection.recipe.stack or not outcome.scene or outcome.scene.band_count == 1
    ):
        bands = "each plane" if detection.score.ndim > 2 else "the image"
    notes = list(detection.notes[:NOTES_SHOWN])
    if len(detection.notes) > NOTES_SHOWN:
        notes.append(f"There are {len(detection.notes) - NOTES_SHOWN} more such notes.")
    if outcome.voxels is not None:
        notes.append("Show the voxel score layer to see each band's score.")
    label = levar.DETECTORS[detection.recipe.detector].label
    return " ".join(
        [f"{label} on {bands} took {max(detection.seconds, 0.01):,.2f}\N{NO-BREAK SPACE}s.", *notes]
    )


def _limits(
    levels: list[Array], usual: tuple[float, float], threshold: float
) -> tuple[float, float]:
    """A display range in which mere noise does not cover the image."""
    low, high = usual[0], max(usual[1], threshold)
    if len(levels) > 1:  # a coarse level holds maxima, so its background is higher
        top = np.asarray(levels[-1][(0,) * (levels[-1].ndim - 2)])
        if np.isfinite(top).any():
            lift = float(np.median(top[np.isfinite(top)])) - low
            return low + lift, high + lift
    return low, high


def _voxels(detection: Detection) -> np.ndarray | None:
    voxels, bands = detection.voxel_score, np.array(detection.bands)
    if voxels is None or np.ptp(bands) + 1 == len(bands):
        return voxels
    spread = np.full((np.ptp(bands) + 1, *voxels.shape[1:]), np.nan, np.float32)
    spread[bands - bands[0]] = voxels
    return spread
