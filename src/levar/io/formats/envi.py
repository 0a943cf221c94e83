"""ENVI cubes, and their ESRI cousins: raw numbers beside a text header.

GDAL parses the header. The numbers are read directly, which is several times as fast.
"""

import gzip
import math
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.errors import RasterioIOError
from rasterio.io import DatasetReader, MemoryFile

from levar.georeference import Georeference
from levar.io.formats import gdal
from levar.io.formats.on_disk import LazyArray, RawSource, settle
from levar.io.read.choices import (
    AmbiguousFileError,
    Choices,
    FileContentError,
    NoVariablesError,
    check_complete,
)
from levar.io.read.registry import Siblings
from levar.labelled.conventions import good_flags, listed, stated_packing
from levar.labelled.units import in_nanometres, named_wavelengths, pixel_size, widths_in_nanometres
from levar.labelled.variable import numbers_of
from levar.scene import Scene

_STORED_ORDER = {"bsq": (0, 1, 2), "bil": (1, 0, 2), "bip": (1, 2, 0)}  # of (band, row, col)
_MAX_CHARACTERS = 2**24
_EMPTY_DATA = gzip.compress(b"  ")  # opens whether or not the header says "compressed"
# GDAL 3.12.2 refuses a bsq band past 2 GB. It goes by how the value starts, so it is shown this.
_AS_BIL = "bil:"


@dataclass
class Header:
    tags: dict[str, str]  # such as {"byte_order": "1"}
    shape: tuple[int, int, int]
    dtype: np.dtype
    nodata: float | None
    georeference: Georeference | None

    def facts(self, bands: int, notes: list[str]) -> dict[str, Any]:
        """The keywords of `Scene` that the header gives."""
        shown = [int(n) - 1 for n in listed(self.tags.get("default_bands", "")) if n.isdecimal()]
        usable = len(shown) in (1, 3) and set(shown) <= set(range(bands))
        on_earth = self.georeference and "arbitrary" not in self.tags.get("map_info", "").lower()
        wavelengths = self._wavelengths(bands, notes)
        widths = listed(self.tags.get("fwhm", ""))
        return {
            "wavelengths": wavelengths,
            "band_widths": widths_in_nanometres(widths, self._centres, wavelengths),
            "packing": self._packing(bands, notes),
            "good_bands": good_flags(listed(self.tags.get("bbl")), bands, notes),
            "display_bands": tuple(shown) if usable else None,
            "pixel_size": None if on_earth else self._pixel_size(notes),
            "nodata": self.nodata,
            "georeference": self.georeference,
        }

    @property
    def _centres(self) -> list[str]:
        return listed(self.tags.get("wavelength") or self.tags.get("wavelengths", ""))

    def _wavelengths(self, bands: int, notes: list[str]) -> np.ndarray | None:
        if not (values := self._centres):
            names = self.tags.get("band_names", "").strip("{}").split(",")
            return named_wavelengths(names, bands, notes)
        unit = self.tags.get("wavelength_units", "").strip("{}")
        if not unit and "wavenumber" in self.tags.get("z_plot_titles", "").lower():
            notes.append("The file's wavelengths have no unit and look like wavenumbers; not used.")
            return None
        return in_nanometres(values, unit, bands, notes)

    def _packing(self, bands: int, notes: list[str]) -> np.ndarray | None:
        """That which gives reflectance, if the header has it, and else any other."""

        def numbers(key: str) -> list[float]:
            return numbers_of(listed(self.tags.get(key)))

        if any(white := numbers("reflectance_scale_factor")):
            return stated_packing([1 / white[0]], [0], bands, notes)
        kind = "data_reflectance" if numbers("data_reflectance_gain_values") else "data"
        scales = numbers(f"{kind}_gain_values") or [1]
        return stated_packing(scales, numbers(f"{kind}_offset_values") or [0], bands, notes)

    def _pixel_size(self, notes: list[str]) -> float | None:
        text = self.tags.get("pixel_size", "")
        unit = re.search(r"units *= *([^\s,}]+)", text, re.I)
        try:
            width, height = map(float, listed(text)[:2])
        except ValueError:
            return None
        return pixel_size(width, height, unit[1] if unit else "m", notes)


