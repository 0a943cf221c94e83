"""TIFF: GeoTIFF, plain stacks, ImageJ and OME.

tifffile knows how the pages are arranged. GDAL knows the map, and brings every codec.
"""

import itertools
import math
import re
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from levar.io.formats import camera, envi, gdal, linked, raster, tiff_tags
from levar.io.formats.on_disk import LazyArray, RawSource, Selection
from levar.io.read.choices import (
    AmbiguousFileError,
    Choices,
    FileContentError,
    check_claim,
    check_complete,
    refuse_variable,
)
from levar.io.read.containers import scene_from
from levar.io.read.registry import Siblings, has_map_sidecar
from levar.labelled.units import named_wavelengths, pixel_size
from levar.labelled.variable import Variable
from levar.scene import Scene

_GDAL_TAGS = (33922, 34264, 42113)  # a tie point, a transform, a no-data value
_AS_STORED = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)  # by GDAL
_PILLOW_CONVERTS = (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB, PHOTOMETRIC.PALETTE)


def read(path: Path, choices: Choices) -> Scene:
    with tifffile.TiffFile(path) as file:
        _check_page_list(file, path)
        series, ome_pixels = _own_series(file, path)
        page_by_page = len(series) > 1 and not file.is_ome and _are_like_pages(series)
        if page_by_page or len(series) == 1:
            refuse_variable(path, choices)
        chosen = series[0] if page_by_page else _chosen(series, path, choices.variable)
        page = chosen.keyframe
        notes: list[str] = []
        if chosen.kind == "ome":
            names, size = tiff_tags.of_ome(ome_pixels[id(chosen)])
        else:
            names, size = tiff_tags.of_page(file, page, notes)
        # tifffile stores three or four frames as the colours of one page.
        has_planes = any(chosen.sizes.get(axis, 1) > 1 for axis in ("time", "depth"))
        is_one_page = len(series) == 1 and chosen.size == page.size and not has_planes
        if is_one_page and _is_for_pillow(file, path, choices):
            from levar.io.formats import picture

            return picture.read(path, choices)
        if is_one_page:
            scene = _one_page(file, path, choices)
        else:
            image = _stack(file, series if page_by_page else [chosen], path, choices)
            scene = _scene_of_stack(image, names, file, path, choices)
        scene = tiff_tags.as_seen(scene, page, notes, with_profile=not choices.holds_marks)
        scene.camera_position = tiff_tags.position_of(page)
        lens = tiff_tags.lens_of(page) if scene.band_count == 1 else None
        lists_wavelengths = re.search("(Emission|Excitation)Wavelength=", file.ome_metadata or "")
    if scene.camera_position and not scene.georeference:
        notes.append(camera.HAS_POSITION)
    if scene.wavelengths is None and lens:
        scene.wavelengths = np.array([lens.wavelength])
        scene.band_widths = np.array([lens.width]) if lens.width else None
    if scene.wavelengths is None:
        scene.wavelengths = named_wavelengths(names, scene.band_count, notes)
    if scene.wavelengths is None and lists_wavelengths:
        notes.append("The channels' wavelengths are not used: each band needs its own emission.")
    if not (scene.georeference or scene.pixel_size) and size:
        scene.pixel_size = pixel_size(*size, notes)
    scene.notes += tuple(notes)
    return scene


def _own_series(file: tifffile.TiffFile, path: Path) -> tuple[list[Any], dict[int, Any]]:
    """The file's images, less previews and masks; and OME's Pixels element by the id of each.

    A microscope that saves a file for each position describes all of them in every file.
    """
    series = list(file.series)
    described = linked.ome_images(file.ome_metadata or "", path) if series[0].kind == "ome" else []
    pairs = list(zip(series, described, strict=False))
    if len(series) == len(described):
        series = [each for each, (_, files) in pairs if path in files] or series
    extra = tifffile.FILETYPE.REDUCEDIMAGE | tifffile.FILETYPE.MASK
    whole = [each for each in series if not each.keyframe.subfiletype & extra]
    return whole or series, {id(each): pixels for each, (pixels, _) in pairs}


