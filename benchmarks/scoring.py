"""`leverage` and `detect`, beside plain NumPy and Spectral Python."""

from functools import partial

import numpy as np
import plain
import spectral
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
    megapixel = [((1024, 1024), "float64", order) for order in range(1, 6)]
    others = [((100, 100), "float32", 1), ((301, 3407), "uint16", 1), ((1777, 613), "float32", 2)]
    large = [((2048, 2048), "float32", 1), ((8192, 8192), "float32", 1)]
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
    sampled = [((1024, 1024), 1, None), ((1024, 1024), 1, 1000), ((1024, 1024), 3, None)]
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


def detect_cases():
    first = textured((31, 1024, 1024))
    last = np.moveaxis(first, 0, -1).copy()
    rx = (SPECTRAL_RX, partial(spectral.rx, last))
    yield detect_case("`ar`", first, 0, *rx)
    yield detect_case("`ar`", last, -1, *rx)
    row, col = np.ogrid[:1024, :1024]
    disc = (row - 512) ** 2 + (col - 512) ** 2 < 450**2
    yield detect_case("`ar`, region mask", first, 0, *rx, mask=disc)
    holed = np.where(np.random.default_rng(0).random(disc.shape) < 0.01, np.nan, first)
    yield detect_case("`ar`, 1% no-data", holed, 0, *rx)
    for shape, dtype, axis in [
        ((31, 1024, 1024), "float32", 0),
        ((100, 100, 189), "uint16", -1),
        ((613, 1777, 57), "uint16", -1),
        ((4, 8192, 8192), "uint16", 0),
    ]:
        cube = textured(shape, dtype)
        yield detect_case("`ar`", cube, axis, NUMPY, partial(plain.ar, cube, axis))

    yield detect_case("`rx`", first, 0, *rx, 2 * triangle(31), detector="rx")
    yield detect_case("`rx`", last, -1, *rx, 2 * triangle(31), detector="rx")
    yield detect_case("`spectral`", last, -1, *rx, triangle(31), detector="spectral")
    for shape, dtype in [((100, 100, 200), "uint16"), ((301, 499, 200), "float32")]:
        cube = textured(shape, dtype)
        rx = (SPECTRAL_RX, partial(spectral.rx, cube))
        yield detect_case("`rx`", cube, -1, *rx, 2 * triangle(200), detector="rx")
        yield detect_case("`spectral`", cube, -1, *rx, triangle(200), detector="spectral")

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
