"""A person's corrections reach a batch's tables and report, and no later run loses them."""

import re
import shutil
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import label
from spotted import SPOTS, read_table, snapshot, spotted, write_mat

import levar
from levar import Recipe
from levar.io.write.overview import OUTLINE, outlined
from levar.workflow.exporting import LostDecisionsWarning
from levar.workflow.kept import Kept

AR = Recipe(detector="ar", pixel_size=2)
LEFT = np.tile(np.arange(50) < 30, (40, 1))  # holds two of the three spots


@pytest.fixture
def scenes(tmp_path):
    for seed, name in enumerate("ab"):
        write_mat(tmp_path / "in" / f"{name}.mat", seed)
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path, scenes):
    return levar.run_batch(scenes, tmp_path / "out", AR).summary_path.parent


def corrected(path, recipe=AR, **options):
    """The analysis with its highest object rejected."""
    analysis, review = levar.analyse(path, recipe, **options), levar.Review()
    review.decide(analysis.found, 1, "rejected")
    return analysis.replace(review=review)


def counts(out, columns=("objects", "automatic_objects", "reviewed")):
    return [" ".join(row[name] for name in columns) for row in read_table(out / "summary.csv")]


@pytest.mark.parametrize("how", [{"overwrite": True}, {"name": "a checked"}])
def test_an_exported_review_reaches_the_tables_and_outlives_every_run(scenes, out, how):
    levar.export(corrected(scenes / "a.mat", AR.replace(min_area=0)), out, reviewed=True, **how)
    assert counts(out) == ["2 3 True", "3 3 False"]
    rejected = [row for row in read_table(out / "objects.csv") if row["decision"] == "rejected"]
    assert [(row["name"][0], row["label"], row["area_mm2"]) for row in rejected] == [
        ("a", "1", "4.0")
    ]
    assert "2 object(s) after corrections, 3 before" in (out / "report.html").read_text("utf-8")
    with pytest.raises(FileExistsError, match="1 decision"):
        levar.run_batch(scenes, out, AR)
    table = out / f"{how.get('name', 'a')}_objects.csv"
    table.write_text(table.read_text().replace("rejected", "rejected: a scar"))
    assert len(levar.run_batch(scenes, out, AR, resume=True).skipped) == 2
    assert counts(out) == ["2 3 True", "3 3 False"]
    for options in ({"resume": True}, {}):
        report = levar.run_batch(scenes, out, AR.replace(order=2), overwrite=True, **options)
        assert (report.failures, counts(out)[0]) == ([], "2 3 True")
    assert "1 reviewed, with 1 decision(s)" in repr(report)


def test_a_review_is_of_one_very_list(scenes, out):
    analysis = corrected(scenes / "a.mat")
    levar.export(analysis, out, overwrite=True)
    assert counts(out)[0] == "2 3 False"
    levar.export(analysis, out, overwrite=True, reviewed=True)
    levar.run_batch(scenes, out, AR.replace(pixel_size=3), overwrite=True)
    assert counts(out)[0] == "2 3 True"
    levar.run_batch(scenes, out, AR.replace(percentile=90), overwrite=True)
    assert counts(out, ["reviewed"])[0] == "False"


def test_an_images_own_scale_outlives_a_new_recipe(scenes, out):
    levar.export(levar.analyse(scenes / "a.mat", AR, pixel_size=5), out, overwrite=True)
    for size in (3, 4):
        levar.run_batch(scenes, out, AR.replace(pixel_size=size, order=2), overwrite=True)
        assert counts(out, ["pixel_size_mm"]) == ["5.0", f"{size}.0"]


def test_figures_with_decisions_stand_beside_the_detectors_own(scenes, out):
    levar.export(corrected(scenes / "a.mat"), out, overwrite=True)
    row = read_table(out / "summary.csv")[0]
    assert (row["includes"], row["detector_object_recall"]) == ("decisions", "1.0")
    assert float(row["object_recall"]) == pytest.approx(2 / 3)
    assert float(row["region_cm2"]) == 40 * 50 * 0.2 * 0.2
    assert float(row["objects_per_cm2"]) == pytest.approx(2 / 80)


