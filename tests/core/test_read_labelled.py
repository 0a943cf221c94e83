"""NetCDF, Zarr and xarray: axes, missing data and the place on the map."""

import h5py
import netCDF4
import numpy as np
import pyproj
import pytest
import rasterio
import rasterio.shutil
import rioxarray
import xarray as xr
import zarr
from numpy.testing import assert_allclose, assert_array_equal

import levar

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*(onsolidated|specification|ndarray size).*"),
    pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning"),
]

CUBE = np.random.default_rng(0).normal(100, 1, (6, 24, 30)).astype("f4")
CUBE[:, 10, 20] += 30
GRID = rasterio.Affine(2, 0, 500_000, 0, -2, 4_000_000)
SPOT = GRID * (20.5, 10.5)


def scene_array():
    coords = {"wavelength": ("wavelength", np.arange(6) / 10 + 0.4, {"units": "um"})}
    coords |= {"y": 3_999_999.0 - 2 * np.arange(24), "x": 500_001.0 + 2 * np.arange(30)}
    array = xr.DataArray(CUBE.copy(), coords, name="reflectance")
    return array.rio.write_crs(32633).rio.write_transform(GRID)


def saved(name, **how):
    def save(array, folder):
        dataset = (
            array if isinstance(array, xr.Dataset) else array.to_dataset(name=array.name or "a")
        )
        (dataset.to_zarr if "zarr" in name else dataset.to_netcdf)(folder / name, **how)
        return levar.read(folder / name)

    return save


ROUTES = {
    "NetCDF-4": saved("a.nc", engine="netcdf4"),
    "h5netcdf": saved("a.h5", engine="h5netcdf"),
    "classic": saved("a.nc", engine="scipy"),
    "Zarr 2": saved("a.zarr", zarr_format=2),
    "Zarr 3": saved("a.zarr", zarr_format=3),
    "DataArray": lambda array, _: levar.Scene(array),
    "Dask": lambda array, _: levar.Scene(array.chunk()),
}
EDITS = {
    "cropped": lambda a: a.isel(x=slice(7, None), y=slice(3, None)),
    "thinned": lambda a: a.isel(x=slice(None, None, 2), y=slice(None, None, 2)),
    "rising y": lambda a: a.sortby("y"),
    "x first": lambda a: a.transpose("x", "wavelength", "y"),
    "one date": lambda a: a.expand_dims(time=[np.datetime64("2024-01-01")]),
    "km": lambda a: a.assign_coords({n: (n, a[n].values / 1e3, {"units": "km"}) for n in "xy"}),
    "single precision": lambda a: a.assign_coords({n: a[n].astype("f4") for n in "xy"}),
    "other names": lambda a: a.assign_coords(
        x=a.x.assign_attrs(axis="X"), y=a.y.assign_attrs(axis="Y")
    ).rename(x="ni", y="nj"),
}


def brightest(scene):
    image = np.asarray(scene.data).reshape(-1, *scene.shape)[0]
    return np.unravel_index(np.nanargmax(image), scene.shape)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("edit", EDITS)
def test_coordinates_come_before_a_stale_transform(tmp_path, route, edit):
    scene = ROUTES[route](EDITS[edit](scene_array()), tmp_path)
    assert_allclose(scene.georeference.xy(*brightest(scene)), SPOT, rtol=0, atol=1e-6)
    assert rasterio.CRS.from_wkt(scene.georeference.crs).to_epsg() == 32633
    assert_allclose(scene.wavelengths, [400, 500, 600, 700, 800, 900])
    assert scene.shape[0] < scene.shape[1]


@pytest.mark.parametrize("route", ["NetCDF-4", "DataArray"])
def test_uneven_coordinates_give_no_place(tmp_path, route):
    scene = ROUTES[route](scene_array().isel(x=[0, 1, 2, 5, 9, 20, 21]), tmp_path)
    assert scene.georeference is None
    assert "not evenly spaced" in scene.notes[0]


@pytest.mark.parametrize("route", ["NetCDF-4", "Zarr 3", "DataArray"])
def test_a_swath_across_the_date_line(tmp_path, route):
    rows, cols = np.mgrid[:24, :30]
    lon, lat = (179.99 + cols**1.2 / 1e3 + 180) % 360 - 180, 50 + rows / 1e3 + cols**2 / 1e5
    dims = ("band", "scan", "pixel")
    coords = {"lon": (dims[1:], lon), "lat": (dims[1:], lat)}
    place = ROUTES[route](xr.DataArray(CUBE, coords, dims, name="a"), tmp_path).georeference
    assert place.transform is None
    assert_allclose(place.lonlat(rows, cols), [lon, lat], rtol=0, atol=1e-9)
    assert abs(place.lonlat(0, 6.5)[0]) > 179.99


