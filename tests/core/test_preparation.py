"""Bands, region and the kind of picture are decided once, so every route agrees on them."""

import numpy as np
import pytest
from reference import texture

import levar
from levar.photograph import encoding_of, is_photograph

SKIN = levar.PRESETS["Skin"]
CUBE = np.stack([texture((48, 60), seed) for seed in range(8)])


@pytest.fixture(scope="module")
def photograph():
    return np.asarray(levar.samples.skin(bands=None).data)


def spots_in(picture, **options):
    return levar.analyse(levar.Scene(picture, channel_axis=0), SKIN, **options).found.table


def test_bands_of_a_marker_shift_no_wavelength():
    cube = CUBE.copy()
    cube[5, 20, 30] += 200
    cube[:2] = -9999
    scene = levar.Scene(cube, np.arange(400, 800, 50))
    assert levar.analyse(scene, detector="ar3d").found.table["peak_wavelength"][0] == 650
    taught = levar.teach(scene, levar.detect(scene), accepted=[(20, 30)])
    assert taught.bands == (2, 3, 4, 5, 6, 7)


@pytest.mark.parametrize("region", ["all", "bright"])
@pytest.mark.parametrize("margin", [0, 2])
def test_find_region_is_what_is_scored(region, margin):
    cube = CUBE.copy()
    cube[:, :, :20] *= 0.1
    cube[:, :4] = -9999
    cube[np.random.default_rng(0).random(cube.shape) < 0.1] = np.nan
    scene = levar.Scene(cube, channel_axis=0)
    recipe = levar.Recipe(region=region, margin=margin)
    result = levar.detect(scene, recipe=recipe)
    np.testing.assert_array_equal(levar.find_region(scene, recipe), np.isfinite(result.score))
    assert sum(result.flaws.unscored.values()) == np.isnan(result.score).sum()


@pytest.mark.parametrize("region", ["all", "skin"])
def test_a_mask_of_everything_changes_nothing(photograph, region):
    everything = np.ones(photograph.shape[1:], bool)
    plain = spots_in(photograph, region=region)
    masked = spots_in(photograph, region=region, mask=everything)
    np.testing.assert_array_equal(masked["peak"], plain["peak"])


@pytest.mark.parametrize("bands", [np.s_[:], np.s_[1:2]], ids=["colour", "green"])
@pytest.mark.parametrize("white", [1, 255, 1023, 16383, 65535])
def test_spots_do_not_depend_on_the_bit_depth(photograph, bands, white):
    deeper = photograph[bands] * (white / 255)
    assert encoding_of(levar.Scene(deeper, channel_axis=0)).white == white
    expected = spots_in(photograph[bands])["peak"]
    np.testing.assert_allclose(spots_in(deeper)["peak"], expected, rtol=0.01)


def test_wavelengths_make_three_bands_a_cube():
    assert is_photograph(levar.Scene(CUBE[:3]))
    assert not is_photograph(levar.Scene(CUBE[:3], [450, 550, 650]))


def test_another_pixel_size_gives_what_its_recipe_gives(photograph):
    scene = levar.Scene(photograph, channel_axis=0)
    changed = levar.analyse(scene, SKIN).replace(pixel_size=0.1)
    again = levar.analyse(scene, changed.recipe)
    np.testing.assert_array_equal(changed.found.labels, again.found.labels)
