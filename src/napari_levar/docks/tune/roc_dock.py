"""The docked ROC plot."""

from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QBoxLayout, QVBoxLayout

from napari_levar.docks.tune.follower import Follower
from napari_levar.qt.controls import Note, tip
from napari_levar.qt.curve_plot import CurvePlots
from napari_levar.qt.plots import CURVE_COLOUR
from napari_levar.session import readout
from napari_levar.session.workspace import Workspace

NAME = "ROC"
HEIGHT = 190


class RocDock(Follower):
    """The curves of the score last used, and of the kept runs, under the canvas."""

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self._workspace = Workspace.of(viewer)
        self._drawn: object = None
        self.caption = Note(
            tooltip=tip(
                "AUC is the area under the ROC curve: 1 is perfect, and 0.5 is chance. Average "
                "precision is the area under the other curve; it is stricter on rare anomalies."
            )
        )
        self.plots = CurvePlots(viewer, QBoxLayout.Direction.LeftToRight)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 0, 6, 0)
        layout.setSpacing(0)
        layout.addWidget(self.caption.native)
        layout.addWidget(self.plots, 1)
        self._workspace.current_changed.connect(self._follow_current)
        self._workspace.kept_changed.connect(self.refresh)
        self._follow_current()

    def refresh(self) -> None:
        tuning = self.tuning
        curve = tuning and tuning.curve
        curves = [(run.curve, run.colour) for run in self._workspace.kept]
        curves += [(curve, CURVE_COLOUR)] if curve else []
        if curves != self._drawn:
            self._drawn = curves
            self.plots.draw(curves)
            if self.parent() is not None:  # empty axes would only take room from the image
                self.parent().setVisible(bool(curves))
        self.plots.mark(curve, tuning and tuning.threshold)
        self.caption.say(f"{tuning.name}: {readout.roc(tuning)}" if tuning else readout.ROC_NEEDS)

    def _follow_current(self) -> None:
        self.attach(self._workspace.current)


def show_roc_dock(viewer: Any) -> None:
    """Add the dock, unless it is there."""
    workspace = Workspace.of(viewer)
    if workspace.roc_dock is None:
        workspace.roc_dock = RocDock(viewer)
    if workspace.roc_dock.parent() is None:
        dock = viewer.window.add_dock_widget(workspace.roc_dock, name=NAME, area="bottom")
        window = dock.parent()
        # Under the canvas only: under the side docks too, it would not fit a laptop's screen.
        window.setCorner(Qt.Corner.BottomLeftCorner, Qt.DockWidgetArea.LeftDockWidgetArea)
        window.setCorner(Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.RightDockWidgetArea)
        window.resizeDocks([dock], [HEIGHT], Qt.Orientation.Vertical)
        # Now, not at the next redraw: the view is about to be fitted to what is left of the canvas.
        dock.show()
        window.layout().activate()
