"""A table over NumPy columns, which stays quick with any number of rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from qtpy.QtCore import QAbstractTableModel, QModelIndex, QSize, Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from napari_levar.qt.controls import tip

Role = Qt.ItemDataRole
ROWS_MEASURED = 30


@dataclass(eq=False)
class Column:
    title: str
    values: Any
    tooltip: str
    form: str = "{}"
    colours: Sequence[str] = ()  # of a square beside each value
    words: Mapping[Any, str] | None = None  # to show in place of the values

    def __post_init__(self) -> None:
        self.values = np.asarray(self.values)


class ColumnModel(QAbstractTableModel):
    """`order[row]` is the record shown in a row. Only the cells on the screen are formatted."""

    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.columns: list[Column] = []
        self.order = np.arange(0)

    def arrange(self, columns: list[Column], order: np.ndarray) -> None:
        self.beginResetModel()
        self.columns = columns
        self.order = order
        self.endResetModel()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.order)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.columns)

    def data(self, index: QModelIndex, role: int = Role.DisplayRole) -> Any:
        column = self.columns[index.column()]
        is_text = column.values.dtype.kind == "U"
        if role == Role.TextAlignmentRole and not is_text:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        if role == Role.DecorationRole and column.colours:
            return QColor(column.colours[self.order[index.row()]])
        if role == Role.DisplayRole or (role == Role.ToolTipRole and is_text):
            value = column.values[self.order[index.row()]].item()
            value = column.words[value] if column.words else value
            text = "" if value != value else column.form.format(value)
            return text if role == Role.DisplayRole else tip(text)
        return None

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole
    ) -> Any:
        if orientation == Qt.Orientation.Horizontal and section < len(self.columns):
            if role == Role.DisplayRole:
                return self.columns[section].title
            if role == Role.ToolTipRole:
                return tip(f"{self.columns[section].tooltip} Click to sort.")
        return None


class Table(QTableView):
    """Read-only rows that sort by a click on a title. The chosen record stays chosen."""

    def __init__(self, tooltip: str) -> None:
        super().__init__()
        self.records = ColumnModel(self)
        self.setModel(self.records)
        self.setToolTip(tip(tooltip))
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setTabKeyNavigation(False)
        self.setWordWrap(False)
        self.setMinimumHeight(90)
        self.setStyleSheet("QHeaderView::section { padding: 2px }")
        rows = self.verticalHeader()
        titles = self.horizontalHeader()
        rows.hide()
        rows.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        rows.setDefaultSectionSize(self.fontMetrics().height() + 6)
        titles.setHighlightSections(False)  # this would visit every row
        titles.setResizeContentsPrecision(ROWS_MEASURED)
        titles.setMinimumSectionSize(20)
        titles.setDefaultSectionSize(3 * self.fontMetrics().height())
        titles.setStretchLastSection(True)
        titles.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        titles.sortIndicatorChanged.connect(self._sort)

    def sizeHint(self) -> QSize:
        return self.minimumSize()

    @property
    def chosen(self) -> int | None:
        """The index of the chosen record."""
        selection = self.selectionModel().selection()
        return None if selection.isEmpty() else int(self.records.order[selection[0].top()])

    def choose(self, record: int) -> None:
        row = int(np.flatnonzero(self.records.order == record)[0])
        self.setCurrentIndex(self.records.index(row, 0))

    def fill(self, columns: list[Column], order: np.ndarray | None = None) -> None:
        """Show these columns, in the `order` given or else in that which the user has clicked."""
        titles = self.horizontalHeader()
        scrolled = self.verticalScrollBar().value()
        if order is None:
            order = np.arange(len(columns[0].values) if columns else 0)
            if 0 <= (by := titles.sortIndicatorSection()) < len(columns):
                descending = titles.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder
                order = np.argsort(columns[by].values, kind="stable")[:: -1 if descending else 1]
        self.records.arrange(columns, order)
        for number, column in enumerate(columns[:-1]):  # the last takes what is left
            self.resizeColumnToContents(number)
            if column.values.dtype.kind in "if" and len(column.values):  # also rows out of view
                widest = column.form.format(np.fmax.reduce(column.values))
                width = self.fontMetrics().horizontalAdvance(f"{widest}0")
                self.setColumnWidth(number, max(width, self.columnWidth(number)))
        self.verticalScrollBar().setValue(scrolled)

    def _sort(self) -> None:
        chosen = self.chosen
        self.fill(self.records.columns)
        if chosen is not None:
            self.choose(chosen)
        self.scrollToTop()
