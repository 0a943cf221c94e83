"""The survey mends what a sensor spoils, leaves a sound scene alone, and says what it did."""

import dask.array as da
import numpy as np
import pytest
from PIL import Image
from scipy import linalg, ndimage

import levar
from levar.blocks import chunks
from levar.blocks.field import Field
from levar.detection.background.components import fit_spectra
from levar.detection.background.strips import busy_share, rows_to_sample
from levar.detection.detectors.spectral.whitening import whitening_of
from levar.detection.preparation import prepare

NOISE = 1.0
TARGET = np.s_[30:33, 40:43]


def ground(bands=24, shape=(64, 80), seed=0):
    """Three materials with smooth spectra, mixed by a texture, plus sensor noise."""
    rng = np.random.default_rng(seed)
    shares = ndimage.gaussian_filter(rng.normal(size=(3, *shape)), (0, 1.5, 1.5), mode="wrap")
    spectra = 1.2 + np.cos(np.outer(np.linspace(0, 3, bands), [0, 1, 2]))
    cube = 500 + 10 * np.tensordot(spectra, shares / shares.std(), 1)
    return cube + rng.normal(0, NOISE, cube.shape)


CUBE = ground()
CUBE[:, *TARGET] += 120 + 60 * np.sin(np.linspace(0, 5, 24))[:, None, None]


def detect(cube, **options):
    return levar.detect(cube, channel_axis=0, **options)


def prepared(cube, nodata=None):
    return prepare(levar.Scene(cube, nodata=nodata, channel_axis=0), levar.Recipe())


def mended(cube, nodata=None):
    found = prepared(cube, nodata)
    return found.field.floats(), " ".join(found.flaws.notes)


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def turned(cube, on):
    return cube.swapaxes(1, 2) if on else cube


def with_holes(cube, value=np.nan, share=0.02):
    return np.where(np.random.default_rng(1).random(cube.shape) < share, value, cube)


def with_stripes(cube, gain, offset, bands):
    rng, shape = np.random.default_rng(2), (bands, 1, cube.shape[2])
    return cube * rng.normal(1, gain, shape) + rng.normal(0, offset, shape)


@pytest.mark.parametrize("bands", [1, 3, 24])
@pytest.mark.parametrize("seed", range(3))
def test_a_sound_scene_is_left_alone(bands, seed):
    cube = ground(bands, seed=seed)
    cube[:, 5, 5] = cube[:, 50:54, 9:13] = cube[:, 8:45, 60:63] = 2000
    cube[0, 40, 20] = 65535
    found = prepared(cube)
    assert found.field.data is cube and found.field.mask is None and not found.flaws.notes


def test_the_real_scenes_keep_every_pixel_and_next_to_every_value(data_dir):
    for path in sorted((data_dir / "scenes").glob("*.mat")):
        cube = levar.read(path).data
        assert (mended(cube)[0] != cube).mean() < 1e-4, path.name


@pytest.mark.parametrize(
    ("value", "nodata"), [(np.nan, None), (np.inf, None), (0, 0), (-9999, None)]
)
def test_missing_values_are_estimated_to_within_the_noise(value, nodata):
    cube = with_holes(CUBE, value)
    values, notes = mended(cube, nodata)
    holes = cube != CUBE
    np.testing.assert_array_equal(values[~holes], CUBE[~holes])
    assert rms((values - CUBE)[holes]) < 1.5 * NOISE
    assert f"{holes.any(axis=0).sum():,} pixel(s) lack some bands" in notes


@pytest.mark.parametrize("detector", [name for name in levar.DETECTORS if name != "lartvad"])
def test_a_pixel_with_most_of_its_bands_is_scored(detector):
    cube = with_holes(CUBE[::4, :40, :50], share=0.03)
    cube[:3, 10:14, 10:15] = np.nan
    scene = levar.Scene(cube, np.linspace(450, 700, 6))
    expected = np.isfinite(cube).sum(axis=0) > 3
    result = levar.detect(scene, detector=detector)
    np.testing.assert_array_equal(np.isfinite(result.score), expected)
    np.testing.assert_array_equal(scene.valid, expected)
    assert f"{1 - expected.mean():.1%} of the pixels ({(~expected).sum()})" in result.notes[0]


