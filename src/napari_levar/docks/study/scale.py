"""The size of a pixel: typed, or measured along a line of known length."""

from collections.abc import Callable
from typing import Any

import numpy as np
from magicgui.widgets import Container

from napari_levar.docks.detect.detect_dock import DetectWidget
from napari_levar.layers.scenes import ROLE, grid_axes, placement_on
from napari_levar.qt.activity import Activity
from napari_levar.qt.controls import button, optional_box, set_quietly, tighten

LINE_COLOUR = "yellow"


class Scale(Container):
    """It sets the pixel size of the Detect dock, which `detect()` gives."""

    def __init__(self, activity: Activity, detect: Callable[[], DetectWidget]) -> None:
        self._activity, self._detect = activity, detect
        self._pixels = 0.0  # the length of the line
        self.line: Any = None
        self.size = optional_box("", "The width of one pixel, in mm.", "Not set", 10**6, 5)
        self.length = optional_box("", "The true length of the line, in mm.", "Length?", 10**9, 1)
        self.draw = button(
            "Draw a line",
            "Drag along something whose length you know, such as a ruler.",
            self._draw,
        )
        for box, unit in ((self.size, " mm/px"), (self.length, " mm")):
            box.native.setSuffix(unit)
            box.native.setKeyboardTracking(False)
        self.size.native.setSingleStep(0.01)
        widgets = [self.size, self.draw, self.length]
        super().__init__(widgets=widgets, layout="horizontal", labels=False)
        tighten(self)
        self.length.visible = False
        self.size.changed.connect(self._apply)
        self.length.changed.connect(self._measure)

    def follow(self, pixel_size: float | None) -> None:
        if not self.size.native.hasFocus():
            set_quietly(self.size, pixel_size or 0.0)

    def put_away(self) -> None:
        viewer, line, self.line = self._detect().viewer, self.line, None
        if line is not None and line in viewer.layers:
            viewer.layers.remove(line)
        self.length.visible, self._pixels = False, 0.0

    def _draw(self) -> None:
        with self._activity.reporting():
            dock = self._detect()
            image, band_axis = dock.inputs.chosen()
            self.put_away()
            self.line = dock.viewer.add_shapes(
                ndim=2,
                name="Scale",
                metadata={ROLE: "scale"},
                **placement_on(image, grid_axes(image, band_axis)[-2:]),
            )
            self.line.current_edge_color = LINE_COLOUR
            self.line.current_edge_width = max(max(image.level_shapes[0]) / 500, 0.3)
            self.line.events.data.connect(self._drawn)
            self.line.mode = "add_line"
            self._activity.status.say("Drag along something whose length you know.")

    def _drawn(self, event: Any) -> None:
        if self.line is not None and self.line.data:
            ends = self.line.data[-1]
            self._pixels = float(np.hypot(*(ends[-1] - ends[0])))
            self.length.visible = True
            self.length.native.setFocus()
            self.length.native.selectAll()
            self._activity.status.say(f"The line is {self._pixels:.1f} px. Type its length in mm.")

    def _measure(self) -> None:
        if self._pixels >= 1 and self.length.value:
            size = self.length.value / self._pixels
            set_quietly(self.length, 0.0)
            self.put_away()
            self.size.value = float(f"{size:.4g}")

    def _apply(self, size: float) -> None:
        dock = self._detect()
        dock.form.pixel_size.value = size
        self._activity.status.say(f"A pixel is {size:.4g} mm wide." if size else "")
        if (tuning := dock.tuning()) is not None:
            tuning.update(pixel_size=size or None)
            if tuning.recipe.detector == "spots" and not tuning.own.foreign:  # type: ignore[union-attr]
                dock.run()  # it looks for spots by their width in mm
