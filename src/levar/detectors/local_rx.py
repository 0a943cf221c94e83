"""`local-rx`: the squared Mahalanobis distance of each spectrum from the ring around it.

The score is that distance over the scene's rank: the number of independent bands.
"""

from dataclasses import replace

import numpy as np

from levar.detectors import Scored
from levar.detectors.ring import Ring, ring_distances
from levar.engine.channels import project, spectra_of
from levar.engine.field import Field
from levar.engine.lazy import in_memory
from levar.engine.scoring import fit_design
from levar.engine.threads import run_all
from levar.limits import check_memory
from levar.progress import Progress, part
from levar.recipe import Recipe

_TAIL = 1e-6
_LEAST_THRESHOLD = 5.0  # times a Gaussian pixel's median score: real backgrounds have long tails
_VALUES_PER_TASK = 2**19


def score(field: Field, recipe: Recipe, progress: Progress) -> Scored:
    inner, outer = recipe.window
    needed = field.nbytes + 8 * (field.channels + 3) * field.pixels
    check_memory(needed, "local-rx", "spectral or rx, or fewer bands")
    spectra = _whitened(in_memory(field, part(progress, 0, 0.05)), part(progress, 0.05, 0.15))

    rank, full = spectra.shape[2], outer**2 - inner**2
    ample = rank + rank // 2 + 10
    least = min(full, ample) if full > rank else ample
    distances, counts = ring_distances(spectra, Ring(inner, outer, least), part(progress, 0.15, 1))

    # A smaller ring gives larger distances by chance. Shrink them to keep one threshold fair.
    sizes = np.arange(max(full, least) + 1).clip(least)
    limits = _gaussian_score(rank, sizes, _TAIL)
    distances *= (limits[-1] / limits / rank)[counts]
    threshold = max(limits[-1], _LEAST_THRESHOLD * _gaussian_score(rank, sizes[-1], 0.5))
    return Scored(distances, float(threshold), _notes(rank, full))


def _whitened(field: Field, progress: Progress) -> np.ndarray:
    """(row, col, band), with the scene's mean 0 and covariance I, and no dependent bands.

    This changes no distance, and leaves each ring far better conditioned.
    """
    fit = fit_design(spectra_of(field), progress=part(progress, 0, 0.5), tolerance=1e-4)
    matrix = np.zeros((max(fit.factor.rank, 1), field.channels + 1))
    matrix[: fit.factor.rank] = fit.weights * np.sqrt(fit.factor.count)
    spectra = np.empty((*field.shape, len(matrix)))
    height = max(_VALUES_PER_TASK // spectra[0].size, 1)

    def one(top: int) -> None:
        rows = slice(top, top + height)
        design = replace(fit.design, source=field.window((rows,)))
        spectra[rows] = np.moveaxis(project(design, fit.centre, matrix), 0, -1)

    run_all(one, range(0, len(spectra), height), part(progress, 0.5, 1))
    return spectra


def _gaussian_score(rank: int, size: np.ndarray, tail: float) -> np.ndarray:
    """What a Gaussian pixel in a ring of `size` exceeds with probability `tail` (Hotelling)."""
    from scipy.special import fdtri

    return (size**2 - 1) / (size * (size - rank)) * fdtri(rank, size - rank, 1 - tail)


def _notes(rank: int, full: int) -> tuple[str, ...]:
    if full > rank:
        return ()
    return (
        f"The ring has {full:,} pixels, too few for {rank:,} bands, so the whole scene's "
        "covariance was blended in. A larger outer window avoids that.",
    )
