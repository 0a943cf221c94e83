"""Spectral components, in units of how much the background changes from one pixel to the next.

Such a step is the innovation of the simplest vector autoregression, a random walk. The components
are whitened against the steps, so the squared distance between two pixels is the leverage of their
difference among all steps. Green and others (IEEE TGRS 26, 1988) estimate noise in the same way.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from levar.blocks.field import Field
from levar.blocks.threads import one_blas_thread
from levar.detection.background.components import Components, fit_spectra
from levar.detection.background.steps import (
    RIDGE,
    ROUNDING_VARIANCE,
    Pairs,
    few_steps,
    is_usual,
    pairs_in,
    quantisation_steps,
    roughness_of,
    runs_with_medians,
    step_whitener,
)
from levar.detection.background.strips import busy_share, runs_of, strips_of

# More bands than this are averaged with their neighbours. That keeps any feature a few bands wide,
# and lowers the noise that it has to stand out from.
MOST_BANDS = 32
LEAST_FLOOR = 0.08  # of the mean leverage: below it, small leverages do not differ

LOOK_COMPONENTS = 10  # the first ones, which hold what a false-colour picture would show
HALF_WEIGHT = 3  # the component of the look that counts half as much as the first
ORDINARY = 4.0  # standard deviations: a pixel that lies further out is no part of the background
LOOK_EDGE = 15.0  # times the usual squared length of a step
# The first fit takes only short steps, so that it leaves out a crowd that the start cannot see.
_LOOK_LIMITS = (1.5, LOOK_EDGE, LOOK_EDGE)

MOST_LEADING = 6  # components of the spectrum in which real ground differs from place to place
MOST_POWER = 0.7  # how the distance in the other components grows with theirs, on such ground
LEADING_FLOOR = 0.3  # below this, their distance is noise, and explains nothing
_SPECTRUM_LIMITS = (3.0, 3.0)  # times the usual evidence of a step, in each of two fits

_LEAST_REST = 3  # components beyond the leading ones: with fewer, the look says it all
_PATTERN = 0.62  # the share of neighbouring far steps that have one sign; in noise it is a half
_LARGEST_LOG = math.log(LOOK_EDGE)  # so that hot pixels cannot make a slope
_FAR = 12  # pixels, about as far as a small target's surroundings reach
_PIXELS_A_BAND = 12  # enough to tell each band's noise within a few per cent
_LEAST_BAND_NOISE = 1e-3  # as a share of its variance, so that no band takes over an average


@dataclass(frozen=True, eq=False)
class Look:
    """The first components, weighted so that the squared length of a step averages 1.

    Attributes
    ----------
    components
        The first is the brightness.
    degrees_of_freedom
        How many of them the background really varies in.
    floor
        A squared distance too small to be evidence. It is at least that of one grey level.
    rounding_share
        The variance that rounding gives to a step of the brightness, over that of all its steps.
    """

    components: Components
    degrees_of_freedom: float
    floor: float
    rounding_share: float

    @property
    def brightness_weight(self) -> float:
        """The mean squared step of the first component."""
        return float(_look_weights(len(self.components.matrix))[0])


@dataclass(frozen=True, eq=False)
class Spectrum:
    """All components. A step's squared length averages 1 in the leading ones, and 1 in the rest.

    A squared distance in the rest grows with this `power` of that in the leading components.
    `floor` is as for the look, in the rest.
    """

    components: Components
    leading_count: int
    power: float
    floor: float


@dataclass(frozen=True, eq=False)
class Whitening:
    """There is no `spectrum` in an image of few bands.

    `band_steps` is (band, step): a sample of the steps, in the data's own unit.
    """

    look: Look
    spectrum: Spectrum | None
    band_steps: np.ndarray


@dataclass(frozen=True, eq=False)
class _Sample:
    """The (pixel, component) `pixels` of the strips, in their `principal` components."""

    principal: Components
    pixels: np.ndarray
    valid: np.ndarray
    rows: np.ndarray
    adjacent: list[Pairs]
    grey_levels: np.ndarray  # (component, band): what one grey level does

    def components(self, whitener: np.ndarray) -> Components:
        return replace(self.principal, matrix=whitener @ self.principal.matrix[: len(whitener)])

    def one_level(self, whitener: np.ndarray) -> float:
        """The squared distance of one grey level: in all bands at once, or summed over each."""
        levels = whitener @ self.grey_levels[: whitener.shape[1]]
        return float(max((levels.sum(axis=1) ** 2).sum(), (levels**2).sum()))


def whitening_of(field: Field) -> Whitening:
    """Fit the field's background. It uses the strips alone, so it takes no pass over the data."""
    strips = strips_of(field)
    sampled = strips.thinned()
    if sampled.channels <= MOST_BANDS:
        values = bands = sampled.floats()
        of_values = principal = fit_spectra(values.copy()).components(len(values))
    else:
        averages, bands = _averages(sampled)
        values = averages.projection.of(sampled).astype(float)
        of_values = fit_spectra(values.copy()).components(len(values))
        principal = of_values.after(averages)
    valid = ~np.isnan(values[0])
    adjacent = pairs_in(valid, strips.rows)
    with one_blas_thread():
        to_principal = of_values.matrix[:, :-1]
        pixels = (values.reshape(len(values), -1).T - of_values.centre) @ to_principal.T
        bands = bands.reshape(len(bands), -1)
        grey_levels = principal.of_bands * quantisation_steps(bands)
        sample = _Sample(principal, pixels, valid, strips.rows, adjacent, grey_levels)
        look, of_the_ground = _fit_look(sample, busy_share(field))
        has_rest = len(to_principal) >= MOST_LEADING + _LEAST_REST
        spectrum = _fit_spectrum(sample, of_the_ground[:MOST_LEADING]) if has_rest else None
    return Whitening(look, spectrum, few_steps(bands))


