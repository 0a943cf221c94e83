"""What a TIFF's tags say about its pixels: their size, their bands, and how they are to be seen."""

from collections.abc import Callable
from functools import partial
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from levar.base import limits
from levar.base.arrays import Array, is_dask, sliceable
from levar.io.formats import camera
from levar.labelled.units import nanometres_per
from levar.scene import Scene

PixelSize = tuple[float, float, str]  # width, height, unit

_RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}
_SLIDE_SCANNERS = {"ndpi", "qpi", "scn", "bif"}  # whose formats define the resolution as the scale
_UNSTATED_DPI = 72  # what EXIF has a camera write
# GDAL gives these as grey values or as red, green and blue.
_PLAIN = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.PALETTE)


def of_ome(pixels: Element) -> tuple[list[str], PixelSize | None]:
    """The channels' wavelengths or names, and the size of a pixel."""
    names = [_channel_name(each.attrib) for each in pixels.findall("{*}Channel")]
    if not (width := pixels.get("PhysicalSizeX")):
        return names, None
    unit = pixels.get("PhysicalSizeXUnit", "um")
    height = float(pixels.get("PhysicalSizeY", width))
    height *= nanometres_per(pixels.get("PhysicalSizeYUnit", unit)) or 1
    return names, (float(width), height / (nanometres_per(unit) or 1), unit)


def of_page(
    file: tifffile.TiffFile, page: Any, notes: list[str]
) -> tuple[list[str], PixelSize | None]:
    """The same, from ImageJ's labels and unit. Any other resolution is meant for a printer."""
    about = file.imagej_metadata or {}
    names = np.ravel(about.get("Labels", [])).tolist()[: about.get("channels")]
    unit = about.get("unit") or _RESOLUTION_UNITS.get(page.resolutionunit)
    length = nanometres_per(unit)
    if "XResolution" not in page.tags or not length or not all(page.resolution):
        return names, None
    across, down = page.resolution
    dpi = across * (nanometres_per("inch") or 1) / length
    # ImageJ takes over the dpi of a photograph that it opens, and saves it as a scale in inches.
    taken_over = unit == "inch" and np.isclose(dpi, round(dpi))
    if (about.get("unit") and not taken_over) or page.flags & _SLIDE_SCANNERS:
        return names, (1 / across, 1 / down, str(unit))
    if round(dpi) != _UNSTATED_DPI:
        notes.append(
            f"The file's print resolution, {dpi:,.0f} dpi, is not taken as the pixel size. "
            f"For a flatbed scan, that would be {length / across / 1e6:.4g} mm."
        )
    return names, None


def _channel_name(about: dict[str, str]) -> str:
    if value := about.get("EmissionWavelength"):
        unit = nanometres_per(about.get("EmissionWavelengthUnit", "nm")) or 1
        return f"{float(value) * unit:f} nm"
    return about.get("Name", "")


def lens_of(page: Any) -> camera.Lens | None:
    xmp = page.tags.valueof("XMP")
    return camera.lens_of(xmp) if isinstance(xmp, bytes | str) else None


def position_of(page: Any) -> tuple[float, float] | None:
    """Where the camera was. tifffile gives each angle as three numerators and denominators."""
    gps = page.tags.valueof("GPSTag")
    if not isinstance(gps, dict):
        return None
    stated: list[Any] = []
    for name in ("GPSLatitude", "GPSLongitude"):
        terms = np.array(gps.get(name, ()), float).ravel()
        is_whole = len(terms) == 6 and terms[1::2].all()
        stated += [gps.get(f"{name}Ref"), terms[::2] / terms[1::2] if is_whole else ()]
    return camera.position(dict(enumerate(stated, 1)))


def as_seen(scene: Scene, page: Any, notes: list[str], *, with_profile: bool) -> Scene:
    """The scene with the page's photometric interpretation, colour profile and orientation."""
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        scene = _black_as_zero(scene, page, notes)
    elif page.photometric not in _PLAIN:
        kind = getattr(page.photometric, "name", page.photometric)
        notes.append(f"The file's photometric interpretation is {kind}; check its colours.")
    if with_profile and page.iccprofile:
        scene = _in_srgb(scene, page.iccprofile, notes)
    orientation = page.tags.valueof("Orientation")
    if not camera.is_turned(orientation):
        return scene
    if scene.georeference:
        notes.append("The orientation tag is not used: the map transform places the pixels.")
        return scene
    notes.append(camera.TURNED)
    valid = scene.declared_valid
    return scene.replace(
        data=camera.upright(_workable(scene.data), orientation),
        valid=None if valid is None else camera.upright(valid, orientation),
    )


def _black_as_zero(scene: Scene, page: Any, notes: list[str]) -> Scene:
    # ImageJ saves an inverted lookup table so, over values that are measured.
    if page.parent.is_imagej or scene.data.dtype.kind not in "ub":
        notes.append("Values are as stored: the file asks for the lowest to be shown as white.")
        return scene
    notes.append("The file stores white as zero; its values were inverted.")
    white = 2**page.bitspersample - 1
    data = _workable(scene.data)
    return scene.replace(
        data=~data if data.dtype == bool else white - data,
        nodata=None if scene.nodata is None else white - scene.nodata,
    )


def _in_srgb(scene: Scene, profile: bytes, notes: list[str]) -> Scene:
    from levar.io.formats import profiles

    if scene.band_count != 3 or scene.nodata is not None:
        notes.append(profiles.GREY_NOT_APPLIED if scene.band_count == 1 else profiles.NOT_APPLIED)
        return scene
    if (convert := profiles.conversion(profile, scene.data.dtype, notes)) is None:
        return scene
    data = _workable(scene.data)
    change = partial(_with_bands_last, convert)
    if is_dask(data):
        return scene.replace(data=data.rechunk({-3: -1}).map_blocks(change, dtype=data.dtype))
    return scene.replace(data=change(data))


def _with_bands_last(convert: Callable[[np.ndarray], np.ndarray], block: np.ndarray) -> np.ndarray:
    pixels = np.moveaxis(block, -3, -1)
    rows = pixels.reshape(-1, *pixels.shape[-2:])  # a stack's planes, one under the other
    return np.moveaxis(convert(rows).reshape(pixels.shape), -1, -3)


def _workable(data: Array) -> Array:
    """In memory, as other photographs are; or a Dask array, if it is too large for that."""
    return np.asarray(data) if data.nbytes <= limits.LAZY_BYTES else sliceable(data)
