"""One cube from several that show the same pixels, such as VIS and NIR, or single bands."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np

from levar.base import limits
from levar.base.arrays import Array, both, is_dask
from levar.base.points import is_points
from levar.io.formats.on_disk import ComputedSource, LazyArray, gathered
from levar.labelled.units import named_wavelengths
from levar.labelled.variable import size_text, with_nan
from levar.scene import Scene

_MOST_PREVIEWS = 3  # colour pictures in a folder of bands


def join(scenes: Iterable[Scene]) -> Scene:
    """The bands of all `scenes` as one scene.

    With wavelengths, the scenes are put in rising order, and a wavelength that two of them share
    is kept once, from the lower. Without, the bands stay in the order given. A pixel is valid
    where it is valid in all, and true where it is true in any.
    """
    parts = list(scenes)
    scene = _joined(parts)
    small = scene.data.nbytes <= 2 * limits.LAZY_BYTES
    if small and all(type(part.data) is np.ndarray for part in parts):
        scene.data = np.asarray(scene.data)
    return scene


def cube_of_bands(scenes: Iterable[Scene], folder: Path | None) -> Scene:
    """The scenes of files that were named one by one, or of those in `folder` with one band."""
    parts = []
    left_out = []
    for scene in map(_as_grey, scenes):
        if folder and scene.band_count > 1:
            left_out.append(scene.name)
        else:
            parts.append(scene)
        # A folder of separate photographs must not be read to its end.
        if len(left_out) > _MOST_PREVIEWS or (parts and not _cover_the_same(parts[0], parts[-1])):
            break
    if len(parts) < 2 or len(left_out) > _MOST_PREVIEWS:
        raise ValueError(f"The files in {folder} are not single bands. Choose one of them.")
    notes = [f"Left out, with several bands: {', '.join(left_out)}."] if left_out else []
    names = [part.name for part in parts]
    notes.append(f"The bands are {len(parts)} files, {names[0]} to {names[-1]}.")
    parts = _on_the_finest_grid(parts, notes)
    stated = {part.wavelengths.tobytes() for part in parts if part.wavelengths is not None}
    if len(stated) < len(parts):  # the files' own do not tell them apart, but their names may
        named = named_wavelengths(names, sum(part.band_count for part in parts), notes)
        usable = named is not None and len(set(named)) == len(parts)
        for at, part in enumerate(parts):
            part.wavelengths = np.take(named, [at]) if usable else None  # type: ignore[arg-type]
            part.band_widths = None
    scene = _joined(parts)
    scene.name = folder.name if folder else names[0]
    scene.path = folder
    scene.notes = (*notes, *scene.notes)
    return scene


def _cover_the_same(one: Scene, other: Scene) -> bool:
    """Whether they have one size, or the same corners on the map to within a pixel."""
    if one.shape == other.shape:
        return True
    corners = []
    reaches = []
    for scene in (one, other):
        place = scene.georeference
        if not (place and place.transform):
            return False
        rows, columns = scene.shape
        corners.append(place.xy([[-0.5], [rows - 0.5]], [-0.5, columns - 0.5]))
        reaches.append(np.hypot(place.transform[0], place.transform[3]))
    apart = np.abs(np.subtract(corners[0], corners[1])).max()
    return not np.isclose(*reaches) and apart < max(reaches)


def _on_the_finest_grid(parts: list[Scene], notes: list[str]) -> list[Scene]:
    """A coarser pixel is repeated. Interpolating would change its value, and finds no more."""
    finest = max(parts, key=lambda part: np.prod(part.shape))
    coarser = [part for part in parts if part.shape != finest.shape]
    if not coarser or not all(_cover_the_same(finest, part) for part in coarser):
        return parts
    notes.append(f"{len(coarser)} coarser band(s) were put on the grid of {finest.name}.")
    return [_repeated(part, finest) if part in coarser else part for part in parts]


def _repeated(part: Scene, finest: Scene) -> Scene:
    own = part.georeference
    wanted = finest.georeference
    assert own and wanted
    height, width = finest.shape
    rows, _ = own.locate(*wanted.xy(np.arange(height), 0))
    _, columns = own.locate(*wanted.xy(0, np.arange(width)))
    rows = np.clip(np.floor(rows + 0.5), 0, part.shape[0] - 1).astype(int)
    columns = np.clip(np.floor(columns + 0.5), 0, part.shape[1] - 1).astype(int)
    block = partial(_repeated_block, part.data, rows, columns)
    source = ComputedSource(part.path or Path(part.name), part.data, block)
    source.shape = (*part.data.shape[:-2], height, width)
    valid = part.declared_valid
    return part.replace(
        data=LazyArray(source),
        valid=None if valid is None else valid[rows][:, columns],
        georeference=replace(own, transform=wanted.transform),
    )


def _repeated_block(data: Array, rows: np.ndarray, columns: np.ndarray, key: Any) -> np.ndarray:
    rows = rows[key[-2]]
    columns = columns[key[-1]]
    window = (slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1))
    block = np.asarray(data[(*key[:-2], *window)])
    return block.take(rows - rows[0], axis=-2).take(columns - columns[0], axis=-1)


def _as_grey(scene: Scene) -> Scene:
    """Many cameras save each band as a numbered colour picture with three equal channels."""
    data = scene.data
    is_numbered = any(map(str.isdigit, scene.name))
    is_picture = isinstance(data, np.ndarray) and data.shape[:-2] == (3,)
    if is_numbered and is_picture and scene.wavelengths is None and (data == data[0]).all():
        return scene.replace(data=data[0].copy())
    return scene


def _joined(parts: list[Scene]) -> Scene:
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

    def per_band(fact: str, unstated: Any) -> np.ndarray | None:
        """That of every band that is kept, or None if no part states it."""
        stated = [getattr(part, fact) for part in parts]
        pieces = [
            [unstated] * len(kept) if own is None else own[kept]
            for own, kept in zip(stated, bands, strict=True)
        ]
        return None if all(own is None for own in stated) else np.concatenate(pieces)

    one_nodata = len({part.nodata for part in parts}) == 1
    return Scene(
        _stacked(parts, bands, as_nan=not one_nodata),
        wavelengths,
        reduce(both, [part.declared_valid for part in parts]),
        _any_truth([part.truth for part in parts if part.truth is not None]),
        channel_axis=0,
        nodata=parts[0].nodata if one_nodata else None,
        good_bands=per_band("good_bands", True),
        band_widths=per_band("band_widths", np.nan),
        packing=per_band("packing", (1, 0)),
        camera_position=next(filter(None, (part.camera_position for part in parts)), None),
        calibration=min((part.calibration for part in parts), key=len),
        georeference=next((part.georeference for part in parts if part.georeference), None),
        pixel_size=next((part.pixel_size for part in parts if part.pixel_size), None),
        name=" + ".join(dict.fromkeys(part.name for part in parts)),
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def _any_truth(truths: list[Array]) -> Array | None:
    if maps := [truth for truth in truths if not is_points(truth)]:
        return reduce(np.logical_or, maps)
    return np.unique(np.vstack(truths), axis=0) if truths else None


def _check(parts: list[Scene]) -> None:
    for part in parts:
        if not isinstance(part, Scene):
            raise TypeError(f"join takes scenes, as levar.read gives them, not {part!r}.")
    if not parts:
        raise ValueError("join needs at least one scene.")
    if stacks := [part.name for part in parts if part.stacked]:
        raise ValueError(f"{stacks[0]} is a stack of planes, which cannot be joined.")
    if len({part.shape for part in parts}) > 1:
        one_of_each = {part.shape: part.name for part in parts}
        sizes = ", ".join(f"{name} is {size_text(shape)}" for shape, name in one_of_each.items())
        raise ValueError(f"Only scenes of one size can be joined, but {sizes}.")
    unknown = [part.name for part in parts if part.wavelengths is None]
    if 0 < len(unknown) < len(parts):
        raise ValueError(f"{unknown[0]} has no wavelengths, unlike the rest. Give its range too.")
    placed = [part.georeference for part in parts if part.georeference]
    places = list(dict.fromkeys(each.transform for each in placed if each.transform))
    if not all(np.allclose(place, places[0], rtol=1e-9, atol=0) for place in places):
        raise ValueError(f"The scenes lie at different places on the map: {places}.")
    if len(texts := {each.crs for each in placed if each.crs}) > 1:
        from pyproj import CRS

        first, *others = map(CRS, sorted(texts))
        if unlike := [crs.name for crs in others if not crs.equals(first, ignore_axis_order=True)]:
            raise ValueError(f"The scenes are on different maps: {first.name}, and {unlike[0]}.")


def _stacked(parts: list[Scene], bands: list[np.ndarray], as_nan: bool) -> Array:
    """The chosen bands in one array; with `as_nan`, each part's no-data value becomes NaN."""
    cubes = [part.data for part in parts]
    in_memory = all(isinstance(cube, np.ndarray) for cube in cubes)
    if not as_nan and all(type(cube) in (np.ndarray, LazyArray) for cube in cubes):
        picks = [(at, band) for at, kept in enumerate(bands) for band in kept]
        return gathered(parts[0].path or Path(parts[0].name), cubes, picks)
    if not in_memory or sum(cube.nbytes for cube in cubes) > 2 * limits.LAZY_BYTES:
        import dask.array as da

        cubes = [da.asarray(cube, name=False) for cube in cubes]
    pieces = []
    for part, cube, kept in zip(parts, cubes, bands, strict=True):
        run = kept[-1] - kept[0] + 1 == len(kept)  # a slice copies nothing
        cube = cube if cube.ndim == 3 else cube[None]
        piece = cube[kept[0] : kept[-1] + 1] if run else cube[kept]
        if as_nan and part.nodata is not None:
            change = partial(with_nan, nodata=part.nodata)
            piece = piece.map_blocks(change) if is_dask(piece) else change(piece)
        pieces.append(piece)
    masked = any(np.ma.isMaskedArray(piece) for piece in pieces)
    return np.ma.concatenate(pieces) if masked else np.concatenate(pieces)
