"""What a camera records beside the pixels, in EXIF and XMP: its turn, place and lens."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

import numpy as np

from levar.base.arrays import Array
from levar.labelled.variable import numbers_of

TURNED = "The picture was turned upright, as its orientation tag asks."
# The numbers stay out of the notes, which are saved with every result.
HAS_POSITION = "The photograph has a GPS position, which does not place its pixels on a map."

# For each orientation of TIFF 6.0 and EXIF: whether to swap the axes, then the steps along them.
_ORIENTATIONS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


def is_turned(orientation: Any) -> bool:
    return orientation in _ORIENTATIONS


def upright(array: Array, orientation: int) -> Array:
    """A view of (..., row, col), as it is meant to be seen."""
    swapped, down, across = _ORIENTATIONS.get(orientation, (False, 1, 1))
    array = array.swapaxes(-2, -1) if swapped else array
    return array[..., ::down, ::across]


def position(gps: Mapping[int, Any]) -> tuple[float, float] | None:
    """(longitude, latitude) from EXIF's GPS tags, by their numbers; None where there was no fix.

    Each angle is given as degrees, minutes and seconds.
    """
    north_or_south, latitude, east_or_west, longitude = map(gps.get, (1, 2, 3, 4))
    angles = [numbers_of(longitude), numbers_of(latitude)]
    if any(len(angle) != 3 for angle in angles):
        return None
    east, north = np.array(angles) @ (1, 1 / 60, 1 / 3600)
    if not (abs(east) <= 180 and abs(north) <= 90) or east == north == 0:
        return None
    return (
        float(-east if east_or_west == "W" else east),
        float(-north if north_or_south == "S" else north),
    )


@dataclass(frozen=True)
class Lens:
    """One band of a multispectral camera: its centre and width in nm, and its capture's id."""

    wavelength: float
    width: float | None
    capture: str | None


def lens_of(xmp: bytes | str) -> Lens | None:
    """From the tags that Pix4D defined, and that MicaSense, Parrot, DJI and Sentera write."""
    try:
        root = ElementTree.fromstring(xmp.strip(b"\0 \r\n") if isinstance(xmp, bytes) else xmp)
    except ElementTree.ParseError:
        return None
    # A property is an element or an attribute, and the makers' namespaces differ.
    stated = {
        name.rpartition("}")[2]: text.split()
        for element in root.iter()
        for name, text in [(element.tag, " ".join(element.itertext())), *element.attrib.items()]
    }
    wavelengths = numbers_of(stated.get("CentralWavelength"))
    if len(wavelengths) != 1 or not wavelengths[0] > 0:
        return None
    capture = stated.get("CaptureUUID") or stated.get("CaptureId")
    width = next(iter(numbers_of(stated.get("WavelengthFWHM"))), None)
    return Lens(wavelengths[0], width, capture[0] if capture else None)
