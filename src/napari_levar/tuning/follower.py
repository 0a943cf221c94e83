"""The base of the panels that show one tuning at a time."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from magicgui.widgets import PushButton
from qtpy.QtWidgets import QWidget

from napari_levar.controls import tip

if TYPE_CHECKING:
    from napari_levar.tuning.state import Tuning


class Follower(QWidget):
    """A widget whose `refresh` is called whenever its tuning changes."""

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.tuning: Tuning | None = None

    def attach(self, tuning: "Tuning | None") -> None:
        """Follow this tuning, or nothing."""
        if self.tuning is not None:
            self.tuning.changed.disconnect(self.refresh)
        self.tuning = tuning
        if tuning is not None:
            tuning.changed.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        raise NotImplementedError


def set_quietly(control: Any, value: object) -> None:
    """Show a value in a magicgui control without acting on it, if the control offers it."""
    if control.value != value and value in getattr(control, "choices", [value]):
        with control.changed.blocked():
            control.value = value


def button(text: str, tooltip: str, action: Callable[[], object]) -> PushButton:
    control = PushButton(text=text, tooltip=tip(tooltip))
    control.clicked.connect(action)
    return control
