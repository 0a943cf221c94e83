"""Pressing Run on every kind of layer."""

import dask.array as da
import numpy as np
import pytest
from napari.layers import Image, Labels, Shapes
from plugin.detecting import SPOTS, box, flagged, score, spotted_cube, status
from sklearn.metrics import roc_auc_score

import levar
from napari_levar.qt.window import corner_text
from napari_levar.session import running


def test_the_main_job_on_a_real_scene(viewer, dock, run, data_dir):
    image, truth = viewer.open(data_dir / "scenes" / "abu-airport-4.mat", plugin=None)
    dock.buttons.preset.value = "Paper, airborne"
    assert (dock.inputs.image.value, dock.inputs.truth.value) == (image, truth)
    run(dock)
    result = dock.image.result
    kinds = [type(layer).__name__ for layer in viewer.layers[3:]]
    assert sorted(kinds) == ["Image", "Labels", "Points", "Shapes"]
    assert result.curve.auc == pytest.approx(0.9975, abs=1e-4)
    assert result.curve.auc == pytest.approx(roc_auc_score(truth.data.ravel(), score(dock).ravel()))
    dock.slider.number.setValue(9)
    np.testing.assert_array_equal(dock.image.result_layers.mask.data, score(dock) > 9)


@pytest.mark.no_window
def test_a_second_run_updates_the_same_layers_even_if_renamed(viewer, dock, run):
    cube, truth = spotted_cube()
    viewer.add_image(cube)
    run(dock)
    assert flagged(dock) == SPOTS
    assert "truth" in dock.slider.readout.value
    dock.inputs.truth.value = viewer.add_labels(truth)
    run(dock)
    layers = list(viewer.layers)
    assert sum(isinstance(layer, Shapes) for layer in layers) == 1
    for at, layer in enumerate(layers):
        layer.name = f"renamed {at}"
    dock.form.order[0].value = 2
    dock.form.method.value = "approx"
    dock.form.sample_size.value, dock.form.seed.value = 500, 7
    run(dock)
    assert list(viewer.layers) == layers
    settings = {"order": (2, 1), "method": "approx", "sample_size": 500, "rng": 7}
    np.testing.assert_array_equal(score(dock), levar.detect(cube, channel_axis=0, **settings).score)


def test_every_kind_of_layer(viewer, dock, run):
    cube, _ = spotted_cube()
    last = np.ascontiguousarray(np.moveaxis(cube, 0, -1))
    rgba = np.dstack([last[..., :3], np.full(cube.shape[1:], 255)]).astype(np.uint8)
    for data, bands in (
        (cube[0], cube[:1]),
        (cube.astype(">f8"), cube),
        (last, cube),
        (rgba, np.moveaxis(rgba[..., :3], -1, 0)),
        ([cube, cube[:, ::2, ::2]], cube),
        (da.from_array(last, chunks=(17, 20, 6)), cube),
    ):
        layer = viewer.add_image(data)
        dock.inputs.image.value = layer
        run(dock)
        expected = levar.detect(bands, channel_axis=0).score
        np.testing.assert_allclose(score(dock), expected, rtol=1e-3)
        assert dock.image.layer is layer


@pytest.mark.filterwarnings("ignore:Non-orthogonal slicing")
@pytest.mark.no_window
def test_results_follow_the_transform_of_the_image(viewer, dock, run, settle):
    image = viewer.add_image(
        spotted_cube()[0], scale=(3, 0.5, -2), translate=(1, 20, -7), rotate=25
    )

    def check():
        for layer in (dock.image.result.score_layer, dock.image.result_layers.mask):
            for point in ((0, 0), (7, 31)):
                expected = image.data_to_world((0, *point))[1:]
                np.testing.assert_allclose(layer.data_to_world(point), expected, atol=1e-9)

    run(dock)
    check()
    image.scale, image.affine = (1, 4, 2), [[0, 1, 5], [1, 0.3, 0], [0, 0, 1]]
    settle(dock)
    check()
    run(dock)
    check()


