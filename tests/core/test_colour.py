import dask.array as da
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from skimage.exposure import rescale_intensity

from levar import Scene
from levar.blocks.pyramid import thinned
from levar.colour import Picture, chips_alike, colour_bands, contrast


def cube(bands=31, shape=(60, 80)):
    noise = np.random.default_rng(0).normal(size=(bands, *shape))
    return (100 * gaussian_filter(noise, (0, 3, 3)) + 1000).astype("f4")


def test_the_header_wins_over_wavelengths_and_they_over_a_guess():
    scene = Scene(cube(), np.arange(400, 1001, 20))
    assert colour_bands(scene.replace(display_bands=(9, 2, 30))) == (9, 2, 30)
    assert colour_bands(scene.replace(display_bands=(9,))) == (9, 9, 9)
    assert colour_bands(scene) == (12, 7, 3)
    assert colour_bands(scene, false=True) == (22, 12, 7)
    scene.data[12] = np.nan
    assert colour_bands(scene)[0] in (11, 13)
    assert colour_bands(Scene(cube(4))) == (0, 1, 2)
    assert colour_bands(Scene(cube(4)), false=True) == (3, 0, 1)
    assert colour_bands(Scene(cube()[0])) == (0, 0, 0)


def test_a_guess_avoids_noisy_dead_and_bad_bands():
    data = cube(24)
    data[[0, 4, 9]] = np.random.default_rng(1).normal(size=(3, 60, 80))
    data[[1, 5]], data[8] = 0, np.nan
    scene = Scene(data, np.linspace(1000, 2500, 24))
    assert set(colour_bands(scene)) <= {2, 3, 6, 7, 10, 11}
    assert min(colour_bands(scene.replace(good_bands=np.arange(24) > 5))) > 5


@pytest.mark.parametrize("fill", [-9999, 0, 3e38, np.nan, np.inf])
@pytest.mark.parametrize("declared", [False, True])
def test_fill_never_sets_the_contrast(fill, declared):
    data = cube(3) * np.float32([1, 2, 4])[:, None, None]
    data[:, :40] = fill
    picture = np.asarray(Picture.of(Scene(data, nodata=fill if declared else None)))
    for band, shown in zip(data[:, 40:], np.moveaxis(picture[40:], -1, 0), strict=True):
        low, high = np.percentile(band, [2, 98])
        ends = (low - 0.1 * (high - low), high + 0.2 * (high - low))
        np.testing.assert_allclose(shown, rescale_intensity(band, ends, (0, 255)), atol=3)


def test_a_photograph_is_shown_as_it_is_and_a_window_is_part_of_the_whole():
    photograph = np.random.default_rng(0).integers(50, 200, (40, 50, 3), np.uint8)
    np.testing.assert_array_equal(Picture.of(Scene(photograph, channel_axis=2)), photograph)
    whole, lazy = (
        np.asarray(Picture.of(Scene(cube()))),
        Picture.of(Scene(da.from_array(cube(), 25), channel_axis=0)),
    )
    np.testing.assert_array_equal(lazy[5:50:3, 10:], whole[5:50:3, 10:])


def test_a_bright_corner_does_not_leave_the_rest_black():
    data = cube(3)
    data[:, :9] *= 2
    assert np.median(Picture.of(Scene(data))) > 50


def test_grey_stays_grey_where_the_bands_are_alike():
    data = cube(3) + np.float32([4, 0, -4])[:, None, None]
    data[:, 9, 9] = 1000
    assert np.ptp(np.asarray(Picture.of(Scene(data, [460, 550, 640])))[9, 9]) == 0


def test_a_chip_in_shadow_has_its_own_contrast():
    data = cube(3)
    data[:, :30] /= 50
    picture, window = Picture.of(Scene(data)), np.s_[:20, :20]
    assert np.ptp(picture[window]) < 5
    assert np.ptp(chips_alike([picture], window)) > 150


def test_a_chip_of_skin_keeps_its_colour_and_deepens_the_spot():
    photograph = np.full((20, 20, 3), (190, 150, 130), np.uint8)
    photograph[9, 9] -= np.uint8([10, 20, 15])
    (chip,) = chips_alike([Picture.of(Scene(photograph, channel_axis=2))], np.s_[:, :])
    assert chip[0, 0].tolist() == [190, 150, 130]
    assert chip[9, 9, 1] < 50


def test_flat_images_have_a_contrast():
    assert contrast(np.eye(50)) == (0, 1)
    assert contrast(np.full(9, 7)) == (7, 14)
    assert contrast([np.nan]) == (0, 1)


def test_a_thinned_picture_is_every_second_pixel():
    picture = Picture.of(Scene(cube(3, (2100, 9)), channel_axis=0))
    _, half, quarter = thinned(picture, (0, 1))
    assert (half.shape, quarter.shape) == ((1050, 5, 3), (525, 3, 3))
    np.testing.assert_array_equal(quarter[7:, :2], np.asarray(picture)[::4, ::4][7:, :2])
