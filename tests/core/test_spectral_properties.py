"""What must hold of the default detector on any image. Each test draws its own from a seed."""

import io
import re

import dask.array as da
import numpy as np
import pytest
from grounds import (
    HIDDEN,
    absorb,
    flagged,
    ground,
    scattered,
    share_found,
    spectral,
    with_hidden,
)
from PIL import Image
from scipy import ndimage

import levar

seeded = pytest.mark.parametrize("seed", range(3))


def anywhere(cube):
    return np.ones(cube.shape[1:], bool)


def material(rng, bands, strength):
    """A change of spectrum in a random direction, with this root mean square."""
    change = rng.normal(size=(bands, 1, 1))
    return strength * change / np.sqrt((change**2).mean())


def varied_ground(rng, bands, shape):
    """Twelve materials with smooth spectra, so that the look has no component to spare."""
    spectra = ndimage.gaussian_filter1d(rng.normal(size=(bands, 12)), bands / 16, axis=0)
    shares = ndimage.gaussian_filter(rng.normal(size=(12, *shape)), (0, 1, 1))
    mixed = np.tensordot(spectra / spectra.std() * 0.6 ** np.arange(12), shares / shares.std(), 1)
    return 100 + 10 * mixed + rng.normal(0, 0.3, mixed.shape)


# The whole spectrum


@seeded
@pytest.mark.parametrize("bands", [24, 120])
@pytest.mark.parametrize("side", [1, 3, 9])
def test_an_absorption_is_found_and_its_wavelength_named(seed, bands, side):
    rng = np.random.default_rng([seed, bands, side])
    cube = varied_ground(rng, bands, (80, 90))
    (where,) = scattered(rng, anywhere(cube), 1, side, 0)
    band = rng.integers(5, bands - 5)
    width = max(bands / 50, 0.7)
    cube[:, *where] -= 12 * np.exp(-(((np.arange(bands) - band) / width) ** 2) / 2)[:, None, None]
    cube[:2] = np.nan  # so that a band's index differs from its channel's
    wavelengths = 400 + 5.0 * np.arange(bands)
    found = levar.segment(levar.detect(levar.Scene(cube, wavelengths)))
    assert found.count == 1 and found.mask[where].mean() > 0.8
    assert found.flagged_pixels <= (side + 2) ** 2
    (row,) = found.table
    assert abs(row["peak_band"] - band) <= width
    assert row["peak_wavelength"] == wavelengths[int(row["peak_band"])]


@pytest.mark.parametrize("chunks", [None, (60, 40, 90)])
def test_the_table_tells_look_from_spectrum_and_lists_the_look_first(chunks):
    rng = np.random.default_rng(0)
    cube = varied_ground(rng, 60, (80, 90))
    cube[:, 20:23, 20:23] += 80
    cube[30:33, 60, 70] -= 5
    table = levar.segment(spectral(da.from_array(cube, chunks) if chunks else cube)).table
    assert table["evidence"].tolist() == ["look", "spectrum"]
    assert (table["peak_row"][1], table["peak_col"][1]) == (60, 70)
    assert 30 <= table["peak_band"][1] <= 32 and "peak_wavelength" not in table.dtype.names


@pytest.mark.parametrize("spacing", [9, 12, 15])
def test_a_grid_of_hidden_targets_is_found(spacing):
    rng = np.random.default_rng(spacing)
    cube = varied_ground(rng, 60, (120, 120))
    targets = [(row, column) for row in range(40, 80, spacing) for column in range(40, 80, spacing)]
    for where in targets:
        cube[30:33, *where] -= 8
    assert share_found(spectral(cube), targets) == 1


def test_hidden_targets_in_real_scenes_are_found(data_dir):
    scenes = [levar.read(path) for path in sorted(data_dir.glob("scenes/*.mat"))]
    rng = np.random.default_rng(0)
    for kind, least in zip(HIDDEN, (0.6, 0.6, 0.9), strict=True):
        planted = (with_hidden(scene, kind, rng) for scene in scenes)
        assert np.mean([share_found(spectral(cube), at) for cube, at in planted]) >= least, kind


