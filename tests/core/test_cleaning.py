import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import levar
from levar.blocks.field import Field
from levar.detection.denoise import denoise
from levar.detection.flatten import flatten
from levar.detection.region import shrink
from levar.detection.robust_flatten import APRON, enlarge, quadratic_surface

METHODS = ["gaussian", "median", "nl-means"]


def patchy(shape=(70, 90), missing=0.1):
    rng = np.random.default_rng(0)
    return np.where(rng.random(shape) < missing, np.nan, rng.chisquare(8, shape) / 8)


def weighted_mean(image, sigma):
    valid = ~np.isnan(image)
    sums, weights = (
        ndimage.gaussian_filter(x, sigma, mode="constant")
        for x in (np.nan_to_num(image), valid * 1.0)
    )
    return sums / np.where(valid, weights, np.nan)


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize(("shape", "scale"), [((500, 600), 3), ((20, 90), 8.2), ((1, 9), 500)])
def test_flatten_subtracts_the_mean_of_valid_pixels_twice(shape, scale, missing):
    image = patchy(shape, missing)
    once = image - weighted_mean(image, scale)
    flat = flatten(Field.of(image), scale).data[0]
    np.testing.assert_allclose(flat, once - weighted_mean(once, scale), atol=1e-12)


def test_flatten_ignores_what_is_outside_and_the_chunks():
    cube, mask = np.random.default_rng(0).normal(size=(2, 70, 90)), ~np.isnan(patchy())
    expected = flatten(Field(cube, mask), 4).data
    lazy = flatten(Field(da.from_array(np.where(mask, cube, 1e30), (1, 23, 31)), mask), 4)
    assert lazy.lazy
    np.testing.assert_allclose(lazy.data, expected, atol=1e-12)


def test_flatten_refuses_a_scale_that_leaves_nothing():
    with pytest.raises(ValueError, match=r"0\.01"):
        flatten(Field.of(patchy()), 0.01)


@pytest.mark.parametrize("value", [0.0, 0.1, 60000.7, 1e30])
@pytest.mark.parametrize(
    "recipe", [levar.Recipe(detector="ar", flatten=8), levar.PRESETS["Paper, skin"]]
)
def test_a_flattened_constant_flags_nothing(value, recipe):
    image = np.where(np.isnan(patchy()), np.nan, value)
    assert levar.segment(levar.detect(image, recipe=recipe), min_area=1).count == 0


def test_gaussian_and_median_equal_scipy_over_valid_pixels():
    score = patchy((30, 40))
    np.testing.assert_allclose(denoise(score, "gaussian"), weighted_mean(score, 1))
    median = ndimage.generic_filter(score, np.nanmedian, 3, mode="constant", cval=np.nan)
    np.testing.assert_allclose(denoise(score, "median"), median + 0 * score)


def test_non_local_means_calms_the_background_and_keeps_peaks():
    score = patchy(missing=0)
    score[30, 30], score[50:54, 50:54] = 15, 8
    smooth = denoise(score, "nl-means")
    assert smooth[:20].std() < 0.3 * score[:20].std()
    assert smooth[30, 30] > 14
    assert smooth[50:54, 50:54].min() > 7


@pytest.mark.parametrize("method", METHODS)
def test_denoising_ignores_chunks_and_scale_and_keeps_nan(method):
    score = patchy((300, 500))
    smooth = denoise(score, method)
    np.testing.assert_array_equal(np.isnan(smooth), np.isnan(score))
    lazy = denoise(da.from_array(score * 2.0**90, (130, 170)), method)
    assert isinstance(lazy, da.Array)
    np.testing.assert_allclose(lazy, smooth * 2.0**90, rtol=1e-12)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (3, 3)])
def test_denoising_a_sliver_stays_in_its_range(method, shape):
    score = patchy(shape, 0)
    smooth = denoise(score, method)
    assert score.min() - 1e-9 <= smooth.min() <= smooth.max() <= score.max() + 1e-9


@given(st.integers(0, 99), st.integers(0, 12), st.tuples(st.integers(1, 50), st.integers(1, 50)))
def test_shrink_equals_the_distance_transform(seed, margin, shape):
    mask = np.random.default_rng(seed).random(shape) > 0.01
    mask.flat[seed % mask.size] = False
    np.testing.assert_array_equal(
        shrink(mask, margin), ndimage.distance_transform_edt(mask) > margin
    )


def test_the_edge_of_the_image_is_no_outline():
    assert shrink(np.ones((5, 5)), 10**9).all()


def test_the_surface_bridges_a_gap_in_a_quadratic():
    def bowl(row, column):
        return 3 + 0.1 * row - 0.002 * row * column + 0.001 * column**2

    cells = bowl(*(np.indices((30, 40)) - APRON) * 3 + 1)
    weights = np.ones(cells.shape)
    weights[12:17, 12:17] = 0
    height = quadratic_surface(cells * weights, weights, 3)[0]
    np.testing.assert_allclose(
        enlarge(height, 3, (77, 106)), bowl(*np.indices((77, 106))), atol=5e-3
    )
