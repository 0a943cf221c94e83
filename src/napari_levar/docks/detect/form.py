"""The controls that stand for a recipe's settings, made from their declarations."""

from collections.abc import Callable
from typing import Any, NamedTuple

from magicgui.types import Separator
from magicgui.widgets import CheckBox, Widget
from qtpy.QtCore import QObject, Qt
from qtpy.QtWidgets import QComboBox

from levar.recipe.settings import CLEANING, DATA, DETECTOR, DETECTORS, SETTINGS, Recipe, Setting
from napari_levar.qt.controls import (
    Choice,
    number_box,
    optional_box,
    order_boxes,
    set_shown,
    text_box,
    tip,
)
from napari_levar.session.image import ONE_BAND, PHOTOGRAPH, ImageState
from napari_levar.session.questions.question import LIKE, needs
from napari_levar.session.session import Session

ALL = "All"
BY_NUMBER = "By number"
BY_WAVELENGTH = "By wavelength"
AS_GIVEN = "As in the recipe"  # a value that the control cannot show
COLOURS = {"Red": (0,), "Green": (1,), "Blue": (2,)}
BANDS = {BY_NUMBER: "bands", BY_WAVELENGTH: "wavelengths"}
# The Band axis control sets the first two, and only a preset or a recipe the third.
WITHOUT_CONTROL = ("channel_axis", "stack", "wavelengths_optional")
MAIN_DETECTORS = 3  # the first ones: spectral, ar and spots
LARGEST = 2**31 - 1  # that a box for a number takes


class Control(NamedTuple):
    widget: Widget
    read: Callable[[], Any]
    write: Callable[[Any], None]


class Form(QObject):
    """Shows the current image's settings, and passes the user's edits on to them.

    Only what the user edits is passed on, so a setting that the controls cannot show, such as
    custom offsets, survives. Each widget is an attribute with the name of its setting.
    """

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._session = session
        self._as_shown: dict[str, Any] = {}  # what each control gave when it was last read
        self._is_writing = False  # to the controls, or from them to the settings
        self.band_mode = Choice(
            "Which bands to use. The paper's AR leverage works on their average. "
            "Bad and empty bands are skipped.",
            label="Bands",
        )
        self.controls = {
            name: _order(setting) if name == "order" else _control(setting)
            for name, setting in SETTINGS.items()
            if setting.group in (DATA, DETECTOR, CLEANING) and name not in WITHOUT_CONTROL
        }
        _arrange_detectors(self.detector.native)
        self.band_mode.changed.connect(self._suggest_band)
        for widget in (self.band_mode, *(control.widget for control in self.controls.values())):
            widget.changed.connect(self._edited)
        session.settings_changed.connect(self.refresh)

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("controls", ()):
            raise AttributeError(name)
        return self.controls[name].widget

    def widgets(self, wanted: Callable[[Setting], bool]) -> list[Widget]:
        """Those of the settings that are `wanted`, less the ones that go with Bands."""
        names = [
            name for name in self.controls if name not in (*BANDS.values(), "wavelength_range")
        ]
        return [self.controls[name].widget for name in names if wanted(SETTINGS[name])]

    def refresh(self) -> None:
        if self._is_writing:
            return
        self._is_writing = True
        image = self._session.current
        for name, control in self.controls.items():
            control.write(getattr(image.settings, name))
        modes = _band_modes(image)
        mode = _band_mode(image.settings, modes)
        self.band_mode.offer([(one, one) for one in dict.fromkeys([*modes, mode])])
        self.band_mode.value = mode
        self._as_shown = {name: self._read(name) for name in self.controls}
        self._is_writing = False
        image.settings_problem = ""
        self._show_what_applies()

    def _read(self, name: str) -> Any:
        """The value of one setting. Raises ValueError for text that cannot be read."""
        mode = self.band_mode.value
        if name not in BANDS.values() or name == BANDS.get(mode):
            return self.controls[name].read()
        if mode == AS_GIVEN:
            return getattr(self._session.current.settings, name)
        return COLOURS.get(mode) if name == "bands" else None

    def _edited(self) -> None:
        if self._is_writing:
            return
        self._is_writing = True
        image = self._session.current
        image.settings_problem = ""
        for name in self.controls:
            try:
                if (value := self._read(name)) != self._as_shown[name]:
                    image.change(**self._changes(name, value))
                    self._as_shown[name] = value
            except (ValueError, TypeError) as error:  # a box may be half typed
                image.settings_problem = str(error)
        self._is_writing = False
        self._show_what_applies()

    def _changes(self, name: str, value: Any) -> dict[str, Any]:
        """The settings that follow from an edit of one."""
        if name == "wavelengths":
            return {name: value, "wavelengths_optional": False}
        if name == "detector":  # three orders suit only the detector that they came with
            return {name: value, "order": self._read("order")}
        return {name: value}

    def _suggest_band(self, mode: str) -> None:
        display = self._session.current.display
        if mode == BY_NUMBER and display is not None and not self.bands.value:
            band = self._session.canvas.band_on_screen(display)
            self.bands.value = "" if band is None else str(band)

    def _show_what_applies(self) -> None:
        image = self._session.current
        source = None if image.layer is None else image.source
        origin = source and source.origin
        shown = {name: needs(image.question, image.settings, name) for name in self.controls}
        shown |= {name: mode == self.band_mode.value for mode, name in BANDS.items()}
        lacks_wavelengths = source is not None and source.wavelengths() is None
        uses_wavelengths = (
            self.band_mode.value == BY_WAVELENGTH or image.question == LIKE or shown["look_for"]
        )
        shown["wavelength_range"] = bool(self.wavelength_range.value) or (
            lacks_wavelengths and uses_wavelengths and BY_WAVELENGTH in self.band_mode.choices
        )
        is_averaged = shown["detector"] and DETECTORS[self.detector.value].band_mean
        self.band_mode.native.setItemText(0, "All: the band average" if is_averaged else ALL)
        for name, control in self.controls.items():
            set_shown(control.widget, shown[name])
        set_shown(self.band_mode, len(self.band_mode) > 1)
        has_scale = image.settings.pixel_size or (origin and origin.scene.pixel_size)
        self.widths.label = f"Widths ({'mm' if has_scale else 'px'})"
        self.detector.tooltip = tip(DETECTORS[self.detector.value].summary)


