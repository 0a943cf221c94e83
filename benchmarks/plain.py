"""The alternatives: each method in good plain NumPy and SciPy."""

import numpy as np
from scipy import ndimage


def stacked(planes, order):
    """(columns, rows): every shift of every plane, over the pixels that have a whole row."""
    reach = np.broadcast_to(order, planes.ndim - 1)
    inner = np.array(planes.shape[1:]) - 2 * reach
    shifts = [s for s in np.ndindex(*(2 * reach + 1)) if s != tuple(reach)]
    matrix = np.empty((len(planes), len(shifts), *inner))
    for k, shift in enumerate(shifts):
        matrix[:, k] = planes[(slice(None), *map(slice, shift, shift + inner))]
    return matrix.reshape(-1, inner.prod()), inner


def exact(matrix):
    whitened = np.linalg.inv(np.linalg.cholesky(matrix @ matrix.T)) @ matrix
    return np.einsum("ij,ij->j", whitened, whitened)


def leverage(image, order):
    return exact(stacked(image[None], order)[0])


def algorithm_1(image, order, sample_size=None):
    matrix, rng = stacked(image[None], order)[0], np.random.default_rng(0)
    width, count = matrix.shape
    scores = matrix[0] ** 2 / (matrix[0] @ matrix[0])
    for t in range(1, width):
        size = sample_size or count // width
        sample = matrix[: t + 1, rng.choice(count, size, replace=False, p=scores / scores.sum())]
        beta = np.linalg.solve(sample[:t] @ sample[:t].T, sample[:t] @ sample[t])
        residual = matrix[t] - beta @ matrix[:t]
        scores += residual**2 / (residual @ residual)
    return scores


def pooled(planes, order=1):
    """Without borders, masks or guards, which favours it."""
    matrix, inner = stacked(planes, order)
    ring = np.ones([2 * order + 1] * len(inner), bool)
    ring[(order,) * len(inner)] = False
    return ndimage.minimum_filter(exact(matrix).reshape(inner), footprint=ring)


def ar(cube, channel_axis):
    return pooled(cube.mean(axis=channel_axis)[None])


def var(cube, components=6):
    spectra = cube.reshape(len(cube), -1).astype(float)
    spectra -= spectra.mean(axis=1, keepdims=True)
    directions = np.linalg.eigh(spectra @ spectra.T)[1][:, -components:]
    return pooled((directions.T @ spectra).reshape(-1, *cube.shape[1:]))


def ar3d(cube):
    standard = (cube - cube.mean((1, 2), keepdims=True)) / cube.std((1, 2), keepdims=True)
    return pooled(standard[None])
