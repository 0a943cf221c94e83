"""From napari's layers to the core's scenes, and from results back to their place.

`band_axis` is always an axis of the layer's array, counted from 0, or None where there is none.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from napari.layers import Image, Labels, Layer, Points, Shapes
from napari.utils.transforms import Affine

import levar
from levar.band_axis import likely_axis
from levar.base.arrays import Array, both, sliceable
from levar.detection.drawing import Drawing
from levar.io.read.registry import format_of
from levar.scene import Scene

# Keys of a layer's metadata.
ORIGIN = "levar_origin"  # the `Origin` of an image that this plugin opened
ROLE = "levar_role"  # "truth", "region", or the kind of result that the layer holds
PAIR = "levar_pair"  # the same text on an image and on the truth that came with it
FOUND = "levar_found"  # on the region that a run found by itself

MOVES = ("scale", "translate", "rotate", "shear", "affine", "units")  # a layer's events
TIFFS = (".tif", ".tiff")
BAND_LABELS = {"band", "bands", "channel", "channels", "c", "wavelength", "lambda"}


@dataclass(eq=False)
class Origin:
    """The scene behind a layer.

    `shown` is the array given to napari at full resolution, with its bands on `band_axis`.
    `reading` holds the settings that the file was read with. `code` is a Python expression for a
    scene that is not simply one file. `picture` holds the levels of a cube's colour picture.
    """

    scene: Scene
    shown: Array = None
    band_axis: int | None = 0
    reading: dict[str, Any] = field(default_factory=dict)
    code: str | None = None
    picture: list[Array] = field(default_factory=list)

    def __deepcopy__(self, memo: object) -> "Origin":
        return self  # napari copies the metadata of a duplicated layer, and this holds the cube


def unwrapped(thing: Any) -> Any:
    """The viewer or layer inside the proxy that napari hands to plugins, so that `is` works."""
    return getattr(thing, "__wrapped__", thing)


def full_data(layer: Layer) -> Array:
    """The layer's array at full resolution."""
    return layer.data[0] if layer.multiscale else layer.data


def is_source(layer: Layer) -> bool:
    """Whether the layer is an image to analyse, rather than a result."""
    return isinstance(layer, Image) and ROLE not in layer.metadata


def is_drawing(layer: Layer) -> bool:
    """Whether the layer can mark a region or the truth."""
    role = layer.metadata.get(ROLE, "region")
    return isinstance(layer, Labels | Shapes) and role in ("truth", "region")


def can_be_truth(layer: Layer) -> bool:
    is_marks = isinstance(layer, Points) and layer.metadata.get(ROLE, "truth") == "truth"
    return is_marks or (is_drawing(layer) and FOUND not in layer.metadata)


def can_be_score(layer: Layer) -> bool:
    """Any grey image or stack can be tuned, but for the other kinds of result."""
    role = layer.metadata.get(ROLE, "score")
    return isinstance(layer, Image) and not layer.rgb and role == "score"


