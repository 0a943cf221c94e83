"""Real files, damaged files, and folders of files."""

import os
import subprocess
import sys

import h5py
import numpy as np
import pytest
import rasterio
import scipy.io
from numpy.testing import assert_array_equal
from PIL import Image

import levar
from levar.io.read.folders import list_scenes, truths_beside
from levar.io.read.registry import SUFFIXES
from levar.workflow.inputs import gather

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def test_other_projects_files_read_as_rasterio_reads_them(data_dir):
    paths = [path for path in (data_dir / "formats").iterdir() if path.suffix != ".hdr"]
    paths = [path for path in paths if path.is_file()]
    assert len(list_scenes(data_dir / "formats")) == len(paths) > 10
    for path in [*paths, data_dir / "layouts" / "SDData"]:
        with rasterio.open(path) as dataset:
            expected = dataset.read()[: 3 if "rgba" in path.name else None]
        header = path.with_suffix(".hdr")
        for scene in (levar.read(header if header.exists() else path), levar.read(path, lazy=True)):
            assert_array_equal(np.reshape(scene.data[...], expected.shape), expected, strict=True)
            assert scene.nodata == dataset.nodata
            if not dataset.transform.is_identity:
                assert scene.georeference.transform == dataset.transform[:6]
    assert levar.read(data_dir / "formats" / "CA small UF.hdr").wavelengths is None
    assert levar.read(data_dir / "formats" / "enmap_potsdam_tile.tif").wavelengths[0] == 418.24


def test_benchmark_scenes(data_dir):
    paths = list_scenes(data_dir / "scenes")
    assert len(paths) == 10
    for path in paths:
        scene, stored = levar.read(path), scipy.io.loadmat(path)
        assert_array_equal(scene.data, stored["data"].transpose(2, 0, 1), strict=True)
        assert_array_equal(scene.truth, stored["map"] != 0)


def test_other_layouts(data_dir):
    folder = data_dir / "layouts"
    scene = levar.read(folder / "hydice-v73.mat")
    with h5py.File(folder / "hydice-v73.mat") as file:
        assert_array_equal(scene.data, file["image"][()].transpose(0, 2, 1))
        assert_array_equal(scene.truth, file["mask"][()].T)
    scene = levar.read(folder / "muufl-with-wavelengths.mat")
    assert (scene.data.shape, scene.truth, len(scene.wavelengths)) == ((72, 51, 88), None, 72)
    assert 0.86 < scene.declared_valid.mean() < 0.87
    scene = levar.read(folder / "SDData.hdr", truth=truths_beside(folder / "SDData.hdr")[0])
    assert (scene.truth.sum(), len(scene.good_bands)) == (77, 189)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>" * 40])
def test_not_what_the_name_says(tmp_path, suffix, content):
    (tmp_path / f"junk{suffix}").write_bytes(content)
    with pytest.raises((ValueError, OSError), match="junk"):
        levar.read(tmp_path / f"junk{suffix}")


