"""Which image is which, and what a batch has to do for each."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import levar
from levar.io.read.folders import Listing
from levar.io.read.groups import tiff_header
from levar.io.read.registry import is_folder, scene_name
from levar.recipe.settings import Recipe
from levar.workflow.detecting import Image, earlier_for
from levar.workflow.exporting import map_endings, safe_name
from levar.workflow.inputs import Input, Inputs, gather
from levar.workflow.kept import Kept
from levar.workflow.record import (
    ENDINGS,
    Record,
    canonical,
    data_file,
    fingerprint,
    is_result,
    likeness,
    repathed,
    result_name,
)
from levar.workflow.studies.folder import STUDY_FILE, TABLES, StudyFolder
from levar.workflow.studies.migration import is_study
from levar.workflow.studies.user_sheet import SHEET


class Why(Enum):
    """The reason to run an image. Each value is a clause for a message."""

    NEW = "there is no result yet"
    IN_THE_WAY = "files of that name are there without a record, and would be replaced"
    DAMAGED = "the record is damaged"
    IMAGE = "the image has changed"
    SETTINGS = "the result was made with another recipe"
    MASKS = "a truth, region, reference or earlier image has changed"
    WORK = "the result lacks your latest corrections"
    FILES = "a file of the result is missing or damaged"
    VERSION = "another version of levar did the counting, perhaps in another way"


@dataclass
class Task:
    """One input of a batch. `why` is None if its `earlier` result is up to date."""

    item: Input
    name: str
    image: str | None  # its likeness
    recipe: Recipe  # the study's, with what a person set for this image
    since: Image | None  # as in `run_batch`
    earlier: Record | None = None
    why: Why | None = Why.NEW
    former_name: str = ""  # of its result, if the image has been moved or renamed

    @property
    def starts_afresh(self) -> bool:
        """Whether a run would have to put a person's work aside."""
        has_work = self.earlier is not None and self.earlier.has_work
        is_another = self.why is Why.IMAGE and self.image is not None  # and not just unreadable
        return self.why is Why.DAMAGED or (is_another and has_work)

    @property
    def size(self) -> float:
        """That of its files, in bytes. A folder may hold anything."""
        files = self.item.own_files()
        return sum(file.stat().st_size if file.is_file() else float("inf") for file in files)


def has_images(listing: Listing) -> bool:
    return not all(map(is_result, listing.scenes))


def gather_images(given: list[Path], recipe: Recipe, results: Path | None, **masks: Any) -> Inputs:
    """The inputs of a study. A folder with no image of its own stands for its subfolders."""
    place = results and results.resolve()

    def with_images(folder: Path) -> list[Path]:
        if recipe.band_files or not is_folder(folder) or has_images(listing := Listing(folder)):
            return [folder]
        inner = (path for path in listing.skipped() if path.is_dir() and not path.is_symlink())
        others = (path for path in inner if path.resolve() != place and not is_study(path))
        return [found for path in others for found in with_images(path)]

    def is_ours(path: Path) -> bool:
        is_table = path.name.startswith(TABLES) and path.parent.resolve() == place
        return is_table or path.name in (SHEET, STUDY_FILE) or path.resolve() == place

    folders = [found for path in given for found in with_images(path)]
    inputs = gather(folders or given, recipe=recipe, **masks)
    inputs.skipped = {path: why for path, why in inputs.skipped.items() if not is_ours(path)}
    return inputs


def plan(
    study: StudyFolder, inputs: list[Input], recipe: Recipe, since: Image | None, *, kept: bool
) -> list[Task]:
    """A task for each input, which is entered in `study`. A record follows its image's move.

    With `kept`, the window keeps its work in these records from now on.
    """
    recipe = Recipe.from_dict(repathed(recipe.to_dict(), canonical))  # as records give them
    records, _ = study.records()
    tasks = [Task(item, "", _likeness(item.path), recipe, since) for item in inputs]
    _name(tasks, study, records)
    if renamed := {t.former_name: t.name for t in tasks if t.former_name not in ("", t.name)}:
        study.rename(renamed)
        records, _ = study.records()
    for task in tasks:
        study.images[task.name] = canonical(task.item.path)
        try:
            record = records.get(task.name) or Record.find(study.folder, task.name)
        except ValueError:
            task.why = Why.DAMAGED
            continue
        task.earlier = record
        if record is None:
            endings = (*map_endings(study.format, "score", "mask"), "_objects.csv", "_recipe.toml")
            if any((study.folder / (task.name + ending)).exists() for ending in endings):
                task.why = Why.IN_THE_WAY
        elif not _is_of(record, task):
            task.why = Why.IMAGE
        else:
            if record.source and (task.former_name or record.image is None):
                record = record.update(source=task.item.path, image=task.image)
            if kept:
                shape = tuple(record.shape)
                record = Kept.of(task.item.path, shape, recipe.variable).join(record)
            task.earlier = record
            task.recipe = _own_recipe(record, recipe)
            task.why = _why(study, task, record)
    return tasks


