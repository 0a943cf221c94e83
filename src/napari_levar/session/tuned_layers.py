"""The layers that follow a tuning: its mask, its markers and its ROC."""

from typing import Any

import numpy as np

from napari_levar.layers.markers import Markers
from napari_levar.layers.mask import MaskLayer
from napari_levar.layers.roc_shapes import RocShapes
from napari_levar.layers.scenes import full_data
from napari_levar.qt.worker import Runner, pause
from napari_levar.session.tuning import Tuning

MARKERS_SHOWN = 1000  # from the top of the list; more would slow every key


class TunedLayers:
    """Draws whatever differs between the tuning and what was drawn last."""

    def __init__(self, viewer: Any, tuning: Tuning) -> None:
        self._viewer, self._tuning = viewer, tuning
        self._mask, self._markers = MaskLayer(viewer, tuning), Markers(viewer)
        self._roc = RocShapes(viewer, Runner(tuning))
        self._drawn: dict[str, Any] = {}
        tuning.take_painting = self._mask.take_painting
        tuning.changed.connect(self._follow)
        self._later = pause(tuning, self._draw_markers)  # one key changes the list several times
        tuning.shortlist.changed.connect(self._later.start)
        viewer.layers.events.removed.connect(self._layer_removed)
        viewer.layers.events.inserted.connect(self._list_layers)
        viewer.dims.events.point.connect(self._plane_changed)

    def remove(self) -> None:
        for layer in list(self._tuning.layers.values()):
            self._viewer.layers.remove(layer)

    def release(self) -> None:
        """Leave the layers as ordinary ones."""
        self._mask.release()
        self._tuning.take_painting = list
        self._tuning.changed.disconnect(self._follow)
        self._markers.clear()
        self._later.timeout.disconnect(self._draw_markers)
        self._viewer.layers.events.removed.disconnect(self._layer_removed)
        self._viewer.layers.events.inserted.disconnect(self._list_layers)

    def _is_new(self, name: str, value: object) -> bool:
        before, self._drawn[name] = self._drawn.get(name), value
        return before is not value

    def _follow(self) -> None:
        tuning, mask = self._tuning, self._mask
        if tuning.own is None:
            self._drawn.clear()
            self._roc.cancel()
            mask.forget_score()
            return
        review = tuning.review  # first: this takes what was painted off the layer
        if self._is_new("levels", tuning.levels):
            mask.set_score(tuning.levels)
            self._show_score()
        if self._is_new("curve", tuning.curve):
            self._roc.draw(tuning.curve, tuning.score_layer, f"{tuning.name} ROC")
        blank = mask.layer is None or tuning.counted is None
        mask.place(tuning.score_layer, f"{tuning.name} mask")
        moved, decided = self._is_new("threshold", tuning.threshold), self._is_new("review", review)
        counted = self._is_new("counted", tuning.counted)
        if counted and tuning.counted is not None and tuning.masks:
            mask.draw_final(tuning.masks)
        elif counted or moved or blank:
            mask.draw_threshold(tuning.threshold, review)
        elif decided:
            mask.draw_review(review)
        if not tuning.counting:
            self._roc.catch_up()

    def _show_score(self) -> None:
        """Put a taught score in the layer, or take it out again."""
        tuning, layer = self._tuning, self._tuning.score_layer
        if tuning.own and not tuning.own.foreign and full_data(layer) is not tuning.levels[0]:
            layer.data = tuning.levels if layer.multiscale else tuning.levels[0]

    def _draw_markers(self) -> None:
        tuning, objects = self._tuning, self._tuning.shortlist
        if objects.found is None or tuning.score_layer is None:
            self._markers.clear()
            return
        standing = objects.order[objects.decisions[objects.order] != "rejected"]
        chosen = np.flatnonzero(objects.chosen)
        others = standing[:MARKERS_SHOWN]
        shown = np.concatenate([chosen[:MARKERS_SHOWN], others[~objects.chosen[others]]])
        self._markers.draw(
            tuning.score_layer,
            f"{tuning.name} markers",
            objects.centres(shown),
            objects.found.table["area"][shown],
            np.where(objects.chosen[shown], "chosen", objects.decisions[shown]),
        )

    def _plane_changed(self) -> None:
        tuning = self._tuning
        if len(tuning.shape) > 2 and tuning.own is not None and tuning.counting:
            self._mask.draw_threshold(tuning.threshold, tuning.review)  # a drag draws one plane

    def _layer_removed(self, event: Any) -> None:
        if event.value is self._mask.layer:
            _ = self._tuning.review
            self._mask.release()
        self._list_layers()

    def _list_layers(self) -> None:
        roles = {"mask": self._mask.layer, "markers": self._markers.layer, "roc": self._roc.layer}
        self._tuning.layers = {
            role: layer
            for role, layer in roles.items()
            if layer is not None and layer in self._viewer.layers
        }