def read(path: Path, choices: Choices) -> Scene:
    """Read a pair, given its header or its data file."""
    header = path if path.suffix.lower() == ".hdr" else Siblings.of(path).header_of(path)
    if header is None:
        raise FileContentError(
            f"{path.name} has no header: {path.stem}.hdr or {path.name}.hdr must be beside it."
        )
    text = text_of(header)
    if not text.upper().startswith("ENVI"):
        return _read_esri(path, header, text, choices)
    if re.search(r"(?im)^\s*file type\s*=.*spectral library", text):
        raise FileContentError(
            f"{header.name} is a spectral library: it lists spectra, no image. "
            "Look for them with like=."
        )
    notes = choices.axis_note()
    stated = parse(text, header, notes)
    needed = int(stated.tags["header_offset"]) + math.prod(stated.shape) * stated.dtype.itemsize
    needed += _frame_bytes(stated, header)
    data = _data_file(path, header, needed, choices)
    _check_length(data, needed, stated.tags, notes)
    cube = cube_in(data, stated, choices)
    facts = stated.facts(len(cube), notes)
    if data.with_name(f"{data.name}.aux.xml").is_file():  # where a GIS keeps its additions
        with suppress(OSError), gdal.open_raster(data, "ENVI") as dataset:
            facts["georeference"] = stated.georeference or gdal.georeference(dataset)
            facts["nodata"] = dataset.nodata if stated.nodata is None else stated.nodata
            if facts["wavelengths"] is None and "wavelength" not in stated.tags:
                facts["wavelengths"] = gdal.band_wavelengths(dataset, list(dataset.indexes), notes)
    cube = settle(cube if len(cube) > 1 else cube.squeeze((0,)), choices)
    return Scene(cube, channel_axis=0, notes=tuple(notes), **facts)


def _frame_bytes(stated: Header, header: Path) -> int:
    """The bytes around the frames. Only those around each line of all bands can be read."""
    major, minor = (stated.tags.get(f"{kind}_frame_offsets", "") for kind in ("major", "minor"))
    if not re.search("[1-9]", major + minor):
        return 0
    ends = re.fullmatch(r"\{\s*(\d+)\s*,\s*(\d+)\s*\}", major)
    if not ends or re.search("[1-9]", minor) or stated.tags["interleave"] not in ("bil", "bip"):
        raise FileContentError(
            f"{header.name} has frame offsets, of which only two major ones in a BIL or BIP file "
            "can be read. Save the cube again without them."
        )
    return (int(ends[1]) + int(ends[2])) * stated.shape[1]


def _data_file(path: Path, header: Path, needed: int | None, choices: Choices) -> Path:
    files = Siblings.of(header).data_files(header) if path == header else [path]
    if files and choices.variable is not None:
        names = ", ".join(file.name for file in files)
        if not (files := [file for file in files if file.name == choices.variable]):
            raise NoVariablesError(
                f"{header.name} has no variable {choices.variable!r}. Its data are in {names}."
            )
    files = [file for file in files if file.stat().st_size == needed] or files
    if not files:
        raise FileNotFoundError(
            f"{header.name} is only a header. Its data file, such as {header.stem}.img or "
            f"{header.stem}.raw, must be beside it."
        )
    if len(files) > 1:
        raise AmbiguousFileError(
            f"{header.name} could describe {len(files)} data files.",
            "variable",
            {file.name: file.name for file in files},
        )
    return files[0]


def _is_compressed(tags: dict[str, str]) -> bool:
    return tags.get("file_compression", "0") != "0"


def _check_length(data: Path, needed: int, tags: dict[str, str], notes: list[str]) -> None:
    found = _unpacked_size(data, needed) if _is_compressed(tags) else data.stat().st_size
    check_complete(data, found, needed)
    if found > needed > 1:  # GDAL pads one byte to two
        sizes = f"{data.name} holds {found} bytes, but its header describes {needed} bytes"
        if found % needed == 0 or re.search("[1-9]", tags.get("major_frame_offsets", "")):
            raise FileContentError(f"{sizes}. The header's data type or size must be wrong.")
        notes.append(f"{sizes}; the rest is ignored.")


