"""Layers that the user pairs with a score: its truth, and the image that was scored."""

from collections.abc import Callable
from typing import Any

from napari.layers import Image, Labels

from levar import Scene
from levar.base.arrays import Array
from napari_levar.layers.scenes import (
    ROLE,
    drawing_of,
    full_data,
    guess_band_axis,
    origin_of,
    scene_of,
)


def can_be_score(layer: Any) -> bool:
    """Any grey image or stack can be tuned, but for the other kinds of result."""
    return (
        isinstance(layer, Image) and not layer.rgb and layer.metadata.get(ROLE, "score") == "score"
    )


def truth_reader(layer: Any, score_layer: Any) -> Callable[[], Array | None]:
    """A function for a worker that gives the pixels of the score which `layer` marks."""
    if layer is None:
        return lambda: None
    shape = full_data(score_layer).shape
    if len(shape) > 2 and isinstance(layer, Labels) and full_data(layer).shape == shape:
        labels = full_data(layer)
        return lambda: labels[...] != 0  # each plane has its own truth
    return drawing_of(layer, score_layer, None).truth


def scene_as_read(score_layer: Any) -> Scene | None:
    """What the file of a one-plane score says about it, if it came from one."""
    known = score_layer.ndim == 2 and origin_of(score_layer) is not None
    return scene_of(score_layer, None) if known else None


def scene_under(layer: Any, score_layer: Any) -> Scene:
    scene, score_shape = scene_of(layer, guess_band_axis(layer)), full_data(score_layer).shape
    if scene.shape != score_shape[-2:]:
        raise ValueError(
            f"{layer.name!r} has shape {scene.shape}, but the score has shape {score_shape[-2:]}."
        )
    return scene
