"""Sentinel-2 and Landsat, which come as a file for each band, and say in its name which that is."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from levar.io.read.registry import scene_name
from levar.labelled.conventions import UNSCALED
from levar.scene import Scene

# Each band's centre and width in nm, as ESA (for Sentinel-2A) and the USGS publish them.
# Landsat's panchromatic band 8 is no part of a spectrum.
_MSI = {
    "01": (443, 21),
    "02": (492, 66),
    "03": (560, 36),
    "04": (665, 31),
    "05": (704, 15),
    "06": (740, 15),
    "07": (783, 20),
    "08": (833, 106),
    "8a": (865, 21),
    "09": (945, 20),
    "10": (1374, 31),
    "11": (1614, 91),
    "12": (2202, 175),
}
_OLI = {
    "01": (443, 16),
    "02": (482, 60),
    "03": (561, 57),
    "04": (655, 37),
    "05": (865, 28),
    "06": (1609, 85),
    "07": (2201, 187),
    "09": (1373, 20),
    "10": (10895, 590),
    "11": (12005, 1010),
}
_TM = {
    "01": (485, 70),
    "02": (560, 80),
    "03": (660, 60),
    "04": (830, 140),
    "05": (1650, 200),
    "06": (11450, 2100),
    "07": (2215, 270),
}
_ETM = _TM | {"04": (835, 130), "07": (2220, 260)}

_SENTINEL_BAND = r"b(?P<band>\d\d|8a)(?:_(?P<metres>[126]0)m|_\(raw\))?"
_LANDSAT_BAND = r"(?:s[rt]_)?b(?:and)?(?P<band>\d\d?)(?:_vcid_1)?"
# How the name of a product starts, how that of a band's file ends, and the instrument.
_PRODUCTS = (
    (r"t\d\d[a-z]{3}_\d{8}t\d{6}|s2[a-d]_|hls\.s30|.*sentinel-2", _SENTINEL_BAND, _MSI),
    (r"l[cot]0?[89][_\d]|hls\.l30", _LANDSAT_BAND, _OLI),
    (r"le0?7[_\d]", _LANDSAT_BAND, _ETM),
    (r"lt0?[45][_\d]", _LANDSAT_BAND, _TM),
)
_SENTINEL_PIXELS = (10, 20, 60)  # metres
_UNKNOWN = (np.nan, np.nan)
_FIXED_PACKINGS = {
    r"_02_(\w\w_)?SR_B\d": (2.75e-5, -0.2),  # the surface reflectance of Landsat's Collection 2
    r"_sr_band\d|^HLS\.": (1e-4, 0.0),  # that of Collection 1, and the harmonised product
}
_THERMAL = 3000  # nm: past this, a band holds no reflectance
_SAFE_DEPTH = 5  # folders, from a band up to its product's metadata
_FILL = 0  # of both satellites; a JPEG 2000 file does not state it


@dataclass(frozen=True)
class Band:
    """`metres` is its pixel size where the name tells it, and else 0."""

    product: str
    wavelength: float
    width: float
    metres: int


def band_of(path: Path) -> Band | None:
    """None unless the file is named as a spectral band of a product."""
    for start, ending, instrument in _PRODUCTS:
        pattern = rf"(?P<product>(?:{start}).*?)[_.]{ending}"
        if match := re.fullmatch(pattern, scene_name(path), re.I):
            return _band(match, match["product"], instrument)
    return None


def _band(match: re.Match[str], product: str, instrument: dict) -> Band | None:
    if (centre_and_width := instrument.get(match["band"].lower().zfill(2))) is None:
        return None
    centre, width = centre_and_width
    return Band(product, centre, width, int(match.groupdict().get("metres") or 0))


def is_product_folder(path: Path) -> bool:
    """Whether a folder is named as the download of one product is."""
    is_named = any(re.match(start, path.name, re.I) for start, _, _ in _PRODUCTS)
    return (is_named or path.suffix.upper() == ".SAFE") and path.is_dir()


def image_folders(folder: Path) -> list[Path]:
    """The subfolders in which Sentinel-2's SAFE format keeps the bands, from any level of it."""
    levels = ["", "GRANULE/*/IMG_DATA/", "IMG_DATA/"]
    if folder.suffix.upper() == ".SAFE":  # unzipping may put it into a folder of the same name
        levels.append("*.SAFE/GRANULE/*/IMG_DATA/")
    patterns = [level + resolution for level in levels for resolution in ("", "R[126]0m/")]
    return sorted(inner for pattern in filter(None, patterns) for inner in folder.glob(pattern))


def add_band_facts(scene: Scene, path: Path) -> None:
    """Give the scene of one band's file its wavelength and its no-data value."""
    if scene.band_count > 1 or (band := band_of(path) or _bare_band(scene, path)) is None:
        return
    if scene.wavelengths is None:
        scene.wavelengths = np.array([band.wavelength], float)
        scene.band_widths = np.array([band.width], float)
    if scene.nodata is None and scene.data.dtype.kind == "u":
        scene.nodata = _FILL
    if not band.product:
        scene.notes += ("By its names and its pixel size, this is taken to be Sentinel-2.",)
    if scene.data.dtype.kind in "iu" and scene.packing is None:
        scene.packing = np.array([_packing(path, band)])
        scene.notes = tuple(dict.fromkeys((*scene.notes, UNSCALED)))


def _packing(path: Path, band: Band) -> tuple[float, float]:
    """The scale and offset that give reflectance, where the product's name or metadata tell."""
    if band.wavelength > _THERMAL:
        return _UNKNOWN
    for name, packing in _FIXED_PACKINGS.items():
        if re.search(name, path.name, re.I):
            return packing
    # Sentinel-2's offset came with a version of its processing, which only the metadata state.
    found = (file for folder in path.parents[:_SAFE_DEPTH] for file in folder.glob("MTD_MSIL*.xml"))
    centres = [centre for centre, _ in _MSI.values()]
    with suppress(StopIteration, ElementTree.ParseError, ValueError):
        root = ElementTree.parse(next(found))
        number = centres.index(int(band.wavelength))
        whites = (f".//{level}QUANTIFICATION_VALUE" for level in ("BOA_", ""))
        offsets = (f".//{level}_ADD_OFFSET[@band_id='{number}']" for level in ("BOA", "RADIO"))
        white = float(next(filter(None, map(root.findtext, whites))))
        return 1 / white, float(next(filter(None, map(root.findtext, offsets)), 0)) / white
    return _UNKNOWN


def _bare_band(scene: Scene, path: Path) -> Band | None:
    """Cloud archives call Sentinel-2's files just B04.tif, as any camera might."""
    match = re.fullmatch(_SENTINEL_BAND, scene_name(path), re.I)
    transform = scene.georeference and scene.georeference.transform
    if match and transform and transform[0] in _SENTINEL_PIXELS:
        return _band(match, "", _MSI)
    return None
