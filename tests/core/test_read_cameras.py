"""Photographs as cameras and editors save them: colour spaces, orientation, GPS and formats."""

import io
import struct

import numpy as np
import pytest
import rasterio
import rioxarray
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageCms, ImageOps
from rasterio.enums import ColorInterp

import levar
from levar.base import limits

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

RGB = np.random.default_rng(0).integers(60, 220, (20, 24, 3), np.uint8)
CUBE = RGB.transpose(2, 0, 1)
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))
PLACE = {"crs": "EPSG:32611", "transform": rasterio.Affine(2, 0, 5e5, 0, -2, 4e6)}


def fixed(*numbers):
    return np.rint(np.multiply(numbers, 65536)).astype(">i4").tobytes()


def profile_of(primaries, curve):
    """littleCMS's sRGB profile, with other primaries and another curve appended and pointed to."""
    data = bytearray(SRGB.tobytes())
    tags = dict.fromkeys((b"rTRC", b"gTRC", b"bTRC"), curve)
    for name, xyz in zip((b"rXYZ", b"gXYZ", b"bXYZ"), primaries, strict=True):
        tags[name] = b"XYZ \0\0\0\0" + fixed(*xyz)
    for name, tag in tags.items():
        struct.pack_into(">II", data, data.index(name) + 4, len(data), len(tag))
        data += tag + bytes(-len(tag) % 4)
    struct.pack_into(">I", data, 0, len(data))
    return bytes(data)


def curv(*entries):
    return b"curv" + struct.pack(f">II{len(entries)}H", 0, len(entries), *entries)


def para(formula, *terms):
    return b"para" + struct.pack(">IHH", 0, formula, 0) + fixed(*terms)


ADOBE = [(0.6097, 0.3111, 0.0195), (0.2053, 0.6257, 0.0609), (0.1492, 0.0632, 0.7446)]
P3 = [(0.5151, 0.2412, -0.0011), (0.2920, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)]
PROPHOTO = [(0.7977, 0.2880, 0), (0.1352, 0.7119, 0), (0.0313, 0.0001, 0.8249)]
PROFILES = {
    "Adobe RGB": profile_of(ADOBE, curv(563)),
    "Display P3": profile_of(P3, para(3, 2.4, 0.9479, 0.0521, 0.0774, 0.04045)),
    "ProPhoto": profile_of(PROPHOTO, para(0, 1.8)),
    "a table": profile_of(P3, curv(*(65535 * np.linspace(0, 1, 1024) ** 2).astype(int))),
}


def by_littlecms(pixels, profile):
    picture = ImageCms.profileToProfile(Image.fromarray(pixels), io.BytesIO(profile), SRGB)
    return np.asarray(picture).transpose(2, 0, 1)


