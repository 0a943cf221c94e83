import errno
import shutil
import threading
from functools import partial

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat
from scipy.ndimage import gaussian_filter
from sklearn.metrics import precision_recall_curve
from spotted import read_table, snapshot, spotted, write_mat

import levar
from levar import Recipe
from levar.io.write.maps import write_map
from levar.workflow.detecting import earlier_for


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


def names(report):
    return [row["name"] for row in report.rows]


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
    assert names(first) + names(second) == ["d_x", "d_X-2", "x"]
    later = levar.run_batch([write_mat(tmp_path / "f/x.mat", 9)], out, overwrite=True)
    assert names(later) == ["f_x"]
    again = levar.run_batch(paths[::-1], out, resume=True)
    assert (names(again), again.skipped) == (["x", "d_X-2", "d_x"], paths[::-1])
    assert sorted(column(again, "name")) == ["d_X-2", "d_x", "f_x", "x"]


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


def test_an_annotated_table_is_never_lost(scenes, out):
    levar.run_batch(scenes, out)
    (out / "a_objects.csv").write_text("my notes")
    report = levar.run_batch(scenes, out, resume=True)
    assert len(report.skipped) == 3
    assert (out / "a_objects.csv").read_text() == "my notes"
    report = levar.run_batch(scenes, out, overwrite=True)
    assert (out / "a_objects.edited.csv").read_text() == "my notes"
    assert "a_objects.edited.csv" in repr(report)


def test_resume_does_not_pass_off_another_input_or_recipe(scenes, out):
    levar.run_batch(scenes, out)
    write_mat(scenes / "a.mat", seed=7)
    Image.fromarray(spotted()[1]).save(scenes / "c_gt.png")
    report = levar.run_batch(scenes, out, resume=True)
    assert column(report, "status") == ["outdated", "done", "outdated"]
    report = levar.run_batch(scenes, out, resume=True, overwrite=True)
    assert (report.skipped, column(report, "auc")) == ([scenes / "b.mat"], ["1.0"] * 3)
    report = levar.run_batch(scenes, out, Recipe(order=2), resume=True)
    assert ["another recipe" in message for _, message in report.failures] == [True] * 3
    assert (column(report, "status"), column(report, "objects")) == (["done"] * 3, ["3"] * 3)


def test_a_result_follows_its_image_under_any_name(scenes, out):
    levar.run_batch(scenes, out)
    (scenes / "a.mat").rename(scenes / "d.mat")
    (scenes / "b.mat").rename(scenes / "a.mat")
    report = levar.run_batch(scenes, out, resume=True)
    assert (names(report), len(report.skipped)) == (["a", "c", "d"], 3)
    assert column(report, "file") == ["../in/d.mat", "../in/a.mat", "../in/c.mat"]
    assert column(report, "name") == ["d", "a", "c"]
    assert not list(out.glob("b_*"))


def test_small_images_run_side_by_side_and_are_told_of_in_turn(scenes, out, monkeypatch):
    monkeypatch.setattr("levar.blocks.threads.thread_count", lambda: 2)
    both = threading.Barrier(2, timeout=60)
    run = levar.Analysis.run

    def meet(scene, *more, **options):
        if scene.name != "a":
            both.wait()
        return run(scene, *more, **options)

    def tell(row, error):
        told.append((row["name"], error, threading.get_ident()))

    told = []
    monkeypatch.setattr(levar.Analysis, "run", meet)
    levar.run_batch(scenes, out, on_file=tell)
    assert told == [(name, None, threading.get_ident()) for name in "abc"]


def test_resume_follows_a_moved_folder(tmp_path, scenes, out):
    levar.run_batch(scenes, out)
    shutil.move(scenes, tmp_path / "moved")
    assert len(levar.run_batch(tmp_path / "moved", out, resume=True).skipped) == 3


@pytest.mark.parametrize(
    "stop", [KeyboardInterrupt(), levar.Cancelled(), OSError(errno.ENOSPC, "No space left")]
)
def test_a_stopped_batch_leaves_whole_results_and_resumes(scenes, out, monkeypatch, stop):
    save = Recipe.save

    def stop_after_a(recipe, path):  # by now its maps and tables are drafted
        if not path.name.startswith("a"):
            raise stop
        save(recipe, path)

    with monkeypatch.context() as patch, pytest.raises(type(stop)):
        patch.setattr(Recipe, "save", stop_after_a)
        levar.run_batch(scenes, out)
    assert not [*out.glob("[bc]_*"), *out.glob(".*")]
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


def test_clean_scans_pass_or_fail_each_input(tmp_path, out):
    for seed, name in enumerate(["clean/a", "clean/b", "clean/c", "in/good", "in/bad"]):
        cube = np.random.default_rng(seed).normal(100, 1, (40, 50, 4))
        if name == "in/bad":
            cube[10:16, 10:16, 2] += 15
        (tmp_path / name).parent.mkdir(exist_ok=True)
        savemat(tmp_path / f"{name}.mat", {"data": cube})
    report = levar.run_batch(tmp_path / "in", out, normal=tmp_path / "clean")
    assert (names(report), column(report, "verdict")) == (["bad", "good"], ["fail", "pass"])
    assert "among 3 clean scans" in report.report_path.read_text("utf-8")


def test_an_earlier_image_is_found_however_its_accent_is_stored(tmp_path):
    earlier = write_mat(tmp_path / "Zoe\N{COMBINING DIAERESIS}.mat")
    assert earlier_for(tmp_path / "later/Zoë.mat", tmp_path).samefile(earlier)


def test_a_result_is_of_one_earlier_image(tmp_path, out):
    textures = np.random.default_rng(0).normal(size=(2, 160, 160))
    ground, other = gaussian_filter(textures, (0, 2, 2)) * 100 + 100
    noise = np.random.default_rng(1).normal(0, 0.3, (2, 160, 160))
    earlier = ground + noise[0]
    later = ground + noise[1]
    later[50:54, 60:64] += 30
    for name, image in {"before/a": earlier, "after/a": later, "other": other}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        np.save(tmp_path / f"{name}.npy", image)
    run = partial(levar.run_batch, tmp_path / "after", out, resume=True)
    assert column(run(since=tmp_path / "before"), "objects") == ["1"]
    levar.export(levar.reopen(out / "a_mask.tif").analysis(), out, overwrite=True)
    assert run(since=tmp_path / "before").skipped
    assert run().failures
    assert run(since=tmp_path / "other.npy", overwrite=True).failures


def test_a_cameras_position_is_in_the_summary_unless_it_may_be_a_home(tmp_path):
    exif = Image.Exif()
    exif.get_ifd(0x8825).update({1: "N", 2: (54.0, 30.0, 0.0), 3: "W", 4: (10.0, 15.0, 0.0)})
    photo = levar.samples.skin(0, size=240, spots=3, bands=None).data.transpose(1, 2, 0)
    Image.fromarray(photo).save(path := tmp_path / "a.jpg", exif=exif)
    (row,) = read_table(levar.run_batch(path, tmp_path / "field").summary_path)
    assert (row["camera_longitude"], row["camera_latitude"]) == ("-10.25", "54.5")
    levar.run_batch(path, tmp_path / "skin", levar.PRESETS["Skin"])
    levar.export(levar.analyse(path), tmp_path / "skin" / "alone")
    for file in (
        *levar.share(tmp_path / "field", tmp_path / "shared"),
        *tmp_path.glob("skin/**/*.*"),
    ):
        assert b"-10.25" not in file.read_bytes(), file.name
