"""Face-shaped phantoms, made in other ways than `levar.samples.skin`, to try "Paper, skin" on."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

import levar

SHADINGS = {
    "dome": lambda down, right, radius: 1 - 0.35 * radius**2,
    "side": lambda down, right, radius: 0.7 + 0.35 * right - 0.1 * down,
    "ball": lambda down, right, radius: 0.4 + 0.6 * np.sqrt(np.clip(1 - radius**2, 0, 1)),
    "waves": lambda down, right, radius: 0.85 + 0.1 * np.cos(2.5 * right + 0.5) * np.cos(2 * down),
    "lamp": lambda down, right, radius: 0.55 + 0.45 * np.exp(-((right + 0.3) ** 2) - down**2),
}


@dataclass
class Phantom:
    scene: levar.Scene
    face: np.ndarray
    spots: list  # (row, column, sigma)


def phantom(
    seed,
    size=256,
    *,
    widths=(1, 5),
    contrast=(6, 12),
    noise=0.005,
    shading="dome",
    softness=0.0,
    backdrop=0.05,
    bands=1,
    wavelengths=False,
    count=6,
    grain=0.0,
    relief=0.0,
    shot_noise=False,
):
    """`contrast` is a spot's height in units of `noise`, that of the mean of the bands in use.

    A `backdrop` of 0 is free of noise, and None makes a close-up that is all skin.
    """
    rng = np.random.default_rng(seed)
    rows, columns = np.indices((size, size + size // 8 * (seed % 2)))
    down = (rows - size * rng.uniform(0.48, 0.52)) / (size * rng.uniform(0.4, 0.46))
    right = (columns - size * rng.uniform(0.48, 0.52)) / (size * rng.uniform(0.32, 0.38))
    if backdrop is None:
        down, right = down / 2.4, right / 2.4
    radius = np.hypot(down, right)
    face = radius < 1
    skin = 0.6 * SHADINGS[shading](down, right, radius)
    for across, wide, long in (
        (0, 0.17, 0.4),
        (-0.5, 0.25, 0.22),
        (0.5, 0.25, 0.22),
    ):  # nose, cheeks
        skin += relief * np.exp(-(((right - across) / wide) ** 2 + (down / long) ** 2) / 2)

    depth = ndimage.distance_transform_edt(np.pad(face, 1))[1:-1, 1:-1]
    spots = []
    for _ in range(300):
        sigma, (row, column) = rng.uniform(*widths), rng.uniform(0, size - 1, 2)
        apart = all(np.hypot(row - r, column - c) > 8 + 3 * (sigma + s) for r, c, s in spots)
        if (
            apart
            and len(spots) < count
            and depth[int(row), int(column)] > 10 + 2 * (sigma + softness)
        ):
            spots.append((row, column, sigma))
            height = noise * rng.uniform(*contrast) * rng.choice([-1, 1])
            skin += height * np.exp(-((rows - row) ** 2 + (columns - column) ** 2) / (2 * sigma**2))
    if grain:
        texture = ndimage.gaussian_filter(rng.normal(size=face.shape), 1.2)
        skin += grain * noise * texture / texture.std()

    cover = ndimage.gaussian_filter(face * 1.0, softness)
    image = cover * skin + (1 - cover) * (backdrop or 0)
    used = 3 if wavelengths else bands
    deviation = noise * (image / 0.6 if shot_noise else 1)
    cube = image + deviation * np.sqrt(used) * rng.normal(size=(bands, *face.shape))
    if backdrop == 0:
        cube *= cover > 0.01
    known = np.linspace(900 - 30 * (bands - 2), 930, bands) if wavelengths else None
    return Phantom(levar.Scene(cube[0] if bands == 1 else cube, known), face, spots)


def judge(phantom, found):
    """Count the spots missed, the objects beyond one a spot, and those on the outline."""
    claimed = set()
    for row, column, sigma in phantom.spots:
        near = np.hypot(found.table["row"] - row, found.table["col"] - column) <= max(sigma, 2)
        claimed.update(found.table["label"][near][:1])
    outline = ndimage.binary_dilation(~phantom.face, iterations=5)
    on_outline = np.unique(found.labels[outline & found.mask])
    return len(phantom.spots) - len(claimed), found.count - len(claimed), len(on_outline)
