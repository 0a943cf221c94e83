"""The "Tune and review" dock, used as a person would."""

import gc
import weakref
from types import SimpleNamespace

import numba.core.event
import numpy as np
import pytest
import rasterio
from lookalikes import DECOYS, TARGETS, field
from napari.utils.theme import get_theme
from plugin.detecting import spotted_cube
from qtpy.QtCore import QEvent, QPoint, QPointF, Qt
from qtpy.QtGui import QCloseEvent, QColor, QMouseEvent
from qtpy.QtWidgets import QApplication
from scipy import ndimage
from scipy.io import savemat
from sklearn.metrics import average_precision_score, roc_auc_score

import levar
from levar.colour import Picture
from levar.objects.chips import chips
from levar.objects.kinds import colours
from levar.workflow import analysis
from levar.workflow.kept import Kept
from napari_levar import reader
from napari_levar.docks.tune.kept_work import KeptList
from napari_levar.docks.tune.tune_dock import TuneWidget
from napari_levar.layers.display import scene_layers
from napari_levar.qt.window import camera_of
from napari_levar.qt.worker import Runner
from napari_levar.session.files import add_layers
from napari_levar.session.review import dates


@pytest.fixture
def tuner(add_dock):
    return add_dock(TuneWidget)


@pytest.fixture
def rest(wait_until):
    def rest(tuner):
        runners = [*tuner.findChildren(Runner), tuner.activity.runner]
        wait_until(lambda: not tuner.result.busy and not any(runner.busy for runner in runners))

    return rest


@pytest.fixture
def airfield(viewer, dock, run):
    scene = levar.samples.airfield(size=96, bands=8)
    for data, options, kind in scene_layers(scene):
        getattr(viewer, f"add_{kind}")(data, **options)
    run(dock)
    return scene


def cells(table, title):
    model = table.model()
    titles = [model.headerData(n, Qt.Orientation.Horizontal) for n in range(model.columnCount())]
    return [model.index(row, titles.index(title)).data() for row in range(model.rowCount())]


def activate(qtbot, widget):
    widget.window().activateWindow()
    qtbot.waitUntil(widget.isActiveWindow)


def click_row(qtbot, table, row):
    middle = table.visualRect(table.model().index(row, 0)).center()
    qtbot.mouseClick(table.viewport(), Qt.MouseButton.LeftButton, pos=middle)


@pytest.mark.no_window
def test_any_image_can_be_tuned_by_every_rule(viewer, tuner, rest):
    score = np.random.default_rng(0).integers(0, 20, (50, 70)).astype(">u2")
    score[10:15, 10:15], score[12, 12], score[30, 30:32], score[40, 60] = 200, 0, 150, 120
    truth = (score > 130) | (np.indices(score.shape).sum(axis=0) == 0)
    untouched = score.copy()
    tuner.score.value = viewer.add_image(score, name="<b>mine</b>")
    tab = tuner.tune
    rest(tuner)
    assert tuner.result.threshold == pytest.approx(np.percentile(score, 99.5))
    assert "f1" not in tab.rule.choices
    assert not tuner.study.run.enabled  # no recipe makes this score

    def flagged(control, value):
        control.value = value
        rest(tuner)
        return tuner.session.current.result_layers.mask.data.astype(bool)

    assert np.array_equal(flagged(tab.percentile, 90), score > np.percentile(score, 90))
    assert np.array_equal(flagged(tab.rule, "otsu"), score > 100)
    assert np.array_equal(flagged(tab.min_area, 2), score > 130)
    assert np.array_equal(flagged(tab.fill_holes, True), ndimage.binary_fill_holes(score > 130))
    assert np.array_equal(flagged(tab.max_area, 9), score == 150)
    flagged(tab.truth, viewer.add_labels(truth.astype(np.uint8)))
    assert tuner.result.curve.auc == pytest.approx(roc_auc_score(truth.ravel(), score.ravel()))
    assert "By object: precision 100%, recall 33%" in tab.agreement.value
    assert "By pixel: precision 100%, recall 7%" in tab.agreement.value
    assert tab.slider.readout.value.endswith("1 of 3 found, 0 false")
    tab.min_area.value, tab.max_area.value, tab.fill_holes.value = 1, 0, False
    assert np.array_equal(flagged(tab.rule, "f1"), score > 130)
    tab.rule.value = "rate"
    assert 0.04 < flagged(tab.rate, 10)[~truth].mean() <= 0.1
    assert np.array_equal(score, untouched)
    flagged(tab.truth, viewer.add_labels(np.ones((9, 9), np.uint8)))
    assert tuner.result.curve is None
    assert "(9, 9)" in tab.slider.readout.value

    line = tab.histogram.line
    line.setValue(0.9)
    line.sigDragged.emit(line)
    assert (tab.rule.value, tab.slider.slider.value()) == ("value", pytest.approx(900, abs=2))


