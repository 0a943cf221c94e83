"""A library's spectra on a scene's bands, and in the scene's unit."""

import math
from dataclasses import dataclass

import numpy as np

from levar.recipe.library import Library
from levar.scene import Scene

_LEAST_OVERLAP = 0.25  # of the scene's bands
_LEAST_BANDS = 3
_WIDEST_GAP = 40.0  # nm: a spectrum is bridged across so much, or across three of its own steps
_SAME_PLACE = 0.01  # nm
_FWHM = math.sqrt(8 * math.log(2))  # of a Gaussian, in sigmas
_RESPONSE = np.linspace(-2.5, 2.5, 41)  # in sigmas: where a band's response is sampled

_UNIT_STEP = 100  # reflectance runs to 1, to 100 or to 10,000
_BRIGHTEST = 1.5  # times white, as glints are
_OWN_RANGE = (0.5, 10.0)  # times the scene's dark and bright levels: where its own pixels may lie

# In nm: where oxygen or water vapour absorbs, and the clear bands on each side. Then the share of
# the light that is left there at most in radiance, and that no common surface takes away.
_GASES = (
    ((758, 768), (740, 755), (775, 795), 0.8),
    ((930, 955), (860, 885), (995, 1050), 0.6),
    ((1115, 1145), (1030, 1070), (1230, 1260), 0.55),
)


@dataclass(frozen=True, eq=False)
class Resampled:
    """`values` is (spectrum, band), for those bands that are `covered` by all of the spectra."""

    names: tuple[str, ...]
    values: np.ndarray
    covered: np.ndarray
    on_own_bands: bool
    notes: tuple[str, ...]


def resampled(library: Library, scene: Scene, bands: np.ndarray) -> Resampled:
    """The library on these `bands` of the scene. Too little overlap is an error."""
    centres = _centres(library, scene)[bands]
    spectra = list(library.spectra())
    on_own_bands = all(_lie_on(places, _centres(library, scene)) for places, _ in spectra)
    widths = None if on_own_bands or scene.band_widths is None else scene.band_widths[bands]
    values = np.array([_on_bands(*each, centres, widths, on_own_bands) for each in spectra])
    least = max(math.ceil(_LEAST_OVERLAP * len(bands)), min(_LEAST_BANDS, len(bands)))
    reached = np.isfinite(values).sum(axis=1)
    # A few short spectra must not take most of the bands from all the others.
    usable = reached >= max(least, np.median(reached) / 2)
    covered = np.isfinite(values[usable]).all(axis=0) & usable.any()
    if covered.sum() < least:
        shared = int(covered.sum() if usable.any() else reached.max())
        raise ValueError(_too_little_overlap(spectra, centres, shared, library))
    notes = []
    if not covered.all():
        notes.append(f"{np.sum(~covered):,} band(s) that the spectra do not cover were left out.")
    if not usable.all():
        notes.append(f"{np.sum(~usable):,} spectra that cover too few bands were left out.")
    names = tuple(name for name, kept in zip(library["names"], usable, strict=True) if kept)
    return Resampled(names, values[np.ix_(usable, covered)], covered, on_own_bands, tuple(notes))


def in_unit_of(
    pixels: np.ndarray,
    wavelengths: np.ndarray | None,
    packing: np.ndarray | None,
    spectra: Resampled,
) -> np.ndarray:
    """The values of `spectra`, in the unit of a scene's (band, pixel) sample as it is stored.

    Spectra from this very sensor are taken as they are. Others are taken for reflectance, and are
    packed by the scale and offset of each band, if the scene has them.
    """
    if wavelengths is None or _are_own(pixels, spectra):
        return spectra.values
    if packing is None:
        return _as_reflectance(pixels, wavelengths, spectra)
    if np.isnan(packing).any():
        raise ValueError(
            "The image's values are packed, and its files do not give the scale and offset that "
            "make them reflectance. Open a surface reflectance product with its metadata, or "
            "take the spectrum from the image, such as a pinned pixel or an exported object."
        )
    scales, offsets = packing.T
    unpacked = pixels * scales[:, None] + offsets[:, None]
    return (in_unit_of(unpacked, wavelengths, None, spectra) - offsets) / scales


def _are_own(pixels: np.ndarray, spectra: Resampled) -> bool:
    """Whether they lie on the scene's bands and in its range; or have no level to compare."""
    peaks = pixels.max(axis=0)
    own_peaks = spectra.values.max(axis=1)
    if not (peaks > 0).any() or not (own_peaks > 0).any():
        return True
    dark, bright = np.quantile(peaks[peaks > 0], [0.01, 0.99])
    peak = np.median(own_peaks[own_peaks > 0])
    return bool(spectra.on_own_bands and _OWN_RANGE[0] * dark <= peak <= _OWN_RANGE[1] * bright)


