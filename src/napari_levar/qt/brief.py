"""A message of which one line is in sight, and the rest on request."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHBoxLayout, QMessageBox, QWidget

from napari_levar.qt.controls import SPACING, Note, button


class Brief(QWidget):
    """Shows the first line of `value`. Its button "More" shows all the lines.

    With a number of `rows` its height is fixed, so that no message moves what lies around it.
    """

    def __init__(self, hint: str, rows: int | None = None) -> None:
        super().__init__()
        self.value = ""
        self.first_line = Note(hint=hint)
        self.first_line.native.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.first_line.native.setIndent(0)
        self.more = button("More", "Show the whole message.", self._show_all)
        self.more.native.setStyleSheet("QPushButton { padding: 0px 5px; min-height: 0px }")
        self.more.native.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._rows = rows
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(SPACING)
        layout.addWidget(self.first_line.native, 1)
        layout.addWidget(self.more.native, 0, Qt.AlignmentFlag.AlignTop)
        self._fit()

    @property
    def is_error(self) -> bool:
        return self.first_line.is_error

    def say(self, text: str, *, is_error: bool = False) -> None:
        self.value = text
        self.first_line.say(text.partition("\n")[0], is_error=is_error)
        self._fit()

    def complain(self, text: str) -> None:
        self.say(text, is_error=True)

    def resizeEvent(self, event: object) -> None:
        self._fit()

    def _fit(self) -> None:
        is_cut = False
        if self._rows is not None:
            label = self.first_line.native
            self.setFixedHeight(self._rows * label.fontMetrics().lineSpacing() + SPACING + 1)
            is_cut = label.heightForWidth(self.width()) > self.height()
        self.more.native.setVisible(is_cut or "\n" in self.value)

    def _show_all(self) -> None:
        text = self.value.replace("\n", "\n\n")
        box = QMessageBox(QMessageBox.Icon.NoIcon, "LevAR", text, parent=self)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        box.finished.connect(box.deleteLater)
        box.open()