@pytest.mark.parametrize("suffix", [".mat", ".npy", ".npz", ".h5", ".png", ".jpg", ".bmp", ".tif"])
def test_a_copy_that_broke_off(tmp_path, suffix):
    path, image = tmp_path / f"a{suffix}", np.random.default_rng(0).integers(0, 255, (50, 60), "u1")
    if suffix == ".h5":
        with h5py.File(path, "w") as file:
            file["x"] = image
    else:
        savers = {
            ".npy": np.save,
            ".npz": np.savez,
            ".mat": lambda *_: scipy.io.savemat(path, {"x": image}),
        }
        savers.get(suffix, lambda *_: Image.fromarray(image).save(path))(path, image)
    whole = path.read_bytes()
    assert levar.read(path).shape == (50, 60)
    for kept in (9, 130, len(whole) // 2, len(whole) - 40):
        path.write_bytes(whole[:kept])
        with pytest.raises(ValueError, match=rf"a\{suffix}"):
            levar.read(path)


def test_paths_that_are_no_scene(tmp_path):
    (tmp_path / "a.txt").write_text("notes")
    with pytest.raises(ValueError, match=r"not of a known kind \(\.mat"):
        levar.read(tmp_path / "a.txt")
    with pytest.raises(FileNotFoundError, match=r"b\.mat"):
        levar.read(tmp_path / "b.mat")
    with pytest.raises(IsADirectoryError):
        levar.read(tmp_path)


def touch(folder, names):
    for name in names.split():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()


def test_list_scenes(tmp_path):
    touch(tmp_path, "a a.hdr aGt.bmp b.img b.img.hdr b.img.aux.xml b_mask.tif b_score.tif c.mat")
    touch(tmp_path, "c.tif c.hdr c_gt.mat ._c.mat d.zarr/zarr.json e.hdr e.img e.raw x_gt.png")
    touch(tmp_path, "lost.bil notes.txt notes.dat sub/f.mat")
    expected = "a.hdr b.img.hdr c.mat c.tif d.zarr e.img e.raw lost.bil x_gt.png"
    assert [path.name for path in list_scenes(tmp_path)] == expected.split()


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("a1_gt.png a11_gt.png", "a1_gt.png"),
        ("A1-Ground-Truth.tif", "A1-Ground-Truth.tif"),
        ("gt_a1.img gt_a1.hdr", "gt_a1.hdr"),
        ("truth/a1.png", "truth/a1.png"),
        ("a1_mask.tif a1.png", None),
    ],
)
def test_truth_beside(tmp_path, names, expected):
    touch(tmp_path, f"a1.mat {names}")
    found = truths_beside(tmp_path / "a1.mat")
    assert found == [tmp_path / expected] if expected else len(found) != 1


def test_a_matlab_file_needs_no_other_library(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"x": np.eye(5)})
    code = (
        "import sys, levar; levar.read(sys.argv[1]); "
        "assert not {'rasterio', 'h5py', 'dask', 'zarr', 'PIL'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "a.mat"], check=True)


def test_a_folder_is_listed_once_and_names_what_it_skips(tmp_path, monkeypatch):
    touch(tmp_path, " ".join(f"s{n}.hdr s{n}.img s{n}_gt.png" for n in range(30)))
    touch(tmp_path, "s1.img.aux.xml s1_mask.tif notes.docx old/a.png WHITEREF_other.tif .hidden")
    listed, listdir = [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda path: listed.append(path) or listdir(path))
    inputs = gather(tmp_path)
    assert [len(item.files()) for item in inputs] == [3] * 30
    assert len(listed) < 5
    skipped = {path.name for path in inputs.skipped}
    assert skipped == {"s1_mask.tif", "notes.docx", "old", "WHITEREF_other.tif"}


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.npy", "a.img"])
def test_a_variable_that_cannot_apply_is_named(tmp_path, name):
    image = np.eye(9, dtype="u1")
    if name == "a.npy":
        np.save(tmp_path / name, image)
    else:
        driver = {"png": "PNG", "tif": "GTiff", "img": "ENVI"}[name[2:]]
        with rasterio.open(tmp_path / name, "w", driver, 9, 9, 1, dtype="uint8") as file:
            file.write(image, 1)
    with pytest.raises(ValueError, match="no variable 'cube'"):
        levar.read(tmp_path / name, variable="cube")
    scipy.io.savemat(tmp_path / "b.mat", {"cube": image, "other": image})
    scenes = [item.read(levar.Recipe(variable="cube"))[0] for item in gather(tmp_path)]
    assert "no variable 'cube'" in scenes[0].notes[-1]


def test_a_recipe_made_for_a_matlab_file_serves_an_image_with_no_name(tmp_path):
    image = np.random.default_rng(0).normal(size=(30, 40))
    np.save(path := tmp_path / "a.npy", image)
    (tmp_path / "r.toml").write_text('version = 1\nvariable = "cube"\n')
    recipe = levar.Recipe.load(tmp_path / "r.toml")
    with pytest.raises(ValueError, match="no variable 'cube'"):
        levar.analyse(path, variable="cube")
    assert "no variable 'cube'" in " ".join(levar.analyse(path, recipe).notes)

    (row,) = levar.run_batch(path, tmp_path / "out", recipe).rows
    assert row["status"] == "done" and "no variable 'cube'" in row["notes"]
    reopened = levar.reopen(tmp_path / "out" / "a_score.tif").analysis()
    assert_array_equal(reopened.scene.data, image)
