"""TIFF files of several pages: plain stacks, ImageJ and OME.

tifffile knows how the pages are arranged. GDAL decodes them, since it brings every codec.
"""

import itertools
import math
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from levar.io.formats import gdal
from levar.io.formats.on_disk import LazyArray, RawSource, Selection, Source
from levar.io.read.choices import (
    AmbiguousFileError,
    Choices,
    FileContentError,
    check_claim,
    check_complete,
)
from levar.io.read.containers import scene_from
from levar.io.read.variable import Variable
from levar.scene import Scene

_GDAL_TAGS = (33922, 34264, 42113)  # a tie point, a transform, a no-data value
_WORLD_FILES = (".tfw", ".tifw", ".wld")


class PagesSource:
    """Like pages as one array: the axes of `counts`, then (sample, row, col)."""

    def __init__(self, path: Path, pages: list[Any], counts: tuple[int, ...]) -> None:
        self.path = path
        # An OME series may lie in several files.
        names = [f"GTIFF_DIR:off:{page.offset}:{page.parent.filehandle.path}" for page in pages]
        self.names = np.array(names).reshape(counts)
        with gdal.open_raster(names[0], "GTiff") as dataset:
            self.page = gdal.GdalSource(path, dataset, list(dataset.indexes))
        self.shape = (*counts, *self.page.shape)
        self.dtype = self.page.dtype
        self.chunks = (*[1] * len(counts), *self.page.chunks)

    def read(self, selection: Selection) -> np.ndarray:
        out = np.empty([len(part) for part in selection], self.dtype)
        pages = itertools.product(*selection[:-3])
        for place, index in zip(np.ndindex(out.shape[:-3]), pages, strict=True):
            out[place] = self.page.read(selection[-3:], str(self.names[index]))
        return out


def read(path: Path, choices: Choices) -> Scene:
    with tifffile.TiffFile(path) as file:
        return _scene(file, path, choices)


def read_if_plain(path: Path, choices: Choices) -> Scene | None:
    """The stack, if GDAL could add nothing to it. That spares a millisecond or more."""
    sidecars = [Path(f"{path}.aux.xml"), *map(path.with_suffix, _WORLD_FILES)]
    with tifffile.TiffFile(path) as file:
        tagged = any(code in file.pages.first.tags for code in _GDAL_TAGS)
        if tagged or any(map(Path.exists, sidecars)) or not file.is_shaped:
            return None
        return _scene(file, path, choices) if file.series[0].ndim > 2 else None


def _scene(file: tifffile.TiffFile, path: Path, choices: Choices) -> Scene:
    _check_page_list(file, path)
    image = _image(file, path, choices)
    shape = image.array.shape
    # tifffile writes a (row, col, band) array as one page a row, and leaves the axes unnamed.
    few_pages = shape[0] <= min(shape[-1], max(16, min(shape[-2:]) // 2))
    usual = 0 if few_pages else None
    return scene_from([image], path, choices, usual_axis=usual)


def _image(file: tifffile.TiffFile, path: Path, choices: Choices) -> Variable:
    series = [each for each in file.series if not each.keyframe.is_reduced] or list(file.series)
    first = series[0]
    alike = all((each.shape, each.dtype) == (first.keyframe.shape, first.dtype) for each in series)
    if len(series) > 1 and alike:  # written page by page
        pages = [each.keyframe for each in series]
        check_pages(pages, path)
        return _from_pages(path, pages, (len(pages),), "Z")
    chosen = _chosen(series, path, choices.variable)
    page_axes = len(chosen.keyframe.shape)
    names = chosen.axes if "Q" not in chosen.axes or "S" in chosen.axes else ""
    check_claim(path, 1, chosen.keyframe.shape)
    if chosen.dataoffset is not None:
        source = raw_source(file, path, chosen.dataoffset, chosen.shape, chosen.dtype)
        return Variable("", LazyArray(source), axis_names=tuple(names))
    if None in (pages := list(chosen.pages)):
        raise FileContentError(f"{path.name} lacks some of the pages that it describes.")
    check_pages(pages, path)
    if _needs_no_codec(chosen.keyframe) and not choices.stays_on_disk(chosen.nbytes):
        return Variable("", chosen.asarray(), axis_names=tuple(names))
    counts = chosen.shape[:-page_axes]
    if math.prod(counts) != len(pages):  # a page has an axis of length one
        counts = (len(pages),)
    return _from_pages(path, pages, counts, names[: len(counts)])


def _needs_no_codec(page: Any) -> bool:
    """Whether tifffile decodes this by itself, which spares opening each page with GDAL."""
    kinds = tifffile.COMPRESSION
    plain = page.compression in (kinds.NONE, kinds.ADOBE_DEFLATE, kinds.DEFLATE)
    return plain and page.predictor <= 2 and page.bitspersample % 8 == 0


def _from_pages(path: Path, pages: list[Any], counts: tuple[int, ...], names: str) -> Variable:
    source: Source = PagesSource(path, pages, counts)
    array = LazyArray(source)
    if source.shape[-3] == 1:
        return Variable("", array.squeeze((len(counts),)), axis_names=tuple(names and names + "YX"))
    return Variable("", array, axis_names=tuple(names and names + "SYX"))


def _chosen(series: list[Any], path: Path, name: str | None) -> Any:
    by_name = {f"series {number}": each for number, each in enumerate(series)}
    if len(series) == 1:
        return series[0]
    if name in by_name:
        return by_name[name]
    raise AmbiguousFileError(
        f"{path.name} holds {len(series)} images.",
        "variable",
        {f"{key} {each.shape}": key for key, each in by_name.items()},
    )


def _check_page_list(file: tifffile.TiffFile, path: Path) -> None:
    """A file that was cut short ends in a link to a page that is not there."""
    listed = (file.imagej_metadata or {}).get("images", 1) * file.pages.first.nbytes
    if file.pages.first.compression == tifffile.COMPRESSION.NONE:
        check_complete(path, file.filehandle.size, listed)
    file.filehandle.seek(file.pages.next_page_offset or 0)
    if any(file.filehandle.read(file.tiff.offsetsize)):
        raise FileContentError(
            f"{path.name} breaks off after page {len(file.pages)}; the copy may be incomplete."
        )


def check_pages(pages: list[Any], path: Path) -> None:
    """Refuse pages whose data would lie past the end of the file."""
    for page in pages:
        ends = np.add(page.dataoffsets, page.databytecounts)
        check_complete(path, page.parent.filehandle.size, int(ends.max()))
        if len(ends) < math.prod(page.keyframe.chunked):
            raise FileContentError(f"{path.name} claims more pixels than it holds.")


def raw_source(
    file: tifffile.TiffFile, path: Path, offset: int, shape: tuple[int, ...], dtype: Any
) -> RawSource:
    return RawSource(path, offset, shape, np.dtype(dtype).newbyteorder(file.byteorder))
