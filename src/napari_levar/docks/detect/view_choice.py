"""The control that says how the chosen cube is shown."""

from functools import partial
from typing import Any
from weakref import WeakSet

from napari.layers import Layer

from levar.bands import wavelengths_of
from levar.recipe.settings import Recipe
from napari_levar.docks.layer_choices import Inputs
from napari_levar.layers.canvas import BARE_KEY, COLOUR, FALSE_COLOUR, SINGLE_BAND, Canvas
from napari_levar.layers.display import picture_levels
from napari_levar.layers.scenes import ORIGIN, full_data, origin_of, scene_of
from napari_levar.qt.activity import Activity
from napari_levar.qt.controls import Choice, set_quietly, set_shown, tip
from napari_levar.qt.worker import Runner

_COLOURED: WeakSet[Layer] = WeakSet()  # files that napari read, once they were shown in colour


class ViewChoice(Choice):
    def __init__(self, viewer: Any, inputs: Inputs, activity: Activity) -> None:
        hint = (
            "How the cube is shown, which changes no result. The slider under the image goes "
            f"through single bands. The {BARE_KEY} key hides all that lies on the image."
        )
        super().__init__(
            choices=[COLOUR, FALSE_COLOUR, SINGLE_BAND], label="Show", tooltip=tip(hint)
        )
        self._inputs, self._activity, self._canvas = inputs, activity, Canvas.of(viewer)
        self._shown_for: tuple[Any, ...] = (0, None)  # the image's id, then what its colours need
        self.runner = Runner(activity.parent)
        self.changed.connect(self._show)
        self._canvas.changed.connect(self._follow_canvas)

    def follow_image(self, ends: tuple[float, float] | None) -> None:
        """`ends` are the wavelengths that the user typed for its first and last band."""
        source, band_axis = self._inputs.image.value, self._inputs.band_axis.value
        data = None if source is None else full_data(source)
        before, self._shown_for = self._shown_for, (id(source), ends, band_axis, id(data))
        if before[0] != id(source):
            self.runner.cancel()
        is_cube = source is not None and band_axis is not None and not source.rgb
        is_file = source is not None and ORIGIN not in source.metadata and origin_of(source)
        has_colours = is_cube and source.ndim == 3
        # napari takes a fourth band for transparency.
        has_colours |= bool(is_file and source.rgb and is_file.scene.band_count > 3)
        set_shown(self, has_colours)
        if source is None:
            return
        with self._activity.reporting():
            wavelengths = self._scene().wavelengths if is_cube else None
            self._canvas.tell(source, band_axis, wavelengths)
        if not has_colours:
            self._canvas.show_single_band(source)
        elif is_file and source not in _COLOURED:
            _COLOURED.add(source)
            self._show(COLOUR)
        elif before[0] == id(source) and before != self._shown_for:
            self._show(self.value)

    def _scene(self) -> Any:
        scene = scene_of(*self._inputs.chosen())
        recipe = Recipe(wavelength_range=self._shown_for[1])
        return scene.replace(wavelengths=wavelengths_of(scene, recipe))

    def _show(self, kind: str) -> None:
        self.runner.cancel()
        with self._activity.reporting():
            source, band_axis = self._inputs.chosen()
            if kind == SINGLE_BAND or band_axis is None:
                self._canvas.show_single_band(source)
                self._canvas.show_by_band(source, band_axis)
            else:
                job = partial(picture_levels, self._scene(), false=kind == FALSE_COLOUR)
                done = partial(self._canvas.show_colours, source, band_axis, kind=kind)
                self.runner.start(job, done, self._activity.status.complain)

    def _follow_canvas(self) -> None:
        if (source := self._inputs.image.value) is not None and not self.runner.busy:
            set_quietly(self, self._canvas.shown_as(source))
