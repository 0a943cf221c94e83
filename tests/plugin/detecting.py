"""What the tests of the Detect dock share."""

import numpy as np

SPOTS = [(10, 12), (30, 41)]


def spotted_cube(seed=0, bands=6, shape=(40, 52)):
    """(band, row, col) noise with two bright pixels, and its truth."""
    cube = np.random.default_rng(seed).normal(100, 1, (bands, *shape)).astype(np.float32)
    truth = np.zeros(shape, np.uint8)
    for row, column in SPOTS:
        cube[:, row, column] += 6
        truth[row, column] = 1
    return cube, truth


def flagged(dock):
    return [tuple(at) for at in np.argwhere(dock.image.result_layers.mask.data)]


def score(dock):
    return dock.image.result.score_layer.data


def status(dock):
    return dock.buttons.status.note.value


def box(top, left, bottom, right):
    return np.array([(top, left), (top, right), (bottom, right), (bottom, left)], float)


def write_envi(header, cube):
    bands, lines, samples = cube.shape
    cube.astype("<f4").tofile(header.with_suffix(".img"))
    sizes = f"samples = {samples}\nlines = {lines}\nbands = {bands}\n"
    header.write_text(f"ENVI\n{sizes}data type = 4\ninterleave = bsq\nbyte order = 0\n")
    return header
