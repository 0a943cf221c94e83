import dask.array as da
import numpy as np
import pytest
import scipy.io
from scipy import ndimage
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

import levar
from levar.detection.detectors.spectral.surroundings import clutter_of, contrast_of

DIRECTIONS = [(a, b) for a in (-1, 0, 1) for b in (-1, 0, 1) if a or b]


def spectral(cube, **settings):
    return levar.detect(cube, channel_axis=0, detector="spectral", **settings)


def flagged(result):
    return np.asarray(result.score) > result.threshold


def ground(bands=12, shape=(70, 90), seed=0, smooth=1.5):
    """Three materials mixed by a Gaussian texture, plus sensor noise."""
    rng = np.random.default_rng(seed)
    shares = ndimage.gaussian_filter(rng.normal(size=(3, *shape)), (0, smooth, smooth), mode="wrap")
    cube = np.tensordot(rng.random((bands, 3)), shares / shares.std(), 1)
    return 100 + cube + 0.1 * rng.normal(size=cube.shape)


def colour(bands, strength=4.0):
    """A change of spectrum that leaves the band mean as it was."""
    change = np.cos(np.arange(bands) * 2.0)
    return strength * (change - change.mean())[:, None, None]


def shifted(planes, down, right):
    padded = np.pad(planes, [(0, 0), (30, 30), (30, 30)], constant_values=np.nan)
    height, width = planes.shape[1:]
    return padded[:, 30 + down : 30 + down + height, 30 + right : 30 + right + width]


def plain_contrast(planes, distances):
    rays = np.ma.masked_invalid(
        [
            [((planes - shifted(planes, a * r, b * r)) ** 2).sum(axis=0) for r in distances]
            for a, b in DIRECTIONS
        ]
    )
    means = rays.mean(axis=1)
    whole = np.ma.masked_where(np.ma.getmaskarray(rays)[:, -1], means).min(axis=0)
    return whole.filled(means.min(axis=0).filled(np.inf))


def plain_clutter(level, reach, spread):
    level = np.pad(level, spread, constant_values=np.nan)
    valid, opened = np.isfinite(level), np.full(level.shape, -np.inf)
    for a, b in [(0, 1), (1, 0), (1, 1), (1, -1), (1, 2), (2, 1), (1, -2), (2, -1)]:
        count = round(reach / np.hypot(a, b))
        steps = [(a * k, b * k) for k in range(-count, count + 1)]
        line = np.concatenate([shifted(level[None], *step) for step in steps])
        fits = valid & (np.isfinite(line[0]) | np.isfinite(line[-1]))
        lowest = np.where(fits, np.fmin.reduce(line), -np.inf)
        for step in steps:
            opened = np.fmax(opened, shifted(lowest[None], *step)[0])
    return ndimage.maximum_filter(opened, 2 * spread + 1)[spread:-spread, spread:-spread]


def test_the_score_is_what_the_manual_says():
    cube = ground(20)
    cube[:, 30:33, 40:44] += colour(20)
    centred = cube.reshape(20, -1).T - cube.mean(axis=(1, 2))
    left = np.linalg.svd(centred, full_matrices=False)[0]
    planes = (left[:, :16] * np.sqrt(len(left))).T.reshape(16, 70, 90)
    ordinary = np.where((np.abs(planes) <= 4).all(axis=0), planes, np.nan)
    pairs = np.hstack([np.diff(ordinary, axis=axis).reshape(16, -1) for axis in (1, 2)])
    pairs = pairs[:, np.isfinite(pairs[0])]
    triangle = np.linalg.qr(pairs.T / np.sqrt(pairs.shape[1]), mode="r")
    weights = 1 / (1 + (np.arange(16) / 4) ** 2)
    whitener = np.sqrt(weights / weights.sum())[:, None] * np.linalg.inv(triangle.T)
    contrast = plain_contrast(np.tensordot(whitener, planes, 1), (3, 6, 12))
    ar = levar.detect(cube, channel_axis=0).score
    evidence = (contrast + 0.1) ** (2 / 3) * (ar + 0.1) ** (1 / 3)
    clutter = np.minimum(evidence, plain_clutter(evidence, 12, 3))
    np.testing.assert_allclose(spectral(cube).score, evidence / clutter**0.8, rtol=1e-5)


