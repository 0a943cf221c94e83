from functools import partial

import numpy as np
import pytest
from reference import box, pooled_score, texture
from scipy.stats import chi2
from sklearn.metrics import average_precision_score, roc_auc_score

import levar
from levar.engine.rows import Design

CLEAN = texture((80, 90))
CUBE = np.stack([texture((40, 50), seed) for seed in range(6)])

PAPER = levar.PRESETS["Paper, airborne"]
ar = partial(levar.detect, detector="ar")
by_default_and_by_ar = pytest.mark.parametrize("detector", ["spectral", "ar"])

# AUC and average precision of a plain NumPy version of the paper's detector.
PLAIN_AR = {
    "abu-airport-1": (0.9442, 0.222),
    "abu-airport-2": (0.9420, 0.236),
    "abu-airport-4": (0.9975, 0.654),
    "abu-beach-1": (0.9858, 0.092),
    "abu-beach-2": (0.8990, 0.087),
    "abu-urban-1": (0.9967, 0.780),
    "abu-urban-2": (0.9948, 0.770),
    "abu-urban-4": (0.9918, 0.722),
    "hydice-urban": (0.8692, 0.096),
    "san-diego": (0.9806, 0.467),
}


def flagged(data, **options):
    result = levar.detect(data, **options)
    return {tuple(pixel) for pixel in np.argwhere(result.score > result.threshold).tolist()}


def spiked(image, pixels, height=25):
    image = image.astype(float)
    image[tuple(np.transpose(list(pixels)))] += height
    return image


@pytest.fixture
def gulfport(data_dir):
    scene = levar.read(data_dir / "scenes" / "abu-airport-4.mat")
    return scene.data.mean(axis=0), scene.truth


@pytest.mark.parametrize("name", PLAIN_AR)
def test_real_scenes(data_dir, name):
    scene = levar.read(data_dir / "scenes" / f"{name}.mat")
    truth, score = scene.truth.ravel(), levar.detect(scene, recipe=PAPER).score.ravel()
    assert roc_auc_score(truth, score) == pytest.approx(PLAIN_AR[name][0], abs=1e-4)
    assert average_precision_score(truth, score) == pytest.approx(PLAIN_AR[name][1], abs=1e-3)


@pytest.mark.parametrize(("name", "published"), [("abu-airport-4", 0.998), ("san-diego", 0.983)])
@pytest.mark.parametrize(("method", "within"), [("exact", 0.001), ("approx", 0.003)])
def test_the_papers_table_2(data_dir, name, published, method, within):
    scene = levar.read(data_dir / "scenes" / f"{name}.mat")
    for seed in range(5):
        score = levar.detect(scene, recipe=PAPER, method=method, rng=seed).score
        framed = np.pad(score[2:-2, 2:-2], 2, constant_values=score.min())
        auc = roc_auc_score(scene.truth.ravel(), framed.ravel())
        assert auc == pytest.approx(published, abs=within)


@pytest.mark.parametrize("order", [(1, 1), (2, 1)])
@pytest.mark.parametrize("missing", [0, 0.05])
def test_equals_the_definition(order, missing, monkeypatch):
    monkeypatch.setattr(Design, "tile_pixels", 400)
    image = texture((40, 50), level=10)
    image[np.random.default_rng(0).random(image.shape) < missing] = np.nan
    expected = pooled_score(image[None], box(order))
    np.testing.assert_allclose(ar(image, order=order, centre=False).score, expected, rtol=1e-8)


@pytest.mark.parametrize("order", [1, 2, 3, (0, 2)])
def test_threshold_keeps_the_chi_square_tail(order):
    rank = len(box(np.broadcast_to(order, 2)))
    expected = chi2.isf(chi2.sf(32, 8), rank) / rank
    assert ar(CLEAN, order=order).threshold == pytest.approx(expected)


@pytest.mark.parametrize("ground", [CLEAN, np.full(CLEAN.shape, 9.0), np.zeros(CLEAN.shape)])
@pytest.mark.parametrize("pixel", [(0, 0), (79, 89), (0, 89), (0, 40), (1, 1), (1, 40), (40, 40)])
@by_default_and_by_ar
def test_one_pixel_is_found_anywhere_without_ghosts(ground, pixel, detector):
    assert flagged(spiked(ground, [pixel]), detector=detector) == {pixel}


def test_causal_support_scores_every_pixel():
    pixel = (40, 40)
    image = spiked(CLEAN, [pixel])
    assert np.isfinite(ar(image, support="causal").score).all()
    assert flagged(image, detector="ar", support="causal") == {pixel}


