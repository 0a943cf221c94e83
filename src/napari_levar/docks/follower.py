"""The base of the panels that show the session's current image."""

from qtpy.QtWidgets import QWidget

from napari_levar.session.result import Result
from napari_levar.session.session import Session


class Follower(QWidget):
    """A widget whose `refresh` is called when the current image changes, or another is chosen."""

    def __init__(self, session: Session, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.session = session
        session.changed.connect(self.refresh)

    @property
    def result(self) -> Result:
        return self.session.current.result

    def refresh(self) -> None:
        raise NotImplementedError
