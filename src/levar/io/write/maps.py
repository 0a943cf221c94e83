"""Scores and masks as GeoTIFF, ENVI or Zarr, written strip by strip in bounded memory.

GDAL only encodes the georeferencing. The pixels go through Python's own files, since GDAL can
lose the error of a full disk when it closes a file, and is slow to import.
"""

import io
import math
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from levar.base.arrays import Array, is_dask
from levar.base.progress import in_turn
from levar.georeference import Georeference

# The suffixes of each format's files. The first holds the pixels.
FORMATS = {"geotiff": (".tif",), "envi": (".img", ".hdr"), "zarr": (".zarr",)}

TILE = 256
ZARR_CHUNK = 1024
STRIP_BYTES = 128 * 2**20
SMALL_BYTES = 256 * 2**20  # the score of a 33-megapixel photograph; larger maps are read by tiles

# Deflating a noisy score takes longer than making it, so one row in this many is tried first.
_SAMPLED_ROWS = 32
_WORTH_DEFLATING = 0.25  # of its size

_GEOTIFF_TAGS = (33550, 33922, 34264, 34735, 34736, 34737)
_NODATA_TAG = 42113


def suffixes(format: str) -> tuple[str, ...]:
    """The suffixes of a format's files, or an error that lists the formats."""
    if format not in FORMATS:
        raise ValueError(f"format must be {' or '.join(map(repr, FORMATS))}, not {format!r}.")
    return FORMATS[format]


def is_small(array: Array) -> bool:
    """Whether a TIFF of this map is laid out for ImageJ."""
    return isinstance(array, np.ndarray) and array.nbytes <= SMALL_BYTES


def fits_32_bits(score: np.ndarray) -> bool:
    with np.errstate(over="ignore"):
        return np.array_equal(score.astype(np.float32), score, equal_nan=True)


def write_map(
    path: Path, array: Array, *, nodata: float, georeference: Georeference | None = None
) -> None:
    """Write (row, col) or (plane..., row, col), with planes as bands. The suffix sets the format.

    `path` should be a draft from `levar.base.atomic`.
    """
    if array.ndim > 3:
        array = array.reshape(-1, *array.shape[-2:])
    if georeference and georeference.transform is None:  # a swath has no grid
        georeference = None
    writer = {".tif": _write_geotiff, ".img": _write_envi, ".zarr": _write_zarr}[path.suffix]
    writer(path, array, nodata, georeference)


def strips(array: Array, multiple: int = 1) -> Iterator[tuple[tuple[Any, ...], np.ndarray]]:
    """(index, values) of whole rows, in order. Each strip's height is a multiple of `multiple`."""
    *planes, rows, columns = array.shape
    fitting = STRIP_BYTES // (columns * array.dtype.itemsize)
    if is_dask(array) and array.chunksize[-2] <= fitting:  # so that a chunk is computed once
        fitting -= fitting % array.chunksize[-2]
    height = max(fitting - fitting % multiple, multiple)
    tops = range(0, rows, height)
    for *plane, step in in_turn(list(np.ndindex(*planes, len(tops))), 0.5):
        index = (*plane, slice(tops[step], tops[step] + height))
        values = array[index]
        if is_dask(values):
            from levar.blocks.chunks import compute

            (values,) = compute([values])
        yield index, np.asarray(values)


def _write_geotiff(
    path: Path, array: Array, nodata: float, georeference: Georeference | None
) -> None:
    import tifffile

    # GIS programs take the planes of a stack as bands, and ImageJ as pages.
    as_bands = array.ndim == 3 and len(array) > 1 and bool(georeference or not is_small(array))
    pieces, layout = _in_strips(array) if is_small(array) else _in_tiles(array)
    tifffile.imwrite(
        path,
        pieces,
        shape=array.shape,
        photometric="minisblack",
        planarconfig="separate" if as_bands else None,
        metadata=None,
        software="levar",
        extratags=[(_NODATA_TAG, "s", 0, f"{nodata:g}", True), *_geotiff_tags(georeference)],
        **layout,
    )


def _in_strips(array: np.ndarray) -> tuple[Iterator[bytes], dict[str, Any]]:
    """Each plane as one strip, and their layout. ImageJ reads neither tiles nor 64 bits."""
    if array.dtype == np.float64 and fits_32_bits(array):
        array = array.astype(np.float32)
    sample = array[..., ::_SAMPLED_ROWS, :].tobytes()
    deflate = len(zlib.compress(sample, 1)) < _WORTH_DEFLATING * len(sample)
    planes = array.reshape(-1, *array.shape[-2:])
    return (_encoded(plane, deflate) for plane in in_turn(planes, 0.5)), {
        "dtype": array.dtype,
        "rowsperstrip": array.shape[-2],
        "compression": "zlib" if deflate else None,
    }


