"""Evidence by spectrum: in all the components, however little of the scene's variance they hold.

    evidence = contrast in the rest / contrast in the leading components^power

A roof or a glint differs from its ground in every component, only because it differs so much. The
division leaves what differs in the rest *more* than the leading components would explain.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from levar.base.arrays import Array
from levar.blocks.chunks import keep
from levar.blocks.field import Field
from levar.blocks.jit import kernel
from levar.blocks.tiles import Tile, map_tiles
from levar.detection.blur import local_mean
from levar.detection.detectors.spectral.clutter import TILE_PIXELS, Lines, from_middle
from levar.detection.detectors.spectral.contrast import Core, Framed, around, contrast_of, rays_of
from levar.detection.detectors.spectral.morphology import highest_neighbour
from levar.detection.detectors.spectral.whitening import Look, Spectrum, unexplained
from levar.engine.lanes import SINGLES, load, repeat, store
from levar.engine.projection import Projection

REACH = 12  # pixels from a target to its surroundings, so patches up to this width are found
PATCH_GAIN = 2.0  # the mean of 3 x 3 pixels has about half the evidence on real ground
BLUR = 4.0  # beside a target, the mean has at most a ninth of its contrast; inside, about all
SPREADS = 3.0  # the background's typical peak, in mean deviations of the level around it
LEAST_MARGIN = 0.62  # by which a target's level passes that typical peak,
FEW_COMPONENTS = 2.5  # and this more, over the count of the rest: few make a longer tail

# A pixel has a nearer point too, or in a grid of targets each could end all its rays on the others.
_PIXEL_RAYS = rays_of([7, REACH], np.array([7, REACH]) / math.sqrt(2))
_PATCH_RAYS = _PIXEL_RAYS[:, -1:].copy()
_LINES = Lines(REACH)
_LARGEST_DEVIATION = 0.8  # no pixel counts for more, so that targets hardly move the mean
_AROUND = 16  # pixels each way, over which that mean is taken
_PROJECTED_PIXELS = 2**16  # in a tile: few, since it holds every component


def look_and_evidence(field: Field, look: Look, spectrum: Spectrum) -> tuple[Array, Array]:
    """The (component, row, col) look, and the logarithm of the evidence by spectrum.

    The spectrum's own components never exist for more than a tile.
    """
    matrix = np.vstack([look.components.matrix, spectrum.components.matrix])
    one = partial(_project_tile, replace(look.components, matrix=matrix).projection, spectrum)
    count = len(look.components.matrix) + 1
    planes = map_tiles(one, field, REACH + 1, count, np.float32, pixels=_PROJECTED_PIXELS)
    return planes[:-1], planes[-1]


def spectrum_margin(evidence: Array, spectrum: Spectrum) -> Array:
    """How far the level of the `evidence` lies above its threshold.

    The threshold follows the spread of the level nearby, as in a constant false-alarm rate
    detector. So ground elsewhere in the scene, calm or rough, does not move it.
    """
    rest_count = len(spectrum.components.matrix) - spectrum.leading_count
    one = partial(_margin_tile, LEAST_MARGIN + FEW_COMPONENTS / rest_count, evidence.shape)
    halo = _LINES.halo + _AROUND
    return keep(map_tiles(one, Field.of(evidence), halo, dtype=np.float32, pixels=TILE_PIXELS))


def _margin_tile(least: float, shape: tuple[int, ...], tile: Tile, out: np.ndarray) -> None:
    (evidence,) = tile.field.data
    window, core = around(tile.core, _AROUND)
    origin = tuple(at - side.start for at, side in zip(from_middle(tile, shape), core, strict=True))
    level = evidence[window] - _LINES.clutter(evidence, window, origin)
    deviations = np.minimum(np.abs(level), _LARGEST_DEVIATION)
    spread = local_mean(deviations, _AROUND, (_AROUND, _AROUND), core)
    out[...] = level[core] - SPREADS * spread - least


def _project_tile(both: Projection, spectrum: Spectrum, tile: Tile, out: np.ndarray) -> None:
    framed = Framed.blank(both.count, tile.field.shape, tile.core, REACH + 1)
    both.write(tile.field, framed.planes[:, *framed.known])
    look, pixels = np.split(framed.planes, [len(out) - 1])
    out[:-1] = look[:, *framed.core]
    window, core = around(framed.core, 1)
    rest, leading = _contrasts(spectrum, pixels, window, _PIXEL_RAYS)
    out[-1] = unexplained(rest[core] + spectrum.floor, leading[core], spectrum.power)
    # A faint patch shows only once the noise of its pixels is averaged. Beside something stronger,
    # the average is only that thing's blur.
    _to_patch_means(pixels, np.zeros(pixels[0].size, np.float32))
    patch_rest, patch_leading = _contrasts(spectrum, pixels, framed.core, _PATCH_RAYS)
    of_patch = unexplained(patch_rest + spectrum.floor, patch_leading, spectrum.power)
    of_patch += math.log(PATCH_GAIN)
    is_patch = BLUR * patch_rest > highest_neighbour(rest)[core]
    np.maximum(out[-1], np.where(is_patch, of_patch, -np.inf), out=out[-1])


def _contrasts(
    spectrum: Spectrum, planes: np.ndarray, core: Core, rays: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """In the rest of the components, and in the leading ones."""
    leading, rest = np.split(planes, [spectrum.leading_count])
    return contrast_of(rest, core, rays), contrast_of(leading, core, rays)


@kernel
def _to_patch_means(planes: np.ndarray, sums: np.ndarray) -> None:
    """Replace each value inside the frame by the mean of the 3 x 3 around it, or by NaN."""
    count, height, width = planes.shape
    nine = repeat(np.float32(9))
    for plane in range(count):
        values = planes[plane]
        for at in range(width, (height - 1) * width, SINGLES):
            around = load(values, at - width) + load(values, at + width)
            store(sums, at, around + load(values, at))
        for at in range(width, (height - 2) * width, SINGLES):
            around = load(sums, at - 1) + load(sums, at + 1)
            store(values, at, (around + load(sums, at)) / nine)
