"""Otsu's split of a histogram."""

import numpy as np


def otsu_bin(counts: np.ndarray) -> int:
    """The last bin of the lower class, in the split with the most variance between the classes."""
    below = np.cumsum(counts, dtype=float)
    moment = np.cumsum(counts * np.arange(len(counts)), dtype=float)
    between = (moment[-1] * below - moment * below[-1]) ** 2
    return int(np.argmax(between[:-1] / np.maximum(below * (below[-1] - below), 1)[:-1]))
