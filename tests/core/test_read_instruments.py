"""Mocks of the published layouts; lab scans with references; one file for each band."""

import os
import pickle
import subprocess
import sys
import unicodedata

import h5py
import hdf5plugin
import netCDF4
import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import levar
from levar.workflow.inputs import gather

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

RNG = np.random.default_rng(0)
CUBE = RNG.integers(1000, 2000, (6, 20, 24)).astype("u2")
NM = [500, 900, 1400, 1600, 1850, 2300]
GOOD = [True, True, False, True, False, True]
ROWS, COLS = np.mgrid[:20, :24]
LON, LAT = 10 + ROWS**1.3 / 1e3, 50 - COLS / 1e3 + ROWS / 5e3
RARE = (ROWS + COLS < 3).astype("u1")


def epsg(scene):
    return rasterio.CRS.from_user_input(scene.georeference.crs).to_epsg()


def test_emit(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        sides = {"downtrack": 20, "crosstrack": 24, "bands": 6, "ortho_y": 24, "ortho_x": 20}
        for pair in sides.items():
            file.createDimension(*pair)
        file.geotransform = [10, 0.001, 0, 50, 0, -0.001]
        file.spatial_ref = rasterio.CRS.from_epsg(4326).to_wkt()
        swath, ortho = ("downtrack", "crosstrack"), ("ortho_y", "ortho_x")
        for name, dims, values in [
            ("reflectance", (*swath, "bands"), CUBE.transpose(1, 2, 0)),
            ("sensor_band_parameters/wavelengths", ("bands",), NM),
            ("sensor_band_parameters/good_wavelengths", ("bands",), GOOD),
            ("location/lon", swath, np.where(RARE, -9999, LON)),
            ("location/lat", swath, LAT),
            ("location/glt_x", ortho, COLS.T),
        ]:
            file.createVariable(name, "f8", dims, fill_value=-9999)[:] = values
    scene = levar.read(tmp_path / "a.nc")
    assert_array_equal(scene.data, CUBE)
    assert_array_equal([scene.wavelengths, scene.good_bands], [NM, GOOD])
    assert_allclose(scene.georeference.lonlat([7, 0], [9, 0])[0], [LON[7, 9], np.nan])
    assert (scene.nodata, scene.truth, scene.georeference.transform) == (-9999, None, None)


def test_neon(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        group = file.create_group("SJER/Reflectance")
        group["Reflectance_Data"] = CUBE.transpose(1, 2, 0)
        group["Reflectance_Data"].attrs.update(Data_Ignore_Value=[-9999.0], Scale_Factor=[1e4])
        group.attrs["Band_Window_1_Nanometers"] = [1340, 1445]
        group.attrs["Band_Window_2_Nanometers"] = [1790, 1955]
        group["Metadata/Spectral_Data/Wavelength"] = np.float32(NM)
        group["Metadata/Ancillary_Imagery/Haze_Cloud_Water_Map"] = RARE
        group["Metadata/Ancillary_Imagery/Visibility_Index_Map"] = RARE
        group["Metadata/Ancillary_Imagery/Weather_Quality_Indicator"] = np.zeros((20, 24, 3))
        info = "UTM,  1.000,  1.000,  257000.00,  4112000.0,  1.0,  1.0,  11,  North,  WGS-84, "
        group["Metadata/Coordinate_System/Map_Info"] = info + " units=Meters, 0"
        group["Metadata/Coordinate_System/EPSG Code"] = "32611"
    scene = levar.read(tmp_path / "a.h5")
    assert_array_equal(scene.data, CUBE)
    assert_array_equal([scene.wavelengths, scene.good_bands], [NM, GOOD])
    assert (scene.georeference.transform, epsg(scene)) == ((1, 0, 257e3, 0, -1, 4112e3), 32611)
    assert (scene.nodata, scene.truth, scene.packing[0].tolist()) == (-9999, None, [1e-4, 0])


@pytest.mark.parametrize("level", ["L1", "L2C", "L2D"])
@pytest.mark.parametrize("lazy", [False, True])
def test_prisma(tmp_path, level, lazy):
    with h5py.File(tmp_path / "a.he5", "w") as file:
        file.attrs.update(List_Cw_Vnir=[0, 900, 500], List_Cw_Swir=[*NM[:1:-1], 0])
        for swath, shift in (("HCO", 0), ("HRC", 1))[: 1 + (level == "L1")]:
            group = file.create_group(f"HDFEOS/SWATHS/PRS_{level}_{swath}")
            for name, bands in (("VNIR", [0, 1, 0]), ("SWIR", [5, 4, 3, 2, 0])):
                group[f"Data Fields/{name}_Cube"] = CUBE[bands].swapaxes(0, 1) + shift
                group[f"Data Fields/{name}_PIXEL_ERR_MATRIX"] = 0 * CUBE[bands].swapaxes(0, 1)
            group["Data Fields/SunGlint_Mask"] = RARE
            for name, values in (("Longitude", LON), ("Latitude", LAT)):
                group[f"Geolocation Fields/{name}{'_VNIR' * (level == 'L1')}"] = values + shift
        file[f"HDFEOS/SWATHS/PRS_{level}_AOT/Geolocation Fields/Latitude"] = LAT - 1
        if level == "L2D":
            file.attrs.update(Product_ULcorner_easting=545015, Product_LRcorner_easting=545705)
            file.attrs.update(Product_ULcorner_northing=2500985, Product_LRcorner_northing=2500415)
            file.attrs["Epsg_Code"] = np.uint32(32642)
    scene = levar.read(tmp_path / "a.he5", lazy=lazy)
    assert_array_equal(scene.data, CUBE)
    assert_array_equal(scene.wavelengths, NM)
    assert scene.truth is None
    if level == "L2D":
        assert (scene.georeference.transform, epsg(scene)) == (
            (30, 0, 545e3, 0, -30, 2501e3),
            32642,
        )
    else:
        assert_allclose(scene.georeference.lonlat(ROWS, COLS), [LON, LAT])


@pytest.mark.parametrize(
    ("level", "attributes", "vnir", "swir"),
    [
        (
            "L1",
            {"ScaleFactor_Vnir": 100, "Offset_Vnir": 2, "ScaleFactor_Swir": 400, "Offset_Swir": 0},
            CUBE / 100 - 2,
            CUBE / 400,
        ),
        (
            "L2C",
            {
                "L2ScaleVnirMin": 0.1,
                "L2ScaleVnirMax": 1,
                "L2ScaleSwirMin": 0,
                "L2ScaleSwirMax": 0.5,
            },
            0.1 + CUBE * 0.9 / 65535,
            CUBE * 0.5 / 65535,
        ),
    ],
    ids=["radiance", "reflectance"],
)
def test_prismas_detectors_are_joined_on_one_scale(tmp_path, level, attributes, vnir, swir):
    with h5py.File(tmp_path / "a.he5", "w") as file:
        file.attrs.update(attributes, List_Cw_Vnir=NM[1::-1], List_Cw_Swir=NM[:1:-1])
        fields = file.create_group(f"HDFEOS/SWATHS/PRS_{level}_HCO/Data Fields")
        fields["VNIR_Cube"] = CUBE[1::-1].swapaxes(0, 1)
        fields["SWIR_Cube"] = CUBE[:1:-1].swapaxes(0, 1)
    scene = levar.read(tmp_path / "a.he5")
    assert_allclose(scene.data, np.concatenate([vnir[:2], swir[2:]]), rtol=1e-5, atol=1e-6)
    assert not scene.notes


@pytest.mark.parametrize("kind", ["SWATHS", "GRIDS"])
def test_tanager(tmp_path, kind):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        group = file.create_group(f"HDFEOS/{kind}/HYP")
        fields = group.create_group("Data Fields")
        fields.update(surface_reflectance=CUBE, surface_reflectance_uncertainty=CUBE // 9)
        fields.update(beta_cirrus_mask=RARE[::-1], nodata_pixels=RARE)
        fields["surface_reflectance"].attrs.update(wavelengths=NM, good_wavelengths=GOOD)
        if kind == "GRIDS":
            group.attrs["epsg_code"] = 32613
            corners = (
                "UpperLeftPointMtrs=(570300.00,3555450.00)\nLowerRightMtrs=(571020.00,3554850.00)"
            )
            file["HDFEOS INFORMATION/StructMetadata.0"] = np.bytes_(corners)
        else:
            group["Geolocation Fields/Longitude"], group["Geolocation Fields/Latitude"] = LON, LAT
    scene = levar.read(tmp_path / "a.h5")
    assert_array_equal(scene.data, CUBE)
    assert_array_equal([scene.wavelengths, scene.good_bands], [NM, GOOD])
    assert_array_equal(scene.declared_valid, RARE == 0)
    assert scene.truth is None
    if kind == "GRIDS":
        assert scene.georeference.transform == (30, 0, 570300, 0, -30, 3555450)
        assert epsg(scene) == 32613
    else:
        assert_allclose(scene.georeference.lonlat(ROWS, COLS), [LON, LAT])


def raster(path, cube, **profile):
    driver = "GTiff" if path.suffix.lower() == ".tif" else "ENVI"
    with rasterio.open(path, "w", driver, *cube.shape[::-1], dtype=cube.dtype, **profile) as file:
        file.write(cube)
    return path


@pytest.mark.parametrize(
    ("ending", "bands"), [(".TIF", slice(6)), (".BSQ", slice(6)), ("_SWIR.TIF", slice(2, 6))]
)
def test_enmap(tmp_path, ending, bands):
    path = raster(tmp_path / f"ENMAP01-SPECTRAL_IMAGE{ending}", CUBE[bands])
    raster(tmp_path / "ENMAP01-QL_QUALITY_CLOUD.TIF", RARE[None])
    listed = "".join(
        f"<bandID><wavelengthCenterOfBand>{nm}</wavelengthCenterOfBand></bandID>" for nm in NM
    )
    (tmp_path / "ENMAP01-METADATA.XML").write_text(
        f"<level_X><specific><bandCharacterisation>{listed}</bandCharacterisation>"
        "<backgroundValue>0</backgroundValue></specific></level_X>"
    )
    scene = levar.read(path)
    assert (scene.wavelengths.tolist(), scene.nodata) == (NM[bands], 0)
    inputs = gather(tmp_path)
    assert (len(inputs), list(inputs.skipped.values())) == (1, ["an EnMAP quality layer"])


def test_hdf5_filters(tmp_path):
    hdf5plugin.register("blosc", force=True)  # netCDF4 brings one that h5py cannot write with
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("cube", data=CUBE, **hdf5plugin.Blosc())
    code = f"import levar, sys; assert levar.read(sys.argv[1]).data.sum() == {CUBE.sum()}"
    subprocess.run([sys.executable, "-c", code, tmp_path / "a.h5"], check=True)
    with h5py.File(tmp_path / "b.h5", "w") as file:
        file.create_dataset("cube", CUBE.shape, "u2", compression=400, allow_unknown_filter=True)
    with pytest.raises(ValueError, match="filter 400"):
        levar.read(tmp_path / "b.h5")


@pytest.mark.parametrize("variable", ["PROJ_LIB", "PROJ_DATA"])
def test_another_programs_proj_database_is_neither_used_nor_unset(tmp_path, variable):
    path = raster(tmp_path / "a.tif", CUBE, crs="EPSG:25832", transform=rasterio.Affine.scale(2))
    code = f"""
import os, pathlib, levar, numpy
from levar.io.write.maps import write_map
before = dict(os.environ)
place = levar.read({str(path)!r}).georeference
out = pathlib.Path({str(tmp_path / "b.tif")!r})
write_map(out, numpy.eye(4), nodata=0, georeference=place)
assert '"25832"' in place.crs and levar.read(out).georeference == place
assert dict(os.environ) == before
"""
    subprocess.run(
        [sys.executable, "-c", code], check=True, env=os.environ | {variable: str(tmp_path)}
    )


@pytest.fixture
def scan(tmp_path):
    """A scan whose reflectance is CUBE / 4000, and its white's level above the dark."""
    dark, lamp = RNG.uniform(90, 110, (6, 1, 24)), RNG.uniform(1000, 3000, (6, 1, 24))
    flicker = np.array([-3, 3, 0])[:, None]
    raster(tmp_path / "WHITEREF_scan.raw", dark + lamp + flicker)
    raster(tmp_path / "DarkRef_scan.raw", dark + flicker)
    return raster(tmp_path / "scan.raw", dark + lamp * CUBE / 4000, interleave="bil")


@pytest.mark.parametrize("lazy", [False, True])
def test_references_beside_a_scan(scan, lazy):
    scene = levar.read(scan, lazy=lazy)
    assert isinstance(scene.data, np.ndarray) != lazy
    assert_allclose(scene.data[[1, 4, 5], 3:9, ::5], CUBE[[1, 4, 5], 3:9, ::5] / 4000, rtol=1e-5)
    assert "WHITEREF_scan" in scene.notes[-1]
    assert not lazy or len(pickle.dumps(scene.data)) < CUBE.nbytes  # as sent to a Dask worker
    assert np.min(levar.read(scan, calibrate=False).data) > 300


def add_to_header(data, text):
    with data.with_suffix(".hdr").open("a") as header:
        header.write(text + "\n")


@pytest.mark.parametrize(
    "line", ["tint = {}", "shutter = {}", "Integration time = {} ms", ";Exposure (ms) = {}"]
)
def test_the_white_reference_is_scaled_to_the_scans_integration_time(scan, line):
    add_to_header(scan, line.format(40))
    assert "one integration time" in levar.read(scan).notes[-1]
    add_to_header(scan.with_name("WHITEREF_scan.raw"), line.format("12.5"))
    scene = levar.read(scan)
    assert_allclose(scene.data, CUBE / 4000 * 12.5 / 40, rtol=1e-5)
    assert scene.calibration == ("white", "dark")
    assert levar.read(scan, calibrate=False).calibration == ()


def test_two_detectors_with_unlike_ratios_of_times_are_not_calibrated(scan):
    add_to_header(scan, "tint1 = 10\ntint2 = 4")
    add_to_header(scan.with_name("WHITEREF_scan.raw"), "tint1 = 10\ntint2 = 2")
    scene = levar.read(scan)
    assert (scene.calibration, "no one ratio" in scene.notes[-1]) == ((), True)


@pytest.mark.parametrize(("stored", "typed"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_an_accent_may_be_encoded_either_way(tmp_path, stored, typed):
    one, other = (
        unicodedata.normalize(form, "feuill\N{LATIN SMALL LETTER E WITH ACUTE}")
        for form in (stored, typed)
    )
    raster(tmp_path / f"{one}.raw", CUBE)
    (tmp_path / f"{one}.hdr").rename(tmp_path / f"{other}.hdr")
    raster(tmp_path / f"WHITEREF_{other}.raw", 0 * CUBE + 4000)
    Image.fromarray(RARE).save(tmp_path / f"{other}_gt.png")
    for given in (tmp_path, tmp_path / f"{other}.raw"):
        (item,) = gather(given)
        scene, _ = item.read(levar.Recipe())
        assert_allclose(scene.data, CUBE / 4000, rtol=1e-5)
        assert_array_equal(scene.truth, RARE)


def test_a_scale_and_an_offset_are_carried_but_not_applied(tmp_path):
    scales = np.arange(1, 7) / 1000
    for name in ("a.tif", "b.raw"):
        with rasterio.open(raster(tmp_path / name, CUBE), "r+") as file:
            file.scales = scales
            file.offsets = [-0.2] * 6
    with h5py.File(tmp_path / "c.h5", "w") as file:
        file["cube"] = CUBE
        file["cube"].attrs.update(scale_factor=scales, add_offset=-0.2)
    for name in ("a.tif", "b.raw", "c.h5"):
        scene = levar.read(tmp_path / name)
        assert_array_equal(scene.data, CUBE)
        assert_allclose(scene.packing, [(scale, -0.2) for scale in scales])
    add_to_header(tmp_path / "b.raw", "reflectance scale factor = 4000")
    assert levar.read(tmp_path / "b.raw").packing.tolist() == [[1 / 4000, 0]] * 6
    assert levar.read(raster(tmp_path / "d.tif", CUBE)).packing is None


def test_band_widths_come_in_the_unit_of_the_wavelengths(tmp_path):
    widths = np.arange(5.0, 11)
    centres, fwhm = (", ".join(map(str, np.divide(each, 1000))) for each in (NM, widths))
    path = raster(tmp_path / "a.raw", CUBE)
    add_to_header(path, f"wavelength units = um\nwavelength = {{{centres}}}\nfwhm = {{{fwhm}}}")
    with rasterio.open(raster(tmp_path / "b.tif", CUBE), "r+") as file:
        for band, nm, width in zip(file.indexes, NM, widths, strict=True):
            file.update_tags(band, "IMAGERY", CENTRAL_WAVELENGTH_UM=nm / 1e3, FWHM_UM=width / 1e3)
    np.savez(tmp_path / "c.npz", cube=CUBE, wavelengths=NM, fwhm=widths)
    for name in ("a.raw", "b.tif", "c.npz"):
        assert_allclose(levar.read(tmp_path / name).band_widths, widths)


def test_references_that_are_given_are_no_scenes(scan):
    for suffix in (".raw", ".hdr"):
        scan.with_name(f"WHITEREF_scan{suffix}").rename(scan.with_name(f"tile{suffix}"))
    recipe = levar.Recipe(white=str(scan.with_name("tile.hdr")))
    for paths in (scan.parent, list(scan.parent.glob("*.hdr"))):
        (item,) = gather(paths, recipe=recipe)
        assert_allclose(item.read(recipe)[0].data, CUBE / 4000, rtol=1e-5)


def test_references_need_not_be_stored_as_the_scan_is(tmp_path):
    lamp = RNG.uniform(1000, 3000, (6, 1, 24))
    np.savez(tmp_path / "scan.npz", raw=lamp * CUBE, other=CUBE)
    np.save(tmp_path / "white.npy", np.moveaxis(np.repeat(lamp, 7, axis=1), 0, -1))
    scene = levar.read(tmp_path / "scan.npz", variable="raw", white=tmp_path / "white.npy")
    assert_allclose(scene.data, CUBE, rtol=1e-5)


def test_references_of_another_scan_are_named_but_not_used(scan):
    scene = levar.read(raster(scan.with_name("second.tif"), CUBE))
    assert_array_equal(scene.data, CUBE)
    assert "other names" in scene.notes[-1]


def test_references_that_do_not_fit(scan):
    white, dark = scan.with_name("WHITEREF_scan.hdr"), scan.with_name("DarkRef_scan.hdr")
    with pytest.raises(ValueError, match="swapped"):
        levar.read(scan, white=dark, dark=white)
    raster(white.with_suffix(".raw"), CUBE[:, :3, :20])
    assert "not calibrated" in levar.read(scan).notes[-1]
    with pytest.raises(ValueError, match="which of their columns"):
        levar.read(scan, white=white)


def test_a_dead_element_makes_no_object_and_hides_none(tmp_path):
    reflectance = RNG.normal(0.5, 0.01, (8, 48, 60))
    reflectance[:, 20, 30] += 0.2
    white = np.full((8, 4, 60), 3000.0)
    white[2, :, 30], white[5, :, 9] = 100, 101
    raster(tmp_path / "WHITEREF_a.tif", white)
    raster(tmp_path / "DARKREF_a.tif", white * 0 + 100)
    raw = 100 + (white[:, :1] - 100) * reflectance + RNG.normal(0, 2, reflectance.shape)
    scene = levar.read(raster(tmp_path / "a.tif", raw))
    assert "2 dead" in scene.notes[-1]
    found = levar.segment(levar.detect(scene))
    assert (found.count, found.mask[20, 30]) == (1, True)


def test_a_real_scan_that_is_narrower_than_its_references(data_dir):
    folder = data_dir / "formats" / "with-references"
    raw, dark, white = (rasterio.open(path).read() for path in sorted(folder.iterdir()))
    dark, white = (each.mean(1, keepdims=True)[..., 88 : 88 + 1199] for each in (dark, white))
    (item,) = gather(folder)
    scene = levar.read(item.path)
    assert_allclose(scene.data, (raw - dark) / (white - dark), atol=1e-6)
    assert scene.wavelengths[0] == 560.84


def test_one_file_for_each_band(tmp_path):
    folder = tmp_path / "leaf"
    folder.mkdir()
    paths = [folder / f"b{number}.png" for number in (1, 2, 9, 10, 11, 100)]
    for path, band in zip(paths, CUBE, strict=True):
        Image.fromarray(band).save(path)
    Image.new("RGB", (9, 9)).save(folder / "preview.bmp")
    Image.fromarray(RARE).save(folder / "leaf_gt.png")
    for given in (folder, sorted(paths)):
        assert_array_equal(levar.read(given).data, CUBE)
    assert len(gather(folder)) == 8
    recipe = levar.Recipe(band_files=True)
    for given in (tmp_path, folder):
        (item,) = gather(given, recipe=recipe)
        scene, _ = item.read(recipe)
        assert (scene.name, scene.band_count, scene.truth.sum()) == ("leaf", 6, RARE.sum())
    Image.fromarray(CUBE[0, :9]).save(folder / "b3.png")
    with pytest.raises(ValueError, match="b3 is 9 x 24"):
        levar.read(folder)


def test_bands_that_were_saved_as_grey_colour_pictures(tmp_path):
    bands = CUBE.astype("u1")
    for number, band in enumerate(bands):
        Image.fromarray(band).convert("RGB").save(tmp_path / f"b{number}.bmp")
    assert_array_equal(levar.read(tmp_path).data, bands)


def test_band_files_bring_their_wavelengths_and_place(tmp_path):
    place = {"crs": "EPSG:32611", "transform": rasterio.Affine.scale(2), "nodata": 0}
    for nm, band in zip(NM, CUBE, strict=True):
        raster(tmp_path / f"field_{nm}nm.tif", band[None], **place)
    scene = levar.read(tmp_path, lazy=True)
    assert_array_equal(scene.data[[0, 3], 2:5], CUBE[[0, 3], 2:5])
    assert (scene.wavelengths.tolist(), scene.nodata, epsg(scene)) == (NM, 0, 32611)


def test_a_reference_of_the_scans_own_size_is_a_whole_frame(tmp_path):
    white = raster(tmp_path / "w.tif", CUBE[:1])
    scene = levar.read(raster(tmp_path / "a.tif", CUBE[1:2]), white=white)
    assert_allclose(scene.data, CUBE[1] / CUBE[0], rtol=1e-6)


def test_a_cropped_envi_scan_says_where_it_starts(scan):
    raster(scan, levar.read(scan, calibrate=False).data[..., 5:15].copy())
    header = scan.with_suffix(".hdr")
    header.write_text(header.read_text() + "x start = 6\n")
    assert_allclose(levar.read(scan).data, CUBE[..., 5:15] / 4000, rtol=1e-5)
