"""Reading each format, beside the library call that gives the same values."""

import warnings
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import rasterio
import scipy.io
import tifffile
import zarr
from PIL import Image

import levar

SHAPE = (31, 512, 512)


def cases(folder):
    """Write files into `folder`, and yield the fields of a `timing.Case` for each."""
    cube = np.random.default_rng(0).integers(0, 4096, SHAPE).astype(np.float32)
    for name, file_name, write, library_call in _formats(cube):
        path = Path(folder) / file_name
        with warnings.catch_warnings(action="ignore"):
            write(path)
        yield (
            name,
            partial(levar.read, path),
            "its library",
            partial(library_call, path),
            2 * cube.nbytes * (path.suffix not in (".png", ".jpg")),
        )


def _formats(cube):
    last = np.moveaxis(cube, 0, -1)
    labelled = {"data": last, "map": (cube[0] < 10).astype(np.uint8)}
    colour = Image.fromarray((np.tile(last[..., :3], (2, 2, 1)) / 16).astype(np.uint8))
    savemat = partial(scipy.io.savemat, mdict=labelled, appendmat=False)
    lzw = {"compress": "lzw", "tiled": True}

    yield "MATLAB v5", "v5.mat", savemat, scipy.io.loadmat
    yield "MATLAB v7", "v7.mat", partial(savemat, do_compression=True), scipy.io.loadmat
    yield "MATLAB v7.3", "v73.mat", partial(_write_hdf5, last.T, compression="gzip"), _h5py
    for order in ("bsq", "bil", "bip"):
        write = partial(_write_raster, cube, driver="ENVI", interleave=order)
        yield f"ENVI {order.upper()}", f"{order}.img", write, _rasterio
    yield "GeoTIFF", "plain.tif", partial(_write_raster, cube), _rasterio
    yield "GeoTIFF, LZW", "lzw.tif", partial(_write_raster, cube, **lzw), _rasterio
    yield "TIFF stack", "stack.tif", partial(tifffile.imwrite, data=cube), tifffile.imread
    yield "PNG", "colour.png", colour.save, _pillow
    yield "JPEG", "colour.jpg", colour.save, _pillow
    yield "NumPy", "cube.npy", partial(np.save, arr=cube), np.load
    yield "HDF5", "cube.h5", partial(_write_hdf5, cube), _h5py
    store = partial(zarr.create_array, data=cube, overwrite=True)
    yield "Zarr", "cube.zarr", store, lambda path: zarr.open_array(path, mode="r")[...]


def _write_raster(cube, path, driver="GTiff", **options):
    place = {"crs": "EPSG:32611", "transform": rasterio.Affine(3, 0, 480000, 0, -3, 3600000)}
    size = cube.shape[::-1]
    with rasterio.open(path, "w", driver, *size, dtype=cube.dtype, **place, **options) as dataset:
        dataset.write(cube)


def _write_hdf5(array, path, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("cube", data=array, **options)


def _rasterio(path):
    with rasterio.open(path) as dataset:
        return dataset.read()


def _h5py(path):
    with h5py.File(path) as file:
        return file["cube"][()]


def _pillow(path):
    with Image.open(path) as picture:
        return np.asarray(picture)
