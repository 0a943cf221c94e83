"""The spectrum of an object against that of its surroundings."""

from collections.abc import Callable
from typing import Any

import pyqtgraph as pg
from qtpy.QtWidgets import QWidget

from levar import Scene, Segmentation
from levar.objects.spectra import object_spectrum
from napari_levar.qt.controls import Note, tip, vertical
from napari_levar.qt.plots import QUIET_COLOUR, THRESHOLD_COLOUR, Plot
from napari_levar.qt.worker import Runner

FEW_BANDS = 8  # up to this many are drawn as points too


class SpectrumPlot(QWidget):
    def __init__(self, viewer: Any) -> None:
        super().__init__()
        meaning = "The mean spectrum of the chosen object, and of a ring of pixels around it."
        self.plot = Plot(viewer, x="Band", y="Value", tooltip=meaning)
        self.plot.getAxis("bottom").setStyle(maxTextLevel=0)
        self.surroundings = self.plot.plot(pen=pg.mkPen(QUIET_COLOUR, width=2), connect="finite")
        self.inside = self.plot.plot(pen=pg.mkPen(THRESHOLD_COLOUR, width=2), connect="finite")
        self.caption = Note(tooltip=tip(meaning))
        self.runner = Runner(self)
        layout = vertical(self, spacing=0)
        layout.addWidget(self.caption.native)
        layout.addWidget(self.plot, 1)

    def show_object(self, get_scene: Callable[[], Scene], found: Segmentation, label: int) -> None:
        def read() -> tuple[Any, ...]:
            scene = get_scene()
            axis = "Band" if scene.wavelengths is None else "Wavelength (nm)"
            return axis, *object_spectrum(scene, found, label)

        def draw(spectra: tuple[Any, ...]) -> None:
            axis, x, inside, surroundings = spectra
            symbol = "o" if len(x) <= FEW_BANDS else None
            for line, y, colour in (
                (self.inside, inside, THRESHOLD_COLOUR),
                (self.surroundings, surroundings, QUIET_COLOUR),
            ):
                line.setData(x, y, symbol=symbol, symbolSize=7, symbolBrush=colour, symbolPen=None)
            self.plot.setLabel("bottom", axis)
            self.plot.getAxis("bottom").resizeEvent()  # centres the new label
            self.caption.say(f"Orange: object {label}. Grey: around it.")

        self.runner.start(read, draw, self.clear)

    def clear(self, message: str) -> None:
        """Show no spectrum, and say why."""
        self.runner.cancel()
        self.inside.setData([], [])
        self.surroundings.setData([], [])
        self.caption.say(message)
