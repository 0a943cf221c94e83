import base64
import io
import json
import re
import shutil
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import rasterio
from PIL import Image
from sklearn.metrics import roc_auc_score
from spotted import SPOTS, read_table, snapshot, spotted, write_mat

import levar
from levar import Recipe
from levar.io.write import overview
from levar.recipe.settings import SETTINGS
from levar.workflow.script import as_python

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

FORMAT_1 = Path(__file__).parent / "format-1"
PLACE = levar.Georeference((24, 18, -5e5, 18, -24, 4e6), rasterio.CRS.from_epsg(32611).to_wkt())


@pytest.fixture
def scene():
    cube, truth = spotted()
    cube[0, :5] = np.nan
    return levar.Scene(cube, truth=truth, channel_axis=-1, georeference=PLACE, name="field")


def reviewed(scene, recipe):
    """An analysis in a region, with one object rejected and one pixel painted."""
    region = np.ones(scene.shape, bool)
    region[:, 45:] = False
    review = levar.Review()
    review.decide(levar.analyse(scene, recipe, mask=region).found, 1, "rejected")
    review.paint((np.array([20]), np.array([20])), True)
    return levar.analyse(scene, recipe, mask=region, review=review)


def test_the_files_hold_the_analysis(tmp_path, scene):
    analysis = levar.analyse(scene)
    paths = levar.export(analysis, tmp_path, overview=True)
    assert set(paths) == set(tmp_path.iterdir())
    with rasterio.open(tmp_path / "field_mask.tif") as dataset:
        mask, rows = dataset.read(1, masked=True), read_table(tmp_path / "field_objects.csv")
        assert {dataset.index(float(r["x"]), float(r["y"])) for r in rows} == set(SPOTS)
    assert {float(row["map_area"]) for row in rows} == {30 * 30}
    np.testing.assert_array_equal(mask.filled(0), scene.truth)
    np.testing.assert_array_equal(mask.mask, np.isnan(scene.data[0]))
    roc = np.array([[r["fpr"], r["tpr"]] for r in read_table(tmp_path / "field_roc.csv")], float)
    valid = ~mask.mask
    expected = roc_auc_score(scene.truth[valid], analysis.detection.score[valid])
    assert np.trapezoid(roc[:, 1], roc[:, 0]) == pytest.approx(expected)
    assert Recipe.load(tmp_path / "field_recipe.toml") == Recipe()
    with Image.open(tmp_path / "field_overview.png") as picture:
        assert (np.asarray(picture.convert("RGB")) == (255, 45, 85)).all(axis=-1).any()


@pytest.mark.parametrize("format", ["geotiff", "envi", "zarr"])
@pytest.mark.parametrize("recipe", [Recipe(order=2), Recipe(percentile=97), Recipe(threshold="f1")])
def test_reopened_work_is_the_same_work(tmp_path, scene, format, recipe):
    analysis = reviewed(scene, recipe)
    for path in levar.export(analysis, tmp_path, format=format)[::3]:
        saved = levar.reopen(path)
    np.testing.assert_array_equal(saved.score, analysis.detection.score, strict=True)
    np.testing.assert_array_equal(saved.segment().mask, analysis.found.mask)
    table = saved.segment().table
    assert table.dtype.names == analysis.found.table.dtype.names
    for name in table.dtype.names:  # one at a time, so that NaN equals NaN
        np.testing.assert_array_equal(table[name], analysis.found.table[name])
    np.testing.assert_array_equal(saved.region, analysis.region)
    np.testing.assert_array_equal(saved.truth, scene.truth)
    assert (saved.recipe, saved.georeference) == (recipe, PLACE)


def test_a_stack_reopens_as_a_stack(tmp_path, scene):
    analysis = levar.analyse(scene, Recipe(stack=True))
    saved = levar.reopen(levar.export(analysis, tmp_path, overview=True)[0])
    assert saved.score.shape == (4, 40, 50)
    np.testing.assert_array_equal(saved.segment().mask, analysis.found.mask)


@pytest.mark.parametrize("format", ["geotiff", "envi", "zarr"])
def test_a_lazy_result_is_exported_like_one_in_memory(tmp_path, scene, format, monkeypatch):
    expected = levar.analyse(scene)
    lazy = levar.analyse(scene.replace(data=da.from_array(scene.data, (4, 13, 17))))
    paths = levar.export(lazy, tmp_path, format=format, overview=format == "zarr")
    monkeypatch.setattr("levar.base.limits.LAZY_BYTES", 8000)
    saved = levar.reopen(paths[0])
    np.testing.assert_allclose(saved.score, expected.detection.score, rtol=1e-8)
    np.testing.assert_array_equal(saved.segment().mask, expected.found.mask)


