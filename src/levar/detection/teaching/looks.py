"""What a pixel looks like: its colour, and the width and elongation of its hill in the score.

The colour is the direction in which its spectrum differs from its surroundings, whitened by such
differences all over the scene. So it does not depend on the strength of a target or on its ground.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from levar.base.arrays import Array, is_dask
from levar.blocks.chunks import compute, in_memory, keep
from levar.blocks.field import Field
from levar.blocks.jit import kernel, summing_kernel
from levar.blocks.threads import one_blas_thread
from levar.blocks.tiles import Tile, map_tiles
from levar.detection.background.components import Components
from levar.detection.preparation import prepare
from levar.detection.result import Detection
from levar.recipe.lesson import ELONGATION, FACTS, WIDTH
from levar.scene import Scene

Box = tuple[slice, ...]

COMPONENTS = 30
# A look is held in bytes: the colour as a vector of this length, and two logarithms in these steps.
COLOUR_UNIT, FORM_UNIT = 127, 20
BLEND = 0.3  # the share of its closest neighbours in a pixel's colour, which quiets noise
RIM = 0.3  # the power of its share of the strongest contrast beside it, by which a colour fades
FARTHEST = 30  # times the usual contrast; more is a hot pixel

_WHOLE = 2**15  # a scene of up to this many pixels is its own sample
_PATCHES, _PATCH_REACH = 32, 12
_GRID, _RIVALS = 2**17, 2**11
_FAINTEST = 1e-10  # a component with less of the variance is rounding noise
_FLAT = 0.999  # of its top, which no pixel of a spot that is drawn at one height falls below
_TILE_VALUES = 2**22


class Looks:
    """The looks of one scene, which is read once.

    Attributes
    ----------
    everywhere
        (feature, row, col); a Dask array if the score is one.
    rivals
        A sample of the looks below the threshold, where higher scores are drawn more often.
    typical
        The median score below the threshold.
    """

    def __init__(self, scene: Scene, bands: np.ndarray, own: Detection, reach: int) -> None:
        self.bands, self.score, self.reach = bands, own.score, reach
        self.threshold = own.default_threshold
        places, scores = _sampled(own.score)
        prepared = prepare(scene, own.recipe)
        mended = prepared.field.with_bands(np.isin(prepared.bands, bands))
        self.field = Field(mended.data, None, mended.nodata, mended.bands)
        self.whitener = _whitener(self._patches(places))
        looks = self._map()
        self.everywhere = keep(looks) if is_dask(own.score) else in_memory(Field(looks)).data
        if own.recipe.detector == "spots":
            self.everywhere = _one_for_each_spot(np.asarray(self.everywhere), np.asarray(own.score))

        below = (scores > 0) & (scores <= self.threshold)
        places, scores = (places[below], scores[below]) if below.any() else (places[:1], np.ones(1))
        chances = np.cumsum((scores / scores.max()) ** 2)
        drawn = np.searchsorted(chances, (np.arange(_RIVALS) + 0.5) * chances[-1] / _RIVALS)
        self.rivals = picked(self.everywhere, *places[drawn].T)
        self.typical = float(np.median(scores))

    def of(self, examples: np.ndarray) -> np.ndarray:
        """(feature, example), from one row for each as a `Lesson` has them."""
        colours = (self.whitener @ examples[:, FACTS:].T)[:, None]
        forms = examples.T[[WIDTH, ELONGATION], None].copy()
        looks = np.empty((len(colours) + 2, *colours.shape[1:]), np.int8)
        _pack(colours, np.linalg.norm(colours, axis=0), 0, 0, forms, looks)
        return looks[:, 0]

    def measure(self, boxes: list[Box]) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each box: the contrast in each band, (width, elongation), and the score."""
        field, reach = self.field, self.reach
        narrow, wide = ([_around(box, k * reach, field.shape) for box in boxes] for k in (1, 2))
        spectra = [field.data[field.band_index, *outer] for outer, _ in narrow]
        scores = [self.score[outer] for outer, _ in wide]
        if boxes and (is_dask(field.data) or is_dask(self.score)):
            spectra, scores = compute([spectra, scores])
        measured = []
        for (_, core), values, score in zip(wide, spectra, scores, strict=True):
            score = np.ascontiguousarray(score, float)
            near, inner = _around(core, reach, score.shape)
            planes = Field(np.asanyarray(values), ~np.isnan(score[near]), field.nodata).floats()
            contrasts = _contrast(planes, score[near], inner, self.threshold, reach)
            measured.append((contrasts, _forms(score, core, reach), score[core]))
        return measured

    def _patches(self, places: np.ndarray) -> np.ndarray:
        """The contrasts in small squares around some of `places`, or in all of a small scene."""
        shape = self.field.shape
        boxes = [tuple(slice(0, side) for side in shape)]
        if self.field.pixels > _WHOLE:
            chosen = np.random.default_rng(0).permutation(places)[:_PATCHES]
            ends = np.stack([chosen - _PATCH_REACH, chosen + _PATCH_REACH], axis=2)
            ends = ends.clip(0, np.array(shape)[:, None]).tolist()
            boxes = [(slice(*rows), slice(*columns)) for rows, columns in ends]
        return np.hstack([each[:, ~np.isnan(score)] for each, _, score in self.measure(boxes)])

    def _map(self) -> Array:
        matrix = np.pad(self.whitener, [(0, 0), (0, 1)])
        components, count = Components(np.zeros(self.field.channels), matrix), len(matrix) + 2
        # The score travels in the place of the mask, so that both are cut alike into tiles.
        paired = replace(self.field, mask=self.score)
        one = partial(_look_tile, components, self.threshold, self.reach)
        return map_tiles(one, paired, 2 * self.reach, count, np.int8, pixels=_TILE_VALUES // count)


def picked(planes: Array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(plane, pixel)."""
    if not is_dask(planes):
        return planes[:, rows, columns]
    if not len(rows):
        return np.empty((len(planes), 0), planes.dtype)
    return compute([planes.vindex[:, rows, columns]])[0].T


def _sampled(score: Array) -> tuple[np.ndarray, np.ndarray]:
    """(row, col) and score of the pixels on a grid that have one."""
    for step in (max(round((score.size / _GRID) ** 0.5), 1), 1):  # a tiny region may slip through
        grid = np.asarray(score[::step, ::step])
        if (known := np.isfinite(grid)).any():
            return np.argwhere(known) * step, grid[known]
    raise ValueError("No pixel has a score, so there is nothing to teach.")


def _whitener(contrasts: np.ndarray) -> np.ndarray:
    """Only a hot pixel is drawn in; unlike in the detector's fit, targets count in full.

    What all of them share then counts less, and what tells them apart counts more.
    """
    if not contrasts.any():
        return np.zeros((1, len(contrasts)))
    units = np.quantile(abs(contrasts), 0.9, axis=1, keepdims=True)
    units = np.where(units > 0, units, abs(contrasts).max())
    lengths = np.linalg.norm(contrasts / units, axis=0)
    farthest = FARTHEST * np.quantile(lengths[lengths > 0], 0.9)
    drawn_in = contrasts / units * (farthest / np.maximum(lengths, farthest))
    with one_blas_thread():
        variances, directions = np.linalg.eigh(drawn_in @ drawn_in.T / len(lengths))
    chosen = np.flatnonzero(variances > _FAINTEST * variances[-1])[-COMPONENTS:]
    return (directions[:, chosen] / np.sqrt(variances[chosen]) / units).T


def _one_for_each_spot(looks: np.ndarray, score: np.ndarray) -> np.ndarray:
    """A spot that is drawn at one height must rise or sink whole, or it would fall to pieces."""
    from scipy import ndimage

    places = np.flatnonzero(score > 0)
    labels, count = ndimage.label(score > 0, np.ones((3, 3)))
    spot, heights = labels.ravel()[places] - 1, score.ravel()[places]
    tops = np.zeros(count)
    np.maximum.at(tops, spot, heights)
    flat = np.bincount(spot, heights < _FLAT * tops[spot], count)[spot] == 0
    places, spot, pixels = places[flat], spot[flat], looks.reshape(len(looks), -1)
    means = np.array([np.bincount(spot, plane[places]) for plane in pixels], float)
    means /= np.maximum(np.bincount(spot), 1)
    means[:-2] *= COLOUR_UNIT / np.maximum(np.linalg.norm(means[:-2], axis=0), 1e-9)
    pixels[:, places] = means.round()[:, spot]
    return looks


def _around(box: Box, margin: int, shape: tuple[int, ...]) -> tuple[Box, Box]:
    """A box with a margin, as far as `shape` allows, and where the box lies in that."""
    sides = zip(box, shape, strict=True)
    outer = tuple(slice(max(at.start - margin, 0), min(at.stop + margin, n)) for at, n in sides)
    pairs = zip(box, outer, strict=True)
    return outer, tuple(slice(side.start - at.start, side.stop - at.start) for side, at in pairs)


def _look_tile(
    components: Components, threshold: float, reach: int, tile: Tile, out: np.ndarray
) -> None:
    score = np.ascontiguousarray(tile.field.mask, float)
    if not (score[tile.core] > 0).any():
        out[...] = 0
        return
    framed, (rows, columns) = _around(tile.core, 1, score.shape)
    near, inner = _around(framed, reach, score.shape)
    planes = components.of(replace(tile.field, mask=~np.isnan(score)).window(near))
    colours = _contrast(planes, score[near], inner, threshold, reach)
    lengths = _with_rims(np.sqrt(np.einsum("kij,kij->ij", colours, colours)))
    looks = np.empty(out.shape, np.int8)
    _pack(colours, lengths, rows.start, columns.start, _forms(score, tile.core, reach), looks)
    out[...] = looks


def _with_rims(lengths: np.ndarray) -> np.ndarray:
    """Beside a stronger pixel a colour counts less, or strong targets would swell by their blur."""
    framed = np.pad(lengths, 1)
    across = np.maximum(np.maximum(framed[:, :-2], framed[:, 2:]), framed[:, 1:-1])
    strongest = np.maximum(np.maximum(across[:-2], across[2:]), across[1:-1])
    return lengths * (strongest / np.maximum(lengths, 1e-30)).astype(np.float32) ** RIM


def _contrast(
    planes: np.ndarray, score: np.ndarray, core: Box, threshold: float, reach: int
) -> np.ndarray:
    """In the `core` of each plane: a pixel with its closest neighbours, less its surroundings."""
    valid, out = ~np.isnan(planes[0]), np.empty(planes[:, *core].shape)
    ground, corner = valid & (score <= threshold), (core[0].start, core[1].start)
    _subtract_ground(np.ascontiguousarray(planes), valid, ground, *corner, reach, BLEND, out)
    return out


def _forms(score: np.ndarray, core: Box, reach: int) -> np.ndarray:
    out = np.empty((2, *score[core].shape))
    _measure_hills(score, core[0].start, core[1].start, reach, out)
    return out


@summing_kernel
def _subtract_ground(
    planes: np.ndarray,
    valid: np.ndarray,
    ground: np.ndarray,
    top: int,
    left: int,
    reach: int,
    blend: float,
    out: np.ndarray,
) -> None:
    """Zero where a pixel is not valid, or has no ground within reach."""
    close = max(reach // 10, 1)
    ones = np.ones(valid.shape)
    near, far = np.empty(out.shape[1:]), np.empty(out.shape[1:])
    near_share, far_share = np.empty(out.shape[1:]), np.empty(out.shape[1:])
    _box_sums(ones, valid, top, left, close, near_share)
    _box_sums(ones, ground, top, left, reach, far_share)
    near_share, far_share = blend / near_share, 1 / far_share
    for k in range(len(planes)):
        _box_sums(planes[k], valid, top, left, close, near)
        _box_sums(planes[k], ground, top, left, reach, far)
        for row in range(out.shape[1]):
            own, line = planes[k, top + row, left:], out[k, row]
            for i in range(len(line)):
                value = (1 - blend) * own[i] + near[row, i] * near_share[row, i]
                value -= far[row, i] * far_share[row, i]
                line[i] = value if abs(value) < np.inf else 0.0


@summing_kernel
def _box_sums(
    plane: np.ndarray, used: np.ndarray, top: int, left: int, reach: int, out: np.ndarray
) -> None:
    """The sum of the `used` pixels within `reach` of each in `out`, which starts at (top, left)."""
    height, width = plane.shape
    columns, running = np.zeros(width), np.zeros(width + 2 * reach + 2)
    first = max(top - reach, 0)
    for entering in range(first, top + len(out) + reach):
        for row, sign in ((entering, 1.0), (entering - 2 * reach - 1, -1.0)):
            if first <= row < height:
                values, flags = plane[row], used[row]
                for i in range(width):
                    columns[i] += sign * values[i] if flags[i] else 0.0
        if entering - reach >= top:
            total, sums = 0.0, running[reach + 1 :]
            for i in range(width):
                total += columns[i]
                sums[i] = total
            sums[width:] = total
            line, low, high = out[entering - reach - top], running[left:], sums[left + reach :]
            for i in range(len(line)):
                line[i] = high[i] - low[i]


@kernel
def _measure_hills(score: np.ndarray, top: int, left: int, reach: int, out: np.ndarray) -> None:
    """Climb from each pixel, and measure the hill at half the height of the place reached."""
    height, width = score.shape
    uphill = np.full(score.size, -1, np.int32)
    known = np.zeros((score.size, 2), np.float32)
    for row in range(out.shape[1]):
        for column in range(out.shape[2]):
            out[0, row, column], out[1, row, column] = 0.0, 1.0
            if not score[top + row, left + column] > 0:
                continue
            at = (top + row) * width + left + column
            for _ in range(reach):
                if uphill[at] < 0:
                    y, x = divmod(at, width)
                    uphill[at], best = at, score[y, x]
                    for i in range(max(y - 1, 0), min(y + 2, height)):
                        for j in range(max(x - 1, 0), min(x + 2, width)):
                            if score[i, j] > best:
                                uphill[at], best = i * width + j, score[i, j]
                if uphill[at] == at:
                    break
                at = uphill[at]
            if known[at, 1] == 0:
                y, x = divmod(at, width)
                across, down = _chord(score, y, x, 0, 1, reach), _chord(score, y, x, 1, 0, reach)
                falling, rising = (
                    _chord(score, y, x, 1, 1, reach),
                    _chord(score, y, x, 1, -1, reach),
                )
                known[at, 0] = (across * down * falling * rising) ** 0.25
                known[at, 1] = np.exp(np.hypot(np.log(across / down), np.log(falling / rising)))
            out[0, row, column], out[1, row, column] = known[at, 0], known[at, 1]


@kernel
def _chord(score: np.ndarray, y: int, x: int, down: int, across: int, reach: int) -> float:
    """How far the score stays above half of that at (y, x), along one line through it."""
    half, length = score[y, x] / 2, 0.0
    for sign in (-1, 1):
        last = score[y, x]
        for step in range(1, reach + 1):
            i, j = y + sign * step * down, x + sign * step * across
            value = score[i, j] if 0 <= i < score.shape[0] and 0 <= j < score.shape[1] else 0.0
            if not value > half:
                share = (last - half) / (last - value)
                length += share if share > 0 else 0.5
                break
            length, last = length + 1, value
    return length * np.hypot(down, across)


@summing_kernel
def _pack(
    colours: np.ndarray,
    lengths: np.ndarray,
    top: int,
    left: int,
    forms: np.ndarray,
    out: np.ndarray,
) -> None:
    """`out` and `forms` start at (top, left) of the others."""
    scale = np.empty(out.shape[2])
    for row in range(out.shape[1]):
        for i, length in enumerate(lengths[top + row, left : left + len(scale)]):
            scale[i] = COLOUR_UNIT / length if 0 < length < np.inf else 0.0
        for k in range(len(colours)):
            colour, line = colours[k, top + row, left:], out[k, row]
            for i in range(len(scale)):
                line[i] = np.int8(np.rint(colour[i] * scale[i]))
        for k in range(2):
            for i, form in enumerate(forms[k, row]):
                step = FORM_UNIT * np.log(np.float32(form)) if form > 1 else 0.0
                out[len(colours) + k, row, i] = np.int8(min(step + 0.5, 127))
