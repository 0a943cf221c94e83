import tracemalloc

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from reference import box, qr_leverage, svd_leverage, texture

import levar
from levar.blocks.threads import on_this_thread
from levar.engine import rows as engine_rows

RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=(70, 90))
ROW, COL = np.indices(NOISE.shape).astype(float)


def assert_close(ours, theirs, rtol=1e-8):
    np.testing.assert_allclose(ours, theirs, rtol=rtol, atol=1e-15)


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(engine_rows.Design, "tile_pixels", 300)


@pytest.mark.parametrize("support", ["full", "causal"])
@pytest.mark.parametrize(
    ("shape", "order"),
    [
        ((60, 75), (1, 1)),
        ((60, 75), (3, 2)),
        ((60, 75), (0, 2)),
        ((1, 500), (0, 3)),
        ((3000,), (7,)),
        ((12, 14, 16), (1, 1, 1)),
        ((6, 7, 8, 9), (1, 0, 1, 1)),
    ],
)
def test_equals_dense_qr(shape, order, support, small_tiles):
    array = texture(shape)
    expected = qr_leverage(array, box(order, support == "causal"))
    assert_close(levar.leverage(array, order=order, support=support), expected)


def test_equals_the_papers_recursion():
    image = texture((40, 50))
    rows, fitted = reference.design(image[None], box((1, 2)))
    expected = reference.recursive_leverage(rows[fitted])
    assert_close(levar.leverage(image, order=(1, 2))[fitted], expected)


def test_own_offsets():
    offsets = [(0, 4), (-3, 1), (2, -2), (5, 0)]
    assert_close(levar.leverage(NOISE, support=offsets), qr_leverage(NOISE, offsets))


@pytest.mark.parametrize("order", [1, 3])
@pytest.mark.parametrize(
    "image",
    [
        60000 + NOISE,
        1000 * ROW + 700 * COL + NOISE,
        np.sin(ROW / 9) * np.cos(COL / 13) + 1e-5 * NOISE,
        np.where((ROW == 0) & (COL == 0), 1e6, NOISE),
    ],
    ids=["raw counts", "steep ramp", "very smooth", "hot corner"],
)
def test_ill_conditioned(image, order):
    assert_close(levar.leverage(image, order=order), qr_leverage(image, box((order, order))))


