"""Small scenes with known spots, for the tests of the workflow and the command line."""

import csv

import numpy as np
from scipy.io import savemat

SPOTS = ((10, 12), (25, 40), (33, 8))


def spotted(seed=0, bands=4):
    """A (row, col, band) cube of noise with three bright pixels, and its truth."""
    cube = np.random.default_rng(seed).normal(100, 1, (40, 50, bands))
    truth = np.zeros((40, 50), bool)
    truth[tuple(zip(*SPOTS, strict=True))] = True
    cube[truth] += 12
    return cube, truth


def write_mat(path, seed=0, labelled=True):
    cube, truth = spotted(seed)
    path.parent.mkdir(parents=True, exist_ok=True)
    savemat(path, {"data": cube} | ({"map": truth.astype(np.uint8)} if labelled else {}))
    return path


def read_table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def snapshot(folder):
    """Every file's content and time of writing."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {
        str(path.relative_to(folder)): (path.read_bytes(), path.stat().st_mtime_ns)
        for path in files
    }
