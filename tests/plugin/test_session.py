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
from napari_levar.qt.window import camera_of
from napari_levar.session import readout
from napari_levar.session.running import Outcome
from napari_levar.session.session import Session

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
    """Does what a run on the layer "face" does, with this score, and gives the result."""

    def show(score, truth=None, *, levels=None, scene=None, recipe=None, review=None, **place):
        if "face" not in viewer.layers:
            viewer.add_image(np.zeros(score.shape), name="face", contrast_limits=(0, 1), **place)
        image = Session.of(viewer).image_of(viewer.layers["face"])
        image.set_band_axis(None)
        recipe = recipe or image.settings
        detection = levar.Detection(score, 4.0, recipe)
        analysis = levar.Analysis(scene, recipe, detection, truth=truth, review=review)
        image.show_saved(Outcome(analysis, levels or [score], None, None, 1), "face")
        wait_until(lambda: not image.busy)
        return image.result

    return show


@pytest.fixture
def drawn(viewer):
    """`drawn()` gives the layers of the current result."""
    return lambda: Session.of(viewer).current.result_layers


@pytest.fixture
def tune(wait_until, drawn):
    def tune(result, **settings):
        result.update(**settings)
        wait_until(lambda: not result.busy)
        assert not result.error
        return np.asarray(drawn().mask.data).astype(bool)

    return tune


def test_the_slider_moves_the_mask_at_once_and_the_count_follows(
    drawn, viewer, show, wait_until, qtbot
):
    score = hills()
    score[0, :5] = np.nan
    result = show(score, scale=(2, 3), translate=(5, -7), rotate=30)
    control = ThresholdSlider(Session.of(viewer))
    qtbot.addWidget(control)
    mask, buffer = drawn().mask, drawn().mask.data
    assert control.readout.value.startswith("3 objects")
    assert control.readout.value.endswith("\nROC needs a truth layer.")
    assert np.allclose(mask.data_to_world((9, 4)), result.score_layer.data_to_world((9, 4)))

    for step in (100, 500, 900):
        control.slider.setValue(step)
        assert mask.data is buffer
        assert np.array_equal(mask.data, score > control.number.value())
    control.number.selectAll()
    qtbot.keyClicks(control.number, "1.5e1")
    qtbot.keyClick(control.number, Qt.Key.Key_Return)
    assert result.recipe.threshold == 15
    wait_until(lambda: control.readout.value.startswith(f"1 object\n{(score > 15).sum()} px"))

    result.update(threshold="otsu")
    wait_until(lambda: not result.busy)
    qtbot.keyClick(control.number, Qt.Key.Key_Return)
    assert result.recipe.threshold == "otsu"  # the shortened number in the box is not taken

    result.score_layer.scale = (4, 4)
    wait_until(lambda: not result.busy)
    assert tuple(mask.scale) == pytest.approx((4, 4))
    assert np.allclose(result.found.table["area_units"], 16 * result.found.table["area"])


def test_the_roc_lies_beside_the_image_and_is_updated_in_place(drawn, viewer, show):
    score = hills()
    truth = np.zeros(score.shape, bool)
    truth[10:20, 15:25] = True
    result = show(score, truth, scale=(0.01, 0.01), translate=(3, 100), units=("mm", "mm"))
    roc, layers = drawn().roc, list(viewer.layers)
    assert isinstance(roc, Shapes)
    assert f"AUC\n{roc_auc_score(truth.ravel(), score.ravel()):.4f}" in list(roc.features["text"])
    assert (roc.extent.world[0] > result.score_layer.extent.world[1]).any()

    show(-score, truth)
    assert list(viewer.layers) == layers
    assert roc.metadata["auc"] == pytest.approx(roc_auc_score(truth.ravel(), -score.ravel()))

    result.update(threshold="f1")
    show(score, np.zeros_like(truth))
    assert roc not in viewer.layers
    assert "marks none" in readout.roc(result)
    assert result.threshold == 4


