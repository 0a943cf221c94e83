"""TIFF, PNG, JPEG and BMP, as images and as truth."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import levar

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

RNG = np.random.default_rng(0)
CUBE = RNG.integers(1, 60000, (5, 20, 24), np.uint16)
RGB = RNG.integers(1, 255, (20, 24, 3), np.uint8)
TRUTH = np.zeros((20, 24), bool)
TRUTH[3:7, 9:14] = True
WHITE = TRUTH * np.uint8(255)


def raster(path, data, driver="GTiff", edit=lambda dataset: None, **profile):
    count, height, width = data.shape
    with rasterio.open(
        path, "w", driver, width, height, count, dtype=data.dtype, **profile
    ) as file:
        file.write(data)
        edit(file)
    return path


def saved(path, picture, **options):
    picture = Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
    picture.save(path, **options)
    return path


def with_palette(indices, palette):
    picture = Image.fromarray(indices.astype(np.uint8))
    picture.putpalette(palette)
    return picture


@pytest.mark.parametrize(
    "transform", [(2, 0, 9, 0, -2, 8), (2, 1, 9, 1, -2, 8), (2, 0, 9, 0, 2, 8)]
)
def test_geotiff(tmp_path, transform):
    place = {"transform": rasterio.Affine(*transform), "crs": "EPSG:32611"}
    scene = levar.read(raster(tmp_path / "a.tif", CUBE, compress="lzw", nodata=7, **place))
    assert_array_equal(scene.data, CUBE)
    assert (scene.nodata, scene.georeference.transform) == (7, transform)
    assert rasterio.CRS.from_wkt(scene.georeference.crs).to_epsg() == 32611


@pytest.mark.parametrize(
    "tag",
    [
        lambda file, band, nm: file.update_tags(band, wavelength=nm, wavelength_units="Nanometers"),
        lambda file, band, nm: file.update_tags(band, WAVELENGTH=nm / 1000),
        lambda file, band, nm: file.update_tags(band, "IMAGERY", CENTRAL_WAVELENGTH_UM=nm / 1000),
        lambda file, band, nm: file.set_band_description(band, f"band {band} ({nm} nm)"),
        lambda file, band, nm: file.update_tags(wavelength="{500, 600, 700, 800, 900}"),
    ],
)
def test_tiff_wavelengths(tmp_path, tag):
    def edit(file):
        for band in file.indexes:
            tag(file, band, 400 + 100 * band)

    scene = levar.read(raster(tmp_path / "a.tif", CUBE, edit=edit))
    assert_allclose(scene.wavelengths, [500, 600, 700, 800, 900])


def test_a_tiff_with_an_envi_header(tmp_path):
    raster(tmp_path / "a.tif", CUBE[:2])
    (tmp_path / "a.hdr").write_text(
        "ENVI\nsamples = 24\nlines = 20\nbands = 2\nfile type = TIFF\ndata type = 12\n"
        "interleave = bip\nwavelength = {500, 600}\nbbl = {0, 1}\n"
    )
    for name in ("a.tif", "a.hdr"):
        scene = levar.read(tmp_path / name)
        assert_array_equal(scene.data, CUBE[:2])
        assert_array_equal(scene.wavelengths, [500, 600])
        assert_array_equal(scene.good_bands, [False, True])


@pytest.mark.parametrize("lazy", [False, True])
def test_tiff_alpha_is_validity_but_near_infrared_is_a_band(tmp_path, lazy):
    colour = RGB.transpose(2, 0, 1)
    scene = levar.read(raster(tmp_path / "a.tif", np.stack([*colour, 255 - WHITE])), lazy=lazy)
    assert_array_equal(scene.data, colour)
    assert_array_equal(scene.declared_valid, ~TRUTH)
    four = np.stack([*colour, colour[0]])
    scene = levar.read(raster(tmp_path / "b.tif", four), lazy=lazy)
    assert_array_equal(scene.data, four)
    assert scene.declared_valid is None
    masked = raster(tmp_path / "c.tif", CUBE, edit=lambda file: file.write_mask(~TRUTH))
    assert_array_equal(levar.read(masked, lazy=lazy).declared_valid, ~TRUTH)


def page_by_page(path):
    for plane in CUBE:
        tifffile.imwrite(path, plane, append=True)


def by_pillow(path, **options):
    first, *rest = map(Image.fromarray, CUBE)
    first.save(path, save_all=True, append_images=rest, **options)


STACKS = {
    "plain": lambda path: tifffile.imwrite(path, CUBE),
    "big-endian": lambda path: tifffile.imwrite(path, CUBE, byteorder=">", bigtiff=True),
    "bands last": lambda path: tifffile.imwrite(path, CUBE.transpose(1, 2, 0)),
    "deflate": lambda path: tifffile.imwrite(path, CUBE, compression="zlib", tile=(16, 16)),
    "five axes": lambda path: tifffile.imwrite(path, CUBE[None, :, None], compression="zlib"),
    "ImageJ": lambda path: tifffile.imwrite(path, CUBE, imagej=True),
    "long ImageJ": lambda path: tifffile.imwrite(path, CUBE, imagej=True, truncate=True),
    "OME": lambda path: tifffile.imwrite(path, CUBE, ome=True, metadata={"axes": "CYX"}),
    "page by page": page_by_page,
    "Pillow": by_pillow,
    "LZW": lambda path: by_pillow(path, compression="tiff_lzw"),
    "overviews": lambda path: raster(path, CUBE, edit=lambda file: file.build_overviews([2])),
}


@pytest.mark.parametrize("kind", STACKS)
@pytest.mark.parametrize("lazy", [False, True])
def test_tiff_stacks(tmp_path, kind, lazy):
    path = tmp_path / "a.tif"
    STACKS[kind](path)
    assert_array_equal(levar.read(path, lazy=lazy).data, CUBE)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(ValueError, match=r"a\.tif"):
        levar.read(path, lazy=lazy)


def test_a_stack_that_lists_only_its_first_page(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", CUBE, truncate=True)
    assert_array_equal(levar.read(tmp_path / "a.tif").data, CUBE)


def test_a_stack_with_unnamed_axes_of_like_length_is_asked_about(tmp_path):
    cube = RNG.integers(0, 255, (40, 50, 70), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", cube)
    with pytest.raises(levar.AmbiguousFileError, match="band axis"):
        levar.read(tmp_path / "a.tif")
    assert_array_equal(levar.read(tmp_path / "a.tif", channel_axis=2).data, cube.transpose(2, 0, 1))


def test_a_tiff_with_two_images_or_a_thumbnail(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, CUBE)
    tifffile.imwrite(path, RGB[:8, :8], append=True, subfiletype=1)
    assert_array_equal(levar.read(path).data, CUBE)
    tifffile.imwrite(path, RGB, append=True)
    with pytest.raises(levar.AmbiguousFileError) as asked:
        levar.read(path)
    last = list(asked.value.candidates.values())[-1]
    assert_array_equal(levar.read(path, variable=last).data, RGB.transpose(2, 0, 1))


def test_a_tiff_that_claims_too_much(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", CUBE[0], metadata=None)
    for side in (100_000, 2_000_000):
        with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
            for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
                file.pages.first.tags[tag].overwrite(side)
        with pytest.raises(ValueError, match=r"claims more|too short|the limit is"):
            levar.read(tmp_path / "a.tif")


@pytest.mark.parametrize("suffix", [".png", ".bmp", ".JPG"])
def test_colour_pictures(tmp_path, suffix):
    path = saved(tmp_path / f"a{suffix}", RGB)
    with Image.open(path) as picture:
        assert_array_equal(levar.read(path).data, np.moveaxis(np.asarray(picture), 2, 0))


@pytest.mark.parametrize("colour", [RGB, RGB[..., 0]])
def test_alpha_is_never_a_band(tmp_path, colour):
    scene = levar.read(saved(tmp_path / "a.png", np.dstack([colour, 255 - WHITE])))
    assert_array_equal(scene.data, np.atleast_3d(colour).transpose(2, 0, 1).squeeze())
    assert_array_equal(scene.declared_valid, ~TRUTH)


@pytest.mark.parametrize(("stored", "bands"), [(1, 1), (2, 1), (3, 3), (4, 3)])
def test_sixteen_bit_png(tmp_path, stored, bands):
    scene = levar.read(raster(tmp_path / "a.png", CUBE[:stored], "PNG"))
    assert_array_equal(scene.data, CUBE[:bands].squeeze())


def test_a_palette_gives_its_colours(tmp_path):
    scene = levar.read(saved(tmp_path / "a.png", with_palette(TRUTH, [9, 8, 7, 1, 2, 3])))
    assert_array_equal(scene.data[2], np.where(TRUTH, 3, 7))
    scene = levar.read(saved(tmp_path / "a.png", with_palette(TRUTH, [9, 9, 9, 1, 1, 1])))
    assert_array_equal(scene.data, np.where(TRUTH, 1, 9))


def test_exif_orientation(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    upright = levar.read(saved(tmp_path / "a.jpg", RGB, exif=exif)).data
    stored = levar.read(saved(tmp_path / "b.jpg", RGB)).data
    assert_array_equal(upright, np.rot90(stored, -1, (1, 2)))


@pytest.mark.parametrize("name", ["a.pgw", "a.PGW"])
def test_a_world_file(tmp_path, name):
    (tmp_path / name).write_text("2\n0\n0\n-2\n101\n49\n")
    place = levar.read(saved(tmp_path / "a.png", RGB)).georeference
    assert place.transform == (2, 0, 100, 0, -2, 50)


TRUTH_FILES = {
    "0-255.png": lambda path: saved(path, WHITE),
    "0-1.png": lambda path: saved(path, WHITE // 255),
    "bits.bmp": lambda path: saved(path, TRUTH),
    "bits.tif": lambda path: saved(path, TRUTH),
    "red.png": lambda path: saved(path, np.dstack([WHITE, 0 * WHITE, 0 * WHITE])),
    "opaque.png": lambda path: saved(path, np.dstack([WHITE] * 3 + [WHITE | 255])),
    "black on clear.png": lambda path: saved(path, np.dstack([0 * WHITE, WHITE])),
    "lossy.jpg": lambda path: saved(path, WHITE),
    "white first.png": lambda path: saved(path, with_palette(~TRUTH, [255] * 3 + [0] * 3)),
    "labels.png": lambda path: saved(path, with_palette(TRUTH, [68, 1, 84, 0, 0, 0])),
    "nodata.tif": lambda path: raster(path, np.where(np.eye(20, 24), 9, TRUTH)[None], nodata=9),
    "envi.img": lambda path: raster(path, WHITE[None], "ENVI"),
    "nan.npy": lambda path: np.save(path, np.where(TRUTH, 2, np.nan)),
    "two.npz": lambda path: np.savez(path, gt=TRUTH, image=CUBE[0]),
}


@pytest.mark.parametrize("name", TRUTH_FILES)
def test_truth_files(tmp_path, name):
    TRUTH_FILES[name](tmp_path / name)
    scene = levar.read(saved(tmp_path / "image.png", RGB), truth=tmp_path / name)
    assert scene.truth.dtype == bool
    assert_array_equal(scene.truth, TRUTH)
    with pytest.raises(ValueError, match=r"20 x 24.*24 x 20|24 x 20.*20 x 24"):
        levar.read_truth(tmp_path / name, (24, 20))


def test_black_on_white_is_asked_about(tmp_path):
    path = saved(tmp_path / "a.png", 255 - WHITE)
    with pytest.raises(levar.AmbiguousFileError) as asked:
        levar.read_truth(path, TRUTH.shape)
    found = [levar.read_truth(path, TRUTH.shape, variable=side) for side in ("dark", "bright")]
    assert list(asked.value.candidates.values()) == ["dark", "bright"]
    assert_array_equal(found, [TRUTH, ~TRUTH])


def test_a_phone_photograph_is_upright(tmp_path):
    """The file is 16 x 32, red at the top left, and asks for a quarter turn to the right."""
    for name in ("a.HEIC", "a.jpg"):
        red = levar.read(
            shutil.copy(Path(__file__).with_name("turned.heic"), tmp_path / name)
        ).data[0]
        assert red.shape == (32, 16)
        assert red[2, -2] > 200 > 60 > red[2, 2]


@pytest.mark.parametrize("kind", ["imagej", "ome"])
@pytest.mark.parametrize("axes", ["TYX", "ZYX", "TCYX", "TZYX", "TZCYX", "TYXS"])
@pytest.mark.parametrize("lazy", [False, True])
def test_time_and_depth_are_planes(tmp_path, kind, axes, lazy):
    sides = {"T": 4, "Z": 2, "C": 5, "S": 3, "Y": 20, "X": 24}
    data = RNG.integers(0, 255, [sides[axis] for axis in axes], np.uint8)
    options = {kind: True, "photometric": "rgb" if "S" in axes else "minisblack"}
    tifffile.imwrite(tmp_path / "a.tif", data, metadata={"axes": axes}, **options)
    right = np.moveaxis(data, -1, -3) if "S" in axes else data
    right = right if {"C", "S"} & set(axes) else right[..., None, :, :]
    assert_array_equal(levar.read(tmp_path / "a.tif", lazy=lazy).data, right, strict=True)
    if len(axes) == 3:
        assert_array_equal(levar.read(tmp_path / "a.tif", channel_axis=0).data, data, strict=True)


@pytest.mark.parametrize(
    ("axes", "label"), [("TYX", "{}nm"), ("ZYX", "GFP 488nm, {}"), ("ZYX", "z=1.{}um")]
)
def test_labels_do_not_make_bands_of_time_or_depth(tmp_path, axes, label):
    about = {"axes": axes, "Labels": [label.format(400 + at) for at in range(len(CUBE))]}
    tifffile.imwrite(tmp_path / "a.tif", CUBE, imagej=True, metadata=about)
    assert_array_equal(levar.read(tmp_path / "a.tif").data, CUBE[:, None], strict=True)


@pytest.mark.parametrize("how", [{}, {"compression": "zlib"}])
def test_three_frames_in_one_page_are_no_colours(tmp_path, how):
    how |= {"photometric": "rgb", "planarconfig": "separate", "metadata": {"axes": "TYX"}}
    tifffile.imwrite(tmp_path / "a.tif", CUBE[:3], **how)
    assert_array_equal(levar.read(tmp_path / "a.tif", lazy=True).data, CUBE[:3, None], strict=True)


def test_channel_wavelengths_that_are_not_used_are_named(tmp_path):
    about = {"axes": "CYX", "Channel": {"ExcitationWavelength": NM}}
    tifffile.imwrite(tmp_path / "a.tif", CUBE, ome=True, metadata=about)
    scene = levar.read(tmp_path / "a.tif")
    assert scene.wavelengths is None
    assert "wavelengths are not used" in scene.notes[-1]


NM = [450, 550, 650, 750, 850]
SCALED = {
    "OME": {
        "ome": True,
        "metadata": {
            "PhysicalSizeX": 25,
            "PhysicalSizeY": 25,
            "Channel": {"EmissionWavelength": NM},
        },
    },
    "OME names": {
        "ome": True,
        "metadata": {
            "PhysicalSizeX": 0.025,
            "PhysicalSizeXUnit": "mm",
            "Channel": {"Name": [f"{nm} nm" for nm in NM]},
        },
    },
    "ImageJ slices": {
        "imagej": True,
        "resolution": (0.04, 0.04),
        "metadata": {"axes": "ZYX", "unit": "\\u00B5m", "Labels": [f"{nm}nm" for nm in NM]},
    },
}


@pytest.mark.parametrize("kind", SCALED)
def test_pixel_size_and_channel_wavelengths(tmp_path, kind):
    tifffile.imwrite(tmp_path / "a.tif", CUBE, **SCALED[kind])
    scene = levar.read(tmp_path / "a.tif")
    assert (scene.pixel_size, scene.wavelengths.tolist()) == (0.025, NM)


@pytest.mark.parametrize("dpi", [72, 360, 1270, 314.96])
@pytest.mark.parametrize("unit", ["inch", "cm"])
def test_a_print_resolution_is_no_pixel_size(tmp_path, dpi, unit):
    scene = levar.read(
        saved(tmp_path / "a.tif", RGB, resolution=dpi, resolution_unit=2 + (unit == "cm"))
    )
    assert scene.pixel_size is None
    assert ("dpi" in " ".join(scene.notes)) == ((dpi, unit) != (72, "inch"))


@pytest.mark.parametrize(("per_inch", "size"), [(360, None), (317.5, 0.08)])
def test_imagej_passes_a_print_resolution_on(tmp_path, per_inch, size):
    how = {"imagej": True, "resolution": (per_inch, per_inch), "metadata": {"unit": "inch"}}
    tifffile.imwrite(tmp_path / "a.tif", RGB, **how)
    assert levar.read(tmp_path / "a.tif").pixel_size == size


@pytest.mark.parametrize(
    ("names", "known"), [("560.8 585.5 610", True), ("2 3 4", False), ("2019 2020 2021", False)]
)
def test_bare_numbers_as_band_descriptions(tmp_path, names, known):
    def edit(file):
        file.descriptions = names.split()

    assert (
        levar.read(raster(tmp_path / "a.tif", CUBE[:3], edit=edit)).wavelengths is not None
    ) == known