@pytest.mark.no_window
def test_a_score_from_a_gis_keeps_its_no_data_and_its_map(viewer, tuner, rest, tmp_path):
    score = np.random.default_rng(0).random((40, 50), np.float32)
    score[:10] = 9999
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 4e5, 0, -30, 5e6)}
    form = {"width": 50, "height": 40, "count": 1, "dtype": "float32", "nodata": 9999}
    with rasterio.open(tmp_path / "theirs.tif", "w", **form, **place) as file:
        file.write(score, 1)
    (tuner.score.value,) = viewer.open(tmp_path / "theirs.tif", plugin="napari")
    rest(tuner)
    tuner.saver.export(tmp_path, name="ours")
    rest(tuner)
    with rasterio.open(tmp_path / "ours_mask.tif") as file:
        assert file.transform == place["transform"]
        mask = file.read(1, masked=True)
    assert mask.mask[:10].all()
    assert np.array_equal(mask[10:], score[10:] > np.percentile(score[10:], 99.5))


@pytest.mark.parametrize(
    "score",
    [np.full((5, 5), np.nan), np.ones((1, 9)), 1e-30 * np.eye(40), np.diag([np.inf, 1e30, 2])],
    ids=["nan", "constant", "tiny", "huge"],
)
def test_odd_scores_can_be_dragged(viewer, tuner, rest, score):
    tuner.score.value = viewer.add_image(score, contrast_limits=(0, 1))
    rest(tuner)
    for step in (0, 1000, 500):
        tuner.tune.slider.slider.setValue(step)
        rest(tuner)
        assert not tuner.result.error
        assert np.array_equal(
            tuner.session.current.result_layers.mask.data, score > tuner.result.threshold
        )


def test_review_by_click_and_key_outlives_the_dock(
    viewer, add_dock, dock, airfield, run, rest, qtbot
):
    viewer.layers[0].scale, viewer.layers[1].scale = (1, 0.5, 0.5), (0.5, 0.5)
    for layer in viewer.layers:
        layer.units = ("m",) * layer.ndim
    run(dock)
    viewer.window.show()
    tuner = add_dock(TuneWidget)
    tuner.tabs.setCurrentIndex(1)
    result, tab = tuner.result, tuner.review
    objects, labels = result.found.table, result.found.labels
    assert [float(area) for area in cells(tab.table, "m²")] == list(objects["area"] / 4)

    qtbot.waitUntil(tab.table.isVisible)
    activate(qtbot, tab)
    tab.objects.sort("peak", descending=True)  # so that no decision changes the order
    click_row(qtbot, tab.table, 1)
    rest(tuner)
    centre = np.array(ndimage.center_of_mass(labels == 2))
    assert camera_of(viewer).center[-2:] == pytest.approx(centre / 2)
    x, spectrum = tab.spectrum.inside.getData()
    assert x == pytest.approx(airfield.wavelengths)
    assert spectrum == pytest.approx(airfield.data[:, labels == 2].mean(axis=1))

    for key in "rarua":  # each decision goes on to the next object; U stays
        qtbot.keyClick(tab.table, key)
    assert cells(tab.table, "OK")[:5] == ["", "✗", "✓", "✗", "✓"]
    rest(tuner)
    assert (result.found.count, tab.objects.row) == (len(objects) - 2, 5)
    tab.forget.native.click()
    assert not result.review
    tab.undo.native.click()

    gone = weakref.ref(tuner)
    viewer.window.remove_dock_widget(tuner)
    qtbot.wait(20)
    del tuner, tab, x, spectrum
    gc.collect()
    assert gone() is None
    assert not result.shortlist.chosen.any()
    result.update(threshold=1e9)
    run(dock)
    assert np.array_equal(dock.image.result_layers.mask.data, np.isin(labels, (3, 5)))
    assert add_dock(TuneWidget).review.tally.value == "2 objects: 2 accepted, 0 undecided (2 ✗)"