def _as_reflectance(pixels: np.ndarray, wavelengths: np.ndarray, spectra: Resampled) -> np.ndarray:
    """The spectra, with the value for white that the scene seems to have."""
    if _is_radiance(pixels.mean(axis=1), wavelengths):
        if _is_radiance(spectra.values.mean(axis=0), wavelengths):
            return spectra.values
        raise ValueError(
            "The image is radiance, with the atmosphere's absorption bands in it, but the spectrum "
            "is reflectance. Take the spectrum from an image instead, such as a pinned pixel or an "
            "exported object, or correct the image to reflectance first."
        )
    peaks = pixels.max(axis=0)
    bright = np.quantile(peaks[peaks > 0], 0.99)
    own_peaks = spectra.values.max(axis=1)
    peak = float(np.median(own_peaks[own_peaks > 0]))
    whites = [_white_of(own if own > 0 else peak) for own in own_peaks]
    return spectra.values * _white_of(bright) / np.array(whites)[:, None]


def _centres(library: Library, scene: Scene) -> np.ndarray:
    """The places of all the scene's bands, in the library's terms."""
    if count := library["band_count"]:
        if count != scene.band_count:
            raise ValueError(
                f"The spectrum has {count:,} values and no wavelengths, but the image has "
                f"{scene.band_count:,} band(s). Give it as a (wavelengths in nm, values) pair."
            )
        return np.arange(count, dtype=float)
    if scene.wavelengths is None:
        raise ValueError(
            "The wavelengths of this image are not known, so no spectrum can be laid on its bands. "
            "Give those of its first and last band (wavelength_range), or take the spectrum from "
            "one of its own pixels."
        )
    return scene.wavelengths


def _lie_on(places: np.ndarray, centres: np.ndarray) -> bool:
    return len(places) <= len(centres) and bool(
        (_apart(places, np.sort(centres)) < _SAME_PLACE).all()
    )


def _apart(points: np.ndarray, rising: np.ndarray) -> np.ndarray:
    """How far each point is from the nearest of `rising`."""
    after = np.searchsorted(rising, points)
    return np.abs(points - rising[np.clip([after - 1, after], 0, len(rising) - 1)]).min(axis=0)


def _on_bands(
    places: np.ndarray,
    values: np.ndarray,
    centres: np.ndarray,
    widths: np.ndarray | None,
    own: bool,
) -> np.ndarray:
    """One spectrum through Gaussian bands, or at their centres. NaN where it does not reach."""
    covered = _apart(centres, places) < _SAME_PLACE
    if not own and len(places) > 1:
        steps = np.diff(places)
        gap = np.concatenate([[np.inf], steps, [np.inf]])[np.searchsorted(places, centres)]
        covered |= gap <= max(_WIDEST_GAP, 3 * np.median(steps))
    if widths is None:
        found = np.interp(centres, places, values)
    else:
        response = np.exp(-(_RESPONSE**2) / 2)
        sampled = centres[:, None] + np.nan_to_num(widths)[:, None] / _FWHM * _RESPONSE
        found = np.interp(sampled, places, values) @ response / response.sum()
    return np.where(covered, found, np.nan)


def _too_little_overlap(
    spectra: list[tuple[np.ndarray, np.ndarray]], centres: np.ndarray, shared: int, library: Library
) -> str:
    low = max(places[0] for places, _ in spectra)
    high = min(places[-1] for places, _ in spectra)
    text = (
        f"The spectrum overlaps the image too little: it covers {shared} of {len(centres)} bands."
    )
    if library["band_count"]:
        return text
    text += f" It runs from {low:g} to {high:g} nm, and the bands from {centres.min():g} to "
    text += f"{centres.max():g} nm. Check that its wavelengths are in nm"
    return text + (", or choose only those bands." if shared >= _LEAST_BANDS else ".")


def _white_of(bright: float) -> float:
    """The value of a reflectance of 1, in data that are so bright."""
    return _UNIT_STEP ** math.ceil(math.log(bright / _BRIGHTEST, _UNIT_STEP))


def _is_radiance(spectrum: np.ndarray, wavelengths: np.ndarray) -> bool:
    """Whether it plainly dips at each of the atmosphere's absorption bands that it covers."""
    dips = []
    for *spans, most_left in _GASES:
        inside, *sides = (
            spectrum[(wavelengths >= low) & (wavelengths <= high)] for low, high in spans
        )
        if all(map(len, (inside, *sides))):
            dips.append(inside.min() < most_left * min(side.mean() for side in sides))
    return 2 * sum(dips) > len(dips)
