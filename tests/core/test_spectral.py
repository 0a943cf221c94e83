import dask.array as da
import numpy as np
import pytest
from grounds import colour, flagged, ground, spectral
from scipy import ndimage
from skimage.io import imread
from sklearn.metrics import f1_score

import levar
from levar.blocks import tiles
from levar.blocks.field import Field
from levar.detection.detectors.ar import pooled_leverage
from levar.detection.detectors.spectral.clutter import Lines
from levar.detection.detectors.spectral.contrast import Framed, contrast_of
from levar.detection.detectors.spectral.look import Scale
from levar.detection.detectors.spectral.morphology import dilated, opened
from levar.detection.detectors.spectral.outlines import outlined
from levar.detection.detectors.spectral.whitening import whitening_of

DIRECTIONS = [(a, b) for a in (-1, 0, 1) for b in (-1, 0, 1) if a or b]


def shifted(planes, down, right):
    padded = np.pad(planes, [(0, 0), (50, 50), (50, 50)], constant_values=np.nan)
    height, width = planes.shape[1:]
    return padded[:, 50 + down : 50 + down + height, 50 + right : 50 + right + width]


def plain_contrast(planes, straight, diagonal):
    rays = np.ma.masked_invalid(
        [
            [((planes - shifted(planes, a * r, b * r)) ** 2).sum(axis=0) for r in distances]
            for a, b in DIRECTIONS
            for distances in [diagonal if a and b else straight]
        ]
    )
    means = rays.mean(axis=1)
    whole = np.ma.masked_where(np.ma.getmaskarray(rays)[:, -1], means)
    whole = np.ma.sort(whole, axis=0)
    of_two = (len(straight) == 1) & (whole.count(axis=0) == 8)
    whole = np.ma.where(of_two, whole[:2].mean(axis=0), whole[0])
    return whole.filled(means.min(axis=0).filled(1)) + 0 * planes[0]


def plain_clutter(level, line, spread):
    level = np.pad(level, spread, constant_values=np.nan)
    valid, lasting = np.isfinite(level), np.full(level.shape, -np.inf)
    for a, b in [(0, 1), (1, 0), (1, 1), (1, -1), (1, 2), (2, 1), (1, -2), (2, -1)]:
        count = round(line / np.hypot(a, b))
        steps = [(a * k, b * k) for k in range(-count, count + 1)]
        values = np.concatenate([shifted(level[None], *step) for step in steps])
        fits = valid & (np.isfinite(values[0]) | np.isfinite(values[-1]))
        lowest = np.where(fits, np.fmin.reduce(values), -np.inf)
        for step in steps:
            lasting = np.fmax(lasting, shifted(lowest[None], *step)[0])
    lasting = ndimage.maximum_filter(lasting, 2 * spread + 1)[spread:-spread, spread:-spread]
    return np.where(np.isinf(lasting), 0, lasting)


def square(side, size=128, bands=1, height=25, at=None):
    """A square on white noise, and its truth."""
    at = (size - side) // 2 - 2 if at is None else at
    truth = np.zeros((size, size), bool)
    truth[at : at + side, at : at + side] = True
    return np.random.default_rng(side).normal(100, 1, (bands, size, size)) + height * truth, truth


def test_the_score_at_one_size_is_what_the_manual_says():
    cube = ground(6)
    cube[:, 30:33, 40:44] += colour(6)
    look = whitening_of(Field(cube)).look
    planes = look.components.projection.of(Field(cube)).astype(float)
    ar = pooled_leverage(Field(planes[:1]), levar.Recipe(), pattern_only=True).score
    runs = ar.ravel()[: ar.size // 32 * 32].reshape(-1, 32)
    ar *= 0.2 / np.minimum(runs, 5 * np.median(runs, axis=1, keepdims=True)).mean()
    contrast = plain_contrast(planes, (3, 6, 12), (2, 4, 8))
    floor = 0.08
    evidence = (contrast + floor) ** 0.7 * (ar + floor) ** 0.3
    own = evidence / plain_clutter(evidence, 10, 2)
    ring = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]])
    raised = np.minimum(own, ndimage.maximum_filter(own, footprint=ring, mode="constant"))
    for _ in range(3):
        raised = np.minimum(ndimage.maximum_filter(raised, 3), 2 * own)
    expected = np.maximum(own, raised**0.8 * own**0.2)
    np.testing.assert_allclose(spectral(cube, target_size=6).score, expected, rtol=5e-3)


