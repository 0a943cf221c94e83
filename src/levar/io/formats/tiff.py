"""TIFF: GeoTIFF, plain stacks, ImageJ and OME.

tifffile knows how the pages are arranged. GDAL knows the map, and brings every codec.
"""

import itertools
import math
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader

from levar.base.arrays import Array
from levar.io.formats import envi, gdal
from levar.io.formats.on_disk import LazyArray, RawSource, Selection, settle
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
from levar.labelled.conventions import good_flags
from levar.labelled.units import named_wavelengths, nanometres_per, pixel_size
from levar.labelled.variable import Variable
from levar.scene import Scene

_GDAL_TAGS = (33922, 34264, 42113)  # a tie point, a transform, a no-data value
_SAMPLE_ROWS = 256  # of a large file's fourth band, to tell what it is
# Cameras and editors write these dots per inch without measuring anything.
_PRINT_RESOLUTIONS = (1, 2.54, 25.4, 72, 96, 100, 120, 144, 150, 180, 200, 240, 300, 350)

PixelSize = tuple[float, float, str]  # width, height, unit


def read(path: Path, choices: Choices) -> Scene:
    with tifffile.TiffFile(path) as file:
        _check_page_list(file, path)
        extra = tifffile.FILETYPE.REDUCEDIMAGE | tifffile.FILETYPE.MASK
        series = [each for each in file.series if not each.keyframe.subfiletype & extra]
        series = series or list(file.series)
        page_by_page = len(series) > 1 and not file.is_ome and _are_like_pages(series)
        if page_by_page or len(series) == 1:
            refuse_variable(path, choices)
        chosen = series[0] if page_by_page else _chosen(series, path, choices.variable)
        notes: list[str] = []
        is_ome = chosen.kind == "ome"
        names, size = _of_ome(file, chosen) if is_ome else _of_imagej(file, chosen.keyframe, notes)
        lists_wavelengths = re.search("(Emission|Excitation)Wavelength=", file.ome_metadata or "")
        # tifffile stores three or four frames as the colours of one page.
        has_planes = any(chosen.sizes.get(axis, 1) > 1 for axis in ("time", "depth"))
        if len(series) == 1 and chosen.size == chosen.keyframe.size and not has_planes:
            with gdal.open_raster(path, "GTiff") as dataset:
                scene = _one_page(dataset, file, path, choices)
        else:
            image = _stack(file, series if page_by_page else [chosen], path, choices)
            scene = _scene_of_stack(image, names, file, path, choices)
    if scene.wavelengths is None:
        scene.wavelengths = named_wavelengths(names, scene.band_count, notes)
    if scene.wavelengths is None and lists_wavelengths:
        notes.append("The channels' wavelengths are not used: each band needs its own emission.")
    if not (scene.georeference or scene.pixel_size) and size:
        scene.pixel_size = pixel_size(*size, notes)
    scene.notes += tuple(notes)
    return scene


def _are_like_pages(series: list[Any]) -> bool:
    page = series[0].keyframe
    return all((each.shape, each.dtype) == (page.shape, page.dtype) for each in series)


def _of_ome(file: tifffile.TiffFile, series: Any) -> tuple[list[str], PixelSize | None]:
    """The channels' wavelengths or names, and the size of a pixel."""
    images = ElementTree.fromstring(file.ome_metadata or "").findall("{*}Image/{*}Pixels")
    pixels = images[[each is series for each in file.series].index(True)]
    names = [_channel_name(each.attrib) for each in pixels.findall("{*}Channel")]
    if not (width := pixels.get("PhysicalSizeX")):
        return names, None
    unit = pixels.get("PhysicalSizeXUnit", "um")
    height = float(pixels.get("PhysicalSizeY", width))
    height *= nanometres_per(pixels.get("PhysicalSizeYUnit", unit)) or 1
    return names, (float(width), height / (nanometres_per(unit) or 1), unit)


def _of_imagej(
    file: tifffile.TiffFile, page: Any, notes: list[str]
) -> tuple[list[str], PixelSize | None]:
    """The same, from ImageJ's labels and the resolution that any TIFF may state."""
    about = file.imagej_metadata or {}
    names = np.ravel(about.get("Labels", [])).tolist()[: about.get("channels")]
    unit = about.get("unit") or {2: "inch", 3: "cm", 4: "mm", 5: "um"}.get(page.resolutionunit, "")
    if "XResolution" not in page.tags or not nanometres_per(unit) or not all(page.resolution):
        return names, None
    per_inch = page.resolution[0] * 25.4e6 / (nanometres_per(unit) or 1)
    if not about.get("unit") or unit == "inch":
        if np.isclose(per_inch, _PRINT_RESOLUTIONS, rtol=0.002).any():
            return names, None
        notes.append(f"The file states {per_inch:,.0f} pixels per inch.")
    return names, (1 / page.resolution[0], 1 / page.resolution[1], str(unit))