@pytest.mark.parametrize("order", [1, 2, 4])
@by_default_and_by_ar
def test_a_clean_image_yields_next_to_nothing(order, detector):
    assert len(flagged(texture((512, 512)), order=order, detector=detector)) < 8


@by_default_and_by_ar
def test_scattered_no_data(detector):
    image = texture((200, 200))
    image[np.random.default_rng(0).random(image.shape) < 0.2] = np.nan
    spikes = {tuple(p) for p in np.argwhere(np.isfinite(image))[500::4000].tolist()}
    assert flagged(spiked(image, spikes), detector=detector) == spikes
    assert (np.isfinite(levar.detect(image, detector=detector).score) == np.isfinite(image)).all()


def test_a_lone_valid_pixel_has_a_score():
    image = CLEAN.copy()
    image[10:15, 10:15] = np.nan
    image[12, 12] = 100
    assert 0 < ar(image).score[12, 12] < 4


@pytest.mark.parametrize("method", ["exact", "approx"])
@pytest.mark.parametrize(("count", "value"), [(1, 65535), (25, 65535), (3, 1e30)])
def test_hot_pixels_hide_nothing(gulfport, count, value, method):
    image, truth = gulfport
    hot = np.random.default_rng(0).choice(np.flatnonzero(~truth), count)
    image.flat[hot] = value
    result = levar.detect(image, recipe=PAPER, method=method)
    mask = result.score > result.threshold
    assert (mask & truth).sum() >= 44
    assert mask.flat[hot].all()
    assert "Hot pixels" in result.notes[0]
    unguarded = levar.detect(image, recipe=PAPER, hot_pixel_guard=False)
    assert (unguarded.score[truth] > 4).sum() < 10


@pytest.mark.parametrize("width", [1, 10, 150])
def test_a_frame_of_zeros_changes_nothing(gulfport, width):
    image, _ = gulfport
    result = levar.detect(np.pad(image, width))
    inner = (slice(width, -width),) * 2
    np.testing.assert_allclose(result.score[inner], levar.detect(image).score, rtol=1e-7)
    assert np.isfinite(result.score).sum() == image.size
    assert "no-data" in result.notes[0]
    assert np.isfinite(levar.detect(np.pad(image, width), fill_guard=False).score).all()


def test_fill_is_only_what_touches_the_border():
    image = CLEAN.copy()
    image[:, :20] = image[30:40, :60] = image[10:30, 50:60] = 0  # a hook
    image[60, 60] = 0
    assert flagged(image) == {(60, 60)}


def test_fill_around_a_texture_of_mean_zero():
    assert len(flagged(np.pad(texture((60, 60), level=0), 100))) <= 1


def test_levels_of_a_smooth_8_bit_picture_are_not_fill():
    sky = np.tile(np.linspace(100, 110, 200), (150, 1)).astype(np.uint8)
    sky[70, 50] = 160
    assert np.isfinite(levar.detect(sky).score).all()
    assert (70, 50) in flagged(sky)


@by_default_and_by_ar
def test_spots_on_a_constant_ground(detector):
    image = np.full((120, 120), 50.0)
    image[20:22, 20:22] = image[70:73, 90:93] = image[100, 30] = 80
    found = flagged(image, detector=detector)
    assert {(20, 20), (71, 91), (100, 30)} <= found
    assert all(image[pixel] == 80 for pixel in found)


@pytest.mark.parametrize("detector", levar.DETECTORS)
@pytest.mark.parametrize("value", [0, 0.1, 65535])
def test_a_constant_cube_flags_nothing(detector, value):
    result = levar.detect(np.full((5, 40, 40), value), channel_axis=0, detector=detector)
    assert (result.score <= result.threshold).all()


@pytest.mark.parametrize("dtype", ["f4", "u2", ">i2", "f2", "u1"])
@pytest.mark.parametrize("bands", [None, [1, 2, 3], [0, 2, 3, 5]])
def test_band_mean_in_every_layout(dtype, bands):
    cube = (2 * CUBE).astype(dtype)
    expected = ar(cube[bands or slice(None)].mean(axis=0, dtype=float)).score
    for axis in range(3):
        for order in "CF":
            stored = np.moveaxis(cube, 0, axis).copy(order)
            score = ar(stored, channel_axis=axis, bands=bands).score
            np.testing.assert_allclose(score, expected, rtol=1e-7)
    score = ar(cube[:, ::-1], channel_axis=0, bands=bands).score
    np.testing.assert_allclose(score[::-1], expected, rtol=1e-7)


