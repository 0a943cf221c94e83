"""The "Look for" choice, and the one row that each question needs."""

from pathlib import Path
from typing import Any

from magicgui.widgets import Widget
from qtpy.QtCore import QObject, Qt

from napari_levar.docks.tune.canvas_mouse import CanvasMouse
from napari_levar.layers.scenes import to_pixel
from napari_levar.qt.controls import (
    Choice,
    Note,
    button,
    menu_button,
    row,
    set_quietly,
    set_shown,
    tip,
)
from napari_levar.session.questions.asking import Asker
from napari_levar.session.questions.question import LIKE, NORMAL, QUESTIONS, SINCE
from napari_levar.session.session import Session

NOT_CHOSEN = "Not chosen"


class LookFor(QObject):
    """Shows the current image's question, and what it is compared with."""

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._session = session
        self.asker = asker = Asker(session)
        self.choice = Choice(
            "What to search the image for.",
            label="Look for",
            choices=[(question.label, name) for name, question in QUESTIONS.items()],
        )
        for at, question in enumerate(QUESTIONS.values()):
            self.choice.native.setItemData(at, tip(question.summary), Qt.ItemDataRole.ToolTipRole)
        self.chosen = {LIKE: Note(), NORMAL: Note()}
        self.earlier = Choice("The earlier image of the same place or person.")
        spectra = menu_button(
            "Choose",
            "Where the spectrum comes from.",
            ("File…", "An ENVI library, a text file, or exported spectra.", asker.ask_spectra),
            ("A pixel", "Click a pixel of the material in the image.", self.wait_for_pixel),
        )
        scans = menu_button(
            "Choose",
            "Scans with nothing foreign in them. They are learnt with the present settings.",
            ("Files…", "Choose three or more scans.", asker.ask_clean_files),
            ("Folder…", "Take every scan in a folder.", asker.ask_clean_folder),
            ("The other open images", "Take all but this image.", asker.use_other_images),
        )
        file = button("File…", "Take the earlier image from a file.", asker.ask_earlier)
        self.rows = {
            LIKE: row(self.chosen[LIKE], spectra, label="Spectra", tooltip=spectra.tooltip),
            NORMAL: row(self.chosen[NORMAL], scans, label="Compare", tooltip=scans.tooltip),
            SINCE: row(self.earlier, file, label="Since", tooltip=self.earlier.tooltip),
        }
        self.mouse = CanvasMouse(session.viewer, self)
        self.mouse.clicked.connect(self._take_pixel)
        self.choice.changed.connect(session.look_for)
        self.earlier.changed.connect(self._choose_earlier)
        session.settings_changed.connect(self.refresh)

    @property
    def widgets(self) -> list[Widget]:
        return [self.choice, *self.rows.values()]

    def refresh(self) -> None:
        image = self._session.current
        set_quietly(self.choice, image.question)
        for name, widget in self.rows.items():
            set_shown(widget, name == image.question)
        for name, note in self.chosen.items():
            note.say(str(getattr(image.settings, name) or NOT_CHOSEN))
        entries: list[tuple[str, Any]] = [(one.layer.name, one) for one in self._session.others()]
        if isinstance(image.earlier, Path):
            entries.append((f"{image.earlier.name} (file)", image.earlier))
        if all(image.earlier is not value for _, value in entries):
            entries.insert(0, (NOT_CHOSEN, None))
        self.earlier.offer(entries)
        set_quietly(self.earlier, image.earlier if image.earlier in self.earlier.choices else None)
        if image.question != LIKE:
            self.mouse.listen(False)

    def wait_for_pixel(self) -> None:
        self.mouse.listen(True)
        self._session.activity.say("Click a pixel of the material to look for.")

    def _take_pixel(self, world: Any) -> None:
        image = self._session.current
        if image.layer is not None and (pixel := to_pixel(image.layer, image.band_axis, world)):
            self.mouse.listen(False)
            self.asker.use_pixel(*pixel)

    def _choose_earlier(self, earlier: Any) -> None:
        self._session.current.look_for(SINCE, earlier)
