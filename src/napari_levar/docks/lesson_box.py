"""The lesson that runs use, in sight wherever there is one."""

from magicgui.widgets import CheckBox
from qtpy.QtWidgets import QWidget

from napari_levar.docks.follower import Follower
from napari_levar.qt.controls import set_quietly, tip, vertical
from napari_levar.session.session import Session


class LessonBox(Follower):
    """Ticked while the current image's settings have a lesson. Unticked, it offers the last one."""

    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(session, parent)
        self.box = CheckBox(
            tooltip=tip(
                "While this is ticked, Run, Folder… and a study raise objects like the lesson's "
                "accepted examples (✓), and sink those like its rejected ones (✗)."
            )
        )
        self.box.changed.connect(self._switch)
        vertical(self, self.box)
        self.refresh()

    def refresh(self) -> None:
        in_use = self.session.current.settings.taught
        lesson = in_use or self.session.lesson
        self.setHidden(lesson is None)
        set_quietly(self.box, in_use is not None)
        if lesson is not None:
            accepted, rejected = lesson.decisions
            self.box.text = f"Use the lesson ({accepted:,} ✓, {rejected:,} ✗)"

    def _switch(self, on: bool) -> None:
        self.session.use_lesson(self.session.lesson if on else None)
