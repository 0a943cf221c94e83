"""The work of one run, from the layers' arrays to what is shown. Nothing here touches Qt."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from levar import DETECTORS, Analysis, Detection, Recipe, Scene
from levar.base.arrays import Array, both, is_dask
from levar.blocks.pyramid import pyramid
from levar.colour import is_photograph
from levar.detection.drawing import Drawing
from napari_levar.layers.display import MULTISCALE_SIDE

NOTES_SHOWN = 5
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
    text: str = ""


def run(
    scene: Scene,
    recipe: Recipe,
    truth: Drawing | None,
    region: Drawing | None,
    left_out: Drawing | None,
) -> Outcome:
    true = None if truth is None else truth.truth()
    mask = both(region_mask(region), None if left_out is None else ~left_out.mask())
    outcome = prepare(Analysis.run(scene, recipe, mask=mask, truth=true))
    return dataclasses.replace(outcome, text=_describe(outcome.analysis, scene))


def region_mask(region: Drawing | None) -> Array | None:
    if region is None:
        return None
    if not (mask := region.mask()).any():
        raise ValueError(f"The region {region.name!r} covers none of the image. Draw in it first.")
    return mask


def prepare(analysis: Analysis) -> Outcome:
    score = analysis.detection.score
    if is_dask(score) and math.prod(score.shape) <= SMALL_PIXELS:
        score = score.compute()
        analysis = analysis.replace(detection=dataclasses.replace(analysis.detection, score=score))
    large = is_dask(score) or max(score.shape[-2:]) > MULTISCALE_SIDE
    step, region = math.ceil(max(score.shape[-2:]) / REGION_SIDE), None
    if analysis.recipe.region != "all" and not is_dask(score):
        rows, columns = (
            np.arange(0, side + step - 1, step).clip(max=side - 1) for side in score.shape[-2:]
        )
        region = np.isfinite(score[..., rows[:, None], columns]).view(np.uint8)
    return Outcome(
        analysis.work_out("summary", "curve"),
        pyramid(score) if large else [score],
        _voxels(analysis.detection),
        region,
        step,
    )


def _describe(analysis: Analysis, scene: Scene) -> str:
    """What was run, on what, and what it has to say."""
    detection, recipe = analysis.detection, analysis.recipe
    count, wavelengths = len(detection.bands), detection.band_wavelengths
    bands = f"{count} bands" if count > 1 else f"band {detection.bands[0]}"
    if wavelengths:
        ends = dict.fromkeys(f"{end:.0f}" for end in (min(wavelengths), max(wavelengths)))
        bands += f" ({'-'.join(ends)} nm)"
    if recipe.stack or scene.band_count == 1:
        bands = "each plane" if detection.score.ndim > 2 else "the image"
    elif is_photograph(scene):
        colours = [("red", "green", "blue")[band] for band in detection.bands]
        bands = "the photograph" if count == 3 else " and ".join(colours)
    seconds = f"{max(detection.seconds, 0.01):,.2f}\N{NO-BREAK SPACE}s"
    said = [f"{DETECTORS[recipe.detector].label} on {bands} took {seconds}."]
    if (recipe.region != "all" or analysis.region is not None) and detection.score.ndim == 2:
        pixels, side = int(analysis.summary.counts.sum()), detection.pixel_size
        area = f" ({pixels * side**2 / 100:,.4g} cm²)" if side else ""
        said.append(f"The region is {pixels:,} px{area}.")
    if detection.target_size and not recipe.target_size:
        said.append(f"It settled on targets about {detection.target_size} px wide.")
    said += detection.notes[:NOTES_SHOWN]
    if len(detection.notes) > NOTES_SHOWN:
        said.append(f"There are {len(detection.notes) - NOTES_SHOWN} more such notes.")
    if detection.voxel_score is not None:
        said.append("Show the voxel score layer to see each band's score.")
    return " ".join(said)


def _voxels(detection: Detection) -> np.ndarray | None:
    voxels, bands = detection.voxel_score, np.array(detection.bands)
    if voxels is None or np.ptp(bands) + 1 == len(bands):
        return voxels
    spread = np.full((np.ptp(bands) + 1, *voxels.shape[1:]), np.nan, np.float32)
    spread[bands - bands[0]] = voxels
    return spread
