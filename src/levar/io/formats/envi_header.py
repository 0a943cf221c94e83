"""An ENVI header, parsed by GDAL and then checked."""

import gzip
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rasterio.errors import RasterioIOError
from rasterio.io import DatasetReader, MemoryFile

from levar.io.formats import gdal
from levar.io.read.choices import FileContentError
from levar.io.read.wavelengths import in_nanometres
from levar.scene import Georeference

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

    def band_facts(
        self, bands: int, notes: list[str]
    ) -> tuple[np.ndarray | None, np.ndarray | None]:
        """The wavelengths and the good bands."""
        good = gdal.good_bands(gdal.listed(self.tags.get("bbl", "")), bands, notes)
        values = gdal.listed(self.tags.get("wavelength") or self.tags.get("wavelengths", ""))
        if not values:
            names = self.tags.get("band_names", "").split(",")
            return gdal.named_wavelengths(names, bands, notes), good
        unit = self.tags.get("wavelength_units", "").strip("{}")
        if not unit and "wavenumber" in self.tags.get("z_plot_titles", "").lower():
            notes.append("The file's wavelengths have no unit and look like wavenumbers; not used.")
            return None, good
        return in_nanometres(values, unit, bands, notes), good


def text_of(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(min(path.stat().st_size, _MAX_CHARACTERS)).lstrip()


def is_for_tiff(path: Path) -> bool:
    return bool(re.search(r"(?im)^\s*file type\s*=\s*(geo)?tiff", text_of(path)))


def parse(path: Path, notes: list[str]) -> Header:
    with _opened(path) as dataset:
        tags = gdal.lower_keys(dataset.tags(ns="ENVI"))
        if "interleave" in tags:
            tags["interleave"] = tags["interleave"].removeprefix(_AS_BIL)
        shape = gdal.checked_shape(dataset, path)
        check_layout(tags, shape, path)
        gdal.note_scaling(dataset, notes)
        dtype = np.dtype(dataset.dtypes[0])
        return Header(tags, shape, dtype, _ignore_value(tags, path), gdal.georeference(dataset))


@contextmanager
def _opened(header: Path) -> Iterator[DatasetReader]:
    """GDAL's view of a tidy copy of the header.

    Given the real one, GDAL would drop without a word all that follows a line of 10,000 bytes or
    an open brace, and would let a stale .aux.xml file overrule it.
    """
    text = re.sub(r"(?m)^[ \t]*;.*", "", text_of(header))
    text = re.sub(r"=\s*\{", "= {", text)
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


def check_layout(tags: dict[str, str], shape: tuple[int, ...], header: Path) -> None:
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
