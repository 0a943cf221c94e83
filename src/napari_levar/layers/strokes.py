"""Following what the user paints on a Labels layer."""

from typing import Any, Protocol

import numpy as np

Pixels = tuple[np.ndarray, ...]
Painting = list[tuple[Pixels, bool]]


class Editor(Protocol):
    """What keeps the painting."""

    def painted(self) -> None: ...
    def undo(self) -> None: ...
    def redo(self) -> None: ...


class Strokes:
    """Collects the pixels that were painted, erased or filled since they were last taken."""

    def __init__(self, layer: Any, editor: Editor) -> None:
        self._layer = layer
        self._editor = editor
        self._touched: list[Pixels] = []
        self._shape = layer.data.shape
        self._writing = self._ended = False
        self.mark_drawn()
        layer.events.paint.connect(self._stroke_ended)
        # napari's own undo writes back the values from before the stroke, which are wrong once
        # the threshold has moved, and it sends no event.
        layer.undo = editor.undo
        layer.redo = editor.redo
        # napari reports only the pixels that a stroke changed. Those that it covered count too,
        # or a higher threshold would open holes in it.
        paints_masks = hasattr(layer, "_apply_mask_to_data")  # an older napari sets pixels
        self._writer = "_apply_mask_to_data" if paints_masks else "data_setitem"
        self._napari_writer = getattr(layer, self._writer)
        setattr(layer, self._writer, self._paint if paints_masks else self._set_pixels)

    def release(self) -> None:
        """Leave the layer as an ordinary one."""
        self._layer.events.paint.disconnect(self._stroke_ended)
        for name in ("undo", "redo", self._writer):
            delattr(self._layer, name)

    def mark_drawn(self) -> None:
        """What the layer holds now is not the user's work."""
        self._drawn = np.packbits(self._layer.data)  # bits are quick to compare at every drag

    def take(self) -> Painting:
        """The pixels painted in (True) and out (False), by a tool or by a script."""
        data = np.asarray(self._layer.data)
        touched = self._touched
        self._touched = []
        if data.shape != self._shape:
            return []
        changed = np.packbits(data) ^ self._drawn
        if not touched and not changed.any():
            return []
        edited = np.unpackbits(changed, count=data.size).reshape(data.shape)
        for pixels in touched:
            edited[pixels] = True
        pixels = np.unravel_index(np.flatnonzero(edited.view(bool)), data.shape)
        flagged = data[pixels] != 0
        self.mark_drawn()
        return [
            (tuple(axis[flagged == value] for axis in pixels), value)
            for value in (True, False)
            if (flagged == value).any()
        ]

    def _paint(self, data: Any, covered: np.ndarray, label: int, box: tuple[slice, ...]) -> Any:
        inside = zip(np.nonzero(covered), box, strict=True)
        pixels = tuple(axis + (side.start or 0) for axis, side in inside)
        return self._write(pixels, data, covered, label, box)

    def _set_pixels(self, indices: Pixels, value: int, refresh: bool = True) -> None:
        self._write(indices, indices, value, refresh)

    def _write(self, pixels: Pixels, *arguments: Any) -> Any:
        self._touched.append(pixels)
        self._writing = True
        self._ended = False
        try:
            return self._napari_writer(*arguments)
        finally:
            self._writing = False
            if self._ended:
                self._editor.painted()

    def _stroke_ended(self) -> None:
        self._ended = True
        if not self._writing:  # napari announces a fill before it writes it
            self._editor.painted()
