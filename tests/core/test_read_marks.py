"""Truth and regions from other programs: tables of points, GeoJSON, labelme and ImageJ's ROIs."""

import base64
import csv
import io
import json
import zipfile

import numpy as np
import pyproj
import pytest
import rasterio
import roifile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from rasterio.warp import transform_geom
from roifile import ROI_TYPE, ImagejRoi

import levar
from levar.io.read.reading import read_with
from levar.workflow.inputs import gather

SHAPE = (20, 24)
POINTS = [[3, 9], [6, 12]]
GRID = rasterio.Affine(10, 2, 5e5, 2, -10, 4e6)
UTM = levar.Georeference(GRID[:6], "EPSG:32633")
SWATH = levar.Georeference(None, "EPSG:4326", *UTM.lonlat(*np.indices(SHAPE)))
BOX = np.zeros(SHAPE, bool)
BOX[3:9, 10:20] = True
FRAME = BOX.copy()
FRAME[5:7, 12:15] = False
OUTER = [[10, 3], [20, 3], [20, 9], [10, 9], [10, 3]]
HOLE = [[12, 5], [12, 7], [15, 7], [15, 5], [12, 5]]


@pytest.fixture
def truth_of(tmp_path):
    def read(content, name="a.csv", shape=SHAPE, **options):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / name).write_bytes(text.encode())
        return levar.read_truth(tmp_path / name, shape, **options)

    return read


TABLES = {
    "napari": "index,axis-0,axis-1\n0,3.2,9.0\n1,5.6,12.4\n",
    "napari, on a cube": "index,axis-0,axis-1,axis-2\n0,1.0,3.2,9.0\n1,1.0,5.6,12.4\n",
    "ImageJ": " ,Area,Mean,X,Y\n1,0,80,9,3.2\n2,0,91,12.4,5.6\n",
    "Excel": "\N{BYTE ORDER MARK}Row;Col\r\n3,2;9\r\n5,6;12,4\r\n;\r\n",
}


@pytest.mark.parametrize("kind", TABLES)
def test_a_table_of_points_is_truth(tmp_path, kind):
    (tmp_path / "a_points.csv").write_bytes(TABLES[kind].encode())
    Image.new("L", SHAPE[::-1]).save(tmp_path / "a.png")
    assert read_with(tmp_path / "a.png", levar.Recipe()).truth.tolist() == POINTS


def test_tables_of_points_that_are_empty_or_unclear(truth_of):
    assert truth_of("index,axis-0,axis-1\n").shape == (0, 2)
    for text, cause in {
        "": "headings",
        "3,9\n6,12\n": "headings",
        "x,y\n3,99\n": "outside",
        "x,y\n,9\n6,12\n": "line 2",
        "x,y\n11.503,8.097\n11.507,8.093\n": "degrees",
        "lon,lat\n11.5,8.1\n": "place on the map",
    }.items():
        with pytest.raises(ValueError, match=cause):
            truth_of(text)


@pytest.mark.parametrize(
    "text",
    [
        "x (µm),y (µm)\n4.5,1.5\n6,3\n",
        "X_mm;Y_mm\n0,0045;0,0015\n0,006;0,003\n",
        '"id","frame","x [nm]","y [nm]"\n1,1,4500,1500\n2,1,6000,3000\n',
        "ID,POSITION_X,POSITION_Y\nSpot ID,X,Y\n,(micron),(micron)\n7,4.5,1.5\n8,6,3\n",
    ],
)
def test_points_in_a_length_need_the_pixel_size(truth_of, text):
    assert truth_of(text, pixel_size=0.0005).tolist() == POINTS
    with pytest.raises(ValueError, match="pixel size"):
        truth_of(text)


def test_imagej_does_not_say_that_it_measures_in_the_images_unit(truth_of):
    text = " ,X,Y\n1,4.5,1.5\n2,6,3\n"
    with pytest.raises(levar.AmbiguousFileError) as asked:
        truth_of(text, pixel_size=0.0005)
    assert list(asked.value.candidates.values()) == ["pixels", "um"]
    assert truth_of(text, pixel_size=0.0005, variable="um").tolist() == POINTS


