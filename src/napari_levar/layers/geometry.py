"""Sizes and places in the layer's own units."""

from typing import Any

import numpy as np

from napari_levar.layers.scenes import to_world
from napari_levar.qt.window import camera_of, canvas_size

OBJECT_SHARE = 1 / 6  # of the view's shorter side that an object fills, at most
LEAST_VIEW = 80  # pixels across the view after zooming in on an object


def pixel_area(layer: Any) -> float | None:
    """The area of a pixel in the square of the layer's column unit, or None if it is just 1 px."""
    area = abs(float(np.linalg.det(to_world(layer, [layer.ndim - 2, layer.ndim - 1]))))
    down, across = layer.units[-2:]
    if down.is_compatible_with(across):
        area *= (1 * down).to(across).magnitude
    return None if np.isclose(area, 1) and str(across) == "pixel" else area


def area_unit(layer: Any) -> str:
    down, across = layer.units[-2:]
    if not down.is_compatible_with(across):
        return f"{down:~P}·{across:~P}"
    return "scaled" if str(across) == "pixel" else f"{across:~P}²"


def centre_view(viewer: Any, layer: Any, position: Any, area: int) -> None:
    """Go to the plane of an object, put it in the middle, and zoom in if it would be a speck."""
    world = np.array(viewer.dims.point, dtype=float)
    world[-layer.ndim :] = layer.data_to_world(position)
    own_axes = range(viewer.dims.ndim - layer.ndim, viewer.dims.ndim)
    for axis in set(own_axes) - set(viewer.dims.displayed):
        viewer.dims.set_point(axis, world[axis])
    camera = camera_of(viewer)
    camera.center = tuple(world[list(viewer.dims.displayed)])
    pixels = max(np.sqrt(area) / OBJECT_SHARE, LEAST_VIEW)
    camera.zoom = max(camera.zoom, min(canvas_size(viewer)) / (pixels * pixel_side(layer)))


def pixel_at(layer: Any, world: Any, shape: tuple[int, ...]) -> tuple[int, ...] | None:
    """The layer's pixel at a place in the world, if it has one there."""
    pixel = np.round(layer.world_to_data(world)).astype(int)
    return tuple(pixel.tolist()) if all((pixel >= 0) & (pixel < shape)) else None


def within(layer: Any, pixels: np.ndarray, first: Any, second: Any) -> np.ndarray:
    """Which of the layer's pixels are in the plane and the box between two corners in the world."""
    matrix = to_world(layer, [layer.ndim - 2, layer.ndim - 1])
    world = pixels[:, -2:] @ matrix[:2, :2].T + matrix[:2, 2]
    low, high = np.sort([first[-2:], second[-2:]], axis=0)
    in_plane = pixels[:, :-2] == np.round(layer.world_to_data(first))[:-2]
    return in_plane.all(axis=1) & ((world >= low) & (world <= high)).all(axis=1)


def pixel_side(layer: Any) -> float:
    return float(np.sqrt(abs(np.linalg.det(to_world(layer, [layer.ndim - 2, layer.ndim - 1])))))
