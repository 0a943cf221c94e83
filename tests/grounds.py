"""Synthetic ground and planted targets, for the tests and benchmarks of the default detector."""

import numpy as np
from scipy import ndimage

import levar


def spectral(cube, **settings):
    return levar.detect(cube, channel_axis=0, detector="spectral", **settings)


def flagged(result):
    return np.asarray(result.score) > result.threshold


def share_found(result, targets):
    """The share of the `targets`, each an index into the image, that the mask touches."""
    mask = flagged(result)
    return np.mean([mask[where].any() for where in targets])


def ground(bands=12, shape=(70, 90), seed=0, smooth=1.5):
    """Three materials mixed by a Gaussian texture, plus sensor noise."""
    rng = np.random.default_rng(seed)
    shares = ndimage.gaussian_filter(rng.normal(size=(3, *shape)), (0, smooth, smooth), mode="wrap")
    cube = np.tensordot(rng.random((bands, 3)), shares / shares.std(), 1)
    return 100 + cube + 0.1 * rng.normal(size=cube.shape)


def colour(bands, strength=4.0):
    """A change of spectrum that leaves the band mean as it was."""
    change = np.cos(np.arange(bands) * 2.0)
    return strength * (change - change.mean())[:, None, None]


def scattered(rng, free, count, side, gap):
    """Up to `count` squares that lie on `free` pixels, with at least `gap` pixels between them."""
    room = ndimage.minimum_filter(free, side, mode="constant", origin=-(side // 2))
    squares = []
    for row, column in rng.permutation(np.argwhere(room)):
        if room[row, column]:
            squares.append(np.s_[row : row + side, column : column + side])
            reach = side + gap - 1
            top = max(row - reach, 0)
            left = max(column - reach, 0)
            room[top : row + reach + 1, left : column + reach + 1] = False
            if len(squares) == count:
                break
    return squares


def absorb(cube, where, rng):
    """Darken a few neighbouring bands by 12 to 25%, where the scene has light. Gives the band."""
    light = cube.mean(axis=(1, 2))
    band = rng.choice(np.flatnonzero(light > np.median(light) / 3)[5:-5])
    profile = np.exp(-(((np.arange(len(cube)) - band) / rng.uniform(2, 4)) ** 2) / 2)
    cube[:, *where] *= 1 - rng.uniform(0.12, 0.25) * profile[:, None, None]
    return band


def mix_in(cube, where, rng):
    """Fill 12 to 25% of each pixel with a material whose spectrum is smooth and random."""
    tint = np.exp(1.5 * ndimage.gaussian_filter1d(rng.normal(size=len(cube)), 4))
    material = (tint * cube.mean(axis=(1, 2)))[:, None, None]
    share = rng.uniform(0.12, 0.25)
    cube[:, *where] = (1 - share) * cube[:, *where] + share * material


# For each kind of target that only the spectrum shows: how it is made, and its sides in pixels.
HIDDEN = {
    "absorption, 2 to 4 pixels wide": (absorb, (2, 3, 4)),
    "absorption, 7 to 10 pixels wide": (absorb, (7, 8, 9, 10)),
    "part of a pixel": (mix_in, (1,)),
}


def with_hidden(scene, kind, rng, count=6):
    """A labelled scene's cube with such targets, away from its own, and where they are."""
    plant, sides = HIDDEN[kind]
    cube = np.array(scene.data, np.float32)
    free = np.pad(ndimage.distance_transform_edt(scene.truth == 0)[4:-4, 4:-4] > 7, 4)
    targets = scattered(rng, free, count, rng.choice(sides), gap=8)
    for where in targets:
        plant(cube, where, rng)
    return cube, targets
