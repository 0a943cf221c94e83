"""The live threshold: a slider with its number, and a line on the histogram, on one scale."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import Qt
from qtpy.QtGui import QValidator
from qtpy.QtWidgets import QDoubleSpinBox, QHBoxLayout, QLabel, QSlider, QWidget

from napari_levar.docks.follower import Follower
from napari_levar.qt.brief import Brief
from napari_levar.qt.controls import tip, vertical
from napari_levar.qt.plots import QUIET_COLOUR, THRESHOLD_COLOUR, Plot
from napari_levar.session import readout
from napari_levar.session.session import Session

STEPS = 1000
TICKS = (0.03, 0.2, 0.4, 0.6, 0.8, 0.97)
DECADES = ("1", "10", "100", "1k", "10k", "100k", "1M", "10M", "100M", "1G", "10G", "100G")


class ScoreBox(QDoubleSpinBox):
    """A number box for scores of any size, such as 4.5 or 2e-07."""

    def __init__(self) -> None:
        super().__init__()
        self.setDecimals(300)
        self.setRange(-1e300, 1e300)
        self.setSpecialValueText(" ")  # the least value stands for none
        self.setKeyboardTracking(False)
        self.setButtonSymbols(QDoubleSpinBox.ButtonSymbols.NoButtons)
        self.setStepType(QDoubleSpinBox.StepType.AdaptiveDecimalStepType)

    def textFromValue(self, value: float) -> str:
        return f"{value:.6g}"

    def valueFromText(self, text: str) -> float:
        # Leaving the box must not round a threshold that has more digits than are shown.
        unchanged = text == self.textFromValue(self.value())
        return self.value() if unchanged else float(text.replace(",", "."))

    def validate(self, text: str, position: int) -> tuple[QValidator.State, str, int]:
        try:
            usable = abs(self.valueFromText(text)) <= self.maximum()
        except ValueError:
            usable = False
        state = QValidator.State.Acceptable if usable else QValidator.State.Intermediate
        return state, text, position


class ThresholdSlider(Follower):
    """A slider, a number and a one-line read-out for the threshold of one score."""

    def __init__(self, session: Session, parent: QWidget | None = None) -> None:
        super().__init__(session, parent)
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setRange(0, STEPS)
        self.slider.setPageStep(STEPS // 50)
        self.slider.setToolTip(
            tip("Pixels that score above the threshold are flagged. Drag left to flag more.")
        )
        self.number = ScoreBox()
        self.number.setFixedWidth(self.fontMetrics().horizontalAdvance("0" * 10))
        self.number.setToolTip(tip("The threshold, in the units of the score. Type one to set it."))
        self.readout = Brief("What is flagged at this threshold.", rows=1)
        line = QHBoxLayout()
        line.addWidget(QLabel("Threshold"))
        line.addWidget(self.slider, 1)
        line.addWidget(self.number)
        vertical(self, self.readout).insertLayout(0, line)
        self.slider.valueChanged.connect(self._dragged)
        self.number.valueChanged.connect(self._typed)
        self.refresh()

    def _dragged(self, step: int) -> None:
        if (run := self.result.run) is not None:
            self.result.update(threshold=run.summary.value_along(step / STEPS))

    def _typed(self, value: float) -> None:
        self.result.update(threshold=value)

    def refresh(self) -> None:
        result = self.result
        run = result.run
        self.slider.setEnabled(run is not None)
        self.number.setEnabled(run is not None)
        problem = result.error or (readout.OUTDATED if self.session.current.is_outdated else "")
        self.readout.say(problem or readout.summary(result), is_error=bool(problem))
        if run is None:
            _set_quietly(self.number, self.number.minimum())
            return
        _set_quietly(self.number, result.threshold)
        if run.summary.value_along(self.slider.value() / STEPS) != result.threshold:
            _set_quietly(self.slider, round(STEPS * run.summary.position_of(result.threshold)))


class Histogram(Follower):
    """Counts on a logarithmic axis, so that the few anomalies show beside the background."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._summary: Any = None
        self.plot = Plot(
            session.viewer,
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
        vertical(self, self.plot)
        self.refresh()

    def refresh(self) -> None:
        summary = self.result.run.summary if self.result.run else None
        self.bars.setVisible(summary is not None)
        self.line.setVisible(summary is not None)
        if summary is not self._summary:
            self._summary = summary
            self._draw_bars()
        if summary is not None and not self.line.moving:
            self.line.setValue(summary.position_of(self.result.threshold))

    def _draw_bars(self) -> None:
        summary = self._summary
        ticks = []
        if summary is not None:
            heights = np.log10(np.maximum(summary.counts, 0.5))
            self.bars.setData(np.linspace(0, 1, len(heights) + 1), heights, stepMode="center")
            self.plot.setRange(xRange=(0, 1), yRange=(-0.3, heights.max() + 0.1), padding=0.02)
            values = {summary.value_along(position, step=0.1) for position in TICKS}
            ticks = [(summary.position_of(value), f"{value:.6g}") for value in values]
        self.plot.getAxis("bottom").setTicks([ticks])

    def _dragged(self) -> None:
        if self._summary is not None:
            self.result.update(threshold=self._summary.value_along(self.line.value()))


def _set_quietly(control: QSlider | QDoubleSpinBox, value: float) -> None:
    if control.value() != value:  # or a number being typed would be wiped
        control.blockSignals(True)
        control.setValue(value)
        control.blockSignals(False)