@pytest.mark.parametrize("band_axis", [1, 3])
def test_a_stack_of_cubes_shows_the_spectrum_in_its_plane(
    viewer, dock, run, tuner, rest, band_axis
):
    cubes = np.stack([spotted_cube(seed)[0] for seed in (0, 1)])
    cubes[1, :, 20, 7] += np.arange(10, 16)
    wavelengths = np.linspace(400, 900, 6)
    viewer.add_image(np.moveaxis(cubes, 1, band_axis), metadata={"wavelengths": wavelengths})
    run(dock)
    tuner.review.objects.go_to(0)
    rest(tuner)
    x, spectrum = tuner.review.spectrum.inside.getData()
    assert x == pytest.approx(wavelengths)
    assert spectrum == pytest.approx(cubes[1, :, 20, 7])


def test_a_table_of_50000_objects_sorts_and_keeps_the_choice(viewer, tuner, rest):
    score = np.zeros((2, 500, 200))
    score[:, ::2, ::2] = 1 + np.random.default_rng(0).random((2, 250, 100))
    tuner.score.value = viewer.add_image(score)
    rest(tuner)
    tuner.result.update(threshold=0.5)
    rest(tuner)
    table, objects = tuner.review.table, tuner.result.found.table
    assert table.model().rowCount() == 50_000
    record = int(np.flatnonzero(objects["plane"] == 1)[100])
    table.objects.go_to(record)
    assert viewer.dims.point[0] == 1
    table.sortByColumn(6, Qt.SortOrder.DescendingOrder)
    assert (table.model().index(0, 6).data(), table.objects.current) == ("498", record)
    tuner.result.update(threshold=1.5)
    rest(tuner)
    assert (table.model().index(0, 6).data(), table.objects.current) == ("498", record)


@pytest.fixture
def reviewing(viewer, airfield, tuner, rest, qtbot):
    """The Review tab in view, in the active window."""
    viewer.window.show()
    tuner.tabs.setCurrentIndex(1)
    qtbot.waitUntil(tuner.review.gallery.isVisible)
    activate(qtbot, tuner.review)
    tuner.result.update(percentile=97)
    rest(tuner)
    assert len(tuner.review.objects.order) > 4
    return tuner.review


def on_canvas(viewer, pixel):
    canvas, camera = viewer.window._qt_viewer.canvas.native, camera_of(viewer)
    down, across = (np.array(pixel) - camera.center[-2:]) * camera.zoom
    return canvas, QPoint(round(canvas.width() / 2 + across), round(canvas.height() / 2 + down))


def test_keys_and_undo_work_whichever_layer_is_selected(
    viewer, dock, tuner, reviewing, rest, qtbot
):
    canvas, result = viewer.window._qt_viewer.canvas.native, tuner.result
    drawn = viewer.add_labels(np.zeros((96, 96), np.uint8))
    for layer in (
        viewer.layers[0],
        dock.image.result_layers.markers,
        dock.image.result_layers.roc,
        drawn,
    ):
        viewer.layers.selection = [layer]
        reviewing.objects.go_to(0)
        qtbot.keyClicks(canvas, "ar")
        assert cells(reviewing.table, "OK")[:3] == ["✓", "✗", ""]
        for _ in range(2):
            qtbot.keyClick(canvas, "z", Qt.KeyboardModifier.ControlModifier)
        rest(tuner)
        assert not result.review
    drawn.mode = "paint"  # now undo is the brush's
    qtbot.keyClick(canvas, "a")
    drawn.paint((5, 5), 1)
    qtbot.keyClick(canvas, "z", Qt.KeyboardModifier.ControlModifier)
    assert (drawn.data.any(), result.review.decisions) == (False, 1)
    tuner.tabs.setCurrentIndex(0)
    qtbot.keyClick(canvas, "r")
    tuner.tabs.setCurrentIndex(1)
    dock.native.parent().raise_()
    qtbot.waitUntil(lambda: tuner.visibleRegion().isEmpty())
    qtbot.keyClick(canvas, "r")
    assert result.review.decisions == 1


