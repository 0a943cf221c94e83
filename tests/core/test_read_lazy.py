import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import h5py
import numpy as np
import pytest
import rasterio
import tifffile
import zarr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import levar
from levar.base import limits
from levar.io.formats import gdal, on_disk

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

CUBE = np.random.default_rng(0).random((12, 40, 50), np.float32)


def raster(path, driver, cube=CUBE, **options):
    with rasterio.open(path, "w", driver, *cube.shape[::-1], dtype="float32", **options) as file:
        file.write(cube)


def hdf5(path, data, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("cube", data=data, **options)


TILED = {"tiled": True, "blockxsize": 16, "blockysize": 16, "compress": "lzw"}
WRITERS = {
    "bsq.img": lambda path: raster(path, "ENVI", interleave="bsq"),
    "bil.img": lambda path: raster(path, "ENVI", interleave="bil"),
    "bip.img": lambda path: raster(path, "ENVI", interleave="bip"),
    "esri.bil": lambda path: raster(path, "EHdr"),
    "pixel.tif": lambda path: raster(path, "GTiff", interleave="pixel"),
    "band.tif": lambda path: raster(path, "GTiff", interleave="band"),
    "tiled.tif": lambda path: raster(path, "GTiff", **TILED),
    "tiled band.tif": lambda path: raster(path, "GTiff", interleave="band", **TILED),
    "pages.tif": lambda path: tifffile.imwrite(path, CUBE, compression="zlib"),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(CUBE.transpose(1, 2, 0), ">f4")),
    "plain.h5": lambda path: hdf5(path, CUBE),
    "chunked.h5": lambda path: hdf5(path, CUBE.transpose(1, 2, 0), compression="gzip"),
    "v73.mat": lambda path: hdf5(path, CUBE.transpose(0, 2, 1), chunks=(1, 50, 40)),
    "a.zarr": lambda path: zarr.create_array(path, data=CUBE, chunks=(5, 32, 32)),
}


@pytest.fixture(scope="module", params=WRITERS)
def data(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("lazy") / request.param
    WRITERS[request.param](path)
    with mock.patch.object(limits, "LAZY_BYTES", 1000):
        return pickle.loads(pickle.dumps(levar.read(path).data))


def index(side):
    return st.integers(-side, side - 1) | st.slices(side)


@given(
    bands=index(12) | st.lists(st.integers(-12, 11), max_size=5),
    rows=st.slices(40),
    columns=st.slices(50),
    gap=st.sampled_from([0, 100, 8192]),
)
def test_any_piece_equals_numpy(data, bands, rows, columns, gap):
    with (
        mock.patch.object(on_disk, "GAP_BYTES", gap),
        mock.patch.object(gdal, "CACHE_BYTES", 30000),
    ):
        assert_array_equal(data[bands, rows, columns], CUBE[bands, rows, columns], strict=True)


def test_it_is_a_lazy_array_for_any_thread(data):
    assert not isinstance(data, np.ndarray)
    assert (data.shape, data.ndim, len(data.chunks)) == (CUBE.shape, 3, 3)
    assert_array_equal(data, CUBE)
    assert_array_equal(data[..., 3, -1], CUBE[..., 3, -1])
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(data.__getitem__, range(12))), CUBE)
    with pytest.raises(IndexError):
        data[12]


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
def test_nine_bands_of_a_large_cube(tmp_path, monkeypatch, interleave):
    (tmp_path / "a.hdr").write_text(
        f"ENVI\nsamples = 2000\nlines = 1000\nbands = 100\ndata type = 4\ninterleave = {interleave}"
    )
    with (tmp_path / "a.img").open("wb") as file:
        file.truncate(800_000_000)  # sparse
    sizes, read_into = [], on_disk.RawSource._read_into

    def counted(self, file, out, start):
        sizes.append(out.nbytes)
        read_into(self, file, out, start)

    monkeypatch.setattr(on_disk.RawSource, "_read_into", counted)
    data = levar.read(tmp_path / "a.hdr").data
    assert not sizes
    assert data.chunks == (100 if interleave == "bip" else 1, 1, 2000)
    tracemalloc.start()
    piece = data[list(range(5, 95, 10)), :100]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < piece.nbytes + 3 * on_disk.PIECE_BYTES
    assert sum(sizes) == (100 * 2000 * 100 * 4 if interleave == "bip" else piece.nbytes)
    if interleave == "bsq":
        sizes.clear()
        assert data[0, :800].nbytes == sum(sizes)
        assert data[0, :800, ::8].shape == (800, 250)
        assert len(sizes) < 20


def test_a_file_cut_short_after_opening(tmp_path):
    np.save(tmp_path / "a.npy", CUBE)
    data = levar.read(tmp_path / "a.npy", lazy=True).data
    (tmp_path / "a.npy").write_bytes(bytes(1000))
    with pytest.raises(ValueError, match="too short"):
        data[5]
