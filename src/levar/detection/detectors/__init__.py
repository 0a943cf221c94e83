"""The detectors. Each is one module with a function `score`, and one entry in `DETECTORS`."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from levar.base.arrays import Array

if TYPE_CHECKING:
    from levar.blocks.field import Field
    from levar.recipe.settings import Recipe


@dataclass(frozen=True, eq=False)
class Scored:
    """A detector's answer: a (row, col) score, NaN where not valid, and its default threshold."""

    score: Array
    threshold: float
    notes: tuple[str, ...] = ()
    voxel_score: Array | None = None


@dataclass(frozen=True)
class Detector:
    """`options` names the recipe's detector settings that apply to it.

    A detector that `streams` works block by block on data of any size. One that takes the
    `band_mean` is given that one image, and not the bands.
    """

    module: str
    label: str
    summary: str
    options: frozenset[str] = frozenset()
    streams: bool = True
    band_mean: bool = False

    def score(self, field: "Field", recipe: "Recipe") -> Scored:
        return import_module(f"{__name__}.{self.module}").score(field, recipe)


_LEVERAGE = frozenset({"order", "support", "method", "sample_size", "seed", "hot_pixel_guard"})

DETECTORS = {
    "ar": Detector(
        "ar",
        "AR leverage",
        "Finds spots that break the local texture of one band or the band average.",
        _LEVERAGE,
        band_mean=True,
    ),
    "spectral": Detector(
        "spectral",
        "Spectral leverage",
        "Finds small things whose spectrum is unlike their surroundings; best for most cubes.",
        frozenset({"target_size"}),
    ),
    "var": Detector(
        "var",
        "Vector AR",
        "Like AR leverage, on the main spectral components together.",
        _LEVERAGE | {"components"},
    ),
    "ar3d": Detector(
        "ar3d",
        "3D AR",
        "Scores every band of every pixel, and so tells at which wavelength an object stands out.",
        _LEVERAGE,
        streams=False,
    ),
    "rx": Detector("rx", "RX", "Finds spectra that are unlike those of the whole scene."),
    "local-rx": Detector(
        "local_rx",
        "Local RX",
        "Finds spectra that are unlike those in a ring around them.",
        frozenset({"window"}),
        streams=False,
    ),
    "lartvad": Detector(
        "lartvad",
        "LARTVAD",
        "Finds what a smooth mixture of the scene's typical spectra cannot explain. Slow.",
        streams=False,
    ),
}


def detector_named(name: str) -> Detector:
    if name not in DETECTORS:
        raise ValueError(f"There is no detector {name!r}. There are: {', '.join(DETECTORS)}.")
    return DETECTORS[name]
