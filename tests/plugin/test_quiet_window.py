"""What the window shows at first sight, and what it keeps still."""

import numpy as np
import pytest
from plugin.detecting import spotted_cube, status, write_envi
from qtpy.QtCore import QPoint
from qtpy.QtWidgets import QApplication, QMessageBox, QPushButton

from napari_levar.docks.tune.tune_dock import TuneWidget
from napari_levar.qt.wording import with_control_names


def places(widget):
    QApplication.processEvents()
    QApplication.processEvents()  # a layout tells the one around it only in the next round
    buttons = [one for one in widget.findChildren(QPushButton) if one.text() != "More"]
    return {one: one.mapTo(widget, QPoint()) for one in buttons if one.isVisible()}


@pytest.mark.no_window
def test_no_message_moves_a_button(viewer, dock, add_dock, run, qtbot):
    viewer.open_sample("napari-levar", "airfield")
    run(dock)
    tuner = add_dock(TuneWidget)
    tuner.study.bar.visible = True
    message = "A long message. " * 20 + "\nThe rest."
    for widget, activity in ((dock.native, dock.session.activity), (tuner, tuner.activity)):
        widget.resize(380, 900)
        widget.show()
        qtbot.wait(50)
        before = places(widget)
        activity.complain(message)
        dock.image.result.say(message)
        after = places(widget)
        assert len(before.keys() & after.keys()) > 8
        assert all(after[one] == before[one] for one in before.keys() & after.keys())
        dock.image.result.say("")
        widget.hide()
    note = dock.buttons.status.note
    dock.session.activity.say("One line.\nThe rest.")
    assert note.first_line.value == "One line."
    note.more.native.click()
    assert note.findChild(QMessageBox).text().endswith("The rest.")
    note.findChild(QMessageBox).accept()


@pytest.mark.no_window
def test_the_line_names_the_order_the_method_and_the_average(viewer, dock, run):
    viewer.add_image(spotted_cube()[0])
    assert dock.form.band_mode.native.currentText() == "All"
    dock.form.detector.value = "ar"
    dock.form.method.value = "approx"
    dock.form.order[0].value = 2
    assert dock.form.band_mode.native.currentText() == "All: the band average"
    run(dock)
    assert "order (2, 1), LEV-appr, on the average of 6 bands." in status(dock).splitlines()[0]


@pytest.mark.no_window
def test_other_images_keep_no_colours_or_markers_in_the_list(
    viewer, dock, run, settle, wait_until, tmp_path
):
    def names():
        return sorted(layer.name for layer in viewer.layers if layer.name.startswith("a "))

    dock.loader.open(write_envi(tmp_path / "a.hdr", spotted_cube()[0]))
    settle(dock)
    run(dock)
    colours = viewer.layers["a colour"].data
    dock.loader.open(write_envi(tmp_path / "b.hdr", spotted_cube(1)[0]))
    wait_until(lambda: names() == ["a mask", "a score"])
    dock.inputs.image.value = viewer.layers["a"]
    wait_until(lambda: names() == ["a colour", "a markers", "a mask", "a score"])
    np.testing.assert_array_equal(viewer.layers["a colour"].data, colours)
    assert viewer.layers.index("a colour") < viewer.layers.index("a score")


@pytest.mark.no_window
def test_run_brings_back_a_review_with_its_settings(dock, add_dock, run, settle, tmp_path):
    path = write_envi(tmp_path / "a.hdr", spotted_cube()[0])
    tuner = add_dock(TuneWidget)
    dock.loader.open(path)
    settle(dock)
    dock.form.detector.value = "rx"
    run(dock)
    tuner.review.objects.go_to(0)
    tuner.review.reject.native.click()
    settle(dock)
    dock.session.remove(dock.image)
    dock.buttons.preset.value = "Default"

    dock.loader.open(path)
    settle(dock)
    assert dock.form.detector.value == "rx"
    run(dock)
    assert dock.image.result.review.decisions == 1


@pytest.mark.no_window
def test_a_photograph_has_no_spectrum_plot(viewer, dock, add_dock, run):
    tuner = add_dock(TuneWidget)
    photograph = np.random.default_rng(0).integers(90, 110, (40, 50, 3), np.uint8)
    for data, is_hidden in ((photograph, True), (spotted_cube()[0], False)):
        viewer.add_image(data)
        run(dock)
        assert tuner.review.spectrum.isHidden() == is_hidden


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Give its ends (wavelength_range).", "Give its ends (“Range (nm)”)."),
        ("flatten=5000 is too large.", "“Flatten” 5000 is too large."),
        ("Leave it out (taught=None).", "Leave it out (“Use the lesson” off)."),
        ("Look for them with like=.", "Look for them with “Look for”."),
        ("In order: /a/min_area/b, max_area.tif, 'pixel_size', my_scan", None),
    ],
)
def test_a_message_names_the_control(message, shown):
    assert with_control_names(message) == (shown or message)