@pytest.mark.parametrize(
    ("heading", "in_degrees", "place"),
    [
        ("X,Y", False, UTM),
        ("Easting (m),Northing (m)", False, UTM),
        ("X,Y", True, UTM),
        ("Longitude,Latitude", True, UTM),
        ("lon,lat", True, SWATH),
    ],
)
def test_points_on_the_map(truth_of, heading, in_degrees, place):
    x, y = rasterio.transform.xy(GRID, *np.transpose(POINTS))
    if in_degrees:
        x, y = rasterio.warp.transform(UTM.crs, "EPSG:4326", x, y)
    text = "\n".join([heading, *(f"{east},{north}" for east, north in zip(x, y, strict=True))])
    assert truth_of(text, georeference=place).tolist() == POINTS
    assert truth_of("X,Y\n9,3\n12,6\n", georeference=place).tolist() == POINTS


def test_on_a_coarse_grid_of_degrees_the_unit_is_asked_for(truth_of):
    place = levar.Georeference((1, 0, 0, 0, -1, 20), "EPSG:4326")
    text = "x,y\n9.5,16.5\n12.5,13.5\n"
    with pytest.raises(levar.AmbiguousFileError, match="map coordinates"):
        truth_of(text, georeference=place)
    assert truth_of(text, georeference=place, variable="map").tolist() == POINTS


@pytest.mark.parametrize(
    "text",
    [
        "index,axis-0,axis-1,axis-2\n0,0,3,9\n1,4,6,12\n",
        "x,y,z\n9,3,0.2\n12,6,3.9\n",
        "POSITION_X,POSITION_Y,POSITION_Z,FRAME\n(pixel),(pixel),(pixel),\n9,3,0,0\n12,6,0,4\n",
        " ,X,Y,Ch,Frame\n1,9,3,1,1\n2,12,6,1,5\n",
        "X,Y,Slice\n9,3,1\n12,6,5\n",
    ],
)
def test_a_point_keeps_its_plane(truth_of, text):
    assert truth_of(text, shape=(5, *SHAPE)).tolist() == [[0, 3, 9], [4, 6, 12]]
    assert truth_of(text).tolist() == POINTS


def test_analyse_places_points_by_its_own_scale_and_planes(tmp_path):
    (tmp_path / "a.csv").write_text("x (mm),y (mm),frame\n4.5,1.5,2\n")
    stack = levar.Scene(np.random.default_rng(0).random((3, 1, *SHAPE)), channel_axis=1)
    analysis = levar.analyse(stack, truth=tmp_path / "a.csv", detector="rx", pixel_size=0.5)
    assert analysis.truth.tolist() == [[2, 3, 9]]


def test_planes_in_time_and_depth(truth_of):
    text = "z,y,x,frame\n2,3,9,1\n"
    assert truth_of(text, shape=(2, 3, *SHAPE)).tolist() == [[1, 2, 3, 9]]
    with pytest.raises(ValueError, match="one column for each"):
        truth_of(text, shape=(5, *SHAPE))
    with pytest.raises(ValueError, match="number of the plane"):
        truth_of("z (um),y,x\n2,3,9\n", shape=(5, *SHAPE))


def collection(*geometries, **more):
    features = [{"type": "Feature", "properties": {}, "geometry": each} for each in geometries]
    return {"type": "FeatureCollection", "features": features, **more}


def on_the_map(rings, crs):
    placed = [[(np.reshape(GRID, (3, 3)) @ [*at, 1])[:2].tolist() for at in ring] for ring in rings]
    return transform_geom(UTM.crs, crs, {"type": "Polygon", "coordinates": placed})


@pytest.mark.parametrize("place", [UTM, SWATH], ids=["grid", "swath"])
def test_geojson_in_degrees_or_in_a_named_crs(truth_of, place):
    far = [[[x + 500, y] for x, y in OUTER]]
    in_degrees = collection(on_the_map([OUTER, HOLE], 4326), None)
    assert_array_equal(truth_of(in_degrees, "a.geojson", georeference=place), FRAME)
    named = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::3857"}}
    in_mercator = collection(on_the_map([OUTER], 3857), on_the_map(far, 3857), crs=named)
    assert_array_equal(truth_of(in_mercator, "a.json", georeference=place), BOX)
    with pytest.raises(ValueError, match="outside"):
        truth_of(collection(on_the_map(far, 4326)), "a.geojson", georeference=place)
    for content in (in_degrees, in_mercator):
        with pytest.raises(ValueError, match="no place on a map"):
            truth_of(content, "a.geojson")