def _channel_name(about: dict[str, str]) -> str:
    if value := about.get("EmissionWavelength"):
        unit = nanometres_per(about.get("EmissionWavelengthUnit", "nm")) or 1
        return f"{float(value) * unit:f} nm"
    return about.get("Name", "")


def _one_page(
    dataset: DatasetReader, file: tifffile.TiffFile, path: Path, choices: Choices
) -> Scene:
    notes = choices.axis_note()
    gdal.checked_shape(dataset, path)
    bands = list(dataset.indexes)
    stored = LazyArray(gdal.GdalSource(path, dataset, bands))
    lazy = choices.stays_on_disk(stored.nbytes)
    cube = settle(_on_disk(stored, file, path), choices) if lazy else dataset.read()
    colours = dataset.colorinterp
    valid = None
    if len(bands) > 1 and colours[-1] == ColorInterp.alpha:
        if _is_alpha(cube):
            valid = _plane(dataset, path, bands.pop()) if lazy else cube[bands.pop() - 1]
            cube = LazyArray(gdal.GdalSource(path, dataset, bands)) if lazy else cube[:-1]
        else:
            notes.append("The last band is marked as alpha, but holds data; it is kept as a band.")
    if _has_mask_band(dataset):
        valid = _plane(dataset, path, 1, masks=True) if lazy else dataset.read_masks(1)
    if colours[0] == ColorInterp.palette:
        notes.append("Values are as stored: the file's colour table is not applied.")
    gdal.note_scaling(dataset, notes)
    facts = {
        "wavelengths": gdal.band_wavelengths(dataset, bands, notes),
        "good_bands": good_flags(gdal.band_tags(dataset, bands, "bbl"), len(bands), notes),
        "nodata": dataset.nodata,
        "georeference": gdal.georeference(dataset),
    }
    if facts["georeference"] is None and (dataset.gcps[0] or dataset.tags(ns="RPC")):
        notes.append(gdal.CONTROL_POINTS)
    # ENVI keeps what it knows about a TIFF in a header beside it.
    if header := Siblings.of(path).header_of(path):
        text = envi.text_of(header)
        if re.search(r"(?im)^\s*file type\s*=\s*(geo)?tiff", text):
            stated = envi.parse(text, header, notes).facts(len(bands), notes)
            facts = stated | {name: fact for name, fact in facts.items() if fact is not None}
    cube = cube if len(bands) > 1 else cube.squeeze((0,))
    return Scene(cube, valid=valid, channel_axis=0, notes=tuple(notes), **facts)


def _has_mask_band(dataset: DatasetReader) -> bool:
    return dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]


def _is_alpha(cube: np.ndarray | LazyArray) -> bool:
    """GDAL and tifffile mark any fourth band as alpha, near infrared too. Real alpha is flat."""
    middle = cube.shape[1] // 2
    rows = slice(max(0, middle - _SAMPLE_ROWS), middle + _SAMPLE_ROWS)
    band = cube[-1] if isinstance(cube, np.ndarray) else cube[-1, rows]
    visible = band[band != 0]
    if not visible.size:
        return isinstance(cube, LazyArray)  # nobody saves a picture that is wholly transparent
    return bool(np.count_nonzero(visible == visible.max()) >= visible.size / 4)


def _plane(dataset: DatasetReader, path: Path, band: int, *, masks: bool = False) -> Array:
    import dask.array as da

    source = gdal.GdalSource(path, dataset, [band], masks=masks)
    return da.from_array(LazyArray(source, (1, 2)), chunks=(2048, 8192))


def _on_disk(cube: LazyArray, file: tifffile.TiffFile, path: Path) -> LazyArray:
    """`cube`, checked for missing data, and read directly if it is one uncompressed run."""
    page = file.pages.first
    _check_pages([page], path)
    if not page.is_final:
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
    if any(code in file.pages.first.tags for code in _GDAL_TAGS) or has_map_sidecar(path):
        with gdal.open_raster(path, "GTiff") as dataset:
            if scene.shape == dataset.shape:
                scene.nodata, scene.georeference = dataset.nodata, gdal.georeference(dataset)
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