@pytest.mark.parametrize("rows", [False, True])
@pytest.mark.parametrize("fault", ["dead", "saturated", "raised", "flickering"])
def test_bad_elements_are_estimated_from_the_other_bands(fault, rows):
    cube, bad = CUBE.copy(), np.s_[[0, 5, 5, 9, 23], :, [0, 20, 21, 41, 79]]
    flicker = np.random.default_rng(0).normal(0, 2000, cube[bad].shape)
    faults = {"dead": 0, "saturated": 4095, "raised": cube[bad] + 900, "flickering": flicker}
    cube[bad] = faults[fault]
    values, notes = mended(turned(cube, rows))
    errors = turned(values, rows) - CUBE
    assert rms(errors[bad]) < 3 * NOISE and np.count_nonzero(errors) == errors[bad].size
    assert notes.startswith(f"5 dead or hot detector element(s), in 5 of the {'rc'[not rows]}")


@pytest.mark.parametrize("rows", [False, True])
@pytest.mark.parametrize(("gain", "offset"), [(0.1, 0), (0, 50), (0.1, 50)])
@pytest.mark.parametrize("bands", [1, 24], ids=["alike in all bands", "each its own"])
def test_stripes_are_evened_out(gain, offset, bands, rows):
    cube = with_stripes(CUBE, gain, offset, bands)
    values, notes = mended(turned(cube, rows))
    before, after = (np.diff(each - CUBE, axis=2) for each in (cube, turned(values, rows)))
    assert rms(after) < 0.1 * rms(before)
    assert notes == f"Stripes in 80 of the {'rows' if rows else 'columns'} were evened out."


def test_a_lone_stripe_goes_and_the_target_on_it_stays():
    cube = CUBE[:1].copy()
    cube[:, :, 41] += 400
    result = detect(cube, detector="ar")
    rows, columns = np.nonzero(result.score > result.threshold)
    assert 41 in columns and set(rows) <= {29, 30, 31, 32, 33}
    assert "Stripes" not in " ".join(detect(cube, detector="ar", repair=False).notes)


