"""What a person did to an image, kept in the user's data folder as it is done."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from dataclasses import dataclass
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from levar.base import atomic
from levar.io.packing import pack_mask, unpack_mask
from levar.objects.review import Review
from levar.recipe.settings import Recipe
from levar.workflow.record import data_file, likeness

VERSION = 1

# How each part is written, and read.
_PARTS: dict[str, Any] = {
    "review": (Review.to_dict, Review.from_dict),
    "marks": (lambda points: np.asarray(points, float).tolist(), np.array),
    "region": (pack_mask, unpack_mask),
    "recipe": (Recipe.to_dict, Recipe.from_dict),
}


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
        """The true objects, as (row, col) points."""
        return self._read("marks")

    @property
    def region(self) -> np.ndarray | None:
        return self._read("region")

    @property
    def recipe(self) -> Recipe | None:
        """The settings under which the work was done."""
        return self._read("recipe")

    @property
    def saved(self) -> datetime:
        """When a part last changed."""
        times = (path.stat().st_mtime for path in self.folder.glob("*.json"))
        return datetime.fromtimestamp(max(times, default=0))

    def keep(self, **parts: Any) -> None:
        """Save `review`, `marks`, `region` or `recipe`. None, or an empty review, clears one."""
        for name in sorted(parts, key=lambda name: name == "recipe"):
            value, (write, _) = parts[name], _PARTS[name]
            if value is None or (name == "review" and not value):
                (self.folder / f"{name}.json").unlink(missing_ok=True)
            elif name != "recipe" or self:  # settings alone are no work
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
        parts = [f"{decisions:,} decision(s)"] * bool(decisions)
        parts += [] if marks is None else [f"{len(marks):,} mark(s)"]
        return ", ".join(parts + ["a region"] * (self.folder / "region.json").exists())

    def __bool__(self) -> bool:
        return any((self.folder / f"{name}.json").exists() for name in _PARTS if name != "recipe")

    def _read(self, name: str) -> Any:
        path = self.folder / f"{name}.json"
        saved = _load(path)
        try:
            return None if saved is None else _PARTS[name][1](saved)
        except (TypeError, ValueError) as error:
            raise ValueError(f"The kept work in {path} cannot be read. {error}") from None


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
