"""The files of a batch: each scene with its truth and its region."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from levar.base.points import is_points
from levar.io.formats.instruments import enmap_metadata
from levar.io.read.choices import Choices
from levar.io.read.folders import (
    Listing,
    band_files,
    groups_among,
    naturally,
    sources_of,
    truths_beside,
)
from levar.io.read.groups import Group
from levar.io.read.reading import read_truth, read_with
from levar.io.read.registry import (
    OUTLINE_SUFFIXES,
    format_of,
    is_folder,
    is_reference,
    located,
    reader_for,
    scene_name,
)
from levar.io.read.satellites import is_product_folder
from levar.recipe.settings import Recipe
from levar.scene import Scene
from levar.workflow.record import is_result

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]


@dataclass(frozen=True)
class Input:
    """A scene's file and the files that go with it.

    `truth` was given; `beside` is only named like truth, and counts if the file has none.
    `problem` says why the masks could not be paired with the scene.
    """

    path: Path
    truth: Path | None = None
    beside: Path | None = None
    region: Path | None = None
    problem: str | None = None
    bands: tuple[Path, ...] = ()  # the files of its bands, where they were named one by one
    parts: tuple[Path, ...] = ()  # all its own files, such as an ENVI header and its data
    extras: tuple[Path, ...] = ()  # all those of its masks, references and metadata
    sources: tuple[Path, ...] = ()  # those that a VRT draws on
    title: str | None = None  # of a capture or a product that is one of several in its folder

    @property
    def name(self) -> str:
        return self.title or scene_name(self.path)

    def own_files(self) -> list[Path]:
        return list(self.parts or [self.path])

    def masks(self) -> list[Path]:
        return [path for path in (self.truth, self.beside, self.region) if path]

    def files(self) -> list[Path]:
        """Every file that is read."""
        return [*self.own_files(), *self.sources, *(self.extras or self.masks())]

    def read(self, recipe: Recipe, *, lazy: bool | None = None) -> tuple[Scene, np.ndarray | None]:
        """The scene, read with the recipe's answers to what the file leaves open; the region."""
        if self.problem:
            raise ValueError(self.problem)
        scene = read_with(self.bands or self.path, recipe, truth=self.truth, lazy=lazy)
        return scene, None if self.region is None else _read_region(self.region, scene)


class Inputs(list[Input]):
    """The inputs, and the reason for each file that was met but is not read."""

    skipped: dict[Path, str]


def gather(
    paths: Paths,
    *,
    recipe: Recipe | None = None,
    truth: str | PathLike[str] | None = None,
    region: str | PathLike[str] | None = None,
) -> Inputs:
    """One input for each scene among the files and in the folders, however often it is named."""
    recipe = recipe or Recipe()
    given = as_paths(paths)
    masks = {"truth": truth, "region": region}
    places = {kind: located(place) for kind, place in masks.items() if place is not None}
    listing = cache(Listing)
    skipped: dict[Path, str] = {}
    found = (
        _cubes(given, listing, skipped) if recipe.band_files else _files(given, listing, skipped)
    )
    distinct: dict[frozenset[Path], Input] = {}
    for item in (_paired(item, places, recipe, listing) for item in found):
        distinct.setdefault(frozenset(file.resolve() for file in item.parts), item)
    used = {file.resolve() for item in distinct.values() for file in item.extras}
    inputs = Inputs(item for files, item in distinct.items() if not files & used)
    if not inputs:
        where = ", ".join(map(str, given)) or "the list"
        raise ValueError(f"There is no image or cube in {where}.")
    used.update(*distinct)
    inputs.skipped = {
        path: reason
        for path, reason in skipped.items()
        if path.resolve() not in used and not is_result(path)
    }
    return inputs


def as_paths(paths: Paths) -> list[Path]:
    """One path or several, as a list of absolute ones."""
    named = _listed(paths)
    if wrong := [each for each in named if not isinstance(each, str | PathLike)]:
        raise TypeError(f"Give the paths of files or folders, not a {type(wrong[0]).__name__}.")
    return [_as_given(path) for path in named]


def gather_among(
    given: Any,
    ready: tuple[type, ...],
    recipe: Recipe,
    truth: str | PathLike[str] | None,
    region: str | PathLike[str] | None,
) -> list[Any]:
    """Those of `given` whose type is `ready` to use, and then the inputs among the rest."""
    listed = _listed(given)
    members = [each for each in listed if isinstance(each, ready)]
    files = [each for each in listed if not isinstance(each, ready)]
    if files or not members:
        return [*members, *gather(files, recipe=recipe, truth=truth, region=region)]
    if truth is not None or region is not None:
        raise ValueError("truth and region apply to files, not to data that are already read.")
    return members


@contextmanager
def naming(file: Path) -> Iterator[None]:
    """Say which of several files an error of the block is about."""
    try:
        yield
    except (ValueError, TypeError) as error:
        error.add_note(f"The file is {file}.")
        raise


def _listed(given: Any) -> list[Any]:
    is_many = isinstance(given, Iterable) and not isinstance(given, str | PathLike)
    return list(given) if is_many else [given]


def _as_given(path: str | PathLike[str]) -> Path:
    """A product's metadata stands for its folder. A file that is missing fails later, by itself."""
    given = Path(path).expanduser().absolute()
    with suppress(FileNotFoundError):
        return given if given.suffix.lower() == ".hdr" and given.exists() else located(given)
    return given