def test_a_review_that_is_changed_in_place_is_counted(scenes, out):
    analysis = levar.reopen(out / "a_work.json").analysis()
    assert analysis.agreement.matches == 3
    analysis.review.decide(analysis.found, 1, "rejected")
    assert analysis.agreement.matches == 2
    levar.export(analysis, out, overwrite=True)
    assert counts(out)[0] == "2 3 False"


def test_reopened_work_is_exported_as_it_was(tmp_path):
    picture = np.full((60, 60, 3), (200, 150, 130), np.uint8)
    picture[np.hypot(*np.indices((60, 60)) - 30) < 3] = (110, 70, 50)
    Image.fromarray(picture).save(tmp_path / "a.png")
    first, again = tmp_path / "first", tmp_path / "again"
    analysis = levar.analyse(tmp_path / "a.png", detector="spots", mask=np.indices((60, 60))[0] > 5)
    levar.export(analysis, first, name="b")
    levar.export(levar.reopen(first / "b_mask.tif").analysis(), again)
    assert read_table(again / "b_objects.csv")[0]["colour"] == "brown"
    assert (again / "b_work.json").read_text() == (first / "b_work.json").read_text()


def test_reopened_work_does_not_pass_for_that_of_a_changed_image(scenes, out):
    levar.export(corrected(scenes / "a.mat"), out, overwrite=True)
    write_mat(scenes / "a.mat", seed=7)
    levar.export(levar.reopen(out / "a_mask.tif").analysis(), out, overwrite=True)
    assert "another image" in levar.run_batch(scenes, out, AR, overwrite=True).failures[0][1]


def test_running_one_image_again_costs_the_others_nothing(scenes, out):
    levar.run_batch(scenes / "a.mat", out, AR.replace(min_area=9), overwrite=True)
    assert counts(out, ["objects"]) == ["0", "3"]


def test_the_summary_tells_of_truth_outside_the_region(scenes, out):
    levar.export(levar.analyse(scenes / "a.mat", AR, mask=LEFT), out, overwrite=True)
    assert "1 true object(s) lie outside the region" in counts(out, ["notes"])[0]


def test_replacing_a_review_says_what_is_at_stake(scenes, out):
    levar.export(corrected(scenes / "a.mat"), out, overwrite=True)
    plain = levar.analyse(scenes / "a.mat", AR)
    with pytest.raises(FileExistsError, match="lose 1 decision"):
        levar.export(plain, out)
    with pytest.warns(LostDecisionsWarning, match="1 more decision"):
        levar.export(plain, out, overwrite=True, reviewed=True)
    assert counts(out)[0] == "3 3 True"


def test_a_review_is_neither_lost_nor_laid_on_another_image(scenes, out):
    levar.export(corrected(scenes / "a.mat"), out, overwrite=True)
    before = snapshot(out)["a_work.json"]
    write_mat(scenes / "a.mat", seed=9)
    ((_, message),) = levar.run_batch(scenes, out, AR, overwrite=True).failures
    assert "1 decision(s)" in message
    assert snapshot(out)["a_work.json"] == before
    assert not levar.run_batch(scenes, out, AR, overwrite=True, afresh=True).failures
    assert (counts(out)[0], (out / "a_work.earlier.json").read_bytes()) == ("3 3 False", before[0])


def test_an_images_own_region_goes_with_it(scenes, out):
    levar.export(levar.analyse(scenes / "a.mat", AR, mask=LEFT), out, overwrite=True)
    for _ in range(2):
        levar.run_batch(scenes, out, AR, overwrite=True)
        assert counts(out, ["objects", "valid_pixels"]) == ["2 1200", "3 2000"]


def test_kept_work_joins_a_run_that_asks_for_it(scenes, out):
    review = corrected(scenes / "b.mat").review
    Kept.of(scenes / "a.mat", (40, 50)).keep(region=LEFT, marks=[(10.2, 12.4)])
    Kept.of(scenes / "b.mat", (40, 50)).keep(review=review)
    assert len(levar.run_batch(scenes, out, AR, resume=True).skipped) == 2
    for skipped in (0, 2):
        assert len(levar.run_batch(scenes, out, AR, resume=True, kept=True).skipped) == skipped
        assert counts(out, ["objects", "reviewed", "true_objects"]) == ["2 False 1", "2 False 3"]


