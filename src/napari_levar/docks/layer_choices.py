"""The controls that say which layers are analysed."""

from typing import Any

from napari.layers import Layer
from qtpy.QtCore import QObject

from napari_levar.layers.scenes import can_be_truth, full_data, is_drawing, is_source
from napari_levar.qt.controls import Choice, LayerChooser, set_quietly, set_shown
from napari_levar.session.readout import plural
from napari_levar.session.session import Session


class Inputs(QObject):
    """Choosers for the session's current image, and for its band axis, truth and region."""

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._session = session
        viewer = session.viewer
        self.image = LayerChooser(viewer, is_source, "The image or cube to search.", label="Image")
        self.band_axis = Choice(
            "The axis that holds the bands. Check this guess. For a time series or z-stack, "
            "choose None: each plane is then scored by itself.",
            label="Band axis",
        )
        self.truth = LayerChooser(
            viewer,
            _may_be_truth,
            "Labels, shapes or points on the known anomalies. They only judge the result.",
            label="Truth",
        )
        self.region = LayerChooser(
            viewer,
            is_drawing,
            "Analyse only what a Shapes or Labels layer covers. "
            "A shape inside a larger one cuts a hole.",
            label="Drawn region",
        )
        self.left_out = LayerChooser(
            viewer,
            is_drawing,
            "A Shapes or Labels layer over what must be ignored, such as the eyes.",
            label="Leave out",
        )
        self._drawings = {"truth": self.truth, "region": self.region, "left_out": self.left_out}
        self.image.changed.connect(self._choose_image)
        self.band_axis.changed.connect(self._choose_band_axis)
        for chooser in self._drawings.values():
            chooser.changed.connect(self._choose_drawing)
        session.settings_changed.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        image = self._session.current
        layer = image.layer
        no_image = f"Only the score of {name}" if (name := image.result.name) else "None"
        self.image.none = no_image if layer is None else ""
        self.image.refresh()
        self.image.show_layer(layer)
        self.band_axis.offer([] if layer is None else _axes(layer))
        set_quietly(self.band_axis, image.band_axis)
        set_shown(self.band_axis, layer is not None and layer.ndim > 2 and not layer.rgb)
        for role, chooser in self._drawings.items():
            chooser.show_layer(image.drawings.layers[role])
            chooser.enabled = layer is not None or image.result.score_layer is not None

    def _choose_image(self, layer: Any) -> None:
        self._session.choose(self._session.image_of(layer))

    def _choose_band_axis(self, band_axis: int | None) -> None:
        self._session.current.set_band_axis(band_axis)

    def _choose_drawing(self) -> None:
        drawings = self._session.current.drawings
        for role, chooser in self._drawings.items():
            if chooser.value is not drawings.layers[role]:
                drawings.choose(role, chooser.value)


def _axes(layer: Layer) -> list[tuple[str, int | None]]:
    """The (text, axis) entries for the layer's band axis."""
    shape = full_data(layer).shape
    if len(shape) == 2:
        return [("None: one band", None)]
    if layer.rgb:
        return [("Last: colours", len(shape) - 1)]
    names = [f"Axis {axis}" for axis in range(len(shape))]
    if len(shape) == 3:
        names = ["First", "Middle", "Last"]
    axes = [(f"{names[axis]}: {plural(side, 'band')}", axis) for axis, side in enumerate(shape)]
    return [*axes, ("None: a stack", None)]


def _may_be_truth(layer: Layer) -> bool:
    """napari opens a picture of the truth as an Image layer."""
    return can_be_truth(layer) or (is_source(layer) and layer.ndim == 2)
