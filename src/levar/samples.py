"""Synthetic scenes with known anomalies, made by code. None of them is a real measurement."""

import numpy as np

from levar.base.arrays import as_integer
from levar.base.limits import check_memory
from levar.scene import Scene


def airfield(seed: int = 0, *, size: int = 200, bands: int = 48) -> Scene:
    """A synthetic airborne cube: grass, a runway and an apron, with aircraft and vehicles.

    Parameters
    ----------
    seed
        Decides the textures, the noise and where the targets stand.
    size
        The side of the image in pixels, at least 64. The targets keep their size.
    bands
        How many bands cover 400 to 2400 nm.

    Returns
    -------
    Scene
        float32 reflectance (band, row, col), with `wavelengths` and the targets as `truth`.
    """
    rng = _generator(seed, size, bands)
    wavelengths = np.linspace(400, 2400, bands)
    rows, columns = np.indices((size, size)) / size
    along, across = columns + 0.18 * rows, rows - 0.18 * columns

    def strip(place: np.ndarray, centre: float, half_width: float) -> np.ndarray:
        return _step((half_width - abs(place - centre)) * size, 1.5)

    runway = strip(across, 0.12, 0.05)
    apron = strip(across, 0.58, 0.2) * strip(along, 0.6, 0.38)
    taxiways = (strip(along, 0.35, 0.025) + strip(along, 0.85, 0.025)) * strip(across, 0.28, 0.14)
    targets = _targets(rng, size, parking=apron > 0.99)

    red_edge = _step(wavelengths - 715, 18)
    water = _bump(wavelengths, 1450, 70) + _bump(wavelengths, 1940, 90)
    slope = (wavelengths - 400) / 2000
    grass = 0.06 + 0.05 * _bump(wavelengths, 550, 40) + red_edge * (0.36 - 0.3 * slope)
    filled = rng.uniform(0.05, 0.4, (size, size))  # an aircraft's thin parts fill no pixel
    layers = [  # each covers the ones before it
        (np.ones((size, size)), grass * (1 - 0.5 * water)),
        (_step(_texture(rng, size, 9) - 0.6, 0.5), 0.1 + 0.2 * np.sqrt(slope) - 0.03 * water),
        (np.maximum(runway, taxiways), 0.13 + 0.05 * slope),
        (apron, 0.2 + 0.07 * np.sqrt(slope) - 0.02 * water),
        ((targets == 1) * filled, 0.7 - 0.25 * slope - 0.1 * _bump(wavelengths, 850, 90)),
        ((targets == 2) * 0.6, 0.15 + 0.5 * _step(wavelengths - 600, 20) - 0.2 * slope),
    ]
    cube = np.zeros((bands, size, size), np.float32)
    for share, spectrum in layers:
        for band, value in zip(cube, spectrum, strict=True):
            band += share * (value - band)
    cube *= 1 + 0.04 * _texture(rng, size, 1.0) + 0.04 * _texture(rng, size, 14)
    cube *= 1 + 0.033 * rng.standard_normal((size, size))  # ground finer than a pixel
    cube += 0.004 * rng.standard_normal(cube.shape, np.float32)
    return Scene(cube, wavelengths, truth=targets > 0, name="Synthetic airfield")