def test_a_bands_last_cube_is_shown_under_its_results_and_left_alone(viewer, dock, run):
    cube, _ = spotted_cube()
    last = np.moveaxis(cube, 0, -1)
    image = viewer.add_image(last, scale=(2, 3, 1), translate=(5, 7, 0))
    assert dock.inputs.band_axis.current_choice == "Last: 6 bands"
    dock.form.wavelength_range.value = "400-900"
    run(dock)
    view = dock.image.overlays.layers["view"]
    assert np.shares_memory(view.data, cube)
    assert view.data_to_world((0, 4, 9))[1:] == dock.image.result.score_layer.data_to_world((4, 9))
    assert view.data_to_world((0, 4, 9))[1:] == image.data_to_world((4, 9, 0))[:2]
    viewer.dims.set_current_step(0, 2)
    assert corner_text(viewer).text == "Band 2: 600 nm"
    assert (image.data is last, image.visible, image.metadata) == (True, True, {})
    assert dock.inputs.image.choices == (image,)


def test_stacks_are_scored_plane_by_plane(viewer, dock, run):
    cube, truth = spotted_cube()
    viewer.add_image(cube, scale=(5, 1, 1))
    dock.inputs.truth.value = viewer.add_labels(truth)
    run(dock)
    count = len(viewer.layers)
    dock.inputs.band_axis.value = None
    run(dock)
    assert len(viewer.layers) == count
    np.testing.assert_allclose(score(dock)[4], levar.detect(cube[4]).score)
    assert tuple(dock.image.result_layers.mask.scale) == (5, 1, 1)

    moving = np.zeros(cube.shape, np.uint8)
    moving[2] = truth
    dock.inputs.truth.value = viewer.add_labels(moving, scale=(5, 1, 1))
    run(dock)
    assert dock.image.result.curve.auc == pytest.approx(
        roc_auc_score(moving.flat, score(dock).flat)
    )

    viewer.add_image(np.stack([cube, cube[:, ::-1]]))
    run(dock)
    np.testing.assert_allclose(score(dock)[0], levar.detect(cube, channel_axis=0).score)
    assert score(dock).shape == (2, 40, 52)


def test_a_large_lazy_result_is_multiscale_and_computed_once(viewer, dock, run, monkeypatch):
    monkeypatch.setattr(running, "SMALL_PIXELS", 1000)
    image = np.random.default_rng(0).normal(100, 1, (1100, 300))
    image[700, 123] += 15
    reads = []
    lazy = da.from_array(image, chunks=400).map_blocks(lambda b: reads.append(1) or b, meta=image)
    viewer.add_image(lazy, contrast_limits=(90, 110), visible=False)
    run(dock)
    result, read_so_far = dock.image.result, len(reads)
    assert result.score_layer.multiscale
    assert isinstance(result.score_layer.data[0], da.Array)
    result.update(threshold=1.5 * result.threshold)
    assert np.argwhere(dock.image.result_layers.mask.data[0][:]).tolist() == [[700, 123]]
    assert len(reads) == read_so_far


def test_ar3d_adds_a_voxel_layer_on_the_bands_used(viewer, dock, run):
    cube, _ = spotted_cube(bands=9)
    image = viewer.add_image(cube, scale=(2, 1, 1))
    dock.session.use_recipe(levar.Recipe(detector="ar3d", bands=(2, 3, 4, 7)))
    run(dock)
    voxels = dock.image.overlays.layers["voxels"]
    expected = levar.detect(cube, channel_axis=0, detector="ar3d", bands=(2, 3, 4, 7)).voxel_score
    assert voxels.data_to_world((5, 1, 1)) == image.data_to_world((7, 1, 1))
    np.testing.assert_allclose(voxels.data[[0, 1, 2, 5]], expected, rtol=1e-6)
    dock.form.detector.value = "rx"
    run(dock)
    assert voxels not in viewer.layers

    picture = viewer.add_image(np.moveaxis(cube[:3], 0, -1).astype(np.uint8), rotate=30)
    dock.inputs.image.value = picture
    dock.session.use_recipe(levar.Recipe(detector="ar3d"))
    run(dock)
    voxels = dock.image.overlays.layers["voxels"]
    np.testing.assert_allclose(voxels.data_to_world((1, 5, 8))[1:], picture.data_to_world((5, 8)))


