"""The outline of a target that the user points at, and that the list lacks."""

from dataclasses import replace

import numpy as np

from levar.base.arrays import Array
from levar.detection.result import Detection
from levar.objects.runs import ROW, Runs, locate, origin
from levar.scene import Scene

_HILL_REACH = 30  # a hill is outlined only if it ends within this many pixels
_HILL_DEVIATIONS = 3  # and only if it stands this many median deviations above its ground


def outline_missed(
    pixel: Runs, score: Array, detection: Detection | None, scene: Scene | None
) -> tuple[Runs, str | None]:
    """The pixels of the target at `pixel`, which may be none, and its kind if the image tells.

    The score of `spots` is 0 wherever it found none, so a spot is outlined from the `scene`.
    """
    if detection is None or detection.recipe.detector != "spots" or scene is None or scene.stacked:
        return _hill(score, pixel), None
    from levar.detection.detectors.spots import outline_at

    bands = detection.bands or tuple(scene.unflagged_bands.tolist())  # a reopened one has none
    _, row, column = locate(int(pixel.starts[0]))
    if (spot := outline_at(scene, replace(detection, bands=bands), row, column)) is None:
        return Runs(), None
    pixels, colour = spot
    return Runs.of_positions(pixels @ (ROW, 1)), colour


def _hill(score: Array, pixel: Runs) -> Runs:
    """The hill in the score on which `pixel` lies, down to half its height. It may be empty."""
    window = pixel.bounds(_HILL_REACH, score.shape)
    values = window.of(score)
    own = values[pixel.mask(window)][0]
    ground = np.nanmedian(values)
    hill = Runs.of_mask(values > (own + ground) / 2, origin(window)).connected_to(pixel)
    ends_within = hill.within(pixel.bounds(_HILL_REACH - 1, score.shape))[0].area == hill.area
    stands_out = own - ground > _HILL_DEVIATIONS * np.nanmedian(abs(values - ground))
    return hill if stands_out and ends_within else Runs()
