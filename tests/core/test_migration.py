"""Studies and kept work as each release left them, on a computer that is gone."""

import json
import shutil
from pathlib import Path

import pytest
from spotted import read_table

import levar
from levar.workflow.kept import Kept
from levar.workflow.studies.opening import open_study
from levar.workflow.studies.plan import Why

RECIPE = levar.Recipe(detector="ar", pixel_size=0.5, threshold=12)


@pytest.fixture
def old(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parent / "study-format-2", tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("LEVAR_HOME", str(tmp_path / "home"))
    return tmp_path


def resumed(old, **options):
    report = levar.run_batch(old / "photos", old / "results", RECIPE, resume=True, **options)
    return report, {row["name"]: row for row in read_table(report.summary_path)}


@pytest.mark.parametrize("separator", ",;")
def test_an_earlier_batch_loses_nothing_but_its_hidden_pictures(old, separator):
    path = old / "results/summary.csv"
    before = read_table(path)
    path.write_text(saved := path.read_text().replace("1.10,", "1.1,").replace(",", separator))
    report, rows = resumed(old)
    assert len(report.skipped) == 3
    for row in before:
        same = row.keys() - {"file", "notes"}
        assert {key: rows[row["name"]][key] for key in same} == {key: row[key] for key in same}
    assert rows["c"]["your_notes"] == "make-up"
    assert (old / "results/summary.edited.csv").read_text() == saved
    assert [row["count"] for row in read_table(old / "results/counts.csv")] == ["1", "3", "3"]
    for record in old.glob("results/*.json"):
        assert "/9j/" not in record.read_text()
        assert "/old/" not in record.read_text()
    assert len(list(old.glob("results/*_picture.jpg"))) == 3


def test_a_copy_takes_its_own_photographs_while_the_originals_exist(old):
    for record in old.glob("results/*.json"):
        record.write_text(record.read_text().replace("/old/", f"{old.as_posix()}/"))
    for name in ("photos", "results"):
        shutil.copytree(old / name, old / "copy" / name)
    found = open_study(old / "copy/photos", levar.Recipe())
    assert (found.results, found.study.inputs) == (old / "copy/results", [old / "copy/photos"])
    assert [row["objects"] for row in found.tables.summary] == [1, 3, 3]


def test_a_study_is_brought_to_one_version_and_names_it_truly(old):
    def versions():
        return [levar.reopen(path).version for path in sorted(old.glob("results/*_mask.tif"))]

    resumed(old)
    results = old / "results"
    corrected = levar.reopen(results / "c_mask.tif").analysis().replace(min_area=2)
    levar.export(corrected, results, overwrite=True)
    assert versions() == ["0.2.0"] * 3
    levar.export(levar.analyse(old / "photos/c.png", RECIPE, order=2), results, overwrite=True)
    assert versions() == ["0.2.0", "0.2.0", levar.__version__]
    assert "Different versions" in str(resumed(old)[0])
    assert "reopens the review of 1.1," in open_study(results, RECIPE).forecast()
    _, rows = resumed(old, overwrite=True)
    assert versions() == [levar.__version__] * 3
    assert [rows["1.1"][name] for name in ("objects", "decisions")] == ["1", "1"]


def test_its_work_outlives_another_recipe(old):
    levar.run_batch(old / "photos", old / "results", RECIPE.replace(threshold=13), overwrite=True)
    row = read_table(old / "results/summary.csv")[0]
    columns = ("objects", "reviewed", "valid_pixels", "pixel_size_mm", "true_objects", "group")
    assert [row[name] for name in columns] == ["1", "True", "400", "0.25", "1", "placebo"]


def test_no_picture_comes_back_to_a_folder_whose_report_was_deleted(old):
    (old / "results/report.html").unlink()
    resumed(old)
    assert not list(old.glob("results/*.jpg"))


def test_earlier_kept_work_comes_back_and_joins_its_study(old, monkeypatch):
    (folder,) = old.glob("home/kept-1/*")
    marks = json.loads((folder / "marks.json").read_text())
    with monkeypatch.context() as patch:  # as on that computer
        patch.setattr("os.path.normcase", lambda path: f"/old/photos/{Path(path).name}")
        kept = Kept.of(old / "photos/c.png", (20, 30))
        assert kept.work.describe() == "1 decision(s), 2 mark(s), a region"
        assert (kept.recipe, kept.work.marks.tolist()) == (RECIPE, marks)
        _, rows = resumed(old, kept=True)
    assert [rows["c"][name] for name in ("decisions", "valid_pixels")] == ["1", "400"]
    assert not Kept.all()


def test_kept_marks_that_were_counted_leave_a_finished_result_alone(old):
    saved = levar.reopen(old / "results/1.1_mask.tif")
    marks = saved.truth if saved.truth.dtype == bool else saved.truth + 0.2
    Kept.of(old / "photos/1.1.png", (20, 30)).keep(marks=marks)
    found = open_study(old / "photos", levar.Recipe())
    record = found.tables.records["1.1"]
    assert (record.made_by, record.reviewed, "marks" in record.work) == ("0.2.0", True, True)


def test_results_that_were_exported_one_by_one_open_as_a_study(old):
    for name in ("summary.csv", "objects.csv", "report.html"):
        (old / "results" / name).unlink()
    found = open_study(old / "results", levar.Recipe(), old / "photos")
    assert [row["objects"] for row in found.tables.summary] == [1, 3, 3]
    assert {task.why for task in found.tasks} == {Why.VERSION}
    assert not any("/9j/" in path.read_text() for path in old.glob("results/*.json"))


def test_a_study_of_format_3_still_opens(tmp_path):
    shutil.copytree(Path(__file__).parent / "study-format-3", tmp_path, dirs_exist_ok=True)
    before = read_table(tmp_path / "results/counts.csv")
    found = open_study(tmp_path / "photos", levar.Recipe())
    assert ([task.why for task in found.tasks], found.marks()) == ([Why.VERSION], {"a": 2})
    assert read_table(tmp_path / "results/counts.csv") == before
    assert [(row["region"], row["count"], row["reviewed"]) for row in before] == [
        ("left", "2", "True"),
        ("elsewhere", "0", "True"),
    ]
    assert levar.reopen(tmp_path / "results/a_mask.tif").segment().count == 2
