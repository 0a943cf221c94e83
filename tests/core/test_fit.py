import dask.array as da
import numpy as np
import pytest
import reference
import zarr
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import correlate
from statsmodels.api import OLS
from statsmodels.tsa.ar_model import AutoReg

import levar

METHODS = ["ols", "uniform", "exact", "approx"]
SAMPLED = METHODS[1:]


def dense(array, offsets):
    """X, y and the fitted pixels."""
    rows, fitted = reference.design(np.asarray(array, float)[None], offsets)
    return rows[fitted], np.asarray(array, float)[fitted], fitted


@pytest.fixture(scope="module")
def image():
    return reference.texture((70, 90))


def test_a_series_gives_what_statsmodels_gives():
    series = levar.simulate(20_000, coefficients=[0.6, -0.3, 0.2], rng=0).data + 3
    model, theirs = levar.fit(series, 12), AutoReg(series, 12, trend="n").fit()
    assert model.offsets.tolist() == [[-lag] for lag in range(1, 13)]
    np.testing.assert_allclose(model.coefficients, theirs.params, atol=1e-10)
    np.testing.assert_allclose(model.residuals[12:], theirs.resid, atol=1e-9)
    np.testing.assert_allclose(
        [model.noise_variance, model.aic, model.bic], [theirs.sigma2, theirs.aic, theirs.bic]
    )


def test_raw_ecg_counts_give_what_statsmodels_gives(data_dir):
    counts = np.load(data_dir / "series" / "mitdb-100-mlii.npy")[:40_000]
    theirs = AutoReg(counts.astype(float), 20, trend="n").fit()
    np.testing.assert_allclose(levar.fit(counts, 20).coefficients, theirs.params, atol=1e-8)


@pytest.mark.parametrize("support", ["causal", "full", [(0, -3), (2, 1), (-1, 0)]])
def test_an_image_with_gaps_matches_dense_least_squares(image, support):
    image = np.where(np.random.default_rng(0).random(image.shape) < 0.01, np.nan, image)
    mask = np.ones(image.shape, bool)
    mask[20:30, 10:50] = False
    model = levar.fit(image, (1, 2), support=support, mask=mask)
    x, y, fitted = dense(np.where(mask, image, np.nan), model.offsets)
    theirs = OLS(y, x).fit()
    np.testing.assert_allclose(model.coefficients, theirs.params, atol=1e-9)
    np.testing.assert_allclose(model.standard_errors, theirs.bse, rtol=1e-7)
    np.testing.assert_allclose(model.p_values, theirs.pvalues, atol=1e-7)
    np.testing.assert_allclose(model.residuals[fitted], theirs.resid, atol=1e-8)
    np.testing.assert_allclose(model.prediction[fitted], theirs.fittedvalues, atol=1e-8)
    leverage = levar.leverage(image, (1, 2), support=support, mask=mask)
    assert (np.isfinite(model.residuals) == np.isfinite(leverage)).all()
    assert model.count == fitted.sum() == model.sampled_mask().sum()


def test_a_volume_is_fitted():
    volume = reference.texture((12, 14, 16))
    model = levar.fit(volume, (1, 0, 2))
    x, y, _ = dense(volume, model.offsets)
    np.testing.assert_allclose(model.coefficients, np.linalg.lstsq(x, y)[0], atol=1e-9)
    assert model.kernel.shape == (3, 1, 5)


@pytest.mark.parametrize("ground", [60000.0, 500.0 * np.add.outer(np.arange(80), np.arange(80))])
def test_raw_counts_and_ramps_lose_no_accuracy(ground):
    image = ground + np.random.default_rng(0).normal(size=(80, 80))
    model = levar.fit(image, 2)
    x, y, _ = dense(image, model.offsets)
    np.testing.assert_allclose(model.coefficients, np.linalg.lstsq(x, y)[0], atol=1e-8)


def test_the_kernel_predicts_by_correlation(image):
    model = levar.fit(image, (1, 2))
    other = reference.texture((30, 40), seed=1)
    np.testing.assert_allclose(
        model.predict(other)[1:, 2:], correlate(other, model.kernel)[1:, 2:], atol=1e-9
    )
    assert model.by_offset[-1, -2] == model.kernel[0, 0]
    assert np.isnan(model.as_kernel(model.p_values)[1, 2])


