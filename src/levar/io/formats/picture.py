"""PNG, JPEG, BMP and HEIC, as a picture viewer shows them."""

from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from levar.georeference import Georeference
from levar.io.read.choices import Choices, FileContentError, refuse_variable
from levar.io.read.registry import has_map_sidecar
from levar.scene import Scene

_DRIVERS = {"PNG": "PNG", "JPEG": "JPEG", "MPO": "JPEG", "BMP": "BMP"}  # Pillow's name: GDAL's


def read(path: Path, choices: Choices) -> Scene:
    """Grey or (3, row, col). Alpha is not a band: wholly transparent pixels are not valid."""
    refuse_variable(path, choices)
    notes = choices.axis_note()
    with open_picture(path) as picture:
        driver = _DRIVERS.get(str(picture.format))
        if getattr(picture, "n_frames", 1) > 1 and driver == "PNG":
            notes.append("Only the first frame of the animation is read.")
        if _is_deep_colour(picture):
            pixels, turned = _read_deep_colour(path), False
        else:
            turned = turn_upright(picture)
            pixels = np.asarray(_plain(picture))
    if turned:
        notes.append("The picture was turned upright, as its EXIF orientation asks.")
    valid = None
    if pixels.ndim == 3 and pixels.shape[2] in (2, 4):
        alpha = pixels[..., -1]
        valid = alpha if alpha.any() and not alpha.all() else None  # all zero: an unused channel
        pixels = pixels[..., 0] if pixels.shape[2] == 2 else pixels[..., :3]
    place = _georeference(path, driver) if driver else None
    if place and turned:
        place = None
        notes.append("Its world file does not fit the turned picture, and is not used.")
    return Scene(pixels, valid=valid, channel_axis=-1, georeference=place, notes=tuple(notes))


def open_picture(path: Path) -> Image.Image:
    formats = ["PNG", "JPEG", "BMP"]
    with path.open("rb") as file:
        if file.read(8).endswith(b"ftyp"):  # a phone's photograph, even if it is called .jpg
            import pi_heif

            pi_heif.register_heif_opener()
            formats = ["HEIF"]
    try:
        return Image.open(path, formats=formats)
    except Image.DecompressionBombError as error:
        raise FileContentError(
            f"{path.name} claims more than {2 * (Image.MAX_IMAGE_PIXELS or 0):,} pixels, which is "
            "the limit for a picture. Save it as TIFF."
        ) from error


def turn_upright(picture: Image.Image) -> bool:
    """Apply the EXIF orientation in place, and say whether there was one."""
    picture.load()
    turned = picture.getexif().get(ExifTags.Base.Orientation) in range(2, 9)
    if turned:
        ImageOps.exif_transpose(picture, in_place=True)
    return turned


def _plain(picture: Image.Image) -> Image.Image:
    """`picture` as grey or RGB, with alpha if it has any."""
    if picture.mode.startswith(("I", "F")):
        return picture
    grey = picture.mode in ("1", "L", "LA")
    if picture.mode == "P":
        palette = np.reshape(picture.getpalette() or [], (-1, 3))
        grey = bool((palette == palette[:, :1]).all())
    mode = ("L" if grey else "RGB") + "A" * picture.has_transparency_data
    return picture if picture.mode == mode else picture.convert(mode)


def _is_deep_colour(picture: Image.Image) -> bool:
    """Pillow keeps only 8 bits of a 16-bit PNG with several channels."""
    layouts = {tile[3] for tile in getattr(picture, "tile", ()) if picture.format == "PNG"}
    return bool(layouts & {"RGB;16B", "RGBA;16B", "LA;16B"})


def _read_deep_colour(path: Path) -> np.ndarray:
    from levar.io.formats import gdal

    with gdal.open_raster(path, "PNG") as dataset:
        return np.moveaxis(dataset.read(), 0, -1)


def _georeference(path: Path, driver: str) -> Georeference | None:
    """The place on a map, from a world file beside the picture."""
    if not has_map_sidecar(path):
        return None
    from levar.io.formats import gdal

    with gdal.open_raster(path, driver) as dataset:
        return gdal.georeference(dataset)