def test_the_wavelength_of_an_absorption_in_a_real_scene_is_named(data_dir):
    scene = levar.read(data_dir / "scenes" / "abu-urban-1.mat")
    cube = np.array(scene.data, np.float32)
    rng = np.random.default_rng(0)
    targets = scattered(rng, ndimage.distance_transform_edt(scene.truth == 0) > 8, 10, 3, 12)
    bands = [absorb(cube, where, rng) for where in targets]
    found = levar.segment(spectral(cube))
    labels = [found.labels[where].max() for where in targets]
    misses = [
        found.table["peak_band"][k - 1] - at for k, at in zip(labels, bands, strict=True) if k
    ]
    assert len(misses) >= 7 and np.median(np.abs(misses)) <= 2


# The targets do not move the statistics


def faint_targets(rng, cube):
    """The cube, those of six faint targets that pass the threshold twofold, and room for more."""
    bands = len(cube)
    free = anywhere(cube)
    targets = scattered(rng, free, 6, 2, 20)
    for where in targets:
        cube[:, *where] += material(rng, bands, 1) * (12 if bands == 1 else 5)
        free[where] = False
    result = spectral(cube)
    targets = [where for where in targets if result.score[where].max() > 2 * result.threshold]
    assert len(targets) >= 2
    return cube, targets, ndimage.minimum_filter(free, 29)


@seeded
@pytest.mark.parametrize("bands", [1, 4, 31])
@pytest.mark.parametrize("cover", [0.001, 0.02, 0.05, 0.08])
def test_a_crowd_is_found_and_hides_no_other_target(seed, bands, cover):
    rng = np.random.default_rng([seed, bands])
    cube, targets, free = faint_targets(rng, ground(bands, (160, 160), seed))
    side = rng.integers(2, 6)
    crowd = scattered(rng, free, int(cover * free.size / side**2) + 1, side, 2)
    change = material(rng, bands, rng.choice([20, 60, 1000]))
    for where in crowd:
        cube[:, *where] += change
    result = spectral(cube)
    assert share_found(result, crowd) > 0.95
    assert share_found(result, targets) == 1


@seeded
@pytest.mark.parametrize("bands", [1, 4, 31])
@pytest.mark.parametrize("side", [7, 15, 30])
def test_one_bright_object_hides_no_other_target(seed, bands, side):
    rng = np.random.default_rng([seed, bands])
    cube, targets, free = faint_targets(rng, ground(bands, (160, 160), seed))
    (roof,) = scattered(rng, free, 1, side, 0)
    cube[:, *roof] *= 10 ** rng.uniform(0.3, 3)
    assert share_found(spectral(cube), targets) == 1


@seeded
@pytest.mark.parametrize("bands", [1, 4, 31])
@pytest.mark.parametrize("roughness", [0.02, 1])
def test_more_ground_hides_no_target(seed, bands, roughness):
    rng = np.random.default_rng([seed, bands])
    own, more = np.split(ground(bands, (100, 800), seed), [100], axis=2)
    cube, targets, _ = faint_targets(rng, own)
    result = spectral(np.concatenate([cube, 100 + roughness * (more - 100)], axis=2))
    assert share_found(result, targets) == 1
    assert flagged(result).mean() < 0.001


@pytest.mark.parametrize("seed", range(12))
def test_things_in_a_row_that_do_not_touch_are_no_road(seed):
    rng = np.random.default_rng(seed)
    bands = rng.choice([1, 3, 31])
    width = rng.integers(2, 10)
    length = rng.integers(width, 2 * width + 1)
    period = width + rng.integers(2, 6)
    cube = ground(bands, (120, 140), seed)
    row = [np.s_[50 : 50 + length, left : left + width] for left in range(8, 124, period)]
    change = material(rng, bands, 25)
    for where in row:
        cube[:, *where] += change
    assert share_found(spectral(cube), row) > 0.8
    cube[:, 50 : 50 + length] = ground(bands, (120, 140), seed)[:, 50 : 50 + length] + change
    assert not flagged(spectral(cube)).any()


@pytest.mark.parametrize("noise", [0, 6, 10])
def test_a_real_crowd_fades_gradually_with_noise(data_dir, noise):
    image = np.asarray(levar.read(data_dir / "more" / "smfish" / "smfish.png").data)[None]
    noisy = image + np.random.default_rng(0).normal(0, noise, image.shape)
    assert 210 - 10 * noise < levar.segment(spectral(noisy)).count < 300


