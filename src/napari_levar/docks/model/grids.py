"""The two pictures of a model: how every order did, and the coefficients."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import QRectF, Signal

from levar.models.model import Model
from levar.models.selection import Selection
from napari_levar.qt.plots import QUIET_COLOUR, SIGNED_COLOURS, THRESHOLD_COLOUR, Plot

Cell = tuple[int, int]

_MOST_TICKS = 9


class Grid(Plot):
    """Coloured cells with marks on some. A cell is (row, col) in the axes' own numbers."""

    pointed = Signal(str)  # about the cell under the mouse; empty when there is none
    picked = Signal(int, int)

    def __init__(self, viewer: Any, colours: pg.ColorMap, **labels: str) -> None:
        super().__init__(viewer, **labels)
        self.invertY(True)
        self.picture = pg.ImageItem(axisOrder="row-major", lut=colours.getLookupTable())
        self.marks = pg.ScatterPlotItem()
        self.addItem(self.picture)
        self.addItem(self.marks)
        self.texts: dict[Cell, str] = {}
        self.scene().sigMouseMoved.connect(self._point)
        self.scene().sigMouseClicked.connect(self._pick)

    def leaveEvent(self, event: Any) -> None:
        self.pointed.emit("")
        super().leaveEvent(event)

    def _fill(self, values: np.ndarray, corner: Cell, levels: tuple[float, float]) -> None:
        top, left = corner
        height, width = values.shape
        area = QRectF(left - 0.5, top - 0.5, width, height)
        self.picture.setImage(values, levels=levels)
        self.picture.setRect(area)
        self.setRange(area, padding=0)
        for side, first, count in (("left", top, height), ("bottom", left, width)):
            step = -(-count // _MOST_TICKS)
            ticks = [(at, str(at)) for at in range(first, first + count) if at % step == 0]
            self.getAxis(side).setTicks([ticks, []])

    def _cell_at(self, position: Any) -> Cell:
        point = self.getViewBox().mapSceneToView(position)
        return round(point.y()), round(point.x())

    def _point(self, position: Any) -> None:
        self.pointed.emit(self.texts.get(self._cell_at(position), ""))

    def _pick(self, event: Any) -> None:
        if (cell := self._cell_at(event.scenePos())) in self.texts:
            self.picked.emit(*cell)


class OrderGrid(Grid):
    def __init__(self, viewer: Any) -> None:
        hint = (
            "How well each order does: brighter is better. The star is the best, and the ring is "
            "the order that is shown. Click a cell to fit that order."
        )
        colours = pg.ColorMap(None, ["#fde725", "#5ec962", "#21918c", "#3b528b", "#440154"])
        super().__init__(viewer, colours, x="q (columns)", y="p (rows)", tooltip=hint)

    def draw(self, selection: Selection, shown: tuple[int, ...]) -> None:
        self._fill(selection.standing, (0, 0), (0, 1))
        name = selection.criterion.upper()
        excess = selection.scores - selection.scores.min()
        self.texts = {
            (p, q): f"({p}, {q}): best {name} + {more:,.5g}"
            if more
            else f"({p}, {q}): the best {name}"
            for (p, q), more in np.ndenumerate(excess)
        }
        ring = {
            "symbol": "o",
            "size": 17,
            "pen": pg.mkPen(THRESHOLD_COLOUR, width=2),
            "brush": None,
        }
        star = {"symbol": "star", "size": 12, "pen": None, "brush": "k"}
        self.marks.setData([{"pos": shown[::-1], **ring}, {"pos": selection.order[::-1], **star}])


class KernelGrid(Grid):
    def __init__(self, viewer: Any) -> None:
        hint = (
            "The weight of each neighbour in predicting the pixel at the cross: red is positive, "
            "blue negative. A dot marks a weight that differs significantly from 0 (p < 0.05)."
        )
        colours = pg.ColorMap(None, SIGNED_COLOURS)
        super().__init__(viewer, colours, x="Column offset", y="Row offset", tooltip=hint)

    def draw(self, model: Model) -> None:
        first, last = (f(model.offsets, axis=0, initial=0) for f in (np.min, np.max))
        window = tuple(map(slice, first + model.order, last + model.order + 1))
        limit = float(np.abs(model.coefficients).max()) or 1.0
        kernel = model.as_kernel(model.coefficients)[window]
        self._fill(kernel, tuple(first.tolist()), (-limit, limit))
        tests = zip(model.by_offset.items(), model.standard_errors, model.p_values, strict=True)
        self.texts = {
            (u, v): f"({u}, {v}): {value:.3g}"
            + (f" ± {error:.2g}, p = {p:.3f}" if model.causal and np.isfinite(p) else "")
            for ((u, v), value), error, p in tests
        }
        size = 6 if max(kernel.shape) < 12 else 3
        dot = {"symbol": "o", "size": size, "pen": None, "brush": "k"}
        cross = {"pos": (0, 0), "symbol": "x", "size": 2 * size, "pen": None, "brush": QUIET_COLOUR}
        dots = [{"pos": (v, u), **dot} for u, v in model.offsets[model.significant].tolist()]
        self.marks.setData([*dots, cross])
