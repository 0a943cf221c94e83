"""A cube with two kinds of object, for the tests of teaching and of groups."""

import numpy as np
from scipy import ndimage

import levar

TARGETS = [(15, 15), (15, 60), (60, 100), (75, 30)]
DECOYS = [(40, 20), (40, 60), (15, 100), (75, 70)]
FAINT = (45, 95)


def field(seed=0, bands=24, shape=(90, 120)):
    """Mixed ground with four targets, four stronger decoys, and one target too faint to flag."""
    materials = np.random.default_rng(99).normal(size=(5, 24))[:, :bands]
    rng = np.random.default_rng(seed)
    shares = ndimage.gaussian_filter(rng.normal(size=(3, *shape)), (0, 5, 5))
    cube = 100 + 100 * np.tensordot(materials[:3].T, shares, 1) + rng.normal(size=(bands, *shape))
    for places, spectrum in ((TARGETS, 4), (DECOYS, 8), ([FAINT], 1.6)):
        material = materials[4 if places is DECOYS else 3]
        for row, col in places:
            cube[:, row : row + 2, col : col + 2] += spectrum * material[:, None, None]
    return levar.Scene(cube, np.linspace(400, 900, bands), channel_axis=0)
