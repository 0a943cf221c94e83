"""What a person did to an image: kept in the user's data folder, and taken into a run."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from dataclasses import dataclass, field, replace
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from levar.base import atomic
from levar.base.arrays import Array
from levar.base.points import checked_truth, is_points
from levar.io.packing import pack_mask, pack_truth, unpack_mask, unpack_truth
from levar.objects.review import Review
from levar.recipe.settings import Recipe
from levar.scene import Scene
from levar.workflow.detecting import as_scene
from levar.workflow.inputs import Input
from levar.workflow.record import Record, data_file, likeness
from levar.workflow.reopening import drawn

VERSION = 1

# How each part is written, and read.
_PARTS: dict[str, Any] = {
    "review": (Review.to_dict, Review.from_dict),
    "marks": (pack_truth, unpack_truth),
    "region": (pack_mask, unpack_mask),
    "alone": (bool, bool),
    "teaching": (bool, bool),
    "recipe": (Recipe.to_dict, Recipe.from_dict),
}
_WORK = ("review", "marks", "region")  # the other parts mean nothing without one of these


def home() -> Path:
    """Where work is kept."""
    from platformdirs import user_data_path

    place = os.environ.get("LEVAR_HOME") or user_data_path("napari-levar", appauthor=False)
    return Path(place) / f"kept-{VERSION}"


@dataclass(frozen=True)
class Kept:
    """The work on one image. Each part is a file in `folder`, and is read at each use."""

    source: Path
    folder: Path

    @classmethod
    def of(
        cls, path: str | PathLike[str], shape: tuple[int, ...], variable: str | None = None
    ) -> Kept:
        """That of a file's image, whose score has `shape`. A changed file is another image."""
        file = data_file(Path(path))
        key = json.dumps([os.path.normcase(file), likeness(file), [*map(int, shape)], variable])
        return cls(Path(path).absolute(), home() / hashlib.sha256(key.encode()).hexdigest()[:20])

    @classmethod
    def all(cls) -> list[Kept]:
        """The work on every image, the latest first."""
        names = home().glob("*/source.json")
        found = (cls(Path(_load(name) or name), name.parent) for name in names)
        return sorted(found, key=lambda kept: kept.saved, reverse=True)

    @property
    def review(self) -> Review:
        return self._read("review") or Review()

    @property
    def marks(self) -> np.ndarray | None:
        """The true objects, as (row, col) points or as a map."""
        return self._read("marks")

    @property
    def region(self) -> np.ndarray | None:
        return self._read("region")

    @property
    def recipe(self) -> Recipe | None:
        """The settings under which the work was done."""
        return self._read("recipe")

    @property
    def teaching(self) -> bool:
        """Whether the decisions rescored the image."""
        return bool(self._read("teaching"))

    @property
    def alone(self) -> bool:
        """Whether the region stands in for the automatic one."""
        return bool(self._read("alone"))

    @property
    def saved(self) -> datetime:
        """When a part last changed."""
        times = (path.stat().st_mtime for path in self.folder.glob("*.json"))
        return datetime.fromtimestamp(max(times, default=0))

    def keep(self, **parts: Any) -> None:
        """Save `recipe`, `teaching`, or fields of `Work`. None, or an empty review, clears one."""
        for name in sorted(parts, key=lambda name: name not in _WORK):
            value, (write, _) = parts[name], _PARTS[name]
            if value is None or (name == "review" and not value):
                (self.folder / f"{name}.json").unlink(missing_ok=True)
            elif name in _WORK or self:
                _save(self.folder / "source.json", str(self.source))
                _save(self.folder / f"{name}.json", write(value))
        if not self:
            self.forget()

    def forget(self) -> None:
        if self.folder.exists():
            shutil.rmtree(self.folder)

    def describe(self) -> str:
        """Such as "3 decision(s), 5 mark(s), a region"."""
        decisions, marks = self.review.decisions, self.marks
        parts = [f"{decisions:,} decision(s)"] if decisions else []
        if marks is not None:
            parts.append(f"{len(marks):,} mark(s)" if is_points(marks) else "truth")
        if (self.folder / "region.json").exists():
            parts.append("a region")
        return ", ".join(parts)

    def __bool__(self) -> bool:
        return any((self.folder / f"{name}.json").exists() for name in _WORK)

    def _read(self, name: str) -> Any:
        path = self.folder / f"{name}.json"
        saved = _load(path)
        try:
            return None if saved is None else _PARTS[name][1](saved)
        except (TypeError, ValueError) as error:
            raise ValueError(f"The kept work in {path} cannot be read. {error}") from None


@dataclass(frozen=True, eq=False)
class Work:
    """What a person has done to one image: a review, a region, and marks on the true objects.

    A region that is used `alone` stands in for the automatic one. Otherwise it narrows that.
    """

    review: Review = field(default_factory=Review)
    region: Array | None = None
    marks: np.ndarray | None = None
    alone: bool = False

    @classmethod
    def in_result(cls, folder: Path, name: str, record: Record) -> Work:
        region, marks = drawn(folder, name, record) if record.by_hand else (None, None)
        alone = record.read_recipe().region == "all" and record.read_batch_recipe().region != "all"
        return cls(record.read_review(), region, marks, alone)

    def under(self, kept: Kept) -> Work:
        """This work, with what the window has kept laid over it."""
        work = replace(self, review=kept.review.over(self.review))
        if (region := kept.region) is not None:
            work = replace(work, region=region, alone=kept.alone)
        return work if (marks := kept.marks) is None else replace(work, marks=marks)

    def lacks(self, kept: Kept, shape: tuple[int, ...]) -> bool:
        """Whether the window has kept anything more, for a score of `shape`."""
        now = self.under(kept)
        marks = [w.marks if w.marks is None else checked_truth(w.marks, shape) for w in (now, self)]
        same = np.array_equal(now.region, self.region) and np.array_equal(*marks)  # type: ignore[arg-type]
        return not (same and now.review == self.review)

    def fitted(self, recipe: Recipe) -> Recipe:
        """A folder's recipe, as it applies to this image."""
        replaced = self.region is not None and self.alone and recipe.region != "all"
        return recipe.replace(region="all", margin=0) if replaced else recipe

    def read(
        self, item: Input, recipe: Recipe, *, kept: bool, lazy: bool | None = None
    ) -> tuple[Scene, Work]:
        """The scene with its region and truth, and the part of the work that applies to it."""
        scene, region = item.read(recipe, lazy=lazy)
        scene = as_scene(scene, recipe)
        # The scene's truth may have been corrected since a result took a copy of it.
        work = self if scene.truth is None else replace(self, marks=None)
        if kept:
            work = work.under(Kept.of(item.path, scene.stacked + scene.shape, recipe.variable))
        work = replace(  # a file that was given for the purpose wins
            work,
            region=None if item.region else work.region,
            marks=None if item.truth or recipe.truth_variable == "" else work.marks,
        )
        scene = scene if work.marks is None else scene.replace(truth=work.marks)
        return scene.within(region if item.region else work.region), work


def _save(path: Path, value: Any) -> None:
    text = json.dumps(value).encode()
    if not path.exists() or path.read_bytes() != text:
        with atomic.writing(path, overwrite=True) as draft:
            draft.write_bytes(text)


def _load(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):  # a power cut can leave an empty file
        return None
