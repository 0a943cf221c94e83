"""One state for each image: its settings, its run and its messages, with no dock and with them."""

import numpy as np
import pytest
from plugin.detecting import SPOTS, box, spotted_cube, status

import levar
from levar import Recipe
from napari_levar.docks.detect.detect_dock import DetectWidget
from napari_levar.docks.tune.tune_dock import TuneWidget
from napari_levar.qt import kernels
from napari_levar.qt.window import camera_of
from napari_levar.session import readout
from napari_levar.session.session import Session

pytestmark = pytest.mark.no_window


@pytest.fixture
def session(viewer):
    return Session.of(viewer)


@pytest.fixture
def add(viewer, session):
    """`add(name)` adds a cube, and gives its state."""
    return lambda name: session.image_of(viewer.add_image(spotted_cube(ord(name))[0], name=name))


@pytest.fixture
def rest(session, wait_until):
    return lambda: wait_until(lambda: not any(image.busy for image in session.images))


def test_two_images_run_at_once_each_with_its_own_settings(viewer, session, add, rest, wait_until):
    first = add("a")
    first.change(detector="rx")
    first.run()
    second = add("b")
    assert second.settings.detector == "rx"
    second.change(detector="ar", order=2)
    second.run()
    assert first.activity.busy and second.activity.busy
    rest()
    for image, settings in ((first, {"detector": "rx"}), (second, {"detector": "ar", "order": 2})):
        expected = levar.detect(image.layer.data, channel_axis=0, **settings).score
        np.testing.assert_array_equal(image.result.score_layer.data, expected)
        assert image.settings == Recipe(**settings)
    assert session.current is second
    assert viewer.layers.selection.active is second.result_layers.mask
    assert [layer.visible for layer in first.result_layers.all()] == [False] * 2
    session.choose(first)
    wait_until(lambda: first.result_layers.markers is not None)
    assert [layer.visible for layer in first.result_layers.all()] == [True] * 3


def test_a_run_that_ends_out_of_sight_leaves_the_view_alone(viewer, session, add, rest):
    kernels.for_paths()  # so that the ROC is drawn at once
    viewer.open_sample("napari-levar", "airfield")
    first = session.current
    first.run()
    second = add("b")
    camera_of(viewer).zoom = 7
    rest()
    assert (camera_of(viewer).zoom, viewer.layers.selection.active) == (7, second.layer)
    assert not first.result_layers.roc.visible
    session.choose(first)
    assert first.result_layers.roc.visible


def test_a_threshold_value_holds_only_for_its_scale_and_its_image(session, add, rest):
    image = add("a")
    image.change(detector="ar")
    image.run()
    rest()
    image.result.update(threshold=7, min_area=3)
    image.change(order=2, flatten=8)
    assert image.recipe().threshold == 7
    for other_scale, back in (
        ({"detector": "rx"}, {"detector": "ar"}),
        ({"scaling": "unit"}, {"scaling": "mean"}),
    ):
        image.change(**other_scale)
        image.result.update(threshold=8)  # on the score of before
        assert (image.recipe().threshold, image.recipe().min_area) == (None, 3)
        image.change(**back)
        assert image.recipe().threshold == 8
    image.result.update(percentile=99, pixel_size=0.3)
    image.change(detector="rx")
    assert (image.recipe().percentile, image.recipe().pixel_size) == (99, 0.3)

    session.use_recipe(Recipe(scaling="unit", threshold=0.5))
    assert add("b").settings.threshold == 0.5  # a loaded one is meant for every image
    session.current.change(order=2)
    assert session.current.settings.threshold is None
    session.current.change(percentile=90, pixel_size=2)
    assert add("c").settings == Recipe(scaling="unit", order=2)


def test_a_result_knows_when_it_is_outdated(viewer, add, rest):
    image = add("a")
    region = viewer.add_labels(np.ones((40, 52), np.uint8))
    changes = [
        lambda: image.change(order=2),
        lambda: image.use_recipe(image.settings.replace(threshold=3)),
        lambda: image.drawings.choose("region", region),
        lambda: region.paint((20, 20), 0),
        region.undo,
        lambda: image.drawings.choose("left_out", viewer.add_shapes([box(0, 0, 5, 5)])),
        lambda: viewer.layers.remove(region),
        lambda: setattr(image.layer, "data", image.layer.data + 1),
        lambda: image.set_band_axis(None),
    ]
    for number, change in enumerate(changes):
        image.run()
        image.change(seed=number)  # which this method does not use
        rest()
        image.result.update(threshold=9, min_area=2)
        region.refresh()
        assert not image.is_outdated, number
        change()
        assert image.is_outdated, number