@pytest.mark.parametrize("shape", [(40, 37), (9, 50), (1, 30), (5, 5)])
@pytest.mark.parametrize("missing", [0, 0.3])
def test_contrast_and_clutter_match_plain_numpy(shape, missing):
    rng = np.random.default_rng(1)
    planes = rng.normal(size=(3, *shape))
    planes[:, rng.random(shape) < missing] = np.nan
    whole = tuple(slice(0, side) for side in shape)
    found = contrast_of(planes, whole, np.array([2, 4, 9]))
    np.testing.assert_allclose(found, plain_contrast(planes, (2, 4, 9)), rtol=1e-12)
    np.testing.assert_array_equal(clutter_of(planes[0], 9, 2), plain_clutter(planes[0], 9, 2))


@pytest.mark.parametrize("place", [(0, 0), (0, 45), (69, 89), (2, 87), (35, 40)])
@pytest.mark.parametrize("bands", [1, 3, 12])
def test_one_pixel_is_found_anywhere_without_ghosts(place, bands):
    cube = ground(bands)
    cube[(slice(None), *place)] += 15
    assert np.argwhere(flagged(spectral(cube))).tolist() == [list(place)]


@pytest.mark.parametrize("side", [1, 3, 6, 10])
def test_a_target_that_differs_only_in_colour_is_found(side):
    cube, truth = ground(shape=(120, 120)), np.zeros((120, 120), bool)
    truth[4 : 4 + side, 40 : 40 + side] = True
    cube += colour(12) * truth
    assert f1_score(truth.ravel(), flagged(spectral(cube)).ravel()) > 0.9


def test_an_edge_and_a_road_score_below_a_spot_of_the_same_colour():
    cube = ground(smooth=0)
    cube[:, :, 65:] += colour(12)
    cube[:, 20:22, :65] += colour(12)
    cube[:, 50:52, 30:32] += colour(12)
    score = spectral(cube).score
    spot = score[50:52, 30:32].min()
    assert spot > max(score[:40].max(), score[:, 50:].max())
    assert spot > 2.5 * max(np.median(score[20:22, :65]), np.median(score[:, 64:66]))


def test_target_size_brings_out_a_wide_target():
    cube = ground(shape=(240, 240))
    disc = np.hypot(*np.ogrid[-100:140, -120:120]) < 15
    cube += colour(12) * disc
    assert flagged(spectral(cube, target_size=30))[disc].mean() > 0.9
    assert flagged(spectral(cube))[disc].mean() < 0.5


@pytest.mark.parametrize("bands", [1, 2, 3, 8, 40])
@pytest.mark.parametrize("smooth", [0, 1, 4])
@pytest.mark.parametrize("target_size", [None, 1, 25])
def test_a_clean_texture_yields_next_to_nothing(bands, smooth, target_size):
    cube = ground(bands, (200, 200), seed=bands, smooth=smooth)
    assert flagged(spectral(cube, target_size=target_size)).sum() <= 4


@pytest.mark.parametrize("value", [0.0, 0.1, 60000.0])
def test_a_constant_cube_flags_nothing_but_its_spots(value):
    cube = np.full((4, 40, 50), value)
    result = spectral(cube)
    assert np.isfinite(result.score).all() and not flagged(result).any()
    cube[0, 10, 10] += 5
    cube[2, 30, 41] += 3
    assert np.argwhere(flagged(spectral(cube))).tolist() == [[10, 10], [30, 41]]


def test_values_that_are_masked_or_missing_affect_nothing():
    rng = np.random.default_rng(2)
    cube = ground()
    cube[:, 35, 40] += 15
    mask = (np.hypot(*np.ogrid[-35:35, -45:45]) < 32) & (rng.random((70, 90)) > 0.1)
    mask[35, 40] = mask[0, 0] = True
    result = spectral(cube, mask=mask)
    assert (np.isfinite(result.score) == mask).all()
    assert np.argwhere(flagged(result)).tolist() == [[35, 40]]
    holed = cube.copy()
    holed[:, ~mask] = np.nan
    for other in spectral(np.where(mask, cube, 1e12), mask=mask), spectral(holed):
        np.testing.assert_allclose(other.score, result.score, rtol=1e-8)


@pytest.mark.parametrize(
    "turn", [lambda a: a[..., ::-1], lambda a: a[..., ::-1, :], lambda a: a.swapaxes(-1, -2)]
)
def test_it_follows_flips_and_transposes(turn):
    cube = ground(shape=(150, 131))
    cube[:, 10:14, 100:103] += colour(12)
    cube[3, 60:70, 20:25] = np.nan
    np.testing.assert_allclose(spectral(turn(cube)).score, turn(spectral(cube).score), rtol=1e-8)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_it_ignores_scale(scale):
    np.testing.assert_allclose(spectral(scale * ground()).score, spectral(ground()).score, 1e-7)


