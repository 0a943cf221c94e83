"""Alignment, against scikit-image's transforms, SciPy's interpolation and rasterio's warping."""

import dask.array as da
import numpy as np
import pytest
from rasterio import warp
from rasterio.crs import CRS
from scipy import ndimage
from skimage.transform import ProjectiveTransform, SimilarityTransform
from skimage.transform import warp as warp_image

from levar import Georeference
from levar.alignment.aligning import MismatchError, align, align_by_maps
from levar.alignment.warping import Alignment
from levar.blocks.field import Field


def texture(seed=0, side=200):
    noise = np.random.default_rng(seed).normal(size=(side, side))
    return sum(sigma * ndimage.gaussian_filter(noise, sigma) for sigma in (1, 3, 8))


def about_centre(turn=0.0, scale=1.0, shift=(0, 0)):
    there = SimilarityTransform(rotation=turn, scale=scale, translation=np.add(shift, 100))
    return SimilarityTransform(translation=(-100, -100)) + there


def moved(image, transform):
    return warp_image(image, transform.inverse, order=3, cval=np.nan, clip=False)


def worst_error(alignment, transform):
    rows, cols = np.mgrid[40:160:10, 40:160:10].reshape(2, -1)
    expected = transform(np.c_[cols, rows])[:, ::-1].T
    return np.hypot(*(alignment.source(rows, cols) - expected)).max()


@pytest.mark.parametrize(
    "transform",
    [
        about_centre(0.02, 1.03, (16.4, -11.7)),
        about_centre(2.0, 0.8),
        ProjectiveTransform(np.array([[1, 0, 3], [0, 1, 4], [2e-4, 1e-4, 1]])),
    ],
)
def test_ground_is_aligned_with_dark_and_bright_swapped(transform):
    ground = texture()
    assert worst_error(align(moved(np.exp(-ground), transform), ground), transform) < 0.3


def test_a_part_is_found_in_the_whole():
    ground = texture(side=300)
    found = align(ground, ground[170:280, 30:150])
    np.testing.assert_allclose(found.source(5, 9), (175, 39), atol=0.1)


def test_skin_is_followed_as_it_stretches():
    skin = texture(side=256)
    rows, cols = np.indices(skin.shape)
    places = np.array([rows + 4 * np.sin(cols / 40), cols + 6 + 4 * np.cos(rows / 50)])
    later = ndimage.map_coordinates(skin, places, mode="nearest")
    errors = np.hypot(*(align(skin, later, flexible=True).source(rows, cols) - places))
    assert np.quantile(errors[16:-16, 16:-16], 0.95) < 0.6


@pytest.mark.parametrize("flexible", [False, True])
@pytest.mark.parametrize("other", [texture(1, 100), np.ones((100, 100)), np.full((9, 9), np.nan)])
def test_another_image_does_not_match(other, flexible):
    with pytest.raises(MismatchError, match="same place or person"):
        align(other, texture(side=100), flexible=flexible)


def test_warping_interpolates_and_leaves_gaps_empty():
    image = ndimage.gaussian_filter(texture(), 2)
    valid = np.ones(image.shape, bool)
    valid[50:60, 50:60] = False
    alignment = Alignment.affine(np.array([[1, 0.1], [-0.1, 1]]), np.array([3.3, 9.6]), (150, 220))
    places = alignment.source(*np.indices(alignment.shape))
    warped = alignment.warp(Field.of(image, valid))[0]
    shown = alignment.warp_labels(valid)
    assert np.array_equal(np.isfinite(warped), shown)
    inner = ndimage.binary_erosion(shown, iterations=4)
    assert 0.5 < inner.mean() < 0.95
    expected = ndimage.map_coordinates(image, places)
    np.testing.assert_allclose(warped[inner], expected[inner], atol=0.005)


@pytest.mark.parametrize("scale", [1, 3])
def test_a_lazy_image_is_warped_as_one_in_memory(scale):
    cube = np.stack([texture(), texture(1)])
    matrix = scale * np.array([[1, 0.1], [-0.1, 1]])
    alignment = Alignment.affine(matrix, np.array([-20, 9.6]), (150, 220))
    lazy = alignment.warp(Field(da.from_array(cube, (1, 70, 70))))
    assert isinstance(lazy, da.Array)
    np.testing.assert_allclose(lazy.compute(), alignment.warp(Field(cube)), atol=1e-6)


def test_maps_in_two_projections_are_aligned():
    utm = Georeference((30, 0, 500_000, 0, -30, 4_000_000), CRS.from_epsg(32633).to_wkt())
    degrees = Georeference((0.0004, 0, 14.99, 0, -0.0003, 36.15), CRS.from_epsg(4326).to_wkt())
    (longitude,), (latitude,) = warp.transform(utm.crs, degrees.crs, [502_115], [3_998_785])
    expected = ((36.15 - latitude) / 0.0003 - 0.5, (longitude - 14.99) / 0.0004 - 0.5)
    found = align_by_maps(degrees, utm, (100, 120))
    np.testing.assert_allclose(found.source(40, 70), expected, atol=0.01)
    assert align_by_maps(None, utm, (100, 120)) is None
