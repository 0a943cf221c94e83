"""The session, on a viewer with no window: masks, markers, decisions and painting."""

import gc
import weakref

import dask.array as da
import numpy as np
import pytest
import rasterio
from napari.layers import Labels, Shapes
from qtpy.QtCore import Qt
from scipy import ndimage
from sklearn.metrics import roc_auc_score

import levar
from levar.blocks.pyramid import pyramid
from levar.workflow.kept import Kept
from napari_levar.docks.tune.slider import ThresholdSlider
from napari_levar.session import readout
from napari_levar.session.carry import carry_over
from napari_levar.session.workspace import Workspace

pytestmark = pytest.mark.no_window


def hills(shape=(60, 80)):
    """Weak noise, and hills of height 20, 10 and 6."""
    rows, columns = np.indices(shape)
    score = np.random.default_rng(0).random(shape)
    for row, column, height in ((15, 20, 20), (40, 60, 10), (45, 15, 6)):
        score += height * np.exp(-((rows - row) ** 2 + (columns - column) ** 2) / 8)
    return score


@pytest.fixture
def show(viewer, wait_until):
    """Does what a run does: puts a score in its layer, and shows it."""

    def show(score, truth=None, *, levels=None, source=None, threshold=4.0, scene=None, **options):
        recipe = options.pop("recipe", levar.Recipe())
        if "face score" in viewer.layers:
            viewer.layers["face score"].data = levels or score
        else:
            viewer.add_image(levels or score, name="face score", contrast_limits=(0, 9), **options)
        tuning = Workspace.of(viewer).tuning_of(viewer.layers["face score"])
        detection = levar.Detection(score, threshold, recipe)
        tuning.show(levar.Analysis(scene, recipe, detection, truth=truth), source=source)
        wait_until(lambda: not tuning.busy)
        return tuning

    return show


@pytest.fixture
def tune(wait_until):
    def tune(tuning, **settings):
        tuning.update(**settings)
        wait_until(lambda: not tuning.busy)
        assert not tuning.error
        return np.asarray(tuning.mask_layer.data).astype(bool)

    return tune


def test_the_slider_moves_the_mask_at_once_and_the_count_follows(show, wait_until, qtbot):
    score = hills()
    score[0, :5] = np.nan
    tuning = show(score, scale=(2, 3), translate=(5, -7), rotate=30)
    control = ThresholdSlider()
    qtbot.addWidget(control)
    control.attach(tuning)
    mask, buffer = tuning.mask_layer, tuning.mask_layer.data
    assert control.readout.value.startswith("3 objects")
    assert control.roc_note.value == "ROC needs a truth layer."
    assert np.allclose(mask.data_to_world((9, 4)), tuning.score_layer.data_to_world((9, 4)))

    for step in (100, 500, 900):
        control.slider.setValue(step)
        assert mask.data is buffer
        assert np.array_equal(mask.data, score > control.number.value())
    control.number.selectAll()
    qtbot.keyClicks(control.number, "1.5e1")
    qtbot.keyClick(control.number, Qt.Key.Key_Return)
    assert tuning.recipe.threshold == 15
    wait_until(lambda: control.readout.value.startswith(f"1 object, {(score > 15).sum()} px"))

    tuning.update(threshold="otsu")
    wait_until(lambda: not tuning.busy)
    qtbot.keyClick(control.number, Qt.Key.Key_Return)
    assert tuning.recipe.threshold == "otsu"  # the shortened number in the box is not taken

    tuning.score_layer.scale = (4, 4)
    wait_until(lambda: not tuning.busy)
    assert tuple(mask.scale) == (4, 4)
    assert np.allclose(tuning.found.table["area_units"], 16 * tuning.found.table["area"])