def _likeness(path: Path) -> str | None:
    with suppress(OSError, ValueError):  # its run says what is wrong
        return likeness(path)
    return None


def _is_of(record: Record, task: Task) -> bool:
    """Version 1 knew an image by a fingerprint, or else by its path."""
    variables = {record.read_recipe().variable, task.recipe.variable} - {None}
    if task.image is None or len(variables) > 1:
        return False
    if record.image is not None:
        return record.image == task.image
    if tiff_header(task.item.path).is_turned:  # see `likeness`
        return False
    if record.origin is not None:
        return record.origin in map(fingerprint, [task.item.own_files(), task.item.files()])
    return record.source is not None and data_file(record.source) == data_file(task.item.path)


def _own_recipe(record: Record, common: Recipe) -> Recipe:
    """What a person tuned for an image lasts as long as the study's recipe; its scale, always."""
    own = record.read_recipe()
    before = record.read_batch_recipe()
    if common in (own, before):
        return own
    has_own_scale = own.pixel_size != before.pixel_size
    return common.replace(pixel_size=own.pixel_size) if has_own_scale else common


def _why(study: StudyFolder, task: Task, record: Record) -> Why | None:
    if task.recipe != record.read_recipe():
        return Why.SETTINGS
    if not _has_the_same_companions(task, record):
        return Why.MASKS
    if record.outdated:
        return Why.WORK
    in_format = map_endings(study.format, "score")[0] in record.files
    is_drawn = "_overview.png" in record.files or not study.overview
    if not (in_format and is_drawn and record.objects is not None and record.is_whole()):
        return Why.FILES
    return None if record.made_by == levar.__version__ else Why.VERSION


def _has_the_same_companions(task: Task, record: Record) -> bool:
    """Its masks, references and earlier image. One that is no file cannot be told from another."""
    with suppress(OSError, ValueError):  # its run says what is wrong
        if record.origin not in (None, fingerprint(task.item.files())):
            return False
        if task.since is None:
            return record.since is None
        file = earlier_for(task.item.path, task.since)
        return isinstance(file, str | PathLike) and record.since == likeness(Path(file))
    return False


def _name(tasks: list[Task], study: StudyFolder, records: dict[str, Record]) -> None:
    """A result is named after its image as that is now. No name leads to a file that is read."""
    place = study.folder.resolve()
    files = (file.resolve() for task in tasks for file in task.item.files())
    read = {(result_name(file) or "").casefold() for file in files if file.parent == place}
    free = {name: path for name, path in study.images.items() if name.casefold() not in read}
    by_file = {data_file(path): name for name, path in free.items()}
    at_place = [by_file.get(data_file(task.item.path), "") for task in tasks]

    for task, name in zip(tasks, at_place, strict=True):
        if name in free and name in records and _is_of(records[name], task):
            task.name = name
            del free[name]
    # A record whose file is gone, or is now another image, goes to the image wherever that is.
    left = [
        name for name in free if name in records and (name in at_place or not free[name].exists())
    ]
    for task in (task for task in tasks if not task.name):
        if name := next((n for n in left if n in free and _is_of(records[n], task)), ""):
            task.former_name = name
            if safe_name(scene_name(free.pop(name))) not in name:  # the user chose that name
                task.name = name
    for task, name in zip(tasks, at_place, strict=True):
        if not (task.name or task.former_name) and name in free:
            task.name = name  # it has changed, or has no result yet
            del free[name]

    taken = read | {task.name.casefold() for task in tasks}
    taken |= {name.casefold() for name, path in free.items() if path.exists()}
    vacated = {task.former_name for task in tasks}
    stems = Counter(task.item.name.casefold() for task in tasks)
    neighbours = Counter((task.item.path.parent, task.item.name.casefold()) for task in tasks)
    for task in (task for task in tasks if not task.name):
        item = task.item
        stem = item.name.casefold()
        options = _candidates(
            item, study, stems[stem] == 1, neighbours[item.path.parent, stem] == 1
        )
        if task.former_name:
            options = (name for name in options if name in vacated or not _has_files(study, name))
        task.name = next(name for name in options if name.casefold() not in taken)
        taken.add(task.name.casefold())


def _has_files(study: StudyFolder, name: str) -> bool:
    return name in study.images or any((study.folder / (name + end)).exists() for end in ENDINGS)


def _candidates(
    item: Input, study: StudyFolder, alone_in_batch: bool, alone_in_folder: bool
) -> Iterator[str]:
    """The image's own name, after those of its subfolders; then ever longer ones."""
    parent = item.path.parent.resolve()
    top = max((top for top in study.inputs if parent.is_relative_to(top)), default=parent)
    subfolders = [part for part in parent.relative_to(top).parts if part not in item.name]
    if subfolders or alone_in_batch:
        yield safe_name("_".join([*subfolders, item.name]))
    longer = item.path.name.replace(".", "_")
    if alone_in_folder:
        longer = f"{parent.name}_{item.name}"
    yield safe_name(longer)
    yield from (f"{safe_name(longer)}-{number}" for number in count(2))
