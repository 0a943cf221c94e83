"""ROC and precision-recall curves, with a marker at the threshold."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pyqtgraph as pg
from qtpy.QtWidgets import QBoxLayout, QWidget

from napari_levar.tuning.plots import CURVE_COLOUR, THRESHOLD_COLOUR, Plot

if TYPE_CHECKING:
    from levar import Curve

PLOTTED_POINTS = 500


class CurvePlots(QWidget):
    """A ROC plot and a precision-recall plot of the same runs."""

    def __init__(self, viewer: Any, direction: QBoxLayout.Direction) -> None:
        super().__init__()
        self.roc = Plot(
            viewer,
            x="False-alarm rate",
            y="Detection rate",
            tooltip="ROC: the share of the true anomaly pixels that is found, against the share "
            "of the background that is flagged.\nHigher and further left is better. "
            "The dot is the present threshold.",
        )
        self.precision = Plot(
            viewer,
            x="Recall",
            y="Precision",
            tooltip="The share of the flagged pixels that is right (precision), against the share "
            "of the true anomaly pixels that is found (recall).\nHigher is better.",
        )
        self.marker = pg.ScatterPlotItem(size=9, brush=THRESHOLD_COLOUR, pen=None)
        self.marker.setZValue(1)
        self.roc.addItem(self.marker)
        self._lines: list[tuple[Plot, pg.PlotCurveItem]] = []
        layout = QBoxLayout(direction, self)
        layout.setContentsMargins(0, 0, 0, 0)
        for plot in (self.roc, self.precision):
            plot.setRange(xRange=(0, 1), yRange=(0, 1), padding=0.04)
            for side in ("bottom", "left"):
                plot.getAxis(side).setTicks([[(0, "0"), (0.5, "0.5"), (1, "1")]])
            layout.addWidget(plot)

    def draw(self, current: "Curve | None", kept: Sequence[tuple["Curve", str]] = ()) -> None:
        """Plot the current curve over the kept ones, each of which comes with its colour."""
        for plot, line in self._lines:
            plot.removeItem(line)
        self._lines.clear()
        for curve, colour in [*kept, *([(current, CURVE_COLOUR)] if current else [])]:
            thin = curve.thinned(PLOTTED_POINTS)
            for plot, x, y in (
                (self.roc, thin.fpr, thin.tpr),
                (self.precision, thin.tpr, thin.precision),
            ):
                line = pg.PlotCurveItem(x, y, pen=pg.mkPen(colour, width=2), antialias=True)
                plot.addItem(line)
                self._lines.append((plot, line))

    def mark(self, curve: "Curve | None", threshold: float | None) -> None:
        if curve is None or threshold is None:
            self.marker.clear()
        else:
            self.marker.setData(pos=[curve.at(threshold)])