def _unpacked_size(data: Path, likely: int) -> int:
    with data.open("rb") as file:
        file.seek(max(0, data.stat().st_size - 4))
        if int.from_bytes(file.read(), "little") == likely % 2**32:  # gzip's own record
            return likely
    size = 0
    with gzip.open(data) as unpacked, suppress(EOFError):
        while piece := unpacked.read1(2**20):
            size += len(piece)
    return size


def cube_in(data: Path, stated: Header, choices: Choices) -> np.ndarray | LazyArray:
    """The numbers, as (band, row, col)."""
    tags = stated.tags
    count = math.prod(stated.shape)
    if re.search("[1-9]", tags.get("major_frame_offsets", "")) or (
        _is_compressed(tags) and choices.stays_on_disk(count * stated.dtype.itemsize)
    ):
        return _through_gdal(data, stated)
    order = _STORED_ORDER.get(tags["interleave"], (0, 1, 2))
    shape = tuple(stated.shape[axis] for axis in order)
    axes = np.argsort(order).tolist()
    dtype = stated.dtype.newbyteorder(">" if tags["byte_order"] == "1" else "<")
    offset = int(tags["header_offset"])
    if not _is_compressed(tags):
        return LazyArray(RawSource(data, offset, shape, dtype), axes)
    with gzip.open(data) as file:
        numbers = np.frombuffer(file.read(offset + count * dtype.itemsize), dtype, count, offset)
    return numbers.astype(stated.dtype).reshape(shape).transpose(axes)


def _through_gdal(data: Path, stated: Header) -> LazyArray:
    """For the layouts in which only GDAL can seek. It must have read the header as we did."""
    with gdal.open_raster(data, "ENVI") as dataset:
        seen = gdal.lower_keys(dataset.tags(ns="ENVI"))
        _check_layout(seen, stated.shape, data)
        keys = ("byte_order", "header_offset", "file_compression")
        if any(seen.get(key) != stated.tags.get(key) for key in keys):
            raise FileContentError(f"Break the longest line in the header of {data.name}.")
        return LazyArray(gdal.GdalSource(data, dataset, list(dataset.indexes)))


def _read_esri(path: Path, header: Path, text: str, choices: Choices) -> Scene:
    if "ncols" not in text.lower():
        raise FileContentError(
            f"{header.name} is not an ENVI header, whose first line is the word ENVI."
        )
    data = _data_file(path, header, None, choices)
    with gdal.open_raster(data, "EHdr") as dataset:
        shape = gdal.checked_shape(dataset, header)
        cube = LazyArray(gdal.GdalSource(data, dataset, list(dataset.indexes)))
        skipped = re.search(r"(?i)skipbytes\s+(\d+)", text)
        check_complete(data, data.stat().st_size, cube.nbytes + int(skipped[1] if skipped else 0))
        notes = choices.axis_note()
        # No standard, but several cameras list their wavelengths here.
        values = re.search(r"(?im)^\s*wavelengths?[\s={]+([-+\d\s.,]+)", text)
        unit = re.search(r"(?i)wavelength[ _]?units?[ \t=]+(\S+)", text)
        if values:
            wavelengths = in_nanometres(listed(values[1]), unit[1] if unit else "", shape[0], notes)
        else:
            wavelengths = gdal.band_wavelengths(dataset, list(dataset.indexes), notes)
        return Scene(
            settle(cube if shape[0] > 1 else cube.squeeze((0,)), choices),
            wavelengths,
            channel_axis=0,
            nodata=dataset.nodata,
            georeference=gdal.georeference(dataset),
            notes=tuple(notes),
        )