@pytest.mark.parametrize("method", SAMPLED)
def test_a_sampled_fit_is_plain_least_squares_on_its_pixels(image, method):
    mask = np.ones(image.shape, bool)
    mask[:, 60:] = False
    model = levar.fit(image, 2, method=method, mask=mask, sample_size=300, rng=0)
    x, y, fitted = dense(np.where(mask, image, np.nan), model.offsets)
    drawn = model.sampled_mask()[fitted]
    assert drawn.sum() == model.sample_size == len(model.sampled) == 300
    theirs = OLS(y[drawn], x[drawn]).fit()
    np.testing.assert_allclose(model.coefficients, theirs.params, atol=1e-7)
    np.testing.assert_allclose(model.standard_errors, theirs.bse, rtol=1e-6)
    np.testing.assert_allclose(model.noise_variance, theirs.scale, rtol=1e-6)
    deviance = len(y) * (np.log(2 * np.pi * np.mean((y - x @ theirs.params) ** 2)) + 1)
    np.testing.assert_allclose(model.aic, deviance + 2 * 9, rtol=1e-6)
    again = levar.fit(image, 2, method=method, mask=mask, sample_size=300, rng=0)
    assert (again.sampled == model.sampled).all()


@pytest.mark.parametrize("method", SAMPLED)
def test_pixels_are_drawn_by_their_leverage(method):
    noise = np.random.default_rng(0).normal(size=(400, 400))
    noise[:100] *= 4
    share = 0.25 if method == "uniform" else np.nansum(levar.leverage(noise)[:100]) / 8
    model = levar.fit(noise, support="full", method=method, sample_size=2000, rng=0)
    assert np.mean(model.sampled[:, 0] < 100) == pytest.approx(share, abs=0.04)


@pytest.mark.parametrize("function", [levar.fit, levar.select_order, levar.leverage])
def test_a_sample_size_without_a_sample_is_named(image, function):
    with pytest.warns(UserWarning, match="sample_size had no effect") as said:
        function(image, 2, sample_size=300)
    assert said[0].filename == __file__


def test_the_sample_size_is_given_or_default_or_from_a_bound(image):
    def size(**options):
        return levar.fit(image, 2, method="exact", rng=0, **options).sample_size

    assert size() == 68 * 88 // 8
    assert size(epsilon=0.3, delta=0.05) == np.ceil(8 * np.log(64 / 0.05) / 0.09)
    assert size(sample_size=10**9) == 68 * 88


@pytest.mark.parametrize("distribution", ["D1", "D2", "D3"])
def test_leverage_samples_beat_uniform_ones_on_the_papers_simulation(distribution):
    errors = dict.fromkeys(SAMPLED, 0.0)
    for seed in range(6):
        truth = levar.simulate((500, 500), (5, 5), coefficients=distribution, rng=seed)
        for method in SAMPLED:
            model = levar.fit(truth.data, 5, method=method, sample_size=10_000, rng=seed)
            errors[method] += np.mean((model.coefficients - truth.coefficients) ** 2)
    assert errors["approx"] < 2 * errors["exact"]
    assert errors["approx"] < errors["uniform"] / 5


@pytest.mark.parametrize("method", METHODS)
def test_null_coefficients_are_rejected_one_time_in_twenty(method):
    true = {(0, -1): 0.4, (-1, 0): 0.3}
    p_values = []
    for seed in range(80):
        data = levar.simulate((60, 60), coefficients=true, stationary=True, rng=seed).data
        model = levar.fit(data, 4, method=method, sample_size=500, rng=seed)
        p_values += [
            p for k, p in zip(model.by_offset, model.p_values, strict=True) if k not in true
        ]
    assert 0.035 < np.mean(np.array(p_values) < 0.05) < 0.065


def test_only_a_non_causal_summary_carries_the_warning(image):
    assert "not causal" in levar.fit(image, support="full").summary()
    assert "not causal" not in str(levar.fit(image, support=[(-1, 1), (0, -1), (-1, -1)]))
    model = levar.fit(image)
    assert f"{model.coefficients[0]:.6f}" in model.summary()


