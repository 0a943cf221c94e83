"""The earlier date of a comparison, as a picture that lies on the later one."""

from dataclasses import replace
from functools import partial

from levar import Analysis
from levar.base.arrays import Array
from levar.colour import Picture, is_ready_for_screen
from napari_levar.layers.display import picture_levels
from napari_levar.layers.scenes import placement
from napari_levar.session.image import ImageState


def has_earlier(run: Analysis | None) -> bool:
    return run is not None and run.detection.since is not None and not run.detection.mismatch


def earlier_picture(run: Analysis) -> Picture:
    """In the colours of the later image. The first call is slow, so make it in a worker."""
    earlier = run.detection.earlier
    assert earlier is not None and run.scene is not None
    if earlier.band_count != run.scene.band_count:
        return Picture.of(earlier)
    later = Picture.of(run.scene)
    if is_ready_for_screen(run.scene):
        return replace(later, scene=earlier)
    return Picture.of(earlier.replace(display_bands=later.bands))  # its values may have other gains


def shows_earlier(image: ImageState) -> bool:
    layer = image.overlays.layers.get("earlier")
    return layer is not None and layer.visible


def flip(image: ImageState) -> None:
    """Show the other date on the canvas. The first time, a worker makes its layer."""
    run = image.result.run
    if (layer := image.overlays.layers.get("earlier")) is not None:
        layer.visible = not layer.visible
        _tell(image)
    elif run is not None and has_earlier(run) and image.layer is not None:
        image.result.aside.start(
            lambda: picture_levels(earlier_picture(run)), partial(_add, image), image.result.say
        )


def _add(image: ImageState, levels: list[Array]) -> None:
    if image.layer is not None:
        placer = partial(placement, band_axis=image.band_axis)
        name = f"{image.layer.name} earlier"
        image.overlays.put("earlier", levels, placer, name=name, contrast_limits=(0, 255))
        _tell(image)


def _tell(image: ImageState) -> None:
    image.result.say(f"The canvas shows the {'earlier' if shows_earlier(image) else 'later'} date.")
