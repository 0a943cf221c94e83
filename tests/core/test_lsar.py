import dask.array as da
import numpy as np
import pytest
from scipy.stats import norm
from statsmodels.tsa.stattools import levinson_durbin_pacf, pacf

import levar


def series_of_order(order, length, seed):
    """A series whose last partial autocorrelation is plainly not zero."""
    partial = np.random.default_rng(seed).uniform(-0.2, 0.2, order + 1)
    partial[[0, -1]] = 1, 0.2
    return levar.simulate(length, coefficients=levinson_durbin_pacf(partial)[0], rng=seed)


@pytest.fixture(scope="module")
def series():
    return series_of_order(6, 30_000, 0).data + 50


def test_the_exact_pacf_is_that_of_statsmodels(series):
    found = levar.lsar(series, 15, rng=0)
    np.testing.assert_allclose(found.exact_pacf, pacf(series, 15, "ols"), atol=1e-3)
    assert found.pacf[0] == 1
    assert np.abs(found.pacf - found.exact_pacf).max() < found.band
    assert found.band == pytest.approx(
        norm.isf(0.025 / 15) * np.sqrt(1 / found.sample_size + 1 / len(series)), rel=1e-3
    )
    assert found.order == found.exact.order == 6
    assert "LSAR chooses order 6" in found.summary()


def test_errors_and_residuals_match_their_definitions(series):
    found = levar.lsar(series, 10, sample_size=2000, rng=0)
    windows = np.lib.stride_tricks.sliding_window_view(series - series.mean(), 11)
    x, y = windows[:, 5::-1], windows[:, 6]
    best, phi = np.linalg.lstsq(x, y)[0], found.coefficients
    error = np.linalg.norm(phi - best) / np.linalg.norm(best)
    ratio = np.linalg.norm(y - x @ phi) / np.linalg.norm(y - x @ best)
    assert found.coefficient_error[6] == pytest.approx(error, rel=1e-6)
    assert found.residual_ratio[6] == pytest.approx(ratio, rel=1e-8)
    assert 1 + 1e-5 < ratio < 1.01
    np.testing.assert_allclose(found.residuals[6 : 6 + len(y)], y - x @ phi, atol=1e-9)
    assert found.pacf[6] == phi[-1]
    assert found.offsets.shape == (6, 1)


def test_the_leverage_is_close_to_the_exact_one(series):
    found = levar.lsar(series, 10, sample_size=3000, rng=0)
    exact = levar.leverage(series - series.mean(), 10, support="causal")
    assert (np.isnan(found.leverage) == np.isnan(exact)).all()
    assert 1e-4 < np.nanmedian(np.abs(found.leverage / exact - 1)) < 0.05


def test_reweighting_aims_at_the_fit_to_the_whole_series():
    quiet = levar.simulate(90_000, coefficients=[0.8], sigma=1, rng=0).data
    loud = levar.simulate(10_000, coefficients=[-0.5], sigma=4, rng=1).data
    found = levar.lsar(np.concatenate([quiet, loud]), 1, sample_size=20_000, rng=0)
    assert found.pacf[1] == pytest.approx(found.exact_pacf[1], abs=0.03)


@pytest.mark.parametrize(("order", "highest"), [(20, 50), (100, 110)])
def test_the_order_is_recovered(order, highest):
    def chosen(seed):
        series = series_of_order(order, 60_000, seed).data
        return levar.lsar(series, highest, sample_size=2000, rng=seed).order

    assert sum(chosen(seed) == order for seed in range(10)) >= 9


@pytest.mark.parametrize(("length", "highest"), [(200, None), (300, 60), (5000, 30)])
def test_white_noise_seldom_gets_an_order(length, highest):
    noises = np.random.default_rng(0).normal(size=(30, length))
    assert sum(levar.lsar(noise, highest, rng=0).order > 0 for noise in noises) <= 4


def test_gaps_masks_and_dask_agree(series):
    known = np.arange(len(series)) % 1000 != 7
    expected = levar.lsar(np.where(known, series, np.nan), 10, rng=0)
    assert expected.order == 6
    for found in (
        levar.lsar(np.where(known, series, 1e9), 10, mask=known, rng=0),
        levar.lsar(np.ma.array(series, mask=~known), 10, rng=0),
        levar.lsar(da.from_array(series, 7000), 10, mask=known, rng=0),
    ):
        np.testing.assert_allclose(found.pacf, expected.pacf, atol=1e-9)


def test_series_without_noise_get_their_own_recurrence():
    constant = levar.lsar(np.full(500, 0.1), rng=0)
    assert (constant.order, constant.noise_variance) == (0, 0)
    assert not constant.pacf[1:].any()
    wave = levar.lsar(np.sin(np.arange(2000) * np.pi / 10), rng=0)
    np.testing.assert_allclose(wave.coefficients, [2 * np.cos(np.pi / 10), -1], atol=1e-8)
    assert np.isfinite(wave.residual_ratio).all()
    assert levar.lsar(np.arange(1000), rng=0).order == 2


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [(np.ones((9, 9)), {}, r"\(9, 9\)"), (np.full(50, np.nan), {}, "None of the 50"),
     (np.arange(50), {"max_order": 0}, "at least 1"), (np.arange(50), {"max_order": 30}, "Only 20"),
     (np.arange(50), {"max_order": 5000}, "limit"), (da.zeros(2**35, chunks=2**30), {}, '"ols"')],
)  # fmt: skip
def test_bad_input_is_named(data, options, message):
    with pytest.raises(ValueError, match=message):
        levar.lsar(data, **options)


def test_one_column_is_a_series():
    series = levar.simulate(2000, coefficients=0.5, rng=0).data
    expected = levar.lsar(series, 5, rng=0).pacf
    np.testing.assert_array_equal(levar.lsar(series[:, None], 5, rng=0).pacf, expected)
