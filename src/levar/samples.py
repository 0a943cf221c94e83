"""Synthetic scenes with known anomalies, made by code. None of them is a real measurement."""

import numpy as np

from levar.base.limits import as_integer, check_memory
from levar.scene import Scene

_MELANIN = {"light": 0.6, "medium": 1.2, "dark": 2.0}  # each tone's absorbance of green light
_SHINY = (-0.45, 0, 0.06, 0.15), (0.1, 0, 0.1, 0.04), (0.1, 0.5, 0.06, 0.1)  # brow, nose, cheeks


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
    along = columns + 0.18 * rows
    across = rows - 0.18 * columns

    def strip(place: np.ndarray, centre: float, half_width: float) -> np.ndarray:
        return _step((half_width - abs(place - centre)) * size, 1.5)

    runway = strip(across, 0.12, 0.05)
    apron = strip(across, 0.58, 0.2) * strip(along, 0.6, 0.38)
    taxiways = (strip(along, 0.35, 0.025) + strip(along, 0.85, 0.025)) * strip(across, 0.28, 0.14)
    targets = _targets(rng, size, parking=apron > 0.99)

    red_edge = _step(wavelengths - 715, 18)
    water = _bump(wavelengths, 1450, 70) + _bump(wavelengths, 1940, 90)
    slope = (wavelengths - 400) / 2000
    grass = 0.08 + 0.05 * _bump(wavelengths, 565, 60) + red_edge * (0.36 - 0.3 * slope)
    filled = rng.uniform(0.15, 0.4, (size, size))  # an aircraft's thin parts fill no pixel
    aluminium, paint = (values for _, values in spectra(bands).values())
    layers = [  # each covers the ones before it
        (np.ones((size, size)), grass * (1 - 0.5 * water)),
        (_step(_texture(rng, size, 9) - 0.6, 0.5), 0.08 + 0.33 * np.sqrt(slope) - 0.03 * water),
        (np.maximum(runway, taxiways), 0.1 + 0.05 * slope),
        (apron, 0.135 + 0.03 * np.sqrt(slope) - 0.02 * water),
        ((targets == 1) * filled, aluminium),
        ((targets == 2) * 0.6, paint),
    ]
    cube = np.zeros((bands, size, size), np.float32)
    for share, spectrum in layers:
        for band, value in zip(cube, spectrum, strict=True):
            band += share * (value - band)
    cube *= 1 + 0.025 * _texture(rng, size, 1.0) + 0.04 * _texture(rng, size, 14)
    cube *= 1 + 0.02 * rng.standard_normal((size, size))  # ground finer than a pixel
    cube += 0.002 * rng.standard_normal(cube.shape, np.float32)
    return Scene(cube, wavelengths, truth=targets > 0, name="Synthetic airfield")


def spectra(bands: int = 401) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The reflectance of the airfield's aircraft and vehicles, as `read_spectra` gives spectra."""
    nm = np.linspace(400, 2400, as_integer(bands, "bands", 1))
    slope = (nm - 400) / 2000
    return {
        "Aluminium": (nm, 0.7 - 0.25 * slope - 0.1 * _bump(nm, 850, 90)),
        "Red paint": (nm, 0.15 + 0.5 * _step(nm - 600, 20) - 0.2 * slope),
    }


def tray(seed: int = 0, *, foreign: int = 3, size: int = 200, bands: int = 32) -> Scene:
    """A synthetic scan of beans on a belt, from 400 to 1000 nm. Each `seed` gives other beans.

    So many of them are `foreign`: as bright and as large, but of plastic. They are the `truth`.
    """
    rng = _generator(seed, size, bands)
    nm = np.linspace(400, 1000, bands)
    rows, columns = np.indices((size, size))
    cube = np.full((bands, size, size), 0.06, np.float32)
    truth = np.zeros((size, size), bool)
    room = np.pad(np.ones((size - 20, size - 20), bool), 10)
    for number, (row, column) in enumerate(_places(rng, room, size**2, 20)):
        turned = (rows - row + 1j * (columns - column)) * np.exp(1j * rng.uniform(0, np.pi))
        depth = 1 - (turned.real / 9) ** 2 - (turned.imag / 6) ** 2
        inside = depth > 0
        spectrum = 0.15 + 0.5 * _step(nm - 560, 45) * (1 - rng.uniform(0, 0.2) * _bump(nm, 670, 25))
        if number < as_integer(foreign, "foreign"):
            spectrum *= 1 - 0.1 * _bump(nm, 910, 25)
            truth |= inside
        cube[:, inside] = np.outer(spectrum, rng.uniform(0.8, 1.1) * depth[inside] ** 0.2)
    cube += 0.004 * rng.standard_normal(cube.shape, np.float32)
    name = "Synthetic tray" if foreign else f"Clean tray {seed}"
    return Scene(cube, nm, truth=truth if foreign else None, channel_axis=0, name=name)