def test_the_ar_factor_is_the_leverage_of_a_rows_pattern():
    image = ground(1, (20, 24))
    rows = np.stack([shifted(image, *step)[0, 1:-1, 1:-1] for step in DIRECTIONS], -1)
    patterns = (rows - rows.mean(axis=-1, keepdims=True)).reshape(-1, 8)
    left = np.linalg.svd(patterns, full_matrices=False)[0][:, :7]
    leverage = (left**2).sum(axis=1).reshape(1, 18, 22) * len(left) / 8
    expected = np.min([shifted(leverage, *step)[0, 1:-1, 1:-1] for step in DIRECTIONS], axis=0)
    found = pooled_leverage(Field(image), levar.Recipe(), pattern_only=True).score
    np.testing.assert_allclose(found[2:-2, 2:-2], expected, rtol=1e-6)


@pytest.mark.parametrize("shape", [(60, 47), (9, 50), (1, 30), (5, 5)])
@pytest.mark.parametrize("missing", [0, 0.3])
def test_contrast_and_clutter_match_plain_numpy(shape, missing):
    rng = np.random.default_rng(1)
    planes = rng.normal(size=(3, *shape)).astype("f4")
    planes[:, rng.random(shape) < missing] = np.nan
    whole = tuple(slice(0, side) for side in shape)
    for size, rays in (6, [(3, 6, 12), (2, 4, 8)]), (18, [[24], [18]]):
        framed = Framed.of(planes, whole, Scale(size).reach)
        found = contrast_of(framed.planes, framed.core, Scale(size).rays)
        np.testing.assert_allclose(found, plain_contrast(planes, *rays), rtol=1e-5)
    clutter = Lines(10).clutter(planes[0], whole, (0, 0))
    np.testing.assert_array_equal(clutter, plain_clutter(planes[0], 10, 2))


@pytest.mark.parametrize("missing", [0, 0.3])
def test_long_lines_are_followed_through_the_centres_of_cells(missing):
    rng = np.random.default_rng(1)
    level = rng.normal(size=(105, 90)).astype("f4")
    level[rng.random(level.shape) < missing] = np.nan
    expected = plain_clutter(level[1::3, 1::3], 7, 1).repeat(3, 0).repeat(3, 1)
    found = Lines(21).clutter(level, (slice(0, 105), slice(0, 90)), (0, 0))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("shape", [(40, 31), (1, 9), (3, 2)])
@pytest.mark.parametrize("radius", [1, 2, 5])
def test_dilation_and_opening_match_scipy(shape, radius):
    image = np.random.default_rng(0).normal(size=shape).astype("f4")
    square = {"size": 2 * radius + 1, "mode": "nearest"}
    np.testing.assert_array_equal(dilated(image, radius), ndimage.grey_dilation(image, **square))
    np.testing.assert_array_equal(opened(image, radius), ndimage.grey_opening(image, **square))


@pytest.mark.parametrize(("bands", "target_size"), [(12, None), (1, None), (3, 8), (3, 60)])
def test_tiles_do_not_show(bands, target_size, monkeypatch):
    cube = ground(bands, (303, 352), smooth=1.5 if bands > 1 else 0)
    down, right = np.indices(cube.shape[1:])
    cube += colour(3)[:1] * (abs(down - 200 - 60 * np.sin(right / 50)) < 5)
    cube[:, 100:103, 175:178] += 3
    whole = spectral(cube, target_size=target_size)
    pieces = tiles._pieces
    monkeypatch.setattr(tiles, "_pieces", lambda shape, pixels, halo: pieces(shape, 2**13, 99))
    tiled = spectral(cube, target_size=target_size)
    assert repr(tiled) == repr(whole)
    np.testing.assert_allclose(tiled.score, whole.score, rtol=1e-4)


@pytest.mark.parametrize("height", [25, -25])
@pytest.mark.parametrize("side", [1, 2, 3, 5, 7, 9, 13, 19, 26, 37, 40])
def test_a_square_of_any_size_is_one_object_that_covers_it(side, height):
    for cube, truth in square(side, height=height), square(side, 160, 5, height, at=12):
        result = spectral(cube)
        assert (flagged(result) == truth).all()
        assert result.target_size == side
        if side <= 9:
            assert flagged(levar.detect(cube, channel_axis=0, detector="ar"))[truth].all()


def test_targets_of_several_sizes_are_found_together():
    cube, truth = square(35, 256)
    for at, side in (20, 1), (50, 4), (190, 15):
        truth[at : at + side, 200 : 200 + side] = True
        cube[0, at : at + side, 200 : 200 + side] -= 20
    assert (flagged(spectral(cube)) == truth).all()


def test_the_ar_settings_apply():
    cube, truth = square(3, 64, 3)
    changes = [{}, {"order": 2}, {"method": "approx"}, {"method": "approx", "seed": 1}]
    changes += [{"method": "approx", "sample_size": 100}]
    results = [spectral(cube, **change) for change in changes]
    assert len({result.score.tobytes() for result in results}) == len(changes)
    assert all((flagged(result) == truth).all() for result in results)


