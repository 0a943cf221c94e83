"""The layers that a run makes: the score, the voxel score, and the region that it found."""

from functools import partial
from typing import Any

import numpy as np
from napari.layers import Layer
from napari.utils.colormaps import Colormap

from napari_levar.layers.display import REGION_COLOUR, one_colour, show_as_region
from napari_levar.layers.overlays import Overlays, beside, needs_view
from napari_levar.layers.scenes import FOUND, PAIR, placement
from napari_levar.session.result_layers import colour_limits
from napari_levar.session.running import Outcome

# It starts at the threshold, and is clear there, so that ordinary pixels keep their colours.
SCORE_COLOURS = Colormap(["#a52c8000", "#f1602bff", "#fcb519ff", "#fcffa4ff"], name="score")
SCORE_OPACITY = 0.3


def put_run_layers(
    overlays: Overlays, source: Layer | None, band_axis: int | None, outcome: Outcome, name: str
) -> Layer:
    """Update the layers, add those that are missing, and give the score's.

    Saved work may lack its `source`.
    """
    if source is not None:
        _put_region(overlays, source, band_axis, outcome)
    for role in overlays.layers.keys() & {"residuals", "sampled"}:  # they cover the image
        overlays.layers[role].visible = False
    overlays.remove("earlier")  # of the run before
    analysis = outcome.analysis
    look = {"colormap": SCORE_COLOURS, "contrast_limits": analysis.summary.contrast_limits}
    if outcome.voxels is None:
        overlays.remove("voxels")
    else:
        on_bands = partial(_on_bands, band_axis=band_axis, first=min(analysis.detection.bands))
        voxels = overlays.put(
            "voxels", [outcome.voxels], on_bands, name=f"{name} voxel score", visible=False, **look
        )
        voxels.contrast_limits = colour_limits(analysis, analysis.detection.default_threshold)
    on_image = partial(placement, band_axis=band_axis)
    return overlays.put(
        "score", outcome.levels, on_image, name=f"{name} score", opacity=SCORE_OPACITY, **look
    )


def _put_region(overlays: Overlays, source: Layer, band_axis: int | None, outcome: Outcome) -> None:
    if outcome.region is None:
        overlays.remove("region")
        return
    look = {"name": f"{source.name} region", "colormap": one_colour(REGION_COLOUR)}
    placer = partial(_coarser, band_axis=band_axis, step=outcome.region_step)
    layer = overlays.put("region", [outcome.region], placer, **look)
    layer.metadata.update({FOUND: True, PAIR: source.metadata.get(PAIR)})
    show_as_region(layer)


def _coarser(source: Layer, band_axis: int | None, step: int) -> dict[str, Any]:
    """The placement of a map that has every `step`th row and column of the source."""
    place = placement(source, band_axis)
    return place | {"scale": np.array([*place["scale"][:-2], *step * place["scale"][-2:]])}


def _on_bands(source: Layer, band_axis: int | None, first: int) -> dict[str, Any]:
    """The placement of a cube that starts at the source's band `first`."""
    if source.rgb:  # its colours are on no slider, so the cube gets one of its own
        place = _with_band_axis(placement(source, band_axis))
    elif band_axis is not None and needs_view(source, band_axis):
        place = beside(source, band_axis)
    else:
        place = placement(source, None)
    translate = np.array(place["translate"], float)
    translate[0] += first * place["rotate"][0, 0] * place["scale"][0]
    return {**place, "translate": translate}


def _with_band_axis(place: dict[str, Any]) -> dict[str, Any]:
    """A (row, col) placement with a plain axis in front."""
    wider = {name: np.eye(len(place[name]) + 1) for name in ("rotate", "affine")}
    for name, matrix in wider.items():
        matrix[1:, 1:] = place[name]
    return {
        **wider,
        "scale": np.array([1, *place["scale"]]),
        "shear": np.array([0, 0, *place["shear"]]),
        "translate": np.array([0, *place["translate"]]),
        "units": ("pixel", *place["units"]),
    }
