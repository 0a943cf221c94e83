"""Taking work out of the viewer: result files, recipes, scripts and whole folders."""

import warnings
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtWidgets import QApplication

import levar
from levar.recipe.settings import Recipe
from levar.workflow.script import as_python
from napari_levar.layers.scenes import is_as_opened, origin_of
from napari_levar.qt import dialogs
from napari_levar.qt.activity import Activity, catching
from napari_levar.qt.worker import Job
from napari_levar.session.tuning import Tuning

FORMATS = {"GeoTIFF (*.tif)": "geotiff", "ENVI (*.hdr)": "envi", "Zarr (*.zarr)": "zarr"}
RECIPES = "Recipes (*.toml)"
REPLACE, RESUME = "Replace", "Resume"
NAMED = 3  # files, in a message

# For an image that exists only in the viewer.
CONSOLE_HEADER = """\
# The image is a layer, so run this in napari's console.
import napari
from napari_levar.layers.scenes import data_of
"""


class Saver:
    """Each `ask_...` method puts a file dialog before the method of the same name.

    `recipe()` gives the settings on the screen, and `tuning()` the result there, if any.
    `on_report` is given the `BatchReport` of a folder, and its images.
    """

    def __init__(
        self,
        activity: Activity,
        recipe: Callable[[], Recipe],
        tuning: Callable[[], Tuning | None],
        on_report: Callable[[Any, Any], object] | None = None,
    ) -> None:
        self._activity, self._recipe, self._tuning = activity, recipe, tuning
        self._on_report = on_report

    def ask_export(self) -> None:
        from levar.workflow.exporting import safe_name

        with self._activity.reporting():
            title, name = "Export: the files' names start with this one", self._result().name
            if chosen := dialogs.file_to_save(
                self._activity.parent, title, safe_name(name), [*FORMATS]
            ):
                path, kind = chosen
                typed_suffix = path.suffix.lower() in (".tif", ".tiff", ".hdr", ".zarr")
                name = path.stem if typed_suffix else path.name
                self.export(path.parent, name=name, format=FORMATS.get(kind, "geotiff"))

    def export(
        self, folder: str | PathLike[str], *, overwrite: bool = False, **options: Any
    ) -> None:
        """Write what is on the screen. The options are those of `levar.export`."""

        def write() -> list[Path]:
            with warnings.catch_warnings():  # the user was asked
                warnings.filterwarnings("ignore", "The replaced result")
                return levar.export(on_screen(), folder, overwrite=overwrite, **options)

        def finish(paths: list[Path] | FileExistsError) -> None:
            if isinstance(paths, list):
                tuning.exported = review
                self._activity.status.say(f"Wrote {len(paths)} files to {folder}.")
            elif self._decide(str(paths), REPLACE):
                self.export(folder, overwrite=True, **options)

        with self._activity.reporting():
            tuning, options = self._result(), {"overview": True, **options}
            review, on_screen = tuning.review, tuning.analysis_job()
            self._activity.start("Exporting", catching(FileExistsError, write), finish)

    def ask_save_recipe(self) -> None:
        parent = self._activity.parent
        if chosen := dialogs.file_to_save(parent, "Save the recipe", "recipe.toml", [RECIPES]):
            path = chosen[0]
            self.save_recipe(path if path.suffix == ".toml" else f"{path}.toml")

    def save_recipe(self, path: str | PathLike[str]) -> None:
        with self._activity.reporting():
            recipe, exists = self._recipe(), Path(path).exists()
            if not exists or self._decide(f"{path} already exists.", REPLACE):
                recipe.save(path, overwrite=exists)
                self._activity.status.say(f"Saved the recipe as {path}.")

    def copy_as_python(self) -> None:
        def copy(script: str) -> None:
            QApplication.clipboard().setText(script)
            self._activity.status.say("Copied a script that makes the result on the screen.")

        with self._activity.reporting():
            self._activity.start("Writing the script", _script_job(self._result()), copy)

    def ask_run_folder(self, images: Any = None, **options: Any) -> None:
        parent, tuning = self._activity.parent, self._tuning()
        if not images and tuning and tuning.own and tuning.own.region is not None:
            question = "The region that you drew applies to this image alone, not to the others."
            if not self._decide(question, "Run"):
                return
        if (images := images or dialogs.folder(parent, "Choose the folder of images")) and (
            results := dialogs.folder(parent, "Choose a folder for the results")
        ):
            self.run_folder(images, results, **options)

    def run_folder(self, images: Any, results: str | PathLike[str], **options: Any) -> None:
        """Analyse each scene in `images`. The options are those of `levar.run_batch`."""

        def run() -> Any:
            from levar.workflow.batch import last_recipe

            earlier = options.get("resume") and last_recipe(Path(results))
            return levar.run_batch(images, results, earlier or recipe, kept=True, **options)

        def finish(report: Any) -> None:
            if not isinstance(report, FileExistsError):
                self._report(report, images)
                return
            question = (
                f"{report}\n\nResume goes on with the earlier settings, and keeps the finished "
                "results. Replace runs every image with the settings on the screen."
            )
            if action := self._decide(question, RESUME, REPLACE):
                how = {"resume": action == RESUME, "overwrite": action == REPLACE}
                self.run_folder(images, results, **options | how)

        with self._activity.reporting():
            recipe, options = self._recipe(), {"overview": True, **options}
            self._activity.start("Running over the folder", catching(FileExistsError, run), finish)

    def _report(self, report: Any, images: Any) -> None:
        failures, status = report.failures, self._activity.status
        said = [str(report), *(f"{path.name} failed: {why}" for path, why in failures[:NAMED])]
        if skipped := [path.name for path, _ in report.ignored]:
            more = ", and others that skipped.csv lists" * (len(skipped) > NAMED)
            said.append(f"Skipped {', '.join(skipped[:NAMED])}{more}.")
        (status.complain if failures else status.say)(" ".join(said))
        if self._on_report is not None:
            self._on_report(report, images)

    def _decide(self, question: str, *actions: str) -> str | None:
        action = dialogs.decide(self._activity.parent, question, actions)
        if action is None:
            self._activity.status.say("Nothing was written.")
        return action

    def _result(self) -> Tuning:
        tuning = self._tuning()
        if tuning is None or tuning.own is None:
            raise ValueError("There is no result yet. Press Run first.")
        return tuning


def _script_job(tuning: Tuning) -> Job:
    """A job that writes the script. Packing the region and the truth into it can take a while."""
    layer, own, recipe, review = tuning.source_layer, tuning.own, tuning.recipe, tuning.review
    if own is None or own.foreign:
        raise ValueError("This score was made by another program, so no script can make it again.")
    header, own_truth = "", None
    source: Path | str | None = None
    if layer is not None:
        origin, band_axis = origin_of(layer), tuning.band_axis
        if origin is not None and is_as_opened(layer, band_axis):
            source, own_truth = origin.code or origin.scene.path, origin.scene.truth
        else:
            header = CONSOLE_HEADER
            source = f"data_of(napari.current_viewer().layers[{layer.name!r}], {band_axis})"

    def write() -> str:
        truth = own.truth
        if own_truth is not None and truth is not None and np.array_equal(own_truth, truth):
            truth = None  # the script finds it again
        return header + as_python(
            recipe, source=source, region=own.region, review=review, truth=truth
        )

    return write
