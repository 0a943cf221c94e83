"""The files of a batch: each scene with its truth and its region."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from levar.io.formats.envi_files import data_files, header_of
from levar.io.read.choices import AmbiguousFileError, Choices, FileContentError
from levar.io.read.folders import list_scenes, truth_beside
from levar.io.read.reading import read, read_truth
from levar.io.read.registry import format_of, is_zarr, located, reader_for, scene_name
from levar.recipe.settings import Recipe
from levar.scene import Scene
from levar.workflow.record import is_result

_READING = ("variable", "truth_variable", "channel_axis", "wavelength_range")
_MASK_WORDS = {"truth": "gt|truth|labels?|mask", "region": "region|roi|mask"}


@dataclass(frozen=True)
class Input:
    """A scene's file and the masks that go with it.

    `truth` was given; `beside` is only named like truth, and counts if the file has none.
    `problem` says why the masks could not be paired with the scene.
    """

    path: Path
    truth: Path | None = None
    beside: Path | None = None
    region: Path | None = None
    problem: str | None = None

    def own_files(self) -> list[Path]:
        return _with_partner(self.path)

    def masks(self) -> list[Path]:
        return [path for path in (self.truth, self.beside, self.region) if path]

    def files(self) -> list[Path]:
        """Every file that is read."""
        return [file for path in (self.path, *self.masks()) for file in _with_partner(path)]

    def read(self, recipe: Recipe, *, lazy: bool | None = None) -> tuple[Scene, np.ndarray | None]:
        """The scene, read with the recipe's answers to what the file leaves open; the region."""
        if self.problem:
            raise ValueError(self.problem)
        answers = {name: getattr(recipe, name) for name in _READING}
        try:
            scene = read(self.path, truth=self.truth, lazy=lazy, **answers)
        except FileContentError:
            if not (self.beside and recipe.truth_variable):
                raise
            scene = read(self.path, truth=self.beside, lazy=lazy, **answers)  # it names a map there
        if self.beside and scene.truth is None and recipe.truth_variable != "":
            _add_truth(scene, self.beside, recipe.truth_variable)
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
    used = {mask.resolve() for item in inputs for mask in item.masks()}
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
    truth = masks.get("truth")
    return Input(path, truth, None if truth else truth_beside(path), masks.get("region"))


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


def _add_truth(scene: Scene, path: Path, variable: str | None) -> None:
    try:
        scene.truth = read_truth(path, scene.shape, variable=variable)
        scene.notes += (f"The truth is {path.name}.",)
    except AmbiguousFileError:
        raise
    except FileContentError as error:  # nobody asked for this file, so it stops nothing
        scene.notes += (f"{path.name} is not used as truth. {error}",)


def _read_region(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """The pixels that are not zero. Unlike truth, they may well be most of the image."""
    reader = reader_for(path)
    if hasattr(reader, "variables") and len(reader.variables(path, Choices())) > 1:
        raise ValueError(f"The region file {path.name} holds several arrays; it must hold one.")
    try:
        return read_truth(path, shape, variable="bright")
    except ValueError as error:
        raise ValueError(str(error).replace("The truth in", "The region in")) from None
