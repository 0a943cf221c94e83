"""Files in and out through the dock, and by dropping them on napari."""

import csv

import h5py
import numpy as np
import pytest
import rasterio
import tifffile
from napari.qt import QtViewer
from npe2 import PluginManager
from PIL import Image
from plugin.detecting import SPOTS, box, flagged, score, spotted_cube, status, write_envi
from qtpy.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from qtpy.QtGui import QDragEnterEvent, QDropEvent
from qtpy.QtWidgets import QApplication
from rasterio import Affine
from scipy.io import savemat

import levar
from levar.blocks import pyramid
from levar.io.read.registry import SUFFIXES, format_of
from napari_levar import reader
from napari_levar.layers import display
from napari_levar.qt.window import camera_of

ON_THE_MAP = Affine(30, 0, 500_000, 0, -30, 4_000_000)


def write_mat(path, seed=0, **others):
    cube, truth = spotted_cube(seed)
    savemat(path, {"data": np.moveaxis(cube, 0, -1), "map": truth, **others})
    return path


def write_geotiff(path):
    cube, _ = spotted_cube()
    cube[:, 18:24, 20:30] = -9999
    profile = {"count": 6, "height": 40, "width": 52, "dtype": "float32", "nodata": -9999}
    with rasterio.open(path, "w", crs="EPSG:32611", transform=ON_THE_MAP, **profile) as file:
        file.write(cube)
    return path


@pytest.mark.no_window
def test_an_ambiguous_file_asks_which_cube(viewer, dock, settle, answer, tmp_path):
    cubes = {name: np.moveaxis(spotted_cube(seed)[0], 0, -1) for seed, name in enumerate("ab")}
    savemat(tmp_path / "two.mat", cubes)
    with pytest.raises(levar.AmbiguousFileError) as caught:
        reader.read(str(tmp_path / "two.mat"))
    label = next(label for label, value in caught.value.candidates.items() if value == "b")
    answer("file_to_open", *[tmp_path / "two.mat"] * 2)
    asked = answer("choose", None, label)
    for layers in (0, 2):
        dock.buttons.open.native.click()
        settle(dock)
        assert len(viewer.layers) == layers
    assert asked[0][-1] == list(caught.value.candidates)
    np.testing.assert_array_equal(viewer.layers[0].data, spotted_cube(1)[0])
    assert dock.image.recipe().variable == "b"

    (tmp_path / "bad.mat").write_text("not MATLAB")
    dock.loader.open(tmp_path / "bad.mat")
    settle(dock)
    assert dock.buttons.status.note.is_error
    assert "bad.mat" in status(dock)


def drop(path, widget):
    mime = QMimeData()
    mime.setUrls([QUrl.fromLocalFile(str(path))])
    drag = (Qt.DropAction.CopyAction, mime, Qt.MouseButton.LeftButton, Qt.KeyboardModifier(0))
    QApplication.sendEvent(widget, QDragEnterEvent(QPoint(5, 5), *drag))
    QApplication.sendEvent(widget, QDropEvent(QPointF(5, 5), *drag))


@pytest.mark.parametrize("how", ["on the dock", "on the canvas", "by napari's menu"])
def test_a_geotiff_keeps_its_no_data_and_its_map(viewer, dock, run, settle, qtbot, tmp_path, how):
    path = write_geotiff(tmp_path / "scene.tif")
    qtbot.wait(1)
    if how == "by napari's menu":
        (theirs,) = viewer.open(path)
        settle(dock)
        run(dock)
        assert theirs.contrast_limits[0] == -9999
        assert viewer.layers["scene colour"].data[:18].std() > 40
        dock.view.choice.value = "Single band"
        assert viewer.layers["scene by band"].contrast_limits[0] > 90
    else:
        drop(
            path, dock.native if how == "on the dock" else dock.native.window().findChild(QtViewer)
        )
        settle(dock)
        assert viewer.layers[0].contrast_limits[0] > 90
    run(dock)
    assert flagged(dock) == SPOTS
    assert np.isnan(score(dock)).sum() == 60
    dock.saver.export(tmp_path / "out", overview=False)
    settle(dock)
    with rasterio.open(tmp_path / "out" / "scene_score.tif") as file:
        assert (file.transform, file.crs.to_epsg()) == (ON_THE_MAP, 32611)