@pytest.mark.no_window
def test_what_lies_outside_the_region_affects_nothing(viewer, dock, run):
    cube, _ = spotted_cube()
    viewer.add_image(cube)
    dock.inputs.region.value = viewer.add_shapes([box(1.5, 1.5, 35.5, 30.5)])
    eyes = np.zeros((40, 52), np.uint8)
    eyes[20:25, 5:12] = 1
    dock.inputs.left_out.value = viewer.add_labels(eyes)
    dock.form.margin.value, dock.form.flatten.value, dock.form.denoise.value = 1, 8, "gaussian"
    run(dock)
    mask = np.zeros((40, 52), bool)
    mask[2:36, 2:31] = True
    settings = {"margin": 1, "flatten": 8, "denoise": "gaussian", "mask": mask & (eyes == 0)}
    np.testing.assert_array_equal(score(dock), levar.detect(cube, channel_axis=0, **settings).score)


@pytest.mark.no_window
def test_bad_input_is_a_sentence_and_the_dock_stays_usable(viewer, dock, run, settle):
    def refused(words):
        count = len(viewer.layers)
        dock.run()
        settle(dock)
        assert dock.buttons.status.note.is_error
        assert words in status(dock)
        assert len(viewer.layers) == count

    refused("Open an image first")
    cube, truth = spotted_cube()
    image = viewer.add_image(cube)
    dock.form.band_mode.value = "By number"
    for text, words in (("99", "no band 99"), ("three", "'three'"), ("1-999999999", "9999")):
        dock.form.bands.value = text
        refused(words)
    dock.form.band_mode.value, dock.form.wavelengths.value = "By wavelength", "900"
    refused("wavelengths")
    dock.form.band_mode.value = "All"
    for shape in ((30, 52), (60, 60)):
        dock.inputs.truth.value = viewer.add_labels(np.ones(shape, int))
        refused(str(shape))
    dock.inputs.truth.value = None
    dock.inputs.region.value = viewer.add_layer(Shapes(name="<b>cheek"))
    refused("'<b>cheek' covers none")
    dock.inputs.region.value, dock.form.detector.value = None, "ar"
    for data, words in ((np.full((20, 20), np.nan), "pixel"), (np.ones((1, 50)), "(1, 50)")):
        dock.inputs.image.value = viewer.add_layer(Image(data, contrast_limits=(0, 1)))
        refused(words)

    dock.inputs.image.value = image
    dock.inputs.truth.value = viewer.add_layer(Labels(truth * 0))
    run(dock)
    assert flagged(dock) == SPOTS
    assert dock.image.result.curve is None
    dock.inputs.image.value = viewer.add_image(np.full((20, 20), 7.0))
    run(dock)
    assert flagged(dock) == []


def odd_cubes():
    cube = spotted_cube()[0].astype(float)
    dead, endless, frozen = cube.copy(), cube.copy(), cube.copy()
    dead[2], endless[:, 20, 20], endless[1, 3, 3] = np.nan, np.inf, -np.inf
    frozen.flags.writeable = False
    yield from (dead, endless, frozen, cube.astype("f2"), cube.astype(">f4"))
    yield from (1e-30 * cube, (1e30 * cube).astype("f4"), (550 * cube).astype("u2"))
    yield np.repeat(cube, 2, axis=2)[:, :, ::2]


@pytest.mark.no_window
def test_odd_arrays_give_the_right_answer_or_a_sentence(viewer, dock, run, settle, tmp_path):
    for cube in odd_cubes():
        viewer.add_image(cube, contrast_limits=(0, 1), visible=False)
        run(dock)
        assert flagged(dock) == SPOTS, cube.dtype
    marks = spotted_cube()[1].astype(bool)
    dock.inputs.image.value = viewer.add_image(marks)
    run(dock)
    assert flagged(dock) == SPOTS
    dock.inputs.image.value = viewer.add_image(np.eye(3))
    dock.run()
    settle(dock)
    assert dock.buttons.status.note.is_error
    assert "pixel" in status(dock)
    np.save(tmp_path / "waves.npy", marks * 1j)  # napari itself makes no layer of these
    dock.loader.open(tmp_path / "waves.npy")
    settle(dock)
    assert dock.buttons.status.note.is_error
    assert "complex" in status(dock)


@pytest.mark.no_window
def test_the_airfield_needs_no_guard_and_all_its_targets_are_found(viewer, dock, run):
    viewer.open_sample("napari-levar", "airfield")
    run(dock)
    result = dock.image.result
    assert result.run.detection.notes == ()
    assert result.curve.auc > 0.98
    assert result.found.count == 8
    assert "px wide" in status(dock)
    assert result.counted.agreement.object_recall == 1