@pytest.mark.parametrize("detector", ["spectral", "ar", "var", "rx"])
def test_all_the_flaws_at_once_leave_one_object_in_memory_and_lazily(detector, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_PIXELS", 1500)
    cube = with_holes(with_stripes(CUBE, 0.03, 10, 24), share=0.005)
    cube[[2, 11], :, [10, 41]] = cube[7, 50] = cube[:, 12, 5:70] = 0
    cube[:, 55:58, 60:62] = -9999
    result, lazy = (detect(each, detector=detector) for each in (cube, da.from_array(cube, 24)))
    found = levar.segment(result)
    assert found.count == 1 and found.mask[TARGET].all()
    assert np.isnan(result.score).sum() == 65 + 6
    assert isinstance(lazy.score, da.Array) and lazy.notes == result.notes
    np.testing.assert_allclose(lazy.score, result.score, rtol=1e-4)


@pytest.mark.parametrize("flawed", [False, True])
def test_a_large_cube_is_sampled_alike_and_read_twice(flawed, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_PIXELS", 20000)
    cube, read = ground(20, (300, 250)).astype("f4"), []
    if flawed:
        cube[:, :, :20], cube[3, :, 100], cube[5, 7::50, 7::50] = -9999, 0, np.nan

    def count(block):
        read.append(block.size)
        return block

    lazy = detect(da.from_array(cube, (20, 10, 250)).map_blocks(count, meta=cube[:0]))
    np.testing.assert_allclose(lazy.score, detect(cube).score, rtol=1e-4)
    assert sum(read) < 2.2 * cube.size  # the probes for empty bands take five chunks


def test_the_fit_is_what_the_manual_says():
    cube = ground(8)
    pixels = cube.reshape(8, -1)
    correlation = np.corrcoef(pixels)
    noise = np.array(
        [
            np.linalg.lstsq(np.c_[np.delete(pixels, b, 0).T, np.ones(5120)], pixels[b])[1][0]
            for b in range(8)
        ]
    ) / (5120 * pixels.var(axis=1))
    standard = (pixels - pixels.mean(axis=1, keepdims=True)) / pixels.std(axis=1, keepdims=True)
    spectra = fit_spectra(cube.copy())
    np.testing.assert_allclose(spectra.covariance, correlation, atol=1e-12)
    np.testing.assert_allclose(spectra.noise, noise, rtol=1e-5)
    brightness = 1 / (noise + 0.01) @ standard
    brightness /= brightness.std()
    rest = standard - np.outer(standard @ brightness / 5120, brightness)
    others = linalg.svd(rest / np.sqrt(noise + 0.001)[:, None], full_matrices=False)[2][:3]
    planes = spectra.components(4).projection.of(Field(cube)).reshape(4, -1)
    np.testing.assert_allclose(
        abs(planes), abs(np.vstack([brightness, others * 5120**0.5])), atol=1e-4
    )


@pytest.mark.parametrize("shape", [(64, 80), (400, 500), (40, 6000)], ids=str)
def test_adjacent_pixels_lie_one_unit_apart(shape):
    field = Field(ground(12, shape))
    planes = whitening_of(field).look.components.projection.of(field)
    assert np.square(np.diff(planes)).sum(axis=0).mean() == pytest.approx(1, rel=0.15)


@pytest.mark.parametrize("detector", ["spectral", "var"])
def test_the_units_of_the_bands_do_not_matter(detector):
    units = 10.0 ** np.random.default_rng(0).integers(-6, 7, (24, 1, 1))
    ours, expected = (detect(cube, detector=detector).score for cube in (CUBE * units, CUBE))
    np.testing.assert_allclose(ours, expected, rtol=1e-3)


@pytest.mark.parametrize("detector", ["spectral", "var", "ar"])
@pytest.mark.parametrize("shared", [False, True])
def test_noise_bands_do_not_take_over(detector, shared):
    noise = np.random.default_rng(0).normal(0, 2000, (10, 64, 80))
    cube = np.concatenate([CUBE, noise.cumsum(axis=0) if shared else noise])
    found = levar.segment(detect(cube, detector=detector))
    assert found.count == 1 and found.mask[TARGET].mean() > 0.8


def rectified(cube, fill, order):
    padded = np.pad(cube, ((0, 0), (3, 3), (3, 3)), constant_values=fill)
    return ndimage.rotate(padded, 25, (1, 2), order=order, cval=fill)


@pytest.mark.parametrize("order", [0, 1, 3])
@pytest.mark.parametrize(("fill", "nodata"), [(-9999, None), (-9999, -9999), (0, None)])
def test_a_blended_rim_is_left_out(fill, nodata, order):
    cube = rectified(CUBE[::2], fill, order)
    result = levar.detect(levar.Scene(cube, nodata=nodata, channel_axis=0))
    inside = rectified(np.ones((1, 64, 80)), 0, 1)[0] > 0.999
    kept = np.isfinite(result.score)
    assert kept.sum() >= (1, 0.97, None, 0.7)[order] * inside.sum()
    assert levar.segment(result).count == 1
    assert any("rim" in note for note in result.notes) == (order > 0)


@pytest.mark.parametrize(
    ("bands", "gap", "value"),
    [
        (1, np.s_[20, 20:70], 0),
        (24, np.s_[5:60, 20], 0),
        (1, np.s_[:, 20], 333),
        (1, np.s_[20, 30], -9999),
        (3, np.s_[20:25, 30:33], np.finfo("f4").min),
    ],
)
def test_markers_and_dropped_lines_are_not_scored(bands, gap, value):
    cube, holed = CUBE[:bands].copy(), CUBE[:bands].copy()
    cube[:, *gap], holed[:, *gap] = value, np.nan
    result = detect(cube)
    np.testing.assert_allclose(result.score, detect(holed).score, rtol=1e-5)
    assert f"({np.isnan(holed[0]).sum()}) were not scored" in result.notes[0]


def test_bands_full_of_an_undeclared_marker_are_left_out():
    result = detect(np.concatenate([CUBE[:3], np.full((4, 64, 80), -9999)]))
    np.testing.assert_allclose(result.score, detect(CUBE[:3]).score, rtol=1e-4)
    assert result.bands == (0, 1, 2)
    assert (result.flaws.marker, result.flaws.empty_bands) == (-9999, (3, 4, 5, 6))


def test_a_dead_element_costs_no_pixel_its_score():
    cube = CUBE[::8].copy()
    cube[0, :, 20], cube[1, 10] = 0, np.nan
    assert np.isfinite(detect(cube).score).all()


def test_a_marker_in_a_large_picture_is_no_data():
    picture = np.random.default_rng(0).normal(100, 9, (1, 600, 600)).round()
    picture[0, np.setdiff1d(np.arange(300, 400), rows_to_sample(Field(picture)))[0], 7] = -9999
    assert np.isnan(mended(picture)[0]).sum() == 1


def test_a_marker_among_measured_values_is_data():
    air = np.random.default_rng(0).normal(-1000, 10, (64, 80)).round()
    assert np.isfinite(levar.detect(air).score).all()


@pytest.mark.parametrize("wrap", [np.uint8, float, "0 to 1"])
@pytest.mark.parametrize("sky", [0, 180, 255])
def test_flat_sky_is_not_fill(sky, wrap):
    picture = (ground(1, (100, 120))[0] - 400).clip(5, 250).round()
    picture[:50], picture[20:22, 60:62] = sky, 90
    result = levar.detect(picture / 255 if isinstance(wrap, str) else picture.astype(wrap))
    assert np.isfinite(result.score).all() and levar.segment(result).mask[20:22, 60:62].all()


def test_no_real_sky_is_fill(data_dir):
    for path in sorted((data_dir / "more").glob("infrared*/*[0-9].png"))[::2]:
        found = prepare(levar.read(path), levar.Recipe(repair=False))
        assert found.field.mask is None or found.field.mask.mean() > 0.98, path.name


@pytest.mark.parametrize("frame", [0, 255])
def test_a_frame_around_a_picture_is_fill(frame):
    picture = (ground(1)[0] - 400).clip(5, 250).astype(np.uint8)
    assert np.isfinite(levar.detect(np.pad(picture, 9, constant_values=frame)).score).sum() == 5120


def test_the_notes_account_for_every_unscored_pixel():
    cube = rectified(CUBE[::3], -9999, 1)
    cube[:, 40:44, 40:44] = np.nan
    rows, columns = np.indices(cube.shape[1:])
    result = levar.detect(levar.Scene(cube, valid=rows > 25, channel_axis=0), mask=columns > 30)
    said = [note for note in result.notes if "were not scored" in note]
    counts = [int(note.split("(")[1].split(")")[0].replace(",", "")) for note in said]
    assert len(said) == 5 and sum(counts) == np.isnan(result.score).sum()


def test_only_a_scene_that_is_mostly_calm_has_a_busy_share():
    land = ground(1, (64, 200))
    water = np.random.default_rng(0).normal(400, NOISE, (1, 64, 1800))
    assert busy_share(Field(np.dstack([land, water]))) == pytest.approx(0.1, abs=0.02)
    water[:, 10:50, 100:1700:60] += 500
    spots = ndimage.gaussian_filter(water, (0, 0, 2))
    assert busy_share(Field(land)) == busy_share(Field(spots)) == 1


def test_past_the_limit_on_bands_only_their_mean_is_scored():
    cube = with_holes(CUBE[:, :20, :20].repeat(100, axis=0))
    assert np.isfinite(detect(cube, detector="ar").score).all()
    with pytest.raises(ValueError, match="2,400 bands"):
        detect(cube)


def test_what_holds_for_every_plane_is_said_once():
    mask = np.indices((64, 80))[1] < 60
    (note,) = levar.detect(ground(5), stack=True, mask=mask).notes
    assert note.startswith("Every plane: 25.0% of the pixels")


def test_one_lazy_band_is_surveyed_in_one_read():
    read = []
    band = da.from_array(CUBE[:1], 16).map_blocks(lambda a: read.append(a.size) or a, meta=CUBE[:0])
    prepared(band)
    assert sum(read) == band.size


@pytest.mark.parametrize("detector", ["spectral", "ar", "var"])
def test_land_beside_much_water_is_neither_hot_nor_flagged(detector):
    water = np.random.default_rng(0).normal(480, 0.1, (6, 64, 720))
    result = detect(np.dstack([CUBE[::4], water]), detector=detector)
    flagged = levar.segment(result).mask
    assert flagged[TARGET].any() and flagged[:, :80].mean() < 0.02
    assert not result.notes


def test_much_water_does_not_raise_the_threshold_above_a_towns_many_targets(data_dir):
    town = levar.read(data_dir / "scenes" / "abu-urban-4.mat")
    land = np.asarray(town.data[::4], float)
    water = np.random.default_rng(0).normal(0, 0.003 * land.mean(), (len(land), 100, 800))
    flagged = levar.segment(detect(np.dstack([water + 0.1 * land.mean(), land]))).mask
    assert flagged[:, 800:][town.truth].mean() > 0.5


@pytest.mark.parametrize("level", [0, 1e-6, 50])
@pytest.mark.parametrize("bands", [1, 3])
def test_a_spot_that_the_sample_misses_is_found_on_a_constant_ground(bands, level):
    cube = np.full((bands, 700, 700), float(level))
    row = np.setdiff1d(np.arange(300, 400), rows_to_sample(Field(cube)))[0]
    cube[-1, row, 300] += 0.2 * level or 1e-3
    assert np.argwhere(levar.segment(detect(cube)).mask).tolist() == [[row, 300]]


@pytest.mark.parametrize("value", [0, -1, 32767, 65535])
@pytest.mark.parametrize("bands", [1, 3, 24])
@pytest.mark.parametrize("where", [np.s_[10:18, 10:18], np.s_[10:50, 20:60], np.s_[:12, 30:42]])
def test_a_black_or_saturated_patch_is_data(value, bands, where):
    cube = CUBE[:bands].copy()
    cube[:, *where] = value
    np.testing.assert_array_equal(mended(cube)[0], cube)


@pytest.mark.parametrize("seed", range(8))
def test_what_is_left_out_does_not_depend_on_the_unit_or_the_number_type(seed):
    rng = np.random.default_rng(seed)
    picture = (ground(1, seed=seed) - rng.uniform(400, 520)).clip(0, 255).round()
    picture = np.pad(picture, ((0, 0), *rng.integers(0, 12, (2, 2))))
    forms = picture.astype("u1"), picture.astype("u2") * 64, picture / 255, picture * 1e6
    first, *others = (prepared(each).scored for each in forms)
    assert all((first == other).all() for other in others)


def test_a_constant_with_something_in_it_is_scored_and_reported():
    picture = np.pad(ground(1), ((0, 0), (60, 0), (0, 0)))
    assert prepared(picture).flaws.unscored == {"fill": 60 * 80}
    picture[0, 20:22, 30:32] = 500
    result = detect(picture)
    assert (result.flaws.unscored, result.flaws.possible_fill) == ({}, 0)
    assert "A constant 0" in result.notes[0]


@pytest.mark.parametrize(("pitch", "sigma"), [(4, 0.6), (6, 1), (8, 1), (11, 1.5), (16, 2)])
@pytest.mark.parametrize("bands", [1, 8])
def test_a_regular_grid_of_spots_is_no_pattern_of_stripes(pitch, sigma, bands):
    grid = np.zeros((160, 200))
    grid[pitch // 2 :: pitch, pitch // 2 :: pitch] = 1
    spots = ndimage.gaussian_filter(grid, sigma, truncate=2)
    cube = np.random.default_rng(0).normal(100, 1, (bands, 160, 200)) + 30 * spots / spots.max()
    assert not prepared(cube).flaws.notes


@pytest.mark.parametrize("quality", [50, 85, 95])
@pytest.mark.parametrize("seed", range(3))
def test_the_stairs_of_a_rounded_slope_are_no_stripes(quality, seed, tmp_path):
    rng = np.random.default_rng(seed)
    slope = np.linspace(*rng.uniform(60, 170, 2), 384)[:, None, None] + rng.uniform(0, 70, 3)
    sky = slope + rng.normal(0, rng.uniform(0.5, 2.5), (384, 256, 3))
    Image.fromarray(sky.astype("u1")).save(tmp_path / "sky.jpg", quality=quality)
    assert not prepared(levar.read(tmp_path / "sky.jpg").data).flaws.stripes


def test_the_findings_name_the_scenes_own_bands():
    cube = CUBE.copy()
    cube[:2] = -9999
    cube[7, :, 20] = 0
    flaws = detect(cube, bands=range(1, 24)).flaws
    assert (flaws.empty_bands, flaws.dead_elements) == ((1,), {"columns": ((7, 20),)})


def test_strewn_markers_are_no_data():
    values, notes = mended(with_holes(CUBE, -9999, 0.003), np.nan)
    assert "-9999 was taken for no-data" in notes
    assert rms(values - CUBE) < NOISE


def test_zeros_that_were_measured_are_data():
    counts = np.random.default_rng(0).poisson(3, CUBE.shape)
    for cube in counts, (CUBE - 470).clip(0):
        assert "no-data" not in mended(cube)[1]


@pytest.mark.parametrize(("sky", "scale"), [(255, 1), (200, 257)])
def test_sky_is_scored_when_the_scene_has_its_value_elsewhere(sky, scale):
    picture = np.random.default_rng(0).normal(100, 3, (70, 90)).astype("u2")
    picture[:30] = picture[40:46, 10:16] = sky
    assert not np.isnan(mended(picture[None] * scale)[0]).any()


@pytest.mark.parametrize("bands", [np.s_[12:], np.s_[4:5]])
def test_the_band_average_undoes_other_units(bands):
    cube = CUBE.copy()
    cube[bands] *= 1000
    result = detect(cube, detector="ar")
    assert "in other units" in result.notes[0]
    np.testing.assert_allclose(result.score, detect(CUBE, detector="ar").score, rtol=1e-6)


@pytest.mark.parametrize("detector", ["spectral", "ar"])
def test_a_stack_takes_the_median_threshold_of_its_planes_that_are_not_blank(detector):
    planes = [np.random.default_rng(0).standard_t(tail, (6, 48, 48)) for tail in (2, 3, 50)]
    own = [detect(plane, detector=detector).threshold for plane in planes]
    stack = np.stack([*planes, *np.ones((4, 6, 48, 48))])
    assert levar.detect(stack, channel_axis=1, detector=detector).threshold == np.median(own)
    assert detector == "ar" or min(own) < np.median(own)
