import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st

import levar
from levar.models.stability import is_stationary


@pytest.mark.parametrize("stationary", [False, True])
@pytest.mark.parametrize(
    ("shape", "order"), [((5000,), 40), ((90, 101), (2, 3)), ((400, 13), (3, 0)), ((20, 21, 22), 1)]
)
def test_the_data_follow_the_model(shape, order, stationary):
    made = levar.simulate(shape, order, coefficients="D3", stationary=stationary, rng=0)
    rows, fitted = reference.design(made.data[None], made.offsets)
    noise = (made.data - rows @ made.coefficients)[fitted]
    assert made.data.shape == shape
    assert noise.std() == pytest.approx(0.1, rel=0.05)
    assert np.abs(noise).max() < 0.5


def test_without_noise_the_recursion_is_exact():
    made = levar.simulate((30, 70), (2, 20), coefficients="D3", sigma=0, rng=0)
    rows, fitted = reference.design(made.data[None], made.offsets)
    np.testing.assert_allclose(made.data[fitted], rows[fitted] @ made.coefficients, atol=1e-12)


def test_the_papers_start_and_coefficients():
    made = levar.simulate((300, 200), (2, 3), rng=0)
    rows, columns = np.indices(made.data.shape) + 1
    start = (made.data - np.maximum(rows, columns))[(rows <= 2) | (columns <= 3)]
    assert (start.mean(), start.std()) == pytest.approx((0, 1), abs=0.1)
    expected = [(-1) ** -(u + v) * (u + v) / 5 * 0.02 for u, v in made.offsets.tolist()]
    np.testing.assert_allclose(made.coefficients, expected)
    assert (made.offsets == levar.fit(made.data, (2, 3)).offsets).all()

    normal = levar.simulate((30, 30), (20, 25), coefficients="D2", rng=0).coefficients
    uniform = levar.simulate((30, 30), (20, 25), coefficients="D3", rng=0).coefficients
    assert normal.std() == pytest.approx(1 / (5 * 20 * 25), rel=0.1)
    assert np.abs(uniform).max() == pytest.approx(1 / (2 * 21 * 26), rel=0.02)


def test_a_stationary_start_has_the_full_variance_at_once():
    rng = np.random.default_rng(0)
    first = [levar.simulate(2, coefficients=[0.995], sigma=1, rng=rng).data[0] for _ in range(300)]
    assert np.var(first) == pytest.approx(1 / (1 - 0.995**2), rel=0.25)
    options = {"coefficients": [0.9, 0.9, -0.81], "sigma": 1, "stationary": True, "rng": rng}
    corner = [levar.simulate((2, 2), **options).data[0, 0] for _ in range(150)]
    assert np.var(corner) == pytest.approx(1 / 0.19**2, rel=0.3)


def test_a_seed_gives_the_same_data():
    first, again, other = (levar.simulate(300_000, rng=seed).data for seed in (1, 1, 2))
    assert (first == again).all()
    assert len(np.unique([first, other])) == 600_000


@given(st.integers(0, 10**6), st.integers(1, 8))
def test_stationarity_agrees_with_the_roots(seed, order):
    phi = np.random.default_rng(seed).normal(0, 0.4, order)
    inside = np.abs(np.roots([1, *-phi])).max() < 1
    assert is_stationary(-np.arange(1, order + 1)[:, None], phi) == inside


@given(st.integers(0, 10**6))
def test_stationarity_of_order_one_images_agrees_with_the_closed_form(seed):
    a, b, c = phi = np.random.default_rng(seed).uniform(-1, 1, 3)
    expected = abs(a + b) < 1 - c and abs(a - b) < 1 + c
    assert is_stationary(np.array([(0, -1), (-1, 0), (-1, -1)]), phi) == expected


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        (100, {"coefficients": [1.01]}, "explosive"),
        (100, {"coefficients": [1.0]}, "unit root"),
        ((9, 9), {"coefficients": {(0, -1): 0.6, (-1, 0): -0.6}}, "explosive"),
        ((9, 9), {"coefficients": {(0, 1): 0.1}}, "from -order to 0"),
        ((9, 9), {"order": 2, "coefficients": [0.1]}, "8 finite"),
        ((9, 9), {"coefficients": "D4"}, "'D4'"),
        ((9, 9), {"order": 9}, "larger than the order"),
        ((9, 9), {"sigma": -1}, "-1"),
        ((9, 9), {"sigma": "wide"}, "'wide'"),
        (100, {"coefficients": []}, "at least one"),
        ((10**6, 10**6), {}, "GB"),
    ],
)
def test_bad_input_is_named(shape, options, message):
    with pytest.raises(ValueError, match=message):
        levar.simulate(shape, **options)
