"""The control that says how the current cube is shown."""

from functools import partial

from qtpy.QtCore import QObject

from levar import Scene
from levar.bands import wavelengths_of
from levar.colour import Picture
from napari_levar.layers.canvas import BARE_KEY, COLOUR, FALSE_COLOUR, SINGLE_BAND
from napari_levar.layers.display import picture_levels
from napari_levar.layers.scenes import ORIGIN, full_data
from napari_levar.qt.controls import Choice, set_quietly, set_shown
from napari_levar.qt.worker import Runner
from napari_levar.session.image import ImageState
from napari_levar.session.session import Session


class ViewChoice(QObject):
    """`choice` is the control."""

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._session = session
        hint = (
            "How the cube is shown, which changes no result. The slider under the image goes "
            f"through single bands. The {BARE_KEY} key hides all that lies on the image."
        )
        self.choice = Choice(hint, choices=[COLOUR, FALSE_COLOUR, SINGLE_BAND], label="Show")
        self.runner = Runner(self)
        self.choice.changed.connect(self._show)
        session.switched.connect(self.runner.cancel)
        session.settings_changed.connect(self.refresh)
        session.canvas.changed.connect(self._follow_canvas)

    def refresh(self) -> None:
        image = self._session.current
        layer = image.layer
        display = image.display
        if layer is None or display is None:
            set_shown(self.choice, False)
            return
        is_cube = image.band_axis is not None and not layer.rgb
        file = None if ORIGIN in layer.metadata else display.source.origin  # that napari read
        has_fourth_band = bool(file and layer.rgb and file.scene.band_count > 3)  # shown as alpha
        has_colours = (is_cube and layer.ndim == 3) or has_fourth_band
        set_shown(self.choice, has_colours)
        with image.activity.reporting():
            wavelengths = _scene(image).wavelengths if is_cube else None
            self._session.canvas.set_bands(display, image.band_axis, wavelengths)
        before = display.colours_made_from
        now = (image.settings.wavelength_range, image.band_axis, id(full_data(layer)))
        display.colours_made_from = now
        if not has_colours:
            display.show_single_band()
        elif file and not before:
            self._show(COLOUR)
        elif before and before != now:
            self._show(self.choice.value)

    def _show(self, colours: str) -> None:
        self.runner.cancel()
        image = self._session.current
        canvas = self._session.canvas
        assert image.display is not None
        with image.activity.reporting():
            if colours == SINGLE_BAND or image.band_axis is None:
                image.display.show_single_band()
                canvas.show_by_band(image.display, image.band_axis)
            else:
                job = partial(_levels, _scene(image), colours)
                self.runner.start(job, partial(self._put, colours), image.activity.complain)

    def _put(self, colours: str, levels: list) -> None:
        image = self._session.current
        if image.layer is not None and image.display and image.band_axis is not None:
            self._session.canvas.show_colours(image.display, image.band_axis, levels, colours)

    def _follow_canvas(self) -> None:
        display = self._session.current.display
        if display is not None and not self.runner.busy:
            set_quietly(self.choice, display.shown_as)


def _levels(scene: Scene, colours: str) -> list:
    return picture_levels(Picture.of(scene, false=colours == FALSE_COLOUR))


def _scene(image: ImageState) -> Scene:
    """The image's scene, with the wavelengths that the user has typed."""
    scene = image.scene()
    return scene.replace(wavelengths=wavelengths_of(scene, image.settings))
