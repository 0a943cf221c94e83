"""The work of one fit, from the layer's arrays to what is shown. Nothing here touches Qt."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from levar.base.arrays import Array, is_dask
from levar.blocks.chunks import keep
from levar.detection.drawing import Drawing
from levar.recipe.settings import Recipe
from levar.scene import Scene
from levar.workflow.modelling import Modelled, model_scene
from napari_levar.layers.display import MULTISCALE_SIDE

_LOOKED_AT = 512  # the side of the sample that the display range is taken from


@dataclass(frozen=True, eq=False)
class Request:
    """What is fitted. `options` are those of `model_array`."""

    scene: Scene
    bands: tuple[int, ...] | None
    region: Drawing | None
    options: dict[str, Any]

    def at_order(self, order: tuple[int, ...]) -> "Request":
        return replace(self, options=self.options | {"order": order})


@dataclass(frozen=True, eq=False)
class Outcome:
    """A model, with the levels of its two layers: one level, or a pyramid."""

    request: Request
    found: Modelled
    residuals: list[Array]
    limit: float  # of the residuals' display range
    sampled: list[Array] | None


def run(request: Request) -> Outcome:
    from levar.blocks.pyramid import pyramid

    mask = None if request.region is None else request.region.mask()
    if request.region is not None and mask is not None and not mask.any():
        raise ValueError(f"The region {request.region.name!r} covers none of the image.")
    recipe = Recipe(bands=request.bands)
    found = model_scene(request.scene, recipe, mask=mask, **request.options)
    model = found.model
    residuals = keep(model.residuals.astype(np.float32))
    large = max(residuals.shape) > MULTISCALE_SIDE
    if is_dask(residuals) and not large:
        residuals = residuals.compute()
    levels = _thinned(residuals) if large else [residuals]
    sampled = None
    if model.sampled is not None:
        flags = model.sampled_mask().view(np.uint8)
        sampled = pyramid(flags) if large else [flags]
    return Outcome(request, found, levels, _display_limit(levels[-1]), sampled)


def _thinned(residuals: Array) -> list[Array]:
    """Every second pixel, level by level: a maximum would show only the positive ones."""
    levels = [residuals]
    while max(levels[-1].shape) > 2 * _LOOKED_AT:
        levels.append(keep(levels[-1][::2, ::2]))
    return levels


def _display_limit(residuals: Array) -> float:
    step = max(min(residuals.shape) // _LOOKED_AT, 1)
    sizes = np.abs(np.asarray(residuals[::step, ::step]))
    sizes = sizes[np.isfinite(sizes)]
    return (float(np.percentile(sizes, 99.8)) if len(sizes) else 0.0) or 1.0
