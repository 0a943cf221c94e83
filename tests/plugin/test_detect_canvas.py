"""What is on the canvas: the picture, and the results that lie on it."""

import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel
from plugin.detecting import SPOTS, score, spotted_cube, status, write_envi

import levar
from levar.colour import Picture
from napari_levar.docks.model.model_dock import ModelWidget
from napari_levar.docks.tune.tune_dock import TuneWidget
from napari_levar.layers.display import scene_layers
from napari_levar.qt.window import camera_of, canvas_size, corner_text
from napari_levar.session import running
from napari_levar.session.session import Session


def share_of_canvas(viewer, shape):
    return camera_of(viewer).zoom * np.array(shape) / canvas_size(viewer)


def test_a_cube_opens_in_colour_and_the_slider_shows_each_band_with_its_own_contrast(qapp):
    cube = spotted_cube()[0] * np.arange(1, 7)[:, None, None]
    scene, viewer = levar.Scene(cube, np.linspace(450, 850, 6)), ViewerModel()
    session = Session.watching(viewer)
    [(data, options, _)] = scene_layers(scene)
    image = viewer.add_image(data, **options)
    colour = viewer.layers[1]
    assert (colour.rgb, colour.visible, viewer.layers.selection.active) == (True, True, image)
    np.testing.assert_array_equal(colour.data, Picture.of(scene))
    viewer.add_image(np.zeros((40, 9, 9)))
    viewer.layers.pop()
    assert session.image_of(image).display.shown_as == "Colour"
    for band in (5, 0):
        viewer.dims.set_point(0, band)
        assert not colour.visible
        assert image.contrast_limits == pytest.approx(np.percentile(cube[band], [2, 98]), rel=1e-3)
    assert corner_text(viewer).text == "Band 0: 450 nm"


@pytest.mark.no_window
def test_the_other_views_are_one_choice_away(viewer, dock, settle):
    viewer.open_sample("napari-levar", "airfield")
    scene, colour = levar.samples.airfield(), viewer.layers[1]
    for choice in ("False colour", "Single band", "Colour"):
        dock.view.choice.value = choice
        settle(dock)
        assert colour.visible == (choice != "Single band")
        np.testing.assert_array_equal(colour.data, Picture.of(scene, false=choice != "Colour"))
    viewer.dims.set_point(0, 3)
    assert dock.view.choice.value == "Single band"


@pytest.mark.no_window
def test_the_colour_picture_follows_its_cube(viewer, dock, settle, qtbot):
    cube, truth = viewer.open_sample("napari-levar", "airfield")
    cube.data = cube.data[:, :90]
    settle(dock)
    assert viewer.layers[1].data.shape == (90, 200, 3)
    viewer.layers.remove(cube)
    qtbot.wait(5)
    assert list(viewer.layers) == [truth]


@pytest.mark.no_window
def test_undeclared_fill_does_not_set_the_contrast(viewer, dock, settle, tmp_path):
    cube = spotted_cube()[0]
    cube[:, :10] = -9999
    dock.loader.open(write_envi(tmp_path / "a.hdr", cube))
    settle(dock)
    assert viewer.layers[0].contrast_limits[0] > 90
    assert viewer.layers[1].data[10:].std() > 40


@pytest.mark.no_window
def test_the_score_tints_no_ordinary_pixel_and_one_key_hides_all(viewer, dock, run, settle):
    viewer.open_sample("napari-levar", "airfield")
    run(dock)
    result = dock.image.result
    for threshold in (result.threshold, 2 * result.threshold):
        result.update(threshold=threshold)
        low, high = result.score_layer.contrast_limits
        alpha = result.score_layer.colormap.map(((score(dock) - low) / (high - low)).ravel())[:, 3]
        np.testing.assert_array_equal(alpha > 0, score(dock).ravel() > threshold)
    result.score_layer.contrast_limits = (0, 3)
    result.update(threshold=1)
    assert result.score_layer.contrast_limits == [0, 3]
    settle(dock)

    dock.image.result_layers.roc.visible = False
    before = [layer.visible for layer in viewer.layers]
    press = next(action for key, action in viewer.keymap.items() if str(key) == "H")
    press(viewer)
    assert [layer for layer in viewer.layers if layer.visible] == list(viewer.layers[:2])
    press(viewer)
    assert [layer.visible for layer in viewer.layers] == before