def test_work_of_format_1_still_opens():
    recipe = Recipe.load(FORMAT_1 / "spots_recipe.toml")
    saved = levar.reopen(FORMAT_1 / "spots_mask.tif")
    assert recipe == saved.recipe
    assert (recipe.bands, recipe.order, recipe.threshold) == ((0, 1), (1, 2), 4.5)
    assert recipe.flatten is recipe.max_area is recipe.denoise is None
    found = saved.segment()
    with Image.open(FORMAT_1 / "spots_mask.tif") as picture:
        np.testing.assert_array_equal(found.mask, np.asarray(picture) == 1)
    decisions = [row["decision"] for row in read_table(FORMAT_1 / "spots_objects.csv")]
    assert list(found.table["decision"]) == decisions
    assert {"accepted", "rejected"} <= set(decisions)


def test_work_of_format_2_still_opens():
    folder = FORMAT_1.with_name("format-2")
    saved = levar.reopen(folder / "spots_mask.tif")
    assert saved.recipe == Recipe.load(folder / "spots_recipe.toml")
    assert (saved.version, saved.pixel_size, saved.region.sum()) == ("0.2.0", 0.5, 20 * 25)
    assert saved.truth.tolist() == [[4, 4], [15, 5]]
    table, rows = saved.segment().table, read_table(folder / "spots_objects.csv")
    assert [(r["decision"], float(r["area_mm2"])) for r in rows] == table[
        ["decision", "area_mm2"]
    ].tolist()
    assert saved.review.decisions == 2


def test_the_manual_lists_every_setting_with_its_default():
    manual = (Path(__file__).parents[2] / "docs" / "results.md").read_text("utf-8")
    for name, setting in SETTINGS.items():
        default = "" if setting.default is None else f" = {json.dumps(setting.default)}"
        assert re.search(rf"\| {setting.group} \|.*`{re.escape(name + default)}`", manual), name


def test_work_that_cannot_be_reopened_says_why(tmp_path, scene):
    score, *_, record = levar.export(levar.analyse(scene), tmp_path)
    record.write_text(json.dumps(json.loads(record.read_text()) | {"version": 4}))
    with pytest.raises(ValueError, match="version 4"):
        levar.reopen(score)
    record.write_text("[1")
    with pytest.raises(ValueError, match="damaged"):
        levar.reopen(score)
    record.unlink()
    with pytest.raises(FileNotFoundError, match=record.name):
        levar.reopen(score)


def test_overwriting_is_asked_for_and_leaves_nothing_stale(tmp_path, scene):
    levar.export(levar.analyse(scene), tmp_path, format="zarr")
    before, unlabelled = snapshot(tmp_path), levar.analyse(scene.replace(truth=None))
    with pytest.raises(FileExistsError):
        levar.export(unlabelled, tmp_path)
    assert snapshot(tmp_path) == before
    assert set(levar.export(unlabelled, tmp_path, overwrite=True)) == set(tmp_path.iterdir())


def test_a_cancelled_export_leaves_the_earlier_one(tmp_path, scene):
    levar.export(levar.analyse(scene), tmp_path)
    before = snapshot(tmp_path)

    def cancel_late(share):
        if share > 0.5:
            raise levar.Cancelled

    with pytest.raises(levar.Cancelled):
        levar.export(levar.analyse(scene), tmp_path, overwrite=True, progress=cancel_late)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("replacing", [False, True])
def test_a_kill_at_any_moment_of_an_export_leaves_a_result_that_reopens(
    tmp_path, scene, replacing, monkeypatch
):
    folder = tmp_path / "result"
    analysis = levar.analyse(scene)
    if replacing:
        levar.export(analysis.replace(threshold=1e9), folder)
    move = Path.replace
    moments = []

    def copy_first(source, target):
        moments.append(shutil.copytree(folder, tmp_path / str(len(moments))))
        return move(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copy_first)
        levar.export(analysis, folder, overwrite=True)
    monkeypatch.setattr("psutil.pid_exists", lambda process: False)
    assert len(moments) > 5
    for moment in moments:
        count = levar.reopen(moment / "field_mask.tif").segment().count
        assert count == len(read_table(moment / "field_objects.csv")) == (0 if replacing else 3)


