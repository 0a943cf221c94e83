"""Taking work out of the viewer: result files, recipes, scripts and whole folders."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QApplication

import levar
from levar.recipe.settings import Recipe
from napari_levar.docks.copying import script_job
from napari_levar.qt import dialogs
from napari_levar.qt.activity import Activity, catching
from napari_levar.session.readout import plural
from napari_levar.session.tuning import Tuning

FORMATS = {"GeoTIFF (*.tif)": "geotiff", "ENVI (*.hdr)": "envi", "Zarr (*.zarr)": "zarr"}
RECIPES = "Recipes (*.toml)"
REPLACE, RESUME = "Replace", "Resume"
FAILURES_NAMED = 3


class Saver:
    """Each `ask_...` method puts a file dialog before the method of the same name.

    `recipe()` gives the settings on the screen, and `tuning()` the result there, if any.
    `on_report` is given the `BatchReport` of a folder.
    """

    def __init__(
        self,
        activity: Activity,
        recipe: Callable[[], Recipe],
        tuning: Callable[[], Tuning | None],
        on_report: Callable[[Any], object] | None = None,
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
            analysis = analyse()
            return levar.export(analysis, folder, overwrite=overwrite, **options)

        def finish(paths: list[Path] | FileExistsError) -> None:
            if isinstance(paths, list):
                self._activity.status.say(f"Wrote {len(paths)} files to {folder}.")
            elif self._decide(f"{folder} already holds a result of this name.", REPLACE):
                self.export(folder, overwrite=True, **options)

        with self._activity.reporting():
            analyse, options = self._result().analysis_job(), {"overview": True, **options}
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
            self._activity.start("Writing the script", script_job(self._result()), copy)

    def ask_run_folder(self) -> None:
        parent, tuning = self._activity.parent, self._tuning()
        if tuning is not None and tuning.own is not None and tuning.own.region is not None:
            question = "The region that you drew belongs to this image, and fits no other."
            if not self._decide(question, "Run without it"):
                return
        if (images := dialogs.folder(parent, "Choose the folder of images")) and (
            results := dialogs.folder(parent, "Choose a folder for the results")
        ):
            self.run_folder(images, results)

    def run_folder(
        self, images: str | PathLike[str], results: str | PathLike[str], **options: Any
    ) -> None:
        """Analyse each scene in `images`. The options are those of `levar.run_batch`."""

        def run() -> Any:
            return levar.run_batch(images, results, recipe, **options)

        def finish(report: Any) -> None:
            if not isinstance(report, FileExistsError):
                self._report(report, Path(images))
                return
            question = f"{results} already holds results. Resume keeps the finished ones."
            if action := self._decide(question, RESUME, REPLACE):
                self.run_folder(
                    images, results, resume=action == RESUME, overwrite=action == REPLACE
                )

        with self._activity.reporting():
            recipe, options = self._recipe(), {"overview": True, **options}
            self._activity.start("Running over the folder", catching(FileExistsError, run), finish)

    def _report(self, report: Any, images: Path) -> None:
        failures, status = report.failures, self._activity.status
        found = plural(len(report.rows), "image")
        done = f"Analysed {len(report.rows) - len(failures)} of {found} in {images.name}."
        failed = [f"{path.name} failed: {why}" for path, why in failures[:FAILURES_NAMED]]
        text = " ".join([done, *failed, f"See {report.summary_path}."])
        (status.complain if failures else status.say)(text)
        if self._on_report is not None:
            self._on_report(report)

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
