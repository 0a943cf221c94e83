"""The layers that follow a result: its mask, its markers, its ROC and its score's colours."""

from typing import Any

import numpy as np

from levar import Analysis
from levar.objects.kinds import colours
from napari_levar.layers.canvas import Canvas
from napari_levar.layers.markers import COLOURS, Markers, add_objects
from napari_levar.layers.mask import MaskLayer
from napari_levar.layers.roc_shapes import RocShapes
from napari_levar.qt.worker import Runner, pause
from napari_levar.session.result import Result

MARKERS_SHOWN = 1000  # from the top of the list; more would slow every key
# How far above the threshold the score's colours end, in multiples of it. A strong target scores
# a million, so they must end long before the highest score.
LEAST_COLOUR_SPAN = 0.1
MOST_COLOUR_SPAN = 3


class ResultLayers:
    """Draws whatever differs between the result and what was drawn last.

    `mask`, `markers` and `roc` are its layers, or None where there is none in the viewer.
    """

    def __init__(self, viewer: Any, canvas: Canvas, result: Result) -> None:
        self._viewer = viewer
        self._canvas = canvas
        self._result = result
        self._mask = MaskLayer(viewer, result)
        self._markers = Markers(viewer)
        self._roc = RocShapes(viewer, Runner(result))
        self._has_markers = True
        self._copies: list[Any] = []  # made for other plugins
        self._drawn: dict[str, Any] = {}
        self._score_limits: list[float] = []  # as they were last set here
        result.take_painting = self._mask.take_painting
        result.changed.connect(self._follow)
        self._later = pause(result, self._draw_markers)  # one key changes the list several times
        result.shortlist.changed.connect(self._later.start)
        viewer.layers.events.inserted.connect(self._layer_inserted)
        viewer.dims.events.point.connect(self._plane_changed)

    @property
    def mask(self) -> Any:
        return self._mask.layer

    @property
    def markers(self) -> Any:
        return self._markers.layer

    @property
    def roc(self) -> Any:
        return self._roc.layer

    def all(self) -> list[Any]:
        """The score, and every layer that was made of it."""
        layers = (self._result.score_layer, self.mask, self.markers, self.roc, *self._copies)
        return [layer for layer in layers if layer is not None]

    def show_markers(self, shown: bool) -> None:
        """Only the image that the user is working on has a layer of markers."""
        if shown != self._has_markers:
            self._has_markers = shown
            self._draw_markers()
        if not shown and self.markers is not None:
            self._viewer.layers.remove(self.markers)

    def set_outdated(self, is_outdated: bool) -> None:
        self._roc.set_outdated(is_outdated)

    def add_copies(self) -> None:
        """Add the objects as numbered Labels and as Points, for other plugins."""
        result = self._result
        if result.found is not None:
            centres = result.shortlist.centres()
            kind_colours = colours(result.shortlist.kind_names)
            self._copies += add_objects(
                self._viewer, result.score_layer, result.name, result.found, centres, kind_colours
            )

    def forget(self, deleted: Any) -> None:
        """Let go of a layer that has left the viewer."""
        if deleted is self.mask:
            _ = self._result.review  # this takes in what was painted
            self._mask.release()
        for drawer in (self._markers, self._roc):
            if deleted is drawer.layer:
                drawer.layer = None
        self._copies = [layer for layer in self._copies if layer is not deleted]

    def release(self) -> None:
        """Leave the layers as ordinary ones."""
        self._mask.release()
        self._markers.clear()
        self._later.stop()
        self._result.take_painting = list
        self._viewer.layers.events.inserted.disconnect(self._layer_inserted)

    def _is_new(self, name: str, value: object) -> bool:
        before = self._drawn.get(name)
        self._drawn[name] = value
        return before is not value

    def _follow(self) -> None:
        result = self._result
        if result.run is None:
            self._drawn.clear()
            self._roc.cancel()
            self._mask.forget_score()
            return
        review = result.review  # first: this takes what was painted off the layer
        if self._is_new("score layer", result.score_layer):
            for stale in filter(None, (self.markers, self.roc)):  # they would lie under it
                self._viewer.layers.remove(stale)
        if self._is_new("levels", result.levels):
            self._mask.set_score(result.levels)
        if self._is_new("curve", result.curve):
            self._roc.draw(result.curve, result.score_layer, f"{result.name} ROC")
        self._colour_score(result.run)
        is_blank = self.mask is None or result.counted is None
        self._mask.place(result.score_layer, f"{result.name} mask")
        new_threshold = self._is_new("threshold", result.threshold)
        new_review = self._is_new("review", review)
        new_count = self._is_new("counted", result.counted)
        if new_count and result.counted is not None and result.masks:
            self._mask.draw_final(result.masks)
        elif new_count or new_threshold or is_blank:
            self._mask.draw_threshold(result.threshold, review)
        elif new_review:
            self._mask.draw_review(review)
        if not result.counting:
            self._roc.catch_up()

    def _colour_score(self, run: Analysis) -> None:
        """Start the score's colours at the threshold, unless the user has set its contrast."""
        layer = self._result.score_layer
        if self._is_new("detection", run.detection):  # a new run starts afresh
            self._score_limits = layer.contrast_limits
        if run.foreign or not np.isfinite(self._result.threshold):
            return
        low, high = colour_limits(run, self._result.threshold)
        if self._score_limits == layer.contrast_limits != [low, high]:
            layer.contrast_limits_range = (min(run.summary.low, low), 2 * high - low)
            layer.contrast_limits = (low, high)
            self._score_limits = layer.contrast_limits

    def _draw_markers(self) -> None:
        result = self._result
        objects = result.shortlist
        if objects.found is None or result.score_layer is None or not self._has_markers:
            self._markers.clear()
            return
        standing = objects.order[objects.decisions[objects.order] != "rejected"][:MARKERS_SHOWN]
        chosen = np.flatnonzero(objects.chosen)[:MARKERS_SHOWN]
        shown = np.concatenate([chosen, standing[~objects.chosen[standing]]])
        states = np.where(objects.chosen[shown], "chosen", objects.decisions[shown])
        kind_colours = colours(objects.kind_names)
        ring_colours = [
            COLOURS[state] if state == "chosen" else kind_colours.get(kind, COLOURS[state])
            for state, kind in zip(states, objects.kinds[shown], strict=True)
        ]
        self._markers.draw(
            result.score_layer,
            f"{result.name} markers",
            objects.centres(shown),
            objects.found.table["area"][shown],
            states,
            np.array(ring_colours, str),
        )

    def _plane_changed(self) -> None:
        result = self._result
        if len(result.shape) > 2 and result.run is not None and result.counting:
            self._mask.draw_threshold(result.threshold, result.review)  # a drag draws one plane

    def _layer_inserted(self, event: Any) -> None:
        """The markers and the ROC come late, when the user may have turned to another image."""
        if event.value in (self.mask, self.markers, self.roc):
            self._canvas.hide_with(event.value, self._result.score_layer)


def colour_limits(analysis: Analysis, threshold: float) -> tuple[float, float]:
    """The contrast limits for a score, which start at its threshold."""
    unit = abs(threshold) or 1
    high = min(analysis.summary.high, threshold + MOST_COLOUR_SPAN * unit)
    return float(threshold), float(max(high, threshold + LEAST_COLOUR_SPAN * unit))
