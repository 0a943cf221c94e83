"""The spectra to look for, as a recipe holds them."""

import reprlib
from collections.abc import Iterator, Mapping
from os import PathLike
from typing import Any

from levar.base.brief import significant
from levar.base.limits import as_integer
from levar.recipe.learnt import Learnt

MOST_VALUES = 2**21  # in all spectra together
_DIGITS = 7  # as many as any spectrometer gives, and half as long in a file as Python's own


class Library(Learnt):
    """One or more spectra.

    - `names` and `values` have one entry for each spectrum. A lone spectrum may be named "".
    - `places` has the rising wavelengths of each spectrum in nm, or once for all of them.
    - `band_count` is 0, unless the spectra come from an image of so many bands with no known
      wavelengths. The `places` are then the numbers of its bands.
    """

    def __str__(self) -> str:
        names = self["names"]
        return f"{len(names):,} spectra" if len(names) > 1 else names[0] or "1 spectrum"

    def spectra(self) -> Iterator[tuple[Any, Any]]:
        """The places and the values of each, as arrays."""
        import numpy as np

        places = [np.array(each) for each in self["places"]]
        for number, values in enumerate(self["values"]):
            yield places[number % len(places)], np.array(values)


def as_library(value: Any, name: str = "like") -> Library:
    """The check of the setting `like`: a (wavelengths, values) pair, or a mapping of them."""
    if isinstance(value, Library):
        return value
    if isinstance(value, str | PathLike):
        raise TypeError(
            f"A recipe holds spectra, and no path: use {name}=levar.read_spectra(path)."
        )
    named = value if isinstance(value, Mapping) else {"": value}
    try:
        if named.keys() == {"names", "places", "values", "band_count"}:
            return _stored(**named)
        spectra = [_spectrum(each) for each in named.values()]
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(
            f"{name} must be a (wavelengths in nm, values) pair or a mapping of such pairs, not "
            f"{reprlib.repr(value)}: {error}"
        ) from None
    if not spectra:
        raise ValueError(f"{name} holds no spectrum.")
    places, values, band_counts = zip(*spectra, strict=True)
    if len(set(band_counts)) > 1:
        raise ValueError(
            f"The spectra of {name} need wavelengths, or all the same number of bands."
        )
    return _library(tuple(map(str, named)), places, values, band_counts[0])


def _spectrum(given: Any) -> tuple[tuple[float, ...], tuple[float, ...], int]:
    """Its places, its values and its `band_count`. Values alone are one for each band."""
    import numpy as np  # not at the top: the command's help reads the settings

    if len(given) and given[0] is not None and np.ndim(given[0]) == 0:
        given = (None, given)
    elif isinstance(given, np.ndarray) and len(given) != 2:
        given = given.T  # two columns, as a file has them
    if len(given) != 2:
        raise ValueError("a pair has two parts.")
    values: np.ndarray = np.ma.filled(np.ma.asarray(given[1], float), np.nan)
    places = np.arange(values.size) if given[0] is None else np.asarray(given[0], float)
    if values.ndim != 1 or places.shape != values.shape:
        raise ValueError(f"there are {places.size} wavelengths for values of shape {values.shape}.")
    known = np.flatnonzero(np.isfinite(values) & np.isfinite(places))
    if not len(known):
        raise ValueError("a spectrum has no finite value.")
    rising = known[np.argsort(places[known], kind="stable")]
    return _rounded(places[rising]), _rounded(values[rising]), len(values) * (given[0] is None)


def _stored(names: Any, places: Any, values: Any, band_count: Any) -> Library:
    if len(names) != len(values) or len(places) not in (1, len(values)) or not names:
        raise ValueError("its names, places and values do not go together.")
    spectra = [_spectrum((places[k % len(places)], each)) for k, each in enumerate(values)]
    places, values, _ = zip(*spectra, strict=True)
    return _library(tuple(map(str, names)), places, values, as_integer(band_count, "band_count"))


def _library(names: tuple[str, ...], places: tuple, values: tuple, band_count: int) -> Library:
    if (count := sum(map(len, values))) > MOST_VALUES:
        raise ValueError(f"The spectra have {count:,} values; the limit is {MOST_VALUES:,}.")
    shared = all(each == places[0] for each in places)
    places = places[:1] if shared else places
    return Library(names=names, places=places, values=values, band_count=band_count)


def _rounded(numbers: Any) -> tuple[float, ...]:
    return tuple(significant(number, _DIGITS) for number in numbers.tolist())