def test_exported_outlines_come_back_as_the_mask(tmp_path):
    image = np.random.default_rng(0).normal(size=(40, 50))
    analysis = levar.analyse(levar.Scene(image, georeference=UTM), detector="rx", percentile=80)
    levar.export(analysis, tmp_path, name="a")
    truth = levar.read_truth(tmp_path / "a_objects.geojson", image.shape, georeference=UTM)
    assert truth.sum() > 300
    assert_array_equal(truth, analysis.found.mask)


def test_geojson_in_pixels_as_qupath_saves_it(truth_of):
    polygon = {"type": "MultiPolygon", "coordinates": [[OUTER, HOLE]], "plane": {"z": 1, "t": 0}}
    stack = truth_of(collection(polygon)["features"], "a.geojson", (3, *SHAPE))
    assert_array_equal(stack, [0 * FRAME, FRAME, 0 * FRAME])
    points = {"type": "MultiPoint", "coordinates": [[9.9, 3.1], [12.2, 6.8]]}
    assert truth_of(points, "a.geojson").tolist() == POINTS
    assert not truth_of(collection(), "a.geojson").any()


def test_labelme(truth_of):
    def drawn(kind, points, height=20, **more):
        shape = {"label": "spot", "shape_type": kind, "points": points, **more}
        return truth_of({"shapes": [shape], "imageHeight": height, "imageWidth": 24}, "a.json")

    assert_array_equal(drawn("polygon", OUTER[:4]), BOX)
    assert_array_equal(drawn("rectangle", [[20, 9], [10, 3]]), BOX)
    rows, columns = np.indices(SHAPE) + 0.5
    assert_array_equal(drawn("circle", [[12, 9], [15, 13]]), np.hypot(rows - 9, columns - 12) < 5)
    assert np.argwhere(drawn("polygon", [[9.1, 3.1], [9.3, 3.1], [9.3, 3.3]])).tolist() == [[3, 9]]
    Image.fromarray(FRAME[3:9, 10:20]).save(png := io.BytesIO(), "PNG")
    mask = base64.b64encode(png.getvalue()).decode()
    assert_array_equal(drawn("mask", [[10, 3], [19, 8]], mask=mask), FRAME)
    with pytest.raises(ValueError, match="image of 40 x 24"):
        drawn("polygon", OUTER, height=40)


def test_imagej_rois(tmp_path):
    def drawn(rois, shape=SHAPE):
        path = tmp_path / ("RoiSet.zip" if isinstance(rois, list) else "a.roi")
        roifile.roiwrite(path, rois, mode="w")
        return levar.read_truth(path, shape)

    box = {"top": 3, "left": 10, "bottom": 9, "right": 20}
    assert_array_equal(drawn(ImagejRoi(roitype=ROI_TYPE.RECT, **box)), BOX)
    rows, columns = np.indices(SHAPE) + 0.5
    oval = np.hypot((rows - 6) / 3, (columns - 15) / 5) < 1
    assert_array_equal(drawn(ImagejRoi(roitype=ROI_TYPE.OVAL, **box)), oval)
    path = np.float32([n for r in (OUTER, HOLE) for k, at in enumerate(r) for n in (k > 0, *at)])
    composite = ImagejRoi(
        roitype=ROI_TYPE.RECT, multi_coordinates=path, shape_roi_size=len(path), **box
    )
    assert_array_equal(drawn(composite), FRAME)
    rois = [ImagejRoi.frompoints(OUTER, position=1), ImagejRoi.frompoints(HOLE, z=2)]
    assert_array_equal(drawn(rois, (3, *SHAPE)), [0 * BOX, BOX, BOX & ~FRAME])
    points = ImagejRoi.frompoints(np.fliplr(POINTS))
    points.roitype = ROI_TYPE.POINT
    assert drawn(points).tolist() == POINTS