@pytest.mark.parametrize("method", ["exact", "approx"])
@pytest.mark.parametrize(
    ("image", "rank"),
    [
        (np.full(NOISE.shape, 7.3), 1),
        (0.1 * ROW + 0.37 * COL + 5, 2),
        (np.tile(NOISE[0], (70, 1)), 3),
        ((ROW + COL) % 2, 2),
        (np.sin(0.3 * ROW + 0.2 * COL), 2),
    ],
    ids=["constant", "plane", "stripes", "checks", "wave"],
)
def test_rank_deficient(image, rank, method):
    scores = levar.leverage(image, method=method, rng=0)
    assert np.nansum(scores) == pytest.approx(rank)
    assert np.isfinite(scores[1:-1, 1:-1]).all()
    if method == "exact":
        np.testing.assert_allclose(scores, svd_leverage(image, box((1, 1))), rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize("method", ["exact", "approx"])
def test_zeros_have_no_leverage(method):
    assert not levar.leverage(np.zeros((9, 9)), method=method)[1:-1, 1:-1].any()


@pytest.mark.parametrize("share", [0.01, 0.2])
def test_every_way_to_mark_missing_pixels(share, small_tiles):
    missing = np.random.default_rng(1).random(NOISE.shape) < share
    expected = qr_leverage(np.where(missing, np.nan, NOISE), box((1, 1)))
    assert_close(levar.leverage(np.where(missing, np.nan, NOISE)), expected)
    assert_close(levar.leverage(np.where(missing, -np.inf, NOISE)), expected)
    assert_close(levar.leverage(np.where(missing, 1e300, NOISE), mask=~missing), expected)
    assert_close(levar.leverage(np.ma.array(NOISE, mask=missing)), expected)


def test_a_huge_value_that_no_fitted_row_holds_changes_nothing():
    image = NOISE.copy()
    image[20:25, 20:25] = np.nan
    expected = levar.leverage(image)
    image[22, 22] = 1e30
    assert_close(levar.leverage(image), expected)


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", ">u2", ">f4", "f2", "i8", "u8", "g"])
def test_any_real_type_and_layout(dtype):
    image = np.random.default_rng(2).integers(0, 2 if dtype == "?" else 127, (40, 60)).astype(dtype)
    image.flags.writeable = False
    for view in (image, image.T, image[::-1, ::2]):
        assert_close(levar.leverage(view), qr_leverage(view, box((1, 1))))


@pytest.mark.parametrize("scale", [1e-300, 1e-30, 1e30, 1e300])
def test_extreme_scales(scale):
    assert_close(levar.leverage(scale * (NOISE + 3)), levar.leverage(NOISE + 3))


def test_three_by_three():
    assert levar.leverage(NOISE[:3, :3])[1, 1] == pytest.approx(1)


@pytest.mark.parametrize(
    ("array", "options", "error", "words"),
    [
        (NOISE.astype(complex), {}, TypeError, "complex"),
        (NOISE[:1], {}, ValueError, "order"),
        (np.full((9, 9), np.nan), {}, ValueError, "No pixel"),
        (NOISE, {"order": -1}, ValueError, "-1"),
        (NOISE, {"order": 1.5}, TypeError, "1.5"),
        (NOISE, {"order": 0}, ValueError, "neighbours"),
        (NOISE, {"order": (1, 1, 1)}, ValueError, "2 axes"),
        (NOISE, {"order": 10**20}, ValueError, "limit"),
        (NOISE, {"support": "half"}, ValueError, "half"),
        (NOISE, {"support": [(0, 0)]}, ValueError, "itself"),
        (NOISE, {"support": [(0, 10**9)]}, ValueError, "needs at least"),
        (NOISE, {"method": "fast"}, ValueError, "fast"),
        (NOISE, {"method": "approx", "sample_size": 3}, ValueError, "sample_size"),
        (NOISE, {"mask": np.ones((3, 3))}, ValueError, "shape"),
        (np.broadcast_to(1.0, (10**6, 10**6)), {}, ValueError, "limit"),
        (np.broadcast_to(1.0, (250_000, 250_000)), {}, ValueError, "memory"),
    ],
)
def test_bad_input(array, options, error, words):
    with pytest.raises(error, match=words):
        levar.leverage(array, **options)


def test_approx_is_sampled_and_reproducible():
    image = texture((100, 100))
    exact = levar.leverage(image)
    first, again, other = (levar.leverage(image, method="approx", rng=s) for s in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert 1e-3 < np.nanmedian(np.abs(first / other - 1)) < 0.1
    assert np.nansum(first) == pytest.approx(8)
    assert_close(levar.leverage(image, method="approx", sample_size=10**6), exact, 1e-6)


@pytest.mark.parametrize("size", [100, 1200])
def test_approx_errs_as_much_as_plain_algorithm_1(size):
    image = texture((100, 100)) + 30 * (np.random.default_rng(3).random((100, 100)) < 0.003)
    rows, fitted = reference.design(image[None], box((1, 1)))
    exact = levar.leverage(image)[fitted]

    def error(scores):
        return np.median(np.abs(scores / exact - 1))

    ours = [levar.leverage(image, method="approx", sample_size=size, rng=s) for s in range(12)]
    rng = np.random.default_rng(0)
    plain = [reference.recursive_leverage(rows[fitted], size, rng) for _ in range(12)]
    assert np.mean([error(s[fitted]) for s in ours]) == pytest.approx(
        np.mean([error(s) for s in plain]), rel=0.3
    )


@pytest.mark.parametrize("replace", [False, True])
def test_rows_are_drawn_as_numpy_draws_them(replace):
    from levar.blocks.field import Field
    from levar.blocks.tiles import Tile
    from levar.engine.sampling import RunningLeverage

    values = np.random.default_rng(4).lognormal(size=80)
    design = engine_rows.Design(Field.of(values), np.array([[0]]))
    rng = np.random.default_rng(5)
    patch = design.loader()(Tile.whole(design.source), np.zeros(1))
    running = RunningLeverage(patch, rng)
    running.add_squares(np.array([1.0, 0.0]))
    ours = [running.draw(20, replace=replace) for _ in range(3000)]
    p = values**2 / (values**2).sum()
    theirs = [rng.choice(80, 20, replace=replace, p=p) for _ in range(3000)]
    assert replace or all(len(set(draw)) == 20 for draw in ours)
    counts = [np.bincount(np.ravel(draws), minlength=80) for draws in (ours, theirs)]
    assert (np.abs(counts[0] - counts[1]) <= 4.5 * np.sqrt(counts[0] + counts[1])).all()


@pytest.mark.parametrize("method", ["exact", "approx"])
def test_progress_rises_and_can_cancel(method, small_tiles):
    shares = []
    levar.leverage(NOISE, method=method, progress=shares.append)
    assert shares[-1] == 1
    assert len(shares) > 3
    assert (np.diff(shares) >= -1e-12).all()

    def cancel(share):
        raise levar.Cancelled

    with pytest.raises(levar.Cancelled):
        levar.leverage(NOISE, method=method, progress=cancel)


@pytest.mark.parametrize(("method", "order"), [("exact", 1), ("exact", 7), ("approx", 1)])
def test_memory_is_at_most_two_planes(method, order):
    image = np.random.default_rng(0).random((1500, 1500), np.float32)
    levar.leverage(image[:600], order=order, method=method)  # compile
    tracemalloc.start()
    levar.leverage(image, order=order, method=method)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * 8 * image.size


@st.composite
def cases(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    shape = draw(st.tuples(st.integers(20, 45), st.integers(20, 45)))
    order = draw(st.tuples(st.integers(0, 2), st.integers(0, 2)).filter(any))
    image = rng.normal(draw(st.sampled_from([0, 5, 1e4])), 1, shape)
    return image, rng.random(shape) >= draw(st.sampled_from([0, 0.02])), order


@given(cases())
def test_lies_in_the_unit_interval_and_sums_to_the_rank(case):
    image, mask, order = case
    scores = levar.leverage(image, order=order, mask=mask)
    assert 0 <= np.nanmin(scores) <= np.nanmax(scores) <= 1 + 1e-12
    assert np.nansum(scores) == pytest.approx(len(box(order)))


@given(cases(), st.floats(1e-6, 1e6))
def test_follows_scale_flips_and_transposes(case, scale):
    image, mask, order = case
    scores = levar.leverage(image, order=order, mask=mask)
    assert_close(levar.leverage(-scale * image, order=order, mask=mask), scores, 1e-6)
    assert_close(levar.leverage(image[::-1], order=order, mask=mask[::-1])[::-1], scores)
    assert_close(levar.leverage(image.T, order=order[::-1], mask=mask.T).T, scores)


@given(cases(), st.floats(), st.integers(30, 900))
def test_masked_values_blocks_and_threads_change_nothing(case, hidden, pixels):
    image, mask, order = case
    scores = levar.leverage(image, order=order, mask=mask)
    changed = np.where(mask, image, hidden)
    np.testing.assert_array_equal(levar.leverage(changed, order=order, mask=mask), scores)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(engine_rows.Design, "tile_pixels", pixels)
        tiled = levar.leverage(image, order=order, mask=mask)
        with on_this_thread():
            np.testing.assert_array_equal(levar.leverage(image, order=order, mask=mask), tiled)
    assert_close(tiled, scores)