def visits(seed: int = 0, *, new: int = 4) -> tuple[Scene, Scene]:
    """Two photographs of the drawn face: an earlier one, moved and dimmer, and a later one.

    The later one has so many `new` spots among those of both. They are its `truth`.
    """
    from scipy import ndimage

    face = skin(seed, bands=None, spots=6 + as_integer(new, "new"))
    spots = ndimage.label(ndimage.binary_dilation(face.truth, iterations=6))[0]
    rng = np.random.default_rng(seed)
    are_new = np.isin(spots, rng.permutation(spots.max())[:new] + 1)
    # Skin from just beyond each new spot's rim covers it on the earlier date.
    rim = ndimage.distance_transform_edt(are_new, return_distances=False, return_indices=True)
    bare = ndimage.gaussian_filter(face.data[:, *rim].astype(float), (0, 3, 3))
    before = np.where(are_new, bare, face.data)
    before = ndimage.rotate(before, 3, (1, 2), reshape=False, order=1, mode="nearest")
    before = 0.9 * np.roll(before, (-8, 12), (1, 2)) + rng.normal(0, 1, before.shape)
    earlier = np.rint(before.clip(0, 255)).astype(np.uint8)
    return (
        face.replace(data=earlier, truth=None, name="Earlier visit"),
        face.replace(truth=np.asarray(face.truth) & are_new, name="Later visit"),
    )