def _is_for_pillow(file: tifffile.TiffFile, path: Path, choices: Choices) -> bool:
    """Whether this is an ordinary picture in CMYK, Lab or a palette.

    A map's or a microscope's colour table only tints values that are measured.
    """
    page = file.pages.first
    is_measured = file.is_imagej or file.is_ome or _is_placed(file, path) or page.bitspersample > 8
    is_labels = choices.holds_marks and page.photometric == PHOTOMETRIC.PALETTE
    return page.photometric in _PILLOW_CONVERTS and not (is_measured or is_labels)


def _is_placed(file: tifffile.TiffFile, path: Path) -> bool:
    return any(code in file.pages.first.tags for code in _GDAL_TAGS) or has_map_sidecar(path)


def _are_like_pages(series: list[Any]) -> bool:
    page = series[0].keyframe
    return all((each.shape, each.dtype) == (page.shape, page.dtype) for each in series)


def _one_page(file: tifffile.TiffFile, path: Path, choices: Choices) -> Scene:
    with gdal.open_raster(path, "GTiff") as dataset:
        stored = raster.stored_cube(dataset, path)
        if choices.stays_on_disk(stored.nbytes):
            stored = _on_disk(stored, file, path)
        scene = raster.scene_of(dataset, stored, path, choices)
    # ENVI keeps what it knows about a TIFF in a header beside it.
    header = Siblings.of(path).header_of(path)
    text = envi.text_of(header) if header else ""
    if not (header and re.search(r"(?im)^\s*file type\s*=\s*(geo)?tiff", text)):
        return scene
    notes = list(scene.notes)
    stated = envi.parse(text, header, notes).facts(scene.band_count, notes)
    lacking = {name: fact for name, fact in stated.items() if getattr(scene, name) is None}
    return scene.replace(**lacking, notes=tuple(notes))


def _on_disk(cube: LazyArray, file: tifffile.TiffFile, path: Path) -> LazyArray:
    """`cube`, checked for missing data, and read directly if it is one uncompressed run."""
    page = file.pages.first
    _check_pages([page], path)
    if not page.is_final or page.photometric not in _AS_STORED:
        return cube
    apart, _, rows, columns, together = page.shaped
    shape = (apart, rows, columns) if together == 1 else (rows, columns, together)
    source = _raw_source(file, path, page.dataoffsets[0], shape, cube.dtype)
    return LazyArray(source, (0, 1, 2) if together == 1 else (2, 0, 1))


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