@pytest.mark.parametrize("how", ["resume", "overwrite"])
def test_work_that_is_undone_after_a_run_stays_undone(tmp_path, scenes, how):
    kept = Kept.of(scenes / "a.mat", (40, 50))
    kept.keep(review=corrected(scenes / "a.mat").review)
    levar.run_batch(scenes, out := tmp_path / "out", AR, kept=True)
    assert (counts(out, ["objects"]), Kept.all(), kept.work.review.decisions) == (["2", "3"], [], 1)
    kept.keep(review=levar.Review())
    levar.run_batch(scenes, out, AR, **{how: True})
    assert counts(out, ["objects"]) == ["3", "3"]


def test_a_decision_made_during_a_run_is_not_written_over(scenes, out, monkeypatch):
    levar.run_batch(scenes, out, AR, resume=True, kept=True)
    review = corrected(scenes / "a.mat").review
    run = levar.Analysis.run

    def decide_meanwhile(*arguments, **options):
        Kept.of(scenes / "a.mat", (40, 50)).keep(review=review)
        return run(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(levar.Analysis, "run", decide_meanwhile)
        levar.run_batch(scenes, out, AR, overwrite=True)
    assert counts(out, ["status", "objects"])[0] == "outdated 3"
    levar.run_batch(scenes, out, AR, resume=True)
    assert counts(out, ["status", "objects"])[0] == "done 2"


def test_blind_marks_correct_the_count_at_any_threshold(tmp_path, scenes):
    marks = [(11.2, 12.8), (25, 40), (3, 30)]  # beside a spot, on one, and where none is found
    Kept.of(scenes / "a.mat", (40, 50)).keep(marks=marks, blind=True)
    Kept.of(scenes / "b.mat", (40, 50)).keep(marks=np.empty((0, 2)), blind=True)
    for recipe in (AR, AR.replace(percentile=97)):
        levar.run_batch(scenes, out := tmp_path / "out", recipe, kept=True, overwrite=True)
        assert counts(out, ["objects", "reviewed"]) == ["3 False", "0 False"]
        mask = levar.reopen(out / "a_mask.tif").segment().mask
        assert [mask[at] for at in (*SPOTS, (3, 30))] == [True, True, False, True]
    analysis = levar.reopen(out / "a_mask.tif").analysis()
    analysis.review.accept_at(analysis.found, SPOTS[2])  # a second look overrules the marks
    levar.export(analysis, out, overwrite=True)
    levar.run_batch(scenes, out, AR, overwrite=True)
    assert counts(out, ["objects"]) == ["4", "0"]


def test_reopened_work_goes_back_into_its_row(scenes, out):
    analysis, review = levar.reopen(out / "b_mask.tif").analysis(), levar.Review()
    review.paint(([2], [2]), True)
    levar.export(analysis.replace(review=review), out, overwrite=True)
    assert counts(out, ["objects", "pixel_size_mm"]) == ["3 2.0", "4 2.0"]
    assert len(levar.run_batch(scenes, out, AR, resume=True).skipped) == 2


def test_a_batch_of_format_1_keeps_its_review(tmp_path):
    shutil.copytree(Path(__file__).parent / "format-1", tmp_path, dirs_exist_ok=True)
    saved = levar.reopen(tmp_path / "spots_mask.tif")
    with pytest.raises(FileExistsError, match="lose 3 decision"):
        levar.export(saved.analysis().replace(review=None), tmp_path, name="spots")
    levar.export(saved.analysis(), tmp_path, name="spots", overwrite=True)
    assert levar.reopen(tmp_path / "spots_mask.tif").review == saved.review


def test_two_batches_cannot_write_one_folder(scenes, out):
    def intrude(row, error):
        with pytest.raises(BlockingIOError, match="Another run"):
            levar.run_batch(scenes, out, AR, overwrite=True)

    assert not levar.run_batch(scenes, out, AR, overwrite=True, on_file=intrude).failures
    assert not list(out.glob(".*"))


def test_an_input_that_changes_during_its_run_fails(tmp_path, scenes, monkeypatch):
    run = levar.Analysis.run

    def change_a(scene, *more, **options):
        if scene.name == "a":
            write_mat(scene.path, seed=5)
        return run(scene, *more, **options)

    monkeypatch.setattr(levar.Analysis, "run", change_a)
    report = levar.run_batch(scenes, tmp_path / "out", AR)
    assert [(path.name, "changed" in why) for path, why in report.failures] == [("a.mat", True)]
    assert not list(tmp_path.glob("out/a_*"))


def test_a_stack_has_a_count_for_each_plane(tmp_path):
    cube, truth = spotted(bands=3)
    cube[truth & LEFT, 1] -= 12
    np.save(tmp_path / "a.npy", cube)
    levar.run_batch(tmp_path, tmp_path / "out", AR.replace(stack=True, channel_axis=2, threshold=8))
    planes = read_table(tmp_path / "out/planes.csv")
    assert [(row["plane"], row["objects"]) for row in planes] == [
        ("0", "3"),
        ("1", "1"),
        ("2", "3"),
    ]


def test_the_report_links_its_pictures_and_names_stay_text(tmp_path, scenes):
    write_mat(scenes / "{{ 7 }} & '.mat")
    (scenes / "&lt;b&gt;.txt").touch()
    report = levar.run_batch(scenes, scenes, AR)
    assert [path.name for path, _ in levar.run_batch(scenes, scenes, AR, resume=True).ignored] == [
        "&lt;b&gt;.txt"
    ]
    page = report.report_path.read_text("utf-8")
    assert "{{ 7 }} &amp; &#39;</h4>" in page
    assert "&amp;lt;b&amp;gt;.txt: not a known" in page
    assert all(text in page for text in (levar.__version__, "order = 1", "2 mm wide"))
    sources = re.findall(r'src="([^"]*)"', page)
    assert [Image.open(scenes / unquote(name)).size for name in sources] == [
        (750, 600),
        (192, 64),
    ] * 3


def test_the_report_names_an_images_only_kind(tmp_path, scenes):
    report = levar.run_batch(scenes, tmp_path / "out", AR)
    analysis, review = levar.analyse(report.rows[0]["file"], AR), levar.Review()
    review.name(analysis.found, analysis.found.table["label"], "<mole>")
    levar.export(analysis.replace(review=review), tmp_path / "out", overwrite=True)
    assert "&lt;mole&gt;" in report.report_path.read_text("utf-8")


@pytest.mark.parametrize("tall", [False, True])
def test_a_long_strip_is_folded_in_colour_and_no_object_is_lost(tall):
    photo, score = np.full((60, 6000, 3), (200, 120, 90), np.uint8), np.zeros((60, 6000))
    score[31, 301::600] = 9
    if tall:
        photo, score = photo.swapaxes(0, 1), score.T
    picture = outlined(levar.Scene(photo, channel_axis=-1), levar.segment(score), 400)
    assert max(picture.shape[:2]) < 1.5 * min(picture.shape[:2])
    assert tuple(picture[0, 0]) == (200, 120, 90)
    assert label((picture == OUTLINE).all(axis=-1), np.ones((3, 3)))[1] == 10


@pytest.mark.parametrize(
    "change", [('"version": 3', '"version": 4'), ("\n}", ""), ('"runs"', '"ruins"')]
)
def test_a_record_that_cannot_be_read_is_never_replaced(scenes, out, change):
    levar.export(corrected(scenes / "a.mat"), out, overwrite=True)
    record = out / "a_work.json"
    record.write_text(record.read_text().replace(*change))
    before = {name: data for name, data in snapshot(out).items() if name.startswith("a_")}
    with pytest.raises(ValueError, match="may hold a review"):
        levar.export(levar.analyse(scenes / "a.mat", AR), out, overwrite=True)
    ((path, why),) = levar.run_batch(scenes, out, AR, overwrite=True).failures
    assert (path.name, "may hold a review" in why) == ("a.mat", True)
    assert before.items() <= snapshot(out).items()
    levar.export(corrected(scenes / "b.mat"), out, overwrite=True)
    row = read_table(out / "summary.csv")[0]
    assert (row["status"], "a_work.json" in row["notes"]) == ("failed", True)
    assert not levar.run_batch(scenes, out, AR, overwrite=True, afresh=True).failures
