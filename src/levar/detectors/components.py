"""Whitened principal components."""

import numpy as np

from levar.engine.channels import project, spectra_of
from levar.engine.field import Field
from levar.engine.gram import gram_of
from levar.progress import Progress, part

_FAINTEST = 1e-12  # a component with less of the first one's variance is rounding noise


def principal_components(field: Field, count: int, progress: Progress) -> Field:
    """The first `count` components, or as many as there are, each with mean 0 and variance 1."""
    design = spectra_of(field)
    mean, covariance = gram_of(design, part(progress, 0, 0.6)).covariance()
    variances, directions = np.linalg.eigh(covariance)
    real = variances > max(_FAINTEST * variances[-1], (_FAINTEST * np.abs(mean).max()) ** 2)
    chosen = np.flatnonzero(real)[::-1][:count]
    matrix = np.zeros((max(len(chosen), 1), field.channels + 1))
    matrix[: len(chosen), :-1] = (directions[:, chosen] / np.sqrt(variances[chosen])).T
    return Field(project(design, mean, matrix, part(progress, 0.6, 1)))