def test_the_roc_lies_beside_the_image_and_is_updated_in_place(viewer, show):
    score = hills()
    truth = np.zeros(score.shape, bool)
    truth[10:20, 15:25] = True
    tuning = show(score, truth, scale=(0.01, 0.01), translate=(3, 100), units=("mm", "mm"))
    roc, layers = tuning.roc_layer, list(viewer.layers)
    assert isinstance(roc, Shapes)
    assert f"AUC\n{roc_auc_score(truth.ravel(), score.ravel()):.4f}" in list(roc.features["text"])
    assert (roc.extent.world[0] > tuning.score_layer.extent.world[1]).any()

    show(-score, truth)
    assert list(viewer.layers) == layers
    assert roc.metadata["auc"] == pytest.approx(roc_auc_score(truth.ravel(), -score.ravel()))

    tuning.update(threshold="f1")
    show(score, np.zeros_like(truth))
    assert roc not in viewer.layers
    assert "marks none" in readout.roc(tuning)
    assert tuning.threshold == 4


def test_a_threshold_outlives_a_run_only_on_the_same_scale():
    def after(tuned, old=None, **new):
        first = levar.Recipe(**{"detector": "ar", **(old or {})})
        return carry_over(first.replace(**tuned), first, levar.Recipe(**{"detector": "ar", **new}))

    assert after({"threshold": 7}, order=2, flatten=8).threshold == 7
    assert after({"threshold": 7, "min_area": 3}, detector="rx").changes() == {
        "detector": "rx",
        "min_area": 3,
    }
    assert after({"threshold": 7}, scaling="unit").threshold is None
    assert after({"threshold": 0.5}, {"scaling": "unit"}, order=2, scaling="unit").threshold is None
    assert after({"threshold": 0.5}, {"scaling": "unit"}, scaling="unit").threshold == 0.5
    assert after({"pixel_size": 0.3}, detector="rx").pixel_size == 0.3
    assert after({"percentile": 99}, detector="rx").percentile == 99
    assert after({"threshold": 7}, threshold=9, detector="rx").threshold == 9
    assert after({"min_area": 9}, min_area=4, fill_holes=True).min_area == 4


def test_painting_outlives_thresholds_runs_and_the_mask_layer(viewer, show, tune):
    score = hills()
    tuning = show(score)
    mask = tuning.mask_layer
    blank = Labels(np.zeros(score.shape, np.uint8))
    for layer in (mask, blank):
        layer.brush_size = 9
        layer.paint((43, 62), 1)  # partly over a flagged hill
    brushed = blank.data.astype(bool)
    mask.fill((15, 20), 0)
    mask.data_setitem((np.array([2]), np.array([2])), 1)
    mask.data[57, 77] = 1
    brushed[2, 2] = brushed[57, 77] = True
    erased = np.zeros_like(brushed)
    erased[:30, :40] = score[:30, :40] > 4

    tuning.update(threshold=15)
    assert np.array_equal(mask.data, brushed)  # at once, with no hole where the hill was
    assert np.array_equal(tune(tuning, threshold=3), (score > 3) & ~erased | brushed)

    mask.data[58, 0] = brushed[58, 0] = True
    viewer.layers.remove(mask)
    show(score + 0.5)
    assert tuning.mask_layer in viewer.layers
    assert np.array_equal(tuning.mask_layer.data, (score > 2.5) & ~erased | brushed)
    assert np.array_equal(tuning.analysis_job()().found.mask, tuning.found.mask)


def test_undo_takes_a_stroke_back_at_any_threshold(show, tune):
    score = hills()
    tuning = show(score)
    mask = tuning.mask_layer
    mask.paint((5, 70), 1)
    first = tune(tuning) & ~(score > 4)
    mask.fill((40, 60), 0)
    erased = tune(tuning, threshold=8)
    assert not erased[40, 60]
    mask.undo()
    assert np.array_equal(tune(tuning), (score > 8) | first)
    mask.undo()
    assert np.array_equal(tune(tuning), score > 8)
    assert not tuning.review
    mask.redo()
    mask.redo()
    assert np.array_equal(tune(tuning), erased)


def test_the_review_passes_to_the_next_score_of_the_image_and_then_all_is_freed(viewer, show):
    source = viewer.add_image(hills(), name="face")
    tuning = show(hills(), source=source)
    tuning.decide(1, "rejected")
    viewer.layers.remove("face score")
    tuning.mask_layer.paint((5, 70), 1)
    tuning = show(hills(), source=source)
    assert [layer.name for layer in viewer.layers] == [
        "face",
        "face score",
        "face mask",
        "face markers",
    ]
    assert (tuning.mask_layer.data[15, 20], tuning.mask_layer.data[5, 70]) == (0, 1)

    gone = weakref.ref(tuning)
    tuning.update(threshold=2)
    viewer.layers.clear()
    del tuning
    gc.collect()
    assert Workspace.of(viewer).tunings == []
    assert gone() is None


