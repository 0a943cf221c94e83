"""What a person did to an image: how it is kept in the image's record, and taken into a run."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from contextlib import suppress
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
from levar.workflow.earlier_formats import kept_in_version_1
from levar.workflow.inputs import Input
from levar.workflow.record import RECORD, RECORDS_LOCK, Record, data_file, likeness

# How each part of the work is written, and read.
_PARTS: dict[str, Any] = {
    "review": (lambda review: review.to_dict() if review else None, Review.from_dict),
    "marks": (pack_truth, unpack_truth),
    "blind": (lambda blind: blind or None, bool),
    "region": (pack_mask, unpack_mask),
    "alone": (lambda alone: alone or None, bool),
    "regions": (
        lambda masks: {name: pack_mask(mask) for name, mask in masks.items()} or None,
        lambda packed: {name: unpack_mask(text) for name, text in packed.items()},
    ),
}
_SAID_OF = {"blind": "marks", "alone": "region"}  # these mean nothing without those


@dataclass(frozen=True, eq=False)
class Work:
    """What a person has done to one image.

    Attributes
    ----------
    marks, blind
        The true objects, and whether all were marked with no detection in sight.
    region, alone
        What is searched, and whether that stands in for the automatic region, or narrows it.
    regions
        Named parts of the image, which are counted apart.
    """

    review: Review = field(default_factory=Review)
    marks: np.ndarray | None = None
    blind: bool = False
    region: Array | None = None
    alone: bool = False
    regions: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, record: Record | None) -> Work:
        stored = record.work if record else {}
        return cls(**{name: _PARTS[name][1](part) for name, part in stored.items()})

    def fitted(self, recipe: Recipe) -> Recipe:
        """A folder's recipe, as it applies to this image."""
        replaced = self.region is not None and self.alone and recipe.region != "all"
        return recipe.replace(region="all", margin=0) if replaced else recipe

    def apply(self, scene: Scene, item: Input, region: Array | None, recipe: Recipe) -> Scene:
        """The scene with its marks and region. A file that was given for the purpose wins."""
        if self.marks is not None and not item.truth and recipe.truth_variable != "":
            scene = scene.replace(truth=self.marks)
        return scene.within(region if item.region else self.region)

    def describe(self) -> str:
        """Such as "3 decision(s), 5 mark(s), a region"."""
        parts = [f"{self.review.decisions:,} decision(s)"] if self.review.decisions else []
        if self.marks is not None:
            parts.append(f"{len(self.marks):,} mark(s)" if is_points(self.marks) else "truth")
        if self.region is not None or self.regions:
            parts.append("a region")
        return ", ".join(parts)


def with_parts(work: dict[str, Any], **parts: Any) -> dict[str, Any]:
    """A record's `work` with other fields of `Work`. None, or an empty one, clears a part."""
    for name, value in parts.items():
        work = work | {name: None if value is None else _PARTS[name][0](value)}
    stored = {name: part for name, part in work.items() if part is not None}
    return {name: part for name, part in stored.items() if _SAID_OF.get(name, name) in stored}


def read_input(item: Input, recipe: Recipe, lazy: bool | None = None) -> tuple[Scene, Array | None]:
    """The input's scene, with all that the recipe says of it; and the region of its file."""
    scene, region = item.read(recipe, lazy=lazy)
    return as_scene(scene, recipe), region


def home() -> Path:
    """Where the records of images without a study are kept."""
    from platformdirs import user_data_path

    place = os.environ.get("LEVAR_HOME") or user_data_path("napari-levar", appauthor=False)
    return Path(place) / "kept-2"


def linked_folders() -> set[Path]:
    """Those of the studies in which this user has worked."""
    return {Path(os.fsdecode(link.read_bytes())).parent for link in home().glob("*.link")}


