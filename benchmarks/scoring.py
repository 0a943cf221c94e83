"""`leverage` and `detect`, beside plain NumPy and Spectral Python."""

from functools import partial

import numpy as np
import plain
import spectral
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage.feature import blob_dog
from timing import Case

import levar

NUMPY, SPECTRAL_RX = "plain NumPy", "Spectral Python `rx`"


def textured(shape, dtype="float32"):
    """Noise on a level, with some correlation along the last axis."""
    noise = np.random.default_rng(0).standard_normal(shape, np.float32)
    noise[..., 1:] += 0.7 * noise[..., :-1]
    return (1000 + 50 * noise).astype(dtype)


def size_of(shape):
    return "x".join(map(str, shape))


def triangle(width):
    return width * (width + 1) / 2


def leverage_cases():
    megapixel = [((1024, 1024), "float64", order) for order in (1, 2, 3, 5)]
    others = [((100, 100), "float32", 1), ((301, 3407), "uint16", 1), ((1777, 613), "float32", 2)]
    large = [((8192, 8192), "float32", 1)]
    for shape, dtype, order in megapixel + others + large:
        image = textured(shape, dtype)
        yield Case(
            f"LEV-exact, order {order}, {size_of(shape)} {dtype}",
            partial(levar.leverage, image, order),
            NUMPY,
            partial(plain.leverage, image, order),
            image.nbytes + 8 * image.size,
            image.size * triangle((2 * order + 1) ** 2 - 1),
        )
    smooth = gaussian_filter(textured((1000, 1050), "float64"), 2)
    yield Case(
        "LEV-exact, order 1, smooth 1000x1050 float64, after a pause",
        partial(levar.leverage, smooth, 1),
        NUMPY,
        partial(plain.leverage, smooth, 1),
        2 * smooth.nbytes,
        pause=0.15,
    )
    sampled = [((1024, 1024), 1, None), ((1024, 1024), 3, None)]
    for shape, order, size in [*sampled, ((901, 1203), 2, 10000), ((100, 100), 1, None)]:
        image, width = textured(shape, "float64"), (2 * order + 1) ** 2 - 1
        yield Case(
            f"LEV-appr, order {order}, s = {size or 'N/d'}, {size_of(shape)}",
            partial(levar.leverage, image, order, method="approx", sample_size=size, rng=0),
            f"Algorithm 1 in {NUMPY}",
            partial(plain.algorithm_1, image, order, size),
            image.nbytes * width,
            image.size * triangle(width),
        )


def detect_case(name, cube, axis, alternative_name, alternative, products=0, **options):
    pixels = cube.size // cube.shape[axis]
    return Case(
        f"{name}, {size_of(cube.shape)} {cube.dtype}",
        partial(levar.detect, cube, channel_axis=axis, **options),
        alternative_name,
        alternative,
        cube.nbytes + 8 * pixels,
        products * pixels,
    )


def mixed(shape, dtype="float32"):
    """(row, col, band): patches of five smooth spectra, with noise and a few small targets."""
    rng, (*grid, bands) = np.random.default_rng(0), shape
    spectra = 1000 + np.cumsum(rng.normal(0, 300 / bands**0.5, (6, bands)), axis=1)
    shares = np.exp(8 * gaussian_filter(rng.standard_normal((*grid, 5), np.float32), (3, 3, 0)))
    cube = shares / shares.sum(-1, keepdims=True) @ spectra[:5].astype("f4")
    for row, col in rng.integers(0, grid, (max(cube[..., 0].size // 20_000, 2), 2)):
        cube[row : row + 3, col : col + 3] = spectra[5]
    return (cube + 5 * rng.standard_normal(shape, np.float32)).astype(dtype)


def photograph(rows, columns):
    """The synthetic face, enlarged, with a camera's noise: (row, col, 3) uint8."""
    face = Image.fromarray(np.moveaxis(levar.samples.skin(bands=None).data, 0, -1))
    large = np.asarray(face.resize((columns, rows), Image.BICUBIC))
    noise = 2 * np.random.default_rng(0).standard_normal(large.shape, np.float32)
    return (large + noise).clip(0, 255).astype("u1")


def default_cases():
    """The default detector and the Skin preset, which is what most users wait for."""
    for shape, dtype, axis in [
        ((1024, 1024, 31), "float32", -1),
        ((1024, 1024, 31), "float32", 0),
        ((500, 400, 205), "float32", -1),
        ((613, 1777, 57), "uint16", -1),
        ((100, 100, 205), "uint16", -1),
    ]:
        last = mixed(shape, dtype)
        cube, rx = np.moveaxis(last, -1, axis).copy(), partial(spectral.rx, last)
        yield detect_case("`spectral`", cube, axis, SPECTRAL_RX, rx, 16 * shape[-1])
    photo = photograph(4096, 6144)
    yield detect_case("`spectral`", photo, -1, SPECTRAL_RX, partial(spectral.rx, photo))
    photo, skin = photograph(2304, 3072), levar.PRESETS["Skin"]
    yield Case(
        f"Skin and `segment`, {size_of(photo.shape)} uint8",
        lambda: levar.segment(levar.detect(photo, channel_axis=-1, recipe=skin)),
        "scikit-image `blob_dog`, one channel",
        lambda: blob_dog(1 - photo[..., 1] / np.float32(255), 4, 16, threshold=0.02),
        photo.nbytes + 8 * photo[..., 0].size,
    )


def detect_cases():
    first = textured((31, 1024, 1024))
    last = np.moveaxis(first, 0, -1).copy()
    ar = (NUMPY, partial(plain.ar, first, 0))
    yield detect_case("`ar`", first, 0, *ar, detector="ar")
    holed = np.where(np.random.default_rng(0).random(first.shape[1:]) < 0.01, np.nan, first)
    yield detect_case("`ar`, 1% no-data", holed, 0, *ar, detector="ar")
    paper = levar.PRESETS["Paper, airborne"]
    yield detect_case("The paper's `ar`", first, 0, *ar, recipe=paper)
    for shape, axis in [((100, 100, 189), -1), ((613, 1777, 57), -1), ((4, 8192, 8192), 0)]:
        cube = textured(shape, "uint16")
        yield detect_case("`ar`", cube, axis, NUMPY, partial(plain.ar, cube, axis), detector="ar")

    for cube in last, mixed((100, 100, 205), "uint16"), mixed((301, 499, 200)):
        rx = (SPECTRAL_RX, partial(spectral.rx, cube), 2 * triangle(cube.shape[-1]))
        yield detect_case("`rx`", cube, -1, *rx, detector="rx")

    work = triangle(31) + triangle(48)
    yield detect_case("`var`", first, 0, NUMPY, partial(plain.var, first), work, detector="var")
    cube = textured((31, 300, 400))
    alternative = (NUMPY, partial(plain.ar3d, cube), 31 * triangle(26))
    yield detect_case("`ar3d`", cube, 0, *alternative, detector="ar3d")
    for bands, side in [(10, 100), (200, 40)]:
        cube = textured((side, side, bands))
        windowed = (f"windowed {SPECTRAL_RX}", partial(spectral.rx, cube, window=(9, 21)))
        options = {"detector": "local-rx", "window": (9, 21)}
        yield detect_case("`local-rx`", cube, -1, *windowed, bands**3 / 6, **options)
