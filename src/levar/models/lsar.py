"""`levar.lsar`: the order and coefficients of a long series, from leverage samples."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from levar.base.arrays import Array, as_array
from levar.base.limits import as_integer, check_memory
from levar.base.progress import Progress, reports_progress
from levar.blocks.chunks import in_memory
from levar.blocks.field import Field
from levar.engine.approx import Sampler
from levar.engine.factor import Factor
from levar.engine.leverage import field_of
from levar.engine.rows import Design
from levar.engine.support import offsets_of
from levar.models.regression import check_enough, coefficients_of, factored, residual_norm

USUAL_MAX_ORDER = 100
_LEVEL = 0.05  # the chance that any lag of pure noise leaves the band
_LEAST_USUAL_SAMPLE = 10_000  # costs little, and keeps the band under about 0.04
_BYTES_A_VALUE = 40


@dataclass(frozen=True, eq=False)
class Lags:
    """The autoregressions of order 0, 1, 2... of one series.

    Attributes
    ----------
    by_order
        ``by_order[h, :h]`` are the coefficients of order h, lag 1 first.
    noise
        ``noise[h]`` is the root mean square residual of order h, over the whole series.
    band
        A partial autocorrelation within plus or minus this is taken for 0.
    """

    by_order: np.ndarray
    noise: np.ndarray
    band: float

    @property
    def pacf(self) -> np.ndarray:
        """The partial autocorrelation: `pacf[h]` is lag h, and `pacf[0]` is 1."""
        return np.append(1.0, self.by_order[1:].diagonal())

    @property
    def order(self) -> int:
        """The last lag whose PACF leaves the band, or 0."""
        return int(np.flatnonzero(np.abs(self.pacf) > self.band).max(initial=0))

    @property
    def coefficients(self) -> np.ndarray:
        """Those of the chosen order, lag 1 first, for the series less its mean."""
        return self.by_order[self.order, : self.order]

    @property
    def offsets(self) -> np.ndarray:
        return -np.arange(1, self.order + 1)[:, None]

    @property
    def noise_variance(self) -> float:
        spread = float(self.noise[self.order])
        return spread * spread


@dataclass(frozen=True, eq=False, repr=False)
class SeriesFit(Lags):
    """LSAR's estimates. `exact` holds the same from least squares on the whole series.

    `leverage` is each value's approximate leverage at the highest order; NaN where not fitted.
    `centred` is the series less its `mean`.
    """

    exact: Lags
    leverage: np.ndarray
    mean: float
    sample_size: int
    count: int
    centred: np.ndarray

    @property
    def exact_pacf(self) -> np.ndarray:
        return self.exact.pacf

    @property
    def coefficient_error(self) -> np.ndarray:
        """For each order, the distance from the exact coefficients, relative to their norm."""
        apart = np.linalg.norm(self.by_order - self.exact.by_order, axis=1)
        size = np.linalg.norm(self.exact.by_order, axis=1)
        return np.divide(apart, size, out=np.zeros_like(size), where=size > 0)

    @property
    def residual_ratio(self) -> np.ndarray:
        """For each order, the norm of the residuals over that of the exact ones: at least 1."""
        least = self.exact.noise
        return np.divide(self.noise, least, out=np.ones_like(least), where=least > 0)

    @cached_property
    def residuals(self) -> np.ndarray:
        """At the chosen order; NaN where the value or one of its lags is missing."""
        known = np.convolve(self.centred, np.append(1.0, -self.coefficients), "valid")
        return np.append(np.full(self.order, np.nan), known)

    def remarks(self) -> list[str]:
        if self.order == 0:
            return ["No lag helps to predict a value."]
        if self.order == len(self.pacf) - 1:
            return ["That is the highest order tried; a higher one may fit better still."]
        return []

    def headline(self) -> str:
        return "\n".join(
            [
                f"LSAR chooses order {self.order}, of all up to {len(self.pacf) - 1}; "
                f"the exact PACF chooses {self.exact.order}",
                *self.remarks(),
                f"{self.count:,} values fitted, {self.sample_size:,} sampled at each lag",
                f"mean {self.mean:.6g}, noise variance {self.noise_variance:.6g}, "
                f"zero band {self.band:.3g} (exact: {self.exact.band:.3g})",
            ]
        )

    def summary(self) -> str:
        """The chosen order and its coefficients, as text."""
        order = self.order
        pacf = self.pacf
        exact = self.exact
        return "\n".join(
            [
                self.headline(),
                "",
                f"{'lag':>6}{'coefficient':>14}{'exact':>12}{'PACF':>12}{'exact':>12}",
                *(
                    f"{h:>6}{self.by_order[order, h - 1]:>14.6f}"
                    f"{exact.by_order[order, h - 1]:>12.6f}{pacf[h]:>12.4f}{value:>12.4f}"
                    for h, value in enumerate(exact.pacf[1 : order + 1], 1)
                ),
            ]
        )

    __str__ = summary

    def __repr__(self) -> str:
        return f"<SeriesFit of order {self.order}, {self.count:,} fitted>"


@reports_progress
def lsar(
    series: Array,
    max_order: int | None = None,
    *,
    sample_size: int | None = None,
    mask: Array | None = None,
    rng: np.random.Generator | int | None = None,
    progress: Progress | None = None,
) -> SeriesFit:
    """Fit the orders 1, 2, ... of a series, each on a sample drawn by approximate leverage.

    The series is centred. Rows are drawn with replacement and weighted by
    ``1 / sqrt(sample_size * probability)``. The order is the last lag whose partial
    autocorrelation leaves the band ``z(0.025 / max_order) * sqrt(1 / sample_size + 1 / n)``.

    Parameters
    ----------
    series
        One dimension, held in memory. NaN marks a gap.
    max_order
        The highest order: by default 100, or a twentieth of a shorter series.
    sample_size
        The rows drawn at each lag: by default n / max_order or 10,000, whichever is more. It
        is kept to at most n, and at least 10 max_order, below which the band would not hold.

    The other parameters are those of `fit`.

    Examples
    --------
    >>> import levar
    >>> series = levar.simulate(100_000, coefficients=[0.5, 0.0, -0.3], rng=0).data
    >>> lsar(series, 20, rng=0).order
    3
    """
    series = as_array(series, "The series")
    if len(series.shape) == 2 and 1 in series.shape:  # one column, as MATLAB and pandas give it
        series = np.ravel(series)
        mask = None if mask is None else np.ravel(mask)
    if len(series.shape) != 1:
        raise ValueError(f"lsar takes a series of one dimension, not shape {series.shape}.")
    length = series.shape[0]
    if max_order is None:
        max_order = min(USUAL_MAX_ORDER, max(length // 20, 1))
    lags = len(offsets_of("causal", as_integer(max_order, "max_order", 1), 1))
    requested = None if sample_size is None else as_integer(sample_size, "sample_size", 1)
    check_memory(_BYTES_A_VALUE * length, "LSAR", 'select_order and fit, with method="ols"')

    centred, mean = _centred(field_of(series, mask))
    # A row is a stretch of the series, so regressing column h on those before it is order h.
    design = Design(Field.of(centred), np.arange(lags + 1)[:, None])
    factor = factored(design)
    check_enough(factor.count, lags)
    usual = max(factor.count // lags, _LEAST_USUAL_SAMPLE)
    size = max(min(requested or usual, factor.count), 10 * lags)

    sampler = Sampler(design, factor, np.random.default_rng(rng))
    sampled = factor.weights.copy()  # a dependent column's regression is the same on any sample
    for step in sampler.steps(size, reweighted=True):
        sampled[step.column] = step.weights
        if step.column == lags:
            break  # the last column is only ever the response, so it adds no leverage
    leverage = np.append(np.full(lags, np.nan), sampler.running.picture()[:-lags])

    z = -NormalDist().inv_cdf(_LEVEL / 2 / lags)
    free = factor.count - lags
    exact = Lags(*_by_order(factor), z / math.sqrt(free))
    band = z * math.sqrt(1 / size + 1 / free)
    return SeriesFit(
        *_by_order(replace(factor, weights=sampled)), band, exact, leverage, mean, size,
        factor.count, centred,
    )  # fmt: skip


def _centred(source: Field) -> tuple[np.ndarray, float]:
    """The series less its mean, with NaN in its gaps; and the mean."""
    values = in_memory(source).floats()[0]
    known = ~np.isnan(values)
    if not known.any():
        raise ValueError(f"None of the {len(values):,} values of the series is valid.")
    # Measured from one of the values, a constant series comes out as exact zeros.
    first = values[known.argmax()]
    values -= first
    rest = values.mean(where=known)
    values -= rest
    return values, float(first + rest)


def _by_order(factor: Factor) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients and the residual spread of each order."""
    lags = len(factor.kept) - 1
    table = np.zeros((lags + 1, lags))
    for h in range(1, lags + 1):
        already_perfect = not factor.kept[h] and not factor.kept[h - 1]
        table[h, :h] = table[h - 1, :h] if already_perfect else coefficients_of(factor, h)[::-1]
    norms = np.array([residual_norm(factor, h) for h in range(lags + 1)])
    return table, norms / factor.scale / math.sqrt(factor.count)
