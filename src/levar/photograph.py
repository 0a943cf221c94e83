"""Whether a scene is a camera's picture, and what its values mean if it is."""

from dataclasses import dataclass

import numpy as np

from levar.blocks.field import has_data
from levar.scene import Scene

GAMMA = 2.2  # a picture stores about this root of the light (sRGB)
WHITES = (1, 255, 1023, 4095, 16383, 65535)  # of floats, and of 8 to 16 bits
_OVERSHOOT = 1.1  # resampling and sharpening leave values a little over white
_SAMPLED_SIDE = 256


@dataclass(frozen=True)
class Encoding:
    """How stored values stand for light, which is `(value / white) ** gamma`."""

    white: float
    gamma: float


def is_photograph(scene: Scene) -> bool:
    """Whether its first three bands are a camera's red, green and blue, in any number type.

    A fourth band, such as opacity or near infrared, may follow.
    """
    in_order = scene.display_bands in (None, (0, 1, 2))
    return scene.wavelengths is None and scene.band_count in (3, 4) and in_order


def is_picture(scene: Scene) -> bool:
    """Whether it is a photograph, or one band of no known wavelength."""
    return is_photograph(scene) or (scene.wavelengths is None and scene.band_count == 1)


def encoding_of(scene: Scene) -> Encoding:
    """A picture is gamma-encoded, and other scenes are linear. It reads a sample of the values."""
    return Encoding(_white_of(scene), GAMMA if is_picture(scene) else 1.0)


def _white_of(scene: Scene) -> float:
    """The least of the usual whites that holds the values, or else the highest value."""
    if scene.data.dtype == np.uint8:
        return 255.0
    steps = [slice(None, None, max(side // _SAMPLED_SIDE, 1)) for side in scene.shape]
    values = np.asanyarray(scene.data[..., *steps])
    known = has_data(values, scene.nodata)
    if scene.allowed is not None:
        known &= np.asarray(scene.allowed[..., *steps])
    highest = float(np.ma.getdata(values)[known].max(initial=0))
    return float(next((white for white in WHITES if highest <= _OVERSHOOT * white), highest))
