"""ENVI cubes, and their ESRI cousins: raw numbers beside a text header.

GDAL parses the header. The numbers are read directly, which is several times as fast.
"""

import gzip
import math
import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from levar.io.formats import envi_header, gdal
from levar.io.formats.on_disk import LazyArray, RawSource, settle
from levar.io.read.choices import AmbiguousFileError, Choices, FileContentError, check_complete
from levar.io.read.registry import Siblings
from levar.scene import Scene

_STORED_ORDER = {"bsq": (0, 1, 2), "bil": (1, 0, 2), "bip": (1, 2, 0)}  # of (band, row, col)


def read(path: Path, choices: Choices) -> Scene:
    """Read a pair, given its header or its data file."""
    header = path if path.suffix.lower() == ".hdr" else Siblings.of(path).header_of(path)
    if header is None:
        raise FileContentError(
            f"{path.name} has no header: {path.stem}.hdr or {path.name}.hdr must be beside it."
        )
    text = envi_header.text_of(header)
    if not text.upper().startswith("ENVI"):
        return _read_esri(path, header, text, choices)
    notes: list[str] = []
    stated = envi_header.parse(header, notes)
    tags, nodata, place = stated.tags, stated.nodata, stated.georeference
    needed = int(tags["header_offset"]) + math.prod(stated.shape) * stated.dtype.itemsize
    data = _data_file(path, header, needed, choices)
    _check_length(data, needed, tags, notes)
    cube = _cube(data, stated, choices)
    wavelengths, good = stated.band_facts(len(cube), notes)
    if data.with_name(f"{data.name}.aux.xml").is_file():  # where a GIS keeps its additions
        with suppress(OSError), gdal.open_raster(data, "ENVI") as dataset:
            place = place or gdal.georeference(dataset)
            nodata = dataset.nodata if nodata is None else nodata
            if wavelengths is None and "wavelength" not in tags:
                wavelengths = gdal.band_wavelengths(dataset, list(dataset.indexes), notes)
    return Scene(
        settle(cube if len(cube) > 1 else cube.squeeze((0,)), choices),
        wavelengths,
        channel_axis=0,
        nodata=nodata,
        good_bands=good,
        georeference=place,
        notes=tuple(notes),
    )


def _data_file(path: Path, header: Path, needed: int | None, choices: Choices) -> Path:
    if path != header:
        return path
    files = Siblings.of(header).data_files(header)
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


def _cube(data: Path, stated: envi_header.Header, choices: Choices) -> np.ndarray | LazyArray:
    """The numbers, as (band, row, col)."""
    tags, count = stated.tags, math.prod(stated.shape)
    if re.search("[1-9]", tags.get("major_frame_offsets", "")) or (
        _is_compressed(tags) and choices.stays_on_disk(count * stated.dtype.itemsize)
    ):
        return _through_gdal(data, stated)
    order = _STORED_ORDER.get(tags["interleave"], (0, 1, 2))
    shape, axes = tuple(stated.shape[axis] for axis in order), np.argsort(order).tolist()
    dtype = stated.dtype.newbyteorder(">" if tags["byte_order"] == "1" else "<")
    offset = int(tags["header_offset"])
    if not _is_compressed(tags):
        return LazyArray(RawSource(data, offset, shape, dtype), axes)
    with gzip.open(data) as file:
        numbers = np.frombuffer(file.read(offset + count * dtype.itemsize), dtype, count, offset)
    return numbers.astype(stated.dtype).reshape(shape).transpose(axes)


def _through_gdal(data: Path, stated: envi_header.Header) -> LazyArray:
    """For the layouts in which only GDAL can seek. It must have read the header as we did."""
    with gdal.open_raster(data, "ENVI") as dataset:
        seen = gdal.lower_keys(dataset.tags(ns="ENVI"))
        envi_header.check_layout(seen, stated.shape, data)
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
        return Scene(
            settle(cube if shape[0] > 1 else cube.squeeze((0,)), choices),
            channel_axis=0,
            nodata=dataset.nodata,
            georeference=gdal.georeference(dataset),
        )
