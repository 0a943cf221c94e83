"""How dark, and how red, the bands of a photograph, a cube or a single image are."""

from dataclasses import dataclass

import numpy as np

from levar.detection.detectors.spots.levels import Grid
from levar.detection.light import logarithm, reduced
from levar.detection.preparation import Prepared

# Shade, hair and the gaps in shine dim all colours alike, whereas blood and melanin let red
# through. So darkness is counted such that grey weighs this much, and pigment about 1.
_GREY_WEIGHT = 0.5
_MELANIN_WEIGHT = 0.7  # its spectrum is nearer to grey than that of blood
_DARKNESS_OF_RGB = (-0.75, 1.0, 0.25)  # they sum to the weight of grey; blue is the noisiest
_BLOOD_IN_RGB = (0.25, 1.0, 0.8)
_MELANIN_IN_RGB = (0.5, 1.0, 1.5)
# (nm, absorption per cm) of blood that is three quarters oxygenated, rounded from the tables of
# SIMPA (DKFZ, MIT licence). The first two are a rough sketch of the Soret peak.
_BLOOD = (
    (400, 420, 450, 470, 500, 520, 540, 560, 580, 590, 600, 620, 660, 730, 760, 800, 920, 1000),
    (1400, 2500, 390, 155, 112, 140, 276, 203, 250, 96, 33, 12, 5.6, 3, 4.4, 4.3, 6, 4.4),
)
_MELANIN_POWER = -3.33  # melanin's absorption goes as this power of the wavelength
_GREEN_NM = 550  # where a unit of either pigment has a density of 1
_BLUEST_NM = 470  # what returns of bluer light is mostly shine, above all from dark skin
_MOST_BANDS = 16  # more are averaged into so many
_RIDGE = 0.01  # keeps bands that hardly differ in colour from magnifying their noise
_ALIGNED = 32  # the maps start at a multiple of so many cells, so no level shifts with the region
_LEAST_RED = 0.01  # of its darkness: a spot with no colour to speak of is called brown


@dataclass(frozen=True, eq=False)
class Pigments:
    """Maps of optical density over part of an image. They are NaN where no pixel is valid.

    Attributes
    ----------
    darkness
        What spots are found in. For bright spots it is brightness.
    grey
        The mean over the bands, which tells how much light a spot takes.
    redness
        It rises in a red spot and falls in a brown one. None where there is no colour.
    shares
        How much of each cell is valid.
    """

    darkness: Grid
    grey: Grid
    redness: Grid | None
    shares: np.ndarray


def pigments_of(prepared: Prepared, bright: bool, step: int) -> tuple[Pigments | None, np.ndarray]:
    """The maps, in cells of `step` pixels, or None if no pixel is valid; and the valid pixels."""
    mix, spectra = _bands_of(prepared)
    if bright or spectra is None:
        mix = mix.mean(axis=0, keepdims=True)
    means, shares, valid = reduced(prepared.field, step, mix)
    if not shares.any():
        return None, valid
    used = (np.flatnonzero(shares.any(axis=axis)) for axis in (1, 0))
    box = tuple(slice(max(at[0] // _ALIGNED - 1, 0) * _ALIGNED, at[-1] + _ALIGNED) for at in used)
    corner = np.array([(side.start + 0.5) * step - 0.5 for side in box])
    shares = shares[box]
    density = logarithm(np.ascontiguousarray(means[:, *box]), shares > 0, prepared.encoding.white)
    density *= prepared.encoding.gamma if bright else -prepared.encoding.gamma
    is_grey = all(np.array_equal(density[0], other) for other in density[1:])
    density += np.where(shares > 0, np.float32(0), np.float32(np.nan))
    if is_grey or spectra is None:
        grey = Grid(density[0], step, corner)
        return Pigments(grey, grey, None, shares), valid

    weights = [
        _DARKNESS_OF_RGB if prepared.in_colour else _darkness_weights(*spectra),
        np.full(len(mix), 1 / len(mix)),
        _redness_weights(*spectra),
    ]
    maps = np.tensordot(np.array(weights, np.float32), density, 1)
    darkness, grey, redness = (Grid(each, step, corner) for each in maps)
    return Pigments(darkness, grey, redness, shares), valid


def _bands_of(prepared: Prepared) -> tuple[np.ndarray, np.ndarray | None]:
    """Weights that make a few broad bands; and what blood and melanin absorb in them, if known."""
    channels = prepared.field.channels
    wavelengths = prepared.field.wavelengths
    if prepared.in_colour:
        return np.eye(3, channels), np.array([_BLOOD_IN_RGB, _MELANIN_IN_RGB])
    if wavelengths is None or channels == 1:
        return np.eye(channels), None
    rising = np.argsort(wavelengths)
    deep = rising[wavelengths[rising] >= _BLUEST_NM]
    used = deep if len(deep) >= max(channels // 2, 3) else rising
    groups = np.array_split(used, min(len(used), _MOST_BANDS))
    mix = np.array([np.eye(channels)[group].mean(axis=0) for group in groups])
    # In skin, which scatters, absorbance goes as the root of the absorption.
    places = np.append(wavelengths, _GREEN_NM)
    blood = np.exp(np.interp(places, _BLOOD[0], np.log(_BLOOD[1])))
    spectra = np.sqrt([blood, np.maximum(places, 1.0) ** _MELANIN_POWER])
    return mix, spectra[:, :-1] / spectra[:, -1:] @ mix.T


def _darkness_weights(blood: np.ndarray, melanin: np.ndarray) -> np.ndarray:
    """Small weights that count grey, blood and melanin about as those of a photograph do."""
    spectra = np.array([np.ones(len(blood)), blood, melanin])
    gram = spectra @ spectra.T + len(blood) * np.diag([0, _RIDGE, _RIDGE])
    return np.linalg.solve(gram, [_GREY_WEIGHT, 1, _MELANIN_WEIGHT]) @ spectra


def _redness_weights(blood: np.ndarray, melanin: np.ndarray) -> np.ndarray:
    """They give more than 0 for a hue nearer to blood's than to melanin's, however vivid."""
    hues = np.array([blood - blood.mean(), melanin - melanin.mean()])
    hues /= np.linalg.norm(hues, axis=1, keepdims=True) + np.finfo(float).tiny
    return (hues[0] - hues[1]) / np.sqrt(len(blood)) - _LEAST_RED / len(blood)
