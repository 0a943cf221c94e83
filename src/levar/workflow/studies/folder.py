"""A study's own file: where its images are, its recipe, and the tables as they were written."""

import json
import os
import shutil
from dataclasses import dataclass, field
from itertools import chain, count
from os import PathLike
from pathlib import Path
from typing import Any

from levar.base import atomic
from levar.recipe.settings import Recipe
from levar.workflow.inputs import Inputs
from levar.workflow.record import (
    RECORD,
    Record,
    absolute,
    canonical,
    data_file,
    fingerprint,
    relative,
    repathed,
)

VERSION = 1
STUDY_FILE = "levar-study.json"
MASKS = ("truth", "region")
TABLES = ("summary", "counts", "objects", "planes", "skipped", "report")


@dataclass
class StudyFolder:
    """What no single image's record can say. In the file, paths are relative to `folder`."""

    folder: Path
    suffix: str = ""  # of the tables' names, where the plain ones were somebody else's
    inputs: list[Path] = field(default_factory=list)  # the files and folders that were run
    places: dict[str, Path] = field(default_factory=dict)  # "truth", "region", "since", "sheet"
    images: dict[str, Path] = field(default_factory=dict)  # by the names of their results
    recipe: dict[str, Any] | None = None
    format: str = "geotiff"
    overview: bool = False
    problems: dict[str, str] = field(default_factory=dict)  # why an image's last run failed
    skipped: dict[str, str] = field(default_factory=dict)  # why a file is no input
    written: dict[str, str] = field(default_factory=dict)  # the fingerprint of each table

    @classmethod
    def new(cls, folder: Path) -> "StudyFolder":
        suffixes = chain([""], (f"-{number}" for number in count(2)))
        studies = (cls(folder, suffix) for suffix in suffixes)
        return next(each for each in studies if not any(each.table(t).exists() for t in TABLES))

    @classmethod
    def load(cls, folder: Path) -> "StudyFolder":
        path = folder / STUDY_FILE
        try:
            entries = json.loads(path.read_bytes())
            if entries.pop("version") > VERSION:
                raise ValueError
            entries["inputs"] = [absolute(name, folder) for name in entries["inputs"]]
            for part in ("places", "images"):
                entries[part] = {key: absolute(name, folder) for key, name in entries[part].items()}
            entries["recipe"] = repathed(entries["recipe"], lambda file: absolute(file, folder))
            return cls(folder, **entries)
        except (ValueError, TypeError, LookupError, AttributeError):
            raise ValueError(
                f"{path} is damaged, or needs a newer napari-levar. If you delete it, the study is "
                "put together again from the records of its images."
            ) from None

    def save(self) -> None:
        entries = {"version": VERSION, **vars(self)}
        del entries["folder"]
        entries["recipe"] = repathed(self.recipe, lambda file: relative(file, self.folder))
        text = json.dumps(entries, default=lambda path: relative(path, self.folder), indent=1)
        with atomic.writing(self.folder / STUDY_FILE, overwrite=True) as draft:
            draft.write_text(text, "utf-8")

    def take(self, given: list[Path], found: Inputs, **places: Any) -> None:
        """Note what a batch was `given`, and what it `found` there. A sheet is remembered."""
        given = [path.resolve() if path.is_dir() else canonical(path) for path in given]
        self.inputs = [path for path in dict.fromkeys([*self.inputs, *given]) if path.exists()]
        self.images = {
            name: path
            for name, path in self.images.items()
            if path.exists() or (self.folder / (name + RECORD)).exists()
        }
        sheet = places.get("sheet") or self.places.get("sheet")
        self.places = {
            key: Path(path).expanduser().absolute()
            for key, path in (places | {"sheet": sheet}).items()
            if isinstance(path, str | PathLike)
        }
        self.skipped = {relative(path, self.folder): why for path, why in found.skipped.items()}

    def table(self, kind: str) -> Path:
        return self.folder / f"{kind}{self.suffix}{'.html' if kind == 'report' else '.csv'}"

    def read_recipe(self) -> Recipe:
        return Recipe.from_dict(self.recipe) if self.recipe else Recipe()

    def records(self) -> tuple[dict[str, Record], dict[str, str]]:
        """The images' records, and what is wrong with those that cannot be read."""
        records = {}
        damaged = {}
        for name in self.images:
            try:
                if record := Record.find(self.folder, name):
                    records[name] = record
            except ValueError as error:
                damaged[name] = without_folders(str(error), self.folder)
        return records, damaged

    def name_of(self, source: Path) -> str | None:
        """That of the result which stands for this image."""
        file = data_file(source)
        return next((name for name, path in self.images.items() if data_file(path) == file), None)

    def rename(self, names: dict[str, str]) -> None:
        """Give results their new names, all at once, since two may be swapping theirs."""
        files = {
            old + ending: new + ending
            for old, new in names.items()
            for ending in (*Record.load(self.folder / (old + RECORD)).files, RECORD)
            if (self.folder / (old + ending)).exists()
        }
        with atomic.together(self.folder, overwrite=True, stale=files) as drafts:
            for old, new in files.items():
                copy: Any = shutil.copytree if (self.folder / old).is_dir() else shutil.copy2
                copy(self.folder / old, drafts / new)
        self.images = {names.get(name, name): path for name, path in self.images.items()}
        self.problems = {names.get(name, name): why for name, why in self.problems.items()}
        self.save()

    def enter(self, name: str, source: Path, instead_of: str | None = None) -> None:
        """List an image under `name`, in the place that it had."""
        self.images = {name if key == instead_of else key: at for key, at in self.images.items()}
        self.images[name] = canonical(source)
        self.problems.pop(name, None)


def without_folders(message: str, *folders: Path) -> str:
    """A message fit to be stored: it names the files in these folders, but not where they lie."""
    spellings = {
        f"{each}{os.sep}" for folder in folders for each in (folder.absolute(), folder.resolve())
    }
    for spelling in sorted(spellings, key=len, reverse=True):
        message = message.replace(spelling, "")
    return message


def keep_if_edited(path: Path, as_written: str | None) -> None:
    """Before a table is replaced: put a copy beside it, unless it has that fingerprint still."""
    if not path.is_file() or not path.stat().st_size or (now := fingerprint([path])) == as_written:
        return
    earlier = [copy for copy in edited_copies(path.parent) if copy.name.startswith(path.stem)]
    if now not in (fingerprint([copy]) for copy in earlier):
        shutil.copy2(path, spare_name(path, "edited"))


def edited_copies(folder: Path) -> set[Path]:
    return set(folder.glob("*.edited*.*"))


def copies_since(folder: Path, before: set[Path]) -> list[str]:
    """A sentence on each of the `edited_copies` that was not there `before`."""
    copies = sorted(edited_copies(folder) - before)
    return [f"Your copy of a file that was rewritten is kept as {copy.name}." for copy in copies]


def spare_name(path: Path, word: str) -> Path:
    """A free name such as summary.edited.csv, or else summary.edited-2.csv."""
    words = chain([word], (f"{word}-{number}" for number in count(2)))
    names = (path.with_name(f"{path.stem}.{each}{path.suffix}") for each in words)
    return next(name for name in names if not name.exists())
