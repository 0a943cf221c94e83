"""Plots that follow napari's theme."""

from typing import Any

import pyqtgraph as pg
from napari.utils.theme import get_theme
from qtpy.QtCore import QSize

from napari_levar.qt.controls import tip

# These read on the dark theme and on the light one.
CURVE_COLOUR = "#2f9bea"
THRESHOLD_COLOUR = "#f0641e"
QUIET_COLOUR = "#8c939c"
SIGNED_COLOURS = ("#2166d0", "#f4f4f4", "#d6302b")  # negative, zero, positive
KEPT_COLOURS = ("#d49a00", "#1aa876", "#d264b0", "#8f7be8", "#e05555", "#19a7b5", "#8a9a1c")


class Plot(pg.PlotWidget):
    """A small plot with fixed axes, in the colours of the viewer's theme."""

    def __init__(self, viewer: Any, *, x: str, y: str, tooltip: str) -> None:
        super().__init__(enableMenu=False)
        self.setToolTip(tip(tooltip))
        self.setMinimumHeight(9 * self.fontMetrics().height())
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.setAntialiasing(True)
        self.getPlotItem().setContentsMargins(2, 6, 12, 4)
        for side, label in (("bottom", x), ("left", y)):
            self.getAxis(side).enableAutoSIPrefix(False)
            self.getAxis(side).setStyle(hideOverlappingLabels=False, maxTickLevel=1)
            self.setLabel(side, label)
        self._set_theme(viewer.theme)
        viewer.events.theme.connect(self._follow_theme)

    def sizeHint(self) -> QSize:
        return QSize(240, self.minimumHeight())

    def _follow_theme(self, event: Any) -> None:
        self._set_theme(event.value)

    def _set_theme(self, name: str) -> None:
        theme = get_theme(name)
        self.setBackground(theme.background.as_hex())
        for side in ("bottom", "left"):
            self.getAxis(side).setPen(QUIET_COLOUR)
            self.getAxis(side).setTextPen(theme.text.as_hex())
