"""Raising a level so that any threshold on it gives whole objects.

Around a peak, the level is raised as far as the pixels allow. This is hysteresis thresholding
(Canny, 1986), done once for all thresholds by a few steps of morphological reconstruction.
"""

import math

import numpy as np

from levar.detection.detectors.spectral.morphology import Canvas

LIFT = math.log(2)  # a pixel joins an object at half the threshold,
STEPS = 3  # if it lies this close to it
OWN_SHARE = 0.2  # of a raised pixel's level, so that a peak stays a peak


def outlined(level: np.ndarray, lone_penalty: float) -> np.ndarray:
    """The level, raised around peaks, and lowered by `lone_penalty` where a pixel stands alone."""
    canvas = Canvas(level, 1)
    own = canvas.values
    raised = np.minimum(own, canvas.highest_neighbour(own))  # a lone pixel raises nothing
    ceiling = own + LIFT
    for _ in range(STEPS):
        beside = canvas.highest_neighbour(raised)
        np.maximum(raised, np.minimum(beside, ceiling, out=beside), out=raised)
    raised *= 1 - OWN_SHARE
    raised += OWN_SHARE * own
    own -= lone_penalty
    return canvas.inside(np.maximum(raised, own, out=raised))