def test_the_input_is_never_overwritten(tmp_path, scene):
    score = levar.export(levar.analyse(scene), tmp_path)[0]
    with pytest.raises(ValueError, match="is the input"):
        levar.export(levar.analyse(score), tmp_path, name="field", overwrite=True)


def test_any_name_stays_in_the_folder(tmp_path, scene):
    paths = levar.export(levar.analyse(scene), tmp_path, name=r"../$\a$: 斑", overview=True)
    assert set(paths) == set(tmp_path.iterdir())


def test_a_scene_with_empty_truth_has_no_curve_but_a_result(scene):
    analysis = levar.analyse(scene.replace(truth=np.zeros(scene.shape)))
    assert analysis.curve is None
    assert analysis.found.count == 3
    assert "no ROC" in analysis.notes[-1]


@pytest.mark.parametrize("source", ["file", "expression", None])
def test_the_script_gives_the_same_mask(tmp_path, source):
    path = write_mat(tmp_path / 'it\'s "here".mat', labelled=False)
    cube, truth = spotted()
    recipe = Recipe(channel_axis=-1, method="approx", seed=3, false_alarm_rate=0.02)
    analysis = reviewed(levar.Scene(cube, truth=truth, channel_axis=-1), recipe)
    script = as_python(
        recipe,
        source={"file": path, "expression": "cube", None: None}[source],
        region=analysis.region,
        review=analysis.review,
        truth=truth,
    )
    names = {"cube": cube} if source else {"image": cube}
    exec(script, names)
    assert f"detector={recipe.detector!r}" in script
    assert names["mask"][20, 20]
    np.testing.assert_array_equal(names["mask"], analysis.found.mask)


def test_analyse_takes_settings_as_keywords_and_guesses_no_band_axis():
    cube, _ = spotted()
    analysis = levar.analyse(cube, Recipe(min_area=1, order=2), channel_axis=-1, threshold=1e9)
    assert (analysis.recipe.order, analysis.found.count, analysis.scene.band_count) == (2, 0, 4)
    assert "0 object(s) above 1e+09" in repr(analysis)
    with pytest.raises(ValueError, match="channel_axis"):
        levar.analyse(cube)


def test_an_analysis_redoes_only_what_a_change_outdates(scene):
    first = levar.analyse(scene)
    strict = first.replace(threshold=1e9)
    assert strict.curve is first.curve
    assert (first.found.count, strict.found.count, strict.agreement.object_recall) == (3, 0, 0)
    unlabelled = first.replace(truth=None)
    assert unlabelled.curve is unlabelled.agreement is None
    assert unlabelled.detection is first.detection


def test_a_detection_has_the_threshold_that_segment_uses(tmp_path):
    scene = levar.samples.airfield()
    by_truth = levar.detect(scene, detector="rx", threshold="youden")
    level = levar.segment(by_truth.score, threshold="youden", truth=scene.truth).threshold
    assert by_truth.threshold == levar.segment(by_truth).threshold == level
    analysis = levar.analyse(scene, detector="rx", percentile=90)
    saved = levar.reopen(levar.export(analysis, tmp_path)[0]).analysis()
    level = pytest.approx(np.percentile(by_truth.score, 90))
    assert analysis.detection.threshold == saved.detection.threshold == level
    with pytest.raises(ValueError, match="Another detector needs a new score"):
        analysis.replace(detector="ar")
    with pytest.raises(TypeError, match="not a Detection"):
        levar.export(by_truth, tmp_path)


def test_a_notebook_shows_the_picture_with_a_true_scale_bar(scene):
    analysis = levar.analyse(scene.replace(name="<b>field"))
    page = analysis._repr_html_()
    assert "&lt;b&gt;field" in page
    png = base64.b64decode(re.search('base64,(.*?)"', page)[1])
    assert Image.open(io.BytesIO(png)).format == "PNG"

    for pixel_size, pixel, unit in ((None, 30, "m"), (0.2, 0.2, "mm")):
        plot = overview._overview(scene, analysis.found, {}, "", pixel_size).axes[0]
        length, its_unit = plot.texts[0].get_text().split()
        share = plot.lines[0].get_xdata()[1]
        assert its_unit == unit
        assert float(length) == pytest.approx(share * scene.shape[1] * pixel, rel=0.02)
