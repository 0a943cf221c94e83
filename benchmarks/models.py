"""The model functions, each beside its best alternative."""

from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.signal import lfilter

import levar

SAMPLE = 10_000


def cases():
    """The fields of each `timing.Case`; a name holds any target."""
    for name, *rest in _cases():
        values = 2_000_000 if "2,000,000" in name else 500_000 if "500,000" in name else 1_000_000
        yield name, *rest, 8 * values, values * 100**2 / 2 * name.startswith("lsar")


def _cases():
    from statsmodels.tsa.ar_model import AutoReg
    from statsmodels.tsa.arima_process import arma_generate_sample

    series = levar.simulate(2_000_000, 20, coefficients="D3", rng=0)
    made = levar.simulate((1000, 1000), (5, 5), coefficients="D3", rng=0)
    image, short = made.data, series.data[:500_000]

    yield (
        "fit, 500,000 points, order 50",
        partial(levar.fit, short, 50),
        "statsmodels AutoReg",
        lambda: AutoReg(short, 50, trend="n").fit(),
    )
    for order in (1, 5):
        yield (
            f"fit ols, 1000x1000, order {order}",
            partial(levar.fit, image, order),
            "NumPy normal equations",
            partial(plain_fit, image, order),
        )
    for method in ("uniform", "exact", "approx"):
        yield (
            f"fit {method}, 1000x1000, order 5, s = 10,000",
            partial(levar.fit, image, 5, method=method, sample_size=SAMPLE, rng=0),
            "plain NumPy, with AIC",
            partial(plain_sampled_fit, image, 5, method),
        )
    yield (
        "fit with residuals, 1000x1000, order 5",
        lambda: levar.fit(image, 5).residuals,
        "NumPy normal equations",
        partial(plain_residuals, image, 5),
    )
    yield (
        "select_order to (7, 7), 1000x1000",
        partial(levar.select_order, image, 7),
        "one levar.fit at (7, 7)",
        partial(levar.fit, image, 7),
    )
    yield (
        "select_order to (7, 7), 1000x1000",
        partial(levar.select_order, image, 7),
        "NumPy, one Gram matrix",
        partial(plain_selection, image, 7),
    )
    yield (
        "lsar, 2,000,000 points, to order 100",
        partial(levar.lsar, series.data, 100, sample_size=SAMPLE, rng=0),
        "the slides' algorithm in NumPy",
        partial(plain_lsar, series.data, 100, SAMPLE),
    )
    yield (
        "simulate, 2,000,000 points, order 20",
        partial(levar.simulate, 2_000_000, coefficients=series.coefficients, rng=0),
        "statsmodels arma_generate_sample",
        partial(arma_generate_sample, np.append(1, -series.coefficients), [1], 2_000_000),
    )
    yield (
        "simulate, 1000x1000, order 5",
        partial(levar.simulate, (1000, 1000), 5, coefficients=made.coefficients, rng=0),
        "SciPy lfilter, row by row",
        partial(plain_simulation, 1000, 5, made.coefficients),
    )


def shifts(image, order):
    """The response, then the causal neighbours, as (d + 1, N)."""
    rows, columns = image.shape
    lags = np.ndindex(order + 1, order + 1)
    planes = [image[order - u : rows - u, order - v : columns - v] for u, v in lags]
    return np.stack(planes).reshape(len(planes), -1)


def solved(stack):
    gram = stack @ stack.T
    return cho_solve(cho_factor(gram[1:, 1:]), gram[0, 1:])


def plain_fit(image, order):
    return solved(shifts(image, order))


def plain_residuals(image, order):
    stack = shifts(image, order)
    return stack[0] - solved(stack) @ stack[1:]


def plain_sampled_fit(image, order, method):
    """The coefficients, and their mean squared residual over all pixels, which AIC needs."""
    rng = np.random.default_rng(0)
    stack = shifts(image, order)
    x = stack[1:]

    def draw(scores):
        shares = None if scores is None else scores / scores.sum()
        return rng.choice(x.shape[1], SAMPLE, replace=False, p=shares)

    if method == "uniform":
        scores = None
    elif method == "exact":
        white = solve_triangular(np.linalg.cholesky(x @ x.T), np.eye(len(x)), lower=True) @ x
        scores = np.einsum("ij,ij->j", white, white)
    else:
        scores = x[0] ** 2 / (x[0] @ x[0])
        for t in range(1, len(x)):
            residual = x[t] - solved(np.roll(x[: t + 1, draw(scores)], 1, axis=0)) @ x[:t]
            scores += residual**2 / (residual @ residual)
    phi = solved(stack[:, draw(scores)])
    residual = stack[0] - phi @ x
    return phi, residual @ residual / len(residual)


def plain_selection(image, highest):
    stack = shifts(image, highest)
    gram, count = stack @ stack.T, stack.shape[1]
    index = np.arange(len(stack)).reshape(highest + 1, -1)
    bic = np.empty(index.shape)
    for p, q in np.ndindex(index.shape):
        used = index[: p + 1, : q + 1].ravel()[::-1]
        left = np.linalg.cholesky(gram[np.ix_(used, used)])[-1, -1] ** 2
        bic[p, q] = count * np.log(left / count) + len(used) * np.log(count)
    return np.unravel_index(bic.argmin(), bic.shape)


def plain_lsar(series, highest, size):
    rng = np.random.default_rng(0)
    series = series - series.mean()
    windows = sliding_window_view(series, highest + 1)
    residual, scores, pacf = windows[:, 0], np.zeros(len(windows)), [1.0]
    for h in range(1, highest + 1):
        scores += residual**2 / (residual @ residual)
        drawn = rng.choice(len(scores), size, p=scores / h)
        phi = solved((windows[drawn, h::-1] / np.sqrt(size * scores[drawn, None] / h)).T)
        residual = np.convolve(series[: len(scores) + h], np.append(1, -phi), "valid")
        pacf.append(phi[-1])
    return np.array(pacf)


def plain_simulation(side, order, coefficients):
    phi = np.append(0, coefficients).reshape(order + 1, -1)
    image = np.random.default_rng(0).normal(0, 0.1, (side, side))
    for row in range(order, side):
        for lag in range(1, order + 1):
            image[row] += np.convolve(image[row - lag], phi[lag])[:side]
        image[row] = lfilter([1], np.append(1, -phi[0, 1:]), image[row])
    return image