def test_painting_outlives_thresholds_runs_and_the_mask_layer(drawn, viewer, show, tune):
    score = hills()
    result = show(score)
    mask = drawn().mask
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

    result.update(threshold=15)
    assert np.array_equal(mask.data, brushed)  # at once, with no hole where the hill was
    assert np.array_equal(tune(result, threshold=3), (score > 3) & ~erased | brushed)

    mask.data[58, 0] = brushed[58, 0] = True
    viewer.layers.remove(mask)
    show(score + 0.5)
    assert drawn().mask in viewer.layers
    assert np.array_equal(drawn().mask.data, (score > 2.5) & ~erased | brushed)
    assert np.array_equal(result.require_analysis().found.mask, result.found.mask)


def test_undo_takes_a_stroke_back_at_any_threshold(drawn, show, tune):
    score = hills()
    result = show(score)
    mask = drawn().mask
    mask.paint((5, 70), 1)
    first = tune(result) & ~(score > 4)
    mask.fill((40, 60), 0)
    erased = tune(result, threshold=8)
    assert not erased[40, 60]
    mask.undo()
    assert np.array_equal(tune(result), (score > 8) | first)
    mask.undo()
    assert np.array_equal(tune(result), score > 8)
    assert not result.review
    mask.redo()
    mask.redo()
    assert np.array_equal(tune(result), erased)


def test_the_review_passes_to_the_next_score_of_the_image_and_then_all_is_freed(
    drawn, viewer, show
):
    result = show(hills())
    result.decide(1, "rejected")
    viewer.layers.remove("face score")
    drawn().mask.paint((5, 70), 1)
    result = show(hills())
    assert [layer.name for layer in viewer.layers] == [
        "face",
        "face score",
        "face mask",
        "face markers",
    ]
    assert (drawn().mask.data[15, 20], drawn().mask.data[5, 70]) == (0, 1)

    gone = weakref.ref(result)
    result.update(threshold=2)
    viewer.layers.clear()
    del result
    gc.collect()
    assert Session.of(viewer).images == []
    assert gone() is None


def test_a_stack_is_live_on_the_plane_in_view(drawn, viewer, show, tune):
    score = np.stack([hills(), hills()[::-1], hills()[:, ::-1]])
    result = show(score)
    viewer.dims.set_point(0, 1)
    result.update(threshold=8)
    assert np.array_equal(drawn().mask.data[1], score[1] > 8)
    viewer.dims.set_point(0, 2)
    assert np.array_equal(drawn().mask.data[2], score[2] > 8)
    drawn().mask.fill((2, 15, 59), 0)
    expected = score > 8
    expected[2, :30] = False
    assert np.array_equal(tune(result), expected)


def test_a_lazy_multiscale_score_stays_lazy_and_a_drag_reads_nothing_again(drawn, show, tune):
    values = np.zeros((1100, 2100), np.float32)
    values[:60, :80], values[1000, 2001] = hills(), 30
    reads = []

    def read(block):
        reads.append(block.shape)
        return block

    def counted(level):
        return da.from_array(level, chunks=600).map_blocks(read, meta=values[:0, :0])

    levels = [counted(level) for level in pyramid(values)]
    result = show(levels[0], levels=levels)
    mask = drawn().mask
    assert mask.multiscale and not isinstance(mask.data[0], np.ndarray)
    assert result.found.count == 4
    reads.clear()
    result.update(threshold=25)
    assert np.argwhere(np.asarray(mask.data[-1][:, :])).tolist() == [[250, 500]]
    reads.clear()
    result.update(threshold=8)
    assert np.asarray(mask.data[-1][:, :]).sum() > 1
    assert reads == []

    tune(result)
    result.decide(1, "rejected")
    tune(result, min_area=10)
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


def listed(result, places):
    objects = result.shortlist
    return [places.index(tuple(centre)) for centre in objects.centres(objects.order).round()]


@pytest.fixture
def rest(wait_until):
    return lambda result: wait_until(lambda: not result.busy)