class Source:
    """An image layer, with what its file says about it."""

    def __init__(self, layer: Layer) -> None:
        self.layer = unwrapped(layer)

    @cached_property
    def origin(self) -> Origin | None:
        """What the layer's file says. napari's own reader keeps only the values."""
        layer = self.layer
        path = layer.source.path
        if ORIGIN in layer.metadata or not path:
            return layer.metadata.get(ORIGIN)
        with suppress(ValueError, TypeError, OSError):  # then the layer is all there is to know
            is_plain = layer.source.reader_plugin == "napari" or path.lower().endswith(TIFFS)
            if is_plain and format_of(Path(path)):
                return Origin(levar.read(path, lazy=True, truth_variable=""))
        return None

    def is_as_opened(self, band_axis: int | None) -> bool:
        """Whether reading the layer's origin again gives the layer's scene."""
        origin = self.layer.metadata.get(ORIGIN)
        if origin is None:
            return False
        return full_data(self.layer) is origin.shown and band_axis == origin.band_axis

    def is_misread(self) -> bool:
        """Whether napari shows a file otherwise than it is meant, such as a turned photograph."""
        layer = self.layer
        if ORIGIN in layer.metadata or layer.source.reader_plugin != "napari" or not self.origin:
            return False
        ours = self.origin.scene
        theirs = _as_scene(self._without_alpha()[0], self.guess_band_axis())
        if np.prod(ours.data.shape) != np.prod(theirs.data.shape):
            return False  # the user has split or cropped it
        if ours.data.shape != theirs.data.shape or ours.stacked:
            return ours.band_count > 1 or ours.shape != theirs.shape
        patch = (..., *(slice(side // 3, side // 3 + 64) for side in ours.shape))
        return not np.array_equal(ours.data[patch], theirs.data[patch], equal_nan=True)

    def wavelengths(self) -> np.ndarray | None:
        """The wavelengths that the layer or its file states. napari-hippo calls them "wav"."""
        for key in ("wavelengths", "wav"):
            if (stated := self.layer.metadata.get(key)) is not None:
                with suppress(TypeError, ValueError):  # another plugin may mean something else
                    return np.asarray(stated, float).ravel()
        return None if self.origin is None else self.origin.scene.wavelengths

    def guess_band_axis(self) -> int | None:
        """The axis that most likely holds the bands."""
        data = full_data(self.layer)
        shape = data.shape
        if len(shape) == 2:
            return None
        if self.layer.rgb:
            return len(shape) - 1
        if (origin := self.origin) is not None:
            if data is origin.shown:
                return origin.band_axis
            for axis in (len(shape) - 3, len(shape) - 1, 0, None):
                if _arranged(shape, axis) == origin.scene.data.shape:
                    return axis
        for axis, label in enumerate(self.layer.axis_labels):
            if label.lower() in BAND_LABELS:
                return axis
        wavelengths = self.wavelengths()
        if wavelengths is not None and shape.count(len(wavelengths)) == 1:
            return shape.index(len(wavelengths))
        return len(shape) - 3 + _likely_end(data)

    def scene(self, band_axis: int | None) -> Scene:
        """The layer as a scene, with all that its file said. Nothing is copied."""
        origin = self.origin
        if origin is not None and self.is_as_opened(band_axis):
            scene = origin.scene
        else:
            data, opaque = self._without_alpha()
            scene = _as_scene(data, band_axis)
            if opaque is not None:
                scene = scene.replace(valid=opaque) if opaque.ndim == 2 else scene.within(opaque)
            if origin is not None:
                scene = _with_facts_of(origin.scene, scene)
        wavelengths = self.wavelengths()
        if wavelengths is not None and len(wavelengths) != scene.band_count:
            wavelengths = None
        return scene.replace(wavelengths=wavelengths, truth=None, name=self.layer.name)

    def _without_alpha(self) -> tuple[Array, Array | None]:
        """The layer's array less any alpha channel, and the pixels that are not transparent."""
        data = full_data(self.layer)
        if not self.layer.rgb or data.shape[-1] != 4:
            return data, None
        # napari also takes four measured bands for RGBA. Without a file to say which it is, alpha
        # is in bytes, or all or nothing.
        if self.origin is not None:
            is_alpha = self.origin.scene.band_count < 4
        else:
            sample = np.asarray(data[..., :256, :256, 3])
            is_all_or_nothing = np.isin(sample, (0, 1, 255, 65535)).all() and sample.any()
            is_alpha = data.dtype == np.uint8 or bool(is_all_or_nothing)
        return (data[..., :3], data[..., 3] != 0) if is_alpha else (data, None)


def data_of(layer: Layer, band_axis: int | None) -> Scene:
    """The layer as a scene. The scripts that "Copy as Python" writes call this."""
    return Source(layer).scene(band_axis)


def _with_facts_of(read: Scene, scene: Scene) -> Scene:
    """`scene`, with as much of what was `read` from its file as still fits its shape."""
    if read.data.shape == scene.data.shape:
        return read.replace(data=scene.data, valid=both(read.declared_valid, scene.declared_valid))
    if read.shape == scene.shape:
        scene = scene.replace(georeference=read.georeference, pixel_size=read.pixel_size)
    return scene.replace(nodata=read.nodata)


def _likely_end(data: Array) -> int:
    """Which of the three last axes holds the bands, where nothing names it: 0 or 2."""
    shape = data.shape[-3:]
    if isinstance(data, np.ndarray) and data.dtype.kind in "iuf":
        cube = data[(0,) * (data.ndim - 3)]
    else:  # by the shape alone: the window must not wait for a disk
        cube = np.broadcast_to(0, shape)
    axis = likely_axis(cube, [0, 1, 2], None)
    return (2 if shape[2] < shape[0] else 0) if axis is None else axis


def _as_scene(data: Array, band_axis: int | None) -> Scene:
    if band_axis is None and len(data.shape) > 2:
        return Scene(sliceable(data)[..., None, :, :], channel_axis=-3)
    return Scene(data, channel_axis=band_axis)


def _arranged(shape: tuple[int, ...], band_axis: int | None) -> tuple[int, ...]:
    """The shape that a scene gives an array."""
    rest = [side for axis, side in enumerate(shape) if axis != band_axis]
    return (*rest[:-2], 1 if band_axis is None else shape[band_axis], *rest[-2:])


def grid_axes(layer: Layer, band_axis: int | None) -> list[int]:
    """The layer's axes that a result has too."""
    return [axis for axis in range(layer.ndim) if axis != band_axis]


def grid_shape(layer: Layer, band_axis: int | None) -> tuple[int, ...]:
    """The shape of a result."""
    return tuple(full_data(layer).shape[axis] for axis in grid_axes(layer, band_axis))


def placement(layer: Layer, band_axis: int | None, ndim: int = 0) -> dict[str, Any]:
    """Layer keywords that lay a result, which lacks the band axis, exactly over `layer`.

    With `ndim`, the result has only that many of the last axes.
    """
    return placement_on(layer, grid_axes(layer, band_axis)[-ndim:])


def placement_on(layer: Layer, axes: list[int]) -> dict[str, Any]:
    """The layer's transform, units and axis names, for the given axes in the given order."""
    # Composed and split again: a turn in the image plane may involve a flip of the band axis.
    own = Affine(
        scale=layer.scale, rotate=layer.rotate, shear=layer.shear, ndim=layer.ndim
    ).linear_matrix[np.ix_(axes, axes)]
    count = len(axes)
    no_shear = np.zeros(count * (count - 1) // 2)
    if np.allclose(own, np.diag(np.diag(own)), atol=0):
        linear = {"scale": np.diag(own), "rotate": np.eye(count), "shear": no_shear}
    else:
        parts = Affine(linear_matrix=own)
        linear = {"scale": parts.scale, "rotate": parts.rotate, "shear": parts.shear}
    numbered = all(label.lstrip("-").isdigit() for label in layer.axis_labels)
    labels = [str(axis) for axis in range(-count, 0)]
    return {
        **linear,
        "translate": np.asarray(layer.translate)[axes],
        "affine": layer.affine.affine_matrix[np.ix_([*axes, -1], [*axes, -1])],
        "units": tuple(layer.units[axis] for axis in axes),
        "axis_labels": tuple(labels if numbered else (layer.axis_labels[axis] for axis in axes)),
    }


def move_to(layer: Layer, place: dict[str, Any]) -> None:
    """Give the layer a placement. Only what differs is set: each assignment costs a redraw."""
    for name, value in place.items():
        now = layer.affine.affine_matrix if name == "affine" else getattr(layer, name)
        if not np.array_equal(now, value):
            setattr(layer, name, value)


def to_world(layer: Layer, axes: list[int]) -> np.ndarray:
    """The homogeneous matrix from the layer's pixels to the world, on the given axes."""
    origin = np.array(layer.data_to_world(np.zeros(layer.ndim)))
    matrix = np.eye(len(axes) + 1)
    for column, axis in enumerate(axes):
        matrix[:-1, column] = (layer.data_to_world(np.eye(layer.ndim)[axis]) - origin)[axes]
    matrix[:-1, -1] = origin[axes]
    return matrix


def to_pixel(layer: Layer, band_axis: int | None, world: Any) -> tuple[int, int] | None:
    """The (row, col) of an image at a position of the canvas, or None if that is beside it."""
    axes = grid_axes(layer, band_axis)[-2:]
    row, col, _ = np.rint(np.linalg.solve(to_world(layer, axes), [*world[-2:], 1])).astype(int)
    height, width = grid_shape(layer, band_axis)[-2:]
    return (int(row), int(col)) if 0 <= row < height and 0 <= col < width else None


def drawing_of(layer: Layer, source: Layer, band_axis: int | None) -> Any:
    """A Labels or Shapes layer as a `Drawing`, or Points as `Marks`, for another thread."""
    layer = unwrapped(layer)
    source = unwrapped(source)
    axes = grid_axes(source, band_axis)[-2:]
    stack = grid_shape(source, band_axis)
    shape = stack[-2:]
    from_world = np.linalg.inv(to_world(source, axes))
    if isinstance(layer, Shapes):
        outlines = []
        for vertices, kind in zip(layer.data, layer.shape_type, strict=True):
            plane = sorted(np.argsort(np.ptp(vertices, axis=0))[-2:])  # the axes it was drawn on
            outlines.append((kind, vertices[:, plane], from_world @ to_world(layer, plane)))
        return Drawing(layer.name, shape, outlines=outlines)
    if isinstance(layer, Points):
        return _marks(layer, source, band_axis, stack)
    labels = full_data(layer)
    plane = axes if labels.shape == full_data(source).shape else [layer.ndim - 2, layer.ndim - 1]
    placed = to_world(layer, plane)
    # A map that was added without a transform is meant pixel for pixel.
    bare = np.array_equal(placed, np.eye(3)) and tuple(labels.shape[i] for i in plane) == shape
    to_pixels = np.eye(3) if bare else from_world @ placed
    return Drawing(layer.name, shape, (), labels, plane, to_pixels, labels.shape == stack != shape)


class Marks(NamedTuple):
    """The pixels under a Points layer, which serve as truth just as a drawing does."""

    points: np.ndarray

    def truth(self) -> np.ndarray:
        return self.points


def _marks(points: Points, source: Layer, band_axis: int | None, shape: tuple[int, ...]) -> Marks:
    """Those that lie on the image, each in its own plane of a stack if it names one."""
    axes = grid_axes(source, band_axis)
    axes = axes if points.ndim >= len(axes) else axes[-2:]
    own = list(range(points.ndim))[-len(axes) :]
    matrix = np.linalg.inv(to_world(source, axes)) @ to_world(points, own)
    places = np.rint(points.data[:, own] @ matrix[:-1, :-1].T + matrix[:-1, -1]).astype(int)
    return Marks(places[((places >= 0) & (places < shape[-len(axes) :])).all(axis=1)])