def test_several_objects_are_chosen_in_the_gallery_and_on_the_canvas(
    viewer, tuner, reviewing, rest, qtbot
):
    objects, gallery = reviewing.objects, reviewing.gallery
    left, keys = Qt.MouseButton.LeftButton, Qt.KeyboardModifier
    for row, key in ((0, keys.NoModifier), (3, keys.ShiftModifier), (1, keys.ControlModifier)):
        qtbot.mouseClick(gallery.viewport(), left, key, gallery.cell(row).center())
    reviewing.reject.native.click()
    assert cells(reviewing.table, "OK")[:5] == ["✗", "", "✗", "✗", ""]
    reviewing.undo.native.click()
    rest(tuner)
    assert not tuner.result.review
    qtbot.waitUntil(lambda: gallery.chip(0) is not None)
    assert len({gallery.chip(0).pixel(n, n) for n in range(30)}) > 3

    camera_of(viewer).center, camera_of(viewer).zoom = (48, 48), 2
    (canvas, start), (_, end) = on_canvas(viewer, (-4, -4)), on_canvas(viewer, (100, 50))
    qtbot.mousePress(canvas, left, keys.ShiftModifier, start)
    no_button = Qt.MouseButton.NoButton  # under Qt 5, qtbot would move the real pointer
    move = QMouseEvent(
        QEvent.Type.MouseMove,
        QPointF(end),
        QPointF(canvas.mapToGlobal(end)),
        no_button,
        left,
        keys.ShiftModifier,
    )
    QApplication.sendEvent(canvas, move)
    qtbot.mouseRelease(canvas, left, keys.ShiftModifier, end)
    table = tuner.result.found.table
    sure = abs(table["col"] - 50) > 1
    assert np.array_equal(objects.chosen[sure], table["col"][sure] < 50)
    assert camera_of(viewer).center[-2:] == pytest.approx((48, 48))

    qtbot.mouseClick(canvas, left, keys.NoModifier, on_canvas(viewer, objects.centres([2])[0])[1])
    qtbot.keyClick(canvas, "a")
    assert list(np.flatnonzero(objects.decisions == "accepted")) == [2]
    assert camera_of(viewer).center[-2:] == pytest.approx((48, 48))  # it stays under the pointer


@pytest.fixture
def two_kinds(viewer, dock, run, tuner, rest, qtbot):
    """The Review tab on four targets and four stronger decoys."""
    scene = field()
    viewer.add_image(scene.data, name="field", metadata={"wavelengths": scene.wavelengths})
    dock.form.detector.value = "rx"
    run(dock)
    viewer.window.show()
    tuner.tabs.setCurrentIndex(1)
    qtbot.waitUntil(tuner.review.gallery.isVisible)
    activate(qtbot, tuner.review)
    rest(tuner)
    return tuner.review


