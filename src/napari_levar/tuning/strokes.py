"""Following what the user paints on a Labels layer."""

from collections.abc import Callable
from typing import Any

import numpy as np

Pixels = tuple[np.ndarray, ...]


class Strokes:
    """Collects the pixels that were painted, erased or filled since they were last taken."""

    def __init__(self, layer: Any, *, undo: Callable[[], None], redo: Callable[[], None]) -> None:
        self._layer = layer
        self._touched: list[Pixels] = []
        self._drawn = np.zeros(layer.data.shape, np.uint8)
        # napari's own undo writes back the values from before the stroke, which are wrong once
        # the threshold has moved, and it sends no event.
        layer.undo, layer.redo = undo, redo
        # napari reports only the pixels that a stroke changed. Those that it covered count too,
        # or a higher threshold would open holes in it.
        self._napari_paint = getattr(layer, "_apply_mask_to_data", None)
        layer._apply_mask_to_data = self._paint

    def release(self) -> None:
        """Leave the layer as an ordinary one."""
        del self._layer.undo, self._layer.redo, self._layer._apply_mask_to_data

    def mark_drawn(self) -> None:
        """What the layer holds now is not the user's work."""
        if self._drawn.shape != self._layer.data.shape:
            self._drawn = np.empty(self._layer.data.shape, np.uint8)
        np.copyto(self._drawn, self._layer.data, casting="unsafe")

    def take(self) -> list[tuple[Pixels, bool]]:
        """The pixels painted in (True) and out (False), by a tool or by a script."""
        data, touched, self._touched = np.asarray(self._layer.data), self._touched, []
        if data.shape != self._drawn.shape:
            return []
        edited = data != self._drawn
        for pixels in touched:
            edited[pixels] = True
        if not edited.any():
            return []
        pixels = np.unravel_index(np.flatnonzero(edited), data.shape)
        flagged = data[pixels] != 0
        self.mark_drawn()
        return [
            (tuple(axis[flagged == value] for axis in pixels), value)
            for value in (True, False)
            if (flagged == value).any()
        ]

    def _paint(self, data: Any, covered: np.ndarray, label: int, box: tuple[slice, ...]) -> Any:
        inside = zip(np.nonzero(covered), box, strict=True)
        self._touched.append(tuple(axis + (side.start or 0) for axis, side in inside))
        return self._napari_paint(data, covered, label, box)  # type: ignore[misc]