@pytest.mark.parametrize("chunks", [(12, 64, 64), (5, 17, 200), (1, 150, 33)])
@pytest.mark.parametrize("hot", [0, 12])
def test_dask_gives_the_same_answer_lazily(hot, chunks, monkeypatch):
    monkeypatch.setattr("levar.blocks.chunks.CHUNK_PIXELS", 3000)  # or the chunks would be merged
    cube = ground(shape=(150, 131))
    cube[3, 60:70, 20:25] = np.nan
    cube[np.arange(hot), np.arange(hot) * 11, np.arange(hot) * 7] = 65535
    mask = np.ones((150, 131), bool)
    mask[100:, :30] = False
    lazy, eager = spectral(da.from_array(cube, chunks), mask=mask), spectral(cube, mask=mask)
    assert isinstance(lazy.score, da.Array) and lazy.score.npartitions > 1
    assert (lazy.threshold, lazy.notes) == (eager.threshold, eager.notes)
    np.testing.assert_allclose(lazy.score.compute(), eager.score, rtol=1e-5 if hot else 1e-9)


@pytest.mark.parametrize("value", [65535.0, 1e30])
@pytest.mark.parametrize("count", [1, 25])
def test_hot_pixels_hide_nothing(value, count):
    cube, truth = ground(40, (100, 100)), np.zeros((100, 100), bool)
    truth[70:73, 80:83] = True
    cube += colour(40, 2) * truth
    rows, cols = 2 * np.arange(count), 37 * np.arange(count) % 100
    cube[np.arange(count), rows, cols] = value
    truth[rows, cols] = True
    result = spectral(cube)
    assert (flagged(result) == truth).all()
    assert count == 1 or "Hot pixels" in result.notes[0]


def test_dead_and_duplicated_bands_do_no_harm():
    cube = ground()
    cube[:, 30:32, 40:42] += colour(12)
    padded = np.concatenate([cube, cube, np.full((1, 70, 90), 7.0)])
    np.testing.assert_allclose(spectral(padded).score, spectral(cube).score, rtol=0.1)
    assert (flagged(spectral(padded)) == flagged(spectral(cube))).all()


@pytest.mark.parametrize("shape", [(1, 200), (200, 2), (8, 8)])
def test_thin_and_tiny_images_are_scored(shape):
    cube = 100 + np.random.default_rng(0).normal(size=(3, *shape))
    assert np.isfinite(spectral(cube).score).all()
    place = (shape[0] // 2, shape[1] // 2)
    cube[(slice(None), *place)] += 30
    assert np.unravel_index(spectral(cube).score.argmax(), shape) == place


def test_what_cannot_be_scored_is_refused():
    with pytest.raises(ValueError, match=r"\(2, 2\)"):
        spectral(ground()[:, :2, :2])
    with pytest.raises(ValueError, match="target_size=5000"):
        spectral(ground(), target_size=5000)
    for scale in 1e-200, 1e200:
        with pytest.raises(ValueError, match="Rescale"):
            spectral(scale * ground())


def test_progress_rises_and_can_cancel():
    shares = []
    spectral(ground(), progress=shares.append)
    assert shares == sorted(shares) and shares[-1] == 1

    def cancel(share):
        if share > 0.6:
            raise levar.Cancelled

    with pytest.raises(levar.Cancelled):
        spectral(ground(), progress=cancel)


def test_accuracy_on_the_real_scenes(data_dir):
    figures = []
    for path in sorted((data_dir / "scenes").glob("*.mat")):
        scene = scipy.io.loadmat(path)
        truth = scene["map"].ravel() > 0
        ours, *rivals = (
            levar.detect(scene["data"], channel_axis=-1, detector=name)
            for name in ("spectral", "rx", "ar")
        )
        auc = roc_auc_score(truth, ours.score.ravel())
        assert auc >= max(roc_auc_score(truth, r.score.ravel()) for r in rivals) - 0.005, path.name
        precision = average_precision_score(truth, ours.score.ravel())
        figures.append((auc, precision, f1_score(truth, flagged(ours).ravel())))
    assert len(figures) == 10
    assert (np.mean(figures, axis=0) >= (0.99, 0.7, 0.55)).all()
