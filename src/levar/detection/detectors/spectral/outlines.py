"""Raising a level so that any threshold on it gives whole objects.

Around a peak, the level is raised as far as the pixels allow. This is hysteresis thresholding
(Canny, 1986), done once for all thresholds by a few steps of morphological reconstruction.
"""

import math

import numpy as np

from levar.detection.detectors.spectral.morphology import highest_neighbour

LIFT = math.log(2)  # a pixel joins an object at half the threshold,
STEPS = 3  # if it lies this close to it
OWN_SHARE = 0.2  # of a raised pixel's level, so that a peak stays a peak


def outlined(level: np.ndarray, lone_penalty: float) -> np.ndarray:
    """The level, raised around peaks, and lowered by `lone_penalty` where a pixel stands alone."""
    raised = np.minimum(level, highest_neighbour(level))  # a lone pixel raises nothing
    ceiling = level + LIFT
    for _ in range(STEPS):
        np.maximum(raised, np.minimum(highest_neighbour(raised), ceiling), out=raised)
    raised *= 1 - OWN_SHARE
    raised += OWN_SHARE * level
    return np.maximum(raised, level - lone_penalty, out=raised)
