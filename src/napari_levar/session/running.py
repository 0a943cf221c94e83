"""The work of one run, from the layers' arrays to what is shown. Nothing here touches Qt."""

import dataclasses
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from levar import DETECTORS, Analysis, Detection, Recipe, Scene
from levar.base.arrays import Array, both, is_dask
from levar.blocks.pyramid import pyramid
from levar.detection.drawing import Drawing
from levar.photograph import is_photograph
from napari_levar.layers.display import MULTISCALE_SIDE
from napari_levar.qt.wording import with_control_names
from napari_levar.session.readout import counted_notes

COLOURS = ("red", "green", "blue")
METHODS = {"exact": "LEV-exact", "approx": "LEV-appr"}
REGION_SIDE = 1500  # napari takes seconds to outline a larger layer
SMALL_PIXELS = 2048**2  # a lazy score up to this size is loaded, so that its mask can be painted


@dataclass(frozen=True, eq=False)
class Outcome:
    """An analysis, with the arrays of its layers."""

    analysis: Analysis
    levels: list[Array]  # the score's pyramid, or just the score
    voxels: np.ndarray | None  # for the bands from the first used to the last
    region: np.ndarray | None  # the one that the run found by itself, on a grid of `region_step`
    region_step: int
    message: str = ""


def run(
    scene: Scene,
    recipe: Recipe,
    since: Scene | Path | None,
    truth: Drawing | None,
    region: Drawing | None,
    left_out: Drawing | None,
) -> Outcome:
    """Score the scene within what was drawn, and make ready what is shown of that."""
    true = None if truth is None else truth.truth()
    mask = both(region_mask(region), None if left_out is None else ~left_out.mask())
    outcome = prepare(Analysis.run(scene, recipe, mask=mask, truth=true, since=since))
    return dataclasses.replace(outcome, message=_describe(outcome.analysis, scene))


def region_mask(region: Drawing | None) -> Array | None:
    if region is None:
        return None
    if not (mask := region.mask()).any():
        raise ValueError(f"The region {region.name!r} covers none of the image. Draw in it first.")
    return mask


def prepare(analysis: Analysis) -> Outcome:
    """Work out the arrays and the figures that showing the analysis needs."""
    score = analysis.detection.score
    if is_dask(score) and math.prod(score.shape) <= SMALL_PIXELS:
        score = score.compute()
        analysis = analysis.replace(detection=dataclasses.replace(analysis.detection, score=score))
    large = is_dask(score) or max(score.shape[-2:]) > MULTISCALE_SIDE
    step = math.ceil(max(score.shape[-2:]) / REGION_SIDE)
    region = None
    if analysis.recipe.region != "all" and not is_dask(score):
        rows = _every(step, score.shape[-2])
        columns = _every(step, score.shape[-1])
        region = np.isfinite(score[..., rows[:, None], columns]).view(np.uint8)
    return Outcome(
        analysis.work_out("summary", "curve"),
        pyramid(score) if large else [score],
        _voxels(analysis.detection),
        region,
        step,
    )


def _every(step: int, length: int) -> np.ndarray:
    """Every `step`th index of an axis, and its last."""
    return np.arange(0, length + step - 1, step).clip(max=length - 1)


def _describe_bands(analysis: Analysis, scene: Scene) -> str:
    detection = analysis.detection
    bands = detection.bands
    if analysis.recipe.stack or scene.band_count == 1:
        return "each plane" if detection.score.ndim > 2 else "the image"
    if is_photograph(scene) and len(bands) >= len(COLOURS):
        return "the average of the colours" if _is_averaged(detection) else "the photograph"
    if is_photograph(scene) and max(bands) < len(COLOURS):
        return " and ".join(COLOURS[band] for band in bands)
    text = f"{len(bands)} bands" if len(bands) > 1 else f"band {bands[0]}"
    if len(bands) > 1 and _is_averaged(detection):
        text = f"the average of {text}"
    if wavelengths := detection.band_wavelengths:
        ends = dict.fromkeys(f"{end:.0f}" for end in (min(wavelengths), max(wavelengths)))
        text += f" ({'-'.join(ends)} nm)"
    return text


def _is_averaged(detection: Detection) -> bool:
    recipe = detection.recipe
    return DETECTORS[recipe.detector].band_mean and not (recipe.has_reference or detection.since)


def _describe_question(detection: Detection) -> str:
    recipe = detection.recipe
    if detection.since is not None:
        return f"Compared with {detection.since.scene.name}"
    if recipe.has_reference:
        return f"Compared with {recipe.like or recipe.normal}"
    label = DETECTORS[recipe.detector].label
    if recipe.in_force("method") is None:
        return label
    return f"{label}, order {recipe.order}, {METHODS[recipe.method]},"


def _describe(analysis: Analysis, scene: Scene) -> str:
    """A line on what was run and on what, and further lines with what it has to say."""
    detection = analysis.detection
    recipe = analysis.recipe
    bands = _describe_bands(analysis, scene)
    seconds = f"{max(detection.seconds, 0.01):,.2f}\N{NO-BREAK SPACE}s"
    if detection.mismatch:
        return detection.mismatch
    notes = counted_notes(detection.notes)
    if detection.quality:
        notes = f" Check the photograph: {', '.join(detection.quality)}."
    elif detection.since is not None and is_photograph(scene) and recipe.detector != "spots":
        notes = " For skin, choose the preset Skin."
    said = [f"{_describe_question(detection)} on {bands}.{notes}"]
    said += map(with_control_names, detection.notes)
    if (recipe.region != "all" or analysis.region is not None) and detection.score.ndim == 2:
        pixels = int(analysis.summary.counts.sum())
        side = detection.pixel_size
        area = f" ({pixels * side**2 / 100:,.4g} cm²)" if side else ""
        said.append(f"The region is {pixels:,} px{area}.")
    if detection.target_size and not recipe.target_size:
        said.append(f"It settled on targets about {detection.target_size} px wide.")
    if detection.voxel_score is not None:
        said.append("Show the voxel score layer to see each band's score.")
    return "\n".join([*said, f"It took {seconds}."])


def _voxels(detection: Detection) -> np.ndarray | None:
    """The voxel score, with NaN in the unused bands between the first and the last."""
    voxels = detection.voxel_score
    bands = np.array(detection.bands)
    if voxels is None or np.ptp(bands) + 1 == len(bands):
        return voxels
    spread = np.full((np.ptp(bands) + 1, *voxels.shape[1:]), np.nan, np.float32)
    spread[bands - bands[0]] = voxels
    return spread
