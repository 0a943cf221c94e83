"""The size of a pixel: typed, or measured along a line of known length."""

from typing import Any

import numpy as np
from magicgui.widgets import Container

from napari_levar.layers.scenes import ROLE, placement
from napari_levar.qt.controls import button, optional_box, set_quietly, tighten
from napari_levar.session.session import Session
from napari_levar.session.study.study import Study

LINE_COLOUR = "yellow"


class Scale(Container):
    """Sets the pixel size of the session's current image."""

    def __init__(self, session: Session, study: Study) -> None:
        self._session = session
        self._study = study
        self._activity = study.activity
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
        layers = self._session.viewer.layers
        line = self.line
        self.line = None
        if line is not None and line in layers:
            layers.remove(line)
        self.length.visible = False
        self._pixels = 0.0

    def _draw(self) -> None:
        with self._activity.reporting():
            image, band_axis = self._session.current.grid()
            self.put_away()
            self.line = self._session.viewer.add_shapes(
                ndim=2,
                name="Scale",
                metadata={ROLE: "scale"},
                **placement(image, band_axis, 2),
            )
            self.line.current_edge_color = LINE_COLOUR
            self.line.current_edge_width = max(max(image.level_shapes[0]) / 500, 0.3)
            self.line.events.data.connect(self._drawn)
            self.line.mode = "add_line"
            self._activity.say("Drag along something whose length you know.")

    def _drawn(self, event: Any) -> None:
        if self.line is not None and self.line.data:
            ends = self.line.data[-1]
            self._pixels = float(np.hypot(*(ends[-1] - ends[0])))
            self.length.visible = True
            self.length.native.setFocus()
            self.length.native.selectAll()
            self._activity.say(f"The line is {self._pixels:.1f} px. Type its length in mm.")

    def _measure(self) -> None:
        if self._pixels >= 1 and self.length.value:
            size = self.length.value / self._pixels
            set_quietly(self.length, 0.0)
            self.put_away()
            self.size.value = float(f"{size:.4g}")

    def _apply(self, size: float) -> None:
        self._study.set_scale(size or None)