def test_a_fourth_band_of_bytes_is_kept_through_naparis_reader(viewer, dock, run, settle, tmp_path):
    cube = np.random.default_rng(0).normal(100, 3, (4, 48, 60)).astype("u1")
    cube[3, 20, 30] = 220
    grid = {"crs": "EPSG:32633", "transform": ON_THE_MAP}
    with rasterio.open(
        path := tmp_path / "a.tif", "w", "GTiff", 60, 48, 4, dtype="uint8", **grid
    ) as out:
        out.write(cube)
    viewer.open(path, plugin="napari")
    run(dock)
    np.testing.assert_allclose(score(dock), levar.detect(path).score)
    assert (20, 30) in flagged(dock)
    assert dock.image.result.analysis.scene.georeference == levar.read(path).georeference


@pytest.mark.parametrize("orientation", [1, 3, 6])
@pytest.mark.no_window
def test_a_turned_photograph_is_upright_by_every_route(viewer, dock, run, tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    photograph = np.moveaxis(spotted_cube(bands=3)[0], 0, -1) * 9 - 800
    Image.fromarray(photograph.astype("u1")).save(path := tmp_path / "a.jpg", exif=exif)
    (theirs,) = viewer.open(path, plugin="napari")
    run(dock)
    np.testing.assert_allclose(score(dock), levar.detect(path).score)
    assert theirs.visible == (dock.inputs.image.value is theirs) == (orientation == 1)


@pytest.mark.no_window
def test_a_file_that_the_user_splits_is_left_as_it_is(viewer, dock, tmp_path):
    layers = viewer.open(write_geotiff(tmp_path / "a.tif"), plugin="napari", channel_axis=2)
    assert list(viewer.layers) == layers
    assert all(layer.visible for layer in layers)


def test_the_canvas_takes_every_kind_of_file_that_napari_does_not(viewer, tmp_path):
    for name in ("a.h5", "b.he5", "c.nc"):
        with h5py.File(tmp_path / name, "w") as file:
            file["cube"] = spotted_cube()[0]
        assert viewer.open(tmp_path / name, plugin="napari-levar")[0].name == name[0]
    theirs = {".tif", ".tiff", ".btf", ".npy", ".npz", ".zarr", ".jp2", ".j2k"}
    theirs |= {suffix for suffix in SUFFIXES if format_of(tmp_path / f"a{suffix}") == "picture"}
    theirs -= {".heic", ".heif"}
    [ours] = PluginManager.instance().get_manifest("napari-levar").contributions.readers
    assert {pattern[1:] for pattern in ours.filename_patterns} == set(SUFFIXES) - theirs


@pytest.mark.no_window
def test_a_scan_opens_with_its_references_or_without(viewer, dock, settle, answer, tmp_path):
    cube = spotted_cube()[0]
    scan = write_envi(tmp_path / "scan.hdr", cube)
    write_envi(tmp_path / "WHITEREF_scan.hdr", np.full((6, 5, 52), 200))
    lamp = write_envi(tmp_path / "lamp.hdr", np.full((6, 5, 52), 400))
    answer("file_to_open", scan, scan, lamp, None, scan)
    loader = dock.loader
    for ask, white in (
        (loader.ask_open, 200),
        (loader.ask_open_with_references, 400),
        (loader.ask_open_raw, 1),
    ):
        ask()
        settle(dock)
        np.testing.assert_allclose(dock.inputs.image.value.data[:], cube / white, rtol=1e-6)
    assert not dock.image.recipe().calibrate


@pytest.mark.no_window
def test_the_files_of_its_bands_are_one_cube(viewer, dock, run, settle, answer, tmp_path):
    cube = spotted_cube(bands=11)[0]
    for number, band in enumerate(cube):
        Image.fromarray(band).save(tmp_path / f"band{number}.tif")
    answer("files_to_open", sorted(tmp_path.glob("*.tif")))
    dock.loader.ask_open_bands()
    settle(dock)
    np.testing.assert_array_equal(viewer.layers[0].data[:], cube)
    run(dock)
    np.testing.assert_array_equal(copied_script(dock, settle)["score"], score(dock))
    dock.saver.export(tmp_path / "out", name="bands", overview=False)
    settle(dock)
    viewer.layers.clear()
    dock.loader.reopen(tmp_path / "out" / "bands_score.tif")
    settle(dock)
    np.testing.assert_array_equal(viewer.layers[0].data[:], cube)


def test_other_files_dropped_on_the_canvas_are_left_to_napari(viewer, dock, qtbot, tmp_path):
    image = spotted_cube()[0][0]
    Image.fromarray(image).save(tmp_path / "plain.tif")
    image[:9] = np.nan
    np.save(tmp_path / "gaps.npy", image)
    qtbot.wait(1)
    for name in ("plain.tif", "gaps.npy"):
        drop(tmp_path / name, dock.native.window().findChild(QtViewer))
        assert viewer.layers[-1].source.reader_plugin == "napari"
        assert viewer.layers[-1].contrast_limits[0] > 90


@pytest.mark.no_window
def test_one_opened_image_is_shown_at_a_time(viewer, dock, run, settle, wait_until, tmp_path):
    def shown():
        return {layer.name for layer in viewer.layers if layer.visible}

    viewer.add_image(np.zeros((9, 9)), name="mine")
    airfield, truth = viewer.open_sample("napari-levar", "airfield")
    run(dock)
    truth.visible = False
    before = shown()
    dock.loader.open(write_mat(tmp_path / "a.mat"))
    settle(dock)
    assert shown() == {"mine", "a", "a colour", "a truth"}
    assert camera_of(viewer).center[-2:] == pytest.approx((19.5, 25.5))
    Image.linear_gradient("L").resize((90, 60)).convert("RGB").save(tmp_path / "flat.png")
    dock.loader.open(tmp_path / "flat.png")
    settle(dock)
    assert (shown(), status(dock)) == ({"mine", "flat"}, "Opened flat.")
    assert camera_of(viewer).center[-2:] == pytest.approx((29.5, 44.5))
    dock.inputs.image.value = airfield
    wait_until(lambda: shown() == before)


@pytest.mark.no_window
def test_truth_from_another_file_gives_a_roc_without_a_new_run(dock, run, settle, tmp_path):
    cube, truth = spotted_cube()
    np.save(tmp_path / "cube.npy", cube)
    Image.fromarray(truth * 255).save(tmp_path / "marks.png")
    dock.loader.open(tmp_path / "cube.npy")
    settle(dock)
    run(dock)
    before = score(dock)
    dock.loader.open_truth(tmp_path / "marks.png")
    settle(dock)
    assert dock.image.result.curve.auc == 1
    assert score(dock) is before


@pytest.mark.no_window
def test_truth_for_a_stack_keeps_its_unit_and_its_plane(dock, run, settle, tmp_path):
    stack = np.random.default_rng(0).normal(100, 1, (3, 40, 50)).astype("f4")
    how = {"imagej": True, "resolution": (2, 2), "metadata": {"axes": "TYX", "unit": "um"}}
    tifffile.imwrite(tmp_path / "a.tif", stack, **how)
    (tmp_path / "spots.csv").write_text("x (um),y (um),frame\n15,10,2\n")
    Image.fromarray(np.eye(40, 50, dtype=bool)).save(tmp_path / "flat.png")
    dock.loader.open(tmp_path / "a.tif")
    settle(dock)
    run(dock)
    dock.loader.open_truth(tmp_path / "spots.csv")
    settle(dock)
    assert dock.image.result.run.truth.tolist() == [[2, 20, 30]]
    dock.loader.open_truth(tmp_path / "flat.png")
    settle(dock)
    assert dock.image.result.run.full_truth.sum() == 3 * 40


def copied_script(dock, settle):
    dock.saver.copy_as_python()
    settle(dock)
    names = {}
    exec(QApplication.clipboard().text(), names)
    return names


@pytest.mark.no_window
def test_joined_files_are_one_cube_with_wavelengths(viewer, dock, run, settle, answer, tmp_path):
    paths = [write_mat(tmp_path / f"{name}.mat", seed) for seed, name in enumerate(("vis", "nir"))]
    answer("type_in", "400-700", "700-1000")
    dock.loader.join(paths)
    settle(dock)
    assert list(viewer.layers[0].metadata["wavelengths"]) == list(range(400, 1001, 60))
    dock.form.band_mode.value, dock.form.wavelengths.value = "By wavelength", "870-950"
    run(dock)
    expected = levar.detect(spotted_cube(1)[0][3:5], channel_axis=0).score
    np.testing.assert_array_equal(score(dock), expected)
    np.testing.assert_array_equal(copied_script(dock, settle)["score"], expected)


@pytest.mark.parametrize("source", ["file", "layer", "sample"])
def test_the_copied_script_makes_what_is_on_the_screen(viewer, dock, run, settle, tmp_path, source):
    if source == "file":
        viewer.open(write_mat(tmp_path / "it's.mat"), plugin="napari-levar")
    elif source == "layer":
        viewer.add_image(np.moveaxis(spotted_cube()[0], 0, -1), name="it's")
    else:
        viewer.open_sample("napari-levar", "airfield")
    dock.session.use_recipe(levar.Recipe(variable="from another file", order=2))
    dock.inputs.region.value = viewer.add_shapes([box(2, 2, 35, 45)])
    run(dock)
    dock.image.result.update(percentile=98)
    settle(dock)
    dock.image.result.decide(1, "rejected")
    settle(dock)
    names = copied_script(dock, settle)
    np.testing.assert_array_equal(names["score"], score(dock))
    np.testing.assert_array_equal(names["mask"], dock.image.result_layers.mask.data)


@pytest.mark.no_window
def test_export_asks_before_replacing_and_can_be_reopened(
    viewer, dock, run, settle, answer, tmp_path
):
    dock.buttons.export.native.click()
    cube, truth = spotted_cube()
    for band, spot in enumerate(SPOTS):  # unlike each other: one must outlast the other's rejection
        cube[(band, *spot)] += 40
    savemat(path := tmp_path / "scene.mat", {"data": np.moveaxis(cube, 0, -1), "map": truth})
    assert "Run first" in status(dock)
    viewer.open(path, plugin="napari-levar")
    dock.inputs.region.value = viewer.add_shapes([box(2, 2, 35, 45)])
    dock.form.order[1].value = 2
    run(dock)
    dock.image.result.decide(1, "rejected")
    answer("file_to_save", *[(tmp_path / "a.tif", "GeoTIFF (*.tif)")] * 3)
    answer("decide", None, "Replace")
    for threshold, kept in ((30, 30), (25, 30), (25, 25)):
        dock.slider.number.setValue(threshold)
        dock.buttons.export.native.click()
        settle(dock)
        assert levar.Recipe.load(tmp_path / "a_recipe.toml").threshold == kept
    assert (tmp_path / "a_overview.png").exists()
    mask, recipe, values = flagged(dock), dock.image.recipe(), score(dock)
    assert len(set(mask) & set(SPOTS)) == 1

    viewer.layers.clear()
    dock.session.use_recipe(levar.Recipe())
    dock.loader.reopen(tmp_path / "a_mask.tif")
    settle(dock)
    assert (flagged(dock), dock.image.recipe()) == (mask, recipe)
    run(dock)
    np.testing.assert_array_equal(score(dock), values)
    assert flagged(dock) == mask

    viewer.layers.clear()
    path.unlink()
    dock.loader.reopen(tmp_path / "a_score.tif")
    settle(dock)
    assert flagged(dock) == mask
    assert "not at hand" in status(dock)


@pytest.mark.no_window
def test_recipes_and_folders_take_the_tuned_threshold(viewer, dock, run, settle, answer, tmp_path):
    images = tmp_path / "images"
    images.mkdir()
    viewer.open(write_mat(images / "a.mat"), plugin="napari-levar")
    write_mat(images / "b.mat", seed=1)
    (images / "c.mat").write_text("damaged")
    run(dock)
    dock.slider.number.setValue(5.5)
    dock.saver.save_recipe(tmp_path / "recipe.toml")
    assert levar.Recipe.load(tmp_path / "recipe.toml") == levar.Recipe(threshold=5.5)
    (tmp_path / "typo.toml").write_text((tmp_path / "recipe.toml").read_text() + "\nordre = 2\n")
    dock.load_recipe(tmp_path / "typo.toml")
    assert "ordre" in status(dock)

    asked = answer("decide", "Run")
    for _ in range(2):
        dock.saver.run_folder(images, tmp_path / "out", overview=False)
        settle(dock)
        assert "2 of 3" in status(dock)
        assert "c.mat" in status(dock)
    assert len(asked) == 1
    with (tmp_path / "out" / "summary.csv").open(encoding="utf-8-sig") as file:
        assert [row["threshold"] for row in csv.DictReader(file)][:2] == ["5.5", "5.5"]


def test_a_big_file_is_shown_as_a_lazy_pyramid(viewer, dock, run, tmp_path, monkeypatch):
    monkeypatch.setattr(display, "MULTISCALE_SIDE", 30)
    monkeypatch.setattr(pyramid, "TOP_SIDE", 15)
    monkeypatch.setattr(levar.base.limits, "LAZY_BYTES", 100)
    path = write_geotiff(tmp_path / "scene.tif")
    [(levels, options, _)] = reader.read(str(path))
    layer = viewer.add_image(levels, **options)
    assert not isinstance(layer.data[0], np.ndarray)
    with rasterio.open(path) as file:
        np.testing.assert_array_equal(layer.data[2][3, 2:, :5], file.read(4)[::4, ::4][2:, :5])
    run(dock)
    assert flagged(dock) == SPOTS


@pytest.mark.no_window
def test_every_real_file_opens(viewer, dock, settle, data_dir):
    from levar.io.read.folders import list_scenes

    for path in [*list_scenes(data_dir / "formats"), data_dir / "layouts" / "SDData"]:
        dock.loader.open(path)
        settle(dock)
        assert status(dock).startswith("Opened"), status(dock)
    assert dock.inputs.truth.value.data.sum() == 77


@pytest.mark.no_window
def test_only_a_loaded_recipe_hands_its_scale_on_and_a_lesson_stays_with_its_sensor(
    viewer, dock, run, settle, tmp_path
):
    scene = levar.Scene(spotted_cube()[0])
    recipe = levar.teach(scene, levar.detect(scene), accepted=SPOTS[:1]).recipe
    recipe = recipe.replace(pixel_size=0.2)
    levar.export(levar.analyse(write_envi(tmp_path / "a.hdr", scene.data), recipe), tmp_path)
    dock.loader.reopen(tmp_path / "a_recipe.toml")
    settle(dock)
    assert (dock.image.recipe().taught, dock.image.recipe().pixel_size) == (recipe.taught, 0.2)
    viewer.add_image(spotted_cube(bands=4)[0])
    run(dock)
    assert (flagged(dock), dock.image.recipe().pixel_size) == (SPOTS, None)

    dock.load_recipe(tmp_path / "a_recipe.toml")
    viewer.add_image(scene.data)
    assert (dock.image.recipe().taught, dock.image.recipe().pixel_size) == (recipe.taught, 0.2)
    dock.buttons.preset.value = "Default"
    assert (dock.image.recipe().taught, dock.image.recipe().pixel_size) == (None, 0.2)