@pytest.mark.parametrize("heights", [(9, 9), (8, 50)])
@pytest.mark.parametrize("side", [1, 3])
def test_many_targets_are_not_taken_for_background(side, heights):
    rng = np.random.default_rng(0)
    spots = np.zeros((20, 18, 20, 18))
    spots[:, 8 : 8 + side, :, 8 : 8 + side] = np.geomspace(*heights, 400).reshape(20, 1, 20, 1)
    image = rng.normal(100, 1, (1, 360, 360)) + spots.reshape(360, 360)
    assert 360 <= levar.segment(spectral(image)).count <= 400


def test_noisy_single_pixels_do_not_become_objects():
    rng = np.random.default_rng(0)
    image, truth = 100 + rng.standard_t(3, (1, 400, 400)), np.zeros((400, 400), bool)
    truth[200:204, 100:104] = True
    found = levar.segment(spectral(image + 25 * truth))
    assert found.mask[truth].all() and found.count <= 5


def test_one_step_of_rounding_is_no_target():
    rng = np.random.default_rng(0)
    sky = np.rint(np.linspace(20, 24, 300) + rng.normal(0, 0.12, (1, 300, 300))).astype("u1")
    sky[0, 100:103, 50:53] += 15
    assert levar.segment(spectral(sky)).table["area"].tolist() == [9]


def test_a_faint_part_joins_its_object_but_is_none_alone():
    level = np.zeros((40, 40), "f4")
    level[10, 10:12], level[10, 12:14], level[30, 10:12] = np.log([40, 15, 15])[:, None]
    score = np.exp(outlined(level, lone_penalty=0))
    assert np.argwhere(score > 25).tolist() == [[10, column] for column in range(10, 14)]
    assert score[10, 10] > score[10, 12]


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


def test_target_size_is_a_hint():
    cube = ground(shape=(240, 240))
    disc = np.hypot(*np.ogrid[-100:140, -120:120]) < 28
    cube += colour(12) * disc
    cube[:, 200, 30] += 15
    hinted = spectral(cube, target_size=60)
    assert flagged(hinted)[disc].mean() > 0.99 and hinted.target_size == 60
    assert np.argwhere(flagged(hinted) & ~disc).tolist() == [[200, 30]]
    assert flagged(spectral(cube, target_size=6))[disc].mean() < 0.5
    assert spectral(ground()).target_size is None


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
def test_flips_and_transposes_find_the_same(turn):
    cube = ground(shape=(150, 131))
    cube[:, 10:14, 100:103] += colour(12)
    cube[3, 60:70, 20:25] = np.nan
    turned, upright = spectral(turn(cube)), spectral(cube)
    np.testing.assert_array_equal(flagged(turned), turn(flagged(upright)))
    assert np.median(abs(turned.score / turn(upright.score) - 1)) < 0.02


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
    assert repr(lazy) == repr(eager)  # the threshold, the target size and the notes
    score = lazy.score.compute()
    np.testing.assert_allclose(score, eager.score, rtol=1e-5)
    # Sums in another order differ by 1e-12, which can round a rare pixel to the next float32.
    same = np.isclose(score, eager.score, rtol=1e-9, atol=0, equal_nan=True)
    assert hot or same.mean() > 0.999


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
    # A repeated band has no noise of its own, which shifts the components' weights a little.
    assert np.quantile(abs(spectral(padded).score / spectral(cube).score - 1), 0.95) < 0.15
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


@pytest.mark.parametrize(
    ("files", "least"),
    [
        ("scenes/*.mat", (0.993, 0.76, 0.77)),
        ("more/muufl-panels.mat", (0.995, 0.8, 0)),
        ("more/had100-colour/*[0-9].png", (0.992, 0.86, 0.77)),
        ("more/infrared/*[0-9].png", (0.997, 0.89, 0.7)),
        ("more/infrared-noisy/*[0-9].png", (0.99, 0.66, 0.36)),
    ],
)
def test_accuracy_on_real_data(data_dir, files, least):
    curves, agreements = [], []
    for path in sorted(data_dir.glob(files)):
        scene = levar.read(path)
        marks = path.with_name(f"{path.stem}_gt.png")
        truth = imread(marks) > 0 if scene.truth is None else scene.truth
        result = levar.detect(scene, detector="spectral")
        curves.append(levar.roc(result, truth))
        for rival in ("rx", "ar") if files.startswith("scenes") else ():
            theirs = levar.roc(levar.detect(scene, detector=rival), truth).auc
            assert curves[-1].auc >= theirs - 0.006, path.name
        agreements.append(levar.agreement(levar.segment(result), truth))
    ranks = np.mean([(curve.auc, curve.average_precision) for curve in curves], axis=0)
    pooled = sum(agreements[1:], agreements[0])
    assert (np.append(ranks, pooled.object_f1) >= least).all()
    assert "panels" not in files or pooled.object_recall == 1
