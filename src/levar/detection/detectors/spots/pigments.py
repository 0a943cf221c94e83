"""What red, brown and bright mean in the bands of a photograph, a cube or a single image."""

from dataclasses import dataclass

import numpy as np

from levar.detection.preparation import Prepared
from levar.photograph import GAMMA

# Absorbance in a photograph's red, green and blue: blood, and melanin.
_IN_PHOTOGRAPH = (0.3, 1.0, 0.85), (0.75, 1.0, 1.15)
# Wavelengths in nm, and the absorption per cm of blood that is three quarters oxygenated: rounded
# from the tables of SIMPA (DKFZ, MIT licence). The first two are a rough sketch of the Soret peak.
_BLOOD = (
    (400, 420, 450, 470, 500, 520, 540, 560, 580, 590, 600, 620, 660, 730, 760, 800, 920, 1000),
    (1400, 2500, 390, 155, 112, 140, 276, 203, 250, 96, 33, 12, 5.6, 3, 4.4, 4.3, 6, 4.4),
)
_MELANIN_POWER = -3.33
_VIVID = 2.2  # many cameras make a mole's colour this much stronger
_NOISE = 0.0006  # of any plane
_BLOTCHES = 0.0006  # JPEG's errors of colour on white; they grow as a photograph gets darker
_GREEN = 550
_BLUE = 470  # what returns of bluer light is mostly shine, above all from dark skin
_MOST_BANDS = 16  # more are averaged into so many


@dataclass(frozen=True, eq=False)
class Pigments:
    """`basis @ log(mix @ bands)` gives up to three planes, of which the first is the darkness.

    `directions` holds, for each of `names`, what a unit of it adds to those planes. A unit
    takes green light down to 1/e. The first two find spots; a third only helps to name them.
    """

    mix: np.ndarray
    basis: np.ndarray
    names: tuple[str, ...]
    directions: np.ndarray
    photograph: bool = False

    def least_noise(self, darkness: np.ndarray) -> np.ndarray:
        """(place, plane, plane): the covariance that the planes have even on the plainest skin."""
        colour = np.diag(np.arange(len(self.basis)) > 0)
        blotches = self.photograph * _BLOTCHES * np.exp(2 * darkness / GAMMA)
        return _NOISE**2 * np.eye(len(colour)) + blotches[:, None, None] ** 2 * colour


def pigments_of(prepared: Prepared, look_for: str, grey: bool = False) -> Pigments:
    """`grey` says that the bands, although several, are all alike."""
    field = prepared.field
    photograph = prepared.in_colour
    known = field.wavelengths
    gamma = prepared.encoding.gamma
    mix = np.eye(3, field.channels) if photograph else np.eye(field.channels)
    if look_for == "bright" or grey or field.channels == 1 or not (photograph or known is not None):
        name, sign = ("bright", 1) if look_for == "bright" else ("dark", -1)
        mean = mix.mean(axis=0, keepdims=True)
        return Pigments(mean, np.array([[sign * gamma]]), (name,), np.ones((1, 1)))

    spectra, weights = np.array(_IN_PHOTOGRAPH), np.ones(3)
    if known is not None:
        rising = np.argsort(known)
        deep = rising[known[rising] >= _BLUE]
        used = deep if len(deep) >= max(len(known) // 2, 3) else rising
        groups = np.array_split(used, min(len(used), _MOST_BANDS))
        mix = np.array([mix[group].mean(axis=0) for group in groups])
        spectra = _absorbances(known) @ mix.T
        weights = spectra.sum(axis=0)  # bands in which no pigment shows tell only of shade
    basis, triangle = np.linalg.qr((np.vstack([np.ones(len(mix)), spectra]) * weights).T)
    basis = (basis * np.where(np.diag(triangle) < 0, -1, 1)).T * weights / np.linalg.norm(weights)
    red, brown = spectra @ basis.T
    vivid = np.append(brown[0], _VIVID * brown[1:])
    names, directions = ("red", "brown", "brown"), np.array([red, brown, vivid])
    return Pigments(mix, -gamma * basis, names, directions, photograph)


def _absorbances(wavelengths: np.ndarray) -> np.ndarray:
    """(blood, melanin), 1 in green. In scattering skin, it goes as the root of the absorption."""
    places = np.append(wavelengths, _GREEN)
    blood = np.exp(np.interp(places, _BLOOD[0], np.log(_BLOOD[1])))
    both = np.sqrt([blood, np.maximum(places, 1.0) ** _MELANIN_POWER])
    return both[:, :-1] / both[:, -1:]
