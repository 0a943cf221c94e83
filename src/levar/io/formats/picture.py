"""Ordinary pictures, as a picture viewer shows them: upright, and in sRGB."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from levar.georeference import Georeference
from levar.io.formats import camera, profiles
from levar.io.read.choices import Choices, FileContentError, refuse_variable
from levar.io.read.registry import has_map_sidecar
from levar.scene import Scene

# A file's bytes choose among these, whatever its name. Pillow has others that start a program.
_FORMATS = (
    *("PNG", "JPEG", "BMP", "DIB", "WEBP", "GIF", "TIFF", "JPEG2000", "AVIF", "HEIF"),
    *("PPM", "PSD", "QOI", "PCX", "SGI", "SUN", "TGA"),
)
_ANIMATED = ("PNG", "WEBP", "GIF", "AVIF")  # the others' frames are previews or layers
# Pillow's name, and GDAL's.
_DRIVERS = {"PNG": "PNG", "JPEG": "JPEG", "MPO": "JPEG", "BMP": "BMP", "GIF": "GIF", "WEBP": "WEBP"}
_ADOBE_RGB_INDEX = "R03"  # in EXIF's interoperability tag (DCF 2.0)
# The codes of ITU-T H.273 for the primaries. 2 is "unspecified".
_SRGB_PRIMARIES = (1, 2)
_P3_PRIMARIES = 12


def read(path: Path, choices: Choices) -> Scene:
    """Grey or (3, row, col). Alpha is not a band: wholly transparent pixels are not valid."""
    refuse_variable(path, choices)
    notes = choices.axis_note()
    with open_picture(path) as picture:
        driver = _DRIVERS.get(str(picture.format))
        if picture.format in _ANIMATED and getattr(picture, "n_frames", 1) > 1:
            notes.append("Only the first frame of the animation is read.")
        pixels, alpha = _split(_pixels(picture, path, notes))
        if not choices.holds_marks and picture.mode not in ("CMYK", "LAB"):
            convert = _conversion(picture, pixels, notes)
            pixels = convert(pixels) if convert else pixels
        orientation = orientation_of(picture)
        position = camera.position(picture.getexif().get_ifd(ExifTags.IFD.GPSInfo))
    place = _georeference(path, driver) if driver else None
    if camera.is_turned(orientation):
        notes.append(camera.TURNED)
        if place:
            notes.append("Its world file does not fit the turned picture, and is not used.")
            place = None
    if position and not place:
        notes.append(camera.HAS_POSITION)
    return Scene(
        _upright(pixels, orientation),
        valid=None if alpha is None else _upright(alpha, orientation),
        channel_axis=-1,
        georeference=place,
        camera_position=position,
        notes=tuple(notes),
    )


def open_picture(path: Path) -> Image.Image:
    with path.open("rb") as file:
        start = file.read(12)
    if start[4:8] == b"ftyp" and start[8:] not in (b"avif", b"avis"):  # even if it is called .jpg
        try:
            import pillow_heif
        except ImportError as error:
            raise ImportError(f"To read {path.name}: pip install pillow-heif") from error
        pillow_heif.register_heif_opener()
    Image.init()
    try:
        picture = Image.open(path, formats=[name for name in _FORMATS if name in Image.OPEN])
    except Image.DecompressionBombError as error:
        raise FileContentError(
            f"{path.name} claims more than {2 * (Image.MAX_IMAGE_PIXELS or 0):,} pixels, which is "
            "the limit for a picture. Save it as TIFF."
        ) from error
    picture.filename = ""  # or Pillow 11 maps the file, and garbles a TIFF that is turned
    return picture


def orientation_of(picture: Image.Image) -> int:
    """The turn that is still to be made. Pillow makes a TIFF's and a HEIC's as it loads them."""
    picture.load()
    return picture.getexif().get(ExifTags.Base.Orientation, 1)


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """For (row, col) or (row, col, band)."""
    turned = camera.upright(np.moveaxis(pixels, (0, 1), (-2, -1)), orientation)
    return np.ascontiguousarray(np.moveaxis(turned, (-2, -1), (0, 1)))


def _pixels(picture: Image.Image, path: Path, notes: list[str]) -> np.ndarray:
    """Grey or RGB, with alpha if the picture has any."""
    if _is_deep_colour(picture):
        return _read_deep_colour(path)
    if picture.mode.startswith(("I", "F")):
        return np.asarray(picture)
    if picture.mode == "CMYK":
        return profiles.cmyk_as_rgb(picture, notes)
    grey = picture.mode in ("1", "L", "LA")
    if picture.mode == "P":
        palette = np.reshape(picture.getpalette() or [], (-1, 3))
        grey = bool((palette == palette[:, :1]).all())
    mode = ("L" if grey else "RGB") + "A" * picture.has_transparency_data
    return np.asarray(picture if picture.mode == mode else picture.convert(mode))


def _split(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """The colours, and the alpha if it hides some pixels. One that hides all is merely unused."""
    if pixels.ndim == 2 or pixels.shape[2] == 3:
        return pixels, None
    alpha = pixels[..., -1]
    colours = pixels[..., 0] if pixels.shape[2] == 2 else pixels[..., :3]
    return colours, alpha if alpha.any() and not alpha.all() else None


def _conversion(
    picture: Image.Image, pixels: np.ndarray, notes: list[str]
) -> Callable[[np.ndarray], np.ndarray] | None:
    """What turns the pixels into sRGB, by an embedded profile or a colour space that is named."""
    if profile := picture.info.get("icc_profile"):
        if pixels.ndim == 3:
            return profiles.conversion(profile, pixels.dtype, notes)
        notes.append(profiles.GREY_NOT_APPLIED)
    if pixels.ndim == 2:
        return None
    primaries = picture.info.get("nclx_profile", {}).get("color_primaries", _SRGB_PRIMARIES[0])
    if primaries == _P3_PRIMARIES:
        space = profiles.DISPLAY_P3
    elif _interoperability_index(picture) == _ADOBE_RGB_INDEX:
        space = profiles.ADOBE_RGB
    else:
        if primaries not in _SRGB_PRIMARIES:
            notes.append(profiles.NOT_APPLIED)
        return None
    notes.append(profiles.CONVERTED)
    return space.to_srgb


def _interoperability_index(picture: Image.Image) -> str | None:
    exif = picture.getexif()
    if picture.format == "TIFF" or ExifTags.IFD.Interop not in exif.get_ifd(ExifTags.IFD.Exif):
        return None
    return exif.get_ifd(ExifTags.IFD.Interop).get(ExifTags.Interop.InteropIndex)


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
