import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat
from spotted import SPOTS, read_table, snapshot, spotted, write_mat

import levar
from levar.workflow.kept import Kept
from napari_levar.docks.tune.tune_dock import TuneWidget
from napari_levar.session.saving import KEEP_SETTINGS, NEW_SETTINGS
from napari_levar.session.session import Session
from napari_levar.session.study.study import Study

LEFT = np.array([(-0.5, -0.5), (-0.5, 29.5), (39.5, 29.5), (39.5, -0.5)])  # two of the spots


@pytest.fixture
def images(tmp_path):
    for seed, name in enumerate("abc"):
        write_mat(tmp_path / "in" / f"{name}.mat", seed, labelled=False)
    return tmp_path / "in"


@pytest.fixture
def tuner(add_dock, dock):
    dock.session.use_recipe(levar.Recipe(detector="ar"))
    return add_dock(TuneWidget)


@pytest.fixture
def press(dock, tuner, wait_until, qtbot, monkeypatch):
    """`press(button)` clicks it, and waits until the window is at rest."""
    monkeypatch.setattr("napari_levar.session.study.stepping.PAUSE_MS", 10)

    def press(button=None, *, fails=False):
        if button is not None:
            assert button.enabled
            button.native.click()
        for _ in range(2):
            qtbot.wait(5)
            wait_until(
                lambda: (
                    not (dock.busy or tuner.activity.runner.busy or tuner.study.study.stepper.busy)
                )
            )
        assert tuner.status.note.is_error == fails, tuner.status.note.value

    return press


def summary(folder, *names):
    return [" ".join(row[name] for name in names) for row in read_table(folder / "summary.csv")]


def test_the_five_steps(viewer, dock, tuner, press, answer, images, tmp_path):
    tab = tuner.study
    out = tmp_path / "out"
    answer("folder", images, out, tmp_path)
    press(tab.folder)

    press(tab.scale.draw)
    tab.scale.line.add_lines([[(2, 3), (26, 35)]])
    tab.scale.length.value = 20
    assert dock.image.recipe().pixel_size == 0.5

    press(tab.mark)
    for name in "ab":
        assert [layer.name for layer in viewer.layers] == [name, f"{name} colour", f"{name} marks"]
        assert viewer.layers.selection.active.mode == "add"
        for spot in SPOTS:
            viewer.layers.selection.active.add(np.add(spot, 0.3))
        press(tab.next)
    press(tab.mark)
    press(tab.pick)
    assert tab.marked.value == "6 marks in 2 images"
    assert "precision is 100% and recall 100%" in tab.verdict.value
    threshold = tab.study.picked.threshold
    dock.inputs.region.value = viewer.add_shapes([LEFT], shape_type="polygon")
    press(tab.previous)
    assert dock.image.recipe().threshold == threshold
    others = [(layer.name, layer.visible) for layer in viewer.layers if layer.name[0] != "b"]
    assert others == [("Shapes", False)]

    press(tab.run)
    assert summary(out, "objects", "region_cm2") == ["3 5.0", "3 5.0", "2 3.0"]
    tuner.result.decide(1, "rejected")
    press()
    assert summary(out, "objects", "reviewed")[0] == "2 False"
    on_screen = []
    for _ in "abc":
        on_screen.append(str(tuner.result.found.count))
        press(tab.finish)
    assert summary(out, "objects") == on_screen
    assert summary(out, "decisions", "automatic_objects", "reviewed") == [
        "3 3 True",
        "3 3 True",
        "0 2 True",
    ]
    assert summary(out, "threshold") == [str(threshold)] * 3
    assert tab.progress.value == "3 of 3 reviewed."
    press(tab.share)
    report = (tmp_path / "study for sharing/report.html").read_text("utf-8")
    assert "chosen on 2 image(s) with 6 marked" in report
    assert "In 2 of 3 images, a person marked every true object" in report


@pytest.fixture
def hidden(tuner, press, answer, images, tmp_path):
    """The results of a study that has just been opened."""
    levar.run_batch(images, tmp_path / "out", levar.Recipe(detector="ar", order=2, pixel_size=1))
    answer("folder", images)
    press(tuner.study.folder)
    return tmp_path / "out"


@pytest.fixture
def out(tuner, press, hidden):
    """The results of a study, which are shown."""
    press(tuner.study.reveal)
    return hidden


@pytest.mark.no_window
def test_a_finished_image_changes_only_on_purpose(tuner, press, out):
    tab = tuner.study
    press(tab.finish)
    press(tab.previous)
    before = snapshot(out)
    tuner.result.update(percentile=97)
    press()
    assert tab.study.stepper.is_trial
    press(tab.next)
    press(tab.previous)
    assert (snapshot(out), tuner.result.found.count) == (before, 3)

    tuner.result.decide(1, "rejected")
    press()
    assert summary(out, "objects", "reviewed")[0] == "2 False"
    tuner.result.undo()
    press()
    assert summary(out, "objects", "reviewed")[0] == "3 True"
    tuner.result.update(percentile=97)
    press()
    count = tuner.result.found.count
    press(tab.finish)
    assert summary(out, "objects", "reviewed")[0] == f"{count} True" != "3 True"