@pytest.mark.parametrize("shape", [(60, 60), (40, 400), (400, 40)])
def test_the_image_keeps_most_of_the_canvas_beside_the_roc(viewer, dock, run, shape):
    cube, truth = spotted_cube(shape=(shape[0], shape[1] + 2))
    viewer.add_image(cube)
    dock.inputs.truth.value = viewer.add_labels(truth)
    before = share_of_canvas(viewer, truth.shape).prod()
    run(dock)
    assert share_of_canvas(viewer, truth.shape).prod() > 2 / 3 * before
    assert share_of_canvas(viewer, truth.shape).max() > 0.8
    assert (dock.image.result_layers.roc.extent.world[0] > np.subtract(truth.shape, 1)).any()


def test_a_second_image_starts_afresh(viewer, dock, run, settle, tmp_path):
    first = viewer.add_image(spotted_cube()[0])
    dock.form.wavelength_range.value, dock.form.pixel_size.value = "400-700", 0.1
    run(dock)
    mask = dock.image.result_layers.mask
    viewer.add_image(spotted_cube(shape=(300, 200))[0])
    assert share_of_canvas(viewer, (300, 200)).max() == pytest.approx(0.98)
    assert (dock.image.recipe().wavelength_range, dock.image.result.run, mask.visible) == (
        None,
        None,
        False,
    )
    assert dock.image.recipe().pixel_size is None
    dock.inputs.image.value = first
    assert dock.image.recipe().pixel_size == 0.1
    assert (dock.image.recipe().wavelength_range, mask.visible) == ((400, 700), True)
    assert share_of_canvas(viewer, (40, 52)).max() == pytest.approx(0.98)


@pytest.mark.no_window
def test_the_slider_is_that_of_the_image_in_view(viewer, dock, run, settle, wait_until, tmp_path):
    sample, _ = viewer.open_sample("napari-levar", "airfield")
    dock.loader.open(write_envi(tmp_path / "a.hdr", spotted_cube()[0]))
    settle(dock)
    run(dock)
    assert (viewer.dims.nsteps[0], dock.view.choice.value) == (6, "Colour")
    viewer.open_sample("napari-levar", "skin")
    assert viewer.dims.nsteps[0] == 1
    for shown in (True, False):
        sample.visible = shown
        assert viewer.dims.nsteps[0] == (len(sample.data) if shown else 1)
    dock.inputs.image.value = sample
    wait_until(lambda: "colour" in dock.image.overlays.layers)
    assert (viewer.dims.nsteps[0], dock.view.choice.value) == (len(sample.data), "Colour")


@pytest.mark.no_window
def test_the_results_of_a_deleted_image_make_way_for_the_next(viewer, dock, add_dock, run):
    viewer.add_image(spotted_cube()[0])
    run(dock)
    tuner, first = add_dock(TuneWidget), dock.image
    del viewer.layers[0]
    second = viewer.add_image(spotted_cube(1)[0])
    assert [layer for layer in viewer.layers if layer.visible] == [second]
    assert tuner.result.run is None
    tuner.score.value = first.result.score_layer
    assert first.result_layers.mask.visible


@pytest.mark.no_window
def test_a_colour_layer_does_not_take_over_from_the_cube(viewer, dock):
    cube, _ = viewer.open_sample("napari-levar", "airfield")
    viewer.add_image(np.zeros((*cube.data.shape[1:], 3), np.uint8))
    assert (dock.inputs.image.value, cube.visible) == (cube, True)