def test_a_stack_is_live_on_the_plane_in_view(viewer, show, tune):
    score = np.stack([hills(), hills()[::-1], hills()[:, ::-1]])
    tuning = show(score)
    viewer.dims.set_point(0, 1)
    tuning.update(threshold=8)
    assert np.array_equal(tuning.mask_layer.data[1], score[1] > 8)
    viewer.dims.set_point(0, 2)
    assert np.array_equal(tuning.mask_layer.data[2], score[2] > 8)
    tuning.mask_layer.fill((2, 15, 59), 0)
    expected = score > 8
    expected[2, :30] = False
    assert np.array_equal(tune(tuning), expected)


def test_a_lazy_multiscale_score_stays_lazy_and_a_drag_reads_nothing_again(show, tune):
    values = np.zeros((1100, 2100), np.float32)
    values[:60, :80], values[1000, 2001] = hills(), 30
    reads = []

    def read(block):
        reads.append(block.shape)
        return block

    def counted(level):
        return da.from_array(level, chunks=600).map_blocks(read, meta=values[:0, :0])

    levels = [counted(level) for level in pyramid(values)]
    tuning = show(levels[0], levels=levels)
    mask = tuning.mask_layer
    assert mask.multiscale and not isinstance(mask.data[0], np.ndarray)
    assert tuning.found.count == 4
    reads.clear()
    tuning.update(threshold=25)
    assert np.argwhere(np.asarray(mask.data[-1][:, :])).tolist() == [[250, 500]]
    reads.clear()
    tuning.update(threshold=8)
    assert np.asarray(mask.data[-1][:, :]).sum() > 1
    assert reads == []

    tune(tuning)
    tuning.decide(1, "rejected")
    tune(tuning, min_area=10)
    expected = levar.segment(values, threshold=8, min_area=10).mask
    for shown, level in zip(mask.data, pyramid(expected), strict=True):
        assert np.array_equal(np.asarray(shown), level)


