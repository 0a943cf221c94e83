"""Opening a study by its images' folder or its results', and saying what a run would do."""

from collections import defaultdict
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from levar.base import atomic
from levar.base.brief import listed
from levar.io.read.folders import Listing
from levar.recipe.settings import Recipe
from levar.workflow.batch import Batch
from levar.workflow.kept import Kept, linked_folders
from levar.workflow.record import Record, holds_records, likeness, readable_records
from levar.workflow.studies.folder import MASKS, StudyFolder, copies_since, edited_copies
from levar.workflow.studies.migration import is_study, opened
from levar.workflow.studies.plan import Task, Why, gather_images, has_images, plan
from levar.workflow.studies.tables import Tables


class ImagesNotFoundError(FileNotFoundError):
    """A study's images are not where they were, seen from its results."""


@dataclass(frozen=True)
class Survey:
    """A study as it stands. Before its first run it has no recipe, and nothing is written."""

    study: StudyFolder
    tasks: list[Task]
    tables: Tables
    notes: list[str]  # on the files; `tables` has those on the visits

    @property
    def results(self) -> Path | None:
        return self.study.folder if self.study.recipe else None

    @property
    def to_run(self) -> list[Task]:
        return [task for task in self.tasks if task.why]

    def forecast(self) -> str:
        """Sentences on what a run would do, and which reviews that reopens."""
        groups = defaultdict(list)
        for task in self.tasks:
            if task.why:
                groups[task.why].append(task.name)
        said = [
            f"{len(names):,} to run, as {why.value}: {listed(names)}."
            for why, names in groups.items()
        ]
        if names := [task.name for task in self.to_run if task.starts_afresh]:
            said.append(f"The work on {listed(names)} would be put aside.")
        finished = [
            t for t in self.to_run if t.earlier and t.earlier.reviewed and t.why is not Why.FILES
        ]
        if names := [task.name for task in finished if not task.starts_afresh]:
            said.append(f"That reopens the review of {listed(names)}, wherever the list changes.")
        return " ".join(said) or "Every image is up to date."

    def marks(self) -> dict[str, int]:
        """How many true objects are marked in each image that has been marked."""
        records: dict[str, Record | None] = dict(self.tables.records)
        kept = {each.source.resolve(): each for each in reversed(Kept.all())}
        for task in self.tasks:
            with suppress(KeyError, ValueError):
                records.setdefault(task.name, kept[task.item.path.resolve()].record)
        marks = {name: record.work.get("marks") for name, record in records.items() if record}
        return {name: len(points) for name, points in marks.items() if isinstance(points, list)}


def open_study(folder: Path, recipe: Recipe, images: Path | None = None) -> Survey:
    """The study whose images, or whose results, are in `folder`. A new one gets `recipe`.

    `images` says where they are now. Corrections that the results lack, as after a crash, are
    counted at once.
    """
    folder = folder.resolve()
    has_only_results = holds_records(folder) and not has_images(Listing(folder))
    results = folder if is_study(folder) or has_only_results else _results_of(folder, recipe)
    if results is None:
        return survey([folder], None, recipe)
    images = images or (None if results == folder else folder)
    found = survey([images] if images else [], results, None)
    study = found.study
    with atomic.locked(results):
        copies = edited_copies(results)
        for task in found.tasks:
            if task.why in (Why.IMAGE, Why.MASKS):
                study.problems[task.name] = f"It is not up to date: {task.why.value}."
            elif task.why in (None, Why.VERSION):
                study.problems.pop(task.name, None)
        if lagging := [task for task in found.tasks if task.why is Why.WORK]:
            Batch(study, study.read_recipe(), lagging, overwrite=True, kept=True).run()
            for task in lagging:
                task.why = task.why if task.name in study.problems else None
        tables = Tables(study).followed_up()
        tables.write()
    return Survey(study, found.tasks, tables, [*found.notes, *copies_since(results, copies)])


def survey(
    images: list[Path], results: Path | None, recipe: Recipe | None, since: Path | None = None
) -> Survey:
    """What running `recipe`, or else the study's own, would do with its images and these."""
    folder = results or images[0] / "results"
    has_results = results is not None and (is_study(folder) or holds_records(folder))
    with atomic.locked(folder) if has_results else nullcontext():
        study = (opened(folder) if has_results else None) or StudyFolder(folder)
        recipe = recipe or study.read_recipe()
        known = [path for path in study.inputs if path.exists()]
        folders = [path for path in known if path.is_dir()]
        given = known + [path for path in images if not _overlaps(path.resolve(), folders)]
        if not given:
            raise ImagesNotFoundError(f"The images of the study in {folder} have been moved.")
        study.places |= {"since": since} if since else {}
        masks = {kind: study.places.get(kind) for kind in MASKS}
        inputs = gather_images(given, recipe, folder, **masks)
        study.take(given, inputs, **study.places)
        tasks = plan(study, inputs, recipe, study.places.get("since"), kept=True)
    notes = []
    if moved := [task.name for task in tasks if task.former_name]:
        notes.append(f"Found in another place, or under another name: {listed(moved)}.")
    if missing := sorted(study.images.keys() - {task.name for task in tasks}):
        notes.append(f"The image of {listed(missing)} is missing; its result stays.")
    if skipped := [path.name for path in inputs.skipped]:
        notes.append(f"Passed over: {listed(skipped)}.")
    return Survey(study, tasks, Tables(study), notes)


def _overlaps(path: Path, folders: list[Path]) -> bool:
    return any(path.is_relative_to(each) or each.is_relative_to(path) for each in folders)


def _results_of(images: Path, recipe: Recipe) -> Path | None:
    """The latest study of these images: in their folder, beside it, or where the window left it."""
    near = [path for top in (images, images.parent) for path in top.glob("*/")]
    studies = []
    for folder in {*near, *linked_folders()}:
        with suppress(OSError):  # it may be somebody else's
            studies += [folder] if is_study(folder) else []
    for folder in sorted(studies, key=lambda folder: folder.stat().st_mtime, reverse=True):
        records = readable_records(folder)
        files = [file for each in records for file in (each.source, *each.parts) if file]
        if there := [file for file in files if file.exists()]:
            # If they are somewhere else, these images are at most a copy.
            is_theirs = any(file.is_relative_to(images) for file in there)
        else:
            found = {likeness(item.path) for item in gather_images([images], recipe, None)}
            is_theirs = any(record.image in found for record in records)
        if is_theirs:
            return folder.resolve()
    return None
