"""The questions that the plugin asks. Each gives None if the user cancels."""

from collections.abc import Sequence
from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QInputDialog, QMessageBox, QWidget

from napari_levar.qt.controls import tip

_last_folder = [""]  # each file dialog starts where the one before ended


def choose(parent: QWidget | None, title: str, question: str, answers: list[str]) -> str | None:
    answer, agreed = QInputDialog.getItem(parent, title, tip(question), answers, 0, False)
    return answer if agreed else None


def type_in(parent: QWidget | None, title: str, question: str, text: str) -> str | None:
    answer, agreed = QInputDialog.getText(parent, title, tip(question), text=text)
    return answer if agreed else None


def decide(parent: QWidget | None, question: str, actions: Sequence[str]) -> str | None:
    """The text of the button that the user pressed."""
    box = QMessageBox(QMessageBox.Icon.Question, "LevAR", question, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    buttons = {text: box.addButton(text, QMessageBox.ButtonRole.AcceptRole) for text in actions}
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
    box.exec()
    box.deleteLater()
    return next((text for text, button in buttons.items() if button is box.clickedButton()), None)


def file_to_open(parent: QWidget | None, title: str, kinds: str) -> Path | None:
    kinds += ";;All files (*)"
    return _noted(QFileDialog.getOpenFileName(parent, title, _last_folder[0], kinds)[0])


def files_to_open(parent: QWidget | None, title: str, kinds: str) -> list[Path]:
    texts = QFileDialog.getOpenFileNames(parent, title, _last_folder[0], kinds)[0]
    return [path for text in texts if (path := _noted(text))]


def file_to_save(
    parent: QWidget | None, title: str, name: str, kinds: Sequence[str]
) -> tuple[Path, str] | None:
    """The path and the chosen kind. The caller asks before replacing anything."""
    start = str(Path(_last_folder[0], name))
    quietly = QFileDialog.Option.DontConfirmOverwrite
    text, kind = QFileDialog.getSaveFileName(parent, title, start, ";;".join(kinds), "", quietly)
    path = _noted(text)
    return None if path is None else (path, kind)


def folder(parent: QWidget | None, title: str) -> Path | None:
    return _noted(QFileDialog.getExistingDirectory(parent, title, _last_folder[0]))


def _noted(text: str) -> Path | None:
    if not text:
        return None
    _last_folder[0] = str(Path(text).parent)
    return Path(text)