@pytest.mark.parametrize("name", ["a.shp", "a.kml", "a.json", "a.roi", "a.zip"])
def test_any_other_file_is_told_what_would_do(tmp_path, name):
    (tmp_path / name).write_text('{"images": [], "annotations": []}')
    if name == "a.zip":
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("a.shp", "")
    with pytest.raises(ValueError, match=r"GeoJSON.*labelme.*ImageJ"):
        levar.read_truth(tmp_path / name, SHAPE)


def test_outlines_are_found_beside_an_image_and_serve_as_its_region(tmp_path):
    Image.new("L", SHAPE[::-1]).save(tmp_path / "a.png")
    roifile.roiwrite(tmp_path / "a_gt.zip", [ImagejRoi.frompoints(HOLE)])
    (tmp_path / "a.json").write_text(json.dumps({"shapes": [{"points": OUTER}]}))
    (item,) = gather(tmp_path, region=tmp_path)
    scene, region = item.read(levar.Recipe())
    assert_array_equal([scene.truth, region], [BOX & ~FRAME, BOX])


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:3857", (0.5, 0, 1e6, 0, -0.5, 8.4e6)),
        ("EPSG:4326", (1e-4, 0, 179.999, 0, -1e-4, -60)),
        ("EPSG:2263", (3, 1, 1e6, 1, -3, 2e5)),
        ("EPSG:3031", (30, 0, -315, 0, -30, 315)),
    ],
    ids=["Web Mercator", "degrees", "feet", "at the pole"],
)
def test_a_pixels_area_is_that_of_its_geodesic_outline(crs, transform):
    place = levar.Georeference(transform, crs)
    corners = place.lonlat([9.5, 9.5, 10.5, 10.5], [9.5, 10.5, 10.5, 9.5])
    right, _ = pyproj.Geod(ellps="WGS84").polygon_area_perimeter(*corners)
    assert_allclose(place.pixel_areas([10], [10]), [abs(right)], rtol=1e-3)


def test_a_swath_has_areas_and_a_map_without_a_crs_has_none():
    assert_allclose(SWATH.pixel_areas([0, 9], [3, 23]), UTM.pixel_areas([0, 9], [3, 23]), rtol=1e-4)
    assert levar.Georeference(GRID[:6]).pixel_areas([0], [0]) is None
    assert (
        levar.Georeference(GRID[:6], 'LOCAL_CS["bench",UNIT["metre",1]]').pixel_areas([0], [0])
        is None
    )


@pytest.mark.parametrize("kind", ["labelme.json", "qgis.geojson", "RoiSet.zip", "palette.png"])
def test_the_named_parts_of_a_region_file_are_counted_apart(kind, tmp_path):
    image = np.random.default_rng(0).normal(100, 2, (60, 80))
    image[[15, 40, 30], [15, 20, 60]] += 80
    Image.fromarray(image.astype("u1")).save(tmp_path / "face.png")
    rings = {"cheek": [(5, 5), (35, 5), (35, 55), (5, 55)]}
    rings["chin"] = [(45, 10), (75, 10), (75, 50), (45, 50)]
    path = tmp_path / kind
    if kind == "labelme.json":
        shapes = [{"label": name, "points": ring} for name, ring in rings.items()]
        path.write_text(json.dumps({"shapes": shapes}))
    elif kind == "qgis.geojson":
        features = [
            {"properties": {"Name": name}, "geometry": {"type": "Polygon", "coordinates": [ring]}}
            for name, ring in rings.items()
        ]
        features = [{"type": "Feature", **each} for each in features]
        path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    elif kind == "RoiSet.zip":
        roifile.roiwrite(path, [ImagejRoi.frompoints(ring, name=n) for n, ring in rings.items()])
    else:
        labels = np.zeros(image.shape, "u1")
        labels[5:55, 5:35] = 1
        labels[10:50, 45:75] = 2
        picture = Image.fromarray(labels)
        picture.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
        picture.save(path)
    levar.run_batch(tmp_path / "face.png", tmp_path / "out", region=path)
    rows = csv.DictReader((tmp_path / "out/counts.csv").read_text("utf-8-sig").splitlines())
    counted = {row["region"]: (int(row["count"]), int(row["region_pixels"])) for row in rows}
    names = ["region 1", "region 2"] if kind == "palette.png" else list(rings)
    assert [counted[name] for name in names] == [(2, 1500), (1, 1200)]