@dataclass(frozen=True)
class Kept:
    """The way to one image's record, which is read anew at each use.

    The record is in the user's data folder until the image joins a study. It then moves to the
    study's folder, and leaves a link behind. So the window and the tables share one record.
    """

    key: str
    source: Path = field(compare=False)
    image: str | None = field(compare=False)

    @classmethod
    def of(
        cls, path: str | PathLike[str], shape: tuple[int, ...], variable: str | None = None
    ) -> Kept:
        """That of a file's image, whose score has `shape`. A changed file is another image."""
        _upgrade_home()
        file = data_file(Path(path))
        image = likeness(file)
        identity = json.dumps([os.path.normcase(file), image, [*map(int, shape)], variable])
        return cls(hashlib.sha256(identity.encode()).hexdigest()[:20], Path(path).absolute(), image)

    @classmethod
    def all(cls) -> list[Kept]:
        """The work that is in the user's data folder, the latest first."""
        _upgrade_home()
        found = []
        for path in home().glob("*" + RECORD):
            try:
                source = Record.load(path).source
            except ValueError:  # it is listed, so that it can be forgotten
                source = None
            found.append(cls(path.name.removesuffix(RECORD), source or path, None))
        return sorted(found, key=lambda kept: kept.saved, reverse=True)

    @property
    def record(self) -> Record | None:
        """A ValueError if it is damaged."""
        if self._link.exists() and not self._own.exists():
            path = Path(os.fsdecode(self._link.read_bytes()))
            record = Record.find(path.parent, path.name.removesuffix(RECORD))
            return record if record and record.image == self.image else None
        return Record.find(home(), self.key)

    @property
    def work(self) -> Work:
        return Work.of(self.record)

    @property
    def recipe(self) -> Recipe | None:
        """The settings under which the work was done."""
        record = self.record
        return record.read_recipe() if record and record.recipe else None

    @property
    def saved(self) -> datetime:
        """When the record last changed."""
        record = None if self._own.exists() else self.record
        path = record.path if record else self._own
        return datetime.fromtimestamp(path.stat().st_mtime if path.exists() else 0)

    def keep(self, recipe: Recipe | None = None, **parts: Any) -> None:
        """Save fields of `Work`, as in `with_parts`. An image in a study keeps its own recipe."""
        with RECORDS_LOCK:
            record = self.record or Record(path=self._own, source=self.source, shape=[])
            work = with_parts(record.work, **parts)
            if record.files:
                _change_work(record, work)
            elif work:
                settings = recipe.to_dict() if recipe else record.recipe
                replace(record, work=work, recipe=settings).save()
            else:
                self._own.unlink(missing_ok=True)

    def join(self, record: Record, taken: dict[str, Any] | None = None) -> Record:
        """From now on, keep the work in this record of a study. Gives that as it then is.

        Work that was done while the image had no study is laid over the record's, unless it is
        the work that was `taken` to make that record.
        """
        with RECORDS_LOCK:
            if (own := Record.find(home(), self.key)) and own.work != taken:
                review = own.read_review().over(record.read_review())
                record = _change_work(record, with_parts(record.work | own.work, review=review))
            link = os.fsencode(record.path.absolute())
            if not self._link.exists() or self._link.read_bytes() != link:
                with atomic.writing(self._link, overwrite=True) as draft:
                    draft.write_bytes(link)
            self._own.unlink(missing_ok=True)
        return record

    def forget(self) -> None:
        self._own.unlink(missing_ok=True)
        self.keep(**dict.fromkeys(_PARTS))

    @property
    def _own(self) -> Path:
        return home() / (self.key + RECORD)

    @property
    def _link(self) -> Path:
        return home() / f"{self.key}.link"


def _change_work(record: Record, work: dict[str, Any]) -> Record:
    """Named regions change no list of objects, and nor do marks that it was made with."""
    changed = {name for name in _PARTS if work.get(name) != record.work.get(name)}
    if not changed:
        return record
    changed -= {"regions", "marks"} if has_counted(record, work.get("marks")) else {"regions"}
    return record.update(work=work, outdated=record.outdated or bool(changed))


def has_counted(record: Record, packed_marks: Any) -> bool:
    """Whether the result in `record` was made with these marks."""
    if record.truth is None or packed_marks is None:
        return False
    with suppress(ValueError):  # a mark outside the image, which its run reports
        marks = checked_truth(unpack_truth(packed_marks), tuple(record.shape))
        return np.array_equal(marks, unpack_truth(record.truth))
    return False


def _upgrade_home() -> None:
    for folder in home().with_name("kept-1").glob("*/"):
        path = home() / (folder.name + RECORD)
        with suppress(OSError, ValueError):  # what cannot be read stays, and stops no other work
            if not path.exists():
                Record(path=path, shape=[], **kept_in_version_1(folder)).save()
                shutil.rmtree(folder)