def test_a_grid_in_degrees_and_a_mapping_without_wkt(tmp_path):
    coords = {"lat": 50 - np.arange(24) / 100, "lon": 10 + np.arange(30) / 100}
    place = ROUTES["NetCDF-4"](xr.DataArray(CUBE[0], coords, name="a"), tmp_path).georeference
    assert_allclose(place.lonlat(10, 20), (10.2, 49.9))
    array = scene_array()
    array.spatial_ref.attrs = pyproj.CRS(32633).to_cf()
    del array.spatial_ref.attrs["crs_wkt"]
    place = ROUTES["Zarr 3"](array, tmp_path).georeference
    right = pyproj.Transformer.from_crs(32633, 4326, always_xy=True).transform(*SPOT)
    assert_allclose(place.lonlat(10, 20), right)


def test_coordinates_in_micrometres_are_a_pixel_size():
    coords = {n: (n, np.arange(side) * 2.5, {"units": "µm"}) for n, side in (("y", 24), ("x", 30))}
    scene = levar.Scene(xr.DataArray(CUBE[0], coords, ("y", "x")))
    assert (scene.pixel_size, scene.georeference) == (0.0025, None)


def geotiff(path, cube, transform=GRID):
    shape = cube.shape[::-1]
    with rasterio.open(path, "w", "GTiff", *shape, "EPSG:32633", transform, cube.dtype) as file:
        file.write(cube)
    return path


@pytest.mark.parametrize("options", [{}, {"FORMAT": "NC4"}, {"WRITE_BOTTOMUP": "NO"}])
@pytest.mark.parametrize("bands", [1, 6])
def test_gdals_netcdf_is_the_geotiff_that_it_was_made_from(tmp_path, options, bands):
    marks = (CUBE[:1] > 120).astype("u1")
    for name, cube in (("a", CUBE[:bands]), ("t", marks)):
        source = geotiff(tmp_path / f"{name}.tif", cube)
        rasterio.shutil.copy(source, tmp_path / f"{name}.nc", driver="netCDF", **options)
    scene = levar.read(tmp_path / "a.nc", truth=tmp_path / "t.nc", lazy=True)
    assert_array_equal(scene.data[..., 3:20:4, [1, 5]], CUBE[:bands].squeeze()[..., 3:20:4, [1, 5]])
    assert_array_equal(scene.truth, marks[0])
    assert scene.georeference.transform == GRID[:6]
    assert rasterio.CRS.from_wkt(scene.georeference.crs).to_epsg() == 32633


@pytest.mark.parametrize("route", ["NetCDF-4", "classic", "Zarr 2", "DataArray"])
def test_a_crs_that_hangs_on_a_character(tmp_path, route):
    array = scene_array()
    array = array.assign_coords(spatial_ref=((), np.array(b"", "S1"), array.spatial_ref.attrs))
    assert rasterio.CRS.from_wkt(ROUTES[route](array, tmp_path).georeference.crs).to_epsg() == 32633


@pytest.mark.parametrize(
    "attrs", [{"proj:epsg": 32633}, {"_CRS": {"wkt": pyproj.CRS(32633).to_wkt()}}]
)
def test_a_crs_as_stac_and_gdals_zarr_state_it(tmp_path, attrs):
    array = scene_array().drop_vars("spatial_ref").drop_encoding().assign_attrs(attrs)
    assert pyproj.CRS(ROUTES["Zarr 2"](array, tmp_path).georeference.crs).to_epsg() == 32633


@pytest.mark.parametrize("name", ["nodatavals", "fill_value", "NoDataValue"])
def test_other_names_for_no_data(name):
    assert levar.Scene(scene_array().assign_attrs({name: (-1,) * 6})).nodata == -1


@pytest.mark.parametrize("name", ["depth", "plev", "time_counter", "acquisition_time", "datetime"])
def test_other_names_for_time_and_depth(name):
    assert levar.Scene(xr.DataArray(CUBE, dims=(name, "y", "x"))).stacked == (6,)