def _scene_of_stack(
    image: Variable, names: list[str], file: tifffile.TiffFile, path: Path, choices: Choices
) -> Scene:
    shape = image.array.shape
    if len(shape) == 3 and "T" not in image.axis_names and _are_bands(names, shape[0]):
        image.axis_names = tuple("CYX")  # ImageJ calls any pages slices, until told otherwise
    # tifffile writes a (row, col, band) array as one page a row, and leaves the axes unnamed.
    few_pages = shape[0] <= min(shape[-1], max(16, min(shape[-2:]) // 2))
    unnamed = Choices(channel_axis=choices.channel_axis, lazy=choices.lazy)
    scene = scene_from([image], path, unnamed, usual_axis=0 if few_pages else None)
    if _is_placed(file, path):
        with gdal.open_raster(path, "GTiff") as dataset:
            if scene.shape == dataset.shape:
                scene.nodata = dataset.nodata
                scene.georeference = gdal.georeference(dataset)
    return scene


def _are_bands(labels: list[str], pages: int) -> bool:
    """Whether the pages are labelled with wavelengths in nm. Micrometres may as well be depths."""
    in_nm = all(re.search(r"nm|^\d{3}", label, re.I) for label in labels)
    return in_nm and named_wavelengths(labels, pages, []) is not None


def _stack(file: tifffile.TiffFile, series: list[Any], path: Path, choices: Choices) -> Variable:
    if len(series) > 1:
        pages = [each.keyframe for each in series]
        _check_pages(pages, path)
        return _from_pages(path, pages, (len(pages),), "I")
    (chosen,) = series
    page_axes = len(chosen.keyframe.shape)
    names = chosen.axes if "Q" not in chosen.axes or "S" in chosen.axes else ""
    check_claim(path, 1, chosen.keyframe.shape)
    if chosen.dataoffset is not None:
        source = _raw_source(file, path, chosen.dataoffset, chosen.shape, chosen.dtype)
        return Variable("", LazyArray(source), axis_names=tuple(names))
    if None in (pages := list(chosen.pages)):
        raise FileContentError(f"{path.name} lacks some of the pages that it describes.")
    _check_pages(pages, path)
    if _needs_no_codec(chosen.keyframe) and not choices.stays_on_disk(chosen.nbytes):
        return Variable("", chosen.asarray(), axis_names=tuple(names))
    counts = chosen.shape[:-page_axes]
    if not counts:  # the planes are the samples of one page
        array = LazyArray(PagesSource(path, pages, ()))
        return Variable("", array, axis_names=(names.strip("YX"), "Y", "X"))
    if math.prod(counts) != len(pages):  # a page has an axis of length one
        counts = (len(pages),)
    return _from_pages(path, pages, counts, names[: len(counts)])


def _needs_no_codec(page: Any) -> bool:
    """Whether tifffile decodes this by itself, which spares opening each page with GDAL."""
    kinds = tifffile.COMPRESSION
    plain = page.compression in (kinds.NONE, kinds.ADOBE_DEFLATE, kinds.DEFLATE)
    return plain and page.predictor <= 2 and page.bitspersample % 8 == 0


def _from_pages(path: Path, pages: list[Any], counts: tuple[int, ...], names: str) -> Variable:
    array = LazyArray(PagesSource(path, pages, counts))
    if array.shape[-3] == 1:
        return Variable("", array.squeeze((len(counts),)), axis_names=tuple(names and names + "YX"))
    return Variable("", array, axis_names=tuple(names and names + "SYX"))


def _chosen(series: list[Any], path: Path, name: str | None) -> Any:
    by_name = {f"series {number}": each for number, each in enumerate(series)}
    if len(series) == 1:
        return series[0]
    if name in by_name:
        return by_name[name]
    raise AmbiguousFileError(
        f"{path.name} holds {len(series)} images{f', and none is {name!r}' if name else ''}.",
        "variable",
        {f"{key} {each.shape}": key for key, each in by_name.items()},
    )


def _check_page_list(file: tifffile.TiffFile, path: Path) -> None:
    """A file that was cut short ends in a link to a page that is not there."""
    listed = (file.imagej_metadata or {}).get("images", 1) * file.pages.first.nbytes
    if file.is_imagej and file.pages.first.compression == tifffile.COMPRESSION.NONE:
        check_complete(path, file.filehandle.size, listed)
    file.filehandle.seek(file.pages.next_page_offset or 0)
    if any(file.filehandle.read(file.tiff.offsetsize)):
        raise FileContentError(
            f"{path.name} breaks off after page {len(file.pages)}; the copy may be incomplete."
        )


def _check_pages(pages: list[Any], path: Path) -> None:
    """Refuse pages whose data would lie past the end of the file."""
    for page in pages:
        ends = np.add(page.dataoffsets, page.databytecounts)
        check_complete(path, page.parent.filehandle.size, int(ends.max()))
        if len(ends) < math.prod(page.keyframe.chunked):
            raise FileContentError(f"{path.name} claims more pixels than it holds.")


def _raw_source(
    file: tifffile.TiffFile, path: Path, offset: int, shape: tuple[int, ...], dtype: Any
) -> RawSource:
    return RawSource(path, offset, shape, np.dtype(dtype).newbyteorder(file.byteorder))