def test_whole_groups_are_decided_and_named(viewer, dock, tuner, two_kinds, rest, qtbot, answer):
    tab, gallery, result = two_kinds, two_kinds.gallery, tuner.result
    decoys, targets = (sorted(result.found.labels[at] for at in each) for each in (DECOYS, TARGETS))
    qtbot.keyClick(gallery, "g")
    rest(tuner)
    qtbot.mouseClick(gallery.viewport(), Qt.MouseButton.LeftButton, pos=gallery.heading(0).center())
    rest(tuner)
    assert tab.objects.labels(tab.objects.chosen).tolist() == decoys
    inside = [field().data[:, result.found.labels == label].mean(axis=1) for label in decoys]
    assert tab.spectrum.inside.getData()[1] == pytest.approx(np.mean(inside, axis=0))
    qtbot.keyClick(gallery, "r")  # and the next group is chosen
    answer("type_in", "<b>R&D</b>", "tarp")
    qtbot.keyClick(gallery, "1")
    rest(tuner)
    assert (result.found.count, result.found.kinds) == (4, {"<b>R&D</b>": 4})
    assert tab.kinds.buttons[0].text() == "<b>R&&D</b> (1): 4"
    tab.kinds.buttons[0].actions()[0].trigger()
    tab.objects.choose(result.found.rows_of(targets[0]))
    qtbot.keyClick(gallery, "0")
    rest(tuner)
    assert result.found.kinds == {"tarp": 3}
    assert cells(tab.table, "Kind")[4:] == ["", "tarp", "tarp", "tarp"]

    colour = QColor(colours(["tarp"])["tarp"]).getRgbF()
    rings = dock.image.result_layers.markers
    assert np.isclose(rings.border_color, colour).all(axis=1).sum() == 3
    tab.as_layers.native.click()
    labels = viewer.layers["field labels"]
    assert labels.features["kind"].tolist() == ["", "tarp", "tarp", "tarp"]
    assert labels.get_color(targets[1]) == pytest.approx(colour)
    qtbot.keyClick(gallery, "g")
    assert tab.objects.groups is None


def test_a_lesson_is_in_sight_goes_to_the_next_image_and_can_be_switched_off(
    viewer, dock, run, tuner, two_kinds, rest
):
    result = tuner.result
    assert dock.lesson.isHidden()
    result.decide(result.found.labels[TARGETS[0]], "accepted")
    result.decide(result.found.labels[DECOYS[0]], "rejected")
    two_kinds.teach.native.click()
    rest(tuner)
    assert len(result.found.table) == 8
    other = field(1)
    viewer.add_image(other.data, metadata={"wavelengths": other.wavelengths})
    for on in (True, False, True):
        dock.lesson.box.value = on
        assert not dock.lesson.isHidden()
        assert (two_kinds.lesson.box.value, dock.lesson.box.text) == (
            on,
            "Use the lesson (1 ✓, 1 ✗)",
        )
        run(dock)
        mask = tuner.result.found.mask
        assert [mask[at] for at in TARGETS + DECOYS] == [True] * 4 + [not on] * 4
        assert np.array_equal(mask, levar.analyse(other, dock.image.recipe()).found.mask)


@pytest.mark.parametrize("place", [(0, 0), (39, 20), (20, 49), (20, 20)])
def test_a_chip_is_centred_on_its_object_also_at_the_edge(place):
    image = np.zeros((40, 50))
    image[place] = 9
    (chip,) = chips(lambda _: [Picture.of(levar.Scene(image))], levar.segment(image), [1], 75)
    assert chip.shape == (75, 75, 3)
    assert ndimage.center_of_mass(chip[..., 0] > 200) == pytest.approx((37, 37))


@pytest.mark.no_window
def test_two_dates_are_shown_side_by_side_and_flipped(viewer, dock, run, tuner, rest):
    for data, options, kind in reader.two_visits():
        viewer._add_layer_from_data(data, options, kind)
    run(dock)
    tab, result = tuner.review, tuner.result
    pictures = [dates.earlier_picture(result.run), Picture.of(result.run.scene)]
    (chip,) = chips(lambda _: pictures, result.found, [1], 60)
    (before, beside), (after, _) = (chip[30, [left + 30, left + 3], 1] / 1 for left in (0, 60))
    assert abs(before - beside) < 30 < before - after  # the spot is new
    assert tab.gallery.cell(0).width() == 2 * tab.gallery.cell(0).height()
    for shown in (True, False, True):
        tab.flip.native.click()
        rest(tuner)
        layer = dock.image.overlays.layers["earlier"]
        assert layer.visible == shown
    assert viewer.layers.index(dock.image.layer) < viewer.layers.index(layer)
    assert viewer.layers.index(layer) < viewer.layers.index(result.score_layer)
    run(dock)
    assert layer not in viewer.layers


