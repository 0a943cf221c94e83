"""The three further questions in the Detect dock."""

import numpy as np
import pytest
import tifffile
from qtpy.QtWidgets import QApplication

import levar
from napari_levar import reader
from napari_levar.layers.display import scene_layers
from napari_levar.session.files import add_layers

pytestmark = pytest.mark.no_window


def shown(dock):
    """The labels of the rows that depend on the question."""
    rows = [*dock.look_for.rows.values(), dock.form.detector, dock.form.order, dock.form.look_for]
    return [row.label for row in rows if not row.native.isHidden()]


def score_of(dock):
    return dock.image.result.score_layer.data


@pytest.mark.parametrize(
    ("sample", "rows", "count"),
    [
        (reader.known_spectrum, ["Spectra"], 8),
        (reader.clean_scans, ["Compare"], 3),
        (reader.two_visits, ["Since", "Kind of spot"], 4),
    ],
)
def test_each_sample_is_ready_to_run_and_to_copy(viewer, dock, run, settle, sample, rows, count):
    assert shown(dock) == ["Detector", "Order (p, q)"]
    for data, options, kind in sample():
        viewer._add_layer_from_data(data, options, kind)
    assert shown(dock) == rows
    run(dock)
    assert dock.image.result.found.count == count
    assert dock.image.result.counted.agreement.false_objects == 0
    dock.saver.copy_as_python()
    settle(dock)
    exec(QApplication.clipboard().text(), names := {})
    np.testing.assert_array_equal(names["score"], score_of(dock))

    add_layers(viewer, reader.airfield())
    assert dock.look_for.choice.value == "unusual"


def test_spectra_come_from_a_file_or_a_pixel(viewer, dock, run, settle, answer, tmp_path):
    scene = levar.samples.airfield(size=96)
    add_layers(viewer, scene_layers(scene))
    dock.image.change(threshold=99.0)
    dock.look_for.choice.value = "like"
    dock.run()
    assert dock.buttons.status.note.value == "Choose the spectrum to look for."

    nm, paint = levar.samples.spectra()["Red paint"]
    names = ",".join(["nm", "Red paint", *(f"grey {k}" for k in range(20))])
    table = np.c_[nm, paint, np.outer(np.ones_like(nm), np.linspace(0.1, 0.9, 20))]
    np.savetxt(tmp_path / "lab.csv", table, delimiter=",", header=names, comments="")
    answer("file_to_open", tmp_path / "lab.csv")
    answer("type_in", "paint")
    dock.look_for.asker.ask_spectra()
    settle(dock)
    assert dock.look_for.chosen["like"].value == "Red paint"
    run(dock)
    table = dock.image.result.found.table
    assert table["kind"].tolist() == ["Red paint"] * 3

    dock.look_for.choice.value = "unusual"
    assert dock.image.is_outdated and dock.image.recipe().like is None
    dock.look_for.choice.value = "like"
    assert not dock.image.is_outdated

    row, col = table["peak_row"][0], table["peak_col"][0]
    dock.look_for.wait_for_pixel()
    dock.look_for.mouse.clicked.emit((0, row + 0.3, col - 0.3), False)
    settle(dock)
    np.testing.assert_allclose(dock.image.settings.like["values"][0], scene.data[:, row, col], 1e-6)


def test_clean_scans_are_learnt_once_for_the_images_that_follow(viewer, dock, run, settle):
    clean = [levar.samples.tray(seed, foreign=0, size=100, bands=16) for seed in (1, 2)]
    for scene in [*clean, levar.samples.tray(size=100, bands=16)]:
        add_layers(viewer, scene_layers(scene))
    dock.look_for.choice.value = "normal"
    dock.look_for.asker.use_other_images()
    settle(dock)
    following = levar.samples.tray(5, foreign=1, size=100, bands=16)
    add_layers(viewer, scene_layers(following))
    run(dock)
    np.testing.assert_allclose(score_of(dock), levar.detect(following, normal=clean).score)


def test_an_earlier_image_that_does_not_match_is_said(viewer, dock, settle, answer, tmp_path):
    images = np.random.default_rng(0).normal(size=(2, 64, 64))
    tifffile.imwrite(tmp_path / "before.tif", images[0])
    earlier = viewer.add_image(images[0])
    viewer.add_image(images[1])
    dock.look_for.choice.value = "since"
    assert dock.image.earlier.layer is earlier
    viewer.layers.remove(earlier)
    assert dock.look_for.earlier.current_choice == "Not chosen"
    dock.run()
    assert dock.buttons.status.note.value == "Choose the earlier image first."

    answer("file_to_open", tmp_path / "before.tif")
    dock.look_for.asker.ask_earlier()
    dock.run()
    settle(dock)
    assert dock.buttons.status.note.is_error
    assert "same place or person" in dock.buttons.status.note.value
    assert dock.image.result.found.count == 0


def test_a_comparison_of_photographs_points_to_the_skin_preset(viewer, dock, run):
    for data, options, kind in reader.two_visits():
        viewer._add_layer_from_data(data, options, kind)
    for preset, is_hinted in (("Default", True), ("Skin", False)):
        dock.buttons.preset.value = preset
        run(dock)
        assert ("preset Skin" in dock.buttons.status.note.first_line.value) == is_hinted
