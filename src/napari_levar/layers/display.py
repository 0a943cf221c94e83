"""A scene as napari layers. Safe to call in a worker: it only describes them."""

import uuid
from typing import Any

import numpy as np
from napari.layers import Labels
from napari.utils.colormaps import CyclicLabelColormap

from levar.base.arrays import Array
from levar.base.points import is_points
from levar.blocks.pyramid import thinned
from levar.colour import Picture, contrast, is_ready_for_screen, sample
from levar.scene import Scene, bands_first
from napari_levar.layers.scenes import ORIGIN, PAIR, ROLE, Origin

LayerData = tuple[Array, dict[str, Any], str]

MULTISCALE_SIDE = 8192  # larger images are shown as a pyramid
# How many pixels of a region's side there are for each pixel of its outline, and of its brush.
PIXELS_PER_CONTOUR = 700
PIXELS_PER_BRUSH = 30
TRUTH_COLOUR = "#3ddc5a"
REGION_COLOUR = "#ffd43b"


def scene_layers(
    scene: Scene, *, reading: dict[str, Any] | None = None, code: str | None = None
) -> list[LayerData]:
    """The image, and its truth if it has any. See `Origin` for the options."""
    data = scene.data
    pair = uuid.uuid4().hex
    rgb = is_ready_for_screen(scene) and isinstance(data, np.ndarray) and not scene.stacked
    if rgb:
        shown = np.moveaxis(data, 0, -1)
        band_axis = 2
    elif scene.stacked and scene.band_count == 1:
        shown = bands_first(data, -3)[0]
        band_axis = None
    else:  # with the bands in front, each slider of a result is one of the image
        shown = bands_first(data, -3) if scene.stacked else data
        band_axis = 0 if len(data.shape) > 2 else None
    levels = thinned(shown) if not rgb and max(scene.shape) > MULTISCALE_SIDE else [shown]
    origin = Origin(scene, shown, band_axis, reading or {}, code)
    if scene.band_count > 1 and not rgb and not scene.stacked:
        origin.picture = picture_levels(Picture.of(scene))
    limits = (0, 255) if rgb else contrast(sample(scene, [scene.band_count // 2]))
    options = {
        "name": scene.name,
        "rgb": rgb,
        "multiscale": len(levels) > 1,
        "contrast_limits": limits,
        "metadata": {ORIGIN: origin, PAIR: pair, "wavelengths": scene.wavelengths},
    }
    if band_axis == 0:  # names the slider
        options["axis_labels"] = ("band", *map(str, range(1 - len(shown.shape), 0)))
    layers = [(levels if len(levels) > 1 else shown, options, "image")]
    if scene.truth is not None:
        layers.append(outline_layer(scene.truth, f"{scene.name} truth", "truth", pair))
    return layers


def outline_layer(mask: Array, name: str, role: str, pair: str | None = None) -> LayerData:
    """A "truth" or "region" mask, or true points, as a layer that leaves what it marks in view."""
    colour = TRUTH_COLOUR if role == "truth" else REGION_COLOUR
    options = {"name": name, "metadata": {ROLE: role, PAIR: pair}}
    if is_points(mask):
        look = {"symbol": "cross", "face_color": colour, "border_color": colour, "size": 7}
        return mask, options | look | {"canvas_size_limits": (9, 20)}, "points"
    look = {"colormap": one_colour(colour), "opacity": 0.35 if role == "truth" else 0.2}
    return mask.astype(np.uint8), options | look, "labels"


def one_colour(colour: str) -> CyclicLabelColormap:
    """Every label in this colour. For a `DirectLabelColormap`, napari would compile a kernel."""
    return CyclicLabelColormap(["transparent", colour])


def show_as_region(layer: Labels) -> None:
    """Give it an outline and a brush that suit the size of the image."""
    side = max(layer.data.shape[-2:])
    layer.contour = 1 + side // PIXELS_PER_CONTOUR
    layer.brush_size = max(layer.brush_size, side // PIXELS_PER_BRUSH)
    layer.opacity = 0.8


def picture_levels(picture: Picture) -> list[Array]:
    """Of a large picture, only the coarsest level is read now."""
    *fine, top = thinned(picture, (0, 1)) if max(picture.shape) > MULTISCALE_SIDE else [picture]
    return [*fine, np.asarray(top)]