@pytest.mark.no_window
def test_objects_are_named_from_a_library_and_a_pinned_spectrum_is_looked_for(
    viewer, dock, run, tuner, rest, settle, answer, tmp_path
):
    add_layers(viewer, scene_layers(levar.samples.airfield(size=96)))
    run(dock)
    nm, paint = levar.samples.spectra()["Red paint"]
    np.savetxt(tmp_path / "a.csv", np.c_[nm, paint], delimiter=",", header="nm,paint", comments="")
    result, plot = tuner.result, tuner.review.spectrum
    look_for, name = plot.match_button.native.menu().actions()
    answer("file_to_open", tmp_path / "a.csv")
    name.trigger()
    rest(tuner)
    assert result.found.kinds["paint"] == 3 and "3 matched" in result.note
    tuner.review.objects.choose(np.flatnonzero(result.found.table["kind"] == "paint")[:1])
    rest(tuner)
    plot.pin()
    ((kind, line),) = plot.pinned.items()
    result.undo()
    look_for.trigger()
    settle(dock)
    tuner.review.objects.go_to(0)
    rest(tuner)
    assert result.found.kinds == {kind: 3}
    assert plot.match.yData == pytest.approx(line.yData, rel=1e-4)


def test_spectra_under_the_pointer_are_pinned_and_saved(
    viewer, airfield, tuner, reviewing, rest, tmp_path, answer
):
    for pixel in ((3, 4), (50, 60)):
        reviewing.mouse.moved.emit((0, *pixel))
        rest(tuner)
        reviewing.spectrum.pin_button.native.click()
    answer("file_to_save", (tmp_path / "pinned", ""))
    reviewing.spectrum.save_button.native.click()
    head, *lines = (tmp_path / "pinned.csv").read_text().splitlines()
    assert head == "wavelength_nm,row 3 col 4,row 50 col 60"
    expected = [airfield.wavelengths, airfield.data[:, 3, 4], airfield.data[:, 50, 60]]
    assert pytest.approx(np.array(expected), rel=5e-6) == np.loadtxt(lines, delimiter=",").T


def test_other_plugins_get_numbered_labels_and_points(viewer, airfield, tuner, rest):
    tuner.result.decide(1, "rejected")
    rest(tuner)
    tuner.review.as_layers.native.click()
    labels, points = viewer.layers[-2:]
    numbers = points.features["label"].to_numpy()
    assert 1 not in numbers and set(np.unique(labels.data)) == {0, *numbers}
    centres = ndimage.center_of_mass(labels.data > 0, labels.data, numbers)
    assert points.data == pytest.approx(np.array(centres))
    assert list(labels.features["area"]) == [
        (labels.data == n).sum() for n in labels.features["index"]
    ]


def test_a_second_image_leaves_nothing_of_the_first_in_view(
    viewer, dock, run, tuner, rest, tmp_path, settle
):
    for seed, name in enumerate("ab"):
        scene = levar.samples.airfield(seed, size=64, bands=8)
        truth = {"map": scene.truth} if name == "a" else {}
        savemat(tmp_path / f"{name}.mat", {"data": np.moveaxis(scene.data, 0, -1), **truth})
    dock.loader.open(tmp_path / "a.mat")
    settle(dock)
    run(dock)
    first = dock.image.result_layers
    tuner.review.objects.go_to(0)
    tuner.review.as_layers.native.click()
    copies = [viewer.layers[f"a {kind}"] for kind in ("labels", "objects")]
    dock.loader.open(tmp_path / "b.mat")
    settle(dock)
    assert not any(layer.visible for layer in copies)
    assert "AUC" not in tuner.tune.slider.readout.value
    assert tuner.compare.table.model().rowCount() == tuner.review.table.model().rowCount() == 0
    assert first.markers is None
    run(dock)
    tuner.review.objects.go_to(1)
    rest(tuner)
    rings = tuner.session.current.result_layers.markers
    assert rings.visible and first.markers is None
    assert viewer.layers.index(rings) > viewer.layers.index(tuner.result.score_layer)
    assert (rings.border_color[:, 0] > 0.9).sum() == 1  # one is orange
    dock.inputs.image.value = viewer.layers["a"]
    assert all(layer.visible for layer in copies)


