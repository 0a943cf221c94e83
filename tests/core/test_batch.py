import errno
import shutil

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import precision_recall_curve
from spotted import read_table, snapshot, spotted, write_mat

import levar
from levar import Recipe
from levar.io.write.maps import write_map


@pytest.fixture
def scenes(tmp_path):
    for seed, name in enumerate("abc"):
        write_mat(tmp_path / "in" / f"{name}.mat", seed, labelled=name != "c")
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def column(report, name):
    return [row[name] for row in read_table(report.summary_path)]


def test_the_summary_counts_and_a_bad_file_is_passed(scenes, out):
    (scenes / "=bad.mat").write_text("no cube")
    report = levar.run_batch([scenes, scenes / "a.mat", scenes / "gone.mat"], out)
    assert [path.name for path, _ in report.failures] == ["=bad.mat", "gone.mat"]
    assert column(report, "name") == ["'=bad", "a", "b", "c", "gone"]
    assert column(report, "objects") == ["", "3", "3", "3", ""]
    assert column(report, "area_share")[1:4] == [str(3 / 2000)] * 3
    assert column(report, "auc")[1:4] == ["1.0", "1.0", ""]
    assert sorted(path.name for path in out.glob("*_roc.csv")) == ["a_roc.csv", "b_roc.csv"]


def test_the_same_name_never_collides(tmp_path, out):
    paths = [
        write_mat(tmp_path / p, n) for n, p in enumerate(["1/d/x.mat", "2/d/X.mat", "e/x.mat"])
    ]
    first = levar.run_batch(paths[:2], out)
    second = levar.run_batch(paths[2], out)
    assert column(first, "name") + column(second, "name") == ["d_x", "d_X-2", "x"]
    assert first.summary_path != second.summary_path
    later = levar.run_batch([write_mat(tmp_path / "f/x.mat", 9)], out, overwrite=True)
    assert column(later, "name") == ["f_x"]
    again = levar.run_batch(paths[::-1], out, resume=True)
    assert (column(again, "name"), again.skipped) == (["x", "d_X-2", "d_x"], paths[::-1])


def test_a_second_run_changes_nothing_unasked(scenes, out):
    levar.run_batch(scenes, out)
    before = snapshot(out)
    with pytest.raises(FileExistsError):
        levar.run_batch(scenes, out, Recipe(order=2))
    assert snapshot(out) == before


def test_resume_leaves_somebody_elses_summary(scenes, out):
    out.mkdir()
    (out / "summary.csv").write_text("mine")
    for _ in range(2):
        assert levar.run_batch(scenes, out, resume=True).summary_path.name == "summary-2.csv"
    assert (out / "summary.csv").read_text() == "mine"


def test_resume_redoes_what_is_not_whole(scenes, out):
    rows = levar.run_batch(scenes, out).rows
    whole = (out / "a_score.tif").read_bytes()
    (out / "a_score.tif").write_bytes(whole[:-100] + b"x" * 100)
    (out / "b_roc.csv").unlink()
    report = levar.run_batch(scenes, out, resume=True)
    assert (report.rows, report.skipped) == (rows, [scenes / "c.mat"])
    assert (out / "a_score.tif").read_bytes() == whole
    assert report.summary_path.name == "summary.csv"


def test_resume_keeps_an_annotated_table(scenes, out):
    levar.run_batch(scenes, out)
    (out / "a_objects.csv").write_text("my notes")
    report = levar.run_batch(scenes, out, resume=True)
    assert column(report, "status") == ["failed", "done", "done"]
    assert (out / "a_objects.csv").read_text() == "my notes"


def test_resume_does_not_pass_off_another_input_or_recipe(scenes, out):
    levar.run_batch(scenes, out)
    write_mat(scenes / "a.mat", seed=7)
    Image.fromarray(spotted()[1]).save(scenes / "c_gt.png")
    report = levar.run_batch(scenes, out, resume=True)
    assert column(report, "status") == ["failed", "done", "failed"]
    report = levar.run_batch(scenes, out, resume=True, overwrite=True)
    assert (report.skipped, column(report, "auc")) == ([scenes / "b.mat"], ["1.0"] * 3)
    report = levar.run_batch(scenes, out, Recipe(order=2), resume=True)
    assert ["another recipe" in message for _, message in report.failures] == [True] * 3


def test_resume_follows_a_moved_folder(tmp_path, scenes, out):
    levar.run_batch(scenes, out)
    shutil.move(scenes, tmp_path / "moved")
    assert len(levar.run_batch(tmp_path / "moved", out, resume=True).skipped) == 3