def skin(
    seed: int = 0, *, size: int = 480, bands: int | None = 31, spots: int = 8, tone: str = "light"
) -> Scene:
    """A drawn face with hair, shine, and red and brown spots. It shows no person and no disease.

    Parameters
    ----------
    seed
        Decides the lighting, the textures, and the place and width of each spot.
    size
        The side of the image in pixels, at least 64. The spots keep their size.
    bands
        How many cover 400 to 1000 nm; or None, for a colour photograph.
    spots
        How many spots to draw, red and brown in turn; a small image gets as many as fit.
    tone
        "light", "medium" or "dark".

    Returns
    -------
    Scene
        float32 reflectance or uint8 (red, green, blue), with `pixel_size` and the spots as `truth`.
    """
    if tone not in _MELANIN:
        raise ValueError(f"tone must be {' or '.join(map(repr, _MELANIN))}, not {tone!r}.")
    rng = _generator(seed, size, 3 if bands is None else bands)
    rows, columns = np.indices((size, size))
    down = (rows / size - 0.54) / 0.43
    right = (columns / size - 0.5) / 0.33

    def oval(row: float, column: float, height: float, width: float, bend: float = 0) -> np.ndarray:
        """How deep each pixel lies in it, or in its mirror image; 0 on its outline."""
        across = (abs(right) - column) / width
        return 1 - np.hypot((down - row - bend * across**2) / height, across)

    def drawn(depth: np.ndarray, side: float) -> np.ndarray:
        return _step(depth * side * 0.4 * size, 0.5)

    head = 1 - np.hypot(down, right / (1 - 0.1 * down))  # narrower at the chin
    brows = oval(-0.33, 0.42, 0.04, 0.24, 0.04)
    eyes = oval(-0.16, 0.42, 0.06, 0.19)
    lips = oval(0.56, 0, 0.075, 0.32, -0.02)
    nostrils = oval(0.29, 0.1, 0.022, 0.06)
    mouth = oval(0.56, 0, 0.01, 0.32, -0.02)
    hairline = oval(0.15, 0, 0.92, 1.25)
    hair = drawn(oval(-0.25, 0, 0.93, 1.13), 1) * drawn(-np.minimum(hairline, head), 1)
    hair = np.maximum(hair * _step(-down, 0.005), drawn(brows, 0.04))
    room = (np.minimum(head, hairline) > 0.16) & (oval(-0.24, 0.42, 0.27, 0.42) < 0)
    room &= oval(0.45, 0, 0.32, 0.52) < 0
    for start in rng.uniform(-0.7, 0.7, 7):  # stray hairs across the forehead
        path = start + rng.uniform(-0.4, 0.4) * np.sin(3 * down + rng.uniform(0, 6))
        hair = np.maximum(hair, 0.5 * _bump(right, path, 2.4 / size) * (down < -0.55) * (head > 0))

    blood = 0.4 + 0.015 * _texture(rng, size, 9) + 1.1 * drawn(lips, 0.075)
    melanin = _MELANIN[tone] + 0.025 * _texture(rng, size, 0.8) - 0.4 * drawn(lips, 0.075)
    truth = np.zeros((size, size), bool)
    for number, (row, column) in enumerate(_places(rng, room, as_integer(spots, "spots"), 28)):
        spot = _bump(np.hypot(rows - row, columns - column), 0, rng.uniform(2, 4))
        (blood, melanin)[number % 2][...] += rng.uniform(0.5, 0.8) * spot
        truth |= spot >= 0.5
    shading = 0.95 - 0.4 * (1 - head.clip(0)) ** 3 + rng.uniform(-0.1, 0.1) * right
    shading -= 0.15 * _bump(oval(0.15, 0.16, 0.2, 0.06), 1, 0.8)  # beside the nose
    shine = sum(_bump(oval(*place), 1, 1) for place in _SHINY) * np.exp(_texture(rng, size, 1) / 3)

    wavelengths = np.array([615.0, 545, 465]) if bands is None else np.linspace(400, 1000, bands)
    strands = 0.012 * np.exp(_texture(rng, size, 1)[rows // 8, (columns + rows // 3) % size] / 2)
    covers = [(drawn(eyes, 0.06), 0.6), (drawn(oval(-0.16, 0.42, 0.058, 0.075), 0.06), 0.03)]
    covers += [(drawn(np.maximum(nostrils, mouth), 0.02), 0.015), (drawn(-head, 1), 0.8)]
    cube = np.empty((len(wavelengths), size, size), np.float32)
    for band, nm in zip(cube, wavelengths, strict=True):
        by_blood = 0.15 + 0.85 * _bump(nm, 555, 32) + 1.6 * _bump(nm, 420, 35)
        by_melanin = (nm / 550) ** -1.7
        band[:] = 0.9 * shading * np.exp(-by_blood * blood - by_melanin * melanin) + 0.03 * shine
        for share, level in [*covers, (hair, strands / by_melanin)]:
            band += share * (level - band)
    cube += 0.006 * np.sqrt(cube) * rng.standard_normal(cube.shape, np.float32)
    data = np.rint(255 * cube.clip(0, 1) ** (1 / 2.2)).astype(np.uint8) if bands is None else cube
    known = None if bands is None else wavelengths
    return Scene(data, known, truth=truth, channel_axis=0, pixel_size=0.4, name="Synthetic skin")


def _generator(seed: int, size: int, bands: int) -> np.random.Generator:
    pixels = as_integer(size, "size", 64) ** 2
    check_memory(pixels * (8 * as_integer(bands, "bands", 1) + 150), "A sample", "a smaller size")
    return np.random.default_rng(as_integer(seed, "seed"))


def _targets(rng: np.random.Generator, size: int, parking: np.ndarray) -> np.ndarray:
    """1 on aircraft, which stand on `parking`, and 2 on vehicles, which stand elsewhere."""
    aircraft = np.zeros((11, 11), np.uint8)
    aircraft[:, 5] = aircraft[1:7, 4:7] = aircraft[10, 3:8] = 1
    aircraft[4, 2:9] = aircraft[5, :] = aircraft[6, :2] = aircraft[6, 9:] = 1
    targets = np.zeros((size, size), np.uint8)
    inner = np.pad(np.ones((size - 12, size - 12), bool), 6)
    for row, column in _places(rng, inner & parking, 5, 16):
        turns = int(rng.integers(4))
        targets[row - 5 : row + 6, column - 5 : column + 6] = np.rot90(aircraft, turns)
    for row, column in _places(rng, inner & ~parking, 3, 16):
        targets[row : row + 2, column : column + 3] = 2
    return targets


def _places(
    rng: np.random.Generator, room: np.ndarray, count: int, spacing: float
) -> list[tuple[int, int]]:
    """Up to `count` random pixels of `room`, at least `spacing` apart."""
    free = np.argwhere(room)
    places = list[tuple[int, int]]()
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


def _bump(x: np.ndarray, centre: float | np.ndarray, width: float) -> np.ndarray:
    return np.exp(-0.5 * ((x - centre) / width) ** 2)


def _step(x: np.ndarray, width: float) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(x / (2 * width))
