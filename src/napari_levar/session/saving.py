"""Taking work out of the viewer: result files, recipes, scripts and whole folders."""

import warnings
from collections.abc import Callable
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtWidgets import QApplication

import levar
from levar import Recipe
from levar.recipe.settings import SETTINGS
from levar.workflow.exporting import LostDecisionsWarning, safe_name
from levar.workflow.inputs import Paths, as_paths
from levar.workflow.script import as_python
from levar.workflow.studies.folder import StudyFolder
from levar.workflow.studies.opening import Survey, survey
from levar.workflow.studies.plan import Why
from levar.workflow.studies.visits import listed
from napari_levar.qt import dialogs
from napari_levar.qt.activity import Activity, catching
from napari_levar.qt.worker import Job
from napari_levar.session.image import ImageState
from napari_levar.session.questions.question import SINCE
from napari_levar.session.session import Session

FORMATS = {"GeoTIFF (*.tif)": "geotiff", "ENVI (*.hdr)": "envi", "Zarr (*.zarr)": "zarr"}
RECIPES = "Recipes (*.toml)"
REPLACE = "Replace"
RUN = "Run"
KEEP_SETTINGS = "Keep the study's settings"
NEW_SETTINGS = "Use the new settings"
NAMED = 3  # files, in a message

# For an image that exists only in the viewer.
CONSOLE_HEADER = """\
# The image is a layer, so run this in napari's console.
import napari
from napari_levar.layers.scenes import data_of
"""


class Saver:
    """Writes the current image's work, as jobs of `activity`.

    Each `ask_...` method puts a file dialog before the method of the same name. `on_report` is
    given the `BatchReport` of a folder.
    """

    def __init__(
        self,
        session: Session,
        activity: Activity,
        on_report: Callable[[levar.BatchReport], object] = lambda _: None,
    ) -> None:
        self._session = session
        self._activity = activity
        self._on_report = on_report

    def ask_export(self) -> None:
        with self._activity.reporting():
            title = "Export: the files' names start with this one"
            result = self._session.current.result
            result.require_analysis()
            name = safe_name(result.name)
            if chosen := dialogs.file_to_save(self._session.window, title, name, [*FORMATS]):
                path, kind = chosen
                typed_suffix = path.suffix.lower() in (".tif", ".tiff", ".hdr", ".zarr")
                name = path.stem if typed_suffix else path.name
                self.export(path.parent, name=name, format=FORMATS.get(kind, "geotiff"))

    def export(self, folder: str | PathLike[str], **options: Any) -> None:
        """Write what is on the screen. The options are those of `levar.export`."""

        def write(overwrite: bool) -> list[Path]:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", LostDecisionsWarning)  # the user was asked
                return levar.export(on_screen, folder, overwrite=overwrite, **options)

        def start(overwrite: bool) -> None:
            job = catching(FileExistsError, partial(write, overwrite))
            self._activity.start("Exporting", job, finish)

        def finish(paths: list[Path] | FileExistsError) -> None:
            if isinstance(paths, list):
                result.exported = review
                self._activity.say(f"Wrote {len(paths)} files of {name} to {folder}.")
            elif self._decide(str(paths), REPLACE):
                start(overwrite=True)

        with self._activity.reporting():
            options.setdefault("overview", True)
            result = self._session.current.result
            name = result.name
            review = result.review
            on_screen = result.require_analysis()
            start(options.pop("overwrite", False))

    def ask_save_recipe(self) -> None:
        parent = self._session.window
        if chosen := dialogs.file_to_save(parent, "Save the recipe", "recipe.toml", [RECIPES]):
            path = chosen[0]
            self.save_recipe(path if path.suffix == ".toml" else f"{path}.toml")

    def save_recipe(self, path: str | PathLike[str]) -> None:
        with self._activity.reporting():
            recipe = self._session.current.recipe()
            exists = Path(path).exists()
            if not exists or self._decide(f"{path} already exists.", REPLACE):
                recipe.save(path, overwrite=exists)
                self._activity.say(f"Saved the recipe as {path}.")

    def copy_as_python(self) -> None:
        def copy(script: str) -> None:
            QApplication.clipboard().setText(script)
            self._activity.say("Copied a script that makes the result on the screen.")

        with self._activity.reporting():
            self._activity.start("Writing the script", _script_job(self._session.current), copy)

    def ask_run_folder(
        self,
        images: list[Path] | None = None,
        results: Path | None = None,
        recipe: Recipe | None = None,
        *,
        overview: bool = True,
    ) -> None:
        """Ask for whichever of the two folders is not given."""
        parent = self._session.window
        run = self._session.current.result.run
        if not images and run is not None and run.region is not None:
            question = "The region that you drew applies to this image alone, not to the others."
            if not self._decide(question, RUN):
                return
        if not images and (folder := dialogs.folder(parent, "Choose the folder of images")):
            images = [folder]
        since = None
        if images and not results and self._session.current.question == SINCE:
            since = dialogs.folder(parent, "Choose the folder of earlier images, named alike")
            if since is None:
                return
        if images and not results:
            results = dialogs.folder(parent, "Choose a folder for the results")
        if images and results:
            self.run_folder(images, results, recipe, since=since, overview=overview)

    def run_folder(
        self,
        images: Paths,
        results: str | PathLike[str],
        recipe: Recipe | None = None,
        *,
        since: Path | None = None,
        overview: bool = True,
    ) -> None:
        """Bring the results up to date with `recipe`, by default that on the screen.

        The user is first told what was understood of the visits, and what would be made again.
        """

        def look() -> dict[str, Survey]:
            found = survey(as_paths(images), folder, wanted, since)
            if not found.results or found.study.read_recipe() == wanted:
                return {RUN: found}
            as_before = survey(as_paths(images), folder, None, since)
            return {KEEP_SETTINGS: as_before, NEW_SETTINGS: found}

        def ask(choices: dict[str, Survey]) -> None:
            found = choices.get(RUN)
            if found and not found.tables.notes and all(t.why is Why.NEW for t in found.tasks):
                start(found.study, wanted)
            elif action := self._decide(_question(choices, wanted), *choices):
                study = choices[action].study
                start(study, study.read_recipe() if action == KEEP_SETTINGS else wanted)

        def start(study: StudyFolder, recipe: Recipe) -> None:
            options: dict[str, Any] = dict.fromkeys(("overwrite", "resume", "afresh", "kept"), True)
            options |= study.places
            options["format"] = study.format
            options["overview"] = study.overview if study.recipe else overview
            job = partial(levar.run_batch, study.inputs, folder, recipe, **options)
            self._activity.start("Running over the folder", job, self._report)

        with self._activity.reporting():
            folder = Path(results)
            wanted = recipe or self._session.current.recipe()
            self._activity.start("Looking at the folder", look, ask)

    def _report(self, report: levar.BatchReport) -> None:
        outcome, _, details = str(report).partition(". ")
        if bad := [row["name"] for row in report.rows if row.get("verdict") == "fail"]:
            outcome += f". These fail: {listed(bad, NAMED)}"
        said = [f"{outcome}.", details]
        said += [f"{path.name} failed: {why}" for path, why in report.failures[:NAMED]]
        if skipped := [path.name for path, _ in report.ignored]:
            said[0] += f" Skipped {listed(skipped, NAMED)}."
        self._activity.say("\n".join(said), is_error=bool(report.failures))
        self._on_report(report)

    def _decide(self, question: str, *actions: str) -> str | None:
        action = dialogs.decide(self._session.window, question, actions)
        if action is None:
            self._activity.say("Nothing was written.")
        return action


