"""GeoTIFF, and any other TIFF of one page."""

from pathlib import Path
from typing import Literal

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader

from levar.base.arrays import Array
from levar.io.formats import envi_header, gdal
from levar.io.formats.on_disk import LazyArray
from levar.io.read.choices import Choices
from levar.io.read.registry import Siblings
from levar.scene import Scene

_SAMPLE_ROWS = 256  # of a large file's fourth band, to tell what it is


def read(path: Path, choices: Choices) -> Scene:
    more_pages = _links_to_a_second_page(path)
    if more_pages:
        from levar.io.formats import tiff_stack

        if (scene := tiff_stack.read_if_plain(path, choices)) is not None:
            return scene
    with gdal.open_raster(path, "GTiff") as dataset:
        if not _is_stack(dataset, more_pages):
            return _one_page(dataset, path, choices)
        from levar.io.formats import tiff_stack

        scene = tiff_stack.read(path, choices)
        if scene.shape == dataset.shape:
            scene.nodata, scene.georeference = dataset.nodata, gdal.georeference(dataset)
        return scene


def _is_stack(dataset: DatasetReader, more_pages: bool) -> bool:
    """Whether there is more than one page of data. GDAL would read the first without a word."""
    about = dataset.get_tag_item("TIFFTAG_IMAGEDESCRIPTION") or ""
    if "\nimages=" in about or '"truncated": true' in about:  # only the first page is listed
        return True
    return more_pages and (
        not (dataset.overviews(1) or _has_mask_band(dataset)) or bool(dataset.subdatasets)
    )


def _links_to_a_second_page(path: Path) -> bool:
    """True also where that page is lost, as in a copy that broke off."""
    with path.open("rb") as file:
        start = file.read(16)
        order: Literal["little", "big"] = "little" if start[:2] == b"II" else "big"
        link, count, entry = (8, 8, 20) if b"+" in start[2:4] else (4, 2, 12)  # BigTIFF or not
        file.seek(int.from_bytes(start[link : 2 * link], order))
        file.seek(int.from_bytes(file.read(count), order) * entry, 1)
        return any(file.read(link))


def _one_page(dataset: DatasetReader, path: Path, choices: Choices) -> Scene:
    notes: list[str] = []
    gdal.checked_shape(dataset, path)
    bands = list(dataset.indexes)
    stored = LazyArray(gdal.GdalSource(path, dataset, bands))
    lazy = choices.stays_on_disk(stored.nbytes)
    cube = _on_disk(stored, path) if lazy else dataset.read()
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
    place = gdal.georeference(dataset)
    if place is None and (dataset.gcps[0] or dataset.tags(ns="RPC")):
        notes.append("The file is placed by control points, which results do not carry.")
    wavelengths = gdal.band_wavelengths(dataset, bands, notes)
    good = gdal.good_bands(gdal.band_tags(dataset, bands, "bbl"), len(bands), notes)
    # ENVI keeps what it knows about a TIFF in a header beside it.
    header = Siblings.of(path).header_of(path)
    if wavelengths is None and header and envi_header.is_for_tiff(header):
        wavelengths, good = envi_header.parse(header, notes).band_facts(len(bands), notes)
    return Scene(
        cube if len(bands) > 1 else cube.squeeze((0,)),
        wavelengths,
        valid,
        channel_axis=0,
        nodata=dataset.nodata,
        good_bands=good,
        georeference=place,
        notes=tuple(notes),
    )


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


def _on_disk(cube: LazyArray, path: Path) -> LazyArray:
    """`cube`, checked for missing data, and read directly if it is one uncompressed run."""
    import tifffile

    from levar.io.formats.tiff_stack import check_pages, raw_source

    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        check_pages([page], path)
        if not page.is_final:
            return cube
        apart, _, rows, columns, together = page.shaped
        shape = (apart, rows, columns) if together == 1 else (rows, columns, together)
        source = raw_source(file, path, page.dataoffsets[0], shape, cube.dtype)
        return LazyArray(source, (0, 1, 2) if together == 1 else (2, 0, 1))
