"""ROC and precision-recall curves, with a marker at the threshold."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from qtpy.QtWidgets import QWidget

from levar import Curve
from napari_levar.qt.controls import vertical
from napari_levar.qt.plots import THRESHOLD_COLOUR, Plot

RATES = {0: "100%", 2: "1%", 4: "0.01%", 7: "1e-5%"}  # by the power of ten under 1


class CurvePlots(QWidget):
    """A ROC plot and a precision-recall plot of the same runs."""

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.roc = Plot(
            viewer,
            x="False-alarm rate (log scale)",
            y="Detection rate",
            tooltip="ROC: the share of the true anomaly pixels that is found, against the share "
            "of the background that is flagged. Higher and further left is better. "
            "The dot is the present threshold.",
        )
        self.precision = Plot(
            viewer,
            x="Recall",
            y="Precision",
            tooltip="The share of the flagged pixels that is right (precision), against the share "
            "of the true anomaly pixels that is found (recall). Higher is better.",
        )
        self.marker = pg.ScatterPlotItem(size=9, brush=THRESHOLD_COLOUR, pen=None)
        self.marker.setZValue(1)
        self.roc.addItem(self.marker)
        self._lines: list[tuple[Plot, pg.PlotCurveItem]] = []
        vertical(self, self.roc, self.precision)
        for plot in (self.roc, self.precision):
            plot.setRange(xRange=(0, 1), yRange=(0, 1), padding=0.05)
            for side in ("bottom", "left"):
                plot.getAxis(side).setTicks([[(0, "0"), (0.5, "0.5"), (1, "1")]])
        self.draw([])

    def draw(self, curves: Sequence[tuple[Curve, str]]) -> None:
        """Plot each curve in its colour."""
        for plot, line in self._lines:
            plot.removeItem(line)
        self._lines.clear()
        self._decades = len(str(max((curve.negatives for curve, _ in curves), default=1000)))
        self.roc.setXRange(-self._decades, 0, padding=0.05)
        ticks = [(-power, rate) for power, rate in RATES.items() if power < self._decades]
        self.roc.getAxis("bottom").setTicks([ticks])
        for curve, colour in curves:
            thin = curve.thinned()
            for plot, x, y in (
                (self.roc, self._on_log_axis(thin.fpr), thin.tpr),
                (self.precision, thin.tpr, thin.precision),
            ):
                line = pg.PlotCurveItem(x, y, pen=pg.mkPen(colour, width=2), antialias=True)
                plot.addItem(line)
                self._lines.append((plot, line))

    def mark(self, curve: Curve | None, threshold: float) -> None:
        if curve is None:
            self.marker.clear()
        else:
            false_alarms, detections = curve.at(threshold)
            self.marker.setData(pos=[(self._on_log_axis(false_alarms), detections)])

    def _on_log_axis(self, rates: Any) -> Any:
        """Anomalies are rare, so on an even axis every useful threshold would sit at its edge."""
        return np.log10(np.maximum(rates, 10.0**-self._decades))
