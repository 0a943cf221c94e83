import dask.array as da
import numpy as np
import pytest
import reference

import levar


def columns_within(offsets, order):
    return [k for k, offset in enumerate(offsets) if (np.abs(offset) <= order).all()]


@pytest.mark.parametrize(
    ("shape", "highest", "support"),
    [((50, 60), (3, 2), "causal"), ((40, 40), (1, 2), "full"), ((900,), (6,), "causal"),
     ((10, 12, 14), (1, 2, 1), "causal"), ((1, 300), (0, 4), "causal")],
)  # fmt: skip
def test_every_order_matches_a_dense_fit_on_the_same_pixels(shape, highest, support):
    data = reference.texture(shape, level=60000)
    data.flat[200] = np.nan
    selection = levar.select_order(data, highest, support=support)
    offsets = reference.box(highest, causal=support == "causal")
    rows, fitted = reference.design(data[None], offsets)
    y, count = data[fitted], fitted.sum()
    assert (selection.count, len(selection.table)) == (count, np.prod(np.add(highest, 1)))
    for row in selection.table:
        x = rows[fitted][:, columns_within(offsets, row["order"])]
        variance = np.mean((y - x @ np.linalg.lstsq(x, y)[0]) ** 2)
        deviance = count * (np.log(2 * np.pi * variance) + 1)
        assert row["coefficients"] == x.shape[1]
        assert row["noise_variance"] == pytest.approx(variance, rel=1e-8)
        assert row["aic"] == pytest.approx(deviance + 2 * (x.shape[1] + 1), abs=1e-4)
        assert row["bic"] == pytest.approx(deviance + np.log(count) * (x.shape[1] + 1), abs=1e-4)
        assert selection.scores[tuple(row["order"])] == row["bic"]
    assert selection.scores[selection.order] == selection.scores.min()


def test_mse_is_measured_on_pixels_that_were_held_out():
    series = reference.texture((403,), level=0)
    selection = levar.select_order(series, 4, criterion="mse")
    rows, fitted = reference.design(series[None], [(-lag,) for lag in range(1, 5)])
    x, y = rows[fitted], series[fitted]

    def cross_validated(cut, order):
        sides = [slice(cut), slice(cut, None)]
        fits = [np.linalg.lstsq(x[side, :order], y[side])[0] for side in sides[::-1]]
        errors = [y[side] - x[side, :order] @ phi for side, phi in zip(sides, fits, strict=True)]
        return np.mean(np.concatenate(errors) ** 2)

    tables = [[cross_validated(cut, order) for order in range(5)] for cut in range(195, 205)]
    assert any(np.allclose(selection.scores, table, rtol=1e-9) for table in tables)
    assert selection.count == len(y)
    assert (selection.table["mse"][1:] > selection.table["noise_variance"][1:]).all()


@pytest.mark.parametrize("method", ["ols", "approx"])
def test_mse_stays_near_the_order_in_a_region_off_to_one_side(method):
    found = []
    for seed in range(10):
        image = levar.simulate((200, 600), (2, 1), coefficients=[0.15] * 5, rng=seed).data
        image[:, 250:] = np.nan
        found.append(levar.select_order(image, 5, criterion="mse", method=method, rng=0).order)
    assert (np.array(found) >= (2, 1)).all()
    assert (np.mean(found, axis=0) < (3.5, 2.5)).all()


@pytest.mark.parametrize("method", ["ols", "exact", "approx"])
@pytest.mark.parametrize(
    ("order", "distribution"), [((3, 3), "D1"), ((2, 4), "D3"), ((4, 1), "D2")]
)
def test_bic_recovers_the_order(order, distribution, method):
    def chosen(seed):
        image = levar.simulate((400, 400), order, coefficients=distribution, rng=seed).data
        return levar.select_order(image, 5, method=method, sample_size=8000, rng=seed).order

    assert sum(chosen(seed) == order for seed in range(10)) >= 9


@pytest.mark.parametrize("method", ["uniform", "exact", "approx"])
def test_the_sampled_route_pools_one_sample_a_shell(method):
    image = reference.texture((300, 300))
    assert 590 <= levar.select_order(image, 3, method=method, sample_size=200, rng=0).count <= 600


def test_white_noise_has_order_zero():
    selection = levar.select_order(np.random.default_rng(0).normal(size=(80, 80)), 3)
    assert selection.order == (0, 0)
    assert "pure noise" in selection.summary()


@pytest.mark.parametrize("criterion", ["aic", "bic", "mse"])
@pytest.mark.parametrize("method", ["ols", "exact", "approx"])
def test_the_smallest_perfect_fit_wins(criterion, method):
    def chosen(image):
        selection = levar.select_order(image, 3, criterion=criterion, method=method, rng=0)
        assert np.isfinite(selection.scores).all()
        return selection.order

    rows, columns = np.indices((60, 50))
    assert chosen(np.zeros((60, 50))) == (0, 0)
    assert sum(chosen(np.full((60, 50), 0.3))) == 1
    assert chosen(np.random.default_rng(0).normal(size=50) + 0 * rows) == (1, 0)
    assert sum(chosen(2.0 * rows + columns)) == 2


@pytest.mark.parametrize("criterion", ["bic", "mse"])
def test_chunks_and_scale_change_nothing(criterion):
    image = reference.texture((70, 90))
    expected = levar.select_order(image, 3, criterion=criterion)
    chunked = levar.select_order(da.from_array(image, (17, 23)), 3, criterion=criterion)
    np.testing.assert_allclose(chunked.scores, expected.scores, rtol=1e-8)
    for scale in (1e-30, 1e30):
        assert levar.select_order(image * scale, 3, criterion=criterion).order == expected.order


@pytest.mark.parametrize(
    ("options", "message"),
    [({"criterion": "hq"}, "'hq'"), ({"max_order": (1, 2, 3)}, "max_order"),
     ({"max_order": 0}, "no neighbours"), ({"max_order": 8}, "Only 16 value")],
)  # fmt: skip
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        levar.select_order(reference.texture((12, 12)), **options)
