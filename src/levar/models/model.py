"""A fitted autoregressive model."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from levar.base.arrays import Array, as_array
from levar.blocks.chunks import settled
from levar.engine.channels import project
from levar.engine.factor import Factor
from levar.engine.leverage import field_of
from levar.models.regression import residual_function, with_response

NOT_CAUSAL = (
    "The support is not causal, so least squares does not estimate the model's own coefficients "
    "consistently, and the standard errors and p-values do not hold."
)
METHOD_NAMES = {
    "ols": "least squares on everything",
    "uniform": "a uniform sample",
    "exact": "a sample by exact leverage",
    "approx": "a sample by approximate leverage",
}


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """``y[p] = sum(coefficients[k] * y[p + offsets[k]]) + noise``, with no intercept.

    Attributes
    ----------
    offsets, coefficients, standard_errors
        One entry a neighbour; `offsets` is (d, ndim). A neighbour that only repeats earlier ones
        has the coefficient 0, and NaN for its standard error.
    noise_variance
        For "ols", the mean squared residual. For a sample, its unbiased estimate from there.
    aic, bic
        Over all fitted pixels, whatever the method; minus infinity for a perfect fit.
    count, rank
        The fitted pixels, and the neighbours that are independent.
    sampled
        (s, ndim): where the sampled pixels are. None for "ols".
    """

    offsets: np.ndarray
    coefficients: np.ndarray
    standard_errors: np.ndarray
    noise_variance: float
    aic: float
    bic: float
    method: str
    count: int
    rank: int
    sampled: np.ndarray | None
    _factor: Factor = field(kw_only=True)
    _array: Array = field(kw_only=True)
    _mask: Array | None = field(kw_only=True)

    @property
    def order(self) -> tuple[int, ...]:
        """How far the support reaches along each axis."""
        return tuple(np.abs(self.offsets).max(axis=0).tolist())

    @property
    def sample_size(self) -> int:
        """The pixels that the coefficients come from."""
        return self.count if self.sampled is None else len(self.sampled)

    @property
    def causal(self) -> bool:
        return is_causal(self.offsets)

    @property
    def by_offset(self) -> dict[tuple[int, ...], float]:
        return dict(zip(map(tuple, self.offsets.tolist()), self.coefficients.tolist(), strict=True))

    @property
    def kernel(self) -> np.ndarray:
        """The coefficients around the pixel, which is at the centre. Correlate to predict."""
        return self.as_kernel(self.coefficients, fill=0.0)

    def as_kernel(self, values: np.ndarray, *, fill: float = np.nan) -> np.ndarray:
        """Lay out one value an offset, such as `p_values`, as `kernel` is."""
        picture = np.full([2 * reach + 1 for reach in self.order], fill)
        picture[tuple((self.offsets + self.order).T)] = values
        return picture

    @property
    def t_values(self) -> np.ndarray:
        """NaN where there is nothing to test against: after a perfect fit, there is no noise."""
        return self.coefficients / np.where(self.standard_errors > 0, self.standard_errors, np.nan)

    @cached_property
    def p_values(self) -> np.ndarray:
        """Of the two-sided t test that a coefficient is 0. They hold for a causal support."""
        from scipy.special import stdtr

        return 2 * stdtr(max(self.sample_size - self.rank, 1), -np.abs(self.t_values))

    @property
    def significant(self) -> np.ndarray:
        """Which coefficients have a p-value under 0.05. None has if the tests do not hold."""
        return (self.p_values < 0.05) & self.causal

    @cached_property
    def residuals(self) -> Array:
        """The data less the prediction; NaN where not fitted. Lazy for Dask and large input."""
        return self._apply(residual_function(self._factor), self._array, self._mask)

    @cached_property
    def prediction(self) -> Array:
        """Each fitted pixel as its neighbours predict it, and NaN elsewhere."""
        return self.predict(self._array, mask=self._mask)

    def predict(self, array: Array, *, mask: Array | None = None) -> Array:
        """`prediction` for other data."""
        function = -residual_function(self._factor)
        function[-2:] = 0.0, function[-1] + self._factor.centre[0]
        return self._apply(function, as_array(array, "The array"), mask)

    def sampled_mask(self) -> np.ndarray:
        """True on the pixels that the coefficients come from."""
        if self.sampled is None:
            return np.isfinite(self.residuals)
        flags = np.zeros(self._array.shape, bool)
        flags[tuple(self.sampled.T)] = True
        return flags

    def remarks(self) -> list[str]:
        """What a reader of the coefficients must know."""
        repeats = len(self.offsets) - self.rank
        found = {
            NOT_CAUSAL: not self.causal,
            f"{repeats} neighbour(s) only repeat the others, and were left at 0.": repeats,
            "The fit is perfect: there is no noise to test against.": not self._factor.kept[-1],
        }
        return [remark for remark, holds in found.items() if holds]

    def summary(self) -> str:
        """The fit and every coefficient, as text."""
        sample = "" if self.sampled is None else f", {self.sample_size:,} sampled"
        labels = [str(-k[0]) if len(k) == 1 else str(k) for k in self.by_offset]
        width = max(6, *map(len, labels))
        rows = zip(
            labels, self.coefficients, self.standard_errors, self.t_values, self.p_values,
            strict=True,
        )  # fmt: skip
        return "\n".join(
            [
                f"AR model of order {order_text(self.order)}, by {METHOD_NAMES[self.method]}",
                f"{self.count:,} values fitted{sample}; {len(self.offsets)} coefficient(s)",
                f"noise variance {self.noise_variance:.6g}, AIC {self.aic:.2f}, BIC {self.bic:.2f}",
                "",
                f"{'lag' if len(self.order) == 1 else 'offset':>{width}}"
                f"{'coefficient':>14}{'std. error':>12}{'t':>10}{'p':>8}",
                *(
                    f"{label:>{width}}{value:>14.6f}{error:>12.3g}{t:>10.2f}{p:>8.3f}"
                    for label, value, error, t, p in rows
                ),
                *self.remarks(),
            ]
        )

    __str__ = summary

    def __repr__(self) -> str:
        return f"<Model of order {order_text(self.order)}, {self.method}, {self.count:,} fitted>"

    def _apply(self, function: np.ndarray, array: Array, mask: Array | None) -> Array:
        if len(array.shape) != len(self.order):
            raise ValueError(
                f"The model has {len(self.order)} axes, but the array has shape {array.shape}."
            )
        scale = self._factor.scale
        centre = self._factor.centre[:1].copy()
        design = replace(with_response(field_of(array, mask), self.offsets), scale=scale)
        return settled(project(design, centre, function[None] / scale)[0], array)


def is_causal(offsets: np.ndarray) -> bool:
    """Whether a scan by rows or by columns meets every neighbour on the same side of its pixel."""
    for axes in (offsets, offsets[:, ::-1]):
        leading = axes[np.arange(len(axes)), (axes != 0).argmax(axis=1)]
        if (leading < 0).all() or (leading > 0).all():
            return True
    return False


def order_text(order: tuple[int, ...]) -> str:
    return str(order[0] if len(order) == 1 else order)
