"""The kinds, each with its number key, its colour and its count."""

from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QAction, QPushButton, QWidget
from superqt import QFlowLayout

from levar.objects.kinds import colours
from napari_levar.qt.controls import SPACING, tip
from napari_levar.session.review.shortlist import KIND_KEYS, Shortlist

NAME_PIXELS = 110  # a longer name is cut short on its button
SWATCH_PIXELS = 10


class KindButtons(QWidget):
    """A button for each kind that has a key, and one for a new kind. Each signal has its place."""

    pressed = Signal(int)
    renaming = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self._layout = QFlowLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setHorizontalSpacing(SPACING)
        self._layout.setVerticalSpacing(SPACING)
        self._shown: list[tuple[str, int]] | None = None
        self.buttons: list[QPushButton] = []

    def show_kinds(self, objects: Shortlist) -> None:
        names = objects.kind_names[:KIND_KEYS]
        shown = [(name, objects.kind_counts.get(name, 0)) for name in names]
        if shown == self._shown:
            return
        self._shown = shown
        while len(self.buttons) <= len(shown):
            self._add_button()
        while len(self.buttons) > len(shown) + 1:
            self._layout.removeWidget(spare := self.buttons.pop())
            spare.deleteLater()
        kind_colours = colours(objects.kind_names)
        for key, (button, (name, count)) in enumerate(zip(self.buttons, shown, strict=False), 1):
            short = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, NAME_PIXELS)
            swatch = QPixmap(SWATCH_PIXELS, SWATCH_PIXELS)
            swatch.fill(QColor(kind_colours[name]))
            button.setIcon(QIcon(swatch))
            button.setText(f"{short.replace('&', '&&')} ({key}): {count:,}")
            hint = f"Accept the chosen objects as {name} (key {key}). Right-click to rename it."
            button.setToolTip(tip(hint))
            button.actions()[0].setEnabled(True)
        new = self.buttons[-1]
        new.setIcon(QIcon())
        new.setText(f"New kind… ({len(shown) + 1})" if len(shown) < KIND_KEYS else "Other kind…")
        new.setToolTip(tip("Name a kind, and accept the chosen objects as that. Key 0 clears it."))
        new.actions()[0].setEnabled(False)

    def _add_button(self) -> None:
        place = len(self.buttons)
        button = QPushButton(self)
        button.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # the arrow keys stay with the gallery
        button.clicked.connect(lambda: self.pressed.emit(place))
        rename = QAction("Rename…", button)
        rename.triggered.connect(lambda: self.renaming.emit(place))
        button.addAction(rename)
        button.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self._layout.addWidget(button)
        self.buttons.append(button)