def test_a_decision_reorders_the_undecided_at_once_and_changes_nothing_else(viewer, show, rest):
    scene, score, truth, places = lookalikes()
    result = show(score, truth, scene=scene)
    objects, before = result.shortlist, result.found.labels
    result.learning.get_ready()
    result.decide(3, "rejected", example=False)
    rest(result)
    objects.go_to(0)
    objects.pointed = 3
    result.decide(1, "accepted")
    assert listed(result, places)[:4] == [0, 6, 2, 3]  # one is decided, and one under the pointer
    rest(result)
    assert listed(result, places)[:4] == [0, 6, 2, 3]
    assert np.array_equal(result.found.labels, before)
    assert result.score_layer.data is score
    assert Session.of(viewer).current.recipe().taught is result.recipe.taught is None
    own, edited = readout.roc(result).splitlines()
    assert own.startswith(f"Detector alone: AUC {roc_auc_score(truth.ravel(), score.ravel()):.4f}")
    assert own.endswith("2 of 3 found, 6 false")
    assert edited.startswith("With your review:") and edited.endswith("2 of 3 found, 5 false")


def test_find_more_adds_only_lookalikes_says_how_many_and_is_one_step(drawn, show, rest):
    scene, score, _, places = lookalikes()
    result = show(score, scene=scene)
    before = result.found.labels
    result.find_more()
    assert "Accept an object first" in result.note
    result.decide(1, "accepted")
    result.find_more()
    rest(result)
    assert result.note.startswith("Added 1 ")
    assert drawn().mask.data[places[8]]
    assert result.found.labels[places[8]] == 9
    assert result.found.table["decision"].tolist() == ["accepted"] + [""] * 8
    assert np.array_equal(result.found.labels * (before > 0), before)
    result.find_more()
    rest(result)
    assert result.note.startswith("Nothing more")
    result.undo()
    rest(result)
    assert np.array_equal(result.found.labels, before)
    assert result.review.decisions == 1


def test_a_click_on_a_missed_target_brings_its_like_to_the_top(drawn, show, rest):
    scene, score, _, places = lookalikes()
    result = show(score, scene=scene)
    result.accept_pixel(places[8])
    rest(result)
    assert drawn().mask.data[places[8]]
    assert listed(result, places)[:2] == [0, 6]


def test_each_sweep_is_one_step_and_leaves_nothing_undecided(show, rest):
    scene, score, _, _ = lookalikes()
    result = show(score, scene=scene)
    result.decide(1, "accepted")
    result.reject_rest()
    assert result.require_analysis().found.count == 1
    rest(result)
    assert result.shortlist.tally[""] == 0 and result.found.count == 1
    result.undo()
    rest(result)
    result.shortlist.go_to(2)
    result.accept_above()
    assert result.shortlist.tally["accepted"] == 3
    # Every dock gives one count, at once.
    result.reject_rest()
    rest(result)
    assert readout.summary(result).startswith("3 objects")
    assert readout.progress(result).startswith("3 objects")
    result.undo()
    result.undo()
    rest(result)
    assert result.shortlist.tally["accepted"] == 1 and result.shortlist.tally["rejected"] == 0


def test_unscored_truth_stands_beside_the_auc_and_points_are_truth(show, rest):
    score, truth = hills(), np.zeros((60, 80), bool)
    score[:8] = np.nan
    truth[15, 20] = truth[2, 2] = True
    result = show(score, truth)
    figures = "1 of 2 found, 2 false, 1 missed for lack of a score"
    assert readout.roc(result).startswith("AUC") and readout.roc(result).endswith(figures)
    result.set_truth(lambda: np.argwhere(truth))
    rest(result)
    assert readout.roc(result) == figures


def test_the_list_has_map_coordinates_and_millimetres(show, rest):
    place = levar.Georeference((2, 0, 400_000, 0, -2, 5_000_000), rasterio.CRS.from_epsg(32633).wkt)
    result = show(hills(), scene=levar.Scene(hills(), georeference=place))
    assert "area_mm2" not in result.shortlist.columns
    result.update(pixel_size=0.5)
    rest(result)
    columns = result.shortlist.columns
    x, y = rasterio.transform.xy(rasterio.Affine(*place.transform), columns["row"], columns["col"])
    assert (columns["x"], columns["y"]) == (pytest.approx(x), pytest.approx(y))
    assert columns["area_mm2"] == pytest.approx(columns["area"] / 4)