def test_a_map_is_laid_on_the_image_by_its_own_axes(tmp_path):
    array, right = scene_array()[..., :24], CUBE[0, :, :24] > 120
    marks = (array[0] > 120).astype("u1").where(array.y > 3_999_960, 255).rio.write_nodata(255)
    flipped = marks[::-1, ::-1].T
    assert_array_equal(levar.Scene(array, truth=flipped).truth, right)
    assert_array_equal(levar.Scene(array).within(flipped).region, right)
    dataset = xr.Dataset({"cube": array, "truth": marks.drop_vars("wavelength").T})
    assert_array_equal(ROUTES["NetCDF-4"](dataset, tmp_path).truth, right)
    dated = dataset.expand_dims(time=1).transpose("x", "time", "y", ...)
    assert_array_equal(ROUTES["Zarr 2"](dated, tmp_path).truth, right)
    assert_array_equal(levar.read_truth(tmp_path / "a.zarr", right.shape, variable="truth"), right)


def test_longitudes_and_latitudes_are_known_by_their_units():
    lon, lat = np.meshgrid(10 + np.arange(30) ** 1.2 / 100, 50 + np.arange(24) / 100)
    coords = {"XLONG": (("j", "i"), lon, {"units": "degree_east"})}
    coords["nav_lat"] = (("j", "i"), lat, {"units": "degrees_north"})
    place = levar.Scene(xr.DataArray(CUBE, coords, ("band", "j", "i"))).georeference
    assert_allclose(place.lonlat(10, 20), (lon[10, 20], lat[10, 20]))


def test_a_crs_that_was_left_behind_is_named():
    array = scene_array().drop_vars("spatial_ref").assign_attrs(grid_mapping="spatial_ref")
    assert "'spatial_ref', which is not there" in levar.Scene(array).notes[0]
    assert (
        pyproj.CRS(levar.Scene(array.assign_coords(epsg=32633)).georeference.crs).to_epsg() == 32633
    )


@pytest.mark.parametrize("axis", "xy")
def test_a_truth_that_runs_the_other_way_is_turned(tmp_path, axis):
    scene_array().isel({axis: slice(None, None, -1)}).to_netcdf(tmp_path / "a.nc")
    truth = geotiff(tmp_path / "t.tif", (CUBE[:1] > 120).astype("u1"))
    scene = levar.read(tmp_path / "a.nc", truth=truth)
    assert scene.truth[brightest(scene)]
    assert not scene.notes
    moved = geotiff(truth, (CUBE[:1] > 120).astype("u1"), GRID * rasterio.Affine.translation(5, 0))
    assert "another place" in levar.read(tmp_path / "a.nc", truth=moved).notes[0]


def test_a_result_is_judged_by_a_truth_that_runs_the_other_way():
    image = scene_array()
    truth, result = image[0] > 120, levar.detect(image)
    flipped, found = truth[::-1, ::-1], levar.segment(result)
    assert levar.roc(result, flipped).auc == levar.roc(result.score, truth.values).auc > 0.9
    assert levar.agreement(found, flipped).object_recall == 1


def test_a_mask_that_lies_beside_the_images_grid_is_refused():
    image = scene_array()
    mask = (image[0] > -1).assign_coords(x=image.x + 3 * (image.x[1] - image.x[0]).item())
    with pytest.raises(ValueError, match="covers x from"):
        levar.detect(image, mask=mask)


def test_bands_with_one_grid_on_two_maps_are_not_joined(tmp_path):
    paths = [geotiff(tmp_path / f"b{k}.tif", CUBE[k : k + 1]) for k in range(2)]
    with rasterio.open(paths[1], "r+") as file:
        file.crs = "EPSG:32634"
    with pytest.raises(ValueError, match=r"different maps.*33N.*34N"):
        levar.read(paths)


def test_joining_scenes_with_different_no_data_reads_nothing():
    parts = [levar.Scene(scene_array().chunk()[k : k + 3], nodata=CUBE[k, 0, 0]) for k in (0, 3)]
    joined = levar.join(parts).data
    assert np.argwhere(np.isnan(joined.compute()))[:, 0].tolist() == [0, 3]


def test_a_band_axis_that_cannot_apply_is_named(tmp_path):
    np.save(tmp_path / "a.npy", CUBE[0])
    for path in geotiff(tmp_path / "a.tif", CUBE), tmp_path / "a.npy":
        assert "channel_axis=1 is not used" in levar.read(path, channel_axis=1).notes[0]


def test_a_turned_grid_keeps_its_place_through_xarray(tmp_path):
    turned = GRID * rasterio.Affine.rotation(25)
    with rioxarray.open_rasterio(geotiff(tmp_path / "a.tif", CUBE, turned)) as array:
        result = levar.detect(array.isel(x=slice(4, None)), detector="rx")
    assert_allclose(result.georeference.xy(10, 16), turned * (20.5, 10.5), rtol=0, atol=1e-6)


