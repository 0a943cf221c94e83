"""One cube from several that show the same pixels, such as a VIS and a NIR file."""

from collections.abc import Iterable
from functools import reduce

import numpy as np

from levar.base import limits
from levar.base.arrays import Array, both
from levar.io.read.choices import size_text
from levar.scene import Scene


def join(scenes: Iterable[Scene]) -> Scene:
    """The bands of all `scenes` as one scene.

    With wavelengths, the scenes are put in rising order, and a wavelength that two of them share
    is kept once, from the lower. Without, the bands stay in the order given. A pixel is valid
    where it is valid in all, and true where it is true in any.
    """
    parts = list(scenes)
    _check(parts)
    wavelengths = None
    bands = [np.arange(part.band_count) for part in parts]
    if parts[0].wavelengths is not None:
        parts.sort(key=lambda part: np.min(part.wavelengths))  # type: ignore[arg-type]
        wavelengths = np.empty(0)
        for at, part in enumerate(parts):
            own = np.asarray(part.wavelengths)
            bands[at] = np.flatnonzero(~np.isclose(own[:, None], wavelengths).any(axis=1))
            if not len(bands[at]):
                raise ValueError(f"{part.name} has no wavelength that the other scenes lack.")
            wavelengths = np.append(wavelengths, own[bands[at]])
    good = [
        np.ones(len(kept), bool) if part.good_bands is None else part.good_bands[kept]
        for part, kept in zip(parts, bands, strict=True)
    ]
    truths = [part.truth for part in parts if part.truth is not None]
    one_nodata = len({part.nodata for part in parts}) == 1
    return Scene(
        _stacked(parts, bands, as_nan=not one_nodata),
        wavelengths,
        reduce(both, [part.declared_valid for part in parts]),
        reduce(np.logical_or, truths) if truths else None,
        channel_axis=0,
        nodata=parts[0].nodata if one_nodata else None,
        good_bands=None if all(map(np.all, good)) else np.concatenate(good),
        georeference=next((part.georeference for part in parts if part.georeference), None),
        name=" + ".join(dict.fromkeys(part.name for part in parts)),
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def _check(parts: list[Scene]) -> None:
    for part in parts:
        if not isinstance(part, Scene):
            raise TypeError(f"join takes scenes, as levar.read gives them, not {part!r}.")
    if not parts:
        raise ValueError("join needs at least one scene.")
    if len({part.shape for part in parts}) > 1:
        sizes = ", ".join(f"{part.name} is {size_text(part.shape)}" for part in parts)
        raise ValueError(f"Only scenes of one size can be joined, but {sizes}.")
    unknown = [part.name for part in parts if part.wavelengths is None]
    if 0 < len(unknown) < len(parts):
        raise ValueError(f"{unknown[0]} has no wavelengths, unlike the rest. Give its range too.")
    places = [part.georeference.transform for part in parts if part.georeference]
    if not all(np.allclose(place, places[0], rtol=1e-9, atol=0) for place in places):
        raise ValueError(f"The scenes lie at different places on the map: {places}.")


def _stacked(parts: list[Scene], bands: list[np.ndarray], as_nan: bool) -> Array:
    """The chosen bands in one array; with `as_nan`, each part's no-data value becomes NaN."""
    cubes = [part.data for part in parts]
    in_memory = all(isinstance(cube, np.ndarray) for cube in cubes)
    if not in_memory or sum(cube.nbytes for cube in cubes) > 2 * limits.LAZY_BYTES:
        import dask.array as da

        cubes = [da.asarray(cube, name=False) for cube in cubes]
    pieces = []
    for part, cube, kept in zip(parts, cubes, bands, strict=True):
        run = kept[-1] - kept[0] + 1 == len(kept)  # a slice copies nothing
        piece = (cube if cube.ndim == 3 else cube[None])[
            slice(kept[0], kept[-1] + 1) if run else kept
        ]
        if as_nan and part.nodata is not None:
            piece = np.where(piece == part.nodata, np.float32("nan"), piece)
        pieces.append(piece)
    masked = any(np.ma.isMaskedArray(piece) for piece in pieces)
    return np.ma.concatenate(pieces) if masked else np.concatenate(pieces)