def _in_tiles(array: Array) -> tuple[Iterator[bytes], dict[str, Any]]:
    """The encoded tiles, and their layout."""
    height, width = (min(TILE, 16 * math.ceil(side / 16)) for side in array.shape[-2:])
    is_mask = array.dtype.itemsize == 1  # a mask shrinks a hundredfold; a score hardly at all
    pieces = (
        _encoded(_padded(strip[top : top + height, left : left + width], height, width), is_mask)
        for _, strip in strips(array, height)
        for top in range(0, strip.shape[0], height)
        for left in range(0, strip.shape[1], width)
    )
    padded = math.prod(array.shape[:-2]) * (array.shape[-2] + height) * (array.shape[-1] + width)
    return pieces, {
        "dtype": array.dtype,
        "tile": (height, width),
        "compression": "zlib" if is_mask else None,
        "bigtiff": padded * array.dtype.itemsize > 2**32 - 2**25,
    }


def _padded(tile: np.ndarray, height: int, width: int) -> np.ndarray:
    if tile.shape == (height, width):
        return tile
    return np.pad(tile, [(0, height - tile.shape[0]), (0, width - tile.shape[1])])


def _encoded(piece: np.ndarray, deflate: bool) -> bytes:
    """A piece as stored. Given an array, tifffile would use `tofile`, which hides why it failed."""
    return zlib.compress(piece.tobytes(), 1) if deflate else piece.tobytes()


def _geotiff_tags(georeference: Georeference | None) -> list[Any]:
    """The tags that GDAL gives a tiny image at this place."""
    if georeference is None:
        return []
    import tifffile

    buffer = io.BytesIO()
    with _tiny_model(buffer, "GTiff", "uint8", None, georeference) as dataset:
        dataset.write(np.zeros((1, 2, 2), np.uint8))
    buffer.seek(0)
    with tifffile.TiffFile(buffer) as tiff:
        return [tag.astuple() for tag in tiff.pages.first.tags if tag.code in _GEOTIFF_TAGS]


def _write_envi(path: Path, array: Array, nodata: float, georeference: Georeference | None) -> None:
    # The header is that of a tiny model in this CRS, with the real sizes and place put in.
    sizes = dict(zip(("bands", "lines", "samples"), (1, *array.shape)[-3:], strict=True))
    upright = georeference and Georeference((2, 0, 0, 0, -2, 0), georeference.crs)
    with TemporaryDirectory() as scratch:
        with _tiny_model(Path(scratch, "model.img"), "ENVI", array.dtype.name, nodata, upright):
            pass
        header = Path(scratch, "model.hdr").read_text("utf-8")
    header = re.sub(r"(?m)^(description|band names) = \{[^}]*\}\s*", "", header)
    for key, size in sizes.items():
        header = re.sub(rf"(?m)^{key} *= *\d+", f"{key} = {size}", header)
    if georeference and georeference.transform:
        place, rotation = _map_info(georeference.transform)
        pattern = r"(map info = \{[^,]*, 1, 1)(?:,[^,}]*){4}([^}]*)"
        header = re.sub(pattern, rf"\1, {place}\2{rotation}", header)
    path.with_suffix(".hdr").write_text(header, "utf-8")
    with path.open("wb") as file:
        for _, strip in strips(array):
            file.write(np.ascontiguousarray(strip).data)


def _map_info(transform: tuple[float, ...]) -> tuple[str, str]:
    """The corner and pixel size, and the rotation, from which GDAL rebuilds `transform`.

    A mirrored grid gets a negative size. GDAL's own writer loses the sign of a rotated one.
    """
    a, b, x, d, e, y = map(float, transform)
    angle = math.atan(b / a) if a else math.pi / 2
    cos = math.cos(angle)
    sin = math.sin(angle)
    width = a * cos + b * sin
    height = d * sin - e * cos
    if abs(d * cos + e * sin) > 1e-8 * abs(height):
        raise ValueError(
            f"An ENVI header cannot hold the map transform {transform}, whose pixels are "
            "sheared, or oblong and rotated. Use the GeoTIFF format."
        )
    return f"{x}, {y}, {width}, {height}", f", rotation={math.degrees(angle)}" * bool(angle)


@contextmanager
def _tiny_model(
    target: Path | io.BytesIO,
    driver: str,
    dtype: str,
    nodata: float | None,
    georeference: Georeference | None,
) -> Iterator[Any]:
    import rasterio

    from levar.io.formats import gdal

    profile: dict[str, Any] = {"count": 1, "height": 2, "width": 2}
    if georeference and georeference.transform:
        profile |= {"transform": rasterio.Affine(*georeference.transform), "crs": georeference.crs}
    with (
        gdal.environment(GDAL_PAM_ENABLED="NO"),
        rasterio.open(target, "w", driver, dtype=dtype, nodata=nodata, **profile) as dataset,
    ):
        yield dataset


def _write_zarr(path: Path, array: Array, nodata: float, georeference: Georeference | None) -> None:
    import zarr

    chunks = (1, *(min(ZARR_CHUNK, side) for side in array.shape[-2:]))[-array.ndim :]
    stored = zarr.create_array(
        path,
        shape=array.shape,
        dtype=array.dtype,
        chunks=chunks,
        fill_value=nodata,
        compressors="auto" if array.dtype.itemsize == 1 else None,
        dimension_names=("band", "y", "x")[-array.ndim :],
        attributes=georeference and {"transform": georeference.transform, "crs": georeference.crs},
    )
    for index, strip in strips(array, chunks[-2]):
        stored[index] = strip
