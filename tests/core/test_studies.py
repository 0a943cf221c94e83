"""Subjects, visits and regions; the user's sheet; the tidy table; moving and sharing a study."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
from PIL import Image
from scipy.ndimage import distance_transform_edt, shift
from spotted import read_table, write_mat

import levar
from levar.workflow.studies.opening import ImagesNotFoundError, open_study, survey
from levar.workflow.studies.plan import Why
from levar.workflow.studies.visits import Visit, series, settled, visits_in_paths

AR = levar.Recipe(detector="ar", pixel_size=2)


def understood(*files):
    images = {file: Path("/study", file) for file in files}
    return settled(visits_in_paths(images, [Path("/study")]))


@pytest.mark.parametrize(
    ("file", "subject", "visit"),
    [
        ("S01_week4.jpg", "S01", "week4"),
        ("M01-V2.jpg", "M01", "V2"),
        ("patient 7 Day 28.png", "patient 7", "Day 28"),
        ("S01/baseline.jpg", "S01", "baseline"),
        ("S01/S01_week4.jpg", "S01", "week4"),
        ("S01/week4/IMG_1234.jpg", "S01", "week4"),
        ("week4/M01.jpg", "M01", "week4"),
        ("week4/S01_week4.jpg", "S01", "week4"),
        ("anna/2024-03-01.heic", "anna", "2024-03-01"),
        ("S01/2.jpg", "S01", "2"),
        ("IMG_1234.jpg", "", ""),
        ("M01.jpg", "", ""),
        ("preview3.jpg", "", ""),
    ],
)
def test_a_path_tells_the_subject_and_the_visit(file, subject, visit):
    assert understood(file)[file] == Visit(subject, visit)


def test_visits_are_in_the_order_of_time_and_views_stay_apart():
    visits = ["baseline", "day3", "week2", "week10", "month3"]
    files = [[f"a_{visit}_{side}.jpg" for visit in visits] for side in ("left", "right")]
    assert series(understood(*sorted(files[0] + files[1]))) == files


@pytest.fixture
def photos(tmp_path):
    for seed, name in enumerate(["1.1/week0", "1.1/week4", "1.10/week0"]):
        write_mat(tmp_path / "study/photos" / f"{name}.mat", seed)
    return tmp_path / "study/photos"


def run(photos, **options):
    return levar.run_batch(photos, photos.with_name("results"), AR, **options)


@pytest.mark.parametrize(
    "sheet",
    [
        "subject,dose,notes\n1.1,-1.5,=x\n1.10,2,\n",
        "\ufeffMy study;;\r\n\r\nSubject ID; dose ;notes\r\n1.10;2;\r\n1.1;-1,5;=x\r\n;;\r\n",
        "file,dose,notes\n1.1/week0.mat,-1.5,=x\nC:\\old\\1.1\\WEEK4.mat,-1.5,=x\n1.10_week0,2,\n",
    ],
)
def test_the_users_sheet_is_joined_and_never_written(photos, sheet):
    (photos / "sheet.csv").write_bytes(sheet.encode())
    report = run(photos)
    for name in ("summary.csv", "counts.csv"):
        rows = sorted(read_table(report.summary_path.with_name(name)), key=lambda r: r["subject"])
        assert [(row["subject"], row["dose"], row["your_notes"]) for row in rows] == [
            ("1.1", "-1.5", "'=x"),
            ("1.1", "-1.5", "'=x"),
            ("1.10", "2", ""),
        ]
    assert (photos / "sheet.csv").read_bytes() == sheet.encode()
    assert report.notes == ["2 subject(s), with the visits week0, week4."]


def test_a_sheet_names_subjects_and_orders_visits(tmp_path):
    files = [write_mat(tmp_path / f"IMG_{seed}.mat", seed) for seed in range(3)]
    sheet = tmp_path / "mine.csv"
    sheet.write_text(
        "photo,patient,visit\nIMG_2,Zoë,winter\nIMG_0,Zoë,spring\nIMG_9,Al,x\n", "utf-8"
    )
    levar.run_batch(files, tmp_path / "out", AR, sheet=sheet)
    report = levar.run_batch(files, tmp_path / "out", AR, resume=True)
    assert [(row["name"], row["visit"]) for row in read_table(report.summary_path)] == [
        ("IMG_2", "winter"),
        ("IMG_0", "spring"),
        ("IMG_1", ""),
    ]
    assert "no image matches IMG_9. mine.csv has no row for IMG_1" in repr(report)


@pytest.mark.parametrize(
    ("sheet", "cause"),
    [
        (b"subject,dose\n1.1,1\n1.1,2\n", "lines 2 and 3"),
        (b"file,dose\nweek0.mat,1\n", "line 2: 'week0.mat' may be"),
        (b"subject,dose\n1.1,1,5\n", "line 2 has more cells"),
        (b"who,dose\n1.1,1\n", 'needs a column "file" or "subject"'),
        (b"subject,dose\nZo\xeb,1\n", "UTF-8"),
    ],
)
def test_an_unclear_sheet_is_refused_before_the_work(photos, sheet, cause):
    (photos / "sheet.csv").write_bytes(sheet)
    with pytest.raises(ValueError, match=cause):
        run(photos)
    assert not list(photos.parent.glob("results/*"))


def test_results_may_lie_among_the_subjects_folders(photos):
    levar.run_batch(photos, photos, AR)
    assert len(levar.run_batch(photos, photos, AR, resume=True).skipped) == 3


def test_an_edited_table_is_kept_and_never_read(photos):
    summary = run(photos).summary_path
    summary.write_text(edited := summary.read_text().replace(",done,3,", ",done,99,"))
    analysis = levar.reopen(summary.with_name("1.1_week0_mask.tif")).analysis()
    with pytest.warns(UserWarning, match="summary.edited.csv"):
        levar.export(analysis, summary.parent, overwrite=True)
    assert [row["objects"] for row in read_table(summary)] == ["3"] * 3
    run(photos, overwrite=True)
    assert [path.read_text() for path in summary.parent.glob("*edited*")] == [edited]


def test_a_moved_study_goes_on_and_no_file_knows_where_it_is(photos, tmp_path):
    (photos / "1.10/week4.mat").write_text("damaged")
    run(photos)
    moved = shutil.move(photos.parent, tmp_path / "moved")
    write_mat(moved / "photos/1.10/week8.mat", 9)
    report = run(moved / "photos", resume=True)
    assert (len(report.skipped), len(report.rows)) == (3, 5)
    assert levar.reopen(moved / "results/1.1_week0_mask.tif").source.exists()
    for path in moved.glob("results/*"):
        assert tmp_path.name.encode() not in path.read_bytes(), path.name


@pytest.mark.parametrize("format", ["geotiff", "envi", "zarr"])
def test_a_subject_who_is_given_a_code_leaves_no_name_behind(photos, tmp_path, format):
    (photos / "1.1").rename(photos / "Jane")
    results = run(photos, format=format).summary_path.parent
    analysis = levar.reopen(results / "Jane_week0_work.json").analysis()
    levar.export(analysis, results, format=format, overwrite=True, reviewed=True)
    levar.export(analysis, results, name="S01_week4", format=format)  # somebody's, so it stays
    (photos / "Jane").rename(photos / "S01")
    assert not open_study(results, AR).to_run
    reviewed = [
        row["name"] for row in read_table(results / "summary.csv") if "True" in row.values()
    ]
    assert reviewed == ["S01_week0"]
    assert levar.reopen(results / "S01_week0_work.json").segment().count == 3
    assert (results / "S01_week4-2_work.json").exists()
    assert not list(results.glob("*Jane*"))
    assert not any(
        "Jane" in path.read_text("utf-8") for path in levar.share(results, tmp_path / "s")
    )


def test_a_white_reference_moves_with_its_study(tmp_path):
    (tmp_path / "here/photos").mkdir(parents=True)
    np.save(tmp_path / "here/photos/a.npy", np.random.default_rng(0).random((30, 40, 4)))
    np.save(white := tmp_path / "here/tile.npy", np.full((30, 40, 4), 2.0))
    levar.run_batch(tmp_path / "here/photos", tmp_path / "here/results", AR.replace(white=white))
    there = (tmp_path / "here").rename(tmp_path / "there")
    assert not open_study(there / "photos", AR).to_run
    assert levar.reopen(there / "results/a_mask.tif").recipe.white == str(there / "tile.npy")
    assert not any(tmp_path.name in path.read_text() for path in there.glob("results/*.json"))


def test_the_methods_are_true_of_every_image(photos):
    report = run(photos)
    analysis = levar.analyse(photos / "1.1/week4.mat", AR, threshold=9, pixel_size=3)
    levar.export(analysis, report.summary_path.parent, overwrite=True, reviewed=True)
    (methods,) = re.findall(r"Methods</h2>\n<p>(.*)</p>", report.report_path.read_text("utf-8"))
    assert re.search(r"In 1.1_week4, [^.]* above 9, .* In the other 2 [^.]* default thr", methods)
    assert "from 2 to 3 mm wide" in methods
    assert "In 1 of 3 images, a person checked the whole list" in methods


def test_the_methods_say_how_the_threshold_was_chosen(photos, tmp_path):
    levar.study(sorted(photos.glob("*/*.mat")), AR).recipe.save(tmp_path / "study.toml")
    recipe = levar.Recipe.load(tmp_path / "study.toml")
    page = levar.run_batch(photos, tmp_path / "out", recipe).report_path.read_text("utf-8")
    assert "chosen on 3 image(s) with 9 marked object(s)" in page
    assert "Leaving one image out at a time, precision was 100% and recall 100%" in page
    assert recipe.replace(threshold=1).chosen is recipe.replace(order=2).chosen is None


def test_a_study_opens_by_either_folder_and_says_what_is_to_run(photos, tmp_path):
    results = run(photos).summary_path.parent
    analysis = levar.reopen(results / "1.1_week0_mask.tif").analysis()
    levar.export(analysis, results, overwrite=True, reviewed=True)
    copy = shutil.copytree(photos.parent, tmp_path / "copy")
    renamed = (copy / "photos").rename(copy / "renamed")
    write_mat(renamed / "1.10/week4.mat", 7)
    write_mat(renamed / "1.1/week4.mat", 8)
    with pytest.raises(ImagesNotFoundError):
        open_study(copy / "results", AR)
    for folder in (renamed, copy / "results", copy):
        found = open_study(folder, levar.Recipe())
        assert found.results == copy / "results"
        assert {task.name: task.why for task in found.to_run} == {
            "1.1_week4": Why.IMAGE,
            "1.10_week4": Why.NEW,
        }
    statuses = [row["status"] for row in read_table(copy / "results/summary.csv")]
    assert statuses == ["done", "outdated", "done", "not run"]
    assert "reopens" not in found.forecast()
    assert "reopens the review of 1.1_week0" in survey([], results, AR.replace(order=2)).forecast()
    assert open_study(shutil.copytree(photos, photos.with_name("other")), AR).results is None


def test_a_folder_for_sharing_has_no_picture_path_or_position(tmp_path):
    photos = tmp_path / "private-name"
    photos.mkdir()
    image = np.random.default_rng(0).normal(100, 1, (1, 40, 50))
    image[0, 10, 12] += 20
    place = {"crs": "EPSG:4326", "transform": rasterio.Affine(1e-5, 0, 12.345, 0, -1e-5, 54.321)}
    with rasterio.open(photos / "a.tif", "w", "GTiff", 50, 40, 1, dtype="float64", **place) as file:
        file.write(image)
    (photos / "bad.tif").write_text("no image")
    (photos / "sheet.csv").write_text(f"file,path,group\na.tif,{photos / 'a.tif'},placebo\n")
    levar.run_batch(photos, photos / "results", AR)
    assert "12.345" in (photos / "results/objects.csv").read_text()
    files = levar.share(photos / "results", tmp_path / "shared")
    assert {path.suffix for path in files} == {".csv", ".html", ".toml"}
    for path in files:
        assert not re.search(r"private-name|\.tif|12\.345|54\.32|<img", path.read_text("utf-8"))
    row = read_table(tmp_path / "shared/counts.csv")[0]
    assert (row["count"], row["group"]) == ("1", "placebo")
    with pytest.raises(FileExistsError, match="not empty"):
        levar.share(photos / "results", photos)


def test_the_labels_of_a_region_file_are_counted_apart(tmp_path):
    labels = np.tile(np.repeat([1, 3, 0], [30, 15, 5]), (40, 1))
    Image.fromarray(labels.astype("u1")).save(tmp_path / "parts.png")
    levar.run_batch(
        write_mat(tmp_path / "a.mat"), tmp_path / "out", AR, region=tmp_path / "parts.png"
    )
    table = pd.read_csv(tmp_path / "out/counts.csv")[["region", "count", "region_pixels"]]
    assert table.to_numpy().tolist() == [
        ["region 1", 2, 1200],
        ["region 3", 1, 600],
        ["elsewhere", 0, 0],
    ]


def test_visits_that_do_not_match_are_named_and_not_compared(tmp_path):
    face = levar.samples.skin(0, bands=None).data.transpose(1, 2, 0)
    noise = np.random.default_rng(0).normal((200, 150, 130), 3, face.shape).astype("u1")
    Image.fromarray(face).save(tmp_path / "S01_week0.png")
    Image.fromarray(noise).save(tmp_path / "S01_week4.png")
    for _ in range(2):  # the second time, the records know it
        report = levar.run_batch(tmp_path, tmp_path / "out", levar.PRESETS["Skin"], resume=True)
        assert "S01_week4: The two images could not be aligned" in report.notes[-1]
        assert pd.read_csv(tmp_path / "out/counts.csv")[["new", "gone"]].isna().all(axis=None)


def test_regions_are_carried_and_spots_are_followed(tmp_path):
    """The second visit is moved by 12 and 9 pixels, and has lost one spot and gained two."""
    face = levar.samples.skin(0, bands=None).data.transpose(1, 2, 0)
    recipe = levar.PRESETS["Skin"].replace(pixel_size=0.4)
    found = levar.analyse(face, recipe, channel_axis=-1).found
    clear = distance_transform_edt(~np.isnan(found.score) & ~found.mask)
    rows, columns = np.indices(clear.shape)
    middle = clear.shape[1] // 2
    halves = {"left": columns < middle, "right": columns >= middle}
    places = []
    for side in ("left", "right", "right"):
        places.append(np.unravel_index((clear * halves[side]).argmax(), clear.shape))
        clear[np.hypot(rows - places[-1][0], columns - places[-1][1]) < 40] = 0

    def photograph(name, spots, moved):
        image = face.astype(float)
        for row, column in spots:
            image[np.hypot(rows - row, columns - column) < 4] *= (0.6, 0.5, 0.45)
        Image.fromarray(shift(image, moved, order=0, mode="nearest").astype("u1")).save(name)

    photograph(tmp_path / "S01_week0.png", places[:1], 0)
    photograph(tmp_path / "S01_week4.png", places[1:], (12, 9, 0))
    out = tmp_path / "out"
    levar.run_batch(tmp_path, out, recipe)
    analysis = levar.reopen(out / "S01_week0_mask.tif").analysis()
    levar.export(analysis, out, overwrite=True, regions=halves)

    carried = levar.reopen(out / "S01_week4_mask.tif").regions["right"]
    assert carried[len(carried) // 2].argmax() == pytest.approx(middle + 9, abs=1)
    table = pd.read_csv(out / "counts.csv")
    assert not table.duplicated(["subject", "visit", "region", "kind"]).any()
    summary = pd.read_csv(out / "summary.csv")
    assert table.groupby("visit")["count"].sum().tolist() == summary["objects"].tolist()
    assert table.groupby("visit")["area_mm2"].sum().tolist() == pytest.approx(summary.flagged_mm2)
    first = table[table.visit == "week0"]
    assert first["new"].isna().all()
    skin = ~np.isnan(analysis.found.score)
    left = first[first.region == "left"]
    assert set(left.region_pixels) == {(skin & halves["left"]).sum()}
    density = left["count"] / left.region_pixels / 0.0016
    assert left.count_per_cm2.tolist() == [float(f"{each:.6g}") for each in density]
    change = table[table.visit == "week4"].groupby("region")[["new", "gone"]].sum()
    assert change.loc[["left", "right"]].to_numpy().tolist() == [[0, 1], [2, 0]]
