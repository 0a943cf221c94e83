"""What the dock says about a fitted model."""

from typing import Any

from qtpy.QtGui import QFontDatabase
from qtpy.QtWidgets import QPlainTextEdit, QTabWidget, QWidget

from levar.workflow.modelling import Modelled
from napari_levar.docks.model.grids import KernelGrid, OrderGrid
from napari_levar.qt.controls import Note, tip, vertical

NOT_FOR_DETECTION = "The detector keeps its own order: the one that fits best does not detect best."
_TABS = {
    "Orders": "How every order did.",
    "Coefficients": "The weight of each neighbour.",
    "Summary": "All the numbers, as text that can be copied.",
}


class ModelView(QWidget):
    """The order in plain words, above the two pictures and the summary."""

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.headline = Note(
            hint="How many rows (p) and columns (q) of neighbours predict a pixel."
        )
        self.headline.native.setStyleSheet("QLabel { font-weight: bold }")
        self.remarks = Note(hint="What to know about this model.")
        self.caption = Note(hint="Point at a cell for its numbers.")
        self.caption.native.setWordWrap(False)  # or the plot would move under the mouse
        self.orders = OrderGrid(viewer)
        self.kernel = KernelGrid(viewer)
        self.summary = QPlainTextEdit(readOnly=True, toolTip=tip(_TABS["Summary"]))
        self.summary.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        family = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont).family()
        self.summary.setStyleSheet(f"QPlainTextEdit {{ font-family: '{family}' }}")
        self.tabs = QTabWidget()
        for page, title in zip((self.orders, self.kernel, self.summary), _TABS, strict=True):
            self.tabs.setTabToolTip(self.tabs.addTab(page, title), tip(_TABS[title]))
        self._legends = ["", "", ""]
        self.orders.pointed.connect(self._explain)
        self.kernel.pointed.connect(self._explain)
        self.tabs.currentChanged.connect(lambda _: self._explain(""))
        vertical(self, self.headline, self.tabs, self.caption, self.remarks, growing=self.tabs)

    def draw(self, found: Modelled) -> None:
        model = found.model
        selection = found.selection
        headline = f"Order {model.order}"
        remarks = model.remarks()
        had_orders = self.tabs.isTabVisible(0)
        self.tabs.setTabVisible(0, selection is not None)
        if selection is not None:
            name = selection.criterion.upper()
            is_best = selection.order == model.order
            headline += f", the best by {name}" if is_best else f"; {name} picks {selection.order}"
            remarks += selection.remarks() if is_best or not any(selection.order) else []
            self.orders.draw(selection, model.order)
            if not had_orders:
                self.tabs.setCurrentIndex(0)
        self.kernel.draw(model)
        self.headline.say(headline)
        self.remarks.say(" ".join([*remarks, NOT_FOR_DETECTION]))
        self.summary.setPlainText(found.summary())
        dots = f"Dots: {model.significant.sum()} of {len(model.offsets)} have p < 0.05."
        self._legends = [
            "Brighter is better. Click to fit.",
            dots if model.causal else "Red is positive, blue negative.",
            f"Noise variance {model.noise_variance:.4g}.",
        ]
        self._explain("")

    def _explain(self, text: str) -> None:
        self.caption.say(text or self._legends[self.tabs.currentIndex()])
