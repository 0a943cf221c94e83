"""Objects in groups by their likeness."""

import numpy as np

_WIDEST = 1.8  # the mean distance between two groups that are still made one
_MOST_GROUPS = 40  # more are no overview
_SAMPLE = 2000  # objects that are clustered; each of the others joins the one nearest to it


def groups_of(points: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """The group of each object, from 0 for the one with the highest peak. By average linkage."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.cluster.vq import vq

    if len(points) < 2:
        return np.zeros(len(points), int)
    highest_first = np.argsort(-peaks, kind="stable")
    # Half of the sample are the highest objects, where the rare kinds that matter are.
    rest = np.random.default_rng(0).permutation(highest_first[_SAMPLE // 2 :])
    sample = points[np.append(highest_first[: _SAMPLE // 2], rest[: _SAMPLE // 2])]
    tree = linkage(sample, "average")
    cut = max(_WIDEST, tree[-_MOST_GROUPS, 2]) if len(tree) >= _MOST_GROUPS else _WIDEST
    clusters = fcluster(tree, cut, "distance")[vq(points, sample)[0]]
    _, first, groups = np.unique(clusters[highest_first], return_index=True, return_inverse=True)
    numbers = np.empty(len(points), int)
    numbers[highest_first] = np.argsort(np.argsort(first))[groups]
    return numbers