@pytest.mark.no_window
def test_kept_work_is_listed_and_cleared_only_when_the_user_agrees(tuner, tmp_path, answer):
    np.save(tmp_path / "face.npy", np.eye(9))
    review = levar.Review()
    review.decide(levar.segment(9 * np.eye(9)), 1, "accepted")
    Kept.of(tmp_path / "face.npy", (9, 9)).keep(review=review)
    tuner.kept.native.click()
    dialog = tuner.findChild(KeptList)
    assert cells(dialog.table, "Image") == ["face.npy"]
    asked = answer("decide", None, "Delete")
    for left in (1, 0):
        dialog.forget_all.native.click()
        assert len(Kept.all()) == len(cells(dialog.table, "Image")) == left
    assert "face.npy: 1 decision" in asked[0][1]
    dialog.accept()


def test_the_window_asks_before_closing_on_work_without_a_file(viewer, tuner, reviewing, answer):
    reviewing.reject.native.click()
    asked, event = answer("decide", None), QCloseEvent()
    QApplication.sendEvent(tuner.window(), event)
    assert not event.isAccepted()
    assert asked.pop()[1].startswith("1 decision will be lost")
    viewer.layers.clear()
    assert "1 decision and no file" in tuner.offer.text.value
    tuner.offer.drop.native.click()
    assert tuner.offer.text.value == ""


@pytest.mark.no_window
def test_a_score_from_elsewhere_is_given_its_image(viewer, tuner, rest, qtbot):
    cube = viewer.add_image(spotted_cube()[0])
    other = viewer.add_image(np.zeros((7, 9)), name="other")
    tuner.score.value = viewer.add_image(cube.data.mean(axis=0))
    rest(tuner)
    tab = tuner.review
    assert tab.source.native.currentText().startswith("Choose the image")
    tab.source.value = other
    assert tab.source.value is None and "'other' has shape" in tuner.status.note.value
    tab.source.value = cube
    rest(tuner)
    for key, row in ((Qt.Key.Key_Right, 0), (Qt.Key.Key_Right, 1), (Qt.Key.Key_Home, 0)):
        qtbot.keyClick(tab.gallery, key)
        assert tab.objects.row == row
    rest(tuner)
    assert len(tab.spectrum.inside.getData()[1]) == len(cube.data)


def test_kept_runs_are_compared(viewer, add_dock, dock, airfield, tuner, run):
    scores = [tuner.result.score_layer.data]
    tuner.compare.keep.native.click()
    assert not tuner.compare.keep.enabled
    dock.form.detector.value = "rx"
    run(dock)
    scores.append(tuner.result.score_layer.data)
    viewer.window.remove_dock_widget(tuner)
    tab = add_dock(TuneWidget).compare
    truth = airfield.truth.ravel()
    assert cells(tab.table, "AUC") == [f"{roc_auc_score(truth, s.ravel()):.4f}" for s in scores]
    precisions = [average_precision_score(truth, score.ravel()) for score in scores]
    assert cells(tab.table, "AP") == [f"{precision:.3f}" for precision in precisions]
    detectors = [name.split()[0] for name in cells(tab.table, "Run")]
    assert detectors == [levar.Recipe().detector, "rx"]
    tab.remove.native.click()
    assert cells(tab.table, "Run") == ["rx on Synthetic airfield"]


@pytest.mark.no_window
def test_compare_leaves_compiling_out_of_the_time(viewer, dock, airfield, tuner, run, monkeypatch):
    clock, score_taught = [0.0], analysis.score_taught

    def compiling(*arguments):
        with numba.core.event.trigger_event("numba:compiler_lock"):
            clock[0] += 1000
        clock[0] += 25
        return score_taught(*arguments)

    monkeypatch.setattr(analysis, "score_taught", compiling)
    monkeypatch.setattr(numba.core.event, "timer", lambda: clock[0])
    monkeypatch.setattr(analysis, "time", SimpleNamespace(perf_counter=lambda: clock[0]))
    run(dock)
    assert cells(tuner.compare.table, "Time") == ["25 s"]


