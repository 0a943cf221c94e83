"""The controls that stand for a recipe's settings, made from their declarations."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from magicgui.widgets import CheckBox, Widget
from psygnal import Signal
from qtpy.QtCore import Qt

from levar.recipe.lesson import Lesson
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
from napari_levar.session.carry import carry_over

CUBE, PHOTOGRAPH, ONE_BAND = "cube", "photograph", "one band"  # the kinds of image
ALL, BY_NUMBER, BY_WAVELENGTH, AS_GIVEN = "All", "By number", "By wavelength", "As in the recipe"
COLOURS = {"Red": (0,), "Green": (1,), "Blue": (2,)}
MODES = {CUBE: [ALL, BY_NUMBER, BY_WAVELENGTH], PHOTOGRAPH: [ALL, *COLOURS], ONE_BAND: [ALL]}
BANDS = {BY_NUMBER: "bands", BY_WAVELENGTH: "wavelengths"}
# The Band axis control sets the first two, and only a preset or a recipe the third.
WITHOUT_CONTROL = ("channel_axis", "stack", "wavelengths_optional")
LARGEST = 2**31 - 1  # that a box for a number takes


class Control(NamedTuple):
    widget: Widget
    read: Callable[[], Any]
    write: Callable[[Any], None]


class OfTheImage(NamedTuple):
    """The settings that hold for one image, and would be wrong for the next."""

    wavelength_range: str = ""  # as typed
    pixel_size: float = 0
    taught: Lesson | None = None


class Form:
    """Shows a recipe, and gives it back with the user's changes.

    Only what the user changed is taken from the controls, so a setting that they cannot show,
    such as custom offsets, survives. Each widget is an attribute with the name of its setting.
    """

    changed = Signal()

    def __init__(self) -> None:
        self._kind, self._states_wavelengths, self._states_scale = CUBE, True, False
        self.band_mode = Choice(
            label="Bands",
            tooltip=tip(
                "Which bands to use. The paper's AR leverage works on their average. "
                "Bad and empty bands are skipped."
            ),
        )
        self.controls = {
            name: _order(setting) if name == "order" else _control(setting)
            for name, setting in SETTINGS.items()
            if setting.group in (DATA, DETECTOR, CLEANING) and name not in WITHOUT_CONTROL
        }
        for at, detector in enumerate(DETECTORS.values()):
            self.detector.native.setItemData(at, tip(detector.summary), Qt.ItemDataRole.ToolTipRole)
        self._showing = False
        self.show(Recipe())
        for widget in (self.band_mode, *(control.widget for control in self.controls.values())):
            widget.changed.connect(self._follow)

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

    def show(self, recipe: Recipe) -> None:
        self._showing = True
        for name, control in self.controls.items():
            control.write(getattr(recipe, name))
        modes, mode = MODES[self._kind], self._mode_of(recipe)
        self.band_mode.offer([(one, one) for one in dict.fromkeys([*modes, mode])])
        self.band_mode.value = mode
        self._given, self._as_shown, self._showing = recipe, self._settings(), False
        self._follow()

    @property
    def of_the_image(self) -> OfTheImage:
        return OfTheImage(self.wavelength_range.value, self.pixel_size.value, self._given.taught)

    @of_the_image.setter
    def of_the_image(self, own: OfTheImage) -> None:
        self._given = self._given.replace(taught=own.taught)
        self.wavelength_range.value, self.pixel_size.value = own.wavelength_range, own.pixel_size
        self._follow()

    def suit(self, kind: str, *, states_wavelengths: bool, states_scale: bool) -> None:
        """Offer what applies to this image. Bands that were chosen for another kind are dropped."""
        before = self._kind
        self._states_wavelengths, self._states_scale = states_wavelengths, states_scale
        if kind != before:
            recipe = self._given
            with suppress(ValueError):
                recipe = self.recipe()
            self._kind = kind
            if self._mode_of(recipe) == AS_GIVEN or recipe.bands in COLOURS.values():
                recipe = recipe.replace(bands=None, wavelengths=None)
            self.show(recipe)
        self._follow()

    def recipe(self) -> Recipe:
        """Raises ValueError for what cannot be read, such as bands typed wrongly."""
        given, settings = self._given, self._settings()
        changes = {name: now for name, now in settings.items() if now != self._as_shown[name]}
        if "wavelengths" in changes:
            changes["wavelengths_optional"] = False
        if "detector" in changes:  # three orders suit only the detector that they came with
            changes["order"] = settings["order"]
        recipe = given.replace(**changes)
        defaults = {  # for what the user's changes have put out of sight
            name: setting.default
            for name, setting in SETTINGS.items()
            if not setting.applies(recipe) and (name in changes or setting.applies(given))
        }
        return carry_over(given, given, recipe.replace(**defaults))

    def _mode_of(self, recipe: Recipe) -> str:
        if self._kind == CUBE:
            return BY_NUMBER if recipe.bands else BY_WAVELENGTH if recipe.wavelengths else ALL
        if not recipe.bands and (not recipe.wavelengths or recipe.wavelengths_optional):
            return ALL
        named = (name for name in MODES[self._kind] if COLOURS.get(name, ()) == recipe.bands)
        return next(named, AS_GIVEN)

    def _settings(self) -> dict[str, Any]:
        mode = self.band_mode.value
        settings: dict[str, Any] = {"bands": COLOURS.get(mode), "wavelengths": None}
        if mode == AS_GIVEN:
            settings = dict.fromkeys(settings, AS_GIVEN)
        for name, control in self.controls.items():
            if name not in settings or name == BANDS.get(mode):
                settings[name] = control.read()
        return settings

    def _follow(self) -> None:
        if self._showing:
            return
        so_far = Recipe()  # of all that can be read: a box may be half typed
        for name, control in self.controls.items():
            with suppress(ValueError, TypeError):
                so_far = so_far.replace(**{name: control.read()})
        shown = {name: SETTINGS[name].applies(so_far) for name in self.controls}
        shown |= {name: mode == self.band_mode.value for mode, name in BANDS.items()}
        lacks = self._kind == CUBE and not self._states_wavelengths
        shown["wavelength_range"] = lacks or bool(self.wavelength_range.value)
        for name, control in self.controls.items():
            set_shown(control.widget, shown[name])
        set_shown(self.band_mode, len(self.band_mode) > 1)
        self.widths.label = f"Widths ({'mm' if self._states_scale or so_far.pixel_size else 'px'})"
        self.detector.tooltip = tip(DETECTORS[self.detector.value].summary)
        self.changed.emit()


def _control(setting: Setting) -> Control:
    kind, label, hint = setting.kind, setting.label, setting.help
    if kind.choices is not None:
        return _choice(setting, [(text, value) for value, text in kind.choices.items()])
    if kind.number is None:
        box = text_box(label, f"for example {kind.form}", hint)
        return Control(
            box,
            lambda: setting.parse(box.value) if box.value.strip() else setting.default,
            lambda value: setattr(box, "value", setting.show(value)),
        )
    number, (low, high) = (
        kind.number,
        (int(min(max(end, -LARGEST), LARGEST)) for end in kind.limits),
    )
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
    box = Choice(choices=entries, label=setting.label, tooltip=tip(setting.help))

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
