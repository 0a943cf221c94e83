"""Plain, slow versions of the methods, written from their definitions, to test against."""

import itertools

import numpy as np


def box(orders, causal=False):
    ranges = [range(-p, 1 if causal else p + 1) for p in orders]
    return [offset for offset in itertools.product(*ranges) if any(offset)]


def shifted(array, offset):
    """shifted[p] = array[p + offset], and NaN past the edge."""
    reach = np.abs(offset)
    padded = np.pad(np.asarray(array, float), [(r, r) for r in reach], constant_values=np.nan)
    window = [slice(r + o, r + o + n) for r, o, n in zip(reach, offset, array.shape, strict=True)]
    return padded[tuple(window)]


def design(channels, offsets):
    """Every pixel's row, with NaN for missing entries, and which pixels are fitted."""
    channels = np.where(np.isfinite(channels).all(axis=0), channels, np.nan)
    rows = np.stack([shifted(plane, offset) for plane in channels for offset in offsets], axis=-1)
    return rows, np.isfinite(rows).all(axis=-1) & np.isfinite(channels[0])


def qr_leverage(array, offsets):
    rows, fitted = design(np.asarray(array, float)[None], offsets)
    out = np.full(array.shape, np.nan)
    out[fitted] = (np.linalg.qr(rows[fitted])[0] ** 2).sum(axis=1)
    return out


def svd_leverage(array, offsets):
    """For rank-deficient input."""
    rows, fitted = design(np.asarray(array, float)[None], offsets)
    u, s, _ = np.linalg.svd(rows[fitted], full_matrices=False)
    out = np.full(array.shape, np.nan)
    out[fitted] = (u[:, s > 1e-11 * s[0]] ** 2).sum(axis=1)
    return out


def recursive_leverage(matrix, sample_size=None, rng=None):
    """The paper's Proposition 1, or with a sample size its Algorithm 1."""
    scores = matrix[:, 0] ** 2 / (matrix[:, 0] ** 2).sum()
    for t in range(1, matrix.shape[1]):
        rows = slice(None)
        if sample_size:
            rows = rng.choice(len(matrix), sample_size, replace=False, p=scores / scores.sum())
        beta = np.linalg.lstsq(matrix[rows, :t], matrix[rows, t], rcond=None)[0]
        residual = matrix[:, t] - matrix[:, :t] @ beta
        scores = scores + residual**2 / (residual**2).sum()
    return scores


def pooled_score(channels, offsets):
    """The `ar` and `var` score without its guards."""
    rows, fitted = design(channels, offsets)
    valid = np.isfinite(channels).all(axis=0)
    gram = rows[fitted].T @ rows[fitted]
    scores = np.full(valid.shape, np.nan)
    for pixel in zip(*np.nonzero(valid), strict=True):
        have = np.isfinite(rows[pixel])
        x = rows[pixel][have]
        scores[pixel] = x @ np.linalg.solve(gram[np.ix_(have, have)], x)
    pooled = np.fmin.reduce([shifted(scores, -np.array(offset)) for offset in offsets])
    return np.where(valid, pooled, np.nan) * fitted.sum() / rows.shape[-1]


def texture(shape, seed=0, level=100.0):
    """A clean, correlated Gaussian image with a spread of about 1."""
    from scipy.ndimage import gaussian_filter

    rng = np.random.default_rng(seed)
    smooth = gaussian_filter(rng.normal(size=shape), 1.5, mode="wrap")
    return level + smooth / smooth.std() + 0.3 * rng.normal(size=shape)
