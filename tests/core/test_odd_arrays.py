"""Every odd array, through every route: the answer of a plain float64 copy, or a clear error."""

import dask.array as da
import numpy as np
import pytest
import xarray
from reference import texture
from sklearn.metrics import roc_auc_score

import levar

SPOT = (9, 12)
CUBE = np.stack([texture((20, 24), seed) for seed in range(3)]).round()
CUBE[:, *SPOT] += 60
TRUTH = np.zeros(CUBE.shape[1:], bool)
TRUTH[SPOT] = True

ROUTES = {
    **{name: {"detector": name} for name in levar.DETECTORS if name != "spots"},
    **{f"{name} flat": {"detector": name, "flatten": 3} for name in ("ar", "spectral", "rx")},
    **{method: {"denoise": method} for method in ("gaussian", "median", "nl-means")},
    "approx": {"method": "approx"},
    "unit": {"scaling": "unit"},
    "skin": {"recipe": levar.PRESETS["Paper, skin"]},
    "stack": {"stack": True},
}


def changed(index, value):
    cube = CUBE.copy()
    cube[index] = value
    return cube


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


HOLES = np.s_[:, 3:5, 4]
HOLED = changed(HOLES, np.nan)
BITS = CUBE > 100

# Each odd array, and the plain one whose score it must have.
SAME = {
    "infinite": (changed(HOLES, [np.inf, -np.inf]), HOLED),
    "masked": (np.ma.array(changed(HOLES, 1e9), mask=np.isnan(HOLED)), HOLED),
    "masked integers": (np.ma.array(CUBE.astype("u1"), mask=np.isnan(HOLED)), HOLED),
    "bool": (BITS, BITS.astype(float)),
    "float16": (CUBE.astype("f2"), CUBE),
    "big-endian": (CUBE.astype(">i2"), CUBE),
    "read-only": (read_only(CUBE), CUBE),
    "strided": (CUBE.repeat(2, axis=2)[:, ::-1].copy("F")[:, ::-1, ::2], CUBE),
    "tiny": (CUBE * 1e-30, CUBE),
    "huge": (CUBE * 1e30, CUBE),
    "tiny float32": ((CUBE * 2.0**-100).astype("f4"), CUBE),
    "huge float32": ((CUBE * 2.0**100).astype("f4"), CUBE),
    "uint8 sums": (CUBE.astype("u1"), CUBE),
    "int64 sums": (CUBE.astype("i8") << 55, CUBE),
    "list": (CUBE.tolist(), CUBE),
    "labelled": (xarray.DataArray(CUBE, dims=("band", "y", "x")), CUBE),
    "dask": (da.from_array(HOLED, (2, 20, 13)), HOLED),
}


def run(cube, route):
    """Detect, then segment; the score comes back in memory."""
    result = levar.detect(cube, channel_axis=0, **ROUTES[route])
    return np.asarray(result.score), levar.segment(result)


@pytest.fixture(scope="module")
def plain_answers():
    return {}


# The slow solver reads its input as the others do, so a few kinds are enough for it.
PAIRS = [(k, r) for k in SAME for r in ROUTES if r != "lartvad" or k in ("masked", "tiny", "dask")]


@pytest.mark.parametrize(("kind", "route"), PAIRS)
def test_the_form_of_an_array_changes_nothing(kind, route, plain_answers):
    odd, plain = SAME[kind]
    if (kind, route) == ("bool", "skin"):
        with pytest.raises(ValueError, match="No skin was found"):
            run(odd, route)
        return
    if (id(plain), route) not in plain_answers:
        plain_answers[id(plain), route] = run(plain, route)
    expected, expected_objects = plain_answers[id(plain), route]
    score, found = run(odd, route)
    np.testing.assert_allclose(score, expected, rtol=1e-3, atol=1e-6)
    np.testing.assert_array_equal(found.mask, expected_objects.mask)
    truth, valid = np.broadcast_to(TRUTH, score.shape), np.isfinite(score)
    auc = roc_auc_score(truth[valid], score[valid])
    assert levar.roc(score, truth).auc == pytest.approx(auc)
    assert auc > 0.95 or kind == "bool" or route == "median"


@pytest.mark.parametrize(
    "form",
    [np.uint8, np.float16, read_only, np.asfortranarray, lambda a: a.astype(">i2"), da.from_array],
)
def test_the_form_of_a_picture_changes_no_spot(form):
    """One pixel is no spot, so this detector has a picture of its own."""
    spot = np.exp(-(np.hypot(*np.ogrid[-30:34, -40:30]) ** 2) / 12)
    skin = np.reshape([200, 150, 130], (3, 1, 1)) - np.multiply.outer([10, 45, 35], spot)
    picture = (skin + np.random.default_rng(0).normal(size=skin.shape)).round()
    ours, expected = (
        levar.detect(each, channel_axis=0, detector="spots") for each in (form(picture), picture)
    )
    np.testing.assert_allclose(ours.score, expected.score, rtol=1e-3, atol=1e-3)
    assert levar.segment(ours).mask[30, 40]


@pytest.mark.parametrize("kind", SAME)
def test_leverage_of_odd_arrays(kind):
    odd, plain = SAME[kind]
    np.testing.assert_allclose(levar.leverage(odd), levar.leverage(plain), rtol=1e-7)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("value", [0, 0.1, -1e30, np.uint16(65535), True])
def test_a_constant_flags_nothing(value, route):
    score, found = run(np.full(CUBE.shape, value), route)
    assert np.isfinite(score).all()
    assert found.count == 0


@pytest.mark.parametrize("route", [route for route in ROUTES if route != "stack"])
@pytest.mark.parametrize("value", [np.nan, np.inf, 0, 100])
def test_a_dead_band_hides_nothing(value, route):
    cube = np.concatenate([CUBE, np.full((1, *TRUTH.shape), value)])
    score, _ = run(cube, route)
    assert np.isfinite(score).all()
    assert score[SPOT] > np.percentile(score, 95) or route == "median"


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (3, 3), (1, 24), (20, 1)])
def test_a_sliver_is_scored_or_refused(shape, route):
    try:
        score, found = run(CUBE[:, : shape[0], : shape[1]], route)
    except ValueError as error:
        assert any(word in str(error) for word in ("too few", "too small", "needs", "order"))
    else:
        assert np.isfinite(score).all()
        assert found.count == 0


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("cube", "error", "words"),
    [
        (CUBE * np.nan, ValueError, "No pixel"),
        (CUBE * np.inf, ValueError, "No pixel"),
        (np.ma.masked_all(CUBE.shape), ValueError, "No pixel"),
        (CUBE * 1j, TypeError, "real numbers"),
        (CUBE.astype(str), TypeError, "real numbers"),
        (CUBE[:, :0], ValueError, "at least one pixel"),
    ],
)
def test_what_cannot_be_scored_is_refused(cube, error, words, route):
    with pytest.raises(error, match=words):
        run(cube, route)


@pytest.mark.parametrize("truth", [TRUTH & False, TRUTH | True, TRUTH.T, TRUTH[1:]])
def test_a_truth_of_one_class_or_another_shape_is_refused(truth):
    score = CUBE[0]
    with pytest.raises(ValueError, match=r"(?i)truth"):
        levar.roc(score, truth)
    with pytest.raises(ValueError, match=r"(?i)truth"):
        levar.segment(score, threshold="f1", truth=truth)
