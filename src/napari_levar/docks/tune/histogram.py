"""The score's histogram, with the threshold as a line to drag."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import Qt

from napari_levar.docks.tune import slider
from napari_levar.docks.tune.follower import Follower
from napari_levar.qt.controls import tip, vertical
from napari_levar.qt.plots import QUIET_COLOUR, THRESHOLD_COLOUR, Plot

TICKS = (0.03, 0.2, 0.4, 0.6, 0.8, 0.97)
DECADES = ("1", "10", "100", "1k", "10k", "100k", "1M", "10M", "100M", "1G", "10G", "100G")


class Histogram(Follower):
    """Counts on a logarithmic axis, so that the few anomalies show beside the background."""

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self._summary: Any = None
        self.plot = Plot(
            viewer,
            x="Score",
            y="Pixels",
            tooltip="How many pixels have each score. Anomalies are the tail on the right. "
            "Drag the line to move the threshold.",
        )
        self.bars = pg.PlotCurveItem(pen=QUIET_COLOUR, brush=QUIET_COLOUR, fillLevel=-0.3)
        self.line = pg.InfiniteLine(
            movable=True,
            bounds=(0, 1),
            pen=pg.mkPen(THRESHOLD_COLOUR, width=3),
            hoverPen=pg.mkPen(THRESHOLD_COLOUR, width=5),
        )
        self.line.setCursor(Qt.CursorShape.SizeHorCursor)
        self.line.setToolTip(tip("The threshold. Drag it."))
        self.line.sigDragged.connect(self._dragged)
        self.plot.addItem(self.bars)
        self.plot.addItem(self.line)
        self.plot.getAxis("left").setTicks([[*enumerate(DECADES)]])
        layout = vertical(self)
        layout.addWidget(self.plot)

    def refresh(self) -> None:
        tuning = self.tuning
        summary = tuning.own.summary if tuning and tuning.own else None
        self.bars.setVisible(summary is not None)
        self.line.setVisible(summary is not None)
        if summary is not self._summary:
            self._summary = summary
            self._draw_bars()
        if tuning is not None and summary is not None and not self.line.moving:
            self.line.setValue(slider.position_of(summary, tuning.threshold))

    def _draw_bars(self) -> None:
        summary, ticks = self._summary, []
        if summary is not None:
            heights = np.log10(np.maximum(summary.counts, 0.5))
            self.bars.setData(np.linspace(0, 1, len(heights) + 1), heights, stepMode="center")
            self.plot.setRange(xRange=(0, 1), yRange=(-0.3, heights.max() + 0.1), padding=0.02)
            values = {slider.value_at(summary, position, step=0.1) for position in TICKS}
            ticks = [(slider.position_of(summary, value), f"{value:.6g}") for value in values]
        self.plot.getAxis("bottom").setTicks([ticks])

    def _dragged(self) -> None:
        if self.tuning is not None and self._summary is not None:
            self.tuning.update(threshold=slider.value_at(self._summary, self.line.value()))
