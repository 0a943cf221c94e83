"""The controls that say which layers are analysed."""

import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Layer
from psygnal import Signal

from levar.detection.drawing import Drawing
from levar.recipe.settings import READING, SETTINGS
from napari_levar.docks.opening import File, add_layers
from napari_levar.layers.canvas import Canvas
from napari_levar.layers.overlays import Overlays
from napari_levar.layers.scenes import (
    ORIGIN,
    PAIR,
    ROLE,
    can_be_truth,
    drawing_of,
    full_data,
    grid_axes,
    guess_band_axis,
    is_drawing,
    is_misread,
    is_source,
    origin_of,
)
from napari_levar.qt.controls import Choice, LayerChooser, set_shown, tip
from napari_levar.session.spotlight import bring_forward


class Inputs:
    """The image with its band axis, truth and region. Each image remembers its own."""

    image_changed = Signal()  # also for its band axis
    truth_picked = Signal()  # by the user

    def __init__(self, viewer: Any) -> None:
        self._viewer = viewer
        Canvas.of(viewer)  # first, so that it has dressed a new layer before that is chosen
        self._remembered: weakref.WeakKeyDictionary[Layer, dict[str, Any]]
        self._remembered = weakref.WeakKeyDictionary()
        self.image = LayerChooser(
            viewer, is_source, label="Image", tooltip=tip("The image or cube to search.")
        )
        self.band_axis = Choice(
            label="Band axis",
            tooltip=tip(
                "The axis that holds the bands. Check this guess. For a time series or z-stack, "
                "choose None: each plane is then scored by itself."
            ),
        )
        self.truth = LayerChooser(
            viewer,
            _may_be_truth,
            first=[("None", None)],
            tooltip=tip(
                "Labels, shapes or points on the known anomalies. They only judge the result."
            ),
        )
        self.region = LayerChooser(
            viewer,
            is_drawing,
            first=[("None", None)],
            label="Drawn region",
            tooltip=tip(
                "Analyse only what a Shapes or Labels layer covers. "
                "A shape inside a larger one cuts a hole."
            ),
        )
        self.left_out = LayerChooser(
            viewer,
            is_drawing,
            first=[("Nothing", None)],
            label="Leave out",
            tooltip=tip("A Shapes or Labels layer over what must be ignored, such as the eyes."),
        )
        self._choosers = {"truth": self.truth, "region": self.region, "left_out": self.left_out}
        if viewer.layers.selection.active in self.image.choices:
            self.image.value = viewer.layers.selection.active
        elif self.image.choices:
            self.image.value = self.image.choices[-1]
        self._restore()
        self.image.changed.connect(self._restore)
        self.image.changed.connect(self._bring_forward)
        for control in (self.band_axis, *self._choosers.values()):
            control.changed.connect(self._remember)
        self.band_axis.changed.connect(self._announce)
        self.truth.native.activated.connect(self._announce_truth)
        viewer.layers.events.inserted.connect(self._offer_new_layer, position="last")
        self._read_again(self.image.value)

    def chosen(self) -> tuple[Layer, int | None]:
        """The image and its band axis."""
        if self.image.value is None:
            raise ValueError("Open an image first, or try File > Open Sample > LevAR.")
        return self.image.value, self.band_axis.value

    def show_what_applies(self) -> None:
        layer = self.image.value
        set_shown(self.band_axis, layer is not None and layer.ndim > 2 and not layer.rgb)

    def drawing(self, chooser: LayerChooser) -> Drawing | None:
        """What the chooser's layer marks on the image."""
        layer = chooser.value
        return None if layer is None else drawing_of(layer, self.image.value, self.band_axis.value)

    def settings(self, *, alone: bool = False) -> dict[str, Any]:
        """The settings of a recipe that follow from the image and from how it was opened.

        For this image `alone`, they also undo a loaded recipe's answers about other files.
        """
        layer, band_axis = self.image.value, self.band_axis.value
        if layer is None:
            return {}
        ndim, origin = full_data(layer).ndim, origin_of(layer)
        settings: dict[str, Any] = {}
        if ndim > 2:
            says_so = origin is not None and origin.scene.stacked
            settings["stack"] = not says_so and (ndim > 3 or band_axis is None)
        if ORIGIN in layer.metadata:
            answers = [name for name, one in SETTINGS.items() if one.group == READING]
            settings |= {
                name: SETTINGS[name].default for name in (*answers, "channel_axis") if alone
            }
            settings |= layer.metadata[ORIGIN].reading
        elif ndim > 3 or (ndim == 3 and layer.source.path and not layer.rgb):
            settings["channel_axis"] = band_axis
        return settings

    def treat_as_stack(self, stack: bool) -> None:
        layer = self.image.value
        if stack and layer is not None and layer.ndim == 3 and not layer.rgb:
            self.band_axis.value = None

    def pick_truth(self, layer: Layer | None) -> None:
        self.truth.value = layer
        self._announce_truth()

    def _restore(self, event: object = None) -> None:
        layer = self.image.value
        before = {} if layer is None else dict(self._remembered.get(layer, {}))
        shape = () if layer is None else full_data(layer).shape
        with self.band_axis.changed.blocked():
            self.band_axis.offer([] if layer is None else _axes(layer))
            if layer is not None:
                known = before.get("shape") == shape
                self.band_axis.value = before["band_axis"] if known else guess_band_axis(layer)
                layer.events.data.connect(self._restore)  # new data may have another shape
        for name, chooser in self._choosers.items():
            chosen = before[name]() if before.get(name) else None
            if name == "truth" and not before:
                chosen = next(filter(self._came_with_image, chooser.choices), None)
            chooser.value = chosen if chosen in chooser.choices else None
        self._announce()

    def _bring_forward(self) -> None:
        bring_forward(self._viewer, self.image.value, fit=True)

    def _remember(self) -> None:
        if (layer := self.image.value) is not None:
            chosen = {n: c.value and weakref.ref(c.value) for n, c in self._choosers.items()}
            axis = {"shape": full_data(layer).shape, "band_axis": self.band_axis.value}
            self._remembered[layer] = chosen | axis

    def _announce(self) -> None:
        self.image_changed.emit()

    def _announce_truth(self) -> None:
        self.truth_picked.emit()

    def _offer_new_layer(self, event: Any) -> None:
        layer, image = event.value, self.image.value
        if self._came_with_image(layer):
            self.truth.value = layer
        elif layer.metadata.get(ROLE) == "region" and isinstance(layer, Labels):
            layer.events.paint.connect(self._take_painted_region)
        elif layer is image or (
            is_source(layer)
            and not _looks_like_truth(layer)
            and not _is_picture_of(layer, image, self.band_axis.value)
        ):
            self.image.value = layer
            self._read_again(layer)

    def _read_again(self, layer: Layer | None) -> None:
        """Open a file that napari has misread in our own way, and hide napari's layer."""
        with suppress(ValueError, TypeError, OSError):  # this runs inside the user's own `open`
            if layer is not None and layer.visible and is_misread(layer):
                add_layers(self._viewer, File(Path(layer.source.path)).layers())
                Canvas.of(self._viewer).swap(hide=[layer])

    def _take_painted_region(self, event: Any) -> None:
        image, layer = self.image.value, event.source
        if image is not None and Overlays.of(image).layer(self._viewer, "region") is layer:
            Overlays.of(image).release("region")
            self.region.value = layer

    def _came_with_image(self, layer: Layer | None) -> bool:
        if layer is None or self.image.value is None or layer.metadata.get(ROLE) != "truth":
            return False
        pair = layer.metadata.get(PAIR)
        return pair is not None and pair == self.image.value.metadata.get(PAIR)


