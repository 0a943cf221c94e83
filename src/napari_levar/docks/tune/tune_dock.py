"""The "Tune and review" dock."""

from typing import Any

from qtpy.QtCore import QEvent, QSize
from qtpy.QtWidgets import QDockWidget, QTabWidget

from napari_levar.docks.follower import Follower
from napari_levar.docks.study.study_tab import StudyTab
from napari_levar.docks.tune.compare_tab import CompareTab
from napari_levar.docks.tune.kept_work import DeletedOffer, KeptList
from napari_levar.docks.tune.review_tab import ReviewTab
from napari_levar.docks.tune.tune_tab import TuneTab
from napari_levar.layers.scenes import can_be_score
from napari_levar.qt.activity import StatusLine
from napari_levar.qt.controls import (
    SPACING,
    LayerChooser,
    button,
    column,
    row,
    tip,
    vertical,
)
from napari_levar.qt.window import after_docking, scrolled, share_place
from napari_levar.session import readout
from napari_levar.session.session import Session
from napari_levar.session.study.study import Study

LEAST_WIDTH = 23  # of the dock, in lines of text


class TuneWidget(Follower):
    """Four tabs on the result of the session's current image."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(Session.of(napari_viewer))
        study = Study.of(self.session)
        self.activity = study.activity
        self.saver = study.saver
        self.status = StatusLine(self, rows=2)
        self.tune = TuneTab(self.session)
        self.review = ReviewTab(self.session)
        self.compare = CompareTab(self.session)
        self.study = StudyTab(self.session, study)
        self.score = LayerChooser(
            self.session.viewer,
            can_be_score,
            "The score to tune: one from Detect anomalies, or any image in which higher "
            "means more unusual. Tuning never runs the detector again.",
        )
        self.export = button(
            "Export…",
            "Write the score, the mask, the objects with your decisions, the ROC and the recipe.",
            self.saver.ask_export,
        )
        self.kept = button(
            "Kept…", "See and clear the reviews that are kept for your images.", self._list_kept
        )
        self.offer = DeletedOffer(self.session)
        self.tabs = QTabWidget()
        for tab, title, hint in (
            (self.tune, "Tune", "Set the threshold and the sizes of the objects."),
            (self.review, "Review", "Go through the objects, and accept or reject each."),
            (self.compare, "Compare", "See the curves of several runs together."),
            (self.study, "Study", "Go from a folder of images to one corrected table."),
        ):
            self.tabs.setTabToolTip(self.tabs.addTab(scrolled(tab), title), tip(hint))
        head = column(row(self.score, self.kept, self.export, label="Score"))
        parts = (head, self.tabs, self.offer, self.study.bar, self.status.note)
        vertical(self, *parts, growing=self.tabs, margin=2 * SPACING)
        self.status.note.layout().addWidget(self.status.progress.native, 2)
        self.setMinimumWidth(LEAST_WIDTH * self.fontMetrics().height())
        self.score.changed.connect(self._choose)
        self.status.follow(self.activity)
        self.activity.changed.connect(self.refresh)
        self.refresh()
        if self.result.run is not None and not self.result.is_foreign:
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
        else:
            self.result.shortlist.choose([])

    def refresh(self) -> None:
        self.score.show_layer(self.result.score_layer)
        self.export.enabled = self.result.run is not None and not self.activity.busy
        result = self.result
        activity = self.activity
        outdated = readout.OUTDATED if self.session.current.is_outdated else ""
        said = [result.error or result.note or outdated, activity.message]
        is_error = activity.is_error or bool(result.error)
        self.status.note.say(" ".join(filter(None, said)), is_error=is_error)

    def _choose(self, layer: Any) -> None:
        self.session.choose(None if layer is None else self.session.image_of_score(layer))

    def _list_kept(self) -> None:
        with self.activity.reporting():
            dialog = KeptList(self)
            dialog.finished.connect(dialog.deleteLater)
            dialog.open()