@pytest.mark.parametrize("route", ["Open", "napari", "array"])
def test_the_mask_follows_time_and_not_the_channel(viewer, dock, run, settle, tmp_path, route):
    stack = np.random.default_rng(0).normal(100, 1, (4, 3, 40, 52)).astype("f4")
    for time in range(4):
        stack[time, :, 10, 5 + 9 * time] += 25
    tifffile.imwrite(path := tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "TCYX"})
    if route == "array":
        viewer.add_image(stack)
    else:
        (dock.loader.open if route == "Open" else viewer.open)(path)
    settle(dock)
    run(dock)
    np.testing.assert_array_equal(score(dock), levar.detect(path).score)
    mask = dock.image.result_layers.mask
    [image] = [one for one in viewer.layers if one.visible and one.data.shape == (3, 4, 40, 52)]
    assert viewer.dims.nsteps[:2] == (3, 4)
    for channel, time in np.ndindex(3, 4):
        viewer.dims.set_current_step(range(2), (channel, time))
        point = (*viewer.dims.point[:2], 10, 5 + 9 * time)
        assert image.get_value(point, world=True) == stack[time, channel, 10, 5 + 9 * time]
        assert mask.get_value(point, world=True)


def test_a_second_run_in_3d(viewer, dock, run):
    viewer.open_sample("napari-levar", "airfield")
    run(dock)
    viewer.dims.ndisplay = 3
    dock.form.order[0].value = 2
    run(dock)
    assert dock.image.result_layers.roc.metadata["auc"] == dock.image.result.curve.auc
    viewer.dims.ndisplay = 2


@pytest.mark.no_window
def test_the_residuals_hide_no_result(viewer, dock, add_dock, run, wait_until):
    viewer.add_image(spotted_cube()[0], name="a")
    run(dock)
    model = add_dock(ModelWidget)
    model.run()
    wait_until(lambda: not model.busy)
    residuals = viewer.layers["a residuals"]
    assert viewer.layers.index(residuals) < viewer.layers.index(dock.image.result.score_layer)
    run(dock)
    assert not residuals.visible


@pytest.mark.no_window
def test_points_are_truth(viewer, dock, run):
    viewer.add_image(spotted_cube()[0], scale=(1, 2, 2))
    marks = [(3, 2 * row + 0.4, 2 * column) for row, column in SPOTS] + [(0, -9, 0)]
    dock.inputs.truth.value = viewer.add_points(marks)
    run(dock)
    assert dock.image.result.counted.agreement.object_recall == 1


def test_the_found_region_is_outlined_measured_and_can_be_painted(viewer, dock, run):
    viewer.open_sample("napari-levar", "skin")
    dock.buttons.preset.value, dock.form.pixel_size.value = "Skin", 0.5
    run(dock)
    region, before = viewer.layers[f"{dock.inputs.image.value.name} region"], score(dock)
    assert region.contour
    np.testing.assert_array_equal(region.data, np.isfinite(before))
    assert f"{region.data.sum():,} px ({region.data.sum() / 400:,.4g} cm²)" in status(dock)
    region.paint((5, 5), 1)
    region.paint(tuple(np.argwhere(region.data)[-2000]), 0)
    assert dock.inputs.region.value is region
    run(dock)
    np.testing.assert_array_equal(np.isfinite(score(dock)), region.data)
    assert dock.image.recipe().region == levar.PRESETS["Skin"].region


@pytest.mark.no_window
def test_the_region_of_a_large_photograph_is_a_coarser_layer(viewer, dock, run, monkeypatch):
    monkeypatch.setattr(running, "REGION_SIDE", 100)
    image, _ = viewer.open_sample("napari-levar", "skin")
    image.scale, dock.buttons.preset.value = (2, 3), "Skin"
    run(dock)
    region, found = viewer.layers[f"{image.name} region"], np.isfinite(score(dock))
    assert max(region.data.shape) <= 101
    region.paint((0, 0), 1)
    run(dock)
    assert dock.inputs.region.value is region
    assert np.isfinite(score(dock))[0, 0]
    assert (np.isfinite(score(dock)) != found).mean() < 0.02
