"""The files of a batch: each scene with its truth and its region."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from levar.io.choices import Choices
from levar.io.envi_files import data_files, header_of
from levar.io.folders import list_scenes, truth_beside
from levar.io.formats import format_of, is_zarr, located, reader_for, scene_name
from levar.io.reading import read, read_truth
from levar.recipe import Recipe
from levar.scene import Scene
from levar.workflow.record import is_result

_MASK_WORDS = {"truth": "gt|truth|labels?|mask", "region": "region|roi|mask"}


@dataclass(frozen=True)
class Input:
    """A scene's file, the masks that go with it, and why they could not be paired, if so."""

    path: Path
    truth: Path | None = None
    region: Path | None = None
    problem: str | None = None

    def files(self) -> list[Path]:
        """Every file that is read."""
        given = (self.path, self.truth, self.region)
        return [file for path in given if path for file in _with_partner(path)]

    def read(self, recipe: Recipe, *, lazy: bool | None = None) -> tuple[Scene, np.ndarray | None]:
        """The scene, read with the recipe's answers to what the file leaves open; the region."""
        if self.problem:
            raise ValueError(self.problem)
        scene = read(
            self.path,
            variable=recipe.variable,
            truth_variable=recipe.truth_variable,
            channel_axis=recipe.channel_axis,
            wavelength_range=recipe.wavelength_range,
            truth=self.truth,
            lazy=lazy,
        )
        if self.truth and scene.truth is not None:
            scene.notes += (f"The truth is {self.truth.name}.",)
        return scene, None if self.region is None else _read_region(self.region, scene.shape)


def gather(
    paths: str | PathLike[str] | Iterable[str | PathLike[str]],
    *,
    truth: str | PathLike[str] | None = None,
    region: str | PathLike[str] | None = None,
) -> list[Input]:
    """One input for each scene among the files and in the folders, however often it is named."""
    given = [paths] if isinstance(paths, str | PathLike) else list(paths)
    masks = {"truth": truth, "region": region}
    places = {kind: located(Path(place)) for kind, place in masks.items() if place is not None}
    scenes: dict[frozenset[Path], Path] = {}
    for path in (Path(path).expanduser().absolute() for path in given):
        found = [p for p in list_scenes(path) if not is_result(p)] if _is_folder(path) else [path]
        for scene in found:
            scenes.setdefault(frozenset(file.resolve() for file in _with_partner(scene)), scene)
    inputs = [_paired(path, places) for path in scenes.values()]
    used = {mask.resolve() for item in inputs for mask in (item.truth, item.region) if mask}
    inputs = [item for item, files in zip(inputs, scenes, strict=True) if not files & used]
    if not inputs:
        raise ValueError(
            f"There is no image or cube in {', '.join(map(str, given)) or 'the list'}."
        )
    return inputs


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not is_zarr(path)


def _with_partner(path: Path) -> list[Path]:
    """An ENVI header with its data; any other file alone."""
    if not path.is_file() or format_of(path) != "envi":
        return [path]
    if path.suffix.lower() == ".hdr":
        return [path, *data_files(path, path.parent.iterdir())]
    return [header, path] if (header := header_of(path)) else [path]


def _paired(path: Path, places: dict[str, Path]) -> Input:
    masks = {}
    for kind, place in places.items():
        found = _named_like(path, place, _MASK_WORDS[kind]) if _is_folder(place) else [place]
        if len(found) > 1 or (not found and kind == "region"):
            names = " and ".join(file.name for file in found) or "none"
            problem = f"{place} must hold one {kind} file named like {path.name}, but has {names}."
            return Input(path, problem=problem)
        masks[kind] = found[0] if found else None
    return Input(path, masks.get("truth") or truth_beside(path), masks.get("region"))


def _named_like(scene: Path, folder: Path, words: str) -> list[Path]:
    """The masks in `folder` such as a.png or a_gt.png, for the scene a.hdr."""
    pattern = rf"{re.escape(scene_name(scene))}([ _.-]*({words}))?"
    own = {file.resolve() for file in _with_partner(scene)}
    found = {
        _with_partner(path)[0]
        for path in folder.iterdir()
        if re.fullmatch(pattern, scene_name(path), re.I) and format_of(path)
        if path.resolve() not in own and ("_region." in path.name or not is_result(path))
    }
    return sorted(found)


def _read_region(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """The pixels that are not zero. Unlike truth, they may well be most of the image."""
    reader = reader_for(path)
    if hasattr(reader, "variables") and len(reader.variables(path, Choices())) > 1:
        raise ValueError(f"The region file {path.name} holds several arrays; it must hold one.")
    try:
        return read_truth(path, shape, variable="bright")
    except ValueError as error:
        raise ValueError(str(error).replace("The truth in", "The region in")) from None
