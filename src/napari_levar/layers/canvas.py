"""How a cube is looked at: in colour or band by band, and with or without what lies on it."""

import weakref
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Layer
from psygnal import Signal
from qtpy.QtCore import QTimer

from levar.base.arrays import Array
from levar.colour import contrast, sample
from levar.scene import bands_first
from napari_levar.layers.overlays import Overlays, beside, needs_view
from napari_levar.layers.scenes import (
    ORIGIN,
    ROLE,
    full_data,
    is_source,
    origin_of,
    placement,
    stated_wavelengths,
    unwrapped,
)
from napari_levar.qt.window import corner_text, fit_sliders, fit_view, guard_gl_context

COLOUR, FALSE_COLOUR, SINGLE_BAND = "Colour", "False colour", "Single band"
BARE_KEY = "H"
VIEWS = ("view", "colour")  # the roles of layers that show the image itself
_SHOWS = "levar_shows"  # in a colour layer's metadata: which of the two it is


class Canvas:
    """One for each viewer. It needs no dock.

    A colour picture is a layer that covers its cube. Moving the band slider uncovers the cube, and
    the corner of the canvas names the band, unless someone else has put a text there.
    """

    changed = Signal()

    def __init__(self, viewer: Any) -> None:
        self._viewer = weakref.proxy(viewer)
        self._cubes: weakref.WeakKeyDictionary[Layer, tuple[int, np.ndarray | None]]
        self._cubes = weakref.WeakKeyDictionary()  # each with its band axis and wavelengths
        self._bands: weakref.WeakKeyDictionary[Layer, int | None] = weakref.WeakKeyDictionary()
        self._covering: weakref.WeakSet[Layer] = weakref.WeakSet()  # hidden for the bare image
        self._aside: weakref.WeakSet[Layer] = weakref.WeakSet()  # hidden for another image
        self._text, self._ranges = "", viewer.dims.range
        layers = viewer.layers.events
        layers.inserted.connect(self._dress, position="last")
        for event in (layers.inserted, layers.removed, layers.reordered):
            event.connect(self.refresh, position="last")
        layers.removed.connect(self._undress)
        viewer.dims.events.point.connect(self._follow_slider)
        viewer.dims.events.range.connect(self._follow_range, position="last")
        viewer.bind_key(BARE_KEY, _toggle_bare, overwrite=True)
        guard_gl_context(viewer)

    @staticmethod
    def of(viewer: Any) -> "Canvas":
        viewer = unwrapped(viewer)
        if viewer not in _CANVASES:
            _CANVASES[viewer] = Canvas(viewer)
        return _CANVASES[viewer]

    def tell(self, source: Layer, band_axis: int | None, wavelengths: np.ndarray | None) -> None:
        """Use the band axis and wavelengths that the user gave, without changing the layer."""
        if band_axis is None or source.rgb:
            self._cubes.pop(source, None)
        else:
            self._cubes[source] = band_axis, wavelengths
        self.refresh()

    def shown_as(self, source: Layer) -> str:
        colour = Overlays.of(source).layer(self._viewer, "colour")
        is_covered = colour is not None and colour.visible
        return colour.metadata.get(_SHOWS, COLOUR) if is_covered else SINGLE_BAND

    def show_colours(self, source: Layer, band_axis: int, levels: list[Array], kind: str) -> None:
        self.show_by_band(source, band_axis)
        look = {"name": f"{source.name} colour", "contrast_limits": (0, 255)}
        on_image = partial(placement, band_axis=band_axis)
        layer = Overlays.of(source).put(self._viewer, "colour", levels, on_image, **look)
        layer.metadata[_SHOWS], layer.visible = kind, True
        layer.events.visible.connect(self.refresh)
        self.refresh()

    def show_single_band(self, source: Layer) -> None:
        if (colour := Overlays.of(source).layer(self._viewer, "colour")) is not None:
            colour.visible = False

    def show_by_band(self, source: Layer, band_axis: int | None) -> None:
        """Put the image under its results, if its bands are on an axis that those have too.

        Such a cube gets a second layer on the same memory, and the user's own stays as it is.
        """
        viewer, overlays = self._viewer, Overlays.of(source)
        if band_axis is None or not needs_view(source, band_axis):
            overlays.remove(viewer, "view")
            return
        levels = source.data if source.multiscale else [source.data]
        is_new = overlays.layer(viewer, "view") is None
        view = overlays.put(
            viewer,
            "view",
            [bands_first(level, band_axis) for level in levels],
            partial(beside, band_axis=band_axis),
            name=f"{source.name} by band",
            contrast_limits=source.contrast_limits,
            colormap=source.colormap,
        )
        if is_new:
            view.events.visible.connect(self._fit_sliders)
            viewer.dims.order = tuple(range(viewer.dims.ndim))
            self.go_to_a_band(source, afresh=True)
            fit_view(viewer, [view])

    def go_to_a_band(self, source: Layer, *, afresh: bool = False) -> None:
        """Go to the middle band, `afresh` or if the slider is past the cube's bands."""
        if source in self._cubes and (afresh or self.band_on_screen(source) is None):
            layer, axis = self._by_band(source)
            own = axis + self._viewer.dims.ndim - layer.ndim
            if own in self._viewer.dims.not_displayed:
                self._ranges = None  # so that this is not taken for the user's move
                middle = layer.data_to_world(np.array(full_data(layer).shape) // 2)
                self._viewer.dims.set_point(own, middle[axis])
        self.refresh()

    def band_on_screen(self, source: Layer) -> int | None:
        """The band that a slider has picked, if one has."""
        if source not in self._cubes:
            return None
        (layer, axis), dims = self._by_band(source), self._viewer.dims
        if axis >= layer.ndim or axis + dims.ndim - layer.ndim not in dims.not_displayed:
            return None
        band = round(float(layer.world_to_data(dims.point)[axis]))
        return band if 0 <= band < full_data(layer).shape[axis] else None

    def show_bare(self, bare: bool) -> None:
        """Hide every result, truth and region, or bring back those that were hidden for it."""
        marks = [one for one in self._viewer.layers if one.metadata.get(ROLE, "view") not in VIEWS]
        covering = [one for one in marks if (one.visible if bare else one in self._covering)]
        self._covering = weakref.WeakSet(covering if bare else ())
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

    def refresh(self, event: object = None) -> None:
        viewer, text = self._viewer, ""
        self._ranges = viewer.dims.range
        for source in self._visible_cubes():
            band = self._bands[source] = self.band_on_screen(source)
            wavelengths = self._cubes[source][1]
            if band is not None and self.shown_as(source) == SINGLE_BAND:
                self._stretch(source, band)
                if wavelengths is not None and band < len(wavelengths):
                    text = f"Band {band}: {wavelengths[band]:.0f} nm"
        text = f"Bare image: {BARE_KEY} brings the results back" if self._covering else text
        overlay = corner_text(viewer)
        if text != self._text and overlay.text in ("", self._text):
            self._text = overlay.text = text
            overlay.visible = bool(text)
        self.changed.emit()

    def _dress(self, event: Any) -> None:
        origin = (layer := event.value).metadata.get(ORIGIN)
        if origin is not None and origin.band_axis == 0 and full_data(layer) is origin.shown:
            self.tell(layer, 0, stated_wavelengths(layer))
            self.go_to_a_band(layer)
            if origin.picture:
                self.show_colours(layer, 0, origin.picture, COLOUR)

    def _undress(self, event: Any) -> None:
        """A cube's views go with it, but later: napari may be in the middle of a removal."""
        if is_source(event.value) and Overlays.of(event.value).layers():
            QTimer.singleShot(0, partial(self._remove_views, event.value))

    def _remove_views(self, source: Layer) -> None:
        with suppress(ReferenceError):  # the viewer is gone too
            for role in VIEWS if source not in self._viewer.layers else ():
                Overlays.of(source).remove(self._viewer, role)

    def _follow_slider(self) -> None:
        dims = self._viewer.dims
        by_the_user = dims.range == self._ranges and dims.ndisplay == 2
        for source, before in list(self._bands.items()):
            if by_the_user and source.visible and self.band_on_screen(source) not in (None, before):
                self.show_single_band(source)
        self.refresh()

    def _follow_range(self) -> None:
        """napari lets the sliders reach every layer again whenever one changes."""
        if any(map(self._is_out_of_reach, self._viewer.layers)):
            self._fit_sliders()

    def _fit_sliders(self) -> None:
        layers = [layer for layer in self._viewer.layers if not self._is_out_of_reach(layer)]
        self._ranges = None  # so that this is not taken for the user's move
        fit_sliders(self._viewer, layers)
        self.refresh()

    def _is_out_of_reach(self, layer: Layer) -> bool:
        """Whether it is put aside, or a view stands in for it: no result fits its own axes."""
        if layer in self._aside and not layer.visible:
            return True
        view = Overlays.of(layer).layer(self._viewer, "view") if is_source(layer) else None
        return view is not None and (view.visible or view in self._aside)

    def _stretch(self, source: Layer, band: int) -> None:
        """Give a band its own contrast, but leave a layer of the user's as it is."""
        layer, origin = self._by_band(source)[0], origin_of(source)
        is_ours = layer is not source or ORIGIN in source.metadata
        is_as_read = origin is not None and origin.scene.band_count == full_data(layer).shape[0]
        if origin and is_as_read and is_ours and origin.stretched != band:
            origin.stretched, (low, high) = band, contrast(sample(origin.scene, [band]))
            layer.contrast_limits_range = (2 * low - high, 2 * high - low)
            layer.contrast_limits = (low, high)

    def _visible_cubes(self) -> list[Layer]:
        return [layer for layer in self._viewer.layers if layer.visible and layer in self._cubes]

    def _by_band(self, source: Layer) -> tuple[Layer, int]:
        """The layer in which the source's bands are seen, and its band axis."""
        view = Overlays.of(source).layer(self._viewer, "view")
        return (source, self._cubes[source][0]) if view is None else (view, 0)


def _toggle_bare(viewer: Any) -> None:
    """Show the bare image, or its results again."""
    canvas = Canvas.of(viewer)
    canvas.show_bare(not canvas._covering)


_CANVASES: weakref.WeakKeyDictionary[Any, Canvas] = weakref.WeakKeyDictionary()
