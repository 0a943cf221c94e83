"""ENVI cubes, and their ESRI cousins: raw numbers beside a text header.

GDAL parses the header. The numbers are read directly, which is several times as fast.
"""

import gzip
import math
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from rasterio.io import DatasetReader, MemoryFile

from levar.io import gdal
from levar.io.choices import AmbiguousFileError, Choices, FileContentError, check_complete
from levar.io.envi_files import data_files, header_of
from levar.io.lazy import LazyArray, settle
from levar.io.raw import RawSource
from levar.io.wavelengths import in_nanometres
from levar.scene import Scene

_STORED_ORDER = {"bsq": (0, 1, 2), "bil": (1, 0, 2), "bip": (1, 2, 0)}  # of (band, row, col)
_HEADER_CHARACTERS = 2**24
_EMPTY_DATA = gzip.compress(b"  ")  # opens whether or not the header says "compressed"


def read(path: Path, choices: Choices) -> Scene:
    """Read a pair, given its header or its data file."""
    header = path if path.suffix.lower() == ".hdr" else header_of(path)
    if header is None:
        raise FileContentError(
            f"{path.name} has no header: {path.stem}.hdr or {path.name}.hdr must be beside it."
        )
    with header.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(_HEADER_CHARACTERS).lstrip()
    if not text.upper().startswith("ENVI"):
        return _read_esri(header, text, _data_file(path, header, None, choices), choices)
    notes: list[str] = []
    with _parsed(header, text) as dataset:
        tags = gdal.lower_keys(dataset.tags(ns="ENVI"))
        shape, dtype = gdal.checked_shape(dataset, header), np.dtype(dataset.dtypes[0])
        nodata, place = _ignore_value(tags, header), gdal.georeference(dataset)
        gdal.note_scaling(dataset, notes)
    _check_layout(tags, shape, header)
    needed = int(tags.get("header_offset", 0)) + math.prod(shape) * dtype.itemsize
    data = _data_file(path, header, needed, choices)
    _check_length(data, needed, tags, notes)
    cube = _cube(data, shape, dtype, tags)
    wavelengths = _wavelengths(tags, len(cube), notes)
    if data.with_name(f"{data.name}.aux.xml").is_file():  # where a GIS keeps its additions
        with suppress(OSError), gdal.open_raster(data, "ENVI") as dataset:
            place = place or gdal.georeference(dataset)
            nodata = dataset.nodata if nodata is None else nodata
            if "wavelength" not in tags:
                wavelengths = gdal.band_wavelengths(dataset, list(dataset.indexes), notes)
    return Scene(
        settle(cube if len(cube) > 1 else cube.squeeze((0,)), choices),
        wavelengths,
        nodata=nodata,
        good_bands=gdal.good_bands(gdal.listed(tags.get("bbl", "")), len(cube), notes),
        georeference=place,
        notes=tuple(notes),
    )


@contextmanager
def _parsed(header: Path, text: str) -> Iterator[DatasetReader]:
    """The header as GDAL understands it.

    GDAL is given a tidy copy. It would drop, without a word, all that follows a line of 10,000
    characters or an open brace, and it would let a stale .aux.xml file overrule the header.
    """
    text = re.sub(r"(?m)^\s*;.*", "", text)
    if unclosed := re.search(r"(?m)^(.*)=\s*\{[^}]*(\Z|\n[\w ]+=\s*\{)", text):
        raise FileContentError(f"In {header.name}, {unclosed[1].strip()!r} lacks its closing }}.")
    text = re.sub(r"=\s*\{", "= {", text)
    text = re.sub(r"(?m)^.{9000,}", lambda line: line[0].replace(",", ",\n"), text)
    folder = uuid.uuid4().hex
    with (
        MemoryFile(text.encode(), dirname=folder, filename="cube.hdr"),
        MemoryFile(_EMPTY_DATA, dirname=folder, filename="cube") as data,
        gdal.open_raster(data.name, "ENVI") as dataset,
    ):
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


def _data_file(path: Path, header: Path, needed: int | None, choices: Choices) -> Path:
    if path != header:
        return path
    with os.scandir(header.parent) as entries:
        names = [entry.name for entry in entries if entry.name.startswith(header.stem)]
    files = data_files(header, map(header.with_name, names))
    files = [file for file in files if file.name == choices.variable] or files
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
    if found > needed > 1 and "major_frame_offsets" not in tags:  # GDAL pads one byte to two
        sizes = f"{data.name} holds {found} bytes, but its header describes {needed} bytes"
        if found % needed == 0:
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


def _cube(data: Path, shape: tuple[int, ...], dtype: np.dtype, tags: dict[str, str]) -> LazyArray:
    if _is_compressed(tags) or re.search("[1-9]", tags.get("major_frame_offsets", "")):
        with gdal.open_raster(data, "ENVI") as dataset:
            seen = gdal.lower_keys(dataset.tags(ns="ENVI"))
            _check_layout(seen, shape, data)
            if any(seen.get(key) != tags.get(key) for key in ("byte_order", "file_compression")):
                raise FileContentError(f"The header of {data.name} has a line that is too long.")
            return LazyArray(gdal.GdalSource(data, dataset, list(dataset.indexes)))
    order = _STORED_ORDER.get(tags["interleave"], (0, 1, 2))
    stored = dtype.newbyteorder(">" if tags["byte_order"] == "1" else "<")
    source = RawSource(data, int(tags["header_offset"]), tuple(shape[at] for at in order), stored)
    return LazyArray(source, [order.index(axis) for axis in range(3)])


def _wavelengths(tags: dict[str, str], bands: int, notes: list[str]) -> np.ndarray | None:
    values = gdal.listed(tags.get("wavelength") or tags.get("wavelengths", ""))
    if not values:
        return gdal.named_wavelengths(tags.get("band_names", "").split(","), bands, notes)
    unit = tags.get("wavelength_units", "").strip("{}")
    if not unit and "wavenumber" in tags.get("z_plot_titles", "").lower():
        notes.append("The file's wavelengths have no unit and seem to be wavenumbers; not used.")
        return None
    return in_nanometres(values, unit, bands, notes)


def _read_esri(header: Path, text: str, data: Path, choices: Choices) -> Scene:
    if "ncols" not in text.lower():
        raise FileContentError(
            f"{header.name} is not an ENVI header, whose first line is the word ENVI."
        )
    with gdal.open_raster(data, "EHdr") as dataset:
        shape = gdal.checked_shape(dataset, header)
        cube = LazyArray(gdal.GdalSource(data, dataset, list(dataset.indexes)))
        skipped = re.search(r"(?i)skipbytes\s+(\d+)", text)
        check_complete(data, data.stat().st_size, cube.nbytes + int(skipped[1] if skipped else 0))
        return Scene(
            settle(cube if shape[0] > 1 else cube.squeeze((0,)), choices),
            nodata=dataset.nodata,
            georeference=gdal.georeference(dataset),
        )
