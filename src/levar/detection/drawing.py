"""Turning what the user drew into a mask on the image's own pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from levar.base.arrays import Array, as_mask, sliceable

ELLIPSE_SIDES = 256


@dataclass(frozen=True, eq=False)
class Drawing:
    """The content of a Shapes or Labels layer, for an image of the given (row, col) shape.

    `outlines` holds (shape type, vertices, matrix) for each shape. `labels` was painted on the
    axes `plane`. The homogeneous matrices lead from the layer's coordinates to the image's pixels.
    `per_plane` says that the image is a stack, and that `labels` has a plane for each of its own.
    """

    name: str
    shape: tuple[int, ...]
    outlines: Sequence[tuple[str, np.ndarray, np.ndarray]] = ()
    labels: Array | None = None
    plane: Sequence[int] = (0, 1)
    to_pixels: np.ndarray = field(default_factory=lambda: np.eye(3))
    per_plane: bool = False

    def mask(self) -> Array:
        """True on the marked pixels. Paint on any band, or on just one plane, counts for all."""
        if self.labels is None:
            return self._fill_outlines()
        others = tuple(axis for axis in range(self.labels.ndim) if axis not in self.plane)
        labels = sliceable(self.labels)
        if self.per_plane and labels.any(axis=(-2, -1)).sum() > 1:
            return labels != 0
        painted = labels.any(axis=others) if others else as_mask(labels, labels.shape, self.name)
        if painted.shape == self.shape and np.allclose(self.to_pixels, np.eye(3), atol=1e-6):
            return painted
        return self._resample(np.asarray(painted))

    def truth(self) -> Array:
        """The mask, where a plain map of another size is a mistake rather than a larger canvas."""
        if self.per_plane:
            return sliceable(self.labels) != 0
        size = self.shape if self.labels is None else self.labels.shape
        if len(size) == 2 and size != self.shape and np.allclose(self.to_pixels, np.eye(3)):
            raise ValueError(
                f"The truth {self.name!r} has shape {size}, but the image has shape "
                f"{self.shape}. Choose another truth layer, or None."
            )
        return self.mask()

    def _resample(self, painted: np.ndarray) -> np.ndarray:
        """A layer made by napari's button spans all layers, so it need not match the image."""
        from scipy.ndimage import affine_transform

        to_layer = np.linalg.inv(self.to_pixels)
        rows, columns = np.subtract(self.shape, 1)
        corners = _move(np.array([(0, 0), (0, columns), (rows, 0), (rows, columns)]), to_layer)
        if (corners < -1).any() or (corners > np.subtract(painted.shape, 0.25)).any():
            raise ValueError(
                f"The layer {self.name!r} has shape {painted.shape} and does not cover the "
                f"image, which has shape {self.shape}. Choose a layer made for this image."
            )
        return affine_transform(painted, to_layer, output_shape=self.shape, order=0, mode="nearest")

    def _fill_outlines(self) -> np.ndarray:
        """The union of the shapes, except that one inside a larger one cuts a hole in it."""
        from rasterio.features import rasterize
        from skimage.measure import points_in_poly

        polygons = [
            _move(_ellipse(vertices) if kind == "ellipse" else vertices, matrix)
            for kind, vertices, matrix in self.outlines
            if len(vertices) > 2
        ]
        if not polygons:
            return np.zeros(self.shape, dtype=bool)
        polygons.sort(key=_area, reverse=True)
        layers = []
        for polygon in polygons:
            larger = [other for other in polygons if _area(other) > _area(polygon)]
            depth = sum(bool(points_in_poly(polygon, other).all()) for other in larger)
            ring = (np.vstack([polygon, polygon[0]])[:, ::-1] + 0.5).tolist()  # x, y from a corner
            layers.append(({"type": "Polygon", "coordinates": [ring]}, 1 - depth % 2))
        return rasterize(layers, out_shape=self.shape, dtype="uint8").view(bool)


def _move(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def _area(polygon: np.ndarray) -> float:
    rows, columns = polygon.T
    return abs(float(rows @ np.roll(columns, 1) - columns @ np.roll(rows, 1))) / 2


def _ellipse(box: np.ndarray) -> np.ndarray:
    """The outline of the ellipse that napari stores as the four corners of its box."""
    angles = np.linspace(0, 2 * np.pi, ELLIPSE_SIDES, endpoint=False)[:, None]
    first = (box[1] - box[0]) / 2
    second = (box[3] - box[0]) / 2
    return box.mean(axis=0) + np.cos(angles) * first + np.sin(angles) * second
