"""`local-rx`, against Spectral Python and against its definition written plainly."""

import dask.array as da
import numpy as np
import pytest
import spectral
from scipy import stats

import levar
from levar.detection.detectors import local_rx


def noise(*shape):
    return np.random.default_rng(0).normal(100, 1, shape)


def run(cube, window=(3, 9), **options):
    return levar.detect(cube, channel_axis=0, detector="local-rx", window=window, **options)


def spectral_score(cube, window):
    return spectral.rx(np.moveaxis(cube, 0, -1).astype(float), window=window) / len(cube)


def plain_distance(cube, row, col, inner, outer):
    """The distance from the valid pixels of a ring inside the image, and their number."""
    rows, cols = np.indices(cube.shape[1:])
    reach = np.maximum(abs(rows - row), abs(cols - col))
    around = cube[:, (reach > inner // 2) & (reach <= outer // 2) & np.isfinite(cube).all(axis=0)]
    difference = cube[:, row, col] - around.mean(axis=1)
    return difference @ np.linalg.solve(np.atleast_2d(np.cov(around)), difference), around.shape[1]


@pytest.mark.parametrize(
    ("bands", "window"),
    [(2, (1, 3)), (3, (3, 9)), (13, (1, 5)), (14, (5, 7)), (15, (3, 11)), (47, (7, 15))],
)
def test_equals_spectral_python_up_to_the_border(bands, window):
    cube = noise(bands, 19, 24).cumsum(axis=0)
    np.testing.assert_allclose(run(cube, window).score, spectral_score(cube, window), rtol=1e-5)


def test_equals_spectral_python_on_a_real_scene(data_dir):
    cube = levar.read(data_dir / "scenes" / "abu-airport-4.mat").data[:, 70:91, 20:42]
    np.testing.assert_allclose(run(cube, (9, 21)).score, spectral_score(cube, (9, 21)), rtol=1e-4)


def test_one_band():
    cube = noise(1, 20, 20)
    assert run(cube).score[9, 12] == pytest.approx(plain_distance(cube, 9, 12, 3, 9)[0])


def test_a_ring_with_gaps_keeps_the_meaning_of_the_threshold():
    def limit(count):
        return (count**2 - 1) / (count * (count - 4)) * stats.f.isf(1e-6, 4, count - 4)

    cube = noise(4, 20, 20)
    cube[:, :8] = np.nan
    distance, count = plain_distance(cube, 8, 10, 3, 9)
    assert run(cube).score[8, 10] == pytest.approx(distance / 4 * limit(72) / limit(count))


def test_a_hot_pixel_leaves_no_trace_in_the_sliding_sums():
    cube = noise(3, 30, 30)
    clean = run(cube).score
    cube[:, 10, 10] = 1e7
    score = run(cube).score
    assert score.argmax() == 10 * 30 + 10
    score[6:15, 6:15] = clean[6:15, 6:15]
    np.testing.assert_allclose(score, clean, rtol=1e-5)


def test_tasks_and_dask_change_nothing(monkeypatch):
    cube = noise(5, 25, 30)
    expected = run(cube).score
    monkeypatch.setattr(local_rx, "_PRODUCTS_PER_TASK", 40_000)
    np.testing.assert_allclose(run(cube).score, expected, rtol=1e-9)
    np.testing.assert_allclose(run(da.from_array(cube, (2, 9, 9))).score, expected, rtol=1e-9)


def test_dependent_bands_change_nothing():
    cube = noise(4, 20, 20)
    more = np.concatenate([0 * cube[:1], cube, cube[:1], cube[1:2] - cube[2:3]])
    np.testing.assert_allclose(run(more).score, run(cube).score, rtol=1e-7)


@pytest.mark.parametrize("valid_share", [1, 0.5, 0.1])
@pytest.mark.parametrize(("bands", "window"), [(30, (3, 5)), (30, (3, 9)), (3, (1, 3))])
def test_rings_with_few_pixels_flag_only_the_anomaly(bands, window, valid_share):
    cube = noise(bands, 60, 60)
    cube[:, 30, 30] += 200
    mask = np.random.default_rng(1).random((60, 60)) < valid_share
    mask[30, 30] = True
    result = run(cube, window, mask=mask)
    np.testing.assert_array_equal(np.isfinite(result.score), mask)
    assert np.nanargmax(result.score) == 30 * 60 + 30
    assert (result.score > result.threshold).sum() <= 1
    own_notes = [note for note in result.notes if "outside the region" not in note]
    assert bool(own_notes) == (window == (3, 5))


def test_singular_rings_are_measured_against_the_scene():
    cube = noise(3, 40, 40)
    cube[:, 5:35, 5:35] = 100.25
    cube[:, 20, 20] += 30
    score = run(cube).score
    difference = cube[:, 20, 20] - 100.25
    whole = np.cov(cube.reshape(3, -1), bias=True)
    assert score[20, 20] == pytest.approx(difference @ np.linalg.solve(whole, difference) / 3)
    score[20, 20] = 0
    assert score[10:30, 10:30].max() < 0.1


def test_a_window_past_the_limit_is_refused():
    with pytest.raises(ValueError, match=r"1001.*255"):
        run(noise(2, 9, 9), (3, 1001))