@pytest.mark.no_window
def test_a_run_says_what_it_reopens_and_keeps_own_scales(dock, tuner, press, answer, images, out):
    tab = tuner.study
    tab.scale.size.value = 2
    press(tab.finish)
    press(tab.previous)
    write_mat(images / "d.mat", 5, labelled=False)
    dock.image.change(order=1)
    asked = answer("decide", KEEP_SETTINGS, NEW_SETTINGS)
    press(tab.run)
    kept, new = asked[0][1].split("\n\n")[1:3]
    assert kept.endswith("1 to run, as there is no result yet: d.")
    assert "3 to run" in new and "reopens the review of a" in new
    assert summary(out, "pixel_size_mm") == ["2.0", "1.0", "1.0", "1.0"]
    press(tab.previous)
    dock.image.change(order=1)
    press(tab.run)
    assert summary(out, "pixel_size_mm") == ["2.0", "1.0", "1.0", "1.0"]
    assert levar.reopen(out / "a_mask.tif").recipe.order == dock.image.recipe().order == 1


@pytest.mark.no_window
def test_a_killed_and_moved_study_catches_up(tuner, press, answer, images, out, tmp_path):
    review = levar.Review()
    review.paint(([2], [2]), True)
    Kept.of(images / "c.mat", (40, 50)).keep(review=review)  # as a killed window leaves it
    (moved := tmp_path / "far/away").parent.mkdir()
    out.rename(moved)
    asked = answer("folder", moved, images.rename(tmp_path / "renamed"))
    press(tuner.study.folder)
    assert (len(asked), summary(moved, "objects")) == (2, ["3", "3", "4"])
    press(tuner.study.reveal)
    assert tuner.result.found.count == 3


@pytest.mark.no_window
def test_a_study_that_was_run_shows_no_result_until_asked(viewer, dock, tuner, press, hidden):
    tab = tuner.study
    for button in (tab.next, tab.mark, tab.next, tab.mark, tab.previous):
        press(button)
        assert "Count" not in [column.title for column in tab.table.records.columns]
    assert (tab.study.stepper.seen, tuner.result.run) == (set(), None)
    assert [layer.name for layer in viewer.layers] == ["b", "b colour"]
    dock.image.run()
    press()
    tuner.result.decide(1, "rejected")
    press(tab.finish)
    assert summary(hidden, "objects", "reviewed") == ["3 False", "2 True", "3 False"]


@pytest.mark.no_window
def test_marking_begins_on_an_unseen_image_and_corrects_it(viewer, tuner, press, out):
    tab = tuner.study
    press(tab.mark)
    assert [layer.name for layer in viewer.layers] == ["b", "b colour", "b marks"]
    assert [column.title for column in tab.table.records.columns] == ["Image", "Marks"]
    viewer.layers.selection.active.add(SPOTS[0])
    press(tab.reveal)
    assert (summary(out, "objects"), tuner.result.found.count) == (["3", "1", "3"], 1)


@pytest.mark.no_window
def test_named_regions_reach_the_counts_and_come_back(viewer, tuner, press, out):
    tab = tuner.study
    press(tab.finish)
    press(tab.previous)
    tab.region.native.setEditText("left side")
    press(tab.paint)
    viewer.layers.selection.active.data_setitem(tuple(np.indices((40, 30)).reshape(2, -1)), 1)
    press(tab.next)
    counts = [
        (row["region"], row["count"], row["reviewed"]) for row in read_table(out / "counts.csv")
    ]
    assert counts[:2] == [("left side", "2", "True"), ("elsewhere", "1", "True")]
    press(tab.previous)
    assert viewer.layers["a named regions"].data.sum() == 40 * 30


@pytest.mark.no_window
def test_what_is_undone_after_a_folder_run_is_undone_in_its_table(
    dock, tuner, press, answer, images
):
    dock.loader.open(images / "a.mat", lambda image: image.run())
    press()
    tuner.result.decide(1, "rejected")
    answer("decide", "Run")
    for count in "23":
        dock.saver.run_folder(images, images / "out", overview=False)
        press()
        assert summary(images / "out", "objects")[0] == str(tuner.result.found.count) == count
        tuner.result.undo()


