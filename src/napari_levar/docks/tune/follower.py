"""The base of the panels that show one tuning at a time."""

from qtpy.QtWidgets import QWidget

from napari_levar.session.tuning import Tuning


class Follower(QWidget):
    """A widget whose `refresh` is called whenever its tuning changes."""

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.tuning: Tuning | None = None

    def attach(self, tuning: Tuning | None) -> None:
        """Follow this tuning, or nothing."""
        if self.tuning is not None:
            self.tuning.changed.disconnect(self.refresh)
        self.tuning = tuning
        if tuning is not None:
            tuning.changed.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        raise NotImplementedError