def raster(path, data, colours=None, driver="GTiff", **profile):
    with rasterio.open(path, "w", driver, *data.shape[::-1], dtype=data.dtype, **profile) as file:
        if colours:
            file.colorinterp = [ColorInterp[colour] for colour in colours.split()]
        file.write(data)
    return path


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp"])
def test_a_colour_profile_is_applied(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    Image.fromarray(RGB).save(path, icc_profile=PROFILES["Display P3"], lossless=True)
    assert_array_equal(levar.read(path).data, by_littlecms(RGB, PROFILES["Display P3"]))
    Image.fromarray(RGB).save(path, icc_profile=SRGB.tobytes(), lossless=True)
    scene = levar.read(path)
    assert_array_equal(scene.data, CUBE)
    assert not scene.notes
    Image.fromarray(RGB).save(path, icc_profile=b"damaged" * 40, lossless=True)
    assert "not applied" in levar.read(path).notes[0]


@pytest.mark.parametrize("space", PROFILES)
def test_sixteen_bits_get_the_colours_that_littlecms_gives_eight(tmp_path, space):
    deep = RGB.astype("u2") * 257
    tifffile.imwrite(tmp_path / "a.tif", deep, photometric="rgb", iccprofile=PROFILES[space])
    data = levar.read(tmp_path / "a.tif").data
    assert data.dtype == np.uint16
    assert (data % 257).any()
    right = by_littlecms(RGB, PROFILES[space])
    lit = right > 30  # near black, littleCMS's own rounding is several levels
    assert_allclose(data[lit] / 257, right[lit], atol=1)


def test_a_large_photograph_is_converted_and_turned_as_it_is_read(tmp_path, monkeypatch):
    tags = {"iccprofile": PROFILES["Adobe RGB"], "extratags": [(274, "H", 1, 6, True)]}
    tifffile.imwrite(tmp_path / "a.tif", RGB, **tags)
    monkeypatch.setattr(limits, "LAZY_BYTES", 100)
    data = levar.read(tmp_path / "a.tif").data
    assert not isinstance(data, np.ndarray)
    assert_array_equal(data, np.rot90(by_littlecms(RGB, PROFILES["Adobe RGB"]), -1, (1, 2)))


def test_a_camera_may_only_name_adobe_rgb(tmp_path):
    exif = Image.Exif()
    exif[0x8769] = {0xA001: 0xFFFF, 0xA005: {1: "R03"}}
    Image.fromarray(RGB).save(tmp_path / "a.jpg", exif=exif)
    with Image.open(tmp_path / "a.jpg") as picture:
        right = by_littlecms(np.asarray(picture), PROFILES["Adobe RGB"])
    assert_allclose(levar.read(tmp_path / "a.jpg").data, right.astype(int), atol=2)


def test_a_profile_does_not_erase_faint_marks(tmp_path):
    marks = np.eye(20, 24, dtype="u1")
    Image.fromarray(marks).convert("RGB").save(
        tmp_path / "t.png", icc_profile=PROFILES["Adobe RGB"]
    )
    assert_array_equal(levar.read_truth(tmp_path / "t.png", marks.shape), marks)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    ("suffix", "mode"), [(".tif", "RGBA"), (".tif", "CMYK"), (".tif", "L"), (".png", "RGBA")]
)
def test_every_orientation_is_as_pillow_shows_it(tmp_path, orientation, suffix, mode):
    picture = Image.fromarray(np.dstack([RGB, 255 * np.tri(20, 24, dtype="u1")])).convert(mode)
    picture.getexif()[274] = orientation
    right = np.asarray(ImageOps.exif_transpose(picture).convert("RGBA")).transpose(2, 0, 1)
    picture.save(tmp_path / f"a{suffix}", exif=picture.getexif())
    scene = levar.read(tmp_path / f"a{suffix}")
    assert_array_equal(scene.data, right[0] if mode == "L" else right[:3])
    assert_array_equal(scene.declared_valid, right[3] > 0 if mode == "RGBA" else None)


@pytest.mark.parametrize(
    ("mode", "compression"),
    [("CMYK", None), ("LAB", None), ("P", "tiff_lzw"), ("YCbCr", "jpeg"), ("YCbCr", None)],
)
@pytest.mark.parametrize("lazy", [False, True])
def test_a_tiff_in_other_colours_gives_red_green_and_blue(tmp_path, mode, compression, lazy):
    picture = Image.new("RGB", (32, 16), (204, 102, 51)).convert(mode)
    picture.save(tmp_path / "a.tif", compression=compression)
    assert_allclose(levar.read(tmp_path / "a.tif", lazy=lazy).data[:, 8, 8], (204, 102, 51), atol=3)


@pytest.mark.parametrize(
    "data", [CUBE[0], CUBE[0].astype("u2"), CUBE[0] > 99, CUBE[[0, 1, 2, 0, 1]]]
)
def test_white_as_zero_is_inverted(tmp_path, data):
    tifffile.imwrite(tmp_path / "a.tif", data, photometric="miniswhite")
    assert_array_equal(levar.read(tmp_path / "a.tif").data, ~data)