def _question(choices: dict[str, Survey], wanted: Recipe) -> str:
    """What was understood, and what each choice would run."""
    found = next(iter(choices.values()))
    paragraphs = [" ".join([*found.tables.notes, *found.notes])]
    if RUN in choices:
        paragraphs.append(found.forecast())
    else:
        before = found.study.read_recipe()
        changed = [
            each.label
            for name, each in SETTINGS.items()
            if getattr(before, name) != getattr(wanted, name)
        ]
        paragraphs.append(f"The screen differs from the study in: {', '.join(changed)}.")
        paragraphs += [f"{action}: {each.forecast()}" for action, each in choices.items()]
    if found.results:
        paragraphs.append("Decisions, marks, regions and each image's own scale are kept.")
    return "\n\n".join(filter(None, paragraphs))


def _script_job(image: ImageState) -> Job:
    """A job that writes the script. Packing the region and the truth into it can take a while."""
    run = image.result.require_analysis()
    if run.foreign or image.run_inputs is None:
        raise ValueError("This score was made by another program, so no script can make it again.")
    source: Path | str | None = None
    in_console = False
    truth_in_file = None
    if image.layer is not None:
        source, in_console = _source_of(image, image.run_inputs.band_axis)
        if not in_console and (origin := image.require_source().origin) is not None:
            truth_in_file = origin.scene.truth
    earlier = image.run_inputs.earlier
    since: Path | str | None = earlier if isinstance(earlier, Path) else None
    if isinstance(earlier, ImageState):
        since, earlier_in_console = _source_of(earlier, earlier.band_axis)
        in_console |= earlier_in_console
    header = CONSOLE_HEADER if in_console else ""

    def write() -> str:
        truth = run.truth
        if truth_in_file is not None and truth is not None and np.array_equal(truth_in_file, truth):
            truth = None  # the script finds it again
        return header + as_python(
            run.recipe,
            source=source,
            region=run.region,
            review=run.review,
            truth=truth,
            since=since,
        )

    return write


def _source_of(image: ImageState, band_axis: int | None) -> tuple[Path | str | None, bool]:
    """The file or the expression that gives the image, and whether that needs napari's console."""
    source = image.require_source()
    if source.origin is not None and source.is_as_opened(band_axis):
        return source.origin.code or source.origin.scene.path, False
    return f"data_of(napari.current_viewer().layers[{source.layer.name!r}], {band_axis})", True
