"""What every detector promises, and the definitions of rx, var and ar3d."""

import itertools

import numpy as np
import pytest
import spectral
from reference import box, pooled_score, texture

import levar
from levar.blocks.field import Field
from levar.detection.background.components import principal_components

MIXING = np.random.default_rng(0).random((12, 4))
CUBE = np.tensordot(MIXING, [texture((48, 56), seed) for seed in range(4)], 1)
CUBE += 0.1 * np.random.default_rng(1).normal(size=CUBE.shape)

# `spots` looks only for round spots of a colour, and has tests of its own.
every_detector = pytest.mark.parametrize("detector", sorted(set(levar.DETECTORS) - {"spots"}))


def run(cube, detector, **options):
    return levar.detect(cube, channel_axis=0, detector=detector, **options)


@every_detector
@pytest.mark.parametrize("bands", [None, [0, 4, 9], [5]])
def test_finds_an_odd_pixel_and_little_else(detector, bands):
    cube = CUBE.copy()
    cube[:, 20, 30] += 25 * (1 + np.arange(12) % 3)
    result = run(cube, detector, bands=bands)
    assert np.isfinite(result.score).all()
    assert np.unravel_index(result.score.argmax(), result.score.shape) == (20, 30)
    assert 1 <= (result.score > result.threshold).sum() <= 10


@every_detector
def test_what_is_outside_the_mask_or_the_bands_affects_nothing(detector):
    mask = np.ones(CUBE.shape[1:], bool)
    mask[:10] = mask[30:34, 20:26] = False
    changed = np.where(mask, CUBE, 1e9)
    changed[3] = -5
    bands = [0, 1, 2, 5, 6, 8]
    score = run(CUBE, detector, mask=mask, bands=bands).score
    np.testing.assert_array_equal(np.isfinite(score), mask)
    np.testing.assert_allclose(run(changed, detector, mask=mask, bands=bands).score, score)
    declared = levar.Scene(changed, nodata=1e9)
    np.testing.assert_allclose(run(declared, detector, bands=bands).score, score)


@every_detector
@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_scale_changes_nothing(detector, scale):
    expected = run(CUBE, detector).score
    np.testing.assert_allclose(run(scale * CUBE, detector).score, expected, rtol=1e-2, atol=1e-2)


@every_detector
def test_dead_and_repeated_bands(detector):
    cube = CUBE.copy()
    cube[2], cube[7] = 0, cube[6]
    result = run(cube, detector)
    assert np.isfinite(result.score).all()
    assert (result.score > result.threshold).sum() <= 10


@every_detector
def test_can_be_cancelled_half_way(detector):
    shares = []
    run(CUBE, detector, progress=shares.append)
    reports = iter(range(len(shares) // 2))

    def cancel(share):
        if next(reports, None) is None and share < 1:
            raise levar.Cancelled

    with pytest.raises(levar.Cancelled):
        run(CUBE, detector, progress=cancel)


@every_detector
def test_nothing_valid(detector):
    with pytest.raises(ValueError, match="valid"):
        run(np.full((3, 30, 30), np.nan), detector)


def spectral_rx(cube):
    """Spectral Python's values, over their mean."""
    distances = spectral.rx(np.moveaxis(cube, 0, -1).astype(float))
    return distances / distances.mean()


def test_rx_equals_spectral_python():
    np.testing.assert_allclose(run(CUBE, "rx").score, spectral_rx(CUBE), rtol=1e-8)


@pytest.mark.parametrize("name", ["san-diego", "abu-beach-1", "hydice-urban"])
def test_rx_on_real_scenes(data_dir, name):
    cube = levar.read(data_dir / "scenes" / f"{name}.mat").data
    np.testing.assert_allclose(run(cube, "rx").score, spectral_rx(cube), rtol=1e-6)


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8"])
@pytest.mark.parametrize("shape", [(21, 37, 263), (19, 45, 7), (7, 9, 30)])
def test_rx_is_the_same_however_the_cube_lies_in_memory(dtype, shape):
    cube = np.random.default_rng(0).integers(-120, 120, shape).astype(dtype)
    bands = [band for band in range(len(cube)) if band != 9]
    expected = spectral_rx(cube[bands])
    for axes in itertools.permutations(range(3)):
        stored = cube.transpose(axes).copy().transpose(np.argsort(axes))
        score = run(stored, "rx", bands=bands, repair=False).score
        np.testing.assert_allclose(score, expected, rtol=1e-8)


def test_rx_with_a_singular_covariance():
    cube = np.concatenate([CUBE, CUBE[:2], CUBE[:1] - 3 * CUBE[1:2], 0 * CUBE[:1] + 7])
    np.testing.assert_allclose(run(cube, "rx").score, spectral_rx(CUBE), rtol=1e-7)


def test_var_equals_its_definition():
    fit = principal_components(Field(CUBE), 3)
    components = np.tensordot(fit.of_bands, CUBE - fit.centre[:, None, None], 1)
    expected = pooled_score(components, box((1, 1)))
    np.testing.assert_allclose(run(CUBE, "var", components=3).score, expected, rtol=1e-7)


def test_ar3d_equals_its_definition():
    cube = CUBE[:5, :20, :24]
    standard = (cube - cube.mean((1, 2), keepdims=True)) / cube.std((1, 2), keepdims=True)
    expected = pooled_score(standard[None], box((1, 1, 1)))
    expected *= expected.mean() / expected.mean((1, 2), keepdims=True)
    result = run(cube, "ar3d")
    np.testing.assert_allclose(result.voxel_score, expected, rtol=1e-7)
    np.testing.assert_allclose(result.score, np.sqrt((expected**2).mean(axis=0)), rtol=1e-7)


def test_ar3d_names_the_wavelength():
    cube = CUBE.copy()
    cube[7, 20, 30] += 8
    scene = levar.Scene(cube, np.arange(400, 1000, 50))
    table = levar.segment(levar.detect(scene, detector="ar3d", bands=range(2, 12))).table
    assert (table[0]["peak_row"], table[0]["peak_wavelength"]) == (20, 750)


@pytest.mark.parametrize("detector", ["var", "ar3d"])
def test_approximate_scores_are_near_the_exact_ones(detector):
    exact = run(CUBE, detector).score
    approximate = run(CUBE, detector, method="approx", sample_size=1000).score
    assert 1e-4 < np.median(np.abs(approximate / exact - 1)) < 0.15