def _axes(layer: Layer) -> list[tuple[str, int | None]]:
    shape = full_data(layer).shape
    if len(shape) == 2:
        return [("None: one band", None)]
    if layer.rgb:
        return [("Last: colours", len(shape) - 1)]
    places = ["First", "Middle", "Last"] if len(shape) == 3 else None
    axes: list[tuple[str, int | None]] = [
        (f"{places[axis] if places else f'Axis {axis}'}: {side} band{'s' * (side > 1)}", axis)
        for axis, side in enumerate(shape)
    ]
    return [*axes, ("None: a stack", None)]


def _may_be_truth(layer: Layer) -> bool:
    """napari opens a picture of the truth as an Image layer."""
    return can_be_truth(layer) or (is_source(layer) and layer.ndim == 2)


def _is_picture_of(layer: Layer, image: Layer | None, band_axis: int | None) -> bool:
    """A colour picture that is added to a cube is for looking at, unless it is another file's."""
    if not layer.rgb or ORIGIN in layer.metadata or image is None or image.rgb or band_axis is None:
        return False
    grid = [full_data(image).shape[axis] for axis in grid_axes(image, band_axis)]
    return not layer.source.path or list(full_data(layer).shape[:-1]) == grid


def _looks_like_truth(layer: Image) -> bool:
    """A picture of two values is more likely the truth than the next image to search."""
    data = full_data(layer)
    small = isinstance(data, np.ndarray) and layer.ndim == 2 and data.size < 2**24
    return small and bool(((data == data.min()) | (data == data.max())).all())
