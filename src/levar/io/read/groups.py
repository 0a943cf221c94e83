"""Files that together are one cube: a satellite's product, or one capture of a drone's camera."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from levar.io.read.registry import format_of, scene_name
from levar.io.read.satellites import band_of

if TYPE_CHECKING:
    from levar.io.formats.camera import Lens


@dataclass(frozen=True)
class Group:
    """`bands` rise in wavelength. `left_out` are its other layers, such as those of clouds."""

    name: str
    bands: tuple[Path, ...]
    left_out: tuple[Path, ...] = ()
    has_lenses: bool = False


@dataclass(frozen=True)
class TiffHeader:
    """What a TIFF says of the files that it belongs with, and of which way is up."""

    shape: tuple[int, ...] = ()
    lens: "Lens | None" = None
    ome_xml: str | None = None
    is_turned: bool = False  # by its orientation tag, which levar 0.2 did not obey


def tiff_header(path: Path) -> TiffHeader:
    """Empty for any other file, and for a damaged one, which will fail by name when it is read."""
    if path.suffix.lower() != ".hdr" and format_of(path) == "tiff":
        import tifffile

        from levar.io.formats.camera import is_turned
        from levar.io.formats.tiff_tags import lens_of

        with suppress(Exception), tifffile.TiffFile(path) as file:
            page = file.pages.first
            turned = is_turned(page.tags.valueof("Orientation")) and not page.is_geotiff
            return TiffHeader(page.shape, lens_of(page), file.ome_metadata, turned)
    return TiffHeader()


def products(paths: list[Path]) -> list[Group]:
    """The products of which `paths` hold several bands. Of a band's copies, the finest counts."""
    found = defaultdict(list)
    for path in paths:
        if band := band_of(path):
            found[band.product].append((band.wavelength, band.metres, path))
    groups = []
    for name, bands in found.items():
        finest: dict[float, Path] = {}
        for wavelength, _, path in sorted(bands):
            finest.setdefault(wavelength, path)
        layers = [path for path in paths if re.match(rf"{re.escape(name)}[_.]", path.name)]
        left_out = [path for path in layers if path not in finest.values()]
        if len(finest) > 1:
            groups.append(Group(name, tuple(finest.values()), tuple(left_out)))
    return groups


def captures(headers: Iterable[tuple[Path, TiffHeader]]) -> list[Group]:
    """The captures with several lenses. A thermal or panchromatic one has another size."""
    found = defaultdict(list)
    for path, header in headers:
        if header.lens:
            key = header.lens.capture or _less_last_word(path)
            found[key].append((header.lens.wavelength, header.shape, path))
    groups = []
    for lenses in found.values():
        [(usual, _)] = Counter(shape for _, shape, _ in lenses).most_common(1)
        bands = {nm: path for nm, shape, path in sorted(lenses, reverse=True) if shape == usual}
        paths = [path for _, _, path in lenses]
        left_out = tuple(path for path in paths if path not in bands.values())
        if len(bands) > 1:
            rising = tuple(reversed(bands.values()))
            groups.append(Group(_capture_name(paths), rising, left_out, has_lenses=True))
    return groups


def _less_last_word(path: Path) -> str:
    """IMG_0001 for IMG_0001_4.tif, whose last word is its lens."""
    return re.sub(r"[ _.-][^ _.-]+$", "", scene_name(path))


def _capture_name(paths: list[Path]) -> str:
    """The name that they share, if it has a number. Some cameras number every file anew."""
    shared, *others = set(map(_less_last_word, paths))
    return shared if not others and re.search(r"\d", shared) else scene_name(min(paths))
