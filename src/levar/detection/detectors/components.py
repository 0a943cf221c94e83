"""Whitened principal components."""

from dataclasses import dataclass

import numpy as np

from levar.base.arrays import Array
from levar.blocks.field import Field
from levar.blocks.threads import one_blas_thread
from levar.engine.channels import project, spectra_of
from levar.engine.gram import gram_of
from levar.engine.rows import Design

_FAINTEST = 1e-12  # a component with less of the first one's variance is rounding noise


@dataclass(frozen=True, eq=False)
class Components:
    """Linear functions of a spectrum: `matrix @ (spectrum - centre, 1)`."""

    centre: np.ndarray
    matrix: np.ndarray

    @property
    def rank(self) -> int:
        return int(self.matrix.any(axis=1).sum())

    def of(self, field: Field) -> Array:
        """(component, row, col), with NaN where the field is not valid."""
        return project(spectra_of(field), self.centre, self.matrix)


def principal_components(spectra: Design, count: int) -> Components:
    """The first `count` components, or as many as there are, each with mean 0 and variance 1."""
    with np.errstate(over="ignore", invalid="ignore"):
        mean, covariance = gram_of(spectra).covariance()
    size = np.max(np.abs(mean) + np.sqrt(np.abs(covariance.diagonal())))
    if size != 0 and not 1e-100 < size < 1e100:
        raise ValueError(
            f"The values (about {np.abs(mean).max():.0e}) are too large or too small to square. "
            "Rescale them to between 1e-100 and 1e100, or declare the no-data value."
        )
    with one_blas_thread():
        variances, directions = np.linalg.eigh(covariance)
    real = variances > max(_FAINTEST * variances[-1], (_FAINTEST * np.abs(mean).max()) ** 2)
    chosen = np.flatnonzero(real)[::-1][:count]
    matrix = np.zeros((max(len(chosen), 1), len(mean) + 1))
    matrix[: len(chosen), :-1] = (directions[:, chosen] / np.sqrt(variances[chosen])).T
    return Components(mean, matrix)
