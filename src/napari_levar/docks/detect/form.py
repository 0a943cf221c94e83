"""The controls that stand for a recipe's settings."""

from typing import Any

from magicgui.widgets import CheckBox, FloatSpinBox, SpinBox, Widget
from qtpy.QtCore import Qt

from levar.recipe.settings import DETECTORS, Recipe
from napari_levar.docks import typed
from napari_levar.qt.controls import (
    Choice,
    number_box,
    optional_box,
    order_boxes,
    row,
    sampling_boxes,
    set_shown,
    text_box,
    tip,
)

ALL, BY_NUMBER, BY_WAVELENGTH = "All", "By number", "By wavelength"
CUSTOM_SUPPORT = "custom"
# Settings that one control holds as they are.
PLAIN = ["detector", "method", "seed", "components", "margin", "denoise", "scaling"]
PLAIN += ["robust_flatten", "fill_guard", "hot_pixel_guard"]
OPTIONAL = {"sample_size": int, "target_size": int, "flatten": float}  # 0 stands for None
DETECTOR_OPTIONS = frozenset().union(*(detector.options for detector in DETECTORS.values()))


class Form:
    """Shows a recipe, and gives it back with the user's changes.

    Only what the user changed is taken from the controls, so a setting that they cannot show,
    such as custom offsets, survives. A control has the name of its setting.
    """

    def __init__(self) -> None:
        self._make_band_controls()
        self._make_detector_controls()
        self._make_cleaning_controls()
        for control in self.controls():
            control.changed.connect(self._show_what_applies)
        self.show(Recipe())

    def controls(self) -> list[Widget]:
        return [control for control in vars(self).values() if isinstance(control, Widget)]

    def show(self, recipe: Recipe) -> None:
        for name in PLAIN:
            _set(getattr(self, name), getattr(recipe, name))
        for name in OPTIONAL:
            _set(getattr(self, name), getattr(recipe, name) or 0)
        order = recipe.order if isinstance(recipe.order, tuple) else (recipe.order,) * 2
        for boxes, values in ((self.order, order[-2:]), (self.window, recipe.window)):
            for box, value in zip(boxes, values, strict=True):
                _set(box, value)
        custom = not isinstance(recipe.support, str)
        supports = [("All around", "full"), ("Above and left", "causal")]
        self.support.offer(supports + [("As in the recipe", CUSTOM_SUPPORT)] * custom)
        self.support.value = CUSTOM_SUPPORT if custom else recipe.support
        self.foreground.value = recipe.region == "foreground"
        mode = BY_NUMBER if recipe.bands else BY_WAVELENGTH if recipe.wavelengths else ALL
        self.band_mode.value = mode
        self.band_numbers.value = typed.write_bands(recipe.bands or ())
        self.wavelengths.value = typed.write_wavelengths(recipe.wavelengths)
        self.wavelength_range.value = typed.write_wavelengths(recipe.wavelength_range)
        self._given, self._as_shown = recipe, self._settings()
        self._show_what_applies()

    def recipe(self) -> Recipe:
        """Raises ValueError for what cannot be read, such as bands typed wrongly."""
        settings = self._settings()
        changes = {name: now for name, now in settings.items() if now != self._as_shown[name]}
        if "detector" in changes:  # three orders suit only the detector that they came with
            changes["order"] = settings["order"]
        if "wavelengths" in changes:
            changes["wavelengths_optional"] = False
        for name in DETECTOR_OPTIONS - self._options_in_force():
            changes.pop(name, None)
        return rescaled(self._given, self._given.replace(**changes))

    def _settings(self) -> dict[str, Any]:
        mode, (p, q) = self.band_mode.value, (box.value for box in self.order)
        settings = {name: getattr(self, name).value for name in PLAIN}
        settings |= {
            name: kind(getattr(self, name).value) or None for name, kind in OPTIONAL.items()
        }
        settings |= {"bands": None, "wavelengths": None}
        if mode == BY_NUMBER:
            settings["bands"] = typed.read_bands(self.band_numbers.value)
        elif mode == BY_WAVELENGTH:
            settings["wavelengths"] = typed.read_wavelengths(self.wavelengths.value)
        return settings | {
            "wavelength_range": typed.read_range(self.wavelength_range.value),
            "order": p if p == q else (p, q),
            "support": self.support.value,
            "window": tuple(box.value for box in self.window),
            "region": "foreground" if self.foreground.value else "all",
        }

    def _options_in_force(self) -> frozenset[str]:
        options = DETECTORS[self.detector.value].options
        return options if self.method.value == "approx" else options - {"sample_size", "seed"}

    def _show_what_applies(self) -> None:
        options = self._options_in_force()
        for name in DETECTOR_OPTIONS & vars(self).keys():  # a new option may have no control yet
            set_shown(getattr(self, name), name in options)
        set_shown(self.robust_flatten, self.flatten.value > 0)
        set_shown(self.band_numbers, self.band_mode.value == BY_NUMBER)
        set_shown(self.wavelengths, self.band_mode.value == BY_WAVELENGTH)
        self.detector.tooltip = tip(DETECTORS[self.detector.value].summary)

    def _make_band_controls(self) -> None:
        self.band_mode = Choice(
            choices=[ALL, BY_NUMBER, BY_WAVELENGTH],
            label="Bands",
            tooltip=tip(
                "Which bands to use. AR leverage works on their average. "
                "Bad and empty bands are skipped."
            ),
        )
        self.band_numbers = text_box(
            "Numbers", "12, or 10-20", "One band, a range or a list. The first band is 0."
        )
        self.wavelengths = text_box(
            "Wavelength",
            "900, or 880-950",
            "In nm. One number picks the nearest band, a range all within it.",
        )
        self.wavelength_range = text_box(
            "Range (nm)",
            "optional: 400-700",
            "This image does not state its wavelengths. Type those of its first and last band "
            "to choose bands by wavelength, and to see it while you scroll.",
        )

    def _make_detector_controls(self) -> None:
        self.detector = Choice(
            choices=[(detector.label, name) for name, detector in DETECTORS.items()],
            label="Detector",
            tooltip=tip("How a pixel is judged to be unusual."),
        )
        for at, detector in enumerate(DETECTORS.values()):
            self.detector.native.setItemData(at, tip(detector.summary), Qt.ItemDataRole.ToolTipRole)
        self.order = order_boxes(
            "Order (p, q)",
            "How many {} on each side of a pixel are its neighbours. 1 suits most scenes.",
        )
        self.method = Choice(
            choices=[("LEV-exact", "exact"), ("LEV-appr (sampled)", "approx")],
            label="Method",
            tooltip=tip("LEV-exact uses every pixel. LEV-appr estimates it from random samples."),
        )
        self.sample_size, self.seed = sampling_boxes("How many pixels are drawn at each step.")
        self.components = number_box(
            "Components", "How many of the main spectral components are used.", 1, 999
        )
        self.window = row(
            number_box(
                "", "The inner window's side: odd, and wider than a target.", 1, 999, step=2
            ),
            number_box("", "The outer window's side: odd. It is the background.", 3, 999, step=2),
            label="Windows",
            tooltip=tip("A pixel is compared with the ring between these two windows."),
        )
        self.target_size = optional_box(
            "Target size", "About how many pixels wide the largest target is.", "Default", 999
        )
        self.support = Choice(
            label="Neighbours",
            tooltip=tip("Which neighbours describe a pixel. All around suits detection."),
        )
        self.hot_pixel_guard = CheckBox(
            text="Guard against hot pixels",
            tooltip=tip("Keep a few extreme pixels from hiding the rest. They are still scored."),
        )

    def _make_cleaning_controls(self) -> None:
        self.foreground = CheckBox(
            text="Foreground only",
            tooltip=tip("Find the subject, such as a face, and leave its background out."),
        )
        self.margin = number_box(
            "Margin", "Shrink the region by this many pixels, to keep its rim out.", 0, 9999
        )
        self.flatten = optional_box(
            "Flatten",
            "Subtract shading that is smoother than this many pixels. It reveals faint, soft "
            "spots; 6 suits skin.",
            "Off",
            9999,
            decimals=1,
        )
        self.robust_flatten = CheckBox(
            text="Keep spots out of the shading",
            tooltip=tip(
                "Flatten and fit without the spots, so that strong ones hide no weak ones."
            ),
        )
        methods = [("Gaussian", "gaussian"), ("Median", "median"), ("Non-local means", "nl-means")]
        self.denoise = Choice(
            choices=[("Off", None), *methods],
            label="Denoise",
            tooltip=tip("Smooth the score before it is thresholded. This dims one-pixel targets."),
        )
        self.scaling = Choice(
            choices=[("Mean is 1", "mean"), ("From 0 to 1", "unit")],
            label="Score scale",
            tooltip=tip("With a mean of 1, a threshold means the same from image to image."),
        )
        self.fill_guard = CheckBox(
            text="Ignore a constant frame",
            tooltip=tip("Take a constant area that touches the border for missing data."),
        )


def rescaled(before: Recipe, after: Recipe) -> Recipe:
    """`after`, less a threshold value that was chosen for a score of another scale."""
    same_scale = (before.detector, before.scaling) == (after.detector, after.scaling)
    is_value = isinstance(after.threshold, float)
    return after.replace(threshold=None) if is_value and not same_scale else after


def _set(control: Widget, value: Any) -> None:
    if isinstance(control, SpinBox | FloatSpinBox):
        value = min(max(value, control.min), control.max)
    control.value = value
