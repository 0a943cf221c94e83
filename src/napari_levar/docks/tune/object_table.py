"""The ranked table of objects."""

import numpy as np
from qtpy.QtCore import Signal
from qtpy.QtGui import QKeyEvent

from levar import Segmentation
from napari_levar.qt.table_view import Column, Table
from napari_levar.session.readout import plural

MARKS = {"accepted": "✓", "rejected": "✗", "": ""}


class ObjectTable(Table):
    """`picked` is emitted when the user goes to an object.

    Labels change with the threshold, so the chosen object is followed by its peak pixel.
    """

    picked = Signal()

    def __init__(self) -> None:
        super().__init__(
            "The objects, strongest first. Click one to go to it. "
            "Press A to accept it, R to reject it, or U to leave it undecided."
        )
        self.found: Segmentation | None = None
        self._marks = np.zeros(0, "U1")
        self._peak: dict[str, int] = {}
        self.selectionModel().selectionChanged.connect(self._row_changed)
        self.clicked.connect(self.picked)

    @property
    def label(self) -> int:
        """The label of the chosen object, or 0."""
        return 0 if self.chosen is None else self.chosen + 1

    def place(self) -> tuple[tuple[float, ...], int] | None:
        """The centre and the area of the chosen object."""
        if self.found is None or self.chosen is None:
            return None
        record, planes = self.found.table[self.chosen], self.found.mask.shape[:-2]
        plane = np.unravel_index(record["plane"], planes) if planes else ()
        return (*plane, record["row"], record["col"]), int(record["area"])

    def show_objects(self, found: Segmentation | None, area_unit: str) -> None:
        self.found = found
        if found is None:
            self._marks = np.zeros(0, "U1")
            self.fill([])
            return
        decisions = found.table["decision"]
        self._marks = np.select([decisions == name for name in MARKS], [*MARKS.values()], "")
        self.fill(_columns(found.table, self._marks, area_unit))
        if self._peak and set(self._peak) <= set(found.table.dtype.names or ()):
            same = np.all([found.table[name] == value for name, value in self._peak.items()], 0)
            if same.any():
                self.choose_again(int(same.argmax()))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.text().isalpha():
            event.ignore()  # letters are for the tab around the table, not a search
        else:
            super().keyPressEvent(event)

    def mark(self, decision: str) -> None:
        """Show a decision on the chosen object at once, ahead of the next count."""
        self._marks[self.chosen] = MARKS[decision]
        self.viewport().update()

    def choose_next(self) -> None:
        following = self.records.index(self.currentIndex().row() + 1, 0)
        if following.isValid():
            self.setCurrentIndex(following)

    def forget_choice(self) -> None:
        self._peak = {}

    def tally(self) -> str:
        if self.found is None:
            return "There are no objects yet."
        accepted, rejected = (np.count_nonzero(self._marks == mark) for mark in "✓✗")
        return f"{plural(len(self._marks), 'object')}: {accepted:,} accepted, {rejected:,} rejected"

    def _row_changed(self) -> None:
        if self.found is not None and self.chosen is not None and not self.restoring:
            record = self.found.table[self.chosen]
            names = {"plane", "peak_row", "peak_col"} & set(record.dtype.names)
            self._peak = {name: int(record[name]) for name in names}
            self.picked.emit()


def _columns(table: np.ndarray, marks: np.ndarray, area_unit: str) -> list[Column]:
    described = [
        ("label", "#", "{}", "The object's rank, by its peak score."),
        ("plane", "Plane", "{}", "The plane of the stack that holds the object."),
        ("row", "Row", "{:.0f}", "The row of the object's centre."),
        ("col", "Col", "{:.0f}", "The column of the object's centre."),
        ("area", "px", "{:,}", "The object's area in pixels."),
        ("area_units", area_unit, "{:.5g}", "The object's area in the layer's units."),
        ("peak", "Peak", "{:.4g}", "The highest score in the object."),
        ("mean", "Mean", "{:.4g}", "The object's mean score."),
        ("peak_band", "Band", "{}", "The band in which the object is most anomalous."),
        ("peak_wavelength", "nm", "{:.0f}", "The wavelength at which it is most anomalous."),
    ]
    rank, *others = (
        Column(title, table[name], tooltip, form)
        for name, title, form, tooltip in described
        if name in (table.dtype.names or ())
    )
    return [rank, Column("OK", marks, "Your decision: ✓ accepted, ✗ rejected."), *others]