@pytest.mark.parametrize(
    "stop", [KeyboardInterrupt(), levar.Cancelled(), OSError(errno.ENOSPC, "No space left")]
)
def test_a_stopped_batch_leaves_whole_results_and_resumes(scenes, out, monkeypatch, stop):
    save = Recipe.save

    def stop_at_b(recipe, path):  # by now b's maps and tables are drafted
        if path.name.startswith("b"):
            raise stop
        save(recipe, path)

    with monkeypatch.context() as patch, pytest.raises(type(stop)):
        patch.setattr(Recipe, "save", stop_at_b)
        levar.run_batch(scenes, out)
    assert {path.name[0] for path in out.iterdir()} == set("aors")  # and objects, report, summary
    assert [row["status"] for row in read_table(out / "summary.csv")] == ["done"] + ["not run"] * 2
    report = levar.run_batch(scenes, out, resume=True)
    assert (report.skipped, column(report, "status")) == ([scenes / "a.mat"], ["done"] * 3)


def test_results_beside_the_inputs_replace_none_and_are_not_read_back(scenes):
    Image.fromarray(spotted()[1]).save(mask := scenes / "c_mask.tif")
    before = mask.read_bytes()
    for _ in range(2):
        report = levar.run_batch(scenes, scenes, truth=scenes, overwrite=True)
        assert (column(report, "name"), column(report, "auc")) == (["a", "b", "in_c"], ["1.0"] * 3)
    assert mask.read_bytes() == before


def test_truth_beside_a_file_counts_only_if_it_has_none_and_fits(scenes, out):
    write_mat(scenes / "d.mat", labelled=False)
    Image.fromarray(np.eye(40, 50, dtype=bool)).save(scenes / "a_gt.png")
    Image.fromarray(~spotted()[1]).save(scenes / "c_gt.png")
    Image.fromarray(np.eye(9, dtype=bool)).save(scenes / "d_gt.png")
    report = levar.run_batch(scenes, out)
    assert column(report, "status") == ["done", "done", "failed", "done"]
    assert column(report, "auc") == ["1.0", "1.0", "", ""]
    assert "d_gt.png is not used" in report.rows[3]["notes"]
    assert levar.analyse(scenes / "c.mat", Recipe(truth_variable="dark")).curve.auc == 1


def test_an_envi_pair_is_one_input_by_either_name(tmp_path, out):
    write_map(tmp_path / "a.img", spotted()[0][..., 0], nodata=0)
    assert column(levar.run_batch(tmp_path.glob("a.*"), out), "objects") == ["3"]
    for name in ("a.img", "a.hdr"):
        assert levar.run_batch(tmp_path / name, out, resume=True).skipped
    write_map(tmp_path / "a.img", spotted(1)[0][..., 0], nodata=0)
    assert not levar.run_batch(tmp_path / "a.hdr", out, resume=True).skipped


def test_each_scene_gets_its_own_region(tmp_path, scenes, out):
    (regions := tmp_path / "regions").mkdir()
    for name, width in (("a.png", 45), ("b_region.png", 30)):
        Image.fromarray(np.tile(np.arange(50) < width, (40, 1))).save(regions / name)
    report = levar.run_batch(scenes, out, region=regions)
    assert column(report, "valid_pixels") == ["1800", "1200", ""]
    assert column(report, "objects") == ["3", "2", ""]
    assert "region file named like c.mat" in report.failures[0][1]


def test_a_study_takes_the_best_threshold_over_all_labelled_pixels(scenes):
    study = levar.study(scenes, Recipe(order=2, percentile=90), rule="f1")
    runs = [levar.analyse(scenes / name, study.recipe) for name in ("a.mat", "b.mat")]
    score = np.ravel([run.detection.score for run in runs])
    truth = np.ravel([run.scene.truth for run in runs])
    precision, recall, _ = precision_recall_curve(truth, score)
    flagged = score > study.recipe.threshold
    f1 = 2 * (flagged & truth).sum() / (flagged.sum() + truth.sum())
    assert f1 == pytest.approx(np.max(2 * precision * recall / (precision + recall + 1e-300)))
    assert study.recipe == Recipe(order=2, threshold=study.recipe.threshold)
    assert [row["objects"] for row in study.rows] == [run.found.count for run in runs]
    assert study.unlabelled == [scenes / "c.mat"]
    with pytest.raises(ValueError, match="has truth"):
        levar.study(scenes / "c.mat")