def _arrange_detectors(box: QComboBox) -> None:
    """Give each entry its summary, and put a heading above those that few should choose."""
    for at, detector in enumerate(DETECTORS.values()):
        box.setItemData(at, tip(detector.summary), Qt.ItemDataRole.ToolTipRole)
    box.insertItem(MAIN_DETECTORS, "── For comparison ──", Separator)
    box.model().item(MAIN_DETECTORS).setEnabled(False)


def _band_modes(image: ImageState) -> list[str]:
    """The entries of the Bands control that suit the image."""
    modes = [ALL, *COLOURS] if image.kind == PHOTOGRAPH else [ALL]
    is_rgb = image.layer is not None and image.layer.rgb
    if image.kind != ONE_BAND and not (is_rgb and image.kind == PHOTOGRAPH):
        modes += [BY_NUMBER, BY_WAVELENGTH]
    return modes


def _band_mode(recipe: Recipe, modes: list[str]) -> str:
    """The entry that stands for the recipe's bands."""
    if recipe.bands:
        fitting = [name for name, bands in COLOURS.items() if bands == recipe.bands]
        return next((mode for mode in (*fitting, BY_NUMBER) if mode in modes), AS_GIVEN)
    if recipe.wavelengths and BY_WAVELENGTH in modes:
        return BY_WAVELENGTH
    return AS_GIVEN if recipe.wavelengths and not recipe.wavelengths_optional else ALL


def _control(setting: Setting) -> Control:
    kind = setting.kind
    label = setting.label
    hint = setting.help
    if kind.choices is not None:
        return _choice(setting, [(text, value) for value, text in kind.choices.items()])
    if kind.number is None:
        box = text_box(label, f"for example {kind.form}", hint)
        return Control(
            box,
            lambda: setting.parse(box.value) if box.value.strip() else setting.default,
            lambda value: setattr(box, "value", setting.show(value)),
        )
    number = kind.number
    low, high = (int(min(max(end, -LARGEST), LARGEST)) for end in kind.limits)
    if number is bool:
        check = CheckBox(text=label, tooltip=tip(hint))
        return Control(check, lambda: check.value, lambda value: setattr(check, "value", value))
    optional = setting.default is None
    spin = (
        optional_box(label, hint, setting.unset * optional, high, decimals=4 * (number is float))
        if optional or number is float
        else number_box(label, hint, low, high)
    )
    return Control(
        spin,
        lambda: number(spin.value) or setting.default if optional else number(spin.value),
        lambda value: setattr(spin, "value", min(value or 0, high)),
    )


def _choice(setting: Setting, entries: list[tuple[str, Any]]) -> Control:
    entries = [(setting.unset, None)] * (setting.default is None) + entries
    box = Choice(setting.help, choices=entries, label=setting.label)

    def write(value: Any) -> None:
        odd = all(value != known for _, known in entries)
        if odd or len(box) > len(entries):
            box.offer(entries + [(AS_GIVEN, AS_GIVEN)] * odd)
        box.value = AS_GIVEN if odd else value

    return Control(box, lambda: box.value, write)


def _order(setting: Setting) -> Control:
    hint = "How many {} on each side of a pixel are its neighbours. 1 suits most scenes."
    boxes = order_boxes(setting.label, hint)

    def write(order: Any) -> None:
        for box, side in zip(
            boxes, order[-2:] if type(order) is tuple else [order] * 2, strict=True
        ):
            box.value = min(side, box.max)

    def read() -> Any:
        p, q = (box.value for box in boxes)
        return p if p == q else (p, q)

    return Control(boxes, read, write)