ROWS, COLUMNS = np.indices((40, 50))
DEGENERATE = {
    "zeros": np.zeros((40, 50)),
    "constant": np.full((40, 50), 0.1),
    "plane": 3.0 * ROWS - COLUMNS,
    "stripes": np.random.default_rng(0).normal(size=50) + 0 * ROWS,
    "last pixel": (ROWS + COLUMNS == 88).astype(float),
    "one spot": (ROWS == 20) & (COLUMNS == 20),
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", DEGENERATE)
def test_rank_deficient_input_gives_the_best_prediction(name, method):
    model = levar.fit(DEGENERATE[name], 2, method=method, sample_size=1500, rng=0)
    x, y, fitted = dense(DEGENERATE[name], model.offsets)
    np.testing.assert_allclose(model.prediction[fitted], x @ np.linalg.lstsq(x, y)[0], atol=1e-7)
    np.testing.assert_allclose(model.prediction[fitted], x @ model.coefficients, atol=1e-7)
    assert model.noise_variance >= 0
    assert not np.isnan(model.aic)
    assert np.isnan(model.standard_errors).sum() == 8 - model.rank
    assert ("perfect" in model.summary()) == (model.noise_variance == 0)


@given(st.sampled_from([1e-150, 1e-30, -1.0, 1e30, 1e150]), st.sampled_from(METHODS))
def test_the_fit_ignores_scale(image, scale, method):
    options = {"method": method, "sample_size": 10**6}
    plain, scaled = levar.fit(image, **options), levar.fit(image * scale, **options)
    np.testing.assert_allclose(scaled.coefficients, plain.coefficients, atol=1e-7)
    np.testing.assert_allclose(scaled.standard_errors, plain.standard_errors, rtol=1e-6)
    np.testing.assert_allclose(scaled.residuals / scale, plain.residuals, atol=1e-6)
    np.testing.assert_allclose(scaled.prediction / scale, plain.prediction, atol=1e-6)
    np.testing.assert_allclose(scaled.noise_variance / scale**2, plain.noise_variance)


@pytest.mark.parametrize("dtype", [">u2", "f2", "u1", "?"])
def test_any_real_type_is_fitted(dtype):
    stored = (
        np.random.default_rng(0).integers(0, 2 if dtype == "?" else 250, (40, 80)).astype(dtype)
    )
    stored.flags.writeable = False
    expected = levar.fit(stored[:, ::2].astype(float)).coefficients
    np.testing.assert_allclose(levar.fit(stored[:, ::2]).coefficients, expected, atol=1e-10)


def test_dask_zarr_and_memory_maps_give_the_same_fit(image, tmp_path):
    expected = levar.fit(image, (2, 1))
    np.save(tmp_path / "image.npy", image)
    stored = zarr.create_array(tmp_path / "image.zarr", data=image, chunks=(16, 32))
    chunked = da.from_array(image, chunks=(13, 29))
    for array in (np.load(tmp_path / "image.npy", mmap_mode="r"), stored, chunked):
        model = levar.fit(array, (2, 1))
        np.testing.assert_allclose(model.coefficients, expected.coefficients, atol=1e-10)
        np.testing.assert_allclose(model.residuals, expected.residuals, atol=1e-9)
        assert isinstance(model.residuals, da.Array) == (array is chunked)
    sampled = [levar.fit(each, method="approx", rng=0).sampled for each in (image, chunked)]
    assert (sampled[0] == sampled[1]).all()


def test_a_large_file_is_fitted_block_by_block(image, tmp_path, monkeypatch):
    monkeypatch.setattr("levar.blocks.field.LAZY_BYTES", 1000)
    monkeypatch.setattr("levar.blocks.chunks.LAZY_BYTES", 1000)
    monkeypatch.setattr("levar.blocks.chunks.CHUNK_PIXELS", 1000)
    np.save(tmp_path / "image.npy", image)
    model = levar.fit(np.load(tmp_path / "image.npy", mmap_mode="r"))
    assert model.residuals.npartitions > 1
    np.testing.assert_allclose(model.residuals, levar.fit(image).residuals, atol=1e-9)


@pytest.mark.parametrize("method", SAMPLED)
@pytest.mark.parametrize("function", ["fit", "select_order"])
def test_sampling_refuses_what_it_cannot_hold_and_names_ols(function, method):
    huge = da.zeros((200_000, 200_000), chunks=20_000)
    with pytest.raises(ValueError, match='Use method="ols"'):
        getattr(levar, function)(huge, method=method)


@pytest.mark.parametrize(
    ("array", "options", "message"),
    [
        (np.ones((3, 3)), {"support": "full"}, "Only 1 value"),
        (np.ones((1, 50)), {}, "may be 0"),
        (np.full((9, 9), np.nan), {}, "No pixel"),
        (np.ones((9, 9), complex), {}, "real numbers"),
        (np.ones((9, 9)), {"method": "lev"}, "'lev'"),
        (np.ones((9, 9)), {"order": 400}, "limit"),
        (np.ones((9, 9)), {"mask": np.ones((3, 3))}, r"\(3, 3\)"),
        (np.ones((9, 9)), {"method": "exact", "sample_size": 3}, "at least 4"),
        (np.ones((9, 9)), {"method": "exact", "epsilon": 2}, "between 0 and 1"),
        (np.ones((9, 9)), {"method": "exact", "delta": 0.1}, "needs an epsilon"),
        (np.ones((9, 9)), {"epsilon": 0.1, "sample_size": 50}, "only one"),
    ],
)
def test_bad_input_is_named(array, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        levar.fit(array, **options)


@pytest.mark.parametrize("method", METHODS)
def test_a_fit_reports_rising_progress_and_can_be_cancelled(image, method):
    shares = []
    levar.fit(image, 2, method=method, progress=shares.append)
    assert (np.diff(shares) > -1e-12).all()
    assert shares[-1] == 1

    def stop(share):
        raise levar.Cancelled

    with pytest.raises(levar.Cancelled):
        levar.fit(image, 2, method=method, progress=stop)
