"""Spectra: of the chosen object and its surroundings, under the pointer, and pinned."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QWidget

from levar import Scene, Segmentation
from levar.io.write.tables import write_csv
from levar.objects.spectra import mean_spectra, pixel_spectrum
from napari_levar.qt import dialogs
from napari_levar.qt.brief import Brief
from napari_levar.qt.controls import button, menu_button, row, vertical
from napari_levar.qt.plots import CURVE_COLOUR, KEPT_COLOURS, QUIET_COLOUR, THRESHOLD_COLOUR, Plot
from napari_levar.qt.worker import Runner, sentence
from napari_levar.session.questions.asking import SPECTRA
from napari_levar.session.questions.question import LIKE
from napari_levar.session.review.library import name_from_library
from napari_levar.session.session import Session

MATCH_COLOUR = "#3ddc5a"
FEW_BANDS = 8  # up to this many are drawn as points too
GetScene = Callable[[], Scene]


class SpectrumPlot(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        meaning = (
            "Orange: the mean of the chosen objects. Dotted: where one stands out most. "
            "Green: the library's spectrum of its kind. Grey: a ring of pixels around them. "
            "Blue: the pixel under the pointer. Other colours: pinned."
        )
        self.plot = Plot(session.viewer, x="Band", y="", tooltip=meaning)
        self.plot.setMinimumHeight(5 * self.fontMetrics().height())
        for side in ("bottom", "left"):
            self.plot.getAxis(side).setStyle(maxTextLevel=0)
        self.plot.getAxis("left").setTickDensity(0.5)
        self.surroundings, self.inside, self.pointed = map(
            self._line, (QUIET_COLOUR, THRESHOLD_COLOUR, CURVE_COLOUR)
        )
        self.match = self._line(MATCH_COLOUR)
        self.most_at = pg.InfiniteLine(pen=pg.mkPen(THRESHOLD_COLOUR, style=Qt.PenStyle.DotLine))
        self.most_at.hide()
        self.plot.addItem(self.most_at, ignoreBounds=True)
        self.pinned: dict[str, pg.PlotDataItem] = {}
        self._names = {"object": "", "match": "", "pixel": ""}
        self._axis = "band"
        self._next_pixel: tuple[GetScene, tuple[int, ...]] | None = None
        self.caption = Brief(meaning, rows=1)
        self.pin_button = button(
            "Pin (K)", "Keep the spectrum under the pointer, or else the object's.", self.pin
        )
        self.unpin_button = button("Unpin", "Take the pinned spectra away.", self.unpin)
        self.save_button = button("Save…", "Write the pinned spectra as CSV.", self._ask_save)
        self.match_button = menu_button(
            "Match",
            "Compare with known spectra.",
            ("Look for the pinned spectra", "Run again, to find them.", self._look_for_pinned),
            (
                "Name the objects from a library…",
                "Each object without a kind gets the name of the closest spectrum.",
                self._ask_library,
            ),
        )
        buttons = row(self.pin_button, self.unpin_button, self.save_button, self.match_button)
        self.runner = Runner(self)
        self.pixel_runner = Runner(self)
        vertical(self, self.caption, self.plot, buttons, growing=self.plot, spacing=0)
        self._describe()

    def show_objects(self, get_scene: GetScene, found: Segmentation, labels: np.ndarray) -> None:
        """One object's spectrum, with the place where it stands out most, or a mean of many."""

        def draw(result: tuple[Any, ...]) -> None:
            scene, x, inside, surroundings = result
            self._draw(self.inside, scene, x, inside)
            self._draw(self.surroundings, scene, x, surroundings)
            place = _most_at(scene, found, labels[0]) if len(labels) == 1 else np.nan
            self.most_at.setVisible(bool(np.isfinite(place)))
            self.most_at.setValue(np.nan_to_num(place))
            many = f"mean of {len(labels):,} objects"
            kind, match = _match(found, labels, len(x))
            self._draw(self.match, scene, x, match)
            self._describe(object=f"object {labels[0]}" if len(labels) == 1 else many, match=kind)

        def read() -> tuple[Any, ...]:
            return (scene := get_scene()), *mean_spectra(scene, found, labels)

        self.runner.start(read, draw, self.caption.complain)

    def show_pixel(self, get_scene: GetScene, pixel: tuple[int, ...]) -> None:
        """One read at a time, then the latest: a file may be slower than the pointer."""

        def draw(result: tuple[Any, ...]) -> None:
            self._draw(self.pointed, *result)
            plane = "".join(f"plane {index} " for index in pixel[:-2])
            self._describe(pixel=f"{plane}row {pixel[-2]} col {pixel[-1]}")
            if self._next_pixel is not None:
                self.show_pixel(*self._next_pixel)

        def read() -> tuple[Any, ...]:
            return (scene := get_scene()), *pixel_spectrum(scene, *pixel[-2:])

        self._next_pixel = (get_scene, pixel) if self.pixel_runner.busy else None
        if self._next_pixel is None:
            self.pixel_runner.start(read, draw, self.caption.complain)

    def hide_object(self) -> None:
        self.runner.cancel()
        for line in (self.inside, self.surroundings, self.match):
            line.setData([], [])
        self.most_at.hide()
        self._describe(object="", match="")

    def hide_pixel(self) -> None:
        self.pixel_runner.cancel()
        self.pointed.setData([], [])
        self._describe(pixel="")

    def pin(self) -> None:
        name = self._names["pixel"] or self._names["object"]
        if name and name not in self.pinned:
            shown = self.pointed if self._names["pixel"] else self.inside
            line = self._line(KEPT_COLOURS[len(self.pinned) % len(KEPT_COLOURS)])
            line.setData(shown.xData, shown.yData, symbol=shown.opts["symbol"])
            self.pinned[name] = line
            self._describe()

    def unpin(self) -> None:
        while self.pinned:
            self.plot.removeItem(self.pinned.popitem()[1])
        self._describe()

    def save(self, path: str | PathLike[str]) -> None:
        """Write the pinned spectra, one column each."""
        exists = Path(path).exists()
        lines = self.pinned
        if not exists or dialogs.decide(self, f"{path} already exists.", ["Replace"]):
            columns = {name: line.yData for name, line in lines.items()}
            try:
                write_csv(path, {self._axis: next(iter(lines.values())).xData} | columns, exists)
            except OSError as error:
                self.caption.complain(sentence(error))
            else:
                self.caption.say(f"Saved {Path(path).name}.")

    def _ask_save(self) -> None:
        if chosen := dialogs.file_to_save(self, "Save the spectra", "spectra.csv", ["CSV (*.csv)"]):
            self.save(chosen[0] if chosen[0].suffix.lower() == ".csv" else f"{chosen[0]}.csv")

    def _look_for_pinned(self) -> None:
        if not self.pinned:
            self.caption.complain("Pin a spectrum first.")
            return
        spectra = {
            name: (None if self._axis == "band" else line.xData, line.yData)
            for name, line in self.pinned.items()
        }
        image = self._session.current
        try:
            image.look_for(LIKE, spectra)
        except ValueError as error:
            self.caption.complain(str(error))
        else:
            image.run()

    def _ask_library(self) -> None:
        if path := dialogs.file_to_open(self, "Open spectra", SPECTRA):
            name_from_library(self._session.current.result, path)

    def _line(self, colour: str) -> pg.PlotDataItem:
        style = {"symbolSize": 6, "symbolBrush": colour, "symbolPen": None, "symbol": None}
        return self.plot.plot(pen=pg.mkPen(colour, width=1.5), connect="finite", **style)

    def _draw(self, line: pg.PlotDataItem, scene: Scene, x: np.ndarray, y: np.ndarray) -> None:
        if any(not np.array_equal(x, other.xData) for other in self.pinned.values()):
            self.unpin()  # they are of other bands
        line.setData(x, y, symbol="o" if 0 < np.isfinite(y).sum() <= len(x) <= FEW_BANDS else None)
        self._axis = "band" if scene.wavelengths is None else "wavelength_nm"
        axis = self.plot.getAxis("bottom")
        axis.setLabel("Band" if scene.wavelengths is None else "Wavelength (nm)")
        axis.resizeEvent()  # centres the new label

    def _describe(self, **names: str) -> None:
        self._names |= names
        parts = [
            f"{colour}: {self._names[kind]}."
            for kind, colour in (("object", "Orange"), ("match", "Green"), ("pixel", "Blue"))
            if self._names[kind]
        ]
        self.caption.say(" ".join(parts) or "Point at a pixel, or choose an object.")
        self.pin_button.enabled = bool(parts)
        self.unpin_button.enabled = self.save_button.enabled = bool(self.pinned)


def _match(found: Segmentation, labels: np.ndarray, band_count: int) -> tuple[str, np.ndarray]:
    """The kind of these objects and its spectrum, if they share one that the run looked for."""
    kind, *others = np.unique(found.table["kind"][found.rows_of(labels)]).tolist()
    values = np.full(band_count, np.nan)
    detection = found.detection
    if others or detection is None or (match := detection.match_of(kind)) is None:
        return "", values
    values[list(detection.bands)] = match
    return kind, values


def _most_at(scene: Scene, found: Segmentation, label: int) -> float:
    """The place on the plot's axis at which the detector says that an object stands out, or NaN."""
    name = "peak_band" if scene.wavelengths is None else "peak_wavelength"
    if name not in (found.table.dtype.names or ()):
        return np.nan
    return float(found.table[name][found.rows_of(label)[0]])
