"""The "Tune and review" dock."""

from typing import Any

from qtpy.QtCore import QEvent, QSize
from qtpy.QtWidgets import QDockWidget, QTabWidget, QWidget

from napari_levar.docks.study.study_tab import StudyTab
from napari_levar.docks.tune.compare_tab import CompareTab
from napari_levar.docks.tune.kept_work import KeptList, KeptOffer
from napari_levar.docks.tune.review_tab import ReviewTab
from napari_levar.docks.tune.tune_tab import TuneTab
from napari_levar.layers.pairing import can_be_score
from napari_levar.layers.scenes import unwrapped
from napari_levar.qt.activity import Activity
from napari_levar.qt.controls import (
    SPACING,
    LayerChooser,
    button,
    column,
    row,
    set_quietly,
    tip,
    vertical,
)
from napari_levar.qt.window import after_docking, scrolled, share_place
from napari_levar.session.spotlight import bring_forward
from napari_levar.session.tuning import Tuning
from napari_levar.session.workspace import Workspace

LEAST_WIDTH = 23  # of the dock, in lines of text


class TuneWidget(QWidget):
    """Four tabs on one score layer. All that they change lives in its `Tuning`."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self.viewer = unwrapped(napari_viewer)
        self.tuning: Tuning | None = None
        self._workspace = Workspace.of(self.viewer)
        self.activity = Activity(self)
        self.tune, self.review = TuneTab(self.viewer), ReviewTab(self.viewer)
        self.compare, self.study = CompareTab(self.viewer), StudyTab(self.viewer, self.activity)
        self.saver = self.study.saver
        self.score = LayerChooser(
            self.viewer,
            can_be_score,
            first=[("None", None)],
            tooltip=tip(
                "The score to tune: one from Detect anomalies, or any image in which higher "
                "means more unusual. Tuning never runs the detector again."
            ),
        )
        self.export = button(
            "Export…",
            "Write the score, the mask, the objects with your decisions, the ROC and the recipe.",
            self.saver.ask_export,
        )
        self.kept = button(
            "Kept…", "See and clear the reviews that are kept for your images.", self._list_kept
        )
        self.offer = KeptOffer(self.viewer)
        self.tabs = QTabWidget()
        for tab, title, hint in (
            (self.tune, "Tune", "Set the threshold and the sizes of the objects."),
            (self.review, "Review", "Go through the objects, and accept or reject each."),
            (self.compare, "Compare", "See the curves of several runs together."),
            (self.study, "Study", "Go from a folder of images to one corrected table."),
        ):
            self.tabs.setTabToolTip(self.tabs.addTab(scrolled(tab), title), tip(hint))
        self._head = column(row(self.score, self.kept, self.export, label="Score"))
        layout = vertical(self, margin=2 * SPACING)
        layout.addWidget(self._head.native)
        layout.addWidget(self.offer)
        layout.addWidget(self.tabs, 1)
        layout.addWidget(self.study.bar.native)
        layout.addWidget(self.activity.progress.native)
        layout.addWidget(self.activity.status.native)
        self.setMinimumWidth(LEAST_WIDTH * self.fontMetrics().height())
        self.score.changed.connect(self._choose)
        self.activity.runner.busy_changed.connect(self._enable_export)
        self._workspace.current_changed.connect(self._follow_current)
        self._follow_current()
        if self.tuning and self.tuning.own and not self.tuning.own.foreign:
            self.tabs.setCurrentIndex(1)  # the run's own dock has the threshold already

    def sizeHint(self) -> QSize:
        return QSize(self.minimumWidth(), super().sizeHint().height())

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.ParentChange:
            after_docking(self, self._docked_or_closed)
        super().changeEvent(event)

    def _docked_or_closed(self) -> None:
        if self.parent() is not None:
            if isinstance(dock := self.parent(), QDockWidget):
                dock.visibilityChanged.connect(self.review.set_in_view)
            share_place(self)
            self._follow_current()
        else:
            self.activity.stop_if_closed()
            self._attach(None)

    def _choose(self, layer: Any) -> None:
        self._workspace.make_current(None if layer is None else self._workspace.tuning_of(layer))
        bring_forward(self.viewer, self._workspace.image_of(self.tuning))

    def _follow_current(self) -> None:
        self._attach(self._workspace.current)

    def _attach(self, tuning: Tuning | None) -> None:
        self.tuning = tuning
        set_quietly(self.score, tuning and tuning.score_layer)
        for tab in (self.tune, self.review, self.compare, self.study):
            tab.attach(tuning)
        self._enable_export()

    def _list_kept(self) -> None:
        with self.activity.reporting():
            dialog = KeptList(self)
            dialog.finished.connect(dialog.deleteLater)
            dialog.open()

    def _enable_export(self) -> None:
        self.export.enabled = self.tuning is not None and not self.activity.runner.busy
