"""`lartvad`, against the published results and a plain solver of the same problem."""

import numpy as np
import pytest
from scipy.optimize import minimize

import levar
from levar.detection.detectors import lartvad


def run(cube, **options):
    return levar.detect(cube, channel_axis=0, detector="lartvad", **options)


def flagged(result):
    return np.argwhere(result.score > result.threshold).tolist()


@pytest.mark.parametrize(("name", "published"), [("abu-airport-4", 0.994), ("san-diego", 0.969)])
def test_reaches_the_published_auc(data_dir, name, published):
    scene = levar.read(data_dir / "scenes" / f"{name}.mat")
    result = levar.detect(scene, detector="lartvad")
    assert levar.roc(result.score, scene.truth).auc >= published - 0.015
    found = result.score > result.threshold
    assert 2 * (found & scene.truth).sum() / (found.sum() + scene.truth.sum()) > 0.4


def test_the_solver_finds_the_minimum(monkeypatch):
    rng = np.random.default_rng(0)
    cube, atoms = rng.random((6, 4, 5)), rng.random((3, 6))

    def residuals(abundances):
        return np.linalg.norm(np.tensordot(atoms.T, abundances, 1) - cube, axis=0)

    def cost(flat):
        abundances = flat.reshape(3, 4, 5)
        singular = np.linalg.svd(np.fft.fft(abundances, axis=0), compute_uv=False)
        steps = np.concatenate([np.diff(abundances, axis=axis).ravel() for axis in (1, 2)])
        nuclear, variation = np.hypot(singular, 1e-3).sum() / 3, np.hypot(steps, 1e-3).sum()
        return nuclear + 2 * variation + 10 * residuals(abundances).sum()

    best = minimize(cost, np.full(60, 0.3), method="L-BFGS-B", options={"maxfun": 12_000}).x
    monkeypatch.setattr(lartvad, "_TOLERANCE", 1e-4)
    found = lartvad.residual_norms(cube, atoms, 10.0)
    np.testing.assert_allclose(found, residuals(best.reshape(3, 4, 5)), atol=0.02)


@pytest.mark.parametrize("shape", [(7, 12), (12, 7)])
def test_capping_equals_the_svd(shape):
    matrix = np.random.default_rng(0).normal(size=(*shape, 2)) @ [1, 1j]
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    lartvad._cap_singular_values(matrix, values[3])
    np.testing.assert_allclose(matrix, left * np.minimum(values, values[3]) @ right)


def test_is_deterministic():
    cube = np.random.default_rng(0).random((5, 20, 24))
    np.testing.assert_array_equal(run(cube).score, run(cube).score)


def test_blocks_leave_no_seams_on_a_shaded_image(monkeypatch):
    monkeypatch.setattr(lartvad, "LARGEST_BLOCK", 40)
    cube = np.random.default_rng(0).normal(size=(3, 30, 96)) + np.arange(96) / 4
    cube[0, 10, 47] += 20
    cube[:, :, 60:] = np.nan  # the last block is empty
    result = run(cube)
    assert np.isfinite(result.score[:, :60]).all()
    assert flagged(result) == [[10, 47]]


def test_a_hot_pixel_hides_nothing():
    cube = np.random.default_rng(0).normal(100, 1, (5, 40, 40))
    cube[:, 10, 10] = 65535
    cube[:, 30, 30] += 12
    assert flagged(run(cube)) == [[10, 10], [30, 30]]


@pytest.mark.parametrize("bands", [1, 5])
def test_many_hot_pixels_are_flagged_and_hide_nothing(bands):
    cube = np.random.default_rng(0).normal(100, 1, (bands, 40, 40))
    cube[:, 5, 2::4] = 65535
    cube[:, 30, 30] += 20
    assert flagged(run(cube)) == [*([5, col] for col in range(2, 40, 4)), [30, 30]]