# Noise that is not Gaussian


def sky(rng, quality):
    """(3, row, col): a gradient with a little noise, as it comes back from a JPEG file."""
    gradient = np.linspace(*rng.uniform(60, 170, 2), 384)[:, None, None] + rng.uniform(0, 70, 3)
    pixels = gradient + rng.normal(0, rng.uniform(0.5, 2.5), (384, 512, 3))
    Image.fromarray(pixels.astype("u1")).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.moveaxis(np.array(Image.open(file)), -1, 0)


@seeded
@pytest.mark.parametrize("quality", [50, 75, 85, 95])
@pytest.mark.parametrize("unit", [1, 1 / 255])
def test_a_jpeg_sky_shows_its_target_and_next_to_nothing_else(seed, quality, unit):
    image = sky(np.random.default_rng([seed, quality]), quality)
    image[:, 200:203, 300:303] -= 40
    table = levar.segment(spectral(image * unit)).table
    assert 1 <= len(table) <= 3
    assert (table["row"][0], table["col"][0]) == (201, 301)


@seeded
@pytest.mark.parametrize("bands", [1, 3, 16])
def test_rounding_is_no_evidence_in_any_unit(seed, bands):
    rng = np.random.default_rng([seed, bands])
    slope = np.linspace(20, 20 + rng.uniform(3, 8), 200) + rng.random((bands, 1, 1))
    levels = np.rint(slope + rng.normal(0, rng.uniform(0.05, 0.3), (bands, 150, 200)))
    levels[:, 60:63, 50:53] += 15
    for unit in 1, 64, 0.0137:
        assert levar.segment(spectral(levels * unit)).table["area"].tolist() == [9]


@pytest.mark.parametrize("bands", [1, 4, 12, 40])
@pytest.mark.parametrize("looks", [1, 4])
def test_speckle_has_few_objects_and_shows_a_target(bands, looks):
    image = np.random.default_rng([bands, looks]).gamma(looks, 1 / looks, (bands, 300, 400))
    image[:, 100:104, 200:204] += 25
    found = levar.segment(spectral(image))
    assert found.mask[100:104, 200:204].all() and found.count <= 15


@seeded
def test_soft_spots_too_faint_for_one_pixel_are_found_in_noise(seed):
    rng = np.random.default_rng(seed)
    image = rng.normal(100, 1, (1, 256, 256))
    spots = scattered(rng, np.pad(np.ones((236, 236), bool), 10), 20, 3, 12)
    centres = np.zeros((256, 256))
    for where in spots:
        centres[where][1, 1] = 1
    blurred = ndimage.gaussian_filter(centres, 1.8)
    result = spectral(image + 6 * blurred / blurred.max())
    assert share_found(result, spots) >= 0.9 and levar.segment(result).count <= 21


# Targets that are too wide


@pytest.mark.parametrize("bands", [1, 12])
@pytest.mark.parametrize("width", [64, 80, 96])
def test_a_note_gives_the_setting_that_finds_a_wide_target(bands, width):
    rng = np.random.default_rng([bands, width])
    cube = ground(bands, (330, 350), width)
    assert not spectral(cube).notes
    target = np.s_[110 : 110 + width, 130 : 130 + width]
    cube[:, *target] += material(rng, bands, 25)
    (note,) = [each for each in spectral(cube).notes if "target size" in each]
    said_width, row, column, size = map(int, re.findall(r"\d+", note))
    assert abs(said_width - width) <= 8
    assert abs(row - 110 - width / 2) <= 8 and abs(column - 130 - width / 2) <= 8
    followed = spectral(cube, target_size=size)
    assert flagged(followed)[target].mean() > 0.9
    assert not any("target size" in each for each in followed.notes)


def test_a_target_wider_than_any_setting_asks_for_a_smaller_image():
    cube = ground(1, (600, 600))
    cube[:, 220:380, 200:360] += 25
    assert "2 times smaller" in spectral(cube).notes[-1]
    assert flagged(spectral(cube[:, ::2, ::2], target_size=90))[110:190, 100:180].mean() > 0.9
