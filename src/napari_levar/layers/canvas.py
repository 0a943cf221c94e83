"""How a cube is looked at: in colour or band by band, and with or without what lies on it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Layer
from qtpy.QtCore import QObject, QTimer, Signal

from levar.base.arrays import Array
from levar.colour import contrast, sample
from levar.scene import bands_first
from napari_levar.layers.overlays import Overlays, beside, needs_view
from napari_levar.layers.scenes import ORIGIN, ROLE, Source, full_data, placement
from napari_levar.qt.window import corner_text, fit_sliders, fit_view

COLOUR = "Colour"
FALSE_COLOUR = "False colour"
SINGLE_BAND = "Single band"
BARE_KEY = "H"
VIEWS = ("view", "colour", "earlier")  # the roles of layers that show the image itself


@dataclass(eq=False)
class Display:
    """How one image is shown. `band_axis` is None unless a slider goes through its bands."""

    source: Source
    overlays: Overlays
    band_axis: int | None = None
    wavelengths: np.ndarray | None = None
    band: int | None = None  # on the screen
    stretched_band: int | None = None  # that the contrast was last set for
    colours: str = COLOUR  # what its colour layer holds
    colours_made_from: tuple[object, ...] = ()
    shelved: list[Array] | None = None  # the colour layer's levels, while that is out of the list

    @property
    def shown_as(self) -> str:
        colour = self.overlays.layers.get("colour")
        return self.colours if colour is not None and colour.visible else SINGLE_BAND

    def show_single_band(self) -> None:
        if (colour := self.overlays.layers.get("colour")) is not None:
            colour.visible = False

    def by_band(self) -> tuple[Any, int]:
        """The layer in which the bands are seen, and its band axis."""
        assert self.band_axis is not None
        view = self.overlays.layers.get("view")
        return (self.source.layer, self.band_axis) if view is None else (view, 0)


class Canvas(QObject):
    """What one viewer shows of its images.

    A colour picture is a layer that covers its cube. Moving the band slider uncovers the cube, and
    the corner of the canvas names the band, unless someone else has put a text there.
    """

    changed = Signal()

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self._viewer = viewer
        self._displays: list[Display] = []
        self._covering: set[Layer] = set()  # hidden for the bare image
        self._aside: set[Layer] = set()  # hidden for another image
        self._text = ""
        self._ranges = viewer.dims.range
        layers = viewer.layers.events
        layers.removed.connect(self._layer_removed)
        for event in (layers.inserted, layers.removed, layers.reordered):
            event.connect(self.refresh, position="last")
        viewer.dims.events.point.connect(self._follow_slider)
        viewer.dims.events.range.connect(self._follow_range, position="last")

    def add(self, display: Display) -> None:
        """Take in a new image. A cube that this plugin opened gets its colour picture."""
        self._displays.append(display)
        source = display.source
        if source.is_as_opened(0):
            self.set_bands(display, 0, source.wavelengths())
            self.go_to_a_band(display)
            if picture := source.layer.metadata[ORIGIN].picture:
                self.show_colours(display, 0, picture, COLOUR)

    def set_bands(
        self, display: Display, band_axis: int | None, wavelengths: np.ndarray | None
    ) -> None:
        """Use the band axis and wavelengths that the user gave, without changing the layer."""
        display.band_axis = None if display.source.layer.rgb else band_axis
        display.wavelengths = wavelengths
        self.refresh()

    def show_colours(
        self, display: Display, band_axis: int, levels: list[Array], colours: str
    ) -> None:
        self.show_by_band(display, band_axis)
        layer = display.overlays.put(
            "colour",
            levels,
            partial(placement, band_axis=band_axis),
            name=f"{display.source.layer.name} colour",
            contrast_limits=(0, 255),
        )
        display.colours = colours
        layer.visible = True
        layer.events.visible.connect(self.refresh)
        self.refresh()

    def shelve_colours(self, display: Display) -> None:
        """Keep the colour layer of a cube that is put aside out of the list, until it is back."""
        layer: Any = display.overlays.layers.get("colour")
        if layer in self._aside and display.source.layer in self._aside:
            display.shelved = list(layer.data) if layer.multiscale else [layer.data]
            display.overlays.remove("colour")
        elif display.shelved and display.source.layer not in self._aside:
            if display.band_axis is not None and display.source.layer in self._viewer.layers:
                self.show_colours(display, display.band_axis, display.shelved, display.colours)
            display.shelved = None

    def show_by_band(self, display: Display, band_axis: int | None) -> None:
        """Put the image under its results, if its bands are on an axis that those have too.

        Such a cube gets a second layer on the same memory, and the user's own stays as it is.
        """
        layer = display.source.layer
        if band_axis is None or not needs_view(layer, band_axis):
            display.overlays.remove("view")
            return
        levels = layer.data if layer.multiscale else [layer.data]
        is_new = "view" not in display.overlays.layers
        view = display.overlays.put(
            "view",
            [bands_first(level, band_axis) for level in levels],
            partial(beside, band_axis=band_axis),
            name=f"{layer.name} by band",
            contrast_limits=layer.contrast_limits,
            colormap=layer.colormap,
        )
        if is_new:
            view.events.visible.connect(self._fit_sliders)
            self._viewer.dims.order = tuple(range(self._viewer.dims.ndim))
            self.go_to_a_band(display, afresh=True)
            fit_view(self._viewer, [view])

    def go_to_a_band(self, display: Display, *, afresh: bool = False) -> None:
        """Go to the middle band, `afresh` or if the slider is past the cube's bands."""
        if display.band_axis is not None and (afresh or self.band_on_screen(display) is None):
            layer, axis = display.by_band()
            slider = axis + self._viewer.dims.ndim - layer.ndim
            if slider in self._viewer.dims.not_displayed:
                self._ranges = None  # so that this is not taken for the user's move
                middle = layer.data_to_world(np.array(full_data(layer).shape) // 2)
                self._viewer.dims.set_point(slider, middle[axis])
        self.refresh()

    def band_on_screen(self, display: Display) -> int | None:
        """The band that a slider has picked, if one has."""
        if display.band_axis is None:
            return None
        layer, axis = display.by_band()
        dims = self._viewer.dims
        if axis >= layer.ndim or axis + dims.ndim - layer.ndim not in dims.not_displayed:
            return None
        band = round(float(layer.world_to_data(dims.point)[axis]))
        return band if 0 <= band < full_data(layer).shape[axis] else None

    def toggle_bare(self) -> None:
        self.show_bare(not self._covering)

    def show_bare(self, bare: bool) -> None:
        """Hide every result, truth and region, or bring back those that were hidden for it."""
        marks = [one for one in self._viewer.layers if one.metadata.get(ROLE, "view") not in VIEWS]
        covering = [one for one in marks if (one.visible if bare else one in self._covering)]
        self._covering = set(covering if bare else ())
        for layer in covering:
            layer.visible = not bare
        self.refresh()

    def swap(self, *, hide: Sequence[Layer], show: Sequence[Layer] = ()) -> bool:
        """Put layers aside, and `show` those again that were put aside. Tell if any changed."""
        hide = [layer for layer in hide if layer.visible]
        show = [layer for layer in show if layer in self._aside]
        for layer in hide + show:
            layer.events.visible.disconnect(self._fit_sliders)
            layer.visible = layer in show
            layer.events.visible.connect(self._fit_sliders)
        self._aside.update(hide)
        self._aside.difference_update(show)
        if hide or show:
            self._fit_sliders()
        return bool(hide or show)

    def hide_with(self, layer: Layer, other: Layer) -> None:
        """If `other` is hidden for now, hide a new layer too, and bring both back together."""
        for hidden in (self._aside, self._covering):
            if other in hidden and not other.visible:
                hidden.add(layer)
                layer.visible = False

    def refresh(self, event: object = None) -> None:
        self._ranges = self._viewer.dims.range
        text = ""
        for display in self._visible_cubes():
            band = display.band = self.band_on_screen(display)
            if band is not None and display.shown_as == SINGLE_BAND:
                _stretch(display, band)
                if display.wavelengths is not None and band < len(display.wavelengths):
                    text = f"Band {band}: {display.wavelengths[band]:.0f} nm"
        if self._covering:
            text = f"Bare image: {BARE_KEY} brings the results back"
        overlay = corner_text(self._viewer)
        if text != self._text and overlay.text in ("", self._text):
            self._text = overlay.text = text
            overlay.visible = bool(text)
        self.changed.emit()

    def _layer_removed(self, event: Any) -> None:
        self._aside.discard(event.value)
        self._covering.discard(event.value)
        for display in [one for one in self._displays if one.source.layer is event.value]:
            self._displays.remove(display)
            for role in display.overlays.layers.keys() & VIEWS:
                # A cube's views go with it, but later: napari is in the middle of a removal.
                QTimer.singleShot(0, partial(self._remove, display.overlays.layers.pop(role)))

    def _remove(self, layer: Layer) -> None:
        with suppress(ReferenceError):  # the viewer is gone too
            if layer in self._viewer.layers:
                self._viewer.layers.remove(layer)

    def _follow_slider(self) -> None:
        dims = self._viewer.dims
        if dims.range == self._ranges and dims.ndisplay == 2:  # so the user has moved it
            moved = [one for one in self._visible_cubes() if self._shows_another_band(one)]
            for display in moved:
                display.show_single_band()
        self.refresh()

    def _shows_another_band(self, display: Display) -> bool:
        return self.band_on_screen(display) not in (None, display.band)

    def _follow_range(self) -> None:
        """napari lets the sliders reach every layer again whenever one changes."""
        if self._out_of_reach():
            self._fit_sliders()

    def _fit_sliders(self) -> None:
        out_of_reach = self._out_of_reach()
        self._ranges = None  # so that this is not taken for the user's move
        fit_sliders(self._viewer, [one for one in self._viewer.layers if one not in out_of_reach])
        self.refresh()

    def _out_of_reach(self) -> set[Layer]:
        """The layers that are put aside, and the cubes for which a view stands in."""
        layers = {layer for layer in self._aside if not layer.visible}
        for display in self._displays:
            view = display.overlays.layers.get("view")
            if view is not None and (view.visible or view in self._aside):
                layers.add(display.source.layer)
        return layers

    def _visible_cubes(self) -> list[Display]:
        """From the lowest layer to the highest."""
        cubes = {one.source.layer: one for one in self._displays if one.band_axis is not None}
        return [cubes[layer] for layer in self._viewer.layers if layer.visible and layer in cubes]


def _stretch(display: Display, band: int) -> None:
    """Give a band its own contrast, but leave a layer of the user's as it is."""
    layer, _ = display.by_band()
    origin = display.source.origin
    is_ours = layer is not display.source.layer or ORIGIN in layer.metadata
    if origin is None or not is_ours or display.stretched_band == band:
        return
    if origin.scene.band_count == full_data(layer).shape[0]:
        display.stretched_band = band
        low, high = contrast(sample(origin.scene, [band]))
        layer.contrast_limits_range = (2 * low - high, 2 * high - low)
        layer.contrast_limits = (low, high)