def test_painting_outside_the_scored_area_is_explained(drawn, show, rest):
    score = hills()
    score[:8] = np.nan
    result = show(score)
    drawn().mask.paint((2, 60), 1)
    rest(result)
    assert not drawn().mask.data[:8].any()
    assert "outside the scored area" in readout.summary(result)


def test_outlines_hide_no_pixel_and_rings_show_when_zoomed_out(drawn, viewer, show, rest):
    score = hills()
    result = show(score)
    mask, rings = drawn().mask, drawn().markers
    outline = mask._slice.image.view != 0
    assert np.array_equal(outline, ndimage.binary_dilation(score > 4) & (score <= 4))
    assert rings.data.round().tolist() == [[15, 20], [40, 60], [45, 15]]
    for zoom, ringed in ((0.01, [1, 0, 0]), (2, [1, 1, 1]), (50, [0, 0, 0])):
        camera_of(viewer).zoom = zoom
        assert (rings.size * zoom).min() > 10
        assert (rings.size * zoom * rings.border_width > 1).tolist() == ringed
    result.decide(2, "rejected")
    rest(result)
    assert rings.data.round().tolist() == [[15, 20], [45, 15]]


def test_a_review_is_kept_as_it_is_made_and_comes_back(drawn, viewer, show, rest, tmp_path):
    np.save(tmp_path / "face.npy", hills())
    scene = levar.read(tmp_path / "face.npy")

    def start_again(**options):
        viewer.layers.clear()
        assert not Session.of(viewer).dropped
        return show(hills(), scene=scene, **options)

    result = start_again()
    result.update(threshold=5)
    result.decide(2, "rejected")
    drawn().mask.paint((5, 70), 1)
    (kept,) = Kept.all()  # before any count
    assert kept.work.review == result.review
    rest(result)
    mask = drawn().mask.data.copy()

    result = start_again()
    assert np.array_equal(drawn().mask.data, mask)
    assert "Brought back 2 decisions" in readout.summary(result)

    theirs = result.review.copy()  # another window decides meanwhile
    theirs.decide(result.found, 1, "accepted")
    kept.keep(review=theirs)
    result.decide(3, "accepted")
    assert kept.work.review.decisions == result.review.decisions == 4
    assert start_again(recipe=levar.Recipe(threshold=3)).threshold == 3


def test_kept_work_that_cannot_be_read_is_not_overwritten(viewer, show, rest, tmp_path):
    np.save(tmp_path / "face.npy", hills())
    scene = levar.read(tmp_path / "face.npy")
    show(hills(), scene=scene).decide(1, "rejected")
    viewer.layers.clear()
    (path,) = (kept.record.path for kept in Kept.all())
    path.write_text('{"marks": "of a newer version"}')
    result = show(hills(), scene=scene)
    result.decide(2, "rejected")
    rest(result)
    assert "newer version" in path.read_text()
    assert "cannot be kept" in result.note


def test_reopened_work_stays_as_it_was(drawn, show):
    scene, score, _, _ = lookalikes()
    review = levar.Review()
    review.decide(levar.segment(score), 1, "accepted")
    show(score, scene=scene, review=review)
    assert np.array_equal(drawn().mask.data, score > 4)


def test_a_folder_that_cannot_be_written_is_named(viewer, show, rest, tmp_path, monkeypatch):
    np.save(tmp_path / "face.npy", hills())
    monkeypatch.setenv("LEVAR_HOME", str(tmp_path / "face.npy"))
    result = show(hills(), scene=levar.read(tmp_path / "face.npy"))
    result.decide(1, "rejected")
    rest(result)
    assert "cannot be kept" in readout.summary(result)
    assert Session.of(viewer).unsaved_decisions == 1


def test_work_without_a_file_waits_for_the_users_word(viewer, show):
    session, source = Session.of(viewer), viewer.add_image(hills(), name="face")
    show(hills()).decide([1, 2], "rejected")
    viewer.layers.clear()
    assert [(each.layer, each.decisions) for each in session.dropped] == [(source, 2)]
    session.settle_dropped(bring_back=True)
    assert source in viewer.layers
    result = show(hills())
    assert result.found.count == 1
    result.exported = result.review
    viewer.layers.clear()
    assert not session.dropped
