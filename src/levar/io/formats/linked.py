"""The other files in which a VRT or an OME-TIFF keeps its pixels."""

import re
from pathlib import Path
from xml.etree import ElementTree

from levar.io.read.choices import FileContentError

_SOURCE_TAGS = ("sourcefilename", "sourcedataset")


def vrt_sources(path: Path, outer: tuple[Path, ...] = ()) -> list[Path]:
    """The files that a VRT draws on, also through other VRTs. `outer` are those that led here.

    Each must be on this computer. GDAL would fetch an address, and a folder run would do so unseen.
    """
    if path.resolve() in outer:
        raise FileContentError(f"{path.name} draws on itself.")
    found = []
    for element in ElementTree.parse(path).iter():
        if element.tag.lower() not in _SOURCE_TAGS:
            continue
        name = (element.text or "").strip()
        subdataset = re.fullmatch(r'\w+:"(.+)":[^"]*', name)  # such as NETCDF:"a.nc":reflectance
        source = Path(subdataset[1] if subdataset else name)
        if any(key.lower() == "relativetovrt" and on == "1" for key, on in element.items()):
            source = path.parent / source
        if not source.exists():
            raise FileContentError(f"{path.name} draws on {name}, which is not on this computer.")
        found.append(source.absolute())
    found = list(dict.fromkeys(found))
    nested = [source for source in found if source.suffix.lower() == ".vrt"]
    return found + [each for vrt in nested for each in vrt_sources(vrt, (*outer, path.resolve()))]


def ome_images(xml: str, path: Path) -> list[tuple[ElementTree.Element, list[Path]]]:
    """The Pixels element of each image that an OME-TIFF describes, with the files of its planes."""
    root = ElementTree.fromstring(xml)
    images = []
    for pixels in root.iterfind("{*}Image/{*}Pixels"):
        files = [
            path if each.text == root.get("UUID") else path.parent / each.get("FileName", path.name)
            for each in pixels.iterfind("{*}TiffData/{*}UUID")
        ]
        images.append((pixels, list(dict.fromkeys(files)) or [path]))
    return images