def text_of(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(min(path.stat().st_size, _MAX_CHARACTERS))
    return text.replace("\N{NO-BREAK SPACE}", " ").lstrip()  # as pasted from a web page


def parse(text: str, path: Path, notes: list[str]) -> Header:
    with _opened(text, path) as dataset:
        # GDAL keeps to itself the entries that hold an equals sign.
        hidden = re.findall(r"(?im)^ *(map info|pixel size) *=\s*(\{[^}]*\})", text)
        tags = gdal.lower_keys(dict(hidden) | dataset.tags(ns="ENVI"))
        if "interleave" in tags:
            tags["interleave"] = tags["interleave"].removeprefix(_AS_BIL)
        shape = gdal.checked_shape(dataset, path)
        _check_layout(tags, shape, path)
        place = _tied(gdal.georeference(dataset), tags.get("map_info", ""))
        if place is None and {"geo_points", "rpc_info"} & set(tags):
            notes.append(gdal.CONTROL_POINTS)
        elif place is None and tags.get("map_info", "").count(",") in range(1, 6):
            notes.append("The header's map info is incomplete, and is not used.")
        return Header(tags, shape, np.dtype(dataset.dtypes[0]), _ignore_value(tags, path), place)


def _tied(place: Georeference | None, map_info: str) -> Georeference | None:
    """GDAL turns a grid about its corner, not about its tie pixel, and shears oblong pixels."""
    if not (place and place.transform and "rotation" in map_info.lower()):
        return place
    column, row, x, y, width, height = map(float, map_info.split(",")[1:7])
    a, b, _, d, e, _ = place.transform
    b = b * abs(height / width)
    d = d * abs(width / height)
    column = column - 1
    row = row - 1
    return Georeference((a, b, x - a * column - b * row, d, e, y - d * column - e * row), place.crs)


@contextmanager
def _opened(text: str, header: Path) -> Iterator[DatasetReader]:
    """GDAL's view of a tidy copy of the header.

    Given the real one, GDAL would drop without a word all that follows a line of 10,000 bytes or
    an open brace, and would let a stale .aux.xml file overrule it.
    """
    text = re.sub(r"(?m)^[ \t]*;.*", "", text)
    text = re.sub(r"=\s*\{", "= {", text)
    text = re.sub(r"(?i),\s*(rotation|units)\s*=\s*", lambda key: f", {key[1].lower()}=", text)
    if unclosed := re.search(r"(?m)^([^=\n]*)= \{[^}]*(\Z|\n[\w ]+= \{)", text):
        raise FileContentError(f"In {header.name}, {unclosed[1].strip()!r} lacks its closing }}.")
    text = re.sub(r"(?m)^.{3000,}", lambda line: "\n".join(re.findall(".{1,3000}", line[0])), text)
    text = re.sub(r"(?im)^[ \t]*interleave[ \t]*=[ \t]*", f"interleave = {_AS_BIL}", text)
    folder = uuid.uuid4().hex
    with (
        MemoryFile(text.encode(), dirname=folder, filename="cube.hdr"),
        MemoryFile(_EMPTY_DATA, dirname=folder, filename="cube") as data,
    ):
        try:
            dataset = gdal.open_raster(data.name, "ENVI")
        except RasterioIOError as error:
            stated = re.findall(r"(?im)^ *((?:samples|lines|bands|data type|file type) *=.*)", text)
            raise FileContentError(
                f"{header.name} does not describe an image within the limits. It needs samples, "
                f"lines, bands and data type, and has: {'; '.join(stated) or 'none of them'}."
            ) from error
        with dataset:
            yield dataset


def _check_layout(tags: dict[str, str], shape: tuple[int, ...], header: Path) -> None:
    """Refuse what GDAL would guess at."""
    expected = {
        "bands": (str(shape[0]), "a whole number within the limits"),
        "lines": (str(shape[1]), "a whole number within the limits"),
        "samples": (str(shape[2]), "a whole number within the limits"),
        "data_type": (r"\d+", "a code such as 4 (float32) or 12 (uint16)"),
        "interleave": ("bsq|bil|bip" if shape[0] > 1 else ".*", "bsq, bil or bip"),
        "byte_order": ("0|1|", "0 (little-endian) or 1 (big-endian)"),
        "header_offset": (r"\d*", "a number of bytes"),
    }
    for key, (pattern, right) in expected.items():
        # What follows the first word is a remark.
        value = re.sub(r"^0+(?=\d)|[\s;].*|\.0*$", "", tags.get(key, "")).lower()
        if not re.fullmatch(pattern, value):
            found = f"is {tags[key]!r}" if key in tags else "is missing"
            name = key.replace("_", " ")
            raise FileContentError(f"In {header.name}, {name!r} {found}; it must be {right}.")
        tags[key] = value or "0"


def _ignore_value(tags: dict[str, str], header: Path) -> float | None:
    text = tags.get("data_ignore_value", "").strip("{} ")
    try:
        return float(text) if text else None
    except ValueError:
        raise FileContentError(
            f"In {header.name}, 'data ignore value' is {text!r}; it must be one number."
        ) from None
