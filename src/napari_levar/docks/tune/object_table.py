"""The table of objects."""

from collections.abc import Callable

from qtpy.QtCore import QModelIndex, QPoint, Qt
from qtpy.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem

from levar import Segmentation
from napari_levar.docks.tune.picking import Picking
from napari_levar.qt.table_view import Column, Table
from napari_levar.session.review.shortlist import Shortlist

MARKS = {"accepted": "✓", "rejected": "✗", "": ""}
# name: (title, form, tooltip). The table shows those that the objects have, and then any others.
COLUMNS = {
    "label": ("#", "{}", "The object's number. From your first decision on, it does not change."),
    "decision": ("OK", "{}", "Your decision: ✓ accepted, ✗ rejected."),
    "kind": ("Kind", "{}", "What the object is. Set it with a number key."),
    "plane": ("Plane", "{}", "The plane of the stack that holds the object."),
    "peak": ("Peak", "{:.4g}", "The highest score in the object."),
    "area": ("px", "{:,}", "The object's area in pixels."),
    "area_units": ("", "{:.5g}", "The object's area in the layer's units."),
    "area_mm2": ("mm²", "{:.3g}", "The object's area."),
    "change": ("Change", "{}", "Whether the spot is new, has grown, or is as it was."),
    "colour": ("Colour", "{}", "The spot's colour against the skin around it."),
    "width_mm": ("Width mm", "{:.3g}", "The object's width."),
    "width": ("Width px", "{:.3g}", "The spot's width."),
    "earlier_width_mm": ("Was mm", "{:.3g}", "The spot's width at the earlier date."),
    "earlier_width": ("Was px", "{:.3g}", "The spot's width at the earlier date."),
    "contrast": ("Contrast", "{:.3g}", "How much the spot differs from the skin around it."),
    "roundness": ("Round", "{:.2f}", "The spot's roundness: 1 for a disc."),
    "row": ("Row", "{:.0f}", "The row of the object's centre."),
    "col": ("Col", "{:.0f}", "The column of the object's centre."),
    "x": ("Map x", "{:.8g}", "The object's centre, in the map's coordinates."),
    "y": ("Map y", "{:.8g}", "The object's centre, in the map's coordinates."),
    "longitude": ("Lon", "{:.6f}", "The longitude of the object's centre."),
    "latitude": ("Lat", "{:.6f}", "The latitude of the object's centre."),
    "mean": ("Mean", "{:.4g}", "The object's mean score."),
    "map_area_m2": ("Map m²", "{:,.5g}", "The object's area on the ground."),
    "evidence": (
        "Stands out by",
        "{}",
        "Whether the object stood out by its look (brightness, colour, texture), or only by its "
        "whole spectrum.",
    ),
    "peak_band": ("Band", "{:.0f}", "The band in which the object is most anomalous."),
    "peak_wavelength": ("Most at (nm)", "{:.0f}", "The wavelength at which it is most anomalous."),
}
NOT_SHOWN = {"peak_row", "peak_col", "peak_x", "peak_y", "map_unit", "map_area"}


class ObjectTable(Picking, Table):
    """`area_unit()` names the unit of the layer's areas."""

    def __init__(self, area_unit: Callable[[], str]) -> None:
        super().__init__(
            "The objects, likeliest first. Click one to go to it; Shift and Ctrl choose several."
        )
        self._area_unit = area_unit
        self._found: Segmentation | None = None
        self._names: list[str] = []
        self.setSelectionMode(self.SelectionMode.NoSelection)
        self.setMinimumHeight(4 * self.fontMetrics().height())  # its titles, and two rows
        self.setItemDelegate(_Cells(self))
        self.follow(Shortlist())

    def row_at(self, point: QPoint) -> int | None:
        return None if (row := self.rowAt(point.y())) < 0 else row

    def lines_shown(self) -> int:
        return max(self.viewport().height() // self.verticalHeader().defaultSectionSize(), 1)

    def fill_in(self) -> None:
        objects = self.objects
        if objects.found is not self._found:
            self._found = objects.found
            columns = []
            self._names = [name for name in COLUMNS if name in objects.columns]
            self._names += [name for name in objects.columns if name not in {*COLUMNS, *NOT_SHOWN}]
            for name in self._names:
                plain = "{:.4g}" if objects.columns[name].dtype.kind == "f" else "{}"
                title, form, tooltip = COLUMNS.get(name, (name.replace("_", " "), plain, name))
                words = MARKS if name == "decision" else None
                title = title or self._area_unit()
                columns.append(Column(title, objects.columns[name], tooltip, form, words=words))
            self.fill(columns, order=objects.order)
            self.updateGeometries()
        self.records.order = objects.order

    def _sort(self) -> None:
        titles = self.horizontalHeader()
        name = dict(enumerate(self._names)).get(titles.sortIndicatorSection())
        descending = titles.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder
        by_rank = name == "label" and not descending
        self.objects.sort(None if by_rank else name, descending=descending)
        self.scrollToTop()


class _Cells(QStyledItemDelegate):
    def initStyleOption(self, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        super().initStyleOption(option, index)
        objects = self.parent().objects
        if objects.chosen[objects.order[index.row()]]:
            option.state |= QStyle.StateFlag.State_Selected