def test_bands_by_wavelength():
    scene = levar.Scene(CUBE, [860, 880, 900, 920, 950, 990], good_bands=[1, 1, 1, 0, 1, 1])
    assert levar.detect(scene).bands == (0, 1, 2, 4, 5)
    assert levar.detect(scene, wavelengths=905).bands == (2,)
    assert levar.detect(scene, wavelengths=(880, 950)).bands == (1, 2, 4)
    assert levar.detect(scene, wavelengths=[(940, 999), (850, 885)]).bands == (0, 1, 4, 5)
    assert levar.detect(scene, bands=3).bands == (3,)
    typed = levar.detect(levar.Scene(CUBE), wavelength_range=(500, 1000), wavelengths=900)
    assert (typed.bands, typed.band_wavelengths) == ((4,), (900,))
    assert len(levar.detect(scene, wavelengths=500, wavelengths_optional=True).bands) == 5


@pytest.mark.parametrize("empty", [np.nan, -9999.9])
def test_empty_bands_and_no_data(empty):
    cube = CUBE.astype("f4")
    cube[2] = cube[3:, 20:30, 25:35] = cube[4, 5:9, 5:9] = empty
    scene = levar.Scene(cube, nodata=-9999.9)
    result = levar.detect(scene)
    assert result.bands == (0, 1, 3, 4, 5)
    assert np.isnan(result.score).sum() == (~scene.valid).sum() == 100
    assert np.isfinite(levar.detect(scene, bands=[0, 1]).score).all()


def test_unit_scaling_flags_the_same_pixels():
    image = spiked(CLEAN, [(5, 5)])
    score = levar.detect(image, scaling="unit").score
    assert (score.min(), score.max()) == (0, 1)
    assert flagged(image, scaling="unit") == {(5, 5)}
    assert not flagged(np.full((30, 30), 3.3), scaling="unit")


def test_the_recipe_repeats_a_run_from_a_generator():
    first = levar.detect(CLEAN, method="approx", rng=np.random.default_rng(7))
    np.testing.assert_array_equal(levar.detect(CLEAN, recipe=first.recipe).score, first.score)
    assert (levar.detect(CLEAN, method="approx").score != first.score).any()


def test_a_scene_may_be_a_stack_with_several_axes():
    cubes = np.stack([texture((30, 34), seed) for seed in range(18)]).reshape(2, 3, 3, 30, 34)
    cubes[1, 2, 0, 5, 5] = cubes[1, 2, :, 9, 9] = np.nan
    scene = levar.Scene(cubes, [500, 600, 700], channel_axis=2)
    result = levar.detect(scene)
    np.testing.assert_array_equal(np.isfinite(result.score), scene.valid)
    expected = levar.detect(cubes[1, 2], channel_axis=0)
    np.testing.assert_allclose(result.score[1, 2], expected.score)
    assert result.notes == tuple(f"Plane 1, 2: {note}" for note in expected.notes)


def test_stacks_are_scored_plane_by_plane():
    planes = CUBE.copy()
    planes[1] = np.nan
    result = levar.detect(planes, stack=True)
    np.testing.assert_array_equal(result.score[3], levar.detect(CUBE[3]).score)
    assert np.isnan(result.score[1]).all()
    assert result.notes[0].startswith("Plane 1")
    cubes = np.moveaxis(CUBE.reshape(2, 3, 40, 50), 1, -1)
    expected = levar.detect(CUBE[3:], channel_axis=0).score
    np.testing.assert_allclose(levar.detect(cubes, channel_axis=-1).score[1], expected)


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (CUBE, {}, "channel_axis"),
        (CUBE, {"channel_axis": 3}, "channel_axis=3"),
        (CUBE, {"channel_axis": 0, "bands": 6}, "0 to 5"),
        (CUBE, {"channel_axis": 0, "wavelengths": 900}, "not known"),
        (levar.Scene(CUBE, range(400, 700, 50)), {"wavelengths": 900}, "400 to 650"),
        (levar.Scene(CUBE, range(400, 700, 50)), {"wavelengths": [(1, 500), (2e3, 3e3)]}, "2000"),
        (CLEAN, {"detector": "magic"}, "magic"),
        (CLEAN, {"odrer": 2}, "odrer"),
        (CLEAN, {"mask": np.zeros(CLEAN.shape, bool)}, "No pixel"),
        (CLEAN[:3, :3], {}, "too few"),
        (CLEAN[:1], {"detector": "ar"}, "order"),
        (CLEAN[0], {}, "rows and columns"),
    ],
)
def test_bad_input(data, options, words):
    with pytest.raises(ValueError, match=words):
        levar.detect(data, **options)
