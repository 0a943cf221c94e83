"""What the mouse does on the canvas while objects are reviewed, whichever layer is selected."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal

CLICK_SLACK = 4  # pixels of the screen that a click may move


class CanvasMouse(QObject):
    """Positions are in the world. A layer's own tool, such as a brush, is left alone."""

    moved = Signal(object)
    clicked = Signal(object, bool)  # with Shift or Ctrl
    boxed = Signal(object, object)  # two corners, dragged with Shift

    def __init__(self, viewer: Any, parent: QObject) -> None:
        super().__init__(parent)
        self._viewer = viewer

    def listen(self, on: bool) -> None:
        viewer = self._viewer
        for callbacks, own in (
            (viewer.mouse_drag_callbacks, self._drag),
            (viewer.mouse_move_callbacks, self._move),
        ):
            if on != (own in callbacks):
                (callbacks.append if on else callbacks.remove)(own)

    def tool_in_use(self) -> Any:
        """The selected layer, if the user is drawing in it."""
        layer = self._viewer.layers.selection.active
        return layer if layer is not None and layer.mode != "pan_zoom" else None

    def _move(self, viewer: Any, event: Any) -> None:
        self.moved.emit(event.position)

    def _drag(self, viewer: Any, event: Any) -> Iterator[None]:
        if event.button != 1 or self.tool_in_use() is not None or viewer.dims.ndisplay != 2:
            return
        pressed = np.array(event.pos)
        start = event.position
        boxing = "Shift" in event.modifiers
        adding = bool(boxing or {"Control", "Meta"} & {key.name for key in event.modifiers})
        # napari's own rubber band, which was on the viewer before 0.9, and is missing before 0.6.3.
        holder = viewer.canvas.overlays if hasattr(viewer, "canvas") else viewer
        box = getattr(holder, "_zoom_box", SimpleNamespace())
        dragged = False
        yield
        while event.type == "mouse_move":
            dragged |= np.abs(event.pos - pressed).max() >= CLICK_SLACK
            if boxing:
                event.handled = True
                box.position = (pressed[::-1], event.pos[::-1])
                box.visible = True
            yield
        box.visible = False
        if not dragged:
            self.clicked.emit(start, adding)
        elif boxing:
            self.boxed.emit(start, event.position)