MISSING = {
    "default fill": ("f4", {}, None),
    "default fill of integers": ("i2", {}, None),
    "range": ("i2", {"valid_range": np.int16([0, 1000])}, [-5, 2000]),
    "range and fill": ("f4", {"valid_min": np.float32(0), "_FillValue": 9999}, [-5, 9999]),
    "several": ("i2", {"missing_value": np.int16([-1, -2]), "_FillValue": -3}, [-1, -2, -3]),
    "unsigned": ("i1", {"_Unsigned": "true", "_FillValue": -1}, [-1]),
    "packed": ("i2", {"scale_factor": 0.5, "valid_max": np.int16(1000)}, [1001]),
}


@pytest.mark.parametrize("kind", MISSING)
@pytest.mark.parametrize("format", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_missing_data_are_those_of_the_netcdf_library(tmp_path, kind, format):
    dtype, attributes, holes = MISSING[kind]
    path, stored = tmp_path / "a.nc", CUBE.astype("i2").astype(dtype)
    stored[:, 2, : len(holes or ())] = holes or ()
    with netCDF4.Dataset(path, "w", format=format) as file:
        dims = [
            file.createDimension(*pair) for pair in zip(("band", "y", "x"), CUBE.shape, strict=True)
        ]
        data = file.createVariable("a", dtype, dims, fill_value=attributes.get("_FillValue"))
        data.setncatts({name: value for name, value in attributes.items() if name[:2] != "_F"})
        data.set_auto_maskandscale(False)
        data[:, : 24 if holes else 20] = stored[:, : 24 if holes else 20]
    with netCDF4.Dataset(path) as file:
        right = file["a"][:]
    for scene in (levar.read(path), levar.read(path, lazy=True)):
        assert_array_equal(scene.valid, ~right.mask[0])
        assert_array_equal(np.asarray(scene.data) * attributes.get("scale_factor", 1), right)
    if kind != "several":  # of which xarray warns
        with xr.open_dataarray(path) as array:
            assert_array_equal(levar.Scene(array).valid, ~right.mask[0])


@pytest.mark.parametrize("route", ["NetCDF-4", "classic", "Zarr 2", "Zarr 3"])
def test_no_data_in_a_truth_map_is_no_mark(tmp_path, route):
    dataset = scene_array().to_dataset()
    dataset["truth"] = (dataset.reflectance[0] > 120).where(dataset.y > 3_999_960)
    dataset.truth.encoding = {"dtype": "i2", "_FillValue": -9}
    dataset.reflectance.encoding["_FillValue"] = -9999.0
    scene = ROUTES[route](dataset.transpose("x", "y", ...), tmp_path)
    assert_array_equal(scene.truth, CUBE[0] > 120)
    assert scene.nodata == -9999


def test_our_own_zarr_mask_reads_back(tmp_path):
    cube = CUBE.copy()
    cube[:, :3] = np.nan
    analysis = levar.analyse(geotiff(tmp_path / "a.tif", cube), levar.Recipe(detector="rx"))
    levar.export(analysis, tmp_path / "out", format="zarr")
    path = tmp_path / "out" / "a_mask.zarr"
    assert (zarr.open(path)[:3] == 255).all()
    assert_array_equal(levar.read_truth(path, (24, 30)), analysis.found.mask)
    assert levar.read(path).georeference.transform == GRID[:6]


@pytest.mark.parametrize("route", ["NetCDF-4", "DataArray"])
def test_time_is_never_a_band(tmp_path, route):
    array = scene_array().rename(wavelength="band")
    assert ROUTES[route](array.expand_dims(time=3, axis=3), tmp_path).data.shape == (3, 6, 24, 30)
    dates = np.arange("2024-01", "2024-07", dtype="M8[M]").astype("M8[ns]")
    series = array.assign_coords(band=dates).rename(band="seen")
    assert_array_equal(ROUTES[route](series, tmp_path).data, CUBE[:, None])


def test_the_score_goes_back_with_its_coordinates(tmp_path):
    array = scene_array().expand_dims(time=[5, 6]).transpose("x", "time", "y", "wavelength")
    mask = (array.x > 500_010) & (array.y > 0)
    score = levar.detect(array, detector="rx", mask=mask).to_xarray()
    assert score.dims == ("x", "time", "y")
    assert_array_equal(score.sel(time=6).notnull(), mask)
    assert score.sel(x=SPOT[0], y=SPOT[1], time=5) == score.max()
    score = levar.detect(geotiff(tmp_path / "a.tif", CUBE), detector="rx").to_xarray()
    assert (score.rio.crs.to_epsg(), score.rio.transform(recalc=True)) == (32633, GRID)


def test_an_array_whose_axes_say_nothing_is_refused():
    with pytest.raises(ValueError, match="channel_axis"):
        levar.detect(xr.DataArray(CUBE[:, :7, :8]))


def test_one_array_of_a_zarr_dataset_and_bands_named_in_words(tmp_path):
    array = scene_array().rename(wavelength="band").assign_attrs(_FillValue=-9.0)
    array = array.assign_coords(band=[f"{nm} nm" for nm in range(400, 1000, 100)])
    xr.Dataset({"a": array, "b": array}, attrs={"scale_factor": 1e4}).to_zarr(tmp_path / "s.zarr")
    scene = levar.read(tmp_path / "s.zarr" / "b")
    assert (scene.nodata, scene.wavelengths[1], scene.georeference.transform) == (-9, 500, GRID[:6])


def test_coordinates_beside_an_array_with_unnamed_axes(tmp_path):
    array = scene_array().isel(x=slice(4, None))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update(cube=array.values, x=array.x.values, y=array.y.values)
        file.attrs.update(array.spatial_ref.attrs)
    assert levar.read(tmp_path / "a.h5").georeference.xy(10, 16) == SPOT


@pytest.mark.parametrize("kind", [int, float, bool])
def test_flags_of_any_type_choose_the_good_bands(kind):
    good = ("wavelength", np.array([1, 1, 0, 1, 0, 1], kind))
    scene = levar.Scene(scene_array().assign_coords(good_wavelengths=good))
    assert scene.unflagged_bands.tolist() == [0, 1, 3, 5]


def test_rioxarray_brings_an_envi_files_bad_bands(tmp_path):
    CUBE.tofile(tmp_path / "a.img")
    (tmp_path / "a.hdr").write_text(
        "ENVI\nsamples = 30\nlines = 24\nbands = 6\ndata type = 4\ninterleave = bsq\n"
        "wavelength units = nm\nwavelength = {400, 410, 420, 430, 440, 450}\nbbl = {1,0,1,1,1,1}\n"
    )
    with rioxarray.open_rasterio(tmp_path / "a.img") as array:
        scene = levar.Scene(array)
    assert scene.wavelengths[scene.good_bands].tolist() == [400, 420, 430, 440, 450]
    assert not scene.notes


def test_one_band_keeps_its_wavelength():
    assert levar.Scene(scene_array().isel(wavelength=2)).wavelengths.tolist() == [600]


@pytest.mark.parametrize("route", ["NetCDF-4", "DataArray"])
def test_a_labelled_map_faces_as_the_scene_does(tmp_path, route):
    scene = ROUTES[route](scene_array(), tmp_path)
    marks = (scene_array()[0] > 120).astype("u1").assign_attrs(_FillValue=255)
    marks[:2] = 255
    turned = marks.sortby("y").T
    counted = marks.assign_coords(y=np.arange(24))  # rising, but no place on the map
    for each in (turned, turned.rename(x="lon", y="lat"), marks.expand_dims("band"), counted):
        assert np.argwhere(scene.within(each).region).tolist() == [[10, 20]]
    assert np.argwhere(levar.analyse(scene, truth=turned).truth).tolist() == [[10, 20]]
    assert levar.roc(CUBE[0], marks).auc == 1


def test_axes_of_unknown_names_still_expose_a_stale_transform():
    array = scene_array().rename(x="u", y="v")
    array.u.attrs, array.v.attrs = {}, {}
    assert levar.Scene(array).georeference.transform == GRID[:6]
    cropped = levar.detect(array.isel(u=slice(7, None)))
    assert cropped.georeference is None
    assert "stored transform" in " ".join(cropped.notes)


@pytest.mark.parametrize(("fill", "nodata"), [(-5, -5), (1, None), (0, None)])
def test_blocks_that_were_never_written(tmp_path, fill, nodata):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("cube", CUBE.shape, "f4", fillvalue=fill)[:, :12] = CUBE[:, :12]
        file["cube"].attrs.update(geotransform="none", pixel_size=3)
    zarr.full(CUBE.shape, fill, store=tmp_path / "a.zarr")[:, :12] = CUBE[:, :12]
    scene = levar.read(tmp_path / "a.h5")
    assert scene.nodata == levar.read(tmp_path / "a.zarr").nodata == nodata
    assert "pixel_size" in scene.notes[-1]