def skin(seed: int = 0, *, size: int = 320, bands: int = 31, spots: int = 8) -> Scene:
    """A synthetic near-infrared cube: a shaded, face-shaped patch of skin with faint spots.

    It stands in for a face, to try the "Skin" preset on. It models no disease.

    Parameters
    ----------
    seed
        Decides the shading, the noise, and the place, width and sign of each spot.
    size
        The side of the image in pixels, at least 64. The spots keep their size.
    bands
        How many bands cover 700 to 1000 nm.
    spots
        How many spots to draw; a small image gets as many as fit. Most are dark.

    Returns
    -------
    Scene
        float32 reflectance (band, row, col), with `wavelengths` and the spots as `truth`.
    """
    rng = _generator(seed, size, bands)
    wavelengths = np.linspace(700, 1000, bands)
    rows, columns = np.indices((size, size))
    down, right = (rows / size - 0.5) / 0.45, (columns / size - 0.5) / 0.36
    radius = np.hypot(down, right / (1 - 0.12 * down))  # narrower at the chin
    face = _step((1 - radius) * 0.36 * size, 0.5)
    shading = 0.95 - 0.3 * radius**2 + rng.uniform(-0.1, 0.1) * right - 0.05 * down
    shading += 0.01 * _texture(rng, size, 24)

    marks, truth = np.zeros((size, size)), np.zeros((size, size), bool)
    room = (1 - radius) * 0.36 * size > 16
    for number, (row, column) in enumerate(_places(rng, room, as_integer(spots, "spots"), 28)):
        distance, width = np.hypot(rows - row, columns - column), rng.uniform(1.5, 3.0)
        depth = rng.uniform(0.06, 0.1) * (1 if number % 4 == 3 else -1)
        marks += depth * _bump(distance, 0, width)
        truth |= distance <= 2 * width

    healthy = 0.62 - 0.1 * _bump(wavelengths, 975, 35) - 0.08 * _bump(wavelengths, 700, 60)
    pigment = (wavelengths / 900) ** -2  # fades towards the infrared, as melanin does
    cube = 0.015 * rng.standard_normal((bands, size, size), np.float32)
    for band, reflectance, strength in zip(cube, healthy, pigment, strict=True):
        band += 0.07 * (1 - face) + face * reflectance * (shading + strength * marks)
    return Scene(cube, wavelengths, truth=truth, name="Synthetic skin")


def _generator(seed: int, size: int, bands: int) -> np.random.Generator:
    pixels = as_integer(size, "size", 64) ** 2
    check_memory(pixels * (8 * as_integer(bands, "bands", 1) + 150), "A sample", "a smaller size")
    return np.random.default_rng(as_integer(seed, "seed"))


def _targets(rng: np.random.Generator, size: int, parking: np.ndarray) -> np.ndarray:
    """1 on aircraft, which stand on `parking`, and 2 on vehicles, which stand elsewhere."""
    aircraft = np.zeros((7, 7), np.uint8)
    aircraft[:, 3] = aircraft[2, 1:6] = aircraft[3, :] = aircraft[6, 2:5] = 1
    targets = np.zeros((size, size), np.uint8)
    inner = np.pad(np.ones((size - 12, size - 12), bool), 6)
    for row, column in _places(rng, inner & parking, 5, 16):
        turns = int(rng.integers(4))
        targets[row - 3 : row + 4, column - 3 : column + 4] = np.rot90(aircraft, turns)
    for row, column in _places(rng, inner & ~parking, 3, 16):
        targets[row : row + 2, column : column + 3] = 2
    return targets


def _places(
    rng: np.random.Generator, room: np.ndarray, count: int, spacing: float
) -> list[tuple[int, int]]:
    """Up to `count` random pixels of `room`, at least `spacing` apart."""
    free, places = np.argwhere(room), list[tuple[int, int]]()
    while len(free) and len(places) < count:
        row, column = free[rng.choice(len(free))]
        places.append((row, column))
        free = free[np.hypot(free[:, 0] - row, free[:, 1] - column) >= spacing]
    return places


def _texture(rng: np.random.Generator, size: int, grain: float) -> np.ndarray:
    """Gaussian noise of unit variance, smooth over `grain` pixels."""
    frequency = np.hypot(np.fft.fftfreq(size)[:, None], np.fft.rfftfreq(size))
    spectrum = np.fft.rfft2(rng.standard_normal((size, size)))
    noise = np.fft.irfft2(spectrum * _bump(frequency, 0, 1 / (2 * np.pi * grain)), (size, size))
    return (noise - noise.mean()) / noise.std()


def _bump(x: np.ndarray, centre: float, width: float) -> np.ndarray:
    return np.exp(-0.5 * ((x - centre) / width) ** 2)


def _step(x: np.ndarray, width: float) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(x / (2 * width))