def test_spots_are_sought_again_at_another_scale(viewer, session, rest):
    viewer.open_sample("napari-levar", "skin")
    image = session.current
    session.use_preset(levar.PRESETS["Skin"])
    image.run()
    rest()
    image.result.update(pixel_size=0.1)
    assert image.is_outdated and image.activity.busy
    rest()
    expected = levar.analyse(image.scene(), levar.PRESETS["Skin"], pixel_size=0.1)
    np.testing.assert_array_equal(image.result.found.mask, expected.found.mask)
    assert not image.is_outdated


def test_every_dock_stays_on_the_image_chosen_during_a_run(
    viewer, dock, add_dock, add, rest, answer, tmp_path, wait_until
):
    first, second = add("a"), add("b")
    dock.inputs.image.value = first.layer
    dock.run()
    dock.inputs.image.value = second.layer
    rest()
    tuner = add_dock(TuneWidget)
    assert (tuner.score.value, tuner.export.enabled, status(dock)) == (None, False, "")
    assert {layer.name for layer in viewer.layers if layer.visible} == {"a", "b"}
    dock.buttons.export.native.click()
    assert "Run first" in status(dock)

    tuner.score.value = viewer.layers["a score"]
    assert dock.inputs.image.value is first.layer
    assert "took" in status(dock)
    asked = answer("file_to_save", None, None)
    for button in (dock.buttons.export, tuner.export):
        button.native.click()
    assert [question[2] for question in asked] == ["a", "a"]
    assert np.argwhere(first.result_layers.mask.data).tolist() == [*map(list, SPOTS)]


def test_a_reopened_dock_has_the_users_settings(viewer, add_dock, run):
    def shown(dock):
        inputs, form = dock.inputs, dock.form
        controls = (inputs.image, inputs.band_axis, inputs.region, form.detector, form.bands)
        more = (form.wavelength_range, form.order[0], dock.slider.readout)
        return [one.value for one in (*controls, *more)], status(dock), dock.slider.number.value()

    dock = add_dock(DetectWidget)
    viewer.add_image(spotted_cube()[0])
    dock.form.detector.value, dock.form.order[0].value = "ar", 2
    dock.form.band_mode.value, dock.form.bands.value = "By number", "1-3"
    dock.form.wavelength_range.value = "400-900"
    dock.inputs.region.value = viewer.add_shapes([box(2, 2, 35, 45)])
    run(dock)
    dock.slider.number.setValue(6)
    run(dock)
    before = shown(dock)
    dock.native.deleteLater()
    assert shown(add_dock(DetectWidget)) == before
    assert before[0][3:7] == ["ar", "1-3", "400-900", 2]


def test_a_message_goes_with_its_image(viewer, session, dock, add, settle, run, tmp_path):
    first = add("a")
    run(dock)
    took = status(dock)
    second = add("b")
    assert status(dock) == ""
    second.change(bands=[99])
    dock.run()
    settle(dock)
    assert "no band 99" in status(dock)
    session.choose(first)
    assert status(dock) == took
    dock.loader.open(tmp_path / "missing.mat")
    settle(dock)
    assert "missing.mat" in status(dock)
    session.choose(second)
    second.change(bands=[1])
    assert status(dock) == ""
    session.choose(first)
    assert status(dock) == took
    viewer.layers.remove("a score")
    assert (status(dock), dock.slider.readout.value) == ("", "")


def test_figures_say_that_the_settings_have_changed(viewer, dock, add_dock, run):
    kernels.for_paths()  # so that the ROC is drawn at once
    viewer.open_sample("napari-levar", "airfield")
    run(dock)
    tuner = add_dock(TuneWidget)
    roc = dock.image.result_layers.roc
    notes = (dock.slider.readout, tuner.tune.slider.readout, tuner.status.note)
    for order in (2, 1, 2):
        dock.form.order[0].value = order
        assert [note.value == readout.OUTDATED for note in notes] == [order == 2] * 3
        assert tuner.compare.hint.is_error == (order == 2)
        assert ("Old ROC" in roc.text.values) == (roc.opacity < 1) == (order == 2)
    run(dock)
    assert "AUC" in dock.slider.readout.value
    assert "ROC" in roc.text.values and roc.opacity == 1


def test_an_image_without_a_result_shows_no_threshold(viewer, dock, session, add, run, rest):
    add("a")
    run(dock)
    assert float(dock.slider.number.text()) > 0
    add("b")
    assert not dock.slider.number.text().strip()
    session.choose(session.image_of_score(viewer.add_image(np.eye(9), name="theirs")))
    assert dock.inputs.image.native.currentText() == "Only the score of theirs"
