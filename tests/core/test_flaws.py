"""Ordinary flaws must not hide targets: fill, sparse bands, hot pixels, a constant ground."""

import dask.array as da
import numpy as np
import pytest
from phantoms import judge, phantom
from reference import texture
from scipy import ndimage

import levar

CUBE = np.stack([texture((40, 50), seed) for seed in range(5)])
ROWS, COLUMNS = np.indices(CUBE.shape[1:])
DISC = np.hypot(ROWS - 20, COLUMNS - 25) < 19
QUICK = [name for name in levar.DETECTORS if name not in ("lartvad", "spots")]


def detect(cube, **options):
    return levar.detect(cube, channel_axis=0, **options)


def assert_same(result, expected):
    np.testing.assert_allclose(result.score, expected.score, rtol=1e-6)


@pytest.mark.parametrize(
    "options", [*({"detector": name} for name in QUICK), {"flatten": 4}, {"margin": 1}]
)
@pytest.mark.parametrize("value", [0, -9999])
def test_fill_inside_a_region_is_found(options, value):
    swath = ROWS + COLUMNS // 4 > 20
    cube = np.where(swath, CUBE, value)
    expected = detect(np.where(swath, CUBE, np.nan), mask=DISC, **options)
    assert_same(detect(cube, mask=DISC, **options), expected)


@pytest.mark.parametrize("wrap", [np.asarray, lambda cube: da.from_array(cube, 25)])
def test_fill_behind_declared_no_data_is_found(wrap):
    framed = np.pad(CUBE, ((0, 0), (6, 6), (6, 6)))
    framed[:, :2] = framed[:, -2:] = framed[..., :2] = framed[..., -2:] = np.nan
    score = detect(wrap(framed)).score
    np.testing.assert_allclose(score[6:-6, 6:-6], detect(CUBE).score, rtol=1e-7)


def test_a_usual_marker_at_the_border_is_fill_everywhere():
    cube = CUBE.copy()
    cube[:, :3, :3] = cube[:, 20:24, 20:24] = -9999
    assert_same(detect(cube), detect(np.where(cube == -9999, np.nan, cube)))


def test_a_picture_is_judged_alike_as_floats():
    sky = np.tile(np.linspace(10, 20, 200), (150, 1)).astype(np.uint8)
    assert np.isfinite(levar.detect(sky.astype(float)).score).all()


@pytest.mark.parametrize("options", [{}, {"support": "causal"}])
@pytest.mark.parametrize("ground", [0, 50])
@pytest.mark.parametrize("sizes", [(1,), (5,), (1, 2, 3, 5, 9), (1, 3, 25)])
def test_spots_on_a_constant_ground(sizes, ground, options):
    image = np.full((160, 160), ground, np.uint8)
    for number, size in enumerate(sizes):
        image[25 * number + 9 :][:size, 28 * number + 9 :][:, :size] = 80
    mask = levar.segment(levar.detect(image, **options)).mask
    spots = ndimage.label(image == 80)[0]
    assert set(spots[mask]) >= {n + 1 for n, size in enumerate(sizes) if size < 20}
    assert spots[mask].all() or "support" in options


@pytest.mark.parametrize("wrap", [np.asarray, np.ma.masked_invalid, lambda a: da.from_array(a, 25)])
@pytest.mark.parametrize(
    "lacking", [ROWS > 3, ~DISC, np.random.default_rng(0).random((40, 50)) < 0.5]
)
def test_a_sparse_band_is_left_out(lacking, wrap):
    cube = CUBE.copy()
    cube[2, lacking] = np.nan
    result = detect(wrap(cube))
    assert_same(result, detect(CUBE, bands=[0, 1, 3, 4]))
    assert result.notes[-1].endswith("left out: 2.")
    assert levar.Scene(cube).valid is None
    assert levar.detect(levar.Scene(cube, [1, 2, 3, 3.5, 5]), wavelengths=3).bands == (3,)
    assert detect(cube, bands=2, detector="rx").bands == (2,)


@pytest.mark.parametrize("detector", QUICK)
@pytest.mark.parametrize("outside", [0, np.nan, 1e30])
def test_what_is_outside_a_region_affects_nothing(outside, detector):
    cube = CUBE.copy()
    cube[1, DISC] = cube[3, ~DISC] = np.nan
    result = detect(cube, mask=DISC, detector=detector)
    assert result.bands == (0, 2, 3, 4)
    assert_same(detect(np.where(DISC, cube, outside), mask=DISC, detector=detector), result)


def test_a_margin_without_a_region_is_reported():
    assert "no region" in detect(CUBE, margin=3).notes[0]


@pytest.mark.parametrize("detector", ["ar", "spectral", "var", "ar3d", "rx"])
@pytest.mark.parametrize("count", [1, 25])
def test_hot_pixels_hide_no_aircraft(data_dir, count, detector):
    scene = levar.read(data_dir / "scenes" / "abu-airport-4.mat")
    cube, truth = scene.data[::6].astype(float, order="C"), scene.truth
    before = levar.segment(detect(cube, detector=detector)).mask
    hot = np.random.default_rng(0).choice(np.flatnonzero(~truth), count)
    cube.reshape(len(cube), -1)[:, hot] = 65535
    after = levar.segment(detect(cube, detector=detector)).mask
    assert after.flat[hot].all()
    assert after[truth].sum() >= 0.75 * before[truth].sum()


@pytest.mark.parametrize("shading", ["side", "lamp"])
def test_plain_flattening_finds_smooth_spots_on_a_face(shading):
    made = phantom(0, widths=(2, 3), shading=shading)
    found = levar.segment(levar.detect(made.scene, mask=made.face, detector="ar", flatten=8))
    assert judge(made, found) == (0, 0, 0)