def test_a_decision_moves_no_button(tuner, reviewing, rest):
    before = reviewing.gallery.mapToGlobal(QPoint())
    for button in (reviewing.reject, reviewing.rest, reviewing.forget):
        button.native.click()
        rest(tuner)
        assert reviewing.gallery.mapToGlobal(QPoint()) == before
    assert tuner.status.note.value.startswith("Cleared")


def test_san_diego_takes_nine_clicks(
    viewer, dock, add_dock, data_dir, tmp_path, answer, settle, rest, qtbot
):
    answer("file_to_open", data_dir / "scenes" / "san-diego.mat")
    answer("file_to_save", (tmp_path / "aircraft", ""))
    viewer.window.show()
    for button in (dock.buttons.open, dock.buttons.run):  # 1, 2
        button.native.click()
        settle(dock)
    tuner = add_dock(TuneWidget)  # 3
    tab, truth = tuner.review, tuner.result.run.truth
    qtbot.waitUntil(tab.gallery.isVisible)
    table = tuner.result.found.table
    first, second, third = np.flatnonzero(truth[table["peak_row"], table["peak_col"]])
    keys = Qt.KeyboardModifier
    for row in (first, second, third):  # 4, 5, 6
        key = keys.NoModifier if row == first else keys.ControlModifier
        qtbot.mouseClick(
            tab.gallery.viewport(), Qt.MouseButton.LeftButton, key, tab.gallery.cell(row).center()
        )
    for button in (tab.accept, tab.rest, tuner.export):  # 7, 8, 9
        button.native.click()
    rest(tuner)
    labels, count = ndimage.label(
        levar.reopen(tmp_path / "aircraft_mask.tif").segment().mask, np.ones((3, 3))
    )
    assert count == 3 and set(labels[truth]) - {0} == {1, 2, 3}


def test_the_docks_fit_a_laptop_and_follow_the_theme(viewer, add_dock, airfield, qtbot):
    viewer.window.show()
    tuner = add_dock(TuneWidget)
    window = tuner.window()
    qtbot.waitUntil(lambda: bool(window.tabifiedDockWidgets(tuner.parent())))
    window.resize(1366, 700)
    for number in range(tuner.tabs.count()):
        tuner.tabs.setCurrentIndex(number)
        qtbot.wait(20)
        area = tuner.tabs.currentWidget()
        assert area.widget().minimumSizeHint().width() <= area.viewport().width()
        assert area.verticalScrollBar().maximum() == 0
    assert (window.width(), window.height()) == (1366, 700)

    for theme in ("light", "dark"):
        viewer.theme = theme
        colour = tuner.tune.histogram.plot.backgroundBrush().color()
        assert colour.getRgb()[:3] == get_theme(theme).background.as_rgb_tuple()


def test_a_click_for_a_missed_target_always_says_what_it_did(viewer, tuner, reviewing, rest, qtbot):
    marks, result = viewer.add_points(ndim=2), tuner.result
    marks.mode = "add"
    reviewing.missed.native.click()
    camera_of(viewer).center, camera_of(viewer).zoom = (48, 48), 2
    count, free = result.found.count, ndimage.distance_transform_edt(~result.found.mask)[9:-9, 9:-9]
    clear = np.add(np.unravel_index(free.argmax(), free.shape), 9)
    for pixel, said in ((clear, "Accepted"), ((-9, 48), "outside"), (clear, "counted already")):
        canvas, point = on_canvas(viewer, pixel)
        qtbot.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=point)
        rest(tuner)
        assert said in tuner.status.note.value
        assert (result.found.count, len(marks.data)) == (count + 1, 0)
    tuner.score.value = viewer.add_image(np.eye(9))
    assert not reviewing.missed.native.isChecked()


def test_hidden_markers_follow_a_shorter_list(viewer, tuner, reviewing, rest):
    markers = tuner.session.current.result_layers.markers
    markers.visible = False
    tuner.result.decide([1, 2], "rejected")
    rest(tuner)
    camera_of(viewer).zoom *= 2
    markers.visible = True
    assert len(markers.data) == tuner.result.found.count + 1  # the chosen one keeps its ring