def lookalikes():
    """A cube with 3 targets and 6 decoys of another colour, and a score that mixes them up."""
    rng = np.random.default_rng(0)
    cube, score = rng.normal(100, 1, (8, 60, 120)), rng.random((60, 120))
    colours = {True: np.linspace(40, 0, 8), False: 20 * (-1) ** np.arange(8)}
    places = [(12 + 18 * (n // 3), 20 + 40 * (n % 3)) for n in range(9)]
    heights = [20, 19, 18, 17, 16, 15, 14, 13, 3]  # the last is missed
    truth = np.zeros(score.shape, bool)
    for number, (row, column) in enumerate(places):
        box, is_target = np.s_[row - 1 : row + 2, column - 1 : column + 2], number in (0, 6, 8)
        cube[:, *box] += colours[is_target][:, None, None]
        score[box], truth[box] = heights[number] * 0.9, is_target
        score[row, column] = heights[number]
    return levar.Scene(cube, channel_axis=0), score, truth, places


def listed(tuning, places):
    objects = tuning.shortlist
    return [places.index(tuple(centre)) for centre in objects.centres(objects.order).round()]


@pytest.fixture
def rest(wait_until):
    return lambda tuning: wait_until(lambda: not tuning.busy)


def test_a_decision_reorders_the_list_at_once_and_the_map_follows(show, rest):
    scene, score, truth, places = lookalikes()
    tuning = show(score, truth, scene=scene)
    objects = tuning.shortlist
    tuning.teaching.get_ready()
    rest(tuning)
    objects.go_to(0)
    objects.pointed = 3
    tuning.decide(1, "accepted")
    assert listed(tuning, places)[:4] == [0, 6, 1, 3]  # the one under the pointer has not moved
    assert tuning.score_layer.data is score
    rest(tuning)
    assert listed(tuning, places)[0] == 0 and listed(tuning, places)[3] == 3
    assert 8 in listed(tuning, places)  # it rose from below the threshold
    assert tuning.score_layer.data[places[8]] > 4
    assert tuning.recipe_for(levar.Recipe()).taught is not None
    own, edited = readout.roc(tuning).splitlines()
    assert own.startswith(f"Detector alone: AUC {roc_auc_score(truth.ravel(), score.ravel()):.4f}")
    assert own.endswith("2 of 3 found, 6 false")
    assert edited.startswith("With your review and teaching") and "3 of 3 found" in edited
    assert tuning.analysis_job()().detection.untaught.score is score

    for step_back in (lambda: tuning.set_teaching(False), tuning.undo):
        step_back()
        rest(tuning)
        assert tuning.score_layer.data is score
        assert (tuning.recipe.taught, len(objects.order)) == (None, 8)
        tuning.set_teaching(True)
    assert "\n" not in readout.roc(tuning)


def test_a_click_on_a_missed_target_finds_more_like_it(show, rest):
    scene, score, _, places = lookalikes()
    tuning = show(score, scene=scene)
    tuning.accept_pixel(places[8])
    rest(tuning)
    assert tuning.mask_layer.data[places[8]]
    assert listed(tuning, places)[:2] == [0, 6]


def test_each_sweep_is_one_step_and_leaves_nothing_undecided(show, rest, wait_until):
    scene, score, _, _ = lookalikes()
    tuning = show(score, scene=scene)
    tuning.decide(1, "accepted")
    tuning.reject_rest()  # while teaching is about to raise another object
    wait_until(lambda: tuning.teaching.detection is not None)
    assert tuning.analysis_job()().found.count == 1
    rest(tuning)
    assert tuning.shortlist.tally[""] == 0 and tuning.found.count == 1
    tuning.undo()
    rest(tuning)
    tuning.shortlist.go_to(2)
    tuning.accept_above()
    assert tuning.shortlist.tally["accepted"] == 3
    # Every dock gives one count, at once.
    tuning.reject_rest()
    rest(tuning)
    assert readout.counts(tuning).startswith("3 objects")
    assert readout.progress(tuning).startswith("3 objects")
    tuning.undo()
    tuning.undo()
    rest(tuning)
    assert tuning.shortlist.tally["accepted"] == 1 and tuning.shortlist.tally["rejected"] == 0


def test_unscored_truth_stands_beside_the_auc_and_points_are_truth(show, rest):
    score, truth = hills(), np.zeros((60, 80), bool)
    score[:8] = np.nan
    truth[15, 20] = truth[2, 2] = True
    tuning = show(score, truth)
    figures = "1 of 2 found, 2 false, 1 missed for lack of a score"
    assert readout.roc(tuning).startswith("AUC") and readout.roc(tuning).endswith(figures)
    tuning.set_truth(lambda: np.argwhere(truth))
    rest(tuning)
    assert readout.roc(tuning) == figures


def test_the_list_has_map_coordinates_and_millimetres(show, rest):
    place = levar.Georeference((2, 0, 400_000, 0, -2, 5_000_000), rasterio.CRS.from_epsg(32633).wkt)
    tuning = show(hills(), scene=levar.Scene(hills(), georeference=place))
    assert "area_mm2" not in tuning.shortlist.columns
    tuning.update(pixel_size=0.5)
    rest(tuning)
    columns = tuning.shortlist.columns
    x, y = rasterio.transform.xy(rasterio.Affine(*place.transform), columns["row"], columns["col"])
    assert (columns["x"], columns["y"]) == (pytest.approx(x), pytest.approx(y))
    assert columns["area_mm2"] == pytest.approx(columns["area"] / 4)


def test_painting_outside_the_scored_area_is_explained(show, rest):
    score = hills()
    score[:8] = np.nan
    tuning = show(score)
    tuning.mask_layer.paint((2, 60), 1)
    rest(tuning)
    assert not tuning.mask_layer.data[:8].any()
    assert "outside the scored area" in readout.counts(tuning)


def test_outlines_hide_no_pixel_and_rings_show_when_zoomed_out(viewer, show, rest):
    score = hills()
    tuning = show(score)
    mask, rings = tuning.mask_layer, tuning.layers["markers"]
    drawn = mask._slice.image.view != 0
    assert np.array_equal(drawn, ndimage.binary_dilation(score > 4) & (score <= 4))
    assert rings.data.round().tolist() == [[15, 20], [40, 60], [45, 15]]
    for zoom, ringed in ((0.01, [1, 0, 0]), (2, [1, 1, 1]), (50, [0, 0, 0])):
        viewer.scene.camera.zoom = zoom
        assert (rings.size * zoom).min() > 10
        assert (rings.size * zoom * rings.border_width > 1).tolist() == ringed
    tuning.decide(2, "rejected")
    rest(tuning)
    assert rings.data.round().tolist() == [[15, 20], [45, 15]]


def test_a_review_is_kept_as_it_is_made_and_comes_back(viewer, show, rest, tmp_path):
    np.save(tmp_path / "face.npy", hills())
    scene = levar.read(tmp_path / "face.npy")

    def start_again(**options):
        viewer.layers.clear()
        assert not Workspace.of(viewer).dropped
        return show(hills(), scene=scene, **options)

    tuning = start_again()
    tuning.set_teaching(False)
    tuning.update(threshold=5)
    tuning.decide(2, "rejected")
    tuning.mask_layer.paint((5, 70), 1)
    (kept,) = Kept.all()  # before any count
    assert kept.review == tuning.review
    rest(tuning)
    mask = tuning.mask_layer.data.copy()

    tuning = start_again()
    assert not tuning.teaching.on
    assert np.array_equal(tuning.mask_layer.data, mask)
    assert "Brought back 2 decisions" in readout.counts(tuning)

    theirs = tuning.review.copy()  # another window decides meanwhile
    theirs.decide(tuning.found, 1, "accepted")
    kept.keep(review=theirs)
    tuning.decide(3, "accepted")
    assert kept.review.decisions == tuning.review.decisions == 4
    assert start_again(recipe=levar.Recipe(threshold=3)).threshold == 3


def test_kept_work_that_cannot_be_read_is_not_overwritten(viewer, show, rest, tmp_path):
    np.save(tmp_path / "face.npy", hills())
    scene = levar.read(tmp_path / "face.npy")
    show(hills(), scene=scene).decide(1, "rejected")
    viewer.layers.clear()
    (path,) = (kept.folder / "review.json" for kept in Kept.all())
    path.write_text('{"marks": "of a newer version"}')
    tuning = show(hills(), scene=scene)
    tuning.decide(2, "rejected")
    rest(tuning)
    assert "newer version" in path.read_text()
    assert "cannot be kept" in tuning.note


def test_reopened_work_that_was_not_taught_stays_as_it_was(viewer, rest):
    scene, score, _, _ = lookalikes()
    saved = levar.Analysis(
        scene, levar.Recipe(), levar.Detection(score, 4.0), review=levar.Review()
    )
    saved.review.decide(levar.segment(score), 1, "accepted")
    tuning = Workspace.of(viewer).tuning_of(viewer.add_image(score))
    tuning.show(saved)
    rest(tuning)
    assert np.array_equal(tuning.mask_layer.data, score > 4)


def test_a_folder_that_cannot_be_written_is_named(viewer, show, rest, tmp_path, monkeypatch):
    np.save(tmp_path / "face.npy", hills())
    monkeypatch.setenv("LEVAR_HOME", str(tmp_path / "face.npy"))
    tuning = show(hills(), scene=levar.read(tmp_path / "face.npy"))
    tuning.decide(1, "rejected")
    rest(tuning)
    assert "cannot be kept" in readout.counts(tuning)
    assert Workspace.of(viewer).at_stake == 1


def test_work_without_a_file_waits_for_the_users_word(viewer, show):
    workspace, source = Workspace.of(viewer), viewer.add_image(hills(), name="face")
    show(hills(), source=source).decide([1, 2], "rejected")
    viewer.layers.clear()
    assert [(each.layer, each.decisions) for each in workspace.dropped] == [(source, 2)]
    workspace.settle_dropped(bring_back=True)
    assert source in viewer.layers
    tuning = show(hills(), source=source)
    assert tuning.found.count == 1
    tuning.exported = tuning.review
    viewer.layers.clear()
    assert not workspace.dropped
