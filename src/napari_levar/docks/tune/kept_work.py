"""The list of work that is kept, and asking before any is dropped."""

from typing import Any

from qtpy.QtCore import QEvent, QObject
from qtpy.QtWidgets import QDialog, QWidget

from levar.workflow.kept import Kept, home
from napari_levar.docks.follower import Follower
from napari_levar.qt import dialogs
from napari_levar.qt.controls import Note, button, row, vertical
from napari_levar.qt.table_view import Column, Table
from napari_levar.qt.worker import sentence
from napari_levar.session.readout import plural
from napari_levar.session.session import Session


class DeletedOffer(Follower):
    """Shown only after a layer was deleted whose decisions are nowhere else."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        settle = session.settle_dropped
        self.text = Note()
        self.restore = button("Bring back", "Go on with it.", lambda: settle(bring_back=True))
        self.drop = button("Drop", "Forget this work.", lambda: settle(bring_back=False))
        self._buttons = row(self.restore, self.drop)
        vertical(self, self.text, self._buttons)
        self.refresh()

    def showEvent(self, event: Any) -> None:
        window = self.session.window
        if window is not None and window.findChild(_ClosingGuard) is None:
            _ClosingGuard(window, self.session)

    def refresh(self) -> None:
        text = ""
        if self.session.dropped:
            dropped = self.session.dropped[-1]
            decisions = plural(dropped.decisions, "decision")
            text = (
                f"You deleted {dropped.layer.name}, which has {decisions} and no file to keep "
                "them by."
            )
        self.text.say(text)
        for part in (self.text.native, self._buttons.native):
            part.setVisible(bool(text))


class KeptList(QDialog):
    """All that is kept, to see and to clear."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Kept work")
        self.note = Note(
            f"Work comes back when its image is run again. It is kept in {home()}, until the "
            "image joins a study."
        )
        self.table = Table("The images whose decisions, painting, marks or region are kept.")
        self.forget = button("Forget", "Delete the work on the chosen image.", self._forget_chosen)
        self.forget_all = button(
            "Forget all", "Delete all that is listed.", lambda: self._forget(self._all)
        )
        buttons = row(self.forget, self.forget_all, button("Close", "", lambda: self.accept()))
        vertical(self, self.note, self.table, buttons, margin=8)
        self.resize(640, 320)
        self._fill()

    def _fill(self) -> None:
        self._all = works = Kept.all()
        self.table.fill(
            [
                Column("Image", [kept.source.name for kept in works], "The image's file."),
                Column("Work", [_described(kept) for kept in works], "What is kept."),
                Column("Saved", [f"{k.saved:%Y-%m-%d %H:%M}" for k in works], "The last change."),
                Column("Folder", [str(k.source.parent) for k in works], "Where the file was."),
            ]
        )
        self.forget.enabled = self.forget_all.enabled = bool(self._all)

    def _forget_chosen(self) -> None:
        if self.table.chosen is not None:
            self._forget([self._all[self.table.chosen]])

    def _forget(self, works: list[Kept]) -> None:
        """Delete kept work, if the user agrees."""
        lines = [f"{kept.source.name}: {_described(kept)}" for kept in works[:10]]
        lines += [f"and the work on {len(works) - 10:,} more"] * (len(works) > 10)
        if dialogs.decide(self, "\n".join(["Delete for good?", *lines]), ["Delete"]):
            try:
                for kept in works:
                    kept.forget()
            except OSError as error:
                dialogs.decide(self, sentence(error), [])
            self._fill()


def _described(kept: Kept) -> str:
    try:
        return kept.work.describe()
    except (OSError, ValueError):
        return "work that cannot be read"


class _ClosingGuard(QObject):
    """Asks before the window closes on decisions that are nowhere else. It outlives the docks."""

    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__(window)
        self._session = session
        window.installEventFilter(self)

    def eventFilter(self, window: Any, event: QEvent) -> bool:
        # A script's `viewer.close()` has removed the layers by now, and is not held up.
        if event.type() == QEvent.Type.Close and (count := self._session.unsaved_decisions):
            question = (
                f"{plural(count, 'decision')} will be lost: the image has no file to keep them "
                "by. Export… saves them."
            )
            if not dialogs.decide(window, question, ["Close anyway"]):
                event.ignore()
                return True
        return False