def _files(
    given: list[Path], listing: Callable[[Path], Listing], skipped: dict[Path, str]
) -> list[Input]:
    """Each file is a scene, but for a folder's captures and products, which are one each."""
    found = []
    for path in given:
        if is_folder(path):
            skipped |= listing(path).skipped()
            found += _groups_in(path, listing, skipped)
            in_groups = {
                file for group in listing(path).groups for file in (*group.bands, *group.left_out)
            }
            for download in filter(is_product_folder, listing(path).paths):
                if not any(download in file.parents for file in in_groups):  # as in a doubled SAFE
                    found += _groups_in(download, listing, skipped)
            scenes = [scene for scene in listing(path).scenes if scene not in in_groups]
            found += [_of_file(scene, listing) for scene in scenes if not is_result(scene)]
        elif is_reference(path) and len(given) > 1:  # as the shell gives it for *.hdr
            skipped[path] = "a white or dark reference"
        else:
            found.append(_of_file(path, listing))
    return found


def _cubes(
    given: list[Path], listing: Callable[[Path], Listing], skipped: dict[Path, str]
) -> list[Input]:
    """A cube for each folder, or for each subfolder of one without bands; one for all files."""
    found = []
    for top in filter(is_folder, given):
        has_bands = listing(top).groups or band_files(top)
        inner = [] if has_bands else [path for path in listing(top).paths if is_folder(path)]
        skipped |= listing(top).skipped()
        for folder in inner or [top]:
            if listing(folder).groups:
                skipped |= listing(folder).skipped()
                skipped |= dict.fromkeys(listing(folder).scenes, "no band of a capture or product")
                found += _groups_in(folder, listing, skipped)
            elif bands := band_files(folder):
                found.append(Input(folder, parts=_parts(bands, listing)))
                skipped |= listing(folder).skipped()
                skipped.pop(folder, None)
    files = naturally(path for path in given if not is_folder(path))
    if groups := groups_among(files):
        skipped |= dict.fromkeys(files, "no band of a capture or product")
        found += map(_of_group, groups)
    elif files:
        whole = files == band_files(folder := files[0].parent)  # as the shell gives it for *
        item = Input(folder) if whole else Input(files[0], bands=tuple(files))
        found.append(replace(item, parts=_parts(files, listing)))
    return found


def _of_file(path: Path, listing: Callable[[Path], Listing]) -> Input:
    return Input(path, parts=_parts([path], listing), sources=tuple(sources_of(path)))


def _of_group(group: Group) -> Input:
    return Input(group.bands[0], bands=group.bands, parts=group.bands, title=group.name)


def _groups_in(
    folder: Path, listing: Callable[[Path], Listing], skipped: dict[Path, str]
) -> list[Input]:
    groups = listing(folder).groups
    for group in groups:
        skipped |= dict.fromkeys(group.left_out, f"no part of the spectrum of {group.name}")
        for parent in group.bands[0].parents:
            skipped.pop(parent, None)  # it has been searched
    if len(groups) == 1:
        return [Input(folder, parts=groups[0].bands)]
    return [_of_group(group) for group in groups]


def _parts(paths: Iterable[Path], listing: Callable[[Path], Listing]) -> tuple[Path, ...]:
    return tuple(part for path in paths for part in listing(path.parent).parts_of(path))


def _paired(
    item: Input, places: dict[str, Path], recipe: Recipe, listing: Callable[[Path], Listing]
) -> Input:
    name = item.name
    siblings = listing(item.path.parent)
    masks = {}
    for kind, place in places.items():
        found = _named_like(item, listing(place), kind) if is_folder(place) else [place]
        if len(found) > 1 or (not found and kind == "region"):
            names = " and ".join(file.name for file in found) or "none"
            problem = f"{place} must hold one {kind} file named like {item.path.name}, but has"
            return replace(item, problem=f"{problem} {names}.")
        masks[kind] = found[0] if found else None
    inside = is_folder(item.path)
    truths = truths_beside(item.path) if inside else siblings.truths_of(name)
    beside = truths[0] if len(truths) == 1 and not masks.get("truth") else None
    item = replace(item, truth=masks.get("truth"), beside=beside, region=masks.get("region"))
    references = [
        Path(path).expanduser().absolute() for path in (recipe.white, recipe.dark) if path
    ]
    if recipe.calibrate:
        references += siblings.references_of(name).values()
    metadata = enmap_metadata(item.path, siblings)
    return replace(item, extras=_parts([*item.masks(), *references, *metadata], listing))


def _named_like(item: Input, folder: Listing, kind: str) -> list[Path]:
    """The masks in `folder` such as a.png or a_gt.png, for the scene a.hdr."""
    own = {file.resolve() for file in item.parts}
    found = [
        path
        for path in folder.named_like(item.name, kind)
        if path.resolve() not in own
        if path.stem.endswith("_region") or not is_result(path)
    ]
    return [path for path in found if path.suffix.lower() not in OUTLINE_SUFFIXES] or found


def _read_region(path: Path, scene: Scene) -> np.ndarray:
    """The pixels that are not zero. Unlike truth, they may well be most of the image."""
    reader = reader_for(path) if format_of(path) else None
    held = reader.variables(path, Choices()) if reader and hasattr(reader, "variables") else []
    if sum(len(variable.sides) > 1 for variable in held) > 1:
        raise ValueError(f"The region file {path.name} holds several arrays; it must hold one.")
    side = "bright" if reader else None
    region = read_truth(path, scene.shape, variable=side, georeference=scene.georeference)
    if is_points(region):
        raise ValueError(f"The region file {path.name} holds points, but a region is an area.")
    return region
