"""MATLAB, NumPy, HDF5 and Zarr files: finding the cube, its band axis and its truth."""

import json
import pickle

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
import zarr
from numpy.testing import assert_array_equal

import levar


def cube(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def mixed(bands, *grid):
    """Three materials in random shares, with a little noise."""
    return np.tensordot(cube(bands, 3), cube(3, *grid), 1) + cube(bands, *grid) / 20


def marks(shape, share):
    flat = np.arange(np.prod(shape)) < share * np.prod(shape)
    return flat.reshape(shape).astype(np.uint8)


def save_v73(path, arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file[name] = np.asarray(array).T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def save_hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


SAVERS = {
    "v5.mat": scipy.io.savemat,
    "v73.mat": save_v73,
    "a.h5": save_hdf5,
    "a.npz": lambda path, arrays: np.savez(path, **arrays),
    "a.zarr": lambda path, arrays: zarr.save_group(path, **arrays),
}


@pytest.fixture(params=SAVERS)
def save(request, tmp_path):
    def save(**arrays):
        SAVERS[request.param](tmp_path / request.param, arrays)
        return tmp_path / request.param

    return save


@pytest.fixture
def mat(tmp_path):
    def save(**arrays):
        scipy.io.savemat(tmp_path / "a.mat", arrays)
        return tmp_path / "a.mat"

    return save


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_any_name_and_the_truth_shows_the_band_axis(save, axis):
    data, truth = cube(12, 10, 14), marks((10, 14), 0.02)
    scene = levar.read(save(foo=np.moveaxis(data, 0, axis), gt=truth))
    assert_array_equal(scene.data, data)
    assert_array_equal(scene.truth, truth)


def test_wavelengths_show_the_band_axis(save):
    scene = levar.read(save(x=cube(12, 10, 14), wavelengths=np.linspace(0.4, 1.5, 12)))
    assert_array_equal(scene.data, cube(12, 10, 14))
    assert_array_equal(scene.wavelengths, np.arange(400, 1501, 100))


def test_two_cubes(save):
    path = save(raw=cube(9, 9, 4), clean=cube(9, 9, 3))
    with pytest.raises(levar.AmbiguousFileError, match=r"raw \(9 x 9 x 4\)") as asked:
        levar.read(path)
    error = pickle.loads(pickle.dumps(asked.value))
    assert (error.option, sorted(error.candidates.values())) == ("variable", ["clean", "raw"])
    assert levar.read(path, variable="clean").band_count == 3
    with pytest.raises(ValueError, match=r"no variable 'x'.*clean"):
        levar.read(path, variable="x")


def test_a_complex_cube_is_refused_and_its_truth_not_read_instead(save):
    with pytest.raises(ValueError, match="complex"):
        levar.read(save(data=cube(8, 9, 4) * 1j, map=marks((8, 9), 0.05)))


def test_an_hdf5_file_that_is_already_open(tmp_path):
    save_hdf5(tmp_path / "a.h5", {"x": cube(8, 9)})
    with h5py.File(tmp_path / "a.h5") as file:
        assert_array_equal(levar.read(tmp_path / "a.h5").data, file["x"])


def test_a_grey_image_with_its_truth(save):
    scene = levar.read(save(anomalies=marks((8, 9), 0.05), b=cube(8, 9)))
    assert_array_equal(scene.data, cube(8, 9))
    assert scene.truth.sum() == 4


@pytest.mark.parametrize(
    ("shape", "generic", "matlab"),
    [
        ((20, 20, 45), 2, 2),
        ((40, 50, 5), 2, 2),
        ((45, 20, 20), 0, None),
        ((5, 40, 50), 0, None),
        ((20, 30, 40), None, 2),
        ((20, 20, 20), None, 2),
        ((40, 130, 140), None, 2),
        ((60, 80, 31), 2, 2),
        ((31, 60, 80), 0, 2),
        ((31, 60, 200), None, 2),
    ],
)
def test_band_axis_by_shape(tmp_path, mat, shape, generic, matlab):
    data = cube(*shape)
    np.save(tmp_path / "a.npy", data)
    for path, axis in ((tmp_path / "a.npy", generic), (mat(x=data), matlab)):
        if axis is None:
            with pytest.raises(levar.AmbiguousFileError) as asked:
                levar.read(path)
            assert asked.value.option == "channel_axis"
            assert sorted(asked.value.candidates.values()) == [0, 1, 2]
        else:
            assert_array_equal(levar.read(path).data, np.moveaxis(data, axis, 0))
        assert_array_equal(levar.read(path, channel_axis=-2).data, np.moveaxis(data, 1, 0))


@pytest.mark.parametrize("shape", [(50, 60, 70), (175, 40, 50), (40, 40, 40), (90, 45, 60)])
@pytest.mark.parametrize("axis", [0, 2])
@pytest.mark.parametrize("lazy", [False, True])
def test_band_axis_by_the_spectra(tmp_path, shape, axis, lazy):
    data = mixed(*shape)
    data[:, 20, 20] = np.nan
    np.save(tmp_path / "a.npy", np.moveaxis(data, 0, axis).copy())
    scene = levar.read(tmp_path / "a.npy", lazy=lazy)
    assert_array_equal(scene.data, data)
    assert f"{shape[0]} bands" in scene.notes[0]


def test_spectra_that_contradict_the_shape_or_the_habit_raise_the_question(tmp_path, mat):
    np.save(tmp_path / "narrow.npy", mixed(120, 80, 25))
    for path in (tmp_path / "narrow.npy", mat(x=mixed(70, 50, 60))):
        with pytest.raises(levar.AmbiguousFileError, match="bands first"):
            levar.read(path)


@pytest.mark.parametrize("share", [0, 0.05])
def test_sparse_truth_in_version_73(tmp_path, share):
    path, truth = tmp_path / "a.mat", marks((8, 9), share)
    save_v73(path, {"data": cube(8, 9, 4)})
    sparse = scipy.sparse.csc_array(truth)
    with h5py.File(path, "r+") as file:
        file["map/jc"] = sparse.indptr.astype(np.uint64)
        if sparse.nnz:
            file["map/data"], file["map/ir"] = sparse.data, sparse.indices.astype(np.uint64)
        file["map"].attrs["MATLAB_sparse"] = np.uint64(8)
    assert_array_equal(levar.read(path).truth, truth)


def test_an_enormous_array_that_was_never_written_is_refused(tmp_path):
    layout = {"shape": (10, 10**5, 10**5), "dtype": "f4", "chunks": (1, 100, 100)}
    zarr.create_array(tmp_path / "a.zarr", **layout)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("cube", **layout)
    for name in ("a.zarr", "a.h5"):
        with pytest.raises(ValueError, match="claims 400 GB"):
            levar.read(tmp_path / name)


@pytest.mark.parametrize("shape", [(10, 10, 10), (10, 14, 14), (14, 10, 14), (10, 10, 14)])
def test_matlab_cubes_with_equal_sides(mat, shape):
    truth = marks(shape[:2], 0.05)
    scene = levar.read(mat(data=cube(*shape), map=truth))
    assert_array_equal(scene.data, np.moveaxis(cube(*shape), 2, 0))
    assert_array_equal(scene.truth, truth)


def test_a_truth_file_shows_the_band_axis(tmp_path):
    np.save(tmp_path / "a.npy", cube(10, 14, 12))
    np.save(tmp_path / "t.npy", marks((10, 14), 0.05))
    scene = levar.read(tmp_path / "a.npy", truth=tmp_path / "t.npy")
    assert (scene.band_count, scene.truth.sum()) == (12, 7)


@pytest.mark.parametrize(
    ("name", "share", "is_truth"),
    [
        ("mask", 0.02, True),
        ("PaviaGT", 0.3, True),
        ("map", 0, True),
        ("mask", 0.9, False),
        ("cloud_mask", 0.02, False),
        ("cirrus_mask", 0.02, False),
        ("haze_map", 0.02, False),
        ("bar", 0.02, False),
        ("validMask", 0.4, False),
        ("mask", 0.3, None),
        ("gt", 0.98, None),
    ],
)
def test_what_a_mask_is(mat, name, share, is_truth):
    mask = marks((10, 20), share)
    path = mat(x=cube(10, 20, 4), **{name: mask})
    if is_truth is None:
        with pytest.raises(levar.AmbiguousFileError) as asked:
            levar.read(path)
        assert list(asked.value.candidates.values()) == [name, ""]
    else:
        scene = levar.read(path)
        assert_array_equal(scene.truth, mask if is_truth else None)
        assert_array_equal(scene.declared_valid, mask if name == "validMask" else None)
        assert is_truth or name in scene.notes[0]
    assert_array_equal(levar.read(path, truth_variable=name).truth, mask)
    assert levar.read(path, truth_variable="").truth is None


def test_a_mask_that_leaves_out_only_fill_marks_valid_pixels(mat):
    mask = marks((10, 20), 0.8)
    scene = levar.read(mat(x=cube(10, 20, 4) * mask[..., None], mask=mask))
    assert scene.truth is None
    assert_array_equal(scene.declared_valid, mask)


def test_two_truths(mat):
    with pytest.raises(levar.AmbiguousFileError, match=r"gt1.*gt2"):
        levar.read(mat(x=cube(9, 9, 4), gt1=marks((9, 9), 0.02), gt2=marks((9, 9), 0.05)))


def test_structs_cells_sparse_and_text(mat):
    truth = marks((8, 9), 0.05)
    held = np.empty(1, object)
    held[0] = cube(8, 9, 4)
    scene = levar.read(mat(s={"c": held, "gt": scipy.sparse.csc_array(truth * 1.0), "by": "me"}))
    assert_array_equal(scene.data, np.moveaxis(cube(8, 9, 4), 2, 0))
    assert_array_equal(scene.truth, truth)


def test_a_table_of_spectra_is_not_an_image(mat):
    with pytest.raises(ValueError, match="Reshape it to 8 x 9"):
        levar.read(mat(Y=cube(20, 72), nRow=8, nCol=9))


def test_hyper_skin_files_join(tmp_path):
    visible, infrared = cube(16, 16, 31), cube(16, 16, 31) + 1
    save_v73(tmp_path / "vis.mat", {"cube": visible})
    save_v73(tmp_path / "nir.mat", {"cube": infrared})
    for lazy in (False, True):
        vis = levar.read(tmp_path / "vis.mat", wavelength_range=(400, 700), lazy=lazy)
        nir = levar.read(tmp_path / "nir.mat", wavelength_range=(700, 1000), lazy=lazy)
        joined = levar.join([nir, vis])
        assert_array_equal(joined.wavelengths, np.arange(400, 1001, 10))
        assert_array_equal(joined.data, np.dstack([visible, infrared[..., 1:]]).transpose(2, 0, 1))
    with pytest.raises(ValueError, match="nir has no wavelengths"):
        levar.join([vis, levar.read(tmp_path / "nir.mat")])


def test_join_keeps_what_each_scene_knows():
    first = levar.Scene(np.array([[0, 1, 2]]), valid=[[1, 1, 0]], nodata=0, good_bands=[False])
    second = levar.Scene(np.array([[0, 9, 2]]), truth=[[0, 1, 0]], nodata=9)
    joined = levar.join([first, second])
    assert_array_equal(joined.data, [[[np.nan, 1, 2]], [[0, np.nan, 2]]])
    assert_array_equal(joined.declared_valid, [[1, 1, 0]])
    assert_array_equal(joined.truth, [[0, 1, 0]])
    assert_array_equal(joined.good_bands, [False, True])
    with pytest.raises(ValueError, match=r"1 x 3.*2 x 2"):
        levar.join([first, levar.Scene(np.eye(2))])


@pytest.mark.parametrize("bad", [(400,), (0, 700), (500, 500), "ab", (400, np.nan)])
def test_a_bad_wavelength_range(mat, bad):
    with pytest.raises(ValueError, match="wavelength_range must be"):
        levar.read(mat(x=cube(9, 9, 4)), wavelength_range=bad)


@pytest.mark.parametrize("dtype", [">u2", "<f2", "?", "i8"])
@pytest.mark.parametrize("order", "CF")
def test_npy(tmp_path, dtype, order):
    data = np.asarray(cube(9, 9, 4) * 100 // 3, dtype, order=order)
    np.save(tmp_path / "a.npy", data)
    assert_array_equal(levar.read(tmp_path / "a.npy").data, np.moveaxis(data, 2, 0))


def test_axes_of_length_one_and_too_many_axes(tmp_path):
    for shape, expected in {(1, 8, 9): (8, 9), (1, 9, 9, 1, 4): (4, 9, 9), (1, 9): (1, 9)}.items():
        np.save(tmp_path / "a.npy", cube(*shape))
        assert levar.read(tmp_path / "a.npy").data.shape == expected
    np.save(tmp_path / "a.npy", cube(2, 3, 8, 9))
    with pytest.raises(ValueError, match="2 x 3 x 8 x 9"):
        levar.read(tmp_path / "a.npy")
    assert levar.read(tmp_path / "a.npy", channel_axis=0).data.shape == (3, 2, 8, 9)


def test_hdf5_groups_scales_and_attributes(tmp_path):
    with h5py.File(tmp_path / "a.nc", "w") as file:
        data = file.create_dataset("site/rfl", data=cube(6, 6, 6), compression="gzip")
        data.attrs["_FillValue"] = [-9999.0]
        for axis, name in enumerate(("y", "wavelength", "x")):
            file[name] = np.arange(2.0, 8)
            file[name].make_scale(name)
            data.dims[axis].attach_scale(file[name])
        file["wavelength"].attrs["units"] = "um"
        file["latitude"] = cube(6, 6)
    scene = levar.read(tmp_path / "a.nc")
    assert_array_equal(scene.data, cube(6, 6, 6).transpose(1, 0, 2))
    assert_array_equal(scene.wavelengths, np.arange(2000, 8000, 1000))
    assert (scene.nodata, scene.truth) == (-9999, None)


@pytest.mark.parametrize("version", [2, 3])
def test_ome_zarr(tmp_path, version):
    def pyramid(group, array):
        group["0"], group["1"] = array, array[..., ::2, ::2]
        levels = {"axes": [{"name": name} for name in "tczyx"]}
        levels["axes"][-1]["unit"] = "micrometer"
        steps = [{"type": "scale", "scale": [1, 1, 9, 5, 5]}]
        levels["datasets"] = [{"path": "0", "coordinateTransformations": steps}, {"path": "1"}]
        about = {"multiscales": [levels]}
        group.attrs.update({"ome": about} if version == 3 else about)

    root = zarr.open_group(tmp_path / "a.ome.zarr", zarr_format=version)
    pyramid(root, cube(1, 12, 1, 10, 14))
    pyramid(root.create_group("labels/spots"), marks((1, 1, 1, 10, 14), 0.05))
    assert levar.read(tmp_path / "a.ome.zarr").truth is None  # labels/ holds any segmentation
    scene = levar.read(tmp_path / "a.ome.zarr", truth_variable="labels/spots")
    assert_array_equal(scene.data, cube(12, 10, 14))
    assert (scene.name, scene.truth.sum(), scene.pixel_size) == ("a", 7, 0.005)


def test_a_zarr_array_with_its_place(tmp_path):
    place = {"transform": [2, 0, 10, 0, -2, 50], "crs": "EPSG:32611"}
    names = ("y", "x", "band")
    path = tmp_path / "store"
    zarr.create_array(path, data=cube(5, 8, 8), dimension_names=names, attributes=place)
    scene = levar.read(path / "zarr.json")
    assert scene.data.shape == (8, 5, 8)
    assert scene.georeference == levar.Georeference((2, 0, 10, 0, -2, 50), "EPSG:32611")


def test_nothing_is_unpickled(tmp_path, monkeypatch):
    objects = np.array([{}, {}], object)
    np.save(tmp_path / "a.npy", objects)
    np.savez(tmp_path / "a.npz", notes=objects, x=cube(8, 9))
    zarr.create_array(tmp_path / "a.zarr", data=cube(8, 9), zarr_format=2)
    about = tmp_path / "a.zarr" / ".zarray"
    about.write_text(json.dumps(json.loads(about.read_text()) | {"filters": [{"id": "pickle"}]}))
    zarr.create_array(tmp_path / "b.zarr", data=cube(8, 9))
    about = tmp_path / "b.zarr" / "zarr.json"
    about.write_text(about.read_text().replace('"zstd"', '"numcodecs.pickle"'))
    for name in ("load", "loads"):
        monkeypatch.setattr(pickle, name, lambda *_, **__: pytest.fail("unpickled"))
    assert levar.read(tmp_path / "a.npz").shape == (8, 9)
    for name in ("a.npy", "a.zarr", "b.zarr"):
        with pytest.raises(ValueError, match="pickle"):
            levar.read(tmp_path / name)


def test_enormous_claims(tmp_path):
    shape = (3, 10**6, 10**6)
    with (tmp_path / "a.npy").open("wb") as file:
        about = {"descr": "<f8", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, about)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", shape, "f8", chunks=(1, 64, 64))
        file.create_dataset("gt", shape[1:], "u1", chunks=(64, 64))
        file.create_dataset("bands", (10**12,), "f8", chunks=(64,))
    zarr.create_array(tmp_path / "a.zarr", shape=shape, dtype="f8", chunks=(1, 64, 64))
    for name in ("a.npy", "a.h5", "a.zarr"):
        with pytest.raises(ValueError, match=r"too short|the limit is"):
            levar.read(tmp_path / name)
