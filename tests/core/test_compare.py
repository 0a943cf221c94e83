import csv
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat
from sklearn import metrics

import levar


def scene(seed, marked=True):
    cube, truth = np.random.default_rng(seed).normal(100, 1, (6, 40, 50)), np.zeros((40, 50), bool)
    truth[10:12, 10:12] = truth[30, 40] = marked
    cube[0, truth] += 15
    return levar.Scene(cube, truth=truth, channel_axis=0, name=f"$x^{seed}")


def first_band(scene):
    assert scene.truth is None
    return scene.data[0]


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "scenes").mkdir()
    for seed, name in enumerate("abc"):
        each = scene(seed)
        truth = {"map": each.truth} if name != "c" else {}
        savemat(folder / f"{name}.mat", {"data": np.moveaxis(each.data, 0, -1), **truth})
    return folder


def test_the_figures_are_those_of_each_run_alone(folder):
    result = levar.compare(folder, ["rx", first_band, levar.Recipe(detector="rx", threshold=1e9)])
    assert list(result.summary) == ["rx", "first_band", "rx (3)"]
    assert result.unlabelled == [folder / "c.mat"]
    row, second = result.rows[3], scene(1)
    score, truth = levar.detect(second, detector="rx").score, second.truth
    assert (row["file"], row["detector"]) == (str(folder / "b.mat"), "rx")
    assert row["auc"] == pytest.approx(metrics.roc_auc_score(truth.ravel(), score.ravel()))
    scaled, taus = (score - score.min()) / np.ptp(score), np.linspace(0, 1, 5001)
    for column, pixels in (("auc_detection_tau", truth), ("auc_false_alarm_tau", ~truth)):
        rates = (scaled[pixels, None] > taus).mean(axis=0)
        assert row[column] == pytest.approx(np.trapezoid(rates, taus), abs=1e-3)
    assert [row["object_recall"] for row in result.summary.values()] == [1, 1, 0]
    assert (
        result.summary["first_band"]["pixel_precision"] == 5 / 10
    )  # of 2,000 pixels, 10 are flagged
    assert result.summary["rx"]["auc"] == np.mean([row["auc"] for row in result.rows[::3]])


def test_clean_images_points_and_regions_count_by_object(tmp_path):
    half = np.indices((40, 50))[0] < 20
    scenes = [scene(0, False), scene(1).replace(truth=[(10, 10), (30, 40)]), scene(2).within(half)]

    def holed(scene):
        return levar.Detection(np.where(half, scene.data[0], np.nan), 110)

    result = levar.compare(scenes, {"_mine $": holed, "paper": "Paper, airborne"}, out=tmp_path)
    row = result.summary["_mine $"]
    assert [row[name] for name in ("true_objects", "matches", "unscored_objects")] == [3, 2, 1]
    assert (row["left_out_objects"], row["auc"], len(result.curves["paper"])) == (1, 1, 1)
    assert "_mine $: 1 true object(s) lie on pixels without a score" in str(result)
    assert "paper: 1 true object(s) lie outside the region" in str(result)
    assert Image.open(tmp_path / "comparison.png").width > 1000


def test_a_function_may_work_in_place_and_give_a_mask():
    def mask(scene):
        scene.data[...] -= 108
        return scene.data[0] > 0

    given = scene(0)
    given.truth[20:24, 20:24], given.data[0, 20:24, 20:24] = True, 115  # over 0.5% in all
    before = given.data.copy()
    row = levar.compare(given, [mask]).summary["mask"]
    assert (row["pixel_precision"], row["pixel_recall"]) == (1, 1)
    assert (given.data == before).all()


def test_an_image_whose_truth_has_no_score_lowers_the_mean(tmp_path):
    def picky(given):
        return np.where(scene(0).truth & (given.name == scene(1).name), np.nan, given.data[0])

    result = levar.compare([scene(0), scene(1)], [picky], out=tmp_path)
    assert result.summary["picky"]["auc"] == result.summary["picky"]["object_recall"] == 0.5


def test_one_threshold_rule_holds_for_all():
    result = levar.compare(scene(0), ["rx", first_band], recipe=levar.Recipe(threshold="f1"))
    assert [row["pixel_precision"] for row in result.rows] == [1, 1]


def test_size_limits_hold_for_all_and_points_alone_give_a_figure(tmp_path):
    marked, detectors = (
        scene(0).replace(truth=[(10, 10), (30, 40)]),
        ["paper, airborne", first_band],
    )
    result = levar.compare(marked, detectors, recipe=levar.Recipe(min_area=99), out=tmp_path)
    assert [row["objects"] for row in result.rows] == [0, 0]
    assert Image.open(tmp_path / "comparison.png").height < 500


def test_a_comparison_names_what_is_wrong(folder):
    for detectors, message in (
        (["nope"], "no detector or preset 'nope'"),
        ([], "at least one"),
        ([3], "not 3"),
        ([lambda scene: scene.data], r"shape \(40, 50\), not \(6, 40, 50\)"),
        ([lambda scene: None], "returned nothing"),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            levar.compare(folder, detectors)
    with pytest.raises(ZeroDivisionError) as caught:
        levar.compare(folder, {"mine": lambda scene: 1 / 0})
    assert "mine, and the file is" in caught.value.__notes__[0]
    with pytest.raises(ValueError, match="None of the 1 image"):
        levar.compare(folder / "c.mat")
    with pytest.raises(TypeError, match="paths of files or folders, not a ndarray"):
        levar.compare([scene(0).data])
    with pytest.raises(ValueError, match="truth and region apply to files"):
        levar.compare(scene(0), region="region.png")


def test_the_command_writes_one_table_and_one_figure(folder):
    def run(*more):
        command = [sys.executable, "-m", "levar", "compare", "scenes", "-o", "out", *more]
        return subprocess.run(command, cwd=folder.parent, capture_output=True, text=True)

    (folder / "beside.py").write_text("def first(scene):\n    return scene.data[0]\n")
    (folder / "mine.py").write_text("from beside import first\n")
    done = run("-d", "rx", "-d", "scenes/mine.py:first")
    assert "mine.py:first    1.0000" in done.stdout, done.stderr
    out = folder.parent / "out"
    assert sorted(file.name for file in out.iterdir()) == ["comparison.csv", "comparison.png"]
    rows = list(csv.DictReader((out / "comparison.csv").read_text().splitlines()))
    assert [row["matches"] for row in rows] == ["2"] * 4 + ["4"] * 2
    assert rows[-1]["file"] == "(all)"
    assert "Add --overwrite" in run().stderr