def test_a_painted_region_replaces_the_skin_of_its_image(dock, tuner, press, answer, tmp_path):
    for seed in range(2):
        photo = levar.samples.skin(seed, size=240, spots=3, bands=None).data.transpose(1, 2, 0)
        Image.fromarray(photo).save(tmp_path / f"{seed}.png")
    dock.session.use_recipe(levar.PRESETS["Skin"])
    answer("folder", tmp_path, out := tmp_path / "out", out)
    press(tuner.study.run)
    found, other = map(int, summary(out, "valid_pixels"))
    layer = dock.viewer.layers["0 region"]
    layer.data_setitem(np.nonzero(np.pad(np.ones((9, 9)), (2, 229))), 1)
    assert layer.data.sum() == found + 81
    press(tuner.study.next)
    expected = [str(found + 81), str(other)]
    assert summary(out, "valid_pixels") == expected
    dock.session.use_recipe(dock.image.recipe().replace(threshold=6))
    answer("decide", NEW_SETTINGS)
    press(tuner.study.run)
    assert summary(out, "valid_pixels") == expected
    assert (tuner.result.name, tuner.result.found.valid_pixels) == ("0", found + 81)
    assert dock.image.recipe().region == "skin"


@pytest.mark.no_window
def test_a_study_runs_with_no_dock(viewer, wait_until, images, tmp_path):
    def rest():
        wait_until(lambda: study.is_idle and not study.stepper.busy and not session.current.busy)

    session, out = Session.of(viewer), tmp_path / "out"
    study = Study.of(session)
    session.use_recipe(levar.Recipe(detector="ar"))
    study.saver.run_folder(images, out, overview=False)
    rest()
    session.current.result.decide(1, "rejected")
    (images / "b.mat").write_bytes(b"damaged")
    study.finish()
    rest()
    assert summary(out, "objects", "reviewed")[0] == "2 True"
    assert study.activity.is_error and "b.mat" in study.activity.message
    study.step(1)
    rest()
    assert [image.layer.name for image in session.images] == ["c"]
    assert Study.of(session) is study


def test_truth_in_the_files_serves_and_a_bad_file_is_named(tuner, press, answer, images):
    for seed, name in enumerate("ab"):
        savemat(images / f"{name}.mat", dict(zip(("data", "map"), spotted(seed), strict=True)))
    answer("folder", images)
    press(tuner.study.folder)
    tuner.study.rule.value = "f1"
    press(tuner.study.pick)
    scenes = [levar.read(images / name) for name in ("a.mat", "b.mat")]
    scores = [levar.detect(scene, detector="ar") for scene in scenes]
    assert tuner.session.current.settings.threshold == levar.study_threshold(
        scores, [s.truth for s in scenes]
    )
    assert "c.mat" in tuner.status.note.value
    (images / "b.mat").write_bytes(b"damaged")
    for button in (tuner.study.pick, tuner.study.next):
        press(button, fails=True)
        assert "b.mat" in tuner.status.note.value
    press(tuner.study.next)
    assert tuner.session.current.layer.name == "c"


@pytest.mark.no_window
def test_marks_and_a_region_come_back_with_their_image(viewer, dock, settle, qtbot, images):
    def reopen():
        qtbot.wait(200)
        viewer.layers.clear()
        dock.loader.open(images / "a.mat")
        settle(dock)
        qtbot.wait(20)

    reopen()
    dock.inputs.truth.value = viewer.add_points([SPOTS[0]])
    dock.inputs.truth.value.add(SPOTS[1])
    dock.inputs.left_out.value = viewer.add_shapes([LEFT], shape_type="polygon")
    reopen()
    np.testing.assert_array_equal(dock.inputs.truth.value.data, SPOTS[:2])
    np.testing.assert_array_equal(dock.inputs.region.value.data[7], np.arange(50) >= 30)
    dock.inputs.region.value = None
    dock.image.drawings.save()
    assert Kept.of(images / "a.mat", (40, 50)).work.describe() == "2 mark(s)"


def test_an_image_without_spots_has_a_say_in_the_threshold(viewer, tuner, press, answer, images):
    tab = tuner.study
    answer("folder", images, images)
    press(tab.folder)
    press(tab.mark)
    viewer.layers.selection.active.add(SPOTS)
    press()
    assert not tab.clean.enabled
    press(tab.next)
    press(tab.mark)  # with no click on this one
    press(tab.pick)
    assert "from 1 image" in tuner.status.note.value
    press(tab.mark)
    press(tab.clean)
    press(tab.folder)
    press(tab.next)
    assert (tab.marked.value, tab.clean.native.isChecked()) == ("3 marks in 2 images", True)
    press(tab.pick)
    assert "from 2 image" in tuner.status.note.value
    assert "too poor" in tab.verdict.value  # the three objects of "b" now count as false
    press(tab.mark)
    press(tab.clean)
    assert tab.marked.value == "3 marks in 1 image"
    assert not Kept.of(images / "b.mat", (40, 50)).record