def unexplained(rest: np.ndarray, leading: np.ndarray, power: float) -> np.ndarray:
    """The logarithm of a squared distance in the `rest`, less what the `leading` one explains."""
    return np.log(rest) - power * np.log(leading + LEADING_FLOOR)


def _averages(sampled: Field) -> tuple[Components, np.ndarray]:
    """Averages of neighbouring bands, in which a noisy one counts for little; and their sample."""
    count = sampled.channels
    bands = runs_of(sampled, _PIXELS_A_BAND * count).floats()
    spectra = fit_spectra(bands.copy())
    index = np.arange(count)
    weights = np.zeros((MOST_BANDS, count))
    weights[index * MOST_BANDS // count, index] = 1 / (spectra.noise + _LEAST_BAND_NOISE)
    weights /= weights.sum(axis=1, keepdims=True) * spectra.spread
    return Components(spectra.centre, np.pad(weights, ((0, 0), (0, 1)))), bands


def _fit_look(sample: _Sample, busy: float) -> tuple[Look, np.ndarray]:
    """The look, and which of its components describe the ground."""
    pixels = sample.pixels[:, :LOOK_COMPONENTS].copy()
    count = pixels.shape[1]
    # A soft target has no long step, but would still make its colour look common. Calm water
    # narrows the deviation, and must not make all of the `busy` share of the scene look far out.
    ordinary = (
        (np.abs(pixels) <= ORDINARY / math.sqrt(busy)).all(axis=1).reshape(sample.valid.shape)
    )
    adjacent = pairs_in(ordinary if ordinary.any() else sample.valid, sample.rows)
    whitener = step_whitener(pixels, adjacent, sample.grey_levels[:count], _summed, _LOOK_LIMITS)
    whitener *= np.sqrt(_look_weights(count))[:, None]
    one_level = sample.one_level(whitener)
    far = pairs_in(sample.valid, sample.rows, max(min(_FAR, max(sample.valid.shape) // 3), 1))
    look = pixels @ whitener.T
    floor = one_level + RIDGE
    roughness = roughness_of(_summed(adjacent[0].steps(look) ** 2) + floor, adjacent[0], len(look))
    freedom = _degrees_of_freedom(look, far, roughness, floor)
    rounding = ROUNDING_VARIANCE * (sample.grey_levels[0] ** 2).sum()
    steps = np.concatenate([pairs.steps(pixels[:, 0]) for pairs in sample.adjacent])
    share = float(rounding / (np.mean(steps**2) + RIDGE))
    fitted = Look(sample.components(whitener), freedom, max(one_level, LEAST_FLOOR), share)
    return fitted, _of_the_ground(look, far[0], roughness)


def _look_weights(count: int) -> np.ndarray:
    """Each component's share of a squared distance. Late ones are partly noise."""
    weights = 1 / (1 + (np.arange(count) / HALF_WEIGHT) ** 2)
    return weights / weights.sum()


def _degrees_of_freedom(
    look: np.ndarray, far: list[Pairs], roughness: np.ndarray, floor: float
) -> float:
    """Those of the squared distance between `far` pixels of the background (Satterthwaite's)."""
    moments = np.zeros((look.shape[1], look.shape[1]))
    for pairs in far:
        steps = pairs.steps(look)
        sizes = (_summed(steps**2) + floor) / roughness[pairs.first]
        background = steps.compress(is_usual(sizes, LOOK_EDGE), axis=0)
        moments += background.T @ background
    return float(moments.trace() ** 2 / (moments**2).sum()) if (moments**2).any() else 1.0


def _fit_spectrum(sample: _Sample, leading: np.ndarray) -> Spectrum:
    """The edges of fields and roofs stay in this fit, so that their materials are known to it."""
    count = len(leading)
    order = np.append(leading, np.delete(np.arange(sample.pixels.shape[1]), leading))
    pixels = sample.pixels.take(order, axis=1)
    size_of = partial(_evidence, count)
    grey_levels = sample.grey_levels[order]
    whitener = step_whitener(pixels, sample.adjacent, grey_levels, size_of, _SPECTRUM_LIMITS)
    whitener = whitener[:, np.argsort(order)]
    whitener[:count] /= np.sqrt(count)
    whitener[count:] /= np.sqrt(len(whitener) - count)
    floor = max(sample.one_level(whitener[count:]), LEAST_FLOOR)
    squares = (whitener @ sample.adjacent[0].steps(sample.pixels).T) ** 2
    power = _power(squares[count:].sum(axis=0) + floor, squares[:count].sum(axis=0))
    components = sample.components(whitener)
    components.matrix[count:] = _triangular(components.matrix[count:])
    return Spectrum(components, count, power, floor)


def _triangular(matrix: np.ndarray) -> np.ndarray:
    """Turned so that its first rows need the fewest bands, which keeps every distance."""
    backwards = np.append(np.arange(matrix.shape[1] - 1)[::-1], -1)  # the constant stays last
    return np.linalg.qr(matrix[:, backwards]).R[::-1, backwards]


def _power(rest: np.ndarray, leading: np.ndarray) -> float:
    """The slope of one logarithm on the other, within runs of steps. It is 0 on Gaussian ground."""
    deviations = []
    for distances in leading + LEADING_FLOOR, rest:
        runs, medians = runs_with_medians(np.log(distances))
        deviations.append((runs - medians[:, None]).clip(-_LARGEST_LOG, _LARGEST_LOG).ravel())
    moments = np.cov(deviations, bias=True)
    return float(np.clip(moments[0, 1] / (moments[0, 0] + RIDGE), 0, MOST_POWER))


def _of_the_ground(look: np.ndarray, far: Pairs, roughness: np.ndarray) -> np.ndarray:
    """The brightness, and the next components that have a pattern all over the ground.

    One that targets have made is noise nearly everywhere, and must not explain them away.
    """
    rises = far.steps(look) > 0
    weights = roughness[far.first[1:]]  # so that calm water has little say
    has_pattern = weights @ (rises[1:] == rises[:-1]) > _PATTERN * weights.sum()
    has_pattern[0] = True
    return np.flatnonzero(has_pattern)


def _evidence(leading_count: int, squares: np.ndarray) -> np.ndarray:
    leading, rest = np.split(squares, [leading_count], axis=1)
    in_rest = _summed(rest) / rest.shape[1] + LEAST_FLOOR
    return np.exp(unexplained(in_rest, _summed(leading) / leading_count, MOST_POWER))


def _summed(squares: np.ndarray) -> np.ndarray:
    return np.dot(squares, np.ones(squares.shape[1]))  # much faster than a sum over short rows
