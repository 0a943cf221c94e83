"""Exported objects lie on their pixels, as GDAL sees them."""

import json

import numpy as np
import pytest
import rasterio
from pyproj import Geod
from rasterio.features import rasterize
from rasterio.warp import transform, transform_geom
from spotted import read_table

import levar
from levar.io.write import places

GRIDS = {
    "north up": ((30, 0, 5e5, 0, -30, 4e6), "EPSG:32611"),
    "rotated": ((24, 18, 5e5, 18, -24, 4e6), "EPSG:25832"),
    "south up, in centimetres": ((0.02, 0, 4e6, 0, 0.02, 3e6), "EPSG:3035"),
    "feet": ((10, 0, 6e6, 0, -10, 2e6), "EPSG:2227"),
    "degrees and heights": ((1e-3, 0, 13, 0, -1e-3, 52), "EPSG:4326+5773"),
}


def exported(folder, place, rejected=()):
    """A ring with an island, two pixels that meet at a corner, and one in the image's corner."""
    score = np.zeros((20, 30))
    score[3:10, 4:12], score[4:9, 5:11], score[6, 7] = 9, 0, 8
    score[[14, 15, 19], [20, 21, 29]] = 7, 7, 6
    scene = levar.Scene(score, georeference=place, name="a")
    analysis = levar.Analysis.of_score(score, scene).replace(threshold=1)
    review = levar.Review()
    review.decide(analysis.found, list(rejected), "rejected")
    levar.export(analysis.replace(review=review), folder)
    features = json.loads((folder / "a_objects.geojson").read_text())["features"]
    return analysis.found, features, read_table(folder / "a_objects.csv")


@pytest.mark.parametrize(("grid", "crs"), GRIDS.values(), ids=GRIDS)
def test_each_polygon_lies_on_its_pixels(tmp_path, monkeypatch, grid, crs):
    monkeypatch.setattr(places, "_ROWS_AT_ONCE", 5)
    system = rasterio.CRS.from_user_input(crs)
    found, features, rows = exported(tmp_path, levar.Georeference(grid, system.to_wkt()))
    back = [
        (transform_geom(4326, system, f["geometry"]), f["properties"]["label"]) for f in features
    ]
    finer = rasterio.Affine(*grid) * rasterio.Affine.scale(1 / 5)
    burnt = rasterize(back, (100, 150), transform=finer)
    np.testing.assert_array_equal(burnt, found.labels.repeat(5, 0).repeat(5, 1))

    assert [{k: str(v) for k, v in f["properties"].items()} for f in features] == rows
    x, y = rasterio.transform.xy(rasterio.Affine(*grid), [19], [29])
    degrees = float(rows[-1]["longitude"]), float(rows[-1]["latitude"])
    assert degrees == pytest.approx(np.ravel(transform(system, 4326, x, y)), abs=2e-8)
    assert ("map_area" in rows[0]) == ("4326" not in crs)
    outline = np.transpose(features[-1]["geometry"]["coordinates"][0][0])
    area = Geod(ellps="WGS84").polygon_area_perimeter(*outline)[0]
    assert float(rows[-1]["map_area_m2"]) == pytest.approx(area, rel=1e-3, abs=1e-5)

    turns = []
    for ring in features[0]["geometry"]["coordinates"][0]:
        x, y = (np.array(ring) - ring[0]).T
        turns.append(np.sign(x[:-1] @ y[1:] - x[1:] @ y[:-1]))
    assert turns == [1, -1]


@pytest.mark.parametrize(("rejected", "left"), [([1, 3], [2, 4]), ([1, 2, 3, 4], [])])
def test_rejected_objects_stay_off_the_map(tmp_path, rejected, left):
    _, features, rows = exported(tmp_path, levar.Georeference(*GRIDS["rotated"]), rejected)
    assert [f["properties"]["label"] for f in features if f["geometry"]] == left
    assert (len(features), len(rows)) == (len(left), 4)


def test_a_truth_file_that_runs_the_other_way_is_turned(tmp_path):
    image, south_up = np.random.default_rng(0).random((20, 30)), (30, 0, 5e5, 0, 30, 4e6 - 600)
    stored = np.zeros((1, 20, 30), np.uint8)
    stored[0, 2, 5] = 1
    grid = {"transform": rasterio.Affine(*south_up), "crs": "EPSG:32611", "dtype": "uint8"}
    with rasterio.open(tmp_path / "t.tif", "w", "GTiff", 30, 20, 1, **grid) as file:
        file.write(stored)
    scene = levar.Scene(image, georeference=levar.Georeference(*GRIDS["north up"]))
    analysis = levar.analyse(scene, detector="ar", truth=tmp_path / "t.tif")
    assert np.argwhere(analysis.truth).tolist() == [[17, 5]]


def test_a_swath_is_placed_by_its_own_degrees_and_reopens_so(tmp_path):
    rows, cols = np.mgrid[:20, :30]
    longitudes = (179.8 + 0.01 * cols + 0.002 * rows + 180) % 360 - 180
    place = levar.Georeference(None, None, longitudes, 10 - 0.01 * rows)
    _, features, table = exported(tmp_path, place)
    assert float(table[-1]["longitude"]) == pytest.approx(longitudes[19, 29])
    corners = np.array(features[-1]["geometry"]["coordinates"][0][0][:4])
    assert corners.mean(axis=0) == pytest.approx([longitudes[19, 29], 9.81])
    assert np.ptp(np.array(features[0]["geometry"]["coordinates"][0][0])[:, 0]) < 0.2
    again = levar.reopen(tmp_path / "a_mask.tif").georeference
    np.testing.assert_array_equal(again.longitudes, longitudes)


def test_a_score_from_elsewhere_names_no_detector(tmp_path):
    analysis = levar.Analysis.of_score(np.random.default_rng(0).random((20, 30)))
    paths = levar.export(analysis, tmp_path, overview=True)
    assert not list(tmp_path.glob("*.toml"))
    assert "detector" not in json.loads(paths[-1].read_text())["recipe"]
    saved = levar.reopen(paths[0])
    assert (saved.foreign, saved.version) == (True, levar.__version__)
    assert "another program" in repr(saved)
    np.testing.assert_array_equal(saved.segment().mask, analysis.found.mask)
