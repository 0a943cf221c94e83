"""The ROC curve as a Shapes layer beside the image."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Shapes
from napari.utils.theme import get_theme

from levar import Curve
from napari_levar.layers.scenes import ROLE, move_to
from napari_levar.qt import kernels
from napari_levar.qt.plots import CURVE_COLOUR, QUIET_COLOUR
from napari_levar.qt.window import add_unselected, canvas_size, fit_view
from napari_levar.qt.worker import Runner

STRIP = 0.16  # of the canvas's width or height is for the plot
ROOM = 0.2  # beside the axes, for their text, as a share of their side
OUTDATED_OPACITY = 0.4
INVISIBLE = "#00000000"


class RocShapes:
    """One Shapes layer, made when there is a curve and updated in place."""

    def __init__(self, viewer: Any, runner: Runner) -> None:
        self._viewer = viewer
        self._runner = runner
        self.layer: Shapes | None = None
        self._waiting: Callable[[], None] | None = None
        self._is_outdated = False
        viewer.events.theme.connect(self._write)

    def draw(self, curve: Curve | None, score_layer: Any, name: str) -> None:
        """Draw `curve` beside the score. Without one, take the old drawing away.

        Until napari's kernels are loaded, the drawing waits for `catch_up`.
        """
        self.cancel()
        if curve is None:
            self._remove()
        elif kernels.for_paths.done:
            self._draw(curve, score_layer, name)
        else:
            self._waiting = partial(self._draw, curve, score_layer, name)

    def catch_up(self) -> None:
        """Compile and draw what is waiting. Call it last: one kernel compiles at a time."""
        if (draw := self._waiting) is not None:
            self._waiting = None
            kernels.allow_layers_in_workers()
            self._runner.start(kernels.for_paths, lambda _: draw(), lambda _: draw())

    def cancel(self) -> None:
        self._waiting = None
        self._runner.cancel()

    def set_outdated(self, is_outdated: bool) -> None:
        """Fade the curve, and say so under it, while it is of the settings before."""
        if is_outdated != self._is_outdated:
            self._is_outdated = is_outdated
            self._write()

    def _remove(self) -> None:
        if self.layer is not None:
            self._viewer.layers.remove(self.layer)  # its owner then forgets it

    def _draw(self, curve: Curve, score_layer: Any, name: str) -> None:
        if self._viewer.dims.ndisplay == 3:  # there napari cannot add flat shapes to a layer
            self._remove()
        present = self.layer is not None
        paths, colours, widths, texts = zip(*_strokes(curve), strict=True)
        # Not made empty: see `kernels.for_paths`.
        layer: Any = self.layer if present else Shapes(paths[-1], shape_type="path", name=name)
        side = _place_beside(layer, score_layer, canvas_size(self._viewer))
        layer.editable = True
        layer.data = []
        layer.add_paths(
            [side * path for path in paths],
            edge_color=list(colours),
            edge_width=[side * width for width in widths],
        )
        layer.features = {"text": list(texts)}
        layer.metadata.update({ROLE: "roc", "auc": curve.auc})
        self.layer = layer
        self._write()
        if not present:
            layer.visible = score_layer.visible
            add_unselected(self._viewer, layer)
            if layer.visible:
                fit_view(self._viewer, [score_layer, layer])
        layer.editable = False

    def _write(self) -> None:
        if (layer := self.layer) is not None:
            caption = "Old ROC" if self._is_outdated else "ROC"
            texts = [text.replace("ROC", caption) for text in layer.features["text"]]
            colour = get_theme(self._viewer.theme).text.as_hex()
            layer.text = {"string": texts, "size": 8, "anchor": "center", "color": colour}
            layer.opacity = OUTDATED_OPACITY if self._is_outdated else 1


def _strokes(curve: Curve) -> list[tuple[np.ndarray, str, float, str]]:
    """(vertices, colour, width, text) of each path, on axes of side 1. The curve is the first."""
    thin = curve.thinned(200)
    strokes = [
        (_vertices(thin.fpr, thin.tpr), CURVE_COLOUR, 0.04, ""),
        (_vertices([0, 0, 1, 1], [1, 0, 0, 1]), QUIET_COLOUR, 0.015, ""),
    ]
    for x, y, text in (
        (0.52, 0.45, f"AUC\n{curve.auc:.4f}"),
        (0.5, -0.12, "ROC"),
        (0.5, -ROOM, ""),  # these three are its margins when the view is fitted
        (0.05 - ROOM / 2, 0.5, ""),
        (1 + ROOM / 2, 0.5, ""),
    ):
        strokes.append((_vertices([x - 0.05, x + 0.05], [y, y]), INVISIBLE, 0.001, text))
    return strokes


def _vertices(x: Any, y: Any) -> np.ndarray:
    """(row, col) of points on the axes; rows grow downward."""
    return np.column_stack([1 - np.asarray(y), x])


def _place_beside(layer: Shapes, score_layer: Any, canvas: np.ndarray) -> float:
    """Under the image or to its right, whichever leaves the image larger.

    Gives the side of the axes in the score's pixels: napari sizes new layers by the finest.
    """
    first, last = score_layer.extent.world[:, -2:]
    step = score_layer.extent.step[-2:].max()
    strip = STRIP * canvas.min()
    zooms = ((canvas - strip * np.eye(2)) / (last - first + step)).min(axis=1)
    side = strip / zooms.max() / (1 + 1.5 * ROOM)
    corner = (last - side * (1 + ROOM)).clip(first)
    corner[zooms.argmax()] = last[zooms.argmax()] + step + side * ROOM / 2
    place = {"scale": (step, step), "translate": corner}
    move_to(layer, place | {k: getattr(score_layer, k)[-2:] for k in ("units", "axis_labels")})
    return side / step
