"""Whether a causal model is stationary, and how soon it forgets its start."""

import numpy as np

_FORGOTTEN = 1e-3  # what is left of the start, in amplitude
_FREQUENCIES = 2**14  # at most about this many are tried, over all the other axes together


def is_stationary(offsets: np.ndarray, coefficients: np.ndarray) -> bool:
    """Whether ``1 - sum(phi z^lag)`` has no zero while every |z| is at most 1.

    It is enough to test one axis at a time, with the z of the others on the unit circle.
    """
    if np.abs(coefficients).sum() < 1:
        return True
    polynomial = np.zeros(1 - offsets.min(axis=0))
    polynomial.flat[0] = 1.0
    polynomial[tuple(-offsets.T)] = -coefficients
    polynomial = np.atleast_1d(polynomial.squeeze())
    side = 2 * round(_FREQUENCIES ** (1 / max(polynomial.ndim, 2)))
    for axis in range(polynomial.ndim):
        terms = np.moveaxis(polynomial, axis, 0)
        for other in range(1, polynomial.ndim):
            terms = np.fft.fft(terms, max(side, 4 * terms.shape[other]), other)
        if not _zeros_lie_outside(terms.reshape(len(terms), -1)):
            return False
    return True


def burn_in(offsets: np.ndarray, coefficients: np.ndarray) -> int:
    """The steps along an axis after which a stationary model has forgotten its start."""
    steps = 16
    distances = -offsets.sum(axis=1)
    while steps < distances.max():
        steps *= 2
    # The model decays fast enough if it stays stationary when that decay is taken out of it.
    while not is_stationary(offsets, coefficients * _FORGOTTEN ** (-distances / steps)):
        steps *= 2
    return steps


def _zeros_lie_outside(terms: np.ndarray) -> bool:
    """The Schur-Cohn test, on polynomials whose rising powers run down the columns."""
    while len(terms) > 1:
        if not (np.abs(terms[-1]) < np.abs(terms[0])).all():
            return False
        terms = terms / terms[0]
        terms = (terms - terms[-1] * terms[::-1].conj())[:-1]
    return True