def test_a_colour_table_over_measured_values_is_only_noted(tmp_path):
    table = np.random.default_rng(0).integers(0, 65535, (3, 256), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", CUBE[0], imagej=True, colormap=table)
    scene = levar.read(tmp_path / "a.tif")
    assert_array_equal(scene.data, CUBE[0])
    assert "as stored" in scene.notes[0]


@pytest.mark.parametrize("lazy", [False, True])
def test_the_stated_order_of_the_colours_is_obeyed(tmp_path, lazy):
    path = raster(tmp_path / "a.tif", CUBE[::-1], "blue green red", photometric="minisblack")
    assert_array_equal(levar.read(path, lazy=lazy).data, CUBE)
    four = CUBE[[2, 1, 0, 0]].astype("u2")
    scene = levar.read(raster(path, four, "blue green red undefined"), lazy=lazy)
    assert_array_equal(scene.data, four)
    assert scene.display_bands == (2, 1, 0)


@pytest.mark.parametrize(
    ("name", "dtype", "nodata"),
    [("a.tif", "u1", 0), ("a.tif", "u1", 255), ("a.tif", "u2", 65535), ("a.img", "u1", 0)],
)
@pytest.mark.parametrize("lazy", [False, True])
def test_a_vivid_colour_is_no_missing_data(tmp_path, name, dtype, nodata, lazy):
    cube = CUBE.astype(dtype)
    cube[:, :3] = cube[1:, 10, 10] = nodata
    how = {"photometric": "rgb"} if name == "a.tif" else {"driver": "ENVI"}
    path = raster(tmp_path / name, cube, nodata=nodata, **how, **PLACE)
    with rasterio.open(path) as file:
        right = file.dataset_mask() > 0
    scenes = [levar.read(path, lazy=lazy)]
    if dtype == "u1":
        with rioxarray.open_rasterio(path) as array:
            scenes.append(levar.Scene(array.load()))
    for scene in scenes:
        assert right[10, 10] and scene.nodata is None
        assert_array_equal(scene.valid, right)


def test_no_data_in_one_band_of_a_measurement_stays_missing(tmp_path):
    assert levar.read(raster(tmp_path / "a.tif", CUBE.astype("u2"), nodata=0)).nodata == 0
    assert levar.read(raster(tmp_path / "b.tif", np.vstack([CUBE, CUBE]), nodata=0)).nodata == 0


@pytest.mark.parametrize("suffix", [".jpg", ".tif", ".png", ".webp"])
def test_the_cameras_position_is_kept_out_of_the_notes(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x8825] = {1: "S", 2: (33.0, 52.0, 4.5), 3: "W", 4: (70.0, 15.0, 0.0)}
    Image.fromarray(RGB).save(path := tmp_path / f"a{suffix}", exif=exif.tobytes())
    scene = levar.read(path)
    assert scene.camera_position == pytest.approx((-70.25, -(33 + 52 / 60 + 4.5 / 3600)))
    assert "GPS" in scene.notes[0] and not any(map(str.isdigit, "".join(scene.notes)))
    exif[0x8825] = {1: "N", 2: (0.0, 0.0, 0.0), 3: "E", 4: (0.0, 0.0, 0.0)}  # with no fix
    Image.fromarray(RGB).save(path, exif=exif.tobytes())
    assert levar.read(path).camera_position is None


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("a.jpg", "WEBP"),
        ("a.jfif", "JPEG"),
        ("a.gif", "GIF"),
        ("a.ppm", "PPM"),
        ("a.tga", "TGA"),
        ("a.jp2", "JPEG2000"),
    ],
)
def test_other_pictures_are_as_pillow_reads_them(tmp_path, name, kind):
    Image.fromarray(RGB).save(tmp_path / name, kind)
    with Image.open(tmp_path / name) as picture:
        right = np.asarray(picture.convert("RGB")).transpose(2, 0, 1)
    assert_array_equal(levar.read(tmp_path / name).data, right)
